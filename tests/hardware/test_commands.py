# SPDX-License-Identifier: GPL-2.0-only
"""Vendor names, metrics, `pmulua check` and `pmulua stat`, where there is a PMU to hold them to."""

import json

from pytest import approx

from lab import total, watch
from places import TAG, both_engines, copies, in_guests, on_every_pmu, one

LOOP = 100_000_000


@in_guests
def test_names_from_the_cpus_own_table(place):
    """The kernel has no name for EXC_SVC, so only the table that the CPU's id chose can know it."""
    result = place.run(f"""
        worker job; pmulua check --json rules.lua >check; start rules; tell job loop {LOOP}; stop
    """, rules=watch(process=TAG + "job", every="1h", events=["INST_RETIRED:u", "Cpu_Cycles:u", "EXC_SVC"]))
    events = json.loads(result["check"])["watches"][0]["events"]
    assert [event["config"] for event in events] == [0x08, 0x11, 0x82]
    row = one(result.rows())
    assert [row["INST_RETIRED:u"], row["Cpu_Cycles:u"]] == approx([LOOP, LOOP], rel=0.0001)


@in_guests
@both_engines
def test_the_inputs_of_ipc_take_their_turns_together(place, engine):
    """As listed, cycles would go into the first group and instructions into the second."""
    events = ["cycles", *(f"armv8_pmuv3/event=8,name=u{i}/u" for i in range(place.counters)), "instructions"]
    result = place.run(f"worker job; start rules; tell job loop {LOOP}; stop", rules=watch(
        process=TAG + "job", engine=engine, events=events, metrics="ipc", every="1050us"))
    rows = result.rows()[2:-2]
    known = [row["ipc"] for row in rows if row["ipc"] is not None]
    assert 0.4 < len(known) / len(rows) < 0.7
    assert sorted(known)[2:-2] == approx([1] * (len(known) - 4), abs=0.02)


@on_every_pmu
@both_engines
def test_check_foresees_the_descriptors_and_the_coverage(place, engine):
    result = place.run(f"""
        worker job; pmulua check --json rules.lua >check; start rules
        tell job loop {place.lengthen(2 * LOOP)}
        ls -l /proc/$monitor/fd >descriptors; stop
    """, rules=watch(process=TAG + "job", engine=engine, every="1h",
                     events={1: "page-faults", **copies(2 * place.counters)}))
    foreseen, = json.loads(result["check"])["watches"]
    assert foreseen["turns"] == 2
    opened = sum(map(result["descriptors"].count, ("perf_event", "pidfd")))
    # The task engine also keeps one counter on pmulua itself.
    assert opened - (engine == "task") <= foreseen["descriptors"] <= opened
    assert one(result.rows())["coverage"] == approx(min(event["coverage"] for event in foreseen["events"]),
                                                    rel=place.tolerance(0.15, 0.4))


def beside_perf(place, options, work):
    result = place.run("".join(f"{tool} stat -x, -o {tool}.csv {options} workload {work}\n"
                               for tool in ("perf", "pmulua")))
    assert result[".stderr"] == ""
    return result


@in_guests
def test_stat_has_perfs_default_events(place):
    result = beside_perf(place, "", f"loop {LOOP}")
    ours, perfs = result.stat("pmulua.csv"), result.stat("perf.csv")
    assert [(line[1], line[2], line[4], line[6]) for line in ours] == [
        (line[1], line[2], line[4], line[6]) for line in perfs]
    for own, other in zip(ours, perfs):
        if own[2] in ("task-clock", "cycles", "instructions"):
            assert float(own[0]) == approx(float(other[0]), rel=0.01)
        elif "<" in own[0] + other[0]:
            assert own == other


@on_every_pmu
def test_stat_counts_what_perf_counts(place):
    result = beside_perf(place, "-e instructions:u", f"loop {LOOP}")
    assert result.perf_count("pmulua.csv") == approx(result.perf_count("perf.csv"),
                                                     rel=place.tolerance(0.0001, 0.01))
    assert result.perf_count("pmulua.csv") == approx(LOOP, rel=0.01)


@in_guests
def test_stat_takes_turns_as_perf_does(place):
    """perf's events take turns one by one, so it needs longer to go round."""
    result = beside_perf(place, "-e " + ",".join(["instructions:u"] * 2 * place.counters), f"loop {5 * LOOP}")
    ours, perfs = result.stat("pmulua.csv"), result.stat("perf.csv")
    assert len(ours) == len(perfs) == 2 * place.counters
    for own, other in zip(ours, perfs):
        assert int(own[0]) == approx(int(other[0]), rel=0.01) and own[2] == other[2]
        assert float(own[4]) == approx(float(other[4]), abs=3) and float(own[4]) == approx(50, abs=3)


@in_guests
def test_the_boxes_of_an_uncore_pmu_add_up(place):
    """The boxes are made up, and both are really the core's PMU."""
    result = place.run(f"""
        worker job; devices=bus/event_source/devices
        for box in sys/$devices/uncore_imc_0 sys/$devices/uncore_imc_1; do
            mkdir -p $box/format $box/events
            cp /sys/$devices/armv8_pmuv3*/type $box
            echo 0 >$box/cpumask; echo config:0-15 >$box/format/event
            echo event=8 >$box/events/reads; echo 1e-6 >$box/events/reads.scale
        done
        export SYSFS_PATH=$PWD/sys
        start rules; tell job loop {LOOP}; stop
    """, rules=watch(per="total", events="uncore_imc/reads/u"))
    assert total(result.rows(), "uncore_imc/reads/u") == approx(2 * LOOP / 1e6, rel=0.02)
