/* SPDX-License-Identifier: GPL-2.0-only */
#include "base/suggest.h"
#include "unit.h"

static void the_nearest_name_is_found_if_it_is_near(void **state)
{
    static const char *const names[] = {
        "per", "pid", "every", "event", "events", "cache-references", "cache-misses"};
    static const char *const cases[][2] = {
        {"cache-mises", "cache-misses"},
        {"cache-missses", "cache-misses"},
        {"cashe-mizes", "cache-misses"},
        {"CACHE_MISSES", "cache-misses"},
        {"PID", "pid"},
        {"pdi", "pid"},       /* a swap is one edit, which is all that a short word gets */
        {"evnets", "events"}, /* although "event" is near too, and comes first */
        {"ped", "per"},       /* the first of equals */
        {"cpu", ""},
        {"cache", ""},
        {"cache-refer", ""},
        {"", ""},
    };

    (void)state;
    for (size_t i = 0; i < PL_COUNT(cases); i++) {
        struct pl_suggest suggest = {.word = cases[i][0]};

        for (size_t j = 0; j < PL_COUNT(names); j++)
            pl_suggest_offer(&suggest, names[j]);
        assert_string_equal(suggest.best, cases[i][1]);
    }
}

static void the_hint_has_a_fallback(void **state)
{
    struct pl_suggest suggest = {.word = "evry"};

    (void)state;
    assert_string_equal(pl_suggest_hint(&suggest, "see the list"), "see the list");
    pl_suggest_offer(&suggest, "every");
    assert_string_equal(pl_suggest_hint(&suggest, "see the list"), "did you mean \"every\"?");
}

static void a_name_too_long_to_hold_is_passed_over(void **state)
{
    char text[sizeof(((struct pl_suggest *)NULL)->best) + 1] = "";
    const char *shorter = text + 1;
    struct pl_suggest suggest = {.word = text};

    (void)state;
    memset(text, 'a', sizeof(text) - 1);
    pl_suggest_offer(&suggest, shorter);
    suggest.word = shorter;
    pl_suggest_offer(&suggest, text);
    assert_string_equal(suggest.best, "");
    pl_suggest_offer(&suggest, shorter);
    assert_has(pl_suggest_hint(&suggest, ""), shorter);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_nearest_name_is_found_if_it_is_near),
        cmocka_unit_test(the_hint_has_a_fallback),
        cmocka_unit_test(a_name_too_long_to_hold_is_passed_over),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
