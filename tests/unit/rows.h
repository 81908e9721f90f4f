/* SPDX-License-Identifier: GPL-2.0-only */
/* Made-up identities, batches and columns. */
#ifndef PL_TESTS_ROWS_H
#define PL_TESTS_ROWS_H

#include "base/view.h"
#include "rule/expr.h"
#include "unit.h"

static struct pl_identity *identities[1024];
static size_t identity_count;

/* The identity lives until drop_identities. */
static inline struct pl_identity *keep(struct pl_identity *who)
{
    assert_non_null(who);
    assert_true(identity_count < PL_COUNT(identities));
    return identities[identity_count++] = who;
}

/* A tear-down, which fails if the code under test still holds a reference. */
static inline int drop_identities(void **state)
{
    int held = 0;

    (void)state;
    while (identity_count) {
        held += identities[--identity_count]->references != 1;
        pl_identity_drop(identities[identity_count]);
    }
    return held;
}

/* Its key is its pid, which must be at least PL_KEY_FIRST. */
static inline struct pl_identity *process(int pid, const char *name)
{
    return keep(pl_identity_new((uint64_t)pid, pid, -1, -1, name));
}

static inline struct pl_identity *special(uint64_t key)
{
    return keep(pl_identity_special(key));
}

/* An empty batch on a grid of 1 ms. */
static inline struct pl_batch *batch_over(size_t events, uint64_t first_slot, uint64_t last_slot)
{
    struct pl_batch *batch = pl_batch_new(events);

    assert_non_null(batch);
    batch->first_slot = first_slot;
    batch->last_slot = last_slot;
    batch->start_ns = first_slot * PL_MS;
    batch->end_ns = (last_slot + 1) * PL_MS;
    return batch;
}

static inline struct pl_row *add_row(struct pl_batch *batch, struct pl_identity *who,
                                     unsigned flags)
{
    struct pl_row *row = pl_batch_row(batch, who);

    assert_non_null(row);
    row->flags |= flags;
    return row;
}

static inline struct pl_row *row_of(const struct pl_batch *batch, uint64_t key)
{
    struct pl_row *row = pl_batch_find(batch, key);

    assert_non_null(row);
    return row;
}

/* A count that was not multiplexed. */
static inline struct pl_reading exactly(uint64_t count)
{
    return (struct pl_reading){count, PL_MS, PL_MS};
}

#define assert_reading(reading, its_count, its_enabled, its_running)                               \
    do {                                                                                           \
        assert_int_equal((reading).count, its_count);                                              \
        assert_int_equal((reading).enabled, its_enabled);                                          \
        assert_int_equal((reading).running, its_running);                                          \
    } while (0)

#define COLUMN(text, ...)                                                                          \
    {                                                                                              \
        .name = (char *)(text), .field = (char *)(text), .countable = true, __VA_ARGS__            \
    }
#define EVENT_AT(text, reading) COLUMN(text, .scale = 1, .first = (reading), .parts = 1)
#define EVENT(text) EVENT_AT(text, 0)

/* The steps of a metric that divides its first input by `under`. */
#define RATIO(factor, under)                                                                       \
    {                                                                                              \
        5, 4,                                                                                      \
        {                                                                                          \
            {PL_OP_NUMBER, .number = (factor)}, {PL_OP_INPUT, .a = 0}, {PL_OP_MULTIPLY, .b = 1},   \
                {under, .a = 1},                                                                   \
            {                                                                                      \
                PL_OP_DIVIDE, .a = 2, .b = 3                                                       \
            }                                                                                      \
        }                                                                                          \
    }
static struct pl_expr per_ms __attribute__((unused)) = RATIO(PL_MS, PL_OP_DURATION);
/* The first column for each millisecond. */
#define PER_MS(text)                                                                               \
    COLUMN(text, .scale = 1, .expr = &per_ms, .inputs = (struct pl_input[]){{0, 0}},               \
           .input_count = 1)

/* A watch named "w" that has a row for each process every millisecond. */
#define SCHEMA(all_columns, event_count)                                                           \
    {                                                                                              \
        "w", PL_PER_PROCESS, PL_MS, all_columns, event_count, .count = PL_COUNT(all_columns),      \
                                                              .readings = (event_count)            \
    }

#endif
