# SPDX-License-Identifier: GPL-2.0-only
"""Memory, disk and network from /proc, against workloads whose sizes are known."""

import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from collectd import Collectd, needs_collectd
from lab import MS, NOBODY, Code, Worker, flags, lua, pick, total, watch

MIB = 1 << 20
RSS, READ, WRITE = "proc/rss/", "proc/read-bytes/", "proc/write-bytes/"
RX, TX = "proc/net-rx-bytes/", "proc/net-tx-bytes/"
PRINT = Code("function(a) print(a.state, a.value) end")
# The file system charges a writer for the odd block of its own, such as an inode's.
BOOKKEEPING = 128 << 10

all_engines = pytest.mark.parametrize("engine", [
    pytest.param("task", marks=pytest.mark.needs("own_processes")),
    pytest.param("cpu", marks=pytest.mark.needs("all_processes")),
    "proc",
])


def readings(engine, *events, **keys):
    """With a counter beside them, unless it is to run with no engine."""
    if engine == "proc":
        return watch(events=list(events), **keys)
    return watch(events=["task-clock", *events], engine=engine, **keys)


def kernel(pid, key):
    if key == RSS:
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")
    fields = dict(line.split(": ") for line in Path(f"/proc/{pid}/io").read_text().splitlines())
    return int(fields["read_bytes" if key == READ else "write_bytes"])


def known(rows, event, **identity):
    return sum(row[event] or 0 for row in pick(rows, **identity))


def shows(monitor, level, **identity):
    monitor.writes(lambda rows: [row[RSS] for row in pick(rows, **identity)][-1:] == [level])


def mib(count):
    return pytest.approx(count * MIB + BOOKKEEPING / 2, abs=BOOKKEEPING / 2)


@pytest.fixture
def disk(lab):
    """A file of 16 MiB whose blocks exist, so that rewriting them takes nothing else."""
    with (lab.folder / "data").open("wb") as file:
        file.write(os.urandom(16 * MIB))
        os.fsync(file.fileno())
        os.fchmod(file.fileno(), 0o666)
    before = kernel(os.getpid(), READ)
    probe = subprocess.run([lab.program(), "fetch", "data", "1"], cwd=lab.folder)
    if probe.returncode or kernel(os.getpid(), READ) - before < MIB:
        pytest.skip(f"{lab.folder} is not on a disk; set TMPDIR to a folder that is")
    return "data"


@all_engines
@pytest.mark.parametrize("every", ["1ms", "50ms"])
def test_rss_is_the_kernels_in_every_view(lab, engine, every):
    job = lab.worker()
    monitor = lab.start(
        readings(engine, RSS, process=job.pid, every=every, output=Code(
            '{ pmu.csv "out.csv", pmu.csv { path = "coarse.csv", every = "1h" } }')) +
        "pmu.on_exit(function() print(w:totals().proc_rss_) end)")
    idle = kernel(job.pid, RSS)
    shows(monitor, idle)
    for size in 64, 16:
        job.do(f"hold {size}")
        assert kernel(job.pid, RSS) - idle == pytest.approx(size * MIB, abs=MIB)
        shows(monitor, kernel(job.pid, RSS))
    monitor.stop()
    assert lab.rows("coarse.csv")[-1][RSS] == float(monitor.stdout) == kernel(job.pid, RSS)


@all_engines
@pytest.mark.parametrize("per", ["name", "total"])
def test_levels_add_up_across_processes_and_fall_when_one_exits(lab, engine, per):
    jobs = [lab.worker() for _ in range(3)]
    for size, job in enumerate(jobs):
        job.do(f"hold {8 * size}")
    monitor = lab.start(readings(engine, RSS, process=jobs[0].name, per=per))
    while jobs:
        shows(monitor, sum(kernel(job.pid, RSS) for job in jobs))
        jobs.pop().kill()
    shows(monitor, 0)


