# SPDX-License-Identifier: GPL-2.0-only
"""The metrics of the kernel's tables, on made-up machines and readings."""

import os
import platform
import re
import shutil
import subprocess

import pytest

from formulas import SECOND, SLOTS, Oracle, Scripted, column_of, models, random_count

WHOLE_SYSTEM, EACH_CPU = {"per": "total"}, {"per": "cpu"}
AT_ONCE = 16
# The tables of Linux 6.1 use these and do not define them.
UNDEFINED = {"MEM_BOUND_STALLS_AT_RET_CORRECTION", "OFFCORE_RESPONSE.DEMAND_RFO.L3_HIT.SNOOP_HITM",
             "UNC_ARB_TRK_OCCUPANCY.ALL", "arb/event=0x81,umask=0x1/", "arb/event=0x84,umask=0x1/"}


def model_named(name):
    if name not in models():
        pytest.skip(f"the tables of this kernel source have no {name}")
    return models()[name]


def check_metric(oracle, key, column, value):
    scale_unit = oracle.model.metrics[key].get("ScaleUnit")
    assert scale_unit.endswith(column["unit"]) if scale_unit else column["unit"] is None
    if column["problem"]:
        assert value is None
        assert any(cause in column["problem"] for cause in ("retirement latency", *UNDEFINED)), key
        return
    try:
        assert value == pytest.approx(oracle.value(*key), rel=1e-9), key
    except KeyError as literal:  # test_metrics.py holds this one to the real TSC
        assert literal.args == ("system_tsc_freq",) and value is not None


@pytest.mark.parametrize("name, threads, target", [
    *((name, 2, EACH_CPU) for name in models()),
    ("skylake", 2, WHOLE_SYSTEM), ("icelakex", 1, WHOLE_SYSTEM)],
    ids=lambda value: str(value["per"] if isinstance(value, dict) else value))
