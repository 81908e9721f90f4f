"""Runs the benchmarks, each beside perf in the same run.

Usage: bench.py BUILD_DIR. BENCH names those to run, from the table below. BENCH_SECONDS, BENCH_ROUNDS
and BENCH_ROWS shorten or lengthen them.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import burden
import cost
import idle
import latency
import page
import recording
import regions
import scale
import startup
import stream
import top
import trace
from common import Bench

BENCHMARKS = {"cost": cost.run, "latency": latency.run, "startup": startup.run,
              "recording": recording.run, "page": page.run, "stream": stream.run, "top": top.run,
              "burden": burden.run, "regions": regions.run, "trace": trace.run,
              "scale": scale.run, "idle": idle.run}


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    chosen = os.environ.get("BENCH", "").split() or list(BENCHMARKS)
    if os.geteuid() != 0 or not shutil.which("perf") or set(chosen) - set(BENCHMARKS):
        print("the benchmark needs root, and perf from the package linux-perf; BENCH may name "
              + " or ".join(BENCHMARKS), file=sys.stderr)
        return 2
    missed = []
    with tempfile.TemporaryDirectory(prefix="pmulua-bench.") as folder:
        for name in chosen:
            missed += BENCHMARKS[name](Bench(build / "pmulua", build / "tests/bin/workload", Path(folder)))
            print()
    print("\n".join(f"MISSED {target}" for target in missed) or "Every target is met.")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
