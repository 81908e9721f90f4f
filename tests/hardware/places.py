# SPDX-License-Identifier: GPL-2.0-only
"""Where the hardware tests run: in a guest of each kernel, and on this machine if it has a PMU."""

import csv
import functools
import os
import secrets
import subprocess
from pathlib import Path

import pytest

from guest import PATIENCE, Guest
from lab import BUILD, PMULUA, WORKLOAD, Lab, parse_csv, pick

GUEST_FILES = BUILD / "guest"
PRELUDE = Path(__file__).with_name("prelude.sh").read_text()
TAG = secrets.token_hex(2)  # before a worker's name, so that no other process has it


def copies(count, levels="u"):
    """Events u0, u1 ... k0, k1 ..., which take a counter each."""
    return {f"{level}{i}": f"instructions:{level}" for level in levels for i in range(count)}


def one(rows, **identity):
    row, = pick(rows, **identity)
    return row


class Result(dict):
    """The files that a script left, as text, and in `files` as bytes."""

    def rows(self, name="out.csv"):
        return parse_csv(self[name])

    def warnings(self, name="rules.log"):
        return [line for line in self[name].splitlines() if not line.startswith("pmulua: watching")]

    def stat(self, name):
        """The lines of perf stat -x, as lists."""
        return [line for line in csv.reader(self[name].splitlines()) if line and line[0][:1] != "#"]

    def perf_count(self, name):
        """A hybrid CPU has a line for each kind of core, and those that did not run have no number."""
        return sum(int(line[0]) for line in self.stat(name) if line[0].isdigit())


class Place:
    def run(self, script, cpus=1, **scripts):
        """Runs a shell script after prelude.sh. Each keyword is a Lua script, named for it."""
        files = {f"{name}.lua": 'local pmu = require "pmulua" ' + text for name, text in scripts.items()}
        files[".script"] = f"TAG={TAG} CPU={self.cpu}\n{PRELUDE}{script}"
        left = self.execute({name: text.encode() for name, text in files.items()}, cpus)
        result = Result({name: data.decode(errors="replace") for name, data in left.items()})
        result.files = left
        logs = "".join(text for name, text in result.items() if name.endswith((".log", ".stderr")))
        assert int(result[".status"]) == 0, logs
        return result

    @functools.cached_property
    def counters(self):
        """How many can count instructions at once. A watchdog or a hypervisor may hold others."""
        count = int(self.run("worker probe; tell probe counters")["probe.said"])
        if count < 2 and not self.emulated:
            pytest.skip(f"only {count} hardware counters are free to count instructions")
        return count

    def tolerance(self, emulated, real):
        return emulated if self.emulated else real

    def lengthen(self, amount):
        """A real CPU does several instructions in a nanosecond, and has time to spare."""
        return amount if self.emulated else amount * 20


class Emulator(Place):
    """An instruction takes one cycle and one nanosecond there."""

    emulated, cpu = True, 0

    def __init__(self, kernel):
        self.kernel = kernel
        self.guests = {cpus: Guest(GUEST_FILES, kernel, cpus) for cpus in (1, 2)}

    def execute(self, files, cpus):
        return self.guests[cpus].execute(files)

    def obstacle(self):
        if not (GUEST_FILES / "obstacle").exists():
            return "the emulated guests have not been built; scripts/test and scripts/guest do that"
        if text := (GUEST_FILES / "obstacle").read_text().strip():
            return text
        # Without an initramfs the build has failed, and then so must the tests.
        if (GUEST_FILES / "initrd").exists() and not (GUEST_FILES / f"vmlinuz-{self.kernel}").exists():
            return f"this release of Debian has no Linux {self.kernel}"
        return None

    def close(self):
        for guest in self.guests.values():
            guest.close()


class Host(Place):
    emulated = False
    cpu = min(os.sched_getaffinity(0))  # on a hybrid CPU the big cores come first

    def execute(self, files, cpus):
        assert cpus == 1, "only a guest may have its CPUs changed"
        with Lab() as lab:
            for name, data in files.items():
                (lab.folder / name).write_bytes(data)
            path = f"{PMULUA.parent}:{WORKLOAD.parent}:{os.environ['PATH']}"
            # On one CPU, as in a guest: every process then sees the same PMU.
            with open(lab.folder / ".stdout", "wb") as out, open(lab.folder / ".stderr", "wb") as err:
                shell = lab.spawn(["taskset", "-c", str(self.cpu), "sh", ".script"], stdout=out,
                                  stderr=err, env={**os.environ, "PATH": path, "LC_ALL": "C"})
            try:
                status = shell.wait(PATIENCE)
            except subprocess.TimeoutExpired:
                status = 124
            return {".status": b"%d" % status,
                    **{path.name: path.read_bytes() for path in lab.folder.iterdir() if path.is_file()}}


EMULATORS = [Emulator("6.1"), Emulator("6.12")]
HOST = Host()


def places(*host_needs):
    """Gives a test each guest as `place`, and this machine too if it is told what that needs."""
    params = [pytest.param(each, id=each.kernel, marks=pytest.mark.skipif(
        each.obstacle() is not None, reason=str(each.obstacle()))) for each in EMULATORS]
    if host_needs:
        marks = [pytest.mark.needs(*host_needs), pytest.mark.quiet]
        params.append(pytest.param(HOST, id="host", marks=marks))
    return pytest.mark.parametrize("place", params)


in_guests = places()
on_every_pmu = places("hardware", "all_processes")
both_engines = pytest.mark.parametrize("engine", ["task", "cpu"])
