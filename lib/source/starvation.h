/* SPDX-License-Identifier: GPL-2.0-only */
/* Warns, once for a watch, of events that are unknown because they get no turn on the PMU. */
#ifndef PL_SOURCE_STARVATION_H
#define PL_SOURCE_STARVATION_H

#include "source/plan.h"

/* Starts zeroed. */
struct pl_starvation {
    bool warned;
    struct pl_fast {
        uint64_t running, enabled, at_ns; /* its totals and the time when it was last counted */
        uint64_t waited_ns;               /* enabled since */
    } groups[PL_EVENT_MAX_LIST + 1];
};

/* `totals` are the sums of all rows up to `now`. */
void pl_starvation_check(struct pl_starvation *starvation, const struct pl_plan *plan,
                         const struct pl_reading *totals, uint64_t now, const char *watch,
                         const struct pl_log *log);
/* At the end of a run, which may have been too short for the other. */
void pl_starvation_finish(struct pl_starvation *starvation, const struct pl_plan *plan,
                          const char *watch, const struct pl_log *log);

#endif
