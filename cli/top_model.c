/* SPDX-License-Identifier: GPL-2.0-only */
#include "top_model.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "rule/metric.h"

/* What a sum keeps of its parts' flags. */
#define LASTING (PL_LOST | PL_PARTIAL | PL_RAN)

/* A row is one block: itself, its values, its sum and its history. */
static size_t size_of_row(const struct top_model *model)
{
    return sizeof(struct top_row) + pl_row_size(model->schema->readings) +
           model->column_count * (2 * sizeof(double) + TOP_HISTORY * sizeof(float));
}

/* A copy of `like`, or with that NULL an empty row. */
static struct top_row *new_row(const struct top_model *model, const struct top_row *like)
{
    struct top_row *row = calloc(1, size_of_row(model));

    if (!row)
        return NULL;
    if (like) {
        memcpy(row, like, size_of_row(model));
        row->who = NULL;
        pl_identity_assign(&row->who, like->who);
    }
    row->spans[TOP_NOW].values = (double *)(row + 1);
    row->spans[TOP_TOTAL].values = row->spans[TOP_NOW].values + model->column_count;
    row->sum = (struct pl_row *)(row->spans[TOP_TOTAL].values + model->column_count);
    row->history = (float *)((char *)row->sum + pl_row_size(model->schema->readings));
    return row;
}

static void free_row(void *value)
{
    struct top_row *row = value;

    if (row)
        pl_identity_drop(row->who);
    free(row);
}

static struct top_row *keep(struct top_model *model, uint64_t key, struct top_row *row)
{
    if (!row || !pl_map_add_id(&model->rows, key, row))
        return row;
    free_row(row);
    return NULL;
}

static double metric_of(struct pl_view *view, size_t index)
{
    const struct pl_column *metric = &view->schema->columns[index];
    double value = pl_view_value(view, index);

    if (!isnan(value) || !metric->countable)
        return value;
    for (size_t i = 0; i < metric->input_count; i++) {
        if (isnan(view->values[metric->inputs[i].value]))
            return NAN;
    }
    return TOP_UNDEFINED;
}

static double value_of(struct pl_view *view, const struct top_column *column, enum top_span span)
{
    if (column->kind == TOP_METRIC || column->kind == TOP_SHARE)
        return metric_of(view, column->index) * (column->kind == TOP_SHARE ? 100 : 1);
    double value = view->values[column->index] / (column->kind == TOP_CPU ? 1e9 : 1);

    if (span == TOP_TOTAL || column->kind == TOP_LEVEL)
        return value;
    if (!view->duration_ns || (view->flags & PL_BACKLOG))
        return NAN;
    return value * (column->kind == TOP_CPU ? 100 : 1) * PL_SECOND / (double)view->duration_ns;
}

static void figure(struct top_model *model, struct top_row *row, enum top_span span,
                   const struct pl_batch *times, const struct pl_row *readings)
{
    struct top_figures *figures = &row->spans[span];
    struct pl_view view;

    pl_view_init(&view, model->schema, times, readings);
    for (size_t i = 0; i < model->column_count; i++)
        figures->values[i] = value_of(&view, &model->columns[i], span);
    figures->coverage = view.coverage;
    figures->flags = view.flags;
    model->estimated |= view.coverage < 1 && (view.flags & PL_RAN);
}

static uint64_t steps_in(const struct pl_batch *batch)
{
    return batch->last_slot - batch->first_slot + 1;
}

static void advance(struct top_model *model, struct top_row *row, const struct pl_batch *batch,
                    const struct pl_row *readings)
{
    if (!row->last_step) {
        row->since_ns = batch->start_ns;
        row->first_step = model->steps - steps_in(batch);
    }
    row->last_step = model->steps;
    if (readings->who)
        pl_identity_assign(&row->who, readings->who);
    figure(model, row, TOP_NOW, batch, readings);

    pl_readings_add(row->sum->readings, readings->readings, batch->events);
    row->sum->flags |= row->spans[TOP_NOW].flags & (LASTING | PL_EXIT | PL_GONE);
    figure(model, row, TOP_TOTAL,
           &(struct pl_batch){.start_ns = row->since_ns, .end_ns = batch->end_ns}, row->sum);

    /* A late batch gives its mean to each interval that it covers. */
    for (uint64_t age = 0; age < MIN(steps_in(batch), TOP_HISTORY); age++) {
        for (size_t i = 0; i < model->column_count; i++)
            row->history[i * TOP_HISTORY + (model->steps - age) % TOP_HISTORY] =
                (float)row->spans[TOP_NOW].values[i];
    }
}

