# SPDX-License-Identifier: GPL-2.0-only
"""Budgets, and --fail-on-alert."""

import os

import pytest

from lab import (BREAKPOINT, MS, NOBODY, PATIENCE, Code, alert, both_engines, paranoia, pick, total,
                 watch)

pytestmark = pytest.mark.needs("own_processes")
GATE = ["--fail-on-alert"]
JSONL = Code('pmu.jsonl "out.jsonl"')


@both_engines
@pytest.mark.parametrize("every", ["100us", "1ms", "1500us", "1h"])
def test_a_budget_fires_once_and_not_early_whatever_the_interval(lab, engine, every):
    job, other = lab.worker(), lab.worker()
    monitor = lab.start(watch(process=job.name, every=every, engine=engine, output=JSONL) +
                        alert(budget="1k"))
    other.do("faults 1000")
    job.do("faults 1000 + nap 50 + faults 1")
    monitor.says(f"(pid {job.pid}): page-faults is 1001, over its budget of 1000")
    job.do("nap 20 + faults 5000")
    monitor.stop()
    [fired] = pick(lab.lines(), type="alert")
    assert (fired["pid"], fired["value"], fired["limit"]) == (job.pid, 1001, 1000)
    rows = pick(lab.lines(), type="row")
    assert (total(rows, pid=job.pid), total(rows, pid=other.pid)) == (6001, 1000)
    assert every != "1h" or len(rows) <= 4


@both_engines
def test_a_budget_fires_while_its_process_runs_on(lab, engine):
    job = lab.worker()
    monitor = lab.start(watch(process=job.pid, every="1h", events="task-clock", engine=engine) +
                        alert(metric="task-clock", budget=50 * MS))
    job.begin("compute 900000000000")
    monitor.says("over its budget")


@pytest.mark.needs("all_processes", "breakpoints")
def test_a_budget_on_the_whole_system(lab):
    job = lab.worker()
    monitor = lab.start(watch(per="total", every="1h", events={"w": BREAKPOINT}) +
                        alert(metric="w", budget=99))
    job.do("work 99 + nap 20 + work 1")
    monitor.says("w is 100, over its budget of 99")


@both_engines
@pytest.mark.needs("breakpoints")
@pytest.mark.parametrize("per", ["total", "process"])
@pytest.mark.parametrize("work, status", [("500", 0), ("501", 3), ("501 + exit 9", 9)])
def test_a_command_is_gated_to_its_last_count(lab, engine, per, work, status):
    lab.run(watch(events={"w": BREAKPOINT}, every="1h", per=per, engine=engine) +
            alert(metric="w", budget=500), "--", lab.program(), "work", *work.split(),
            before=GATE, status=status)


def test_without_the_flag_an_alert_leaves_the_status_alone(lab):
    assert "firing" in lab.run(watch() + alert(budget=1), "--", "true").stderr


@pytest.mark.parametrize("keys, status", [
    ({"above": "1/s"}, 3), ({"above": "1G/s"}, 0), ({"absent": "1m", "metric": None}, 0),
    ({"when": Code("function(s) return s.page_faults > 1 end")}, 3),
    ({"when": Code("function(s) return s.page_faults > 1e9 end")}, 0),
])
def test_other_alerts_gate_even_a_run_that_is_shorter_than_its_interval(lab, keys, status):
    lab.run(watch(every="1s") + alert(**keys), "--", "true", before=GATE, status=status)


@both_engines
@pytest.mark.parametrize("per", ["process", "total"])
@pytest.mark.parametrize("keys", [{"budget": 10}, {"above": "1/s"}])
def test_a_gate_passes_a_sleeper_but_not_a_target_that_was_never_there(lab, engine, per, keys):
    script = watch(process=lab.name("job"), per=per, engine=engine, duration="30ms") + alert(**keys)
    assert "nothing matched the target" in lab.run(script, before=GATE, status=1).stderr
    lab.worker()
    lab.run(script, before=GATE)


