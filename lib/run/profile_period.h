/* SPDX-License-Identifier: GPL-2.0-only */
/* Periods that do not fall in step with what is being sampled. */
#ifndef PL_RUN_PROFILE_PERIOD_H
#define PL_RUN_PROFILE_PERIOD_H

#include "event/event.h"
#include "record/hit.h"

enum {
    PL_MOST_FREQUENCY = 50000,
    PL_USUAL_CYCLES = 2000000
};

/* What a script asks for: at most one is not 0. */
struct pl_rate {
    uint64_t period;
    unsigned frequency;
};

/* Sets the profile's period, or else its frequency. */
int pl_period_choose(const struct pl_rate *wanted, const struct pl_event *event,
                     struct pl_profile *profile, struct pl_error *error);

/*
 * A period within a fifth of `about`, which is at least 10,000, chosen by the random bits.
 *
 * No constant will do, not even a prime: 1,000,003 ns takes minutes to drift through a loop of 1
 * ms. With a period drawn from a range, the places of any two samples in a shorter loop are all but
 * independent, whatever its length. Of the draws, those near a simple fraction of a round number
 * are passed over, since that is what timers and many loops are set to.
 */
uint64_t pl_period_draw(uint64_t about, uint64_t random);

#endif
