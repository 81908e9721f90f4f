/* SPDX-License-Identifier: GPL-2.0-only */
#include "run/profile_period.h"

#include <stdbool.h>
#include <sys/param.h>

enum {
    MOST_STEPS = 100,
    MARGIN = 10,
    MOST_DRAWS = 1000
};

static bool is_prime(uint64_t number)
{
    for (uint64_t factor = 2; factor * factor <= number; factor++) {
        if (number % factor == 0)
            return false;
    }
    return true;
}

/* After n samples it must not be back within 1 / (MARGIN n) of its place in a round loop. */
static bool drifts(uint64_t period, uint64_t round)
{
    for (uint64_t steps = 1; steps <= MOST_STEPS; steps++) {
        uint64_t phase = steps * period % round;

        if (MIN(phase, round - phase) * steps * MARGIN < round)
            return false;
    }
    return true;
}

uint64_t pl_period_draw(uint64_t about, uint64_t random)
{
    uint64_t round = 1, period = about;

    while (round * 5 <= about)
        round *= 10;
    for (int draw = 0; draw < MOST_DRAWS; draw++) {
        random = random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
        period = about - about / 5 + (random >> 24) % (2 * about / 5);
        if (drifts(period, round) && is_prime(period))
            break;
    }
    return period;
}
