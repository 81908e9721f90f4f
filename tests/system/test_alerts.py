# SPDX-License-Identifier: GPL-2.0-only
"""Alerts on real processes, and their actions. The unit tests have the state machine's tables."""

import json
import os

import pytest

from lab import MS, NOBODY, Code, alert, both_engines, lua, pick, total, until, watch

pytestmark = pytest.mark.needs("own_processes")
PRINT = Code('function(a) print(a.state, a.pid, a.reason) end')


def states(monitor):
    return [line.split("\t") for line in monitor.stdout.splitlines()]


@both_engines
def test_above_is_strict_and_fires_only_for_the_process_that_passes(lab, engine):
    calm, wild = lab.worker(), lab.worker()
    monitor = lab.start(watch(process=calm.name, every="1ms", engine=engine) +
                        alert(above=500, window="1m", action=PRINT, on_clear=PRINT))
    calm.do("faults 250 + nap 20 + faults 250")
    wild.do("faults 250 + nap 20 + faults 251")
    monitor.says("firing")
    wild.kill()
    monitor.says("cleared")
    assert states(monitor.stop()) == [["firing", str(wild.pid), "nil"],
                                      ["cleared", str(wild.pid), "exited"]]


@both_engines
def test_a_window_slides_so_the_alert_clears_and_fires_again(lab, engine):
    job = lab.worker()
    monitor = lab.start(watch(process=job.pid, engine=engine) +
                        alert(above="1k/s", window="100ms", action=PRINT, on_clear=PRINT))
    for times in 1, 2:
        job.do("faults 2000")
        monitor.until(lambda: monitor.stdout.count("cleared") == times, "it to clear")
    assert [state for state, _, _ in states(monitor.stop())] == ["firing", "cleared"] * 2


@both_engines
def test_sustained_lets_a_short_burst_pass(lab, engine):
    job = lab.worker()
    monitor = lab.start(watch(process=job.pid, engine=engine, output=Code('pmu.jsonl "out.jsonl"')) +
                        alert(above=0, window="200ms", sustained="1s", action=PRINT))
    job.do("faults 100")
    job.do("nap 700")
    job.begin("busy 60000")
    monitor.says("firing")
    monitor.stop()
    [fired] = pick(lab.lines(), type="alert")
    counted, began = 0, None
    for row in pick(lab.lines(), type="row"):
        counted += row["page-faults"]
        began = began or (counted > 100 and row["mono_ns"] - row["duration_ns"])
    assert fired["mono_ns"] - began >= 1000 * MS


@pytest.mark.needs("all_processes")
def test_work_before_an_exec_is_not_taken_for_a_burst(lab):
    parent, program = lab.worker("parent"), lab.program("late")
    monitor = lab.start(watch(process=lab.name("late"), metrics="cpu-percent", every="1ms") +
                        alert(metric="cpu-percent", above=150, action=PRINT))
    expected = parent.do(f"child busy 400 / exec {program} nap 20")
    rows = monitor.finish()
    assert expected - 2 <= total(rows) <= expected
    assert all("late" in row["flags"] for row in rows if row["cpu-percent"] > 150)
    assert states(monitor) == []


@both_engines
def test_below_sees_the_zeros_of_a_process_that_never_runs(lab, engine):
    job = lab.worker()
    monitor = lab.start(watch(process=job.name, engine=engine) +
                        alert(below="10/s", window="50ms", action=PRINT, on_clear=PRINT))
    monitor.says("firing")
    assert lab.rows() == []
    job.begin("busy 60000")
    monitor.says("cleared")
    assert states(monitor.stop())[:2] == [["firing", str(job.pid), "nil"],
                                          ["cleared", str(job.pid), "nil"]]


