/* SPDX-License-Identifier: GPL-2.0-only */
/* An alert on a whole watch that has no target, or no usable data. No system calls. */
#ifndef PL_RULE_ABSENCE_H
#define PL_RULE_ABSENCE_H

#include "rule/alert.h"

struct pl_absence;

/* Both must outlive it. */
int pl_absence_new(const struct pl_alert_spec *spec, const struct pl_schema *schema,
                   struct pl_absence **absence, struct pl_error *error);
void pl_absence_free(struct pl_absence *absence);
void pl_absence_feed(struct pl_absence *absence, const struct pl_batch *batch, pl_notice_fn *tell,
                     void *context);

#endif
