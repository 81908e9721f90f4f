# SPDX-License-Identifier: GPL-2.0-only
"""Metrics by name: their columns, their groups, users' own, and live runs."""

import itertools
import json
import os
import platform
import random

import pytest

import sysfs
from collectd import Collectd, needs_collectd
from formulas import SECOND, Scripted, random_count
from lab import Code, alert, both_engines, total, watch


def metric(name, expression, **keys):
    return {"MetricName": name, "MetricExpr": expression, **keys}


def with_metrics(lab, *metrics, machine=None):
    machine = machine or sysfs.intel(lab.folder, sysfs.UNKNOWN)
    return Scripted(lab, machine, lab.write("own.json", json.dumps(metrics)))


def counting(**counts):
    return lambda counter: counts[counter["name"].replace("-", "_")]


def test_stock_metrics(lab):
    scripted = with_metrics(lab, metric("cycles", "7"), metric("ipc", "7"))
    scripted.watch("cpu-percent", "ipc", "cache-miss-ratio", "branch-miss-ratio", "MPKI")
    values = scripted.row(counting(cycles=200, instructions=500, cache_misses=3, cache_references=12,
                                   branches=80, branch_misses=10))
    assert [values[name] for name in scripted.metrics()] == [0, 2.5, 0.25, 0.125, 6]
    assert list(values)[:3] == ["task-clock", "instructions", "cycles"]


def test_names_groups_and_keys(lab):
    scripted = with_metrics(
        lab, metric("IPC", "2", MetricGroup="Sum;mary"), metric("a.b", "cs", MetricGroup="; sum ;"),
        metric("c", "ipc + 1", ScaleUnit="1e2%"))
    scripted.watch("ipc", "IPC", "Ipc", "SUM, mary,C", keyed={"all": "sum", "one": "A.B"})
    values = scripted.row(counting(cycles=10, instructions=5, cs=9))
    assert {name: values[name] for name in scripted.metrics()} == {
        "ipc": 0.5, "IPC": 2, "Ipc": 2, "a.b": 9, "C": 150, "all.IPC": 2, "all.a.b": 9, "one": 9}
    assert scripted.metrics()["C"]["unit"] == "%"


def test_a_table_s_name_gives_way_to_other_columns(lab):
    scripted = with_metrics(lab, *(metric(name, "1", MetricGroup="G") for name in
                                   ("page_faults", "time", "ipc", "mine", "free")))
    scripted.watch("G", "ipc", keyed={"mine": "mpki"}, events="page-faults")
    assert set(scripted.metrics()) == {"page_faults_metric", "time_metric", "ipc_metric", "mine_metric",
                                       "free", "ipc", "mine"}
    assert "collide" in scripted.attempt(keyed={"page_faults": "free"}, events="page-faults")["error"]


def test_each_kind_of_core_has_its_own_column_and_counts(lab):
    scripted = with_metrics(
        lab, metric("m", "instructions:u / part", Unit="cpu_core"), metric("part", "cycles", Unit="cpu_core"),
        metric("m", "cpu@event\\=0xc0@ / part", Unit="cpu_atom"),
        metric("part", "2 * cycles", Unit="cpu_atom"), metric("big", "1", Unit="cpu_core"),
        machine=sysfs.hybrid(lab.folder, sysfs.UNKNOWN))
    scripted.watch("m", "ipc", "big", keyed={"k": "m", "e": "cpu_atom/M/", "b": "big"})
    counts = {str(scripted.counters(event)[0]["code"]): count for event, count in {
        "cpu_core/instructions/u": 60, "cpu_core/instructions/": 70, "cpu_core/cycles/": 20,
        "cpu_atom/event=0xc0/": 30, "cpu_atom/instructions/": 30, "cpu_atom/cycles/": 5}.items()}
    counts |= {str(counter["code"]): count
               for event, pair in (("instructions", (70, 30)), ("cycles", (20, 5)))
               for counter, count in zip(sorted(scripted.counters(event), key=str), pair)}
    values = scripted.row(lambda counter: counts[str(counter["code"])])
    assert {name: values[name] for name in scripted.metrics()} == {
        "cpu_core/m/": 3, "cpu_atom/m/": 3, "ipc": 4, "cpu_core/big/": 1,
        "cpu_core/k/": 3, "cpu_atom/k/": 3, "e": 3, "b": 1}
    assert "not for a kind of core" in scripted.watch("cpu_atom/big/", "ipc")["warnings"]


