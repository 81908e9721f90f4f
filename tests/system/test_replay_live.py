# SPDX-License-Identifier: GPL-2.0-only
"""pmulua replay on recordings of real runs: the same script gives the same rows and alerts."""

import os
import signal
import sqlite3

import pytest

from lab import MS, NOBODY, PMULUA, SYSCALL, Code, alert, both_engines, pick, total, watch

RECORD = Code('pmu.record "run.db"')
BOTH = [RECORD, Code('pmu.jsonl "out.jsonl"')]
own = pytest.mark.needs("own_processes")


def replay(lab, script, *args, status=0, **options):
    return lab.launch("replay", lab.rules(script, "again.lua"), *(args or ["run.db"]), **options).wait(status)


def of_type(lines, kind):
    return [line for line in lines if line["type"] == kind]


def check_same(lab, *files, args=()):
    """Replays the script that has just run, and returns the alerts that both gave."""
    live = lab.lines()
    files = files or ["run.db"]
    before = [(lab.folder / name).read_bytes() for name in files]
    (lab.folder / "out.jsonl").write_text("stale\n")
    monitor = lab.launch("replay", "rules.lua", *files, "--", *args).wait()
    again = lab.lines()
    assert of_type(again, "alert") == of_type(live, "alert")
    assert of_type(again, "row") == of_type(live, "row")
    assert [line["name"] for line in of_type(again, "mark")] == [line["name"]
                                                                 for line in of_type(live, "mark")]
    assert again[0]["boot_id"] == live[0]["boot_id"]
    assert [(lab.folder / name).read_bytes() for name in files] == before
    assert "warning" not in monitor.stderr and monitor.stderr.count("not writing to run.db") == 1
    return of_type(live, "alert")


def script_of(*commands):
    return ["sh", "-c", "; ".join(commands)]


@both_engines
def test_every_kind_of_alert_comes_again(lab, engine):
    job, sleeper = lab.worker(), lab.worker("idle")
    kinds = "".join(alert(name=name, **keys) for name, keys in {
        "above": dict(above="20k/s", clear_at="1k/s", cooldown="15ms"),
        "below": dict(below=1, window="10ms"),
        "sustained": dict(above="1k/s", sustained="4ms"),
        "window": dict(above=1500, window="20ms"),
        "when": dict(metric=None, when=Code("function(s) return s.page_faults > tonumber(arg[1]) end")),
        "share": dict(metric="cpu-percent", above=30),
        "budget": dict(budget=2500),
    }.items())
    script = watch(name="gone", process=lab.name("job"), engine=engine, per="name", every="5ms", output=BOTH)
    script += alert(name="absent", metric=None, absent="10ms")
    script += watch(name="all", process=lab.name("*"), engine=engine, per="total", every="50ms", output=BOTH)
    script += alert(name="sum", budget=4000)
    for per in "process", "thread":
        script += watch(name=per, process=lab.name("*"), engine=engine, per=per, every="2ms",
                        events={"faults": "page-faults", "page-faults": "page-faults"}, metrics="cpu-percent",
                        output=[*BOTH, Code(f'pmu.csv {{ "{per}.csv", every = "20ms" }}')]) + kinds
    script += watch(name="own", process=job.pid, output=BOTH, on_row=Code(
        'function(s) if s.page_faults > 99 then pmu.emit { alert = "emitted", value = s.pid } end end'))
    monitor = lab.start(script, 5)
    for command in ("faults 3000", "nap 30", "threads 3 faults 2000", "busy 20", f"name {lab.name('jub')}",
                    "faults 5000"):
        job.do(command)
    job.kill()
    monitor.says("absent")
    monitor.stop()
    folded = lab.read("process.csv"), lab.read("thread.csv")
    alerts = check_same(lab, args=[5])
    assert (lab.read("process.csv"), lab.read("thread.csv")) == folded
    assert {line["alert"] for line in alerts} >= {"above", "below", "window", "when", "budget", "absent",
                                                  "sum", "emitted"}
    assert pick(alerts, alert="below", pid=sleeper.pid) and pick(alerts, alert="budget", reason="exited")


