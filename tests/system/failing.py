# SPDX-License-Identifier: GPL-2.0-only
"""Runs a scenario again and again under tests/tools/fail.c, with another call failing each time."""

import collections
import ctypes
import fcntl
import itertools
import os
import re
import select
import shutil
import signal
import socket
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lab import BUILD, PATIENCE, WORKLOAD, Worker, parse_csv

KINDS = "alloc", "open", "mmap", "read", "write"
LANES = 8  # runs mostly wait
CLONE_NEWNS, CLONE_NEWPID, CLONE_NEWNET = 0x20000, 0x20000000, 0x40000000
MS_REC, MS_PRIVATE, SIOCSIFFLAGS, IFF_UP = 0x4000, 0x40000, 0x8914, 1
ADDR_NO_RANDOMIZE = 0x40000
CAUSES = re.compile("memory|open files|Input/output error|No space left|No buffer space|cannot write stdout|"
                    "ran short|"
                    "Resource temporarily unavailable|disk I/O error|disk is full|unable to open database")
libc = ctypes.CDLL(None, use_errno=True)


class Surplus(AssertionError):
    """More was counted than was asked for. A busy machine can add page faults, so it gets a second try."""


def call(function, *args):
    if function(*args) < 0:
        raise OSError(ctypes.get_errno(), f"{function.__name__}: {os.strerror(ctypes.get_errno())}")


class Lane:
    """Gives its thread's children a small /proc, a folder in memory, a loopback, and two workers."""

    def __init__(self, lab):
        self.lab, self.folder = lab, lab.folder / "run"
        self.outside = ThreadPoolExecutor(1)
        self.outside.submit(int).result()
        call(libc.unshare, CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET)
        with socket.socket() as any_socket:
            fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
        call(libc.mount, b"none", b"/", None, MS_REC | MS_PRIVATE, None)
        call(libc.mount, b"none", bytes(self.folder), b"tmpfs", 0, None)
        call(libc.personality, ADDR_NO_RANDOMIZE)
        self.init = self.start("sh", "-c", 'mount -t proc proc /proc && exec env --ignore-signal=CHLD "$0"',
                               WORKLOAD)
        self.workers = [self.start(lab.folder / "job") for _ in range(2)]
        self.pids = sorted(int(name) for name in os.listdir("/proc") if name.isdigit())[1:]
        self.workers[1].do("pool 2")
        for worker in self.workers:  # so that their stacks are in memory too
            worker.do("work 1")
        self.workers[1].do("pooled work 1")

    @staticmethod
    def start(*argv):
        return Worker(subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0), "job")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.outside.shutdown()
        for worker in *self.workers, self.init:
            with worker.process:
                worker.kill()


