# SPDX-License-Identifier: GPL-2.0-only
"""What `pmulua stat` counts, when, and how it ends: known answers, with perf's beside them."""

import os
import re
import signal
import subprocess

import pytest

from lab import BREAKPOINT, NOBODY, PMULUA, SOURCE, SYSCALL, WORKLOAD, paranoia
from statting import Control, added, counts, fields, needs_perf, ours, perfs

pytestmark = pytest.mark.needs("own_processes")
BOTH = pytest.mark.parametrize("tool", [ours, pytest.param(perfs, marks=needs_perf)])
WRITES = ["-x,", "-e", BREAKPOINT]
WAITS = ["sh", "-c", "echo running; exec sleep 600"]


@pytest.fixture
def control(lab):
    with Control(lab) as made:
        yield made


def interrupt(run):
    return run.stop(-signal.SIGINT).stderr


def writes(text, at=0):
    """perf leaves the length out of a breakpoint's name."""
    values, = counts(text, at).values()
    return values


@BOTH
@pytest.mark.needs("tracepoints")
def test_a_command_and_its_children(lab, tool):
    run = tool(lab, "-x,", "-e", f"{SYSCALL},{BREAKPOINT},faults", WORKLOAD,
               *"work 100 + child work 20 + threads 3 work 1000".split())
    calls, stores, faults = counts(run.wait().stderr).values()
    assert calls == stores == [3120] and 3120 < faults[0] < 3500


@BOTH
@pytest.mark.parametrize("option, expected", [("-p", 1230), ("-t", 1030)])
def test_running_tasks_and_what_they_start(lab, control, tool, option, expected):
    worker, rival = lab.worker(), lab.worker()
    worker.do("pool 2")
    run = tool(lab, *WRITES, option, worker.pid, control.option)
    control.ask("ping")
    rival.do("work 7")
    worker.do("work 1000 + pooled work 100 + child work 30")
    assert writes(interrupt(run)) == [expected]


@BOTH
def test_threads_come_with_the_busiest_first(lab, control, tool):
    worker = lab.worker()
    worker.do("pool 2")
    run = tool(lab, *WRITES, "--per-thread", "-p", worker.pid, control.option)
    control.ask("ping")
    worker.do("work 5 + pooled work 100")
    lines = fields(interrupt(run))
    assert [line[1] for line in lines] == ["100", "100", "5"]
    assert {line[0].split("-")[1] for line in lines} == set(os.listdir(f"/proc/{worker.pid}/task"))
    assert [line[0].split("-")[0] for line in lines] == ["pooled", "pooled", worker.name]


@pytest.mark.parametrize("user", [None, pytest.param(NOBODY, marks=pytest.mark.needs("root"))])
@pytest.mark.parametrize("target", ["-a --per-thread", "-a --per-process", "--process {} --per-process",
                                    "--process {}"])
def test_processes_by_name_or_all(lab, user, target):
    if user and paranoia() > 2:
        pytest.skip("other users may count nothing here")
    workers = [lab.worker("job1", user=user), lab.worker("job2", user=user)]
    run = ours(lab, *WRITES, *target.format(lab.name("job*")).split(), "sh", "-c", "echo running; read x",
               stdin=subprocess.PIPE, user=user)
    run.says("running")
    for count, worker in zip((30, 40), workers):
        worker.do(f"work {count}")
    run.process.communicate(b"\n")
    lines = fields(run.wait().stderr)
    if "--per" in target:
        assert [line[:2] for line in lines if line[0].startswith(lab.tag)] == [
            [f"{workers[1].name}-{workers[1].pid}", "40"], [f"{workers[0].name}-{workers[0].pid}", "30"]]
    else:
        assert [line[0] for line in lines] == ["70"]


@pytest.mark.needs("all_processes")
def test_each_process_of_a_command(lab):
    run = ours(lab, *WRITES, "--per-process", WORKLOAD, *"work 100 + child work 20 + child work 3".split())
    assert writes(run.wait().stderr, 1) == [100, 20, 3]


@BOTH
@pytest.mark.needs("all_processes", "two_cpus", "tracepoints")
def test_cgroups_go_with_events_by_position(lab, control, tool):
    workers, paths = [lab.worker(), lab.worker()], []
    cpus = sorted(os.sched_getaffinity(0))[:2]
    for name, worker, cpu in zip("ab", workers, cpus):
        path, folder = lab.cgroup(name)
        (folder / "cgroup.procs").write_text(str(worker.pid))
        worker.do(f"pin {cpu}")
        paths.append(path)
    run = tool(lab, "-x,", "-A", "-C", f"{cpus[0]},{cpus[1]}", "-e", SYSCALL, "-e", SYSCALL,
               "-G", ",".join(paths), control.option)
    control.ask("ping")
    workers[0].do("work 11")
    workers[1].do("work 22")
    assert [(line[1], line[4]) for line in fields(interrupt(run))] == [
        ("11", paths[0]), ("<not counted>", paths[0]), ("<not counted>", paths[1]), ("22", paths[1])]


