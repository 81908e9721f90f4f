# SPDX-License-Identifier: GPL-2.0-only
"""A test's own folder and processes: pmulua, and workloads whose counts are known."""

import csv
import functools
import io
import json
import os
import secrets
import select
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PMULUA_BUILD", SOURCE / "build/test"))
STAGE = BUILD / "stage"
PMULUA = STAGE / "bin/pmulua"
WORKLOAD = BUILD / "tests/bin/workload"
NOBODY = 65534
MS = 1_000_000
PATIENCE = int(os.environ.get("PMULUA_PATIENCE", 60))  # seconds

# `work N` makes N of each.
SYSCALL = "syscalls:sys_enter_getppid"
BREAKPOINT = "mem:0x10000000/8:w:u"

both_engines = pytest.mark.parametrize("engine", [
    pytest.param("task", marks=pytest.mark.needs("own_processes")),
    pytest.param("cpu", marks=pytest.mark.needs("all_processes")),
])


@functools.cache
def machine():
    return json.loads(subprocess.check_output([PMULUA, "check", "--json"]))["machine"]


@functools.cache
def can_count(event):
    """A virtual PMU may have cycles and instructions, and little else."""
    listed = json.loads(subprocess.check_output([PMULUA, "list", "--json", event]))
    return any(entry["name"] == event and entry["supported"] for entry in listed)


def paranoia():
    return int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())


