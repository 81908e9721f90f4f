# SPDX-License-Identifier: GPL-2.0-only
"""`pmulua top` as its users meet it: in a terminal, against workloads of known counts."""

import os
import pty
import re
import select
import shlex
import signal
import subprocess
import termios
from pathlib import Path

import pytest

from lab import NOBODY, PATIENCE, PMULUA, SOURCE, can_count, paranoia, until
from terminal import Top, table

pytestmark = pytest.mark.needs("own_processes")
FAULTS = "-e", "page-faults"
MANUAL = (SOURCE / "docs/top.md").read_text()


def pids(*workers):
    return "-p", ",".join(str(worker.pid) for worker in workers)


@pytest.mark.needs("all_processes")
def test_counts_are_exact_and_the_keys_arrange_them(lab):
    a, b, c = (lab.worker(stem) for stem in ("alpha", "beta", "gamma"))
    top = Top(lab, *FAULTS, "--totals", "--sort", "page-faults", "--filter", lab.tag.upper())
    top.shows(c.name)
    for job, count in (a, 200), (b, 3000), (c, 10):
        job.do(f"faults {count}")
    # The tag may be a part of some other name, or a pid.
    ours = {a.name, b.name, c.name}

    def order(*expected):
        top.until(lambda screen: [(row["NAME"], row["FAULT"]) for row in table(screen) if row["NAME"] in ours]
                  == [(job.name, str(count)) for job, count in expected], "an order")

    order((b, 3000), (a, 200), (c, 10))
    top.press("r")
    order((c, 10), (a, 200), (b, 3000))
    top.press("Left", "<")
    order((a, 200), (b, 3000), (c, 10))
    top.press("/", "b", "x", "BSpace", "Enter")
    order((b, 3000))
    top.press("/", "C-u", *str(c.pid), "Enter")
    order((c, 10))
    c.kill()
    top.lacks(c.name)
    top.press("Escape")
    top.lacks("filter:")


def test_rates_are_per_second_and_plotted(lab):
    job = lab.worker()
    top = Top(lab, *pids(job), *FAULTS, "-s", "FAULT/s", every="500ms")
    top.lists("PID", "FAULT/s", {job.pid: 0})
    # A burst that straddles two intervals, or an interval that load has stretched, needs another.
    for _ in range(10):
        job.do("faults 1000")
        screen = top.until(lambda screen: [row["FAULT/s"] for row in table(screen)] not in ([], ["0"]), "it")
        if float(table(screen)[0]["FAULT/s"]) == pytest.approx(2000, rel=0.03):
            break
        top.lists("PID", "FAULT/s", {job.pid: 0})
    else:
        pytest.fail(screen)
    top.shows(rf"FAULT/s 0-\d{{4}}$[\s\S]*{job.name} .*[▇█]$")


def test_a_pause_holds_the_screen_and_loses_nothing(lab):
    job, other = lab.worker(), lab.worker("other")
    top, witness = (Top(lab, *pids(job, other), *FAULTS, "-t", "-s", "pid") for _ in range(2))
    for each in top, witness:
        each.shows(job.name)
    top.press("Space")
    top.shows("PAUSED")
    job.do("faults 500")
    other.kill()
    witness.lists("PID", "FAULT", {job.pid: 500})
    top.press("r")
    top.lists("PID", "FAULT", dict.fromkeys(sorted([job.pid, other.pid], reverse=True), 0))
    top.press("Space")
    top.lists("PID", "FAULT", {job.pid: 500})
    job.kill()
    top.shows(rf"every process has exited[\s\S]*{job.name} .* 500 .*exit")


@pytest.mark.needs("all_processes", "cgroups")
def test_threads_cgroups_and_the_interval_are_switched(lab):
    path, directory = lab.cgroup("")
    job = lab.worker()
    job.do("pool 2 + pooled faults 1")
    (directory / "cgroup.procs").write_text(str(job.pid))
    keeper, brief = lab.worker("keeper"), lab.worker("brief")
    top = Top(lab, *pids(job, keeper, brief), *FAULTS, "-t", "-s", "pid", "-H", "-f", job.pid)
    top.shows("5 threads")
    brief.kill()
    job.do("pooled faults 70")
    tids = sorted(map(int, os.listdir(f"/proc/{job.pid}/task")))
    top.lists("TID", "FAULT", {tid: 0 if tid == job.pid else 70 for tid in tids})
    top.press("H", "+")
    top.shows("2 processes.* every 200ms")
    job.do("pooled faults 70")
    top.lists("PID", "FAULT", {job.pid: 140})
    top.press("-", "G", "/", "C-u", *path[1:], "Enter")
    top.shows(r"\d cgroups?, .* every 100ms")
    job.do("pooled faults 11")
    top.lists("CGROUP", "FAULT", {path: 22})
    job.kill()
    top.shows(f"^{path} ")
    directory.rmdir()
    top.shows("Nothing matches")


