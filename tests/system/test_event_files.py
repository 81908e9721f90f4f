# SPDX-License-Identifier: GPL-2.0-only
"""Users' JSON files of events, in perf's layout and in Intel's."""

import json
import os

import pytest

import sysfs
import tables
from lab import total, watch
from tables import codes, parts, reason, refusal

MINE = {"EventName": "MY.EVENT", "EventCode": "0x12", "UMask": "0x34"}
# It counts on any machine: config 2 of the software PMU is page-faults.
FAULTS = {"EventName": "MY.FAULTS", "Unit": "software", "ConfigCode": "2"}
# Intel's files spell out every field.
INTEL = {"EventCode": "0x00", "UMask": "0x00", "UMaskExt": "0x00", "Counter": "0,1,2,3", "MSRIndex": "0x00",
         "MSRValue": "0x00", "CounterMask": "0", "Invert": "0", "AnyThread": "0", "EdgeDetect": "0",
         "Equal": "0", "PEBS": "0", "Errata": None, "Filter": "na", "SampleAfterValue": "2000003"}


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    machine = sysfs.intel(tmp_path_factory.mktemp("sysfs"), sockets=2, cores=2).msr()
    machine.pmu("cpu", sysfs.RAW, {"umask": "config:8-15,40-47", "eq": "config:36"})
    machine.boxes("uncore_iio", 1, {**sysfs.X86_FIELDS, "ch_mask": "config:36-47", "fc_mask": "config:48-50"})
    return machine.boxes("uncore_cha", 1).boxes("uncore_qpi", 1, {"event": "config:0-7,21"})


