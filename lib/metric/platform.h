/* SPDX-License-Identifier: GPL-2.0-only */
/* What expressions ask about the machine. Answers are looked up when first needed, and kept. */
#ifndef PL_METRIC_PLATFORM_H
#define PL_METRIC_PLATFORM_H

#include "base/map.h"
#include "base/topology.h"
#include "event/event.h"

/* Starts zeroed, which suits a row for each CPU. */
struct pl_platform {
    /* Set if a row is the total of all that runs on these CPUs. An empty list is every CPU. */
    const struct pl_ids *total_of;
    bool without_uncore; /* its rows are those of tasks */
    /* Private. */
    struct pl_topology topology;
    struct pl_map events;
    double tsc_hz;
};

/* The value of #word. Fails with -ENODEV if the machine does not tell, -EINVAL if it is unknown. */
int pl_platform_literal(struct pl_platform *platform, const char *word, double *value,
                        struct pl_error *error);
/* The counters of one written event. They last as long as `platform`. */
int pl_platform_event(struct pl_platform *platform, const char *text,
                      const struct pl_event_names *names, const struct pl_event_list **counters,
                      struct pl_error *error);
void pl_platform_clear(struct pl_platform *platform);

#endif
