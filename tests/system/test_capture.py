# SPDX-License-Identifier: GPL-2.0-only
"""pmu.capture: what an alert saves, and what it leaves out."""

import time

import pytest

from collectd import LOAD, Collectd, needs_collectd
from lab import MS, Code, alert, until, watch
from test_profile import blame, profile, split, waiting
from test_record import query, value

pytestmark = pytest.mark.needs("own_processes")


def capture(keys):
    return alert(above="10k/s", action=Code(f"pmu.capture {{ {keys} }}"))


def go_on(job):
    job.stdin.write(b"\n")
    assert job.stdout.readline() == b"ready\n"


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
    ('"out.csv"', 2, "give each its own path"),
    ('"missing/a.db"', 1, "choose a folder that you can write"),
    ('"."', 1, "it is no file's name"),
])
def test_mistakes(lab, keys, status, message):
    assert message in lab.run(watch() + capture(keys), "--", "true", status=status).stderr
