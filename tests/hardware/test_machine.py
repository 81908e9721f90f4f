# SPDX-License-Identifier: GPL-2.0-only
"""What changes the machine itself, and so is done only in a guest."""

from itertools import groupby

import pytest
from pytest import approx

from lab import flags, total, watch
from places import TAG, in_guests

LOOP = 50_000_000
ONLINE = "/sys/devices/system/cpu/cpu1/online"
# With two CPUs, the emulator gives each some of the other's instructions.
ROUGHLY = 0.1
either_method = pytest.mark.parametrize(
    "keys", [{"process": TAG + "job", "zeros": True}, {"per": "total"}], ids=["switches", "totals"])


def unplugged(place, away, **keys):
    """The job runs on CPU 1 before and after that has been offline. Gives the rows of each stretch."""
    result = place.run(f"""
        worker job; start rules
        tell job pin 1 + loop {LOOP} + pin 0; sleep 0.3
        echo 0 >{ONLINE}; sleep {away}; echo 1 >{ONLINE}; sleep 0.3
        tell job pin 1 + loop {2 * LOOP} + pin 0
        stop
    """, cpus=2, rules=watch(events="instructions:u", every="100ms", **keys))
    return result, [list(rows) for _, rows in groupby(result.rows(), lambda row: "lost" in row["flags"])]


@in_guests
@pytest.mark.parametrize("away", [0, 0.3])
@either_method
def test_a_cpu_that_goes_offline_leaves_a_flagged_gap(place, keys, away):
    result, (before, *gap, after) = unplugged(place, away, engine="cpu", cpus="1", **keys)
    assert "lost" in flags(gap[0]) and "lost" not in flags(before + after)
    assert total(before, "instructions:u") == approx(LOOP, rel=ROUGHLY)
    assert total(after, "instructions:u") == approx(2 * LOOP, rel=ROUGHLY)
    assert all(row["instructions:u"] != 0 for row in gap[0] if "process" in keys), result["out.csv"]
    assert "a CPU went offline" in result.warnings()[0]


@in_guests
@either_method
def test_a_cpu_that_left_just_before_the_end_is_flagged(place, keys):
    result = place.run(f"""
        worker job; start rules; kill -STOP $monitor
        echo 0 >{ONLINE}; echo 1 >{ONLINE}; tell job pin 1 + faults 100 + pin 0
        sleep 1; kill -CONT $monitor; wait $monitor
    """, cpus=2, rules=watch(engine="cpu", every="1h", duration="1s", **keys))
    assert "lost" in result.rows()[-1]["flags"]


def with_a_late_cpu(place, limit, work="pin 1 + faults 100 + pin 0", **keys):
    """`limit` runs before the start, while CPU 1 is offline. Gives the last stretch of rows too."""
    result = place.run(f"""
        worker job; echo 0 >{ONLINE}
        {limit}
        start rules; echo 1 >{ONLINE}; sleep 2.5; tell job {work}
        stop
    """, cpus=2, rules=watch(engine="cpu", every="100ms", **keys))
    return result, [list(rows) for _, rows in groupby(result.rows(), lambda row: "lost" in row["flags"])][-1]


@in_guests
@either_method
def test_a_cpu_that_cannot_be_opened_is_flagged_for_as_long(place, keys):
    result, rows = with_a_late_cpu(
        place, "start rules; set -- /proc/$monitor/fd/*; stop; ulimit -n $(($# + 4))",
        events={f"f{i}": "faults" for i in range(10)}, **keys)
    assert "lost" in flags(rows) and len(rows) >= 24
    assert "a CPU has come online and is not counted" in result["rules.log"]


@in_guests
def test_a_late_cpu_gets_a_smaller_ring_if_need_be(place):
    _, rows = with_a_late_cpu(place, """
        echo 0 >/proc/sys/kernel/perf_event_paranoid; ulimit -l 4096
        pmulua() { exec su nobody -c "exec pmulua $1"; }""", process=TAG + "job", zeros=True)
    assert "lost" not in flags(rows) and total(rows) == approx(100, abs=5)


@in_guests
def test_a_name_that_is_taken_on_a_late_cpu_left_out_is_found(place):
    _, rows = with_a_late_cpu(place, "", f"pin 1 + name {TAG}late + pin 0 + nap 1500 + faults 100",
                              process=TAG + "late", cpus="0")
    assert total(rows) == approx(100, abs=5)


@in_guests
def test_the_task_engine_loses_nothing_when_a_cpu_goes_offline(place):
    result, (rows,) = unplugged(place, 0.3, engine="task", process=TAG + "job")
    assert total(rows, "instructions:u") == approx(3 * LOOP, rel=ROUGHLY) and result.warnings() == []


