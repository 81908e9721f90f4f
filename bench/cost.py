"""pmulua beside `perf stat -I 1 --per-thread`: what each costs itself."""

import csv
import os
import re
import statistics
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from common import Bench

SECONDS = int(os.environ.get("BENCH_SECONDS", "10"))
ROUNDS = int(os.environ.get("BENCH_ROUNDS", "7"))
COST_ROUNDS = min(ROUNDS, 3)
EVENTS = "task-clock,page-faults,context-switches"
WAKE_US = 100_000
# Processes, and how many times less CPU than perf's pmulua must use for them.
CPU_TARGETS = {50: 20, 500: 50}
BINS_TARGET = 0.999
MEMORY_TARGET_MB = 32

RULES = f"""
local pmu = require "pmulua"
local watch = pmu.watch {{
  process = arg[1] ~= "" and arg[1] or nil, engine = arg[2],
  events = "{EVENTS}", every = "1ms", output = pmu.csv(arg[3]),
}}
if arg[4] then watch:alert {{ metric = "page-faults", above = "1G/s" }} end
pmu.on_exit(function()
  local stats = watch:stats()
  print(stats.intervals - stats.late - stats.lost)
end)
"""


def ours(bench: Bench, name: str, engine: str, *options: str) -> list[str]:
    rules = bench.folder / "rules.lua"
    rules.write_text(RULES)
    return [str(bench.pmulua), *options, str(rules), name, engine, str(bench.output)]


def perf(bench: Bench, pids: list[int], *options: str) -> list[str]:
    return ["perf", "stat", "-I", "1", "--per-thread", "-x,", "-e", EVENTS,
            "-o", str(bench.output), "-p", ",".join(map(str, pids)), *options]


@dataclass
class Cost:
    cpu: float  # of one core, start-up included
    megabytes: float
    printed: str


def peak_megabytes(pid: int) -> float:
    """From /proc, because the figure that wait4 gives includes this interpreter before exec."""
    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    if not peak:
        raise RuntimeError("the monitor ended early")
    # All of a ring is in memory, though the kernel counts little or none of it as resident.
    rings = re.findall(r"\[perf_event\]\nSize:\s*(\d+).*?Rss:\s*(\d+)",
                       Path(f"/proc/{pid}/smaps").read_text(), re.DOTALL)
    return (int(peak[1]) + sum(int(size) - int(rss) for size, rss in rings)) * 1024 / 1e6


def measure(bench: Bench, command: list[str]) -> Cost:
    # Emptying the last monitor's file would be charged to this one.
    bench.output.unlink(missing_ok=True)
    began = time.monotonic()
    monitor = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    time.sleep(SECONDS * 0.9)
    megabytes = peak_megabytes(monitor.pid)
    assert monitor.stdout
    printed = monitor.stdout.read()
    _, monitor.returncode, usage = os.wait4(monitor.pid, 0)
    if monitor.returncode:
        raise RuntimeError(f"{command[0]} failed")
    return Cost((usage.ru_utime + usage.ru_stime) / (time.monotonic() - began), megabytes, printed)


@contextmanager
def sleepers(bench: Bench, count: int, wake_us: int = WAKE_US) -> Iterator[list[int]]:
    """Each wakes once in that time for one page fault, at a moment of its own."""
    program = bench.program("bench-sleeper")
    running: list[subprocess.Popen[bytes]] = []
    try:
        for i in range(count):
            phase = i * wake_us // count
            running.append(subprocess.Popen([program, "pulse", str(wake_us), str(phase)]))
        yield [process.pid for process in running]
    finally:
        for process in running:
            process.kill()
            process.wait()


def perf_intervals(path: Path) -> int:
    with path.open() as lines:
        return len({line.partition(",")[0] for line in lines if "," in line})


def whole_bins(path: Path) -> int:
    with path.open() as lines:
        return len({row["mono_ns"] for row in csv.DictReader(lines)
                    if row["duration_ns"] == "1000000"
                    and not row["flags"].startswith(("late", "lost"))})


def own_cost(bench: Bench, count: int) -> list[str]:
    """Prints a part of the table, and returns the targets that were missed."""
    duration = ["-q", "-d", f"{SECONDS}s"]
    runs: dict[str, list[tuple[Cost, int]]] = defaultdict(list)
    missed = []
    with sleepers(bench, count) as pids:
        for _ in range(COST_ROUNDS):
            cost = measure(bench, perf(bench, pids, "--", "sleep", str(SECONDS)))
            runs["perf stat"].append((cost, perf_intervals(bench.output)))
            cost = measure(bench, ours(bench, "bench-sleeper", "auto", *duration))
            runs["pmulua, by name"].append((cost, int(cost.printed)))
            # With idle in it, every bin has a row, so here the bins can be counted in the file.
            cost = measure(bench, ours(bench, "", "auto", *duration))
            runs["pmulua, whole system"].append((cost, whole_bins(bench.output)))
            cost = measure(bench, ours(bench, "bench-sleeper", "task", *duration))
            runs["pmulua, task engine"].append((cost, int(cost.printed)))
    cpu = {label: statistics.median(cost.cpu for cost, _ in each) for label, each in runs.items()}
    for label, each in runs.items():
        share = min(min(bins for _, bins in each) / (SECONDS * 1000), 1)
        megabytes = max(cost.megabytes for cost, _ in each)
        saving = cpu["perf stat"] / cpu[label]
        judged = label in ("pmulua, by name", "pmulua, whole system")
        print(f"| {count} | {label} | {share:.2%} | {cpu[label]:.2%} | {saving:.1f}x "
              f"| {megabytes:.1f} |", flush=True)
        checks = {
            f"{BINS_TARGET:.1%} of bins": share >= BINS_TARGET,
            f"{CPU_TARGETS[count]}x less CPU": saving >= CPU_TARGETS[count],
            f"under {MEMORY_TARGET_MB} MB": megabytes < MEMORY_TARGET_MB or os.cpu_count() != 2,
        }
        missed += [f"{label}, {count} processes: {target}"
                   for target, met in checks.items() if judged and not met]
    return missed


def run(bench: Bench) -> list[str]:
    """Prints its tables, and returns the targets that were missed."""
    print(f"Own cost: {EVENTS} every 1 ms to a CSV file, for {SECONDS} s; the median CPU "
          f"and the worst bins and memory of {COST_ROUNDS} rounds\n")
    print("| processes | monitor | 1 ms bins | own CPU | less than perf | resident MB |")
    print("|---|---|---|---|---|---|")
    return [target for count in CPU_TARGETS for target in own_cost(bench, count)]
