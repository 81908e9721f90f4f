/* SPDX-License-Identifier: GPL-2.0-only */
/* Periods that do not fall in step with what is being sampled. */
#ifndef PL_RUN_PROFILE_PERIOD_H
#define PL_RUN_PROFILE_PERIOD_H

#include <stdint.h>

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
