/* SPDX-License-Identifier: GPL-2.0-only */
/* The tables that are in force on this machine, and what their rows mean for its PMUs. */
#ifndef PL_EVENT_SHELF_H
#define PL_EVENT_SHELF_H

#include <limits.h>

#include "event/parser.h"
#include "event/sysfs.h"
#include "event/table.h"
#include "event/vendor.h"

enum {
    PL_EVENT_MAX_FILES = 32,
    PL_CORE_KINDS = 8, /* more than any machine has */
};

struct pl_shelf {
    /* Each overrides those after it: users' files, the CPU's, then those of system PMUs. */
    struct pl_shelved {
        struct pl_table table;
        const char *core; /* the one core PMU that it is for, or NULL for all */
    } items[PL_EVENT_MAX_FILES + PL_CORE_KINDS + 1];
    size_t count;
    struct pl_cpu_id cpu;
    const char *model; /* NULL if no table is for this CPU */
    struct pl_dir pmus;
};

/* shelf.c */
/* It must be closed whether or not this succeeds. */
int pl_shelf_open(struct pl_shelf *shelf, const struct pl_event_names *names,
                  struct pl_error *error);
void pl_shelf_close(struct pl_shelf *shelf);
/* Opens parser->shelf, unless it is open. */
int pl_parser_shelve(struct pl_event_parser *parser);
/* The event called `name` that `pmu` can count. */
bool pl_shelf_find(const struct pl_shelf *shelf, const char *name, const char *pmu,
                   struct pl_table_entry *entry);
/* The same, whatever its PMU, and whether or not the machine has that. */
bool pl_shelf_has(const struct pl_shelf *shelf, const char *name, struct pl_table_entry *entry);
/* Whether one of the first `count` tables overrides the row. */
bool pl_shelf_hides(const struct pl_shelf *shelf, size_t count, enum pl_row_kind kind,
                    struct pl_table_entry entry);

/* elsewhere.c */
void pl_shelf_offer(const struct pl_shelf *shelf, struct pl_suggest *suggest);
/*
 * Why `pmu` has no event `word`, or with NULL why no PMU has: -ENODEV if another machine might,
 * -EINVAL if none would, and 0 if no table has the name.
 */
int pl_elsewhere_explain(const struct pl_shelf *shelf, const char *word, const char *pmu,
                         enum pl_event_class *class, struct pl_error *reason);
/* Whether any table has events for a PMU of that name. */
bool pl_elsewhere_has_pmu(const struct pl_shelf *shelf, const char *pmu);

/* absent.c */
/* Why `pmu` is not among `pmus`, and what to do. */
void pl_absent_explain(const char *pmu, const struct pl_dir *pmus, struct pl_error *reason);

/* cpu_id.c */
/* That of the CPUs of one core PMU, if sysfs gives it and PERF_CPUID does not overrule it. */
bool pl_cpu_id_of_pmu(const char *pmu, struct pl_cpu_id *id);

/* pattern.c */
/* Whether a regular expression matches all of `text`. One that is malformed matches nothing. */
bool pl_pattern_matches(const char *pattern, const char *text);

/* unit.c */
struct pl_pmu_name {
    char text[NAME_MAX + 1];
};

/* Whether its Unit is the cores, or one kind of them. */
bool pl_unit_is_core(struct pl_table_entry entry);
/* What the kernel calls the PMUs of its Unit, less their numbers. */
struct pl_pmu_name pl_unit_pmu(struct pl_table_entry entry);
/* Whether a PMU of that name is of its Unit, whether or not this machine has one. */
bool pl_unit_names(struct pl_table_entry entry, const char *pmu);
/* Whether it is for this PMU of this machine. */
bool pl_unit_covers(struct pl_table_entry entry, const char *pmu);

#endif
