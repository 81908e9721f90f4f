# SPDX-License-Identifier: GPL-2.0-only
"""Watch and Alert blocks, and notifications, inside the real daemon."""

import re
import subprocess

import pytest

from collectd import LOAD, Collectd, needs_collectd
from lab import NOBODY, PATIENCE, PMULUA, SOURCE, pick, total, watch

pytestmark = [needs_collectd, pytest.mark.needs("own_processes")]


def block(opening, *lines):
    return "\n".join([f"<{opening}>", *lines, f"</{opening.split()[0]}>"])


def counting(name, job, *lines):
    return block(f'Watch "{name}"', f"Process {job.pid}", 'Events "page-faults"', 'Per "total"',
                 'Every "10ms"', *lines)


def alert(name, *lines):
    return block(f'Alert "{name}"', 'Metric "page-faults"', "Above 9", 'Window "1m"', *lines)


def start(lab, *lines, more=""):
    return Collectd(lab, f"{more}\n{LOAD}{block('Plugin pmulua', *lines)}\n")


def errors(daemon):
    return re.findall(r"^\[error\] pmulua: (.*)", daemon.log, re.MULTILINE)


def test_a_block_counts_like_a_script(lab):
    job = lab.worker()
    script = lab.rules(watch(name="lua", process=job.name, metrics="cpu-percent", output=None))
    daemon = start(lab, f'Script "{script}"', block(
        'wAtCh "db"', f'PROCESS "{job.name}"', 'events "page-faults"', 'Metrics "cpu-percent"',
        'Every "1ms"', "maxSERIES 5"))
    job.do("faults 12345")
    for name in "db", "lua":
        daemon.reaches(f"pmulua-{name}_{job.name}/derive-page-faults", 12345)
    daemon.stop()
    names = daemon.identifiers()
    assert ({name for name in names if "pmulua-db_" in name} ==
            {name.replace("-lua_", "-db_") for name in names if "pmulua-lua_" in name})
    assert errors(daemon) == []


def test_process_filters_and_lists(lab):
    jobs = {stem: lab.worker(stem) for stem in ("a", "b", "c", "web1", "web2", "rest")}
    daemon = start(lab, block(
        'Watch "db"', f'Process "{lab.name("a")}" {jobs["b"].pid}', f'Process "{lab.name("c")}"',
        block(f'Process "{lab.name("web*")}"', f'Exclude "{lab.name("web2")}"'),
        'Events "page-faults"', 'Per "total"', 'Every "10ms"'))
    for digit, job in reversed(list(enumerate(jobs.values()))):
        job.do(f"faults {2 ** digit}")
    daemon.reaches("pmulua-db/derive-page-faults", 1 + 2 + 4 + 8)


@pytest.mark.parametrize("case", [str.lower, str.upper])
def test_the_plugins_own_keys_in_any_case(lab, case):
    job = lab.worker()
    lab.write("mine.json", '[{"MetricName": "m", "MetricExpr": "cs"}]')
    script = lab.rules(watch(name="lua", process=job.pid, per="total", output=None))
    text = "\n".join([
        f'Script "{script}"', 'Define "mine" "page-faults"', 'EventList "mine.json"',
        block("Watch", 'Name "db"', f"Process {job.pid}", 'Per "total"', 'Events "mine"', 'Metrics "m"',
              'EventSet "faults"', 'Every "10ms"', 'Output "csv" "out.csv"',
              alert("many", 'Action "jsonl" "out.jsonl"', 'OnClear "jsonl" "out.jsonl"'))])
    daemon = start(lab, re.sub(r"^\W*\w+", lambda key: case(key[0]), text, flags=re.MULTILINE))
    job.do("faults 77")
    for series in "db/derive-mine", "db/derive-minor-faults", "lua/derive-page-faults":
        daemon.reaches(f"pmulua-{series}", 77)
    daemon.stop()
    assert errors(daemon) == [] and total(lab.rows(), "mine") == 77
    assert pick(lab.lines(), type="alert")[0]["alert"] == "many"


