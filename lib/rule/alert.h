/* SPDX-License-Identifier: GPL-2.0-only */
/* An alert on a window of each identity's rows, on the batches' clock. No system calls. */
#ifndef PL_RULE_ALERT_H
#define PL_RULE_ALERT_H

#include "base/spec.h"
#include "base/view.h"

enum {
    PL_LONGEST_WINDOW = 100000 /* intervals */
};
#define PL_NO_COLUMN SIZE_MAX

struct pl_alert;

typedef void pl_notice_fn(void *context, const struct pl_notice *notice);

/* Checks the spec against the watch's columns. Both must outlive the alert. */
int pl_alert_new(const struct pl_alert_spec *spec, const struct pl_schema *schema,
                 struct pl_alert **alert, struct pl_error *error);
void pl_alert_free(struct pl_alert *alert);
/* Whether there has ever been data to judge. */
bool pl_alert_evaluated(const struct pl_alert *alert);
/* Whether counts with no known owner have passed its `above`. */
bool pl_alert_strayed(const struct pl_alert *alert);
/* Takes the watch's next batch, and calls `tell` for each change of state. */
void pl_alert_feed(struct pl_alert *alert, const struct pl_batch *batch, pl_notice_fn *tell,
                   void *context);

/* What every kind of alert shares. */
int pl_alert_find_column(const struct pl_alert_spec *spec, const struct pl_schema *schema,
                         size_t *column, struct pl_error *error);
/* A notice at the end of `batch`, with no state, value or limit yet. */
struct pl_notice pl_alert_notice(const struct pl_alert_spec *spec, const struct pl_schema *schema,
                                 size_t column, const struct pl_identity *who,
                                 const struct pl_batch *batch);

/* Neither of these is a program that anyone could be paged about. */
static inline bool pl_alert_applies(const struct pl_identity *who)
{
    return who->key != PL_KEY_IDLE && who->key != PL_KEY_UNATTRIBUTED;
}

#endif
