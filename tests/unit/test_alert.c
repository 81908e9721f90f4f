/* SPDX-License-Identifier: GPL-2.0-only */
/* above and below, with their windows. */
#include "stories.h"

static void limits_are_strict(void **state)
{
    static const struct story stories[] = {
        {{.above = "5k/s"}, "4 5 6 9 5 6", "fire@3 clear@5 fire@6"},
        {{.below = "5k/s"}, "6 5 4 0 5 4", "fire@3 clear@5 fire@6"},
        {{.above = "5M/s"}, "5000 5001", "fire@2"},
        {{.above = "0/s"}, "0 - 1", "fire@3"},
        {{.above = "5", .window_ms = 1}, "5 6 5", "fire@2 clear@3"},
        {{"per-ms", .above = "5"}, "5 6 5", "fire@2 clear@3"},
        {{"per-ms", .below = "5"}, "5 4 5", "fire@2 clear@3"},
    };

    (void)state;
    check(stories, PL_COUNT(stories));
}

static void a_sleeper_has_a_true_zero(void **state)
{
    static const struct story stories[] = {
        {{.above = "5k/s"}, "9 - - 9", "fire@1 clear@2 fire@4"},
        {{.below = "5k/s"}, "9 - - 9", "fire@2 clear@4"},
        {{.below = "5k/s"}, "- - -", ""}, /* nobody is known */
        {{.below = "5k/s", .sustained_ms = 3}, "9 - - - -", "fire@4"},
        {{"shortfall", .above = "5", .window_ms = 2}, "9 9 - - -", "fire@4"},
    };

    (void)state;
    check(stories, PL_COUNT(stories));
}

static void windows_slide(void **state)
{
    static const struct story stories[] = {
        {{.above = "10", .window_ms = 3}, "0 0 4 4 2 5 0 0", "fire@6 clear@7"},
        {{.above = "10", .window_ms = 3}, "0 0 0 11 - - - -", "fire@4 clear@7"},
        {{.above = "10", .window_ms = 3}, "6 - - 6 - 6", "fire@6"},
        {{.above = "5k/s", .window_ms = 2}, "0 0 10 1 9", "fire@4 clear@5"},
        {{.below = "10", .window_ms = 3}, "9 9 1 0 0 10", "fire@5 clear@6"},
        {{"per-ms", .above = "5", .window_ms = 2}, "0 0 10 1 9", "fire@4 clear@5"},
    };

    (void)state;
    check(stories, PL_COUNT(stories));
}

static void part_of_a_window_proves_only_too_much(void **state)
{
    static const struct story stories[] = {
        {{.above = "10", .window_ms = 3}, "11", "fire@1"},
        {{.above = "5k/s", .window_ms = 3}, "15 0 0", ""},
        {{"per-ms", .above = "5", .window_ms = 3}, "15 1", "fire@2"},
        {{.below = "10", .window_ms = 3}, "1 1 1", "fire@3"},
        /* A newcomer was born somewhere within its first batch. */
        {{.below = "5k/s"}, "- 1 1", "fire@3"},
        {{.below = "10", .window_ms = 2}, "- - 1 1 1", "fire@5"},
        /* The slivers at the start and the end of a run. */
        {{.below = "5k/s"}, "0S 9 0S", ""},
        {{.below = "10", .window_ms = 2}, "0S 1 1", "fire@3"},
        {{.above = "5k/s"}, "1S 0 6S", "fire@3"},
        {{.above = "5k/s"}, "9 0S", "fire@1"},
    };

    (void)state;
    check(stories, PL_COUNT(stories));
}

static void a_process_found_during_the_first_interval_is_a_newcomer(void **state)
{
    static const struct story stories[] = {
        {{.below = "5k/s"}, "1p 9", ""},
        {{.below = "5k/s"}, "1p 1", "fire@2"},
        {{.below = "5k/s"}, "1 1", "fire@1"},
        {{.above = "5k/s"}, "9p", "fire@1"},
    };

    (void)state;
    check(stories, PL_COUNT(stories));
}