def test_every_metric_has_the_value_that_python_works_out(lab, name, threads, target):
    model = model_named(name)
    machine = model.machine(lab.folder, sockets=2, dies=2, cores=2, threads=threads)
    sockets, dies, cores = (len({place[:depth] for place in machine.places}) for depth in (1, 2, 3))
    if threads == 2:
        machine.write("firmware/acpi/tables/NFIT", "")
    scripted = Scripted(lab, machine)
    oracle = Oracle(model, scripted, count_of=random_count, seconds=0.25, literals={
        "smt_on": cores < len(machine.cpus), "core_wide": target is WHOLE_SYSTEM, "slots": SLOTS,
        "num_cpus": len(machine.cpus), "num_cpus_online": len(machine.cpus), "num_cores": cores,
        "num_dies": dies, "num_packages": sockets, "has_pmem": threads == 2})
    listed = {(metric["pmu"], metric["name"]) for metric in scripted.ask("list")["metrics"]
              if not metric["stock"]}
    assert listed == set(model.metrics)

    for start in range(0, len(model.metrics), AT_ONCE):
        keys = {f"m{index}": key for index, key in enumerate(list(model.metrics)[start:start + AT_ONCE])}
        # In capitals, or `ipc` would be the stock one.
        scripted.watch(keyed={name: column_of(kind, metric.upper()) for name, (kind, metric) in keys.items()},
                       **target)
        assert all(counter["name"] in UNDEFINED
                   for counter in scripted.last["counters"] if counter["unavailable"])
        values = scripted.row(random_count, SECOND // 4)
        for name, column in scripted.metrics().items():
            check_metric(oracle, keys[name], column, values[name])


CYCLES = 1_000_000
INTEL_SHARES = {"tma_retiring": 40, "tma_bad_speculation": 10, "tma_frontend_bound": 20,
                "tma_backend_bound": 30}


def in_slots(width, shares):
    return {event: round(share * width * CYCLES) for event, share in shares.items()}


def with_slots(pmu, width):
    return in_slots(width, {
        f"{pmu}/slots/": 1, f"{pmu}/topdown-retiring/": .4, f"{pmu}/topdown-bad-spec/": .09,
        f"{pmu}/topdown-fe-bound/": .21, f"{pmu}/topdown-be-bound/": .3,
        f"{pmu}/INT_MISC.UOP_DROPPING/": .01})


# What each CPU would count while its pipeline is used in known shares.
TOPDOWN = {
    "skylake": (in_slots(4, {"CPU_CLK_UNHALTED.THREAD": .25, "IDQ_UOPS_NOT_DELIVERED.CORE": .2,
                             "UOPS_RETIRED.RETIRE_SLOTS": .4, "UOPS_ISSUED.ANY": .48,
                             "INT_MISC.RECOVERY_CYCLES": .005}), INTEL_SHARES),
    "sapphirerapids": (with_slots("cpu", 6), INTEL_SHARES),
    "alderlake": ({**with_slots("cpu_core", 6), **in_slots(5, {
        "cpu_atom/CPU_CLK_UNHALTED.CORE/": .2, "cpu_atom/TOPDOWN_RETIRING.ALL/": .15,
        "cpu_atom/TOPDOWN_FE_BOUND.ALL/": .25, "cpu_atom/TOPDOWN_BE_BOUND.ALL/": .55})},
        {**{f"cpu_core/{name}/": share for name, share in INTEL_SHARES.items()},
         **{f"cpu_atom/{name}/": share for name, share in zip(INTEL_SHARES, (15, 5, 25, 55))}}),
    "amdzen4": (in_slots(6, {
        "ls_not_halted_cyc": 1 / 6, "ex_ret_ops": .4, "de_src_op_disp.all": .5,
        "de_no_dispatch_per_slot.no_ops_from_frontend": .2, "de_no_dispatch_per_slot.backend_stalls": .25,
        "de_no_dispatch_per_slot.smt_contention": .05}),
        {"retiring": 40, "bad_speculation": 10, "frontend_bound": 20, "backend_bound": 25,
         "smt_contention": 5}),
    # This revision counts one stalled slot too many in each cycle, which its formulas take out.
    "neoverse-n2-v2": (in_slots(SLOTS, {
        "CPU_CYCLES": .2, "STALL_SLOT": .5 + .2, "STALL_SLOT_FRONTEND": .2 + .2, "STALL_SLOT_BACKEND": .3,
        "OP_SPEC": .5, "OP_RETIRED": .4, "BR_MIS_PRED": .002}),
        {"retiring": 40, "bad_speculation": 14, "frontend_bound": 19, "backend_bound": 27}),
}


@pytest.mark.parametrize("name", TOPDOWN)
def test_top_down_level_1_divides_the_pipeline(lab, name):
    counts, shares = TOPDOWN[name]
    if not any(metric in shares for _, metric in model_named(name).metrics) and name != "alderlake":
        pytest.skip(f"the tables of this kernel source have no top-down metrics for {name}")
    scripted = Scripted(lab, models()[name].machine(lab.folder))
    by_code = {str(scripted.counters(event)[0]["code"]): count for event, count in counts.items()}

    # On 5 counters some take turns. The program is busier in some turns, which must not show.
    for counters in 99, 5:
        assert scripted.watch("topdownl1", counters=counters, **WHOLE_SYSTEM)["warnings"] == ""
        values = scripted.row(lambda counter: (by_code[str(counter["code"])] * counter["group"], 2, 1))
        assert {metric: values[metric] for metric in scripted.metrics()
                if "_aux" not in metric} == pytest.approx(shares)  # 6.1 has a share twice
        assert sum(values[metric] for metric in shares) == pytest.approx(200 if name == "alderlake" else 100)
        if counters == 99:
            assert sorted(str(counter["code"]) for counter in scripted.opened()) == sorted(by_code)


@pytest.mark.parametrize("name, boxes, groups", [
    ("emeraldrapids", 64, "TopdownL1,TopdownL2,TopdownL3 TopdownL4 Summary,Power Mem SoC"),
    ("alderlake", 2, "TopdownL1,TopdownL2,TopdownL3 TopdownL4"), ("skylake", 2, "TopdownL4 Offcore")])
def test_big_groups_fit_in_a_watch(lab, name, boxes, groups):
    model = model_named(name)
    scripted = Scripted(lab, model.machine(lab.folder, boxes=boxes, threads=2))
    for text in groups.split():
        scripted.watch(text, counters=6, **WHOLE_SYSTEM)
        assert set(scripted.metrics()) == {
            column_of(*key) for key, entry in model.metrics.items()
            if set(text.split(",")) & set(entry.get("MetricGroup", "").split(";"))}


def opened_by_perf(machine, metrics, *options):
    """Ungrouped, so that perf tries every event although none opens."""
    stderr = subprocess.run(["perf", "stat", "-vv", "--metric-no-group", *options, "-M", metrics, "true"],
                            env={**os.environ, **machine.env}, capture_output=True, text=True).stderr
    attrs = [dict(re.findall(r"^  (?:\{ bp_addr, )?(\w+)(?: \})? +(\w+)", block.split("-----")[0], re.M))
             for block in stderr.split("perf_event_attr:")[1:]]
    return {tuple(int(attr.get(key, "0"), 0)
                  for key in ("type", "config", "config1", "exclude_user", "exclude_kernel"))
            for attr in attrs}


# These are the same in the tables of Linux 6.1 and 6.12.
@pytest.mark.needs("all_processes")
@pytest.mark.parametrize("name, metrics", [
    ("haswell", "TopdownL2"), ("skylake", "TopdownL1"), ("skylake", "TopdownL2,tma_dtlb_load,tma_fb_full"),
    ("icelakex", "TopdownL1"), ("sapphirerapids", "TopdownL1,TopdownL2"), ("amdzen3", "l2_cache,tlb")])
def test_the_events_are_those_that_perf_opens(lab, name, metrics):
    if not shutil.which("perf") or platform.machine() != "x86_64":
        pytest.skip("needs a perf that has the x86 tables")
    machine = model_named(name).machine(lab.folder, threads=2)
    scripted = Scripted(lab, machine)
    for options, target in ([], {"process": "x"}), (["-a"], WHOLE_SYSTEM):
        scripted.watch(metrics, **target)
        assert {tuple(counter["code"]) for counter in scripted.opened()} == opened_by_perf(
            machine, metrics, *options)
