/* SPDX-License-Identifier: GPL-2.0-only */
/* The raw readings of one watch over one interval, and the fold that makes every coarser view. */
#ifndef PL_BASE_BATCH_H
#define PL_BASE_BATCH_H

#include <stddef.h>

#include "base/identity.h"

/* What one event did in one interval. */
struct pl_reading {
    /* As the kernel gave them. `enabled` is 0 for a task that slept, which is a true zero. */
    uint64_t count, enabled, running;
    /*
     * What a multiplexed event probably counted while it was off the PMU, and in how much time.
     * The source works these out for each task and interval, so that a sum keeps their own scaling.
     */
    uint64_t inferred, inferred_ns;
};

static inline struct pl_reading pl_reading_of(uint64_t count, uint64_t enabled, uint64_t running)
{
    return (struct pl_reading){count, enabled, running, 0, 0};
}

/*
 * A reading from /proc is never scaled. Its `running` is PL_FROM_OS plus a time, which all rows of
 * one batch share, and its `enabled` holds the bits below. So it folds with no help from a schema.
 */
#define PL_FROM_OS (UINT64_C(1) << 63)
/* The least time between two readings from /proc. */
#define PL_OS_PERIOD UINT64_C(10000000)
enum {
    PL_OS_KNOWN = 1,
    PL_OS_UNKNOWN = 2, /* with PL_OS_KNOWN, it is a sum that lacks some of its parts */
    PL_OS_LEVEL = 4,   /* the latest replaces the others, and those of one time add up */
    PL_OS_REPEAT = 8,  /* a level that an earlier batch gave already, under the same time */
};

enum {
    PL_LATE = 1,
    PL_LOST = 2,
    PL_PARTIAL = 4,
    PL_EXIT = 8,
    PL_PUBLIC_FLAGS = 15,
    PL_RAN = 16,       /* a row without it only says that its identity exists */
    PL_GONE = 32,      /* the identity's last row: it exited, or no longer matches */
    PL_SHORT = 64,     /* a batch cut by the start or the end of the run */
    PL_BARRED = 1024,  /* a batch that leaves out a match that may not be counted */
    PL_PRESENT = 512,  /* a batch during which something matched the target */
    PL_STOPPED = 2048, /* among the last batches of a watch that its `stop` or its script ended */
    /* A row with counts from before its process matched and its interval began: it has no rate. */
    PL_BACKLOG = 128,
};

struct pl_row {
    struct pl_identity *who;
    unsigned flags;
    struct pl_reading readings[];
};

struct pl_batch {
    struct pl_batch *next; /* this and queued_ns are for whoever queues it */
    uint64_t queued_ns;
    uint64_t start_ns, end_ns;
    /* It covers the intervals numbered first_slot to last_slot, which is one unless it is late. */
    uint64_t first_slot, last_slot;
    uint64_t unix_offset_ns; /* realtime minus monotonic */
    unsigned flags;          /* apply to every row */
    size_t events, count;
    /* Private. */
    size_t capacity;
    char *rows;
    uint32_t *index;
};

struct pl_batch *pl_batch_new(size_t events);
void pl_batch_free(struct pl_batch *batch);
/* The identity's row, added if need be. It moves when another is added. NULL without memory. */
struct pl_row *pl_batch_row(struct pl_batch *batch, struct pl_identity *who);
struct pl_row *pl_batch_find(const struct pl_batch *batch, uint64_t key);
/* For qsort on pointers to rows: the order in which they are written. */
int pl_row_compare(const void *a, const void *b);

/*
 * Adds the next batch to `into`. Past `max_rows`, new identities go to the row named other. Any
 * way of splitting the same readings folds to the same result. What finds no memory is flagged
 * lost.
 */
void pl_batch_fold(struct pl_batch *into, const struct pl_batch *next, size_t max_rows);
/* Folds into *held, which is made if it is NULL. False without memory. */
bool pl_batch_hold(struct pl_batch **held, const struct pl_batch *next);

/* An interval of that many slots ends where the batch that reaches its end does. */
static inline bool pl_batch_ends_interval(const struct pl_batch *batch, uint64_t slots)
{
    return (batch->last_slot + 1) / slots > batch->first_slot / slots;
}

/* How many rows a fold that waits for a slow reader keeps apart. */
enum {
    PL_HELD_ROWS = 100000
};

static inline size_t pl_row_size(size_t events)
{
    return sizeof(struct pl_row) + events * sizeof(struct pl_reading);
}

static inline struct pl_row *pl_batch_at(const struct pl_batch *batch, size_t i)
{
    return (struct pl_row *)(batch->rows + i * pl_row_size(batch->events));
}

static inline bool pl_reading_is_os(const struct pl_reading *reading)
{
    return reading->running & PL_FROM_OS;
}

void pl_reading_add_os(struct pl_reading *to, const struct pl_reading *from);

/* Folds in a later interval of the same identity, or any interval of another. */
static inline void pl_readings_add(struct pl_reading *to, const struct pl_reading *from,
                                   size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (pl_reading_is_os(&from[i])) {
            pl_reading_add_os(&to[i], &from[i]);
            continue;
        }
        to[i].count += from[i].count;
        to[i].enabled += from[i].enabled;
        to[i].running += from[i].running;
        to[i].inferred += from[i].inferred;
        to[i].inferred_ns += from[i].inferred_ns;
    }
}

/* Adds another row of the same batch, whose level counts even if an earlier batch gave it too. */
void pl_readings_add_beside(struct pl_reading *to, const struct pl_reading *from, size_t count);

/* Takes out a counter's reading that was added before. */
static inline void pl_reading_subtract(struct pl_reading *sum, const struct pl_reading *part)
{
    sum->count -= part->count;
    sum->enabled -= part->enabled;
    sum->running -= part->running;
    sum->inferred -= part->inferred;
    sum->inferred_ns -= part->inferred_ns;
}

/* The count, scaled to the whole time if the event was multiplexed. NaN if it never ran. */
double pl_reading_estimate(const struct pl_reading *reading);
/* Of an event with several counters: each is scaled by its own times. NaN if any never ran. */
double pl_parts_estimate(const struct pl_reading *parts, size_t count);
/* The share of their time that they were counted, and 1 if they had none. */
double pl_parts_coverage(const struct pl_reading *parts, size_t count);

#endif
