/* SPDX-License-Identifier: GPL-2.0-only */
#include "rule/expr.h"
#include "unit.h"

/* The inputs are a to e, and any other name is input 0. */
static const double inputs[] = {6, 3, 0, NAN, 1e300};
static const struct {
    const char *name, *text;
} metrics[] = {
    {"sum", "a + b"}, {"twice", "sum + sum"}, {"ping", "1 + pong"},
    {"pong", "ping"}, {"broken", "a +"},      {"pick", "a if #one else ping"},
};
static struct pl_buf asked;
static struct pl_error error;
/* m0 is m1 + m1, m1 is m2 + m2, and so on. */
static char chain[PL_EXPR_MAX_METRICS + 2][32];

static int name(void *context, const char *word, struct pl_expr_meaning *meaning,
                struct pl_error *why)
{
    (void)context;
    if (!strcmp(word, "typo"))
        return pl_fail(why, ENOENT, "no such event");
    if (word[0] == 'm' && word[1] >= '0' && word[1] <= '9')
        meaning->text = chain[strtoul(word + 1, NULL, 10) % PL_COUNT(chain)];
    for (size_t i = 0; i < PL_COUNT(metrics); i++) {
        if (!strcmp(word, metrics[i].name))
            meaning->text = metrics[i].text;
    }
    if (!meaning->text)
        pl_buf_printf(&asked, "%s ", word);
    if (word[0] >= 'a' && word[0] <= 'e' && !word[1])
        meaning->input = (unsigned)(word[0] - 'a');
    return 0;
}

static int fact(void *context, enum pl_expr_fact kind, const char *word, double *value,
                struct pl_error *why)
{
    (void)context, (void)why;
    pl_buf_printf(&asked, "%c%s ", "#SHC"[kind], word);
    *value = kind == PL_EXPR_SOURCE_COUNT ? 4 : !strcmp(word, "one");
    return 0;
}

static int compile(struct pl_expr **expr, const char *text)
{
    static const struct pl_expr_host host = {name, fact, NULL};

    pl_buf_free(&asked);
    return pl_expr_compile(expr, text, &host, &error);
}

static double value_of(const char *text)
{
    struct pl_expr *expr;

    if (compile(&expr, text))
        fail_msg("%.200s: %s", text, error.text);
    double value = pl_expr_run(expr, inputs, 2e9);
    free(expr);
    return value;
}

static void assert_refused(const char *text, int code, const char *message)
{
    struct pl_expr *expr;

    if (compile(&expr, text) != -code)
        fail_msg("%.200s did not fail with %d", text, code);
    assert_null(expr);
    assert_has(error.text, message);
}

