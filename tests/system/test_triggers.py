# SPDX-License-Identifier: GPL-2.0-only
"""Starting and stopping on the user's signal, mark, time or alert."""

import os
import signal
import socket
import stat
import time

import pytest

from lab import BREAKPOINT, MS, PMULUA, Code, alert, both_engines, machine, pick, total, watch

pytestmark = pytest.mark.needs("own_processes")
BOTH = Code('{ pmu.csv "out.csv", pmu.jsonl "out.jsonl" }')


def mark(lab, *args, status=0):
    return lab.launch("mark", *args).wait(status)


def span(rows):
    return rows[0]["mono_ns"] - rows[0]["duration_ns"], rows[-1]["mono_ns"]


@both_engines
@pytest.mark.parametrize("every", ["1ms", "1h"])
def test_only_what_lies_between_two_marks_is_counted(lab, engine, every):
    job = lab.worker()
    monitor = lab.start(watch(process=job.name, per="total", every=every, engine=engine, output=BOTH,
                              start={"mark": "go"}, stop={"mark": "end"}))
    job.do("faults 1000")
    mark(lab, "end")
    mark(lab, "go")
    began = time.monotonic_ns()
    job.do("faults 20")
    mark(lab, "go")
    job.do("faults 3")
    mark(lab, "end")
    job.do("faults 1000")
    monitor.wait()
    assert total(lab.rows()) == 23
    marks = pick(lab.lines(), type="mark")
    assert [each["name"] for each in marks] == ["end", "go", "go", "end"]
    first, last = span(lab.rows())
    assert marks[1]["mono_ns"] < first < began < marks[3]["mono_ns"] < last


@pytest.mark.needs("all_processes", "breakpoints")
@pytest.mark.parametrize("per", ["process", "cpu"])
def test_bins_add_up_from_the_start_on(lab, per):
    job, rival = lab.worker(), lab.worker()
    rival.begin("compute 900000000000")
    monitor = lab.start(watch(events=["task-clock", BREAKPOINT], per=per, start={"mark": "go"},
                              duration="500ms"))
    job.do("work 1000 + nap 30")
    mark(lab, "go")
    job.do("work 7")
    monitor.wait()
    first, last = span(lab.rows())
    assert last - first == 500 * MS or (per == "cpu" and last - first > 500 * MS)
    assert total(lab.rows(), "task-clock") == machine()["cpus"] * (last - first)
    assert total(lab.rows(), BREAKPOINT, **{"pid": job.pid} if per == "process" else {}) == 7


@both_engines
def test_one_signal_starts_and_then_stops(lab, engine):
    job = lab.worker()
    monitor = lab.start(watch(process=job.pid, zeros=True, engine=engine,
                              start={"signal": "USR1"}, stop={"signal": "sigusr1"}))
    job.do("faults 1000")
    monitor.process.send_signal(signal.SIGUSR1)
    monitor.writes(lambda rows: pick(rows, pid=job.pid))
    job.do("faults 20")
    monitor.process.send_signal(signal.SIGUSR1)
    monitor.wait()
    assert total(lab.rows()) == 20


@both_engines
def test_at_a_time(lab, engine):
    job, at = lab.worker(), time.time() + 1.5
    lab.run(watch(process=job.pid, per="total", engine=engine, start={"at": at},
                  stop={"at": str(at + 0.5)}))
    rows = lab.rows()
    assert at <= rows[0]["time"] - rows[0]["duration_ns"] / 1e9 + 1e-4 < at + 0.5
    assert rows[-1]["time"] >= at + 0.4999


@both_engines
@pytest.mark.parametrize("start", [Code("storm"), {"alert": "storm"}])
def test_alerts_start_one_watch_and_stop_it(lab, engine, start):
    job, other = lab.worker(), lab.worker()
    monitor = lab.start(
        watch(process=other.pid, output=Code("pmu.table()")) +
        "storm = " + alert(name="storm", budget=9) +
        watch(process=job.pid, every="1h", engine=engine, start=start, stop={"alert": "enough"}) +
        alert(name="enough", budget=100))
    job.do("faults 1000")
    other.do("faults 10")
    monitor.says("storm firing")
    mark(lab, "this is answered after the start")
    job.do("faults 100 + nap 20 + faults 1")
    monitor.says("enough firing")
    mark(lab, "and this after the stop")
    job.do("faults 1000")
    assert total(monitor.finish()) == 101


@both_engines
def test_alerts_know_of_a_process_that_came_before_the_start_and_sleeps(lab, engine):
    job = lab.worker()
    monitor = lab.start(watch(process=job.name, engine=engine, start={"mark": "go"}) +
                        alert(below="1/s"))
    job.do("nap 50")
    assert "firing" not in monitor.stderr
    mark(lab, "go")
    monitor.says(f"(pid {job.pid}): page-faults is 0/s")


@both_engines
@pytest.mark.needs("breakpoints")
def test_a_command_marks_its_own_phase_and_runs_on(lab, engine):
    job = lab.program()
    monitor = lab.run(
        watch(events=BREAKPOINT, every="1h", engine=engine, start={"mark": "go"}, stop={"mark": "end"}),
        "--", "sh", "-ec", f"""test -S "$PMULUA_CONTROL"; unset PMULUA_RUNTIME_DIR
            {job} work 1000; {PMULUA} mark go; {job} work 23; {PMULUA} mark end
            {job} work 1000 + nap 100; {PMULUA} mark later; echo done; exit 7""", status=7)
    assert total(lab.rows(), BREAKPOINT) == 23 and monitor.stdout == "done\n"


