/* SPDX-License-Identifier: GPL-2.0-only */
/* Hysteresis, cooldown and conditions. */
#include "stories.h"

static void clear_at_ends_flapping(void **state)
{
    static const struct story stories[] = {
        {{.above = "5k/s"}, "6 5 6 5 6", "fire@1 clear@2 fire@3 clear@4 fire@5"},
        {{.above = "5k/s", .clear_at = "3k/s"}, "6 5 6 4 3 6 2 5 6", "fire@1 clear@7 fire@9"},
        {{.below = "5k/s", .clear_at = "7k/s"}, "4 5 4 7 8 5", "fire@1 clear@5"},
        {{.above = "5k/s", .clear_at = "5k/s"}, "6 5 4", "fire@1 clear@3"},
        {{.above = "5k/s", .clear_at = "3k/s"}, "6 4 4x", "fire@1 exited@3"},
        {{.above = "5k/s", .clear_at = "3k/s"}, "6 -L 0%0 -", "fire@1 clear@4"},
        {{.above = "5k/s", .clear_at = "3k/s", .sustained_ms = 2}, "6 4 6 6 4", "fire@4"},
    };

    (void)state;
    check(stories, PL_COUNT(stories));
}

static void a_cooldown_delays_the_next_firing(void **state)
{
    static const struct story stories[] = {
        {{.above = "5k/s", .cooldown_ms = 4}, "9 0 9 9 9 9", "fire@1 clear@2 fire@5"},
        {{.above = "5k/s", .cooldown_ms = 4}, "9 0 9 0 0 0", "fire@1 clear@2"},
        {{.above = "5k/s", .cooldown_ms = 4}, "9 - - - - - 9", "fire@1 clear@2 fire@7"},
        {{.above = "5k/s", .cooldown_ms = 4}, "9 - - 9", "fire@1 clear@2"},
        {{.above = "5k/s", .cooldown_ms = 2}, "9 9 9 9 9", "fire@1"},
        {{.above = "5k/s", .cooldown_ms = 3}, "9 0 9 -L 9", "fire@1 clear@2 fire@5"},
        {{.above = "5k/s", .cooldown_ms = 9}, "9 0 9 9x", "fire@1 clear@2"},
        {{.above = "5k/s", .cooldown_ms = 4, .sustained_ms = 2},
         "9 9 0 9 9 9",
         "fire@2 clear@3 fire@6"},
    };

    (void)state;
    check(stories, PL_COUNT(stories));
}

static void a_reused_pid_starts_afresh(void **state)
{
    static const struct story stories[] = {
        {{.above = "5k/s", .cooldown_ms = 9}, "9 0x 9n", "fire@1 exited@2 fire@3"},
        {{.above = "5k/s", .sustained_ms = 3}, "9 9x 9n 9 9", "fire@5"},
        {{.above = "10", .window_ms = 3}, "6x 6n 4 1", "fire@4"},
        {{.budget = "10"}, "6x 6n 4 1", "fire@4"},
    };

    (void)state;
    check(stories, PL_COUNT(stories));
}

static void when_is_any_condition(void **state)
{
    static const struct story stories[] = {
        {{.when = OVER_5}, "5 6 6 5 - 9", "fire@2 clear@4 fire@6"},
        {{.when = UNDER_5}, "9 - - 9", "fire@2 clear@4"},
        {{.when = OVER_5, .window_ms = 2, .sustained_ms = 2}, "0 3 3 3 0", "fire@4 clear@5"},
        {{.when = OVER_5}, "9 0%0 -L 1L 1", "fire@1 clear@5"},
        {{.when = OVER_5}, "9 9x", "fire@1 exited@2"},
    };

    (void)state;
    check(stories, PL_COUNT(stories));
}

static void when_is_not_fooled_by_counts_that_are_not_there(void **state)
{
    static const struct story stories[] = {
        {{.when = UNDER_5}, "0S 9 1L 1l 9 0S", ""},
        {{.when = UNDER_5}, "9 1x", ""},
        {{.when = UNDER_5, .window_ms = 3}, "1 1 1", "fire@3"},
        {{.when = OVER_5, .window_ms = 3}, "9", "fire@1"},
        {{.when = OVER_5}, "9S", "fire@1"},
        {{.when = OVER_5}, "- 9x", "fire@2 exited@2"},
    };

    (void)state;
    check(stories, PL_COUNT(stories));
}

static void only_if_guards_a_limit(void **state)
{
    static const struct story stories[] = {
        {{.above = "5k/s", .only_if = EVEN}, "9 8 4 8 9", "fire@2 clear@3 fire@4 clear@5"},
        {{.above = "5k/s", .only_if = EVEN, .sustained_ms = 2}, "8 9 8 8", "fire@4"},
        {{.below = "5k/s", .only_if = EVEN}, "9 1 -", "fire@3"},
        {{.when = OVER_5, .only_if = EVEN}, "7 8", "fire@2"},
    };

    (void)state;
    check(stories, PL_COUNT(stories));
}

static void only_data_counts_as_an_evaluation(void **state)
{
    static const struct story stories[] = {
        {{.above = "5k/s"}, "1S", "yes"},
        {{.above = "5k/s"}, "- -", "no"},
        {{.above = "5k/s"}, "0%0 1L -l", "no"},
        {{.above = "5k/s", .min_coverage = 0.5}, "1%49", "no"},
        {{.below = "5k/s"}, "1S", "no"},
        {{.below = "5", .window_ms = 3}, "9 9", "no"},
        {{.below = "5", .window_ms = 3}, "9 9 9", "yes"},
    };

    (void)state;
    for (size_t i = 0; i < PL_COUNT(stories); i++) {
        assert_int_equal(make(stories[i].rule), 0);
        play(stories[i].script, process(10, "p"));
        assert_string_equal(pl_alert_evaluated(alert) ? "yes" : "no", stories[i].outcome);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(clear_at_ends_flapping, tear_down),
        cmocka_unit_test_teardown(a_cooldown_delays_the_next_firing, tear_down),
        cmocka_unit_test_teardown(a_reused_pid_starts_afresh, tear_down),
        cmocka_unit_test_teardown(when_is_any_condition, tear_down),
        cmocka_unit_test_teardown(when_is_not_fooled_by_counts_that_are_not_there, tear_down),
        cmocka_unit_test_teardown(only_if_guards_a_limit, tear_down),
        cmocka_unit_test_teardown(only_data_counts_as_an_evaluation, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