static void a_late_batch_is_judged_by_its_own_length(void **state)
{
    static const struct story stories[] = {
        {{.above = "5k/s"}, "0 20*4 21*4", "fire@9"},
        {{.above = "10", .window_ms = 2}, "0 0 20*4 21*4", "fire@10"},
        {{.below = "10", .window_ms = 2}, "9 9 20*4 19*4", "fire@10"},
        {{.above = "10", .window_ms = 3}, "30 9*3", "fire@1 clear@4"},
        {{"per-ms", .above = "5"}, "0 20*4 21*4", "fire@9"},
        {{.above = "5k/s", .sustained_ms = 4}, "9 27*3", "fire@4"},
    };

    (void)state;
    check(stories, PL_COUNT(stories));
}

static void sustained_needs_an_unbroken_run(void **state)
{
    static const struct story stories[] = {
        {{.above = "5k/s", .sustained_ms = 3}, "9 9 9 9 5", "fire@3 clear@5"},
        {{.above = "5k/s", .sustained_ms = 3}, "9 9 5 9 9 - 9 9", ""},
        {{.above = "5k/s", .sustained_ms = 2}, "9 9 0 9 9", "fire@2 clear@3 fire@5"},
        {{.above = "10", .window_ms = 3, .sustained_ms = 3}, "0 11 - - -", "fire@4 clear@5"},
    };

    (void)state;
    check(stories, PL_COUNT(stories));
}

static void missing_data_neither_fires_nor_clears(void **state)
{
    static const struct story stories[] = {
        {{.above = "5k/s"}, "9 0%0 -L -l 1L 1l 1", "fire@1 clear@7"},
        {{.below = "5k/s"}, "9 0%0 -L -l 1L 1l 1", "fire@7"},
        {{.below = "5k/s"}, "1 0%0 -L 9", "fire@1 clear@4"},
        /* What was seen is enough. */
        {{.above = "5k/s"}, "1 9L", "fire@2"},
        /* A loss counts for as long as it is in the window. */
        {{.below = "10", .window_ms = 2}, "9 9 -L 1 1", "fire@5"},
        {{.above = "10", .window_ms = 2}, "0 11 1l 1 1", "fire@2 clear@5"},
        /* It pauses `sustained`. */
        {{.above = "5k/s", .sustained_ms = 3}, "9 9 0%0 -L 9", "fire@5"},
        {{.above = "5k/s", .sustained_ms = 3}, "9 0%0 0%0 9 9", "fire@5"},
    };

    (void)state;
    check(stories, PL_COUNT(stories));
}

static void weak_coverage_counts_as_missing(void **state)
{
    static const struct story stories[] = {
        {{.above = "5k/s", .min_coverage = 0.25}, "9%24 2%25 0%24 1%25", "fire@2 clear@4"},
        {{.above = "5k/s", .min_coverage = 1}, "9%99 9", "fire@2"},
        {{.above = "5k/s"}, "1%1", "fire@1"},
        /* It is the window's coverage that counts. */
        {{.above = "10", .window_ms = 2, .min_coverage = 0.5}, "0 6%0 0", "fire@2"},
    };

    (void)state;
    check(stories, PL_COUNT(stories));
}

static void an_exit_clears_and_forgets(void **state)
{
    static const struct story stories[] = {
        {{.above = "5k/s"}, "9 9x - -", "fire@1 exited@2"},
        {{.above = "5k/s"}, "9 0x", "fire@1 exited@2"},
        {{.above = "5k/s"}, "9 -xL", "fire@1 exited@2"},
        {{.above = "5k/s"}, "9 9u", "fire@1 unmatched@2"},
        {{.above = "5k/s"}, "- 9x", "fire@2 exited@2"},
        {{.above = "5k/s"}, "1 - -x", ""},
        {{.below = "5k/s"}, "9 1x - -", ""},
        {{.below = "5k/s"}, "1 -x - -", "fire@1 exited@2"},
        {{.above = "10", .window_ms = 3}, "9u 9", ""},
        {{.above = "5k/s", .sustained_ms = 3}, "9 9u 9 9", ""},
    };

    (void)state;
    check(stories, PL_COUNT(stories));
}

