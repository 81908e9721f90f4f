# SPDX-License-Identifier: GPL-2.0-only
"""pmu.profile, as SQLite's readers and binutils see its recordings."""

import collections
import contextlib
import functools
import os
import re
import resource
import shutil
import sqlite3
import subprocess
import time
from pathlib import Path

import pytest
from pytest import approx

from disk import SmallDisk
from lab import BUILD, NOBODY, SOURCE, Code, flags, lua, paranoia, total, watch
from test_parts import env  # noqa: F401
from test_record import query, value

pytestmark = pytest.mark.needs("own_processes")
CULPRIT = BUILD / "tests/bin/culprit"
RECORD = Code('pmu.record "run.db"')
BOTH = [RECORD, Code('pmu.csv "out.csv"')]
either_user = pytest.mark.parametrize("user", [None, pytest.param(NOBODY, marks=[
    pytest.mark.needs("root"), pytest.mark.skipif(paranoia() > 2, reason="users may count nothing")])])


def profile(**keys):
    keys = {"event": "page-faults", "output": RECORD, **keys}
    return f"p = pmu.profile {lua({k: v for k, v in keys.items() if v is not None})}\n"


@functools.cache
def functions():
    """By their offsets in the file."""
    listing = subprocess.check_output(["objdump", "-dF", CULPRIT], text=True)
    return sorted((int(offset, 16), name) for name, offset in
                  re.findall(r"^\w+ <([^.>]*).*> \(File Offset: (\w+)\):$", listing, re.M))


def build_id(path):
    return re.search(r"Build ID: (\w+)", subprocess.check_output(["readelf", "-n", path], text=True))[1]


def name_of(frame):
    if not frame["module"].endswith("culprit"):
        return frame["symbol"] or frame["module"]
    return [name for offset, name in functions() if offset <= frame["offset"]][-1]


def blame(*paths, what="sum(weight)"):
    found = collections.Counter()
    for path in paths:
        for row in query(path, f"SELECT module, offset, symbol, {what} AS n FROM profile GROUP BY frame"):
            found[name_of(row)] += row["n"]
    return found


def stacks(path):
    frames = {row["id"]: row for row in query(
        path, "SELECT f.id, caller, path AS module, offset, symbol FROM frames f "
              "JOIN modules m ON m.id = module")}

    def unwind(frame):
        return (*unwind(frames[frame]["caller"]), name_of(frames[frame])) if frame else ()

    return collections.Counter(unwind(row["frame"]) for row in query(path, "SELECT frame FROM samples"))


def split(found):
    """The first call of a function may fault in its code or its stack."""
    return approx([found["heavy"], found["light"]], abs=3)


def go_on(job):
    job.stdin.write(b"\n")
    assert job.stdout.readline() == b"ready\n"


def waiting(lab, *commands, **options):
    job = lab.spawn([lab.copy(CULPRIT, lab.name("culprit")), "wait", "0", *map(str, commands)], bufsize=0,
                    stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)
    assert job.stdout.readline() == b"ready\n"
    return job


@either_user
def test_a_command_and_its_child(lab, user):
    path, program = lab.folder / "run.db", lab.copy(CULPRIT, "culprit")
    lab.run(profile(stacks=True, output=BOTH) + watch(output=RECORD),
            "--", program, "faults", 1000, "fork", 0, "faults", 2000, user=user)
    found = blame(path)
    assert split(found) == [2700, 300]
    assert sum(found.values()) == total(lab.rows()) and not query(path, "SELECT * FROM gaps")
    assert value(path, 'SELECT sum("page-faults") FROM watch_watch2') == approx(total(lab.rows()), abs=20)
    assert sum(n for stack, n in stacks(path).items() if stack[-3:] == ("main", "both", "heavy")) >= 2700
    assert value(path, "SELECT count(*) FROM frames") < 1000
    assert value(path, "SELECT count(DISTINCT pid) FROM profile WHERE process = 'culprit'") == 2
    modules = query(path, "SELECT path, build_id FROM modules WHERE kind = 'file'")
    assert any("libc" in module["path"] for module in modules)
    for module in modules:
        assert module["build_id"] == build_id(module["path"])


