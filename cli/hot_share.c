/* SPDX-License-Identifier: GPL-2.0-only */
#include "hot_share.h"

#include <math.h>

#define Z_95 1.959964

double hot_effective(const struct hot_sum *sum)
{
    return sum->squares > 0 ? sum->weight * sum->weight / sum->squares : 0;
}

/* Wilson's interval. */
struct hot_share hot_share_of(const struct hot_sum *part, const struct hot_sum *whole)
{
    if (whole->weight <= 0)
        return (struct hot_share){0, 0, 1};
    double p = part->weight / whole->weight, n = hot_effective(whole);
    double variance =
        (part->squares * (1 - p) * (1 - p) + (whole->squares - part->squares) * p * p) /
        (whole->weight * whole->weight);

    /* A part with few, heavy samples is less sure than the whole's effective size says. */
    if (variance > 0 && p > 0 && p < 1)
        n = fmin(n, p * (1 - p) / variance);
    double pull = Z_95 * Z_95 / n, middle = (p + pull / 2) / (1 + pull);
    double half = sqrt(pull * p * (1 - p) + pull * pull / 4) / (1 + pull);
    return (struct hot_share){p, fmax(0, middle - half), fmin(1, middle + half)};
}

bool hot_shares_overlap(struct hot_share a, struct hot_share b)
{
    return a.low <= b.high && b.low <= a.high;
}
