/* SPDX-License-Identifier: GPL-2.0-only */
/* The numbers that a script keeps with pmu.count and pmu.gauge. Only the rules thread has them. */
#ifndef PL_RUN_VALUES_H
#define PL_RUN_VALUES_H

#include "run/session.h"

struct pl_kept_value {
    const char *name, *subject; /* the subject is "" for the watch as a whole */
    bool is_total;
    long double value;
};

/* Adds to a total, or sets a gauge. */
int pl_values_put(struct pl_watch *watch, const struct pl_kept_value *value,
                  struct pl_error *error);
/* Its pl_kept_values, oldest first; or NULL. After this, pl_values_log leaves them to the script.
 */
const struct pl_map *pl_values_read(struct pl_watch *watch);
void pl_values_seal(struct pl_watch *watch, pmulua_value_fn *take, void *context);
void pl_values_log(const struct pl_watch *watch);
void pl_values_free(struct pl_values *values);

#endif
