/* SPDX-License-Identifier: GPL-2.0-only */
#include "rows.h"
#include "rule/metric.h"

enum {
    CYCLES,
    INSTRUCTIONS,
    ENERGY,
    IPC,
    DOUBLE_IPC,
    ITSELF,
    COLUMNS
};

static struct pl_expr ratio = RATIO(1, PL_OP_INPUT);
static struct pl_input ipc_inputs[] = {{INSTRUCTIONS, INSTRUCTIONS}, {CYCLES, CYCLES}};

/* A script's function is here the number of the column that it doubles. */
static struct pl_schema schema = {
    .events = 3,
    .readings = 3,
    .count = COLUMNS,
    .columns = (struct pl_column[]){
        EVENT("cycles"),
        EVENT_AT("instructions", INSTRUCTIONS),
        COLUMN("energy", .scale = 0.5, .first = ENERGY, .parts = 1),
        COLUMN("ipc", .scale = 1, .expr = &ratio, .inputs = ipc_inputs, .input_count = 2),
        COLUMN("double-ipc", .function = IPC),
        COLUMN("itself", .function = ITSELF),
    }};
static struct pl_batch *batch;
static struct pl_view view;
static int calls;

static double call(void *script, int function, struct pl_view *of, size_t column)
{
    (void)script, (void)column;
    calls++;
    return 2 * pl_view_value(of, (size_t)function);
}

static int tear_down(void **state)
{
    pl_batch_free(batch);
    batch = NULL;
    schema.columns[CYCLES].countable = true;
    return drop_identities(state);
}

static void look(unsigned batch_flags, unsigned flags, struct pl_reading cycles,
                 struct pl_reading instructions)
{
    pl_batch_free(batch);
    batch = batch_over(3, 4, 5);
    batch->flags = batch_flags;
    batch->unix_offset_ns = PL_SECOND;
    struct pl_row *row = add_row(batch, process(10, "p"), flags);
    row->readings[CYCLES] = cycles;
    row->readings[INSTRUCTIONS] = instructions;
    row->readings[ENERGY] = exactly(5);
    schema.call = call;
    calls = 0;
    pl_view_init(&view, &schema, batch, row);
}

static void a_view_is_stamped_at_the_end_of_its_interval(void **state)
{
    (void)state;
    look(PL_LATE, PL_RAN | PL_EXIT, exactly(1), exactly(1));
    assert_int_equal(view.mono_ns, 6 * PL_MS);
    assert_int_equal(view.unix_ns, PL_SECOND + 6 * PL_MS);
    assert_int_equal(view.duration_ns, 2 * PL_MS);
    assert_int_equal(view.flags & PL_PUBLIC_FLAGS, PL_LATE | PL_EXIT);
    assert_int_equal(view.who->pid, 10);
    assert_number(pl_view_value(&view, ENERGY), 2.5);
}

static void each_event_is_scaled_by_its_own_times_and_unknown_is_not_zero(void **state)
{
    static const struct {
        unsigned batch_flags, flags;
        struct pl_reading cycles, instructions;
        double cycles_value, ipc, coverage;
    } cases[] = {
        {0, PL_RAN, {100, 80, 80}, {150, 80, 80}, 100, 1.5, 1},
        {0, PL_RAN, {100, 80, 20}, {100, 80, 40}, 400, 0.5, 0.25},
        {0, PL_RAN, {100, 80, 40}, {100, 80, 20}, 200, 2, 0.25},
        {0, PL_RAN, {0, 80, 0}, {150, 80, 80}, NAN, NAN, 0},
        {0, PL_RAN, {0, 80, 80}, {150, 80, 80}, 0, NAN, 1},
        /* It slept, unless records were lost. */
        {0, 0, {0, 0, 0}, {0, 0, 0}, 0, NAN, 1},
        {PL_LOST, 0, {0, 0, 0}, {0, 0, 0}, NAN, NAN, 0},
        {0, PL_LOST, {0, 0, 0}, {0, 0, 0}, NAN, NAN, 0},
        {PL_LOST, PL_RAN, {100, 80, 80}, {150, 80, 80}, 100, 1.5, 1},
    };

    (void)state;
    for (size_t i = 0; i < PL_COUNT(cases); i++) {
        look(cases[i].batch_flags, cases[i].flags, cases[i].cycles, cases[i].instructions);
        assert_number(pl_view_value(&view, CYCLES), cases[i].cycles_value);
        assert_number(pl_view_value(&view, IPC), cases[i].ipc);
        assert_number(view.coverage, cases[i].coverage);
    }
}

static void an_uncountable_event_does_not_lower_coverage(void **state)
{
    (void)state;
    schema.columns[CYCLES].countable = false;
    look(0, PL_RAN, (struct pl_reading){1, 80, 8}, exactly(5));
    assert_number(pl_view_value(&view, CYCLES), NAN);
    assert_number(pl_view_value(&view, INSTRUCTIONS), 5);
    assert_number(view.coverage, 1);
}

static void a_function_runs_once_and_only_when_asked(void **state)
{
    (void)state;
    look(0, PL_RAN, exactly(100), exactly(150));
    assert_int_equal(calls, 0);
    assert_number(pl_view_value(&view, DOUBLE_IPC), 3);
    pl_view_complete(&view);
    assert_int_equal(calls, 2);
    assert_number(view.values[DOUBLE_IPC], 3);
    assert_number(view.values[ITSELF], NAN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_view_is_stamped_at_the_end_of_its_interval, tear_down),
        cmocka_unit_test_teardown(each_event_is_scaled_by_its_own_times_and_unknown_is_not_zero,
                                  tear_down),
        cmocka_unit_test_teardown(an_uncountable_event_does_not_lower_coverage, tear_down),
        cmocka_unit_test_teardown(a_function_runs_once_and_only_when_asked, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