def until(condition, what):
    """Polls for something that has no descriptor to wait on, and returns it."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return result


class Code(str):
    """Lua source, where a plain string would be quoted."""


def lua(value):
    if isinstance(value, Code):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, (int, float)):
        return repr(value)
    if isinstance(value, dict):
        return "{" + ", ".join(f"[{lua(k)}] = {lua(v)}" for k, v in value.items()) + "}"
    if isinstance(value, (list, tuple)):
        return "{" + ", ".join(map(lua, value)) + "}"
    return '"' + "".join(chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:03}"
                         for b in os.fsencode(value)) + '"'


def watch(**keys):
    """A line that declares `w`: by default, page faults every 10 ms into out.csv."""
    keys = {"events": "page-faults", "every": "10ms", "output": Code('pmu.csv "out.csv"'), **keys}
    return f"w = pmu.watch {lua({k: v for k, v in keys.items() if v is not None})}\n"


def alert(**keys):
    """A line that gives `w` an alert, by default on page faults."""
    keys = {"metric": "page-faults", **keys}
    return f"w:alert {lua({k: v for k, v in keys.items() if v is not None})}\n"


def parse_csv(text):
    def cell(key, value):
        if key in ("name", "cgroup"):
            return value
        if key == "flags":
            return set(filter(None, value.split("|")))
        try:
            return None if value == "" else int(value) if value.isdigit() else float(value)
        except ValueError:
            return value

    whole = text[:text.rfind("\n") + 1]
    return [{key: cell(key, value) for key, value in row.items()}
            for row in csv.DictReader(io.StringIO(whole, newline=""))]


def pick(rows, **identity):
    return [row for row in rows if identity.items() <= row.items()]


def total(rows, event="page-faults", **identity):
    return sum(row[event] for row in pick(rows, **identity))


def flags(rows, **identity):
    return set().union(*(row["flags"] for row in pick(rows, **identity)))


class Worker:
    """tests/tools/workload.c, which sleeps between the commands that it is given."""

    def __init__(self, process, name):
        self.process, self.pid, self.name = process, process.pid, name
        assert process.stdout.readline() == b"ready\n"

    def begin(self, command):
        self.process.stdin.write(os.fsencode(command) + b"\n")

    def answer(self):
        assert select.select([self.process.stdout], [], [], PATIENCE)[0], "the workload is stuck"
        return int(self.process.stdout.readline())

    def do(self, command):
        self.begin(command)
        return self.answer()

    def kill(self):
        self.process.kill()
        self.process.wait()


class Monitor:
    """A running pmulua. What it prints goes to files, which never fill as a pipe would."""

    def __init__(self, lab, argv, **options):
        self.lab, tag = lab, secrets.token_hex(3)
        self.logs = lab.folder / f"{tag}.stdout", lab.folder / f"{tag}.stderr"
        with self.logs[0].open("wb") as stdout, self.logs[1].open("wb") as stderr:
            self.process = lab.spawn(argv, **{"stdout": stdout, "stderr": stderr, **options})
        self.pid = self.process.pid

    @property
    def stdout(self):
        return os.fsdecode(self.logs[0].read_bytes())

    @property
    def stderr(self):
        return os.fsdecode(self.logs[1].read_bytes())

    def until(self, condition, what):
        def met():
            ended, result = self.process.poll() is not None, condition()
            assert result or not ended, f"it ended before {what}: {self.stderr}"
            return result

        return until(met, what)

    def says(self, text):
        self.until(lambda: text in self.stdout or text in self.stderr, repr(text))

    def writes(self, condition, path="out.csv"):
        self.until(lambda: condition(self.lab.rows(path)), f"certain rows in {path}")

    def wait(self, status=0):
        assert self.process.wait(PATIENCE) == status, self.stderr
        return self

    def stop(self, status=0):
        self.process.send_signal(signal.SIGINT)
        return self.wait(status)

    def finish(self, path="out.csv"):
        self.stop()
        return self.lab.rows(path)

    def pause(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.pid, os.WSTOPPED)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)


class Lab:
    def __init__(self):
        # Not pytest's tmp_path, which other users cannot enter.
        self.folder = Path(tempfile.mkdtemp(prefix="pmulua-test."))
        self.folder.chmod(0o1777)
        self.tag = secrets.token_hex(2)
        self.processes, self.cgroups = [], []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            try:
                os.killpg(process.pid, signal.SIGKILL)
            except ProcessLookupError:
                pass
            with process:
                pass
        for cgroup in reversed(self.cgroups):
            if cgroup.exists():
                until(lambda: "populated 0" in (cgroup / "cgroup.events").read_text(), "an exit")
                cgroup.rmdir()
        shutil.rmtree(self.folder)

    def name(self, stem):
        """One that no other process on the machine has."""
        return f"{self.tag}{stem}"

    def write(self, name, text, mode=0o644):
        path = self.folder / name
        path.write_bytes(os.fsencode(text))
        path.chmod(mode)
        return path

    def read(self, name):
        path = self.folder / name
        return os.fsdecode(path.read_bytes()) if path.exists() else ""

    def rows(self, name="out.csv"):
        return parse_csv(self.read(name))

    def lines(self, name="out.jsonl"):
        path = self.folder / name
        return [json.loads(line) for line in path.read_bytes().decode().split("\n")[:-1]]

    def copy(self, program, name):
        if not (self.folder / name).exists():
            shutil.copy(program, self.folder / name)
        return str(self.folder / name)

    def program(self, stem="job"):
        return self.copy(WORKLOAD, self.name(stem))

    def spawn(self, argv, user=None, **options):
        if user is not None:
            options.update(user=user, group=user, extra_groups=[])
        # So that marks reach only this test's runs.
        options["env"] = {**options.get("env", os.environ),
                          "PMULUA_RUNTIME_DIR": str(self.folder / f"runtime{user or ''}")}
        options = {"stdin": subprocess.DEVNULL, "cwd": self.folder, **options}
        self.processes.append(subprocess.Popen(argv, start_new_session=True, **options))
        return self.processes[-1]

    def worker(self, stem="job", **options):
        process = self.spawn([self.program(stem)], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                             bufsize=0, **options)
        return Worker(process, self.name(stem))

    def launch(self, *args, under=(), copied=False, **options):
        """Other users run a copy, because they may not be able to reach the build."""
        program = self.copy(PMULUA, "pmulua") if copied or options.get("user") else PMULUA
        return Monitor(self, [*under, program, *map(str, args)], **options)

    def rules(self, script, name="rules.lua"):
        """On one line with the script's first, so that line numbers are the script's own."""
        return self.write(name, 'local pmu = require "pmulua" ' + script).name

    def start(self, script, *args, before=(), **options):
        """Returns once the counters are open."""
        monitor = self.launch(*before, self.rules(script), *args, **options)
        monitor.says("pmulua: watching")
        return monitor

    def run(self, script, *args, before=(), status=0, **options):
        return self.launch(*before, self.rules(script), *args, **options).wait(status)

    def cgroup(self, name):
        """Makes it, and returns its path as the kernel shows it, and its directory."""
        mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
        root = next(Path(mount[1]) for mount in mounts if mount[2] == "cgroup2")
        directory = root / f"pmulua-{self.tag}{name}"
        try:
            directory.mkdir()
        except OSError as error:
            pytest.skip(f"cannot make a cgroup: {error}")
        self.cgroups.append(directory)
        return "/" + str(directory.relative_to(root)), directory
