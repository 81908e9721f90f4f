"""pmulua's own CPU time and peak memory, at a usual size and at ten times it. Counts are checked too.

BENCH_CASES names some of the cases.
"""

import csv
import os
import signal
import subprocess
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from common import Bench, Job

# Ten times the work may take this many times as much. A larger table misses more caches.
MOST_GROWTH = 15
CALLS = "syscalls:sys_enter_getppid"  # `work N` makes N
ROUNDS = "work 2 / nap 50 / work 3 / nap 50 / work 5"


@dataclass
class Cost:
    cpu_ms: float
    peak_mb: float
    exact: bool


def monitor(bench: Bench, script: str, work: Callable[[], object],
            check: Callable[[list[dict[str, str]]], bool]) -> Cost:
    """From its start to its end. The script's `out` is the file whose rows are checked."""
    rules = bench.folder / "scale.lua"
    rules.write_text(f'local pmu = require "pmulua" local out = "{bench.output}" {script}')
    with subprocess.Popen([bench.pmulua, rules], stderr=subprocess.PIPE, cwd=bench.folder) as process:
        try:
            assert process.stderr and any(b"watching" in line for line in process.stderr)
            work()
            peak = Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]
        finally:
            os.kill(process.pid, signal.SIGINT)
        print(process.stderr.read().decode(), end="")
        _, status, usage = os.wait4(process.pid, 0)
    with bench.output.open() as file:
        return Cost((usage.ru_utime + usage.ru_stime) * 1000, int(peak) / 1000,
                    status == 0 and check(list(csv.DictReader(file))))


def watch(keys: str) -> str:
    return f'pmu.watch {{ events = {{ n = "{CALLS}" }}, every = "100ms", output = pmu.csv(out), {keys} }}'


def each_has(count: int, key: str, identities: int) -> Callable[[list[dict[str, str]]], bool]:
    def check(rows: list[dict[str, str]]) -> bool:
        sums: Counter[str] = Counter()
        for row in rows:
            sums[row[key]] += int(row["n"] or 0)
        return list((+sums).values()) == [count] * identities

    return check


def gather(job: Job, size: int) -> None:
    """At a low priority: among thousands of equals, the sampler would wait for seconds."""
    os.setpriority(os.PRIO_PROCESS, job.pids[0], 19)
    job.ask(f"crowd {size} {ROUNDS}")


def processes(engine: str, bench: Bench, size: int) -> Cost:
    with Job(bench) as job:
        gather(job, size)
        return monitor(bench, watch(f'process = "bench-job", engine = "{engine}"'),
                       lambda: job.ask(f"go {size} + nap 200"), each_has(10, "pid", size))


def threads(engine: str, bench: Bench, size: int) -> Cost:
    with Job(bench) as job:
        job.ask(f"pool {size}")
        return monitor(bench, watch(f'process = {job.pids[0]}, per = "thread", engine = "{engine}"'),
                       lambda: job.ask(f"pooled {ROUNDS} + nap 200"), each_has(10, "tid", size))


def cgroups(bench: Bench, size: int) -> Cost:
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    top = next(Path(mount[1]) for mount in mounts if mount[2] == "cgroup2") / bench.folder.name
    with ExitStack() as stack:
        for directory in top, *(top / str(i) for i in range(size)):
            directory.mkdir()
            stack.callback(directory.rmdir)
        job = stack.enter_context(Job(bench))
        gather(job, size)
        children = Path(f"/proc/{job.pids[0]}/task/{job.pids[0]}/children").read_text().split()
        for i, pid in enumerate(set(children) - {str(job.pids[1])}):
            (top / f"{i}/cgroup.procs").write_text(pid)
        cost = monitor(bench, watch(f'cgroup = "/{top.name}/*"'), lambda: job.ask(f"go {size} + nap 200"),
                       each_has(10, "cgroup", size))
    return cost


def storm(bench: Bench, size: int) -> Cost:
    with Job(bench) as job:
        return monitor(bench, watch('process = "bench-job"'), lambda: job.ask(f"children {size} work 10"),
                       each_has(10, "pid", size))


def tallied(bench: Bench, script: str, size: int, count: int) -> Cost:
    """The script adds to `n[1]`, `n[2]`, ... while a job takes 1,000 page faults in ten bursts."""
    with Job(bench) as job:
        job.ask("name tallied-job + faults 1 + nap 1")  # the first time, its own stack faults too
        return monitor(bench, f'''
            local n, size, keys = {{}}, {size}, {{ process = "tallied-job", events = "page-faults" }}
            {script}
            pmu.on_exit(function()
              local file = io.open(out, "w")
              file:write "i,n\\n"
              for i = 1, size do file:write(("%d,%d\\n"):format(i, n[i] or 0)) end
              file:close()
            end)''', lambda: [job.ask("faults 100 + nap 100") for _ in range(10)], each_has(count, "i", size))


def watches(bench: Bench, size: int) -> Cost:
    return tallied(bench, '''
        keys.every = "100ms"
        for i = 1, size do
          keys.on_row = function(s) n[i] = (n[i] or 0) + s.page_faults end
          pmu.watch(keys)
        end''', size, 1000)


def alerts(bench: Bench, size: int) -> Cost:
    return tallied(bench, '''
        keys.every = "1ms"
        local w = pmu.watch(keys)
        for i = 1, size do
          w:alert { name = "a" .. i, metric = "page-faults", above = i % 900, window = "10s",
                    action = function() n[i] = (n[i] or 0) + 1 end }
        end''', size, 1)


def rings(bench: Bench, size: int) -> Cost:
    said = subprocess.check_output([bench.workload.with_name("rings"), str(size), "8000"])
    _, right, born, cpu_ns, peak_kb = map(int, said.split())
    return Cost(cpu_ns / 1e6, peak_kb / 1000, right == born)


CASES: list[tuple[str, Callable[[Bench, int], Cost], int]] = [
    ("processes", partial(processes, "cpu"), 5000),
    ("processes-task", partial(processes, "task"), 5000),
    ("threads", partial(threads, "cpu"), 2000),
    ("threads-task", partial(threads, "task"), 2000),
    ("cgroups", cgroups, 1000),
    ("watches", watches, 100),
    ("alerts", alerts, 1000),
    ("forks", storm, 10000),
    ("cpus", rings, 256),
]


def run(bench: Bench) -> list[str]:
    missed, chosen = [], os.environ.get("BENCH_CASES", "").split()
    print(f"{'':16}{'size':>14}{'own CPU, ms':>23}{'peak MB':>23}")
    for name, case, size in CASES:
        if chosen and name not in chosen:
            continue
        usual = round(size / 10)
        small, large = case(bench, usual), case(bench, size)
        pairs = (small.cpu_ms, large.cpu_ms), (small.peak_mb, large.peak_mb)
        print(f"{name:16}{usual:7}{size:7}" + "".join(f"{a:8.1f}{b:8.1f}{b / a:6.1f}x" for a, b in pairs),
              flush=True)
        if any(b / a > MOST_GROWTH for a, b in pairs):
            missed.append(f"{name}: the cost grows faster than the work")
        if not (small.exact and large.exact):
            missed.append(f"{name}: the counts are wrong")
    return missed
