# SPDX-License-Identifier: GPL-2.0-only
"""Shows each case of each cmocka program as a test of its own."""

import os
import re
import subprocess

import pytest

from lab import BUILD
from sanitizers import take_reports


def pytest_collect_file(file_path, parent):
    if file_path.match("test_*.c"):
        return Program.from_parent(parent, path=file_path)
    return None


class Program(pytest.File):
    def collect(self):
        # Only running it tells its cases, and all of them take milliseconds.
        done = subprocess.run([BUILD / "tests/bin" / self.path.stem], capture_output=True,
                              text=True, errors="replace", timeout=120,
                              env={**os.environ, "CMOCKA_MESSAGE_OUTPUT": "TAP"})
        cases = re.findall(r"^(ok|not ok) \d+ - (.*)$", done.stdout, re.MULTILINE)
        reports = take_reports()
        cases += [("skip", name) for name in re.findall(r"^not ok \d+ # SKIP (.*)$", done.stdout, re.M)]
        if reports or not cases or (done.returncode and all(verdict != "not ok" for verdict, _ in cases)):
            cases.append(("not ok", "exit status"))
        for verdict, name in cases:
            case = Case.from_parent(self, name=name)
            case.failure = done.stdout + done.stderr + reports if verdict == "not ok" else None
            if verdict == "skip":
                said = re.search(rf"(.*)\n.* # SKIP {name}$", done.stdout, re.M)[1]
                case.add_marker(pytest.mark.skip(reason=said))
            yield case


class Case(pytest.Item):
    failure = None

    def runtest(self):
        if self.failure is not None:
            pytest.fail(self.failure, pytrace=False)

    def reportinfo(self):
        return self.path, 0, self.name
