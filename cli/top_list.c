/* SPDX-License-Identifier: GPL-2.0-only */
#include "top_list.h"

#include <stdio.h>
#include <stdlib.h>

static bool is_id(int id, const char *text)
{
    char digits[16];

    snprintf(digits, sizeof(digits), "%d", id);
    return id > 0 && !strcmp(digits, text);
}

static bool is_listed(const struct top_row *row, const struct top_choice *choice)
{
    const struct pl_identity *who = row->who;

    if (choice->active_only && !(row->spans[choice->span].flags & (PL_RAN | PL_LOST)))
        return false;
    return strcasestr(who->name, choice->filter) || is_id(who->pid, choice->filter) ||
           is_id(who->tid, choice->filter);
}

/* What is no number comes last in either direction, and the unknown before the undefined. */
static int compare_values(double a, double b, int direction)
{
    if (isfinite(a) && isfinite(b))
        return direction * ((a < b) - (a > b));
    return (isfinite(a) ? 0 : isnan(a) ? 1 : 2) - (isfinite(b) ? 0 : isnan(b) ? 1 : 2);
}

static int compare(const void *first, const void *second, void *context)
{
    const struct top_row *a = *(const struct top_row *const *)first;
    const struct top_row *b = *(const struct top_row *const *)second;
    const struct top_choice *choice = context;
    int direction = choice->reversed ? -1 : 1, order = 0;

    if (choice->sort == TOP_BY_NAME)
        order = strcasecmp((choice->reversed ? b : a)->who->name,
                           (choice->reversed ? a : b)->who->name);
    /* Among equals, as all sleepers are, the totals keep those that matter in sight. */
    for (unsigned span = choice->span; choice->sort >= 0 && !order && span <= TOP_TOTAL; span++)
        order = compare_values(a->spans[span].values[choice->sort],
                               b->spans[span].values[choice->sort], direction);
    if (order)
        return order;
    return (choice->sort == TOP_BY_ID ? direction : 1) * pl_identity_compare(a->who, b->who);
}

int top_list_make(struct top_list *list, const struct top_model *model,
                  const struct top_choice *choice)
{
    const struct top_row *row;

    *list = (struct top_list){.rows = calloc(pl_map_count(&model->rows) + 1, sizeof(*list->rows))};
    if (!list->rows)
        return -ENOMEM;
    PL_MAP_EACH(row, &model->rows) {
        if (row->who->key >= PL_KEY_FIRST) {
            list->known++;
            list->ran += (row->spans[choice->span].flags & PL_RAN) != 0;
        }
        if (is_listed(row, choice))
            list->rows[list->count++] = row;
    }
    qsort_r(list->rows, list->count, sizeof(*list->rows), compare, (void *)choice);
    return 0;
}

double top_peak(const struct top_model *model, const struct top_row *const *rows, size_t count,
                size_t column, size_t intervals)
{
    double peak = 0;

    for (size_t i = 0; i < count; i++) {
        for (size_t age = 0; age < intervals; age++)
            peak = fmax(peak, top_row_past(model, rows[i], column, age));
    }
    return peak;
}
