/* SPDX-License-Identifier: GPL-2.0-only */
#include "rule/expr.h"

#include <math.h>

static double calculate(enum pl_expr_op op, double a, double b)
{
    switch (op) {
    case PL_OP_OR:
        return a != 0 || b != 0;
    case PL_OP_XOR:
        return (a != 0) != (b != 0);
    case PL_OP_AND:
        return a != 0 && b != 0;
    case PL_OP_LESS:
        return a < b;
    case PL_OP_MORE:
        return a > b;
    case PL_OP_ADD:
        return a + b;
    case PL_OP_SUBTRACT:
        return a - b;
    case PL_OP_MULTIPLY:
        return a * b;
    case PL_OP_DIVIDE:
        return b == 0 ? NAN : a / b;
    case PL_OP_REMAINDER: /* of whole numbers, as in perf */
        return fmod(trunc(a), trunc(b));
    case PL_OP_MIN:
        return a < b ? a : b;
    case PL_OP_MAX:
        return a > b ? a : b;
    case PL_OP_RATIO:
        return b == 0 ? 0 : a / b;
    default:
        return NAN;
    }
}

double pl_expr_apply(enum pl_expr_op op, double a, double b)
{
    /* Otherwise max(x, 0) would turn an unknown x into a zero. */
    return isfinite(a) && isfinite(b) ? calculate(op, a, b) : NAN;
}

double pl_expr_run(const struct pl_expr *expr, const double *inputs, double duration_ns)
{
    double values[PL_EXPR_MAX_STEPS], value = NAN;

    for (size_t i = 0; i <= expr->result; i++) {
        const struct pl_expr_step *step = &expr->steps[i];

        /* NOLINTBEGIN(clang-analyzer-core.*): a step reads only earlier ones */
        if (step->op == PL_OP_NUMBER)
            value = step->number;
        else if (step->op == PL_OP_INPUT)
            value = inputs[step->a];
        else if (step->op == PL_OP_DURATION)
            value = duration_ns;
        else if (step->op != PL_OP_CHOOSE)
            value = pl_expr_apply(step->op, values[step->a], values[step->b]);
        else if (isfinite(values[step->c]))
            value = values[values[step->c] != 0 ? step->a : step->b];
        else
            value = NAN;
        /* NOLINTEND(clang-analyzer-core.*) */
        values[i] = value;
    }
    return isfinite(value) ? value + 0.0 : NAN; /* the sum turns -0 into 0 */
}
