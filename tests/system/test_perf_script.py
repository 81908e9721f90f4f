# SPDX-License-Identifier: GPL-2.0-only
"""The dlfilter, inside the real perf script, on files that the real perf record has made."""

import os
import re
import shutil
import subprocess
import time

import pytest

from lab import PATIENCE, SOURCE, STAGE, SYSCALL, Lab, lua

PLUGIN = STAGE / "lib/perf-core/dlfilters/pmulua.so"
pytestmark = [pytest.mark.needs("root", "all_processes"),
              pytest.mark.skipif(not shutil.which("perf") or not PLUGIN.exists(),
                                 reason="needs perf and its perf_dlfilter.h, from linux-perf")]
EVENTS = [SYSCALL, "sched:sched_process_exec", "syscalls:sys_enter_openat", "raw_syscalls:sys_enter"]
WORK = "work 1000 + pool 2 + pooled work 100".split()  # those threads have a name of their own
COUNT = "n = 0 function syscalls__sys_enter_getppid(e) n = n + 1 end function trace_end() print(n) end "


def record(lab, *options, events=EVENTS, **more):
    return subprocess.run(["perf", "record", "-q", "-N", "-B", "--no-bpf-event", "-m", "4M", *options,
                           "-e", ",".join(events), "--", lab.program(), *WORK],
                          cwd=lab.folder, check=True, timeout=PATIENCE, stdout=subprocess.PIPE, **more).stdout


@pytest.fixture(scope="module")
def made():
    with Lab() as lab:
        lab.began = time.time()
        record(lab, "-k", "monotonic", "-o", "perf.data")
        lab.piped = record(lab, "-o", "-", events=[SYSCALL, "page-faults"])
        yield lab


def script(lab, text, *options, status=0, **more):
    done = subprocess.run(["perf", "script", "--dlfilter", PLUGIN, "--dlarg", lab.rules(text), *options],
                          cwd=lab.folder, capture_output=True, timeout=PATIENCE, **more)
    assert done.returncode == status, done.stderr
    return done.stdout.decode().splitlines(), done.stderr.decode()


TALLY = """
local seen = {}
local function tally(...)
  local key = table.concat({ ... }, " ")
  seen[key] = (seen[key] or 0) + 1
end
function trace_begin() print("begin", arg[1]) end
function trace_end()
  local lines = {}
  for key, count in pairs(seen) do lines[#lines + 1] = key .. " " .. count end
  table.sort(lines)
  print(table.concat(lines, "\\n"))
end
"""


def test_a_live_run_and_perf_give_the_same_answer(made):
    text = TALLY + """
        function syscalls__sys_enter_getppid(e) tally(e.event, e.name, e.thread, tostring(e.pid == e.tid)) end
        function trace_unhandled(e) tally("open", e.fields.dfd, e.fields.flags) end
        pmu.trace { event = { "syscalls:sys_enter_getpp*", "syscalls:sys_enter_openat" } }
        pmu.trace { event = "raw_syscalls:sys_enter", filter = 'id >= 0 && (comm ~ "poo*" && !(id & 1024))',
                    on_event = function(e) seen["filtered " .. e.thread] = #e.fields.args end }
    """
    lines, said = script(made, text, "--dlarg", "word")
    name = made.name("job")
    assert said == "" and lines[:2] == ["begin\tword", "filtered pooled 6"]
    assert lines[-2:] == sorted([f"{SYSCALL} {name} {name} true 1000", f"{SYSCALL} {name} pooled false 200"])
    assert any(line.startswith("open -100 ") for line in lines)  # AT_FDCWD
    assert made.run(text, "word", "--", made.program(), *WORK).stdout.splitlines() == lines


def test_kept_events_are_what_perf_prints(made):
    lines, _ = script(made, """
        local kept = {}
        function trace_unhandled(e) if e:has "filename" and e:has "old_pid" or e:has "args" then
          kept[#kept + 1] = e
        end end
        function trace_end()
          collectgarbage()
          for _, e in ipairs(kept) do
            print(("%s %d/%d [%03d] %d.%09d: %s"):format(e.thread, e.pid, e.tid, e.cpu, e.mono_ns // 1e9,
                                                         e.mono_ns % 1000000000, e))
          end
        end""")
    perf = subprocess.check_output(["perf", "script", "--ns", "-F", "comm,pid,tid,cpu,time,event,trace"],
                                   cwd=made.folder, text=True).splitlines()
    assert len(lines) > 1200
    assert lines == [" ".join(line.split()) for line in perf if " syscalls:" not in line]


