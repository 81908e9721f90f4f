/* SPDX-License-Identifier: GPL-2.0-only */
#include "source/bins.h"

#include <stdlib.h>
#include <sys/param.h>

/* A bin holds the times after its start, up to and including its end. */
static size_t index_of(const struct pl_bins *bins, uint64_t time)
{
    time = MAX(MIN(time, bins->limit_ns), bins->closed_ns + 1);
    return (time - 1) / bins->every_ns - bins->closed_ns / bins->every_ns;
}

static struct pl_batch *bin_at(struct pl_bins *bins, size_t index)
{
    while (bins->count <= index) {
        struct pl_bin *slot = PL_PUSH(bins->open, bins->count);

        if (!slot) {
            bins->starved = true;
            return NULL;
        }
    }
    struct pl_bin *bin = &bins->open[index];
    if (!bin->batch)
        bin->batch = pl_batch_new(bins->events);
    bins->starved |= !bin->batch;
    return bin->batch;
}

static struct pl_row *row_at(struct pl_bins *bins, size_t index, struct pl_identity *who,
                             unsigned flags)
{
    struct pl_batch *batch = bin_at(bins, index);
    struct pl_row *row = batch ? pl_batch_row(batch, who) : NULL;

    if (row)
        row->flags |= flags;
    else
        bins->starved = true;
    return row;
}

/* The part of `value` that falls before `elapsed` of `whole`. */
static uint64_t before(uint64_t value, uint64_t elapsed, uint64_t whole)
{
    uint64_t product;

    if (value == whole)
        return elapsed;
    if (value == 0 || elapsed == whole)
        return value;
    if (!__builtin_mul_overflow(value, elapsed, &product) && product < UINT64_MAX - whole)
        return (product + whole / 2) / whole;
    return MIN(value, (uint64_t)((long double)value * elapsed / whole));
}

/* Whose readings they are. */
struct owner {
    struct pl_identity *who;
    uint64_t task;
    unsigned flags;
};

static void add(struct pl_bins *bins, size_t index, const struct owner *owner,
                const struct pl_reading *readings)
{
    struct pl_row *row = row_at(bins, index, owner->who, owner->flags);

    if (!row)
        return;
    pl_readings_add(row->readings, readings, bins->events);
    pl_scaler_note(&bins->scaler, &bins->open[index].shares, owner->who, owner->task, readings,
                   bins->events);
}

/* What falls between `from` and `to` of a slice that is `whole` long. */
static void cut(const struct pl_bins *bins, const struct pl_reading *readings, uint64_t from,
                uint64_t to, uint64_t whole, struct pl_reading *parts)
{
    for (size_t i = 0; i < bins->events; i++) {
        const struct pl_reading *all = &readings[i];

        parts[i] = pl_reading_of(
            !bins->at_end[i] ? before(all->count, to, whole) - before(all->count, from, whole)
            : to == whole    ? all->count
                             : 0,
            before(all->enabled, to, whole) - before(all->enabled, from, whole),
            before(all->running, to, whole) - before(all->running, from, whole));
    }
}

static void spread(struct pl_bins *bins, const struct owner *owner, uint64_t t0, uint64_t t1,
                   const struct pl_reading *readings)
{
    pl_peek_add(&bins->peek, owner->who, readings, owner->flags);
    t1 = MAX(MIN(t1, bins->limit_ns), bins->closed_ns);
    t0 = MIN(MAX(t0, bins->closed_ns), t1);

    size_t last = index_of(bins, t1);
    uint64_t whole = t1 - t0, from = 0;

    if (!whole || whole <= (t1 - 1) % bins->every_ns + 1) {
        add(bins, last, owner, readings);
        return;
    }
    size_t first = index_of(bins, t0 + 1);
    uint64_t edge = (bins->closed_ns / bins->every_ns + first + 1) * bins->every_ns;
    for (size_t index = first; index <= last; index++, edge += bins->every_ns) {
        struct pl_reading parts[PL_MAX_EVENTS];
        uint64_t to = index == last ? whole : edge - t0;

        cut(bins, readings, from, to, whole, parts);
        add(bins, index, owner, parts);
        from = to;
    }
}

