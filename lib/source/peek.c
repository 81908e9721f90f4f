/* SPDX-License-Identifier: GPL-2.0-only */
#include "source/peek.h"

void pl_peek_add(struct pl_peek *peek, struct pl_identity *who, const struct pl_reading *readings,
                 unsigned flags)
{
    if (!peek->events)
        return;
    if (!peek->batch)
        peek->batch = pl_batch_new(peek->events);
    struct pl_row *row = peek->batch ? pl_batch_row(peek->batch, who) : NULL;
    if (!row) {
        peek->flags |= PL_LOST;
        return;
    }
    row->flags |= flags;
    if (readings)
        pl_readings_add(row->readings, readings, peek->events);
}

struct pl_batch *pl_peek_take(struct pl_peek *peek, uint64_t now)
{
    struct pl_batch *batch = peek->batch;

    if (!batch && peek->flags && peek->events)
        batch = pl_batch_new(peek->events);
    if (!batch)
        return NULL;
    batch->start_ns = batch->end_ns = now;
    batch->flags = peek->flags;
    *peek = (struct pl_peek){.events = peek->events};
    return batch;
}
