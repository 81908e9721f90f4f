/* SPDX-License-Identifier: GPL-2.0-only */
/* From a watch's `events` and `metrics` to its columns. */
#include <stdlib.h>

#include "metric/binding.h"
#include "run/parts.h"
#include "source/topdown.h"

static void remove_event(struct pl_event_list *events, size_t at)
{
    size_t parts = pl_event_parts(events, at);

    for (size_t i = 0; i < parts; i++)
        pl_event_clear(&events->items[at + i]);
    events->count -= parts;
    memmove(&events->items[at], &events->items[at + parts],
            (events->count - at) * sizeof(*events->items));
}

/* Sets overlap, so an event that is named twice is counted once. */
static void drop_repeats(struct pl_event_list *events, size_t from)
{
    for (size_t i = events->count; i-- > from;) {
        for (size_t j = 0; j < i && !events->items[i].continues; j += pl_event_parts(events, j)) {
            if (strcmp(events->items[j].name, events->items[i].name) ||
                !pl_same_counters(events, j, events, i))
                continue;
            if (!events->items[j].group)
                pl_set_group(events, j, events->items[i].group);
            remove_event(events, i);
            break;
        }
    }
}

static int add_events(struct pl_watch *watch, const char *alias, const char *text,
                      struct pl_error *error)
{
    struct pl_event_list *events = &watch->events;
    size_t had = events->count;
    int result = pl_event_parse(events, text, &watch->session->names, error);

    if (result)
        return result;
    if (alias && events->count != had + pl_event_parts(events, had))
        return pl_fail(error, EINVAL,
                       "events: %.60s names %zu events, and an alias is for one; list them apart",
                       alias, events->count - had);
    for (size_t i = had; alias && i < events->count; i++) {
        free(events->items[i].name);
        events->items[i].name = strdup(alias);
        if (!events->items[i].name)
            return pl_no_memory(error);
    }
    if (!watch->spec.verbatim)
        drop_repeats(events, had);
    return 0;
}

static int gather_events(struct pl_watch *watch, struct pl_error *error)
{
    const struct pl_column_specs *events = &watch->spec.events;
    int result = events->given ? 0 : add_events(watch, NULL, PL_DEFAULT_EVENTS, error);

    for (size_t i = 0; !result && i < events->count; i++)
        result = add_events(watch, events->items[i].key, events->items[i].text, error);
    if (!result && !watch->spec.unsampled && pl_room_in(&watch->events) < 0)
        return pl_fail(error, E2BIG,
                       "events: more than %d events in one watch, uncore aside; name fewer, or "
                       "narrow the pattern",
                       PL_MAX_TASK_EVENTS);
    return result;
}

/* Stands for a metric that this machine lacks, so that the plan finds nothing left to count. */
static int add_refusal(struct pl_event_list *events, const struct pl_bound *metric,
                       struct pl_error *error)
{
    struct pl_event *event = PL_PUSH(events->items, events->count);

    if (!event)
        return pl_no_memory(error);
    *event = (struct pl_event){.name = strdup(metric->name),
                               .attr.type = PL_EVENT_NO_TYPE,
                               .class = PL_EVENT_HARDWARE,
                               .spare = true,
                               .unavailable = strdup(metric->formula.problem)};
    return event->name && event->unavailable ? 0 : pl_no_memory(error);
}

/* A watch needs an event, even if its metrics have brought none. */
static int fill_empty_list(const struct pl_binding *binding, struct pl_error *error)
{
    const struct pl_bound *lacking = NULL;

    for (size_t i = binding->count; i-- > 0;) {
        if (binding->items[i].formula.problem)
            lacking = &binding->items[i];
        if (!binding->items[i].formula.expr)
            continue;
        /* It is a constant here, as those of transactions are on a CPU that has none. */
        int result = pl_event_parse(binding->events, "task-clock", NULL, error);
        if (!result)
            binding->events->items[0].spare = true;
        return result;
    }
    if (lacking)
        return add_refusal(binding->events, lacking, error);
    return pl_fail(error, EINVAL, PL_NO_EVENTS);
}

void pl_columns_begin(struct pl_watch *watch)
{
    const struct pl_watch_spec *spec = &watch->spec;

    watch->schema = (struct pl_schema){.watch = spec->name,
                                       .per = spec->per,
                                       .every_ns = spec->every_ns,
                                       .call = watch->session->script_ops->metric,
                                       .test = watch->session->script_ops->test,
                                       .script = watch->session->script};
}

int pl_columns_make(struct pl_watch *watch, struct pl_error *error)
{
    struct pl_binding binding = {.events = &watch->events, .names = &watch->session->names};

    pl_columns_begin(watch);
    int result = gather_events(watch, error);
    if (!result)
        result = pl_binding_make(&binding, &watch->spec, error);
    if (!result && !watch->events.count)
        result = fill_empty_list(&binding, error);
    if (!result)
        result = pl_binding_group(&binding, error);
    if (!result)
        result = pl_topdown_add_slots(&watch->events, error);
    if (!result)
        result = pl_binding_to_columns(&binding, &watch->schema, error);
    pl_binding_clear(&binding);
    return result;
}