@pytest.mark.needs("cgroups")
@pytest.mark.parametrize("per", ["process", "thread"])
def test_a_process_that_leaves_the_cgroup_no_longer_matches(lab, per):
    (path, inside), (_, outside), job = lab.cgroup("-in"), lab.cgroup("-out"), lab.worker()
    (inside / "cgroup.procs").write_text(str(job.pid))
    monitor = lab.start(watch(cgroup=path, per=per) +
                        alert(above=50, window="1m", action=PRINT, on_clear=PRINT))
    job.do("faults 100")
    monitor.says("firing")
    (outside / "cgroup.procs").write_text(str(job.pid))
    job.do("faults 100")
    assert states(monitor.stop()) == [["firing", str(job.pid), "nil"],
                                      ["cleared", str(job.pid), "unmatched"]]


def test_a_metric_is_computed_on_the_windows_sums(lab):
    job = lab.worker()
    monitor = lab.start(
        watch(process=job.pid, metrics=Code("{ square = function(s) return s.page_faults ^ 2 end }")) +
        alert(metric="square", above=899, window="1m", action=Code("function(a) print(a.value) end")))
    job.do("faults 10 + nap 30 + faults 10 + nap 30 + faults 10")
    monitor.says("900")


@both_engines
def test_when_and_only_if_are_lua_conditions(lab, engine):
    job, other = lab.worker(), lab.worker()
    monitor = lab.start(
        watch(process=job.name, engine=engine) +
        alert(metric=None, window="1m",
              when=Code("function(s) if s.page_faults == 30 then return 0 end end")) +
        alert(name="guarded", above=5, window="1m",
              only_if=Code(f"function(s) return s.pid == {job.pid} end")))
    other.do("faults 20")
    job.do("faults 30")
    monitor.says(f"alert when firing in watch1 for {job.name} (pid {job.pid})\n")
    monitor.says(f"alert guarded firing in watch1 for {job.name} (pid {job.pid}): ")
    assert monitor.stop().stderr.count("firing") == 2


@both_engines
@pytest.mark.parametrize("per", ["process", "name", "total"])
def test_absent_tells_a_missing_program_from_a_sleeping_one(lab, engine, per):
    monitor = lab.start(watch(process=lab.name("job"), per=per, engine=engine) +
                        alert(metric=None, absent="50ms", action=PRINT, on_clear=PRINT))
    monitor.says("firing")
    job = lab.worker()
    monitor.says("cleared")
    job.do("nap 300")
    assert len(states(monitor)) == 2
    job.kill()
    monitor.until(lambda: len(states(monitor)) == 3, "it to fire again")
    assert states(monitor.stop()) == [[state, "nil", "nil"] for state in ("firing", "cleared", "firing")]


@pytest.mark.needs("cgroups")
def test_absent_on_a_cgroup_that_empties(lab):
    job, (path, directory) = lab.worker(), lab.cgroup("")
    (directory / "cgroup.procs").write_text(str(job.pid))
    monitor = lab.start(watch(cgroup=path) + alert(metric=None, absent="50ms"))
    job.do("nap 300")
    assert "firing" not in monitor.stderr
    job.kill()
    monitor.says("alert absent firing in watch1: nothing matches its target")


@pytest.mark.parametrize("action", [None, "pmu.log()", "pmu.notify()"])
def test_a_log_line_is_the_default(lab, action):
    job = lab.worker()
    monitor = lab.start(watch(name="db", process=job.pid, output=None) + alert(
        name="busy", above=9, window="1m", **{"action": Code(action)} if action else {}))
    job.do("faults 10")
    monitor.says(f"pmulua: alert busy firing in db for {job.name} (pid {job.pid}): "
                 "page-faults is 10, above 9\n")
    assert monitor.stop().stdout == ""


