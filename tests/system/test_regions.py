# SPDX-License-Identifier: GPL-2.0-only
"""pmu.regions, on programs whose page faults are known."""

import os
import re
import socket
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import pytest

from lab import (NOBODY, PMULUA, SOURCE, STAGE, Code, alert, flags, lua, paranoia, parse_csv, pick,
                 total)
from sanitizers import KIND as SANITIZED, MAKEFILE, preload

pytestmark = pytest.mark.needs("own_processes")
# For one thread: calls, total, least, most.
KNOWN = {"outer": (3, 375, 115, 135), "outer/inner": (6, 75, 5, 30)}


def build(folder, compiler, *options):
    subprocess.run([*compiler, "-O2", "-Wall", "-Wextra", "-Werror", "-pthread", "-I", STAGE / "include",
                    "-o", folder / "marked", SOURCE / "tests/tools/marked.c", *options], check=True)
    return str(folder / "marked")


@pytest.fixture(scope="module")
def marked(tmp_path_factory):
    return build(tmp_path_factory.mktemp("marked"), ["cc"])


def regions(*command, **keys):
    keys = {"command": command, "events": "page-faults", "every": "10ms",
            "output": Code('pmu.csv "out.csv"'), **keys}
    return f"w = pmu.regions {lua(keys)}\n"


def summary(rows, **identity):
    rows = [row for row in pick(rows, **identity) if row["calls"]]
    return (total(rows, "calls"), total(rows), min(row["page-faults_min"] for row in rows),
            max(row["page-faults_max"] for row in rows))


def assert_known(rows):
    threads = {row["tid"] for row in rows}
    assert len(threads) == 4 and {row["name"] for row in rows} == set(KNOWN) and "lost" not in flags(rows)
    for tid in threads:
        assert {name: summary(rows, tid=tid, name=name) for name in KNOWN} == KNOWN


def test_nested_regions_in_threads_have_their_counts_however_they_are_folded(lab, marked):
    outputs = Code('{ pmu.csv "out.csv", pmu.csv { "folded.csv", every = "1h" }, pmu.record "run.db" }')
    run = lab.run(regions(marked, "nest", output=outputs, events=["task-clock", "page-faults"])
                  + """pmu.on_exit(function() local all = w:totals()
                                              print(all.page_faults_min, all.page_faults_max) end)""")
    assert run.stdout.split() == ["5", "135"] and run.stderr.count("\n") == 1
    assert len({row["mono_ns"] for row in lab.rows() if row["calls"]}) >= 3
    assert all(0 < row["task-clock_min"] <= row["task-clock_max"] <= row["task-clock"]
               for row in lab.rows() if row["calls"])
    assert all(row["page-faults_min"] is None for row in lab.rows() if not row["calls"])
    assert_known(lab.rows())
    assert_known(lab.rows("folded.csv"))
    for every in [], ["--every", "1h"]:
        assert_known(parse_csv(lab.launch("export", "run.db", *every).wait().stdout))
    again = lab.rules('''pmu.watch { per = "total", every = "1h", output = pmu.csv "again.csv",
                      events = { "calls", "page-faults", "page-faults_min", "page-faults_max" } }''')
    lab.launch("replay", again, "run.db").wait()
    assert summary(lab.rows("again.csv")) == (36, 1800, 5, 135)


def test_a_level_that_is_named_like_an_extreme_is_still_a_level(lab):
    events = dict.fromkeys(["plain", "rss_min", "rss_max"], "proc/rss/")
    keys = {"command": ["sh", "-c", "sleep 0.2 & sleep 0.2; wait"], "per": "process", "events": events,
            "every": "20ms", "output": Code('pmu.record "run.db"')}
    lab.run(f"pmu.watch {lua(keys)}")
    said = lab.launch("report", "run.db").wait().stdout
    assert said.count("its last value") == 3 and "of one call" not in said
    again = {"per": "total", "events": list(events), "every": "40ms", "output": Code('pmu.csv "out.csv"')}
    lab.launch("replay", lab.rules(f"pmu.watch {lua(again)}"), "run.db").wait()
    assert any(row["plain"] for row in lab.rows())
    assert all(row["rss_min"] == row["plain"] == row["rss_max"] for row in lab.rows())


