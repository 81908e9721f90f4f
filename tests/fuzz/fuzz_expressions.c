/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A metric's expression. Semicolons set off further ones, which are the metrics m1, m2 and so on.
 * The letters a to f are events.
 */
#include "harness.h"
#include "rule/expr.h"

static const double counts[] = {0, 1, 7, 0.25, 1e300, NAN};
static const char *const counts_as_text[] = {"0", "1", "7", "0.25", "1e300", "NaN"};

struct script {
    const char *metrics[PL_EXPR_MAX_METRICS + 2];
    size_t count;
    bool folded; /* the events are constants, so the compiler does the work */
};

void fuzz_set_up(void)
{
}

static int name(void *context, const char *word, struct pl_expr_meaning *meaning,
                struct pl_error *error)
{
    const struct script *script = context;
    size_t event = (size_t)(word[0] - 'a');

    CHECK(word[0] && strlen(word) <= PL_EXPR_MAX_WORD);
    if (word[0] == 'm' && strtoul(word + 1, NULL, 10) < script->count)
        meaning->text = script->metrics[strtoul(word + 1, NULL, 10)];
    else if (event >= PL_COUNT(counts))
        return pl_fail(error, EINVAL, "unknown event");
    else if (script->folded)
        meaning->text = counts_as_text[event];
    else
        meaning->input = (unsigned)event;
    return 0;
}

static int fact(void *context, enum pl_expr_fact kind, const char *word, double *value,
                struct pl_error *error)
{
    (void)context;
    *value = (double)((strlen(word) + kind) % 3);
    return word[0] == 'z' ? pl_fail(error, ENOENT, "unknown fact") : 0;
}

static void check_steps(const struct pl_expr *expr)
{
    CHECK(expr->result < expr->count && expr->count <= PL_EXPR_MAX_STEPS);
    for (size_t i = 0; i < expr->count; i++) {
        const struct pl_expr_step *step = &expr->steps[i];

        CHECK(step->op != PL_OP_INPUT || step->a < PL_COUNT(counts));
        CHECK(step->op < PL_OP_CHOOSE || (step->a < i && step->b < i && step->c < i));
    }
}

static bool evaluate(struct script *script, double *value)
{
    struct pl_expr_host host = {name, fact, script};
    struct pl_expr *expr;

    if (!SUCCEEDS(pl_expr_compile(&expr, script->metrics[0], &host, &fuzz_error))) {
        CHECK(!expr);
        return false;
    }
    check_steps(expr);
    *value = pl_expr_run(expr, counts, 1e6);
    CHECK(!isinf(*value));
    free(expr);
    return true;
}

void fuzz_one(char *text, size_t size)
{
    struct script script = {0};
    double value, folded;

    (void)size;
    while (text && script.count < PL_COUNT(script.metrics))
        script.metrics[script.count++] = strsep(&text, ";");
    if (!evaluate(&script, &value))
        return;
    script.folded = true;
    if (evaluate(&script, &folded))
        CHECK(same_number(value, folded));
    else
        CHECK(strstr(fuzz_error.text, "the limit"));
}
