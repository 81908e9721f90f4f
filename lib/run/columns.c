/* SPDX-License-Identifier: GPL-2.0-only */
/* From a watch's `events` and `metrics` to its columns. */
#include <stdlib.h>

#include "base/escape.h"
#include "base/suggest.h"
#include "rule/metric.h"
#include "run/session.h"
#include "source/topdown.h"

#define DEFAULT_EVENTS "task-clock,context-switches,cpu-migrations,page-faults"

static void remove_event(struct pl_event_list *events, size_t at)
{
    size_t parts = pl_event_parts(events, at);

    for (size_t i = 0; i < parts; i++)
        pl_event_clear(&events->items[at + i]);
    events->count -= parts;
    memmove(&events->items[at], &events->items[at + parts],
            (events->count - at) * sizeof(*events->items));
}

static bool same_parts(const struct pl_event_list *events, size_t a, size_t b)
{
    size_t parts = pl_event_parts(events, a);
    bool same = parts == pl_event_parts(events, b);

    for (size_t i = 0; same && i < parts; i++)
        same = pl_event_same(&events->items[a + i], &events->items[b + i]);
    return same;
}

static void set_group(struct pl_event_list *events, size_t at, unsigned group)
{
    for (size_t i = pl_event_parts(events, at); i-- > 0;)
        events->items[at + i].group = group;
}

