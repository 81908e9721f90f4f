/* SPDX-License-Identifier: GPL-2.0-only */
/* The cgroup v2 tree: from the id in a sample to the row that it belongs to. */
#ifndef PL_TARGET_CGROUPS_H
#define PL_TARGET_CGROUPS_H

#include "base/map.h"
#include "base/value.h"

struct pl_cgroup {
    bool matched;
    struct pl_identity *identity; /* a cache for the engine; not owned */
    uint64_t id, generation;
    char path[]; /* of the outermost match; with no globs, its own */
};

struct pl_cgroups;

int pl_cgroups_new(const struct pl_strings *globs, struct pl_cgroups **cgroups,
                   struct pl_error *error);
void pl_cgroups_free(struct pl_cgroups *cgroups);
/* Walks the tree if the id is new. NULL if it cannot be named. Valid until the next call. */
struct pl_cgroup *pl_cgroups_find(struct pl_cgroups *cgroups, uint64_t id, uint64_t now);
/* What the kernel reports of a new cgroup, which may be gone again before a walk would see it. */
void pl_cgroups_created(struct pl_cgroups *cgroups, uint64_t id, const char *path, uint64_t now);
const struct pl_map *pl_cgroups_all(const struct pl_cgroups *cgroups);
bool pl_cgroups_hold(const struct pl_cgroups *cgroups, int pid);
/* Whether a match has a process in it. The answer may be a tenth of a second old. */
bool pl_cgroups_populated(struct pl_cgroups *cgroups, uint64_t now);
/* The path of the row that the process is in, which the caller frees; NULL if it is in none. */
char *pl_cgroups_row_of(const struct pl_cgroups *cgroups, int pid);
/* A descriptor of the cgroup, in whichever hierarchy has the perf_event controller. */
int pl_cgroup_open(const char *name, struct pl_error *error);
/* Whether the kernel is likely to report every task as being in the root. */
bool pl_cgroups_dormant(const struct pl_cgroups *cgroups);

#endif