def test_perfs_positional_arguments_and_the_date(made):
    lines, said = script(made, """
        function sched__sched_process_exec(event, e, cpu, secs, nsecs, tid, comm, chain, filename, pid)
          assert(cpu == e.cpu and secs * 1000000000 + nsecs == e.mono_ns and tid == pid and not chain)
          local names = {}
          for name, value in pairs(e.fields) do
            assert(e.fields[name] == value)
            names[#names + 1] = name
          end
          print(event, comm, filename, table.concat(names, ","), e.time)
        end""")
    *rest, unix = lines[0].split("\t")
    assert rest == ["sched__sched_process_exec", made.name("job"), made.program(), "filename,pid,old_pid"]
    assert made.began < float(unix) < time.time() and said == ""


def test_processes_are_chosen_and_alerts_name_them(made):
    lines, said = script(made, f"""
        local n = {{ 0, 0 }}
        pmu.trace {{ event = "{SYSCALL}", process = "pooled", on_event = function() n[2] = n[2] + 1 end }}
        pmu.trace {{ event = "{SYSCALL}", process = {lua(made.name("j*"))}, on_event = function()
          n[1] = n[1] + 1
          if n[1] == 1200 then pmu.emit {{ alert = "last" }} end
        end }}
        pmu.on_exit(function() print(n[1], n[2]) end)""")
    assert lines == ["1200\t0"] and re.fullmatch(rf"pmulua: alert.*last.*{made.name('job')}.*\n", said)
    assert script(made, COUNT, "--comms", "pooled")[0] == ["200"]


def test_values_are_kept_and_timers_run_on_the_files_clock(made):
    lines, said = script(made, """
        local ticks, first, last = 0
        pmu.timer("1ms", function() ticks = ticks + 1 end)
        function syscalls__sys_enter_getppid(e)
          first, last = first or e.mono_ns, e.mono_ns
          pmu.count("calls", 1, e.thread)
        end
        function trace_end() print(ticks - (last - first) // 1000000) end""")
    assert lines == ["0"] and "calls of pooled = 200" in said and "warning" not in said


def test_formats_come_from_the_file(made):
    data = (made.folder / "perf.data").read_bytes()
    (made.folder / "other.data").write_bytes(data.replace(b"old_pid", b"was_pid"))
    text = "function sched__sched_process_exec(e) print(e.fields.was_pid == e.pid) end"
    assert script(made, text, "-i", "other.data") == (["true"], "")
    (made.folder / "other.data").write_bytes(data.replace(b"old_pid;\toffset:16", b"old_pid;\toffset:99"))
    assert "does not fit its format" in script(made, text, "-i", "other.data", status=1)[1]


def test_a_pipe_says_what_it_lacks(made):
    lines, said = script(made, COUNT.replace("n + 1", "n + 1 local _ = e.time"), "-i", "-", input=made.piped)
    assert lines == ["1200"]
    for doubt in "as this kernel lays", "page-faults is not a tracepoint", "no date", "name of process":
        assert said.count(doubt) == 1
    (made.folder / "saved.data").write_bytes(made.piped)
    lines, said = script(made, COUNT, "-i", "saved.data")
    assert lines == ["1200"] and said.count("\n") == 1
    renamed = made.piped.replace(b"sys_enter_getppid", b"sys_enter_unknown")
    assert "this kernel's will not do" in script(made, COUNT, "-i", "-", input=renamed, status=1)[1]


def test_the_manuals_commands(lab):
    page = (SOURCE / "docs/perf-script.md").read_text()
    lab.write("calls.lua", re.search("```lua\n(.*?)```", page, re.DOTALL)[1])
    commands = " && ".join(re.findall("^    (perf .*)", page, re.MULTILINE))
    said = subprocess.check_output(commands.replace("/usr/local", str(STAGE)), shell=True, text=True,
                                   cwd=lab.folder, env={**os.environ, "HOME": str(lab.folder)})
    assert len(re.findall(r"^\d+\t\d+$", said, re.MULTILINE)) > 5


@pytest.mark.parametrize("text, status, message", [
    ("function trace_unhandled(e) return e.fields.common_pod end", 1,
     r'rules.lua:1: \S+ has no field "common_pod"; did you mean "common_pid".*\n'
     r'.* \d+ calls of the script failed'),
    (COUNT + "function trace_end() error 'late' end", 1, "late"),
    ("function trace_unhandled(e) pmu.stop(7) end", 7, "^$"),
    ("x = = 1", 2, "rules.lua:1"),
    ("", 2, "handles no event"),
    ("pmu.watch {}", 2, "runs only pmu.trace"),
    ('pmu.trace { event = "a:b", output = pmu.csv "x" }', 2, "output: perf script gives"),
    ('pmu.trace { event = "*:*", filter = "nope > 1", on_event = print }', 1, 'filter: .* at "nope > 1"'),
    ('pmu.trace { event = "a:b" }:totals()', 2, "watch:totals needs rows"),
    ("function no__such(e) end", 0, "no event that it handles"),
])
def test_trouble_is_told(made, text, status, message):
    assert re.search(message, script(made, text, status=status)[1])
