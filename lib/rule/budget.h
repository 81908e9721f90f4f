/* SPDX-License-Identifier: GPL-2.0-only */
/* An alert on each identity's running total. No system calls. */
#ifndef PL_RULE_BUDGET_H
#define PL_RULE_BUDGET_H

#include "rule/alert.h"

struct pl_budget;

/* Both must outlive it. */
int pl_budget_new(const struct pl_alert_spec *spec, const struct pl_schema *schema,
                  struct pl_budget **budget, struct pl_error *error);
void pl_budget_free(struct pl_budget *budget);
/* Takes what was counted since the last call. Only counts, never estimates, can fire it here. */
void pl_budget_feed(struct pl_budget *budget, const struct pl_batch *batch, pl_notice_fn *tell,
                    void *context);
/* At the end, and at an exit, a multiplexed total is judged by its estimate. */
void pl_budget_finish(struct pl_budget *budget, pl_notice_fn *tell, void *context);
/* After that: why it may have been passed unseen, or NULL. `gaps` are the flags that mean loss. */
const char *pl_budget_doubt(const struct pl_budget *budget, unsigned gaps);

#endif
