# SPDX-License-Identifier: GPL-2.0-only
"""Memory and descriptors stay flat while processes, names, threads and cgroups come and go.

PMULUA_SOAK_MINUTES asks for the long form.
"""

import itertools
import os
import signal
import socket
import struct
import subprocess
import time
from collections import namedtuple
from pathlib import Path

import pytest

from collectd import Collectd, needs_collectd
from lab import PATIENCE, SOURCE, lua

pytestmark = [pytest.mark.needs("root", "all_processes"), needs_collectd,
              pytest.mark.unsanitized("a sanitizer has a heap of its own")]
MINUTES = float(os.environ.get("PMULUA_SOAK_MINUTES", 0))
Usage = namedtuple("Usage", "blocks heap_kb private_kb descriptors mappings")

RULES = '''
    local seen = { processes = 0, alerts = 0 }
    local function note() seen.alerts = seen.alerts + 1 end
    local function file(name) return { HOST .. name, rotate = "200kB", keep = 1 } end
    local function watch(kind, keys)
      keys.every, keys.max_series = keys.every or "50ms", keys.max_series or 40
      keys.process = not keys.cgroup and JOBS or nil
      return kind(keys)
    end
    local faults = { "page-faults", "task-clock" }

    local processes = watch(pmu.watch, {
      name = "processes", events = { faults, "proc/rss/" }, metrics = "cpu-percent", max_series = 200,
      output = { pmu.csv(file ".csv"), pmu.record(HOST .. ".db"), pmu.socket(HOST .. ".sock") },
      on_row = function(s)
        if s.flags:find "exit" then seen.processes = seen.processes + 1; PLANTED end
      end,
    })
    processes:alert { metric = "page-faults", above = "1/s", action = note }
    processes:alert { name = "budget", metric = "page-faults", budget = 10, action = note }
    watch(pmu.watch, { name = "threads", per = "thread", events = faults, zeros = true,
                       output = pmu.jsonl(file ".jsonl") })
    watch(pmu.watch, { name = "tasks", engine = "task", events = faults, every = "20ms", output = {} })
    watch(pmu.watch, { name = "names", per = "name", events = faults, output = {} })
      :alert { metric = "page-faults", above = 10, window = "200ms", action = note }
    watch(pmu.watch, { name = "cgroups", cgroup = CGROUPS, events = faults, max_series = 8, output = {} })
      :alert { when = function(s) return s.page_faults > 0 end, name = "busy", action = note }
    watch(pmu.profile, { name = "profile", event = "page-faults:u", period = 100000, stacks = true,
                         output = pmu.record(HOST .. ".db") })

    local firing = false
    pmu.timer("250ms", function()
      firing = not firing
      pmu.emit { alert = "tick", state = firing and "firing" or "cleared", action = pmu.exec { "/bin/true" } }
      collectgarbage()
    end)
    pmu.on_exit(function() print(("saw %d processes, %d alerts"):format(seen.processes, seen.alerts)) end)
'''
# Too large for the small blocks that a script keeps in reserve.
LEAK = 'seen[#seen + 1] = seen.processes % 100 == 0 and io.open "/dev/null" or ("x"):rep(500)'


def children(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for path in lists for child in path.read_text().split()]


class Churn:
    """Each wave has a new cgroup, and each of its processes a new name and two more threads.

    All run in a pid namespace, because a watch also keeps a note of every other process in sight.
    """

    def __init__(self, lab):
        self.lab, self.program, self.numbers = lab, lab.program("s"), itertools.count()
        self.root = lab.cgroup("soak")[0]
        self.processes = 0
        holder = lab.spawn(["unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", "echo; exec sleep 1d"],
                           stdout=subprocess.PIPE)
        if not holder.stdout.readline():
            pytest.skip("cannot make a pid namespace")
        self.inside = ["nsenter", "--pid", "--mount", "--target", str(*children(holder.pid)),
                       "env", "-C", lab.folder]

    def wave(self, size):
        directory = self.lab.cgroup(f"soak/{next(self.numbers)}")[1]
        subprocess.run([*self.inside, "sh", "-ec", '''
            echo $$ >"$1/cgroup.procs"; program=$2; shift 2
            for name; do "$program" name "$name" + threads 2 faults 5 + nap 50 & done; wait''',
                        "sh", directory, self.program,
                        *(self.lab.name(f"s{next(self.numbers)}") for _ in range(size))],
                       check=True, timeout=PATIENCE)
        self.lab.cgroups.pop().rmdir()
        self.processes += size


