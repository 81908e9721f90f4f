/* SPDX-License-Identifier: GPL-2.0-only */
#include "rule/metric.h"

#include <math.h>
#include <sys/param.h>

#include "base/clock.h"
#include "rule/expr.h"

enum {
    WAITING,
    RUNNING,
    DONE
};

/* Where records were lost, having none does not mean that it slept. */
static bool is_unknown(const struct pl_view *view, const struct pl_row *row)
{
    return (view->flags & PL_LOST) && !(row->flags & PL_RAN);
}

/* An event's value from the readings at `first`, which also bear on the flags and the coverage. */
static inline double take_event(struct pl_view *view, const struct pl_column *column,
                                const struct pl_row *row, size_t first)
{
    const struct pl_reading *reading = &row->readings[first];
    bool from_os = pl_reading_is_os(reading);

    if (from_os && (reading->enabled & PL_OS_KNOWN) && (reading->enabled & PL_OS_UNKNOWN))
        view->flags |= PL_PARTIAL;
    if ((is_unknown(view, row) && !from_os) || !column->countable)
        return NAN;
    if (!reading->running && column->extreme) /* there was no call */
        return NAN;
    view->coverage = fmin(view->coverage, pl_parts_coverage(reading, column->parts));
    return pl_parts_estimate(reading, column->parts) * column->scale;
}

void pl_view_init(struct pl_view *view, const struct pl_schema *schema,
                  const struct pl_batch *batch, const struct pl_row *row)
{
    view->schema = schema;
    view->who = row->who;
    view->mono_ns = batch->end_ns;
    view->unix_ns = batch->end_ns + batch->unix_offset_ns;
    view->duration_ns = batch->end_ns - batch->start_ns;
    view->flags = row->flags | batch->flags;
    view->coverage = is_unknown(view, row) ? 0 : 1;
    for (size_t i = 0; i < schema->events; i++)
        view->values[i] = take_event(view, &schema->columns[i], row, schema->columns[i].first);
    for (size_t i = 0; i < schema->spare_count; i++)
        view->values[schema->count + i] = take_event(
            view, &schema->columns[schema->spares[i].column], row, schema->spares[i].first);
    memset(view->progress, WAITING, schema->count - schema->events);
}

static double evaluate(const struct pl_view *view, const struct pl_column *metric)
{
    double counts[PL_MAX_EVENTS];

    if (!metric->expr)
        return NAN;
    /* The tables' formulas take plain counts, and bring their own factors. */
    for (size_t i = 0; i < metric->input_count; i++)
        counts[i] = view->values[metric->inputs[i].value] /
                    view->schema->columns[metric->inputs[i].column].scale;
    return pl_expr_run(metric->expr, counts, (double)view->duration_ns) * metric->scale;
}

double pl_view_value(struct pl_view *view, size_t column)
{
    const struct pl_schema *schema = view->schema;
    const struct pl_column *metric = &schema->columns[column];
    double value;

    if (column < schema->events)
        return view->values[column];
    unsigned char *progress = &view->progress[column - schema->events];
    if (*progress != WAITING) /* one that depends on itself is missing */
        return *progress == DONE ? view->values[column] : NAN;
    *progress = RUNNING;
    if (metric->function)
        value = schema->call(schema->script, metric->function, view, column);
    else
        value = evaluate(view, metric);
    *progress = DONE;
    return view->values[column] = isfinite(value) ? value : NAN;
}

void pl_view_complete(struct pl_view *view)
{
    for (size_t i = view->schema->events; i < view->schema->count; i++)
        pl_view_value(view, i);
}

double pl_peak_rate(const struct pl_schema *schema, size_t event, const struct pl_batch *batch,
                    const struct pl_row *row)
{
    const struct pl_column *column = &schema->columns[event];
    const struct pl_reading *reading = &row->readings[column->first];
    uint64_t length = batch->end_ns - batch->start_ns;

    /* The sliver at either end of a run would give wild rates. */
    if (batch->flags & PL_SHORT)
        length = MAX(length, schema->every_ns);
    if (pl_reading_is_os(reading)) /* it may be of several rows */
        length = MAX(length, PL_OS_PERIOD);
    if ((row->flags & PL_BACKLOG) || pl_parts_coverage(reading, column->parts) < PL_PEAK_COVERAGE)
        return NAN;
    return pl_parts_estimate(reading, column->parts) * column->scale / ((double)length / PL_SECOND);
}
