# SPDX-License-Identifier: GPL-2.0-only
"""What every test shares: its laboratory, the reasons to skip, and the last line of the run."""

import os

import pytest

pytest.register_assert_rewrite("lab")

from lab import Lab, machine  # noqa: E402


@pytest.fixture
def lab():
    with Lab() as made:
        yield made


def pytest_configure(config):
    config.addinivalue_line("markers", "needs(ability...): keys of `pmulua check --json`, or root")


def pytest_runtest_setup(item):
    for ability in (name for mark in item.iter_markers("needs") for name in mark.args):
        if ability == "root":
            if os.geteuid() != 0:
                pytest.skip("needs root")
        elif ability == "two_cpus":
            if len(os.sched_getaffinity(0)) < 2:
                pytest.skip("needs two CPUs")
        elif not machine()[ability]:
            pytest.skip(f'"pmulua check" says that this machine does not allow: {ability}')


def pytest_unconfigure(config):
    stats = config.pluginmanager.get_plugin("terminalreporter").stats
    passed, failed, errors, skipped = (
        len(stats.get(kind, [])) for kind in ("passed", "failed", "error", "skipped"))
    print(f"{passed} passed, {failed + errors} failed, {skipped} skipped")
