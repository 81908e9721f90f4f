/* SPDX-License-Identifier: GPL-2.0-only */
#include "rule/cadence.h"

#include "base/clock.h"

/* All of a watch's times move back by the same amount, so rates are left as they were. */
static uint64_t on_grid(const struct pl_cadence *cadence, uint64_t mono_ns)
{
    uint64_t unix_ns = mono_ns + cadence->unix_offset_ns;

    return unix_ns - unix_ns % pl_common_step(cadence->interval_ns, cadence->every_ns);
}

static uint64_t due(const struct pl_cadence *cadence)
{
    return pl_next_multiple(cadence->passed_ns, cadence->interval_ns);
}

uint64_t pl_cadence_follow(struct pl_cadence *cadence, const struct pl_batch *batch)
{
    uint64_t every = cadence->every_ns;
    bool set_back = batch->unix_offset_ns + cadence->interval_ns < cadence->unix_offset_ns;

    cadence->unix_offset_ns = batch->unix_offset_ns;
    if (!cadence->begun)
        cadence->origin_ns = batch->flags & PL_SHORT ? batch->end_ns : batch->start_ns;
    if (!cadence->begun || set_back)
        cadence->passed_ns = on_grid(cadence, batch->start_ns);
    cadence->begun = true;
    /* When the batch was due to end, so that a read's jitter cannot carry it over an edge. */
    uint64_t rows = (batch->end_ns - cadence->origin_ns + every / 2) / every;
    uint64_t time = on_grid(cadence, cadence->origin_ns + rows * every);
    /* After a stall, the next edge may be so near that a store would round both to it. */
    bool crowded = cadence->ended_one && time <= cadence->passed_ns + cadence->interval_ns / 2;
    if (time < due(cadence))
        return 0;
    cadence->passed_ns = time;
    cadence->ended_one = !crowded;
    return crowded ? 0 : time;
}

uint64_t pl_cadence_close(struct pl_cadence *cadence, uint64_t now)
{
    if (!cadence->begun || (now != PL_NEVER && now + cadence->unix_offset_ns < due(cadence)))
        return 0;
    cadence->ended_one = true;
    return cadence->passed_ns = due(cadence);
}