def test_aliases_sets_and_defined_names(lab):
    job = lab.worker()
    daemon = start(lab, block(
        'Watch "db"', f"Process {job.pid}", 'Per "total"', 'Every "10ms"', 'Events "my-faults"',
        'EventSet "faults"', block("Events", 'Small_Ones "minor-faults"'),
        block("Metrics", 'Busy "cpu-percent"'), 'Output "csv" "out.csv"'),
        'Define "my-faults" "page-faults"')
    job.do("faults 77")
    for name in "my-faults", "page-faults", "minor-faults", "Small_Ones":
        daemon.reaches(f"pmulua-db/derive-{name}", 77)
    daemon.stop()
    assert list(lab.rows()[0])[5:] == ["my-faults", "page-faults", "minor-faults", "major-faults",
                                       "Small_Ones", "task-clock", "Busy"]


def test_event_lists(lab):
    job = lab.worker()
    events = '[{"EventName": "MY.FAULTS", "Unit": "software", "ConfigCode": "2"}]'
    lab.write("mine.json", events)
    lab.write("open.json", events, mode=0o666)
    script = lab.rules('pmu.load_events "open.json"')
    daemon = start(lab, 'Define "mine" "MY.FAULTS"', f'Script "{script}"', block(
        'Watch "db"', f"Process {job.pid}", 'Per "total"', 'Every "10ms"', 'Events "MY.FAULTS" "mine"'),
        'EventList "mine.json"', 'EventList "open.json"', "EventList 1")
    job.do("faults 77")
    for name in "MY_FAULTS", "mine":
        daemon.reaches(f"pmulua-db/derive-{name}", 77)
    check_complaints(daemon, {
        "rules.lua:1: ": re.compile("open.json is writable by others"),
        "EventList: ": re.compile("/.*/open.json is writable by others"),
        "EventList takes": re.compile(" the path of one JSON file"),
    })


def test_perf_stats_form(lab):
    job = lab.worker()
    daemon = start(lab, counting("db", job, block('Output "perf_stat" "stat.txt"', 'Separator ";"')))
    job.do("faults 500")
    daemon.stop()
    lines = [line.split(";") for line in lab.read("stat.txt").splitlines() if ";page-faults;" in line]
    assert sum(int(line[1]) for line in lines if line[1].isdigit()) == 500


def test_outputs_and_a_file_that_two_sections_share(lab):
    job = lab.worker()
    shared = 'Output "jsonl" "out.jsonl"'
    daemon = start(lab, counting("one", job, shared, block('Output "csv"', 'Path "out.csv"', 'Every "1h"')),
                   "</Plugin>\n<Plugin pmulua>", counting("two", job, shared))
    job.do("faults 500")
    daemon.stop()
    assert [total(lab.lines(), type="row", watch=name) for name in ("one", "two")] == [500, 500]
    assert total(lab.rows()) == 500 and len(lab.rows()) <= 2  # two if the hour has just struck


@pytest.mark.needs("root")
def test_actions(lab):
    job = lab.worker()
    daemon = start(lab, block('Watch "db"', f"Process {job.pid}", 'Every "10ms"', alert(
        "busy", 'Action "log"', 'Action "jsonl" "out.jsonl"',
        'Action "exec" "sh" "-c" "echo $(id -u) $PMULUA_VALUE $0 >paged" 42',
        block('OnClear "exec" "sh" "-c" "echo $(id -u) $PMULUA_STATE >cleared"', 'User "root"'))))
    job.do("faults 10")
    assert daemon.until(lambda: lab.read("paged"), "the action") == f"{NOBODY} 10 42\n"
    job.kill()
    assert daemon.until(lambda: lab.read("cleared"), "the clearing") == "0 cleared\n"
    daemon.stop()
    assert [line["value"] for line in pick(lab.lines(), type="alert")] == [10]
    assert "pmulua: alert busy firing in db" in daemon.log and "Notification" not in daemon.log


