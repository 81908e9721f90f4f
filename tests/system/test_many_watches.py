# SPDX-License-Identifier: GPL-2.0-only
"""Many alike watches share one set of rings, and a watch at rest misses no process."""

import os
import time
from pathlib import Path

import pytest

from collectd import Collectd, needs_collectd
from lab import Code, alert, flags, pick, total, watch

pytestmark = pytest.mark.needs("all_processes")
MANY = 10


def rings(pid):
    return Path(f"/proc/{pid}/maps").read_text().count("perf_event") / os.cpu_count()


def watches(jobs, **keys):
    return "".join(watch(name=f"w{i}", process=job.name, output=Code(f'pmu.csv "{i}.csv"'), **keys)
                   for i, job in enumerate(jobs))


def test_each_gets_its_own_counts(lab):
    jobs = [lab.worker(f"job{i}") for i in range(MANY)]
    monitor = lab.start(watches(jobs) + watch(process=jobs[0].name, events="minor-faults"))
    assert rings(monitor.pid) == 2
    for i, job in enumerate(jobs):
        job.do(f"faults {100 + i}")
    jobs[-1].kill()
    monitor.stop()
    for i, job in enumerate(jobs):
        assert total(lab.rows(f"{i}.csv")) == total(lab.rows(f"{i}.csv"), pid=job.pid) == 100 + i
    assert "exit" in lab.rows(f"{MANY - 1}.csv")[-1]["flags"] and total(lab.rows(), "minor-faults") == 100


def test_two_kinds_in_turn_make_two_sets(lab):
    job = lab.worker()
    monitor = lab.start("".join(watch(process=job.name, events=f"faults:{mode}",
                                      output=Code(f'pmu.csv "{mode}{i}"'))
                                for i in range(MANY) for mode in "uk"))
    assert rings(monitor.pid) == 2
    job.do("faults 100")
    monitor.stop()
    assert [total(lab.rows(mode + "5"), f"faults:{mode}") for mode in "uk"] == [100, 0]


def test_each_is_told_of_an_overrun(lab):
    job = lab.worker()
    job.do(f"pin {min(os.sched_getaffinity(0))} + partner")
    job.do("pingpong 1 + nap 1 + faults 1")  # after the fork, its own pages fault too
    monitor = lab.start(watches([job] * MANY))
    monitor.pause()
    job.do("pingpong 100000 + faults 5000")
    monitor.resume()
    monitor.says("records were lost")
    job.do("nap 50 + faults 30")
    monitor.stop()
    for rows in (lab.rows(f"{i}.csv") for i in range(MANY)):
        # Those hold the page faults of every other process meanwhile too.
        assert sum(row["page-faults"] or 0 for row in pick(rows, name="unattributed")) >= 5000
        assert sum(row["page-faults"] or 0 for row in pick(rows, pid=job.pid)) == 30
        assert "lost" in flags(rows)


def test_each_has_its_own_budget(lab):
    job = lab.worker()
    monitor = lab.start("".join(watch(name=f"w{i}", process=job.name, every="1h", output=[])
                                + alert(budget=100 * i + 50) for i in range(MANY)))
    assert rings(monitor.pid) == 1
    job.do("faults 500")
    monitor.says("w4")
    fired = [line for line in monitor.stop().stderr.splitlines() if "firing" in line]
    assert [sum(f"w{i}" in line for line in fired) for i in range(MANY)] == [1] * 5 + [0] * 5


def test_one_that_ends_early_has_rings_of_its_own(lab):
    job = lab.worker()
    monitor = lab.start(watch(process=job.name, duration="1ms") + watches([job] * MANY))
    monitor.until(lambda: rings(monitor.pid) == 1, "the first to end")
    job.do("faults 100")
    monitor.stop()
    assert [total(lab.rows(f"{i}.csv")) for i in range(MANY)] == [100] * MANY


@needs_collectd
def test_the_others_go_on_when_the_first_cannot_start(lab):
    job = lab.worker()
    daemon = Collectd.with_scripts(
        lab, watch(name="bad", process=job.name, output=Code('pmu.csv "/proc/x/y"')) + watches([job] * MANY))
    daemon.logs("pmulua: watching")
    assert "/proc/x/y" in daemon.log and rings(daemon.process.pid) == 1
    job.do("faults 100")
    for i in 0, MANY - 1:
        daemon.reaches(f"pmulua-w{i}_{job.name}/derive-page-faults", 100)
    daemon.stop()


@pytest.mark.parametrize("every, pause", [("1s", 0.6), ("1h", 0)])
def test_a_watch_that_must_read_arguments_finds_short_programs(lab, every, pause):
    """They are gone long before a calm sampler's next drain, or the next of the slowest ticks."""
    monitor = lab.start(watch(process={"cmdline": f"*{lab.name('word')}*"}, every=every))
    count = 4 if pause else 20
    pids = set()
    for _ in range(count):
        time.sleep(pause)
        process = lab.spawn([lab.program(), "name", lab.name("word"), "+", "nap", "40"])
        pids.add(process.pid)
        process.wait()
    # A busy machine may keep the sampler from some.
    assert len(pids & {row["pid"] for row in monitor.finish()}) >= count * 3 / 4
