/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * scripted [EVENT_FILE]: a watch on a made-up PMU and made-up readings. It opens no counter. Each
 * line of stdin has words between tabs, and is answered by a line of JSON:
 *
 *   list                          the catalog's metrics
 *   event TEXT                    the counters of an event
 *   watch N KEY VALUE ...         declares a watch, and packs it for a core PMU with N counters.
 *                                 The KEY of a metric is `metrics`, or `metrics.ITS_KEY`.
 *   row NS COUNT ENABLED RUNNING ...   the last watch's values for these readings
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/escape.h"
#include "metric/catalog.h"
#include "rule/metric.h"
#include "run/parts.h"
#include "source/packing.h"
#include "source/topdown.h"

enum {
    BOX_COUNTERS = 4
};

static struct pl_buf out, warnings;
static struct pmulua_session *session;
static struct pl_watch *watch;
static const char *event_file;
static char *words;

static const char *next_word(void)
{
    return strsep(&words, "\t");
}

static uint64_t next_number(void)
{
    const char *word = next_word();

    return word ? strtoull(word, NULL, 10) : 0;
}

static void add_text(const char *key, const char *text)
{
    pl_buf_printf(&out, "\"%s\":", key);
    if (text)
        pl_escape_json(&out, text);
    pl_buf_str(&out, text ? "," : "null,");
}

/* Ends a list or an object, whose items each end in a comma. */
static void end(char bracket)
{
    out.size -= out.size && out.data[out.size - 1] == ',';
    pl_buf_printf(&out, "%c,", bracket);
}

static void hear(void *context, enum pmulua_level level, const char *text)
{
    (void)context, (void)level;
    pl_buf_printf(&warnings, "%s\n", text);
}

static int renew_session(void)
{
    pmulua_session_free(session);
    watch = NULL;
    pl_buf_clear(&warnings);
    session = pmulua_session_new(PMULUA_HOST_COMMAND);
    if (!session)
        abort();
    session->log.write = hear;
    return event_file ? pmulua_session_load_events(session, event_file) : 0;
}

static int list(void)
{
    struct pl_catalog catalog = {0};
    int result = pl_catalog_open(&catalog, &session->names, &session->error);

    pl_buf_str(&out, "\"metrics\":[");
    for (size_t i = 0; i < catalog.count; i++) {
        pl_buf_printf(&out, "{\"stock\":%d,", catalog.items[i].stock);
        add_text("name", catalog.items[i].name);
        add_text("pmu", catalog.items[i].pmu);
        add_text("groups", catalog.items[i].groups);
        end('}');
    }
    end(']');
    pl_catalog_clear(&catalog);
    return result;
}

static void add_counters(const struct pl_event_list *events, const struct pl_plan *plan)
{
    pl_buf_str(&out, "\"counters\":[");
    for (size_t i = 0; i < events->count; i++) {
        const struct pl_event *event = &events->items[i];
        const struct perf_event_attr *attr = &event->attr;

        pl_buf_printf(&out, "{\"code\":[%u,%llu,%llu,%u,%u],\"on_core\":%d,", attr->type,
                      attr->config, attr->config1, (unsigned)attr->exclude_user,
                      (unsigned)attr->exclude_kernel, event->on_core);
        if (plan)
            pl_buf_printf(&out, "\"group\":%zu,\"opened\":%d,", pl_plan_group_of(plan, i),
                          plan->columns[i].origin == PL_FROM_GROUP);
        add_text("name", event->name);
        add_text("unavailable", event->unavailable);
        end('}');
    }
    end(']');
}

static int event(void)
{
    struct pl_event_list events = {0};
    int result = pl_event_parse(&events, words ? words : "", &session->names, &session->error);

    add_counters(&events, NULL);
    pl_event_list_clear(&events);
    return result;
}

static bool fits(void *counters, const struct pl_plan *plan, const size_t *columns, size_t count)
{
    uint64_t on_core = 0, in_box = 0;

    for (size_t i = 0; i < count; i++) {
        const struct pl_event *member = &plan->events->items[columns[i]];

        on_core += member->on_core && !pl_topdown_needs_slots(member);
        in_box += member->class == PL_EVENT_UNCORE;
    }
    return on_core <= *(uint64_t *)counters && in_box <= BOX_COUNTERS;
}

