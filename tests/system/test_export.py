# SPDX-License-Identifier: GPL-2.0-only
"""pmulua export: the live outputs of the same run are the right answers."""

import collections
import json
import os
import pty
import resource
import select
import signal
import subprocess
import time

import pytest
from pytest import approx

from lab import PATIENCE, Code, alert, both_engines, parse_csv, total, until, watch
from tapes import EXIT, GONE, LOST, MONO, RAN, SECOND, make, row

pytestmark = pytest.mark.needs("own_processes")


def export(lab, *args, status=0, **options):
    return lab.launch("export", *args, **options).wait(status)


def refusal(lab, *args, status=2, **options):
    done = export(lab, *args, status=status, **options)
    assert done.stdout == "" and done.stderr.count("\n") == 1
    return done.stderr


def by_kind(text):
    """A live file has marks as they arrive, and the watches take turns."""
    lines = collections.defaultdict(list)
    for line in text.split("\n")[:-1]:
        lines[json.loads(line)["type"], json.loads(line).get("watch")].append(line)
    return lines


@both_engines
def test_it_writes_what_the_live_outputs_did(lab, engine):
    jobs = [lab.worker(), lab.worker('=",\n\udcff')]
    keys = {"process": [job.pid for job in jobs], "engine": engine, "every": "2ms",
            "events": ["task-clock", "page-faults", "proc/rss/"]}
    outputs = 'pmu.record "run.db", pmu.jsonl "out.jsonl"'
    monitor = lab.start(
        watch(name="each",
              metrics=Code('{ "cpu-percent", third = function(s) return s.page_faults / 3 end }'),
              output=Code(f'{{ {outputs}, pmu.csv "each.csv" }}'), **keys)
        + alert(above="0/s")
        + watch(name="all", per="name", zeros=True, metrics="cpu-percent",
                output=Code(f'{{ {outputs}, pmu.csv {{ "all.csv", every = "14ms" }} }}'), **keys))
    for job in jobs:
        job.do("faults 3000 + nap 20 + faults 500")
        lab.launch("mark", job.pid).wait()
    jobs[0].kill()
    jobs[1].do("faults 100 + nap 30")
    monitor.stop()

    assert export(lab, "run.db", "--watch", "each").stdout == lab.read("each.csv")
    assert total(lab.rows("each.csv")) == 7100
    folded = export(lab, "run.db", "--watch", "all", "--every", "14ms")
    assert (folded.stdout, folded.stderr) == (lab.read("all.csv"), "")
    export(lab, "run.db", "-o", "again.JSONL")
    ours, live = by_kind(lab.read("again.JSONL")), by_kind(lab.read("out.jsonl"))
    (start,), (live_start,) = ours.pop(("start", None)), live.pop(("start", None))
    assert json.loads(start).keys() == json.loads(live_start).keys()
    assert ours == live and len(ours["mark", None]) == 2 and ours["alert", "each"]

    one = export(lab, "run.db", "--watch", "each", "--process", "*job", "--every", "1s")
    rows = parse_csv(one.stdout)
    assert total(rows) == total(rows, pid=jobs[0].pid) == 3500
    assert {r["third"] for r in rows} == {None} and one.stderr.count('"third"') == 1
    assert all(r["cpu-percent"] == approx(100 * r["task-clock"] / r["duration_ns"]) for r in rows)
    assert total(parse_csv(export(lab, "run.db", "--watch=each", "--process", jobs[1].pid).stdout)) == 3600

    assert "--watch each" in refusal(lab, "run.db")
    assert 'did you mean "each"' in refusal(lab, "run.db", "--watch", "eahc")
    assert "such as 4ms" in refusal(lab, "run.db", "-f", "jsonl", "--every", "3ms")


def test_rotated_pieces_are_one_run_in_any_order(lab):
    job = lab.worker()
    monitor = lab.start(watch(process=job.pid, zeros=True, output=Code("""{
        pmu.record { "run.db", rotate = "1kB" }, pmu.csv "out.csv",
        pmu.csv { "slow.csv", every = "1h" } }""")))
    monitor.until(lambda: job.do("faults 10") is not None and len(list(lab.folder.glob("run-*.db"))) >= 2,
                  "two rotations")
    monitor.stop()
    pieces = sorted((path.name for path in lab.folder.glob("run*.db")), reverse=True)
    assert export(lab, *pieces).stdout == lab.read("out.csv")
    assert export(lab, *pieces, "--every", "1h").stdout == lab.read("slow.csv")
    assert export(lab, *pieces, "-f", "jsonl").stdout.count('"start"') == 1
    assert "would count twice" in refusal(lab, *pieces, pieces[-1])


