/* SPDX-License-Identifier: GPL-2.0-only */
#include "source/tally.h"

#include <sys/param.h>

void pl_tally_read(const struct pl_tally *tally, const struct pl_taps *taps,
                   struct pl_takings *takings)
{
    memset(takings->readings, 0, tally->events * sizeof(takings->readings[0]));
    takings->ran_ns = 0;
    takings->task = (uintptr_t)taps;
    takings->complete = pl_taps_read(taps, takings->readings, &takings->ran_ns);
    takings->ran = takings->ran_ns > 0;
    for (size_t i = 0; !takings->ran && i < tally->events; i++)
        takings->ran = takings->readings[i].count > 0;
}

void pl_tally_add(struct pl_tally *tally, struct pl_identity *who, const struct pl_takings *takings,
                  unsigned flags)
{
    size_t events = tally->events;

    if (!tally->batch)
        tally->batch = pl_batch_new(events);
    struct pl_row *row = tally->batch ? pl_batch_row(tally->batch, who) : NULL;
    if (!row) {
        tally->flags |= PL_LOST;
        return;
    }
    pl_peek_add(&tally->peek, who, takings ? takings->readings : NULL, flags);
    row->flags |= flags;
    if (!takings)
        return;
    row->flags |= (takings->ran ? PL_RAN : 0) | (takings->complete ? 0 : PL_LATE);
    pl_readings_add(row->readings, takings->readings, events);
    pl_scaler_note(&tally->scaler, &tally->shares, who, takings->task, takings->readings, events);
}

static void add_surplus(struct pl_tally *tally, const struct pl_takings *takings, int64_t sign)
{
    tally->surplus_ns += sign * (int64_t)takings->ran_ns;
    for (size_t i = 0; i < tally->events; i++) {
        const struct pl_reading *reading = &takings->readings[i];

        tally->surplus[i] += sign * (int64_t)reading->count;
        /* The difference of two estimates would be noise. */
        tally->uncertain[i] |= reading->running < reading->enabled;
    }
}

void pl_tally_cover(struct pl_tally *tally, const struct pl_taps *taps)
{
    struct pl_takings takings;

    pl_tally_read(tally, taps, &takings);
    add_surplus(tally, &takings, 1);
}

void pl_tally_explain(struct pl_tally *tally, const struct pl_takings *takings)
{
    add_surplus(tally, takings, -1);
}

void pl_tally_settle(struct pl_tally *tally, struct pl_identity *unattributed)
{
    uint64_t time = (uint64_t)MAX(tally->surplus_ns, 0);
    struct pl_takings takings; /* too big to zero */

    takings.ran = time > 0;
    takings.complete = true;
    takings.task = 0;
    tally->surplus_ns -= (int64_t)time;
    for (size_t i = 0; i < tally->events; i++) {
        uint64_t count = tally->uncertain[i] ? 0 : (uint64_t)MAX(tally->surplus[i], 0);

        takings.readings[i] = pl_reading_of(count, time, tally->uncertain[i] ? 0 : time);
        takings.ran |= count > 0;
        tally->surplus[i] = tally->uncertain[i] ? 0 : tally->surplus[i] - (int64_t)count;
        tally->uncertain[i] = false;
    }
    if (takings.ran)
        pl_tally_add(tally, unattributed, &takings, 0);
}

struct pl_batch *pl_tally_take(struct pl_tally *tally)
{
    struct pl_batch *batch = tally->batch ? tally->batch : pl_batch_new(tally->events);

    tally->batch = NULL;
    if (batch) {
        batch->flags = tally->flags;
        tally->flags = 0;
        pl_scaler_apply(&tally->scaler, &tally->shares, batch);
    }
    return batch;
}

void pl_tally_clear(struct pl_tally *tally)
{
    pl_batch_free(tally->batch);
    pl_batch_free(tally->peek.batch);
    pl_scaler_forget(&tally->shares);
    pl_scaler_clear(&tally->scaler);
}
