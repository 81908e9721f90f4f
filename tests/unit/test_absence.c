/* SPDX-License-Identifier: GPL-2.0-only */
/* absent */
#include "stories.h"

static void no_target_for_long_enough(void **state)
{
    static const struct story stories[] = {
        {{.absent_ms = 3}, "-A -A -A -A 1", "fire@3 clear@5"},
        {{.absent_ms = 3}, "-A -A - -A -A", ""},
        {{.absent_ms = 3}, "1 - - - - -", ""},
        {{.absent_ms = 3}, "1x -A*3", "fire@4"},
        {{.absent_ms = 1, .cooldown_ms = 4}, "-A 1 -A -A -A", "fire@1 clear@2 fire@5"},
    };

    (void)state;
    check(stories, PL_COUNT(stories));
}

static void no_usable_data(void **state)
{
    static const struct story stories[] = {
        {{.absent_ms = 3}, "-L 0%0 -l 1", "fire@3 clear@4"},
        {{.absent_ms = 2}, "1L 1L", ""},
        {{.absent_ms = 2, .min_coverage = 0.25}, "1%24 1%24 1%25", "fire@2 clear@3"},
        {{.absent_ms = 2}, "-A -L", "fire@2"},
    };

    (void)state;
    check(stories, PL_COUNT(stories));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(no_target_for_long_enough, tear_down),
        cmocka_unit_test_teardown(no_usable_data, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
