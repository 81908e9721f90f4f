/* SPDX-License-Identifier: GPL-2.0-only */
/* The keys of pmu.watch. */
#include <stdlib.h>

#include "base/buf.h"
#include "base/clock.h"
#include "base/spec.h"

/* With a subject of 49 bytes, the name must fit collectd's 127. */
enum {
    LONGEST_NAME = 64,
    DEFAULT_SERIES = 10000,
    MOST_SERIES = 1000000
};

const char *const pl_engine_names[] = {"auto", "task", "cpu", NULL};

static int set_name(void *field, const struct pl_value *value, struct pl_error *error)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-";

    if (value->type != PL_STRING || value->string[strspn(value->string, allowed)] ||
        strlen(value->string) > LONGEST_NAME)
        return pl_value_expected(value, "up to 64 letters, digits and \"-\"", error);
    return pl_set_string(field, value, error);
}

static int add_cpus(void *field, const struct pl_value *value, struct pl_error *error)
{
    unsigned cpu;

    if (value->type == PL_STRING)
        return pl_parse_cpus(value->string, field, error);
    if (pl_value_whole(value, 0, 8191, &cpu, error))
        return -EINVAL;
    return pl_ids_add(field, cpu) ? pl_no_memory(error) : 0;
}

static int set_cpus(void *field, const struct pl_value *value, struct pl_error *error)
{
    int result = pl_value_each(field, value, add_cpus, error);

    if (!result && !((struct pl_ids *)field)->count)
        return pl_fail(error, EINVAL, "the list is empty; leave the key out for all CPUs");
    return result;
}

static int set_per(void *field, const struct pl_value *value, struct pl_error *error)
{
    int index = 0, result = pl_value_choose(value, pl_per_names, &index, error);

    *(enum pl_per *)field = (enum pl_per)index;
    return result;
}

static int set_engine(void *field, const struct pl_value *value, struct pl_error *error)
{
    int index = 0, result = pl_value_choose(value, pl_engine_names, &index, error);

    *(enum pl_engine *)field = (enum pl_engine)index;
    return result;
}

static int set_every(void *field, const struct pl_value *value, struct pl_error *error)
{
    const uint64_t *every = field;
    int result = pl_set_duration(field, value, error);

    if (!result && (*every < 100 * PL_US || *every > 3600 * PL_SECOND))
        return pl_value_expected(value, "an interval from \"100us\" to \"1h\"", error);
    return result;
}

static int set_max_series(void *field, const struct pl_value *value, struct pl_error *error)
{
    return pl_value_whole(value, 1, MOST_SERIES, field, error);
}

static int add_column(struct pl_column_specs *columns, const char *key,
                      const struct pl_value *value, bool functions, struct pl_error *error)
{
    if (value->type == PL_TABLE && !value->kind && !key) {
        for (size_t i = 0; i < value->count; i++) {
            int result =
                add_column(columns, value->items[i].key, &value->items[i], functions, error);

            if (result)
                return result;
        }
        return 0;
    }
    bool is_function = functions && value->type == PL_FUNCTION;
    if (is_function && !key)
        return pl_fail(error, EINVAL, "a function needs a name, as in { miss = function(s) ... }");
    if (!is_function && (value->type != PL_STRING || !value->string[0]))
        return pl_value_expected(value, functions ? "a metric's name or a function" : "an event",
                                 error);
    struct pl_column_spec *column = PL_PUSH(columns->items, columns->count);
    if (!column || (key && !(column->key = strdup(key))) ||
        (!is_function && !(column->text = strdup(value->string))))
        return pl_no_memory(error);
    column->function = value->function;
    return 0;
}

int pl_column_specs_add(struct pl_column_specs *columns, const char *text, struct pl_error *error)
{
    struct pl_column_spec *column = PL_PUSH(columns->items, columns->count);

    columns->given = true;
    return column && (column->text = strdup(text)) ? 0 : pl_no_memory(error);
}

static bool belongs_before(const struct pl_column_spec *a, const struct pl_column_spec *b)
{
    return b->key && (!a->key || strcmp(a->key, b->key) < 0);
}

static int set_columns(struct pl_column_specs *columns, const struct pl_value *value,
                       bool functions, struct pl_error *error)
{
    int result = add_column(columns, NULL, value, functions, error);

    /* Nested lists may have put keyed entries early. The order of the listed ones must hold. */
    for (size_t i = 1; i < columns->count; i++) {
        struct pl_column_spec moved = columns->items[i];
        size_t at = i;

        for (; at > 0 && belongs_before(&moved, &columns->items[at - 1]); at--)
            columns->items[at] = columns->items[at - 1];
        columns->items[at] = moved;
    }
    columns->given = true;
    return result;
}

