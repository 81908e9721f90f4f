/* SPDX-License-Identifier: GPL-2.0-only */
#include "base/units.h"
#include "unit.h"

static struct pl_error error;

static void durations(void **state)
{
    static const struct {
        const char *text;
        uint64_t ns;
    } cases[] = {
        {"250us", 250000},
        {"250\u00b5s", 250000},
        {"1ms", 1000000},
        {"1.5s", 1500000000},
        {"2m", 120000000000},
        {"1h", 3600000000000},
        {"7d", 604800000000000},
        {"7ns", 7},
        {".5ms", 500000},
        {"1e3us", 1000000},
        {"25E-2s", 250000000},
        {" 20 ms ", 20000000},
        {"0.29s", 290000000},
        {"1.001s", 1001000000},
        {"3650d", 315360000000000000},
    };

    (void)state;
    for (size_t i = 0; i < PL_COUNT(cases); i++) {
        uint64_t ns = 0;

        assert_int_equal(pl_parse_duration(cases[i].text, &ns, &error), 0);
        assert_int_equal(ns, cases[i].ns);
    }
}

static void bad_durations_say_what_to_write(void **state)
{
    static const char *const cases[][2] = {
        {"20", "has no unit; write \"20ms\" or \"20s\""},
        {"", "not a duration"},
        {"ms", "not a duration"},
        {".s", "not a duration"},
        {"-1s", "not a duration"},
        {"1,5s", "not a duration"},
        {"1sec", "not a duration"},
        {"1M", "not a duration"},
        {"1m30s", "not a duration"},
        {"infs", "not a duration"},
        {"0x10s", "not a duration"},
        {"1e999s", "not a duration"},
        {"3651d", "too long"},
        {"1e30s", "too long"},
    };

    (void)state;
    for (size_t i = 0; i < PL_COUNT(cases); i++) {
        uint64_t ns;

        assert_true(pl_parse_duration(cases[i][0], &ns, &error) < 0);
        assert_has(error.text, cases[i][1]);
    }
}

static void durations_print_in_their_largest_whole_unit(void **state)
{
    static const char *const texts[] = {"0s",  "1001ns", "100us", "1500ms",
                                        "90s", "2m",     "25h",   "7d"};

    (void)state;
    for (size_t i = 0; i < PL_COUNT(texts); i++) {
        uint64_t ns = 1;

        assert_int_equal(pl_parse_duration(texts[i], &ns, &error), 0);
        assert_string_equal(pl_format_duration(ns).text, texts[i]);
    }
}

static void quantities_are_in_powers_of_ten(void **state)
{
    static const struct {
        const char *text;
        double value;
        bool is_rate;
    } cases[] = {
        {"0", 0, false},     {"0.5", 0.5, false},   {"0.1", 0.1, false},      {"-3", -3, false},
        {"20k", 2e4, false}, {"20K", 2e4, false},   {"1.1M", 1.1e6, false},   {"2G", 2e9, false},
        {"3T", 3e12, false}, {"5M/s", 5e6, true},   {" 5 M / s ", 5e6, true}, {"7/ms", 7000, true},
        {"120/m", 2, true},  {"1e3/s", 1000, true},
    };

    (void)state;
    for (size_t i = 0; i < PL_COUNT(cases); i++) {
        struct pl_quantity quantity = {0};

        assert_int_equal(pl_parse_quantity(cases[i].text, &quantity, &error), 0);
        assert_number(quantity.value, cases[i].value);
        assert_int_equal(quantity.is_rate, cases[i].is_rate);
        assert_true(quantity.given);
    }
}

static void assert_no_quantity(const char *text)
{
    struct pl_quantity quantity;

    if (pl_parse_quantity(text, &quantity, &error) != -EINVAL)
        fail_msg("\"%s\" was taken", text);
    assert_has(error.text, "\"5M/s\"");
}

static void bad_quantities(void **state)
{
    static const char *const texts[] = {"",   "k",    "-",  "5m",  "5kk", "5Mi",
                                        "5/", "5/2s", "5s", "5,5", "nan"};

    (void)state;
    for (size_t i = 0; i < PL_COUNT(texts); i++)
        assert_no_quantity(texts[i]);
}

static void a_quantity_is_finite(void **state)
{
    (void)state;
    assert_no_quantity("1e300T");
    assert_no_quantity("-1e300/ns");
}

static void assert_ids(const struct pl_ids *ids, const char *expected)
{
    struct pl_buf text = {0};

    for (size_t i = 0; i < ids->count; i++)
        pl_buf_printf(&text, "%s%u", i ? " " : "", ids->items[i]);
    assert_written(&text, expected);
}

static void ids_are_distinct_and_rising(void **state)
{
    static const unsigned added[] = {7, 3, 4294967295, 3, 0, 5};
    struct pl_ids ids = {0};

    (void)state;
    assert_false(pl_ids_has(&ids, 0));
    for (size_t i = 0; i < PL_COUNT(added); i++)
        assert_int_equal(pl_ids_add(&ids, added[i]), 0);
    assert_ids(&ids, "0 3 5 7 4294967295");
    pl_ids_remove(&ids, 4);
    pl_ids_remove(&ids, 3);
    pl_ids_remove(&ids, 4294967295);
    assert_ids(&ids, "0 5 7");
    assert_true(pl_ids_has(&ids, 7));
    assert_false(pl_ids_has(&ids, 3));
    pl_ids_clear(&ids);
}

static void cpu_lists(void **state)
{
    static const char *const good[][2] = {
        {"0-3,8", "0 1 2 3 8"}, {"8, 2 - 3,3", "2 3 8"}, {"5-5", "5"}, {"8191", "8191"}};
    static const char *const bad[] = {"",   "1,",  ",1",  "3-1",  "1-",
                                      "-1", "1 2", "all", "8192", "0-99999999999999999999"};
    struct pl_ids cpus = {0};

    (void)state;
    for (size_t i = 0; i < PL_COUNT(good); i++) {
        assert_int_equal(pl_parse_cpus(good[i][0], &cpus, &error), 0);
        assert_ids(&cpus, good[i][1]);
        pl_ids_clear(&cpus);
    }
    for (size_t i = 0; i < PL_COUNT(bad); i++) {
        assert_int_equal(pl_parse_cpus(bad[i], &cpus, &error), -EINVAL);
        assert_has(error.text, "\"0-3,8\"");
        pl_ids_clear(&cpus);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations),
        cmocka_unit_test(bad_durations_say_what_to_write),
        cmocka_unit_test(durations_print_in_their_largest_whole_unit),
        cmocka_unit_test(quantities_are_in_powers_of_ten),
        cmocka_unit_test(bad_quantities),
        cmocka_unit_test(a_quantity_is_finite),
        cmocka_unit_test(ids_are_distinct_and_rising),
        cmocka_unit_test(cpu_lists),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
