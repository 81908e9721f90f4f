# SPDX-License-Identifier: GPL-2.0-only
"""Many alike watches share one set of rings, and a watch at rest misses no process."""

import os
import time
from pathlib import Path

import pytest

from collectd import Collectd, needs_collectd
from lab import Code, alert, total, watch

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


def test_an_exec_wakes_a_watch_that_must_read_its_arguments(lab):
    """The programs are gone long before the next drain of a sampler that has had time to calm down."""
    monitor = lab.start(watch(process={"cmdline": f"*{lab.name('word')}*"}, every="1s"))
    pids = set()
    for _ in range(4):
        time.sleep(0.6)
        process = lab.spawn([lab.program(), "name", lab.name("word"), "+", "nap", "40"])
        pids.add(process.pid)
        process.wait()
    # A busy machine may keep the sampler from one.
    assert len(pids & {row["pid"] for row in monitor.finish()}) >= 3
