# SPDX-License-Identifier: GPL-2.0-only
"""Each limit in docs/limits.md: as much is taken, and more is refused, under a cap on memory and time."""

import json
import os
import re
import resource
import subprocess
from pathlib import Path

import pytest

from lab import NOBODY, Code, total, watch

pytestmark = pytest.mark.unsanitized("a sanitizer cannot run under a cap on address space")
CAPPED = ["prlimit", f"--as={512 << 20}", "--cpu=10"]
ALERT = 'w:alert { metric = "page-faults", above = "1/s", %s }'


def load(lab, script, n):
    """A script that gets to its end exits there, before anything is opened."""
    helpers = (f"local N = {n} local function list(item, keyed) local t = {{}} "
               "for i = 1, N do t[keyed and 'k' .. i or i] = item(i) end return t end ")
    return lab.launch(lab.rules(helpers + script + ' print "loaded" os.exit(0)'), under=CAPPED)


# What counts N of them, the limit, a number far past it, and the refusal.
LIMITS = {
    "watches": ("for _ = 1, N do pmu.watch {} end", 1000, 10**9, "the limit is 1000 watches"),
    "alerts": (watch() + "for _ = 1, N do " + ALERT % "" + " end", 10000, 10**9, "10000 alerts for a watch"),
    "all alerts": ("for i = 0, N - 1 do if i % 5000 == 0 then " + watch() + " end " + ALERT % "" + " end",
                   100000, None, "100000 alerts in all"),
    "timers": ('for _ = 1, N do pmu.timer("1s", print) end', 1000, 10**9, "the limit is 1000 timers"),
    "exits": ("for _ = 1, N do pmu.on_exit(print) end", 1000, 10**9, "1000 exit functions"),
    "defines": ('for i = 1, N do pmu.define("e" .. i, "cs") end', 10000, None, "the limit is 10000 names"),
    "metrics": ("pmu.watch { metrics = list(function() return print end, true) }", 128, 50000,
                "the limit is 128"),
    "events": ('pmu.watch { events = list(function() return "cs" end, true) }', 256, 50000, "(256|1024)"),
    "event text": ('pmu.watch { events = "cs" .. (" "):rep(N - 2) }', 4096, 10**7, "4096 bytes"),
    "series": ("pmu.watch { max_series = N }", 10**6, 10**15, "from 1 to 1000000"),
    "watch name": ('pmu.watch { name = ("x"):rep(N) }', 64, 10**7, "64"),
    "alert name": (watch() + ALERT % 'name = ("x"):rep(N)', 4096, 10**7, "the limit is 4096 bytes"),
    "window": (watch(every="1ms") + ALERT % 'window = N .. "ms"', 100000, 10**9, "100000 intervals"),
    "values": ("pmu.watch { process = list(function(i) return i end) }", 99998, 10**6, "100000 values"),
    "nesting": ('local t = "x" for _ = 2, N do t = { t } end pmu.watch { process = t }', 16, 10**6,
                "more than 16 deep"),
    "declarations": ('local s = ("x"):rep(1 << 20) for _ = 1, N do pmu.watch { process = s } end', 63, 1000,
                     "64 MiB of declarations"),
    "one declaration": ('local s = ("x"):rep(1 << 20) pmu.watch { process = list(function() return s end) }',
                        63, 50000, "64 MiB of declarations"),
    "memory": ('local t = list(function(i) return ("x"):rep(1 << 20) .. i end)', None, 10**9,
               "it may use 256 MiB"),
    "recursion": ("local function f(n) return n > 0 and 1 + f(n - 1) or 0 end f(N)", None, 10**9,
                  "stack overflow"),
    "instructions": ("for _ = 1, N do end", None, 10**15, "instructions"),
}


@pytest.mark.parametrize("script, limit, far, refusal", LIMITS.values(), ids=LIMITS)
def test_while_loading(lab, script, limit, far, refusal):
    if limit:
        assert load(lab, script, limit).wait().stdout == "loaded\n"
    for n in filter(None, (limit and limit + 1, far)):
        stderr = load(lab, script, n).wait(2).stderr
        assert re.fullmatch(rf"pmulua: rules.lua:.*{refusal}.*\n", stderr), stderr


