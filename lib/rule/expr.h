/* SPDX-License-Identifier: GPL-2.0-only */
/* The language of perf's metrics. Text is compiled once, to steps that run on each row. */
#ifndef PL_RULE_EXPR_H
#define PL_RULE_EXPR_H

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

enum {
    PL_EXPR_MAX_TEXT = 8192, /* bytes in one expression */
    PL_EXPR_MAX_WORD = 255,  /* bytes in one name */
    /* These three take in the metrics that it refers to. */
    PL_EXPR_MAX_DEPTH = 64,
    PL_EXPR_MAX_STEPS = 2048,
    PL_EXPR_MAX_METRICS = 256,
};

/* What a name stands for. */
struct pl_expr_meaning {
    const char *text; /* another metric's expression, which its address identifies; or NULL */
    unsigned input;   /* otherwise, the place of its value among the inputs */
};

/* What is settled before counting starts. */
enum pl_expr_fact {
    PL_EXPR_LITERAL,      /* #word */
    PL_EXPR_SOURCE_COUNT, /* source_count(word) */
    PL_EXPR_HAS_EVENT,    /* has_event(word) */
    PL_EXPR_CPU_IS,       /* strcmp_cpuid_str(word) */
};

/*
 * Answers the compiler, which asks nothing about a branch that is never taken. Words come without
 * their backslashes, and with / for @. What a function fails with, the compiler fails with.
 */
struct pl_expr_host {
    int (*name)(void *context, const char *word, struct pl_expr_meaning *meaning,
                struct pl_error *error);
    int (*fact)(void *context, enum pl_expr_fact fact, const char *word, double *value,
                struct pl_error *error);
    void *context;
};

enum pl_expr_op {
    PL_OP_NUMBER,
    PL_OP_INPUT, /* number `a` */
    PL_OP_DURATION,
    PL_OP_CHOOSE, /* a if c else b */
    PL_OP_OR,
    PL_OP_XOR,
    PL_OP_AND,
    PL_OP_LESS,
    PL_OP_MORE,
    PL_OP_ADD,
    PL_OP_SUBTRACT,
    PL_OP_MULTIPLY,
    PL_OP_DIVIDE,
    PL_OP_REMAINDER,
    PL_OP_MIN,
    PL_OP_MAX,
    PL_OP_RATIO,
};

/* Each step makes one value from those of earlier steps. */
struct pl_expr {
    size_t count, result;
    struct pl_expr_step {
        uint16_t op, a, b, c;
        double number;
    } steps[];
};

/* The caller frees *expr, which is NULL on failure. */
int pl_expr_compile(struct pl_expr **expr, const char *text, const struct pl_expr_host *host,
                    struct pl_error *error);
/* NaN if it reads a NaN, or if a value on the way to it is not finite. */
double pl_expr_run(const struct pl_expr *expr, const double *inputs, double duration_ns);
/* One of the operations from PL_OP_OR on. */
double pl_expr_apply(enum pl_expr_op op, double a, double b);

#endif
