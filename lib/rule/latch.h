/* SPDX-License-Identifier: GPL-2.0-only */
/* When a condition makes an alert fire and clear: `sustained` and `cooldown`. No system calls. */
#ifndef PL_RULE_LATCH_H
#define PL_RULE_LATCH_H

#include "base/spec.h"

enum pl_verdict {
    PL_MISSING,
    PL_HOLDS,
    PL_LINGERS, /* it does not hold, but is not past clear_at */
    PL_FAILS,
};

/* Zeroed, it has never fired. */
struct pl_latch {
    bool firing;
    uint64_t held_ns;
    uint64_t quiet_until_ns;
};

/* Takes the verdict on `step_ns` of time up to `now`. True if `firing` has changed. */
bool pl_latch_step(struct pl_latch *latch, const struct pl_alert_spec *spec,
                   enum pl_verdict verdict, uint64_t now, uint64_t step_ns);

#endif
