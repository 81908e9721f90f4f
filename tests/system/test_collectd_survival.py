# SPDX-License-Identifier: GPL-2.0-only
"""Whatever one script does, the daemon and the other scripts go on, and the daemon stops when told."""

import os

import pytest

from collectd import Collectd, needs_collectd
from lab import Code, watch

pytestmark = [needs_collectd, pytest.mark.needs("own_processes")]

LOOP = "while true do end"
GREEDY = "kept = {} while true do kept[#kept + 1] = ('x'):rep(1024):rep(1024) end"
# Lua runs no count hook in any of these.
UNSTOPPABLE = {
    "pattern": "string.find(('a'):rep(99), ('a*'):rep(30) .. 'b')",
    "finaliser": f"setmetatable({{}}, {{ __gc = function() {LOOP} end }}) collectgarbage()",
    "handler": f"xpcall(function() {LOOP} end, function() {LOOP} end)",
    "read": "io.open('fifo'):read()",
}


@pytest.fixture(autouse=True)
def nobody_joins_an_abandoned_script(monkeypatch):
    monkeypatch.setenv("TSAN_OPTIONS", "report_thread_leaks=0")


class Scene:
    """A daemon with these scripts, and after them a good one."""

    def __init__(self, lab, *scripts, more=""):
        os.mkfifo(lab.folder / "fifo")
        self.job, self.count = lab.worker(), 0
        good = watch(name="good", process=self.job.pid, per="total", output=None)
        self.daemon = Collectd.with_scripts(lab, *scripts, good, more=more)

    def counts_on(self):
        self.job.do("faults 10")
        self.count += 10
        self.daemon.reaches("pmulua-good/derive-page-faults", self.count)

    def ends_well(self):
        self.counts_on()
        self.daemon.stop()


def bad(name="bad", **keys):
    return watch(name=name, process=os.getpid(), per="total", engine="task", output=None, **keys)


def function(body):
    return Code(f"function() {body} end")


@pytest.mark.parametrize("script, message", [
    ("error 'no luck'", "rules0.lua:1: no luck"),
    ("local function f() return 1 + f() end f()", "stack overflow"),
    (f"while true do pcall(function() {LOOP} end) end", "look for an endless loop"),
    (GREEDY, "ran out of memory"),
    (UNSTOPPABLE["pattern"], "rules0.lua: the script has not loaded in 5 s"),
    (f"kept = setmetatable({{}}, {{ __gc = function() {LOOP} end }}) error 'no luck'", "stuck in a __gc"),
], ids=["error", "recursion", "loop", "memory", "pattern", "finaliser"])
def test_a_script_that_goes_wrong_while_loading(lab, script, message):
    scene = Scene(lab, bad().rstrip() + " " + script)
    scene.ends_well()
    assert message in scene.daemon.log
    assert not any("bad" in identifier for identifier in scene.daemon.identifiers())


@pytest.mark.parametrize("body, message, calls", [
    ("error 'no luck'", "no luck (in on_row of bad)", None),
    (LOOP, "endless loop (in on_row of bad, which is not called again)", 1),
    ("kept = kept or {} while true do kept[#kept + 1] = ('x'):rep(1024):rep(1024) end",
     "keep less (in on_row of bad, which is not called again)", 2),
], ids=["error", "loop", "memory"])
def test_a_callback_that_goes_wrong_does_not_even_end_its_own_watch(lab, body, message, calls):
    scene = Scene(lab, bad(on_row=function(body)))
    daemon = scene.daemon
    daemon.logs(message)
    seen = len(daemon.series("pmulua-bad/gauge-coverage"))
    daemon.until(lambda: len(daemon.series("pmulua-bad/gauge-coverage")) > seen + 1, "its values")
    if calls:
        daemon.reaches("pmulua/derive-script_errors", calls)
    else:
        daemon.until(lambda: max(daemon.series("pmulua/derive-script_errors")) > 9, "more errors")
    scene.ends_well()
    assert daemon.log.count(message) == 1 and "abandoned" not in daemon.log


def test_callbacks_that_never_return_leave_a_single_read_thread_free(lab):
    scripts = [bad(name, on_row=function(f"print '{name} begins' {body}"))
               for name, body in UNSTOPPABLE.items()]
    scripts.append(bad("metric", metrics={"m": function(f"print 'metric begins' {UNSTOPPABLE['read']}")}))
    scene = Scene(lab, *scripts, more="ReadThreads 1")
    daemon = scene.daemon
    for number, name in enumerate([*UNSTOPPABLE, "metric"]):
        daemon.logs(f"{name} begins")
        daemon.logs(f"rules{number}.lua is busy")
    scene.ends_well()
    assert daemon.log.count("is abandoned") == len(scripts)
    assert "Will suspend it" not in daemon.log  # as collectd does to a read that fails


@pytest.mark.parametrize("script", [
    f"pmu.on_exit(function() {UNSTOPPABLE['read']} end)",
    f"kept = setmetatable({{}}, {{ __gc = function() {LOOP} end }})",
], ids=["on_exit", "finaliser"])
def test_a_script_that_hangs_at_shutdown(lab, script):
    scene = Scene(lab, bad() + script)
    scene.ends_well()
    assert "is abandoned" in scene.daemon.log


def test_watches_that_cannot_open(lab):
    scene = Scene(lab, watch(name="file", process=os.getpid(), output=Code('pmu.csv "no/such/folder.csv"')),
                  watch(name="pid", process=4194304, output=None),
                  watch(name="unread", process=os.getpid(), output=Code('pmu.csv "fifo"')))
    scene.ends_well()
    for message in "file: cannot", "pid: there is no process":
        assert message in scene.daemon.log
