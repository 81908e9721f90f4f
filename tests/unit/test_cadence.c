/* SPDX-License-Identifier: GPL-2.0-only */
#include "rows.h"
#include "rule/cadence.h"

#define DATE (1800000000 * PL_SECOND)

static struct pl_cadence cadence;
static struct pl_batch batch;

/* The monotonic clock read 0 at `phase_ns` past DATE. */
static void start(uint64_t interval_ns, uint64_t every_ns, uint64_t phase_ns)
{
    cadence = (struct pl_cadence){.interval_ns = interval_ns, .every_ns = every_ns};
    batch = (struct pl_batch){.unix_offset_ns = DATE + phase_ns};
}

static uint64_t read_at(uint64_t end_ns)
{
    batch.start_ns = batch.end_ns;
    batch.end_ns = end_ns;
    return pl_cadence_follow(&cadence, &batch);
}

static void fast_rows_are_sealed_on_each_second(void **state)
{
    (void)state;
    start(PL_SECOND, PL_MS, 300 * PL_MS + 7 * PL_US);
    for (uint64_t ms = 1; ms < 5000; ms++)
        assert_int_equal(read_at(ms * PL_MS), ms % 1000 == 700 ? DATE + (ms + 300) * PL_MS : 0);
}

/* Just before a second, and around the half at which rrdtool rounds. */
static void jitter_moves_no_value_to_another_second(void **state)
{
    const uint64_t phases[] = {0, 499 * PL_MS, 999 * PL_MS};
    uint64_t seed = 1;

    (void)state;
    for (size_t i = 0; i < PL_COUNT(phases); i++) {
        start(PL_SECOND, PL_SECOND, phases[i]);
        for (uint64_t time = PL_SECOND; time < 100 * PL_SECOND; time += PL_SECOND)
            assert_int_equal(read_at(time + random_below(&seed, 3) * PL_MS), DATE + time);
    }
}

static void rows_that_do_not_divide_the_interval_keep_their_distance(void **state)
{
    const uint64_t sealed[] = {0, 0, 0, 12, 0, 0, 21, 0, 0, 30};

    (void)state;
    start(10 * PL_SECOND, 3 * PL_SECOND, 400 * PL_MS);
    for (uint64_t i = 0; i < PL_COUNT(sealed); i++)
        assert_int_equal(read_at((i + 1) * 3 * PL_SECOND),
                         sealed[i] ? DATE + sealed[i] * PL_SECOND : 0);
    start(10 * PL_SECOND, 15 * PL_SECOND, 400 * PL_MS);
    for (uint64_t time = 15 * PL_SECOND; time < 100 * PL_SECOND; time += 15 * PL_SECOND)
        assert_int_equal(read_at(time), DATE + time);
}

static void a_short_first_row_ends_on_the_grid_of_the_rest(void **state)
{
    (void)state;
    start(PL_SECOND, PL_SECOND, 0);
    batch.end_ns = 800 * PL_MS;
    batch.flags = PL_SHORT;
    assert_int_equal(read_at(PL_SECOND), DATE + PL_SECOND);
    batch.flags = 0;
    assert_int_equal(read_at(2 * PL_SECOND), DATE + 2 * PL_SECOND);
}

static void a_stall_puts_no_two_values_into_one_second(void **state)
{
    (void)state;
    start(PL_SECOND, PL_MS, 0);
    assert_int_equal(read_at(2600 * PL_MS), DATE + 2600 * PL_MS);
    assert_int_equal(read_at(3000 * PL_MS), 0);
    assert_int_equal(read_at(3999 * PL_MS), 0);
    assert_int_equal(read_at(4000 * PL_MS), DATE + 4 * PL_SECOND);
}

static void it_follows_the_date_when_that_is_set(void **state)
{
    (void)state;
    start(PL_SECOND, PL_SECOND, 0);
    assert_int_equal(read_at(PL_SECOND), DATE + PL_SECOND);
    batch.unix_offset_ns = DATE - 100 * PL_SECOND;
    assert_int_equal(read_at(2 * PL_SECOND), DATE - 98 * PL_SECOND);
    batch.unix_offset_ns = DATE + 100 * PL_SECOND;
    assert_int_equal(read_at(3 * PL_SECOND), DATE + 103 * PL_SECOND);
}

static void the_last_interval_is_closed_once_it_is_over(void **state)
{
    (void)state;
    start(PL_SECOND, PL_MS, 0);
    assert_int_equal(pl_cadence_close(&cadence, PL_NEVER), 0);
    assert_int_equal(read_at(PL_MS), 0);
    assert_int_equal(pl_cadence_close(&cadence, 999 * PL_MS), 0);
    assert_int_equal(pl_cadence_close(&cadence, 5 * PL_SECOND), DATE + PL_SECOND);
    /* Batches that were only held up must not repeat its time. */
    assert_int_equal(read_at(PL_SECOND), 0);
    assert_int_equal(pl_cadence_close(&cadence, PL_NEVER), DATE + 2 * PL_SECOND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fast_rows_are_sealed_on_each_second),
        cmocka_unit_test(jitter_moves_no_value_to_another_second),
        cmocka_unit_test(rows_that_do_not_divide_the_interval_keep_their_distance),
        cmocka_unit_test(a_short_first_row_ends_on_the_grid_of_the_rest),
        cmocka_unit_test(a_stall_puts_no_two_values_into_one_second),
        cmocka_unit_test(it_follows_the_date_when_that_is_set),
        cmocka_unit_test(the_last_interval_is_closed_once_it_is_over),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
