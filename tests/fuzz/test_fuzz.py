# SPDX-License-Identifier: GPL-2.0-only
"""Each fuzz target on its seeds, and then on a fixed series of their mutations."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from lab import BUILD

HERE = Path(__file__).parent
RUNS = {"durations": 20000, "events": 500, "expressions": 20000, "marks": 10000, "recordings": 200,
        "replay": 2000, "ring": 5000}


@pytest.fixture(scope="module", autouse=True)
def built():
    subprocess.run(["make", "-s", "-C", BUILD, f"-j{len(os.sched_getaffinity(0))}", "fuzzers"], check=True)


def same_addresses():
    """libFuzzer mixes the values that it sees compared into its inputs, and some are pointers."""
    return ["setarch", "-R"] if subprocess.call(["setarch", "-R", "true"]) == 0 else []


@pytest.mark.parametrize("target", sorted(path.stem.removeprefix("fuzz_") for path in HERE.glob("fuzz_*.c")))
def test_short_run(target, tmp_path):
    seeds = sorted(str(path.relative_to(HERE)) for path in (HERE / "seeds" / target).iterdir())
    done = subprocess.run(
        [*same_addresses(), BUILD / "fuzz" / target, "-seed=1", f"-runs={RUNS[target]}",
         f"-seed_inputs={','.join(seeds)}", f"-artifact_prefix={tmp_path}/",
         *(f"-dict={path.name}" for path in HERE.glob(f"{target}.dict"))],
        cwd=HERE, env={"TMPDIR": str(tmp_path)}, capture_output=True, text=True, errors="replace")
    if done.returncode:
        pytest.fail(re.sub(r"(?m)^#\d+\t.*\n", "", done.stderr), pytrace=False)
    assert f"Done {RUNS[target]} runs" in done.stderr