@pytest.mark.needs("root")
@pytest.mark.skipif(paranoia() != 2, reason="needs kernel.perf_event_paranoid = 2")
def test_without_privilege_it_shows_ones_own_and_says_so(lab):
    mine, theirs = lab.worker("mine", user=NOBODY), lab.worker("theirs")
    top = Top(lab, "-t", "-f", lab.tag, user=NOBODY)
    screen = top.shows(mine.name)
    assert "your own processes, in user mode" in screen and "h help" in screen
    assert theirs.name not in screen and "SWITCH" not in screen
    assert ("IPC" in screen) == can_count("cycles") != ("software events only" in screen)
    mine.do("faults 321")
    top.press("G")
    top.shows(rf"{mine.name} .* 321 [\s\S]*cannot count cgroups: .*perf_event_paranoid")
    top.press("w")
    top.shows("CAP_PERFMON")

    asked = Top(lab, *pids(mine), "-e", "context-switches,page-faults", user=NOBODY)
    asked.lists("PID", "SWITCH/s", {mine.pid: "?"})
    asked.shows('cannot count "context-switches"')


@pytest.mark.needs("all_processes")
@pytest.mark.quiet
def test_lost_records_are_shown_and_sleepers_are_then_unknown(lab):
    job, sleeper = lab.worker(), lab.worker("sleeper")
    job.do(f"pin {min(os.sched_getaffinity(0))} + partner")
    top = Top(lab, *FAULTS, "-t", "-f", sleeper.pid)
    top.lists("PID", "FAULT", {sleeper.pid: 0})
    top.press("C-z")
    top.shows("suspended")
    assert top.has_given_back_the_terminal()
    job.do("pingpong 60000")
    top.resize(100, 20)
    top.press("Enter")
    top.shows(r"^.{92}\d\d:\d\d:\d\d\n.*records lost in \d+ of")
    top.shows(rf"{sleeper.name} +\? +\? +0% lost")


@pytest.mark.parametrize("locale", ["C.UTF-8", "C"])
def test_names_stay_text(lab, locale):
    names = {b"\x1b[2J\x07\x08": [r"\x1b[2J\x07\x08"] * 2, b"\xff\xc2\x9b%s": [r"\xff\xc2\x9b%s"] * 2,
             "漢é".encode(): ["漢é", r"\xe6\xbc\xa2\xc3\xa9"]}
    jobs = [lab.worker() for _ in names]
    for job, name in zip(jobs, names):
        job.do(b"name " + name)
    expected = {job.pid: shown[locale == "C"] for job, shown in zip(jobs, names.values())}
    top = Top(lab, *pids(*jobs), *FAULTS, LC_ALL=locale, TERM="screen" if locale != "C" else "vt100")
    top.until(lambda screen: {int(row["PID"]): row["NAME"] for row in table(screen)} == expected, "names")
    jobs[0].do("faults 100")
    screen = top.shows("[#█]")
    assert screen.isascii() == (locale == "C")
    # The wide character takes two cells, and the columns stay in line.
    rows = [line.replace("漢", "..") for line in screen.splitlines() if re.match(r" *\d", line)]
    assert len({re.match(r" *(\S+ +){3}\S+", row).end() for row in rows}) == 1
    assert bool(re.search(r"\x1b\[[\d;]*[34][0-7]m", top.screen("-e"))) == (locale != "C")


def test_any_size_scrolls_and_has_help(lab):
    jobs = sorted((lab.worker(f"j{i:02}") for i in range(12)), key=lambda job: job.name)
    top = Top(lab, *pids(*jobs), "-e", "page-faults,minor-faults,major-faults", "-s", "name",
              size=(80, 9), LINES=50, COLUMNS=200)
    for keys, first in ([], 0), (["Down"], 1), (["NPage"], 6), (["End", "j"], 7), (["Up"], 6), (["Home"], 0):
        top.press("", *keys)
        screen = top.shows(rf"\(all\).*\n.*{jobs[first].name}[\s\S]* {first + 1}-{first + 5} of 12$")
        assert len(table(screen)) == 5
    top.resize(44, 8)
    top.shows(r"\+\d columns")
    top.press("Right", "Right", "Right", "Right")
    top.shows("▼MAJOR/s")
    top.press("N", "Right")
    for size, pattern in ((16, 2), rf"CPU%\n{jobs[0].name} +0$"), ((3, 1), r"\A..…$"), ((80, 26), "q quit"):
        top.resize(*size)
        top.shows(pattern)
    top.press("?")
    screen = top.shows("sparklines[\\s\\S]*goes back")
    keys = [key for line in screen.split("CPU%")[0].splitlines()[1:] for key in line[:16].split()]
    assert len(keys) > 15 and [key for key in keys if f"`{key}`" not in MANUAL] == []
    top.press("q")
    top.shows(jobs[0].name)