def test_formulas_take_plain_counts_of_all_boxes(lab):
    read = "uncore_imc@cas_count_read@"
    scripted = with_metrics(lab, metric("each", f"{read} / source_count({read})"),
                            machine=sysfs.intel(lab.folder, sysfs.UNKNOWN).imc(3))
    scripted.watch("each", per="total")
    assert scripted.row(lambda counter: 16384) == {"uncore_imc/cas_count_read/": 3, "each": 16384}


@pytest.mark.parametrize("keys, wide", [
    ({"per": "total"}, 1), ({"per": "total", "cpus": "1,9"}, 1), ({"per": "total", "cpus": "0-7"}, 0),
    ({"per": "cpu"}, 0), ({"per": "process"}, 0), ({"per": "total", "process": "x"}, 0)])
def test_literals(lab, keys, wide):
    expected = {"SMT_on": 1, "core_wide": wide, "num_cpus": 20, "num_cpus_online": 16, "num_cores": 8,
                "num_dies": 4, "num_packages": 2, "has_pmem": 0}
    machine = sysfs.intel(lab.folder, sysfs.UNKNOWN, sockets=2, dies=2, cores=2, threads=2)
    scripted = with_metrics(lab, *(metric(name, f"#{name}") for name in expected),
                            machine=machine.write("devices/system/cpu/present", "0-19"))
    scripted.watch(*expected, events="cs", **keys)
    assert scripted.row(lambda counter: 5) == {"cs": 5, **expected}


@pytest.mark.parametrize("expression, message", [
    ("cycles /", 'own.json: the metric "m": expected a value at the end'),
    ("cyclse", 'the metric "m": unknown event "cyclse"; did you mean "cycles"?'),
    ("#num_core", 'unknown literal "#num_core"; did you mean "num_cores"?'),
    ("1 + other", "is defined in terms of itself"),
    ("cycles\\,branches", "is several events"),
    ("(" * 100 + "1" + ")" * 100, "the limit for an expression is 64 levels"),
])
def test_a_mistake_in_a_user_s_metric_is_an_error_once_it_is_used(lab, expression, message):
    scripted = with_metrics(lab, metric("m", expression), metric("other", "m"), metric("good", "cs"))
    assert message in scripted.attempt("m")["error"]
    scripted.watch("good")


@pytest.mark.parametrize("text", ["1,5MB", "-1x", "1e999x", "1.2.3x"])
def test_a_factor_is_never_half_read(lab, text):
    assert "ScaleUnit" in with_metrics(lab, metric("m", "cs", ScaleUnit=text)).attempt("m")["error"]


@pytest.mark.parametrize("expression, reason", [
    ("cycles:R", "retirement latency"), ("cpu@event\\=1@R", "retirement latency"),
    ("cycles / #slots", "caps/slots"), ("user_time", "use task-clock")])
def test_what_this_machine_lacks_is_a_warning_and_opens_nothing(lab, expression, reason):
    scripted = with_metrics(lab, metric("m", expression), metric("n", "m"))
    warning, = scripted.watch("m", "n", events="cs")["warnings"].splitlines()
    assert 'cannot count "m", "n": ' in warning and reason in warning
    assert scripted.row(random_count).items() >= {"m": None, "n": None}.items()
    assert len(scripted.last["counters"]) == 1


def test_unknown_names(lab):
    scripted = Scripted(lab, sysfs.intel(lab.folder, sysfs.SKYLAKE))
    assert 'did you mean "TopdownL1"?' in scripted.attempt("topdwonl1")["error"]
    assert 'did you mean "tma_retiring"?' in scripted.attempt("tma_retirng")["error"]
    for text in "", "ipc,", "cpu_core//", "x" * 500, "a/" * 200:
        assert scripted.attempt(text)["error"]
    warning = scripted.watch("branch_misprediction_ratio", events="cs")["warnings"]
    assert "defined for other CPUs, such as " in warning and sysfs.SKYLAKE in warning


def sums(*sets, **keys):
    return [metric(f"m{index}", " + ".join(f"r{code}" for code in codes), MetricGroup="all", **keys)
            for index, codes in enumerate(sets)]


def groups_of(scripted, name):
    return {scripted.last["counters"][index]["group"] for index in scripted.metrics()[name]["reads"]}


@pytest.mark.parametrize("sets, counters, opened, apart", [
    (["12", "23", "34"], 4, "1234", ""),  # everything fits
    (["12", "23", "34"], 2, "122334", ""),
    (["12", "1234", "234", "56"], 4, "123456", ""),  # subsets
    (["123456", "16"], 4, "1234566", "m0"),  # the small one stays whole
    (["1", "12", "2"], 1, "12", "m1"),
])
def test_an_event_is_counted_twice_only_to_keep_a_metric_together(lab, sets, counters, opened, apart):
    scripted = with_metrics(lab, *sums(*sets))
    warnings = scripted.watch("all", counters=counters)["warnings"].splitlines()
    assert len(scripted.opened()) == len(opened)
    assert {counter["name"][1] for counter in scripted.opened()} == set(opened)
    assert [name for name in scripted.metrics() if len(groups_of(scripted, name)) > 1] == apart.split()
    assert [f'the events of "{apart}" do not fit' in line for line in warnings] == [True] * bool(apart)


