# SPDX-License-Identifier: GPL-2.0-only
"""Where BPF saves the cpu engine samples and ticks, the numbers stay the same."""

import contextlib
import os
import re
import struct
import time
from pathlib import Path

import pytest

from lab import BUILD, MS, NOBODY, flags, total, watch

CPU = max(os.sched_getaffinity(0))
SLOTS = 1 << 14
EVENTS = ["task-clock", "page-faults", "context-switches"]


def why_no_bpf():
    if not (BUILD / "lib/source/bpf_images.inc").exists():
        return "this build has no BPF programs; they need clang and libbpf-dev"
    if not Path("/sys/kernel/btf/vmlinux").exists():
        return "this kernel does not describe its types"
    if os.readlink("/proc/self/ns/pid") != "pid:[4026531836]":
        return "BPF is not used in a pid namespace"
    return None


pytestmark = [pytest.mark.needs("root", "all_processes"),
              pytest.mark.skipif(why_no_bpf() is not None, reason=str(why_no_bpf()))]


def tables(monitor):
    """The addresses of what it shares with its BPF programs: the muted pids, and the bins."""
    found = re.findall(r"^(\w+)-(\w+) .*bpf-map$", Path(f"/proc/{monitor.pid}/maps").read_text(), re.M)
    return {"mute" if int(end, 16) - int(start, 16) > SLOTS * 4 else "doze": int(start, 16)
            for start, end in found}


def is_muted(monitor, pid):
    if not (table := tables(monitor).get("mute")):
        return False
    with open(f"/proc/{monitor.pid}/mem", "rb", buffering=0) as memory:
        memory.seek(table + 4 + 4 * (pid % SLOTS))
        return struct.unpack("I", memory.read(4))[0] == pid


class Pair:
    """Two processes on one CPU that do nothing but switch."""

    def __init__(self, lab, stem="noise"):
        self.worker = lab.worker(stem)
        self.pid, self.do, self.begin = self.worker.pid, self.worker.do, self.worker.begin
        self.partner = self.do(f"pin {CPU} + faults 1 + partner")
        self.do("pingpong 10 + faults 1")

    def until_muted(self, monitor):
        monitor.until(lambda: self.do("pingpong 1000") and is_muted(monitor, self.pid)
                      and is_muted(monitor, self.partner), "the pair was muted")


def pinned_job(lab):
    job = lab.worker()
    job.do(f"pin {CPU} + faults 1 + nap 1 + amid 1 1")
    return job