@both_engines
@pytest.mark.quiet  # a replay allows the live run 100 ms to obey a trigger
def test_triggers_come_again(lab, engine):
    job = lab.program()
    common = dict(engine=engine, every="2ms", output=BOTH)
    script = watch(name="all", **common) + "busy = " + alert(name="busy", above="10k/s", action=Code(
        'function() if not marked then pmu.mark "seen" end marked = true end'))
    script += "spent = " + alert(name="spent", budget=9000)
    for name, keys in {
        "marks": dict(start={"mark": "go"}, stop={"mark": "go"}),
        "alerts": dict(start=Code("busy"), stop=Code("spent")),
        "scripted": dict(start={"mark": "seen"}, duration="21ms"),
        "signal": dict(start={"signal": "USR1"}),
        "brief": dict(duration="15ms"),
    }.items():
        script += watch(name=name, **common, **keys) + alert(above="1k/s") + alert(name="b", budget=1000)
    work = f"{job} faults 3000; sleep 0.02"
    lab.run(script, "--",
            *script_of(work, f"{PMULUA} mark go", "kill -USR1 $PPID", work, f"{PMULUA} mark go", work, work))
    assert {line["watch"] for line in of_type(lab.lines(), "row")} == {"all", "marks", "alerts", "scripted",
                                                                       "signal", "brief"}
    assert pick(check_same(lab), watch="marks", alert="b")

    # On the track of a watch that never waited, they cut.
    marks = [line["mono_ns"] for line in pick(of_type(lab.lines(), "mark"), name="go")]
    every = pick(of_type(lab.lines(), "row"), watch="all")
    replay(lab, watch(name="all", every="2ms", start={"mark": "go"}, stop={"mark": "go"}))
    assert [row["mono_ns"] for row in lab.rows()] == [
        row["mono_ns"] for row in every
        if row["mono_ns"] > marks[0] and row["mono_ns"] - row["duration_ns"] < marks[1]]


@pytest.mark.needs("all_processes")
def test_appended_runs_of_the_whole_machine(lab):
    job = lab.program()
    outputs = [Code(f'pmu.{kind} {{ "{path}", append = true }}') for kind,
               path in (("record", "run.db"), ("jsonl", "out.jsonl"))]
    script = "".join(watch(name=per, per=per, cpus=sorted(os.sched_getaffinity(0)), max_series=20,
                           events="faults,task-clock", output=outputs)
                     + alert(metric="faults", above="5k/s") + alert(metric="faults", budget=1000)
                     for per in ("process", "cpu", "cgroup"))
    script += watch(name="job", command=[job, "faults", 2000], output=outputs)
    for _ in range(2):
        lab.run(script, before=["-d", "150ms"])
    live = [line for line in lab.lines() if line["type"] != "start"]
    (lab.folder / "out.jsonl").unlink()
    replay(lab, script)
    assert lab.lines()[1:] == live and of_type(live, "alert")

    cpu = min(os.sched_getaffinity(0))
    replay(lab, watch(name="cpu", cpus=cpu, per="total", events="task-clock", every="1h"))
    assert len(lab.rows()) == 2
    assert total(lab.rows(), "task-clock") == total(of_type(live, "row"), "task-clock", watch="cpu", cpu=cpu)


@own
def test_a_script_that_stops_itself_stops_again(lab):
    job = lab.worker()
    monitor = lab.start(watch(process=job.pid, every="1ms", output=BOTH) + alert(above="1k/s")
                        + alert(name="b", budget=2000, action=Code("function() pmu.stop() end")))
    job.begin("faults 50000")
    monitor.wait()
    assert pick(check_same(lab), alert="b")


@own
def test_rotated_pieces_continue_and_other_runs_start_afresh(lab):
    job = lab.worker()
    outputs = [Code('pmu.record { "run.db", rotate = "1kB" }'), BOTH[1],
               Code('pmu.csv { "out.csv", rotate = "1kB" }')]
    alerts = alert(above="1k/s", window="100ms") + alert(name="b", budget=2500)
    monitor = lab.start(watch(process=job.pid, per="total", every="5ms", output=outputs) + alerts)
    for pieces in 1, 2, 3:
        job.do("faults 1000")
        monitor.until(lambda: min(len(list(lab.folder.glob(p))) for p in ("run-*.db", "out-*.csv")) >= pieces,
                      "a rotation")
    monitor.stop()
    pieces = sorted((path.name for path in lab.folder.glob("run*.db")), reverse=True)
    texts = [path.name for path in lab.folder.glob("out*.csv")]
    live = of_type(lab.lines(), "alert")
    again = watch(every="5ms", output=Code('pmu.jsonl "again.jsonl"')) + alerts
    replay(lab, again, *texts)
    counts = [[(row["mono_ns"], row["page-faults"]) for row in of_type(lab.lines(name), "row")]
              for name in ("out.jsonl", "again.jsonl")]
    assert counts[0] == counts[1]
    assert len(pick(lab.lines("again.jsonl"), alert="b")) == 1
    assert len(pick(check_same(lab, *pieces), alert="b")) == 1

    whole = Code('pmu.record "whole.db"')
    replay(lab, watch(every="5ms", output=whole) + alerts, *pieces)
    replay(lab, again, "whole.db", "whole.db")
    first = of_type(lab.lines("again.jsonl"), "alert")[:len(live)]
    assert of_type(lab.lines("again.jsonl"), "alert") == 2 * first
    assert pick(first, alert="page-faults") == pick(live, alert="page-faults")


