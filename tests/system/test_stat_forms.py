# SPDX-License-Identifier: GPL-2.0-only
"""What `pmulua stat` and pmu.perf_stat print, line for line beside the real perf."""

import json
import os
import re
import signal
from pathlib import Path

import pytest

import sysfs
from lab import NOBODY, SYSCALL, WORKLOAD, Code, machine, paranoia, until, watch
from statting import counts, fields, needs_perf, ours, perfs, shape

pytestmark = pytest.mark.needs("all_processes")
FORMS = pytest.mark.parametrize("form", [[], ["-x,"], ["-j"]], ids=["text", "csv", "json"])
# No PMU counts the third, and its name is as long as a name that fits.
EVENTS = ["-e", "cpu-clock,page-faults,software/config=999/,duration_time"]
TWICE = ["-I", 20, "--interval-count", 2]


def sleeper(lab, command="work 0"):
    """Stopped, because it still runs for a moment after it has answered."""
    worker = lab.worker()
    worker.do(command)
    worker.process.send_signal(signal.SIGSTOP)
    until(lambda: ") T " in Path(f"/proc/{worker.pid}/stat").read_text(), "a stop")
    return worker


def same(lab, *args, **options):
    runs = [tool(lab, *args, **options) for tool in (ours, perfs)]
    mine, theirs = (run.wait().stderr for run in runs)
    assert shape(mine) == shape(theirs), mine + theirs
    assert mine.strip()
    return mine


@needs_perf
@FORMS
@pytest.mark.parametrize("when", [[], TWICE, [*TWICE, "--summary"]], ids=["once", "twice", "summary"])
@pytest.mark.parametrize("split", ["-a", "-A", "--per-core", "--per-die", "--per-socket", "--per-node"])
def test_cpus(lab, form, when, split):
    same(lab, "-a", split, *form, *EVENTS, *when, *([] if when else ["true"]))


@needs_perf
@FORMS
@pytest.mark.parametrize("args", [[], ["-d"], ["-dd"], ["-ddd"], ["-a"], ["-C", 0], ["-e", "cs", "-d"]],
                         ids=str)
def test_default_events(lab, form, args):
    if machine()["hardware"]:
        pytest.skip("which events get a turn on a PMU differs from run to run")
    same(lab, *form, *args, WORKLOAD, "work", 10)


@needs_perf
@pytest.mark.parametrize("args", [
    ["-x", ";", "-e", "page-faults,page-faults"],
    ["-x", "\\t", "-e", "{task-clock,page-faults},{task-clock,cs}"],
    ["-x,", "-e", "{faults,minor-faults:k}:u,{faults}:k"],
    ["-x,", "--summary", "-e", "faults"],
    ["-x,", "--summary", "--no-csv-summary", "-e", "faults"],
    ["-j", "-e", "faults:u,task-clock,software/config=2,name=cpu/"],
    ["-e", "software/config=2,name=a-name-that-is-longer-than-its-column/,task-clock"],
    ["--event=faults", "--field-separator", ",", "--all-cpus", "--no-aggr"],
    ["--ev", "faults", "--field", ",", "--all-c", "--per-so"],
    ["-aAx,", "-efaults", "--"],
    ["-o", "-", "-e", "faults"],
], ids=" ".join)
def test_spellings(lab, args):
    same(lab, *args, "true")


@needs_perf
@pytest.mark.needs("tracepoints")
def test_a_glob_of_tracepoints(lab):
    assert counts(same(lab, "-x,", "-e", SYSCALL[:-2] + "*", WORKLOAD, "work", 7))[SYSCALL] == [7]


@needs_perf
@FORMS
@pytest.mark.parametrize("when", [["true"], TWICE], ids=["once", "twice"])
@pytest.mark.parametrize("target", [["-p"], ["-t"], ["--per-thread", "-p"], ["-a", "-p"]], ids=" ".join)
def test_a_process_that_sleeps(lab, form, when, target):
    worker = sleeper(lab)
    assert "<not counted>" in same(lab, *target, worker.pid, *form, "-e", "task-clock,faults", *when)


