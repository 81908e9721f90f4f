# SPDX-License-Identifier: GPL-2.0-only
"""Counts that need no turns on the PMU."""

import json

import pytest
from pytest import approx

from lab import Code, alert, flags, pick, total, watch
from places import TAG, both_engines, in_guests, on_every_pmu, places

LOOP = 100_000_000
# The job shares its CPU with a rival that would spoil the count many times over.
BESIDE_A_RIVAL = f"""
    worker job; worker rival
    start rules
    begin rival loop {LOOP * 1000}
    tell job loop {LOOP}
    stop
"""


@places("all_processes")
@both_engines
def test_a_script_runs_and_its_files_come_back(place, engine):
    """With a software event, so that the way to the host's PMU is tested where there is none."""
    result = place.run("worker job; worker other; start rules; begin other faults 50; "
                       "tell job faults 123 + counters; hear other; stop",
                       rules=watch(process=TAG + "job", engine=engine, every="1s"))
    assert 123 <= total(result.rows()) < 130 and result.warnings() == []
    assert int(result["job.said"]) == 6 if place.emulated else int(result["job.said"]) >= 0


@places("own_processes")
def test_a_script_that_fails_fails_its_test(place):
    with pytest.raises(AssertionError, match="unknown event"):
        place.run("start rules", rules=watch(events="cycels"))


@on_every_pmu
@both_engines
def test_a_known_loop_beside_a_rival(place, engine):
    result = place.run(BESIDE_A_RIVAL + f"""
        perf stat -x, -o perf.csv -e instructions:u workload loop {LOOP}
        perf stat -x, -o bare.csv -e instructions:u workload loop 0
    """, rules=watch(process=TAG + "job", engine=engine, events=["instructions:u", "cycles:u"]))
    rows, within = result.rows(), place.tolerance(0.0001, 0.01)
    counted = total(rows, "instructions:u")
    assert counted == approx(LOOP, rel=within)
    assert counted == approx(result.perf_count("perf.csv") - result.perf_count("bare.csv"), rel=within)
    assert total(rows, "cycles:u") == approx(LOOP, rel=within) if place.emulated else total(rows, "cycles:u")
    assert {row["coverage"] for row in rows} == {1} and "lost" not in flags(rows)
    assert result.warnings() == []


@in_guests
def test_a_known_loop_among_muted_processes(place):
    """The table of muted pids is the one BPF map in its memory. With an alert it fills sooner."""
    result = place.run(f"""
        is_muted() {{
            tell rival pingpong 600
            at=$(grep bpf-map /proc/$monitor/maps | cut -d- -f1) pid=$(cat rival.pid)
            [ "$at" ] && [ $(dd if=/proc/$monitor/mem bs=4 skip=$((0x$at / 4 + 1 + pid)) count=1 |
                od -An -td4) = $pid ]
        }}
        worker job; worker rival; tell rival partner
        start rules
        await is_muted
        begin rival pingpong 100000000
        tell job loop {LOOP // 2}
        kill $(cat rival.pid)
        stop
    """, rules=watch(process=TAG + "job", engine="cpu", events=["instructions:u", "page-faults"])
        + alert(above="1G/s"))
    rows = result.rows()
    assert total(rows, "instructions:u") == approx(LOOP // 2, rel=0.0001) and total(rows) == 0
    assert {row["coverage"] for row in rows} == {1} and flags(rows) == set() and result.warnings() == []


@in_guests
def test_a_count_past_the_width_of_a_counter(place):
    count = 2**32 + 4
    result = place.run(f"worker job; start rules; tell job loop {count}; stop", rules="".join(
        watch(process=TAG + "job", engine=engine, events="instructions:u", every="1h",
              output=Code(f'pmu.csv "{engine}.csv"')) for engine in ("task", "cpu")))
    for engine in "task", "cpu":
        assert total(result.rows(f"{engine}.csv"), "instructions:u") == approx(count, rel=0.0001)


@on_every_pmu
@both_engines
def test_an_alert_fires_for_the_right_process(place, engine):
    """The quiet one is on the CPU for as long, but in the kernel."""
    result = place.run(f"""
        worker loud; worker calm
        start rules
        begin calm mix 300 0 2048
        tell loud loop {LOOP}
        hear calm
        stop
    """, rules=watch(process=[TAG + "loud", TAG + "calm"], engine=engine, events="instructions:u")
        + alert(name="rate", metric="instructions:u", above="100M/s", action=Code('pmu.jsonl "alerts"'))
        + alert(name="sum", metric="instructions:u", budget=LOOP // 2, action=Code('pmu.jsonl "alerts"')))
    fired = pick(map(json.loads, result["alerts"].splitlines()), state="firing")
    loud = int(result["loud.pid"])
    assert {(each["alert"], each["pid"]) for each in fired} == {("rate", loud), ("sum", loud)}
    assert LOOP // 2 < pick(fired, alert="sum")[0]["value"] < LOOP * 1.01
    assert total(result.rows(), "instructions:u", name=TAG + "calm") > 0
