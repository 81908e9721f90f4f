/* SPDX-License-Identifier: GPL-2.0-only */
#include "base/buf.h"
#include "unit.h"

static struct pl_buf out;

static void text_can_be_read_and_then_extended(void **state)
{
    (void)state;
    assert_string_equal(pl_buf_text(&out), "");
    pl_buf_str(&out, "a");
    assert_string_equal(pl_buf_text(&out), "a");
    pl_buf_add(&out, "bcX", 2);
    pl_buf_printf(&out, "%02d", 7);
    assert_string_equal(pl_buf_text(&out), "abc07");
    pl_buf_clear(&out);
    pl_buf_char(&out, 'z');
    assert_written(&out, "z");
}

/* Every length, so that some end exactly at the capacity. */
static void nothing_is_cut_as_it_grows(void **state)
{
    char expected[600] = "<";

    (void)state;
    for (size_t size = 1; size + 1 < sizeof(expected); size++) {
        expected[size] = (char)('a' + size % 26);
        pl_buf_char(&out, '<');
        pl_buf_printf(&out, "%s", expected + 1);
        assert_written(&out, expected);
        pl_buf_str(&out, expected);
        assert_written(&out, expected);
    }
}

static void a_failure_sticks_until_it_is_cleared(void **state)
{
    (void)state;
    out.failed = true;
    pl_buf_str(&out, "the rest");
    assert_null(pl_buf_text(&out));
    pl_buf_clear(&out);
    assert_written(&out, "");
}

static void integers_and_seconds(void **state)
{
    static const struct {
        uint64_t value;
        const char *integer, *seconds;
    } cases[] = {
        {0, "0", "0.000000"},
        {1000, "1000", "0.000001"},
        {1700000000050104000, "1700000000050104000", "1700000000.050104"},
        {UINT64_MAX, "18446744073709551615", "18446744073.709551"},
    };

    (void)state;
    for (size_t i = 0; i < PL_COUNT(cases); i++) {
        pl_buf_uint(&out, cases[i].value);
        assert_written(&out, cases[i].integer);
        pl_buf_seconds(&out, cases[i].value);
        assert_written(&out, cases[i].seconds);
    }
}

static void numbers(void **state)
{
    static const struct {
        double value;
        const char *text;
    } cases[] = {
        {0, "0"},
        {-0.0, "0"},
        {-42, "-42"},
        {0x1p63, "9223372036854775808"},
        {0.25, "0.25"},
        {0.1 + 0.2, "0.3"},
        {-1.05, "-1.05"},
        {0.001, "0.001"},
        {2.0 / 3, "0.666666667"},
        {0.9999999999, "1"},
        {1234567.5, "1234567.5"},
        {2.5e-10, "2.5e-10"},
        {1e20, "1e+20"},
    };

    (void)state;
    for (size_t i = 0; i < PL_COUNT(cases); i++) {
        pl_buf_number(&out, cases[i].value);
        assert_written(&out, cases[i].text);
    }
}

static void numbers_of_any_size_keep_six_digits(void **state)
{
    uint64_t seed = 1;

    (void)state;
    for (int round = 0; round < 5000; round++) {
        double value = ldexp(1 + (double)random_below(&seed, 1000000000), round % 160 - 100);
        char *end;

        pl_buf_number(&out, value);
        if (fabs(strtod(pl_buf_text(&out), &end) / value - 1) > 1e-6 || *end)
            fail_msg("%.17g became %s", value, out.data);
        pl_buf_free(&out);
    }
}

static void pushed_elements_are_zero_even_where_one_was_removed(void **state)
{
    size_t *items = NULL, count = 0;

    (void)state;
    for (size_t round = 0; round < 300; round++) {
        size_t *item = PL_PUSH(items, count);

        assert_non_null(item);
        assert_int_equal(*item, 0);
        *item = count;
        count -= round % 3 == 2;
    }
    assert_int_equal(count, 200);
    for (size_t i = 0; i < count; i++)
        assert_int_equal(items[i], i + 1);
    free(items);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_can_be_read_and_then_extended),
        cmocka_unit_test(nothing_is_cut_as_it_grows),
        cmocka_unit_test(a_failure_sticks_until_it_is_cleared),
        cmocka_unit_test(integers_and_seconds),
        cmocka_unit_test(numbers),
        cmocka_unit_test(numbers_of_any_size_keep_six_digits),
        cmocka_unit_test(pushed_elements_are_zero_even_where_one_was_removed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