@needs_perf
@FORMS
def test_threads_that_run(lab, form):
    worker = lab.worker()
    worker.begin("busy 60000")
    runs = [tool(lab, "--per-thread", "-p", worker.pid, *form, "-e", "task-clock,faults", "--timeout", 300)
            for tool in (ours, perfs)]
    mine, theirs = (run.wait().stderr for run in runs)
    assert shape(mine) == shape(theirs) and f"{worker.name}-{worker.pid}" in mine


@needs_perf
@FORMS
@pytest.mark.parametrize("split", ["-a", "-A"])
def test_cgroups(lab, form, split):
    path, _ = lab.cgroup("empty")
    same(lab, "-a", split, *form, "-e", "cs,faults,cs", "-G", f"{path},,{path[1:]}", "true")


@needs_perf
def test_the_heading_comes_every_25_intervals(lab):
    lines = same(lab, "-a", "-e", "cs", "-I", 2, "--interval-count", 52).splitlines()
    assert [i for i, line in enumerate(lines) if line[0] == "#"] == [0, 26, 52]


@needs_perf
@pytest.mark.parametrize("form", [[], ["-x,"]], ids=["text", "csv"])
def test_files(lab, form):
    for name, tool in ("mine", ours), ("theirs", perfs):
        lab.write(name, "old\n" * 1000)
        for more in [], ["--append"]:
            assert tool(lab, *form, "-e", "faults", "-o", name, *more, "true").wait().stderr == ""
        with open(lab.folder / name, "a") as file:
            fd = file.fileno()
            tool(lab, *form, "-e", "faults", "--log-fd", fd, "true", pass_fds=[fd]).wait()
    assert shape(lab.read("mine")) == shape(lab.read("theirs"))
    assert lab.read("mine").count("# started on") == 2 and lab.read("mine").count("faults") == 3


@needs_perf
@pytest.mark.needs("root")
@FORMS
def test_names_say_that_only_user_mode_is_counted(lab, form):
    if paranoia() != 2:
        pytest.skip("needs kernel.perf_event_paranoid=2")
    events = "task-clock,faults,minor-faults:u,software/config=2/,software/config=999/,duration_time"
    assert "task-clock:u" in same(lab, *form, "-e", events, "true", user=NOBODY)


def test_only_text_follows_the_locale(lab, german):
    args = "-e", "task-clock,faults", WORKLOAD, "faults", 2000
    text, csv, lines = (ours(lab, *form, *args, env=german).wait().stderr for form in ([], ["-x,"], ["-j"]))
    assert re.search(r"^ {13}2\.\d{3}      faults ", text, re.MULTILINE) and re.search(r"\d,\d\d msec", text)
    assert [len(line) for line in fields(csv)] == [7, 7]
    assert float(json.loads(lines.splitlines()[1])["counter-value"]) > 2000


def test_a_name_stays_one_field(lab):
    worker = sleeper(lab, 'name =a,"b\x1b')
    text, csv, lines = (ours(lab, *form, "--per-thread", "-p", worker.pid, "-e", "cs", "true").wait().stderr
                        for form in ([], ["-x,"], ["-j"]))
    assert f'=a,"b\\x1b-{worker.pid} ' in text
    assert fields(csv) == [
        [f"'=a\\x2c\\x22b\\x1b-{worker.pid}", "<not counted>", "", "cs", "0", "100.00", "", ""]]
    assert json.loads(lines)["thread"] == f'=a,"b\x1b-{worker.pid}'


def test_a_file_of_json_holds_nothing_else(lab):
    ours(lab, "-j", "-o", "out.jsonl", "-e", "faults", "true").wait()
    assert [line["event"] for line in lab.lines()] == ["faults"]


def test_emon(lab):
    run = ours(lab, "--emon", "-e", "cpu-clock,software/config=999/", *TWICE)
    *tables, rest = run.wait().stderr.split("=" * 10 + "\n")
    assert len(tables) == 2 and rest == ""
    for table in tables:
        clock, unknown = fields(table, "\t")
        assert unknown == ["software/config=999/", clock[1], *["N/A"] * os.cpu_count()]
        assert clock[0] == "cpu-clock" and len(clock) == len(unknown) and all(map(str.isdigit, clock[1:]))


@pytest.mark.skipif(not os.path.exists("/sys/bus/event_source/devices/msr/events/tsc"),
                    reason="needs the msr PMU")