class Host:
    """The rules, run by the command or by collectd, with tests/tools/heap.c preloaded."""

    def __init__(self, lab, churn, name, planted=""):
        self.name, self.floors = name, []
        self.tally = lab.write(f"{name}.{'collectd' if name == 'collectd' else 'pmulua'}", "\0" * 16)
        under = [*churn.inside, f"LD_PRELOAD={lab.folder}/heap.so", f"HEAP_TALLY={lab.folder}/{name}"]
        rules = (f"local HOST, JOBS, CGROUPS = {lua(name)}, {lua(lab.name('s*'))}, {lua(churn.root + '/*')}"
                 + RULES.replace("PLANTED", planted))
        self.running = (Collectd.with_scripts(lab, rules, under=under, interval=2 if MINUTES else 0.5)
                        if name == "collectd" else lab.start(rules, under=under))
        self.pid, = children(self.running.process.pid)
        self.socket = str(lab.folder / f"{name}.sock")

    def usage(self):
        """Of the process and its helper, but the heap of the process alone."""
        folders = [Path(f"/proc/{each}") for each in (self.pid, *children(self.pid))]
        blocks, size = struct.unpack("qq", self.tally.read_bytes())
        return Usage(blocks, size // 1000,
                     sum(int((f / "status").read_text().split("RssAnon:")[1].split()[0]) for f in folders),
                     sum(len(os.listdir(f / "fd")) for f in folders),
                     sum((f / "maps").read_bytes().count(b"\n") for f in folders))

    def subscribe_and_leave(self):
        with socket.socket(socket.AF_UNIX) as subscriber:
            subscriber.connect(self.socket)

    def saw(self):
        os.kill(self.pid, signal.SIGINT)
        assert self.running.process.wait(PATIENCE) == 0
        said = self.running.log if self.name == "collectd" else self.running.stdout
        words = said.split("saw ")[1].split()
        return int(words[0]), int(words[2])

    def growth(self, field):
        values = [getattr(floor, field) for floor in self.floors]
        return [after - before for before, after in zip(values, values[1:])]


def take_floors(hosts, seconds, meanwhile):
    """The least of each figure, since queues and caches fill and empty."""
    seen, end = [], time.monotonic() + seconds
    while time.monotonic() < end:
        meanwhile()
        seen.append([host.usage() for host in hosts])
    for host, usages in zip(hosts, zip(*seen)):
        host.floors.append(Usage(*map(min, zip(*usages))))
        host.subscribe_and_leave()
        print(f"{host.name:9}", host.floors[-1], flush=True)


def check_that_it_worked(hosts, churn):
    for host in hosts:
        processes, alerts = host.saw()
        print(f"{host.name} saw {processes} of {churn.processes} processes, and {alerts} alerts")
        assert churn.processes * 0.9 <= processes <= churn.processes and alerts > processes


@pytest.fixture
def churn(lab):
    subprocess.check_call(["cc", "-O2", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", lab.folder / "heap.so",
                           SOURCE / "tests/tools/heap.c"])
    return Churn(lab)


def test_no_process_leaves_anything_behind(lab, churn):
    hosts = [Host(lab, churn, "command"), Host(lab, churn, "collectd"), Host(lab, churn, "planted", LEAK)]
    warming, processes, size = 400, 1400, 50

    for count in warming, processes:
        for _ in range(count // size):
            churn.wave(size)
        # Tasks are remembered for up to three seconds after their exit.
        take_floors(hosts, 5, lambda: time.sleep(0.1))

    # Without a leak, the blocks come and go by up to 400.
    limits = {"blocks": processes / 2, "descriptors": 1, "mappings": 20}
    leaks = {host.name: [field for field, least in limits.items() if host.growth(field)[0] >= least]
             for host in hosts}
    assert leaks == {"command": [], "collectd": [], "planted": ["blocks", "descriptors"]}
    check_that_it_worked(hosts, churn)


@pytest.mark.skipif(not MINUTES, reason="the long soak runs with PMULUA_SOAK_MINUTES=20")
def test_a_long_run_stays_flat(lab, churn):
    hosts = [Host(lab, churn, "command"), Host(lab, churn, "collectd")]

    def wave():
        churn.wave(4)
        time.sleep(-time.monotonic() % 0.2)

    for _ in range(4):
        take_floors(hosts, MINUTES * 15, wave)

    check_that_it_worked(hosts, churn)
    allowed = Usage(blocks=1000, heap_kb=250, private_kb=1000, descriptors=0, mappings=4)
    for host in hosts:
        # The first quarter fills the caches.
        grown = Usage(*(sum(host.growth(field)[1:]) for field in Usage._fields))
        assert all(some <= most for some, most in zip(grown, allowed)), (host.name, grown)