@pytest.mark.parametrize("count, refusal", [("i", "2000 files and sockets"), ("i % 100", "20000 outputs")])
def test_outputs(lab, count, refusal):
    script = f"""for _ = 1, 3 do
                   local outputs = {{}}
                   for i = 1, 9000 do outputs[i] = pmu.jsonl("out" .. {count}) end
                   pmu.watch {{ output = outputs }}
                 end"""
    assert f"the limit is {refusal}" in lab.run(script, under=CAPPED, status=2).stderr
    assert not list(lab.folder.glob("out*"))


def test_a_script_with_no_end(lab):
    assert "the limit for a script is 4 MiB" in lab.launch("/dev/zero", under=CAPPED).wait(2).stderr


def test_a_line_with_no_end(lab):
    with subprocess.Popen(["tr", r"\0", "x"], stdin=open("/dev/zero"), stdout=subprocess.PIPE) as line:
        monitor = lab.launch("replay", lab.rules(watch()), "-", stdin=line.stdout, under=CAPPED).wait(1)
    assert "line 1 is longer than the limit" in monitor.stderr


def test_an_expression_with_no_bottom(lab):
    lab.write("own.json", json.dumps([{"MetricName": "m", "MetricExpr": "(" * 4000 + "1"}]))
    stderr = lab.run('pmu.load_events "own.json" ' + watch(metrics="m"), under=CAPPED, status=2).stderr
    assert "the limit for an expression is 64 levels" in stderr


def test_a_message_is_cut(lab):
    assert 1000 < len(load(lab, 'error(("x"):rep(N))', 10**7).wait(2).stderr) < 1100


@pytest.mark.needs("own_processes")
@pytest.mark.parametrize("call, limit, refusal", [
    ('pmu.emit { alert = "a", message = ("x"):rep(N), action = {} }', 4096, "1 to 4096 bytes"),
    ('for i = 1, N do pmu.emit { alert = "a" .. i, action = {} } end', 10000, "10000 names"),
    ('pmu.mark(("x"):rep(N))', 127, "127 bytes"),
], ids=["message", "emitted names", "mark"])
def test_while_running(lab, call, limit, refusal):
    said = lab.run(watch(process=lab.worker().pid) + f'''
        local function try(N) {call} end
        pmu.timer("1ms", function() try({limit}) print(pcall(try, {limit + 1})) pmu.stop() return false end)
        ''', under=CAPPED).stdout
    assert said.startswith("false") and refusal in said


def locked_kb(monitor):
    """Of each ring."""
    spans = re.findall(r"^(\w+)-(\w+) .*perf_event", Path(f"/proc/{monitor.pid}/maps").read_text(), re.M)
    return [(int(end, 16) - int(start, 16) - resource.getpagesize()) >> 10 for start, end in spans]


@pytest.mark.needs("root", "all_processes")
def test_watches_share_the_memory_for_rings(lab):
    monitor = lab.start("".join(watch(every=f"{100 + i}ms", cpus="0", output=[]) for i in range(9)))
    assert locked_kb(monitor) == [2048] * 9


@pytest.mark.needs("root", "all_processes")
def test_the_first_watch_leaves_locked_memory_for_the_others(lab):
    job, names = lab.worker(), "abcd"
    monitor = lab.start(
        "".join(watch(process=job.name, output=Code(f'pmu.csv "{name}"')) for name in names),
        under=["prlimit", f"--memlock={(os.cpu_count() * 4) << 20}", "setpriv", "--reuid", str(NOBODY),
               "--inh-caps", "+perfmon", "--ambient-caps", "+perfmon"], copied=True)
    sizes = set(locked_kb(monitor))
    job.do("faults 100")
    monitor.stop()
    assert max(sizes) <= 1024 and [total(lab.rows(name)) for name in names] == [100] * 4
