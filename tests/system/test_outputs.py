# SPDX-License-Identifier: GPL-2.0-only
"""CSV, JSON Lines and the table."""

import re
import time
from pathlib import Path

import pytest

from lab import MS, Code, both_engines, parse_csv, pick, total, watch

pytestmark = pytest.mark.needs("own_processes")
ALL = Code('{ pmu.csv "out.csv", pmu.jsonl "out.jsonl", pmu.table "out.txt" }')


def test_csv_columns_are_as_written_with_the_keyed_ones_sorted_last(lab):
    lab.run('''pmu.watch {
        per = "process", output = pmu.csv "out.csv",
        events = { "page-faults", z = "minor-faults", a = "major-faults", "software/config=2,config1=0/" },
        metrics = { y = function() return 0.5 end, "cpu-percent", b = function() return -3 end },
    }''', "--", "true")
    header, row = lab.read("out.csv").splitlines()[:2]
    assert header == ('time,mono_ns,duration_ns,coverage,flags,pid,name,page-faults,'
                      '"software/config=2,config1=0/",a,z,task-clock,cpu-percent,b,y')
    assert re.fullmatch(r"\d{10}\.\d{6},\d+,\d+,1,[a-z|]*exit,\d+,true,(\d+),\1,\d+,\d+,\d+,[\d.]+,-3,0\.5",
                        row)


@both_engines
def test_json_lines_hold_the_same_rows_as_csv(lab, engine):
    job = lab.worker()
    began = time.time(), time.monotonic_ns()
    monitor = lab.start(watch(name="db", process=job.pid, metrics="cpu-percent", every="1ms",
                              engine=engine, output=ALL))
    job.do("busy 30")
    rows = monitor.finish()
    start, *lines = lab.lines()
    for line in lines:
        assert (line.pop("type"), line.pop("watch")) == ("row", "db")
        line["flags"] = set(filter(None, line["flags"].split("|")))
    assert lines == rows != []
    assert (start["type"], start["version"]) == ("start", 1)
    assert start["boot_id"] == Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    assert began[0] < start["realtime_ns"] / 1e9 < rows[0]["time"]
    assert began[1] < start["mono_ns"] <= start["boot_ns"] + MS
    assert abs(start["mono_raw_ns"] - time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW)) < 60e9


def test_the_default_is_a_table_that_keeps_out_of_a_commands_output(lab):
    job = lab.worker()
    monitor = lab.start(watch(process=job.pid, output=None, every="1h"))
    job.do("faults 12345")
    heading, row = monitor.stop().stdout.splitlines()
    assert heading.split() == ["time", "pid", "name", "page-faults"]
    assert row.split()[1:] == [str(job.pid), job.name, "12,345"] and len(row) == len(heading)

    monitor = lab.run(watch(output=None), "--", "echo", "its own")
    assert monitor.stdout == "its own\n" and "page-faults" in monitor.stderr


@both_engines
def test_an_output_folds_to_its_own_interval_and_then_computes_metrics(lab, engine):
    job = lab.worker()
    monitor = lab.start(watch(
        process=job.pid, per="total", every="1ms", engine=engine, metrics="cpu-percent",
        output=Code('{ pmu.csv "out.csv", pmu.csv { path = "slow.csv", every = "50ms" } }')))
    job.do("busy 120 + nap 120 + busy 1")
    fine, coarse = monitor.finish(), lab.rows("slow.csv")
    assert len(coarse) * 10 < len(fine)
    for row in coarse:
        inside = [part for part in fine
                  if row["mono_ns"] - row["duration_ns"] < part["mono_ns"] <= row["mono_ns"]]
        assert row["page-faults"] == total(inside)
        assert row["cpu-percent"] == pytest.approx(
            100 * total(inside, "task-clock") / row["duration_ns"], abs=1e-6)
    assert total(coarse) == total(fine) > 0


@pytest.mark.parametrize("name, in_csv, in_json, in_table", [
    (b'a,"b"', 'a,"b"', 'a,"b"', 'a,"b"'),
    (b"=1+1", "'=1+1", "=1+1", "=1+1"),
    (b"\x1b[2J\rx", "\x1b[2J\rx", "\x1b[2J\rx", "\\x1b[2J\\x0dx"),
    (b"\xff\xc3\xa9", "\udcff\xe9", "\\xff\xe9", "\\xff\xe9"),
    (b"$(id)`id`)", "$(id)`id`)", "$(id)`id`)", "$(id)`id`)"),
])
def test_a_hostile_name_stays_text(lab, name, in_csv, in_json, in_table):
    job = lab.worker()
    job.do(b"name " + name)
    monitor = lab.start(watch(process=job.pid, every="1h", output=ALL))
    job.do("faults 7")
    assert [(row["name"], row["page-faults"]) for row in monitor.finish()] == [(in_csv, 7)]
    assert lab.lines()[1]["name"] == in_json
    assert lab.read("out.txt").split("\n")[1].split()[2] == in_table


def test_numbers_do_not_depend_on_the_locale(lab, german):
    metrics = Code("{ a = function() return 3 / 2 end, b = function() return 3 / 2e9 end }")
    lab.run('assert(os.setlocale "" and ("%.1f"):format(1.5) == "1,5")\n'
            + watch(metrics=metrics, every="1.5s", output=ALL), "--", "true", env=german)
    for row in lab.rows()[0], lab.lines()[1]:
        assert (row["a"], row["b"]) == (1.5, 1.5e-9)


def test_a_file_is_replaced_unless_it_is_appended_to(lab):
    appending = Code('pmu.csv { "out.csv", append = true }')
    lab.write("out.csv", "old\n" * 1000)
    lab.run(watch(every="1h"), "--", "true")
    lab.run(watch(every="1h", output=appending), "--", "true")
    assert len(lab.rows()) == 2 and all(row["page-faults"] for row in lab.rows())

    kept = lab.read("out.csv")
    stderr = lab.run(watch(events="minor-faults", output=appending), "--", "true", status=1).stderr
    assert "cannot append to out.csv" in stderr and lab.read("out.csv") == kept


def test_appending_after_a_killed_run_starts_a_new_line(lab):
    lab.write("out.csv", "time,mono_ns,duration_ns,coverage,flags,page-faults\n17")
    lab.run(watch(every="1h", output=Code('pmu.csv { "out.csv", append = true }')), "--", "true")
    assert [line.count(",") for line in lab.read("out.csv").splitlines()] == [5, 0, 5]


def test_watches_share_json_lines(lab):
    output = Code('pmu.jsonl "out.jsonl"')
    lab.run(watch(every="1h", output=output) + watch(every="1h", output=output), "--", "true")
    assert sorted((line["type"], line.get("watch")) for line in lab.lines()) == [
        ("row", "watch1"), ("row", "watch2"), ("start", None)]


def test_rows_reach_a_pipe_while_the_run_goes_on(lab):
    job = lab.worker()
    monitor = lab.start(watch(process=job.pid, output=Code('pmu.csv "-"')))
    job.do("faults 77")
    monitor.until(lambda: total(parse_csv(monitor.stdout)) == 77, "the rows")
    assert pick(parse_csv(monitor.stop().stdout), pid=job.pid)