def test_an_extreme_is_still_one_when_it_is_replayed_under_another_name(lab, marked):
    lab.run(regions(marked, "nest", output=Code('pmu.record "run.db"')))
    again = lab.rules('''pmu.watch { per = "total", events = { "calls", low = "page-faults_min" },
                                     output = { pmu.csv "out.csv", pmu.record "again.db" } }''')
    lab.launch("replay", again, "run.db").wait()
    assert all(row["low"] is None for row in lab.rows() if not row["calls"])
    kinds = dict(sqlite3.connect(lab.folder / "again.db").execute("SELECT name, kind FROM columns"))
    assert kinds == {"calls": "count", "low": "least"}
    assert "of one call" in lab.launch("report", "again.db").wait().stdout
    folded = parse_csv(lab.launch("export", "again.db", "--every", "1h").wait().stdout)
    assert min(row["low"] for row in folded if row["calls"]) == 5


def test_cpp_without_privilege_and_behind_a_parent_that_closes_descriptors(lab):
    user = NOBODY if os.geteuid() == 0 and paranoia() <= 2 else None
    program = build(lab.folder, ["g++", "-x", "c++"])
    parent = f"import subprocess; subprocess.run([{program!r}, 'nest'])"
    lab.run(regions(sys.executable, "-c", parent), user=user)
    assert_known(lab.rows())


def test_itt_tasks(lab):
    include = Path(re.search(r"^ITT_INCLUDE = (.*)", MAKEFILE, re.M)[1])
    client = include.parent / "lib/libittnotify.a"
    if not client.exists() or not (STAGE / "libexec/pmulua/pmulua-itt.so").exists():
        pytest.skip("ITT's client library was not found; scripts/test installs it with micromamba")
    program = build(lab.folder, ["cc", "-DWITH_ITT", "-isystem", include], client, "-ldl")
    if SANITIZED:  # its runtime takes page faults of its own
        lab.run(regions("env", f"LD_PRELOAD={preload()}", program, "nest"))
        assert {name: total(lab.rows(), "calls", name=name) for name in KNOWN} == {
            name: 4 * known[0] for name, known in KNOWN.items()}
    else:
        lab.run(regions(program, "nest"))
        assert_known(lab.rows())


@pytest.fixture
def probed(lab):
    if not Path("/sys/bus/event_source/devices/uprobe").exists():
        pytest.skip("this kernel has no uprobes")
    return build(lab.folder, ["cc"], "-O0", "-Wl,-z,now")


@pytest.mark.needs("root", "all_processes")
def test_functions_that_sleep_and_move_have_their_own_threads_counts(lab, probed):
    """They are in a child of the command, and a stranger runs them too."""
    lab.spawn(["sh", "-c", f"while {probed} calls; do :; done"])
    run = lab.run(regions("sh", "-c", f"{probed} calls; :", events=["page-faults", "task-clock", "cs"],
                          functions=[f"{probed}:{name}" for name in ("first", "outer", "inner")]))
    assert_known([row for row in lab.rows() if row["name"] != "first"])
    inner = [row for row in pick(lab.rows(), name="outer/inner") if row["calls"]]
    assert all(row["cs_min"] >= 1 for row in inner)
    assert 0 < min(row["task-clock_min"] for row in inner) < 10_000_000, "sleep is not time on a CPU"
    assert re.search(r"37 calls were probed, which added about [1-9]\d* ns to each", run.stderr)


@pytest.mark.needs("root", "all_processes")
def test_functions_that_recur_or_never_return(lab, probed):
    said = lab.run(regions(probed, "recur", functions=["first", "recur"])).stderr
    assert "never returned: 2\n" in said and "in a thread: 38\n" in said
    rows = [row for row in lab.rows() if row["calls"]]
    assert summary(rows, name="recur") == (2, 146, 6, 140)
    assert summary(rows, name="/".join(["recur"] * 32)) == (1, 78, 78, 78)


def test_functions_that_cannot_be_found(lab, probed):
    lab.write("short", os.fsdecode(Path(probed).read_bytes()[:5000]))
    for function, message in (("nope", "no such function"), ("short:f", "cut short"), ("rules.lua:f", "ELF"),
                              ("_start", "not called"), (["turn", "./marked:twin"], "are one function")):
        assert message in lab.run(regions(probed, functions=function), status=1).stderr
        assert message in lab.launch("check", "rules.lua").wait(1).stderr


@pytest.mark.needs("root", "all_processes")
def test_check_knows_who_may_set_probes(lab, probed):
    rules = lab.rules(regions(probed, functions="first"))
    lab.launch("check", rules).wait()
    assert "they need root" in lab.launch("check", rules, user=NOBODY).wait(1).stderr


