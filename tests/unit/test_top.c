/* SPDX-License-Identifier: GPL-2.0-only */
/* The model of `pmulua top`, its order and its text, on scripted batches of 1 ms. */
#include <locale.h>
#include <wchar.h>

#include "../../cli/top_list.h"
#include "../../cli/top_text.h"
#include "rows.h"

enum {
    CPU,
    IPC,
    MISS,
    RATE,
    EVENTS = 3
};

static struct pl_expr quotient = RATIO(1, PL_OP_INPUT);
static struct pl_input inputs[] = {{1, 1}, {2, 2}};
static struct pl_column columns[] = {
    EVENT_AT("task-clock", 0), EVENT_AT("instructions", 1), EVENT_AT("cycles", 2),
    COLUMN("ipc", .scale = 1, .expr = &quotient, .inputs = inputs, .input_count = 2)};
static const struct pl_schema schema = SCHEMA(columns, EVENTS);
static struct top_model model;
static struct pl_batch *batch;

static int set_up(void **state)
{
    (void)state;
    model = (struct top_model){&schema,
                               {{TOP_CPU, 0}, {TOP_METRIC, 3}, {TOP_SHARE, 3}, {TOP_COUNT, 1}},
                               .column_count = 4};
    batch = batch_over(EVENTS, 0, 0);
    return 0;
}

static int tear_down(void **state)
{
    pl_batch_free(batch);
    top_model_clear(&model);
    return drop_identities(state);
}

static struct pl_row *ran(struct pl_identity *who, uint64_t us, uint64_t instructions,
                          uint64_t cycles)
{
    struct pl_row *row = add_row(batch, who, PL_RAN);

    row->readings[0] = exactly(us * PL_US);
    row->readings[1] = exactly(instructions);
    row->readings[2] = exactly(cycles);
    return row;
}

static void take(void)
{
    uint64_t next = batch->last_slot + 1;

    top_model_take(&model, batch);
    pl_batch_free(batch);
    batch = batch_over(EVENTS, next, next);
}

static const struct top_row *find(uint64_t key)
{
    const struct top_row *row = pl_map_find_id(&model.rows, key);

    assert_non_null(row);
    return row;
}

#define NOW(row) ((row)->spans[TOP_NOW])
#define TOTAL(row) ((row)->spans[TOP_TOTAL])

static void ratios_come_from_counts_and_are_never_averaged(void **state)
{
    struct pl_identity *a = process(10, "a");

    (void)state;
    ran(a, 250, 300, 100);
    ran(process(11, "b"), 250, 200, 400);
    ran(special(PL_KEY_IDLE), 1500, 7, 7000);
    take();
    assert_number(NOW(find(10)).values[CPU], 25);
    assert_number(NOW(find(10)).values[IPC], 3);
    assert_number(NOW(find(10)).values[RATE], 300000);
    assert_number(NOW(find(11)).values[MISS], 50);
    assert_number(NOW(model.all).values[CPU], 50);
    assert_number(NOW(model.all).values[IPC], 1);
    assert_number(model.idle, 0.75);
    assert_int_equal(pl_map_count(&model.rows), 2);

    ran(a, 750, 300, 700);
    take();
    assert_number(TOTAL(find(10)).values[CPU], 0.001);
    assert_number(TOTAL(find(10)).values[IPC], 0.75);
    assert_number(TOTAL(find(10)).values[RATE], 600);
    assert_number(TOTAL(model.all).values[RATE], 800);
    assert_false(model.estimated);
}

