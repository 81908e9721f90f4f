/* SPDX-License-Identifier: GPL-2.0-only */
#include "metric/binding.h"

#include <stdlib.h>
#include <sys/param.h>

bool pl_same_counters(const struct pl_event_list *a, size_t a_first, const struct pl_event_list *b,
                      size_t b_first)
{
    size_t parts = pl_event_parts(a, a_first);
    bool same = parts == pl_event_parts(b, b_first);

    for (size_t i = 0; same && i < parts; i++)
        same = pl_event_same(&a->items[a_first + i], &b->items[b_first + i]);
    return same;
}

ptrdiff_t pl_room_in(const struct pl_event_list *events)
{
    ptrdiff_t room = PL_MAX_TASK_EVENTS;

    for (size_t i = 0; i < events->count; i++)
        room -= events->items[i].class != PL_EVENT_UNCORE;
    return MIN(room, PL_EVENT_MAX_LIST - (ptrdiff_t)events->count);
}

void pl_set_group(struct pl_event_list *events, size_t first, unsigned group)
{
    for (size_t i = pl_event_parts(events, first); i-- > 0;)
        events->items[first + i].group = group;
}

/* Where the event starts in the list. It is added unless the watch has it already. */
static int need_event(struct pl_binding *binding, const char *text, size_t *first,
                      struct pl_error *error)
{
    struct pl_event_list *events = binding->events;
    const struct pl_event_list *wanted;
    int result = pl_platform_event(&binding->platform, text, binding->names, &wanted, error);

    if (result)
        return result;
    for (*first = 0; *first < events->count; *first += pl_event_parts(events, *first)) {
        if (pl_same_counters(events, *first, wanted, 0))
            return 0;
    }
    if (events->count + wanted->count > PL_EVENT_MAX_LIST)
        return pl_fail(error, E2BIG,
                       "the watch would have more than %d counters, with one for each uncore box",
                       PL_EVENT_MAX_LIST);
    result = pl_event_parse(events, text, binding->names, error);
    if (!result && pl_room_in(events) < 0)
        return pl_fail(error, E2BIG, "the watch would have more than %d counters, uncore aside",
                       PL_MAX_TASK_EVENTS);
    return result;
}

/* Takes over the name. *bound is NULL if the watch has that very column, since groups overlap. */
static int add_bound(struct pl_binding *binding, struct pl_buf *name,
                     const struct pl_metric *metric, struct pl_bound **bound,
                     struct pl_error *error)
{
    int result = pl_buf_text(name) ? 0 : pl_no_memory(error);
    bool repeats = false;

    *bound = NULL;
    for (size_t i = 0; !result && metric && i < binding->count; i++)
        repeats |=
            binding->items[i].metric == metric && !strcmp(binding->items[i].name, name->data);
    if (!result && !repeats && binding->count == PL_MAX_METRICS)
        result = pl_fail(error, E2BIG, "the limit is %d for a watch", PL_MAX_METRICS);
    if (!result && !repeats && !(*bound = PL_PUSH(binding->items, binding->count)))
        result = pl_no_memory(error);
    if (*bound)
        **bound = (struct pl_bound){.name = name->data, .scale = 1, .metric = metric};
    else
        pl_buf_free(name);
    return result;
}

/* A script's function, or else a column that stays empty because of `problem`. */
static int add_plain(struct pl_binding *binding, const char *text, int function,
                     const char *problem, struct pl_error *error)
{
    struct pl_buf name = {0};
    struct pl_bound *bound;

    pl_buf_str(&name, text);
    int result = add_bound(binding, &name, NULL, &bound, error);
    if (!bound)
        return result;
    bound->fixed = true;
    bound->function = function;
    return !problem || (bound->formula.problem = strdup(problem)) ? 0 : pl_no_memory(error);
}

void pl_binding_name(struct pl_buf *name, const char *key, const struct pl_choice *choice,
                     const struct pl_metric *metric)
{
    bool with_pmu = metric->pmu && (!key || choice->is_group || choice->count > 1);

    if (with_pmu)
        pl_buf_printf(name, "%s/", metric->pmu);
    if (choice->is_group)
        pl_buf_printf(name, "%s%s%s", key ? key : "", key ? "." : "", metric->name);
    else
        pl_buf_str(name, key ? key : choice->word);
    if (with_pmu)
        pl_buf_char(name, '/');
}

