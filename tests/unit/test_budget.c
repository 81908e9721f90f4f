/* SPDX-License-Identifier: GPL-2.0-only */
/* budget */
#include "stories.h"

static void it_fires_once_when_the_total_has_passed(void **state)
{
    static const struct story stories[] = {
        {{.budget = "10"}, "4 - 6 - 1 9 9", "fire@5"},
        {{.budget = "10"}, "4 6 -", ""},
        {{.budget = "0"}, "0 1", "fire@2"},
        {{.budget = "10"}, "11 0x", "fire@1 exited@2"},
        {{.budget = "10"}, "5 6x", "fire@2 exited@2"},
        {{.budget = "10"}, "5 -L 6L", "fire@3"},
    };

    (void)state;
    check(stories, PL_COUNT(stories));
}

static void an_estimate_counts_only_at_the_end(void **state)
{
    static const struct story stories[] = {
        {{.budget = "10"}, "6%50 0%50 0%50", "fire@3"},
        {{.budget = "10"}, "6%50 0 0 0 0 0", ""},
        {{.budget = "10"}, "6%50 5%50 0", "fire@2"},
        {{.budget = "10"}, "6%50x -", "fire@1 exited@1"},
        {{.budget = "10", .min_coverage = 0.25}, "6%24", ""},
        {{.budget = "0"}, "0%0", ""},
    };

    (void)state;
    check(stories, PL_COUNT(stories));
}

static void loss_leaves_it_in_doubt(void **state)
{
    static const struct {
        const char *script, *doubt;
    } cases[] = {{"5 5", NULL},  {"5 -L 6", NULL},       {"5 -L", "lost"},       {"5l", "lost"},
                 {"5p", "lost"}, {"1%24", "too little"}, {"0%0x", "too little"}, {"1%25", NULL}};

    (void)state;
    for (size_t i = 0; i < PL_COUNT(cases); i++) {
        assert_int_equal(make((struct rule){.budget = "10", .min_coverage = 0.25}), 0);
        play(cases[i].script, process(10, "p"));
        const char *doubt = pl_budget_doubt(budget, PL_LOST | PL_PARTIAL);
        assert_int_equal(!doubt, !cases[i].doubt);
        if (doubt)
            assert_has(doubt, cases[i].doubt);
    }
}

static void so_do_unattributed_counts_that_could_pass_it(void **state)
{
    (void)state;
    assert_int_equal(make((struct rule){.budget = "10"}), 0);
    play("6x", process(10, "p"));
    play("4", special(PL_KEY_UNATTRIBUTED));
    assert_null(pl_budget_doubt(budget, PL_LOST));
    play("11", special(PL_KEY_OTHER));
    assert_has(pl_budget_doubt(budget, PL_LOST), "unattributed");
    assert_written(&outcome, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(it_fires_once_when_the_total_has_passed, tear_down),
        cmocka_unit_test_teardown(an_estimate_counts_only_at_the_end, tear_down),
        cmocka_unit_test_teardown(loss_leaves_it_in_doubt, tear_down),
        cmocka_unit_test_teardown(so_do_unattributed_counts_that_could_pass_it, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
