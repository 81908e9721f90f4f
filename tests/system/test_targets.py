# SPDX-License-Identifier: GPL-2.0-only
"""Which processes a watch takes, and what it makes one row of."""

import os
import pwd
import signal

import pytest

from lab import (BREAKPOINT, NOBODY, Code, both_engines, flags, machine, pick, total, watch)

CPUS = sorted(os.sched_getaffinity(0))
# Unlike page faults, these come only from `work`, not from starting a thread or a program.
exact = pytest.mark.needs("breakpoints")


def sums(rows, key, event="page-faults"):
    # A task whose samples the kernel withholds may run at any time, and might be in any cgroup.
    rows = [row for row in rows if row[event] or "unattributed" not in (row.get("name"), row.get("cgroup"))]
    return {who: total(rows, event, **{key: who}) for who in {row[key] for row in rows}}


def seen(monitor, worker):
    """Waits until a watch with `zeros` has found it."""
    monitor.writes(lambda rows: pick(rows, pid=worker.pid))


@both_engines
@exact
def test_a_name_is_followed_across_restarts(lab, engine):
    monitor = lab.start(watch(process=lab.name("job"), events=BREAKPOINT, zeros=True, engine=engine))
    expected = {}
    for count in 100, 200, 300:
        job = lab.worker()
        seen(monitor, job)
        expected[job.pid] = job.do(f"work {count}")
        job.kill()
    monitor.writes(lambda rows: "exit" in flags(rows, pid=job.pid))
    rows = monitor.finish()
    for pid, count in expected.items():
        assert total(rows, BREAKPOINT, pid=pid) == count
        assert ["exit" in row["flags"] for row in pick(rows, pid=pid)][-2:] == [False, True]
        assert engine == "cpu" or "partial" in flags(rows, pid=pid)


@both_engines
def test_globs_lists_and_exclusions(lab, engine):
    jobs = {stem: lab.worker(stem) for stem in ("web1", "web2", "webx", "db", "cron", "mail")}
    target = [{"name": lab.name("web?"), "exclude": "*x"}, lab.name("db"), jobs["cron"].pid]
    monitor = lab.start(watch(process=target, engine=engine))
    for job in jobs.values():
        job.do("faults 10")
    assert sums(monitor.finish(), "name") == {
        lab.name(stem): 10 for stem in ("web1", "web2", "db", "cron")}


@both_engines
def test_names_longer_than_the_kernel_keeps(lab, engine):
    wanted, twin = lab.worker("-a-rather-long-name-one"), lab.worker("-a-rather-long-name-two")
    monitor = lab.start(watch(process=wanted.name, engine=engine))
    wanted.do("faults 10")
    twin.do("faults 20")
    assert sums(monitor.finish(), "name") == {wanted.name: 10}


@both_engines
def test_a_process_that_renames_itself_comes_and_goes(lab, engine):
    job = lab.worker()
    monitor = lab.start(watch(process=job.pid, zeros=True, output=Code('pmu.csv "clock.csv"')) +
                        watch(process=lab.name("new"), zeros=True, engine=engine))
    job.do(f"faults 1000 + nap 1 + name {lab.name('new')}")
    seen(monitor, job)
    job.do("faults 10 + nap 1 + name other")
    monitor.writes(lambda rows: rows[-1]["mono_ns"] < lab.rows("clock.csv")[-1]["mono_ns"] - 1e9)
    job.do("faults 1000")
    rows = monitor.finish()
    assert total(rows) == total(rows, pid=job.pid, name=lab.name("new")) == 10
    assert "partial" in flags(rows)


@both_engines
def test_by_command_line(lab, engine):
    wanted, other = lab.worker("one"), lab.worker("two")
    monitor = lab.start(watch(process={"cmdline": f"{lab.folder}/*one"}, engine=engine))
    wanted.do("faults 10")
    other.do("faults 20")
    assert sums(monitor.finish(), "pid") == {wanted.pid: 10}


