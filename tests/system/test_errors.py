# SPDX-License-Identifier: GPL-2.0-only
"""Each mistake and each obstacle has its own message, and what is unknown is never 0."""

import os
import re

import pytest

from lab import NOBODY, WORKLOAD, Code, both_engines, machine, paranoia, pick, total, watch

ALERT = 'w = pmu.watch { events = "faults", metrics = "cpu-percent", every = "10ms" }\nw:alert '
no_pmu = pytest.mark.skipif(machine()["hardware"], reason="this machine has a PMU")
unprivileged = pytest.mark.skipif(paranoia() != 2, reason="needs kernel.perf_event_paranoid = 2")


@pytest.mark.parametrize("script, message", [
    ('pmu.watch { evry = "1ms" }', 'unknown key "evry"; did you mean "every"?'),
    ('pmu.wach {}', 'pmulua has no "wach"; did you mean "watch"?'),
    ('pmu.watch { events = "cache-mises" }',
     'unknown event "cache-mises"; did you mean "cache-misses"?'),
    ('pmu.watch { events = pmu.events.cach }', 'did you mean "cache"?'),
    ('pmu.watch { metrics = "ipx" }', 'unknown metric "ipx"; did you mean "ipc"?'),
    ('pmu.watch { per = "proces" }', 'expected "process", "thread", '),
    ('pmu.watch { every = 1 }', '"1ms"'),
    ('pmu.watch { every = "10" }', 'unit'),
    ('pmu.watch { every = "99us" }', 'from "100us" to "1h"'),
    ('pmu.watch { every = "61m" }', 'from "100us" to "1h"'),
    ('pmu.watch { zeros = "yes" }', 'zeros: expected true or false'),
    ('pmu.watch { name = "a b" }', 'letters, digits and "-"'),
    ('pmu.watch { name = "a" } pmu.watch { name = "a" }', 'is named "a" too; rename one'),
    ('pmu.watch { process = {} }', 'the list is empty'),
    ('pmu.watch { process = { nmae = "x" } }', 'did you mean "name"?'),
    ('pmu.watch { process = { user = "no-such-user" } }', 'there is no user "no-such-user"'),
    ('pmu.watch { process = "a\\0b" }', 'NUL'),
    ('pmu.watch { process = "x", command = "y" }', 'make a watch for each'),
    ('pmu.watch { cpus = "3-1" }', 'cpus: '),
    ('pmu.watch { per = "cpu", engine = "task" }', 'needs the cpu engine; leave engine out'),
    ('pmu.watch { events = { "page-faults", page_faults = "cs" } }', 'collide'),
    ('pmu.watch { events = { time = "cs" } }', 'collides with a field that every row has'),
    ('pmu.watch { metrics = { function() end } }', 'a function needs a name'),
    ('pmu.watch { output = "out.csv" }', 'an output such as pmu.csv "out.csv"'),
    ('pmu.watch { output = pmu.csv }', 'pmu.csv'),
    ('pmu.watch { output = pmu.csv() }', 'pmu.csv needs a path'),
    ('pmu.watch { output = pmu.csv { "x", every = "1500ms" } }', 'must be a multiple'),
    ('pmu.watch { output = pmu.csv "x" } pmu.watch { output = pmu.csv "./x" }', 'its own path'),
    ('local t = {} t[1] = t pmu.watch { events = t }', 'deep'),
    ('pmu.watch {', 'expected'),
    ('pmu.watch { every = \u201c1ms\u201d }', 'look for a curly quote'),
    ('error "my own"', 'my own'),
    ('while true do end', 'instructions'),
    ('while true do pcall(function() while true do end end) end', 'instructions'),
])
def test_a_mistake_fails_at_load_with_its_line_and_the_fix(lab, script, message):
    monitor = lab.run("\n\n" + script, status=2)
    assert monitor.stderr.startswith("pmulua: rules.lua:3: ") and message in monitor.stderr
    assert monitor.stdout == "" and monitor.stderr.count("\n") == 1


