/* SPDX-License-Identifier: GPL-2.0-only */
#include "source/scaling.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"

/* Less than this, and under a quarter of its time, may be nothing but the interrupt that ends a
 * turn. */
#define TELLING (500 * PL_US)
/* A task that has run for less may never be counted. Others that are as young stand in for it. */
#define GROWN (16 * PL_MS)
enum {
    MOST_PAID = 16, /* times what was counted, so that one odd moment cannot stand for very long */
    MOST_SHARES = 10000,
    FIRST_SWEEP = 1024
};

/* Task 0 is whatever is left of a row without the tasks that are scaled alone. */
struct key {
    uint64_t row, task;
};

/* One task's part of a row. */
struct share {
    struct key key;
    struct pl_reading readings[];
};

struct debtor {
    struct key key;
    bool seen; /* since the last sweep */
    uint64_t ran_ns;
    uint64_t owed_ns[];
};

/* Both kinds of entry begin with their key. */
static void *find_or_add(struct pl_map *map, struct key key, size_t size, size_t most)
{
    struct key *entry = pl_map_find(map, &key, sizeof(key));

    if (entry || pl_map_count(map) >= most)
        return entry;
    entry = calloc(1, size);
    if (!entry || pl_map_add(map, &key, sizeof(key), entry)) {
        free(entry);
        return NULL;
    }
    *entry = key;
    return entry;
}

static struct debtor *debtor_of(struct pl_scaler *scaler, struct key key, size_t count)
{
    struct debtor *debtor = find_or_add(
        &scaler->debtors, key, sizeof(*debtor) + count * sizeof(debtor->owed_ns[0]), SIZE_MAX);

    if (debtor)
        debtor->seen = true;
    return debtor;
}

void pl_scaler_note_share(struct pl_scaler *scaler, struct pl_map *shares,
                          const struct pl_identity *who, uint64_t task,
                          const struct pl_reading *readings, size_t count)
{
    for (size_t i = 0; !scaler->active && i < count; i++)
        scaler->active = readings[i].running < readings[i].enabled;
    if (!scaler->active || !task || who->pid > 0)
        return;
    struct share *share = find_or_add(shares, (struct key){who->key, task},
                                      sizeof(*share) + count * sizeof(*readings), MOST_SHARES);
    if (share)
        pl_readings_add(share->readings, readings, count);
}

static bool is_telling(const struct pl_reading *reading)
{
    return reading->running > 0 && reading->running >= MIN(reading->enabled / 4, TELLING);
}

static void infer(struct pl_reading *reading, uint64_t *owed_ns)
{
    uint64_t missed = pl_minus(reading->enabled, reading->running);

    if (!is_telling(reading)) {
        *owed_ns += missed;
        return;
    }
    uint64_t paid = MIN(*owed_ns, reading->running * MOST_PAID);
    *owed_ns -= paid;
    reading->inferred_ns = missed + paid;
    if (reading->inferred_ns)
        reading->inferred = (uint64_t)round(
            (double)reading->count * ((double)reading->inferred_ns / (double)reading->running));
}

/* Takes out of the row, and leaves in the share, the readings that are scaled alone. */
static void set_apart(struct pl_scaler *scaler, struct share *share, struct pl_batch *batch)
{
    struct pl_row *row = pl_batch_find(batch, share->key.row);
    struct debtor *debtor = debtor_of(scaler, share->key, batch->events);
    uint64_t ran = 0;

    for (size_t i = 0; i < batch->events; i++)
        ran = MAX(ran, share->readings[i].enabled);
    if (debtor)
        debtor->ran_ns += ran;
    for (size_t i = 0; i < batch->events; i++) {
        struct pl_reading *own = &share->readings[i];

        if (debtor &&
            (debtor->ran_ns >= GROWN || (is_telling(own) && own->running < own->enabled))) {
            pl_reading_subtract(&row->readings[i], own);
            infer(own, &debtor->owed_ns[i]);
        } else {
            *own = (struct pl_reading){0};
        }
    }
}

/* Forgets those that have not run while many others have come. */
static void sweep(struct pl_scaler *scaler)
{
    struct debtor *debtor;

    if (pl_map_count(&scaler->debtors) < MAX(scaler->sweep_at, FIRST_SWEEP))
        return;
    PL_MAP_EACH(debtor, &scaler->debtors) {
        if (!debtor->seen) {
            pl_map_remove(&scaler->debtors, &debtor->key, sizeof(debtor->key));
            free(debtor);
        } else {
            debtor->seen = false;
        }
    }
    scaler->sweep_at = pl_map_count(&scaler->debtors) + FIRST_SWEEP;
}

void pl_scaler_apply(struct pl_scaler *scaler, struct pl_map *shares, struct pl_batch *batch)
{
    struct share *share;

    if (!scaler->active)
        return;
    PL_MAP_EACH(share, shares)
        set_apart(scaler, share, batch);
    for (size_t r = 0; r < batch->count; r++) {
        struct pl_row *row = pl_batch_at(batch, r);
        struct debtor *debtor = debtor_of(scaler, (struct key){row->who->key, 0}, batch->events);

        for (size_t i = 0; debtor && i < batch->events; i++)
            infer(&row->readings[i], &debtor->owed_ns[i]);
    }
    PL_MAP_EACH(share, shares)
        pl_readings_add(pl_batch_find(batch, share->key.row)->readings, share->readings,
                        batch->events);
    pl_scaler_forget(shares);
    sweep(scaler);
}

void pl_scaler_forget(struct pl_map *shares)
{
    pl_map_clear(shares, free);
}

void pl_scaler_clear(struct pl_scaler *scaler)
{
    pl_map_clear(&scaler->debtors, free);
}
