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
    config.addinivalue_line("markers", "patient: it has no deadline, so a whole run has it in the background")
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


def disturbances():
    """Counts of two things that add page faults to a known answer.

    Some virtual machines withhold the samples of pid 1, whose faults then go to the next task, in a
    row flagged partial. And a program that touches a page while the kernel moves it really does fault.
    """
    with open("/proc/1/stat") as init, open("/proc/vmstat") as memory:
        return {"pid 1 took page faults": init.read().rpartition(")")[2].split()[7],
                "the kernel moved pages": re.findall(r"pgmigrate_\w+ \d+", memory.read())}


def pytest_runtest_protocol(item, nextitem):
    """A test that fails during a disturbance gets one more try, and that is told."""
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    before = disturbances()
    reports = runtestprotocol(item, nextitem=nextitem, log=False)
    causes = [cause for cause, count in disturbances().items() if count != before[cause]]
    if ("lab" in getattr(item, "fixturenames", []) and any(report.failed for report in reports)
            and not any(hasattr(report, "sanitizer") for report in reports) and causes):
        print(f"\n{causes[0]} during {item.nodeid}, which failed; trying it again")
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
