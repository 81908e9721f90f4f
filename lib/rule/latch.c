/* SPDX-License-Identifier: GPL-2.0-only */
#include "rule/latch.h"

bool pl_latch_step(struct pl_latch *latch, const struct pl_alert_spec *spec,
                   enum pl_verdict verdict, uint64_t now, uint64_t step_ns)
{
    /* Missing data neither fires nor clears, and pauses `sustained`. */
    if (verdict == PL_MISSING)
        return false;
    latch->held_ns = verdict == PL_HOLDS ? latch->held_ns + step_ns : 0;
    if (latch->firing) {
        latch->firing = verdict != PL_FAILS;
        return !latch->firing;
    }
    latch->firing = verdict == PL_HOLDS && now >= latch->quiet_until_ns &&
                    latch->held_ns >= (spec->absent_ns ? spec->absent_ns : spec->sustained_ns);
    if (latch->firing)
        latch->quiet_until_ns = now + spec->cooldown_ns;
    return latch->firing;
}