static bool take_row(struct top_model *model, const struct pl_batch *batch,
                     const struct pl_row *readings)
{
    struct top_row *row = pl_map_find_id(&model->rows, readings->who->key);

    if (!row && !(row = keep(model, readings->who->key, new_row(model, NULL))))
        return false;
    advance(model, row, batch, readings);
    return true;
}

static void add_to(struct pl_row *sum, const struct pl_row *row, size_t events)
{
    pl_readings_add_beside(sum->readings, row->readings, events);
    sum->flags |= row->flags & (row->flags & PL_BACKLOG ? LASTING | PL_BACKLOG | PL_LATE : LASTING);
}

/* The rows that the batch lacks have ended, or else have slept. */
static void settle_absent(struct top_model *model, const struct pl_batch *batch,
                          const struct pl_row *nothing)
{
    struct top_row *row;

    PL_MAP_EACH(row, &model->rows) {
        if (row->last_step == model->steps)
            continue;
        if (row->who->key < PL_KEY_FIRST ||
            (model->exists && model->exists(model->context, row->who))) {
            advance(model, row, batch, nothing);
        } else {
            pl_map_remove_id(&model->rows, row->who->key);
            free_row(row);
        }
    }
}

static double idle_share(const struct top_model *model, const struct pl_batch *batch,
                         const struct pl_row *all)
{
    const struct pl_row *idle = pl_batch_find(batch, PL_KEY_IDLE);
    size_t clock = model->schema->columns[model->columns[0].index].first;

    if ((batch->flags | all->flags) & PL_LOST)
        return NAN;
    double asleep = idle ? (double)idle->readings[clock].count : 0;
    return asleep / (asleep + (double)all->readings[clock].count);
}

/* Adds each row to `all`, and those that get none of their own to `other`. */
static void take_rows(struct top_model *model, const struct pl_batch *batch, struct pl_row *all,
                      struct pl_row *other)
{
    size_t fleeting = 0;

    for (size_t i = 0; i < batch->count; i++) {
        const struct pl_row *row = pl_batch_at(batch, i);
        uint64_t key = row->who->key;

        if (key == PL_KEY_IDLE)
            continue;
        add_to(all, row, batch->events);
        fleeting += (row->flags & PL_GONE) && !pl_map_find_id(&model->rows, key);
        bool spills = fleeting > TOP_MOST_FLEETING && (row->flags & PL_GONE) &&
                      !pl_map_find_id(&model->rows, key);
        if (key == PL_KEY_OTHER || spills)
            add_to(other, row, batch->events);
        else if (!take_row(model, batch, row))
            all->flags |= PL_LOST;
    }
    if (!(other->flags & PL_RAN))
        return;
    other->who = pl_identity_special(PL_KEY_OTHER);
    if (!other->who || !take_row(model, batch, other))
        all->flags |= PL_LOST;
    pl_identity_drop(other->who);
}

void top_model_take(struct top_model *model, const struct pl_batch *batch)
{
    size_t size = pl_row_size(batch->events);
    struct pl_row *all = calloc(1, size), *other = calloc(1, size), *nothing = calloc(1, size);

    if (!model->all)
        model->all = new_row(model, NULL);
    if (all && other && nothing && model->all) {
        model->start_ns = model->steps ? model->start_ns : batch->start_ns;
        model->steps += steps_in(batch);
        model->end_ns = batch->end_ns;
        model->unix_ns = batch->end_ns + batch->unix_offset_ns;
        take_rows(model, batch, all, other);
        settle_absent(model, batch, nothing);
        all->flags |= batch->flags & PL_BARRED ? PL_PARTIAL : 0;
        advance(model, model->all, batch, all);
        model->idle = idle_share(model, batch, all);
        model->lost += (batch->flags | all->flags) & PL_LOST ? steps_in(batch) : 0;
    } else if (model->all) {
        model->all->sum->flags |= PL_LOST;
        model->lost += steps_in(batch);
    }
    free(all);
    free(other);
    free(nothing);
}

int top_model_copy(struct top_model *copy, const struct top_model *model)
{
    const struct top_row *row;

    *copy = *model;
    copy->rows = (struct pl_map){0};
    if (model->all && !(copy->all = new_row(model, model->all)))
        return -ENOMEM;
    PL_MAP_EACH(row, &model->rows) {
        if (!keep(copy, row->who->key, new_row(model, row)))
            return -ENOMEM;
    }
    return 0;
}

void top_model_clear(struct top_model *model)
{
    pl_map_clear(&model->rows, free_row);
    free_row(model->all);
    *model = (struct top_model){0};
}

double top_row_past(const struct top_model *model, const struct top_row *row, size_t column,
                    size_t age)
{
    if (age >= MIN(model->steps - row->first_step, TOP_HISTORY))
        return TOP_UNDEFINED;
    return row->history[column * TOP_HISTORY + (model->steps - age) % TOP_HISTORY];
}
