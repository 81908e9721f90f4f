/* SPDX-License-Identifier: GPL-2.0-only */
/* From raw readings to what users see. Metrics are computed after folding, and never averaged. */
#ifndef PL_RULE_METRIC_H
#define PL_RULE_METRIC_H

#include "base/view.h"

/* Sets the times, flags and events from a row of `batch`, which itself may be empty. */
void pl_view_init(struct pl_view *view, const struct pl_schema *schema,
                  const struct pl_batch *batch, const struct pl_row *row);
/* Computes a metric the first time it is asked for. NaN is missing. */
double pl_view_value(struct pl_view *view, size_t column);
void pl_view_complete(struct pl_view *view);
/* An estimate from less time on the PMU is too rough for a peak. */
#define PL_PEAK_COVERAGE 0.25
/*
 * An event's rate in one row, per second, as a candidate for a peak: it is never too high for want
 * of time. NaN if it is unknown, or not to be trusted.
 */
double pl_peak_rate(const struct pl_schema *schema, size_t event, const struct pl_batch *batch,
                    const struct pl_row *row);

#endif
