# SPDX-License-Identifier: GPL-2.0-only
"""A pid namespace that holds only a test's own processes, and where it chooses the next pid."""

import functools
import os
import subprocess
import sys
from pathlib import Path

import pytest

from lab import PATIENCE, SOURCE

UNSHARE = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]


def in_own_pid_namespace(test):
    """Runs the test again, in a pytest that is pid 1."""
    @pytest.mark.needs("root")
    @functools.wraps(test)
    def wrapper(**arguments):
        if os.getpid() == 1 and os.environ.get("PMULUA_OWN_PIDS"):
            return test(**arguments)
        if subprocess.run([*UNSHARE, "true"]).returncode:
            pytest.skip("cannot make a pid namespace")
        node = os.environ["PYTEST_CURRENT_TEST"].rsplit(" ", 1)[0]
        done = subprocess.run([*UNSHARE, sys.executable, "-m", "pytest", node], cwd=SOURCE, text=True,
                              env={**os.environ, "PMULUA_OWN_PIDS": "1"}, capture_output=True,
                              timeout=3 * PATIENCE)
        assert "1 passed, 0 failed" in done.stdout, done.stdout + done.stderr

    return wrapper


def take_over_pid(lab, job, stem="stranger"):
    """Ends the job, and starts a stranger with its pid."""
    job.do("nap 40")  # start times are in hundredths of a second, and so are file times
    job.kill()
    Path("/proc/sys/kernel/ns_last_pid").write_text(str(job.pid - 1))  # this namespace's alone
    stranger = lab.worker(stem)
    assert stranger.pid == job.pid
    return stranger