@all_engines
def test_totals_hold_the_sleepers_and_the_overflow_but_not_the_dead(lab, engine):
    jobs = [lab.worker() for _ in range(5)]
    monitor = lab.start(readings(engine, RSS, process=jobs[0].name, every="1ms", max_series=3) +
                        "pmu.on_exit(function() print(w:totals().proc_rss_) end)")
    shows(monitor, sum(kernel(job.pid, RSS) for job in jobs[3:]), name="other")
    jobs[0].kill()
    monitor.writes(lambda rows: "exit" in flags(rows, pid=jobs[0].pid))
    jobs[1].do("hold 8")
    rows = monitor.finish()
    assert float(monitor.stdout) == sum(kernel(job.pid, RSS) for job in jobs[1:])
    assert pick(rows, pid=jobs[0].pid)[-1][RSS] == 0


@all_engines
def test_zeros_repeat_the_level_of_a_sleeper_in_every_row(lab, engine):
    job = lab.worker()
    lab.run(readings(engine, RSS, READ, process=job.pid, every="1ms", zeros=True, duration="60ms"))
    assert {(row[RSS], row[READ]) for row in lab.rows()} == {(kernel(job.pid, RSS), 0)}


@all_engines
@pytest.mark.parametrize("every", ["1ms", "1h"])
def test_disk_bytes_are_exact_and_each_processes_own(lab, disk, engine, every):
    job, rival = lab.worker(), lab.worker()
    job.do("store data 4 + fetch data 4")
    before = {key: kernel(job.pid, key) for key in (READ, WRITE)}
    monitor = lab.start(readings(engine, READ, WRITE, process=job.name, every=every))
    job.do("store data 5 + fetch data 3 + threads 2 store data 1")
    rival.do("store data 2")
    rows = monitor.finish()
    for key, size in (READ, 3), (WRITE, 7):
        assert total(rows, key, pid=job.pid) == kernel(job.pid, key) - before[key] == mib(size)
    assert total(rows, WRITE, pid=rival.pid) == mib(2)


@pytest.mark.needs("all_processes")
@pytest.mark.quiet
def test_bytes_land_in_the_bin_of_their_time_though_the_bin_is_written_later(lab, disk):
    job = lab.worker()
    monitor = lab.start(readings("cpu", WRITE, process=job.pid))
    spans = []
    for _ in range(5):
        began = time.monotonic_ns()
        spans.append((began, job.do("store data 1")))
        monitor.writes(lambda rows: total(rows, WRITE) >= len(spans) * MIB)
    rows = [row for row in monitor.finish() if row[WRITE]]
    assert total(rows, WRITE) == mib(5)
    # A round that was held up says so, and one may be up to a period behind its bin.
    assert all("late" in row["flags"] or
               any(began - 20 * MS <= row["mono_ns"] <= ended + 20 * MS for began, ended in spans)
               for row in rows)


@all_engines
@pytest.mark.parametrize("per", ["total", "process"])
def test_a_tree_counts_each_byte_once_however_short_its_children(lab, disk, engine, per):
    lab.run(readings(engine, WRITE, per=per), "--", lab.program(), *(
        "store data 1 + child store data 2 / nap 100 / store data 4 + child child store data 8 "
        "+ store data 16").split())
    rows = lab.rows()
    assert known(rows, WRITE) == mib(31)
    if per == "process":
        assert known(rows, WRITE, pid=min(row["pid"] for row in rows if row["pid"])) == mib(17)


@all_engines
def test_children_that_come_and_go_at_once_are_not_counted_twice(lab, disk, engine):
    job = f"{lab.program()} store data 1 + nap $((i * j)) + child store data 1 / nap $i"
    lab.run(readings(engine, WRITE, per="name"), "--", "sh", "-c",
            f"for j in 1 2 3 4; do (for i in 1 2 3 4 5 6; do {job}; done) & done; wait")
    # The manual allows for the loss of part of one child's bytes.
    assert 47 * MIB < known(lab.rows(), WRITE) <= 48 * MIB + BOOKKEEPING


@all_engines
def test_a_level_moves_with_its_process_to_a_new_name(lab, engine):
    job = lab.worker()
    monitor = lab.start(readings(engine, RSS, process=job.pid, per="name"))
    shows(monitor, kernel(job.pid, RSS), name=job.name)
    job.do("name renamed + hold 4")
    shows(monitor, 0, name=job.name)
    monitor.until(lambda: job.do("nap 1") == 0 and pick(lab.rows(), name="renamed"), "its row")
    shows(monitor, kernel(job.pid, RSS), name="renamed")


