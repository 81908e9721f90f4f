/* SPDX-License-Identifier: GPL-2.0-only */
/* A row as users see it: scaled values, metrics and coverage, in a watch's columns. */
#ifndef PL_BASE_VIEW_H
#define PL_BASE_VIEW_H

#include "base/batch.h"
#include "base/buf.h"

enum {
    PL_MAX_EVENTS = 1024,
    /* Of those, how many may be other than uncore boxes: one sample has to hold them all. */
    PL_MAX_TASK_EVENTS = 256,
    PL_MAX_METRICS = 128,
    PL_MARK_SIZE = 128
};

struct pl_view;
struct pl_expr;

/* An event that a metric reads. */
struct pl_input {
    size_t column;
    size_t value; /* its place in a view's values: the column's, or that of a spare */
};

struct pl_column {
    char *name;
    char *field;    /* the name with _ for all but letters and digits */
    bool countable; /* otherwise it is unknown in every row */
    bool is_clock;
    bool is_level;         /* an event that is a state, and so has no rate and no total */
    bool is_stretched;     /* one kind of core's count, which perf scaled to the whole time */
    unsigned char extreme; /* for a level of base/extreme.h, PL_OS_LEAST or PL_OS_MOST */
    double scale;
    size_t first, parts; /* an event is the sum of these readings of a row */
    char *unit;          /* or NULL */
    /* A named metric is scale * expr, on its inputs' unscaled counts. */
    struct pl_expr *expr;
    struct pl_input *inputs;
    size_t input_count;
    char *problem;  /* why it has no expr on this machine */
    bool ungrouped; /* its inputs are not meant to be counted together */
    bool apart;     /* they are, but did not fit */
    bool restless;  /* it reads a level, or may be above 0 in a row that counted nothing */
    int function;   /* above 0 for a script's metric */
};

struct pl_schema {
    const char *watch;
    enum pl_per per;
    uint64_t every_ns;
    struct pl_column *columns; /* the events, then the metrics */
    size_t events, count;
    size_t readings; /* in each row of a batch */
    /* Calls a script's metric. NaN is missing. */
    double (*call)(void *script, int function, struct pl_view *view, size_t column);
    /* Calls a script's condition. It gives 1 or 0, or NaN if it is missing. */
    double (*test)(void *script, int function, struct pl_view *view);
    void *script;
    /* Events counted again, in another metric's group. In a view they follow the columns. */
    struct pl_spare {
        size_t column, first;
    } * spares;
    size_t spare_count;
};

struct pl_view {
    const struct pl_schema *schema;
    const struct pl_identity *who;
    uint64_t unix_ns, mono_ns, duration_ns;
    double coverage;
    unsigned flags;
    double values[PL_MAX_EVENTS + PL_MAX_METRICS]; /* NaN is unknown */
    unsigned char progress[PL_MAX_METRICS];        /* private */
};

/* An alert's change of state. */
struct pl_notice {
    const struct pl_schema *schema;
    const struct pl_identity *who;
    const char *alert;
    const char *metric, *reason, *message; /* or NULL */
    bool firing, failure, above, is_rate, is_budget;
    bool exited; /* its task has, even if this is a firing: the pid may be another's by now */
    uint64_t unix_ns, mono_ns;
    double value, limit; /* or NaN */
};

/* A moment that someone has named. */
struct pl_mark {
    uint64_t unix_ns, mono_ns;
    char name[PL_MARK_SIZE];
};

/* The first of the readings that a metric takes this input from. */
static inline size_t pl_input_first(const struct pl_schema *schema, const struct pl_input *input)
{
    return input->value < schema->count ? schema->columns[input->column].first
                                        : schema->spares[input->value - schema->count].first;
}

/* The column with this name or field, or -1. */
int pl_schema_find(const struct pl_schema *schema, const char *name);
void pl_schema_clear(struct pl_schema *schema);
/* late|lost|partial|exit */
void pl_flags_text(struct pl_buf *out, unsigned flags);

#endif
