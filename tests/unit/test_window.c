/* SPDX-License-Identifier: GPL-2.0-only */
#include "base/extreme.h"
#include "rows.h"
#include "rule/window.h"

static void old_slots_slide_out(void **state)
{
    struct pl_window window;

    (void)state;
    assert_int_equal(pl_window_init(&window, 1), 0);
    assert_int_equal(window.sum->flags, 0);
    assert_int_equal(pl_window_add(&window, 5, &(struct pl_reading){1, 20, 10}), 0);
    assert_int_equal(pl_window_add(&window, 900, &(struct pl_reading){2, 40, 30}), 0);
    assert_int_equal(window.count, 2);
    pl_window_slide(&window, 5);
    assert_reading(window.sum->readings[0], 3, 60, 40);
    pl_window_slide(&window, 6);
    assert_reading(window.sum->readings[0], 2, 40, 30);
    assert_int_equal(window.sum->flags, PL_RAN);
    pl_window_slide(&window, 901);
    assert_reading(window.sum->readings[0], 0, 0, 0);
    assert_int_equal(window.sum->flags, 0);
    pl_window_clear(&window);
}

/* The task gets busier, so the ring must grow after it has wrapped around. */
static void the_sum_is_always_that_of_the_last_slots(void **state)
{
    enum {
        SLOTS = 600,
        WIDTH = 50
    };
    static struct pl_reading history[SLOTS][2];
    struct pl_window window;
    uint64_t seed = 1;

    (void)state;
    assert_int_equal(pl_window_init(&window, 2), 0);
    for (uint64_t slot = 0; slot < SLOTS; slot++) {
        uint64_t first = pl_minus(slot + 1, WIDTH);
        struct pl_reading sum[2] = {0};

        if (random_below(&seed, SLOTS) < slot) {
            history[slot][0] = exactly(random_below(&seed, 1000));
            history[slot][1] = (struct pl_reading){slot, 2 * slot, random_below(&seed, slot)};
            assert_int_equal(pl_window_add(&window, slot, history[slot]), 0);
        }
        pl_window_slide(&window, first);
        for (uint64_t i = first; i <= slot; i++)
            pl_readings_add(sum, history[i], 2);
        assert_memory_equal(window.sum->readings, sum, sizeof(sum));
    }
    pl_window_clear(&window);
}

static void the_least_and_the_most_leave_with_their_slots(void **state)
{
    /* For each slot, its one call's count, and then the least and the most of the last three. */
    static const uint64_t slots[][3] = {{5, 5, 5}, {9, 5, 9}, {5, 5, 9}, {7, 5, 9}, {6, 5, 7},
                                        {8, 6, 8}, {0, 0, 8}, {1, 0, 8}, {2, 0, 2}, {2, 1, 2}};
    struct pl_window window;

    (void)state;
    assert_int_equal(pl_window_init(&window, 2), 0);
    for (size_t i = 0; i < sizeof(slots) / sizeof(*slots); i++) {
        struct pl_reading call[] = {pl_extreme_of(slots[i][0], PL_OS_LEAST),
                                    pl_extreme_of(slots[i][0], PL_OS_MOST)};

        assert_int_equal(pl_window_add(&window, 2 + i, call), 0);
        pl_window_slide(&window, i);
        assert_int_equal(window.sum->readings[0].count, slots[i][1]);
        assert_int_equal(window.sum->readings[1].count, slots[i][2]);
    }
    pl_window_slide(&window, 100);
    assert_reading(window.sum->readings[1], 0, 0, 0);
    pl_window_clear(&window);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(old_slots_slide_out),
        cmocka_unit_test(the_least_and_the_most_leave_with_their_slots),
        cmocka_unit_test(the_sum_is_always_that_of_the_last_slots),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
