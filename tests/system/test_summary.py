# SPDX-License-Identifier: GPL-2.0-only
"""What pmulua report prints."""

import os
import re

import pytest

from lab import Code, alert, watch
from tapes import EXIT, GONE, LATE, LOST, PARTIAL, RAN, SECOND, make, row

pytestmark = pytest.mark.needs("own_processes")


def report(lab, *args):
    return lab.launch("report", *args, env={**os.environ, "TZ": "UTC"}).wait().stdout


def cells(text, first):
    """Of the lines that start so, one after another."""
    lines = [re.split(r"  +", line.strip()) for line in text.splitlines()]
    return [cell for line in lines if line[0] == first for cell in line[1:]]


def test_known_answers(lab):
    web, idle = "web\x1b[2J\n", row(0, "idle", clock=SECOND)
    make(lab, [[row(7, web, SECOND // 2, 1000, rss=5000), row(8, "db", SECOND // 10, 4000, rss=2000), idle],
               [row(7, web, SECOND, 3000, rss=9000, coverage=0.5), row(8, "db", rss=2000, flags=0)],
               [row(7, web, rss=9000, flags=0), row(8, "db", rss=2000, flags=0)],
               [row(7, web, 0, 0, rss=1000, flags=RAN | PARTIAL), row(8, "db", rss=2000, flags=0)]],
         marks=[(1.25, "go\x07")], flags={3: LOST, 4: LATE}, sql="UPDATE runs SET complete = 0")
    text = report(lab, "run.db")
    assert text.replace("\n", "").isprintable()
    assert cells(text, "time") == ["4.000 s, from 2025-12-31 23:59:50.000 UTC to 2025-12-31 23:59:54.000 UTC"]
    assert os.uname().release in text and "incomplete" in text
    assert cells(text, "task-clock")[:4] == ["1.600 s", "40.0%", "100.0%", "2.000s"]
    assert cells(text, "page-faults") == ["8,000", "2k/s", "5k/s", "1.000s"]
    assert cells(text, "proc/rss/")[:3] == ["3 kB", "11 kB", "2.000s"]
    assert cells(text, "cpu-percent (%)") == ["40", "100", "2.000s"]
    assert cells(text, r"web\x1b[2J\x0a") == ["7", "1.500 s", "37.5%", "100.0%", "4,000", "1k/s", "3k/s",
                                              "1 kB", "9 kB", "37.5", "100"]
    assert cells(text, "idle")[:2] == ["1.000 s", "25.0%"]
    assert "50.0% at the least" in text
    assert all(part in text for part in ("1 interval lost", "1 row may lack", "1 interval came late"))
    assert cells(text, "storm") == ["page-faults above 1,000,000,000/s", "0"]
    assert cells(text, "1.250s") == [r"go\x07"]

    part = report(lab, "run.db", "--from", "1s", "--to", "2s", "--process", "w*")
    assert cells(part, "page-faults")[:2] == ["3,000", "3k/s"] and not cells(part, "db")
    assert "Nothing that was chosen ran" in report(lab, "run.db", "--process", "nobody")


def test_the_top_of_many_that_come_and_go(lab):
    clocks = {pid: pid * 7919 % 3001 for pid in range(1, 3001)}
    make(lab, [[row(pid, f"p{pid}", clocks[pid] * 1000, 1, flags=RAN | EXIT | GONE)
                for pid in range(n, n + 100)] + [row(5000, "steady", 110_000, 1)]
               for n in range(1, 3001, 100)])
    text = report(lab, "run.db", "--top", "3")
    best = sorted(clocks, key=clocks.get)[::-1]
    listed = re.findall(r"^  (p\d+|steady) ", text, re.MULTILINE)
    assert listed[:3] == ["steady", f"p{best[0]}", f"p{best[1]}"]
    assert "top 3 of 3,001 processes, by task-clock" in text and "2,998" in cells(text, "(2,998 more)")
    assert len(set(re.findall(r"^  p\d+ ", report(lab, "run.db", "--top", "0"), re.MULTILINE))) == 3000


def test_real_runs_with_their_alerts(lab):
    for faults in (1234, 2345):
        job = lab.worker()
        monitor = lab.start(watch(process=job.pid, output=Code('pmu.record { "run.db", append = true }'))
                            + alert(name="much", budget=2000))
        job.do(f"faults {faults}")
        monitor.stop()
    first, second = report(lab, "run.db").split("run 2 of 2")
    assert "1,234" in cells(first, job.name) and "2,345" in cells(second, job.name)
    assert cells(first, "state") == ["complete"] and cells(first, "coverage") == ["full"]
    assert cells(first, "much")[1] == "0" and cells(second, "much")[1] == "1"
    assert "alert much firing" in second and "Alerts" not in first
    assert "run 1 of 2" not in report(lab, "run.db", "--from", "-1us")