def test_appended_runs(lab):
    for events in ("page-faults", "page-faults", "task-clock"):
        csv = ', pmu.csv { "out.csv", append = true }' * (events == "page-faults")
        lab.run(watch(events=events, output=Code(f'{{ pmu.record {{ "run.db", append = true }}{csv} }}')),
                "--", "true")
    starts = [line for line in map(json.loads, export(lab, "run.db", "-f", "jsonl").stdout.splitlines())
              if line["type"] == "start"]
    assert len(starts) == 3
    assert "other columns" in refusal(lab, "run.db")
    assert export(lab, "run.db", "--to", starts[2]["realtime_ns"]).stdout == lab.read("out.csv")
    assert 'per = "total"' in refusal(lab, "run.db", "--process", "true")


MARKS = [(2.5, "go"), (4.5, "stop"), (6.5, "go"), (8.5, "stop"), (9.5, "5s"), (10.5, "7"), (11.5, "a#2")]
RANGES = [
    ("--from 3s --to 5s", 4, 5), ("--from 0 --to +2500ms", 1, 2), ("--from -2s", 19, 20),
    ("--from -1h --to -19s", 1, 1), ("--from 1767225599.999 --to 1767225601", 10, 11),
    ("--from 1767225600000 --to 1767225602000000000", 11, 12),
    ("--from 2025-12-31T23:59:58Z --to 2026-01-01T05:30:01,5+05:30", 9, 11),
    ("--to 2025-12-31T15:59:52-0800", 1, 2),
    # Local time is an hour ahead.
    ("--from 2026-01-01T00:59:55 --to 01:00", 6, 10), ("--from 23:59:58Z --to 0:00:03Z", 9, 13),
    ("--from go --to stop", 3, 5), ("--from go#2 --to stop", 7, 9), ("--from stop#last", 9, 20),
    ("--from 5s", 6, 20), ("--from mark:5s --to 7", 10, 11), ("--from a#2", 12, 20),
]
BAD_RANGES = [
    ("--from 6s --to 3s", "swap them"), ("--from 3s --to 3s", "widen it"), ("--from 20s", "covers 20.000 s"),
    ("--to 2020-01-01", "leaves nothing"), ("--from 12", "write 12s"), ("--from -3x", "not a duration"),
    ("--from stpo", 'did you mean "stop"'), ("--from go#3", "only 2 marks"),
    ("--from 9s --to go", "comes after --from"), ("--from 2026-02-30", "no such date"),
    ("--from 2026-01-01T9", "write a date as"), ("--to 2026-03-29T02:30", "skipped"),
    ("--to 2026-10-25T02:30", "twice"), ("--to 99999999999999999999999", "too large"),
]


def test_times(lab):
    make(lab, [[row(7, faults=n)] for n in range(1, 21)], MARKS)
    env = {**os.environ, "TZ": "CET-1CEST,M3.5.0,M10.5.0/3"}
    said = {}
    for args, first, last in RANGES:
        done = lab.launch("export", "run.db", *args.split(), env=env).wait()
        assert [r["page-faults"] for r in parse_csv(done.stdout)] == list(range(first, last + 1)), args
        said[args] = done.stderr
    assert '2 marks are named "go"' in said["--from go --to stop"] and "mark:5s" in said["--from 5s"]
    for args, message in BAD_RANGES:
        assert message in refusal(lab, "run.db", *args.split(), env=env), args
    lines = export(lab, "run.db", "--from", "go#1", "--to", "6s", "-f", "jsonl").stdout.splitlines()
    assert [line["name"] for line in map(json.loads, lines) if line["type"] == "mark"] == ["go", "stop"]
    empty = export(lab, "run.db", "--from", "3.1s", "--to", "3.2s")
    assert empty.stdout.count("\n") == 1 and "no interval ends in that range" in empty.stderr
    assert "matches --process" in export(lab, "run.db", "--process", "nobody").stderr