@pytest.mark.parametrize("keys, message", [
    ('{ metric = "fault", above = "1/s" }', 'did you mean "faults"?'),
    ('{ metric = "faults" }', 'add above or below'),
    ('{ above = 1 }', 'the alert has no metric'),
    ('{ metric = "faults", above = 5 }', 'write a rate such as "5/s", or add window = "10ms"'),
    ('{ metric = "faults", above = "5X/s" }', '5X/s'),
    ('{ metric = "cpu-percent", above = "5/s" }', 'its limit is a plain number'),
    ('{ metric = "faults", above = "1/s", below = "2/s" }', 'make an alert for each'),
    ('{ metric = "faults", budget = 1, absent = "1s" }', 'budget and absent are both given'),
    ('{ metric = "faults", budget = "5M/s" }', 'for a rate, use above'),
    ('{ metric = "cpu-percent", budget = 5 }', 'has no running total'),
    ('{ metric = "faults", budget = 5, window = "1s" }', 'window means nothing beside budget'),
    ('{ absent = "1s", sustained = "1s" }', 'sustained means nothing beside absent'),
    ('{ when = print, clear_at = 1 }', 'clear_at means nothing beside when'),
    ('{ when = true }', 'when: expected a function'),
    ('{ metric = "faults", above = "5/s", clear_at = 4 }', 'both it and above as rates'),
    ('{ metric = "faults", above = "5/s", clear_at = "6/s" }', 'make it lower than above'),
    ('{ metric = "faults", above = "5/s", clear_at = "0/s" }', 'never falls past 0'),
    ('{ metric = "faults", above = 1, window = "15ms" }', 'must be a multiple'),
    ('{ metric = "faults", above = 1, window = "1h" }', 'the limit is 100000 intervals'),
    ('{ metric = "faults", above = "1/s", sustaind = "1s" }', 'did you mean "sustained"?'),
    ('{ metric = "faults", above = "1/s", action = "./page.sh" }', 'pmu.exec { "./page.sh" }'),
    ('{ metric = "faults", above = "1/s", action = pmu.exec {} }', 'pmu.exec needs a program'),
])
def test_a_mistake_in_an_alert(lab, keys, message):
    stderr = lab.run(ALERT + keys, status=2).stderr
    assert stderr.startswith("pmulua: rules.lua:2: ") and message in stderr


@pytest.mark.parametrize("script, message", [
    ("", "declares no watch"),
    ("pmu.watch { output = pmu.csv(arg[0]) }", "write over the script itself"),
    ("local t = {} while true do t[#t + 1] = ('x'):rep(1e6) .. #t end", "memory"),
    ("--" + "x" * (4 << 20), "4 MiB"),
], ids=["empty", "overwrite", "memory", "size"])
def test_a_script_that_is_empty_or_past_a_limit(lab, script, message):
    assert message in lab.run(script, status=2).stderr


@pytest.mark.parametrize("args, message", [
    ([], "no script is given"),
    (["--frobnicate"], "unknown option --frobnicate"),
    (["-d"], "-d needs a value"),
    (["-d", "10", "x.lua"], "unit"),
    (["-p", "one", "x.lua"], "-p: "),
    (["missing.lua"], "missing.lua: No such file or directory"),
    (["."], "Is a directory"),
    (["x.lua", "--"], "no command follows --"),
])
def test_bad_usage(lab, args, message):
    assert message in lab.launch(*args).wait(2).stderr


def test_binary_chunks_and_modules_in_the_working_directory_are_not_loaded(lab):
    lab.write("planted.lua", "print 'planted'")
    monitor = lab.run('assert(not load(string.dump(function() end)))\n'
                      'io.open("chunk.lua", "wb"):write(string.dump(function() end)):close()\n'
                      'require "planted"', status=2)
    assert "rules.lua:3: module 'planted' not found" in monitor.stderr and monitor.stdout == ""
    assert re.search("binary|compiled", lab.launch("chunk.lua").wait(2).stderr)


@pytest.mark.needs("own_processes")
@pytest.mark.parametrize("keys, message", [
    ({"process": 4194304}, "there is no process 4194304; give the pid of a running process"),
    ({"command": "no-such-program"}, 'cannot run "no-such-program": No such file'),
    ({"command": "sleep 1"}, "there is no shell"),
    ({"cpus": 8191}, "CPU 8191 is offline or does not exist"),
    ({"command": "true", "output": Code('{ pmu.csv "out.csv", pmu.csv "no/such.csv" }')},
     "cannot write no/such.csv: No such file or directory; make its folder first"),
])
def test_a_failure_to_start_leaves_old_data_alone(lab, keys, message):
    lab.write("out.csv", "precious\n")
    assert message in lab.run(watch(**keys), status=1).stderr
    assert lab.read("out.csv") == "precious\n"


@both_engines
def test_a_name_that_never_matched_is_told_at_the_end(lab, engine):
    job = lab.worker()
    for name, told in (lab.program(), True), (job.name, False):
        stderr = lab.run(watch(process=name, duration="20ms", engine=engine)).stderr
        assert ("no process that it could count matched" in stderr) == told


