# SPDX-License-Identifier: GPL-2.0-only
"""The date is set while pmulua runs, which only a guest may do."""

import json
from itertools import pairwise

import pytest
from pytest import approx

from lab import MS, Code, alert, flags, pick, total, watch
from places import TAG, in_guests

NOON, HOUR = 1_800_014_400, 3600
ENGINES = "task", "cpu"
# A script leaves the date where it likes: no other test reads it.
BEGIN = f"date -s @{NOON} >/dev/null; worker job\n"
in_a_guest = pytest.mark.parametrize("place", in_guests.args[1][-1:])  # the kernels do not differ here
either_way = pytest.mark.parametrize("step", [HOUR, -HOUR], ids=["forwards", "backwards"])


def step_by(seconds):
    return f"date -s @$(($(date +%s) + {seconds})) >/dev/null"


def on_job(engine, **keys):
    return watch(name=engine, process=TAG + "job", per="total", engine=engine, **keys)


def check_rows(rows, step):
    """Nothing is missing or doubled, and only `time` jumps, once."""
    assert total(rows) == 1200 and not {"lost", "partial"} & flags(rows)
    assert all(b["mono_ns"] - b["duration_ns"] == a["mono_ns"] for a, b in pairwise(rows))
    jumps = [b["time"] - a["time"] - b["duration_ns"] / 1e9 for a, b in pairwise(rows)]
    assert [jump for jump in jumps if abs(jump) > 0.001] == [approx(step, abs=1)]


@in_a_guest
@either_way
def test_rows_files_and_series_go_on_and_cooldowns_keep_their_length(place, step):
    result = place.run(BEGIN + f"""
        mkfifo silence; nc -l -p 2003 <>silence >carbon.txt &
        start rules; tell job faults 1000; sleep 2.5
        {step_by(step)}
        tell job faults 200; sleep 3
        stop
        pmulua report run.db >summary.txt
        for engine in task cpu; do
            pmulua export run.db --watch $engine >export-$engine.txt
            pmulua replay again.lua $engine-*.csv $engine.csv >replay-$engine.txt
        done
    """, again=watch(every=None, per="total", output=Code('pmu.csv "-"')), rules="".join(
        on_job(engine, every="100ms", output=[
            Code(f'pmu.csv {{ "{engine}.csv", rotate = "2s" }}'), Code('pmu.record "run.db"'),
            Code('pmu.jsonl "all.jsonl"'), Code('pmu.graphite { "127.0.0.1", host = "h" }')]) +
        alert(above=0, window="1s", cooldown="3s") for engine in ENGINES))
    for engine in ENGINES:
        files = sorted(name for name in result if name.startswith(engine + "-")) + [f"{engine}.csv"]
        assert len(files) >= 3
        check_rows([row for name in files for row in result.rows(name)], step)
        check_rows(result.rows(f"export-{engine}.txt"), step)
        assert total(result.rows(f"replay-{engine}.txt")) == 1200
        first, second = pick(map(json.loads, result["all.jsonl"].splitlines()), watch=engine, state="firing")
        assert second["mono_ns"] - first["mono_ns"] == approx(3000 * MS, abs=110 * MS)
        points = [line.split()[1:] for line in result["carbon.txt"].splitlines()
                  if line.startswith(f"h.pmulua-{engine}.derive-page-faults ")]
        totals, seconds = zip(*[map(int, point) for point in points])
        assert list(totals) == sorted(totals) and totals[-1] == 1200
        assert [b - a for a, b in pairwise(seconds) if not 0 < b - a <= 2] == [approx(step, abs=2)]


@in_a_guest
def test_a_date_that_is_jumped_over_starts_and_stops_at_once_and_loses_nothing(place):
    """The task engine has nothing else to wake for, and the cpu engine's only bin is still open."""
    times = {"start": {"at": NOON + HOUR}, "stop": {"at": NOON + 3 * HOUR}}
    for engine in ENGINES:
        result = place.run(BEGIN + f"""
            sed -i "s/PID/$(cat job.pid)/" rules.lua
            start rules; tell job faults 1; sleep 0.5
            {step_by(2 * HOUR)}; sleep 0.5; tell job faults 100; sleep 0.5
            {step_by(2 * HOUR)}; sleep 0.5; tell job faults 1000
            wait $monitor
        """, rules=watch(process=Code("PID"), per="total", every="1h", engine=engine, **times))
        assert total(result.rows()) == 100, engine
        assert total(result.rows(), "duration_ns") == approx(1000 * MS, abs=300 * MS), engine


@in_a_guest
def test_a_date_that_is_moved_away_is_waited_for_but_a_duration_is_not(place):
    waiting = "".join(on_job(engine, every="1s", start={"at": NOON + 2}, duration="1s",
                             output=Code(f'pmu.csv "{engine}.csv"')) for engine in ENGINES)
    result = place.run(BEGIN + f"start rules; {step_by(-2)}; wait $monitor",
                       rules=waiting + watch(per="total", every="1s", duration="1500ms"))
    for engine in ENGINES:
        first = result.rows(f"{engine}.csv")[0]
        assert first["time"] - first["duration_ns"] / 1e9 == approx(NOON + 2, abs=0.01)
    assert total(result.rows(), "duration_ns") == approx(1500 * MS, abs=MS)
