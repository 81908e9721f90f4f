# SPDX-License-Identifier: GPL-2.0-only
"""Recordings with made-up rows under a real description, so that every answer is known."""

import contextlib
import functools
import json
import sqlite3

from lab import MS, Code, Lab, alert, watch

SECOND = 1000 * MS
MONO = 1000 * SECOND  # the start, on the monotonic clock
UNIX = 1767225590 * SECOND  # and in UTC, ten seconds before 2026
LATE, LOST, PARTIAL, EXIT, RAN, GONE, SHORT = (1 << bit for bit in range(7))


@functools.cache
def template():
    with Lab() as lab:
        lab.run(watch(name="w", per="process", every="1s", output=Code('pmu.record "run.db"'),
                      events=["task-clock", "page-faults", "proc/rss/"], metrics="cpu-percent")
                + alert(name="storm", above="1G/s"), "--", "true")
        return (lab.folder / "run.db").read_bytes()


def row(pid, name="job", clock=0, faults=0, rss=0, flags=RAN, coverage=1):
    return pid, name, clock, faults, rss, flags, coverage


def make(lab, seconds, marks=(), flags={}, name="run.db", sql=""):
    """`seconds` has the rows of each interval, and `flags` those of some. A mark is (second, name)."""
    (lab.folder / name).write_bytes(template())
    with contextlib.closing(sqlite3.connect(lab.folder / name)) as db:
        db.executescript("DELETE FROM intervals; DELETE FROM rows_1; DELETE FROM identities")
        db.execute("UPDATE clocks SET mono_ns = ?, realtime_ns = ?", (MONO, UNIX))
        known = {}
        for n, rows in enumerate(seconds, 1):
            end = MONO + n * SECOND
            db.execute("INSERT INTO intervals VALUES (?, 1, ?, ?, ?, ?, 1, 1, ?, 0)",
                       (n, UNIX + n * SECOND, end, SECOND, n - 1, flags.get(n, 0)))
            for pid, comm, clock, faults, rss, bits, coverage in rows:
                who = known.setdefault((pid, comm), len(known) + 1)
                db.execute("INSERT OR IGNORE INTO identities (id, watch, key, pid, tid, name) "
                           "VALUES (?, 1, ?, ?, NULL, ?)", (who, pid + 10 if pid else 2, pid, comm))
                seen, running = int(faults * coverage), int(SECOND * coverage)
                inferred = [faults - seen, SECOND - running] if coverage else []
                raw = [[1, seen, SECOND, running, *inferred], [2, rss, 5, -end]]
                db.execute("INSERT INTO rows_1 VALUES (?, ?, ?, ?, ?, ?, ?, NULL, NULL, NULL)",
                           (n, who, bits, coverage, SECOND, json.dumps(raw, separators=",:"), clock))
        db.executemany("INSERT INTO marks VALUES (NULL, 1, ?, ?, ?)",
                       [(UNIX + int(at * SECOND), MONO + int(at * SECOND), text) for at, text in marks])
        db.commit()
        db.executescript(sql)
    return name
