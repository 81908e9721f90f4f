# SPDX-License-Identifier: GPL-2.0-only
"""What the machine withholds: descriptors, locked memory, tracefs, and CPUs that were left out."""

import os
import re
import resource
import subprocess

import pytest

from collectd import Collectd, needs_collectd
from lab import NOBODY, PMULUA, SYSCALL, Code, alert, both_engines, flags, lua, pick, total, watch

CPUS = sorted(os.sched_getaffinity(0))
MANY = {f"f{i}": "faults" for i in range(8)}
PERFMON = ["setpriv", "--reuid", str(NOBODY), "--inh-caps", "+perfmon", "--ambient-caps", "+perfmon"]


def descriptors(monitor):
    return len(os.listdir(f"/proc/{monitor.pid}/fd"))


@both_engines
def test_a_soft_limit_that_the_counters_just_fill_is_raised_for_the_rest(lab, engine):
    script = watch(process=lab.name("job"), events=MANY, engine=engine, zeros=True)
    lab.worker()
    monitor = lab.start(script)
    enough = descriptors(monitor)
    monitor.stop()
    for soft in range(enough - 3, enough + 2):
        monitor = lab.start(script, under=["prlimit", f"--nofile={soft}:"])
        late = lab.worker()
        monitor.writes(lambda rows: pick(rows, pid=late.pid))
        before = total(lab.rows(), "f7", pid=late.pid)
        late.do("faults 5000")
        assert 5000 <= total(monitor.finish(), "f7", pid=late.pid) - before < 7000
        late.kill()


@pytest.mark.needs("own_processes")
def test_a_soft_limit_is_raised_for_outputs_but_not_for_the_command(lab):
    outputs = [Code(f'pmu.csv "{i}.csv"') for i in range(30)]
    monitor = lab.run(watch(output=outputs), "--", "sh", "-c", "ulimit -n", under=["prlimit", "--nofile=32:"])
    assert monitor.stdout == "32\n" and total(lab.rows("29.csv")) > 0


@needs_collectd
@pytest.mark.needs("own_processes")
def test_nor_for_the_actions_of_a_later_script(lab):
    job = lab.worker()
    action = Code('pmu.exec { "sh", "-c", "ulimit -n >limit" }')
    daemon = Collectd.with_scripts(
        lab, watch(name="a", process=job.pid, output=None),
        watch(name="b", process=job.pid, output=None) + alert(budget=50, action=action),
        under=["prlimit", "--nofile=100:"])
    job.do("faults 100")
    assert daemon.until(lambda: lab.read("limit"), "the action") == "100\n"
    assert resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE)[0] > 100


@both_engines
def test_a_hard_limit_is_told_as_needed_against_available(lab, engine):
    job = lab.worker()
    script = watch(process=job.pid, events={f"f{i}": "faults" for i in range(50)}, engine=engine)
    stderr = lab.run(script, under=["prlimit", "--nofile=32"], status=1).stderr
    needed, left = map(int, re.search(
        r"needs (\d+) descriptors, and the limit of 32 leaves (\d+); raise it", stderr).groups())
    assert needed > 50 and 0 < left < 32 and not (lab.folder / "out.csv").exists()
    advised = int(re.search(r"ulimit -n (\d+)", stderr)[1])
    monitor = lab.start(script, under=["prlimit", f"--nofile={advised}"])
    job.do("faults 10")
    assert total(monitor.finish(), "f49") == 10


@pytest.mark.needs("own_processes")
def test_processes_past_the_hard_limit_are_flagged_and_counted_once_there_is_room(lab):
    first = lab.worker()
    monitor = lab.start(watch(process=first.name, events=MANY, per="total", engine="task"))
    resource.prlimit(monitor.pid, resource.RLIMIT_NOFILE, (descriptors(monitor) + 4,) * 2)
    crowd = [lab.worker() for _ in range(8)]
    monitor.says("open files is reached")
    first.do("faults 100")
    monitor.writes(lambda rows: total(rows, "f0") == 100 and "partial" in rows[-1]["flags"])
    for job in first, *crowd[:-1]:
        job.kill()
    monitor.writes(lambda rows: not rows[-1]["flags"])
    before = len(lab.rows())
    crowd[-1].do("faults 20")
    assert total(monitor.finish()[before:], "f0") == 20


@pytest.mark.needs("root", "all_processes")
def test_a_small_limit_on_locked_memory_shrinks_a_profiles_rings_too(lab):
    job = lab.worker()
    keys = dict(event="page-faults", period=1, process=job.pid, output=Code('pmu.csv "out.csv"'))
    monitor = lab.start(f"pmu.profile {lua(keys)}", copied=True, under=["prlimit", "--memlock=0", *PERFMON])
    job.do("faults 100")
    assert total(monitor.finish()) == 100
    assert "raise ulimit -l" in monitor.stderr


@pytest.mark.needs("root")
@both_engines
def test_without_tracefs_a_tracepoint_is_unknown_and_the_rest_is_counted(lab, engine):
    if subprocess.run(["unshare", "-m", "true"]).returncode:
        pytest.skip("cannot make a mount namespace")
    job = lab.worker()
    hide = 'for d in tracing debug; do mount -t tmpfs none /sys/kernel/$d; done; exec "$@"'
    monitor = lab.start(watch(process=job.pid, events=["page-faults", SYSCALL], engine=engine), copied=True,
                        under=["unshare", "-m", "sh", "-c", hide, "sh", *PERFMON])
    job.do("work 100")
    rows = monitor.finish()
    assert total(rows) == 100 and {row[SYSCALL] for row in rows} == {None}
    assert monitor.stderr.count("mount -t tracefs") == 1


@pytest.mark.needs("root", "all_processes", "two_cpus", "tracepoints")
def test_nothing_is_opened_on_a_cpu_that_is_left_out(lab):
    """One pmulua traces another, which itself runs on the CPU that it must leave alone."""
    left_out, chosen = CPUS[:2]
    keys = dict(cpus=chosen, every="1ms", output=Code('pmu.jsonl "out.jsonl"'))
    lab.rules("".join(watch(**keys, **more) for more in [
        {}, {"per": "total"}, {"per": "cpu"}, {"per": "cgroup"}, {"process": lab.name("job")},
        {"command": ["sleep", "1"], "events": ["page-faults", "proc/rss/"]},
    ]) + f'pmu.trace {lua({**keys, "event": SYSCALL})} pmu.profile {lua({**keys, "event": "page-faults"})}',
        "inner.lua")
    monitor = lab.run('''pmu.trace { event = "syscalls:sys_enter_perf_event_open",
                                     on_event = function(e) print(e.fields.cpu) end }''',
                      "--", "taskset", "-c", left_out, PMULUA, "-d", "200ms", "inner.lua")
    any_cpu = {-1, 2**32 - 1}  # a task's, wherever it runs
    assert set(map(int, monitor.stdout.split())) - any_cpu == {chosen}


@pytest.mark.needs("all_processes", "two_cpus")
def test_a_short_process_from_a_cpu_that_is_left_out_is_named_by_its_exec(lab):
    parent, program = lab.worker("parent"), lab.program()
    parent.do(f"pin {CPUS[0]}")
    monitor = lab.start(watch(process=lab.name("job"), cpus=CPUS[1]))
    monitor.pause()  # so that /proc has no trace of it
    parent.do(f"children 1 pin {CPUS[1]} / exec {program} faults 5000")
    monitor.resume()
    rows = monitor.finish()
    assert 5000 <= total(rows, name=lab.name("job")) < 5500
    assert "exit" in flags(rows, name=lab.name("job"))
