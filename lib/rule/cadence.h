/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * When a roll-up is sealed, and what time its values carry: multiples of the store's interval in
 * Unix time. Off that grid RRD spreads a peak over two steps, and with any jitter two values can
 * fall into one second, which RRD refuses and Graphite overwrites. No system calls.
 */
#ifndef PL_RULE_CADENCE_H
#define PL_RULE_CADENCE_H

#include "base/batch.h"

/* Set the first two, and zero the rest. */
struct pl_cadence {
    uint64_t interval_ns, every_ns;
    /* Private. */
    uint64_t origin_ns, unix_offset_ns;
    uint64_t passed_ns; /* the Unix time at which the last interval ended, or the first began */
    bool begun, ended_one;
};

/* The Unix time to seal at, if an interval ends with this batch; otherwise 0. */
uint64_t pl_cadence_follow(struct pl_cadence *cadence, const struct pl_batch *batch);
/* For batches that have ceased: ends the open interval if it is over by `now`, as above. */
uint64_t pl_cadence_close(struct pl_cadence *cadence, uint64_t now);

#endif
