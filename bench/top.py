"""What `pmulua top` itself costs, beside procps's top, with many processes and under churn."""

import fcntl
import os
import pty
import select
import shutil
import struct
import subprocess
import termios
import time
from contextlib import ExitStack
from pathlib import Path

from common import Bench, Job

SECONDS = float(os.environ.get("BENCH_SECONDS", 10))
SETTLING = 1.5
SLEEPERS = 1000
CHURN = "children 1000000000 nap 1"


def cpu_ns(pid: int) -> int:
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat"))


def drain(terminals: list[int], seconds: float) -> None:
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        for terminal in select.select(terminals, [], [], left)[0]:
            os.read(terminal, 1 << 16)


def measure(commands: list[list[str]]) -> list[tuple[float, float]]:
    """Side by side, each in a terminal of 120 by 50: percent of a CPU, and MB of its own memory."""
    with ExitStack() as stack:
        terminals, pids = [], []
        for argv in commands:
            master, slave = pty.openpty()
            stack.callback(os.close, master)
            fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 50, 120, 0, 0))
            process = stack.enter_context(subprocess.Popen(
                argv, stdin=slave, stdout=slave, env={**os.environ, "TERM": "xterm", "LC_ALL": "C.UTF-8"}))
            stack.callback(process.kill)
            os.close(slave)
            terminals.append(master)
            pids.append(process.pid)
        drain(terminals, SETTLING)
        before = [cpu_ns(pid) for pid in pids]
        drain(terminals, SECONDS)
        costs = [((cpu_ns(pid) - began) / SECONDS / 1e7,
                  int(Path(f"/proc/{pid}/status").read_text().split("RssAnon:")[1].split()[0]) / 1000)
                 for pid, began in zip(pids, before)]
    return costs


def run(bench: Bench) -> list[str]:
    if not shutil.which("top"):
        return ["pmulua top was not measured; install procps"]
    missed = []
    print(f"{'every second: % of a CPU, and MB':44}{'pmulua top':>14}{'top':>14}")
    for label, sleepers, churns in (("this machine as it is", 0, False),
                                    (f"{SLEEPERS} more processes, asleep", SLEEPERS, False),
                                    ("a new process about every millisecond", 0, True)):
        with ExitStack() as stack:
            for _ in range(sleepers):
                stack.callback(stack.enter_context(subprocess.Popen(["sleep", "1h"])).kill)
            if churns:
                stack.enter_context(Job(bench)).begin(CHURN)
            ours, theirs = measure([[str(bench.pmulua), "top", "-d", "1"], ["top", "-d", "1"]])
        print(f"  {label:42}" + "".join(f"{cpu:8.2f}{memory:6.1f}" for cpu, memory in (ours, theirs)))
        if sleepers and ours[0] > theirs[0]:
            missed.append(f"pmulua top costs more than top, with {label}")
    return missed
