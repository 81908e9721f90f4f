# SPDX-License-Identifier: GPL-2.0-only
"""Known amounts of work are credited exactly, to whoever did them."""

import collections
import os
import resource
import subprocess
import time

import pytest

from lab import BREAKPOINT, MS, SYSCALL, Code, both_engines, flags, machine, pick, total, watch

N = 12345
CPU = min(os.sched_getaffinity(0))


def by_bin(rows, event):
    sums = collections.Counter()
    for row in rows:
        sums[row["mono_ns"], row["duration_ns"]] += row[event]
    return sums


@both_engines
@pytest.mark.parametrize("every", ["100us", "1ms", "10ms", "100ms"])
@pytest.mark.parametrize("event", [
    "page-faults",
    pytest.param(SYSCALL, marks=pytest.mark.needs("tracepoints")),
    pytest.param(BREAKPOINT, marks=pytest.mark.needs("breakpoints")),
])
def test_n_events_beside_a_rival_are_credited_n(lab, engine, every, event):
    job, rival = lab.worker(), lab.worker("rival")
    job.do(f"pin {CPU} + work 1")
    rival.do(f"pin {CPU}")
    rival.begin("busy 60000")
    monitor = lab.start(watch(process=job.name, events=event, every=every, engine=engine))
    job.do(f"work {N - 345} + nap 20 + work 345")
    rows = monitor.finish()
    assert total(rows, event, pid=job.pid, name=job.name) == N
    assert {row["pid"] for row in rows} == {job.pid}
    assert all(row["coverage"] == 1 for row in rows)


@pytest.mark.needs("all_processes")
def test_others_that_are_exiting_at_the_start_are_not_unattributed(lab):
    job = lab.worker()
    lab.worker("rival").begin("children 1000000 hold 64")
    for _ in range(20):
        lab.run(watch(process=job.name, duration="20ms"))
        assert lab.rows() == []


@both_engines
def test_processes_that_share_a_cpu_each_get_their_own(lab, engine):
    jobs = {lab.worker(): 1000 * (i + 1) for i in range(6)}
    for job in jobs:
        job.do(f"pin {CPU} + work 1")
    monitor = lab.start(watch(process=lab.name("job"), every="1ms", engine=engine))
    for job, count in jobs.items():
        job.begin(f"work {count}")
    for job in jobs:
        job.answer()
    rows = monitor.finish()
    assert {job: total(rows, pid=job.pid) for job in jobs} == jobs


@pytest.mark.needs("all_processes", "two_cpus")
@both_engines
def test_counts_follow_a_process_across_cpus(lab, engine):
    job, (first, second) = lab.worker(), sorted(os.sched_getaffinity(0))[:2]
    job.do(f"pin {first} + work 1")
    monitor = lab.start(watch(process=job.pid, events="page-faults,cpu-migrations", engine=engine))
    for _ in range(10):
        job.do(f"pin {second} + work 100 + pin {first} + work 100")
    rows = monitor.finish()
    assert (total(rows), total(rows, "cpu-migrations")) == (2000, 20)


@both_engines
@pytest.mark.needs("kernel_mode")
def test_context_switches_and_cpu_time_agree_with_the_kernels_books(lab, engine):
    def books():
        with open(f"/proc/{job.pid}/schedstat") as file:
            on_cpu, _, turns = map(int, file.read().split())
        return on_cpu, turns

    job = lab.worker()
    monitor = lab.start(watch(process=job.pid, events="task-clock,cs", engine=engine))
    before = books()
    job.do("compute 200000000" + " + nap 1" * 15)
    rows = monitor.finish()
    on_cpu, turns = (after - earlier for after, earlier in zip(books(), before))
    assert total(rows, "cs") == pytest.approx(turns, abs=1) and turns > 15
    # The scheduler leaves out the time that a hypervisor took away, and perf does not.
    assert 0.98 * on_cpu < total(rows, "task-clock") <= sum(row["duration_ns"] for row in rows)


