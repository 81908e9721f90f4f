/* SPDX-License-Identifier: GPL-2.0-only */
#include "output/spool.h"
#include "unit.h"

static void add(struct pl_spool *spool, const char *text)
{
    pl_spool_add(spool, text, strlen(text));
}

static void assert_sends(struct pl_spool *spool, uint64_t second, const char *expected)
{
    struct pl_buf sent = {0};
    size_t size;

    for (const char *text; (text = pl_spool_peek(spool, &size));) {
        pl_buf_add(&sent, text, size);
        pl_spool_advance(spool, size, second * PL_SECOND);
    }
    assert_written(&sent, expected);
}

static void the_last_two_minutes_are_sent_again_however_long_the_break(void **state)
{
    struct pl_spool spool = {0};

    (void)state;
    add(&spool, "a\n");
    assert_sends(&spool, 1, "a\n");
    add(&spool, "b\n");
    assert_sends(&spool, 100, "b\n");
    add(&spool, "c\n");
    assert_sends(&spool, 130, "c\n");
    pl_spool_rewind(&spool, 140 * PL_SECOND);
    add(&spool, "d\n");
    assert_sends(&spool, 9000, "b\nc\nd\n");
    pl_spool_clear(&spool);
    assert_int_equal(spool.dropped, 0);
    assert_int_equal(spool.size, 0);
}

static void what_was_sent_just_before_a_break_counts_as_lost(void **state)
{
    struct pl_spool spool = {0};

    (void)state;
    add(&spool, "a\n");
    assert_sends(&spool, 1, "a\n");
    add(&spool, "b\nc\n");
    assert_sends(&spool, 10, "b\nc\n");
    pl_spool_rewind(&spool, 11 * PL_SECOND);
    add(&spool, "d\n");
    pl_spool_clear(&spool);
    assert_int_equal(spool.dropped, 3);
}

static void an_overflow_cuts_no_line_that_is_half_sent(void **state)
{
    static char line[1 << 20];
    struct pl_spool spool = {0};
    size_t size = 0;

    (void)state;
    add(&spool, "first\n");
    pl_spool_advance(&spool, 2, PL_SECOND);
    line[sizeof(line) - 1] = '\n';
    for (int i = 0; i < 20; i++)
        pl_spool_add(&spool, line, sizeof(line));
    assert_true(spool.size <= PL_SPOOL_BYTES);
    assert_int_equal(spool.dropped, 5);
    assert_memory_equal(pl_spool_peek(&spool, &size), "rst\n", 4);
    pl_spool_rewind(&spool, PL_SECOND);
    assert_memory_equal(pl_spool_peek(&spool, &size), "first\n", 6);
    pl_spool_clear(&spool);
    assert_int_equal(spool.dropped, 21);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_last_two_minutes_are_sent_again_however_long_the_break),
        cmocka_unit_test(what_was_sent_just_before_a_break_counts_as_lost),
        cmocka_unit_test(an_overflow_cuts_no_line_that_is_half_sent),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