void pl_bins_credit_task(struct pl_bins *bins, struct pl_identity *who, uint64_t task, uint64_t t0,
                         uint64_t t1, const struct pl_reading *readings, unsigned flags)
{
    struct owner owner = {who, task, flags | PL_RAN};

    if (t0 >= bins->floor_ns) {
        spread(bins, &owner, t0, t1, readings);
    } else if (t1 > bins->floor_ns) {
        struct pl_reading rest[PL_MAX_EVENTS] = {0};

        cut(bins, readings, bins->floor_ns - t0, t1 - t0, t1 - t0, rest);
        spread(bins, &owner, bins->floor_ns, t1, rest);
    }
}

void pl_bins_credit(struct pl_bins *bins, struct pl_identity *who, uint64_t t0, uint64_t t1,
                    const struct pl_reading *readings, unsigned flags)
{
    pl_bins_credit_task(bins, who, 0, t0, t1, readings, flags);
}

void pl_bins_mark(struct pl_bins *bins, struct pl_identity *who, uint64_t time, unsigned flags)
{
    pl_peek_add(&bins->peek, who, NULL, flags);
    row_at(bins, index_of(bins, time), who, flags);
}

void pl_bins_count(struct pl_bins *bins, struct pl_identity *who, uint64_t time, size_t reading,
                   uint64_t amount, unsigned flags)
{
    struct pl_row *row = row_at(bins, index_of(bins, time), who, flags | PL_RAN);

    if (row)
        row->readings[reading].count += amount;
    pl_peek_add(&bins->peek, who, NULL, flags | PL_RAN);
    if (bins->peek.batch && (row = pl_batch_find(bins->peek.batch, who->key)))
        row->readings[reading].count += amount;
}

void pl_bins_flag(struct pl_bins *bins, uint64_t t0, uint64_t t1, unsigned flags)
{
    size_t last = index_of(bins, t1);

    if (t1 < bins->floor_ns)
        return;
    bins->peek.flags |= flags;
    for (size_t index = MIN(index_of(bins, t0 + 1), last); index <= last; index++) {
        struct pl_batch *batch = bin_at(bins, index);

        if (batch)
            batch->flags |= flags;
    }
}

void pl_bins_close(struct pl_bins *bins, uint64_t time)
{
    size_t done = 0;

    while (bins->closed_ns < bins->limit_ns) {
        uint64_t slot = bins->closed_ns / bins->every_ns;
        uint64_t end = MIN((slot + 1) * bins->every_ns, bins->limit_ns);
        struct pl_batch *batch = end <= time ? bin_at(bins, done) : NULL;

        if (!batch)
            break;
        batch->start_ns = bins->closed_ns;
        batch->end_ns = bins->closed_ns = end;
        batch->first_slot = batch->last_slot = slot;
        batch->flags |=
            (bins->starved ? PL_LOST : 0) | (end - batch->start_ns < bins->every_ns ? PL_SHORT : 0);
        pl_scaler_apply(&bins->scaler, &bins->open[done].shares, batch);
        bins->emit(bins->context, batch);
        done++;
    }
    if (!done)
        return;
    bins->count -= done;
    memmove(bins->open, bins->open + done, bins->count * sizeof(*bins->open));
    bins->starved = false;
}

void pl_bins_restart(struct pl_bins *bins, uint64_t time)
{
    bins->limit_ns = bins->floor_ns = MAX(time, bins->closed_ns + 1);
    pl_bins_close(bins, bins->limit_ns);
    bins->limit_ns = PL_NEVER;
    pl_batch_free(pl_peek_take(&bins->peek, time));
}

void pl_bins_clear(struct pl_bins *bins)
{
    pl_batch_free(pl_peek_take(&bins->peek, 0));
    for (size_t i = 0; i < bins->count; i++) {
        pl_batch_free(bins->open[i].batch);
        pl_scaler_forget(&bins->open[i].shares);
    }
    pl_scaler_clear(&bins->scaler);
    free(bins->open);
    bins->open = NULL;
    bins->count = 0;
}
