# SPDX-License-Identifier: GPL-2.0-only
"""What `pmulua check` foresees of permissions and series, against what then happens."""

import json
import re

import pytest

from carbon import reserve_port
from collectd import Collectd, needs_collectd
from lab import NOBODY, PATIENCE, SYSCALL, Code, can_count, paranoia, watch

KEYS = {"name": "db", "events": ["faults:u", "proc/rss/", "cs:u"], "output": None,
        "metrics": {1: "cpu-percent", "own": Code("function(s) return s.faults_u end")}}


def check(lab, script, status=0, **options):
    monitor = lab.launch("check", "--json", lab.rules(script), **options).wait(status)
    assert monitor.stderr == "" or status
    return json.loads(monitor.stdout)["watches"][0]


@needs_collectd
@pytest.mark.needs("all_processes")
@pytest.mark.parametrize("per", ["process", "total", "cpu"])
def test_the_series_are_those_of_collectd(lab, per):
    jobs = lab.worker("a.b c"), lab.worker("plain")
    keys = {**KEYS, "events": "faults:u,cs:u"} if per == "cpu" else KEYS
    script = watch(process=lab.name("*"), per=per, zeros=True, **keys)
    foreseen = check(lab, script)["series"]
    assert len(foreseen) >= 7
    daemon = Collectd.with_scripts(lab, script)
    for job in jobs:
        job.do("faults 10")

    def seen():
        return {name.removeprefix("host/") for name in daemon.identifiers() if "pmulua-" in name}

    daemon.until(lambda: seen() >= set(foreseen), "every series")
    assert seen() == set(foreseen)


@pytest.mark.needs("own_processes")
def test_the_series_are_those_of_graphite(lab):
    job = lab.worker("a;b")
    with reserve_port() as server:
        server.settimeout(PATIENCE)
        server.listen()
        output = Code(f'pmu.graphite {{ "127.0.0.1:{server.getsockname()[1]}", host = "a.host" }}')
        script = watch(**{**KEYS, "output": output}, process=job.pid, zeros=True)
        foreseen = check(lab, script)["graphite"]
        assert foreseen[0] in lab.launch("check", "rules.lua").wait().stdout
        lab.run(script, before=["-d", "100ms"])
        with server.accept()[0] as connection, connection.makefile() as file:
            assert {line.split()[0] for line in file} == set(foreseen)


@pytest.mark.needs("own_processes")
@pytest.mark.parametrize("process, subjects", [
    ("not-running", ["not-running"]), ("not-running*", ["SUBJECT"]), (["nix", "nada"], ["nix", "nada"])])
def test_series_that_have_no_process_yet(lab, process, subjects):
    foreseen = check(lab, watch(name="w", process=process))["series"]
    assert [name for name in foreseen if "derive" in name] == [
        f"pmulua-w_{subject}/derive-page-faults" for subject in subjects]


@pytest.mark.needs("root")
@pytest.mark.skipif(paranoia() != 2, reason="needs a machine that allows only user mode")
@pytest.mark.parametrize("keys, needs, permitted, status", [
    ({"events": "proc/rss/"}, "nothing", True, 0),
    ({"command": "true", "events": "faults:u,task-clock"}, "own_processes", True, 0),
    ({"command": "true"}, "kernel_mode", False, 0),
    ({"per": "cpu"}, "all_processes", False, 1),
])
def test_permissions(lab, keys, needs, permitted, status):
    described = check(lab, watch(**keys), status, user=NOBODY)
    assert (described["needs"], described["permitted"]) == (needs, permitted)
    text = lab.launch("check", "rules.lua", user=NOBODY).wait(status).stdout
    assert bool(re.search(r"permission +for .*no permission .*CAP_PERFMON", text)) != permitted
    run = lab.run(watch(**keys), before=["-d", "20ms"], user=NOBODY, status=status)
    assert ("no permission" in run.stderr) != permitted
    assert check(lab, watch(**keys))["permitted"]


@pytest.mark.needs("own_processes")
def test_what_a_script_prints_stays_out_of_the_json(lab):
    monitor = lab.launch("check", "--json", lab.rules('print "hello" ' + watch(process="x"))).wait()
    assert json.loads(monitor.stdout)["watches"] and monitor.stderr == "hello\n"


@pytest.mark.needs("root", "all_processes")
@pytest.mark.parametrize("kind, keys", [("trace", f'event = "{SYSCALL}"'), ("profile", 'event = "cpu-clock"'),
                                        ("regions", 'events = "page-faults"')])
def test_other_kinds_of_watch_name_no_engine(lab, kind, keys):
    if kind == "trace" and not can_count(SYSCALL):
        pytest.skip("this kernel has no tracepoints for system calls")
    script = f'pmu.{kind} {{ name = "w", {keys}, per = "name", command = {{ "true" }} }}'
    foreseen, text = check(lab, script), lab.launch("check", lab.rules(script)).wait(0).stdout
    assert (foreseen["engine"], foreseen["permitted"]) == (kind, True)
    assert foreseen["needs"] != "all_processes"
    assert re.search(f"engine +{kind}, because", text)
    assert bool(foreseen["series"]) == ("series in collectd" in text) == (kind != "regions")
    assert f"watching w ({kind}, every " in lab.run(script).stderr