def test_any_metric_that_can_share_a_group_does(lab):
    rng = random.Random(4)
    sets = [rng.sample("123456789", rng.randint(1, 6)) for _ in range(30)]
    scripted = with_metrics(lab, *sums(*sets))
    for counters, _ in itertools.product((3, 4, 6, 9), range(10)):
        chosen = {f"m{index}": sets[index] for index in rng.sample(range(30), rng.randint(1, 12))}
        warnings = scripted.watch(*chosen, counters=counters, events="{r1,r2},r3")["warnings"]
        values = scripted.row(lambda counter: 1000 * counter["group"] + int(counter["name"][1]))
        for name, codes in chosen.items():
            assert (f'"{name}"' in warnings) == (len(codes) > counters)
            if len(codes) <= counters:
                group, = groups_of(scripted, name)
                assert values[name] == sum(1000 * group + int(code) for code in codes)
        assert values["r1"] + 1 == values["r2"]
        names = [counter["name"] for counter in scripted.opened()]
        assert counters < 9 or len(names) == len(set(names))


def test_a_user_s_own_group_keeps_its_warning(lab):
    warnings = with_metrics(lab, *sums("12")).watch("m0", events="{r1,r2,r3,r4,r5}", counters=4)["warnings"]
    assert "a group of events is too big" in warnings and "m0" not in warnings


@pytest.mark.parametrize("constraint, threads, grouped", [
    ("NO_GROUP_EVENTS", 1, False), ("NO_GROUP_EVENTS_SMT", 2, False), ("NO_GROUP_EVENTS_SMT", 1, True),
    ("NO_GROUP_EVENTS_NMI", 1, True)])
def test_constraints(lab, constraint, threads, grouped):
    scripted = with_metrics(lab, *sums("12", "23", "13", MetricConstraint=constraint),
                            machine=sysfs.intel(lab.folder, sysfs.UNKNOWN, threads=threads))
    assert scripted.watch("all", counters=2)["warnings"] == ""
    assert len(scripted.opened()) == (6 if grouped else 3)


def test_a_full_list_costs_groups_and_not_metrics(lab):
    sets = [[f"{code:x}" for code in (*range(1, 8), 8 + index)] for index in range(60)]
    scripted = with_metrics(lab, *sums(*sets))
    assert "do not fit" in scripted.watch("all", counters=8)["warnings"]
    values = scripted.row(lambda counter: int(counter["name"][1:], 16))
    assert [values[f"m{index}"] for index in range(60)] == [36 + index for index in range(60)]


def test_past_the_limits_a_group_is_refused(lab):
    scripted = with_metrics(lab, *(metric(f"m{index}", "cs", MetricGroup="many") for index in range(200)),
                            *(metric(f"b{code}", f"uncore_cha@event\\={code}@", MetricGroup="boxes")
                              for code in range(20)),
                            *(metric(f"r{start}s", " + ".join(f"r{start + n}" for n in range(99)),
                                     MetricGroup="raw") for start in (100, 200, 300)),
                            machine=sysfs.intel(lab.folder, sysfs.UNKNOWN).boxes("uncore_cha", 60))
    error = scripted.attempt("many")["error"]
    assert '"many" does not fit: the limit is 128 for a watch; name only some' in error
    error = scripted.attempt("boxes", per="total")["error"]
    assert '"boxes" does not fit: the watch would have more than' in error
    assert "more than 256 counters, uncore aside" in scripted.attempt("raw")["error"]
    scripted.watch("b0,b1,b2,b3", per="total")
    # A process has no such counts, so they take no room.
    assert "for a whole socket" in scripted.watch("boxes", "ipc", process="x")["warnings"]


LOAD = 'pmu.load_events "own.json"\n'
CALLS = "syscalls:sys_enter_getppid"