static int add_metric(struct pl_binding *binding, const char *key, const struct pl_choice *choice,
                      const struct pl_metric *metric, struct pl_error *error)
{
    struct pl_buf name = {0};
    struct pl_bound *bound;

    pl_binding_name(&name, key, choice, metric);
    int result = add_bound(binding, &name, metric, &bound, error);
    if (!bound)
        return result;
    bound->fixed = key || metric->stock;
    bound->unit = metric->unit;
    bound->scale = metric->scale;
    result = pl_formula_make(&bound->formula, metric, &binding->catalog, &binding->platform, error);
    if (result)
        return result == -E2BIG ? -EINVAL : result; /* naming fewer would not help */
    const struct pl_strings *texts = &bound->formula.events;
    bound->needs = calloc(texts->count + 1, sizeof(*bound->needs));
    if (!bound->needs)
        return pl_no_memory(error);
    for (size_t i = 0; !result && i < texts->count; i++) {
        result = need_event(binding, texts->items[i], &bound->needs[i].shown, error);
        bound->needs[i].read = bound->needs[i].shown;
    }
    return result;
}

static int add_named(struct pl_binding *binding, const char *key, const char *text,
                     struct pl_error *error)
{
    struct pl_choice choice;
    int result = pl_catalog_choose(&binding->catalog, text, &choice, error);

    if (result == -ENODEV) {
        result = add_plain(binding, key ? key : text, 0, error->text, error);
        choice.count = 0;
    }
    for (size_t i = 0; !result && i < choice.count; i++)
        result = add_metric(binding, key, &choice, choice.items[i], error);
    if (result == -E2BIG) {
        struct pl_error why = *error;

        pl_error_set(error, "metrics: \"%.60s\" does not fit: %.300s; %s", text, why.text,
                     choice.is_group ? "name only some of the group's metrics, which \"pmulua "
                                       "list\" shows"
                                     : "split it in two");
    }
    free(choice.items);
    return result;
}

/* As after perf's -M, commas part the names. */
static int add_list(struct pl_binding *binding, const char *text, struct pl_error *error)
{
    char *copy = strdup(text), *rest = copy;
    int result = copy ? 0 : pl_no_memory(error);

    while (!result && rest) {
        rest += strspn(rest, " ");
        result = add_named(binding, NULL, strsep(&rest, ","), error);
    }
    free(copy);
    return result;
}

static bool needs_tables(const struct pl_column_specs *metrics)
{
    for (size_t i = 0; i < metrics->count; i++) {
        if (!metrics->items[i].function && !pl_metric_is_stock(metrics->items[i].text))
            return true;
    }
    return false;
}

int pl_binding_make(struct pl_binding *binding, const struct pl_watch_spec *spec,
                    struct pl_error *error)
{
    if (spec->metrics.count > PL_MAX_METRICS)
        return pl_fail(error, E2BIG, "metrics: the limit is %d for a watch; split it in two",
                       PL_MAX_METRICS);
    bool of_cpus = pl_target_is_system(&spec->target) &&
                   (spec->per == PL_PER_TOTAL || spec->per == PL_PER_CPU);

    binding->verbatim = spec->verbatim;
    /* pmulua stat turns to the whole machine once it sees that no event belongs to a task. */
    binding->platform.without_uncore = !of_cpus && !spec->verbatim;
    binding->platform.total_of = of_cpus && spec->per == PL_PER_TOTAL ? &spec->target.cpus : NULL;
    int result = (needs_tables(&spec->metrics) ? pl_catalog_open : pl_catalog_open_stock)(
        &binding->catalog, binding->names, error);
    for (size_t i = 0; !result && i < spec->metrics.count; i++) {
        const struct pl_column_spec *item = &spec->metrics.items[i];

        if (item->function)
            result = add_plain(binding, item->key, item->function, NULL, error);
        else if (item->key)
            result = add_named(binding, item->key, item->text, error);
        else
            result = add_list(binding, item->text, error);
    }
    return result;
}

void pl_binding_clear(struct pl_binding *binding)
{
    for (size_t i = 0; i < binding->count; i++) {
        free(binding->items[i].name);
        free(binding->items[i].needs);
        pl_formula_clear(&binding->items[i].formula);
    }
    free(binding->items);
    pl_catalog_clear(&binding->catalog);
    pl_platform_clear(&binding->platform);
}
