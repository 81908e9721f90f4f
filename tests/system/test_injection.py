# SPDX-License-Identifier: GPL-2.0-only
"""The Nth allocation, open, mmap, read or write fails: no crash, leak or wrong number."""

import contextlib
import json
import os
import random
import re
import socket
import sqlite3
import subprocess

import pytest

from collectd import COLLECTD, LOAD
from failing import CAUSES, KINDS, Surplus, Sweep
from hook import Hook
from lab import (BUILD, PATIENCE, PMULUA, SYSCALL, WORKLOAD, Code, alert, can_count, flags, lua, pick, total,
                 watch)
from test_regions import KNOWN, marked, regions, summary  # noqa: F401

pytestmark = [pytest.mark.needs("root", "all_processes"),
              pytest.mark.unsanitized("it replaces the allocator")]
EXTENT = os.environ.get("PMULUA_FAIL", "1")
SAMPLE = 30
ALWAYS = {"core_task": KINDS, "core_cpu": KINDS[1:]}  # kinds of which every N is tried in any case
OUTPUTS = Code('{ pmu.csv "out.csv", pmu.jsonl "out.jsonl", pmu.record "run.db" }')
SCENARIOS = {}


@pytest.fixture(autouse=True)
def namespaces():
    if subprocess.run(["unshare", "-pfn", "--mount-proc", "true"], capture_output=True).returncode:
        pytest.skip("cannot make namespaces")


def hold_tracepoint(lab):
    """The kernel takes long to close its last user."""
    if not can_count(SYSCALL):
        pytest.skip("this kernel has no tracepoints for system calls")
    lab.start(watch(process=lab.worker("held").pid, events=SYSCALL, engine="task", every="1h", output=None))


def admits(rows, event):
    return flags(rows) & {"lost", "partial"} or any(row[event] is None for row in rows)


def expect(rows, event, answer, **identity):
    """Exactly that. A flag excuses less but never more, and `partial` only its own rows."""
    own = pick(rows, **identity)
    found = sum(row[event] or 0 for row in own)
    excused = admits(own, event) or "lost" in flags(rows)
    if found != answer and not (found < answer and excused):
        raise (Surplus if found > answer else AssertionError)(f"{event} of {identity}: {found}, not {answer}")
    return found == answer


def query(path, statement):
    with contextlib.closing(sqlite3.connect(path)) as database:
        return database.execute(statement).fetchall()


class Scenario:
    victim, tidy = "pmulua", True
    environment = {}
    lasting = 0  # blocks that it keeps on purpose

    def __init_subclass__(cls, **variants):
        for name, keys in variants.items():
            SCENARIOS[name] = lambda lab, request, keys=keys: cls(lab, request, **keys)

    def script(self, lab, text):
        self.argv = [PMULUA, lab.folder / lab.rules(text)]

    def drive(self, run):
        pass


class Workers(Scenario):
    """Watches a lane's workers, of which the second works in two more threads."""
    named = {"name": "job"}

    def work(self, lane):
        lane.workers[0].do("work 100")
        lane.workers[1].do("pooled work 20")

    def drive(self, run):
        if run.hears("pmulua: watching"):
            self.work(run.lane)
            run.stop()

    def count(self, run, rows, event="page-faults"):
        return all([expect(rows, event, answer, pid=pid, **self.named)
                    for pid, answer in zip(run.lane.pids, (100, 40))])


class Core(Workers, core_task={"engine": "task"}, core_cpu={"engine": "cpu"}):
    def __init__(self, lab, _, engine):
        self.script(lab, watch(process="job", engine=engine))

    def check(self, run):
        self.count(run, run.rows())


