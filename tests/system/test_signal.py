# SPDX-License-Identifier: GPL-2.0-only
"""pmu.signal. Its guards are tried in a pid namespace that holds only the test's own processes."""

import os
import signal
import time

import pytest

from acting import SAY, helper_of, make, rules, status, warnings
from collectd import Collectd, needs_collectd
from lab import NOBODY, PATIENCE, both_engines, until, watch
from pids import in_own_pid_namespace, take_over_pid

pytestmark = pytest.mark.needs("own_processes")
KILL = f'pmu.signal "KILL", {SAY}'


def is_untouched(job):
    job.do("nap 1")
    return job.process.poll() is None


def kill_to(to):
    return f"{make('signal', 'KILL', to=to)}, {SAY}"


@both_engines
@pytest.mark.parametrize("per", ["process", "thread"])
def test_stop_and_cont_reach_only_the_process_that_passes(lab, engine, per):
    calm, wild = lab.worker(), lab.worker()
    script = rules(wild, 'pmu.signal "STOP"', f'pmu.signal "CONT", {SAY}', {"above": 100, "window": "500ms"},
                   process=[calm.pid, wild.pid], engine=engine, per=per)
    monitor = lab.start(script)
    wild.do("faults 50")
    wild.begin("faults 200")
    monitor.says("cleared")
    assert os.waitid(os.P_PID, wild.pid, os.WCONTINUED | os.WNOHANG).si_status == signal.SIGCONT
    assert os.waitid(os.P_PID, calm.pid, os.WSTOPPED | os.WCONTINUED | os.WNOHANG) is None
    assert warnings(monitor.stop()) == []


@pytest.mark.parametrize("name, number", [("TERM", 15), ("SIGKILL", 9), ("usr1", 10), ("SigUsr2", 12),
                                          ("io", 29), (14, 14), ("9", 9), (40, 40)])
def test_names_and_numbers(lab, name, number):
    job = lab.worker()
    lab.start(rules(job, make("signal", name)))
    job.begin("faults 1")
    assert job.process.wait(PATIENCE) == -number


@both_engines
def test_a_process_that_is_born_during_the_run(lab, engine):
    monitor = lab.start(rules(lab.worker(), KILL, engine=engine, process=lab.name("new")))
    assert lab.spawn([lab.program("new"), "busy", "60000"]).wait(PATIENCE) == -signal.SIGKILL
    assert warnings(monitor.stop()) == []


@both_engines
def test_a_budget_ends_the_process_that_passes_it(lab, engine):
    job = lab.worker()
    lab.start(watch(process=job.pid, every="1h", engine=engine) +
              'w:alert { metric = "page-faults", budget = 1000, action = pmu.signal "KILL" }')
    job.begin("busy 60000")
    assert job.process.wait(PATIENCE) == -signal.SIGKILL


@pytest.mark.parametrize("by", ["row", "pid", "pidfile"])
def test_clearing_is_quiet_about_a_process_that_has_exited(lab, by):
    job = lab.worker()
    lab.write("job.pid", f"{job.pid}\n")
    to = {"row": {}, "pid": {"to": job.pid}, "pidfile": {"to": "job.pid"}}[by]
    monitor = lab.start(rules(job, make("signal", "STOP", **to), f"{make('signal', 'CONT', **to)}, {SAY}"))
    job.begin("faults 1")
    until(lambda: status(job.pid, "State") == "T", "it to stop")
    job.kill()
    assert (monitor.wait().stdout, warnings(monitor)) == ("cleared\n", [])


def test_to_a_pid_and_to_a_pidfile_that_appears_later(lab):
    job, first = lab.worker(), lab.worker("first")
    monitor = lab.start(rules(job, f"{kill_to(first.pid)}, {kill_to('late.pid')}", per="total"))
    second = lab.worker("second")
    lab.write("late.pid", f"\ufeff{second.pid}\r\n/var/lib/more lines\n")
    job.do("faults 1")
    assert first.process.wait(PATIENCE) == second.process.wait(PATIENCE) == -signal.SIGKILL
    assert is_untouched(job) and warnings(monitor.stop()) == []


@in_own_pid_namespace
@pytest.mark.parametrize("engine", ["task", "cpu"])
def test_a_pid_that_is_used_again_within_the_interval(lab, engine):
    job = lab.worker()
    monitor = lab.start(rules(job, KILL, KILL, {"window": "1h"}, process=job.name, every="1h", engine=engine))
    monitor.pause()
    job.do("faults 1")
    stranger = take_over_pid(lab, job)
    monitor.resume()
    assert monitor.stop().stdout == "firing\ncleared\n"
    assert is_untouched(stranger) and "pmu.signal" not in monitor.stderr


@in_own_pid_namespace
def test_a_pid_that_is_used_again_after_the_alert(lab):
    job = lab.worker()
    os.mkfifo(lab.folder / "fifo")
    monitor = lab.start(rules(job, f'function() io.open("fifo"):read "a" end, {KILL}', process=job.name))
    job.do("faults 1")
    with (lab.folder / "fifo").open("w"):
        stranger = take_over_pid(lab, job)
    monitor.says("firing")
    assert is_untouched(stranger) and warnings(monitor.stop()) == []


