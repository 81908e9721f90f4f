# SPDX-License-Identifier: GPL-2.0-only
"""pmu.record, as SQLite's own readers see it."""

import contextlib
import os
import signal
import sqlite3
import time
from pathlib import Path

import pytest
from pytest import approx

from collectd import LOAD, Collectd, needs_collectd
from disk import SmallDisk
from lab import PMULUA, WORKLOAD, Code, alert, both_engines, pick, total, watch

pytestmark = pytest.mark.needs("own_processes")
BOTH = Code('{ pmu.record "run.db", pmu.csv "out.csv" }')


def query(path, sql, *values):
    with contextlib.closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as db:
        db.row_factory = sqlite3.Row
        return [dict(row) for row in db.execute(sql, values)]


def value(path, sql):
    return next(iter(query(path, sql)[0].values()))


def faults(path, view="watch_watch1"):
    return value(path, f'SELECT total("page-faults") FROM {view}')


def check_same(stored, written):
    """CSV has six decimals of the time, and nine digits of other fractions."""
    def order(row):
        return row["mono_ns"], str([row.get(key) for key in ("pid", "tid", "name", "cpu")])

    assert len(stored) == len(written) > 0 and list(stored[0]) == list(written[0])
    for ours, theirs in zip(sorted(stored, key=order), sorted(written, key=order)):
        assert set(filter(None, ours.pop("flags").split("|"))) == theirs.pop("flags")
        assert ours.pop("time") == approx(theirs.pop("time"), abs=2e-6)
        assert ours == {key: approx(cell, rel=1e-8) if isinstance(cell, float) else cell
                        for key, cell in theirs.items()}


@both_engines
@pytest.mark.parametrize("per", ["process", "thread", "name", "total"])
def test_the_view_is_the_csv(lab, engine, per):
    job, sleeper = lab.worker(), lab.worker("sleeper")
    monitor = lab.start(watch(
        process=[job.pid, sleeper.pid], engine=engine, per=per, every="1ms", output=BOTH,
        events=["page-faults", "proc/rss/", "cs:u"],
        metrics={1: "cpu-percent", "twice": Code("function(s) return 2 * s.page_faults end")}))
    job.do("faults 3000 + nap 30 + faults 12")
    rows = monitor.finish()
    check_same(query(lab.folder / "run.db", "SELECT * FROM watch_watch1"), rows)
    assert faults(lab.folder / "run.db") == 3012
    assert [path.name for path in lab.folder.glob("run.db*")] == ["run.db"]


def test_everything_else_that_it_holds(lab):
    job, path = lab.worker(), lab.folder / "run.db"
    before = time.time_ns(), time.monotonic_ns()
    monitor = lab.start(
        watch(name="db", process=job.pid, output=[Code('pmu.record "run.db"'), Code('pmu.jsonl "out.jsonl"')])
        + alert(name="busy", above="1k/s", sustained="10ms") + alert(name="all", budget=500)
        + watch(name="DB", process=job.pid, per="total", every="1h", output=Code('pmu.record "./run.db"')))
    job.do("faults 1000 + nap 12 + faults 1000")
    lab.launch("mark", "done, ' \"").wait()
    job.kill()
    monitor.wait()
    watches = query(path, "SELECT * FROM watches")
    assert [(each["name"], each["per"], each["every_ns"]) for each in watches] == [
        ("db", "process", 10_000_000), ("DB", "total", 3600 * 10**9)]
    assert faults(path, "watch_db") == faults(path, watches[1]["view_name"]) >= 2000
    keys = "alert", "state", "mono_ns", "pid", "name", "value", "reason"
    told = [{key: line[key] for key in keys} for line in pick(lab.lines(), type="alert")]
    assert told and query(path, f"SELECT {', '.join(keys)} FROM alerts") == [approx(each) for each in told]
    assert query(path, "SELECT alert, kind, value, is_rate FROM limits") == [
        {"alert": "busy", "kind": "above", "value": 1000, "is_rate": 1},
        {"alert": "all", "kind": "budget", "value": 500, "is_rate": 0}]
    mark, = pick(lab.lines(), type="mark")
    assert query(path, "SELECT name, mono_ns FROM marks") == [{key: mark[key] for key in ("name", "mono_ns")}]
    assert query(path, "SELECT pid, name FROM identities WHERE watch = 1") == [
        {"pid": job.pid, "name": job.name}]
    run, = query(path, "SELECT * FROM runs JOIN clocks ON clocks.run = id JOIN machine ON machine.run = id")
    assert before[0] < run["realtime_ns"] < time.time_ns() and before[1] < run["mono_ns"] < mark["mono_ns"]
    assert (run["complete"], run["kernel"], run["host"]) == (1, os.uname().release, os.uname().nodename)
    assert run["boot_id"] == Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    # The intervals leave no gap, though few of them are stored by themselves.
    spans = query(path, "SELECT mono_ns, duration_ns FROM intervals WHERE watch = 1 AND NOT peek")
    assert all(b["mono_ns"] - b["duration_ns"] == a["mono_ns"] for a, b in zip(spans, spans[1:]))


