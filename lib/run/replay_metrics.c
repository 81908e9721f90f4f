/* SPDX-License-Identifier: GPL-2.0-only */
/* A replay's named metrics: with the formulas that were recorded, or else with this machine's. */
#include <stdio.h>
#include <stdlib.h>

#include "rule/expr.h"
#include "run/replay_head.h"

static bool is_named(const struct pl_column *column)
{
    return !column->function && (column->expr || column->problem);
}

/* NAME, NAME_metric where it gave way, NAME.MEMBER of a keyed group, or PMU/any of those/. */
static bool answers_to(const struct pl_column *column, const char *name)
{
    const char *slash = strchr(column->name, '/');
    const char *word = slash && !strchr(name, '/') ? slash + 1 : column->name;

    if (!is_named(column) || strncasecmp(word, name, strlen(name)))
        return false;
    word += strlen(name);
    return !*word || *word == '.' || !strcmp(word, "/") || !strcmp(word, "_metric");
}

bool pl_track_has_metric(const struct pl_track *track, const char *name)
{
    for (size_t i = track->schema.events; i < track->schema.count; i++) {
        if (answers_to(&track->schema.columns[i], name))
            return true;
    }
    return false;
}

/* Its events are at the end of the head's wants, as they are needed to choose a track. */
static int want_inputs(struct pl_head *head, const char *name, struct pl_error *error)
{
    struct pl_binding binding = {.names = &head->watch->session->names};
    struct pl_formula formula = {0};
    int result = pl_catalog_open_stock(&binding.catalog, binding.names, error);
    const struct pl_metric *metric = result ? NULL : pl_catalog_find(&binding.catalog, name, NULL);

    if (metric)
        result = pl_formula_make(&formula, metric, &binding.catalog, &binding.platform, error);
    for (size_t i = 0; !result && i < formula.events.count; i++)
        result =
            pl_wants_push(&head->wants, formula.events.items[i], formula.events.items[i], error);
    pl_formula_clear(&formula);
    pl_binding_clear(&binding);
    return result;
}

/* Gives each name of an entry in turn. As after perf's -M, commas part them. */
static bool next_word(const struct pl_column_spec *item, size_t *at, char word[256])
{
    if (item->function || *at > strlen(item->text))
        return false;
    *at += strspn(item->text + *at, " ");
    size_t size = strcspn(item->text + *at, item->key ? "" : ",");
    snprintf(word, 256, "%.*s", (int)size, item->text + *at);
    *at += size + 1;
    return true;
}

int pl_head_want_metrics(struct pl_head *head, struct pl_error *error)
{
    const struct pl_column_specs *metrics = &head->watch->spec.metrics;
    char word[256];
    int result = 0;

    for (size_t i = 0; i < metrics->count; i++) {
        for (size_t at = 0; !result && next_word(&metrics->items[i], &at, word);)
            result = pl_metric_is_stock(word) ? want_inputs(head, word, error) : 0;
    }
    return result;
}

static bool has_bound(const struct pl_binding *binding, const char *name)
{
    for (size_t i = 0; i < binding->count; i++) {
        if (!strcmp(binding->items[i].name, name))
            return true;
    }
    return false;
}

static int add_bound(struct pl_binding *binding, const char *name, struct pl_bound **bound,
                     struct pl_error *error)
{
    if (binding->count == PL_MAX_METRICS)
        return pl_fail(error, E2BIG, "metrics: the limit is %d for a watch; split it in two",
                       PL_MAX_METRICS);
    char *copy = strdup(name);
    *bound = copy ? PL_PUSH(binding->items, binding->count) : NULL;
    if (!*bound) {
        free(copy);
        return pl_no_memory(error);
    }
    **bound = (struct pl_bound){.name = copy, .fixed = true, .scale = 1};
    return 0;
}

static bool find_counts(const struct pl_head *head, char *text, struct pl_found *found)
{
    return pl_track_find(head->chosen[0], &(struct pl_want){text, text}, found) &&
           found->column->countable;
}

static bool has_user_only(const struct pl_head *head, const struct pl_strings *events)
{
    struct pl_found found;

    for (size_t i = 0; i < events->count; i++) {
        if (find_counts(head, events->items[i], &found) && found.user_only &&
            !found.column->is_clock)
            return true;
    }
    return false;
}