static void each_identity_has_its_own_state(void **state)
{
    static const uint64_t counts[][2] = {{9, 1}, {1, 9}, {9, 9}, {9, 1}};
    static const int pids[] = {0, 0, 20, 20};

    (void)state;
    assert_int_equal(make((struct rule){.above = "5k/s", .sustained_ms = 2}), 0);
    for (uint64_t slot = 0; slot < PL_COUNT(counts); slot++) {
        struct pl_batch *batch = batch_over(1, slot, slot);

        add_row(batch, process(10, "a"), PL_RAN)->readings[0] = exactly(counts[slot][0]);
        add_row(batch, process(20, "b"), PL_RAN)->readings[0] = exactly(counts[slot][1]);
        feed(batch);
        assert_int_equal(outcome.size ? newest.who->pid : 0, pids[slot]);
    }
    assert_written(&outcome, "fire@3 fire@4 clear@4");
}

static void idle_and_unattributed_never_fire(void **state)
{
    (void)state;
    for (uint64_t key = PL_KEY_TOTAL; key < PL_KEY_FIRST; key++) {
        assert_int_equal(make((struct rule){.above = "5k/s"}), 0);
        play("9", special(key));
        assert_written(&outcome, key == PL_KEY_IDLE || key == PL_KEY_UNATTRIBUTED ? "" : "fire@1");
    }
}

static void a_notice_tells_what_was_measured(void **state)
{
    struct pl_batch *batch = batch_over(1, 1, 1);

    (void)state;
    assert_int_equal(make((struct rule){.above = "5k/s"}), 0);
    spec.failure = true;
    play("1", process(10, "sh"));
    batch->unix_offset_ns = PL_SECOND;
    add_row(batch, process(10, "db"), PL_RAN)->readings[0] = (struct pl_reading){4, 100, 50};
    feed(batch);
    assert_written(&outcome, "fire@2");
    assert_string_equal(newest.alert, "hot");
    assert_string_equal(newest.metric, "faults");
    assert_string_equal(newest.who->name, "db");
    assert_true(newest.failure && newest.above && newest.is_rate);
    assert_int_equal(newest.unix_ns, PL_SECOND + 2 * PL_MS);
    assert_number(newest.value, 8000);
    assert_number(newest.limit, 5000);
}

static void mistakes_are_refused_with_their_fix(void **state)
{
    static const struct {
        struct rule rule;
        const char *part;
    } cases[] = {
        {{"fautls", .above = "5/s"}, "did you mean \"faults\"?"},
        {{"cycles", .above = "5/s"}, "add it to its events or metrics"},
        {{.below = "500"}, "below: a count needs a time; write a rate such as \"500/s\""},
        {{"per-ms", .above = "5/s"}, "plain number"},
        {{.above = "5", .window_ms = 1}, "multiple of the watch's every, \"2ms\""},
        {{.above = "5", .window_ms = 3}, "multiple"},
        {{.above = "5", .window_ms = 2 * PL_LONGEST_WINDOW + 2}, "the limit is"},
    };

    (void)state;
    schema.every_ns = 2 * PL_MS;
    for (size_t i = 0; i < PL_COUNT(cases); i++) {
        assert_int_equal(make(cases[i].rule), -EINVAL);
        assert_has(error.text, cases[i].part);
    }
    assert_int_equal(
        make((struct rule){"per-ms", .above = "5", .window_ms = 2 * PL_LONGEST_WINDOW}), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(limits_are_strict, tear_down),
        cmocka_unit_test_teardown(a_sleeper_has_a_true_zero, tear_down),
        cmocka_unit_test_teardown(windows_slide, tear_down),
        cmocka_unit_test_teardown(part_of_a_window_proves_only_too_much, tear_down),
        cmocka_unit_test_teardown(a_process_found_during_the_first_interval_is_a_newcomer,
                                  tear_down),
        cmocka_unit_test_teardown(a_late_batch_is_judged_by_its_own_length, tear_down),
        cmocka_unit_test_teardown(sustained_needs_an_unbroken_run, tear_down),
        cmocka_unit_test_teardown(missing_data_neither_fires_nor_clears, tear_down),
        cmocka_unit_test_teardown(weak_coverage_counts_as_missing, tear_down),
        cmocka_unit_test_teardown(an_exit_clears_and_forgets, tear_down),
        cmocka_unit_test_teardown(each_identity_has_its_own_state, tear_down),
        cmocka_unit_test_teardown(idle_and_unattributed_never_fire, tear_down),
        cmocka_unit_test_teardown(a_notice_tells_what_was_measured, tear_down),
        cmocka_unit_test_teardown(mistakes_are_refused_with_their_fix, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
