/* SPDX-License-Identifier: GPL-2.0-only */
/* Slices that have no known owner, in a watch of every process. A bin is 100 ns. */
#include "rows.h"
#include "source/ledger.h"

static struct pl_batch *emitted;

static void emit(void *context, struct pl_batch *batch)
{
    (void)context;
    assert_null(emitted);
    emitted = batch;
}

/* The unattributed count of a bin with only that slice, or -1 if it has no such row. */
static int64_t unattributed(uint64_t length, uint64_t count)
{
    struct pl_watch_spec spec = {(char *)"w", .per = PL_PER_PROCESS, .max_series = 10};
    struct pl_source_config config = {.spec = &spec};
    struct pl_bins bins = {100, 1, 1000, PL_NEVER, .emit = emit};
    struct pl_reading reading = pl_reading_of(count, length, length);
    struct pl_slice slice = {{PL_RUNNER_NOBODY}, 0, 1010, 1010 + length, 0, &reading};
    struct pl_ledger *ledger;
    struct pl_error error;

    assert_int_equal(pl_ledger_new(&config, &bins, false, &ledger, &error), 0);
    pl_ledger_credit(ledger, &slice);
    pl_bins_close(&bins, 1100);
    assert_non_null(emitted);
    const struct pl_row *row = pl_batch_find(emitted, PL_KEY_UNATTRIBUTED);
    int64_t result = row ? (int64_t)row->readings[0].count : -1;

    pl_batch_free(emitted);
    emitted = NULL;
    pl_bins_clear(&bins);
    pl_ledger_free(ledger);
    return result;
}

static void time_or_counts_make_a_row(void **state)
{
    (void)state;
    assert_int_equal(unattributed(20, 7), 7);
    assert_int_equal(unattributed(0, 7), 7);
    assert_int_equal(unattributed(20, 0), 0);
}

static void a_withheld_sample_that_left_nothing_makes_none(void **state)
{
    (void)state;
    assert_int_equal(unattributed(0, 0), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(time_or_counts_make_a_row),
        cmocka_unit_test(a_withheld_sample_that_left_nothing_makes_none),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