@in_own_pid_namespace
def test_a_named_pid_and_a_stale_pidfile_do_not_pass_to_a_later_process(lab):
    job, daemon = lab.worker(), lab.worker("daemon")
    lab.write("daemon.pid", str(daemon.pid))
    monitor = lab.start(rules(job, f"{kill_to(daemon.pid)}, {kill_to('daemon.pid')}"))
    stranger = take_over_pid(lab, daemon)
    job.do("faults 1")
    assert monitor.stop().stderr.count("its pid now belongs to a later process") == 2
    assert is_untouched(stranger)


@in_own_pid_namespace
def test_never_pid_0_or_1_or_ourselves(lab):
    job, heard = lab.worker(), []
    signal.signal(signal.SIGUSR1, lambda *_: heard.append(1))  # or the kernel would shield pid 1
    names = ["zero", "one", "all", "self", "helper"]
    actions = [make("signal", "USR1", to=name) for name in names] + [make("exec", "echo", "alive")]
    monitor = lab.start(rules(job, ", ".join(actions)) +
                        rules(job, 'pmu.signal "USR1"', name="init", process=1, output=None))
    for name, pid in zip(names, [0, 1, -1, monitor.pid, helper_of(monitor.pid)]):
        lab.write(name, str(pid))
    job.do("faults 1")
    assert len(b"x" * (64 << 20))  # page faults of our own
    monitor.says("alive")
    monitor.stop()
    for text in ("zero: pid 0 is never signalled", "one: pid 1 is never signalled", "all: it holds no pid",
                 "self: pmulua never signals itself", "helper: pmulua never signals itself",
                 "alert busy: pid 1 is never signalled", "6 actions failed in all"):
        assert text in monitor.stderr
    assert heard == [] and is_untouched(job)
    for to in 0, 1, -1, "1":
        assert "never signalled" in lab.run(rules(job, kill_to(to)), status=2).stderr


@needs_collectd
def test_never_the_collectd_that_we_live_in(lab):
    job, other = lab.worker(), lab.worker("other")
    actions = [make("signal", "KILL", to=to) for to in (str(lab.folder / "own.pid"), other.pid)]
    daemon = Collectd.with_scripts(lab, rules(job, ", ".join(actions), output=None))
    lab.write("own.pid", str(daemon.process.pid))
    daemon.logs("watching db")
    job.do("faults 1")
    daemon.logs("pmulua never signals itself")
    assert other.process.wait(PATIENCE) == -signal.SIGKILL
    daemon.stop()


@pytest.mark.needs("root")
def test_pidfiles_that_cannot_be_trusted(lab):
    job, theirs = lab.worker(), lab.worker("theirs", user=NOBODY)
    lab.write("open", str(job.pid), 0o666)
    os.chown(lab.write("foreign", str(job.pid)), NOBODY, NOBODY)
    os.chown(lab.write("honest", str(theirs.pid)), NOBODY, NOBODY)
    os.utime(lab.write("old", str(job.pid)), (0, time.time() - 3600))
    lab.write("garbled", f"{job.pid}x")
    (lab.folder / "link").symlink_to(lab.write("real", str(job.pid)))
    os.mkfifo(lab.folder / "fifo")
    reasons = {"open": "anyone may write to it", "foreign": "the process does not belong to the file's owner",
               "old": "its pid now belongs to a later process", "garbled": "it holds no pid",
               "link": "it is a symbolic link", "fifo": "it is not a readable file", "gone": "No such file"}
    monitor = lab.start(rules(job, ", ".join(map(kill_to, [*reasons, "honest"]))))
    job.do("faults 1")
    assert theirs.process.wait(PATIENCE) == -signal.SIGKILL
    monitor.stop()
    for name, reason in reasons.items():
        assert f"cannot signal the process of {name}: {reason}" in monitor.stderr
    assert is_untouched(job)


@pytest.mark.needs("root")
def test_a_pid_that_we_may_not_signal_is_told_of_at_the_start(lab):
    job, roots = lab.worker(user=NOBODY), lab.worker("roots")
    monitor = lab.launch("check", lab.rules(rules(job, kill_to(roots.pid))), user=NOBODY)
    monitor.says(f"cannot signal pid {roots.pid}: Operation not permitted; another user's process takes")


@pytest.mark.parametrize("action, on_clear, per, message", [
    ("pmu.signal {}", "", "process", "needs a signal"),
    ('pmu.signal "stpo"', "", "process", 'did you mean "STOP"?'),
    ("pmu.signal(0)", "", "process", "from 1 to 64"),
    ("pmu.signal(65)", "", "process", "from 1 to 64"),
    ('pmu.signal("STOP", 15)', "", "process", "it takes one signal"),
    ('pmu.signal { "STOP", to = true }', "", "process", "a pid, or the path of a pidfile"),
    ('pmu.signal "STOP"', "", "total", 'with per = "total" the rows have no pid'),
    ("", 'pmu.signal "CONT"', "name", 'with per = "name" the rows have no pid'),
])
def test_a_mistake_is_a_load_error(lab, action, on_clear, per, message):
    stderr = lab.run(rules(lab.worker(), action, on_clear, per=per), status=2).stderr
    assert stderr.startswith("pmulua: rules.lua:2: ") and message in stderr
