/* SPDX-License-Identifier: GPL-2.0-only */
#include "rule/metric.h"

#include <math.h>

enum {
    WAITING,
    RUNNING,
    DONE
};

const struct pl_stock_metric pl_stock_metrics[] = {
    {"cpu-percent", "task-clock", NULL, 100},
    {"ipc", "instructions", "cycles", 1},
    {"cache-miss-ratio", "cache-misses", "cache-references", 1},
    {"branch-miss-ratio", "branch-misses", "branches", 1},
    {"mpki", "cache-misses", "instructions", 1000},
    {0},
};

void pl_view_init(struct pl_view *view, const struct pl_schema *schema,
                  const struct pl_batch *batch, const struct pl_row *row)
{
    view->schema = schema;
    view->who = row->who;
    view->mono_ns = batch->end_ns;
    view->unix_ns = batch->end_ns + batch->unix_offset_ns;
    view->duration_ns = batch->end_ns - batch->start_ns;
    view->flags = row->flags | batch->flags;
    /* Where records were lost, having none does not mean that it slept. */
    bool unknown = (view->flags & PL_LOST) && !(row->flags & PL_RAN);
    view->coverage = unknown ? 0 : 1;
    for (size_t i = 0; i < schema->events; i++) {
        const struct pl_column *column = &schema->columns[i];
        const struct pl_reading *reading = &row->readings[column->first];
        bool from_os = pl_reading_is_os(reading);

        if (from_os && (reading->enabled & PL_OS_KNOWN) && (reading->enabled & PL_OS_UNKNOWN))
            view->flags |= PL_PARTIAL;
        if ((unknown && !from_os) || !column->countable) {
            view->values[i] = NAN;
            continue;
        }
        view->values[i] = pl_parts_estimate(reading, column->parts) * column->scale;
        view->coverage = fmin(view->coverage, pl_parts_coverage(reading, column->parts));
    }
    memset(view->progress, WAITING, schema->count - schema->events);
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
        value = metric->factor * view->values[metric->over] /
                (metric->under < 0 ? (double)view->duration_ns : view->values[metric->under]);
    *progress = DONE;
    return view->values[column] = isfinite(value) ? value : NAN;
}

void pl_view_complete(struct pl_view *view)
{
    for (size_t i = view->schema->events; i < view->schema->count; i++)
        pl_view_value(view, i);
}
