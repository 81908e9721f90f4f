# SPDX-License-Identifier: GPL-2.0-only
"""Regions around loops of known length, by each way of reading their counters."""

import pytest
from pytest import approx

from lab import Code, flags, lua, total
from places import in_guests, one

EVENTS = {"user": "instructions:u", "cycles": "cycles:u", "kernel": "instructions:k"}
USER_ACCESS = "/proc/sys/kernel/perf_user_access"
RIVAL = "worker rival; begin rival loop 100000000000"
both_readings = pytest.mark.parametrize("direct", [0, 1], ids=["read", "registers"])


def regions(turns, rounds, **keys):
    return "pmu.regions " + lua({"command": ["marked", "loops", str(turns), str(rounds)], "events": EVENTS,
                                 "every": "1h", "output": Code('pmu.csv "out.csv"'), **keys})


def run(place, rules, direct=0, first=""):
    return place.run(f"""
        trap 'echo 0 >{USER_ACCESS}' EXIT
        echo {direct} >{USER_ACCESS}
        {first}
        pmulua rules.lua 2>rules.log
    """, rules=rules)


def assert_parts(rows, name, turns, calls, most_added):
    """A third of the calls each have 2, 4 and 6 instructions for a turn."""
    row = one(rows, name=name)
    assert row["calls"] == calls and flags(rows) == {"exit"}
    for event in "user", "cycles":
        assert 0 <= row[event + "_min"] - 2 * turns <= most_added
        assert 0 <= row[event + "_max"] - 6 * turns <= most_added
        assert 0 <= row[event] / calls - 4 * turns <= most_added
    return row


@in_guests
@both_readings
def test_markers_beside_a_rival(place, direct):
    """The calls are short, so that some miss every tick, and many, so that some are preempted."""
    result = run(place, regions(50_000, 50), direct, RIVAL)
    part = assert_parts(result.rows(), "whole/part", 50_000, 150, 400)
    assert 0 < total(result.rows(), "user", name="whole") - part["user"] < 50 * 2000
    assert (part["kernel_min"] == 0) == bool(direct), "only a read enters the kernel"
    assert part["kernel_max"] > 0 and result.warnings() == []


@in_guests
@both_readings
def test_markers_use_only_the_calls_that_were_counted_throughout(place, direct):
    def beside_a_hog(turns, rounds):
        hog = "{" + ",".join(["instructions"] * 5) + "}"
        command = ["perf", "stat", "-o", "perf.txt", "-e", hog, "marked", "loops", str(turns), str(rounds)]
        return one(run(place, regions(turns, rounds, command=command), direct).rows(), name="whole/part")

    # Some of these begin and end on the PMU, and miss a whole turn of 4 ms in between.
    row = beside_a_hog(1_250_000, 10)
    assert [row["user_min"], row["user_max"]] == approx([2_500_000] * 2, abs=400)
    row = beside_a_hog(50_000, 100)
    assert row["calls"] == 300 and 0.3 < row["coverage"] < 0.7
    assert [row["user_min"], row["user_max"]] == approx([100_000, 300_000], abs=400)
    assert row["user"] == approx(300 * 200_000, rel=0.05)


@in_guests
def test_probes_beside_a_rival(place):
    result = run(place, regions(500_000, 5, functions="turn"), 1, RIVAL)
    assert_parts(result.rows(), "turn", 500_000, 15, 10)