@pytest.mark.parametrize("events", [RSS, "proc/write-bytes/"])
@pytest.mark.parametrize("target", ["command", "process"])
def test_no_absence_is_seen_before_the_first_reading(lab, events, target):
    keys = {"command": ["sleep", "0.1"]} if target == "command" else {"process": lab.worker().name}
    monitor = lab.run(watch(events=events, every="1ms", duration="50ms", **keys) +
                      f"w:alert {lua(dict(absent='1ms', action=PRINT))}")
    assert monitor.stdout == ""


def test_absent_knows_of_the_target_with_no_engine(lab):
    job = lab.worker()
    monitor = lab.start(watch(events=RSS, process=job.name) +
                        f"w:alert {lua(dict(absent='20ms', action=PRINT))}")
    job.do("nap 100 + hold 4")
    shows(monitor, kernel(job.pid, RSS))
    assert monitor.stdout == ""
    job.kill()
    monitor.says("firing")


@all_engines
def test_a_parent_is_not_charged_for_the_children_that_it_reaps(lab, disk, engine):
    job = lab.worker()
    job.do("pool 2")
    monitor = lab.start(readings(engine, WRITE, process=job.pid, every="1h"))
    job.do("child store data 8 + store data 1 + pooled store data 2")
    assert total(monitor.finish(), WRITE) == mib(5)


@all_engines
@pytest.mark.parametrize("reaped", [True, False])
def test_the_last_bytes_of_a_process_are_found_in_its_zombie_or_its_parent(
        lab, disk, engine, reaped):
    job = lab.worker("parent")
    if reaped:
        job.begin(f"child exec {lab.program()}")
        assert job.process.stdout.readline() == b"ready\n"
    pid = int(Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text()) if reaped else job.pid
    monitor = lab.start(readings(engine, WRITE, process=pid, every="1h"))
    monitor.pause()
    job.begin("store data 3 + exit 0")
    if reaped:
        job.answer()
    else:
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    monitor.resume()
    monitor.wait()
    assert total(lab.rows(), WRITE, pid=pid) == mib(3)
    assert "exit" in flags(lab.rows())
    # The cpu engine has reasons of its own for this flag.
    assert ("partial" in flags(lab.rows())) == reaped or (engine == "cpu" and not reaped)


@pytest.mark.needs("root", "cgroups")
@pytest.mark.parametrize("engine", ["cpu", "proc"])
def test_a_cgroup_has_the_sum_of_its_processes(lab, disk, engine):
    path, directory = lab.cgroup("a")
    _, inner = lab.cgroup("a/inner")
    jobs = [lab.worker() for _ in range(3)]
    for job, place in zip(jobs, (directory, inner)):
        (place / "cgroup.procs").write_text(str(job.pid))
    monitor = lab.start(readings(engine, RSS, WRITE, cgroup=path))
    for job in jobs:
        job.do("hold 8 + store data 1 + child store data 2")
    shows(monitor, sum(kernel(job.pid, RSS) for job in jobs[:2]), cgroup=path)
    assert total(monitor.finish(), WRITE) == mib(6)


@all_engines
def test_nothing_from_before_a_trigger_is_counted(lab, disk, engine):
    job = lab.worker()
    monitor = lab.launch(lab.rules(readings(engine, RSS, WRITE, process=job.pid,
                                            start={"signal": "USR1"})))
    monitor.says("pmulua: watching")
    job.do("hold 8 + store data 4")
    monitor.process.send_signal(signal.SIGUSR1)
    shows(monitor, kernel(job.pid, RSS))
    job.do("store data 1")
    assert total(monitor.finish(), WRITE) == mib(1)


def test_a_system_total_is_the_machines(lab, disk):
    def written():
        return 1024 * int(Path("/proc/vmstat").read_text().split("pgpgout ")[1].split()[0])

    job, before = lab.worker(), written()
    job.do("hold 64")
    monitor = lab.start(watch(events=[RSS, READ, WRITE], per="total"))
    job.do("store data 16 + fetch data 8")
    rows = monitor.finish()
    assert 16 * MIB <= total(rows, WRITE) <= written() - before
    assert total(rows, READ) >= 8 * MIB
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
    assert all(64 * MIB < row[RSS] < memory for row in rows)


