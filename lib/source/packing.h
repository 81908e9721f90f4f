/* SPDX-License-Identifier: GPL-2.0-only */
/* Puts a plan's counters into as few groups as will run. It opens nothing itself. */
#ifndef PL_SOURCE_PACKING_H
#define PL_SOURCE_PACKING_H

#include "source/plan.h"

/* Whether these columns of one PMU can be counted at once. */
typedef bool pl_fits_fn(void *context, const struct pl_plan *plan, const size_t *columns,
                        size_t count);

/* Makes the groups from the columns that are PL_FROM_GROUP. Some of those may become twins. */
int pl_pack(struct pl_plan *plan, pl_fits_fn *fits, void *context, struct pl_error *error);
/* The CPUs that the event's PMU is on, or NULL if that is all of them. */
const char *pl_packing_cpus(const struct pl_plan *plan, const struct pl_event *event);

#endif
