# SPDX-License-Identifier: GPL-2.0-only
"""More events than counters."""

import re

from pytest import approx

from lab import Code, total, watch
from places import TAG, both_engines, copies, in_guests, on_every_pmu, one

# Each is steady, and does some of what the other mostly does. A round is a loop and a system call.
ROUNDS = 8000
USER_HEAVY, KERNEL_HEAVY = (40_000, 512), (10_000, 2048)
PAIR = """
    begin user mix {0} {1[0]} {1[1]}; begin kern mix {0} {2[0]} {2[1]}; hear user; hear kern
"""
BOTH = [TAG + "user", TAG + "kern"]
LOOP = 200_000_000
TOTALS = """pmu.on_exit(function()
    local sum = w:totals()
    print(sum.u0, sum.k0)
end)"""


def true_counts(place, result, rows, name):
    """Of u and k. In a guest they are known, since all the rest of a task's time is the kernel's."""
    if not place.emulated:
        return {level: total(result.rows("truth.csv"), level + "0", name=name) for level in "uk"}
    user = ROUNDS * (USER_HEAVY if name == TAG + "user" else KERNEL_HEAVY)[0]
    return {"u": user, "k": total(rows, "task-clock", name=name) - user}


@on_every_pmu
@both_engines
def test_unlike_tasks_side_by_side(place, engine):
    """Neither a total nor watch:totals() may mix the tasks up."""
    events = copies(place.counters, "uk")
    pair = PAIR.format(place.lengthen(ROUNDS), USER_HEAVY, KERNEL_HEAVY)
    within = place.tolerance(0.03, 0.2)

    def rules(events, path, **keys):
        return watch(process=BOTH, engine=engine, events={1: "task-clock", **events}, every="1h",
                     output=Code(f'pmu.csv "{path}"'), **keys)

    result = place.run(
        "worker user; worker kern\n" + "".join(f"start {name}; {pair} stop\n" for name in (
            ["rules", "summed"] if place.emulated else ["truth", "rules", "summed"])),
        truth=rules(copies(1, "uk"), "truth.csv"), rules=rules(events, "out.csv") + TOTALS,
        summed=rules(events, "total.csv", per="total"))
    rows, summed = result.rows(), result.rows("total.csv")
    truth = {name: true_counts(place, result, rows, name) for name in BOTH}
    assert result.warnings() == []
    for name in BOTH:
        row = one(rows, name=name)
        for event in events:
            # On a real CPU the ticks, which are kernel code, can outweigh so little work there.
            if place.emulated or (name, event[0]) != (TAG + "user", "k"):
                assert row[event] == approx(truth[name][event[0]], rel=within), event
        assert place.tolerance(0.3, 0.1) < row["coverage"] < place.tolerance(0.52, 0.7)
    for event in events:
        assert total(summed, event) == approx(sum(truth[name][event[0]] for name in BOTH), rel=within), event
    assert [float(word) for word in result[".stdout"].split()] == [total(rows, "u0"), total(rows, "k0")]


@on_every_pmu
@both_engines
def test_coverage_is_the_share_that_was_counted(place, engine):
    """For three quarters of its loop, the job itself holds every counter. The cpu engine
    loses up to a tick when that begins, so the ticks are kept short."""
    part = place.lengthen(LOOP)
    result = place.run(f"""
        worker job; start rules
        tell job loop {part // 2} + hog {place.counters} + loop {3 * part} + hog 0 + loop {part // 2}
        stop
    """, rules=watch(process=TAG + "job", engine=engine, events=copies(1), every="5ms",
                     output=Code('pmu.csv { "out.csv", every = "1h" }')))
    row = one(result.rows())
    assert row["coverage"] == approx(0.25, abs=place.tolerance(0.02, 0.1))
    assert row["u0"] == approx(4 * part, rel=place.tolerance(0.01, 0.2))


@on_every_pmu
@both_engines
def test_three_groups_are_enough_for_an_alert(place, engine):
    """An alert's min_coverage is 0.25. With a rival, the cpu engine loses a little at each turn."""
    count = place.lengthen(2 * LOOP)
    result = place.run(f"""
        worker job; worker rival; start rules
        begin rival loop {count * 100}; tell job loop {count}
        stop
    """, rules=watch(process=TAG + "job", engine=engine, events=copies(3 * place.counters), every="1h"))
    row = one(result.rows())
    assert place.tolerance(0.25, 0.1) < row["coverage"] < 0.34
    for event in copies(3 * place.counters):
        assert row[event] == approx(count, rel=place.tolerance(0.03, 0.2))


