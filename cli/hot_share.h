/* SPDX-License-Identifier: GPL-2.0-only */
/* A share of weighted samples, and how sure it is. page/shares.js does the same. */
#ifndef CLI_HOT_SHARE_H
#define CLI_HOT_SHARE_H

#include <stdbool.h>
#include <stdint.h>

struct hot_sum {
    uint64_t samples;
    double weight, squares;
};

/* From 0 to 1, with its 95% interval. */
struct hot_share {
    double value, low, high;
};

static inline void hot_sum_add(struct hot_sum *sum, uint64_t weight)
{
    sum->samples++;
    sum->weight += (double)weight;
    sum->squares += (double)weight * (double)weight;
}

/* How many samples of equal weight would tell as much. */
double hot_effective(const struct hot_sum *sum);
struct hot_share hot_share_of(const struct hot_sum *part, const struct hot_sum *whole);
bool hot_shares_overlap(struct hot_share a, struct hot_share b);

#endif