@both_engines
@pytest.mark.needs("root")
@pytest.mark.parametrize("user", [NOBODY, pwd.getpwuid(NOBODY).pw_name])
def test_by_user(lab, engine, user):
    wanted, other = lab.worker(user=NOBODY), lab.worker()
    wanted.do("faults 1")
    monitor = lab.start(watch(process={"name": wanted.name, "user": user}, engine=engine))
    wanted.do("faults 10")
    other.do("faults 20")
    assert sums(monitor.finish(), "pid") == {wanted.pid: 10}


@both_engines
@pytest.mark.parametrize("form", ["{}", "{}\n", "\ufeff {}\r\n", "{}\n/var/lib/db\n1234\n"])
def test_a_pidfile_is_followed(lab, engine, form):
    first, second = lab.worker(), lab.worker()
    lab.write("job.pid", form.format(first.pid))
    monitor = lab.start(watch(process={"pidfile": "job.pid"}, zeros=True, engine=engine))
    first.do("faults 10")
    second.do("faults 1000")
    monitor.writes(lambda rows: total(rows) == 10)
    lab.write("job.pid", form.format(second.pid))
    seen(monitor, second)
    first.do("faults 1000")
    second.do("faults 20")
    assert sums(monitor.finish(), "pid") == {first.pid: 10, second.pid: 20}


@both_engines
def test_a_watch_of_pids_ends_when_they_have_exited(lab, engine):
    first, second = lab.worker(), lab.worker()
    monitor = lab.start(watch(engine=engine, every="1h"), before=["-p", f"{first.pid},{second.pid}"])
    first.do("faults 10")
    first.kill()
    second.do("faults 20")
    second.kill()
    monitor.wait()
    assert sums(lab.rows(), "pid") == {first.pid: 10, second.pid: 20}
    assert all("exit" in row["flags"] for row in lab.rows())


@both_engines
@exact
@pytest.mark.parametrize("children", [False, True])
def test_children_count_only_if_asked_for(lab, engine, children):
    job = lab.worker()
    monitor = lab.start(watch(process={"pid": job.pid, "children": children}, per="total",
                              events=BREAKPOINT, engine=engine))
    job.do("work 1 + children 20 name other / work 100")
    assert total(monitor.finish(), BREAKPOINT) == (2001 if children else 1)


@both_engines
@exact
def test_a_running_program_with_many_threads(lab, engine):
    job = lab.worker()
    job.do("pool 200")
    monitor = lab.start(watch(process=job.pid, events=BREAKPOINT, engine=engine))
    job.do("pooled work 50 + threads 30 work 7 + work 1")
    assert sums(monitor.finish(), "pid", BREAKPOINT) == {job.pid: 200 * 50 + 30 * 7 + 1}


@both_engines
@exact
def test_attaching_while_threads_are_being_born_counts_none_twice(lab, engine):
    job = lab.worker()
    job.do("pool 50 + churn")
    monitor = lab.start(watch(process=job.pid, events=BREAKPOINT, engine=engine))
    job.do("pooled work 10 + threads 10 work 10")
    assert total(monitor.finish(), BREAKPOINT) == 600


@both_engines
@exact
def test_per_thread(lab, engine):
    job = lab.worker()
    job.do("pool 8")
    tids = {int(tid) for tid in os.listdir(f"/proc/{job.pid}/task")} - {job.pid}
    monitor = lab.start(watch(process=job.pid, per="thread", events=BREAKPOINT, engine=engine))
    job.do("pooled work 50 + work 3 + threads 5 work 1000")
    rows = monitor.finish()
    assert list(rows[0])[5:8] == ["pid", "tid", "name"]
    for tid in tids:
        assert total(rows, BREAKPOINT, pid=job.pid, tid=tid, name="pooled") == 50
    assert total(rows, BREAKPOINT, tid=job.pid, name=job.name) == 3
    # The task engine may not find the short threads, but it does not lose what they did.
    assert total(rows, BREAKPOINT) == 8 * 50 + 3 + 5 * 1000
    assert engine == "task" or total(rows, BREAKPOINT, name="unattributed") == 0