def test_names_stay_text(lab):
    job, path = lab.worker(), lab.folder / "run.db"
    column = 'x" FROM runs; --'
    monitor = lab.start(watch(process=job.pid, events={column: "page-faults"}, engine="task", per="process",
                              output=BOTH))
    job.do("name \udcff');--\u00e9")
    monitor.writes(lambda rows: job.do("faults 1") == 0 and any("--" in row["name"] for row in rows))
    monitor.stop()
    assert query(path, "SELECT name, name_bytes FROM identities")[-1] == {
        "name": "\\xff');--\u00e9", "name_bytes": b"\xff');--\xc3\xa9"}
    assert total(query(path, "SELECT * FROM watch_watch1"), column) == total(lab.rows(), column) > 0


def test_losses_are_listed(lab):
    job = lab.worker()
    monitor = lab.start(watch(process=job.pid, engine="task", per="total", every="1ms", output=BOTH))
    monitor.pause()
    job.do("nap 20")
    monitor.resume()
    monitor.writes(lambda rows: any(row["duration_ns"] > 20_000_000 for row in rows))
    rows, losses = monitor.finish(), query(lab.folder / "run.db", "SELECT * FROM losses")
    assert {row["flags"] for row in losses} == {"late"}
    assert ({row["mono_ns"] for row in rows if row["duration_ns"] > 20_000_000}
            <= {row["mono_ns"] for row in losses}
            <= {row["mono_ns"] for row in rows if "late" in row["flags"]})


def test_its_own_every_folds_first(lab):
    job = lab.worker()
    monitor = lab.start(watch(process=job.pid, per="total", every="1ms", metrics="cpu-percent", output=Code(
        '{ pmu.record { "run.db", every = "10ms" }, pmu.csv { "out.csv", every = "10ms" } }')))
    job.do("faults 100 + nap 35")
    rows = monitor.finish()
    check_same(query(lab.folder / "run.db", "SELECT * FROM watch_watch1"), rows)
    slots = query(lab.folder / "run.db", "SELECT slot, slots FROM intervals")
    assert all(a["slot"] + a["slots"] == b["slot"] for a, b in zip(slots, slots[1:]))


def test_a_reader_holds_up_nothing_and_sees_one_moment(lab):
    job, path = lab.worker(), lab.folder / "run.db"
    monitor = lab.start(watch(process=job.pid, output=BOTH))
    job.do("faults 100")
    monitor.until(lambda: faults(path) == 100, "the first rows")
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        count = 'SELECT total("page-faults") FROM watch_watch1'
        assert reader.execute(count).fetchone() == (100,)
        job.do("faults 11")
        monitor.until(lambda: faults(path) == 111, "more rows")
        monitor.stop()
        assert reader.execute(count).fetchone() == (100,)
    assert faults(path) == 111 and monitor.stderr.count("\n") == 1


