/* SPDX-License-Identifier: GPL-2.0-only */
/* Times are small numbers here: a bin is 100 ns. Event 1 happens at the end of a slice. */
#include "rows.h"
#include "source/bins.h"

static struct pl_bins bins;
static struct pl_batch *emitted[256];
static size_t emitted_count;
static struct pl_identity *who;

static void emit(void *context, struct pl_batch *batch)
{
    (void)context;
    assert_true(emitted_count < PL_COUNT(emitted));
    emitted[emitted_count++] = batch;
}

static void start(uint64_t time)
{
    bins = (struct pl_bins){100, 2, time, PL_NEVER, .at_end = {false, true}, .emit = emit};
    who = process(10, "p");
}

static int tear_down(void **state)
{
    pl_bins_clear(&bins);
    while (emitted_count)
        pl_batch_free(emitted[--emitted_count]);
    return drop_identities(state);
}

static void credit(uint64_t t0, uint64_t t1, uint64_t count)
{
    struct pl_reading readings[] = {{count, t1 - t0, t1 - t0}, {count, t1 - t0, t1 - t0}};

    pl_bins_credit(&bins, who, t0, t1, readings, 0);
}

/* One count for each bin so far, or - where it has no row. */
static void assert_counts(size_t event, const char *expected)
{
    struct pl_buf text = {0};

    for (size_t i = 0; i < emitted_count; i++) {
        const struct pl_row *row = pl_batch_find(emitted[i], who->key);

        pl_buf_str(&text, i ? " " : "");
        if (row)
            pl_buf_uint(&text, row->readings[event].count);
        else
            pl_buf_char(&text, '-');
    }
    assert_written(&text, expected);
}

static void bins_end_on_multiples_and_the_outer_ones_are_short(void **state)
{
    static const uint64_t edges[] = {1030, 1100, 1200, 1300, 1350};

    (void)state;
    start(1030);
    pl_bins_close(&bins, 1099);
    assert_int_equal(emitted_count, 0);
    pl_bins_close(&bins, 1200);
    assert_int_equal(emitted_count, 2);
    bins.limit_ns = 1350;
    pl_bins_close(&bins, 9000);
    assert_int_equal(emitted_count, 4);
    for (size_t i = 0; i < 4; i++) {
        assert_int_equal(emitted[i]->start_ns, edges[i]);
        assert_int_equal(emitted[i]->end_ns, edges[i + 1]);
        assert_int_equal(emitted[i]->first_slot, 10 + i);
        assert_int_equal(emitted[i]->last_slot, 10 + i);
        assert_int_equal(emitted[i]->flags, i == 0 || i == 3 ? PL_SHORT : 0);
    }
}

static void a_slice_is_split_by_time(void **state)
{
    (void)state;
    start(1000);
    pl_bins_credit(&bins, who, 1080, 1280, (struct pl_reading[]){{50, 200, 100}, {3, 200, 200}},
                   PL_PARTIAL);
    pl_bins_close(&bins, 1400);
    assert_counts(0, "5 25 20 -");
    assert_counts(1, "0 0 3 -");
    assert_reading(row_of(emitted[0], 10)->readings[0], 5, 20, 10);
    assert_reading(row_of(emitted[1], 10)->readings[1], 0, 100, 100);
    assert_int_equal(row_of(emitted[1], 10)->flags, PL_RAN | PL_PARTIAL);
}

static void an_edge_belongs_to_the_bin_that_it_ends(void **state)
{
    (void)state;
    start(1000);
    credit(1100, 1200, 7);
    credit(1400, 1400, 2);
    pl_bins_close(&bins, 1500);
    assert_counts(0, "- 7 - 2 -");
}

static void what_misses_the_open_bins_goes_to_the_nearest(void **state)
{
    (void)state;
    start(1000);
    pl_bins_close(&bins, 1100);
    credit(1010, 1020, 1);
    credit(1050, 1150, 10);
    bins.limit_ns = 1250;
    credit(1240, 1400, 100);
    credit(1500, 1600, 1000);
    pl_bins_close(&bins, 1250);
    assert_counts(0, "- 11 1100");
}

static void huge_counts_do_not_overflow(void **state)
{
    (void)state;
    start(1000);
    credit(1050, 1250, UINT64_C(4000000000000000000));
    pl_bins_close(&bins, 1300);
    assert_counts(0, "1000000000000000000 2000000000000000000 1000000000000000000");
}

static void no_count_or_time_is_lost_to_rounding(void **state)
{
    uint64_t seed = 1, time = 1000, credited = 0, found[2] = {0};

    (void)state;
    start(time);
    while (time < 21000) {
        uint64_t end = time + random_below(&seed, 350), count = random_below(&seed, 20);

        credit(time, end, count);
        credited += count;
        time = end;
        pl_bins_close(&bins, time - random_below(&seed, 500));
    }
    bins.limit_ns = time;
    pl_bins_close(&bins, time);
    for (size_t i = 0; i < emitted_count; i++) {
        const struct pl_reading *readings = row_of(emitted[i], 10)->readings;

        assert_int_equal(readings[0].enabled, emitted[i]->end_ns - emitted[i]->start_ns);
        assert_int_equal(readings[0].running, readings[0].enabled);
        found[0] += readings[0].count;
        found[1] += readings[1].count;
    }
    assert_int_equal(found[0], credited);
    assert_int_equal(found[1], credited);
}

static void marks_and_flags_reach_only_their_bins(void **state)
{
    (void)state;
    start(1000);
    pl_bins_mark(&bins, who, 0, 0);
    pl_bins_mark(&bins, who, 1300, PL_EXIT);
    pl_bins_mark(&bins, who, 1300, PL_GONE);
    pl_bins_mark(&bins, who, 1900, 0); /* never closed, so the clearing must free it */
    pl_bins_flag(&bins, 1100, 1201, PL_LOST);
    pl_bins_close(&bins, 1400);
    assert_counts(0, "0 - 0 -");
    assert_int_equal(row_of(emitted[2], 10)->flags, PL_EXIT | PL_GONE);
    for (size_t i = 0; i < 4; i++)
        assert_int_equal(emitted[i]->flags, i == 1 || i == 2 ? PL_LOST : 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(bins_end_on_multiples_and_the_outer_ones_are_short, tear_down),
        cmocka_unit_test_teardown(a_slice_is_split_by_time, tear_down),
        cmocka_unit_test_teardown(an_edge_belongs_to_the_bin_that_it_ends, tear_down),
        cmocka_unit_test_teardown(what_misses_the_open_bins_goes_to_the_nearest, tear_down),
        cmocka_unit_test_teardown(huge_counts_do_not_overflow, tear_down),
        cmocka_unit_test_teardown(no_count_or_time_is_lost_to_rounding, tear_down),
        cmocka_unit_test_teardown(marks_and_flags_reach_only_their_bins, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
