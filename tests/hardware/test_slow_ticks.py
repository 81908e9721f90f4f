# SPDX-License-Identifier: GPL-2.0-only
"""Slow ticks rest on the order in which a kernel tells its events of a count, so each one is tried."""

from lab import MS, total, watch
from places import TAG, in_guests


@in_guests
def test_rare_counts_fall_into_their_own_bins(place):
    result = place.run("""
        counters() { ls -l /proc/$monitor/fd | grep -c perf_event; }
        is_asking() { tell job loop 20000000; [ $(counters) -gt $usual ]; }
        worker job; tell job amid 1 1
        start rules
        usual=$(counters)
        await is_asking
        sleep 0.6
        for count in 1 2 3 4 5; do
            tell job amid $count 2300
            echo $(cat job.said) $count >>known
        done
        stop
    """, rules=watch(process=TAG + "job", every="1ms"))
    known = {int(ms): int(count) for ms, count in map(str.split, result["known"].splitlines()) if ms != "0"}
    rows = result.rows()
    assert len(known) > 2 and {ms: total(rows, mono_ns=(ms + 1) * MS) for ms in known} == known
    assert total(rows) == 15