@pytest.mark.needs("root")
@pytest.mark.parametrize("per", ["process", "total"])
def test_counters_that_a_setuid_program_stopped_are_unknown(lab, per):
    if os.statvfs(lab.folder).f_flag & os.ST_NOSUID:
        pytest.skip("the temporary folder is mounted nosuid")
    (lab.folder / "private").mkdir(0o700)
    job, program = lab.worker(), lab.copy(WORKLOAD, "private/setuid")
    os.chown(program, NOBODY, NOBODY)
    os.chmod(program, 0o4700)
    monitor = lab.start(watch(process=job.pid, per=per, zeros=True, engine="task"))
    job.begin(f"exec {program} compute 900000000000")
    monitor.says("the kernel has stopped counting setuid")
    monitor.writes(lambda rows: rows and rows[-1]["page-faults"] is None)
    assert monitor.finish()[-1]["page-faults"] is None


@no_pmu
@both_engines
def test_without_a_pmu_hardware_events_are_unknown_in_every_output(lab, engine):
    monitor = lab.run(
        watch(events="page-faults,cycles", engine=engine,
              metrics=["ipc", {"twice": Code("function(s) return s.cycles * 2 end")}],
              output=Code('{ pmu.csv "out.csv", pmu.jsonl "out.jsonl", pmu.table "-" }'),
              on_row=Code("function(s) assert(s.cycles == nil and s.ipc == nil) end")),
        "--", "true")
    warning, watching = monitor.stderr.splitlines()
    assert 'cannot count "cycles", "instructions": ' in warning and "hardware counters" in warning
    assert watching.startswith("pmulua: watching")
    for rows in lab.rows(), pick(lab.lines(), type="row"):
        assert total(rows) > 0 and {row["coverage"] for row in rows} == {1}
        assert {row[key] for row in rows for key in ("cycles", "ipc", "twice")} == {None}
    assert monitor.stdout.splitlines()[1].split()[2:6] == ["-"] * 4


@no_pmu
@pytest.mark.needs("own_processes")
@pytest.mark.parametrize("script, message", [
    (watch(events="cycles"), 'nothing is left to count: cannot count "cycles": '),
    (watch(events="faults,cycles") + 'w:alert { metric = "cycles", above = "1/s" }',
     'the alert "cycles" could never fire: cannot count "cycles": '),
    (watch(metrics="ipc") + 'w:alert { metric = "ipc", below = 1 }', '"ipc" could never fire'),
])
def test_without_a_pmu_a_watch_that_depends_on_it_fails(lab, script, message):
    stderr = lab.run(script, "--", "touch", "ran", status=1).stderr
    assert message in stderr and "hardware counters" in stderr
    assert not (lab.folder / "ran").exists() and not (lab.folder / "out.csv").exists()


@unprivileged
@pytest.mark.needs("root")
def test_an_unprivileged_user_counts_a_launched_command(lab):
    counts = []
    for faults in 1000, 6000:
        monitor = lab.run(watch(events=None), "--", lab.program(), "faults", faults, user=NOBODY)
        rows = lab.rows()
        counts.append(total(rows))
        # The kernel would give a false 0 for these.
        assert {row[key] for row in rows for key in ("context-switches", "cpu-migrations")} == {None}
        assert total(rows, "task-clock") > 0
    assert counts[1] - counts[0] == pytest.approx(5000, abs=10)
    assert monitor.stderr.count("user mode only") == 1
    assert "sysctl kernel.perf_event_paranoid=1" in monitor.stderr


@unprivileged
@pytest.mark.needs("root")
def test_an_unprivileged_user_counts_their_own_processes_by_name(lab):
    mine, theirs = lab.worker(user=NOBODY), lab.worker()
    mine.do("faults 1")
    monitor = lab.start(watch(process=mine.name), user=NOBODY)
    mine.do("faults 123")
    theirs.do("faults 1000")
    rows = monitor.finish()
    assert total(rows) == total(rows, pid=mine.pid) == 123
    assert f"cannot watch {theirs.name} (pid {theirs.pid}): no permission" in monitor.stderr


@unprivileged
@pytest.mark.needs("root")
def test_a_total_of_processes_that_are_all_off_limits_is_unknown(lab):
    theirs = lab.worker()
    lab.run(watch(process=theirs.name, per="total", duration="50ms"), user=NOBODY)
    assert {(row["page-faults"], row["coverage"]) for row in lab.rows()} == {(None, 0)}


@pytest.mark.skipif(paranoia() < 1, reason="this machine lets everyone watch everything")
@pytest.mark.needs("root")
@pytest.mark.parametrize("keys", [{}, {"per": "cpu"}, {"process": "x", "engine": "cpu"},
                                  {"cgroup": "/"}, {"process": 1}])
def test_missing_permission_names_the_remedy(lab, keys):
    stderr = lab.run(watch(**keys), user=NOBODY, status=1).stderr
    assert "no permission" in stderr and "CAP_PERFMON" in stderr