@pytest.mark.parametrize("ending", ["q", "C-c", signal.SIGTERM])
def test_it_gives_the_terminal_back(lab, ending):
    job = lab.worker()
    top = Top(lab, *pids(job))
    top.shows(job.name)
    top.press(ending) if isinstance(ending, str) else os.kill(top.pid, ending)
    top.shows("status 0")
    assert top.has_given_back_the_terminal()


def on_a_pty(lab, *args, term="xterm"):
    """Not as its controlling terminal, so no signal tells it of a hang-up."""
    master, slave = pty.openpty()
    monitor = lab.launch("top", *args, stdin=slave, stdout=slave, env={**os.environ, "TERM": term})
    os.close(slave)
    return monitor, open(master, "rb", buffering=0)


def read_until(terminal, text):
    seen = b""
    while text not in seen:
        assert select.select([terminal], [], [], PATIENCE)[0], seen
        seen += terminal.read(4096)


def test_a_signal_ends_it_while_the_terminal_takes_no_output(lab):
    monitor, terminal = on_a_pty(lab, *pids(lab.worker()))
    with terminal:
        read_until(terminal, b"quit")
        assert not termios.tcgetattr(terminal)[3] & termios.ECHO
        with open(f"/proc/{monitor.pid}/fd/1", "wb", opener=lambda path, _: os.open(
                path, os.O_WRONLY | os.O_NOCTTY)) as own:
            termios.tcflow(own, termios.TCOOFF)
        monitor.stop(status=1)
        assert termios.tcgetattr(terminal)[3] & termios.ECHO


def test_it_ends_when_the_terminal_goes_away(lab):
    monitor, terminal = on_a_pty(lab, *pids(lab.worker()), "-d", "1m")
    with terminal:
        read_until(terminal, b"quit")
    assert monitor.wait().stderr == ""


@pytest.mark.needs("all_processes")
@pytest.mark.unsanitized("it holds on to freed memory")
def test_memory_stays_bounded_under_churn(lab):
    job = lab.worker()
    top = Top(lab, "-t", "-f", job.name)

    def kilobytes_after(children):
        job.do(f"children {children} nap 0")
        top.lists("PID", "NAME", {job.pid: job.name})
        return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{top.pid}/status").read_text())[1])

    top.shows(job.name)
    before = kilobytes_after(2000)
    # To keep their rows would take over 1 kB each. Those of one interval are kept, by right.
    assert kilobytes_after(5000) - before < 4000


@pytest.mark.parametrize("args, status, message", [
    ([], 1, "top needs a terminal, and stdout is none"),
    (["-d", "10ms"], 2, "from 100ms to 1m"),
    (["-d"], 2, "-d needs a value"),
    (["--bogus"], 2, "unknown option --bogus"),
    (["-HG"], 2, "choose one"),
    (["-p", "x"], 2, "not a list of pids"),
    (["-u", "no such user"], 2, "there is no user"),
    (["-e", "page-fault"], 2, 'did you mean "page-faults"'),
    (["-s", "size"], 2, "sort by task-clock, "),
    (["-e", ",".join(f"mem:{0x1000 + 8 * i:#x}" for i in range(32))], 2, "at most 31"),
    (["nginx"], 2, "-p, -u or -f"),
])
def test_refusals(lab, args, status, message):
    monitor = lab.launch("top", *args).wait(status)
    assert message in monitor.stderr and monitor.stdout == ""


@pytest.mark.parametrize("term, args, message", [
    ("dumb", [], "cannot move its cursor"), ("no-such", [], "is not known here"),
    ("xterm", ["-p", "4194304"], "4194304")])
def test_refusals_in_a_terminal(lab, term, args, message):
    monitor, terminal = on_a_pty(lab, *args, term=term)
    with terminal:
        assert message in monitor.wait(1).stderr


@pytest.mark.needs("root", "all_processes", "cgroups")
def test_the_manual(lab):
    usage = subprocess.check_output([PMULUA, "top", "--help"], text=True, timeout=PATIENCE)
    assert [option for option in re.findall(r"--[a-z-]+", usage) if option not in MANUAL] == []
    examples = re.findall(r"^    pmulua top\b(?! +\d)(.*?)(?:  .*)?$", MANUAL, re.MULTILINE)
    assert len(examples) > 3
    for example in examples:
        top = Top(lab, *shlex.split(example.replace("1234", str(lab.worker().pid))))
        top.shows(r"\(all\)")
        top.press("q")
        until(lambda: lab.read(f"{top.tag}.after"), "its end")