@both_engines
def test_a_script_gets_the_fields_as_variables_and_as_json(lab, engine):
    lab.write("page.sh", '#!/bin/sh\nenv -0 >env; printf "%s\\n" "$@" >args; cat >json; echo paged',
              0o755)
    job, name = lab.worker(), "$(>pwned);'\""
    job.do(f"name {name}")
    monitor = lab.start(watch(name="db", process=job.pid, engine=engine) + alert(
        name="busy", severity="failure", above=9, window="1m",
        action=Code('pmu.exec { "./page.sh", "two words", "$HOME", 3 }')))
    job.do("faults 10")
    monitor.says("paged")
    [row] = monitor.finish()[-1:]
    told = json.loads(lab.read("json"))
    fields = {"watch": "db", "alert": "busy", "state": "firing", "severity": "failure",
              "pid": job.pid, "name": name, "metric": "page-faults", "value": 10, "limit": 9,
              "mono_ns": row["mono_ns"]}
    assert told == {"type": "alert", "time": row["time"], "reason": None, "message": None, **fields}
    variables = dict(entry.split("=", 1) for entry in lab.read("env").split("\0") if entry)
    assert {key: variables["PMULUA_" + key.upper()] for key in fields} == {
        key: str(value) for key, value in fields.items()}
    assert lab.read("args") == "two words\n$HOME\n3\n"
    assert not (lab.folder / "pwned").exists() and monitor.stdout == ""


def test_a_script_starts_clean(lab):
    job = lab.worker()
    probe = 'grep -E "^Sig(Blk|Ign)" /proc/self/status; ls /proc/self/fd; echo probed'
    monitor = lab.start(watch(process=job.pid) +
                        alert(above="0/s", action=Code(f'pmu.exec {lua(["sh", "-c", probe])}')))
    job.do("faults 1")
    monitor.says("probed")
    _, blocked, _, ignored, *descriptors, _ = monitor.stop().stderr.split("\n", 1)[1].split()
    # posix_spawn leaves the C library's own two signals ignored. 3 is the directory being listed.
    assert (int(blocked, 16), int(ignored, 16) & ~(3 << 31)) == (0, 0)
    assert descriptors == ["0", "1", "2", "3"]


@pytest.mark.needs("root")
def test_a_script_runs_as_the_user_that_is_named(lab):
    job = lab.worker()
    monitor = lab.start(watch(process=job.pid) + alert(
        above="0/s", action=Code('pmu.exec { "sh", "-c", "echo is $(id -u) $(id -G)", user = "nobody" }')))
    job.do("faults 1")
    monitor.says(f"is {NOBODY} {NOBODY}\n")


def test_failing_and_hanging_actions_delay_nothing(lab):
    job = lab.worker()
    monitor = lab.start(watch(process=job.pid) + alert(above=0, window="1m", action=Code('''{
        pmu.exec { "sh", "-c", "echo $$ >pid; exec sleep 600", timeout = "500ms" },
        pmu.exec { "sh", "-c", "exit 3" }, function() error "broken" end,
        function() print "reached" end }''')))
    job.do("faults 1")
    for text in "reached", "broken", "status 3", "killed after its timeout":
        monitor.says(text)
    job.do("faults 10")
    assert total(monitor.finish()) == 11
    until(lambda: not os.path.exists(f"/proc/{int(lab.read('pid'))}"), "the hung action to go")
    assert "2 actions failed in all" in monitor.stderr


def test_a_missing_program_is_told_of_at_the_start(lab):
    monitor = lab.start(watch(process=lab.worker().pid) +
                        alert(above="0/s", action=Code('pmu.exec "./page.sh"')))
    assert 'cannot run "./page.sh" as things stand: No such file' in monitor.stderr


def test_the_run_waits_for_an_alert_of_its_last_interval(lab):
    lab.run(watch(every="1h") + alert(above=100, window="1h", action=Code(
        'pmu.exec { "sh", "-c", "sleep 0.2; touch paged" }')), "--", lab.program(), "faults", 100)
    assert (lab.folder / "paged").exists()


def test_an_output_as_an_action_gets_only_alerts(lab):
    job, output = lab.worker(), Code('pmu.csv "alerts.csv"')
    monitor = lab.start(watch(process=job.pid) +
                        alert(above=4, window="1m", action=output, on_clear=output))
    job.do("faults 5")
    job.kill()
    monitor.wait()
    assert [(row["state"], row["pid"], row["reason"]) for row in lab.rows("alerts.csv")] == [
        ("firing", job.pid, None), ("cleared", job.pid, "exited")]