/* A ratio of one event in all modes to another in user mode would be neither's. */
static char *in_user_mode(const struct pl_head *head, const char *metric, char *text,
                          char room[256])
{
    struct pl_found found;

    if (strpbrk(text, ":/") || !find_counts(head, text, &found) || found.user_only ||
        found.column->is_clock)
        return text;
    snprintf(room, 256, "%s:u", text);
    if (find_counts(head, room, &found))
        return room;
    pl_replay_tell(head->watch->session->replay, PMULUA_WARNING,
                   "%s: \"%s\" has the kernel's share in \"%s\", and not in all of its events",
                   head->watch->spec.name, metric, text);
    return text;
}

/* With `recorded`, the formula's events are that column's inputs. */
static int bind_inputs(struct pl_head *head, struct pl_bound *bound,
                       const struct pl_column *recorded, struct pl_error *error)
{
    const struct pl_strings *events = &bound->formula.events;
    const struct pl_schema *schema = &head->chosen[0]->schema;
    bool user_only = !recorded && has_user_only(head, events);
    int result = 0;

    bound->needs = calloc(events->count + 1, sizeof(*bound->needs));
    if (!bound->needs)
        return pl_no_memory(error);
    for (size_t i = 0; !result && i < events->count; i++) {
        struct pl_need *need = &bound->needs[i];
        char room[256], *text = events->items[i];

        if (user_only)
            text = in_user_mode(head, bound->name, text, room);
        result = pl_head_need(head, text, &need->shown, error);
        need->read = need->shown;
        if (!result && recorded && recorded->inputs[i].value >= schema->count)
            result =
                pl_head_need_spare(head, need->shown, pl_input_first(schema, &recorded->inputs[i]),
                                   &need->read, error);
    }
    return result;
}

static int add_recorded(struct pl_head *head, struct pl_binding *binding, const char *name,
                        const struct pl_column *column, struct pl_error *error)
{
    const struct pl_schema *schema = &head->chosen[0]->schema;
    struct pl_bound *bound;

    if (has_bound(binding, name)) /* groups overlap */
        return 0;
    int result = add_bound(binding, name, &bound, error);
    if (result)
        return result;
    bound->unit = column->unit;
    bound->scale = column->scale;
    if (!column->expr)
        return (bound->formula.problem = strdup(column->problem)) ? 0 : pl_no_memory(error);
    size_t size = sizeof(*column->expr) + column->expr->count * sizeof(*column->expr->steps);
    if (!(bound->formula.expr = malloc(size)))
        return pl_no_memory(error);
    memcpy(bound->formula.expr, column->expr, size);
    for (size_t i = 0; i < column->input_count; i++) {
        if (pl_strings_add(&bound->formula.events, schema->columns[column->inputs[i].column].name))
            return pl_no_memory(error);
    }
    return bind_inputs(head, bound, column, error);
}

/* The recorded columns that answer to `name`. A key renames one, or comes before each of several.
 */
static int add_answers(struct pl_head *head, struct pl_binding *binding, const char *key,
                       const char *name, struct pl_error *error)
{
    const struct pl_schema *schema = &head->chosen[0]->schema;
    size_t count = 0;
    int result = 0;

    for (size_t i = schema->events; i < schema->count; i++)
        count += answers_to(&schema->columns[i], name);
    for (size_t i = schema->events; !result && i < schema->count; i++) {
        const struct pl_column *column = &schema->columns[i];
        char joined[512];

        if (!answers_to(column, name))
            continue;
        snprintf(joined, sizeof(joined), "%s.%s", key ? key : "", column->name);
        result = add_recorded(head, binding,
                              key                              ? (count > 1 ? joined : key)
                              : strcasecmp(column->name, name) ? column->name
                                                               : name,
                              column, error);
    }
    return result;
}

static bool is_claimed(const struct pl_head *head, const struct pl_column *column)
{
    const struct pl_column_specs *metrics = &head->watch->spec.metrics;
    char word[256];

    for (const struct pl_column_spec *item = metrics->items; item < metrics->items + metrics->count;
         item++) {
        for (size_t at = 0; next_word(item, &at, word);) {
            if (answers_to(column, item->key ? item->key : word))
                return true;
        }
    }
    return false;
}

/*
 * A group's members depend on the CPU, and a recording does not say whose they are. In the watch's
 * own track, they are the metrics at this place that the script does not name.
 */
static int add_members(struct pl_head *head, struct pl_binding *binding, bool *any,
                       struct pl_error *error)
{
    const struct pl_track *track = head->chosen[0];
    const struct pl_schema *schema = &track->schema;
    int result = 0;