class Run:
    """One run of a scenario, in which `order` says what fails."""

    def __init__(self, lane, scenario, order):
        self.lane, self.order, self.stderr, self.folder = lane, order, "", lane.folder
        for entry in os.scandir(self.folder):
            (shutil.rmtree if entry.is_dir() else os.unlink)(entry)
        environment = {"PATH": "/usr/bin:/bin", "LD_PRELOAD": BUILD / "tests/bin/fail.so",
                       "FAIL": f"{scenario.victim} {order}", "FAIL_REPORT": self.folder / "report",
                       "PMULUA_RUNTIME_DIR": self.folder / "runtime", "MALLOC_PERTURB_": "165",
                       **scenario.environment}
        with (self.folder / "stdout").open("wb") as stdout, subprocess.Popen(
                scenario.argv, cwd=self.folder, env=environment, bufsize=0, stdin=subprocess.PIPE,
                stdout=stdout, stderr=subprocess.PIPE) as self.process:
            try:
                scenario.drive(self)
                self.hears(None)
                self.status = self.process.wait()
            except TimeoutError:
                self.status = None
            finally:
                self.process.kill()
        self.report = collections.defaultdict(list)
        for key, *words in map(str.split, self.read("report").splitlines()):
            self.report[key].append(words)

    def hears(self, text, times=1):
        """False if it ends first."""
        while text is None or self.stderr.count(text) < times:
            if not select.select([self.process.stderr], [], [], PATIENCE)[0]:
                raise TimeoutError
            if not (more := self.process.stderr.read(65536)):
                return False
            self.stderr += os.fsdecode(more)
        return True

    def stop(self):
        self.process.send_signal(signal.SIGINT)

    def read(self, name):
        path = self.folder / name
        return os.fsdecode(path.read_bytes()) if path.exists() else ""

    def rows(self, name="out.csv"):
        return parse_csv(self.read(name))

    def failed_in(self, library):
        return library in str(self.report["failed"])

    def failed_first_in(self, library):
        return any(library in frames[1] for frames in self.report["failed"])

    def judge(self, scenario):
        assert self.status is not None, "it hangs"
        # These leak, exit or crash by themselves when they get no memory. The numbers are still ours.
        foreign = self.order.startswith("alloc") and \
            any(map(self.failed_in, ["libtraceevent", "libdw", "libelf"]))
        if self.status and foreign:
            return
        assert self.status >= 0, f"it crashed with signal {-self.status}"
        if scenario.tidy and not foreign and not (scenario.lasting and self.failed_first_in("libc.so")):
            assert self.report["kept"], "it did not end by exit()"
            blocks, descriptors, mapped = map(int, self.report["kept"][0])
            assert 0 <= blocks <= scenario.lasting, f"it leaked {blocks} blocks"
            assert not descriptors, f"it leaked {descriptors} descriptors"
            assert not mapped, f"it leaked {mapped} bytes of mappings"
        if self.status:
            assert self.report["failed"], "it failed of itself"
            # SQLite tries other ways first, and then has only their error to give.
            told = self.failed_in("libsqlite3") and "run.db" in self.stderr
            assert told or CAUSES.search(self.stderr), "it failed, and does not give the cause"
        else:
            scenario.check(self)

    def describe(self, problem):
        function, *frames = (self.report["failed"] or [["nothing"]])[0]
        places = []
        for path, group in itertools.groupby(frames, lambda frame: frame.rpartition("+")[0]):
            argv = ["addr2line", "-sie", path, *(frame.rpartition("+")[2] for frame in group)]
            places += re.findall(r"^\S+", subprocess.check_output(argv, text=True), re.M) \
                if str(BUILD) in path else [Path(path).name]
        return (f"{self.order}: {str(problem).splitlines()[0]}\n"
                f"  {function} failed in {' < '.join(places)}\n  status {self.status}: {self.stderr!r}")


class Sweep:
    """Counts the calls of an undisturbed run, which must be right. Then tries failures."""

    def __init__(self, lab, scenario):
        self.lab, self.scenario, self.problems, self.reached = lab, scenario, [], collections.Counter()
        self.calls = collections.Counter()
        lab.copy(WORKLOAD, "job")
        (lab.folder / "run").mkdir(exist_ok=True)
        self.in_lanes(self.count, 1)

    def in_lanes(self, work, lanes=LANES):
        def enter():
            with Lane(self.lab) as lane:
                work(lane)

        pools = [ThreadPoolExecutor(1) for _ in range(lanes)]  # a thread can enter only one lane
        for future in [pool.submit(enter) for pool in pools]:
            future.exception()
            future.result()

    def count(self, lane):
        run = Run(lane, self.scenario, "none 0")
        assert run.status == 0, run.stderr
        run.judge(self.scenario)
        self.calls.update(map(tuple, run.report["call"]))

    def attempt(self, lane, order, again=False):
        run = Run(lane, self.scenario, order)
        self.reached[order.split()[0]] += 0 if again else len(run.report["failed"])
        try:
            run.judge(self.scenario)
        except Exception as problem:  # also from an output that cannot be parsed
            if isinstance(problem, Surplus) and not again:
                return self.attempt(lane, order, True)
            self.problems.append(run.describe(f"{type(problem).__name__}: {problem}"))
        return bool(run.report["failed"])

    def every(self, kind):
        """Every N that the undisturbed run had, and on until one is not reached."""
        numbers = itertools.count(1)
        known = sum(count for call, count in self.calls.items() if call[0] == kind)

        def work(lane):
            for n in numbers:
                if not self.attempt(lane, f"{kind} {n}") and n >= known:
                    break

        self.in_lanes(work)

    def places(self, chance, most):
        """A sample of the places that make calls, so that a loop weighs no more than a single call."""
        orders = [f"{kind} {chance.randint(1, count)} {caller} {stack}"
                  for (kind, caller, stack), count in sorted(self.calls.items())]
        orders = iter(chance.sample(orders, min(most, len(orders))))
        self.in_lanes(lambda lane: [self.attempt(lane, order) for order in orders])