@pytest.mark.needs("all_processes")
@pytest.mark.parametrize("idle_first", [False, True])
def test_short_processes_that_nobody_reaps_get_their_own_counts(lab, idle_first):
    parent = lab.worker()
    monitor = lab.start(watch(process=parent.name, every="1ms", engine="cpu",
                              events=[BREAKPOINT if machine()["breakpoints"] else SYSCALL]))
    event = list(monitor.until(lambda: lab.read("out.csv"), "a header").split(","))[-1].strip()
    # A tick that also ran on idle CPUs would be throttled after 400 of them.
    parent.do(f"nap {3000 if idle_first else 0} + children 1000 work 50")
    rows = monitor.finish()
    counts = collections.Counter()
    for row in rows:
        counts[row["pid"]] += row[event]
    unattributed = counts.pop(None, 0)
    assert counts.pop(parent.pid) == 0
    assert sum(count == 50 for count in counts.values()) >= 990
    assert max(counts.values()) == 50
    assert sum(counts.values()) + unattributed == 50 * 1000
    assert sum("exit" in row["flags"] for row in rows) == 1000


@pytest.mark.needs("all_processes")
def test_page_faults_of_whole_lives_equal_getrusage(lab):
    parent = lab.worker()
    monitor = lab.start(watch(process=parent.name, every="1ms"))
    expected = [parent.do(f"child faults {10 * i}") for i in range(100)]
    rows = monitor.finish()
    children = dict.fromkeys(row["pid"] for row in rows if row["pid"] not in (None, parent.pid))
    assert sorted(total(rows, pid=pid) for pid in children) == sorted(expected)


@pytest.mark.needs("all_processes")
def test_a_program_is_counted_from_its_fork_though_it_is_named_by_its_exec(lab):
    parent, program = lab.worker("parent"), lab.program("late")
    monitor = lab.start(watch(process=lab.name("late"), every="1ms"))
    expected = parent.do(f"child faults 200 / exec {program} faults 300")
    rows = pick(monitor.finish(), name=lab.name("late"))
    # exec itself touches the new stack, which getrusage counts and the event does not.
    assert expected - 2 <= total(rows) <= expected and expected > 500
    assert len({row["pid"] for row in rows}) == 1


@pytest.mark.needs("all_processes")
@pytest.mark.parametrize("per", ["process", "thread", "name"])
def test_task_clock_adds_up_to_all_cpus_in_every_bin(lab, per):
    job = lab.worker()
    monitor = lab.start(watch(events="task-clock", every="1ms", per=per))
    job.do("partner + busy 100 + nap 600 + children 100 work 10 + pingpong 5000 + nap 100")
    rows = monitor.finish()
    bins = by_bin(rows, "task-clock")
    assert all(time == machine()["cpus"] * length for (_, length), time in bins.items())
    ends = sorted(end for end, length in bins if length == MS)
    assert len(ends) > 800 and ends[0] % MS == 0
    assert ends == list(range(ends[0], ends[-1] + 1, MS))
    assert {row.get("pid", 0) for row in pick(rows, name="idle")} <= {0}
    assert total(rows, "task-clock", name=job.name) > 0


@pytest.mark.needs("all_processes")
def test_the_rows_of_all_processes_sum_to_the_kernels_total(lab):
    job = lab.worker()
    event = BREAKPOINT if machine()["breakpoints"] else SYSCALL
    monitor = lab.start("".join(
        watch(events=event, per=per, every="1ms", output=Code(f'pmu.csv "{per}.csv"'))
        for per in ("process", "cpu", "total")))
    job.do("work 1000 + threads 4 work 100 + children 50 work 10")
    monitor.stop()
    assert [total(lab.rows(f"{per}.csv"), event) for per in ("process", "cpu", "total")] == [1900] * 3