@either_user
def test_a_process_that_was_there_and_is_gone_before_its_samples_are_read(lab, user):
    job = waiting(lab, "faults", 200, user=user)
    monitor = lab.start(profile(process=lab.name("culprit")), user=user)
    monitor.pause()
    job.communicate(b"\n")
    monitor.resume()
    monitor.stop()
    assert split(blame(lab.folder / "run.db")) == [180, 20]
    stored = value(lab.folder / "run.db", "SELECT build_id FROM modules WHERE path LIKE '%culprit'")
    assert stored == build_id(CULPRIT)


@either_user
@pytest.mark.parametrize("wrapped", [False, True])
def test_a_program_that_starts_later(lab, user, wrapped):
    def start():
        return lab.spawn(["sh", "-c", 'read line && exec "$@"', "sh", lab.copy(CULPRIT, lab.name("culprit")),
                          *"faults 100 wait 0".split() * 6000], user=user, bufsize=0,
                         stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    shell = wrapped and start()
    monitor = lab.start(profile(process=lab.name("culprit"), every="10ms", output=BOTH), user=user)
    job = shell or start()
    monitor.until(lambda: go_on(job) or total(lab.rows()) >= 200, "its first samples")
    monitor.stop()
    assert blame(lab.folder / "run.db")["heavy"] >= 90


def test_a_period_that_is_given_is_kept(lab):
    lab.run(profile(period=7), "--", CULPRIT, "faults", 7000)
    assert value(lab.folder / "run.db", "SELECT group_concat(DISTINCT weight) FROM samples") == "7"
    assert blame(lab.folder / "run.db", what="count(*)")["heavy"] == approx(900, abs=30)


@either_user
def test_a_loop_as_long_as_a_round_period(lab, user):
    """A period of 1 ms would stay at one place in it. So would 1,000,003 ns, for this long."""
    lab.run(profile(event="cpu-clock"), "--", lab.copy(CULPRIT, "culprit"), "rhythm", 1000, user=user)
    found = blame(lab.folder / "run.db", what="count(*)")
    count = found["heavy"] + found["light"]
    assert count > 200 and found["light"] / count == approx(0.1, abs=4 * (0.09 / count) ** 0.5)
    (stored,) = query(lab.folder / "run.db", "SELECT * FROM profiles")
    assert 800_000 <= stored["period"] <= 1_200_000 and stored["skid"] == "timer"


@pytest.mark.skipif(not {0, 1} <= os.sched_getaffinity(0), reason="needs CPUs 0 and 1")
@pytest.mark.parametrize("keys, small, asked, obtained", [
    (dict(event="cpu_core/cycles/"), 0, 3, 2),
    (dict(event="cycles"), 1, 3, 1),
    (dict(event="cycles:pp"), 0, 2, 0),
    (dict(event="cycles", precise=1), 3, 1, 1),
])
def test_the_precise_level_falls_to_what_cores_take(lab, env, keys, small, asked, obtained):  # noqa: F811
    log = lab.run(profile(**keys), "--", "taskset", "-c", 0, CULPRIT, "rhythm", 100,
                  env={**env, "PRETEND_PRECISE": str(small)}).stderr
    assert f"at precise level {obtained} of {asked} asked for" in log
    assert ("some instructions late" in log) == (obtained < 2)
    assert blame(lab.folder / "run.db")["heavy"] > 0
    text = lab.launch("report", "run.db").wait().stdout
    assert f"Precise level {obtained}" + (f" ({asked} was asked for)." if asked > obtained else ".") in text


@pytest.mark.needs("root", "all_processes")
def test_throttling_is_marked(lab):
    """A tick's worth of running overflows this period thousands of times at once."""
    log = lab.run(profile(event="sched:sched_stat_runtime", period=101, output=BOTH),
                  "--", CULPRIT, "rhythm", 50).stderr
    times = value(lab.folder / "run.db", "SELECT count(*) FROM gaps WHERE kind = 'throttled'")
    assert times > 0 and f"held samples back {times} time" in log and "partial" in flags(lab.rows())
    assert f"throttled sampling {times} time" in lab.launch("report", "run.db").wait().stdout


def test_periods_that_a_timer_misses_are_no_loss(lab):
    """All its samples would fit even a small ring."""
    log = lab.run(profile(event="cpu-clock", period="10us"), "--", CULPRIT, "rhythm", 20).stderr
    assert "lost" not in log and not query(lab.folder / "run.db", "SELECT * FROM gaps WHERE kind = 'lost'")
    assert blame(lab.folder / "run.db")["heavy"] > 0


@pytest.mark.skipif(paranoia() < 0, reason="rings of any size may be locked")
@pytest.mark.parametrize("keys", [dict(), dict(event="cpu-clock", period="10us")], ids=["faults", "clock"])
def test_a_full_ring_is_told_for_its_own_time(lab, keys):
    def tells_of_loss(*options):
        return "samples were lost" in lab.launch("report", "run.db", *options).wait().stdout

    def step(count):
        os.write(monitor.process.stdin.fileno(), b"\n")
        monitor.until(lambda: monitor.stdout.count("ready") == count, "the workload")

    lockable = min(300_000 * os.cpu_count(), resource.getrlimit(resource.RLIMIT_MEMLOCK)[1] % 2**64)
    small_rings = ["prlimit", f"--memlock={lockable}"]
    small_rings += [] if os.geteuid() else ["setpriv", "--bounding-set=-ipc_lock"]
    work = "wait 0 faults 100 rhythm 3 wait 0 faults 40000 rhythm 600 wait 0".split()
    monitor = lab.start(profile(stacks=True, **keys), "--", "taskset", "-c", min(os.sched_getaffinity(0)),
                        CULPRIT, *work, under=small_rings, stdin=subprocess.PIPE)
    monitor.says("ready")
    early = time.time()
    step(2)
    monitor.pause()
    step(3)
    monitor.resume()
    monitor.process.communicate(b"\n")
    monitor.wait()
    assert tells_of_loss() and not tells_of_loss("--to", f"{early:.6f}")


@pytest.mark.needs("root", "all_processes")
def test_a_cgroup_has_its_children_and_no_others(lab):
    (name, parent), (_, child), (_, other) = lab.cgroup("a"), lab.cgroup("a/b"), lab.cgroup("c")
    monitor = lab.start(profile(cgroup=name, stacks=True, output=BOTH))
    for cgroup, count in (parent, 1000), (child, 2000), (other, 4000):
        subprocess.check_call(["sh", "-c", f'echo $$ >"$0/cgroup.procs" && exec "$1" faults {count}',
                               cgroup, CULPRIT])
    rows, found = monitor.finish(), blame(lab.folder / "run.db")
    assert split(found) == [2700, 300] and sum(found.values()) == total(rows)


@pytest.mark.needs("root")
def test_the_kernels_functions_are_named(lab):
    lab.run(profile(event="cpu-clock", frequency=5000, stacks=True), "--", CULPRIT, "faults", 100_000)
    through = [stack for stack in stacks(lab.folder / "run.db") if "handle_mm_fault" in stack]
    assert any("heavy" in stack[:stack.index("handle_mm_fault")] for stack in through)
    furthest = value(lab.folder / "run.db", "SELECT max(offset) FROM profile WHERE module = '[kernel]'")
    assert 0 < furthest < 1 << 17


@pytest.mark.parametrize("stranger", [False, pytest.param(True, marks=pytest.mark.needs("root"))])
def test_compiled_code_is_named_by_its_own_users_map(lab, stranger):
    job = waiting(lab, "jit", 100, "wait", 0)
    names = Path(f"/tmp/perf-{job.pid}.map")
    try:
        monitor = lab.start(profile(process=job.pid))
        monitor.pause()
        go_on(job)
        if stranger:
            os.chown(names, NOBODY, NOBODY)
        monitor.resume()
        assert (f"{names} is not read" in monitor.stop().stderr) == stranger
    finally:
        names.unlink(missing_ok=True)
    assert blame(lab.folder / "run.db")["[anon]" if stranger else "made at <run> time"] == 100


def test_each_rotated_file_stands_alone(lab):
    def files():
        return [*lab.folder.glob("run*.db"), *lab.folder.glob("run.db.*")]

    job = waiting(lab, "faults", 2000, "wait", 0, "faults", 1000)
    monitor = lab.start(profile(process=job.pid, every="10ms",
                                output=Code('pmu.record { "run.db", rotate = "100kB" }')))
    job.stdin.write(b"\n")
    monitor.until(lambda: len(files()) > 1, "a rotation")
    job.communicate(b"\n")
    monitor.wait()
    assert split(blame(*files())) == [2700, 300]


def test_what_a_blocked_recording_has_no_room_for_is_counted(lab):
    path, job = lab.folder / "run.db", waiting(lab, "faults", 150_000)
    monitor = lab.start(profile(process=job.pid, stacks=True, output=BOTH))
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.execute("BEGIN IMMEDIATE")
        job.communicate(b"\n")
        monitor.says("only counted as lost")
    monitor.wait()
    lost = value(path, "SELECT sum(records) FROM gaps WHERE kind = 'lost'")
    assert lost > 0 and lost + value(path, "SELECT count(*) FROM samples") == approx(150_000, abs=50)


def test_samples_wait_for_room_on_a_full_disk(lab):
    disk, job = SmallDisk(lab), waiting(lab, "faults", 2000, "wait", 0, "faults", 1000, "wait", 0)
    monitor = lab.start(profile(process=job.pid, stacks=True, output=Code('pmu.record "small/run.db"')),
                        under=disk.under)
    disk.fill()
    go_on(job)
    monitor.says("until there is room")
    disk.make_room()
    go_on(job)
    monitor.stop()
    assert split(blame(disk.copy())) == [2700, 300]
    assert "none lost" in lab.launch("report", "run.db").wait().stdout


def test_an_older_recording_gets_the_tables(lab):
    path = Path(shutil.copy(next((SOURCE / "tests/fixtures/format-1").glob("*.db")), lab.folder / "run.db"))
    for _ in range(2):
        lab.run(profile(name="p", output=Code('pmu.record { "run.db", append = true }')),
                "--", CULPRIT, "faults", 100)
    assert split(blame(path)) == [180, 20] and value(path, "PRAGMA user_version") == 1
    lab.launch("report", path).wait()


def test_damage_is_told(lab):
    lab.run(profile(stacks=True), "--", CULPRIT, "faults", 100)
    for damage in ["UPDATE frames SET caller = id", "DELETE FROM modules", "DELETE FROM tasks",
                   "UPDATE samples SET frame = NULL", "UPDATE modules SET build_id = '../x'",
                   "UPDATE profiles SET watch = 7"]:
        path = shutil.copy(lab.folder / "run.db", lab.folder / "bad.db")
        with contextlib.closing(sqlite3.connect(path)) as db:
            db.executescript(damage)
        assert "bad.db is damaged" in lab.launch("report", "bad.db").wait(1).stderr


def test_check_and_replay(lab):
    script = profile(name="p", event=None, command=[str(CULPRIT), "rhythm", 30])
    lab.launch("check", lab.rules(script)).wait()
    assert re.search("p: sampling (cycles|cpu-clock)", lab.run(script).stderr)
    lab.launch("replay", lab.rules(profile(name="p", event=None, output=Code('pmu.csv "out.csv"'))),
               "run.db").wait()
    event = value(lab.folder / "run.db", "SELECT name FROM columns")
    assert total(lab.rows(), event) == value(lab.folder / "run.db", "SELECT sum(weight) FROM samples") > 0


@pytest.mark.parametrize("keys, message", [
    (dict(period=5, frequency=5), "period and frequency are both given"),
    (dict(period="1ms"), '"page-faults" is no clock'),
    (dict(event="cpu-clock", period=100), 'from "10us" to "1h"'),
    (dict(period=0), "period: expected a whole number from 1"),
    (dict(precise=4), "precise: expected a whole number from 0 to 3"),
    (dict(event="page-faults,cs"), "a profile samples one"),
    (dict(event="proc/rss/"), "count it with pmu.watch"),
    (dict(stack=True), 'did you mean "stacks"'),
])
def test_mistakes(lab, keys, message):
    assert message in lab.run(profile(**keys), status=2).stderr
