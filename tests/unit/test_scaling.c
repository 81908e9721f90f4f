/* SPDX-License-Identifier: GPL-2.0-only */
/* Tasks with known rates, which are counted for parts of their time. */
#include "rows.h"
#include "rule/window.h"
#include "source/scaling.h"

static struct pl_scaler scaler;
static struct pl_map shares;
static struct pl_batch *batch;
static struct pl_reading sum; /* of all rows that have been closed */

static int tear_down(void **state)
{
    pl_scaler_clear(&scaler);
    scaler = (struct pl_scaler){0};
    sum = (struct pl_reading){0};
    return drop_identities(state);
}

/* `rate` is for each microsecond, and so are the times. */
static void run(struct pl_identity *who, uint64_t task, uint64_t rate, uint64_t enabled,
                uint64_t running)
{
    struct pl_reading reading = pl_reading_of(rate * running, enabled * PL_US, running * PL_US);

    if (!batch)
        batch = batch_over(1, 0, 0);
    pl_readings_add(add_row(batch, who, PL_RAN)->readings, &reading, 1);
    pl_scaler_note(&scaler, &shares, who, task, &reading, 1);
}

/* Gives the first row's reading. */
static struct pl_reading end_interval(void)
{
    pl_scaler_apply(&scaler, &shares, batch);
    struct pl_reading first = pl_batch_at(batch, 0)->readings[0];
    for (size_t i = 0; i < batch->count; i++)
        pl_readings_add(&sum, pl_batch_at(batch, i)->readings, 1);
    pl_batch_free(batch);
    batch = NULL;
    return first;
}

static double estimate(struct pl_reading reading)
{
    return pl_reading_estimate(&reading);
}

static void a_total_scales_each_task_by_its_own_times(void **state)
{
    struct pl_identity *total = special(PL_KEY_TOTAL);

    (void)state;
    run(total, 10, 100, 8000, 1000);
    run(total, 20, 1, 8000, 7000);
    assert_number(estimate(end_interval()), 100 * 8000 + 8000);
    assert_reading(sum, 100 * 1000 + 7000, 16 * PL_MS, 8 * PL_MS);
}

static void intervals_sum_to_their_fold(void **state)
{
    struct pl_identity *who = process(10, "p");
    uint64_t seed = 1;
    double rows = 0;

    (void)state;
    for (int i = 0; i < 200; i++) {
        uint64_t enabled = 1000 + random_below(&seed, 9000);

        run(who, 10, random_below(&seed, 500), enabled, 500 + random_below(&seed, enabled - 500));
        rows += estimate(end_interval());
    }
    assert_number(estimate(sum), rows);
}

static void time_without_a_turn_is_filled_at_the_tasks_own_rate(void **state)
{
    struct pl_identity *fast = process(10, "fast"), *slow = process(20, "slow");

    (void)state;
    for (int i = 1; i <= 40; i++) {
        run(fast, 10, 100, 1000, i % 8 ? 0 : 1000);
        run(slow, 20, 1, 1000, i % 8 == 1 ? 0 : 1000);
        assert_number(estimate(end_interval()), i % 8 ? NAN : 100 * 1000);
    }
    assert_number(estimate(sum), 40 * (100 + 1) * 1000);
}

static void and_so_it_is_within_a_total(void **state)
{
    struct pl_identity *total = special(PL_KEY_TOTAL);

    (void)state;
    run(total, 10, 100, 20000, 10000);
    run(total, 20, 1, 20000, 10000);
    end_interval();
    for (int i = 1; i <= 40; i++) {
        run(total, 10, 100, 1000, i % 8 ? 0 : 1000);
        end_interval();
        run(total, 20, 1, 1000, 1000);
        end_interval();
    }
    assert_number(estimate(sum), 60 * (100 + 1) * 1000);
}

static void short_tasks_that_were_counted_stand_in_for_those_that_were_not(void **state)
{
    struct pl_identity *total = special(PL_KEY_TOTAL);

    (void)state;
    run(total, 10, 100, 50000, 25000);
    for (uint64_t task = 100; task < 150; task++)
        run(total, task, 1, 1000, task % 2 ? 1000 : 0);
    assert_number(estimate(end_interval()), (100 + 1) * 50000);
}

static void a_moment_on_the_pmu_does_not_stand_for_its_interval_in_a_sum(void **state)
{
    struct pl_identity *who = process(10, "p");

    (void)state;
    run(who, 10, 1000, 1000, 1);
    assert_number(estimate(end_interval()), 1000 * 1000);
    run(who, 10, 1, 1000, 1000);
    end_interval();
    assert_number(estimate(sum), 1000 + 999 + 1000);
}

static void a_window_keeps_nothing_of_a_burst_that_has_left_it(void **state)
{
    static const uint64_t steps[][2] = {{900, 500}, {900, 0}, {2, 1000}, {2, 0}};
    struct pl_identity *who = process(10, "p");
    struct pl_window window;

    (void)state;
    assert_int_equal(pl_window_init(&window, 1), 0);
    for (size_t i = 0; i < PL_COUNT(steps); i++) {
        run(who, 10, steps[i][0], 1000, steps[i][1]);
        struct pl_reading reading = end_interval();
        assert_int_equal(pl_window_add(&window, i, &reading), 0);
    }
    pl_window_slide(&window, 2);
    assert_number(estimate(window.sum->readings[0]), 2 * 2000);
    pl_window_clear(&window);
}

static void tasks_that_have_gone_are_forgotten(void **state)
{
    struct pl_identity *total = special(PL_KEY_TOTAL);

    (void)state;
    for (uint64_t task = 1; task < 20000; task++) {
        run(total, task, 1, 1000, 500);
        end_interval();
    }
    assert_in_range(pl_map_count(&scaler.debtors), 1, 2100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_total_scales_each_task_by_its_own_times, tear_down),
        cmocka_unit_test_teardown(intervals_sum_to_their_fold, tear_down),
        cmocka_unit_test_teardown(time_without_a_turn_is_filled_at_the_tasks_own_rate, tear_down),
        cmocka_unit_test_teardown(and_so_it_is_within_a_total, tear_down),
        cmocka_unit_test_teardown(short_tasks_that_were_counted_stand_in_for_those_that_were_not,
                                  tear_down),
        cmocka_unit_test_teardown(a_moment_on_the_pmu_does_not_stand_for_its_interval_in_a_sum,
                                  tear_down),
        cmocka_unit_test_teardown(a_window_keeps_nothing_of_a_burst_that_has_left_it, tear_down),
        cmocka_unit_test_teardown(tasks_that_have_gone_are_forgotten, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