@pytest.mark.needs("all_processes")
@pytest.mark.parametrize("rival_first", [False, True])
@pytest.mark.parametrize("rival", ["pmulua", "CLOCK_REALTIME", "CLOCK_MONOTONIC_RAW"])
def test_beside_another_sampler_of_context_switches(lab, rival, rival_first):
    def start_rival():
        if rival == "pmulua":
            lab.start(watch(output=[]))
            return
        perf = lab.spawn(["perf", "record", "-a", "-e", "cs", "-c", "1", "-k", rival, "-o", "/dev/null",
                          "--", "sh", "-c", "echo; exec sleep 60"], stdout=subprocess.PIPE)
        assert perf.stdout.readline()

    jobs = lab.worker(), lab.worker()
    if rival_first:
        start_rival()
    monitor = lab.start(watch(process=lab.name("job"), every="1ms"))
    if not rival_first:
        start_rival()
    began = time.monotonic_ns()
    for _ in range(20):
        jobs[0].do("faults 10 + nap 2")
        jobs[1].do("faults 20 + nap 2")
    ended = time.monotonic_ns()
    rows = monitor.finish()
    assert [total(rows, pid=job.pid) for job in jobs] == [200, 400]
    bins = {row["mono_ns"] for row in rows if row["page-faults"]}
    assert len(bins) >= 40 and began < min(bins) and max(bins) < ended + MS


@both_engines
def test_intervals_leave_no_gaps_and_are_on_the_machines_clocks(lab, engine):
    job = lab.worker()
    began = time.time(), time.monotonic_ns()
    lab.run(watch(process=job.pid, per="total", every="1ms", duration="300ms", engine=engine))
    ended = time.time(), time.monotonic_ns()
    rows = lab.rows()
    assert all(row["mono_ns"] - row["duration_ns"] == last["mono_ns"]
               for last, row in zip(rows, rows[1:]))
    assert sum(row["duration_ns"] for row in rows) >= 300 * MS
    assert all(began[0] < row["time"] < ended[0] and began[1] < row["mono_ns"] < ended[1]
               for row in rows)
    assert total(rows) == 0
    assert all(row["duration_ns"] < 2 * MS or "late" in row["flags"] for row in rows)


@pytest.mark.needs("root", "all_processes", "breakpoints")
@pytest.mark.skipif(not os.path.exists("/proc/self/ns/time"), reason="needs time namespaces")
@pytest.mark.parametrize("seconds", [-1, 1000])
def test_in_a_time_namespace_counts_fall_in_its_own_bins(lab, seconds):
    job = lab.worker()
    monitor = lab.start(watch(process=job.name, events=BREAKPOINT, engine="cpu"),
                        under=["unshare", "--time", f"--monotonic={seconds}"])
    start = time.monotonic_ns() + seconds * 1000 * MS
    job.do("work 100 + nap 100 + work 100")
    rows = [row for row in monitor.finish() if row[BREAKPOINT]]
    assert total(rows, BREAKPOINT) == 200
    assert start <= rows[0]["mono_ns"] <= rows[-1]["mono_ns"] - 50 * MS


@both_engines
def test_user_and_kernel_mode_are_told_apart(lab, engine):
    if not machine()["kernel_mode"]:
        pytest.skip("needs to count in kernel mode")
    job = lab.worker()
    job.do("work 1")
    monitor = lab.start(watch(process=job.pid, events="faults:u,faults:k,{minor-faults,major-faults}",
                              engine=engine))
    job.do("work 777")
    rows = monitor.finish()
    events = "faults:u", "faults:k", "minor-faults", "major-faults"
    assert [total(rows, event) for event in events] == [777, 0, 777, 0]


@both_engines
def test_a_low_soft_limit_on_descriptors_is_raised(lab, engine):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (24, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))

    job = lab.worker()
    job.do("pool 20 + pooled work 1")
    events = {f"f{i}": "faults" for i in range(12)}
    monitor = lab.start(watch(process=job.pid, events=events, engine=engine), preexec_fn=limit)
    job.do("pooled work 10")
    rows = monitor.finish()
    assert {total(rows, event) for event in events} == {200}
    assert "lost" not in flags(rows)
