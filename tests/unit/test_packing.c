/* SPDX-License-Identifier: GPL-2.0-only */
#include "source/packing.h"
#include "unit.h"

enum {
    COUNTERS = 3
};

static struct pl_event items[PL_EVENT_MAX_LIST];
static struct pl_event_list events = {items, 0, 0};
static struct pl_plan plan;
static struct pl_error error;

static bool fits(void *context, const struct pl_plan *planned, const size_t *columns, size_t count)
{
    (void)context;
    (void)planned;
    (void)columns;
    return count <= COUNTERS;
}

static struct pl_event *add(uint64_t code, unsigned group)
{
    items[events.count] = (struct pl_event){.attr = {.type = PERF_TYPE_HARDWARE, .config = code},
                                            .class = PL_EVENT_HARDWARE,
                                            .group = group,
                                            .on_core = true};
    return &items[events.count++];
}

static int try_packing(unsigned core_kinds)
{
    pl_plan_clear(&plan);
    plan = (struct pl_plan){.events = &events, .core_kinds = core_kinds};
    plan.columns = calloc(PL_EVENT_MAX_LIST, sizeof(*plan.columns));
    assert_non_null(plan.columns);
    for (size_t i = 0; i < events.count; i++)
        plan.columns[i].origin = PL_FROM_GROUP;
    return pl_pack(&plan, fits, NULL, &error);
}

/* Each group's columns in braces. */
static void assert_packed(unsigned core_kinds, const char *expected)
{
    struct pl_buf out = {0};

    assert_int_equal(try_packing(core_kinds), 0);
    for (size_t g = 1; g < plan.group_count; g++) {
        for (size_t i = 0; i < plan.groups[g].count; i++)
            pl_buf_printf(&out, "%c%zu", i ? ' ' : '{', plan.groups[g].columns[i]);
        pl_buf_char(&out, '}');
    }
    assert_written(&out, expected);
}

static int forget(void **state)
{
    (void)state;
    pl_plan_clear(&plan);
    events.count = 0;
    return 0;
}

/* Each letter is an event, and a capital is a spare. Words of several letters are groups. */
static void write_events(const char *text)
{
    unsigned group = 1;

    forget(NULL);
    for (const char *at = text; *at; at++) {
        bool alone = (at == text || at[-1] == ' ') && (at[1] == ' ' || !at[1]);

        if (*at == ' ')
            group++;
        else
            add((unsigned)*at | 0x20, alone ? 0 : group)->spare = *at < 'a';
    }
}

static void groups_stay_whole_and_lone_events_fill_the_gaps(void **state)
{
    (void)state;
    write_events("a b cd ef");
    assert_packed(1, "{2 3 0}{4 5 1}");
    assert_int_equal(plan.split.count, 0);
    assert_int_equal(pl_plan_turns(&plan, 1), 2);
}

static void a_group_that_is_too_big_is_split(void **state)
{
    (void)state;
    write_events("ab cdef");
    assert_packed(1, "{0 1 2}{3 4 5}");
    assert_int_equal(plan.split.count, 1);
    assert_true(pl_ids_has(&plan.split, 2));
}

static void a_spare_takes_a_counter_only_in_another_group(void **state)
{
    (void)state;
    write_events("ab Ac");
    assert_packed(1, "{0 1 3}");
    assert_int_equal(plan.columns[2].origin, PL_FROM_TWIN);
    assert_int_equal(plan.columns[2].twin, 0);
    write_events("abc Ad");
    assert_packed(1, "{0 1 2}{3 4}");
    write_events("xy zAb a");
    assert_packed(1, "{0 1}{2 3 4}");
    assert_int_equal(pl_plan_group_of(&plan, 5), 2);
}

static void what_is_named_twice_is_counted_twice(void **state)
{
    (void)state;
    write_events("Ab a a");
    assert_packed(1, "{0 1 3}");
}

