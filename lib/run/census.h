/* SPDX-License-Identifier: GPL-2.0-only */
/* The names or cgroups that have a process now. Rows cannot tell: a sleeper has none. */
#ifndef PL_RUN_CENSUS_H
#define PL_RUN_CENSUS_H

#include "base/spec.h"
#include "rule/rollup.h"

enum {
    PL_EXPIRY_SEALS = 30 /* from one census to the next */
};

/* Ends the series that have neither run since the last call nor a process in /proc now. */
void pl_census_expire(struct pl_rollup *rollup, const struct pl_watch_spec *spec);

#endif
