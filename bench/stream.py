"""Time for each row and peak memory of what reads recordings, at two sizes a factor of ten apart."""

import contextlib
import os
import re
import select
import shutil
import sqlite3
import subprocess
from pathlib import Path

from common import Bench

ROWS = int(os.environ.get("BENCH_ROWS", 10_000_000))
PROCESSES = 50
ROUNDS = 3
MOST_SLOWDOWN = 1.3  # for each row, at ten times the rows
MOST_GROWTH_KB = 1024
PEER = "sqlite3 -csv"
WATCH = """local pmu = require "pmulua"
local w = pmu.watch { name = "w", per = "process", every = "1ms", metrics = "cpu-percent", output = %s,
                      events = "task-clock,page-faults,context-switches,cpu-migrations" }
w:alert { metric = "page-faults", above = "1G/s", window = "10ms" }
"""
# Every process runs in every interval, and they come in no order.
FILL = """
DELETE FROM intervals; DELETE FROM rows_1; DELETE FROM identities;
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {processes})
INSERT INTO identities (id, watch, key, pid, name)
SELECT i, 1, 10 + i, 1000 + i * 37 % 101, 'worker-' || i FROM n;
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {intervals})
INSERT INTO intervals SELECT i, 1, realtime_ns + i * 1000000, mono_ns + i * 1000000, 1000000, i, 1, 1, 512, 0
FROM n, clocks;
INSERT INTO rows_1 SELECT i, p, 16, 1, ns, NULL, ns, ns % 97, 1 + ns % 5, ns % 50 = 0, ns / 1e4 FROM (
    SELECT i.id AS i, p.id AS p, 2000 + (i.id * 7919 + p.id * 104729) % 30011 AS ns
    FROM intervals i CROSS JOIN identities p);
"""


def generate(bench: Bench, rows: int) -> Path:
    """A real recording gives the description, and SQL the rows."""
    path, script = bench.folder / f"stream-{rows}.db", bench.folder / "stream-record.lua"
    script.write_text(WATCH % f'pmu.record "{path}"')
    subprocess.run([bench.pmulua, "-q", script, "--", "true"], check=True)
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
                         + FILL.format(processes=PROCESSES, intervals=rows // PROCESSES))
    return path


def measure(argv: list[str]) -> tuple[float, int]:
    """CPU seconds and peak kB. ru_maxrss would include what this script had when it forked."""
    process = subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    ended, peak = os.pidfd_open(process.pid), 0
    while not select.select([ended], [], [], 0.02)[0]:
        found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
        peak = int(found[1]) if found else peak
    os.close(ended)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{' '.join(argv)} failed: {process.communicate()[1]}")
    return usage.ru_utime + usage.ru_stime, peak


def commands(bench: Bench, path: Path) -> dict[str, list[str]]:
    rules = bench.folder / "stream-rules.lua"
    rules.write_text(WATCH % "{}")
    export = [str(bench.pmulua), "export", str(path)]
    return {"export, CSV": export,
            "export, JSON Lines": [*export, "--format", "jsonl"],
            "export, Perfetto": [*export, "--format", "perfetto"],
            "export --every 1s": [*export, "--every", "1s"],
            "report": [str(bench.pmulua), "report", str(path)],
            "replay, one alert": [str(bench.pmulua), "replay", str(rules), str(path)]}


def run(bench: Bench) -> list[str]:
    if not shutil.which("sqlite3"):
        return ["stream was not run: it needs the package sqlite3"]
    sizes = ROWS // 10, ROWS
    paths = [generate(bench, rows) for rows in sizes]
    small, large = (commands(bench, path) for path in paths)
    missed, costs = [], {}
    print(f"{f'{PROCESSES} processes at 1 ms, 5 columns':34}{'CPU ns a row':>24}{'peak MB':>24}")
    print(f"{'  rows':34}" + "".join(f"{rows:12,}" for rows in sizes * 2))
    for name in small:
        few, few_kb = sorted(measure(small[name]) for _ in range(ROUNDS))[ROUNDS // 2]
        many, many_kb = measure(large[name])
        costs[name], at_large = few * 1e9 / sizes[0], many * 1e9 / sizes[1]
        print(f"  {name:32}{costs[name]:12.0f}{at_large:12.0f}{few_kb / 1024:12.1f}{many_kb / 1024:12.1f}")
        if at_large > MOST_SLOWDOWN * costs[name]:
            missed.append(f"{name}: a row takes over {MOST_SLOWDOWN} times as long at ten times the rows")
        if many_kb > few_kb + MOST_GROWTH_KB:
            missed.append(f"{name}: memory grows with the rows")
    peer = measure([*PEER.split(), str(paths[0]), "SELECT * FROM watch_w"])[0] * 1e9 / sizes[0]
    print(f"  {PEER:32}{peer:12.0f}")
    if costs["export, CSV"] > peer:
        missed.append(f"export is slower than {PEER}")
    for path in paths:
        path.unlink()
    return missed
