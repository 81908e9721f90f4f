/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A watch at the pace of a time-series store: running totals, and the peaks that a slow interval
 * would hide. Pids fold into names, so that a restart makes no new series.
 */
#ifndef PL_RULE_ROLLUP_H
#define PL_RULE_ROLLUP_H

#include "base/view.h"
#include "pmulua_daemon.h"

struct pl_rollup;

/* Fails if two columns would get one series name. */
int pl_rollup_new(const struct pl_schema *schema, size_t max_series, struct pl_rollup **rollup,
                  struct pl_error *error);
void pl_rollup_free(struct pl_rollup *rollup);
void pl_rollup_add(struct pl_rollup *rollup, const struct pl_batch *batch);
/* Gives the values of what was added since the last call, if anything was. */
void pl_rollup_seal(struct pl_rollup *rollup, pmulua_value_fn *take, void *context);
/*
 * Before a seal: ends each series that has not run since the last call, unless `lives` says that
 * its name still has a process. Only the totals are kept, of the last max_series to end, so that
 * a name that comes back goes on from where it was.
 */
void pl_rollup_expire(struct pl_rollup *rollup, bool (*lives)(void *context, const char *name),
                      void *context);

#endif