def test_a_script_marks(lab):
    job = lab.worker()
    lab.run(watch(process=job.pid, per="total", output=BOTH, start={"mark": "go"}, stop={"mark": "end"}) +
            '''pmu.mark "loaded"
               local names = { "end", "go" }
               pmu.timer("20ms", function() pmu.mark(table.remove(names) or "end") end)''')
    assert [each["name"] for each in pick(lab.lines(), type="mark")][:3] == ["loaded", "go", "end"]
    assert lab.rows()


def test_marks_reach_every_run_of_the_user_or_just_one(lab):
    job, name = lab.worker(), 'say "hi"\t\x1b\xe9'
    runs = [lab.start(watch(process=job.pid, output=Code(f'pmu.jsonl "{i}"')), before=options)
            for i, options in enumerate([[], [], ["--control", "own.sock"]])]
    assert stat.S_IMODE((lab.folder / "runtime").stat().st_mode) == 0o700
    sockets = [*(lab.folder / "runtime").iterdir(), lab.folder / "own.sock"]
    assert [stat.S_IMODE(path.stat().st_mode) for path in sockets] == [0o600] * 3
    before = time.time(), time.monotonic_ns()
    mark(lab, name)
    mark(lab, "--control", "own.sock", "private")
    for run in runs:
        run.stop()
    marks = [pick(lab.lines(str(i)), type="mark") for i in range(3)]
    assert [[each["name"] for each in of_run] for of_run in marks] == [[name], [name], ["private"]]
    assert marks[0][0]["mono_ns"] == marks[1][0]["mono_ns"] > before[1]
    assert before[0] < marks[0][0]["time"] < time.time()
    assert not any(path.exists() for path in sockets)


def test_any_program_can_send_a_mark_and_nonsense_is_ignored(lab):
    monitor = lab.start(watch(process=lab.worker().pid, output=BOTH), before=["--control", "c"])
    now = time.monotonic_ns()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
        for text in f"timed\n{now}", "", "x" * 128, "y" * 9000, "\n5", "echoed\n", f"future\n{2 * now}":
            sender.sendto(text.encode(), str(lab.folder / "c"))
    mark(lab, "--control", "c", "last")
    monitor.stop()
    marks = pick(lab.lines(), type="mark")
    assert [each["name"] for each in marks] == ["timed", "echoed", "future", "last"]
    assert marks[0]["mono_ns"] == now < marks[2]["mono_ns"] < time.monotonic_ns()


def test_a_mark_that_nobody_takes_is_an_error(lab):
    monitor = lab.start(watch(process=lab.worker().pid, start={"mark": "go"}))
    monitor.pause()
    assert "has not answered" in mark(lab, "go", status=1).stderr
    monitor.process.kill()
    monitor.wait(-signal.SIGKILL)
    assert "no run of this user listens" in mark(lab, "go", status=1).stderr
    assert "cannot reach a run at nowhere" in mark(lab, "--control=nowhere", "go", status=1).stderr
    assert "1 to 127 bytes" in mark(lab, "x" * 128, status=2).stderr
    assert "takes one name" in mark(lab, status=2).stderr

    lab.run(watch(output=BOTH), "--", "true")
    assert os.listdir(lab.folder / "runtime") == []


def test_a_control_socket_takes_no_ones_place(lab):
    script = watch(process=lab.worker().pid, start={"mark": "go"})
    lab.write("file", "precious")
    lab.start(script, before=["--control", "live"])
    for path in "file", "live":
        assert "cannot listen" in lab.run(script, before=["--control", path], status=1).stderr
    assert lab.read("file") == "precious"
    mark(lab, "--control", "live", "go")

    (lab.folder / "runtime").mkdir(0o755)
    (lab.folder / "runtime").chmod(0o755)
    assert "not this user's alone" in lab.run(script, status=1).stderr


@pytest.mark.parametrize("script, message", [
    (watch(start="go"), 'start: expected { signal = "USR1" }, { mark = "go" }'),
    (watch(start={"signal": "KILL"}), "expected USR1, USR2"),
    (watch(start={"at": 60}), "a Unix time in seconds"),
    (watch(start={"at": 2e9}, stop={"at": 1.9e9}), "swap them"),
    (watch(stop={"mark": "a\nb"}), "one line"),
    (watch(stop={"alert": "strom"}) + alert(name="storm", budget=1), 'did you mean "storm"?'),
    (watch(start={"alert": "own"}) + alert(name="own", budget=1), "no other watch has an alert"),
    ("".join(watch(start={"alert": a}, output=None) + alert(name=b, budget=1) for a, b in ("ab", "bc", "ca")),
     "rules.lua:1: start: it would wait for ever"),
])
def test_mistakes(lab, script, message):
    assert message in lab.run(script, status=2).stderr


@pytest.mark.parametrize("faults, starts", [(10, False), (5000, True)])
def test_a_watch_waits_for_an_alert_only_while_that_can_fire(lab, faults, starts):
    job, other = lab.worker(), lab.worker("other")
    monitor = lab.start(
        watch(process=job.pid, every="1h", output=None) + alert(name="a", above=1000, window="1h") +
        watch(process=other.pid, per="total", start={"alert": "a"}, duration="20ms") +
        alert(name="b", above="1G/s") +
        watch(name="third", process=other.pid, start={"alert": "b"}, output=None))
    job.begin(f"faults {faults} + exit 0")
    assert "third: it will never start" in monitor.wait().stderr
    assert bool(lab.rows()) == starts


def test_watches_that_are_left_waiting_for_each_other_give_up(lab):
    job, other = lab.worker(), lab.worker("other")
    monitor = lab.start(watch(process=job.pid) + alert(name="a", budget="1G") + "".join(
        watch(process=other.pid, start={"alert": start}, output=None) + alert(name=own, budget=1)
        for start, own in ("ab", "ba")))
    job.kill()
    assert monitor.wait().stderr.count("it will never start") == 2
