/* SPDX-License-Identifier: GPL-2.0-only */
#include "base/batch.h"
#include "rows.h"

static void fold(struct pl_batch *into, struct pl_batch *next, size_t max_rows)
{
    pl_batch_fold(into, next, max_rows);
    pl_batch_free(next);
}

static void rows_are_found_at_every_size(void **state)
{
    struct pl_batch *batch = batch_over(2, 0, 0);

    (void)state;
    for (int n = 1; n <= 200; n++) {
        assert_null(pl_batch_find(batch, n * 4096));
        struct pl_row *row = add_row(batch, process(n * 4096, "p"), 0);
        assert_reading(row->readings[1], 0, 0, 0);
        row->readings[1].count = n;
        for (int i = 1; i <= n; i++)
            assert_int_equal(row_of(batch, i * 4096)->readings[1].count, i);
        assert_int_equal(batch->count, n);
    }
    pl_batch_free(batch);
}

static void a_fold_spans_its_batches_and_takes_the_newest_name(void **state)
{
    struct pl_batch *held = NULL, *first = batch_over(1, 5, 5), *second = batch_over(1, 6, 8);

    (void)state;
    first->flags = PL_LOST;
    add_row(first, process(10, "sh"), PL_PARTIAL)->readings[0] = (struct pl_reading){1, 20, 10};
    second->flags = PL_LATE;
    second->unix_offset_ns = 77;
    add_row(second, process(10, "db"), PL_EXIT)->readings[0] = (struct pl_reading){2, 40, 30};
    assert_true(pl_batch_hold(&held, first));
    assert_true(pl_batch_hold(&held, second));
    pl_batch_free(first);
    pl_batch_free(second);

    assert_int_equal(held->start_ns, 5 * PL_MS);
    assert_int_equal(held->end_ns, 9 * PL_MS);
    assert_int_equal(held->first_slot, 5);
    assert_int_equal(held->last_slot, 8);
    assert_int_equal(held->unix_offset_ns, 77);
    assert_int_equal(held->flags, PL_LOST | PL_LATE);
    assert_int_equal(held->count, 1);
    assert_string_equal(row_of(held, 10)->who->name, "db");
    assert_int_equal(row_of(held, 10)->flags, PL_PARTIAL | PL_EXIT);
    assert_reading(row_of(held, 10)->readings[0], 3, 60, 40);
    pl_batch_free(held);
}

static void further_identities_fold_into_other(void **state)
{
    struct pl_batch *sum = pl_batch_new(1);

    (void)state;
    for (uint64_t slot = 0; slot < 2; slot++) {
        struct pl_batch *batch = batch_over(1, slot, slot);

        for (int pid = 10; pid < 14; pid++)
            add_row(batch, process(pid, "p"), PL_RAN | (slot ? PL_EXIT | PL_GONE : 0))
                ->readings[0] = exactly(pid);
        add_row(batch, special(PL_KEY_IDLE), PL_RAN)->readings[0] = exactly(1);
        fold(sum, batch, 2);
    }
    assert_int_equal(sum->count, 4);
    assert_int_equal(row_of(sum, 10)->readings[0].count, 2 * 10);
    assert_int_equal(row_of(sum, 11)->readings[0].count, 2 * 11);
    assert_int_equal(row_of(sum, PL_KEY_IDLE)->readings[0].count, 2);
    assert_int_equal(row_of(sum, PL_KEY_OTHER)->readings[0].count, 2 * (12 + 13));
    assert_string_equal(row_of(sum, PL_KEY_OTHER)->who->name, "other");
    /* The row does not end with the processes in it. */
    assert_int_equal(row_of(sum, PL_KEY_OTHER)->flags, PL_RAN);
    pl_batch_free(sum);
}

enum {
    PROCESSES = 40,
    SLOTS = 30,
    EVENTS = 3
};

/* Deals the totals out over the slots, and folds those in random groups before folding the groups.
 */
static struct pl_batch *split_and_fold(const struct pl_batch *totals, uint64_t *seed)
{
    struct pl_batch *left = NULL, *group = NULL, *sum = pl_batch_new(EVENTS);

