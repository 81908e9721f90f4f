/* SPDX-License-Identifier: GPL-2.0-only */
/* Matching CPU ids against the patterns of the vendors' tables. */
#include <regex.h>

#include "event/shelf.h"
#include "unit.h"

static void a_stepping_is_needed_only_if_the_pattern_has_one(void **state)
{
    (void)state;
    assert_true(pl_vendor_cpu_matches("GenuineIntel-6-(97|9A)", "GenuineIntel-6-9A-3"));
    assert_true(pl_vendor_cpu_matches("GenuineIntel-6-(97|9A)", "GenuineIntel-6-9A"));
    assert_false(pl_vendor_cpu_matches("GenuineIntel-6-9", "GenuineIntel-6-9A-3"));
    assert_false(pl_vendor_cpu_matches("GenuineIntel-6", "GenuineIntel-6-9A"));
    assert_true(pl_vendor_cpu_matches("GenuineIntel-6-55-[01234]", "GenuineIntel-6-55-4"));
    assert_false(pl_vendor_cpu_matches("GenuineIntel-6-55-[01234]", "GenuineIntel-6-55-5"));
    assert_false(pl_vendor_cpu_matches("GenuineIntel-6-55-[01234]", "GenuineIntel-6-55"));
}

static void a_midr_matches_its_later_revisions(void **state)
{
    static const char r1p2[] = "0x411fd492";

    (void)state;
    assert_true(pl_vendor_cpu_matches(r1p2, "0x00000000411fd492"));
    assert_true(pl_vendor_cpu_matches(r1p2, "0x411fd493"));
    assert_true(pl_vendor_cpu_matches(r1p2, "0x412fd490"));
    assert_false(pl_vendor_cpu_matches(r1p2, "0x411fd491"));
    assert_false(pl_vendor_cpu_matches(r1p2, "0x410fd49f"));
    assert_false(pl_vendor_cpu_matches(r1p2, "0x411fd4a2"));
    assert_false(pl_vendor_cpu_matches(r1p2, "GenuineIntel-6-55-4"));
}

static void a_malformed_pattern_matches_nothing(void **state)
{
    static const char *const patterns[] = {"(a", "a)", "[a", "a|(", "((((a))))", "[", "a\\"};

    (void)state;
    for (size_t i = 0; i < PL_COUNT(patterns); i++)
        assert_false(pl_pattern_matches(patterns[i], "a"));
}

static void patterns_agree_with_the_c_library(void **state)
{
    static const char *const atoms[] = {
        "a",      "B",       "1",        ".", "\\.", "[a1]", "[^a]", "[0-9A-F]", "[[:xdigit:]]",
        "(a|B1)", "(1*|a.)", "((a|B)+1)"};
    static const char *const repeats[] = {"", "", "", "?", "*", "+"};
    uint64_t seed = 1;
    unsigned matched = 0;

    (void)state;
    for (int round = 0; round < 2000; round++) {
        char pattern[128] = "^(", *end = pattern + 2, text[8] = "";
        regex_t oracle;

        for (int i = 0; i <= round % 4; i++) {
            end = stpcpy(end, i && !random_below(&seed, 6) ? "|" : "");
            end = stpcpy(end, atoms[random_below(&seed, PL_COUNT(atoms))]);
            end = stpcpy(end, repeats[random_below(&seed, PL_COUNT(repeats))]);
        }
        for (size_t i = random_below(&seed, 5); i > 0; i--)
            text[i - 1] = "aB1.z"[random_below(&seed, 5)];
        memcpy(end, ")$", 3);
        assert_int_equal(regcomp(&oracle, pattern, REG_EXTENDED | REG_NOSUB), 0);
        bool expected = regexec(&oracle, text, 0, NULL, 0) == 0;
        regfree(&oracle);
        *end = '\0';
        if (pl_pattern_matches(pattern + 2, text) != expected)
            fail_msg("%s on %s", pattern + 2, text);
        matched += expected;
    }
    assert_in_range(matched, 100, 1900);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stepping_is_needed_only_if_the_pattern_has_one),
        cmocka_unit_test(a_midr_matches_its_later_revisions),
        cmocka_unit_test(a_malformed_pattern_matches_nothing),
        cmocka_unit_test(patterns_agree_with_the_c_library),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