class Wide(Workers, task={"engine": "task"}, cpu={"engine": "cpu"},
           spawn={"engine": "task", "victim": "pmulua-spawn"}):
    """A metric, an alert, its action, and three outputs."""

    def __init__(self, lab, _, engine, victim="pmulua"):
        self.victim, self.tidy = victim, victim == "pmulua"
        # By uid, because glibc itself crashes if memory runs out while it looks up a name.
        metrics = Code('{ "cpu-percent", twice = function(s) return 2 * s.page_faults end }')
        self.script(lab, watch(process={"cmdline": "*/job", "user": 0}, engine=engine, output=OUTPUTS,
                               metrics=metrics)
                    + alert(budget=50, action=Code('pmu.exec { "sh", "-c", "cat >>fired" }')))

    def check(self, run):
        rows = run.rows()
        exact = self.count(run, rows)
        assert all(row["twice"] in (None, 2 * (row["page-faults"] or 0)) for row in rows), "a wrong metric"
        counts = [(row["pid"], row["page-faults"]) for row in rows]
        lines = pick(map(json.loads, run.read("out.jsonl").splitlines()), type="row")
        assert [(line["pid"], line["page-faults"]) for line in lines] == counts, "JSON Lines differs from CSV"
        stored = query(run.folder / "run.db", 'SELECT pid, "page-faults" FROM watch_watch1')
        assert sorted(stored, key=str) == sorted(counts, key=str), "the recording differs from CSV"
        fired = [line["pid"] for line in map(json.loads, run.read("fired").splitlines())]
        assert fired == run.lane.pids[:1] or (not fired and (not exact or CAUSES.search(run.stderr))), \
            f"the action ran for {fired}"


def json_rows(text):
    return [{**line, "flags": set(line["flags"].split("|"))}
            for line in pick(map(json.loads, text.splitlines()), type="row")]


class Talking(Workers, talking={}):
    """A mark, a rotated file, a subscriber, a stand-in for carbon, and a webhook."""

    def __init__(self, lab, _):
        outputs = Code('{ pmu.jsonl { "out.jsonl", rotate = "1kB" }, pmu.socket "live", '
                       'pmu.graphite { "127.0.0.1", host = "h" } }')
        self.script(lab, watch(process="job", engine="task", output=outputs)
                    + alert(budget=50, action=Code('pmu.webhook "http://127.0.0.1:8080"')))
        self.argv[1:1] = "--control", "marks"

    def drive(self, run):
        with socket.create_server(("127.0.0.1", 2003)) as carbon, Hook(8080) as run.hook, \
                socket.socket(socket.AF_UNIX) as subscriber:
            # A thread that has entered a pid namespace can start no other.
            run.lane.outside.submit(run.hook.serve_forever, 0.01)
            try:
                run.heard = ""
                # It may end at any point.
                with contextlib.suppress(FileNotFoundError, ConnectionError):
                    if run.hears("pmulua: watching"):
                        self.talk(run, subscriber)
                run.hears(None)
            finally:
                run.hook.shutdown()
            run.sent = ""
            carbon.setblocking(False)
            with contextlib.suppress(BlockingIOError):
                while True:
                    with carbon.accept()[0] as connection, connection.makefile() as file:
                        run.sent += file.read()

    def talk(self, run, subscriber):
        subscriber.settimeout(PATIENCE)
        subscriber.connect(str(run.folder / "live"))
        with subscriber.makefile() as lines, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as marker:
            lines.readline()
            marker.sendto(b"go", str(run.folder / "marks"))
            self.work(run.lane)
            run.stop()
            run.heard = lines.read()

    def check(self, run):
        written = "".join(path.read_text() for path in sorted(run.folder.glob("out*.jsonl")))
        rows, told = json_rows(written), CAUSES.search(run.stderr)
        exact = self.count(run, rows)
        assert '"name":"go"' in written or "a mark or trigger is lost" in run.stderr, "the mark is missing"
        heard = json_rows(run.heard)
        assert heard == rows[len(rows) - len(heard):] or told, "the subscriber's rows differ"
        assert told or self.count(run, heard) == exact
        sent = re.findall(r"_job.derive-page-faults (\d+)", run.sent)
        assert sent[-1:] == ["140"] or not exact, f"carbon got {sent}"
        fired = [post.json["pid"] for post in run.hook.posts]
        assert fired == run.lane.pids[:1] or (not fired and (told or not exact)), f"it posted {fired}"


class Many(Workers, many={}):
    """Nine watches on one set of rings, which has a doorbell."""

    def __init__(self, lab, _):
        self.script(lab, "".join(watch(process={"cmdline": "*/job"}, every="1s",
                                       output=Code(f'pmu.csv "{i}"')) for i in range(9)))

    def check(self, run):
        for i in range(9):
            self.count(run, run.rows(str(i)))


class Cgroups(Workers, cgroups={}):
    def __init__(self, lab, _):
        self.script(lab, watch(process="job", per="cgroup"))

    def check(self, run):
        rows = run.rows()
        expect([row for row in rows if row["cgroup"] != "unattributed"] or rows, "page-faults", 140)