@pytest.mark.needs("root", "all_processes")
def test_filters_and_folds_without_privilege(lab):
    one, two = lab.worker("a"), lab.worker("b")
    monitor = lab.start(watch(name="t", process=lab.name("*"), per="thread", every="2ms", engine="cpu",
                              events=[SYSCALL, "cs", "page-faults"], output=RECORD)
                        + watch(name="p", process=lab.name("*"), events={"rss": "proc/rss/"},
                                output=[RECORD, Code('pmu.csv "rss.csv"')]))
    one.do("threads 3 work 100")
    two.do("work 1000")
    two.do("nap 30")
    one.kill()
    monitor.until(lambda: any("exit" in row["flags"] for row in lab.rows("rss.csv")), "the exit")
    monitor.stop()

    def rows(**keys):
        assert replay(lab, watch(**{"events": SYSCALL, **keys}), user=NOBODY).stderr == ""
        return lab.rows()

    folded = rows(per="process", every="10ms")
    assert (total(folded, SYSCALL, pid=one.pid), total(folded, SYSCALL, pid=two.pid)) == (300, 1000)
    assert [row["pid"] for row in folded if "exit" in row["flags"]] == [one.pid]
    assert all(row["mono_ns"] % (10 * MS) == 0 for row in folded if row["mono_ns"] < folded[-1]["mono_ns"])
    assert total(rows(process=one.name, per="total"), SYSCALL) == 300
    assert total(rows(process={"name": lab.name("*"), "exclude": one.name}, per="name"), SYSCALL) == 1000
    assert {row["name"] for row in rows(process=two.pid)} == {two.name}
    assert total(rows(events="syscalls:*ppid", per="total"), SYSCALL) == 1300
    assert total(rows(events="Context-Switches", per="total"), "Context-Switches") > 0

    # Levels add up across processes, and not across time.
    latest = {row["pid"]: row["rss"] for row in lab.rows("rss.csv") if row["rss"] is not None}
    for file in "run.db", "rss.csv":
        replay(lab, watch(events={"rss": "proc/rss/"}, per="total", every="1h"), file, user=NOBODY)
        assert [row["rss"] for row in lab.rows()] == [latest[two.pid]]

    told = replay(lab, watch(name="x", events=SYSCALL, cgroup="/a", per="cpu")).stderr
    assert "cannot be filtered by cgroup" in told and 'cannot be parted by cpu, so per is "thread"' in told


@own
def test_another_cpus_events_and_formulas(lab):
    lab.run(watch(events="page-faults,task-clock", metrics="cpu-percent",
                  output=[RECORD, Code('pmu.csv "live.csv"')])
            + watch(output=RECORD, every="20ms"), "--", lab.program(), "faults", 500)
    assert 'watches "watch1" and "watch2"' in replay(lab, watch(name="x", every="20ms")).stderr
    with sqlite3.connect(lab.folder / "run.db") as db:
        db.execute("UPDATE columns SET name = 'far_pmu/a=1,b=2/' WHERE name = 'task-clock'")
        db.execute("UPDATE columns SET name = 'far_metric' WHERE name = 'cpu-percent'")
        db.execute("UPDATE counters SET type = 77 WHERE position = 1")
    db.close()
    script = 'pmu.define("near", "far_pmu/a=1,b=2/")\n'
    script += 'assert(pmu.supported "near" and not pmu.supported "cs")\n'
    assert replay(lab, script + watch(events="{faults,near}", metrics={"share": "far_metric"})).stderr == ""
    assert [(row["faults"], row["near"], row["share"]) for row in lab.rows()] == [
        (row["page-faults"], row["task-clock"], row["cpu-percent"]) for row in lab.rows("live.csv")]

    # The recording of a live run cannot be made again, so no replay writes over it.
    kept = (lab.folder / "run.db").read_bytes()
    assert "recording of a live run" in replay(lab, watch(output=RECORD), "live.csv").stderr
    assert (lab.folder / "run.db").read_bytes() == kept


@own
def test_a_signal_goes_only_to_the_process_that_was_recorded(lab):
    job = lab.worker()
    monitor = lab.start(watch(process=job.pid, output=BOTH))
    job.do("faults 1000")
    monitor.stop()
    script = watch(output=None) + alert(budget=500, action=Code('pmu.signal "TERM"'))

    def spared(*args):
        told = replay(lab, script, *args).stderr
        job.do("nap 0")
        return told

    def change(statement):
        (lab.folder / "changed.db").write_bytes((lab.folder / "run.db").read_bytes())
        with sqlite3.connect(lab.folder / "changed.db") as db:
            db.execute(statement)
        db.close()
        return "--actions", "changed.db"

    assert f"would send signal TERM to pid {job.pid}" in spared("run.db")
    assert "not a recording of this machine" in spared("--actions", "out.jsonl")
    assert "not a recording of this machine" in spared(*change("UPDATE clocks SET boot_id = 'another'"))
    assert "another name" in spared(*change("UPDATE identities SET name = 'another'"))
    spared(*change("UPDATE identities SET seen_boot_ns = 1"))
    replay(lab, script, "--actions", "run.db")
    assert job.process.wait(20) == -signal.SIGTERM