    if (!pl_head_owns(head, track))
        return 0;
    for (size_t i = schema->events; !result && i < schema->count; i++) {
        const struct pl_column *column = &schema->columns[i];

        if (!is_named(column) || pl_metric_is_stock(column->name) || is_claimed(head, column))
            continue;
        *any = true;
        if (i == schema->events + binding->count)
            result = add_recorded(head, binding, column->name, column, error);
    }
    return result;
}

/* Such as joules, whose scale a text file does not give. */
static bool lacks_plain_counts(const struct pl_head *head, const struct pl_bound *bound)
{
    for (size_t i = 0; pl_track_is_text(head->chosen[0]) && i < bound->formula.events.count; i++) {
        if (head->watch->events.items[bound->needs[i].shown].scale != 1)
            return true;
    }
    return false;
}

static int add_compiled(struct pl_head *head, struct pl_binding *binding, const char *key,
                        const struct pl_choice *choice, const struct pl_metric *metric,
                        struct pl_error *error)
{
    struct pl_buf name = {0};
    struct pl_bound *bound = NULL;

    pl_binding_name(&name, key, choice, metric);
    int result = !pl_buf_text(&name)             ? pl_no_memory(error)
                 : has_bound(binding, name.data) ? 0
                                                 : add_bound(binding, name.data, &bound, error);
    pl_buf_free(&name);
    if (result || !bound)
        return result;
    bound->fixed = key || metric->stock;
    bound->unit = metric->unit;
    bound->scale = metric->scale;
    result = pl_formula_make(&bound->formula, metric, &binding->catalog, &binding->platform, error);
    if (!result && !metric->stock && !metric->file && bound->formula.expr)
        pl_replay_tell(head->watch->session->replay, PMULUA_WARNING,
                       "%s: the file holds no formula for \"%s\", so it gets this CPU's, which is "
                       "right only if the file is from the same kind of machine",
                       head->watch->spec.name, choice->word);
    if (!result)
        result = bind_inputs(head, bound, NULL, error);
    if (result || !lacks_plain_counts(head, bound))
        return result;
    pl_formula_clear(&bound->formula);
    bound->formula.problem = strdup("it needs plain counts, and the file has them in other units");
    return bound->formula.problem ? 0 : pl_no_memory(error);
}

static int add_named(struct pl_head *head, struct pl_binding *binding, const char *key,
                     const char *word, struct pl_error *error)
{
    const struct pl_track *track = head->chosen[0];
    bool is_stock = pl_metric_is_stock(word), any = false;
    struct pl_choice choice = {0};
    struct pl_bound *bound;

    if (pl_track_has_metric(track, word))
        return add_answers(head, binding, key, word, error);
    /* A stock formula is the same everywhere, and the key may have been another's. */
    if (key && !is_stock && pl_track_has_metric(track, key))
        return add_answers(head, binding, NULL, key, error);
    pl_catalog_clear(&binding->catalog);
    binding->catalog = (struct pl_catalog){0};
    int result = (is_stock ? pl_catalog_open_stock : pl_catalog_open)(&binding->catalog,
                                                                      binding->names, error);
    if (result)
        return result;
    struct pl_error why;
    int known = pl_catalog_choose(&binding->catalog, word, &choice, &why);
    if (!key && (known == -ENODEV || choice.is_group) && known != -EINVAL)
        result = add_members(head, binding, &any, error);
    if (!result && !any && known == -ENODEV &&
        !(result = add_bound(binding, key ? key : word, &bound, error)) &&
        !(bound->formula.problem = strdup("neither the file nor this CPU has a formula for it")))
        result = pl_no_memory(error);
    if (known && known != -ENODEV)
        result = pl_fail(error, -known, "%s", why.text);
    for (size_t i = 0; !result && !known && !any && i < choice.count; i++)
        result = add_compiled(head, binding, key, &choice, choice.items[i], error);
    free(choice.items);
    return result;
}

int pl_head_bind_metrics(struct pl_head *head, struct pl_binding *binding, struct pl_error *error)
{
    const struct pl_watch_spec *spec = &head->watch->spec;
    char word[256];
    int result = 0;

    if (spec->per == PL_PER_TOTAL && head->scope == PL_SCOPE_SYSTEM)
        binding->platform.total_of = &spec->target.cpus;
    for (size_t i = 0; !result && i < spec->metrics.count; i++) {
        const struct pl_column_spec *item = &spec->metrics.items[i];
        struct pl_bound *bound;

        if (item->function && !(result = add_bound(binding, item->key, &bound, error)))
            bound->function = item->function;
        for (size_t at = 0; !result && next_word(item, &at, word);)
            result = add_named(head, binding, item->key, word, error);
    }
    return result;
}
