# SPDX-License-Identifier: GPL-2.0-only
"""Profiles of cycles, where each instruction takes one."""

import sqlite3

from pytest import approx

from places import in_guests


@in_guests
def test_cycles_go_to_the_code_that_spent_them(place):
    result = place.run("""
        cp "$(command -v workload)" heavy; cp heavy light
        pmulua rules.lua -- sh -c './heavy loop 180000000; ./light loop 20000000' 2>log
    """, rules='pmu.profile { output = pmu.record "run.db" }\n'
               'pmu.profile { event = "cycles:upp", frequency = 2000, output = pmu.record "run.db" }')
    assert "sampling cycles every" in result["log"] and "2000 times a second, at precise level 2 of 2" in result["log"]
    db = sqlite3.connect(":memory:")
    db.deserialize(result.files["run.db"])
    (period, *rest), _ = db.execute("SELECT period, precise_asked, precise, skid FROM profiles").fetchall()
    assert 1_600_000 <= period <= 2_400_000 and rest == [3, 3, "some"]
    for watch in "watch1", "watch2":
        spent = dict(db.execute("SELECT substr(module, -5), sum(weight) FROM profile WHERE watch = ? GROUP BY 1",
                                [watch]))
        assert [spent["heavy"], spent["light"]] == approx([180e6, 20e6], abs=3 * period)
    # The emulator takes any precise level, and vouches for no address.
    assert db.execute("SELECT max(exact) FROM samples").fetchone() == (0,)
