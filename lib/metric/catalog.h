/* SPDX-License-Identifier: GPL-2.0-only */
/* The metrics that have names here: the stock ones, users' own, and those of this CPU's tables. */
#ifndef PL_METRIC_CATALOG_H
#define PL_METRIC_CATALOG_H

#include "event/event.h"

/* Its strings last as long as the catalog's `names`. */
struct pl_metric {
    const char *name, *expression;
    const char *groups;      /* joined by ; and empty if it is in none */
    const char *description; /* may be empty */
    const char *unit;        /* or NULL */
    double scale;            /* from the expression's value to that unit */
    const char *pmu;         /* on a hybrid CPU, the kind of core that it is for; else NULL */
    const char *constraint;  /* or NULL */
    const char *file;        /* the user's that it came from, or NULL */
    bool stock;
};

/* A name appears once for each `pmu`, and once more if a stock metric has it too. */
struct pl_catalog {
    struct pl_metric *items;
    size_t count;
    const struct pl_event_names *names;
};

/* Some metrics of a catalog. The caller frees `items`. */
struct pl_choice {
    const struct pl_metric **items;
    size_t count;
    bool is_group;
    char word[128]; /* the text without its PMU */
};

/* Each fills in a zeroed catalog, which must be cleared whether or not it succeeds. */
int pl_catalog_open(struct pl_catalog *catalog, const struct pl_event_names *names,
                    struct pl_error *error);
/* With the stock metrics alone, which costs no look at the tables. */
int pl_catalog_open_stock(struct pl_catalog *catalog, const struct pl_event_names *names,
                          struct pl_error *error);
void pl_catalog_clear(struct pl_catalog *catalog);

bool pl_metric_is_stock(const char *name);
/* In any letter case. */
bool pl_metric_in_group(const struct pl_metric *metric, const char *group);
/* The metric that `name` means in the expression of one for `pmu`, or NULL. */
const struct pl_metric *pl_catalog_find(const struct pl_catalog *catalog, const char *name,
                                        const char *pmu);
/*
 * What a user means by NAME, GROUP or PMU/either/. Fails with -ENODEV and the reason if only other
 * CPUs have it, and with -EINVAL and a suggestion if none has.
 */
int pl_catalog_choose(const struct pl_catalog *catalog, const char *text, struct pl_choice *choice,
                      struct pl_error *error);

#endif
