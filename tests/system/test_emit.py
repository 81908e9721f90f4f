# SPDX-License-Identifier: GPL-2.0-only
"""pmu.emit."""

import os
import signal

import pytest

from lab import Code, alert, pick, watch

pytestmark = pytest.mark.needs("own_processes")
JSONL = Code('pmu.jsonl "out.jsonl"')


def emitting(keys):
    return Code(f"function(s) pmu.emit {{ {keys} }} end")


def test_it_is_about_the_callbacks_row(lab):
    job = lab.worker()
    monitor = lab.start(watch(name="db", process=job.pid, every="1h", output=JSONL, on_row=emitting(
        'alert = "mine", metric = "m", value = s.page_faults, limit = 5, severity = "failure"')))
    job.do("faults 7")
    monitor.stop()
    [row], [told] = pick(lab.lines(), type="row"), pick(lab.lines(), type="alert")
    assert told == {"type": "alert", "watch": "db", "alert": "mine", "state": "firing",
                    "severity": "failure", "time": row["time"], "mono_ns": row["mono_ns"],
                    "pid": job.pid, "name": job.name, "metric": "m", "value": 7, "limit": 5,
                    "reason": None, "message": None}
    assert f"alert mine firing in db for {job.name} (pid {job.pid}): m is 7, above 5\n" in monitor.stderr


@pytest.mark.parametrize("keys, fields", [
    ('name = "n", message = "a\\nb"', {"alert": "n", "watch": "one", "message": "a\nb"}),
    ('alert = "n", watch = "two", state = "cleared"', {"watch": "two", "state": "cleared"}),
    ('alert = "n", pid = 42, name = "x"', {"pid": 42, "name": "x"}),
    ('alert = "n", cgroup = "/a"', {"cgroup": "/a"}),
    ('alert = "n", cpu = 0, value = 0/0', {"cpu": 0, "value": None}),
])
def test_a_timer_names_its_own_fields(lab, keys, fields):
    job = lab.worker()
    monitor = lab.run("".join(watch(name=name, process=job.pid, output=JSONL) for name in ("one", "two")) +
                      f'pmu.timer("1ms", function() pmu.emit {{ {keys} }} pmu.stop() return false end)')
    [told] = pick(lab.lines(), type="alert")
    assert fields.items() <= told.items()
    assert monitor.stderr.count("\n") == 2


def test_its_actions_need_no_declaring(lab):
    job = lab.worker()
    monitor = lab.start(watch(process=job.pid, on_row=emitting('''alert = "mine", action = {
        pmu.signal "STOP", function(a) print("called for", a.pid) end,
        pmu.exec { "sh", "-c", "echo ran for $PMULUA_ALERT" } }''')))
    job.do("faults 1")
    monitor.says(f"called for\t{job.pid}")
    monitor.says("ran for mine")
    assert os.waitid(os.P_PID, job.pid, os.WSTOPPED).si_status == signal.SIGSTOP


@pytest.mark.parametrize("state, status", [("firing", 3), ("cleared", 0)])
def test_it_gates_and_acts_even_at_the_exit(lab, state, status):
    lab.run(watch() + alert(budget=1e9, action=Code('pmu.exec "true"')) + f'''pmu.on_exit(function()
        pmu.emit {{ name = "late", state = "{state}", action = pmu.exec {{ "touch", "ran" }} }} end)''',
            "--", "true", before=["--fail-on-alert"], status=status)
    assert (lab.folder / "ran").exists()


@pytest.mark.parametrize("keys, message", [
    ("value = 1", "the alert has no name"),
    ('name = "n", mesage = "x"', 'did you mean "message"?'),
    ('name = "n", watch = "watch2"', 'did you mean "watch1"?'),
    ('name = "n", message = ("x"):rep(5000)', "1 to 4096 bytes"),
    ('name = "n", action = pmu.csv "x"', "files are opened at the start"),
    ('name = "n", action = pmu.signal "STOP"', "pmu.signal"),
    ('name = "n", action = again', "break the circle"),
])
def test_mistakes(lab, keys, message):
    monitor = lab.run(f"function again() pmu.emit {{ {keys} }} end\n" +
                      watch(every="1h", on_row=Code("again")), "--", "true")
    assert monitor.stderr.count("rules.lua:1: pmu.emit: ") == 1 and message in monitor.stderr


def test_it_is_not_for_the_top_of_a_script(lab):
    assert "call it from a callback" in lab.run(watch() + 'pmu.emit { name = "n" }', status=2).stderr
