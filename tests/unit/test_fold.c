/* SPDX-License-Identifier: GPL-2.0-only */
/* Random histories with every kind of reading, folded in random ways, against plain sums. */
#include <sys/param.h>

#include "base/extreme.h"
#include "rows.h"

enum {
    ROUNDS = 300,
    PROCESSES = 12,
    FIRST_PID = 10,
    SLOTS = 24,
    ROUND = 3 /* slots between two readings from /proc */
};
enum {
    COUNTER,
    BYTES,
    LEVEL,
    LEAST,
    MOST,
    READINGS
};

static struct pl_batch *history[SLOTS];
/* Each is renamed halfway. */
static struct pl_identity *names[PROCESSES][2];

static void fill(struct pl_row *row, uint64_t slot, uint64_t level, uint64_t *seed)
{
    uint64_t read_at = PL_FROM_OS + 1 + slot / ROUND, most = UINT64_C(1) << 40;
    struct pl_reading *readings = row->readings;
    bool fresh = slot % ROUND == 0;

    readings[LEVEL] =
        pl_reading_of(level, PL_OS_KNOWN | PL_OS_LEVEL | (fresh ? 0 : PL_OS_REPEAT), read_at);
    readings[BYTES] = pl_reading_of(fresh ? random_below(seed, most) : 0,
                                    random_below(seed, 30) ? PL_OS_KNOWN : PL_OS_UNKNOWN, read_at);
    if (random_below(seed, 2))
        return;
    row->flags |= PL_RAN | (random_below(seed, 10) ? 0 : PL_LATE << random_below(seed, 3));
    uint64_t enabled = 1 + random_below(seed, PL_MS), running = random_below(seed, enabled + 1);
    readings[COUNTER] = (struct pl_reading){random_below(seed, most), enabled, running,
                                            random_below(seed, most), enabled - running};
    if (random_below(seed, 3))
        return;
    readings[LEAST] = pl_extreme_of(random_below(seed, 50), PL_OS_LEAST);
    readings[MOST] = pl_extreme_of(readings[LEAST].count + random_below(seed, 50), PL_OS_MOST);
}

static void make_history(uint64_t *seed)
{
    for (uint64_t slot = 0; slot < SLOTS; slot++) {
        history[slot] = batch_over(READINGS, slot, slot);
        history[slot]->flags = random_below(seed, 30) ? 0 : PL_LATE << random_below(seed, 2);
    }
    for (int p = 0; p < PROCESSES; p++) {
        uint64_t born = random_below(seed, SLOTS / ROUND) * ROUND, level = 0;
        uint64_t exits = born + random_below(seed, SLOTS / ROUND) * ROUND;

        for (uint64_t slot = born; slot <= exits && slot < SLOTS; slot++) {
            if (slot % ROUND == 0)
                level = slot == exits ? 0 : random_below(seed, 1000);
            fill(add_row(history[slot], names[p][slot >= SLOTS / 2],
                         slot == exits ? PL_EXIT | PL_GONE : 0),
                 slot, level, seed);
        }
    }
}

/* What a row should hold. */
static struct sum {
    const struct pl_identity *who;
    struct pl_reading counter;
    uint64_t bytes, byte_bits, levels[PROCESSES], calls, least, most;
    unsigned flags;
} sums[PROCESSES + 1], *const other = &sums[PROCESSES];

static void add_to(struct sum *sum, const struct pl_row *row)
{
    const struct pl_reading *readings = row->readings;

    sum->who = row->who;
    sum->flags |= sum == other ? row->flags & ~(PL_EXIT | PL_GONE) : row->flags;
    sum->counter.count += readings[COUNTER].count;
    sum->counter.enabled += readings[COUNTER].enabled;
    sum->counter.running += readings[COUNTER].running;
    sum->counter.inferred += readings[COUNTER].inferred;
    sum->counter.inferred_ns += readings[COUNTER].inferred_ns;
    sum->bytes += readings[BYTES].count;
    sum->byte_bits |= readings[BYTES].enabled;
    sum->levels[row->who->pid - FIRST_PID] = readings[LEVEL].count;
    if (!readings[LEAST].enabled)
        return;
    sum->least = sum->calls++ ? MIN(sum->least, readings[LEAST].count) : readings[LEAST].count;
    sum->most = MAX(sum->most, readings[MOST].count);
}

