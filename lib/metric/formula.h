/* SPDX-License-Identifier: GPL-2.0-only */
/* A metric compiled for this machine: its steps, and the events that it needs. */
#ifndef PL_METRIC_FORMULA_H
#define PL_METRIC_FORMULA_H

#include "base/value.h"
#include "metric/catalog.h"
#include "metric/platform.h"

struct pl_formula {
    struct pl_expr *expr;
    struct pl_strings events; /* its inputs in their order, each as pl_event_parse takes it */
    bool ungrouped;           /* the tables say that they must not be made to share a group */
    char *problem;            /* why it cannot be counted here; then it has nothing else */
};

/*
 * Fills in a zeroed formula, which must be cleared whether or not it succeeds. It fails only
 * without memory, or for a mistake in a user's file. Nothing is opened, so an event may yet be
 * refused.
 */
int pl_formula_make(struct pl_formula *formula, const struct pl_metric *metric,
                    const struct pl_catalog *catalog, struct pl_platform *platform,
                    struct pl_error *error);
void pl_formula_clear(struct pl_formula *formula);

#endif
