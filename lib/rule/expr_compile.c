/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Recursive descent that folds constants as it goes. In `a if c else b` the condition comes after
 * what it guards, so `a` is first skimmed, which only checks its syntax, and is compiled later.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "rule/expr_token.h"

/* A constant, or the value of a step. */
struct operand {
    bool varies;
    uint16_t step;
    double number;
};

/* The first failure sticks, and from then on every token is the end. */
struct compiler {
    const struct pl_expr_host *host;
    struct pl_error *error;
    int result;
    struct pl_token token;
    bool skimming;
    unsigned depth;
    struct pl_expr *expr;
    /* Each metric is compiled once, however often it is named. */
    struct reference {
        const char *text;
        bool done;
        struct operand value;
    } references[PL_EXPR_MAX_METRICS];
    size_t reference_count;
};

static const struct {
    const char *sign;
    enum pl_expr_op op;
    unsigned rank; /* the higher binds tighter */
} operators[] = {
    {"|", PL_OP_OR, 1},        {"^", PL_OP_XOR, 2},      {"&", PL_OP_AND, 3},
    {"<", PL_OP_LESS, 4},      {">", PL_OP_MORE, 4},     {"+", PL_OP_ADD, 5},
    {"-", PL_OP_SUBTRACT, 5},  {"*", PL_OP_MULTIPLY, 6}, {"/", PL_OP_DIVIDE, 6},
    {"%", PL_OP_REMAINDER, 6},
};

static const struct operand nothing = {0};

static struct operand parse_choice(struct compiler *compiler);

static struct operand stop(struct compiler *compiler, int result)
{
    compiler->result = compiler->result ? compiler->result : result;
    compiler->token = pl_token_at("");
    return nothing;
}

static void move_to(struct compiler *compiler, const char *text)
{
    compiler->token = pl_token_at(compiler->result ? "" : text);
}

static struct operand unexpected(struct compiler *compiler, const char *wanted)
{
    if (compiler->result)
        return nothing;
    if (compiler->token.kind == PL_TOKEN_END)
        return stop(compiler, pl_fail(compiler->error, EINVAL, "expected %s at the end", wanted));
    return stop(compiler, pl_fail(compiler->error, EINVAL, "expected %s at \"%.30s\"", wanted,
                                  compiler->token.start));
}

static struct operand too_big(struct compiler *compiler, int limit, const char *what)
{
    if (compiler->result)
        return nothing;
    return stop(compiler,
                pl_fail(compiler->error, E2BIG,
                        "the limit for an expression is %d %s; make it simpler", limit, what));
}

static bool take(struct compiler *compiler, const char *text)
{
    if (!pl_token_is(&compiler->token, text))
        return false;
    move_to(compiler, compiler->token.end);
    return true;
}

static void expect(struct compiler *compiler, const char *text)
{
    if (!take(compiler, text))
        unexpected(compiler, text);
}

static bool is_live(const struct compiler *compiler)
{
    return !compiler->skimming && !compiler->result;
}

static struct operand constant(double number)
{
    return (struct operand){.number = number};
}

static struct operand emit(struct compiler *compiler, struct pl_expr_step step)
{
    struct pl_expr *expr = compiler->expr;

    if (!is_live(compiler))
        return nothing;
    if (expr->count == PL_EXPR_MAX_STEPS)
        return too_big(compiler, PL_EXPR_MAX_STEPS, "steps");
    expr->steps[expr->count] = step;
    return (struct operand){.varies = true, .step = (uint16_t)expr->count++};
}

static uint16_t step_of(struct compiler *compiler, struct operand operand)
{
    if (!operand.varies)
        operand = emit(compiler, (struct pl_expr_step){PL_OP_NUMBER, .number = operand.number});
    return operand.step;
}

/* 0 * x is left as it is: the tables write that to have x counted. */
static struct operand combine(struct compiler *compiler, enum pl_expr_op op, struct operand a,
                              struct operand b)
{
    struct pl_expr_step step = {.op = op};

    if (!a.varies && !b.varies)
        return constant(pl_expr_apply(op, a.number, b.number));
    step.a = step_of(compiler, a);
    step.b = step_of(compiler, b);
    return emit(compiler, step);
}

