/* SPDX-License-Identifier: GPL-2.0-only */
/* Describes a watch to a recording, once it is planned. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "rule/expr.h"
#include "run/parts.h"
#include "run/profile.h"
#include "run/replay.h"

static bool copy(char **to, const char *text)
{
    return !text || (*to = strdup(text));
}

struct pl_limit pl_rule_limit(const struct pl_rule *rule)
{
    const struct pl_alert_spec *spec = &rule->spec;
    const struct pl_quantity *quantities[] = {[PL_LIMIT_ABOVE] = &spec->above,
                                              [PL_LIMIT_BELOW] = &spec->below,
                                              [PL_LIMIT_BUDGET] = &spec->budget};
    struct pl_limit limit = {.alert = spec->name,
                             .kind = spec->absent_ns ? PL_LIMIT_ABSENT : PL_LIMIT_WHEN,
                             .value = spec->absent_ns ? (double)spec->absent_ns / PL_SECOND : NAN,
                             .window_ns = spec->window_ns,
                             .sustained_ns = spec->sustained_ns};

    if (rule->column != PL_NO_COLUMN)
        limit.metric = rule->watch->schema.columns[rule->column].name;
    for (size_t kind = 0; kind < PL_COUNT(quantities); kind++) {
        if (!quantities[kind]->given)
            continue;
        limit.kind = kind;
        limit.value = quantities[kind]->value;
        limit.is_rate = quantities[kind]->is_rate;
    }
    return limit;
}

static bool add_limit(struct pl_track *track, const struct pl_rule *rule)
{
    struct pl_limit borrowed = pl_rule_limit(rule);
    struct pl_limit *limit = PL_PUSH(track->limits, track->limit_count);

    if (!limit)
        return false;
    *limit = borrowed;
    limit->alert = limit->metric = NULL;
    return copy(&limit->alert, borrowed.alert) && copy(&limit->metric, borrowed.metric);
}

static bool add_coding(struct pl_track *track, const struct pl_event *event,
                       const struct pl_counter *counter)
{
    struct pl_coding *coding = PL_PUSH(track->codings, track->coding_count);

    if (!coding)
        return false;
    *coding = (struct pl_coding){.type = event->attr.type,
                                 .config = event->attr.config,
                                 .config1 = event->attr.config1,
                                 .config2 = event->attr.config2,
                                 .left_out = counter->left_out};
    return copy(&coding->part, event->part) && copy(&coding->reading, pl_event_reading(event));
}

static void *duplicate(const void *data, size_t size, bool *whole)
{
    void *twin = data && size ? malloc(size) : NULL;

    *whole &= twin || !data || !size;
    return twin ? memcpy(twin, data, size) : NULL;
}

static bool add_column(struct pl_schema *schema, const struct pl_column *from)
{
    struct pl_column *column = PL_PUSH(schema->columns, schema->count);
    bool whole = true;

    if (!column)
        return false;
    *column = *from;
    column->name = column->field = column->unit = column->problem = NULL;
    column->inputs = duplicate(from->inputs, from->input_count * sizeof(*from->inputs), &whole);
    column->expr = duplicate(from->expr,
                             sizeof(*from->expr) +
                                 (from->expr ? from->expr->count : 0) * sizeof(*from->expr->steps),
                             &whole);
    return whole && copy(&column->name, from->name) && copy(&column->field, from->field) &&
           copy(&column->unit, from->unit) && copy(&column->problem, from->problem);
}

/* pmulua stat has columns that only hold a place in its own output, and count nothing. */
static bool copy_schema(const struct pl_watch *watch, struct pl_schema *schema)
{
    const struct pl_schema *from = &watch->schema;
    size_t place[PL_MAX_EVENTS] = {0};
    bool whole = true;

    for (size_t i = 0; whole && i < from->events; i++) {
        place[i] = schema->count;
        if (!watch->session->hosted ||
            !pl_event_is_dummy(&watch->events.items[from->columns[i].first]))
            whole = add_column(schema, &from->columns[i]);
    }
    schema->events = schema->count;
    for (size_t i = from->events; whole && i < from->count; i++) {
        whole = add_column(schema, &from->columns[i]);
        for (size_t n = 0; whole && n < from->columns[i].input_count; n++) {
            struct pl_input *input = &schema->columns[schema->count - 1].inputs[n];

            input->column = place[input->column];
            input->value = input->value < from->count
                               ? place[input->value]
                               : input->value - (from->events - schema->events);
        }
    }
    schema->spares = duplicate(from->spares, from->spare_count * sizeof(*from->spares), &whole);
    for (; whole && schema->spare_count < from->spare_count; schema->spare_count++)
        schema->spares[schema->spare_count].column =
            place[from->spares[schema->spare_count].column];
    return whole;
}

enum pl_scope pl_scope_of(const struct pl_target_spec *target)
{
    return target->command.count         ? PL_SCOPE_COMMAND
           : target->cgroups.count       ? PL_SCOPE_CGROUP
           : pl_target_is_system(target) ? PL_SCOPE_SYSTEM
                                         : PL_SCOPE_PROCESS;
}

int pl_track_describe(const struct pl_watch *watch, struct pl_output *output,
                      struct pl_error *error)
{
    struct pl_track *track = output->track = calloc(1, sizeof(*track));
    struct pl_ids cpus = {0};

    if (!track)
        return pl_no_memory(error);
    int result = watch->head ? 0 : pl_plan_cpus(&watch->spec, &cpus, error);
    *track =
        (struct pl_track){.schema = {.per = watch->spec.per, .readings = watch->schema.readings},
                          .scope = pl_scope_of(&watch->spec.target),
                          .cpus = (unsigned)cpus.count,
                          .zeros = watch->spec.zeros,
                          .profile = pl_profile_of(watch)};
    pl_ids_clear(&cpus);
    track->schema.every_ns = MAX(watch->spec.every_ns, output->spec->every_ns);
    snprintf(track->engine, sizeof(track->engine), "%s", pl_plan_engine(&watch->plan));
    if (watch->head)
        pl_replay_describe(watch, track);
    bool whole = copy(&track->name, watch->spec.name) && copy_schema(watch, &track->schema);
    track->schema.watch = track->name;
    for (size_t i = 0; whole && i < watch->schema.readings; i++)
        whole = add_coding(track, &watch->events.items[i], &output->counters[i]);
    for (size_t i = 0; whole && i < watch->rule_count; i++)
        whole = add_limit(track, watch->rules[i]);
    return whole ? result : pl_no_memory(error);
}