@both_engines
def test_after_sigkill_it_lacks_at_most_a_second(lab, engine):
    """Against the CSV, so that a machine that holds pmulua up does not count against it."""
    job, path = lab.worker(), lab.folder / "run.db"
    monitor = lab.start(watch(process=job.pid, engine=engine, per="total", every="1ms", output=BOTH))
    job.do("faults 100")
    monitor.writes(lambda rows: rows and rows[-1]["mono_ns"] - rows[0]["mono_ns"] > 1.3e9)
    monitor.process.kill()
    monitor.wait(-signal.SIGKILL)
    assert value(path, "PRAGMA integrity_check") == "ok" and value(path, "SELECT complete FROM runs") == 0
    assert faults(path) == 100
    assert lab.rows()[-1]["mono_ns"] - value(path, "SELECT max(mono_ns) FROM watch_watch1") < 1e9


@pytest.fixture
def small_disk(lab):
    """Starts a run, and fills its disk."""
    disk, job = SmallDisk(lab), lab.worker()
    monitor = lab.start(watch(process=job.pid, per="total", every="1ms",
                              output=Code('{ pmu.record "small/run.db", pmu.csv "out.csv" }')),
                        under=disk.under)
    job.do("faults 100")
    monitor.writes(lambda rows: total(rows) == 100 and len(rows) > 600)
    disk.fill()
    monitor.says("until there is room")
    job.do("faults 11")
    return monitor, disk


def test_a_full_disk_is_waited_out(lab, small_disk):
    monitor, disk = small_disk
    disk.make_room()
    rows = monitor.finish()
    check_same(query(disk.copy(), "SELECT * FROM watch_watch1"), rows)


def test_a_disk_that_stays_full_keeps_what_was_written(lab, small_disk):
    monitor, disk = small_disk
    assert "the rest of this output is lost" in monitor.stop(status=1).stderr
    path = disk.copy()
    stored = query(path, "SELECT * FROM watch_watch1")
    assert value(path, "PRAGMA integrity_check") == "ok" and value(path, "SELECT complete FROM runs") == 0
    assert total(stored) == 100
    check_same(stored, lab.rows()[:len(stored)])


def once(lab, keys="", count=10, status=0, **more):
    script = watch(output=Code(f'pmu.record {{ "run.db", {keys} }}'), **more)
    return lab.run(script, "--", WORKLOAD, "faults", count, status=status)


def test_a_recording_is_replaced_unless_it_is_appended_to(lab):
    path = lab.folder / "run.db"
    once(lab, count=10_000)
    once(lab, count=1000)
    assert 1000 < faults(path) < 1500
    once(lab, "append = true", 1000)
    once(lab, "append = true", events="faults")
    assert 2000 < faults(path) < 3000 and value(path, "SELECT count(*) FROM runs") == 3
    assert [row["view_name"] for row in query(path, "SELECT * FROM watches")] == [
        "watch_watch1", "watch_watch1", "watch_watch1_3"]


def spoil(path, sql):
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.executescript(sql)


@pytest.mark.parametrize("kind, message", [
    ("newer", "run.db is a recording of format 2, and this pmulua knows formats up to 1; use a newer"),
    ("database", "run.db is another program's database, not a recording of pmulua; move it away"),
    ("text", "run.db is some other kind of file, not a recording of pmulua; move it away")])
def test_other_files_are_refused_and_left_alone(lab, kind, message):
    path = lab.folder / "run.db"
    if kind == "newer":
        once(lab)
    if kind == "text":
        lab.write("run.db", "notes\n")
    else:
        spoil(path, "PRAGMA user_version = 2; CREATE TABLE theirs (x)")
    before = path.read_bytes()
    for keys in "", "append = true", 'rotate = "1h"':
        assert message in once(lab, keys, status=1).stderr
    assert path.read_bytes() == before and len(list(lab.folder.glob("run*.db*"))) == 1


def test_a_run_that_cannot_start_loses_no_recording(lab):
    once(lab)
    before = (lab.folder / "run.db").read_bytes()
    lab.run(watch(output=Code('{ pmu.record "run.db", pmu.record "new.db", pmu.csv "no/such.csv" }')),
            "--", "true", status=1)
    assert (lab.folder / "run.db").read_bytes() == before and not (lab.folder / "new.db").exists()


