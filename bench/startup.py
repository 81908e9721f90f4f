"""How long `pmulua stat` takes to start and end, and what a vendor's event name adds to that."""

import os
import statistics
import subprocess
import time
from pathlib import Path

from common import Bench

ROUNDS = 101
COLD_ROUNDS = 7
# The kernel turns its hooks for task counters off a second after their last user, and the next pays.
COOLING = 1.3
MOST_LOOKUP_MS = 5
# The largest tables. Each name is beside its own raw code.
CPU_ID = "GenuineIntel-6-8F-0"
NAMED, RAW = "MEM_LOAD_RETIRED.L1_MISS", "cpu/event=0xd1,umask=0x08/"
FIELDS = {"event": "config:0-7", "umask": "config:8-15", "edge": "config:18", "inv": "config:23",
          "cmask": "config:24-31"}


def time_ms(argv: list[str], env: dict[str, str]) -> float:
    began = time.perf_counter()
    subprocess.run(argv, stderr=subprocess.DEVNULL, env=env, check=True)
    return (time.perf_counter() - began) * 1000


def race(commands: list[list[str]], env: dict[str, str], rounds: int, pause: float = 0) -> list[float]:
    """They take turns, so that the machine's moods fall on all alike."""
    times: list[list[float]] = [[] for _ in commands]
    for _ in range(rounds):
        for argv, taken in zip(commands, times):
            time.sleep(pause)
            taken.append(time_ms(argv, env))
    return [statistics.median(taken) for taken in times]


def make_sysfs(root: Path) -> dict[str, str]:
    files = {"devices/system/cpu/online": "0", "bus/event_source/devices/cpu/type": "4",
             **{f"bus/event_source/devices/cpu/format/{name}": bits for name, bits in FIELDS.items()}}
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + "\n")
    return {**os.environ, "SYSFS_PATH": str(root), "PERF_CPUID": CPU_ID}


def knows_name(bench: Bench, env: dict[str, str]) -> bool:
    """An event of another CPU is only <not supported>, which would cost nothing."""
    script = bench.folder / "named.lua"
    script.write_text(f'require("pmulua").watch {{ events = "{NAMED}" }}')
    report = subprocess.run([bench.pmulua, "check", "--json", script], env=env,
                            capture_output=True, text=True)
    return f'"config":{0x08d1},' in report.stdout.replace(" ", "")


def run(bench: Bench) -> list[str]:
    def commands(*events: str) -> list[list[str]]:
        return [[tool, "stat", "-e", event, "true"] for tool in (str(bench.pmulua), "perf")
                for event in events]

    missed = []
    print(f"{'stat -e task-clock true, median ms':44}{'pmulua':>8}{'perf':>8}")
    for label, rounds, pause in (("one after another", ROUNDS, 0.0),
                                 ("on a machine at rest", COLD_ROUNDS, COOLING)):
        ours, perfs = race(commands("task-clock"), dict(os.environ), rounds, pause)
        print(f"  {label:42}{ours:8.1f}{perfs:8.1f}")
        if ours > perfs:
            missed.append(f"stat is slower than perf's, {label}")
    env = make_sysfs(bench.folder / "sysfs")
    if not knows_name(bench, env):
        print(f"  this build has no tables for {CPU_ID}, so the look-up is not timed")
        return missed + ["the look-up of a vendor's name was not timed"] * (os.uname().machine == "x86_64")
    named, raw = race(commands(NAMED, RAW)[:2], env, ROUNDS)
    print(f"  {'more for ' + NAMED:42}{named - raw:8.1f}")
    if named - raw >= MOST_LOOKUP_MS:
        missed.append(f"a vendor's name adds {MOST_LOOKUP_MS} ms or more")
    return missed
