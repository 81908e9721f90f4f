/* SPDX-License-Identifier: GPL-2.0-only */
/* Rings are locked memory, whose limit is the process's. So the watches of all sessions share it.
 */
#ifndef PL_SOURCE_RING_BUDGET_H
#define PL_SOURCE_RING_BUDGET_H

#include "base/spec.h"

/* Counts the watch in, if it may map rings. All should have joined before the first one opens. */
int pl_ring_budget_join(const struct pl_watch_spec *spec);
void pl_ring_budget_leave(const struct pl_watch_spec *spec);

/* Powers of two, for one ring on each CPU that serves so many watches. */
struct pl_ring_sizes {
    size_t fair;    /* among so many CPUs and watches */
    size_t allowed; /* the same, or less if the limit on locked memory would leave others none */
};
struct pl_ring_sizes pl_ring_budget_share(size_t wanted, size_t cpus, size_t sharers);

#endif
