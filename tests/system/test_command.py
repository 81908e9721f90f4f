# SPDX-License-Identifier: GPL-2.0-only
"""Options, exit statuses and `pmulua check`."""

import json
import re
import subprocess

import pytest

from lab import MS, NOBODY, SOURCE, both_engines, machine, paranoia, total, watch


def check(lab, script, *args, status=0, **options):
    monitor = lab.launch("check", "--json", lab.rules(script), *args, **options).wait(status)
    return json.loads(monitor.stdout)["watches"]


def test_version_and_help(lab):
    version = re.search(r"AC_INIT\(\[pmulua\], \[(.*?)\]", (SOURCE / "configure.ac").read_text())[1]
    assert lab.launch("--version").wait().stdout == f"pmulua {version}\n"
    text = lab.launch("--help").wait().stdout
    assert text.startswith("Usage: pmulua [-p PID,...] [-d DURATION] [-q]")
    lab.write("help.lua", text[text.index("  local pmu"):text.index("Exit status")])
    assert "1 alert" in lab.launch("check", "help.lua").wait().stdout


@pytest.mark.needs("own_processes")
def test_duration_and_quiet(lab):
    job = lab.worker()
    monitor = lab.run(watch(per="total"), before=["-q", "-d", "0.2s", "-p", job.pid])
    assert monitor.stderr == "" and total(lab.rows(), "duration_ns") >= 200 * MS


@pytest.mark.needs("own_processes")
def test_pids_that_no_watch_takes_are_told_of(lab):
    job = lab.worker()
    before = ["-d", "10ms", "-p", job.pid]
    assert "not watched" in lab.run(watch(process=lab.name("other")), before=before).stderr
    assert "not watched" not in lab.run(watch(), before=before).stderr


@pytest.mark.needs("own_processes")
@pytest.mark.parametrize("command, status", [("exit 0", 0), ("exit 42", 42), ("kill -9 $$", 137)])
def test_the_commands_status_is_passed_on(lab, command, status):
    lab.run(watch(), "--", "sh", "-c", command, status=status)
    assert total(lab.rows()) > 0


@pytest.mark.needs("all_processes")
@pytest.mark.parametrize("keys, engine", [
    ({}, "cpu"),
    ({"process": "x"}, "cpu"),
    ({"process": 1}, "task"),
    ({"process": 1, "every": "1ms"}, "task"),
    ({"process": 1, "every": "500us"}, "cpu"),
    ({"process": 1, "per": "thread"}, "cpu"),
    ({"process": {"pid": 1, "children": True}}, "cpu"),
    ({"command": "true"}, "task"),
    ({"command": "true", "per": "process"}, "cpu"),
    ({"command": "true", "cpus": 0}, "cpu"),
    ({"process": "x", "engine": "task"}, "task"),
])
def test_the_rule_that_chooses_the_engine(lab, keys, engine):
    assert check(lab, watch(**keys))[0]["engine"] == engine
    assert re.search(rf"engine +{engine}, because \w", lab.launch("check", "rules.lua").wait().stdout)


@pytest.mark.needs("own_processes")
def test_check_describes_events_and_touches_nothing(lab):
    [described] = check(lab, watch(name="db", events="faults,cs:u,r1a8"), "--", "touch", "ran")
    assert described["name"] == "db"
    keys = "name", "type", "config", "config1", "config2", "supported"
    assert [tuple(event[key] for key in keys) for event in described["events"][:2]] == [
        ("faults", 1, 2, 0, 0, True), ("cs:u", 1, 3, 0, 0, False)]
    raw = described["events"][2]  # a hybrid CPU has one for each kind of core, of that kind's type
    assert [raw[key] for key in keys] == [
        "r1a8", raw["type"] if raw["part"] else 4, 0x1a8, 0, 0, machine()["hardware"]]
    assert not (lab.folder / "ran").exists() and not (lab.folder / "out.csv").exists()


def test_check_reports_even_when_nothing_can_be_counted(lab):
    [described] = check(lab, watch(process="x", events="cs:u"), status=1)
    assert not described["events"][0]["supported"] and described["error"]


@both_engines
@pytest.mark.parametrize("per", ["process", "thread", "total"])
def test_check_predicts_the_descriptors(lab, engine, per):
    job = lab.worker()
    job.do("pool 5")
    script = watch(process=job.pid, events="faults,minor-faults,task-clock", per=per, engine=engine)
    predicted = check(lab, script)[0]["descriptors"]
    folder = f"/proc/{lab.start(script).pid}/fd"
    # Unlike readlink, this bears with a file of /proc that it has just closed again.
    kinds = subprocess.run(["find", folder, "-ignore_readdir_race", "-printf", "%l\\n"],
                           capture_output=True, text=True).stdout.splitlines()
    assert predicted == pytest.approx(sum("perf_event" in k or "pidfd" in k for k in kinds), abs=1)


@pytest.mark.needs("root")
@pytest.mark.skipif(paranoia() < 1, reason="this machine lets everyone watch everything")
def test_check_alone_says_what_this_user_may_do(lab):
    text = lab.launch("check", user=NOBODY).wait().stdout
    assert re.search(r"all processes +no: no permission .*CAP_PERFMON", text)
    assert re.search(r"your processes +" + ("yes" if paranoia() <= 2 else ""), text)
    assert check(lab, watch(process="x"), user=NOBODY,
                 status=int(paranoia() > 2))[0]["engine"] == "task"
