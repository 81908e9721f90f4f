/* SPDX-License-Identifier: GPL-2.0-only */
/* A watch's forecast, for people. */
#include <sys/param.h>
#include <sys/resource.h>

#include "base/escape.h"
#include "run/check.h"
#include "run/parts.h"

enum {
    LABEL_WIDTH = 28,
    MOST_INSTANCES = 12
};

static void add_label(struct pl_buf *out, const char *label)
{
    size_t start = out->size;

    pl_buf_str(out, "  ");
    pl_escape_terminal(out, label);
    pl_buf_printf(out, " %*s", LABEL_WIDTH - (int)MIN(out->size - start, LABEL_WIDTH), "");
}

static void end_line(struct pl_buf *out, const char *text)
{
    pl_escape_terminal(out, text);
    pl_buf_char(out, '\n');
}

static void add_permission(const struct pl_forecast *forecast, struct pl_buf *out)
{
    struct pl_error why;

    add_label(out, "permission");
    if (forecast->needs == PL_ACCESS_NONE) {
        end_line(out, "none is needed");
        return;
    }
    pl_probe_explain_access(forecast->needs, &why);
    pl_buf_printf(out, "for %s: ", pl_access_names[forecast->needs][1]);
    end_line(out, forecast->watch->plan.access >= forecast->needs ? "granted" : why.text);
}

static void add_descriptors(const struct pl_forecast *forecast, struct pl_buf *out)
{
    struct rlimit files = {0};

    add_label(out, "descriptors");
    pl_buf_uint(out, forecast->descriptors);
    if (!getrlimit(RLIMIT_NOFILE, &files) && forecast->descriptors > files.rlim_max)
        pl_buf_printf(out, ", which is over the limit of %ju; raise it (ulimit -Hn)",
                      (uintmax_t)files.rlim_max);
    pl_buf_char(out, '\n');
}

static void add_multiplexing(const struct pl_forecast *forecast, struct pl_buf *out)
{
    const struct pl_watch *watch = forecast->watch;

    add_label(out, "multiplexing");
    if (forecast->turns < 2)
        pl_buf_str(out, "none");
    else
        pl_buf_printf(out, "%zu groups take turns, so their counts are estimates", forecast->turns);
    end_line(out, watch->plan.split.count ? "; a group that is too big was split" : "");
    for (size_t i = 0; i < watch->rule_count; i++) {
        if (!pl_rule_is_starved(watch->rules[i]))
            continue;
        add_label(out, "");
        pl_buf_str(out, "that is too little for the min_coverage of the alert ");
        end_line(out, watch->rules[i]->spec.name);
    }
}

static void add_event(const struct pl_plan *plan, const struct pl_column *column,
                      struct pl_buf *out)
{
    const struct pl_plan_column *first = &plan->columns[column->first];
    size_t group = 0;

    add_label(out, column->name);
    if (first->problem) {
        pl_buf_str(out, "cannot be counted: ");
        end_line(out, first->problem);
        return;
    }
    for (size_t i = column->first; i < column->first + column->parts; i++) {
        size_t own = pl_plan_group_of(plan, i);

        group = pl_plan_turns(plan, own) > pl_plan_turns(plan, group) ? own : group;
    }
    pl_buf_str(out, first->user_only ? "counted, in user mode only" : "counted");
    if (column->parts > 1)
        pl_buf_printf(out, ", as the sum of %zu counters", column->parts);
    if (group)
        pl_buf_printf(out, ", in group %zu, about %.0f%% of the time", group,
                      100.0 / (double)pl_plan_turns(plan, group));
    pl_buf_char(out, '\n');
}

static void add_columns(const struct pl_watch *watch, struct pl_buf *out)
{
    for (size_t i = 0; i < watch->schema.events; i++)
        add_event(&watch->plan, &watch->schema.columns[i], out);
    for (size_t i = watch->schema.events; i < watch->schema.count; i++) {
        const char *problem = pl_check_metric_problem(watch, i);

        add_label(out, watch->schema.columns[i].name);
        pl_buf_str(out, problem ? "cannot be computed: " : "computed");
        if (!problem && watch->schema.columns[i].apart)
            pl_buf_str(out, ", from events that take turns");
        end_line(out, problem ? problem : "");
    }
}

static void add_outputs(const struct pl_watch *watch, struct pl_buf *out)
{
    for (size_t i = 0; i < watch->feed_count; i++) {
        const struct pl_output *output = &watch->feeds[i].output;

        add_label(out, output->notices_only ? "alerts" : "rows");
        pl_buf_printf(out, "%s to ", output->format->name);
        end_line(out, pl_sink_name(output->sink));
    }
}

/* The first instance in full, because the others differ only in that part. */
static void add_series(const struct pl_forecast *forecast, const char *label, const char *root,
                       char separator, struct pl_buf *out)
{
    const struct pl_strings *instances = &forecast->instances;

    for (size_t i = 0; i < forecast->names.count; i++) {
        add_label(out, i ? "" : label);
        pl_escape_terminal(out, root);
        pl_buf_printf(out, "%s%c%s\n", instances->items[0], separator, forecast->names.items[i]);
    }
    for (size_t i = 1; i < instances->count && i <= MOST_INSTANCES; i++) {
        add_label(out, "");
        if (i < MOST_INSTANCES)
            pl_buf_printf(out, "and the same for pmulua-%s\n", instances->items[i]);
        else
            pl_buf_printf(out, "and for %zu more, which --json lists\n", instances->count - i);
    }
}

void pl_check_write_text(const struct pl_forecast *forecast, struct pl_buf *out)
{
    const struct pl_watch *watch = forecast->watch;
    const struct pl_watch_spec *spec = &watch->spec;

    pl_buf_printf(out, "%s: per %s, every %s, %zu alert%s\n", spec->name, pl_per_names[spec->per],
                  pl_format_duration(spec->every_ns).text, watch->rule_count,
                  watch->rule_count == 1 ? "" : "s");
    add_label(out, "engine");
    pl_buf_printf(out, "%s, because %s\n", forecast->engine, forecast->reason);
    add_permission(forecast, out);
    add_descriptors(forecast, out);
    add_multiplexing(forecast, out);
    add_columns(watch, out);
    add_outputs(watch, out);
    if (!forecast->problem && !forecast->graphite_roots.count && !forecast->is_regions)
        add_series(forecast, "series in collectd", "HOST/pmulua-", '/', out);
    for (size_t i = 0; !forecast->problem && i < forecast->graphite_roots.count; i++)
        add_series(forecast, "series in Graphite", forecast->graphite_roots.items[i], '.', out);
    if (forecast->problem) {
        pl_buf_str(out, "  it cannot start: ");
        end_line(out, forecast->problem);
    }
}
