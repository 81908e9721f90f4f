# SPDX-License-Identifier: GPL-2.0-only
"""A recording of each format that has been released, which every release must open whole."""

import contextlib
import json
import random
import shutil
import sqlite3
import subprocess

import pytest

from lab import NOBODY, PATIENCE, PMULUA, SOURCE, Code, pick, total, watch

FORMATS = sorted((SOURCE / "tests/fixtures").glob("format-*"))


@pytest.fixture(params=FORMATS, ids=lambda folder: folder.name)
def live(lab, request):
    """Copies the files, and gives the lines that the run wrote as it made the recording."""
    for name in "run.db", "rules.lua", "live.jsonl":
        shutil.copy(request.param / name, lab.folder)
    return lab.lines("live.jsonl")


def check_same(lines, live):
    for kind in "row", "alert", "mark":
        assert pick(lines, type=kind) == pick(live, type=kind) != []


def export(lab, path="run.db", **options):
    said = lab.launch("export", path, "--format", "jsonl", **options).wait().stdout
    return [json.loads(line) for line in said.splitlines()]


@pytest.mark.needs("own_processes")
def test_todays_format_has_one(lab):
    lab.run(watch(output=Code('pmu.record "run.db"')), "--", "true")
    with contextlib.closing(sqlite3.connect(lab.folder / "run.db")) as db:
        version, = db.execute("PRAGMA user_version").fetchone()
    assert [folder.name for folder in FORMATS] == [f"format-{n + 1}" for n in range(version)]


def test_it_exports_what_was_written_live(lab, live):
    check_same(export(lab), live)


def test_it_replays_to_the_same_rows_and_alerts(lab, live):
    (lab.folder / "live.jsonl").unlink()
    lab.launch("replay", "rules.lua", "run.db").wait()
    check_same(lab.lines("live.jsonl"), live)


def test_it_is_reported(lab, live):
    assert f"{total(pick(live, type='row'), watch='all'):,}" in lab.launch("report", "run.db").wait().stdout
    lab.launch("report", "run.db", "-o", "run.html").wait()
    assert "job-a" in lab.read("run.html")


@pytest.mark.needs("own_processes")
def test_it_is_appended_to(lab, live):
    lab.run(watch(name="all", output=Code('pmu.record { "run.db", append = true }')), "--", "true")
    old, new = [], []
    for line in export(lab):
        (new if new or (line["type"] == "start" and old) else old).append(line)
    check_same(old if old[0]["boot_id"] == live[0]["boot_id"] else new, live)
    assert pick(old, type="row") and pick(new, type="row")


@pytest.mark.needs("root")
def test_it_is_read_where_nothing_can_be_written(lab, live):
    """Even in the mode that a killed run leaves it in."""
    (lab.folder / "shelf").mkdir(0o755)
    with contextlib.closing(sqlite3.connect(shutil.move(lab.folder / "run.db", lab.folder / "shelf"))) as db:
        db.execute("PRAGMA journal_mode = WAL")
    check_same(export(lab, "shelf/run.db", user=NOBODY), live)


@pytest.mark.parametrize("command", [["export"], ["report"], ["replay", "rules.lua"]], ids=str)
@pytest.mark.parametrize("sql, message", [
    ("PRAGMA user_version = 2", "is a recording of format 2, and this pmulua knows formats up to 1"),
    ("PRAGMA application_id = 7", "is another program's database"),
    ("UPDATE rows_1 SET raw = '[[99,1,1,1]]'", 'is damaged: a row is there twice, or its "raw" is garbled'),
    ("UPDATE steps SET a = 999", "is damaged: a formula reads a value that is not there"),
    ("DROP TABLE marks", "is damaged: no such table")])
def test_what_cannot_be_read_is_refused(lab, live, command, sql, message):
    with contextlib.closing(sqlite3.connect(lab.folder / "run.db")) as db:
        db.executescript(sql)
    watch_option = ["--watch", "jobs"] * (command == ["export"])
    assert "run.db " + message in lab.launch(*command, "run.db", *watch_option).wait(1).stderr


def test_no_change_of_a_cell_crashes_a_reader(lab, live):
    dice, whole = random.Random(1), (lab.folder / "run.db").read_bytes()
    commands = [["export", "-f", "jsonl"], ["export", "-f", "perfetto", "--every", "20ms"], ["report"],
                ["report", "-o", "run.html"], ["replay", "rules.lua"]]
    statuses = set()
    for turn in range(150):
        (lab.folder / "run.db").write_bytes(whole)
        with contextlib.closing(sqlite3.connect(lab.folder / "run.db", isolation_level=None)) as db:
            db.execute("PRAGMA synchronous = OFF")
            table, = dice.choice(db.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall())
            column = dice.choice(db.execute(f"PRAGMA table_info({table})").fetchall())[1]
            cell = dice.choice(["NULL", "0", "1", "-1", "3", "1000000", str(2**63 - 1), "1e308", "'x'"])
            sql = f'UPDATE OR IGNORE {table} SET "{column}" = {cell}'
            with contextlib.suppress(sqlite3.IntegrityError):
                db.execute(sql)
        done = subprocess.run([PMULUA, *commands[turn % len(commands)], "run.db"], cwd=lab.folder,
                              capture_output=True, timeout=PATIENCE)
        assert done.returncode in (0, 1, 2), (sql, done.args, done.stderr)
        statuses.add(done.returncode)
    assert {0, 1} <= statuses
