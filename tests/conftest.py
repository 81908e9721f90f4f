# SPDX-License-Identifier: GPL-2.0-only
"""What every test shares: its laboratory, the reasons to skip, and the last line of the run."""

import os
import re
import shutil
import signal
import subprocess

import pytest
from _pytest.runner import runtestprotocol

pytest.register_assert_rewrite("lab")

import sanitizers  # noqa: E402
from lab import Lab, machine  # noqa: E402


@pytest.fixture
def lab():
    with Lab() as made:
        yield made


@pytest.fixture(scope="session")
def german(tmp_path_factory):
    folder = tmp_path_factory.mktemp("locales")
    (folder / "source").write_text(
        'LC_NUMERIC\ndecimal_point ","\nthousands_sep "."\ngrouping 3;3\nEND LC_NUMERIC\n')
    if shutil.which("localedef"):
        subprocess.run(["localedef", "-c", "-i", folder / "source", folder / "de"], capture_output=True)
    if not (folder / "de/LC_NUMERIC").exists():
        pytest.skip("localedef cannot make a locale")
    return {"PATH": os.environ["PATH"], "LOCPATH": str(folder), "LC_NUMERIC": "de"}


def pytest_addoption(parser):
    parser.addoption("--tally", metavar="FILE", help="append the last line to this file instead")


def pytest_configure(config):
    # A background job or nohup ignores these, and the programs under test would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in signal.SIGQUIT, signal.SIGHUP:
        signal.signal(number, signal.SIG_DFL)
    config.addinivalue_line("markers", "needs(ability...): keys of `pmulua check --json`, or root")
    config.addinivalue_line("markers", "quiet: a whole run keeps it until its background work has ended")
    config.pluginmanager.register(sanitizers)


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


def faults_of_init():
    with open("/proc/1/stat") as file:
        return file.read().rpartition(")")[2].split()[7]


def pytest_runtest_protocol(item, nextitem):
    """Some virtual machines withhold the samples of pid 1. Its page faults then go to the next task,
    in a row flagged partial. So a failure while pid 1 has faulted gets one more try, and is told."""
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    before = faults_of_init()
    reports = runtestprotocol(item, nextitem=nextitem, log=False)
    if ("lab" in getattr(item, "fixturenames", []) and any(report.failed for report in reports)
            and not any(hasattr(report, "sanitizer") for report in reports) and faults_of_init() != before):
        print(f"\npid 1 took page faults during {item.nodeid}, which failed; trying it again")
        print(*re.findall(r"^E .{0,200}", "\n".join(report.longreprtext for report in reports), re.M)[:6],
              sep="\n")
        reports = runtestprotocol(item, nextitem=nextitem, log=False)
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


def pytest_unconfigure(config):
    stats = config.pluginmanager.get_plugin("terminalreporter").stats
    passed, failed, errors, skipped = (
        len(stats.get(kind, [])) for kind in ("passed", "failed", "error", "skipped"))
    line = f"{passed} passed, {failed + errors} failed, {skipped} skipped"
    if path := config.getoption("tally"):
        with open(path, "a") as file:
            print(line, file=file)
    else:
        print(line)
