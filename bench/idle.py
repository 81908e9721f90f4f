"""What one watch adds to collectd's CPU time at a 10 s interval. It needs a quiet host."""

import os
import shutil
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

from common import Bench, Job
from top import cpu_ns

SECONDS = float(os.environ.get("BENCH_SECONDS", 30))
SETTLING = 3
TARGET = 0.1  # percent of a core
WATCHES = {
    "nothing": None,
    "a name": 'Process "bench-job"',
    "a command line": '<Process>\nCmdline "*/bench-job"\n</Process>',
    "a pid": "Process {pid}",
    "every process": "",
    "every process, alert": '<Alert>\nMetric "page-faults"\nAbove "1G/s"\n</Alert>',
    "each cgroup": 'Per "cgroup"',
    "each CPU": 'Per "cpu"',
}


def wakeups(pid: int) -> int:
    return sum(int(path.read_text().split("voluntary_ctxt_switches:")[1].split()[0])
               for path in Path(f"/proc/{pid}/task").glob("*/status"))


def timer_interrupts() -> int:
    lines = Path("/proc/interrupts").read_text().splitlines()
    return sum(int(word) for line in lines if "LOC:" in line or "arch_timer" in line
               for word in line.split()[1:1 + (os.cpu_count() or 1)])


def measure(bench: Bench, collectd: str, watch: str | None) -> list[float]:
    """Percent of a core, its wake-ups a second, and the machine's timer interrupts a second."""
    config = bench.folder / "collectd.conf"
    plugins = bench.pmulua.parent / ".libs"
    config.write_text(f'''
        Hostname "host"
        BaseDir "{bench.folder}"
        PIDFile "{bench.folder}/collectd.pid"
        Interval 10
        LoadPlugin load
        LoadPlugin csv
        <Plugin csv>
          DataDir "{bench.folder}/values"
        </Plugin>
        ''' + ("" if watch is None else f'''
        PluginDir "{plugins}"
        LoadPlugin pmulua
        <Plugin pmulua>
          <Watch "w">
            {watch}
          </Watch>
        </Plugin>
        '''))
    with ExitStack() as stack:
        daemon = stack.enter_context(subprocess.Popen([collectd, "-f", "-C", config], stdout=subprocess.PIPE,
                                                      stderr=subprocess.STDOUT))
        stack.callback(daemon.terminate)
        ready = b"read-loop" if watch is None else b"pmulua: watching"
        assert daemon.stdout and any(ready in line for line in daemon.stdout)
        time.sleep(SETTLING)
        before = cpu_ns(daemon.pid) / 1e7, wakeups(daemon.pid), timer_interrupts()
        time.sleep(SECONDS)
        after = cpu_ns(daemon.pid) / 1e7, wakeups(daemon.pid), timer_interrupts()
    return [(b - a) / SECONDS for a, b in zip(before, after)]


def run(bench: Bench) -> list[str]:
    collectd = shutil.which("collectd") or shutil.which("collectd", path="/usr/sbin")
    if not collectd or not (bench.pmulua.parent / ".libs/pmulua.so").exists():
        return ["the plugin was not measured; install collectd-core and collectd-dev"]
    missed = []
    print(f"{'collectd, watching':24}{'% of a core':>12}{'added':>8}{'wake-ups/s':>12}{'timer IRQs/s':>14}")
    with Job(bench) as job:
        alone = 0.0
        for name, watch in WATCHES.items():
            share, woken, ticks = measure(bench, collectd, watch and watch.format(pid=job.pids[0]))
            alone = share if watch is None else alone
            print(f"  {name:22}{share:12.3f}{share - alone:8.3f}{woken:12.1f}{ticks:14.0f}", flush=True)
            if share - alone > TARGET:
                missed.append(f"watching {name} adds more than {TARGET}% of a core to collectd")
    return missed
