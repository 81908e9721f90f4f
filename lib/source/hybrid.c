/* SPDX-License-Identifier: GPL-2.0-only */
#include "source/hybrid.h"

#include <sys/param.h>

/* The groups are also enabled one after another. */
enum {
    SLACK_NS = 20000
};

/*
 * How long the task is known to have been on one kind of core. No two of the groups that take turns
 * fit together, so their times add up. A pinned one runs beside them.
 */
static uint64_t time_seen(const struct pl_plan *plan, const struct pl_turn *turns, size_t pmu)
{
    uint64_t in_turn = 0, pinned = 0;

    for (size_t g = pmu; g < plan->group_count; g++) {
        if (plan->groups[g].pmu != pmu)
            continue;
        if (plan->groups[g].pinned)
            pinned = MAX(pinned, turns[g].running);
        else
            in_turn += turns[g].running;
    }
    return MAX(in_turn, pinned);
}

/*
 * The task's time that none of the groups saw, which went to another user of the PMU. The groups
 * are read one after another, so they may be ahead of the first, and that is carried over.
 */
static uint64_t time_unseen(uint64_t ran, uint64_t seen, int64_t *balance)
{
    *balance += (int64_t)ran - (int64_t)seen;
    int64_t unseen = *balance > SLACK_NS ? *balance : 0;
    *balance -= unseen;
    return (uint64_t)unseen;
}

void pl_hybrid_share(const struct pl_plan *plan, struct pl_turn *turns, int64_t *balance)
{
    uint64_t all_seen = 0;
    unsigned kinds = 0;

    for (size_t g = 1; g < plan->group_count; g++) {
        if (plan->groups[g].hybrid && plan->groups[g].pmu == g) {
            all_seen += time_seen(plan, turns, g);
            kinds++;
        }
    }
    /* A kind without a group would explain any gap. */
    uint64_t unseen =
        kinds == plan->core_kinds ? time_unseen(turns[0].enabled, all_seen, balance) : 0;
    for (size_t g = 1; g < plan->group_count; g++) {
        if (!plan->groups[g].hybrid || !turns[g].was_read)
            continue;
        uint64_t seen = time_seen(plan, turns, plan->groups[g].pmu);
        double share = all_seen ? (double)seen / (double)all_seen : 1;

        turns[g].enabled = seen + (uint64_t)(share * (double)unseen);
    }
}
