/* SPDX-License-Identifier: GPL-2.0-only */
/* A watch's metrics, while they are being given their events and their groups. */
#ifndef PL_METRIC_BINDING_H
#define PL_METRIC_BINDING_H

#include "base/spec.h"
#include "base/view.h"
#include "metric/formula.h"

/* One metric column to be. */
struct pl_bound {
    char *name;
    bool fixed;   /* its name is the user's or a stock one, and must not give way to another's */
    int function; /* a script's, which has nothing below */
    const char *unit;
    double scale;
    const struct pl_metric *metric;
    struct pl_formula formula;
    /* For each of the formula's events, where it starts in the list. */
    struct pl_need {
        size_t shown; /* the one that has a column */
        size_t read;  /* the same, or a spare in this metric's group */
    } * needs;
};

/* Starts with `events` and `names` set, and the rest zeroed. */
struct pl_binding {
    struct pl_event_list *events;
    const struct pl_event_names *names;
    struct pl_bound *items;
    size_t count;
    bool verbatim; /* names may collide */
    struct pl_catalog catalog;
    struct pl_platform platform;
};

/* Finds the watch's metrics, and appends the events that they need and the list lacks. */
int pl_binding_make(struct pl_binding *binding, const struct pl_watch_spec *spec,
                    struct pl_error *error);
/* Gives each metric's events a group, and appends spares where an event is in another already. */
int pl_binding_group(struct pl_binding *binding, struct pl_error *error);
/* Adds a column for each event that is no spare, then one for each metric, whose steps it takes. */
int pl_binding_to_columns(struct pl_binding *binding, struct pl_schema *schema,
                          struct pl_error *error);
/* The key or the name as it was written; KEY.MEMBER for a group; PMU/.../ for a kind of core. */
void pl_binding_name(struct pl_buf *name, const char *key, const struct pl_choice *choice,
                     const struct pl_metric *metric);
void pl_binding_clear(struct pl_binding *binding);

/* Whether the written events that start at these places have the same counters. */
bool pl_same_counters(const struct pl_event_list *a, size_t a_first, const struct pl_event_list *b,
                      size_t b_first);
/* How many more counters the list has room for, if they are no uncore boxes. It may be below 0. */
ptrdiff_t pl_room_in(const struct pl_event_list *events);
void pl_set_group(struct pl_event_list *events, size_t first, unsigned group);

#endif