static void unknown_zero_and_estimates_are_told_apart(void **state)
{
    struct pl_identity *sleeper = process(10, "sleeper");

    (void)state;
    add_row(batch, sleeper, 0);
    ran(process(11, "no turn"), 100, 0, 0)->readings[1].running = 0;
    ran(process(12, "one turn"), 100, 100, 200)->readings[1].running = PL_MS / 4;
    ran(process(13, "backlog"), 9000, 9, 9)->flags |= PL_LATE | PL_BACKLOG;
    take();
    assert_number(NOW(find(10)).values[RATE], 0);
    assert_number(NOW(find(10)).values[IPC], TOP_UNDEFINED);
    assert_number(NOW(find(11)).values[RATE], NAN);
    assert_number(NOW(find(11)).values[IPC], NAN);
    assert_number(NOW(find(12)).values[RATE], 400000);
    assert_number(NOW(find(12)).coverage, 0.25);
    assert_true(model.estimated);
    assert_number(NOW(find(13)).values[CPU], NAN);
    assert_number(TOTAL(find(13)).values[RATE], 9);
    assert_number(NOW(model.all).values[CPU], NAN);

    add_row(batch, sleeper, 0);
    batch->flags = PL_LOST;
    take();
    assert_number(NOW(find(10)).values[CPU], NAN);
    assert_number(model.idle, NAN);
    ran(sleeper, 1, 1, 1);
    take();
    assert_int_equal(model.lost, 1);
    assert_string_equal(top_flag_text(NOW(find(10)).flags), "");
    assert_string_equal(top_flag_text(TOTAL(find(10)).flags), "lost");
    assert_number(top_row_past(&model, find(10), CPU, 1), NAN);
}

static void history_has_a_cell_for_each_interval(void **state)
{
    struct pl_identity *a = process(10, "a");
    struct top_model frozen;

    (void)state;
    for (uint64_t i = 1; i <= 100; i++) {
        ran(a, i * 10, 0, 0);
        take();
    }
    assert_int_equal(top_model_copy(&frozen, &model), 0);
    pl_batch_free(batch);
    batch = batch_over(EVENTS, 100, 102);
    ran(a, 1500, 0, 0);
    ran(process(11, "new"), 300, 0, 0);
    take();
    for (size_t age = 0; age < TOP_HISTORY; age++) {
        assert_number(top_row_past(&model, find(10), CPU, age), age < 3 ? 50 : 103.0 - (double)age);
        assert_number(top_row_past(&model, find(11), CPU, age), age < 3 ? 10 : TOP_UNDEFINED);
        assert_number(top_row_past(&frozen, pl_map_find_id(&frozen.rows, 10), CPU, age),
                      100.0 - (double)age);
    }
    assert_number(top_row_past(&model, find(10), CPU, TOP_HISTORY), TOP_UNDEFINED);
    assert_number(top_peak(&model, (const struct top_row *[]){find(11), find(10)}, 2, CPU, 3), 50);
    top_model_clear(&frozen);
}

static void churn_takes_bounded_room_and_loses_no_count(void **state)
{
    const uint64_t each = 2 * TOP_MOST_FLEETING;

    (void)state;
    for (uint64_t round = 1, key = 10; round <= 3; round++) {
        for (uint64_t i = 0; i < each; i++) {
            struct pl_identity *who = pl_identity_new(key++, 7, -1, -1, "short");

            ran(who, 0, 1, 1)->flags |= PL_EXIT | PL_GONE;
            pl_identity_drop(who);
        }
        take();
        assert_int_equal(pl_map_count(&model.rows), TOP_MOST_FLEETING + 1);
        assert_number(TOTAL(find(PL_KEY_OTHER)).values[RATE], (double)(round * TOP_MOST_FLEETING));
        assert_number(TOTAL(model.all).values[RATE], (double)(round * each));
    }
    take();
    assert_int_equal(pl_map_count(&model.rows), 1);
}

static void assert_order(struct top_choice choice, const char *expected)
{
    struct pl_buf names = {0};
    struct top_list list;

    assert_int_equal(top_list_make(&list, &model, &choice), 0);
    for (size_t i = 0; i < list.count; i++)
        pl_buf_printf(&names, "%s ", list.rows[i]->who->name);
    free(list.rows);
    assert_written(&names, expected);
}

static void rows_are_sorted_and_filtered(void **state)
{
    (void)state;
    add_row(batch, process(10, "sleeper"), 0);
    ran(process(110, "Web"), 300, 1, 2);
    ran(process(12, "db"), 100, 2, 1);
    ran(process(13, "unknown"), 200, 0, 0)->readings[1].running = 0;
    take();
    assert_order((struct top_choice){CPU}, "Web unknown db sleeper ");
    assert_order((struct top_choice){CPU, .reversed = true}, "sleeper db unknown Web ");
    assert_order((struct top_choice){IPC}, "db Web unknown sleeper ");
    assert_order((struct top_choice){IPC, .reversed = true}, "Web db unknown sleeper ");
    assert_order((struct top_choice){TOP_BY_NAME}, "db sleeper unknown Web ");
    assert_order((struct top_choice){TOP_BY_ID, .reversed = true}, "Web unknown db sleeper ");
    assert_order((struct top_choice){CPU, .active_only = true}, "Web unknown db ");
    assert_order((struct top_choice){CPU, .filter = "wE"}, "Web ");
    assert_order((struct top_choice){CPU, .filter = "10"}, "sleeper ");
}

