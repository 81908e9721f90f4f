/* SPDX-License-Identifier: GPL-2.0-only */
/* Hands out a watch's identities, by its `per` and within its `max_series`. */
#ifndef PL_TARGET_SERIES_H
#define PL_TARGET_SERIES_H

#include "base/map.h"
#include "base/spec.h"

struct pl_series {
    const struct pl_watch_spec *spec;
    const struct pl_log *log;
    struct pl_identity *special[PL_KEY_FIRST];
    struct pl_map named, cpus; /* these outlive restarts */
    uint64_t next_key;
    size_t live;
    bool warned;
};

/* Returns 0 or -ENOMEM; it must be cleared either way. */
int pl_series_init(struct pl_series *series, const struct pl_watch_spec *spec,
                   const struct pl_log *log);
void pl_series_clear(struct pl_series *series);

/* Past the limit, or without memory, each of these gives the identity named other. */
struct pl_identity *pl_series_named(struct pl_series *series, const char *name);
struct pl_identity *pl_series_cpu(struct pl_series *series, int cpu);
/* The part of a CPU that the watch's nth counted cgroup has. */
struct pl_identity *pl_series_cgroup_on(struct pl_series *series, size_t nth, int cpu);
/* Makes *slot hold the identity that a task's counts go to, or renames it. `tid` may be -1. */
void pl_series_assign(struct pl_series *series, struct pl_identity **slot, int pid, int tid,
                      const char *name);
/* Whether the identity belongs to one process or thread, and so ends with it. */
bool pl_series_is_task(const struct pl_identity *identity);
void pl_series_release(struct pl_series *series, struct pl_identity **slot);

#endif
