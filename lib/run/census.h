/* SPDX-License-Identifier: GPL-2.0-only */
/* The names or cgroups that have a process now. Rows cannot tell: a sleeper has none. */
#ifndef PL_RUN_CENSUS_H
#define PL_RUN_CENSUS_H

#include "base/map.h"
#include "base/spec.h"

/* Set `spec`, and zero the rest. /proc is read at the first question, if one is asked. */
struct pl_census {
    const struct pl_watch_spec *spec;
    struct pl_map names;
    bool taken, failed;
};

/* Whether a row of the watch could have this name or cgroup. In doubt, true. */
bool pl_census_has(void *census, const char *name);
void pl_census_clear(struct pl_census *census);

#endif
