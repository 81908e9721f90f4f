/* SPDX-License-Identifier: GPL-2.0-only */
/* Which of the model's rows are listed, and in what order. */
#ifndef TOP_LIST_H
#define TOP_LIST_H

#include "top_model.h"

/* What to sort by: one of these, or a column from 0. */
enum {
    TOP_BY_ID = -2,
    TOP_BY_NAME = -1
};

struct top_choice {
    int sort;
    bool reversed;    /* values fall and names rise, unless it is set */
    bool active_only; /* leaves out what has not run in the span */
    enum top_span span;
    char filter[128]; /* part of a name, in any letter case, or a whole pid or tid */
};

struct top_list {
    const struct top_row **rows;
    size_t count;
    size_t known, ran; /* of all the model's tasks or cgroups, listed or not */
};

/* The caller frees list->rows, which last until the model changes. */
int top_list_make(struct top_list *list, const struct top_model *model,
                  const struct top_choice *choice);
/* The greatest value in the history of these rows, over the last so many intervals; at least 0. */
double top_peak(const struct top_model *model, const struct top_row *const *rows, size_t count,
                size_t column, size_t intervals);

#endif
