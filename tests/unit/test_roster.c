/* SPDX-License-Identifier: GPL-2.0-only */
#include "rows.h"
#include "rule/roster.h"

static struct pl_map roster;

static int tear_down(void **state)
{
    pl_roster_clear(&roster);
    return drop_identities(state);
}

/* Fills a batch that has one row, or none, and checks the names that it then has. */
static void step(struct pl_identity *who, unsigned flags, const char *expected)
{
    struct pl_batch *batch = batch_over(1, 0, 0);
    struct pl_buf names = {0};

    if (who)
        add_row(batch, who, flags)->readings[0] = exactly(7);
    pl_roster_fill(&roster, batch);
    for (size_t i = 0; i < batch->count; i++) {
        const struct pl_row *row = pl_batch_at(batch, i);

        pl_buf_printf(&names, "%s%s", i ? " " : "", row->who->name);
        assert_int_equal(row->flags, row->who == who ? flags : 0);
        assert_number(pl_reading_estimate(row->readings), row->who == who ? 7 : 0);
    }
    pl_batch_free(batch);
    assert_written(&names, expected);
}

static void the_living_get_zeros_until_their_last_row(void **state)
{
    (void)state;
    step(NULL, 0, "");
    step(process(10, "a"), PL_RAN, "a");
    step(process(20, "b"), 0, "b a");
    step(NULL, 0, "a b");
    step(process(10, "a"), PL_EXIT | PL_GONE, "a b");
    step(NULL, 0, "b");
    step(process(20, "b"), PL_GONE, "b");
    step(NULL, 0, "");
}

static void zeros_carry_the_newest_name(void **state)
{
    (void)state;
    step(process(10, "sh"), PL_RAN, "sh");
    step(process(10, "db"), PL_RAN, "db");
    step(NULL, 0, "db");
}

static void short_lives_and_unattributed_counts_leave_no_trace(void **state)
{
    (void)state;
    step(process(10, "a"), PL_RAN | PL_EXIT | PL_GONE, "a");
    step(special(PL_KEY_UNATTRIBUTED), PL_RAN, "unattributed");
    step(NULL, 0, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(the_living_get_zeros_until_their_last_row, tear_down),
        cmocka_unit_test_teardown(zeros_carry_the_newest_name, tear_down),
        cmocka_unit_test_teardown(short_lives_and_unattributed_counts_leave_no_trace, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