@pytest.mark.needs("root", "all_processes")
@pytest.mark.skipif(not shutil.which("ip"), reason="iproute2 is not installed")
@pytest.mark.parametrize("engine", ["cpu", "proc"])
def test_network_bytes_are_those_of_the_interfaces_but_loopback(lab, engine):
    def inside(job):
        return ["nsenter", f"--net=/proc/{job.pid}/ns/net"]

    def ip(job, *lines):
        subprocess.run([*inside(job), "ip", "-batch", "-"], input="\n".join(lines), text=True,
                       check=True)

    near, far = jobs = [
        Worker(lab.spawn(["unshare", "--net", lab.program()], stdin=subprocess.PIPE,
                         stdout=subprocess.PIPE, bufsize=0), lab.name("job")) for _ in range(2)]
    ip(near, "link set lo up", f"link add wire type veth peer name wire netns {far.pid}")
    # With no IPv6 and no ARP, nothing crosses the wire unasked.
    for number, job in enumerate(jobs, 1):
        ip(job, "link set wire addrgenmode none", f"address add 192.0.2.{number}/24 dev wire",
           "link set wire up", f"neigh add 192.0.2.{3 - number} lladdr 02:00:00:00:00:09 dev wire")
    monitor = lab.start(readings(engine, RX, TX, per="total"), under=inside(near))
    near.do("send 192.0.2.2 300 + send 127.0.0.1 100")
    far.do("send 192.0.2.1 200")
    frame = 1000 + 8 + 20 + 14
    monitor.writes(lambda rows: total(rows, RX) >= 200 * frame)
    ip(near, "link delete wire")
    rows = monitor.finish()
    assert (total(rows, TX), total(rows, RX)) == (300 * frame, 200 * frame)


@pytest.mark.needs("root")
def test_another_users_bytes_are_unknown_and_no_permission_is_needed(lab, disk):
    mine, theirs = lab.worker(user=NOBODY), lab.worker()
    monitor = lab.start(
        watch(events=[RSS, WRITE]) +
        watch(events=WRITE, process=mine.name, per="total", output=Code('pmu.csv "sum.csv"')),
        user=NOBODY)
    for job in mine, theirs:
        job.do("store data 2")
    mine.begin("store data 1 + exit 0")
    monitor.writes(lambda rows: "exit" in flags(rows, pid=mine.pid))
    rows = monitor.finish()
    assert "(proc engine" in monitor.stderr
    assert monitor.stderr.count("watch1: cannot read the disk bytes") == 1
    assert {row[WRITE] for row in pick(rows, pid=theirs.pid)} == {None}
    assert pick(rows, pid=theirs.pid)[-1][RSS] == kernel(theirs.pid, RSS)
    assert total(rows, WRITE, pid=mine.pid) == known(lab.rows("sum.csv"), WRITE) == mib(3)
    assert "partial" in lab.rows("sum.csv")[0]["flags"]


@all_engines
def test_an_alert_sees_the_level_of_a_sleeper(lab, engine):
    job = lab.worker()
    job.do("hold 32")
    monitor = lab.start(
        readings(engine, RSS, process=job.pid, every="1ms") +
        f"w:alert {lua(dict(metric=RSS, above='30M', sustained='50ms', action=PRINT, on_clear=PRINT))}"
        f"w:alert {lua(dict(name='low', metric=RSS, below='100k', action=PRINT))}")
    monitor.says("firing")
    high = kernel(job.pid, RSS)
    job.do("hold 0")
    monitor.says("cleared")
    (first, value), (second, _) = map(str.split, monitor.stop().stdout.splitlines())
    assert (first, float(value), second) == ("firing", high, "cleared")


@all_engines
def test_a_budget_counts_bytes_up_to_the_exit(lab, disk, engine):
    job = lab.worker()
    monitor = lab.start(readings(engine, WRITE, process=job.pid) +
                        f"w:alert {lua(dict(metric=WRITE, budget='4M', action=PRINT))}")
    job.do("store data 3")
    monitor.writes(lambda rows: total(rows, WRITE) >= 3 * MIB)
    assert monitor.stdout == ""
    job.begin("store data 1 + exit 0")
    assert monitor.wait().stdout.split()[0] == "firing"


