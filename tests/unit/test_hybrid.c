/* SPDX-License-Identifier: GPL-2.0-only */
#include "source/hybrid.h"
#include "unit.h"

/* Two groups take turns on the big cores, and one has the small cores to itself. */
enum {
    BIG_A = 1,
    BIG_B,
    SMALL,
    GROUPS
};

static struct pl_plan plan = {
    .core_kinds = 2,
    .group_count = GROUPS,
    .groups = {[BIG_A] = {.pmu = BIG_A, .hybrid = true},
               [BIG_B] = {.pmu = BIG_A, .hybrid = true},
               [SMALL] = {.pmu = SMALL, .hybrid = true}},
};
static struct pl_turn turns[GROUPS];
static int64_t balance;

/* Takes and checks microseconds. */
static void share(uint64_t ran, const uint64_t running[3], const uint64_t enabled[3])
{
    turns[0] = (struct pl_turn){ran * PL_US, ran * PL_US, true};
    for (size_t g = 1; g < GROUPS; g++)
        turns[g] = (struct pl_turn){ran * PL_US, running[g - 1] * PL_US, true};
    pl_hybrid_share(&plan, turns, &balance);
    for (size_t g = 1; g < plan.group_count; g++) {
        assert_int_equal(turns[g].enabled, enabled[g - 1] * PL_US);
        assert_int_equal(turns[g].running, running[g - 1] * PL_US);
    }
}

#define TIMES(...) ((const uint64_t[]){__VA_ARGS__})

static int reset(void **state)
{
    (void)state;
    balance = 0;
    plan.group_count = GROUPS;
    plan.groups[BIG_B].pinned = false;
    return 0;
}

static void a_group_is_scaled_only_for_the_turns_on_its_own_kind(void **state)
{
    (void)state;
    share(1000, TIMES(300, 400, 300), TIMES(700, 700, 300));
    share(1000, TIMES(0, 0, 1000), TIMES(0, 0, 1000));
    share(1000, TIMES(1000, 0, 0), TIMES(1000, 1000, 0));
}

static void a_pinned_group_runs_beside_the_others(void **state)
{
    (void)state;
    plan.groups[BIG_B].pinned = true;
    share(1000, TIMES(700, 700, 300), TIMES(700, 700, 300));
}

static void time_that_went_to_another_user_is_shared_out(void **state)
{
    (void)state;
    share(1000, TIMES(125, 125, 250), TIMES(500, 500, 500));
    share(1000, TIMES(0, 0, 0), TIMES(1000, 1000, 1000));
}

static void a_kind_without_a_group_explains_the_rest(void **state)
{
    (void)state;
    plan.group_count = SMALL;
    share(1000, TIMES(100, 100, 0), TIMES(200, 200, 0));
}

static void reading_the_groups_in_turn_is_not_multiplexing(void **state)
{
    (void)state;
    share(1000, TIMES(0, 0, 4000), TIMES(0, 0, 4000));
    share(4000, TIMES(0, 0, 1000), TIMES(0, 0, 1000));
    share(1000, TIMES(0, 0, 995), TIMES(0, 0, 995));
}

static void a_group_that_could_not_be_read_stays_unknown(void **state)
{
    struct pl_turn unread[GROUPS] = {
        {PL_MS, PL_MS, true}, {PL_MS, 0, true}, {PL_MS, 0, false}, {PL_MS, PL_MS, true}};

    (void)state;
    pl_hybrid_share(&plan, unread, &balance);
    assert_int_equal(unread[BIG_A].enabled, 0);
    assert_int_equal(unread[BIG_B].enabled, PL_MS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_group_is_scaled_only_for_the_turns_on_its_own_kind, reset),
        cmocka_unit_test_setup(a_pinned_group_runs_beside_the_others, reset),
        cmocka_unit_test_setup(time_that_went_to_another_user_is_shared_out, reset),
        cmocka_unit_test_setup(a_kind_without_a_group_explains_the_rest, reset),
        cmocka_unit_test_setup(reading_the_groups_in_turn_is_not_multiplexing, reset),
        cmocka_unit_test_setup(a_group_that_could_not_be_read_stays_unknown, reset),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
