/* SPDX-License-Identifier: GPL-2.0-only */
#include "rule/rollup.h"

#include <math.h>
#include <stdlib.h>

#include "base/escape.h"
#include "base/map.h"
#include "base/notice.h"
#include "base/value.h"
#include "rule/metric.h"

enum {
    LONGEST_NAME = 127
}; /* collectd's */

struct series {
    char *instance;
    struct pl_row *sum; /* since the last seal */
    bool sealed;        /* at least once */
    bool ran;           /* since the last expiry */
    struct {
        long double total;
        double peak;
    } events[];
};

/* What is left of an expired series. */
struct remains {
    char *name;
    long double totals[];
};

struct pl_rollup {
    const struct pl_schema *schema;
    size_t max_series;
    struct pl_strings names; /* of each column, then of each event's peak */
    struct pl_map series;    /* by name or CPU */
    struct pl_map expired;   /* by name, oldest first */
    struct pl_batch span;    /* no rows: only the times and flags since the last seal */
};

static int add_name(struct pl_rollup *rollup, const struct pl_column *column, const char *suffix,
                    struct pl_error *error)
{
    struct pl_buf name = {0};
    int result = 0;

    pl_escape_series(&name, column->name);
    pl_buf_str(&name, suffix);
    if (!pl_buf_text(&name) || pl_strings_add(&rollup->names, name.data))
        result = pl_no_memory(error);
    else if (name.size > LONGEST_NAME)
        result = pl_fail(error, EINVAL,
                         "\"%.60s...\" is too long for a series name; give it an alias, as in "
                         "events = { short = \"...\" }",
                         column->name);
    for (size_t i = rollup->schema->events; !result && i + 1 < rollup->names.count; i++) {
        if (!strcmp(rollup->names.items[i], name.data))
            result = pl_fail(error, EINVAL, "two series would be named \"%s\"; rename the metric",
                             name.data);
    }
    pl_buf_free(&name);
    return result;
}

int pl_rollup_new(const struct pl_schema *schema, size_t max_series, struct pl_rollup **out,
                  struct pl_error *error)
{
    struct pl_rollup *rollup = calloc(1, sizeof(*rollup));
    int result = 0;

    if (!rollup)
        return pl_no_memory(error);
    rollup->schema = schema;
    rollup->max_series = max_series;
    for (size_t i = 0; !result && i < schema->count; i++)
        result = add_name(rollup, &schema->columns[i], "", error);
    for (size_t i = 0; !result && i < schema->events; i++)
        result = add_name(rollup, &schema->columns[i], "_peak", error);
    if (result)
        pl_rollup_free(rollup);
    else
        *out = rollup;
    return result;
}

static void free_series(void *value)
{
    struct series *series = value;

    if (series->sum)
        pl_identity_drop(series->sum->who);
    free(series->sum);
    free(series->instance);
    free(series);
}

static void free_remains(void *value)
{
    struct remains *remains = value;

    if (remains)
        free(remains->name);
    free(remains);
}

void pl_rollup_free(struct pl_rollup *rollup)
{
    if (!rollup)
        return;
    pl_strings_clear(&rollup->names);
    pl_map_clear(&rollup->series, free_series);
    pl_map_clear(&rollup->expired, free_remains);
    free(rollup);
}

static void forget(struct pl_rollup *rollup, struct remains *remains)
{
    pl_map_remove(&rollup->expired, remains->name, strlen(remains->name));
    free_remains(remains);
}

static struct series *begin_series(struct pl_rollup *rollup, struct series *series)
{
    struct remains *remains = pl_map_find_text(&rollup->expired, series->sum->who->name);

    series->ran = true;
    for (size_t i = 0; remains && i < rollup->schema->events; i++)
        series->events[i].total = remains->totals[i];
    if (remains)
        forget(rollup, remains);
    return series;
}

static struct series *series_of(struct pl_rollup *rollup, const struct pl_identity *who)
{
    const struct pl_schema *schema = rollup->schema;
    const char *name = who->name;
    struct series *series = who->cpu >= 0 ? pl_map_find_id(&rollup->series, (uint64_t)who->cpu)
                                          : pl_map_find_text(&rollup->series, name);
    struct pl_buf instance = {0};

    if (!series && who->cpu < 0 && who->key >= PL_KEY_FIRST &&
        pl_map_count(&rollup->series) >= rollup->max_series)
        series = pl_map_find_text(&rollup->series, name = "other");
    if (series)
        return series;
    series = calloc(1, sizeof(*series) + schema->events * sizeof(series->events[0]));
    if (!series)
        return NULL;
    series->sum = calloc(1, pl_row_size(schema->readings));
    if (series->sum)
        series->sum->who = pl_identity_new(who->key, -1, -1, who->cpu, name);
    if (series->sum && series->sum->who) {
        pl_series_instance(&instance, schema, series->sum->who);
        pl_buf_text(&instance);
    }
    series->instance = instance.data;
    if (instance.data && !instance.failed &&
        !(who->cpu >= 0 ? pl_map_add_id(&rollup->series, (uint64_t)who->cpu, series)
                        : pl_map_add_text(&rollup->series, name, series)))
        return begin_series(rollup, series);
    free_series(series);
    return NULL;
}