@in_guests
def test_tasks_and_turns_do_not_fall_into_step(place):
    """On a CPU of their own, where nothing disturbs them, two tasks change with each turn."""
    result = place.run(f"""
        worker job; worker rival; tell job pin 1; tell rival pin 1
        taskset -p 1 $$; start rules
        begin rival loop {2 * LOOP}; tell job loop {2 * LOOP}; hear rival
        stop
    """, cpus=2, rules=watch(process=[TAG + "job", TAG + "rival"], engine="cpu", cpus="1",
                             events=copies(2 * place.counters), every="1h"))
    assert [0.3 < row["coverage"] <= 0.5 for row in result.rows()] == [True, True], result["out.csv"]


@in_guests
@both_engines
def test_an_interval_without_a_turn_is_unknown(place, engine):
    """Each turn is 4 ms, so in all but its edges exactly one of the two groups has a value."""
    # The task engine reads on this CPU, and a read that meets every tick would stop the turns.
    every = "1ms" if engine == "cpu" else "1050us"
    events = copies(2 * place.counters)
    result = place.run(f"worker job; start rules; tell job loop {LOOP // 2}; stop", rules=watch(
        process=TAG + "job", engine=engine, events=events, every=every,
        output=[Code('pmu.csv "out.csv"'), Code('pmu.csv { path = "sum.csv", every = "1050s" }')]))
    rows = result.rows()[2:-2]
    known = [(row["u0"] is not None, row[f"u{place.counters}"] is not None) for row in rows]
    assert len(rows) > 80 and known.count((True, True)) <= len(rows) * 0.3
    assert min(known.count((True, False)), known.count((False, True))) > len(rows) * 0.25
    assert all(row["coverage"] == 0 for row, both in zip(rows, known) if not all(both))
    assert one(result.rows("sum.csv"))["u0"] == approx(LOOP // 2, rel=0.03)


@on_every_pmu
@both_engines
def test_a_group_too_big_to_run_is_split(place, engine):
    names = list(copies(place.counters + 1))
    defines = "".join(f'pmu.define("{name}", "instructions:u") ' for name in names)
    count = place.lengthen(LOOP)
    result = place.run(f"worker job; start rules; tell job loop {count}; stop", rules=defines + watch(
        process=TAG + "job", engine=engine, events="{" + ",".join(names) + "}", every="1h"))
    warning, = result.warnings()
    assert re.search("too big .* was split", warning)
    row = one(result.rows())
    assert [row[name] for name in names] == approx([count] * len(names), rel=place.tolerance(0.03, 0.2))
    assert 0 < row["coverage"] < 1


@on_every_pmu
@both_engines
def test_a_group_that_gets_no_turn_is_unknown_and_says_why(place, engine):
    result = place.run(f"""
        worker job; tell job hog {place.counters}; start rules; tell job loop {LOOP // 10}; stop
    """, rules=watch(process=TAG + "job", engine=engine, events=["instructions:u", "task-clock"]))
    warning, = result.warnings()
    assert re.search('no turn on the PMU .* for "instructions:u",.* pinned .* free the counters', warning)
    assert {(row["instructions:u"], row["coverage"]) for row in result.rows()} == {(None, 0)}
    assert total(result.rows(), "task-clock") > 0


@in_guests
@both_engines
def test_pinned_events_without_room_are_unknown(place, engine):
    events = {name: "instructions:uD" for name in copies(place.counters + 1)}
    result = place.run(f"worker job; start rules; tell job loop {LOOP // 10}; stop", rules=watch(
        process=TAG + "job", engine=engine, events=events, every="1h"))
    row = one(result.rows())
    assert [row[name] for name in events].count(None) == 1 and row["coverage"] == 0
    assert all(row[name] is None or row[name] == approx(LOOP // 10, rel=0.001) for name in events)
    warning, = result.warnings()
    assert "no turn on the PMU" in warning
