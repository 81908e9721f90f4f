/* SPDX-License-Identifier: GPL-2.0-only */
/* The parts of `pmulua list`. */
#ifndef CLI_LIST_H
#define CLI_LIST_H

#include <stdbool.h>

#include "base/map.h"
#include "base/value.h"
#include "metric/formula.h"
#include "source/probe.h"

enum list_kind {
    LIST_HARDWARE,
    LIST_CACHE,
    LIST_SOFTWARE,
    LIST_READING,
    LIST_PMU,
    LIST_VENDOR,
    LIST_SET,
    LIST_METRIC,
    LIST_GROUP,
    LIST_TRACEPOINT,
    LIST_KINDS
};

/* Something that has a name. Any string but the name may be NULL. */
struct list_entry {
    enum list_kind kind;
    const char *name, *description, *unit;
    const char *also;  /* other words to find it by, joined by ; */
    const char *event; /* its text, if that is not its name */
    const struct pl_metric *metric;
};

struct list {
    struct pl_event_names names;
    struct pl_catalog catalog;
    struct pl_error error;
    /* Is given each entry, and ends the walk with a result other than 0. */
    int (*visit)(struct list *list, const struct list_entry *entry);

    /* For the verdicts. */
    enum pl_access access;
    struct pl_platform platform;
    struct pl_map verdicts;

    /* For the output. */
    bool json;
    size_t shown;
    enum list_kind heading;
    struct pl_strings reasons;
};

/* list_entries.c: visits everything, kind by kind. */
int list_walk(struct list *list);

/* list_verdict.c: *problem is NULL if it can be counted here. It lasts as long as the list. */
int list_judge(struct list *list, const struct list_entry *entry, const char **problem);
void list_forget_verdicts(struct list *list);

/* list_output.c */
/* Its word in JSON and on the command line. */
const char *list_kind_name(enum list_kind kind);
int list_show(struct list *list, const struct list_entry *entry, const char *problem);
int list_end(struct list *list);

#endif
