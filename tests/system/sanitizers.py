# SPDX-License-Identifier: GPL-2.0-only
"""A pytest plugin: in a sanitized build, a report from any process fails the test that was running."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from lab import BUILD, PMULUA, SOURCE

MAKEFILE = (BUILD / "Makefile").read_text() if (BUILD / "Makefile").exists() else ""
# What a program that links the library must be built with. It is empty in a plain build.
FLAGS = re.findall(r"-fsanitize=\S+", "".join(re.findall(r"^CFLAGS = .*", MAKEFILE, re.M)))
KIND = next((kind for kind in ("address", "thread") if kind in "".join(FLAGS)), None)
SUPPRESSIONS = SOURCE / "tests/suppressions"

# Not reports: what is left when a lab ends a process in the middle of its search for leaks.
CHATTER = re.compile(r"^==\d+==(Unable to get registers from|Running) thread .*\n", re.M)

folder = None


def options():
    common = f"log_path={folder}/report:log_exe_name=1:allocator_may_return_null=1"
    return {
        # A test's own preload may come first, as one that makes malloc fail must.
        # GCC 12's runtime may misread the bounds of a plugin's thread-local block, and crash on them.
        "ASAN_OPTIONS": f"{common}:verify_asan_link_order=0:handle_abort=1:handle_sigill=1"
                        ":intercept_tls_get_addr=0",
        "LSAN_OPTIONS": f"suppressions={folder}/leaks.txt:print_suppressions=0",
        # GCC's UBSan writes to stderr whatever it is told. Its abort makes ASan log the stack.
        "UBSAN_OPTIONS": f"{common}:halt_on_error=1:abort_on_error=1:print_summary=1:report_error_type=1",
        "TSAN_OPTIONS": f"{common}:suppressions={folder}/races.txt:atexit_sleep_ms=0:halt_on_error=1",
    }


class Popen(subprocess.Popen):
    """Keeps the options in an environment that a test has made itself."""

    def __init__(self, *args, env=None, **more):
        if env is not None:
            env = {**env, **{key: f"{ours}:{env.get(key, '')}" for key, ours in options().items()}}
        super().__init__(*args, env=env, **more)


def preload():
    """The LD_PRELOAD with which a plain program can load a sanitized plugin."""
    shim = folder / "host.so"
    if not shim.exists():
        subprocess.check_call(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", shim,
                               SOURCE / "tests/tools/host.c"])
    libraries = subprocess.check_output(["ldd", PMULUA], text=True)
    return re.search(r"=> (\S*/lib[at]san\.\S+)", libraries)[1] + f":{shim}"


def wrap_hosts():
    """Puts a collectd and a perf that can load the plugins first on the path."""
    path = os.environ.setdefault("PMULUA_PLAIN_PATH", f"{os.environ['PATH']}:/usr/sbin")
    start = f'LD_PRELOAD="$LD_PRELOAD:{preload()}" exec'
    (folder / "bin").mkdir()
    for name, script in {
        "collectd": '{start} {real} "$@"',
        # perf frees little before it exits, and its frames are in the plugin's stacks too.
        "perf": 'case "$*" in *--dlfilter*) LSAN_OPTIONS=detect_leaks=0 {start} {real} "$@"; esac\n'
                'exec {real} "$@"',
    }.items():
        if real := shutil.which(name, path=path):
            (folder / "bin" / name).write_text(f"#!/bin/sh\n{script.format(start=start, real=real)}\n")
            (folder / "bin" / name).chmod(0o755)
    os.environ["PATH"] = f"{folder}/bin:{os.environ['PATH']}"


def take_reports():
    """All that has been reported since the last call."""
    text = ""
    for path in sorted(folder.glob("report.*")) if folder else []:
        said = CHATTER.sub("", path.read_text(errors="replace"))
        path.unlink()
        text += f"{path.name}:\n{said}\n" if said.strip() else ""
    return text


def pytest_configure(config):
    global folder
    config.addinivalue_line("markers", "unsanitized(reason): skipped in a sanitized build")
    if KIND:
        folder = Path(tempfile.mkdtemp(prefix="pmulua-sanitizers."))
        config.add_cleanup(lambda: shutil.rmtree(folder))
        shutil.copytree(SUPPRESSIONS, folder, dirs_exist_ok=True)
        folder.chmod(0o1777)  # for tests that run as other users
        wrap_hosts()
        os.environ.update(options())
        subprocess.Popen = Popen


def pytest_runtest_setup(item):
    if KIND and (mark := item.get_closest_marker("unsanitized")):
        pytest.skip(f"not under a sanitizer: {mark.args[0]}")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if text := take_reports():
        report.longrepr = f"A sanitizer reported, in {text}{report.longreprtext}"
        report.outcome, report.sanitizer = "failed", True
