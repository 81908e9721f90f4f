/* SPDX-License-Identifier: GPL-2.0-only */
/* An alert's state for each identity, on the batches' clock. No system calls. */
#ifndef PL_RULE_ALERT_H
#define PL_RULE_ALERT_H

#include "base/spec.h"
#include "base/view.h"

enum {
    PL_LONGEST_WINDOW = 100000
}; /* in intervals */

struct pl_alert;

typedef void pl_notice_fn(void *context, const struct pl_notice *notice);

/* Checks the spec against the watch's columns. Both must outlive the alert. */
int pl_alert_new(const struct pl_alert_spec *spec, const struct pl_schema *schema,
                 struct pl_alert **alert, struct pl_error *error);
void pl_alert_free(struct pl_alert *alert);
/* The column that it judges. */
size_t pl_alert_column(const struct pl_alert *alert);
/* Takes the watch's next batch, and calls `tell` for each change of state. */
void pl_alert_feed(struct pl_alert *alert, const struct pl_batch *batch, pl_notice_fn *tell,
                   void *context);

#endif
