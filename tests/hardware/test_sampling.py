# SPDX-License-Identifier: GPL-2.0-only
"""Profiles of cycles, where each instruction takes one."""

import sqlite3

from pytest import approx

from places import in_guests


@in_guests
def test_cycles_go_to_the_code_that_spent_them(place):
    """One after the other: only the emulator's own cycle counter interrupts on time."""
    result = place.run(
        """
        cp "$(command -v workload)" heavy; cp heavy light
        for name in usual varied; do
            pmulua $name.lua -- sh -c './heavy loop 180000000; ./light loop 20000000' 2>$name.log
        done
        """,
        usual='pmu.profile { output = pmu.record "usual.db" }',
        varied='pmu.profile { event = "cycles:upp", frequency = 2000, output = pmu.record "varied.db" }')
    assert "sampling cycles every" in result["usual.log"]
    assert "2000 times a second, at precise level 2 of 2" in result["varied.log"]
    for name, level in ("usual.db", 3), ("varied.db", 2):
        db = sqlite3.connect(":memory:")
        db.deserialize(result.files[name])
        stored = db.execute("SELECT precise_asked, precise, skid FROM profiles").fetchall()
        assert stored == [(level, level, "some")]
        spent = dict(db.execute("SELECT substr(module, -5), sum(weight) FROM profile GROUP BY 1"))
        assert [spent["heavy"], spent["light"]] == approx([180e6, 20e6], abs=5e6)
        # The emulator takes any precise level, and vouches for no address.
        assert db.execute("SELECT max(exact) FROM samples").fetchone() == (0,)