/* As if everything that has an encoding opened. */
static int make_plan(uint64_t counters)
{
    struct pl_plan *plan = &watch->plan;

    plan->events = &watch->events;
    plan->core_kinds = pl_event_core_kinds();
    plan->columns = calloc(watch->events.count, sizeof(*plan->columns));
    if (!plan->columns)
        abort();
    for (size_t i = 0; i < watch->events.count; i++) {
        const struct pl_event *counter = &watch->events.items[i];

        if (counter->unavailable)
            plan->columns[i].problem = strdup(counter->unavailable);
        else
            plan->columns[i].origin =
                counter->class == PL_EVENT_CLOCK ? PL_FROM_CLOCK : PL_FROM_GROUP;
    }
    int result = pl_pack(plan, fits, &counters, &session->error);
    if (!result)
        result = pl_columns_apply_plan(watch, &session->error);
    if (!result)
        pl_plan_warn(plan, watch->spec.name, &session->log);
    return result;
}

static void add_columns(const struct pl_schema *schema)
{
    pl_buf_str(&out, "\"columns\":[");
    for (size_t i = 0; i < schema->count; i++) {
        const struct pl_column *column = &schema->columns[i];

        pl_buf_printf(&out, "{\"is_metric\":%d,\"reads\":[", i >= schema->events);
        for (size_t n = 0; n < column->input_count; n++) {
            for (size_t part = 0; part < schema->columns[column->inputs[n].column].parts; part++)
                pl_buf_printf(&out, "%zu,", pl_input_first(schema, &column->inputs[n]) + part);
        }
        end(']');
        add_text("name", column->name);
        add_text("unit", column->unit);
        add_text("problem", column->problem);
        end('}');
    }
    end(']');
}

static int declare(void)
{
    uint64_t counters = next_number();
    struct pmulua_keys *keys = pmulua_keys_new(), *events = pmulua_keys_add_table(keys, "events"),
                       *metrics = pmulua_keys_add_table(keys, "metrics");
    struct pmulua_watch *added = NULL;
    int result = renew_session();

    for (const char *key; (key = next_word());) {
        if (!strncmp(key, "metrics", 7))
            pmulua_keys_add_text(metrics, key[7] ? key + 8 : NULL, next_word());
        else if (!strcmp(key, "events"))
            pmulua_keys_add_text(events, NULL, next_word());
        else
            pmulua_keys_add_text(keys, key, next_word());
    }
    if (!result)
        result = pmulua_session_add_watch(session, keys, &added);
    pmulua_keys_free(keys);
    watch = (struct pl_watch *)added;
    if (result || (result = make_plan(counters)))
        return result;
    add_counters(&watch->events, &watch->plan);
    add_columns(&watch->schema);
    add_text("warnings", pl_buf_text(&warnings));
    return 0;
}

static int row(void)
{
    if (!watch)
        return pl_fail(&session->error, EINVAL, "there is no watch");
    struct pl_batch *batch = pl_batch_new(watch->schema.readings);
    struct pl_identity *who = pl_identity_special(PL_KEY_TOTAL);
    struct pl_row *made = batch && who ? pl_batch_row(batch, who) : NULL;
    struct pl_view view;

    if (!made)
        abort();
    batch->end_ns = next_number();
    made->flags = PL_RAN;
    for (size_t i = 0; i < batch->events; i++) {
        made->readings[i].count = next_number();
        made->readings[i].enabled = next_number();
        made->readings[i].running = next_number();
    }
    pl_plan_fill_twins(&watch->plan, batch);
    pl_view_init(&view, &watch->schema, batch, made);
    pl_buf_printf(&out, "\"coverage\":%.17g,\"values\":{", view.coverage);
    for (size_t i = 0; i < watch->schema.count; i++) {
        double value = pl_view_value(&view, i);

        pl_escape_json(&out, watch->schema.columns[i].name);
        pl_buf_printf(&out, isnan(value) ? ":null," : ":%.17g,", value);
    }
    end('}');
    pl_batch_free(batch);
    pl_identity_drop(who);
    return 0;
}

static int obey(const char *command)
{
    if (!strcmp(command, "list"))
        return list();
    if (!strcmp(command, "event"))
        return event();
    return strcmp(command, "watch") ? row() : declare();
}

int main(int argc, char **argv)
{
    char *line = NULL;
    size_t size = 0;

    event_file = argc > 1 ? argv[1] : NULL;
    renew_session(); /* a watch tells what is wrong with the file */
    while (getline(&line, &size, stdin) > 0) {
        line[strcspn(line, "\n")] = '\0';
        words = line;
        pl_buf_clear(&out);
        pl_buf_char(&out, '{');
        add_text("error", obey(next_word()) ? session->error.text : NULL);
        end('}');
        printf("%.*s\n", (int)out.size - 1, out.data);
        fflush(stdout);
    }
    free(line);
    pmulua_session_free(session);
    pl_buf_free(&out);
    pl_buf_free(&warnings);
    return 0;
}