def test_a_block_starts_on_a_later_blocks_alert_and_stops_on_a_mark(lab):
    job = lab.worker()
    daemon = start(lab, counting("after", job, block("Start", 'Alert "spent"'),
                                 block("Stop", 'Mark "enough"'), 'Output "csv" "out.csv"'),
                   counting("all", job, block('Alert "spent"', 'Metric "page-faults"', 'Budget "1k"')))
    job.do("faults 1001")
    daemon.until(lambda: daemon.series("pmulua-after/derive-page-faults"), "the start")
    job.do("faults 30")
    daemon.reaches("pmulua-after/derive-page-faults", 30)
    lab.launch("mark", "enough").wait()
    job.do("faults 200")
    daemon.reaches("pmulua-all/derive-page-faults", 1231)
    daemon.stop()
    assert total(lab.rows()) == 30 and errors(daemon) == []


def test_without_a_place_for_marks_only_the_block_that_needs_one_stops(lab):
    lab.write("runtime", "a file, where the folder should be")
    job = lab.worker()
    daemon = start(lab, counting("marked", job, block("Start", 'Mark "go"')), counting("db", job))
    job.do("faults 10")
    daemon.reaches("pmulua-db/derive-page-faults", 10)
    check_complaints(daemon, {'<Watch "marked">: ': re.compile("cannot use .* for marks")})


# A valid value for each key, by its Lua name, or by "TABLE.key" where tables differ.
SAMPLES = {
    "name": '"x"', "process": '"x"', "cgroup": '"/x"', "cpus": '"0"', "per": '"name"',
    "events": '"page-faults"', "metrics": '"cpu-percent"', "every": '"2s"', "duration": '"1h"',
    "zeros": "true", "max_series": "5", "engine": '"cpu"', "output": '"csv" "x.csv"',
    "start": ['Mark "go"'], "stop": ["At 4000000000"], "mark": '"go"', "at": "4000000000",
    "alert": '"known"', "command": '"true"', "signal": '"USR1"',
    "cmdline": '"x*"', "user": '"root"', "pid": "1", "pidfile": '"x.pid"', "exclude": '"y"',
    "children": "true",
    "severity": '"failure"', "metric": '"page-faults"', "above": '"5k/s"', "below": '"5/s"',
    "window": '"2s"', "sustained": '"2s"', "min_coverage": "0.5", "budget": '"5k"',
    "absent": '"5s"', "clear_at": '"1/s"', "cooldown": '"1m"', "action": '"log"',
    "on_clear": '"notify"',
    "path": '"x.out"', "append": "true", "rotate": '"1h"', "keep": "3", "timeout": '"5s"',
    "to": '"/x.pid"', "url": '"http://127.0.0.1:1/"', "retries": "1", "headers": '"A: b" "C: d"',
    "before": '"5s"', "after": '"1s"',
    "mode": '"0660"', "prefix": '"a."', "host": '"h"',
    "format": '"json"', "separator": '";"', "summary": "true", "intervals": "false", "merge": "false",
    "perf_stat.per": '"core"',
}
KINDS = re.findall(r'constructor "(\w+)"', (SOURCE / "scripts/pmulua.lua").read_text())
# For each table: Lua with a place for a key, and the blocks that lead to it.
TABLES = {
    "watch": ("pmu.watch { %s }", []),
    "alert": ("pmu.watch {}:alert { %s }", ["Alert"]),
    "process": ("pmu.watch { process = { %s } }", ["Process"]),
    "start": ("pmu.watch { start = { %s } }", ["Start"]),
    "stop": ("pmu.watch { stop = { %s } }", ["Stop"]),
    **{kind: (f"pmu.watch {{}}:alert {{ action = pmu.{kind} {{ %s }} }}", ["Alert", f'Action "{kind}"'])
       for kind in KINDS},
}


def lua_error(lab, script):
    return subprocess.run([PMULUA, "check", lab.rules(script)], cwd=lab.folder, text=True,
                          capture_output=True, timeout=PATIENCE).stderr