static int set_events(void *field, const struct pl_value *value, struct pl_error *error)
{
    return set_columns(field, value, false, error);
}

static int set_metrics(void *field, const struct pl_value *value, struct pl_error *error)
{
    return set_columns(field, value, true, error);
}

#define AT(field) offsetof(struct pl_watch_spec, field)
static const struct pl_key watch_keys[] = {
    {"name", set_name, AT(name)},
    {"process", pl_set_processes, AT(target)},
    {"cgroup", pl_set_strings, AT(target.cgroups)},
    {"command", pl_set_arguments, AT(target.command)},
    {"cpus", set_cpus, AT(target.cpus)},
    {"per", set_per, AT(per)},
    {"events", set_events, AT(events)},
    {"metrics", set_metrics, AT(metrics)},
    {"every", set_every, AT(every_ns)},
    {"duration", pl_set_duration, AT(duration_ns)},
    {"start", pl_set_trigger, AT(start)},
    {"stop", pl_set_trigger, AT(stop)},
    {"zeros", pl_set_boolean, AT(zeros)},
    {"max_series", set_max_series, AT(max_series)},
    {"engine", set_engine, AT(engine)},
    {"output", pl_set_outputs, AT(outputs)},
    {"on_row", pl_set_function, AT(on_row)},
    {"on_interval", pl_set_function, AT(on_interval)},
    {0},
};

static int parse(struct pl_watch_spec *spec, const struct pl_key *keys,
                 const struct pl_value *table, struct pl_error *error)
{
    spec->every_ns = PL_SECOND;
    spec->max_series = DEFAULT_SERIES;
    int result = pl_keys_apply(keys, spec, table, error);
    if (result)
        return result;
    if (spec->target.command.count && spec->target.process_count)
        return pl_fail(error, EINVAL,
                       "command and process are both given; make a watch for each of them");
    if (spec->stop.unix_ns && spec->stop.unix_ns <= spec->start.unix_ns)
        return pl_fail(error, EINVAL, "stop: its time is not after that of start; swap them");
    for (size_t i = 0; i < spec->outputs.count; i++) {
        const struct pl_output_spec *output = &spec->outputs.items[i];

        if ((output->stat.level || output->stat.form == PL_STAT_EMON) && spec->per != PL_PER_CPU)
            return pl_fail(
                error, EINVAL,
                "pmu.perf_stat: %s takes a row for each CPU; give the watch per = \"cpu\"",
                output->stat.level ? "per" : "the emon format");
        if (output->every_ns % spec->every_ns)
            return pl_fail(error, EINVAL,
                           "pmu.%s: every = \"%s\" folds whole intervals, so it must be a multiple "
                           "of the watch's \"%s\"",
                           output->kind, pl_format_duration(output->every_ns).text,
                           pl_format_duration(spec->every_ns).text);
    }
    return 0;
}

int pl_watch_spec_parse(struct pl_watch_spec *spec, const struct pl_value *table,
                        struct pl_error *error)
{
    return parse(spec, watch_keys, table, error);
}

int pl_watch_spec_parse_as(void *object, const struct pl_key *own, const char *const *shared,
                           const struct pl_value *table, struct pl_error *error)
{
    struct pl_key keys[2 * PL_COUNT(watch_keys)] = {0};
    size_t count = 0;

    for (; own->name && count < PL_COUNT(watch_keys); own++)
        keys[count++] = *own;
    for (const struct pl_key *key = watch_keys; key->name; key++) {
        for (size_t i = 0; shared[i]; i++) {
            if (!strcmp(shared[i], key->name))
                keys[count++] = *key;
        }
    }
    return parse(object, keys, table, error);
}

static void clear_columns(struct pl_column_specs *columns)
{
    for (size_t i = 0; i < columns->count; i++) {
        free(columns->items[i].key);
        free(columns->items[i].text);
    }
    free(columns->items);
}

void pl_watch_spec_clear(struct pl_watch_spec *spec)
{
    free(spec->name);
    pl_target_spec_clear(&spec->target);
    pl_trigger_spec_clear(&spec->start);
    pl_trigger_spec_clear(&spec->stop);
    clear_columns(&spec->events);
    clear_columns(&spec->metrics);
    pl_output_specs_clear(&spec->outputs);
    *spec = (struct pl_watch_spec){0};
}
