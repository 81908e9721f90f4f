# SPDX-License-Identifier: GPL-2.0-only
"""pmu.capture: what an alert saves, and what it leaves out."""

import time

import pytest

from collectd import LOAD, Collectd, needs_collectd
from disk import SmallDisk
from lab import MS, Code, alert, total, until, watch
from test_profile import blame, go_on, profile, split, waiting
from test_record import query, value

pytestmark = pytest.mark.needs("own_processes")


def capture(keys, **more):
    return alert(above="10k/s", action=Code(f"pmu.capture {{ {keys} }}"), **more)


def test_each_burst_gets_a_file_with_its_time_and_its_code(lab):
    old = lab.write("burst.db", "an earlier one")
    job = waiting(lab, "faults", 500, "wait", 0, "faults", 20_000, "wait", 0, "faults", 10_000, "wait", 0)
    monitor = lab.start(profile(process=job.pid, output=None, every="50ms")
                        + watch(process=job.pid, every="100ms", zeros=True)
                        + capture('"burst.db", before = "300ms", after = "1s"'))
    go_on(job)
    quiet = time.monotonic_ns()
    monitor.writes(lambda rows: rows and rows[-1]["mono_ns"] > quiet + 400 * MS)
    assert [path.name for path in lab.folder.glob("burst*")] == ["burst.db"]
    go_on(job)
    monitor.says("burst-2.db\n")
    go_on(job)
    until((lab.folder / "burst-3.db").exists, "the second capture")
    assert "burst-3.db\n" in monitor.stop().stderr and monitor.stdout == ""

    first, second = lab.folder / "burst-2.db", lab.folder / "burst-3.db"
    assert split(blame(first)) == [18_000, 2000] and split(blame(second)) == [9000, 1000]
    fired = query(first, "SELECT mono_ns FROM alerts WHERE state = 'firing'")
    rows = query(first, "SELECT * FROM watch_watch2")
    assert sum(row["page-faults"] for row in rows) == pytest.approx(20_000, abs=5)
    for row, edge in (rows[0], fired[0]["mono_ns"] - 300 * MS), (rows[-1], fired[-1]["mono_ns"] + 1000 * MS):
        assert row["mono_ns"] - row["duration_ns"] <= edge <= row["mono_ns"]
    assert value(first, "SELECT complete FROM runs") == 1 and old.read_text() == "an earlier one"
    lab.launch("report", first).wait()
    assert "makes no captures" in lab.launch("replay", lab.rules(
        watch(name="watch2", every=None) + capture('"again.db"')), first).wait().stderr


def test_keep_deletes_only_the_oldest_captures(lab):
    def burst(count):
        job = waiting(lab, "faults", count, "wait", 0)
        monitor = lab.start(profile(process=job.pid, output=None) + watch(process=job.pid)
                            + capture('"burst.db", after = "1h", keep = 2'))
        go_on(job)
        monitor.writes(lambda rows: total(rows) >= count)
        monitor.stop()
        return {path.name for path in lab.folder.glob("burst*")}

    assert burst(1000) == {"burst.db"}
    others = {"burst-02.db", "burst-2.db.saved", "burst-x.db"}
    for name in others:
        lab.copy(lab.folder / "burst.db", name)
    (lab.folder / "burst-2.db").symlink_to("burst-x.db")
    lab.write("burst-8.db", "no recording")
    others |= {"burst-2.db", "burst-8.db"}
    assert burst(2000) == {"burst.db", "burst-9.db"} | others
    assert burst(3000) == {"burst-9.db", "burst-10.db"} | others
    assert burst(4000) == {"burst-10.db", "burst-11.db"} | others
    assert split(blame(lab.folder / "burst-11.db")) == [3600, 400]


def test_a_full_disk_costs_no_earlier_capture_and_leaves_no_empty_one(lab):
    def burst(words):
        before = monitor.stderr.count(words)
        go_on(job)
        done = time.monotonic_ns() + 20 * MS
        monitor.until(lambda: monitor.stderr.count(words) > before, words)
        monitor.writes(lambda rows: rows and rows[-1]["mono_ns"] > done)
        return [path.name for path in disk.folder.glob("burst*")]

    disk, job = SmallDisk(lab), waiting(lab, *["faults", 1000, "wait", 0] * 3)
    monitor = lab.start(profile(process=job.pid, output=None, every="10ms")
                        + watch(process=job.pid, zeros=True)
                        + capture('"small/burst.db", before = "100ms", after = "300ms", keep = 1'),
                        under=disk.under)
    assert burst("captured") == ["burst.db"]
    disk.fill()
    assert burst("cannot save the capture") == ["burst.db"]
    disk.make_room()
    assert burst("captured") == ["burst-2.db"]
    monitor.stop(status=1)
    assert blame(disk.copy("burst-2.db"))["heavy"] > 0


def test_a_disk_that_fills_during_a_capture_leaves_its_start(lab):
    disk, job = SmallDisk(lab), waiting(lab, "faults", 1000, "wait", 0, "faults", 150_000, "wait", 0)
    monitor = lab.start(profile(process=job.pid, output=None) + watch(process=job.pid)
                        + capture('"small/burst.db", after = "1h"', cooldown="1h"), under=disk.under)
    go_on(job)
    until((disk.folder / "burst.db").exists, "the capture")
    go_on(job)
    assert "it has only its start" in monitor.stop(status=1).stderr and "captured" not in monitor.stderr
    path = disk.copy("burst.db")
    assert blame(path)["heavy"] >= 900 and value(path, "SELECT complete FROM runs") == 0
    assert "heavy" in lab.launch("report", path).wait().stdout


@needs_collectd
def test_under_collectd(lab):
    job = waiting(lab, "faults", 5000, "wait", 0)
    script = lab.rules(profile(name="code", process=job.pid, output=None, every="100ms")
                       + watch(name="w", process=job.pid, output=None, every="100ms")
                       + capture(f'"{lab.folder}/burst.db"'))
    daemon = Collectd(lab, f'{LOAD}<Plugin pmulua>\nScript "{lab.folder / script}"\n</Plugin>\n')
    go_on(job)
    until((lab.folder / "burst.db").exists, "the capture")
    daemon.stop()
    assert split(blame(lab.folder / "burst.db")) == [4500, 500]


def test_a_capture_that_cannot_be_saved_fails_the_run(lab):
    (lab.folder / "gone").mkdir()
    job = waiting(lab, "faults", 5000, "wait", 0)
    monitor = lab.start(watch(process=job.pid, every="100ms") + capture('"gone/burst.db"'))
    (lab.folder / "gone").rmdir()
    go_on(job)
    monitor.says("cannot save the capture")
    monitor.stop(status=1)


@pytest.mark.parametrize("keys, status, message", [
    ('before = "1s"', 2, "pmu.capture needs a path"),
    ('"a.db", after = "2h"', 2, 'at most "1h"'),
    ('"a.db", before = 0', 2, "before: expected a duration above 0"),
    ('"a.db", after = "0"', 2, "after: expected a duration above 0"),
    ('"a.db", keep = 0', 2, "keep: expected a whole number from 1"),
    ('"out.csv"', 2, "give each its own path"),
    ('"missing/a.db"', 1, "choose a folder that you can write"),
    ('"."', 1, "it is no file's name"),
])
def test_mistakes(lab, keys, status, message):
    assert message in lab.run(watch() + capture(keys), "--", "true", status=status).stderr
