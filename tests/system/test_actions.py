# SPDX-License-Identifier: GPL-2.0-only
"""Programs that hang or fail, and storms of alerts."""

import contextlib
import fcntl
import os
import re
import signal

import pytest

from acting import SAY, children, helper_of, make, rules, status, warnings
from collectd import Collectd, needs_collectd
from hook import serve  # noqa: F401
from lab import Code, total, until, watch
from sanitizers import KIND as SANITIZED

pytestmark = pytest.mark.needs("own_processes")
NOTE = 'echo "$PMULUA_ALERT $PMULUA_STATE $PMULUA_MONO_NS" >>notes'


def gated(*arguments, then=""):
    """A program that hangs while the gate is shut, and then makes a note."""
    return make("exec", "sh", "-c", f"[ -e open ] || flock -s gate true; {NOTE}{then}", *arguments,
                timeout="5m")


@contextlib.contextmanager
def shut_gate(lab):
    with lab.write("gate", "").open() as gate:
        fcntl.flock(gate, fcntl.LOCK_EX)
        yield
        lab.write("open", "")


@contextlib.contextmanager
def paused(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        until(lambda: status(pid, "State") == "T", "it to stop")
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def notes(lab):
    return [line.split() for line in lab.read("notes").split("\n")[:-1]]


def failures(monitor):
    return int(re.search(r"(\d+) actions failed in all", monitor.stderr)[1])


def storm(job, count, action, window="10m", mark_every=None, **keys):
    """Many alerts on one job. It prints how many times they have fired or cleared."""
    return watch(process=job.name, **keys) + f'''
        local told = 0
        local function tell()
          told = told + 1
          if told % {mark_every or count} == 0 then print("told " .. told .. ".") end
        end
        pmu.on_exit(function() print(told) end)
        for i = 1, {count} do
          local both = {{ {action}, tell }}
          w:alert {{ name = "a" .. i, metric = "page-faults", above = 0, window = "{window}",
                     action = both, on_clear = both }}
        end\n'''


def flap(job, monitor):
    def is_enough():
        job.do(" + ".join(["faults 1 + nap 3"] * 10))
        return "told" in monitor.stdout

    monitor.until(is_enough, "enough alerts")


def test_a_timeout_kills_the_whole_process_group(lab):
    job = lab.worker()
    family = "trap '' TERM; sleep 600 & echo $! >>pids; (sleep 600 & echo $! >>pids); echo $$ >>pids; wait"
    monitor = lab.start(rules(job, make("exec", "sh", "-c", family, timeout="2s")))
    job.do("faults 1")
    monitor.says("pmu.exec: sh was killed after its timeout of 2 s")
    pids = lab.read("pids").split()
    assert len(pids) == 3
    until(lambda: all(status(pid, "State") in (None, "Z") for pid in pids), "the group to go")


def test_a_hung_program_holds_up_neither_counting_nor_other_programs(lab):
    job, other = lab.worker(), lab.worker("other")
    script = storm(job, 100, gated()) + rules(other, make("exec", "echo", "paged"), output=None)
    with shut_gate(lab):
        monitor = lab.start(script)
        job.do("faults 1")
        monitor.says("told 100.")
        other.do("faults 1")
        monitor.says("paged")
        job.do("faults 10")
        monitor.writes(lambda rows: total(rows) == 11)
        assert notes(lab) == []
    until(lambda: len(notes(lab)) == 100, "every program to run")
    assert warnings(monitor.stop()) == ["paged"]


def test_many_programs_that_hang_share_one_limit(lab):
    job = lab.worker()
    with shut_gate(lab):
        monitor = lab.start(storm(job, 100, gated(Code("i"))))
        job.do("faults 1")
        monitor.says("told 100.")
        helper = helper_of(monitor.pid)
        until(lambda: len(children(helper)) >= 32 and status(helper, "State") == "S", "it to rest")
        assert len(children(helper)) == 32
    until(lambda: len(notes(lab)) == 100, "every program to run")


def test_a_storm_starts_few_processes_counts_what_it_drops_and_loses_no_clearing(lab):
    job = lab.worker()
    with shut_gate(lab):
        monitor = lab.start(storm(job, 1200, gated(), window="100s", every="100ms"))
        helper = helper_of(monitor.pid)
        # Far more than its socket holds, so the library has to keep them.
        with paused(helper):
            job.do("faults 1")
            monitor.says("told 1200.")
            job.kill()
            monitor.says("told 2400.")
        monitor.says("too many alerts are waiting for it")
        assert len(children(helper)) == 8
    for count in range(100, 1300, 100):
        until(lambda: lab.read("notes").count("cleared") >= count, "every clearing")
    monitor.stop()
    states = {}
    for name, state, _ in notes(lab):
        states.setdefault(name, []).append(state)
    assert {tuple(seen) for seen in states.values()} == {("firing", "cleared"), ("cleared",)}
    assert 1024 < len(notes(lab)) - 1200 < 1200
    assert len(notes(lab)) + failures(monitor) == 2400


@pytest.mark.parametrize("helper_is", ["running", "paused"])
def test_flapping_takes_bounded_memory_and_every_alert_is_accounted_for(lab, helper_is):
    job = lab.worker()
    with shut_gate(lab):
        monitor = lab.start(storm(job, 200, gated(), window="1ms", every="1ms", mark_every=60000))
        helper = helper_of(monitor.pid)
        before = int(status(monitor.pid, "VmRSS"))
        with paused(helper) if helper_is == "paused" else contextlib.nullcontext():
            flap(job, monitor)
            job.kill()
            # 60,000 requests are over 30 MB.
            assert int(status(monitor.pid, "VmRSS")) - before < 20_000 or SANITIZED
        monitor.says("too many alerts are waiting for it")
        assert int(status(helper, "VmHWM")) < 10_000 or SANITIZED
        assert len(children(helper)) <= 8
    told = int(monitor.stop().stdout.split()[-1])
    assert len(notes(lab)) + failures(monitor) == told
    times = {}
    for name, _, mono_ns in notes(lab):
        times.setdefault(name, []).append(int(mono_ns))
    assert all(seen == sorted(seen) for seen in times.values())


def test_an_alert_that_flaps_gives_way_and_its_last_state_arrives(lab):
    job, other = lab.worker(), lab.worker("other")
    script = (storm(job, 20, gated(), window="1ms", every="1ms", mark_every=2400) +
              rules(other, f"{gated()}, {SAY}", output=None))
    with shut_gate(lab):
        monitor = lab.start(script)
        flap(job, monitor)
        monitor.says("too many alerts are waiting for it")
        other.do("faults 1")
        monitor.says("firing")
        job.kill()
    helper = helper_of(monitor.pid)

    def all_arrived():
        last = {name: state for name, state, _ in notes(lab)}
        return last == {"busy": "firing", **{f"a{i}": "cleared" for i in range(1, 21)}}

    # A stop gives the programs that still wait only so long.
    until(lambda: all_arrived() and status(helper, "State") == "S" and not children(helper), "the last")
    monitor.stop()
    assert all_arrived()


def test_a_clearing_waits_for_its_firing_even_in_another_program(lab):
    job = lab.worker()
    with shut_gate(lab):
        monitor = lab.start(rules(job, gated(), make("exec", "sh", "-c", NOTE), process=job.name) +
                            rules(job, "", make("exec", "echo", "later"), name="db2", output=None))
        job.do("faults 1")
        until(lambda: children(helper_of(monitor.pid)), "the first program")
        job.kill()
        monitor.says("later")
        assert notes(lab) == []
    monitor.stop()
    assert [state for _, state, _ in notes(lab)] == ["firing", "cleared"]


def test_failures_are_all_counted_while_the_library_is_not_listening(lab):
    job = lab.worker()
    script = (storm(job, 400, gated(then="; exit 1")) +
              'w:alert { metric = "page-faults", above = "0/s", action = pmu.exec { "echo", "last" } }')
    with shut_gate(lab):
        monitor = lab.start(script)
        job.do("faults 1")
        monitor.says("last")
        monitor.pause()
    until(lambda: len(notes(lab)) == 400, "every program to run")
    monitor.resume()
    assert failures(monitor.stop()) == 400
    assert monitor.stderr.count("pmu.exec: sh exited with status 1") == 1


def test_a_helper_that_is_killed_is_told_of_and_counting_goes_on(lab):
    job = lab.worker()
    monitor = lab.start(rules(job, make("exec", "true")))
    os.kill(helper_of(monitor.pid), signal.SIGKILL)
    monitor.says("pmulua-spawn has been killed, so no program or webhook can run")
    job.do("faults 10")
    monitor.says("pmu.exec: true was not run")
    assert total(monitor.finish()) == 10


def test_an_alert_with_no_process_reaches_every_kind(lab, hook):
    show = make("exec", "sh", "-c", 'echo "[$PMULUA_PID$PMULUA_METRIC] $PMULUA_SUMMARY"')
    monitor = lab.start(watch(name="db", process=lab.name("none")) + f'''w:alert {{
        name = "gone", absent = "50ms",
        action = {{ pmu.signal "CONT", pmu.webhook "{hook.url}", {show} }} }}''')
    monitor.says("[] alert gone firing in db: ")
    assert "the alert is about no one process; add to" in monitor.stop().stderr
    assert [(post.json["pid"], post.json["metric"]) for post in hook.posts] == [(None, None)]


@needs_collectd
def test_collectd_stops_at_once_and_its_programs_still_run(lab):
    job = lab.worker()
    with shut_gate(lab):
        daemon = Collectd.with_scripts(lab, storm(job, 100, gated(), name="db", output=None))
        daemon.logs("watching db")
        with paused(helper_of(daemon.process.pid)):
            job.do("faults 1")
            daemon.logs("told 100.")
            daemon.stop()
    until(lambda: len(notes(lab)) == 100, "every program to run")
