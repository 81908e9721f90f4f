"""How soon an alert reaches another program, and how soon a trigger takes effect."""

import csv
import os
import random
import signal
import socket
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from common import Bench, Job

BREACHES = 500
TRIGGERS = 50
ALERT_TARGET_MS = 2
TRIGGER_EVERY_MS = 1

# Each page fault passes one more budget.
BUDGETS = f"""
local pmu = require "pmulua"
local watch = pmu.watch {{ process = arg[1], engine = arg[2], every = arg[3], events = "page-faults" }}
for budget = 0, {BREACHES - 1} do
  watch:alert {{ metric = "page-faults", budget = budget, action = pmu.socket(arg[4]) }}
end
"""
AWK = "{ total += $2 } total > budget { print; fflush(); budget++ }"
TRIGGERED = f"""
local pmu = require "pmulua"
pmu.watch {{ process = arg[1], engine = arg[2], per = "total", every = "{TRIGGER_EVERY_MS}ms",
            start = {{ signal = "USR1", mark = "go" }}, duration = "5ms", output = pmu.csv(arg[3]) }}
"""


@contextmanager
def watching(bench: Bench, rules: str, *args: object) -> Iterator[subprocess.Popen[bytes]]:
    script = bench.folder / "rules.lua"
    script.write_text(rules)
    command = [bench.pmulua, "--control", bench.folder / "control", script, *args]
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE) as monitor:
        try:
            assert monitor.stderr
            if not (line := monitor.stderr.readline()).startswith(b"pmulua: watching"):
                raise RuntimeError(line)
            yield monitor
        finally:
            monitor.terminate()


def breach(job: Job, alerts: IO[bytes]) -> list[float]:
    """Timed from just before the job is told to fault. It then runs on, as a real one would."""
    pauses, delays = random.Random(1), []
    for _ in range(BREACHES):
        time.sleep(pauses.uniform(0.002, 0.005))
        began = time.monotonic_ns()
        job.begin("faults 1 + compute 3000000")
        if not alerts.readline():
            raise RuntimeError("the alerts ended")
        delays.append((time.monotonic_ns() - began) / 1e6)
        job.answer()
    return delays


def through_pmulua(bench: Bench, job: Job, engine: str, every: str) -> list[float]:
    path = bench.folder / "alerts"
    with watching(bench, BUDGETS, job.pids[0], engine, every, path):
        with socket.socket(socket.AF_UNIX) as subscriber:
            subscriber.connect(str(path))
            alerts = subscriber.makefile("rb")
            alerts.readline()  # the start line
            return breach(job, alerts)


def through_perf(job: Job) -> list[float]:
    # mawk would otherwise wait for a full buffer of input.
    awk = "mawk -W interactive" if "mawk" in os.path.realpath("/usr/bin/awk") else "awk"
    with subprocess.Popen(f"perf stat -I 1 -x, -e page-faults -p {job.pids[0]} 2>&1 | "
                          f"{awk} -F, 'NR == 1 {{ print; fflush() }} {AWK}'",
                          shell=True, stdout=subprocess.PIPE, start_new_session=True) as pipeline:
        try:
            assert pipeline.stdout
            pipeline.stdout.readline()
            return breach(job, pipeline.stdout)
        finally:
            os.killpg(pipeline.pid, signal.SIGINT)


def trigger(bench: Bench, job: Job, engine: str, kind: str) -> float:
    """From just before it is sent to where the first bin begins."""
    with watching(bench, TRIGGERED, job.pids[0], engine, bench.output) as monitor:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.connect(str(bench.folder / "control"))
            time.sleep(random.uniform(0.02, 0.04))
            began = time.monotonic_ns()
            if kind == "mark":
                sender.send(b"go")
            else:
                os.kill(monitor.pid, signal.SIGUSR1)
        monitor.wait()
    with bench.output.open() as lines:
        first = next(csv.DictReader(lines))
    return (int(first["mono_ns"]) - int(first["duration_ns"]) - began) / 1e6


def report(label: str, delays: list[float]) -> float:
    median, p99 = statistics.median(delays), statistics.quantiles(delays, n=100, method="inclusive")[98]
    print(f"| {label} | {median:.2f} ms | {p99:.2f} ms |", flush=True)
    return median


def run(bench: Bench) -> list[str]:
    """Prints its tables, and returns the targets that were missed."""
    missed = []
    with Job(bench) as job:
        job.ask("faults 1 + compute 1")
        print(f"From passing a budget to a subscriber reading the alert, {BREACHES} times\n")
        print("| monitor | median | p99 |\n|---|---|---|")
        report("`perf stat -I 1` into awk", through_perf(job))
        for engine in "task", "cpu":
            for every in "1ms", "1s", "1h":
                label = f"pmulua, {engine} engine, every {every}"
                if report(label, through_pmulua(bench, job, engine, every)) > ALERT_TARGET_MS:
                    missed.append(f"{label}: a median of {ALERT_TARGET_MS} ms")
        print(f"\nFrom a trigger to the start of the first bin, {TRIGGERS} times\n")
        print("| trigger | median | p99 |\n|---|---|---|")
        for engine in "task", "cpu":
            for kind in "signal", "mark":
                label = f"{kind}, {engine} engine"
                delays = [trigger(bench, job, engine, kind) for _ in range(TRIGGERS)]
                if report(label, delays) > TRIGGER_EVERY_MS:
                    missed.append(f"{label}: one interval")
    return missed