void pl_rollup_add(struct pl_rollup *rollup, const struct pl_batch *batch)
{
    const struct pl_schema *schema = rollup->schema;
    struct pl_batch times = *batch;

    times.count = 0;
    pl_batch_fold(&rollup->span, &times, 0);
    for (size_t r = 0; r < batch->count; r++) {
        const struct pl_row *row = pl_batch_at(batch, r);

        /* `zeros` goes on making rows for a name that has no process. */
        if (!(row->flags & PL_RAN) && row->who->pid <= 0 &&
            pl_map_find_text(&rollup->expired, row->who->name))
            continue;
        struct series *series = series_of(rollup, row->who);
        if (!series) {
            rollup->span.flags |= PL_LOST;
            continue;
        }
        series->ran |= (row->flags & PL_RAN) != 0;
        series->sum->flags |= row->flags;
        pl_readings_add(series->sum->readings, row->readings, schema->readings);
        for (size_t i = 0; i < schema->events; i++) {
            double rate = pl_peak_rate(schema, i, batch, row);

            if (rate > series->events[i].peak)
                series->events[i].peak = rate;
        }
    }
}

static void seal_series(const struct pl_rollup *rollup, struct series *series,
                        pmulua_value_fn *take, void *context)
{
    const struct pl_schema *schema = rollup->schema;
    char *const *names = rollup->names.items;
    struct pl_view view;

    pl_view_init(&view, schema, &rollup->span, series->sum);
    struct pmulua_value value = {series->instance, "coverage", .gauge = view.coverage,
                                 .unix_ns = view.unix_ns, .every_ns = schema->every_ns};
    value.is_first = !series->sealed;
    take(context, &value);
    for (size_t i = 0; i < schema->count; i++) {
        bool known = !isnan(pl_view_value(&view, i));

        if (!schema->columns[i].countable)
            continue;
        bool is_count = i < schema->events && !schema->columns[i].is_level;
        value.name = names[is_count ? schema->count + i : i];
        value.gauge = is_count && known ? series->events[i].peak : view.values[i];
        value.is_total = false;
        take(context, &value);
        if (!is_count)
            continue;
        series->events[i].peak = 0;
        if (!known) /* an unchanged total would claim a rate of 0 */
            continue;
        value.total_before = (uint64_t)fmodl(series->events[i].total, 0x1p63L);
        /* Each interval is scaled by its own times, so the total can never fall. */
        series->events[i].total += view.values[i];
        value.name = names[i];
        value.total = (uint64_t)fmodl(series->events[i].total, 0x1p63L);
        value.is_total = true;
        take(context, &value);
    }
    series->sealed = true;
    series->sum->flags = 0;
    memset(series->sum->readings, 0, schema->readings * sizeof(struct pl_reading));
}

void pl_rollup_seal(struct pl_rollup *rollup, pmulua_value_fn *take, void *context)
{
    struct series *series;

    if (!rollup->span.end_ns)
        return;
    PL_MAP_EACH(series, &rollup->series)
        seal_series(rollup, series, take, context);
    rollup->span = (struct pl_batch){0};
}

/* Without memory for its totals it stays, because they must not fall. */
static void end_series(struct pl_rollup *rollup, struct series *series)
{
    const char *name = series->sum->who->name;
    size_t events = rollup->schema->events;
    struct remains *remains = malloc(sizeof(*remains) + events * sizeof(remains->totals[0]));

    if (!remains || !(remains->name = strdup(name)) ||
        pl_map_add_text(&rollup->expired, name, remains)) {
        free_remains(remains);
        return;
    }
    for (size_t i = 0; i < events; i++)
        remains->totals[i] = series->events[i].total;
    pl_map_remove(&rollup->series, name, strlen(name));
    free_series(series);
    if (pl_map_count(&rollup->expired) > rollup->max_series)
        forget(rollup, pl_map_step(&(struct pl_map){rollup->expired.head}));
}

void pl_rollup_expire(struct pl_rollup *rollup, bool (*lives)(void *context, const char *name),
                      void *context)
{
    struct series *series;

    PL_MAP_EACH(series, &rollup->series) {
        const struct pl_identity *who = series->sum->who;
        bool lasting = who->cpu >= 0 || who->key == PL_KEY_TOTAL || who->key == PL_KEY_IDLE;
        bool ran = series->ran;

        series->ran = false;
        if (!lasting && !ran && !lives(context, who->name))
            end_series(rollup, series);
    }
}