def keys_of(lab, table):
    """As Lua lists them, with whether each is plain data."""
    found = re.search(r'"qqqqqqqq"; the keys are (.*)', lua_error(lab, TABLES[table][0] % "qqqqqqqq = 1"))
    return {key: not re.search(f"{key}: expected a function, not",
                               lua_error(lab, TABLES[table][0] % f"{key} = true"))
            for key in (found[1].split(", ") if found else [])}


def camel(key):
    return key.title().replace("_", "")


def test_every_key_that_is_no_function_can_be_set(lab):
    """
    Each key is followed by one that sorts last and is unknown. Keys are applied in order and the
    first fault is reported, so that complaint shows that the key was taken, and nothing starts.
    """
    tables = {table: keys_of(lab, table) for table in TABLES}
    in_source = {key for path in (SOURCE / "lib/base").glob("spec*.c")
                 for key in re.findall(r'\{"(\w+)", \w*(?:set|add)_\w+,', path.read_text())}
    assert len(in_source) > 30 and in_source <= set().union(*tables.values()), "add its table to TABLES"
    cases = [(table, key) for table, keys in tables.items() for key, is_data in keys.items() if is_data]
    assert [key for _, key in cases if key not in SAMPLES] == [], "add a value to SAMPLES"

    blocks = []
    for table, key in cases:
        sample = SAMPLES.get(f"{table}.{key}", SAMPLES[key])
        for spelling in camel(key), camel(key).upper():
            text = block(spelling, *sample) if isinstance(sample, list) else f"{spelling} {sample}"
            text += "\nZzzzzzzz 1"
            for opening in reversed(TABLES[table][1]):
                text = block(opening, text)
            name = "" if (table, key) == ("watch", "name") else f' "w{len(blocks)}"'
            target = f'Process "{lab.name("none")}"' if "Alert" in TABLES[table][1] else ""
            blocks.append(block(f"Watch{name}", target, text))
    complaints = [line for line in errors(start(lab, *blocks)) if line.startswith("<Watch")]
    assert len(complaints) == len(blocks)
    assert [line for line in complaints if 'unknown key "Zzzzzzzz"' not in line] == []


# What stands in a block named "bad", and the message after its name.
FAULTS = [
    ('Evry "1s"', 'unknown key "Evry"; did you mean "Every"?'),
    ("MaxSeris 1", 'unknown key "MaxSeris"; did you mean "MaxSeries"?'),
    ("Qqqqqq 1", re.compile('unknown key "Qqqqqq"; the keys are Name, (?!.*(OnRow|_)).*MaxSeries')),
    ("maxseries 0", "MaxSeries: expected a whole number from 1 to 1000000, not 0"),
    ("Every 5", 'Every: 5 has no unit; write "5ms" or "5s"'),
    ('Every "1s"\nEVERY "2s"', 'Every: expected a duration such as "10ms", not a block or several values'),
    ('OnRow "f"', 'OnRow: expected a function, which only a Script can give, not "f"'),
    ('Command "true"', re.compile("Command: a daemon launches no commands")),
    ('Events "page-fault"', re.compile('unknown event "page-fault"; did you mean "page-faults"')),
    ('Events "a_b: c = pmu.d"', re.compile('.*"a_b')),
    ('EventSet "cahce"', 'EventSet: there is no set "cahce"; did you mean "cache"?'),
    ('Define "a" "cs"', "Define is for all blocks; move it out of this one"),
    ('EventList "a.json"', "EventList is for all blocks; move it out of this one"),
    ("Process true", 'Process: expected a name, a pid, or a block such as User "www", not a boolean'),
    (block("Process", "CHILDREN true"), "Process: whose children? Add Name, Cmdline, User, Pid or Pidfile"),
    (block("Process", 'Usr "x"'), 'Process: unknown key "Usr"; did you mean "User"?'),
    ('Output "cvs" "x"', re.compile('Output: expected an output such as "csv" "out.csv".*, not "cvs"$')),
    ('Output "out.csv"', 'Output needs its kind first, as in Output "csv" "out.csv"'),
    ('Output "csv"', re.compile('Output: "csv" needs a path, as in "csv" "out.csv"')),
    (block("Output", 'Path "x"'), 'Output needs its kind first, as in Output "csv" "out.csv"'),
    (block('Output "csv" "x"', "Append 1"), 'Output: "csv": Append: expected true or false, not 1'),
    ('Start "go"', 'Start: expected a block with Mark "go", At UNIX_TIME or Alert "NAME", not "go"'),
    (block("Stop", 'Signal "USR1"'), re.compile("Stop: signals belong to the daemon")),
    (block("Start", 'Alert "none"'), re.compile('Start: no other watch has an alert named "none"')),
    ("Process 4194304", re.compile("there is no process 4194304")),
    ('Process "x"\nOutput "csv" "/nowhere/my_file.csv"', re.compile(".* /nowhere/my_file.csv")),
    ('Process "x"\nOutput "csv" "out.csv"', re.compile('"csv" of good writes to out.csv too')),
]