def test_an_alert_on_the_most_that_a_call_counted(lab, marked):
    say = Code("function(a) print(a.alert, a.name, a.value) end")
    run = lab.run(regions(marked, "nest", per="name")
                  + alert(name="most", metric="page-faults_max", above=130, window="1s", action=say)
                  + alert(name="least", metric="page-faults_min", below=5, action=say))
    assert run.stdout.split() == ["most", "outer", "135"]
    assert summary(lab.rows(), name="outer") == (12, 1500, 115, 135)


def test_fork_and_exec(lab, marked):
    run = lab.run(regions(marked, "family"))
    brief = pick(lab.rows(), name="brief")
    assert sorted(total(brief, "calls", pid=pid) for pid in {row["pid"] for row in brief}) == [1, 2]
    assert all(row["pid"] == row["tid"] for row in brief) and run.stderr.count("\n") == 1
    assert_known([row for row in lab.rows() if row["name"] != "brief"])


def test_no_call_is_lost_to_a_reading_or_to_the_reuse_of_a_slot(lab, marked):
    lab.run(regions(marked, "busy", per="name", every="1ms"))
    assert summary(lab.rows()) == (201_200, 0, 0, 0)


def test_marks_start_and_stop_it_and_cost_no_fault(lab, marked):
    lab.run(regions(marked, "marks", start={"mark": "go"}, stop={"mark": "halt"}))
    assert summary(lab.rows()) == (1, 7, 7, 7)


def test_a_mark_waits_for_its_answer_through_the_programs_signals(lab, marked):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as run:
        run.bind(str(lab.folder / "control"))
        run.settimeout(30)
        program = lab.spawn([marked, "signals"], env={"PMULUA_CONTROL": str(lab.folder / "control")})
        text, sender = run.recvfrom(200)
        time.sleep(0.02)  # a signal comes each millisecond
        run.sendto(b"1", sender)
        assert text.startswith(b"slow\n") and program.wait() == 0


def test_a_program_that_is_killed_in_a_region_keeps_the_calls_that_ended(lab, marked):
    said = lab.run(regions("sh", "-c", f"{marked} killed; :")).stderr
    assert {row["name"]: row["calls"] for row in lab.rows() if row["calls"]} == {"brief": 1, "open/brief": 1}
    assert "ended before they did: 1\n" in said


def test_misuse_is_counted_and_reported(lab, marked):
    said = lab.run(regions(marked, "misuse")).stderr
    for text in ("no begin in their thread: 1", "32 deep: 3", "256 regions already: 6", "63 bytes: 1",
                 "ended before they did: 1"):
        assert text + "\n" in said
    assert "some calls are left out" in said and "held up" not in said
    assert sum(row["calls"] or 0 for row in lab.rows()) == 256 and "lost" in flags(lab.rows())


def test_rubbish_on_the_board_does_no_harm(lab, marked):
    outputs = Code('{ pmu.csv "out.csv", pmu.record "run.db" }')
    lab.run(regions(marked, "scribble", every="1ms", output=outputs))
    assert lab.rows()
    lab.launch("export", "run.db", "--every", "1h").wait()


def test_unwatched_and_unmarked(lab, marked):
    for variable in {}, {"PMULUA_REGIONS": f"{os.getpid()} 0 1"}:
        subprocess.run([marked, "marks"], env=variable, check=True)
    assert "began no region" in lab.run(regions("true")).stderr
    subprocess.run([PMULUA, "check", "rules.lua"], cwd=lab.folder, check=True, stdout=subprocess.DEVNULL)


def test_the_manuals_example(lab):
    example = re.search(r"```c\n(.*?)```", (SOURCE / "docs/regions.md").read_text(), re.S)[1]
    source = lab.write("app.c", example + "int main(void) { serve(); }")
    subprocess.run(["cc", "-pthread", "-I", STAGE / "include", "-o", lab.folder / "app", source], check=True)
    lab.run(regions("./app"))
    assert {row["name"] for row in lab.rows()} == {"request", "request/parse"}


@pytest.mark.parametrize("script, message", [
    ("pmu.regions {}", "give it command"),
    (regions("true", per="cpu"), 'each "thread" or each "name"'),
    (regions("true", events={"calls": "page-faults"}), "collides"),
    (regions("true", events="proc/rss/"), "read it in a pmu.watch"),
])
def test_refusals(lab, script, message):
    assert message in lab.run(script, status=2).stderr


def test_a_thread_that_cannot_count_flags_every_later_interval(lab, marked):
    run = lab.run(regions(marked, "starved"))
    assert total(lab.rows(), "calls") == 2 and "lost" in lab.rows()[-1]["flags"]
    assert "could not open their counters: 1" in run.stderr
