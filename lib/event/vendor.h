/* SPDX-License-Identifier: GPL-2.0-only */
/* The events and metrics that have vendors' names: this CPU's, and those of users' JSON files. */
#ifndef PL_EVENT_VENDOR_H
#define PL_EVENT_VENDOR_H

#include "event/event.h"

/* Strings are as in the JSON, NULL if it has none, and last as long as the `names`. */
struct pl_vendor_event {
    const char *name;
    const char *pmu; /* its Unit, such as "cpu_atom" or "iMC"; NULL for every core PMU */
    const char *topic, *description;
    const char *file; /* the user's; NULL if it is built in */
    bool deprecated;
};

struct pl_vendor_metric {
    const char *name, *expression, *groups, *description, *scale_unit;
    const char *pmu, *constraint;
    const char *file;
};

/* A result other than 0 ends the walk, and is its result. */
typedef int pl_vendor_event_fn(void *context, const struct pl_vendor_event *event);
typedef int pl_vendor_metric_fn(void *context, const struct pl_vendor_metric *metric);

/*
 * Users' files come first, the latest first, and what they override is left out. Each table is in
 * the order of its names, where a name comes once for each `pmu` that has it. `names` may be NULL.
 */
int pl_vendor_each_event(const struct pl_event_names *names, pl_vendor_event_fn *visit,
                         void *context, struct pl_error *error);
int pl_vendor_each_metric(const struct pl_event_names *names, pl_vendor_metric_fn *visit,
                          void *context, struct pl_error *error);
/* NULL if no table describes that group of metrics. */
const char *pl_vendor_group_description(const char *group);
/* A CPU model that has a metric or a group called `word`, or NULL. It searches every table. */
const char *pl_vendor_metric_elsewhere(const char *word);

/* Adds the events and metrics of a JSON file. On failure `names` is as it was. */
int pl_vendor_load(struct pl_event_names *names, const char *path, bool in_daemon,
                   struct pl_error *error);
void pl_vendor_unload(struct pl_event_names *names);

struct pl_cpu_id {
    char text[128]; /* "GenuineIntel-6-8F-8", an Arm MIDR in hexadecimal, or "" */
};

/* PERF_CPUID, or else that of the first CPU. */
struct pl_cpu_id pl_vendor_cpu_id(void);
/* A pattern is a MIDR, which later revisions match, or a regular expression that needs no stepping.
 */
bool pl_vendor_cpu_matches(const char *pattern, const char *id);

#endif