static void pinned_and_exclusive_events_keep_apart(void **state)
{
    (void)state;
    write_events("a b c d");
    items[1].attr.pinned = items[2].attr.exclusive = 1;
    assert_packed(1, "{1}{0 3}{2}");
    assert_int_equal(pl_plan_turns(&plan, 1), 1);
    assert_int_equal(pl_plan_turns(&plan, 2), 2);
    /* The others must leave room for a pinned one. */
    write_events("a b c d");
    items[3].attr.pinned = 1;
    assert_packed(1, "{3}{0 1}{2}");
}

static void a_group_is_divided_among_the_kinds_of_core(void **state)
{
    (void)state;
    write_events("abcd");
    items[0].cpus = items[2].cpus = (char *)"0-1";
    items[1].cpus = items[3].cpus = (char *)"2";
    assert_packed(2, "{0 2}{1 3}");
    assert_true(!plan.split.count && plan.groups[2].hybrid && pl_plan_group_on(&plan.groups[2], 2));
    assert_int_equal(pl_plan_most_turns(&plan), 1);
}

static void the_one_core_pmu_may_list_its_cpus(void **state)
{
    (void)state;
    write_events("ab");
    items[1].cpus = (char *)"0-3";
    assert_packed(1, "{0 1}");
    assert_false(plan.groups[1].hybrid);
}

static void boxes_do_not_count_as_turns(void **state)
{
    (void)state;
    for (unsigned i = 0; i < 200; i++) {
        struct pl_event *event = &items[events.count++];

        *event = (struct pl_event){.attr = {.type = 20 + i % 100, .config = i / 100},
                                   .class = PL_EVENT_UNCORE,
                                   .cpus = (char *)"0"};
    }
    assert_int_equal(try_packing(0), 0);
    assert_int_equal(plan.group_count, 101);
    assert_int_equal(pl_plan_most_turns(&plan), 1);
    forget(NULL);
    for (unsigned i = 0; i < 200; i++)
        add(i, 0);
    assert_int_equal(try_packing(1), -E2BIG);
    assert_has(error.text, "more than 63 turns");
}

static void any_list_is_counted_whole_in_groups_that_fit(void **state)
{
    uint64_t seed = 4;

    (void)state;
    for (int round = 0; round < 300; round++, forget(NULL)) {
        for (uint64_t left = 1 + random_below(&seed, 24); left; left--)
            add(random_below(&seed, 6), random_below(&seed, 8))->spare = random_below(&seed, 2);
        assert_int_equal(try_packing(1), 0);
        for (size_t g = 1; g < plan.group_count; g++)
            assert_in_range(plan.groups[g].count, 1, COUNTERS);
        for (size_t i = 0; i < events.count; i++) {
            size_t group = pl_plan_group_of(&plan, i);
            bool whole = items[i].group && !pl_ids_has(&plan.split, items[i].group);

            assert_int_not_equal(group, 0);
            if (plan.columns[i].origin == PL_FROM_TWIN)
                assert_true(pl_event_same(&items[i], &items[plan.columns[i].twin]));
            for (size_t j = 0; whole && j < i; j++)
                assert_true(items[j].group != items[i].group ||
                            pl_plan_group_of(&plan, j) == group);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(groups_stay_whole_and_lone_events_fill_the_gaps, forget),
        cmocka_unit_test_teardown(a_group_that_is_too_big_is_split, forget),
        cmocka_unit_test_teardown(a_spare_takes_a_counter_only_in_another_group, forget),
        cmocka_unit_test_teardown(what_is_named_twice_is_counted_twice, forget),
        cmocka_unit_test_teardown(pinned_and_exclusive_events_keep_apart, forget),
        cmocka_unit_test_teardown(a_group_is_divided_among_the_kinds_of_core, forget),
        cmocka_unit_test_teardown(the_one_core_pmu_may_list_its_cpus, forget),
        cmocka_unit_test_teardown(boxes_do_not_count_as_turns, forget),
        cmocka_unit_test_teardown(any_list_is_counted_whole_in_groups_that_fit, forget),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
