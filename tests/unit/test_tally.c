/* SPDX-License-Identifier: GPL-2.0-only */
#include "rows.h"
#include "source/tally.h"

static struct pl_tally tally = {.events = 1};
static struct pl_takings scripted;

/* Stands in for the library's, which the linker then leaves out. */
bool pl_taps_read(const struct pl_taps *taps, struct pl_reading *readings, uint64_t *ran_ns)
{
    (void)taps;
    pl_readings_add(readings, scripted.readings, 1);
    *ran_ns += scripted.ran_ns;
    return scripted.complete;
}

static int tear_down(void **state)
{
    pl_tally_clear(&tally);
    tally = (struct pl_tally){.events = 1};
    return drop_identities(state);
}

static void script(uint64_t count, uint64_t enabled, uint64_t running)
{
    scripted =
        (struct pl_takings){enabled, .complete = true, .readings = {{count, enabled, running}}};
}

/* One interval, in the engine's order. Gives what went to the row named unattributed. */
static struct pl_reading interval(struct pl_reading wide, struct pl_reading narrow)
{
    struct pl_takings takings;

    script(wide.count, wide.enabled, wide.running);
    pl_tally_cover(&tally, NULL);
    script(narrow.count, narrow.enabled, narrow.running);
    pl_tally_read(&tally, NULL, &takings);
    pl_tally_add(&tally, process(10, "p"), &takings, 0);
    pl_tally_explain(&tally, &takings);
    pl_tally_settle(&tally, special(PL_KEY_UNATTRIBUTED));

    struct pl_batch *batch = pl_tally_take(&tally);
    const struct pl_row *row = pl_batch_find(batch, PL_KEY_UNATTRIBUTED);
    struct pl_reading surplus = row ? row->readings[0] : (struct pl_reading){0};
    assert_reading(row_of(batch, 10)->readings[0], narrow.count, narrow.enabled, narrow.running);
    assert_int_equal(row != NULL, surplus.count || surplus.enabled);
    pl_batch_free(batch);
    return surplus;
}

static void check(const struct pl_reading steps[][3], size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct pl_reading surplus = interval(steps[i][0], steps[i][1]);

        assert_reading(surplus, steps[i][2].count, steps[i][2].enabled, steps[i][2].running);
    }
}

static void what_no_row_explains_is_unattributed_once(void **state)
{
    static const struct pl_reading steps[][3] = {
        /* wide, narrow, unattributed */
        {{10, 100, 100}, {7, 60, 60}, {3, 40, 40}},
        {{10, 100, 100}, {10, 100, 100}, {0, 0, 0}},
        {{10, 100, 100}, {10, 90, 90}, {0, 10, 10}},
    };

    (void)state;
    check(steps, PL_COUNT(steps));
}

/* The narrow taps are read later, so they may be ahead. */
static void a_deficit_is_carried_forward(void **state)
{
    static const struct pl_reading steps[][3] = {
        {{10, 100, 100}, {12, 110, 110}, {0, 0, 0}},
        {{10, 100, 100}, {8, 90, 90}, {0, 0, 0}},
        {{10, 100, 100}, {9, 95, 95}, {1, 5, 5}},
    };

    (void)state;
    check(steps, PL_COUNT(steps));
}

static void a_multiplexed_surplus_is_unknown_and_forgotten(void **state)
{
    static const struct pl_reading steps[][3] = {
        {{50, 100, 50}, {7, 60, 60}, {0, 40, 0}},
        {{50, 100, 100}, {70, 60, 30}, {0, 40, 0}},
        {{10, 100, 100}, {7, 60, 60}, {3, 40, 40}},
    };

    (void)state;
    check(steps, PL_COUNT(steps));
}

static void a_row_says_whether_it_ran_and_was_read(void **state)
{
    static const struct {
        uint64_t count, time;
        bool complete;
        unsigned flags;
    } cases[] = {
        {0, 0, true, 0}, {0, 5, true, PL_RAN}, {5, 0, true, PL_RAN}, {0, 0, false, PL_LATE}};
    struct pl_takings takings;

    (void)state;
    for (int i = 0; i < (int)PL_COUNT(cases); i++) {
        script(cases[i].count, cases[i].time, cases[i].time);
        scripted.complete = cases[i].complete;
        pl_tally_read(&tally, NULL, &takings);
        pl_tally_add(&tally, process(10 + i, "p"), &takings, 0);
        assert_int_equal(row_of(tally.batch, 10 + i)->flags, cases[i].flags);
    }
}

static void taking_starts_a_new_batch(void **state)
{
    struct pl_takings takings = {.ran = true, .complete = true, .readings = {{1, 2, 2}}};
    struct pl_identity *who = process(10, "p");

    (void)state;
    pl_tally_add(&tally, who, &takings, PL_LOST);
    pl_tally_add(&tally, who, &takings, 0);
    pl_tally_add(&tally, who, NULL, PL_EXIT);
    tally.flags = PL_PARTIAL;
    struct pl_batch *first = pl_tally_take(&tally), *second = pl_tally_take(&tally);
    assert_int_equal(first->flags, PL_PARTIAL);
    assert_int_equal(row_of(first, 10)->flags, PL_RAN | PL_LOST | PL_EXIT);
    assert_reading(row_of(first, 10)->readings[0], 2, 4, 4);
    assert_int_equal(second->flags, 0);
    assert_int_equal(second->count, 0);
    pl_batch_free(first);
    pl_batch_free(second);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(what_no_row_explains_is_unattributed_once, tear_down),
        cmocka_unit_test_teardown(a_deficit_is_carried_forward, tear_down),
        cmocka_unit_test_teardown(a_multiplexed_surplus_is_unknown_and_forgotten, tear_down),
        cmocka_unit_test_teardown(a_row_says_whether_it_ran_and_was_read, tear_down),
        cmocka_unit_test_teardown(taking_starts_a_new_batch, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