static void values(void **state)
{
    static const struct {
        const char *text;
        double value;
    } cases[] = {
        // clang-format off
        {"1.5", 1.5}, {".5 + 2.", 2.5}, {"1e3", 1000}, {"25e-2", 0.25}, {"1E+2", 100},
        {"a + b * 2", 12}, {"(a + b) * 2", 18}, {"a - b - 1", 2}, {"a / b / 2", 1},
        {"a / b * 2", 4}, {"a-b", 3}, {"-a + 1", -5}, {"a * -b", -18}, {"--a", 6},
        {"7.9 % b", 1}, {"-7 % b", -1}, {"a % 4 * 2", 4}, {" a\n+\tb ", 9},
        {"a > b", 1}, {"a < b", 0}, {"a > a", 0}, {"1 + b < a - 1", 1}, {"a > b > 1", 0},
        /* Unlike C's, these are logical, and bind less than comparisons. */
        {"a & 1", 1}, {"a & c", 0}, {"a | c", 1}, {"c | c", 0}, {"a ^ b", 0}, {"a ^ c", 1},
        {"a > 5 & b < 2", 0}, {"1 | 1 & 0", 1}, {"1 | 1 ^ 1", 1}, {"1 ^ 1 & 0", 1},
        {"min(a, b)", 3}, {"max(a, b)", 6}, {"max(1 - a, 0)", 0}, {"min(a if c else 1, b)", 1},
        {"d_ratio(a, b)", 2}, {"d_ratio(a, c)", 0}, {"d_ratio(a, 0)", 0},
        {"a if b else 1", 6}, {"a if c else 1", 1}, {"1 + a if c else b + 1", 4},
        {"1 if c else 2 if c else 3", 3}, {"1 if c else 2 if b else 3", 2},
        {"2 * (a if b > 1 else 1)", 12}, {"a / c if c > 0 else 7", 7}, {"a if 1 else b", 6},
        {"a / duration_time", 3}, {"duration_ns", 2e9}, {"a / source_count(b)", 1.5},
        {"twice * sum", 162}, {"2 * sum", 18}, {"pick", 6},
        /* Missing stays missing. */
        {"d", NAN}, {"0 * d", NAN}, {"max(d, 0)", NAN}, {"max(0, d)", NAN}, {"min(d, 1)", NAN},
        {"d_ratio(d, c)", NAN}, {"d > 0", NAN}, {"d | 1", NAN}, {"1 if d else 2", NAN},
        {"1 if NaN else 2", NAN}, {"a if b else d", 6}, {"a / c", NAN}, {"c / c", NAN},
        {"min(a / c, 1)", NAN}, {"a % 0.5", NAN}, {"e * e", NAN}, {"1 / (e * e)", NAN},
        // clang-format on
    };

    (void)state;
    for (size_t i = 0; i < PL_COUNT(cases); i++) {
        double value = value_of(cases[i].text);

        if (value != cases[i].value && !(isnan(value) && isnan(cases[i].value)))
            fail_msg("%s is %g, not %g", cases[i].text, value, cases[i].value);
    }
    assert_false(signbit(value_of("c * -1")));
}

static void the_host_hears_only_of_what_is_needed(void **state)
{
    static const char *const cases[][2] = {
        {"cpu@INST_RETIRED.ANY\\,cmask\\=1@k", "cpu/INST_RETIRED.ANY,cmask=1/k "},
        {"topdown\\-fe\\-bound-cycles:u", "topdown-fe-bound cycles:u "},
        {"4k_alias + minimum + iffy", "4k_alias minimum iffy "},
        {"a if #one else b", "#one a "},
        {"a if #zero else b", "#zero b "},
        {"(a if #one else typo) if #zero < 1 else #other", "#zero #one a "},
        {"typo if has_event(cycles\\-t) else 0", "Hcycles-t "},
        {"a if strcmp_cpuid_str(0x410fd493) ^ 1 else b", "C0x410fd493 a "},
        {"a if c else b", "c a b "},
        {"a + 0 * b", "a b "},
        {"source_count(a)", "Sa "},
        {"twice + sum", "a b "},
    };

    (void)state;
    for (size_t i = 0; i < PL_COUNT(cases); i++) {
        value_of(cases[i][0]);
        assert_written(&asked, cases[i][1]);
    }
}

static void mistakes_are_named(void **state)
{
    static const char *const cases[][2] = {
        {"", "expected a value at the end"},
        {"a +", "expected a value at the end"},
        {"a b", "expected an operator at \"b\""},
        {"(a", "expected ) at the end"},
        {"a)", "expected an operator at \")\""},
        {"a >= b", "expected a value at \"= b\""},
        {"a if b", "expected else at the end"},
        {"if", "expected a value at \"if\""},
        {"min(a)", "expected , at \")\""},
        {"min a", "expected ( at \"a\""},
        {"has_event(1 + 1)", "expected a name"},
        {"a\\", "expected an operator"},
        {"#", "expected a value"},
        {"1e999", "a number of ordinary size"},
        {"a if 1 else (b +)", "expected a value at \")\""},
        {"1 + broken", "in \"broken\": expected a value at the end"},
    };

    (void)state;
    for (size_t i = 0; i < PL_COUNT(cases); i++)
        assert_refused(cases[i][0], EINVAL, cases[i][1]);
    assert_refused("a + typo + (", EINVAL, "at the end");
    assert_refused("a + typo + b", ENOENT, "no such event");
    assert_refused("2 * ping", ELOOP, "\"ping\" is defined in terms of itself");
}

