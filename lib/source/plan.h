/* SPDX-License-Identifier: GPL-2.0-only */
/* How a watch will be counted here: which engine, which events work, and their groups. */
#ifndef PL_SOURCE_PLAN_H
#define PL_SOURCE_PLAN_H

#include "base/batch.h"
#include "base/spec.h"
#include "source/probe.h"

enum {
    PL_MAX_GROUPS = 64 /* besides those of uncore PMUs, which only PL_BY_CPU has */
};

enum pl_method {
    PL_BY_TASK,   /* the task engine */
    PL_BY_SWITCH, /* the cpu engine, sampling each context switch */
    PL_BY_CPU,    /* the cpu engine, where no task needs to be told from another */
    PL_BY_PROC,   /* no engine: there are only readings from /proc */
};

/* Where a column's counts come from. */
enum pl_origin {
    PL_FROM_NOWHERE,
    PL_FROM_CLOCK,    /* the time on the CPU */
    PL_FROM_SWITCHES, /* the leader that samples context switches */
    PL_FROM_GROUP,
    PL_FROM_TWIN, /* another column's counter */
    PL_FROM_PROC, /* the engines leave it alone */
};

struct pl_plan_group {
    size_t *columns;
    size_t count;
    struct pl_ids cpus; /* where its PMU is; empty for everywhere */
    size_t pmu;         /* the first group of the same PMU */
    bool pinned;
    bool led;    /* the kernel needs its first column as the leader */
    bool hybrid; /* its PMU is that of one kind of core among several */
};

struct pl_plan {
    enum pl_method method;
    const char *reason; /* for the choice of engine */
    enum pl_access access;
    struct pl_event_list *events; /* not owned; one for each column */
    struct pl_plan_column {
        enum pl_origin origin;
        /* Why it is PL_FROM_NOWHERE. A part that is on none of the watch's CPUs has none. */
        char *problem;
        size_t twin;
        bool user_only; /* it fell back to :u */
    } * columns;
    /* The first holds the events that are never multiplexed, and may be empty. */
    struct pl_plan_group groups[PL_EVENT_MAX_LIST + 1];
    size_t group_count;
    unsigned readings; /* a bit for each pl_os_kind that a column takes from /proc */
    unsigned core_kinds;
    bool has_twins;
    struct pl_ids split; /* the numbers of the {groups} that were too big to run as one */
    /* Open probes. Without them the kernel would spend 10 ms and more on each first open. */
    struct pl_group **anchors;
    size_t anchor_count;
};

/*
 * Fills in a zeroed plan, which must be cleared afterwards. If the watch cannot start it fails,
 * but the method and the columns are still there to report, unless memory ran out.
 */
int pl_plan_make(struct pl_plan *plan, const struct pl_watch_spec *spec,
                 struct pl_event_list *events, struct pl_error *error);
void pl_plan_drop_anchors(struct pl_plan *plan);
void pl_plan_clear(struct pl_plan *plan);
/* Tells of what cannot be counted, or only in part. */
void pl_plan_warn(const struct pl_plan *plan, const char *watch, const struct pl_log *log);

/* Gives each twin the readings of its counter. */
void pl_plan_fill_twins(const struct pl_plan *plan, struct pl_batch *batch);
/* How many groups take turns with this one on its PMU, itself included. */
size_t pl_plan_turns(const struct pl_plan *plan, size_t group);
size_t pl_plan_most_turns(const struct pl_plan *plan);
/* The group that counts a column, or 0. */
size_t pl_plan_group_of(const struct pl_plan *plan, size_t column);

/* "task", "cpu" or "proc". */
const char *pl_plan_engine(const struct pl_plan *plan);
/* Whether its one row is the whole machine's. */
bool pl_plan_is_machine(const struct pl_watch_spec *spec);
/* The rule of engine = "auto". No system calls. */
enum pl_method pl_plan_choose(const struct pl_watch_spec *spec, bool privileged,
                              const char **reason);
/* NULL, or the key that only the cpu engine can serve. */
const char *pl_plan_needs_cpus(const struct pl_watch_spec *spec);
bool pl_plan_group_on(const struct pl_plan_group *group, int cpu);
/* The CPUs that a watch wants and that are online now. Replaces the contents of `cpus`. */
int pl_plan_cpus(const struct pl_watch_spec *spec, struct pl_ids *cpus, struct pl_error *error);
/* The members of all groups on all of those CPUs, with so many more for each CPU and each group. */
size_t pl_plan_cpu_descriptors(const struct pl_watch_spec *spec, const struct pl_plan *plan,
                               size_t each_cpu, size_t each_group);
/* Says which event of a group the kernel refused, and why. `member` may be past its end. */
int pl_plan_explain(const struct pl_plan *plan, size_t group, size_t member, int result,
                    struct pl_error *error);

#endif
