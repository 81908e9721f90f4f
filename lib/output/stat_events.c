/* SPDX-License-Identifier: GPL-2.0-only */
/* From a watch's columns to the events that perf would list, under its names and in its units. */
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/param.h>

#include "output/stat.h"

static enum pl_stat_tool tool_of(const char *name, const struct pl_counter *counter)
{
    static const char *const names[] = {[PL_TOOL_DURATION] = "duration_time",
                                        [PL_TOOL_USER] = "user_time",
                                        [PL_TOOL_SYSTEM] = "system_time"};

    if (counter->type != PERF_TYPE_SOFTWARE || counter->config != PERF_COUNT_SW_DUMMY)
        return PL_TOOL_NONE;
    for (size_t i = PL_TOOL_DURATION; i < PL_COUNT(names); i++) {
        if (!strncmp(name, names[i], strlen(names[i])))
            return (enum pl_stat_tool)i;
    }
    return PL_TOOL_NONE;
}

/* perf names the box of an uncore event that was written without its PMU in brackets. */
static char *name_of(const char *name, const struct pl_counter *counter, bool is_part)
{
    struct pl_buf text = {0};

    if (is_part && !counter->on_core && !strchr(name, '/'))
        pl_buf_printf(&text, "%s [%.*s]", name, (int)strcspn(counter->part, "/"), counter->part);
    else
        pl_buf_str(&text, is_part ? counter->part : name);
    if (counter->fell_back && pl_buf_text(&text))
        pl_buf_str(&text, strpbrk(text.data, "/:") ? "u" : ":u");
    if (!pl_buf_text(&text))
        pl_buf_free(&text);
    return text.data;
}

static int add_event(struct pl_stat *stat, const struct pl_column *column, size_t first,
                     bool is_part, const char *cgroup)
{
    const struct pl_counter *counter = &stat->output->counters[first];
    const char *name = strcmp(column->name, PL_STAT_FILLER) ? column->name : "duration_time";
    struct pl_stat_event *event = PL_PUSH(stat->events, stat->event_count);

    if (!event)
        return -ENOMEM;
    *event = (struct pl_stat_event){.name = name_of(name, counter, is_part),
                                    .unit = counter->unit ? counter->unit : "",
                                    .cgroup = cgroup,
                                    .column = column,
                                    .counter = counter,
                                    .first = first,
                                    .parts = is_part ? 1 : column->parts,
                                    .scale = column->is_clock ? 1e-6 : column->scale,
                                    .tool = tool_of(name, counter)};
    if (column->is_clock || event->tool)
        event->unit = event->tool ? "ns" : "msec";
    if (column->countable)
        stat->unit_width = MAX(stat->unit_width, (int)strlen(event->unit));
    return event->name ? 0 : -ENOMEM;
}

static int add_column(struct pl_stat *stat, const struct pl_column *column, const char *cgroup)
{
    int result = 0;

    if (!stat->spec->no_merge || !stat->output->counters[column->first].part)
        return add_event(stat, column, column->first, false, cgroup);
    for (size_t i = 0; !result && i < column->parts; i++)
        result = add_event(stat, column, column->first + i, true, cgroup);
    return result;
}

static size_t event_of(const struct pl_stat *stat, const struct pl_column *column)
{
    size_t i = 0;

    while (i < stat->event_count && stat->events[i].column != column)
        i++;
    return i;
}

size_t pl_stat_host(const struct pl_stat *stat, const struct pl_column *metric)
{
    const struct pl_column *columns = stat->output->schema->columns;
    size_t host = metric->input_count ? event_of(stat, &columns[metric->inputs[0].column])
                                      : stat->event_count;

    return MIN(host, stat->event_count - 1);
}

int pl_stat_list_events(struct pl_stat *stat)
{
    const struct pl_schema *schema = stat->output->schema;
    const struct pl_strings *names = &stat->spec->events, *cgroups = &stat->spec->cgroups;
    const char *rest = cgroups->count ? cgroups->items[cgroups->count - 1] : "";
    int result = 0;

    stat->unit_width = (int)strlen("unit");
    for (size_t i = 0; !result && i < names->count; i++) {
        int column = pl_schema_find(schema, names->items[i]);

        result = column < 0 ? 0 : add_column(stat, &schema->columns[column], cgroups->items[i]);
    }
    for (size_t i = 0; !result && i < schema->events; i++) {
        const struct pl_column *column = &schema->columns[i];

        /* Metrics that read no event still need a line. */
        if (event_of(stat, column) == stat->event_count &&
            (strcmp(column->name, PL_STAT_FILLER) || schema->events == 1))
            result = add_column(stat, column, rest);
    }
    for (size_t i = schema->events; !result && i < schema->count; i++)
        stat->events[pl_stat_host(stat, &schema->columns[i])].has_metrics = true;
    return result;
}