static struct operand parse_text(struct compiler *compiler, const char *text)
{
    if (strnlen(text, PL_EXPR_MAX_TEXT + 1) > PL_EXPR_MAX_TEXT)
        return too_big(compiler, PL_EXPR_MAX_TEXT, "bytes");
    move_to(compiler, text);
    struct operand value = parse_choice(compiler);
    if (compiler->token.kind != PL_TOKEN_END)
        return unexpected(compiler, "an operator");
    return value;
}

static struct operand refer(struct compiler *compiler, const char *name, const char *text)
{
    struct reference *reference = compiler->references;
    const char *resume = compiler->token.start;

    for (; reference < compiler->references + compiler->reference_count; reference++) {
        if (reference->text == text && reference->done)
            return reference->value;
        if (reference->text == text)
            return stop(compiler, pl_fail(compiler->error, ELOOP,
                                          "\"%.100s\" is defined in terms of itself", name));
    }
    if (compiler->reference_count == PL_EXPR_MAX_METRICS)
        return too_big(compiler, PL_EXPR_MAX_METRICS, "metrics");
    compiler->references[compiler->reference_count++].text = text;
    reference->value = parse_text(compiler, text);
    reference->done = true;
    if (name && compiler->result == -EINVAL)
        pl_error_prefix(compiler->error, "in \"%.60s\": ", name);
    move_to(compiler, resume);
    return reference->value;
}

/* False if there is nothing to ask the host. */
static bool take_word(struct compiler *compiler, char *word)
{
    if (!pl_token_word(&compiler->token, word))
        too_big(compiler, PL_EXPR_MAX_WORD, "bytes in a name");
    move_to(compiler, compiler->token.end);
    return is_live(compiler);
}

static struct operand parse_name(struct compiler *compiler)
{
    struct pl_expr_meaning meaning = {0};
    char word[PL_EXPR_MAX_WORD + 1];

    if (!take_word(compiler, word))
        return nothing;
    int result = compiler->host->name(compiler->host->context, word, &meaning, compiler->error);
    if (result)
        return stop(compiler, result);
    if (meaning.text)
        return refer(compiler, word, meaning.text);
    return emit(compiler, (struct pl_expr_step){PL_OP_INPUT, .a = (uint16_t)meaning.input});
}

static struct operand ask(struct compiler *compiler, enum pl_expr_fact fact)
{
    char word[PL_EXPR_MAX_WORD + 1];
    double value = NAN;

    if (!take_word(compiler, word))
        return nothing;
    int result = compiler->host->fact(compiler->host->context, fact, word, &value, compiler->error);
    return result ? stop(compiler, result) : constant(value);
}

static struct operand parse_question(struct compiler *compiler, enum pl_expr_fact fact)
{
    expect(compiler, "(");
    if (compiler->token.kind != PL_TOKEN_WORD)
        return unexpected(compiler, "a name");
    struct operand value = ask(compiler, fact);
    expect(compiler, ")");
    return value;
}

static struct operand parse_pair(struct compiler *compiler, enum pl_expr_op op)
{
    expect(compiler, "(");
    struct operand a = parse_choice(compiler);
    expect(compiler, ",");
    struct operand b = parse_choice(compiler);
    expect(compiler, ")");
    return combine(compiler, op, a, b);
}

static struct operand parse_word(struct compiler *compiler)
{
    const struct pl_expr_step duration = {.op = PL_OP_DURATION};

    if (take(compiler, "min"))
        return parse_pair(compiler, PL_OP_MIN);
    if (take(compiler, "max"))
        return parse_pair(compiler, PL_OP_MAX);
    if (take(compiler, "d_ratio"))
        return parse_pair(compiler, PL_OP_RATIO);
    if (take(compiler, "source_count"))
        return parse_question(compiler, PL_EXPR_SOURCE_COUNT);
    if (take(compiler, "has_event"))
        return parse_question(compiler, PL_EXPR_HAS_EVENT);
    if (take(compiler, "strcmp_cpuid_str"))
        return parse_question(compiler, PL_EXPR_CPU_IS);
    if (take(compiler, "NaN"))
        return constant(NAN);
    if (take(compiler, "duration_ns"))
        return emit(compiler, duration);
    if (take(compiler, "duration_time"))
        return combine(compiler, PL_OP_DIVIDE, emit(compiler, duration), constant(1e9));
    if (pl_token_is(&compiler->token, "if") || pl_token_is(&compiler->token, "else"))
        return unexpected(compiler, "a value");
    return parse_name(compiler);
}