def test_two_runs_do_not_share_a_file(lab):
    job = lab.worker()
    monitor = lab.start(watch(process=job.pid, output=BOTH))
    assert "run.db is being written by another run of pmulua" in once(lab, status=1).stderr
    job.do("faults 5")
    monitor.stop()
    assert faults(lab.folder / "run.db") == 5


@pytest.mark.parametrize("script, status, message", [
    (watch(output=Code('pmu.record "-"')), 2, "pmu.record needs a file"),
    (watch(output=Code('pmu.record "/dev/null"')), 1, "it is not a regular file"),
    (watch(output=Code('{ pmu.record "x", pmu.jsonl "x" }')), 2, "give each its own path"),
    (watch() + alert(budget=1, action=Code('pmu.record "x"')), 2, "make it an output of the watch")])
def test_misuse(lab, script, status, message):
    assert message in lab.run(script, "--", "true", status=status).stderr


@pytest.mark.parametrize("name", [":memory:", "file:x?mode=memory"])
def test_no_path_is_special(lab, name):
    lab.run(watch(output=Code(f'pmu.record "{name}"')), "--", "true")
    assert faults((lab.folder / name).rename(lab.folder / "run.db")) > 0


def rows_of(paths):
    return [row for path in paths for row in query(path, "SELECT * FROM watch_watch1")]


def test_rotation_puts_each_row_in_one_whole_file(lab):
    once(lab)
    monitor = lab.start(watch(process=lab.worker().pid, per="total", every="1ms", output=Code(
        '{ pmu.record { "run.db", rotate = "1kB" }, pmu.csv "out.csv" }')))
    monitor.until(lambda: len(list(lab.folder.glob("run-*.db"))) >= 3, "rotations")
    rows = monitor.finish()
    earlier, *pieces = sorted(lab.folder.glob("run-*")) + [lab.folder / "run.db"]
    check_same(rows_of(pieces), rows)
    assert faults(earlier) > 10 and len({value(path, "SELECT mono_ns FROM clocks") for path in pieces}) == 1


def test_a_file_that_is_moved_away_takes_its_rows_along(lab):
    job, path, moved = lab.worker(), lab.folder / "run.db", lab.folder / "moved.db"
    monitor = lab.start(watch(process=job.pid, per="total", output=BOTH))
    monitor.writes(len)
    path.rename(moved)
    monitor.until(path.exists, "a new file")
    job.do("faults 7")
    rows = monitor.finish()
    check_same(rows_of([moved, path]), rows)
    assert faults(path) == 7


def test_stat_records_what_it_prints(lab):
    lab.launch("stat", "-x,", "-o", "perf.csv", "--record", "run.db", "-I", 1, "-e",
               "duration_time,page-faults", "-M", "cpu-percent", WORKLOAD, "faults", 9000).wait()
    printed = [line.split(",")[1] for line in lab.read("perf.csv").splitlines() if ",page-faults," in line]
    rows = query(lab.folder / "run.db", "SELECT * FROM watch_stat")
    assert list(rows[0])[5:] == ["page-faults", "task-clock", "cpu-percent"]
    assert [row["page-faults"] for row in rows] == [int(cell) if cell.isdigit() else 0 for cell in printed]
    assert total(rows) > 9000


def test_stat_records_marks(lab):
    lab.launch("stat", "--record", "run.db", PMULUA, "mark", "here").wait()
    assert value(lab.folder / "run.db", "SELECT name FROM marks") == "here"


@needs_collectd
def test_under_collectd_each_start_adds_a_run(lab):
    job, path = lab.worker(), lab.folder / "run.db"
    for count in 10, 200:
        daemon = Collectd(lab, f'''{LOAD}<Plugin pmulua>\n<Watch "db">\nProcess {job.pid}\nPer "total"
            Events "page-faults"\nEvery "10ms"\nOutput "record" "{path}"\n</Watch>\n</Plugin>\n''')
        job.do(f"faults {count}")
        daemon.stop()
        (lab.folder / "collectd.log").unlink(missing_ok=True)
    assert faults(path, "watch_db") == 210 and value(path, "SELECT sum(complete) FROM runs") == 2
