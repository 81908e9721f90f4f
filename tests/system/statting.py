# SPDX-License-Identifier: GPL-2.0-only
"""Runs `pmulua stat` and perf stat alike, and reduces what they print to its shape."""

import os
import re
import select
import shutil

import pytest

from lab import PATIENCE, Monitor

needs_perf = pytest.mark.skipif(
    not shutil.which("perf") or not os.popen("perf --version").read().startswith("perf version 6.1."),
    reason="the forms are those of perf 6.1, which is not installed")
# Thousands separators would make a number's shape depend on its size.
PLAIN = {**os.environ, "LC_ALL": "C"}


def ours(lab, *args, env=PLAIN, **options):
    return lab.launch("stat", *args, env=env, **options)


def perfs(lab, *args, env=PLAIN, **options):
    return Monitor(lab, ["perf", "stat", *map(str, args)], env=env, **options)


def shape(text):
    """Each number becomes one 9 before its point, and keeps its decimals and its right edge."""
    def column(match):
        return "9".rjust(len(match[0]))

    text = re.sub(r"(?m)^# started on \w{3} \w{3} [ \d]\d \d\d:\d\d:\d\d \d{4}$", "# started on DATE", text)
    text = re.sub(r"(?<=[ ,;\t])[KMG]/sec( ?)", r"/sec\1\1", text).replace('"K/sec', '"/sec')
    text = re.sub(r'"[MG]/sec', '"/sec', text)
    text = re.sub(r'(?<=[,;\t"])\d+|(?<=" : )\d+|^\d+', "9", text, flags=re.MULTILINE)
    text = re.sub(r"(?<= )\d+(?=[. ])", column, text)
    return re.sub(r"(?<=9\.)\d+", lambda match: "9" * len(match[0]), text).splitlines()


def fields(text, separator=","):
    return [[field.strip() for field in line.split(separator)] for line in text.splitlines()
            if separator in line and not line.startswith("#")]


def counts(text, at=0):
    """The values of -x, by event. `at` fields come before the value."""
    found = {}
    for line in fields(text):
        found.setdefault(line[at + 2], []).append(int(line[at]) if line[at].isdigit() else line[at])
    return found


def added(values):
    return sum(value for value in values if value != "<not counted>")


class Control:
    """The other end of --control. An answer to "ping" also shows that the counters are open."""

    def __init__(self, lab, name="control"):
        self.paths = [lab.folder / f"{name}.{end}" for end in ("ctl", "ack")]
        for path in self.paths:
            os.mkfifo(path)
            path.chmod(0o666)
        self.ends = [open(path, "r+b", buffering=0) for path in self.paths]
        self.option = f"--control=fifo:{self.paths[0]},{self.paths[1]}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for end in self.ends:
            end.close()

    def ask(self, word):
        self.ends[0].write(f"{word}\n".encode())
        assert select.select([self.ends[1]], [], [], PATIENCE)[0], f"no answer to {word}"
        assert self.ends[1].read(64) == b"ack\n\0"
