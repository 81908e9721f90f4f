/* SPDX-License-Identifier: GPL-2.0-only */
#include <math.h>

#include "run/profile_period.h"
#include "unit.h"

enum {
    SAMPLES = 1000,
    TRIALS = 400
};

/* Whether the first tenth of a loop gets its share, within the 95% of independent samples. */
static bool is_fair(uint64_t period, uint64_t loop, uint64_t start)
{
    unsigned hits = 0;

    for (uint64_t i = 0; i < SAMPLES; i++)
        hits += (start + i * period) % loop < loop / 10;
    return fabs(hits - 0.1 * SAMPLES) <= 1.96 * sqrt(0.09 * SAMPLES);
}

static unsigned fair_trials(uint64_t about, uint64_t loop)
{
    unsigned fair = 0;

    for (uint64_t seed = 0; seed < TRIALS; seed++) {
        uint64_t period = pl_period_draw(about, seed);

        assert_in_range(period, about - about / 5, about + about / 5);
        fair += is_fair(period, loop, seed * 2654435761);
    }
    return fair;
}

static void a_constant_locks_on_even_if_it_is_prime(void **state)
{
    (void)state;
    for (uint64_t start = 0; start < 1000000; start += 50000)
        assert_false(is_fair(1000003, 1000000, start));
}

static void no_draw_locks_on_to_the_round_number(void **state)
{
    (void)state;
    assert_int_equal(fair_trials(1000000, 1000000), TRIALS);
    assert_int_equal(fair_trials(2000000, 2000000), TRIALS);
    assert_int_equal(fair_trials(20000, 20000), TRIALS);
}

static void no_loop_is_unfair_to_more_than_one_run_in_twenty(void **state)
{
    static const uint64_t loops[] = {100,     4096,    77777,   250000,  333333,   999983,
                                     1000003, 1048576, 1618034, 4000000, 10000000, 16666667};

    (void)state;
    for (size_t i = 0; i < sizeof(loops) / sizeof(*loops); i++)
        assert_in_range(fair_trials(1000000, loops[i]), TRIALS * 95 / 100, TRIALS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_constant_locks_on_even_if_it_is_prime),
        cmocka_unit_test(no_draw_locks_on_to_the_round_number),
        cmocka_unit_test(no_loop_is_unfair_to_more_than_one_run_in_twenty),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