class Daemon(Workers, collectd={}):
    """Only the plugin's calls fail. collectd does not give back all that it has."""
    victim, tidy = "collectd", False
    environment = {"FAIL_WITHIN": "pmulua.so"}

    def __init__(self, lab, _):
        if not COLLECTD:
            pytest.skip("collectd is not installed")
        self.argv = [COLLECTD, "-f", "-C", lab.write("collectd.conf", f"""
            Hostname "h"
            BaseDir "{lab.folder}/run"
            Interval 0.02
            LoadPlugin csv
            {LOAD}
            <Plugin pmulua>
              Define "faults-too" "page-faults"
              <Watch "w">
                Process "job"
                Engine "task"
                Events "page-faults" "faults-too"
                Every "10ms"
                Output "csv" "{lab.folder}/run/out.csv"
                <Alert "many">
                  Metric "page-faults"
                  Budget 50
                </Alert>
              </Watch>
            </Plugin>
            """)]

    def drive(self, run):
        if run.hears("entering read-loop"):
            self.work(run.lane)
            run.stop()

    def check(self, run):
        # A daemon has no exit status to tell that by.
        if (rows := run.rows()) and "out.csv are lost" not in run.stderr:
            self.count(run, rows)
        assert rows or CAUSES.search(run.stderr), "it wrote nothing, and does not give the cause"
        for path in run.folder.glob("h/pmulua-w_job/derive-*"):
            assert int(path.read_text().split(",")[-1]) <= 140, "collectd got too many"


class Threads(Workers, threads_task={"engine": "task"}, threads_cpu={"engine": "cpu"}):
    """Rows for each thread, folded, with zeros and a callback."""
    named = {}

    def __init__(self, lab, _, engine):
        self.script(lab, watch(process="job", per="thread", engine=engine, zeros=True, every="1ms",
                               output=Code('pmu.csv { "out.csv", every = "1h" }'),
                               on_interval=Code("function(rows) n = #rows end")))

    def check(self, run):
        rows = run.rows()
        if self.count(run, rows):
            assert admits(rows, "page-faults") or total(rows, name="pooled") == 40, "threads are misnamed"


class Command(Scenario, command_task={"engine": "task", "per": "total"},
              command_cpu={"engine": "cpu", "per": "process"},
              tree_task={"engine": "task", "per": "process"}):
    def __init__(self, lab, _, engine, per):
        hold_tracepoint(lab)
        command = [str(WORKLOAD), *"work 100 + child work 20 + threads 1 work 3".split()]
        self.script(lab, watch(command=command, events=SYSCALL, engine=engine, per=per))

    def check(self, run):
        expect(run.rows(), SYSCALL, 123)


class Readings(Workers, readings={}):
    """The workers write nothing, and hold a megabyte or more."""

    def __init__(self, lab, _):
        self.script(lab, watch(process="job", engine="task",
                               events=["page-faults", "proc/rss/", "proc/write-bytes/"]))

    def check(self, run):
        rows = run.rows()
        self.count(run, rows)
        for row in rows:
            assert admits([row], "proc/rss/") or 1e6 < row["proc/rss/"] < 1e8, f"rss is {row['proc/rss/']}"
            assert not row["proc/write-bytes/"], "it wrote nothing"


class Trace(Workers, trace={}):
    def __init__(self, lab, _):
        hold_tracepoint(lab)
        keys = {"event": SYSCALL, "process": "job", "per": "process", "output": Code('pmu.csv "out.csv"'),
                "on_event": Code('function(e) n = n + (e.name == "job" and e.fields and 1 or 0) end')}
        self.script(lab, f"n = 0 t = pmu.trace {lua(keys)} "
                    "pmu.on_exit(function() print(n, t:stats().lost_events) end)")

    def check(self, run):
        self.count(run, run.rows(), SYSCALL)
        seen, lost = map(int, run.read("stdout").split())
        assert seen + lost == 140 or admits(run.rows(), SYSCALL), f"the script saw {seen}, and lost {lost}"


class Profile(Workers, profile={}):
    def __init__(self, lab, _):
        keys = {"event": "page-faults", "period": 1, "process": "job", "stacks": True, "output": OUTPUTS}
        self.script(lab, f"pmu.profile {lua(keys)}")

    def check(self, run):
        rows = run.rows()
        self.count(run, rows)
        stored = dict(query(run.folder / "run.db",
                            "SELECT module LIKE '%/job', sum(weight) FROM profile GROUP BY 1"))
        assert stored == {1: 140} or admits(rows, "page-faults"), f"the samples are {stored}"


