/* SPDX-License-Identifier: GPL-2.0-only */
/* The columns of a watch's events and metrics, under names that do not collide. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/escape.h"
#include "base/role.h"
#include "metric/binding.h"
#include "rule/expr.h"

_Static_assert((int)PL_EVENT_MAX_LIST <= (int)PL_MAX_EVENTS,
               "the columns and the spares of a list of events fit in a view");

static bool is_reserved(const char *field)
{
    return pl_role_of(field, strlen(field), false) != PL_ROLE_VALUE;
}

static int add_column(struct pl_schema *schema, struct pl_column column, const char *name,
                      const char *unit, struct pl_error *error)
{
    struct pl_column *added = PL_PUSH(schema->columns, schema->count);

    if (!added)
        return pl_no_memory(error);
    *added = column;
    added->name = strdup(name);
    added->field = pl_escape_field(name);
    added->unit = unit ? strdup(unit) : NULL;
    if (!added->name || !added->field || (unit && !added->unit))
        return pl_no_memory(error);
    return 0;
}

static int add_events(const struct pl_event_list *events, struct pl_schema *schema,
                      struct pl_error *error)
{
    int result = 0;

    schema->readings = events->count;
    for (size_t i = 0; !result && i < events->count; i += pl_event_parts(events, i)) {
        const struct pl_event *event = &events->items[i];
        struct pl_column column = {.is_clock = event->class == PL_EVENT_CLOCK,
                                   .is_level = pl_event_is_level(event),
                                   .scale = event->scale,
                                   .first = i,
                                   .parts = pl_event_parts(events, i)};

        if (!event->spare)
            result = add_column(schema, column, event->name, event->unit, error);
        schema->events = schema->count;
    }
    return result;
}

/* 1 if a column has the field of this name or a later one must have it; else 0 or -ENOMEM. */
static int is_taken(const struct pl_binding *binding, const struct pl_schema *schema,
                    const char *name)
{
    char *field = pl_escape_field(name);
    int taken = field ? is_reserved(field) || pl_schema_find(schema, field) >= 0 : -ENOMEM;

    for (size_t i = 0; !taken && i < binding->count; i++) {
        if (!binding->items[i].fixed)
            continue;
        char *other = pl_escape_field(binding->items[i].name);
        taken = other ? !strcmp(field, other) : -ENOMEM;
        free(other);
    }
    free(field);
    return taken;
}

/* `count` is how many columns there will be. */
static int find_input(struct pl_schema *schema, size_t count, const struct pl_need *need,
                      struct pl_input *input)
{
    size_t spare = 0;

    while (schema->columns[input->column].first != need->shown)
        input->column++;
    input->value = input->column;
    if (need->read == need->shown)
        return 0;
    /* It may be another column, which a user's group gave the same event under another name. */
    for (input->value = 0; input->value < schema->events; input->value++) {
        if (schema->columns[input->value].first == need->read) {
            input->column = input->value;
            return 0;
        }
    }
    while (spare < schema->spare_count && schema->spares[spare].first != need->read)
        spare++;
    if (spare == schema->spare_count && !PL_PUSH(schema->spares, schema->spare_count))
        return -ENOMEM;
    schema->spares[spare] = (struct pl_spare){input->column, need->read};
    input->value = count + spare;
    return 0;
}

static bool is_restless(const struct pl_schema *schema, const struct pl_column *metric)
{
    static const double zeros[PL_MAX_EVENTS];
    bool restless = false;

    for (size_t i = 0; i < metric->input_count; i++)
        restless |= schema->columns[metric->inputs[i].column].is_level;
    for (uint64_t ns = PL_US; metric->expr && ns < 10000 * PL_SECOND; ns *= 10)
        restless |= pl_expr_run(metric->expr, zeros, (double)ns) > 0;
    return restless;
}

/* Moves the formula's steps, or its problem, to the last column. */
static int fill_metric(struct pl_schema *schema, size_t count, struct pl_bound *bound)
{
    struct pl_column *column = &schema->columns[schema->count - 1];
    struct pl_formula *formula = &bound->formula;

    column->expr = formula->expr;
    column->problem = formula->problem;
    column->ungrouped = formula->ungrouped;
    formula->expr = NULL;
    formula->problem = NULL;
    column->inputs = calloc(formula->events.count + 1, sizeof(*column->inputs));
    if (!column->inputs)
        return -ENOMEM;
    for (size_t i = 0; i < formula->events.count; i++) {
        if (find_input(schema, count, &bound->needs[i], &column->inputs[column->input_count++]))
            return -ENOMEM;
    }
    column->restless = is_restless(schema, column);
    return 0;
}

static int add_metric(struct pl_binding *binding, struct pl_bound *bound, struct pl_schema *schema,
                      struct pl_error *error)
{
    struct pl_column column = {.scale = bound->scale, .function = bound->function};
    struct pl_buf name = {0};
    /* Users cannot rename a member of a group, so a table's name gives way. */
    int taken = bound->fixed || binding->verbatim ? 0 : is_taken(binding, schema, bound->name);

    pl_buf_printf(&name, "%s%s", bound->name, taken ? "_metric" : "");
    int result = taken >= 0 && pl_buf_text(&name)
                     ? add_column(schema, column, name.data, bound->unit, error)
                     : pl_no_memory(error);
    pl_buf_free(&name);
    if (!result && fill_metric(schema, schema->events + binding->count, bound))
        return pl_no_memory(error);
    return result;
}

static int check_name(const struct pl_schema *schema, size_t index, struct pl_error *error)
{
    const struct pl_column *column = &schema->columns[index];
    const struct pl_column *first = &schema->columns[pl_schema_find(schema, column->field)];

    if (is_reserved(column->field))
        return pl_fail(error, EINVAL,
                       "the column \"%s\" collides with a field that every row has; choose another "
                       "name",
                       column->name);
    if (first != column)
        return pl_fail(error, EINVAL,
                       "the columns \"%.100s\" and \"%.100s\" collide, as s.%.100s; rename one, as "
                       "in events = { other = \"...\" }",
                       first->name, column->name, column->field);
    return 0;
}

int pl_binding_to_columns(struct pl_binding *binding, struct pl_schema *schema,
                          struct pl_error *error)
{
    int result = add_events(binding->events, schema, error);

    for (size_t i = 0; !result && i < binding->count; i++)
        result = add_metric(binding, &binding->items[i], schema, error);
    for (size_t i = 0; !result && !binding->verbatim && i < schema->count; i++)
        result = check_name(schema, i, error);
    return result;
}
