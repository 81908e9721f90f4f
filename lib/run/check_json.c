/* SPDX-License-Identifier: GPL-2.0-only */
/* A watch's forecast, for programs. */
#include <inttypes.h>

#include "base/escape.h"
#include "run/check.h"

static void add_text(struct pl_buf *out, const char *key, const char *text)
{
    pl_buf_printf(out, ",\"%s\":", key);
    if (text)
        pl_escape_json(out, text);
    else
        pl_buf_str(out, "null");
}

static void begin_object(struct pl_buf *out, bool first, const char *name)
{
    pl_buf_str(out, first ? "{\"name\":" : ",{\"name\":");
    pl_escape_json(out, name);
}

static void end_object(struct pl_buf *out, const char *problem)
{
    pl_buf_printf(out, ",\"supported\":%s", problem ? "false" : "true");
    add_text(out, "problem", problem);
    pl_buf_char(out, '}');
}

static void add_counter(const struct pl_plan *plan, size_t index, struct pl_buf *out)
{
    const struct pl_event *event = &plan->events->items[index];
    const struct pl_plan_column *column = &plan->columns[index];
    size_t group = pl_plan_group_of(plan, index);

    begin_object(out, index == 0, event->name);
    pl_buf_printf(out, ",\"type\":%" PRIu32 ",\"config\":%ju,\"config1\":%ju,\"config2\":%ju",
                  event->attr.type, (uintmax_t)event->attr.config, (uintmax_t)event->attr.config1,
                  (uintmax_t)event->attr.config2);
    add_text(out, "part", event->part);
    add_text(out, "unit", event->unit);
    pl_buf_printf(out, ",\"user_only\":%s,\"group\":%zu,\"coverage\":",
                  column->user_only ? "true" : "false", group);
    pl_buf_number(out, column->problem ? 0 : 1.0 / (double)pl_plan_turns(plan, group));
    end_object(out, column->problem);
}

static void add_columns(const struct pl_watch *watch, struct pl_buf *out)
{
    const struct pl_schema *schema = &watch->schema;

    pl_buf_str(out, ",\"events\":[");
    for (size_t i = 0; i < schema->events; i++) {
        for (size_t part = 0; part < schema->columns[i].parts; part++)
            add_counter(&watch->plan, schema->columns[i].first + part, out);
    }
    pl_buf_str(out, "],\"metrics\":[");
    for (size_t i = schema->events; i < schema->count; i++) {
        begin_object(out, i == schema->events, schema->columns[i].name);
        add_text(out, "unit", schema->columns[i].unit);
        end_object(out, pl_check_metric_problem(watch, i));
    }
    pl_buf_char(out, ']');
}

static void add_series(const struct pl_forecast *forecast, const char *root, char separator,
                       struct pl_buf *out)
{
    struct pl_buf name = {0};

    for (size_t i = 0; i < forecast->instances.count; i++) {
        for (size_t j = 0; j < forecast->names.count; j++) {
            pl_buf_clear(&name);
            pl_buf_printf(&name, "%s%s%c%s", root, forecast->instances.items[i], separator,
                          forecast->names.items[j]);
            out->failed |= !pl_buf_text(&name);
            if (out->failed)
                break;
            pl_buf_str(out, out->data[out->size - 1] == '[' ? "" : ",");
            pl_escape_json(out, name.data);
        }
    }
    pl_buf_free(&name);
}

void pl_check_write_json(const struct pl_forecast *forecast, struct pl_buf *out)
{
    const struct pl_watch *watch = forecast->watch;

    begin_object(out, true, watch->spec.name);
    add_text(out, "engine", forecast->engine);
    pl_buf_printf(out, ",\"descriptors\":%zu", forecast->descriptors);
    add_text(out, "reason", forecast->reason);
    add_text(out, "error", forecast->problem);
    add_text(out, "needs", pl_access_names[forecast->needs][0]);
    pl_buf_printf(out, ",\"permitted\":%s,\"turns\":%zu",
                  watch->plan.access >= forecast->needs ? "true" : "false", forecast->turns);
    add_columns(watch, out);
    pl_buf_str(out, ",\"series\":[");
    if (!forecast->is_regions)
        add_series(forecast, "pmulua-", '/', out);
    pl_buf_str(out, "],\"graphite\":[");
    for (size_t i = 0; i < forecast->graphite_roots.count; i++)
        add_series(forecast, forecast->graphite_roots.items[i], '.', out);
    pl_buf_str(out, "]}");
}
