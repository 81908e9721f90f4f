/* SPDX-License-Identifier: GPL-2.0-only */
/* The parts of what `pmulua check` prints. */
#ifndef PL_RUN_CHECK_H
#define PL_RUN_CHECK_H

#include "run/session.h"

/* What a watch with a plan would do. */
struct pl_forecast {
    const struct pl_watch *watch;
    const char *problem; /* why it cannot start, or NULL */
    size_t descriptors;
    enum pl_access needs; /* for all that it asks for */
    size_t turns;         /* the most groups that share one PMU */
    const char *engine, *reason;
    bool is_regions;
    /* Its series in collectd and Graphite are each instance with each name. */
    struct pl_strings instances, names;
    struct pl_strings graphite_roots;
};

/* What the machine's report calls each level of access, in JSON and in text. */
extern const char *const pl_access_names[][2];

/* check_machine.c */
void pl_check_describe_machine(struct pmulua_session *session, bool json, struct pl_buf *out);

/* check_series.c: fills in the instances, names and roots. Returns 0 or -ENOMEM. */
int pl_check_foresee_series(struct pl_watch *watch, struct pl_forecast *forecast);

/* check_json.c and check_text.c */
void pl_check_write_json(const struct pl_forecast *forecast, struct pl_buf *out);
void pl_check_write_text(const struct pl_forecast *forecast, struct pl_buf *out);

/* check.c: NULL, or why the metric in this column would always be missing. */
const char *pl_check_metric_problem(const struct pl_watch *watch, size_t column);

#endif