def check_complaints(daemon, expected):
    for label, message in expected.items():
        found = [line.removeprefix(label) for line in errors(daemon) if line.startswith(label)]
        assert len(found) == 1, (label, message, found)
        assert found[0] == message if isinstance(message, str) else message.match(found[0]), found[0]
    assert len(errors(daemon)) == len(expected), daemon.log


def test_a_bad_block_is_named_and_stops_only_itself(lab):
    job = lab.worker()
    daemon = start(lab, counting("good", job, 'Output "csv" "out.csv"'),
                   *(block(f'Watch "bad{i}"', text) for i, (text, _) in enumerate(FAULTS)),
                   block("Watch", "Zeros true"), block('Watch "a b"', "Zeros true"),
                   'Define "cs" "page-faults"', 'Every "1s"', counting("last", job))
    job.do("faults 10")
    for name in "good", "last":
        daemon.reaches(f"pmulua-{name}/derive-page-faults", 10)
    check_complaints(daemon, {
        **{f'<Watch "bad{i}">: ': message for i, (_, message) in enumerate(FAULTS)},
        f"<Watch> number {len(FAULTS) + 2}: ": re.compile('the watch has no name.* as in <Watch "db">'),
        '<Watch "a b">: ': re.compile("Name: expected up to 64 letters"),
        "Define: ": re.compile('cannot define "cs"'),
        'unknown key "Every"': re.compile("; <Plugin pmulua> takes"),
    })
    assert not any("bad" in name for name in daemon.identifiers())


def test_a_bad_alert_spares_its_watch_and_the_other_alerts(lab):
    job = lab.worker()
    daemon = start(lab, counting(
        "db", job, alert("typo", "MinCoverge 1"), block("Alert", 'Metric "page-faults"'),
        block('Alert "rate"', 'Metric "page-faults"', "Above 5"), alert("exec", 'OnClear "exec"'),
        alert("both", "Budget 1"), block('Alert "odd"', 'Absent "1s"', "ClearAt 1"), alert("good")))
    job.do("faults 10")
    daemon.reaches("pmulua-db/derive-page-faults", 10)
    daemon.logs("alert good firing")
    check_complaints(daemon, {f'<Watch "db">: {label}: ': message for label, message in {
        '<Alert "typo">': 'unknown key "MinCoverge"; did you mean "MinCoverage"?',
        "<Alert> number 2": "the alert has no limit; add Above or Below, or Budget or Absent",
        '<Alert "both">': "Above and Budget are both given; make an alert for each",
        '<Alert "odd">': "ClearAt means nothing beside Absent; leave it out",
        '<Alert "rate">': re.compile('Above: a count needs a time; .* or add Window "10ms"'),
        '<Alert "exec">': 'OnClear: "exec" needs a program, as in "exec" "./page.sh"',
    }.items()})