@all_engines
@pytest.mark.parametrize("every, most_rows", [("1h", 2), ("200ms", 300)])
def test_a_budget_on_bytes_does_not_wait_for_the_interval(lab, disk, engine, every, most_rows):
    job = lab.worker()
    before = kernel(job.pid, WRITE)
    monitor = lab.start(readings(engine, WRITE, process=job.pid, per="total", every=every) +
                        f"w:alert {lua(dict(metric=WRITE, budget='4M', action=PRINT))}")
    job.do("store data 8 + nap 700")
    monitor.says("firing")
    rows = monitor.finish()
    assert total(rows, WRITE) == kernel(job.pid, WRITE) - before and len(rows) <= most_rows
    assert all(row["duration_ns"] > 100_000_000 for row in rows[1:-1])


@needs_collectd
@pytest.mark.needs("own_processes")
def test_collectd_gets_a_gauge_of_a_level_and_a_total_of_bytes(lab, disk):
    jobs = [lab.worker() for _ in range(2)]
    daemon = Collectd.with_scripts(lab, watch(
        name="db", process=jobs[0].name, every="1ms",
        events={"cpu_time": "task-clock", "rss": RSS, "written": WRITE}))
    before = kernel(jobs[0].pid, WRITE)
    jobs[0].do("hold 16 + store data 2")
    instance = f"pmulua-db_{jobs[0].name}"
    daemon.reaches(f"{instance}/derive-written", kernel(jobs[0].pid, WRITE) - before)
    daemon.reaches(f"{instance}/gauge-rss", sum(kernel(job.pid, RSS) for job in jobs))
    daemon.stop()
    assert {name for name in daemon.identifiers() if "rss" in name} == {f"host/{instance}/gauge-rss"}


@pytest.mark.needs("all_processes")
@pytest.mark.parametrize("keys, event, remedy", [
    ({"per": "cpu"}, RSS, "belong to no CPU"),
    ({"cpus": "0"}, READ, "belong to no CPU"),
    ({"per": "thread"}, WRITE, 'per = "process"'),
    ({}, RX, 'no target and per = "total"'),
])
def test_rows_that_cannot_hold_a_reading_leave_it_unknown(lab, keys, event, remedy):
    stderr = lab.run(watch(events=["task-clock", event], duration="30ms", **keys)).stderr
    assert stderr.count(f'cannot count "{event}"') == stderr.count(remedy) == 1
    assert {row[event] for row in lab.rows()} == {None}
    stderr = lab.run(watch(events=event, **keys), status=1).stderr
    assert "nothing is left to count" in stderr and remedy in stderr


@pytest.mark.parametrize("script, message", [
    (watch(events="proc/rs/"), 'did you mean "proc/rss/"?'),
    (watch(events="proc/write_bytes/"), 'did you mean "proc/write-bytes/"?'),
    (watch(events="rss"), 'did you mean "proc/rss/"?'),
    (watch(events="prok/rss/"), 'did you mean "proc"?'),
    (watch(events="proc/rss"), "write it as in proc/rss/"),
    (watch(events="proc//"), "use proc/rss/, "),
    (watch(events="proc/rss=1/"), "takes no term but name="),
    (watch(events="proc/rss/u"), "takes no modifiers"),
    (watch(events=RSS) + 'w:alert { metric = "proc/rss/", above = "2G/s" }', "is a level"),
    (watch(events=RSS) + 'w:alert { metric = "proc/rss/", budget = "2G" }', "is a level"),
])
def test_mistakes_fail_at_load(lab, script, message):
    assert message in lab.run(script, status=2).stderr


def test_check_and_supported_know_them(lab):
    script = lab.rules(watch(events=[RSS, "proc/read-bytes,name=in/", TX]) +
                       f"assert(pmu.supported {lua(','.join([RSS, READ, WRITE, RX, TX]))})")
    report, = json.loads(lab.launch("check", "--json", script).wait().stdout)["watches"]
    assert report["engine"] == "proc"
    assert [(event["name"], event["supported"]) for event in report["events"]] == [
        (RSS, True), ("in", True), (TX, False)]
