/* SPDX-License-Identifier: GPL-2.0-only */
/* A task's time on each kind of core. No system calls. */
#ifndef PL_SOURCE_HYBRID_H
#define PL_SOURCE_HYBRID_H

#include "source/plan.h"

/* One group's times between two reads. */
struct pl_turn {
    uint64_t enabled, running;
    bool was_read;
};

/*
 * The kernel calls a task's group enabled while the task is on another kind of core, as if it were
 * multiplexed. This cuts `enabled` to the time on the group's own kind, so that nothing is scaled
 * for the rest. `turns` has an entry for each of the plan's groups, and the first was read first.
 * *balance starts at 0 and is kept between calls.
 */
void pl_hybrid_share(const struct pl_plan *plan, struct pl_turn *turns, int64_t *balance);

#endif
