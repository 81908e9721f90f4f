# SPDX-License-Identifier: GPL-2.0-only
"""`pmulua list`."""

import json
import os
import re
import subprocess

import pytest

import sysfs
from lab import NOBODY, PMULUA, lua, machine, paranoia


def listed(lab, *args, **options):
    entries = json.loads(lab.launch("list", "--json", *args, **options).wait().stdout)
    return {entry["name"]: entry for entry in entries}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    return {**os.environ, **sysfs.intel(tmp_path_factory.mktemp("sys"), type=None).imc(3).power().env}


@pytest.mark.needs("own_processes")
def test_each_verdict_is_that_of_a_script(lab):
    entries = listed(lab, "hardware", "cache", "software", "reading", "pmu", "sched:sched_switch")
    events = [name for name, entry in entries.items() if entry["kind"] not in
              ("set", "metric", "metricgroup") and "?" not in (entry["description"] or "")]
    said = lab.run(f"for _, name in ipairs {lua(events)} do print((pmu.supported(name))) end os.exit(0)")
    assert said.stdout.split() == [lua(entries[name]["supported"]) for name in events]
    assert entries["page-faults"]["supported"] and entries["task-clock"]["unit"] == "ns"
    assert entries["instructions"]["supported"] == machine()["hardware"]
    assert all(bool(entry["problem"]) != entry["supported"] for entry in entries.values())
    assert "L1-dcache-load-misses" in entries and "iTLB-stores" not in entries


@pytest.mark.parametrize("patterns, found, not_found", [
    (["FAULTS"], ["page-faults", "major-faults", "pmu.events.faults"], ["task-clock"]),
    (["cs"], ["context-switches"], ["task-clock"]),
    (["m??or-*"], ["minor-faults", "major-faults"], ["page-faults"]),
    (["inst_retired.*", "mpki"], ["INST_RETIRED.ANY", "mpki"], ["instructions"]),
    (["topdownl1"], ["TopdownL1", "tma_retiring"], ["tma_memory_bound"]),
    (["metric"], ["ipc", "tma_memory_bound"], ["TopdownL1"]),
    (["waited for storage"], ["major-faults"], ["minor-faults"]),
    (["cas_count_read"], ["uncore_imc/cas_count_read/"], ["uncore_imc_0/cas_count_read/"]),
])
def test_what_a_pattern_finds(lab, server, patterns, found, not_found):
    names = set(listed(lab, *patterns, env=server))
    assert names & {*found, *not_found} == set(found)


def test_entries_have_descriptions_and_units(lab, server):
    entries = listed(lab, "MEM_LOAD_RETIRED.L1_MISS", "energy-pkg", "tma_retiring", env=server)
    assert "L1 cache" in entries["MEM_LOAD_RETIRED.L1_MISS"]["description"]
    assert entries["power/energy-pkg/"]["unit"] == "Joules"
    assert entries["tma_retiring"]["unit"] == "%" and "TopdownL1" in entries["tma_retiring"]["groups"]


@pytest.mark.needs("own_processes")
def test_the_text_gives_each_reason_once(lab, server):
    patterns = "page-faults", "MEM_LOAD_RETIRED.L?_MISS", "cpu-percent"
    text = lab.launch("list", *patterns, env=server).wait().stdout
    assert re.search(r"^Software events\n  page-faults +yes +Page faults", text, re.M)
    assert re.search(r"^Metrics\n  cpu-percent +yes", text, re.M)
    assert len(re.findall(r"^  MEM_LOAD_RETIRED.L\d_MISS +no \[1\] +Retired", text, re.M)) == 3
    assert re.search(r"\nWhy not here\n\[1\] .*;.*\n\Z", text)
    assert list(listed(lab, "--countable", "page-faults", "MEM_LOAD_RETIRED.L1_MISS", env=server)) == [
        "page-faults"]


@pytest.mark.needs("own_processes")
def test_a_file_of_ones_own(lab, tmp_path):
    env = {**os.environ, **sysfs.intel(tmp_path, sysfs.UNKNOWN, type=sysfs.SOFTWARE).env}
    lab.write("own.json", json.dumps([
        {"EventName": "MY.FAULTS", "EventCode": "0x2", "BriefDescription": "mine\x1b[2J"},
        {"MetricName": "my_rate", "MetricExpr": "MY.FAULTS / duration_time", "MetricGroup": "MyGroup"}]))
    entries = listed(lab, "--event-file", "own.json", "my*", env=env)
    assert {name: entry["supported"] for name, entry in entries.items()} == {
        "MY.FAULTS": True, "my_rate": True, "MyGroup": True}
    assert "mine\\x1b[2J" in lab.launch("list", "my*", "--event-file", "own.json", env=env).wait().stdout


@pytest.mark.needs("root")
@pytest.mark.skipif(paranoia() != 2, reason="needs a machine that allows only user mode")
def test_the_verdicts_are_this_users(lab):
    entries = listed(lab, "software", user=NOBODY)
    assert entries["page-faults"]["supported"]
    assert "no permission" in entries["context-switches"]["problem"]


@pytest.mark.parametrize("args, status, message", [
    (["zzzzzz"], 1, 'nothing matches "zzzzzz"'),
    (["--jsno"], 2, "unknown option --jsno"),
    (["-x"], 2, "unknown option -x"),
    (["--event-file"], 2, "--event-file needs a value"),
    (["--event-file", "none.json"], 2, "none.json"),
])
def test_mistakes(lab, args, status, message):
    monitor = lab.launch("list", *args).wait(status)
    assert message in monitor.stderr and monitor.stdout == ""


def test_a_reader_that_has_gone_is_no_failure(server):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([PMULUA, "list"], stdout=writer, stderr=subprocess.PIPE, env=server)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")