static struct operand parse_value(struct compiler *compiler)
{
    const char *at = compiler->token.start;
    struct operand value = nothing;

    if (compiler->token.kind == PL_TOKEN_WORD)
        return parse_word(compiler);
    if (compiler->token.kind == PL_TOKEN_LITERAL)
        return ask(compiler, PL_EXPR_LITERAL);
    if (compiler->token.kind == PL_TOKEN_NUMBER) {
        if (!pl_token_number(&at, &value.number))
            return unexpected(compiler, "a number of ordinary size");
        move_to(compiler, at);
        return value;
    }
    if (!take(compiler, "("))
        return unexpected(compiler, "a value");
    value = parse_choice(compiler);
    expect(compiler, ")");
    return value;
}

static struct operand parse_signed(struct compiler *compiler)
{
    bool negative = false;

    while (take(compiler, "-"))
        negative = !negative;
    struct operand value = parse_value(compiler);
    return negative ? combine(compiler, PL_OP_SUBTRACT, constant(0), value) : value;
}

/* Takes the operators that bind tighter than `rank`, from left to right. */
static struct operand parse_operators(struct compiler *compiler, unsigned rank)
{
    struct operand value = parse_signed(compiler);

    for (size_t i = 0; i < PL_COUNT(operators);) {
        if (operators[i].rank <= rank || !take(compiler, operators[i].sign)) {
            i++;
            continue;
        }
        value =
            combine(compiler, operators[i].op, value, parse_operators(compiler, operators[i].rank));
        i = 0;
    }
    return value;
}

static struct operand parse_branch(struct compiler *compiler, bool is_last, bool wanted)
{
    bool was_skimming = compiler->skimming;

    compiler->skimming |= !wanted;
    struct operand value = is_last ? parse_choice(compiler) : parse_operators(compiler, 0);
    compiler->skimming = was_skimming;
    return value;
}

/* Compiles what was skimmed, and comes back. */
static struct operand revisit(struct compiler *compiler, const char *start)
{
    const char *resume = compiler->token.start;

    if (!is_live(compiler))
        return nothing;
    move_to(compiler, start);
    struct operand value = parse_operators(compiler, 0);
    move_to(compiler, resume);
    return value;
}

/* The rest of a choice, from after its `if`. */
static struct operand parse_condition(struct compiler *compiler, const char *start)
{
    struct operand condition = parse_operators(compiler, 0);
    bool known = !condition.varies && isfinite(condition.number);
    bool holds = known && condition.number != 0, fails = known && !holds;
    struct pl_expr_step step = {.op = PL_OP_CHOOSE};

    expect(compiler, "else");
    struct operand then = fails ? nothing : revisit(compiler, start);
    struct operand otherwise = parse_branch(compiler, true, !holds);
    if (known)
        return holds ? then : otherwise;
    step.a = step_of(compiler, then);
    step.b = step_of(compiler, otherwise);
    step.c = step_of(compiler, condition);
    return emit(compiler, step);
}

static struct operand parse_choice(struct compiler *compiler)
{
    const char *start = compiler->token.start;

    if (compiler->depth == PL_EXPR_MAX_DEPTH)
        return too_big(compiler, PL_EXPR_MAX_DEPTH, "levels of nesting");
    compiler->depth++;
    parse_branch(compiler, false, false);
    struct operand value =
        take(compiler, "if") ? parse_condition(compiler, start) : revisit(compiler, start);
    compiler->depth--;
    return value;
}

static size_t size_for(size_t steps)
{
    return sizeof(struct pl_expr) + steps * sizeof(struct pl_expr_step);
}

int pl_expr_compile(struct pl_expr **expr, const char *text, const struct pl_expr_host *host,
                    struct pl_error *error)
{
    struct compiler compiler = {.host = host, .error = error, .token = pl_token_at("")};

    *expr = NULL;
    compiler.expr = malloc(size_for(PL_EXPR_MAX_STEPS));
    if (!compiler.expr)
        return pl_no_memory(error);
    compiler.expr->count = 0;
    compiler.expr->result = step_of(&compiler, refer(&compiler, NULL, text));
    if (!compiler.result)
        *expr = realloc(compiler.expr, size_for(compiler.expr->count));
    if (*expr)
        return 0;
    free(compiler.expr);
    return compiler.result ? compiler.result : pl_no_memory(error);
}