@both_engines
def test_per_name_and_total(lab, engine):
    jobs = [lab.worker(stem) for stem in ("a", "a", "b")]
    monitor = lab.start("".join(
        watch(process=lab.name("?"), per=per, engine=engine, output=Code(f'pmu.csv "{per}.csv"'))
        for per in ("name", "total")))
    for job in jobs:
        job.do("faults 10")
    monitor.stop()
    assert sums(lab.rows("name.csv"), "name") == {lab.name("a"): 20, lab.name("b"): 10}
    assert total(lab.rows("total.csv")) == 30
    assert lab.read("name.csv").startswith("time,mono_ns,duration_ns,coverage,flags,name,page-")
    assert lab.read("total.csv").startswith("time,mono_ns,duration_ns,coverage,flags,page-")


@pytest.mark.needs("all_processes", "two_cpus")
def test_per_cpu_and_chosen_cpus(lab):
    job = lab.worker()
    job.do(f"pin {CPUS[0]} + faults 1")
    monitor = lab.start(watch(process=job.name, per="cpu") +
                        watch(process=job.name, cpus=CPUS[1], output=Code('pmu.csv "one.csv"')))
    job.do(f"faults 10 + pin {CPUS[1]} + faults 20")
    counts = sums(monitor.finish(), "cpu")
    assert len(counts) == machine()["cpus"]
    assert {cpu: count for cpu, count in counts.items() if count} == {CPUS[0]: 10, CPUS[1]: 20}
    # Whatever else comes and goes on that CPU may be unattributed.
    assert sums([row for row in lab.rows("one.csv") if row["pid"]], "pid") == {job.pid: 20}


@pytest.mark.needs("all_processes", "two_cpus", "breakpoints")
def test_a_zombie_that_was_born_on_an_unwatched_cpu_keeps_its_counts(lab):
    program, mask = lab.program(), os.sched_getaffinity(0)
    monitor = lab.start(watch(process=lab.name("job"), cpus=CPUS[0], events=BREAKPOINT))
    monitor.pause()
    os.sched_setaffinity(0, {CPUS[1]})
    try:
        job = lab.spawn([program, "pin", str(CPUS[0]), "+", "work", "100"])
    finally:
        os.sched_setaffinity(0, mask)
    os.waitid(os.P_PID, job.pid, os.WEXITED | os.WNOWAIT)
    monitor.resume()
    assert total(monitor.finish(), BREAKPOINT) == 100


@both_engines
@exact
@pytest.mark.parametrize("per", [None, "process"])
def test_a_command_is_counted_from_its_exec_with_its_children(lab, engine, per):
    program = lab.program()
    lab.run(watch(events=BREAKPOINT, per=per, engine=engine), "--", "sh", "-c",
            f"{program} work 100 + threads 3 work 10 + children 10 work 7; {program} work 1")
    assert total(lab.rows(), BREAKPOINT) == 201
    if per and engine == "cpu":
        counts = sums(lab.rows(), "pid", BREAKPOINT)
        assert sorted(filter(None, counts.values())) == [1] + [7] * 10 + [130]


@both_engines
def test_a_command_is_not_charged_for_its_launch(lab, engine):
    parent, program = lab.worker("parent"), lab.program()
    from_fork = parent.do(f"child exec {program} faults 500")
    lab.run(watch(command=[program, "faults", 500], engine=engine))
    assert 500 < total(lab.rows()) <= from_fork + 5


@pytest.mark.needs("own_processes")
def test_watches_of_one_command_share_its_launch(lab):
    command = ["sh", "-c", "echo $$ >>launches"]
    lab.run(watch(command=command) + watch(command=command, output=Code('pmu.csv "two.csv"')))
    assert len(lab.read("launches").split()) == 1
    assert total(lab.rows()) == total(lab.rows("two.csv")) > 0


@pytest.mark.needs("own_processes")
def test_a_command_gets_clean_signals_and_no_counters(lab):
    probe = "grep -E '^Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd"
    direct = lab.spawn(["sh", "-c", probe], stdout=-1, text=True).communicate()[0]
    assert lab.run(watch(), "--", "sh", "-c", probe).stdout == direct