static void values_fit_their_columns_and_only_zero_is_zero(void **state)
{
    static const struct {
        double value;
        enum top_kind kind;
        enum top_span span;
        const char *text;
    } cases[] = {
        {NAN, TOP_COUNT, TOP_NOW, "?"},
        {TOP_UNDEFINED, TOP_METRIC, TOP_NOW, "-"},
        {0, TOP_CPU, TOP_NOW, "0"},
        {0.01, TOP_CPU, TOP_NOW, "<0.1"},
        {0.2, TOP_COUNT, TOP_NOW, "0.2"},
        {5.001, TOP_COUNT, TOP_NOW, "5"},
        {9999, TOP_COUNT, TOP_NOW, "9999"},
        {12345, TOP_COUNT, TOP_NOW, "12.3k"},
        {999600, TOP_COUNT, TOP_NOW, "1.00M"},
        {1234567, TOP_COUNT, TOP_TOTAL, "1234567"},
        {1.234, TOP_METRIC, TOP_NOW, "1.23"},
        {25600, TOP_CPU, TOP_NOW, "25600"},
    };

    (void)state;
    for (size_t i = 0; i < PL_COUNT(cases); i++)
        assert_string_equal(top_value_text(cases[i].value, cases[i].kind, cases[i].span).text,
                            cases[i].text);
    for (int i = 0; i < 100000; i++) {
        enum top_kind kind = (enum top_kind)(i % (TOP_SHARE + 1));
        enum top_span span = (enum top_span)(i / 5 % 2);
        double value = pow(10, -12 + 32.0 * i / 100000) * (kind == TOP_METRIC && i % 3 ? -1 : 1);
        struct top_text out = top_value_text(value, kind, span);

        if ((int)strlen(out.text) > top_value_width(kind, span) || !strpbrk(out.text, "123456789"))
            fail_msg("%g of kind %d is %s", value, kind, out.text);
    }
}

static void any_name_is_printable_and_keeps_to_its_cells(void **state)
{
    static const char *const pieces[] = {
        "a", "é", "漢", "😀", "\x1b", "\n", "\xff", "\xe6", "\xc2\x9b", "\xe2\x80\x8b", "\xcc\x81"};
    struct pl_buf name = {0}, out = {0};
    uint64_t seed = 1;

    (void)state;
    assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
    assert_int_equal(top_fit(&out, "/a/漢字", 5, true, true), 5);
    assert_written(&out, "…漢字");
    assert_int_equal(top_fit(&out, "漢字漢字", 6, false, true), 5);
    assert_written(&out, "漢字…");
    for (int i = 0; i < 5000; i++) {
        int width = (int)random_below(&seed, 30);
        bool utf8 = random_below(&seed, 2);
        wchar_t wide[64];

        for (uint64_t n = random_below(&seed, 10); n > 0; n--)
            pl_buf_str(&name, pieces[random_below(&seed, PL_COUNT(pieces))]);
        int used = top_fit(&out, pl_buf_text(&name), width, random_below(&seed, 2), utf8);
        size_t count = mbstowcs(wide, pl_buf_text(&out), PL_COUNT(wide));
        assert_in_range(count, 0, used);
        assert_in_range(used, 0, width);
        assert_int_equal(wcswidth(wide, count), used);
        assert_true(utf8 || count == out.size);
        pl_buf_free(&name);
        pl_buf_free(&out);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(ratios_come_from_counts_and_are_never_averaged),
        TEST(unknown_zero_and_estimates_are_told_apart),
        TEST(history_has_a_cell_for_each_interval),
        TEST(churn_takes_bounded_room_and_loses_no_count),
        TEST(rows_are_sorted_and_filtered),
        cmocka_unit_test(values_fit_their_columns_and_only_zero_is_zero),
        cmocka_unit_test(any_name_is_printable_and_keeps_to_its_cells),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
