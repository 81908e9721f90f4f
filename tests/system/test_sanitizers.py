# SPDX-License-Identifier: GPL-2.0-only
"""Each sanitizer fails a test that looks at nothing: not the status, and not stderr."""

import os
import re
import subprocess
import sys

import pytest

from lab import NOBODY, PATIENCE, SOURCE
from sanitizers import FLAGS, KIND

FAULTS = {
    "address": {"overrun": "heap-buffer-overflow", "leak": "detected memory leaks",
                "overflow": "__ubsan_handle_add_overflow"},
    "thread": {"race": "data race"},
}


@pytest.mark.skipif(not KIND, reason="this build has no sanitizer")
def test_a_planted_fault_fails_its_own_test_and_no_other(lab):
    subprocess.check_call(["cc", "-g", "-pthread", *FLAGS, "-o", lab.folder / "planted",
                           SOURCE / "tests/tools/planted.c"])
    lab.write("test_careless.py", f"""import pytest, subprocess
@pytest.mark.parametrize("fault", {[*FAULTS[KIND], "none"]})
def test(fault):
    subprocess.run(["./planted", fault], env={{}}, stderr=subprocess.DEVNULL, user={os.geteuid() or NOBODY})
""")
    said = subprocess.run([sys.executable, "-m", "pytest", "-p", "sanitizers"], cwd=lab.folder, text=True,
                          env={**os.environ, "PYTHONPATH": str(SOURCE / "tests/system"),
                               "PYTEST_ADDOPTS": ""},
                          stdout=subprocess.PIPE, timeout=PATIENCE).stdout
    failures = dict(re.findall(r"^_+ test\[(\w+)\] _+$(.*?)(?=^_+ test|\Z)", said, re.M | re.S))
    assert failures.keys() == FAULTS[KIND].keys() and " 1 passed" in said, said
    for fault, words in FAULTS[KIND].items():
        assert words in failures[fault]
