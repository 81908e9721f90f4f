/* SPDX-License-Identifier: GPL-2.0-only */
/* What `pmulua top` knows: a row for each identity, with its history. It makes no system calls. */
#ifndef TOP_MODEL_H
#define TOP_MODEL_H

#include <math.h>

#include "base/map.h"
#include "base/view.h"

enum {
    TOP_HISTORY = 40, /* intervals */
    TOP_MOST_COLUMNS = 32,
    /* Tasks that begin and end within one interval. Further ones go to the row named other. */
    TOP_MOST_FLEETING = 5000
};

/* Unknown is NaN. This is a ratio whose inputs are known, but which has nothing to divide by. */
#define TOP_UNDEFINED (-INFINITY)

enum top_span {
    TOP_NOW,  /* the last interval */
    TOP_TOTAL /* since the start */
};

struct top_column {
    enum top_kind {
        TOP_CPU,    /* percent of one CPU; its total is in seconds */
        TOP_COUNT,  /* per second; its total is the count */
        TOP_LEVEL,  /* a state, such as the memory in use */
        TOP_METRIC, /* computed anew for each span */
        TOP_SHARE   /* the same, from 0 to 1, and given in percent */
    } kind;
    size_t index; /* in the schema. For TOP_CPU it is that of task-clock. */
    const char *name, *title;
};

struct top_figures {
    double *values; /* for each column */
    double coverage;
    unsigned flags;
};

struct top_row {
    struct pl_identity *who;
    struct top_figures spans[2];
    uint64_t since_ns;
    uint64_t first_step, last_step; /* the model's, before its first interval and after its last */
    float *history;
    struct pl_row *sum; /* of all its readings */
};

struct top_model {
    const struct pl_schema *schema;
    struct top_column columns[TOP_MOST_COLUMNS];
    size_t column_count;
    /* For identities that do not tell of their end, as cgroups. NULL if each batch has them all. */
    bool (*exists)(void *context, const struct pl_identity *who);
    void *context;

    struct pl_map rows;  /* by key */
    struct top_row *all; /* the sum of all but idle; NULL until the first batch */
    uint64_t steps;      /* the intervals so far */
    uint64_t start_ns, end_ns, unix_ns;
    uint64_t lost;  /* intervals */
    double idle;    /* the share of the CPUs' time, or NaN */
    bool estimated; /* some row has been counted for only part of its time */
};

/* What finds no memory is flagged lost in the sum of all. */
void top_model_take(struct top_model *model, const struct pl_batch *batch);
/* `copy` takes no batches. It must be cleared even if this fails. */
int top_model_copy(struct top_model *copy, const struct top_model *model);
void top_model_clear(struct top_model *model);

/* A column's value `age` intervals ago. TOP_UNDEFINED before the row began. */
double top_row_past(const struct top_model *model, const struct top_row *row, size_t column,
                    size_t age);

#endif
