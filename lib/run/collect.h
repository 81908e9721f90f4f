/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Roll-ups for a daemon. The rules thread seals them, because metrics may call the script. The
 * host fetches them and never waits, so a script that is stuck holds none of its threads.
 */
#ifndef PL_RUN_COLLECT_H
#define PL_RUN_COLLECT_H

#include "rule/cadence.h"

struct pl_watch;

/* A watch's values on their way to the host. Zeroed is empty. */
struct pl_harvest {
    struct pl_parcel *parcels; /* oldest first, under the session's lock */
    /* The rules thread's. */
    struct pl_cadence cadence;
    uint64_t seals, sealed_unix_ns;
    uint64_t added_ns; /* when the last batch came; 0 if it has been sealed */
};

/* Rolls a batch up, and seals if an interval ends with it. */
void pl_collect_take(struct pl_watch *watch, const struct pl_batch *batch);
void pl_harvest_clear(struct pl_harvest *harvest);

#endif
