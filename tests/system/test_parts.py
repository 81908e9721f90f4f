# SPDX-License-Identifier: GPL-2.0-only
"""Hybrid CPUs, uncore boxes, energy and top-down groups, on the PMUs of tests/tools/pretend.c."""

import json
import os
import subprocess

import pytest

import sysfs
from lab import BUILD, SOURCE, alert, both_engines, pick, total, watch

BIG, SMALL, FIRST_BOX, POWER = 4, 10, 20, 30

pytestmark = pytest.mark.skipif(not {0, 1} <= os.sched_getaffinity(0), reason="needs CPUs 0 and 1")


@pytest.fixture(scope="module")
def env(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pretend")
    subprocess.check_call(["cc", "-shared", "-fPIC", "-D_GNU_SOURCE", f"-I{BUILD}/libperf/uapi",
                           "-o", folder / "pretend.so", SOURCE / "tests/tools/pretend.c"])
    machine = sysfs.hybrid(folder / "sys", types=(BIG, SMALL))
    for box in range(3):
        machine.uncore(f"uncore_imc_{box}", type=FIRST_BOX + box, cpumask=1,
                       events=sysfs.measured("reads", "event=4", "0.25", "MiB"))
    machine.uncore("power", type=POWER, cpumask="0,1",
                   events=sysfs.measured("energy-pkg", "event=2", "1e-9", "Joules"))
    return {**os.environ, **machine.env, "LD_PRELOAD": str(folder / "pretend.so")}


def check(lab, env, status=0, **keys):
    monitor = lab.launch("check", "--json", lab.rules(watch(**keys)), env=env).wait(status)
    return json.loads(monitor.stdout)["watches"][0]


def run_on_both_cores(lab, env, script):
    """3,000 page faults on the big core and 1,000 on the small one."""
    job = lab.worker()
    job.do("faults 1")
    monitor = lab.start(script(job.pid), env=env)
    for cpu, count in (0, 3000), (1, 1000):
        os.sched_setaffinity(job.pid, {cpu})
        job.do(f"faults {count}")
    return pick(monitor.finish(), pid=job.pid), monitor


@both_engines
@pytest.mark.parametrize("every", ["1ms", "1h"])
def test_the_kinds_of_core_add_up_without_scaling(lab, env, engine, every):
    rows, monitor = run_on_both_cores(lab, env, lambda pid: watch(
        process=pid, engine=engine, every=every,
        events="instructions,cpu_core/instructions/,cpu_atom/instructions/"))
    assert [total(rows, event) for event in
            ("instructions", "cpu_core/instructions/", "cpu_atom/instructions/")] == [4000, 3000, 1000]
    assert {row["coverage"] for row in rows} == {1}
    assert "warning" not in monitor.stderr


@both_engines
def test_one_kind_of_core_alone_is_not_scaled_either(lab, env, engine):
    rows, _ = run_on_both_cores(lab, env, lambda pid: watch(
        process=pid, engine=engine, every="1h", events="cpu_atom/instructions/"))
    assert [(row["cpu_atom/instructions/"], row["coverage"]) for row in rows] == [(1000, 1)]


@both_engines
def test_a_budget_is_on_the_sum(lab, env, engine):
    _, monitor = run_on_both_cores(lab, env, lambda pid: (
        watch(process=pid, engine=engine, events="instructions")
        + alert(name="passed", metric="instructions", budget=3999)
        + alert(name="kept", metric="instructions", budget=4000)))
    assert "passed" in monitor.stderr and "kept" not in monitor.stderr


@both_engines
def test_top_down_events_get_their_leader(lab, env, engine):
    shares = ["cpu_core/topdown-retiring/", "cpu_core/topdown-be-bound/"]
    rows, _ = run_on_both_cores(lab, env, lambda pid: watch(
        process=pid, engine=engine, events=["cpu_core/cycles/", *shares]))
    assert list(rows[0])[-3:] == ["cpu_core/cycles/", *shares]
    assert [total(rows, share) for share in shares] == [3000, 3000]
    assert total(rows, "cpu_core/cycles/") > 100_000


@pytest.mark.needs("all_processes")
def test_each_cpu_counts_its_own_kind(lab, env):
    lab.run(watch(per="cpu", cpus="0,1", every="1h", events="cycles,cpu_core/cycles/"),
            before=["-d", "200ms"], env=env)
    big, small = lab.rows()
    for row in big, small:
        assert row["coverage"] == 1 and row["cycles"] == pytest.approx(row["duration_ns"], rel=0.2)
    assert big["cpu_core/cycles/"] == pytest.approx(big["cycles"], rel=0.01)
    assert small["cpu_core/cycles/"] == 0


@pytest.mark.needs("all_processes")
def test_a_kind_that_is_not_watched_is_not_missed(lab, env):
    described = check(lab, env, cpus=0, events="LLC-loads")
    assert [event["supported"] for event in described["events"]] == [True, True]


@pytest.mark.needs("own_processes")
def test_a_sum_that_lacks_a_part_is_unknown(lab, env):
    monitor = lab.run(watch(events="faults,LLC-loads", every="1h"), "--", "true", env=env)
    assert [row["LLC-loads"] for row in lab.rows()] == [None]
    assert 'cannot count "LLC-loads": cpu_atom/LLC-loads/: ' in monitor.stderr
    assert 'such as "cpu_core/LLC-loads/"' in monitor.stderr


@pytest.mark.needs("all_processes")
def test_boxes_are_merged_and_read_on_their_own_cpu(lab, env):
    job = lab.worker()
    os.sched_setaffinity(job.pid, {1})
    monitor = lab.start(watch(per="cpu", cpus="0,1", every="1h", events={
        1: "faults", "all": "uncore_imc/reads/", "one": "uncore_imc_1/reads/"}), env=env)
    job.do("faults 40000")
    other, own = monitor.finish()
    assert (other["all"], other["one"]) == (None, None)
    assert own["faults"] >= 40000
    assert (own["all"], own["one"]) == pytest.approx((own["faults"] * 3 / 4, own["faults"] / 4), rel=0.02)


@pytest.mark.needs("all_processes")
def test_energy_is_in_joules_and_summed_over_sockets(lab, env):
    lab.run(watch(per="total", every="1h", events="power/energy-pkg/"), before=["-d", "300ms"], env=env)
    rows = lab.rows()
    watts = total(rows, "power/energy-pkg/") / total(rows, "duration_ns") * 1e9
    assert watts == pytest.approx(2, rel=0.1)
    assert check(lab, env, per="total", events="energy-pkg")["events"][0]["unit"] == "Joules"


@pytest.mark.needs("all_processes")
@pytest.mark.parametrize("keys, remedy", [({"process": "x"}, "with no target"),
                                          ({"per": "total", "cpus": 0}, "add one to cpus")])
def test_boxes_belong_to_no_task_and_to_certain_cpus(lab, env, keys, remedy):
    assert remedy in check(lab, env, status=1, events="uncore_imc/reads/", **keys)["error"]


@pytest.mark.needs("own_processes")
def test_check_predicts_the_turns_of_each_pmu(lab, env):
    events = [f"cpu_core/event={code}/" for code in range(1, 18)] + ["cpu_atom/event=1/", "faults"]
    described = check(lab, env, command="true", events=events)
    assert described["turns"] == 5
    assert [event["coverage"] for event in described["events"]] == [0.2] * 17 + [1, 1]
    assert [event["group"] for event in described["events"]] == [*sorted([1, 2, 3, 4] * 4), 5, 6, 0]
    script = watch(command="true", events=events) + alert(name="thin", metric="faults", above="1G/s")
    text = lab.launch("check", lab.rules(script), env=env).wait().stdout
    assert "5 groups take turns" in text and "in group 5, about 20% of the time" in text
    assert "min_coverage of the alert thin" in text
    assert 'seldom reach the min_coverage of the alert "thin"' in lab.run(script, env=env).stderr