@pytest.mark.needs("own_processes")
def test_a_command_that_outlasts_the_run_is_asked_to_end(lab):
    monitor = lab.start(watch(), "--", "sh", "-c",
                        "trap 'echo asked; exit' TERM; echo up; while :; do sleep 0.05; done")
    monitor.says("up\n")
    monitor.process.send_signal(signal.SIGTERM)
    assert monitor.wait().stdout == "up\nasked\n"


@both_engines
def test_zeros(lab, engine):
    job = lab.worker()
    lab.run(watch(process=job.pid, engine=engine, zeros=True) +
            watch(process=job.pid, engine=engine, output=Code('pmu.csv "none.csv"')),
            before=["-d", "100ms"])
    assert lab.rows("none.csv") == []
    assert {(row["pid"], row["page-faults"], row["coverage"]) for row in lab.rows()} == {
        (job.pid, 0, 1)}
    assert sum(row["duration_ns"] for row in lab.rows()) >= 100_000_000


@both_engines
def test_identities_past_max_series_fold_into_other(lab, engine):
    jobs = [lab.worker() for _ in range(5)]
    monitor = lab.start(watch(process=lab.name("job"), max_series=2, engine=engine))
    for job in jobs:
        job.do("faults 10")
    rows = monitor.finish()
    assert sums(rows, "name") == {lab.name("job"): 20, "other": 30}
    assert "max_series" in monitor.stderr


@both_engines
def test_no_glob_matches_pmulua_itself(lab, engine):
    job = lab.worker("pmulua")
    monitor = lab.start(watch(process="*pmulua*", events="task-clock", engine=engine))
    job.do("busy 50")
    pids = {row["pid"] for row in monitor.finish()}
    assert job.pid in pids and monitor.pid not in pids


def join(directory, worker):
    (directory / "cgroup.procs").write_text(str(worker.pid))
    worker.do("faults 1")


@pytest.mark.needs("cgroups")
def test_cgroups_take_in_their_descendants(lab):
    paths, jobs = {}, {}
    for name in "-a", "-a/inner", "-b", "x":
        paths[name], directory = lab.cgroup(name)
        jobs[name] = lab.worker()
        join(directory, jobs[name])
    glob = paths["-a"][:-1] + "*"
    monitor = lab.start(watch(cgroup=glob) +
                        watch(cgroup=glob, per="process", output=Code('pmu.csv "each.csv"')) +
                        watch(process=lab.name("job"), per="cgroup",
                              output=Code('pmu.csv "where.csv"')))
    for i, job in enumerate(jobs.values()):
        job.do(f"faults {10 ** i}")
    assert sums(monitor.finish(), "cgroup") == {paths["-a"]: 11, paths["-b"]: 100}
    assert sums(lab.rows("each.csv"), "pid") == {
        jobs["-a"].pid: 1, jobs["-a/inner"].pid: 10, jobs["-b"].pid: 100}
    assert sums(lab.rows("where.csv"), "cgroup") == {
        path: 10 ** i for i, path in enumerate(paths.values())}


@pytest.mark.needs("cgroups", "breakpoints")
def test_a_cgroup_is_followed_when_it_is_made_again(lab):
    path, directory = lab.cgroup("")
    directory.rmdir()
    monitor = lab.start(watch(cgroup=path, events=BREAKPOINT))
    assert "no cgroup matches yet" in monitor.stderr
    for count in 10, 200:
        directory.mkdir()
        job = lab.worker()
        join(directory, job)
        job.do(f"work {count}")
        job.kill()
        directory.rmdir()
    assert sums(monitor.finish(), "cgroup", BREAKPOINT) == {path: 210}


@pytest.mark.needs("root", "all_processes", "breakpoints")
def test_in_a_pid_namespace_outsiders_are_not_taken_for_idle(lab):
    outsider = lab.worker()
    monitor = lab.start(watch(events=["task-clock", BREAKPOINT], every="1ms"),
                        under=["unshare", "--pid", "--mount-proc", "--kill-child"])
    done = outsider.do("busy 200")
    os.killpg(monitor.pid, signal.SIGINT)
    monitor.wait()
    assert total(lab.rows(), BREAKPOINT, name="unattributed") == done
    assert total(lab.rows(), BREAKPOINT, name="idle") == 0