@BOTH
@pytest.mark.needs("all_processes")
def test_a_lone_cgroup_takes_the_events_before_it(lab, tool):
    path, _ = lab.cgroup("a")
    run = tool(lab, "-ax,", "-e", "cs,faults", "-G", path, "-e", "migrations", "true")
    assert [line[3] for line in fields(run.wait().stderr)] == [path, path, ""]


@BOTH
@pytest.mark.parametrize("when", [[], ["-I", 10]], ids=["once", "intervals"])
def test_control_counts_only_while_enabled(lab, control, tool, when):
    worker = lab.worker()
    run = tool(lab, *WRITES, "-p", worker.pid, "-D", -1, *when, control.option)
    for word, count in ("ping", 1), ("enable", 2), ("disable", 4), ("enable", 8), ("disable", 16):
        control.ask(word)
        worker.do(f"work {count}")
    run.until(lambda: not when or sum(map(int, re.findall(r"\d,(\d+),,mem", run.stderr))) >= 10,
              "the counts")
    text = interrupt(run)
    assert added(writes(text, len(when) // 2)) == 10
    assert re.findall(r"Events (\w+)", text) == ["disabled", "enabled", "disabled", "enabled", "disabled"]


@BOTH
def test_control_by_descriptors_and_of_one_event(lab, control, tool):
    worker, ends = lab.worker(), [end.fileno() for end in control.ends]
    run = tool(lab, "-x,", "-e", "faults,minor-faults", "-p", worker.pid,
               "--control", "fd:%d,%d" % tuple(ends), pass_fds=ends)
    control.ask("ping")
    worker.do("faults 10")
    control.ask("disable faults")
    worker.do("faults 200")
    text = interrupt(run)
    assert list(counts(text).values()) == [[10], [210]] and text.startswith("Event faults disabled\n")


@BOTH
def test_a_delay_leaves_out_the_start(lab, tool):
    run = tool(lab, *WRITES, "-D", 500, WORKLOAD, stdin=subprocess.PIPE)
    run.process.stdin.write(b"work 300\n")
    run.process.stdin.flush()
    run.says("300")
    if "enabled" in run.stderr:
        pytest.skip("the machine is too slow for this delay")
    run.says("Events enabled")
    run.process.communicate(b"work 20\n")
    assert writes(run.wait().stderr) == [20] and run.stderr.startswith("Events disabled\nEvents enabled\n")


@pytest.mark.parametrize("interval", [0.1, 1, 7.5])
def test_intervals_add_up(lab, interval):
    run = ours(lab, *WRITES, "-I", interval, "--summary", WORKLOAD, *"work 2000 + nap 20 + work 500".split())
    *parts, whole = writes(run.wait().stderr, 1)
    assert added(parts) == whole == 2500 and len(parts) > 1


@pytest.mark.needs("all_processes")
@pytest.mark.parametrize("target", [["-a"], ["--process", "nonesuch"]], ids=" ".join)
def test_intervals_are_counted_from_the_start(lab, target):
    times = [float(line[0]) for line in
             fields(ours(lab, "-x,", "-e", "cs", *target, "-I", 70, "--interval-count", 3).wait().stderr)]
    assert len(times) == 3 and all(time >= 0.07 * n - 1e-9 for n, time in enumerate(times, 1))


@BOTH
def test_the_command_outlives_its_intervals(lab, tool):
    run = tool(lab, "-x,", "-e", "faults", "-I", 10, "--interval-count", 2, "sh", "-c", "read x; exit 5",
               stdin=subprocess.PIPE)
    run.until(lambda: len(fields(run.stderr)) == 2, "two intervals")
    run.process.communicate(b"\n")
    assert len(fields(run.wait(5).stderr)) == 2


@pytest.mark.parametrize("option", ["-p", "-t"])
def test_it_ends_with_its_tasks(lab, control, option):
    worker = lab.worker()
    run = ours(lab, *WRITES, option, worker.pid, control.option)
    control.ask("ping")
    worker.do("work 9")
    worker.process.kill()
    assert writes(run.wait().stderr) == [9]


def test_the_commands_status_and_streams_are_its_own(lab):
    """Not beside perf, which loses the status of a command that ends before it begins to wait."""
    run = ours(lab, "-e", "software/config=999/", "sh", "-c", 'echo "${PMULUA_CONTROL-unset}"; exit 7')
    assert run.wait(7).stdout == "unset\n" and "<not supported>" in run.stderr


@BOTH
def test_a_timeout_ends_the_command(lab, tool):
    assert re.fullmatch(r"sleep: Terminated\n\d+,,faults.*\n",
                        tool(lab, "-x,", "-e", "faults", "--timeout", 300, "sleep", 600).wait().stderr)


@BOTH
def test_ctrl_c_prints_the_counts(lab, tool):
    run = tool(lab, "-x,", "-e", "faults", *WAITS)
    run.says("running")
    os.killpg(run.pid, signal.SIGINT)
    assert run.process.wait(60) in (0, -signal.SIGINT)
    assert re.search(r"^\d+,,faults", run.stderr, re.MULTILINE)


def test_sigterm_prints_the_counts_and_reaches_the_command(lab):
    run = ours(lab, "-x,", "-e", "faults", *WAITS, stdout=subprocess.PIPE)
    assert run.process.stdout.readline() == b"running\n"
    run.process.terminate()
    assert run.process.stdout.read() == b"" and len(fields(run.wait(-signal.SIGTERM).stderr)) == 1


def test_a_crash_is_not_hidden(lab):
    assert ours(lab, "sh", "-c", "kill -KILL $$").wait(137).stderr.startswith("sh: Killed\n")


@pytest.mark.parametrize("program, why", [("nonesuch", "No such file"), ("./orphan", "No such file")])
def test_a_command_that_cannot_run_gets_no_counts(lab, program, why):
    lab.write("orphan", "#!/no/such/interpreter\n", 0o755)
    assert re.fullmatch(f'pmulua: cannot run "{program}": {why}.*\n', ours(lab, program).wait(1).stderr)


def test_lost_output_fails(lab):
    assert "cannot write /dev/full" in ours(lab, "-o", "/dev/full", "true").wait(1).stderr


def test_it_ends_when_its_reader_has_gone(lab):
    run = ours(lab, "-x,", "-I", 1, "sleep", 600, stderr=subprocess.PIPE)
    run.process.stderr.readline()
    run.process.stderr.close()
    run.wait(1)


def test_explain_gives_the_reasons(lab):
    assert 'cannot count "software/config=999/"' in ours(
        lab, "--explain", "-e", "software/config=999/", "true").wait().stderr


@pytest.mark.needs("root")
def test_without_privilege_there_is_no_false_zero(lab):
    if paranoia() != 2:
        pytest.skip("needs kernel.perf_event_paranoid=2")
    run = ours(lab, "-x,", "-e", "cs", "sleep", 0.01, user=NOBODY)
    assert counts(run.wait().stderr) == {"cs:u": ["<not supported>"]}
    for args in ["-a"], ["-e", "faults:k"], ["-p", 1]:
        run = ours(lab, *args, "echo", "ran", user=NOBODY).wait(1)
        assert re.fullmatch("pmulua: .*no permission.*\n", run.stderr) and run.stdout == ""


@pytest.mark.parametrize("args, status, message", [
    ("--nonesuch", 2, "unknown option --nonesuch"), ("-aZ", 2, "unknown option -Z"),
    ("--per", 2, "could be --per-"), ("-e", 2, "-e needs a value"), ("--append=1", 2, "takes no value"),
    ("--no-scale true", 2, "option --no-scale (--scale) is not supported"),
    ("-ar 3 true", 2, "option -r (--repeat) is not supported; run it in a loop"),
    ("record true", 2, '"perf stat record" is not'), ("rep", 2, '"perf stat rep" is not'),
    ("-I 0.01", 2, "from 0.1 up"), ("-I 1s", 2, "from 0.1 up"), ("-D -2", 2, "whole number"),
    ("--interval-count 2", 2, "needs -I"), ("--timeout 5", 2, "10 milliseconds"),
    ("--timeout 100 -I 10", 2, "does not go with -I"), ("-o x --log-fd 2", 2, "choose one"),
    ("--log-fd 77", 2, "not open"), ("-A true", 2, "add -a or -C"), ("--per-thread true", 2, "needs -p"),
    ("-a -G a -e cs", 2, '"a" has no event'), ("-a -e cs -G a,b", 2, '"b" has no event'),
    ("-p 1x", 2, "not a list of pids"), ("-C 1-", 2, "-C: "), ("-e cache-mises true", 2, '"cache-misses"?'),
    ("-e proc/rss/ true", 2, "only counters"), ("--emon -j", 2, "a form of its own"),
    ("--per-process -e user_time true", 2, "only for the command as a whole"),
    ("--control 3", 2, "takes fifo:"), ("--control fifo:none", 2, "mkfifo"),
    ("--control fd:77", 2, "not an open"),
    ("--event-file none.json true", 2, "none.json"), ("-o no/folder true", 1, "cannot write no/folder"),
    ("-p 4194304", 1, "no process 4194304"), ("-t 4194304", 1, "no thread 4194304"),
])
def test_mistakes(lab, args, status, message):
    text = ours(lab, *args.split()).wait(status).stderr
    assert message in text and text.count("\n") == 1


@needs_perf
def test_each_of_perfs_options_is_taken_or_refused_by_name(lab):
    usage = subprocess.run(["perf", "stat", "-h"], capture_output=True, text=True).stderr
    listed = re.findall(r"^ {4}(?:(-\w), | {4})(--[\w-]+)", usage, re.MULTILINE)
    help_text = subprocess.check_output([PMULUA, "stat", "--help"], text=True)
    manual = (SOURCE / "docs/stat.md").read_text()
    assert len(listed) > 50
    for letter, name in listed:
        if re.search(f"{name}[ ,\n]", help_text):
            assert name in manual
            continue
        for spelling in filter(None, (letter, name)):
            assert f"option {spelling} " in ours(lab, spelling, "true").wait(2).stderr
