/* SPDX-License-Identifier: GPL-2.0-only */
/* Two groups, of which the first is always counted. */
#include "source/starvation.h"
#include "unit.h"

static struct pl_event_list events = {
    (struct pl_event[]){{.name = (char *)"fed"}, {.name = (char *)"hungry"}}, .count = 2};
static const struct pl_plan plan = {
    .events = &events,
    .groups = {{0}, {(size_t[]){0}, .count = 1}, {(size_t[]){1}, .count = 1}},
    .group_count = 3,
};
static struct pl_starvation starvation;
static struct pl_reading totals[2];
static uint64_t now;
static int warnings;

static void hear(void *context, enum pmulua_level level, const char *text)
{
    (void)context;
    assert_int_equal(level, PMULUA_WARNING);
    assert_has(text, "for \"hungry\", so");
    warnings++;
}

static const struct pl_log log_ = {hear, NULL};

static int set_up(void **state)
{
    (void)state;
    starvation = (struct pl_starvation){0};
    memset(totals, 0, sizeof(totals));
    now = PL_SECOND;
    warnings = 0;
    return 0;
}

/* So many intervals of 10 ms, with these times in each. */
static void pass(int intervals, uint64_t enabled_ms, uint64_t running_ms)
{
    struct pl_reading step[] = {{0, enabled_ms * PL_MS, enabled_ms * PL_MS},
                                {0, enabled_ms * PL_MS, running_ms * PL_MS}};

    while (intervals--) {
        pl_readings_add(totals, step, 2);
        pl_starvation_check(&starvation, &plan, totals, now += 10 * PL_MS, "w", &log_);
    }
}

static void a_second_without_a_turn_is_told_once(void **state)
{
    (void)state;
    pass(50, 10, 5);
    pass(99, 10, 0);
    assert_int_equal(warnings, 0);
    pass(1, 10, 0);
    assert_int_equal(warnings, 1);
    pass(500, 10, 0);
    pl_starvation_finish(&starvation, &plan, "w", &log_);
    assert_int_equal(warnings, 1);
}

static void neither_sleep_nor_many_cpus_are_starvation(void **state)
{
    (void)state;
    pass(5, 2560, 0);
    pass(1, 10, 5);
    pass(500, 0, 0);
    pass(1, 10, 0);
    pl_starvation_finish(&starvation, &plan, "w", &log_);
    assert_int_equal(warnings, 0);
}

static void a_short_run_without_a_turn_is_told_at_its_end(void **state)
{
    (void)state;
    pass(1, 0, 0);
    pl_starvation_finish(&starvation, &plan, "w", &log_);
    pass(1, 3, 0);
    assert_int_equal(warnings, 0);
    pl_starvation_finish(&starvation, &plan, "w", &log_);
    assert_int_equal(warnings, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_second_without_a_turn_is_told_once, set_up),
        cmocka_unit_test_setup(neither_sleep_nor_many_cpus_are_starvation, set_up),
        cmocka_unit_test_setup(a_short_run_without_a_turn_is_told_at_its_end, set_up),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