def test_watches_with_one_name_do_not_merge(lab):
    first, second = lab.worker("first"), lab.worker("second")

    def lua(name, pid):
        return watch(name=name, process=pid, per="total", output=None)

    lab.rules(lua("a", first.pid) + lua("free", 4194304), "one.lua")
    lab.rules(lua("a", second.pid) + lua("own", second.pid), "two.lua")
    daemon = start(lab, counting("a", second), 'Script "one.lua"', 'Script "two.lua"',
                   counting("b", first), counting("b", second), counting("free", second))
    second.do("faults 500")
    first.do("faults 10")
    for name, count in {"a": 10, "b": 10, "own": 500, "free": 500}.items():
        daemon.reaches(f"pmulua-{name}/derive-page-faults", count)
        assert max(daemon.series(f"pmulua-{name}/derive-page-faults")) == count
    check_complaints(daemon, {
        "two.lua:1: ": re.compile('the watch at one.lua:1 is named "a" too'),
        '<Watch "a">: ': re.compile('the watch at one.lua:1 is named "a" too'),
        '<Watch "b">: ': re.compile('the watch at <Watch "b"> is named "b" too'),
        "one.lua:2: ": re.compile("free: there is no process"),
    })


def notifications(lab):
    """What each run of the NotificationExec script read: its header lines, in order."""
    return [[tuple(line.split(": ", 1)) for line in path.read_text().split("\n\n")[0].split("\n")]
            for path in lab.folder.glob("notified.*.done")]


@pytest.mark.needs("root")
@pytest.mark.parametrize("severity", ["warning", "failure"])
def test_an_alert_notifies_once_with_its_fields(lab, severity):
    job = lab.worker()
    job.do("name x\x1by")
    script = lab.write("notified", f'#!/bin/sh\ncd {lab.folder}\ncat >notified.$$\n'
                                   'mv notified.$$ notified.$$.done\n', 0o755)
    daemon = start(lab, block('Watch "db"', f"Process {job.pid}", 'Every "10ms"',
                              alert("busy", f'Severity "{severity}"')),
                   more="LoadPlugin exec\n" + block("Plugin exec", f'NotificationExec "nobody" "{script}"'))
    job.do("faults 10")
    [firing] = map(dict, daemon.until(lambda: notifications(lab), "a notification"))
    job.do("faults 10")
    job.kill()
    daemon.until(lambda: len(notifications(lab)) == 2, "the clearing")
    daemon.stop()
    assert re.findall(r"Notification: severity = (\w+)", daemon.log) == [severity.upper(), "OKAY"]

    assert float(firing.pop("time")) == pytest.approx(float(firing.pop("Time")), abs=0.002)
    assert int(firing.pop("mono_ns")) > 0 and firing.pop("PluginInstance").startswith("db_x_y-")
    assert (float(firing.pop("value")), float(firing.pop("limit"))) == (10, 9)
    assert firing == {
        "Severity": severity.upper(), "Host": "host", "Plugin": "pmulua", "Type": "gauge",
        "TypeInstance": "busy", "watch": "db", "alert": "busy", "state": "firing",
        "severity": severity, "pid": str(job.pid), "name": "x\\x1by", "metric": "page-faults"}
    [cleared] = pick(map(dict, notifications(lab)), state="cleared")
    assert (cleared["Severity"], cleared["reason"]) == ("OKAY", "exited")


def test_health_is_the_sum_over_scripts_and_blocks(lab):
    job = lab.worker()
    for name in "one", "two":
        lab.rules(watch(name=name, process=job.pid, output=None) + '''
            w:alert { metric = "page-faults", above = 9, window = "1m",
                      action = { pmu.exec "false", function() error "broken" end } }''', f"{name}.lua")
    daemon = start(lab, 'Script "one.lua"', 'Script "two.lua"',
                   *(counting(name, job, alert("busy", 'Action "exec" "false"')) for name in "abc"))
    job.do("faults 10")
    daemon.reaches("pmulua/derive-failed_actions", 5)
    daemon.reaches("pmulua/derive-script_errors", 2)
