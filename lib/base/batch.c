/* SPDX-License-Identifier: GPL-2.0-only */
#include "base/batch.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/extreme.h"

/* Most batches at 1 ms have a few rows: up to this many are searched without an index. */
enum {
    FEW = 8
};

struct pl_batch *pl_batch_new(size_t events)
{
    struct pl_batch *batch = calloc(1, sizeof(*batch));

    if (batch)
        batch->events = events;
    return batch;
}

void pl_batch_free(struct pl_batch *batch)
{
    if (!batch)
        return;
    for (size_t i = 0; i < batch->count; i++)
        pl_identity_drop(pl_batch_at(batch, i)->who);
    free(batch->rows);
    free(batch->index);
    free(batch);
}

/* The index has twice as many cells as there is room for rows. A cell is a row number plus 1. */
static uint32_t *cell_of(const struct pl_batch *batch, uint64_t key)
{
    size_t mask = batch->capacity * 2 - 1;
    size_t at = (key * UINT64_C(0x9e3779b97f4a7c15)) >> 32 & mask;

    while (batch->index[at] && pl_batch_at(batch, batch->index[at] - 1)->who->key != key)
        at = (at + 1) & mask;
    return &batch->index[at];
}

struct pl_row *pl_batch_find(const struct pl_batch *batch, uint64_t key)
{
    if (batch->index) {
        uint32_t cell = *cell_of(batch, key);

        return cell ? pl_batch_at(batch, cell - 1) : NULL;
    }
    for (size_t i = 0; i < batch->count; i++) {
        if (pl_batch_at(batch, i)->who->key == key)
            return pl_batch_at(batch, i);
    }
    return NULL;
}

static bool grow(struct pl_batch *batch)
{
    size_t capacity = batch->capacity ? batch->capacity * 2 : FEW;
    char *rows = reallocarray(batch->rows, capacity, pl_row_size(batch->events));

    if (!rows)
        return false;
    batch->rows = rows;
    if (capacity == FEW) {
        batch->capacity = capacity;
        return true;
    }
    uint32_t *index = calloc(capacity * 2, sizeof(*index));
    if (!index)
        return false;
    free(batch->index);
    batch->index = index;
    batch->capacity = capacity;
    for (size_t i = 0; i < batch->count; i++)
        *cell_of(batch, pl_batch_at(batch, i)->who->key) = (uint32_t)i + 1;
    return true;
}

struct pl_row *pl_batch_row(struct pl_batch *batch, struct pl_identity *who)
{
    struct pl_row *row = pl_batch_find(batch, who->key);

    if (!row) {
        if (batch->count == batch->capacity && !grow(batch))
            return NULL;
        if (batch->index)
            *cell_of(batch, who->key) = (uint32_t)batch->count + 1;
        row = memset(pl_batch_at(batch, batch->count++), 0, pl_row_size(batch->events));
    }
    pl_identity_assign(&row->who, who); /* the newest name wins */
    return row;
}

int pl_row_compare(const void *a, const void *b)
{
    return pl_identity_compare((*(const struct pl_row *const *)a)->who,
                               (*(const struct pl_row *const *)b)->who);
}

static struct pl_row *other_row(struct pl_batch *batch)
{
    struct pl_identity *other = pl_identity_special(PL_KEY_OTHER);
    struct pl_row *row = other ? pl_batch_row(batch, other) : NULL;

    pl_identity_drop(other);
    return row;
}

void pl_batch_fold(struct pl_batch *into, const struct pl_batch *next, size_t max_rows)
{
    if (into->end_ns == 0) {
        into->start_ns = next->start_ns;
        into->first_slot = next->first_slot;
    }
    into->end_ns = next->end_ns;
    into->last_slot = next->last_slot;
    into->unix_offset_ns = next->unix_offset_ns;
    into->flags |= next->flags;
    for (size_t i = 0; i < next->count; i++) {
        const struct pl_row *from = pl_batch_at(next, i);
        bool fits = into->count < max_rows || from->who->key < PL_KEY_FIRST ||
                    pl_batch_find(into, from->who->key);
        struct pl_row *row = fits ? pl_batch_row(into, from->who) : other_row(into);

        if (!row) {
            into->flags |= PL_LOST;
            continue;
        }
        row->flags |= fits ? from->flags : from->flags & ~(unsigned)(PL_EXIT | PL_GONE);
        pl_readings_add(row->readings, from->readings, into->events);
    }
}

bool pl_batch_hold(struct pl_batch **held, const struct pl_batch *next)
{
    if (!*held)
        *held = pl_batch_new(next->events);
    if (*held)
        pl_batch_fold(*held, next, PL_HELD_ROWS);
    return *held != NULL;
}

void pl_reading_add_os(struct pl_reading *to, const struct pl_reading *from)
{
    bool level = from->enabled & PL_OS_LEVEL;

    if (pl_reading_is_extreme(from)) {
        pl_extreme_add(to, from);
    } else if (level && from->running > to->running) {
        *to = *from;
    } else if (!level || (from->running == to->running && !(from->enabled & PL_OS_REPEAT))) {
        to->count += from->count;
        to->enabled |= from->enabled;
        to->running = MAX(to->running, from->running);
    }
}

void pl_readings_add_beside(struct pl_reading *to, const struct pl_reading *from, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct pl_reading fresh = from[i];
        uint64_t repeat = pl_reading_is_os(&fresh) ? fresh.enabled & PL_OS_REPEAT : 0;

        fresh.enabled -= repeat;
        pl_readings_add(&to[i], &fresh, 1);
        to[i].enabled |= repeat;
    }
}

double pl_reading_estimate(const struct pl_reading *reading)
{
    if (pl_reading_is_os(reading) && !(reading->enabled & PL_OS_KNOWN))
        return NAN;
    if (reading->running >= reading->enabled)
        return (double)reading->count;
    if (reading->running == 0)
        return NAN;
    /* Time that nothing has been inferred for gets the rate of the rest. */
    return round((double)(reading->count + reading->inferred) *
                 ((double)reading->enabled / (double)(reading->running + reading->inferred_ns)));
}

double pl_parts_estimate(const struct pl_reading *parts, size_t count)
{
    double sum = 0;

    for (size_t i = 0; i < count; i++)
        sum += pl_reading_estimate(&parts[i]);
    return sum;
}

double pl_parts_coverage(const struct pl_reading *parts, size_t count)
{
    double enabled = 0, running = 0;

    for (size_t i = 0; i < count; i++) {
        enabled += (double)parts[i].enabled;
        running += (double)MIN(parts[i].running, parts[i].enabled);
    }
    return running < enabled ? running / enabled : 1;
}