@pytest.fixture
def file(tmp_path):
    def write(content, name="events.json"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return f"@{tmp_path / name}"

    return write


@pytest.mark.parametrize("content", [
    [MINE],
    {"Header": {"Version": "1.0"}, "Events": [{**INTEL, **MINE}]},
    b"\xef\xbb\xbf" + json.dumps([MINE], indent=2).replace("\n", "\r\n").encode(),
    [{**MINE, "EventCode": 18, "UMask": 52.0, "Invert": False, "Notes": {"any": ["thing"]}}],
    [MINE, {**MINE, "EventCode": "18", "BriefDescription": "the same again"}],
    [{"EventName": "MY.EVENT", "eventcode": "0x12", "Umask": "0x34"}],
], ids=["list", "header", "windows", "numbers", "twice", "case"])
def test_layouts(machine, file, content):
    assert codes(machine, "my.event:u", file(content)) == {"cpu": 0x3412}
    assert [event["name"] for event in tables.lines(machine, "--events", file(content)) if event["file"]] == [
        "MY.EVENT"]


@pytest.mark.parametrize("fields, pmu, code", [
    ({"EventCode": "0xB7, 0xBB", "UMask": "0x01,0x02", "MSRIndex": "0x1a6,0x1a7",
      "MSRValue": "0x3FBC000491 "}, "cpu", (0x1b7, 0x3fbc000491)),
    ({"EventCode": "0XCD", "UMask": "1", "MSRIndex": "0x3F6", "MSRValue": "0x4"}, "cpu", (0x1cd, 4)),
    ({"EventCode": "0x0e", "CounterMask": "16", "Invert": "1", "EdgeDetect": "1", "AnyThread": "1"},
     "cpu", 0x10a4000e),
    ({"EventCode": "0xc4", "UMaskExt": "0x01", "Equal": "1"}, "cpu", 0x110000000c4),
    ({"EventName": "INST_RETIRED.ANY", "UMask": "0x01", "Counter": "Fixed counter 0"}, "cpu", 0xc0),
    ({"EventName": "CPU_CLK_UNHALTED.THREAD", "UMask": "0x02", "Counter": "33"}, "cpu", 0x3c),
    ({"UMask": "0x02", "Counter": "Fixed counter 1"}, "cpu", 0x3c),
    ({"Unit": "CHA", "EventCode": "0x35", "UMask": "0x01", "UMaskExt": "0x00C817FE", "CounterMask": "1"},
     "uncore_cha_0", 0xc817fe01000135),
    ({"Unit": "CHA", "EventCode": "0x35", "Filter": "Filter1", "FILTER_VALUE": "0x40433"},
     "uncore_cha_0", (0x35, 0x40433 << 32)),
    ({"Unit": "CHA", "EventCode": "0x35", "Filter": "CHAFilter0[26:17]"}, "uncore_cha_0", 0x35),
    ({"Unit": "CHA", "UMask": "0x01", "Counter": "FIXED"}, "uncore_cha_0", 0xff),
    ({"Unit": "QPI LL", "EventCode": "0x02", "ExtSel": "1"}, "uncore_qpi_0", 0x200002),
    ({"Unit": "IIO", "EventCode": "0x83", "UMask": "0x04", "PortMask": "0x0001", "FCMask": "0x07",
      "UMaskExt": "0x00070010"}, "uncore_iio_0", 0x7001000000483),
])
def test_intels_fields(machine, file, fields, pmu, code):
    entry = {**INTEL, "EventName": "X.Y", **fields}
    assert codes(machine, entry["EventName"], file({"Header": {}, "Events": [entry]})) == {pmu: code}


def test_what_linux_cannot_take_spoils_no_other_event(machine, file):
    path = file([{**MINE, "EventName": "OFFCORE_RESPONSE:request=A:response=B.C"},
                 {**MINE, "EventName": "NEW", "MSRIndex": "0x999", "MSRValue": "1"},
                 {**MINE, "EventName": "WIDE", "EventCode": "0x123"},
                 {**INTEL, "EventName": "UNC_CHA_CLOCKTICKS", "Unit": "CHA", "CounterType": "FREERUN"}])
    assert codes(machine, "OFFCORE_RESPONSE.A.B.C", path) == {"cpu": 0x3412}
    assert "MSR 0x999" in reason(machine, "NEW", path)
    assert "the maximum is 255" in reason(machine, "WIDE", path)
    assert codes(machine, "UNC_CHA_CLOCKTICKS", path) == codes(machine, "UNC_CHA_CLOCKTICKS")


def test_the_last_file_overrides(machine, file):
    first = file([{**MINE, "EventName": "inst_retired.any"}, {**MINE, "EventName": "UNC_CHA_CLOCKTICKS"}])
    second = file([{"EventName": "INST_RETIRED.ANY", "EventCode": "0x55"}], "second.json")
    assert codes(machine, "INST_RETIRED.ANY", first) == {"cpu": 0x3412}
    assert codes(machine, "INST_RETIRED.ANY", first, second) == {"cpu": 0x55}
    assert codes(machine, "UNC_CHA_CLOCKTICKS", first) == {"cpu": 0x3412}
    assert [event["file"] for event in tables.lines(machine, "--events", first, second)
            if event["name"].upper() == "INST_RETIRED.ANY"] == [second[1:]]


def test_kinds_of_core(tmp_path, file):
    hybrid, plain = sysfs.hybrid(tmp_path / "hybrid"), sysfs.intel(tmp_path / "plain")
    entry = {**MINE, "EventName": "INST_RETIRED.ANY"}
    assert codes(hybrid, "MY.EVENT", file([MINE])) == {"cpu_core": 0x3412, "cpu_atom": 0x3412}
    for path in file([{**entry, "Unit": "cpu_atom"}]), file([entry], "alderlake_gracemont_core.json"):
        assert codes(hybrid, "INST_RETIRED.ANY", path) == {"cpu_core": 0xc0, "cpu_atom": 0x3412}
    assert codes(plain, "INST_RETIRED.ANY", path) == {"cpu": 0x3412}
    assert codes(hybrid, "MY.EVENT", file([MINE], "alderlake_goldencove_core.json")) == {"cpu_core": 0x3412}


def test_a_scale_and_a_count_for_each_package(machine, file):
    path = file([{"EventName": "PKG", "Unit": "msr", "EventCode": 4, "PerPkg": "1", "ScaleUnit": "0.5 MiB"}])
    event, = json.loads(tables.run(machine, "PKG", path).stdout)
    assert [event[key] for key in ("class", "cpus", "scale", "unit")] == ["uncore", "0,2", 0.5, "MiB"]


def test_metrics_and_architected_events(tmp_path, file):
    arm = sysfs.arm64(tmp_path / "sys", "0x00000000990f9990")
    path = file([{"ArchStdEvent": "l1d_cache_refill"},
                 {"MetricName": "mine", "MetricExpr": "a / b", "MetricGroup": "G;H", "ScaleUnit": "100%"}])
    assert codes(arm, "L1D_CACHE_REFILL", path) == {"armv8_pmuv3_0": 3}
    assert tables.lines(arm, "--metrics", path) == [{
        "name": "mine", "pmu": None, "expression": "a / b", "groups": "G;H", "scale_unit": "100%",
        "built_in": False}]


@pytest.mark.parametrize("content, message", [
    (b" \n", " is empty"),
    (b'[\n{"EventName": "A",\n}]', ":3: "),
    (b'[{"EventName": "A", "EventName": "B"}]', ":1: duplicate"),
    (b'[{"EventName": "\xae"}]', "save it as UTF-8"),
    (json.dumps([MINE]).encode("utf-16"), "is in UTF-16"),
    (b'[{"MSRValue": 18446744073709551615}]', "in quotes"),
    (b"[" * 100_000, "depth"),
    ([], " has no events"),
    (MINE, " has no events"),
    ({"Header": {}, "Metrics": []}, "Intel's own notation"),
    ([MINE, 7], ": entry 2 has no name"),
    ([{**MINE, "EventName": 7}], ": entry 1 has no name"),
    ([{"ArchStdEvent": "NONE"}], 'ArchStdEvent "NONE" is not known'),
    ([{"EventName": "A", "Code": "1", "UMask": "1"}], 'event "A": it has no EventCode'),
    ([{**MINE, "UMask": "3c"}], 'event "MY.EVENT": UMask is "3c"'),
    ([{**MINE, "UMask": -1}], 'UMask is "-1"'),
    ([{**MINE, "UMask": 1.5}], 'UMask is "1.5"'),
    ([{**MINE, "UMask": [1]}], 'UMask is "[...]"'),
    ([{**MINE, "UMaskExt": "0x100000000000000"}], "at most 56 bits"),
    ([{**MINE, "MSRValue": "0x10000000000000000"}], "at most 64 bits"),
    ([{**MINE, "Filter": "a=b"}], 'Filter is "a=b"'),
    ([{**MINE, "Filter": ",".join(["a=1"] * 40)}], "too many terms"),
    ([{**MINE, "ScaleUnit": "Bytes"}], 'ScaleUnit is "Bytes"'),
    ([{**MINE, "EventName": "A,B"}], "a name has at most"),
    ([{**MINE, "EventName": "cycles"}], "a generic name"),
    ([MINE, {**MINE, "EventName": "my.event", "UMask": "1"}], "is there twice"),
    ([{"MetricName": "m", "MetricExpr": "cs", "ScaleUnit": unit} for unit in ("1%", "100%")], "there twice"),
    ([{"MetricName": "m"}], 'metric "m": it has no formula'),
], ids=lambda value: value if isinstance(value, str) else "")
def test_mistakes(machine, file, content, message):
    path = file(content)
    said = refusal(machine, "task-clock", path)
    assert said.startswith(path[1:]) and message in said and ";" in said


def test_what_is_no_file_and_the_limits(machine, file, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    assert "No such file" in refusal(machine, "cs", f"@{tmp_path}/none")
    assert "not a plain file" in refusal(machine, "cs", f"@{tmp_path}/fifo")
    assert "not a plain file" in refusal(machine, "cs", f"@{tmp_path}")
    assert "larger than 16 MiB" in refusal(machine, "cs", file(b" " * (16 << 20) + b"[]"))
    assert parts(machine, "MY.EVENT", *[file([MINE])] * 32)
    assert "more than 32 files" in refusal(machine, "cs", *[file([MINE])] * 33)


@pytest.mark.needs("own_processes")
def test_a_script_counts_its_own_event_and_metric(lab):
    lab.write("mine.json", json.dumps([FAULTS, {"MetricName": "twice", "MetricExpr": "2 * MY.FAULTS"}]))
    job = lab.worker()
    monitor = lab.start('pmu.load_events "mine.json"\n' + watch(
        process=job.pid, events="my.faults", metrics="twice"))
    job.do("faults 77")
    rows = monitor.finish()
    assert (total(rows, "my.faults"), total(rows, "twice")) == (77, 154)


@pytest.mark.parametrize("line, message", [
    ('pmu.load_events "none.json"', "rules.lua:1: cannot read none.json"),
    ('pmu.load_events "rules.lua"', "rules.lua:1: rules.lua:1: "),
    ('pmu.load_events {"a.json"}', "takes the path of one JSON file"),
])
def test_a_script_with_a_bad_file(lab, line, message):
    assert message in lab.run(line + "\n" + watch(), "--", "true", status=2).stderr