class Regions(Scenario, regions={}):
    def __init__(self, lab, request):
        self.script(lab, regions(request.getfixturevalue("marked"), "nest", per="name"))

    def check(self, run):
        rows = run.rows()
        for name, (calls, faults, *extremes) in KNOWN.items():
            if expect(rows, "calls", 4 * calls, name=name) and not admits(rows, "page-faults"):
                assert summary(rows, name=name) == (4 * calls, 4 * faults, *extremes), "wrong counts"


class Stat(Scenario, stat={}):
    def __init__(self, lab, _):
        hold_tracepoint(lab)
        self.argv = [PMULUA, "stat", "-x,", "-o", "out", "-e", f"{SYSCALL},task-clock",
                     WORKLOAD, "work", "100"]

    def check(self, run):
        count, = re.findall(f"^(.*),,{SYSCALL},", run.read("out"), re.M)
        assert count in ("100", "<not counted>"), f"it counted {count}"


class Stored(Scenario,
             export={"args": "export ../run.db --watch w --every 1s"},
             perfetto={"args": "export ../run.db --format perfetto -o out"},
             folded={"args": "export ../run.db --format folded"},
             summary={"args": "report ../run.db", "lasting": 1},
             page={"args": "report ../run.db -o out"},
             replay={"args": "replay ../again.lua ../run.db"},
             replay_csv={"args": "replay ../again.lua ../out.csv"}):
    """Reads a small recording, and must write just what it does when nothing fails."""

    def __init__(self, lab, _, args, lasting=0):
        self.lasting = lasting  # a locale, of which glibc leaks parts if it cannot load it
        job = lab.worker()
        keys = {"event": "page-faults", "period": 10, "process": job.pid,
                "output": Code('pmu.record "run.db"')}
        limit = alert(budget=50, action=Code('pmu.jsonl "-"'))
        monitor = lab.start(watch(name="w", process=job.pid, output=OUTPUTS) + limit
                            + f"pmu.profile {lua(keys)}")
        job.do("work 100")
        assert total(monitor.finish()) == 100
        lab.rules(watch(name="w", every="1s", output=Code('pmu.csv "out"')) + limit, "again.lua")
        self.argv, self.answer = [PMULUA, *args.split()], None

    def check(self, run):
        written = run.read("stdout") + run.read("out")
        self.answer = self.answer or written
        assert len(written) > 20 and written == self.answer, "its output differs"


class Host(Workers, host={}):
    """The library, in a host that goes on to a second session."""
    victim = "fail_host"

    def __init__(self, _lab, _, bug=""):
        self.argv = [BUILD / "tests/bin/fail_host", "job", bug]

    def drive(self, run):
        for line in range(1, 100):
            if not run.hears("\n", line):
                break
            if run.stderr.splitlines()[line - 1] == "pmulua: watching":
                self.work(run.lane)
                run.process.stdin.write(b".")

    def check(self, run):
        first, second = re.findall(r"^ended (\d+) (\d+) (\d+) (\d+)$", run.stderr, re.M)
        status, lost, _, faults = map(int, first)
        if max(faults, int(second[3])) > 140:
            raise Surplus(f"the sessions gave {first} and {second}")
        assert second == ("0", "0", "1", "140"), f"the next session gave {second}"
        assert first == second or ((status or lost) and CAUSES.search(run.stderr)), \
            f"the session gave {first}"


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_failed_call_gives_no_crash_leak_or_wrong_number(lab, request, name):
    sweep = Sweep(lab, SCENARIOS[name](lab, request))
    for kind in KINDS if EXTENT == "all" else ALWAYS.get(name, ()):
        sweep.every(kind)
    if EXTENT != "all":
        sweep.places(random.Random(EXTENT), len(sweep.calls) if EXTENT == "places" else SAMPLE)
    print(name, dict(sweep.reached))
    assert sweep.reached.total() > 0
    if sweep.problems:
        pytest.fail("\n".join([f"{len(sweep.problems)} went wrong:", *sweep.problems[:50]]), pytrace=False)


@pytest.mark.parametrize("bug, verdict", [
    ("leak", "leaked 1 blocks"), ("descriptor", "leaked 1 descriptors"), ("mapping", "bytes of mappings"),
    ("miscount", "the session gave"), ("crash", "crashed with signal 6")])
def test_a_planted_bug_is_found(lab, bug, verdict):
    sweep = Sweep(lab, Host(lab, None, bug))
    sweep.every("mmap")
    assert sweep.problems and all(verdict in problem for problem in sweep.problems), sweep.problems