@pytest.mark.parametrize("script, message", [
    (watch(every="1h") + alert(below="1/s"), "the run was shorter than its window"),
    (watch(metrics=Code("{ m = function() end }")) + alert(metric="m", above=1), "always missing"),
    (watch() + alert(when=Code("function(s) return s.typo end")), "could not be decided"),
    (watch(on_row=Code("error")) + alert(budget="1G"), "a call of the script failed"),
    (watch(start={"mark": "never"}) + alert(budget="1G"), "its watch never started"),
    (watch() + alert(budget=1) + alert(below="1/s", window="1m"), "could not be decided"),
])
def test_a_gate_fails_closed(lab, script, message):
    assert message in lab.run(script, "--", "true", before=GATE, status=1).stderr


@pytest.mark.parametrize("per", ["process", "total"])
@pytest.mark.parametrize("keys", [{"above": "20M"},
                                  {"when": Code("function(s) return s.rss > 20e6 end")}])
@pytest.mark.parametrize("every, size, status", [("1h", 64, 1), ("10ms", 64, 3), ("10ms", 1, 0)])
def test_the_level_after_an_exit_passes_no_gate(lab, per, keys, every, size, status):
    lab.run(watch(events={"rss": "proc/rss/", "cpu_time": "task-clock"}, engine="task", per=per,
                  every=every) + alert(metric="rss", **keys),
            "--", lab.program(), "hold", size, "+", "nap", 200, before=GATE, status=status)


@pytest.mark.parametrize("absent, status", [("1m", 1), ("10ms", 3)])
def test_an_absence_passes_no_target_that_was_never_there(lab, absent, status):
    lab.run(watch(process=lab.name("job"), duration="50ms") + alert(absent=absent, metric=None),
            before=GATE, status=status)


def test_a_gate_needs_an_alert(lab):
    assert "could never fail" in lab.run(watch(), "--", "true", before=GATE, status=2).stderr


@pytest.mark.needs("all_processes")
def test_a_budget_on_lost_records_fails_the_gate(lab):
    job = lab.worker()
    job.do(f"pin {min(os.sched_getaffinity(0))} + partner")
    monitor = lab.start(watch(process=job.name) + alert(budget="1G"), before=GATE)
    monitor.pause()
    job.do("pingpong 60000")
    monitor.resume()
    assert "some of its counts were lost" in monitor.stop(1).stderr


@pytest.mark.needs("root")
@pytest.mark.skipif(paranoia() != 2, reason="needs kernel.perf_event_paranoid = 2")
@pytest.mark.parametrize("keys", [{"budget": "1G"}, {"above": "1G/s"}])
def test_a_process_that_is_off_limits_fails_the_gate(lab, keys):
    lab.worker(), lab.worker(user=NOBODY)
    monitor = lab.run(watch(process=lab.name("job"), duration="30ms") + alert(**keys), before=GATE,
                      user=NOBODY, status=1)
    assert "a process that matches could not be counted" in monitor.stderr


@pytest.mark.needs("breakpoints")
@pytest.mark.parametrize("work, statuses", [(100, {0}), (101, {1, 3})])
def test_a_child_that_ends_before_it_is_found_passes_no_limit(lab, work, statuses):
    """It is nearly always unattributed, but a scan may happen to find it."""
    script = (watch(events={"w": BREAKPOINT}, per="process", engine="task", every="1h") +
              alert(metric="w", above=100, window="1h"))
    monitor = lab.launch(*GATE, lab.rules(script), "--", "sh", "-c",
                         f"sleep 0.02; {lab.program()} work {work}; true")
    assert monitor.process.wait(PATIENCE) in statuses, monitor.stderr


def test_an_interrupted_command_passes_no_gate(lab):
    monitor = lab.start(watch() + alert(budget="1G"), "--", "sh", "-c", "echo begun; exec sleep 1000",
                        before=GATE)
    monitor.says("begun")
    assert "the command was interrupted" in monitor.stop(1).stderr