def test_emons_ticks_are_the_tscs(lab):
    (_, ticks, *each), = fields(ours(lab, "--emon", "-a", "-e", "msr/tsc/", "sleep", 0.5).wait().stderr, "\t")
    assert [int(count) for count in each] == pytest.approx([int(ticks)] * os.cpu_count(), rel=0.1)


@pytest.mark.needs("two_cpus")
def test_parts_and_places_of_a_made_up_machine(lab):
    """Its boxes are the kernel's software PMU, whose event 0 is a CPU's clock."""
    made = sysfs.Machine(lab.folder / "sys", sockets=2)
    made.boxes("uncore_imc", 2, type=1, events={"ticks": "event=0"})

    def run(*args):
        return fields(ours(lab, "-x,", *args, "true", env={**os.environ, **made.env}).wait().stderr)

    # Like perf, it counts the machine when no event belongs to a task.
    (value, _, name, *_), = run("-e", "ticks")
    assert name == "ticks" and int(value) > 0
    lab.write("own.json", '[{"MetricName": "boxes", "MetricExpr": "ticks / duration_ns"}]')
    (*_, boxes, name), = run("--event-file", "own.json", "-M", "boxes")
    assert name == "boxes" and float(boxes) > 0
    assert [line[2] for line in run("-a", "--no-merge", "-e", "ticks,imc/ticks/")] == [
        "ticks [uncore_imc_0]", "ticks [uncore_imc_1]", "uncore_imc_0/ticks/", "uncore_imc_1/ticks/"]
    assert [line[:2] for line in run("-C0,1", "--per-socket", "-e", "cs")] == [["S0", "1"], ["S1", "1"]]


def test_metrics_go_beside_their_first_input(lab):
    """One that only other CPUs have gets no line."""
    run = ours(lab, "-x,", "-M", "tma_retiring,cpu-percent", WORKLOAD, "work", 100,
               env={**os.environ, "PERF_CPUID": sysfs.UNKNOWN})
    first, second = fields(run.wait().stderr)
    assert (first[2], first[6]) == ("task-clock", "CPUs utilized")
    assert second[:5] == [""] * 5 and second[6].endswith("cpu-percent")
    assert float(second[5]) == pytest.approx(100 * float(first[5]), abs=0.11)


@pytest.mark.parametrize("keys, args", [
    ("", []), ('separator = ";"', ["-x;"]), ('format = "json"', ["-j"]),
    ('format = "csv", per = "core"', ["-x,", "--per-core"]), ('format = "emon"', ["--emon"])], ids=str)
def test_a_script_writes_the_same(lab, keys, args):
    lab.run(watch(per="cpu", events="cpu-clock,faults", every="1h", duration="10ms",
                  output=Code(f'pmu.perf_stat {{ "script", summary = true, {keys} }}')))
    ours(lab, "-aA", *args, "-e", "cpu-clock,faults", "-I", 3600000, "--summary", "-o", "command",
         "true").wait()
    assert shape(lab.read("script")) == shape(lab.read("command")) != []


def test_a_scripts_summary_is_the_sum_of_its_intervals(lab):
    lab.run(watch(command=[str(WORKLOAD), "busy", "50"],
                  output=Code('pmu.perf_stat { "out", format = "csv", summary = true }')))
    *parts, whole = counts(lab.read("out"), 1)["page-faults"]
    assert sum(part for part in parts if part != "<not counted>") == whole > 0


def test_a_script_needs_rows_of_cpus_to_add_up(lab):
    run = lab.run(watch(output=Code('pmu.perf_stat { "out", per = "socket" }')), status=2)
    assert 'give the watch per = "cpu"' in run.stderr


def test_an_event_file_gives_names(lab):
    """Its core PMU is the kernel's software PMU, whose event 2 is a page fault."""
    made = sysfs.intel(lab.folder / "sys", topdown=False, type=1)
    lab.write("mine.json", '[{"EventName": "MY.FAULTS", "EventCode": "0x2"}]')
    run = ours(lab, "-x,", "-e", "my.faults,faults", "--event-file", "mine.json", "true",
               env={**os.environ, **made.env})
    mine, known = counts(run.wait().stderr).values()
    assert mine == known and known[0] > 0
