"""A recording of 50 processes at 1 ms, beside perf stat's CSV of the same processes."""

import sqlite3
import statistics
from contextlib import closing

from common import Bench
from cost import COST_ROUNDS, EVENTS, SECONDS, WAKE_US, measure, perf, perf_intervals, sleepers

PROCESSES = 50
TARGET = 10
# The target is for the first. In the second, every process has a row in every interval.
WAKES_US = WAKE_US, 1_000


def compare(bench: Bench, wake_us: int) -> list[float]:
    """Prints two lines of the table, and returns how many times less CPU and bytes it took."""
    path, rules = bench.folder / "run.db", bench.folder / "record.lua"
    rules.write_text(f'local pmu = require "pmulua" pmu.watch {{ process = "bench-sleeper", '
                     f'events = "{EVENTS}", every = "1ms", output = pmu.record "{path}" }}')
    theirs, ours = [], []
    with sleepers(bench, PROCESSES, wake_us) as pids:
        for _ in range(COST_ROUNDS):
            cost = measure(bench, perf(bench, pids, "--", "sleep", str(SECONDS)))
            theirs.append((cost.cpu, bench.output.stat().st_size, perf_intervals(bench.output)))
            path.unlink(missing_ok=True)
            cost = measure(bench, [str(bench.pmulua), "-q", "-d", f"{SECONDS}s", str(rules)])
            with closing(sqlite3.connect(path)) as db:
                bins, = db.execute("SELECT sum(repeats) FROM intervals WHERE NOT flags & 3").fetchone()
            ours.append((cost.cpu, path.stat().st_size, min(bins, SECONDS * 1000)))
    medians = [[statistics.median(each) for each in zip(*runs)] for runs in (theirs, ours)]
    gains = [medians[0][i] / medians[1][i] for i in (0, 1)]
    for label, (cpu, size, bins), gain in zip(("perf stat", "pmulua"), medians, (None, gains)):
        print(f"| {1_000_000 // wake_us} | {label} | {bins / SECONDS / 1000:.1%} | {cpu:.2%} | "
              f"{size / SECONDS / 1000:,.0f} | {f'{gain[0]:.0f}x, {gain[1]:.0f}x' if gain else ''} |")
    return gains


def run(bench: Bench) -> list[str]:
    print(f"Recording {PROCESSES} processes every 1 ms for {SECONDS} s; medians of {COST_ROUNDS} rounds\n\n"
          "| wake-ups a second | monitor | 1 ms bins | own CPU | kB a second | less CPU, fewer bytes |\n"
          "|---|---|---|---|---|---|")
    gains = [compare(bench, wake_us) for wake_us in WAKES_US][0]
    return [f"a recording takes {gain:.1f}x less {what} than perf's CSV, not {TARGET}x"
            for gain, what in zip(gains, ("CPU", "room")) if gain < TARGET]
