# SPDX-License-Identifier: GPL-2.0-only
"""What a script can see and do."""

import json

import pytest

from lab import MS, Code, both_engines, flags, pick, total, watch

pytestmark = pytest.mark.needs("own_processes")


@both_engines
def test_callbacks_and_totals_see_the_rows_of_the_file(lab, engine):
    jobs = lab.worker(), lab.worker()
    monitor = lab.start(f'''
        local by_interval, intervals = 0, 0
        local w = pmu.watch {{
          process = "{lab.name("job")}", events = "page-faults", every = "1ms", engine = "{engine}",
          output = pmu.csv "out.csv",
          on_row = function(s)
            assert(s.page_faults == s["page-faults"] and s.coverage == 1 and s.tid == nil)
            print(s.mono_ns, s.duration_ns, s.pid, s.name, s.page_faults)
          end,
          on_interval = function(rows, interval)
            intervals = intervals + 1
            for _, s in ipairs(rows) do
              assert(s.mono_ns == interval.mono_ns)
              by_interval = by_interval + s.page_faults
            end
          end,
        }}
        pmu.on_exit(function()
          print(w:totals().page_faults, by_interval, intervals == w:stats().intervals)
        end)''')
    for job in jobs:
        job.do("faults 3000")
    rows = monitor.finish()
    keys = "mono_ns", "duration_ns", "pid", "name", "page-faults"
    assert monitor.stdout.splitlines() == [
        *("\t".join(str(row[key]) for key in keys) for row in rows), "6000\t6000\ttrue"]
    assert monitor.stderr.count("\n") == 1


def test_metrics_build_on_each_other_and_are_missing_when_not_finite(lab):
    job = lab.worker()
    monitor = lab.start(watch(process=job.pid, every="1h", events="faults,major-faults", metrics=Code(
        '''{ a = function(s) return s.b + 1 end, b = function(s) return s.faults / 8 end,
             inf = function(s) return s.faults / s.major_faults end,
             of_inf = function(s) return s.inf + 1 end, none = function() end,
             itself = function(s) return s.itself + 1 end }''')))
    job.do("faults 100")
    [row] = monitor.finish()
    assert [row[key] for key in ("a", "b", "inf", "of_inf", "none", "itself")] == [
        13.5, 12.5, None, None, None, None]
    assert monitor.stderr.count("\n") == 1


@both_engines
def test_cpu_percent_is_100_for_one_core(lab, engine):
    job = lab.worker()
    monitor = lab.start(watch(process=job.pid, events=[], metrics="cpu-percent", engine=engine))
    job.do("compute 100000000")
    rows = monitor.finish()
    assert rows and all(row["cpu-percent"] == pytest.approx(
        100 * row["task-clock"] / row["duration_ns"], abs=1e-6) for row in rows)


def test_sets_and_defined_names(lab):
    job = lab.worker()
    monitor = lab.start('pmu.define("MY.FAULTS", "software/config=2/")\n' + watch(
        process=job.pid, every="1h",
        events=Code('{ pmu.events.faults, "MY.FAULTS:u", "page-faults" }')))
    job.do("faults 55")
    [row] = monitor.finish()
    assert list(row.items())[7:] == [
        ("page-faults", 55), ("minor-faults", 55), ("major-faults", 0), ("MY.FAULTS:u", 55)]


def test_every_set_loads_and_the_default_is_one_of_them(lab):
    script = lab.rules('''pmu.watch { name = "plain", process = "x" }
        for name, set in pairs(pmu.events) do pmu.watch { name = name, process = "x", events = set } end''')
    monitor = lab.launch("check", "--json", script)
    monitor.process.wait()
    events = {each["name"]: each["events"] for each in json.loads(monitor.stdout)["watches"]}
    assert events.pop("plain") == events["default"]
    assert set(events) == {"default", "cpu", "cache", "branch", "tlb", "faults", "sched"}


@pytest.mark.parametrize("body, message", [
    ("return s.page_fualts", 'did you mean "page_faults"?'),
    ("error 'broken'", "rules.lua:1: broken"),
    ("while true do end", "instructions"),
    ("return pmu.watch {}", "the run has begun"),
    ("return ('x'):rep(1e9)", "memory"),
])
@pytest.mark.parametrize("role", ["on_row", "metrics"])
def test_an_error_in_a_callback_is_told_once_and_the_watch_goes_on(lab, role, body, message):
    job, function = lab.worker(), Code(f"function(s) {body} end")
    monitor = lab.start(watch(process=job.pid, per="total",
                              **{role: function if role == "on_row" else {"m": function}}))
    job.do("faults 10")
    monitor.says(message)
    job.do("nap 30 + faults 20")
    rows = monitor.finish()
    assert total(rows) == 30 and {row.get("m") for row in rows} == {None}
    assert monitor.stderr.count(message) == 1


def test_arguments(lab):
    monitor = lab.run("print(arg[0], #arg, ...) os.exit(0)", "one", "-d", "", "--", "true")
    assert monitor.stdout == "rules.lua\t3\tone\t-d\t\n"


def test_a_timer_repeats_until_it_returns_false_and_can_stop_the_run(lab):
    job = lab.worker()
    monitor = lab.run(watch(process=job.pid, per="total", every="1h") + '''
        local n = 0
        pmu.timer("5ms", function() n = n + 1; return n < 3 end)
        pmu.timer("50ms", function() if n == 3 then pmu.stop(7) end end)
        pmu.on_exit(function() print(n) end)''', status=7)
    assert monitor.stdout == "3\n" and lab.rows()[0]["duration_ns"] >= 50 * MS


def test_a_timer_that_has_ended_keeps_nothing(lab):
    monitor = lab.run(watch(process=lab.worker().pid, per="total", every="1h") + '''
        local held, n = setmetatable({}, { __mode = "k" }), 0
        local function once()
          local mine = {}
          held[mine] = true
          pmu.timer("1ms", function() n = n + 1 + #mine; (n < 20 and once or pmu.stop)() return false end)
        end
        once()
        pmu.on_exit(function() collectgarbage() print(n, next(held)) end)''')
    assert monitor.stdout == "20\tnil\n"


def test_os_exit_in_a_callback_still_writes_the_files(lab):
    job = lab.worker()
    monitor = lab.start(watch(process=job.pid, on_row=Code("function() os.exit(5) end")))
    job.do("faults 1")
    monitor.wait(5)
    assert total(lab.rows()) == 1


def test_each_watch_has_its_own_duration(lab):
    job = lab.worker()
    lab.run("".join(watch(process=job.pid, per="total", duration=duration,
                          output=Code(f'pmu.csv "{duration}"')) for duration in ("30ms", "600ms")))
    assert 30 * MS <= total(lab.rows("30ms"), "duration_ns") < 600 * MS
    assert total(lab.rows("600ms"), "duration_ns") >= 600 * MS


def test_supported(lab):
    monitor = lab.run('print(pmu.supported "page-faults") print(pmu.supported "cs:u") os.exit()')
    assert monitor.stdout.startswith("true\nfalse\tit happens only in the kernel")


@pytest.mark.parametrize("start, newline", [("\ufeff", "\r\n"), ("#!/usr/bin/env pmulua\n", "\n")])
def test_a_script_as_editors_save_it(lab, start, newline):
    lab.write("saved.lua", start + newline.join(['local pmu = require "pmulua"', watch(per="process")]))
    lab.launch("saved.lua", "--", "true").wait()
    assert "exit" in flags(pick(lab.rows(), name="true"))
