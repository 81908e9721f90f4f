# SPDX-License-Identifier: GPL-2.0-only
"""A pid is only a number: it is used again, and means another process in another namespace."""

import os
import subprocess

import pytest

from lab import Code, Worker, both_engines, flags, pick, total, watch
from pids import UNSHARE, in_own_pid_namespace, take_over_pid

RSS = "proc/rss/"
ENGINES = {"task": {"engine": "task"}, "cpu": {"engine": "cpu", "every": "1ms"}, "proc": {"events": RSS}}


def on_each_engine(stem, **keys):
    return "".join(watch(**keys, **more, zeros=True, output=Code(f'pmu.csv "{stem}-{engine}.csv"'))
                   for engine, more in ENGINES.items())


def shown(monitor, stem, job):
    for engine in ENGINES:
        monitor.writes(lambda rows: pick(rows, pid=job.pid, name=job.name), f"{stem}-{engine}.csv")


@pytest.mark.needs("all_processes")
@in_own_pid_namespace
def test_a_stranger_with_a_targets_pid_is_not_counted(lab):
    """Neither by that pid, nor by the old name, nor by a pidfile that is stale or has been removed."""
    job, keeper = lab.worker(), lab.worker("keeper")
    targets = {"pid": [job.pid, keeper.pid], "name": job.name,
               "stale": {"pidfile": "stale.pid"}, "removed": {"pidfile": "removed.pid"}}
    for name in "stale.pid", "removed.pid":
        lab.write(name, f"{job.pid}\n")
    monitor = lab.start("".join(on_each_engine(stem, process=target) for stem, target in targets.items()) +
                        on_each_engine("witness", process=lab.name("stranger")))
    job.do("faults 100")
    (lab.folder / "removed.pid").unlink()
    monitor.pause()  # so that it never sees the pid free
    stranger = take_over_pid(lab, job)
    monitor.resume()
    shown(monitor, "witness", stranger)
    stranger.do("faults 5000 + nap 200")
    monitor.stop()
    for stem in targets:
        for engine in ENGINES:
            rows = [row for row in lab.rows(f"{stem}-{engine}.csv") if row["pid"] == job.pid]
            assert {row["name"] for row in rows} == {job.name}, (stem, engine)
            assert "exit" in rows[-1]["flags"], (stem, engine)
            assert engine == "proc" or total(rows) == 100, (stem, engine)


@pytest.mark.needs("all_processes")
@in_own_pid_namespace
def test_a_daemon_that_restarts_with_its_old_pid_begins_afresh(lab):
    old = lab.worker()
    lab.write("job.pid", f"{old.pid}\n")
    monitor = lab.start(on_each_engine("file", process={"pidfile": "job.pid"}))
    old.do("faults 100")
    monitor.pause()
    new = take_over_pid(lab, old, "job2")
    lab.write("job.pid", f"{new.pid}\n")
    monitor.resume()
    shown(monitor, "file", new)
    new.do("faults 5000")
    monitor.stop()
    for engine in "task", "cpu":
        rows = lab.rows(f"file-{engine}.csv")
        assert total(rows, name=old.name) == 100 and "exit" in flags(rows, name=old.name)
        assert 5000 <= total(rows, name=new.name) < 7000  # the cpu engine has its start too


def need_namespaces():
    if subprocess.run([*UNSHARE, "true"]).returncode:
        pytest.skip("cannot make a pid namespace")


@pytest.mark.needs("root")
@both_engines
def test_a_process_in_an_inner_namespace_has_the_pid_that_we_know_it_by(lab, engine):
    need_namespaces()
    job = Worker(lab.spawn([*UNSHARE, lab.program()], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                           bufsize=0), lab.name("job"))
    monitor = lab.start(watch(process=job.name, engine=engine))
    job.do("faults 100")
    rows = monitor.finish()
    assert total(rows) == 100 and flags(rows) == set()
    assert os.path.basename(os.readlink(f"/proc/{rows[0]['pid']}/exe")) == job.name


@pytest.mark.needs("root")
@both_engines
def test_another_namespaces_proc_is_refused(lab, engine):
    need_namespaces()
    monitor = lab.run(watch(process=lab.name("job"), engine=engine), status=1,
                      under=[word for word in UNSHARE if word != "--mount-proc"])
    assert "/proc is missing or shows another pid namespace" in monitor.stderr
