"""Events a second in perf script: a Lua handler in the dlfilter, beside the same one in Python."""

import os
import statistics
import subprocess
import time

from common import Bench

TARGET = 3

# Both count system calls by process and number, and add up the numbers of their CPUs.
LUA = """
local counts, total = {}, 0
function raw_syscalls__sys_enter(e)
  local calls = counts[e.name]
  if not calls then
    calls = {}
    counts[e.name] = calls
  end
  local id = e.fields.id
  calls[id] = (calls[id] or 0) + 1
  total = total + e.cpu
end
function trace_end()
  for name, calls in pairs(counts) do
    for id, count in pairs(calls) do print(("%s %d %d"):format(name, id, count)) end
  end
  print(total)
end
"""
PYTHON = """
counts, total = {}, 0
def raw_syscalls__sys_enter(event, context, cpu, secs, nsecs, pid, name, callchain, id, args):
    global total
    calls = counts.get(name)
    if calls is None:
        calls = counts[name] = {}
    calls[id] = calls.get(id, 0) + 1
    total += cpu
def trace_end():
    for name, calls in counts.items():
        for id, count in calls.items():
            print(name, id, count)
    print(total)
"""


def run(bench: Bench) -> list[str]:
    plugin = bench.pmulua.parent / "plugins/perf/.libs/pmulua.so"
    options = subprocess.check_output(["perf", "version", "--build-options"], text=True)
    if not plugin.exists() or "libpython: [ on" not in options:
        return ["trace: it needs the plugin for perf script, and a perf with Python"]
    data, events = bench.folder / "perf.data", int(os.environ.get("BENCH_ROWS", 1_000_000))
    subprocess.run(["perf", "record", "-q", "-m", "64M", "-o", data, "-e", "raw_syscalls:sys_enter", "--",
                    bench.program("bench-job"), "work", str(events)], check=True)
    (bench.folder / "count.lua").write_text(LUA)
    (bench.folder / "count.py").write_text(PYTHON)
    ways = {"Lua": ["--dlfilter", str(plugin), "--dlarg", "count.lua"], "Python": ["-s", "count.py"]}
    seconds: dict[str, list[float]] = {way: [] for way in ways}
    answers = set()
    for _ in range(int(os.environ.get("BENCH_ROUNDS", 5))):
        for way, argv in ways.items():
            start = time.monotonic()
            said = subprocess.check_output(["perf", "script", "-i", str(data), *argv],
                                           cwd=bench.folder, text=True)
            seconds[way].append(time.monotonic() - start)
            answers.add(frozenset(said.splitlines()))
    data.unlink()
    if len(answers) != 1:
        return ["trace: the two handlers gave different answers"]
    seen = sum(int(line.split()[-1]) for line in answers.pop() if " " in line)
    rates = {way: seen / statistics.median(times) for way, times in seconds.items()}
    ratio = rates["Lua"] / rates["Python"]
    print(f"perf script on {seen:,} system calls, start-up included; medians of {len(seconds['Lua'])} rounds")
    for way, rate in rates.items():
        print(f"  {way:8}{rate:12,.0f} events/s")
    print(f"  {ratio:.1f}x; the target is {TARGET}x")
    return [] if ratio >= TARGET else [f"trace: {ratio:.1f}x the events a second of Python, not {TARGET}x"]
