/* SPDX-License-Identifier: GPL-2.0-only */
#include "base/escape.h"
#include "unit.h"

#define FORTY "0123456789012345678901234567890123456789"

static void check(void (*escape)(struct pl_buf *out, const char *text),
                  const char *const cases[][2], size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct pl_buf out = {0};

        escape(&out, cases[i][0]);
        assert_written(&out, cases[i][1]);
    }
}

static void terminal(void **state)
{
    static const char *const cases[][2] = {
        {"", ""},
        {"a b~\u00e9\u20ac\U0010ffff", "a b~\u00e9\u20ac\U0010ffff"},
        {"\033[2J\n\x1f\x7f", "\\x1b[2J\\x0a\\x1f\\x7f"},
        {"\xc2\x9b", "\\xc2\\x9b"},          /* CSI */
        {"\xe2\x80\xa8", "\\xe2\\x80\\xa8"}, /* a line separator */
        {"\xe2\x81\xa9", "\\xe2\\x81\\xa9"}, /* a change of direction */
        {"x\xe2\x82", "x\\xe2\\x82"},        /* cut, as the kernel cuts a long name */
        {"\xc3(\x80\xff", "\\xc3(\\x80\\xff"},
        {"\xc0\xaf\xe0\x80\xaf", "\\xc0\\xaf\\xe0\\x80\\xaf"}, /* overlong */
        {"\xed\xa0\x80", "\\xed\\xa0\\x80"},                   /* a surrogate */
        {"\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80"},          /* past U+10FFFF */
    };

    (void)state;
    check(pl_escape_terminal, cases, PL_COUNT(cases));
}

static void json(void **state)
{
    static const char *const cases[][2] = {
        {"", "\"\""},
        {"caf\u00e9", "\"caf\u00e9\""},
        {"a\"b\\c", "\"a\\\"b\\\\c\""},
        {"\n\033\xe2\x80\xa8", "\"\\u000a\\u001b\\u2028\""},
        {"\xff\xc3\"", "\"\\\\xff\\\\xc3\\\"\""},
    };

    (void)state;
    check(pl_escape_json, cases, PL_COUNT(cases));
}

static void csv(void **state)
{
    static const char *const cases[][2] = {
        {"", ""},
        {"a b=-\xff", "a b=-\xff"},
        {"a,b", "\"a,b\""},
        {"a\"b", "\"a\"\"b\""},
        {"a\nb", "\"a\nb\""},
        {"=1", "'=1"},
        {"+1", "'+1"},
        {"-bash", "'-bash"},
        {"@a", "'@a"},
        {"\ta", "'\ta"},
        {"\ra", "\"'\ra\""},
        {"=A(1,2)", "\"'=A(1,2)\""},
    };

    (void)state;
    check(pl_escape_csv, cases, PL_COUNT(cases));
}

static void series(void **state)
{
    struct pl_buf out = {0};

    (void)state;
    assert_false(pl_escape_series(&out, "AZaz09_-"));
    assert_written(&out, "AZaz09_-");
    assert_true(pl_escape_series(&out, "cpu/e=1,b/:u; \xff.x"));
    assert_written(&out, "cpu_e_1_b__u____x");
}

/* The hashes were computed in Python, from the definition of FNV-1a. */
static void a_changed_subject_ends_in_its_hash(void **state)
{
    static const char *const cases[][2] = {
        {"a_b", "a_b"},
        {"a.b", "a_b-108bf50c"},
        {"a b", "a_b-10a3f9f2"},
        {"", "-811c9dc5"},
        {"caf\u00e9", "caf__-a82b5049"},
        {FORTY, FORTY},
        {FORTY "a", FORTY "-ec51a01c"},
        {FORTY "b", FORTY "-ef51a4d5"},
    };

    (void)state;
    check(pl_escape_subject, cases, PL_COUNT(cases));
}

static void lua_fields(void **state)
{
    char *field = pl_escape_field("L1-dcache.loads:u");

    (void)state;
    assert_string_equal(field, "L1_dcache_loads_u");
    free(field);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(terminal),
        cmocka_unit_test(json),
        cmocka_unit_test(csv),
        cmocka_unit_test(series),
        cmocka_unit_test(a_changed_subject_ends_in_its_hash),
        cmocka_unit_test(lua_fields),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