@pytest.mark.needs("tracepoints")
@both_engines
def test_a_user_s_metric_on_a_real_program(lab, engine):
    lab.write("own.json", json.dumps([
        metric("calls", CALLS, MetricGroup="Mine"),
        metric("call_rate", "calls / duration_time", MetricGroup="Mine", ScaleUnit="1e-3k/s"),
        metric("excess", "max(calls - 1000, 0) if has_event(page\\-faults) else cycles",
               MetricGroup="Mine")]))
    worker = lab.worker()
    monitor = lab.start(
        LOAD + watch(process=worker.pid, engine=engine, metrics="mine", output=[
            Code('pmu.csv "out.csv"'), Code('pmu.csv { path = "all.csv", every = "1d" }')])
        + alert(metric="excess", above=1999, window="10s"))
    for done in 1000, 2000, 3000:
        assert "alert" not in monitor.stderr
        worker.do("work 1000")
        monitor.writes(lambda rows: total(rows, "calls") == done)
    monitor.says("excess")
    rows = monitor.finish()
    assert list(rows[0])[-5:] == ["page-faults", CALLS, "call_rate", "calls", "excess"]
    for row in rows:
        assert row["call_rate"] == pytest.approx(row[CALLS] / row["duration_ns"] * 1e6, rel=1e-5)
    assert (total(rows, "excess"), total(lab.rows("all.csv"), "excess")) == (0, 2000)


@needs_collectd
@pytest.mark.needs("own_processes")
def test_collectd_gets_metrics_of_each_interval_s_sums(lab):
    path = lab.write("own.json", json.dumps([
        metric("minor", "100 * d_ratio(minor\\-faults, page\\-faults)", MetricGroup="Paging"),
        metric("major", "100 - minor", MetricGroup="Paging")]))
    worker = lab.worker()
    daemon = Collectd.with_scripts(lab, f'pmu.load_events "{path}"\n' + watch(
        name="w", process=worker.pid, per="total", every="1ms", metrics="paging", output=None))
    daemon.until(lambda: daemon.series("pmulua-w/gauge-minor"), "a value")
    worker.do("faults 100")
    daemon.reaches("pmulua-w/derive-minor-faults", 100)
    # An average over the rows, most of which are idle, would be far from either.
    for name in "minor", "major":
        assert set(daemon.series(f"pmulua-w/gauge-{name}")) == {0, 100}


@pytest.mark.needs("own_processes")
def test_metrics_that_read_no_event_need_none(lab):
    lab.write("own.json", json.dumps([metric("ms", "duration_time", ScaleUnit="1e3ms")]))
    lab.run(LOAD + watch(events=[], metrics="ms"), "--", "true")
    assert list(lab.rows()[0])[-2:] == ["flags", "ms"]
    assert lab.rows()[0]["ms"] == pytest.approx(lab.rows()[0]["duration_ns"] / 1e6, rel=1e-5)


@pytest.mark.needs("own_processes")
def test_an_alert_sees_a_metric_rise_while_its_process_sleeps(lab):
    lab.write("own.json", json.dumps([metric("idle", "100 - 100 * task\\-clock / duration_ns")]))
    worker = lab.worker()
    monitor = lab.start(LOAD + watch(process=worker.pid, metrics="idle")
                        + alert(metric="idle", above=99.999, window="50ms"))
    for firings in 1, 2, 3:
        monitor.until(lambda: monitor.stderr.count("firing") >= firings, "an alert")
        worker.do("work 100")


@pytest.mark.needs("own_processes")
def test_a_metric_of_other_cpus_is_empty_and_no_alert_may_rest_on_it(lab):
    env = {**os.environ, "PERF_CPUID": sysfs.UNKNOWN}
    monitor = lab.run(watch(metrics="tma_retiring"), "--", "true", env=env)
    assert 'cannot count "tma_retiring": it is defined for other CPUs' in monitor.stderr
    assert {row["tma_retiring"] for row in lab.rows()} == {None}
    for script, message in (
            (watch(metrics="tma_retiring") + alert(metric="tma_retiring", above=1), "could never fire"),
            (watch(metrics="tma_retiring", events=[]), "nothing is left to count")):
        stderr = lab.run(script, "--", "true", env=env, status=1).stderr
        assert f'{message}: cannot count "tma_retiring": it is defined for other CPUs' in stderr


@pytest.mark.needs("all_processes")
def test_the_tsc_s_frequency_is_that_of_the_real_one(lab):
    if platform.machine() != "x86_64":
        pytest.skip("only x86 has a TSC")
    lab.write("own.json", json.dumps([metric("hz", "#SYSTEM_TSC_FREQ")]))
    starts = []
    for _ in range(2):
        lab.run(LOAD + watch(per="total", metrics="hz", output=Code('pmu.jsonl "out.jsonl"')),
                before=["-d", "100ms"])
        starts.append(lab.lines()[0])
    ticks, ns = (starts[1][key] - starts[0][key] for key in ("tsc", "mono_raw_ns"))
    assert lab.lines()[1]["hz"] == pytest.approx(ticks / ns * SECOND, rel=0.01)