    assert_true(pl_batch_hold(&left, totals));
    for (uint64_t slot = 1; slot <= SLOTS; slot++) {
        struct pl_batch *batch = batch_over(EVENTS, slot, slot);
        size_t offset = random_below(seed, PROCESSES);

        for (size_t r = 0; r < PROCESSES; r++) {
            struct pl_row *from = pl_batch_at(left, (r + offset) % PROCESSES);

            if (slot < SLOTS && random_below(seed, 4))
                continue;
            struct pl_row *to = add_row(batch, from->who, PL_RAN);
            for (size_t i = 0; i < EVENTS; i++) {
                struct pl_reading *rest = &from->readings[i], *part = &to->readings[i];

                *part = slot == SLOTS ? *rest
                                      : (struct pl_reading){random_below(seed, rest->count + 1),
                                                            random_below(seed, rest->enabled + 1),
                                                            random_below(seed, rest->running + 1)};
                *rest =
                    (struct pl_reading){rest->count - part->count, rest->enabled - part->enabled,
                                        rest->running - part->running};
            }
        }
        assert_true(pl_batch_hold(&group, batch));
        pl_batch_free(batch);
        if (slot == SLOTS || !random_below(seed, 4)) {
            fold(sum, group, SIZE_MAX);
            group = NULL;
        }
    }
    pl_batch_free(left);
    return sum;
}

static void any_split_folds_to_the_same_totals(void **state)
{
    struct pl_batch *totals = batch_over(EVENTS, 1, SLOTS);
    uint64_t seed = 1, most = UINT64_C(1) << 46;

    (void)state;
    for (int pid = 10; pid < 10 + PROCESSES; pid++) {
        struct pl_row *row = add_row(totals, process(pid, "p"), PL_RAN);

        for (size_t i = 0; i < EVENTS; i++)
            row->readings[i] = (struct pl_reading){
                random_below(&seed, most), random_below(&seed, most), random_below(&seed, most)};
    }
    for (int round = 0; round < 100; round++) {
        struct pl_batch *sum = split_and_fold(totals, &seed);

        assert_int_equal(sum->start_ns, totals->start_ns);
        assert_int_equal(sum->end_ns, totals->end_ns);
        assert_int_equal(sum->count, PROCESSES);
        for (int pid = 10; pid < 10 + PROCESSES; pid++)
            assert_memory_equal(row_of(sum, pid)->readings, row_of(totals, pid)->readings,
                                EVENTS * sizeof(struct pl_reading));
        pl_batch_free(sum);
    }
    pl_batch_free(totals);
}

static void estimates(void **state)
{
    static const struct {
        struct pl_reading reading;
        double estimate;
    } cases[] = {
        {{7, 100, 100}, 7},
        {{0, 0, 0}, 0},     /* it slept */
        {{0, 100, 0}, NAN}, /* it ran, but was never counted */
        {{0, 100, 1}, 0},
        {{7, 100, 25}, 28},
        {{2, 100, 30}, 7},
        {{7, 100, 25, 3, 75}, 10},   /* its parts were scaled by their own times */
        {{7, 100, 25, 3, 25}, 20},   /* and the half that they leave out gets their rate */
        {{7, 100, 25, 49, 175}, 28}, /* what was owed to earlier intervals stays out of it */
        {{7, 100, 100, 7, 100}, 7},
        {{7, 100, 200}, 7}, /* never scaled down */
        {{UINT64_C(1) << 50, UINT64_C(1) << 41, UINT64_C(1) << 40}, 0x1p51},
    };

    (void)state;
    for (size_t i = 0; i < PL_COUNT(cases); i++)
        assert_number(pl_reading_estimate(&cases[i].reading), cases[i].estimate);
}

static void rows_of_one_batch_add_their_repeated_levels(void **state)
{
    struct pl_reading level =
        pl_reading_of(7, PL_OS_KNOWN | PL_OS_LEVEL | PL_OS_REPEAT, PL_FROM_OS + 100);
    struct pl_reading rows[] = {level, pl_reading_of(3, 8, 8)}, sum[2] = {0}, later = level;

    (void)state;
    pl_readings_add_beside(sum, rows, 2);
    pl_readings_add_beside(sum, rows, 2);
    assert_int_equal(sum[0].count, 14);
    assert_reading(sum[1], 6, 16, 16);
    pl_readings_add(&later, sum, 1); /* in time, it is still a repeat */
    assert_int_equal(later.count, 7);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_of_one_batch_add_their_repeated_levels),
        cmocka_unit_test_teardown(rows_are_found_at_every_size, drop_identities),
        cmocka_unit_test_teardown(a_fold_spans_its_batches_and_takes_the_newest_name,
                                  drop_identities),
        cmocka_unit_test_teardown(further_identities_fold_into_other, drop_identities),
        cmocka_unit_test_teardown(any_split_folds_to_the_same_totals, drop_identities),
        cmocka_unit_test_teardown(estimates, drop_identities),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