def test_jumps_of_the_clock(lab):
    def faults(*args):
        return [r["page-faults"] for r in parse_csv(export(lab, *args).stdout)]

    for name, hours in (("back.db", -1), ("suspended.db", 1)):
        make(lab, [[row(7, faults=n)] for n in range(1, 7)], name=name,
             sql=f"UPDATE intervals SET unix_ns = unix_ns + {hours * 3600 * SECOND} WHERE id > 3")
        assert faults(name, "--from", "2s", "--to", "-1s") == [3, 4, 5]
    assert faults("suspended.db", "--from", "2026-01-01T00:30Z") == [4, 5, 6]
    # A file far from the range is not read, and so its damage is not met.
    make(lab, [[row(7)]], name="old.db", sql=f"""UPDATE rows_1 SET raw = 'x'; UPDATE clocks SET mono_ns = 5;
                                                 UPDATE intervals SET unix_ns = unix_ns - {600 * SECOND}""")
    assert faults("old.db", "suspended.db", "--from", "-1s") == [6]


def test_perfetto(lab):
    busy = row(7, 'a"\x1b', clock=SECOND // 2, faults=30, rss=4096)
    asleep = row(7, 'a"\x1b', rss=4096, flags=0)
    make(lab, [[busy, row(0, "idle", clock=SECOND // 4)], [asleep], [busy],
               [row(7, 'a"\x1b', clock=SECOND, rss=4096, coverage=0)], [busy], [], [],
               [row(7, 'a"\x1b', faults=5, flags=RAN | EXIT | GONE)], []],
         marks=[(1.5, "<go>")], flags={6: LOST},
         sql=f"""INSERT INTO alerts (watch, alert, state, unix_ns, mono_ns, pid, name, key, per, value)
                 VALUES (1, 'storm', 'firing', 1, {MONO + 3 * SECOND + 1}, 7, 'a', 17, 'process', 30)""")
    export(lab, "run.db", "-o", "trace.json")
    events = json.loads(lab.read("trace.json"))["traceEvents"]
    names = {event["pid"]: event["args"]["name"] for event in events if event["ph"] == "M"}
    tracks = collections.defaultdict(dict)  # as Perfetto names them
    for event in (event for event in events if event["ph"] == "C"):
        (key, value), = event["args"].items()
        tracks[names[event["pid"]], f"{event['name']} {key}"][event["ts"] / 1e6 - MONO / SECOND] = value

    def job(track):
        return tracks['a"\x1b', f"w {track}"]

    assert job("page-faults per second") == {0: 30, 1: 0, 2: 30, 4: 30, 6: 0, 7: 5, 8: 0}
    assert job("page-faults unknown") == {3: 1, 4: 0, 5: 1, 6: 0}
    assert job("task-clock CPUs") == {0: 0.5, 1: 0, 2: 0.5, 3: 1, 4: 0.5, 6: 0}
    assert job("cpu-percent %") == {at: 100 * cpus for at, cpus in job("task-clock CPUs").items()}
    assert {at: level for at, level in job("proc/rss/ bytes").items() if level != 4096} == {7: 0}
    assert tracks["pmulua w", "idle task-clock CPUs"] == {0: 0.25, 1: 0, 6: 0}
    assert tracks["pmulua w", "watch counting"] == {0: 1, 9: 0}
    mark, firing = (event for event in events if event["ph"] == "i")
    assert (mark["name"], mark["s"], mark["ts"]) == ("<go>", "g", 1001.5e6)
    assert (firing["name"], firing["pid"], firing["ts"]) == ("storm firing", 7, 1003e6 + 0.001)
    make(lab, [[row(7, "sh", rss=10)], [row(7, "cc", rss=20)], [], []], name="exec.db")
    for every in ("1s", "2s"):
        trace = json.loads(export(lab, "exec.db", "-f", "perfetto", "--process=sh", "--every", every).stdout)
        assert [e["args"]["bytes"] for e in trace["traceEvents"] if "bytes" in e["args"]] == [10, 0]
    make(lab, [[busy]], name="other.db", sql="UPDATE clocks SET boot_id = 'another', mono_ns = 5")
    assert "another boot" in refusal(lab, "run.db", "other.db", "-f", "perfetto")


def big(lab):
    """More than a pipe holds."""
    return make(lab, [[row(pid, faults=1) for pid in range(1, 101)]] * 100)


def test_bad_usage_and_bad_files(lab):
    make(lab, [[row(7)]])
    lab.write("empty.db", "")
    for args, message in [("", "no recording"), ("run.db -f folded", "samples"), ("run.db -f cvs", '"csv"'),
                          ("run.db -o a.csv.gz", "--format"), ("run.db -xy", "unknown option -x"),
                          ("run.db --to", "--to needs a value"), ("run.db --every 0s", "longer than 0")]:
        assert message in refusal(lab, *args.split()), args
    for path in ("missing.db", "empty.db", "."):
        assert path in refusal(lab, "run.db", path, status=1)
    assert "No such file" in refusal(lab, "run.db", "-o", "nowhere/a.csv", status=1)


def test_no_file_is_lost(lab):
    big(lab)
    make(lab, [[row(7)]] * 3, name="broken.db", sql="UPDATE rows_1 SET raw = 'x' WHERE interval = 3")
    os.link(lab.folder / "run.db", lab.folder / "same.csv")
    old = lab.write("old.csv", "old\n", mode=0o640)
    (lab.folder / "link.csv").symlink_to("old.csv")
    before = (lab.folder / "run.db").read_bytes()

    assert "is the input" in refusal(lab, "run.db", "-o", "same.csv")
    assert "is a recording" in refusal(lab, "-f", "csv", "-o", "run.db", "broken.db")
    with open(lab.folder / "run.db", "ab") as file:
        assert "is the input" in refusal(lab, "run.db", stdout=file)
    assert "damaged" in refusal(lab, "broken.db", "-o", "old.csv", status=1)
    assert "left as it was" in refusal(
        lab, "run.db", "-o", "old.csv", status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)))
    with open("/dev/full", "wb") as full:
        assert "No space left" in refusal(lab, "run.db", status=1, stdout=full)
    assert old.read_text() == "old\n" and (lab.folder / "run.db").read_bytes() == before

    export(lab, "run.db", "-o", "link.csv")
    assert total(lab.rows("old.csv")) == 10_000 and old.stat().st_mode & 0o777 == 0o640
    assert list(lab.folder.glob(".pmulua-*")) == []


def test_an_interrupted_export_leaves_nothing(lab):
    make(lab, [[]], sql=f"""
        WITH RECURSIVE n(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)
        INSERT INTO intervals SELECT i, 1, {MONO} + i * 100000, {MONO} + i * 100000, 100000, i * 100000,
                                     100000, 100000, 0, 0 FROM n""")  # a billion intervals
    ours, theirs = pty.openpty()
    monitor = lab.launch("export", "run.db", "-o", "out.csv", stderr=theirs)
    assert select.select([ours], [], [], PATIENCE)[0] and b"exporting" in os.read(ours, 1000)
    until(lambda: list(lab.folder.glob(".pmulua-*")), "the draft")
    monitor.stop(-signal.SIGINT)
    assert [*lab.folder.glob(".pmulua-*"), *lab.folder.glob("*.csv")] == []
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize("on_terminal", [True, False])
def test_progress_and_a_closed_pipe(lab, on_terminal):
    ours, theirs = pty.openpty() if on_terminal else os.pipe()
    monitor = lab.launch("export", big(lab), stdout=subprocess.PIPE, stderr=theirs)
    monitor.process.stdout.readline()
    time.sleep(0.6)  # makes the job long
    monitor.process.stdout.read(200_000)
    monitor.process.stdout.close()
    monitor.wait()
    os.write(theirs, b"$")
    said = b""
    while not said.endswith(b"$"):
        said += os.read(ours, 1000)
    os.close(ours)
    os.close(theirs)
    line = b""
    for piece in said[:-1].split(b"\r"):
        line = piece + line[len(piece):]
    assert (b"pmulua: exporting, " in said) == on_terminal and line.strip() == b""


def test_files_of_perf_stat_are_read_and_our_own_are_not(lab):
    lab.write("perf.csv", "".join(f"{n / 10:.9f},{n},,page-faults,1000,100.00,,\n" for n in range(1, 7)))
    rows = parse_csv(export(lab, "perf.csv", "--from", "200ms", "--every", "200ms").stdout)
    assert [(r["mono_ns"], r["page-faults"]) for r in rows] == [(0.4 * SECOND, 7), (0.6 * SECOND, 11)]
    assert " 21 " in lab.launch("report", "perf.csv").wait().stdout
    assert "shares none" in refusal(lab, "perf.csv", "perf.csv", "-f", "perfetto")
    with open(lab.folder / "perf.csv") as file:
        assert "is the input" in refusal(lab, "-", "-o", "perf.csv", stdin=file)
    export(lab, make(lab, [[row(7)]] * 2), "-o", "ours.csv")
    assert "which columns may be added up" in refusal(lab, "ours.csv", status=1)