/* The column, itself or an input, that keeps this one from being counted; or NULL. */
static const struct pl_column *obstacle(const struct pl_schema *schema, size_t index)
{
    const struct pl_column *column = &schema->columns[index];

    if (index < schema->events ? !column->countable : column->problem != NULL)
        return column;
    for (size_t i = 0; i < column->input_count; i++) {
        if (!schema->columns[column->inputs[i].column].countable)
            return &schema->columns[column->inputs[i].column];
    }
    return NULL;
}

/* Whether two of a metric's counters take turns on one PMU. */
static bool is_apart(const struct pl_watch *watch, const struct pl_column *metric)
{
    const struct pl_schema *schema = &watch->schema;
    const struct pl_plan *plan = &watch->plan;
    size_t group_on[PL_COUNT(plan->groups)] = {0};
    bool apart = false;

    for (size_t i = 0; i < metric->input_count; i++) {
        size_t first = pl_input_first(schema, &metric->inputs[i]);

        for (size_t part = 0; part < schema->columns[metric->inputs[i].column].parts; part++) {
            const struct pl_event *event = &watch->events.items[first + part];
            size_t group = pl_plan_group_of(plan, first + part);
            size_t *seen = &group_on[plan->groups[group].pmu];

            if (!group || !(event->on_core || event->class == PL_EVENT_UNCORE))
                continue;
            apart |= *seen && *seen != group && pl_plan_turns(plan, group) > 1;
            *seen = group;
        }
    }
    return apart;
}

void pl_columns_quote(struct pl_buf *names, const char *name)
{
    enum {
        ENOUGH = 400
    };

    if (names->size >= ENOUGH)
        return;
    pl_buf_printf(names, "%s\"%s\"", names->size ? ", " : "", name);
    if (names->size >= ENOUGH)
        pl_buf_str(names, " ...");
}

static void warn_apart(struct pl_watch *watch)
{
    struct pl_schema *schema = &watch->schema;
    struct pl_buf names = {0};

    for (size_t i = schema->events; i < schema->count; i++) {
        struct pl_column *metric = &schema->columns[i];

        metric->apart = metric->countable && !metric->ungrouped && is_apart(watch, metric);
        if (metric->apart)
            pl_columns_quote(&names, metric->name);
        /* The plan's own warning, which can name nothing, is left for the groups that users wrote.
         */
        for (size_t n = 0; n < metric->input_count && (metric->apart || !metric->countable); n++)
            pl_ids_remove(&watch->plan.split,
                          watch->events.items[pl_input_first(schema, &metric->inputs[n])].group);
    }
    if (names.size && pl_buf_text(&names))
        pl_log(&watch->session->log, PMULUA_WARNING,
               "%s: the events of %s do not fit on the PMU at once; they take turns, so the values "
               "are estimates that suit steady work and long intervals",
               schema->watch, names.data);
    pl_buf_free(&names);
}

/* One warning for each cause. */
static void warn_of_problems(const struct pl_watch *watch)
{
    const struct pl_column *columns = watch->schema.columns;
    bool told[PL_MAX_EVENTS + PL_MAX_METRICS] = {0};

    for (size_t i = watch->schema.events; i < watch->schema.count; i++) {
        struct pl_buf names = {0};

        for (size_t j = i; columns[i].problem && j < watch->schema.count; j++) {
            if (told[j] || !columns[j].problem || strcmp(columns[i].problem, columns[j].problem))
                continue;
            told[j] = true;
            pl_columns_quote(&names, columns[j].name);
        }
        if (names.size && pl_buf_text(&names))
            pl_log(&watch->session->log, PMULUA_WARNING, "%s: cannot count %s: %s",
                   watch->schema.watch, names.data, columns[i].problem);
        pl_buf_free(&names);
    }
}

int pl_columns_apply_plan(struct pl_watch *watch, struct pl_error *error)
{
    struct pl_schema *schema = &watch->schema;
    const struct pl_plan_column *readings = watch->plan.columns;

    for (size_t i = 0; i < schema->count; i++)
        schema->columns[i].countable =
            i < schema->events ? !readings[schema->columns[i].first].problem : !obstacle(schema, i);
    for (size_t i = 0; i < watch->rule_count; i++) {
        size_t column = watch->rules[i]->column;
        const struct pl_column *bad = column == PL_NO_COLUMN ? NULL : obstacle(schema, column);

        if (bad)
            return pl_fail(error, ENODEV,
                           "the alert \"%.100s\" could never fire: cannot count \"%s\": %s",
                           watch->rules[i]->spec.name, bad->name,
                           bad->problem ? bad->problem : readings[bad->first].problem);
    }
    warn_of_problems(watch);
    warn_apart(watch);
    return 0;
}