/* The first to come have rows of their own. Gives the batches' flags. */
static unsigned add_up(size_t max_rows)
{
    unsigned flags = 0;
    size_t rows = 0;

    memset(sums, 0, sizeof(sums));
    for (size_t slot = 0; slot < SLOTS; slot++) {
        flags |= history[slot]->flags;
        for (size_t i = 0; i < history[slot]->count; i++) {
            const struct pl_row *row = pl_batch_at(history[slot], i);
            struct sum *own = &sums[row->who->pid - FIRST_PID];

            add_to(own->who || rows++ < max_rows ? own : other, row);
        }
    }
    return flags;
}

static void check_row(const struct pl_row *row, const struct sum *sum)
{
    uint64_t level = 0;

    for (int p = 0; p < PROCESSES; p++)
        level += sum->levels[p];
    assert_true(sum == other ? row->who->key == PL_KEY_OTHER : row->who == sum->who);
    assert_int_equal(row->flags, sum->flags);
    assert_memory_equal(&row->readings[COUNTER], &sum->counter, sizeof(sum->counter));
    assert_int_equal(row->readings[BYTES].count, sum->bytes);
    assert_int_equal(row->readings[BYTES].enabled, sum->byte_bits);
    assert_number(pl_reading_estimate(&row->readings[LEVEL]), (double)level);
    assert_int_equal(pl_reading_is_extreme(&row->readings[LEAST]), sum->calls > 0);
    assert_int_equal(row->readings[LEAST].count, sum->least);
    assert_int_equal(row->readings[MOST].count, sum->most);
}

/* Cuts the slots into runs, and those again. `inner_rows` is the limit of all but the last fold. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static struct pl_batch *fold_runs(size_t first, size_t end, size_t max_rows, size_t inner_rows,
                                  uint64_t *seed)
{
    struct pl_batch *whole = pl_batch_new(READINGS);

    for (size_t length; first < end; first += length) {
        length = 1 + random_below(seed, end - first);
        struct pl_batch *run =
            length > 1 ? fold_runs(first, first + length, inner_rows, inner_rows, seed) : NULL;

        pl_batch_fold(whole, run ? run : history[first], max_rows);
        pl_batch_free(run);
    }
    return whole;
}

static void check_rows(size_t max_rows, uint64_t *seed)
{
    struct pl_batch *whole = fold_runs(0, SLOTS, max_rows, SIZE_MAX, seed);

    assert_int_equal(whole->flags, add_up(max_rows));
    assert_true(whole->start_ns == 0 && whole->end_ns == SLOTS * PL_MS);
    assert_true(whole->first_slot == 0 && whole->last_slot == SLOTS - 1);
    assert_int_equal(whole->count, MIN(max_rows + 1, PROCESSES));
    for (const struct sum *sum = sums; sum <= other; sum++) {
        if (sum->who)
            check_row(row_of(whole, sum == other ? PL_KEY_OTHER : sum->who->key), sum);
    }
    pl_batch_free(whole);
}

/* Where the runs have limits too, who is in `other` depends on the split. The totals do not. */
static void check_totals(size_t max_rows, uint64_t *seed)
{
    struct pl_batch *whole = fold_runs(0, SLOTS, max_rows, random_below(seed, PROCESSES), seed);
    struct pl_reading all[READINGS] = {0};

    add_up(0);
    assert_true(whole->count <= max_rows + 1);
    for (size_t i = 0; i < whole->count; i++)
        pl_readings_add(all, pl_batch_at(whole, i)->readings, READINGS);
    assert_memory_equal(&all[COUNTER], &other->counter, sizeof(other->counter));
    assert_int_equal(all[BYTES].count, other->bytes);
    assert_int_equal(all[LEAST].count, other->least);
    assert_int_equal(all[MOST].count, other->most);
    pl_batch_free(whole);
}

static void any_split_gives_the_plain_sums(void **state)
{
    (void)state;
    for (int p = 0; p < PROCESSES; p++) {
        names[p][0] = process(FIRST_PID + p, "old");
        names[p][1] = process(FIRST_PID + p, "new");
    }
    for (uint64_t round = 0, seed = 1; round < ROUNDS; round++) {
        make_history(&seed);
        check_rows(PROCESSES, &seed);
        check_rows(random_below(&seed, PROCESSES), &seed);
        check_totals(random_below(&seed, PROCESSES), &seed);
        for (size_t slot = 0; slot < SLOTS; slot++)
            pl_batch_free(history[slot]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(any_split_gives_the_plain_sums, drop_identities),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
