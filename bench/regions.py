"""What a pair of markers costs its thread, beside PAPI's pair and two bare reads of the same group."""

import csv
import os
import subprocess
from pathlib import Path

from common import Bench

SOURCE = Path(__file__).resolve().parents[1]
RULES = """local pmu = require "pmulua"
pmu.regions { events = { "page-faults", "context-switches" }, output = pmu.csv "out.csv" }
"""


def run(bench: Bench) -> list[str]:
    build = ["cc", "-O2", "-pthread", f"-I{SOURCE}/include", "-o", "pairs", f"{SOURCE}/bench/pairs.c"]
    if subprocess.run([*build, "-DWITH_PAPI", "-lpapi"], cwd=bench.folder, capture_output=True).returncode:
        subprocess.run(build, cwd=bench.folder, check=True)
    (bench.folder / "regions.lua").write_text(RULES)

    def measure(*before: str) -> list[float]:
        events = {"PAPI_EVENTS": "perf::PAGE-FAULTS,perf::CONTEXT-SWITCHES"}
        said = subprocess.check_output([*before, "./pairs"], cwd=bench.folder, env=os.environ | events)
        return [float(word) for word in said.splitlines()[-1].split()]

    unwatched = measure()[0]
    watched, reads, papi, pairs = measure(str(bench.pmulua), "-q", "regions.lua", "--")
    with bench.output.open() as rows:
        calls = sum(int(row["calls"]) for row in csv.DictReader(rows))
    print(f"A pair of markers: {unwatched:.1f} ns unwatched, and {watched:.0f} ns watched")
    print(f"  two bare group reads: {reads:.0f} ns; the markers take {watched / reads:.2f}x")
    print(f"  PAPI's pair: {papi:.0f} ns; the markers take {watched / papi:.2f}x" if papi else
          "  PAPI cannot count here, or libpapi-dev is not installed")
    missed = [] if calls == pairs else [f"regions: {calls} of {pairs:.0f} pairs were counted"]
    if watched > (papi or 1.5 * reads):
        missed.append("regions: a pair costs more than " + ("PAPI's" if papi else "1.5x two reads"))
    return missed