/* `before` so many times, `middle`, and `after` as many times. */
static const char *repeated(size_t times, const char *before, const char *middle, const char *after)
{
    static char text[4 * PL_EXPR_MAX_TEXT];
    char *at = text;

    for (size_t i = 0; i <= 2 * times; i++)
        at = stpcpy(at, i < times ? before : i == times ? middle : after);
    return text;
}

static void limits_are_exact(void **state)
{
    (void)state;
    assert_number(value_of(repeated(PL_EXPR_MAX_DEPTH - 1, "(", "a", ")")), 6);
    assert_number(value_of(repeated(PL_EXPR_MAX_DEPTH - 2, "(", "a", " if b else 0)")), 6);
    assert_refused(repeated(PL_EXPR_MAX_DEPTH, "(", "a", ")"), E2BIG, "64 levels");
    assert_refused(repeated(PL_EXPR_MAX_DEPTH, "1 if c else ", "a", ""), E2BIG, "64 levels");
    assert_number(value_of(repeated(PL_EXPR_MAX_TEXT - 1, "-", "a", "")), -6);
    assert_refused(repeated(PL_EXPR_MAX_TEXT, " ", "a", ""), E2BIG, "8192 bytes");
    assert_number(value_of(repeated(PL_EXPR_MAX_WORD, "x", "", "")), 6);
    assert_refused(repeated(PL_EXPR_MAX_WORD + 1, "x", "", ""), E2BIG, "255 bytes in a name");
    assert_number(value_of(repeated(PL_EXPR_MAX_STEPS / 2 - 1, "b+", "b", "")), 3 * 1024);
    assert_refused(repeated(PL_EXPR_MAX_STEPS / 2, "b+", "b", ""), E2BIG, "2048 steps");
}

static void a_metric_is_compiled_once_however_often_it_is_named(void **state)
{
    struct pl_buf all = {0};

    (void)state;
    for (size_t i = 0; i < PL_COUNT(chain); i++) {
        snprintf(chain[i], sizeof(chain[i]), i < 70 ? "m%zu + m%zu" : "b", i + 1, i + 1);
        pl_buf_printf(&all, "m%zu + ", PL_COUNT(chain) - 1 - i);
    }
    assert_number(value_of("m20"), 3 * 0x1p50);
    assert_refused("m0", E2BIG, "64 levels");
    pl_buf_char(&all, '0');
    assert_refused(pl_buf_text(&all), E2BIG, "256 metrics");
    pl_buf_free(&all);
}

/* Tokens in any order compile or are refused, and what compiles reads only earlier steps. */
static void any_text_is_safe(void **state)
{
    static const char *const tokens[] = {
        "a", "c", "d", "1", "0",    "sum",    "ping", "#one", "(",  ")", ")", "+",   "-",
        "/", "%", "<", "&", " if ", " else ", "min(", ",",    "\\", "@", " ", "\xff"};
    uint64_t seed = 1;
    unsigned compiled = 0;

    (void)state;
    for (int round = 0; round < 50000; round++) {
        char text[256] = "", *at = text;
        struct pl_expr *expr;

        for (uint64_t n = 1 + random_below(&seed, 9); n > 0; n--)
            at = stpcpy(at, tokens[random_below(&seed, PL_COUNT(tokens))]);
        if (compile(&expr, text))
            continue;
        for (size_t i = 0; i < expr->count; i++) {
            const struct pl_expr_step *step = &expr->steps[i];

            assert_true(step->op < PL_OP_CHOOSE || (step->a < i && step->b < i && step->c < i));
        }
        assert_false(isinf(pl_expr_run(expr, inputs, 1)));
        compiled++;
        free(expr);
    }
    pl_buf_free(&asked);
    assert_true(compiled > 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values),
        cmocka_unit_test(the_host_hears_only_of_what_is_needed),
        cmocka_unit_test(mistakes_are_named),
        cmocka_unit_test(limits_are_exact),
        cmocka_unit_test(a_metric_is_compiled_once_however_often_it_is_named),
        cmocka_unit_test(any_text_is_safe),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