def switches(pid):
    return sum(map(int, re.findall(r"ctxt_switches:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())))


def test_switches_among_muted_processes_take_no_room_in_the_ring(lab):
    job, pair = pinned_job(lab), Pair(lab)
    monitor = lab.start(watch(process=job.name, events=EVENTS, every="1ms"))
    pair.until_muted(monitor)
    monitor.pause()
    pair.do("pingpong 25000")  # more than a ring holds
    job.do("faults 777")
    monitor.resume()
    rows = monitor.finish()
    assert total(rows) == 777 and {row["pid"] for row in rows} == {job.pid}
    assert not flags(rows) & {"lost", "partial"}


def test_a_watched_process_among_muted_ones_gets_exactly_its_own(lab):
    job, pair, rival = pinned_job(lab), Pair(lab), lab.worker("rival")
    rival.do(f"pin {CPU}")
    before = switches(job.pid)
    monitor = lab.start(watch(process=job.name, events=EVENTS, every="1ms"))
    pair.until_muted(monitor)
    pair.begin("pingpong 100000000")
    rival.begin("busy 60000")
    monitor.until(lambda: is_muted(monitor, rival.pid), "the rival was muted")
    for _ in range(30):
        job.do("faults 100 + nap 1 + faults 11")
    pair.worker.kill()
    rival.kill()
    rows = monitor.finish()
    assert total(rows) == 3330
    assert total(rows, "context-switches") == pytest.approx(switches(job.pid) - before, abs=1)
    assert not flags(rows) & {"lost", "partial"}


def test_a_muted_process_is_counted_from_its_rename(lab):
    pair, name = Pair(lab), lab.name("job")
    monitor = lab.start(watch(process=name, every="10ms"))
    pair.until_muted(monitor)
    monitor.pause()
    pair.do(f"pingpong 5 + faults 300 + pingpong 5 + name {name} + faults 20 + pingpong 5 + faults 3")
    monitor.resume()
    assert total(monitor.finish(), pid=pair.pid) == 23


@pytest.mark.needs("two_cpus")
def test_a_cpu_that_a_muted_process_has_left_gives_it_no_time_after_its_rename(lab):
    pair, name = Pair(lab), lab.name("job")
    monitor = lab.start(watch(process=name, events="task-clock", every="10ms"))
    pair.until_muted(monitor)
    monitor.pause()
    pair.do(f"amid 0 20000 + nap 1 + pin {min(os.sched_getaffinity(0))} + name {name} + nap 400")
    monitor.resume()
    assert total(monitor.finish(), "task-clock", pid=pair.pid) < 10 * MS


@pytest.mark.parametrize("way", ["pidfile", "user"])
def test_a_muted_process_that_comes_to_match_unreported_is_found(lab, way):
    pair = Pair(lab)
    target = {"pidfile": "pid"} if way == "pidfile" else {"user": NOBODY, "name": pair.worker.name}
    monitor = lab.start(watch(process=target, events=EVENTS, engine="cpu"))
    pair.until_muted(monitor)
    if way == "pidfile":
        lab.write("pid", str(pair.pid))
    else:
        pair.do(f"user {NOBODY}")
    monitor.until(lambda: pair.do("pingpong 200") and lab.rows(), "its rows")
    began = time.monotonic_ns() + 10 * MS
    monitor.writes(lambda rows: pair.do("pingpong 200") and rows[-1]["mono_ns"] > began)
    pair.do("pingpong 5 + faults 40 + pingpong 5")
    rows = monitor.finish()
    assert "partial" in rows[0]["flags"] and {row["pid"] for row in rows} == {pair.pid}
    assert total(row for row in rows if row["mono_ns"] > began) == 40


def test_a_pid_is_not_muted_after_its_exit(lab):
    pair = Pair(lab)
    monitor = lab.start(watch(process=lab.name("job")))
    pair.until_muted(monitor)
    monitor.pause()
    pair.worker.kill()
    monitor.until(lambda: not is_muted(monitor, pair.pid), "its slot was free")


def test_without_the_right_to_use_bpf_every_switch_is_sampled(lab):
    job, pair = pinned_job(lab), Pair(lab)
    monitor = lab.start(watch(process=job.name, every="1ms"),
                        under=["setpriv", "--bounding-set", "-bpf,-sys_admin"])
    for _ in range(3):
        pair.do("pingpong 6000")
        job.do("faults 100")
    assert tables(monitor) == {}
    assert total(monitor.finish()) == 300
    assert monitor.stderr.count("\n") == 1


def counters(monitor):
    found = 0
    for link in Path(f"/proc/{monitor.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            found += os.readlink(link).endswith("[perf_event]")
    return found


def page_faults():
    return int(re.search(r"pgfault (\d+)", Path("/proc/vmstat").read_text())[1])


@pytest.mark.quiet
@pytest.mark.parametrize("events", [["page-faults"], ["cpu-migrations", "minor-faults", "page-faults"]])
def test_rare_counts_fall_into_their_own_bins_while_ticks_are_slow(lab, events):
    """Counts ask for samples while it has a second counter of each, and a drain later ticks slow."""
    job = pinned_job(lab)
    monitor = lab.start(watch(process=job.name, events=["task-clock", *events], every="1ms", cpus=str(CPU)))
    usual, began, before = counters(monitor), time.monotonic(), page_faults()
    known, faults, asking_since = {}, 0, None

    def enough():
        nonlocal faults, asking_since
        count = 1 + faults % 9
        ms, faults = job.do(f"amid {count} {2000 + 137 * count}"), faults + count
        if counters(monitor) < usual + len(events):
            known.clear()
            asking_since = None
            if time.monotonic() > began + 2 and page_faults() - before > 5000 * (time.monotonic() - began):
                pytest.skip("other programs take so many page faults that ticks are cheaper")
        elif ms > (asking_since := asking_since or ms) + 300:
            known[ms] = count
        return len(known) >= 20 and any(row["mono_ns"] > (list(known)[19] + 1) * MS for row in lab.rows())

    monitor.until(enough, "ticks were slow for a while")
    bursts = []
    monitor.until(lambda: bursts.append(job.do("faults 5000")) or counters(monitor) == usual, "ticks again")
    rows, known = monitor.finish(), dict(list(known.items())[:20])
    for event in set(events) - {"cpu-migrations"}:
        assert {ms: total(rows, event, mono_ns=(ms + 1) * MS) for ms in known} == known
        assert total(rows, event) == faults + 5000 * len(bursts) or "partial" in flags(rows)
    assert all(row["task-clock"] <= MS for row in rows)


@pytest.mark.quiet
def test_a_rename_ends_a_slice_while_ticks_are_slow(lab):
    job = pinned_job(lab)
    monitor = lab.start(watch(process=job.name + "*", per="name", events="task-clock", every="1ms"))
    monitor.until(lambda: job.do("amid 0 10000") >= 0 and "doze" in tables(monitor), "BPF was loaded")
    slow = time.monotonic_ns() + 600 * MS  # two drains later
    monitor.writes(lambda rows: job.do("amid 0 10000") >= 0 and rows and rows[-1]["mono_ns"] > slow)
    for _ in range(10):
        job.do(f"amid 0 6000 + name {job.name}2 + nap 1 + name {job.name}")
    # Even fast ticks leave up to one bin to the new name. Slow ones alone would leave about four.
    assert 0 < total(monitor.finish(), "task-clock", name=job.name + "2") < 15 * MS