/* Sets overlap, so an event that is named twice is counted once. */
static void drop_repeats(struct pl_event_list *events, size_t from)
{
    for (size_t i = events->count; i-- > from;) {
        for (size_t j = 0; j < i && !events->items[i].continues; j += pl_event_parts(events, j)) {
            if (strcmp(events->items[j].name, events->items[i].name) || !same_parts(events, j, i))
                continue;
            if (!events->items[j].group)
                set_group(events, j, events->items[i].group);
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
    drop_repeats(events, had);
    return 0;
}

/* Where a stock metric's input starts in the list. It is added unless the watch has it already. */
static int need_event(struct pl_watch *watch, const char *text, size_t *first,
                      struct pl_error *error)
{
    struct pl_event_list *events = &watch->events;
    size_t added = events->count;
    int result = pl_event_parse(events, text, NULL, error);

    if (result)
        return result;
    for (*first = 0; *first < added && !same_parts(events, *first, added);)
        *first += pl_event_parts(events, *first);
    if (*first < added)
        remove_event(events, added);
    return 0;
}

static int column_of(const struct pl_event_list *events, size_t first)
{
    int column = 0;

    for (size_t i = 0; i < first; i++)
        column += !events->items[i].continues;
    return column;
}

/* The inputs of a ratio share a group, so that they are counted over the same time. */
static void join_groups(struct pl_event_list *events, size_t a, size_t b)
{
    unsigned old = events->items[b].group;

    if (!events->items[a].group)
        set_group(events, a, ++events->groups);
    set_group(events, b, events->items[a].group);
    for (size_t i = 0; old && i < events->count; i++) {
        if (events->items[i].group == old)
            events->items[i].group = events->items[a].group;
    }
}

static int define_stock(struct pl_watch *watch, const char *name, struct pl_column *column,
                        struct pl_error *error)
{
    const struct pl_stock_metric *stock = pl_stock_metrics;
    struct pl_suggest suggest = {.word = name};

    for (; stock->name && strcmp(stock->name, name); stock++)
        pl_suggest_offer(&suggest, stock->name);
    if (!stock->name)
        return pl_fail(error, EINVAL, "unknown metric \"%.60s\"; %s", name,
                       pl_suggest_hint(
                           &suggest, "use cpu-percent, ipc, cache-miss-ratio, branch-miss-ratio or "
                                     "mpki, or write name = function(s)"));
    size_t over = 0, under = 0;
    int result = need_event(watch, stock->over, &over, error);
    if (!result && stock->under)
        result = need_event(watch, stock->under, &under, error);
    if (!result && stock->under)
        join_groups(&watch->events, over, under);
    column->factor = stock->factor;
    column->over = column_of(&watch->events, over);
    column->under = stock->under ? column_of(&watch->events, under) : -1;
    return result;
}

static int add_column(struct pl_schema *schema, struct pl_column column, const char *name,
                      struct pl_error *error)
{
    static const char *const reserved[] = {"time",   "mono_ns", "duration_ns", "coverage",
                                           "flags",  "pid",     "tid",         "name",
                                           "cgroup", "cpu",     "watch",       "type"};
    struct pl_column *added = PL_PUSH(schema->columns, schema->count);

    if (!added)
        return pl_no_memory(error);
    *added = column;
    added->name = strdup(name);
    added->field = pl_escape_field(name);
    if (!added->name || !added->field)
        return pl_no_memory(error);
    for (size_t i = 0; i < PL_COUNT(reserved); i++) {
        if (!strcmp(added->field, reserved[i]) || !name[0])
            return pl_fail(error, EINVAL,
                           "the column \"%s\" collides with a field that every row has; choose "
                           "another name",
                           name);
    }
    for (size_t i = 0; i + 1 < schema->count; i++) {
        if (!strcmp(schema->columns[i].field, added->field))
            return pl_fail(
                error, EINVAL,
                "the columns \"%.100s\" and \"%.100s\" collide, as s.%.100s; rename one, "
                "as in events = { other = \"...\" }",
                schema->columns[i].name, name, added->field);
    }
    return 0;
}

static int gather_events(struct pl_watch *watch, struct pl_column *metrics, struct pl_error *error)
{
    const struct pl_watch_spec *spec = &watch->spec;
    int result = spec->events.given ? 0 : add_events(watch, NULL, DEFAULT_EVENTS, error);

    for (size_t i = 0; !result && i < spec->events.count; i++)
        result = add_events(watch, spec->events.items[i].key, spec->events.items[i].text, error);
    for (size_t i = 0; !result && i < spec->metrics.count; i++) {
        metrics[i] = (struct pl_column){.function = spec->metrics.items[i].function, .scale = 1};
        if (!metrics[i].function)
            result = define_stock(watch, spec->metrics.items[i].text, &metrics[i], error);
    }
    if (!result && !watch->events.count)
        return pl_fail(error, EINVAL,
                       "events: the list is empty; name some, or leave the key out for the default "
                       "set");
    return result;
}

int pl_columns_make(struct pl_watch *watch, struct pl_error *error)
{
    const struct pl_watch_spec *spec = &watch->spec;
    struct pl_schema *schema = &watch->schema;
    struct pl_column metrics[PL_MAX_METRICS];

    _Static_assert((int)PL_EVENT_MAX_LIST <= (int)PL_MAX_EVENTS, "a list of events fits in a row");
    if (spec->metrics.count > PL_MAX_METRICS)
        return pl_fail(error, E2BIG, "metrics: the limit is %d for a watch; split it in two",
                       PL_MAX_METRICS);
    *schema = (struct pl_schema){.watch = spec->name,
                                 .per = spec->per,
                                 .every_ns = spec->every_ns,
                                 .call = watch->session->script_ops->metric,
                                 .test = watch->session->script_ops->test,
                                 .script = watch->session->script};
    int result = gather_events(watch, metrics, error);
    size_t shown = watch->events.count;
    if (!result)
        result = pl_topdown_add_slots(&watch->events, error);
    schema->readings = watch->events.count;
    for (size_t i = 0; !result && i < shown; i += pl_event_parts(&watch->events, i)) {
        const struct pl_event *event = &watch->events.items[i];
        struct pl_column column = {.is_clock = event->class == PL_EVENT_CLOCK,
                                   .is_level = pl_event_is_level(event),
                                   .scale = event->scale,
                                   .first = i,
                                   .parts = pl_event_parts(&watch->events, i)};

        result = add_column(schema, column, event->name, error);
        schema->events = schema->count;
    }
    for (size_t i = 0; !result && i < spec->metrics.count; i++) {
        const struct pl_column_spec *metric = &spec->metrics.items[i];

        result = add_column(schema, metrics[i], metric->key ? metric->key : metric->text, error);
    }
    return result;
}

/* An event that the column needs and that cannot be counted, or -1. */
static int missing_input(const struct pl_schema *schema, size_t index)
{
    const struct pl_column *column = &schema->columns[index];

    if (index < schema->events)
        return column->countable ? -1 : (int)index;
    if (column->function)
        return -1;
    if (!schema->columns[column->over].countable)
        return column->over;
    return column->under < 0 || schema->columns[column->under].countable ? -1 : column->under;
}

int pl_columns_apply_plan(struct pl_watch *watch, struct pl_error *error)
{
    struct pl_schema *schema = &watch->schema;

    for (size_t i = 0; i < schema->count; i++)
        schema->columns[i].countable = i < schema->events
                                           ? !watch->plan.columns[schema->columns[i].first].problem
                                           : missing_input(schema, i) < 0;
    for (size_t i = 0; i < watch->rule_count; i++) {
        size_t column = watch->rules[i]->column;
        int input = column == PL_NO_COLUMN ? -1 : missing_input(schema, column);

        if (input >= 0)
            return pl_fail(error, ENODEV,
                           "the alert \"%.100s\" could never fire: cannot count \"%s\": %s",
                           watch->rules[i]->spec.name, schema->columns[input].name,
                           watch->plan.columns[schema->columns[input].first].problem);
    }
    return 0;
}
