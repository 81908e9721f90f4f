/* SPDX-License-Identifier: GPL-2.0-only */
#include "source/doze.h"

#include "base/clock.h"
#include "source/bpf.h"
#include "source/bpf_shared.h"

#define ROUND (200 * PL_MS)
/* Counts in the time of one tick. A tick costs what 10 of them would on hardware, 80 in a guest. */
enum {
    FEW_COUNTS = 10,
    MANY_COUNTS = 40
};

bool pl_doze_suits(const struct pl_plan *plan)
{
    const struct pl_plan_group *group = &plan->groups[0];

    for (size_t i = 0; i < group->count; i++) {
        if (plan->events->items[group->columns[i]].attr.type != PERF_TYPE_SOFTWARE)
            return false;
    }
    return plan->group_count == 1 && group->count <= PL_MAX_ASKERS;
}

/* One step in a round, so that counts ask for samples all the while that ticks are slow. */
static void step(struct pl_doze *doze, struct pl_cpu_ring *ring, uint64_t ticks_due)
{
    const struct pl_cpu_ring_config *config = ring->config;
    struct pl_doze_table *table = pl_bpf_table(doze->bpf);
    struct pl_cpu_activity seen = ring->activity;
    bool few = seen.counts <= FEW_COUNTS * ticks_due;

    ring->activity = (struct pl_cpu_activity){0};
    if (ring->dozes) {
        pl_cpu_ring_doze(ring, seen.counts <= MANY_COUNTS * ticks_due);
    } else if (ring->asks && few) {
        pl_cpu_ring_doze(ring, true);
    } else if (ring->asks) {
        pl_cpu_ring_stop_asking(ring);
    } else if (few && table) {
        table->bin_ns = config->timeline.bin_ns;
        table->clock_offset_ns = (uint64_t)config->clock_offset_ns;
        pl_cpu_ring_ask_at_counts(ring, doze->bpf);
    } else if (few && !doze->tried && seen.ticks > ticks_due / 4) {
        doze->bpf = pl_bpf_begin(PL_BPF_DOZE, 1);
        doze->tried = true;
    }
}

void pl_doze_tend(struct pl_doze *doze, struct pl_cpu_ring **rings, size_t count, uint64_t now)
{
    if (!doze->round_began_ns)
        doze->round_began_ns = now;
    if (now < doze->round_began_ns + ROUND)
        return;
    for (size_t i = 0; i < count; i++)
        step(doze, rings[i], (now - doze->round_began_ns) / rings[i]->config->timeline.tick_ns);
    doze->round_began_ns = now;
}

void pl_doze_restart(struct pl_doze *doze)
{
    struct pl_doze_table *table = pl_bpf_table(doze->bpf);

    if (table)
        __atomic_add_fetch(&table->restarts, 1, __ATOMIC_SEQ_CST);
}

void pl_doze_clear(struct pl_doze *doze)
{
    pl_bpf_free(doze->bpf);
    *doze = (struct pl_doze){0};
}