SAMPLERS = """
    local n = 0
    pmu.trace { name = "t", event = "syscalls:sys_enter_getppid", every = "100ms", output = pmu.csv "out.csv",
                %s, on_event = function(e) n = n + e.cpu end }
    pmu.profile { name = "p", event = "page-faults", period = 1, per = "total", every = "100ms",
                  %s, output = pmu.csv "faults.csv" }
    pmu.on_exit(function() io.open("seen", "w"):write(n):close() end)
"""


@in_guests
def test_traces_and_profiles_follow_a_cpu_across_flagged_gaps(place):
    """CPU 1 is offline at the start. Later it leaves, and is back before anything has looked."""
    target = f'process = "{TAG}job"'
    result = place.run(f"""
        worker job; tell job work 1; echo 0 >{ONLINE}; start rules
        echo 1 >{ONLINE}; sleep 0.5; tell job pin 1 + work 100 + pin 0; sleep 0.3
        kill -STOP $monitor; echo 0 >{ONLINE}; echo 1 >{ONLINE}; kill -CONT $monitor; sleep 0.5
        tell job pin 1 + work 200 + pin 0; sleep 0.3
        stop
    """, cpus=2, rules=SAMPLERS % (target, target))
    assert result["seen"] == "300", result.warnings()
    assert sum(row["page-faults"] or 0 for row in result.rows("faults.csv")) == approx(300, abs=10)
    for rows in result.rows(), result.rows("faults.csv"):
        stretches = [lost for lost, _ in groupby("lost" in row["flags"] for row in rows)]
        assert stretches[-4:] == [True, False, True, False] and "partial" not in flags(rows)
    assert "CPU 1 went offline or came online" in result["rules.log"]


@in_guests
def test_a_traced_command_loses_nothing_on_a_cpu_that_comes_online(place):
    command = 'command = { "sh", "job.sh" }'
    result = place.run(f"""
        for state in 1 0 1; do
            echo "echo $state >{ONLINE}"
            [ $state = 0 ] || echo "workload pin 1 + work 100"
        done >job.sh
        echo 0 >{ONLINE}; pmulua rules.lua 2>rules.log
    """, cpus=2, rules=f"""
        local n = 0
        pmu.trace {{ event = "syscalls:sys_enter_getppid", filter = 'comm == "workload"', {command},
                    output = pmu.csv "out.csv", on_event = function(e) n = n + e.cpu end }}
        pmu.on_exit(function() io.open("seen", "w"):write(n):close() end)""")
    assert result["seen"] == "200" and result.warnings() == []
    assert not {"lost", "partial"} & set(flags(result.rows()))


def without_privilege(place, paranoid):
    """Counts a command on each engine."""
    return place.run(f"""
        echo {paranoid} >/proc/sys/kernel/perf_event_paranoid
        for engine in task cpu; do
            su nobody -c "pmulua $engine.lua -- workload loop {LOOP}" 2>$engine.log || echo $? >$engine.status
        done
    """, **{engine: watch(engine=engine, every="1h", events=["instructions", "instructions:k", "cs"])
            for engine in ("task", "cpu")})


def remedy(paranoid, enough):
    capability = " or with CAP_PERFMON" if paranoid < 3 else ""  # at 3 these kernels do not take it
    return (f"no permission (kernel.perf_event_paranoid is {paranoid}); run as root{capability}, "
            f'or lower it with "sysctl kernel.perf_event_paranoid={enough}"')


@in_guests
def test_at_paranoid_2_it_counts_user_mode_and_says_so(place):
    result = without_privilege(place, 2)
    row, = result.rows()
    assert row["instructions"] == approx(LOOP, rel=0.005)
    assert (row["instructions:k"], row["cs"]) == (None, None) and "task.status" not in result
    warnings = result.warnings("task.log")
    for start in 'cannot count "instructions:k"', 'cannot count "cs"', "counting in user mode only (:u)":
        assert [remedy(2, 1) in line for line in warnings if start in line] == [True], warnings
    refusal, = result.warnings("cpu.log")
    assert remedy(2, 0) in refusal and "you can watch a command" in refusal
    assert int(result["cpu.status"]) == 1


@in_guests
def test_at_paranoid_3_it_refuses_with_the_remedy(place):
    result = without_privilege(place, 3)
    for engine, enough in ("task", 2), ("cpu", 0):
        refusal, = result.warnings(f"{engine}.log")
        assert remedy(3, enough) in refusal and "you can watch" not in refusal
        assert int(result[f"{engine}.status"]) == 1
    assert "out.csv" not in result
