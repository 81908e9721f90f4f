# SPDX-License-Identifier: GPL-2.0-only
"""Profiles of tests/tools/hot.c, and what the command says of them."""

import contextlib
import re
import sqlite3
import subprocess
from pathlib import Path
from types import SimpleNamespace

from lab import SOURCE, Code, lua

HOT = SOURCE / "tests/tools/hot.c"
ROW = re.compile(r" +([\d.]+)% +(~?) +([\d.]+)-([\d.]+)% +([\d,]+)(?: +([\d.]+)%)?  +(.+?)  +(\S+)  +(.+)")


def tool(lab, *argv):
    return subprocess.check_output(argv, cwd=lab.folder, text=True)


def build(lab, *flags):
    common = ["gcc", "-g", "-O0", "-Wl,--build-id", HOT]
    if not (lab.folder / "libhot.so").exists():
        tool(lab, *common, "-DLIBRARY", "-shared", "-fPIC", "-o", "libhot.so")
    tool(lab, *common, *flags, "-o", "hot", "-L.", "-lhot", "-Wl,-rpath,$ORIGIN")


def record(lab, *commands, **keys):
    """Returns the lines that the workload printed."""
    keys = {"event": "page-faults", "period": 1, "stacks": True, "output": Code('pmu.record "run.db"'),
            **keys}
    lines = lab.run(f"pmu.profile {lua(keys)}", "--", "./hot", *commands).stdout.split()
    for line in lines:
        if line.startswith("/tmp/perf-"):
            Path(line).unlink()
    return lines


def change(lab, sql):
    with contextlib.closing(sqlite3.connect(lab.folder / "run.db")) as db:
        db.executescript(sql)


def report(lab, *options, **more):
    """The text from the hot functions on, and those by name."""
    text = lab.launch("report", "run.db", "--top", "0", *options, **more).wait().stdout
    text = text.partition("Hot functions")[2]
    rows = {}
    for share, tie, low, high, samples, callees, name, module, line in ROW.findall(text):
        rows[f"[{module}]" if name == "[unknown]" else name] = SimpleNamespace(
            share=float(share), tie=bool(tie), low=float(low), high=float(high), module=module, line=line,
            samples=int(samples.replace(",", "")), callees=callees and float(callees))
    return " ".join(text.split()), rows


def folded(lab, *options):
    lines = lab.launch("export", "run.db", "-f", "folded", *options).wait().stdout.splitlines()
    return {stack: int(count) for stack, count in (line.rsplit(" ", 1) for line in lines)}


def line_of(function):
    lines = HOT.read_text().splitlines()
    return next(f"hot.c:{n} (100%)" for n, text in enumerate(lines, 1) if f"/* in {function} */" in text)
