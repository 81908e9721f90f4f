"""What a workload pays for being watched, or for running beside what is."""

import signal
import statistics
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from common import Bench, Job
from cost import EVENTS, ROUNDS, ours, perf

# Each takes some 20 ms.
WORKS = {"CPU-bound job": "compute 15000000", "pipe ping-pong": "pingpong 3000"}
PIECES = 15
SETTLING_SECONDS = 0.8  # the cpu engine looks at a machine for a while before it economises
NO_BPF = ["setpriv", "--bounding-set", "-bpf,-sys_admin"]
CPU_BOUND_TARGET = 1.01
UNWATCHED_TARGET = 1.10


@contextmanager
def monitored(bench: Bench, command: list[str]) -> Iterator[None]:
    bench.output.unlink(missing_ok=True)
    monitor = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        # Both write their first bytes only once they are counting.
        while not (bench.output.exists() and bench.output.stat().st_size > 50):
            if monitor.poll() is not None:
                raise RuntimeError(f"{command[0]} failed")
            time.sleep(0.01)
        yield
    finally:
        monitor.send_signal(signal.SIGINT)
        monitor.wait()


def duration(job: Job, work: str, settling: float = 0) -> float:
    end = time.monotonic() + settling
    while time.monotonic() < end:
        job.ask(work)
    # Each piece holds its share of the samples and ticks. The quickest holds the least of anything else.
    return min(job.ask(work) for _ in range(PIECES))


def ratios(bench: Bench, job: Job, monitors: dict[str, list[str]]) -> dict[str, list[list[float]]]:
    """Each monitor against the mean of the runs alone just before and after it."""
    found: dict[str, list[list[float]]] = defaultdict(list)
    before = [duration(job, work) for work in WORKS.values()]
    for _ in range(ROUNDS):
        for label, command in monitors.items():
            with monitored(bench, command):
                during = [duration(job, work, SETTLING_SECONDS) for work in WORKS.values()]
            after = [duration(job, work) for work in WORKS.values()]
            found[label].append([2 * b / (a + c) for a, b, c in zip(before, during, after)])
            before = after
    return found


def run(bench: Bench) -> list[str]:
    """Prints its table, and returns the targets that were missed."""
    print(f"Cost to the workload: {EVENTS} every 1 ms; the median of {ROUNDS} rounds, and their range\n")
    print(f"| monitor | {' | '.join(WORKS)} |\n|---|---|---|")
    with Job(bench) as job:
        watched, unwatched = ours(bench, "bench-job", "cpu"), ours(bench, "bench-other", "cpu")
        found = ratios(bench, job, {
            "perf stat": perf(bench, job.pids),
            "task engine": ours(bench, "bench-job", "task"),
            "cpu engine": watched,
            "cpu engine, with an alert": [*watched, "alert"],
            "cpu engine, watching others": unwatched,
            "the same without BPF": NO_BPF + unwatched,
        })
    medians = {label: [statistics.median(each) for each in zip(*rounds)] for label, rounds in found.items()}
    for label, rounds in found.items():
        cells = [f"{statistics.median(each):.3f}x ({min(each):.3f} to {max(each):.3f})"
                 for each in zip(*rounds)]
        print(f"| {label} | {' | '.join(cells)} |", flush=True)
    checks = {
        "a ping-pong no slower than under perf": medians["cpu engine"][1] <= medians["perf stat"][1],
        f"a CPU-bound job within {CPU_BOUND_TARGET}x": medians["cpu engine"][0] < CPU_BOUND_TARGET,
        f"an unwatched ping-pong within {UNWATCHED_TARGET}x":
            medians["cpu engine, watching others"][1] < UNWATCHED_TARGET,
    }
    return [f"cpu engine: {target}" for target, met in checks.items() if not met]
