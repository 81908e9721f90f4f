/* SPDX-License-Identifier: GPL-2.0-only */
/* What users declare, after validation. Every host builds these from the same key tables. */
#ifndef PL_BASE_SPEC_H
#define PL_BASE_SPEC_H

#include "base/identity.h"
#include "base/spec_action.h"
#include "base/units.h"
#include "base/value.h"

/* A process must pass each key that is given; within a key, any item will do. */
struct pl_process_spec {
    struct pl_strings names, cmdlines, pidfiles, excludes;
    struct pl_ids pids, uids;
    bool children;
};

struct pl_target_spec {
    struct pl_process_spec *processes; /* any of them */
    size_t process_count;
    struct pl_strings cgroups, command;
    struct pl_ids cpus;
    /* The rest are perf stat's kinds of target, which no key of a watch names. */
    struct pl_ids pids, tids; /* each with the tasks that it starts from now on */
    /* With per = "cpu": a row for each of these on each CPU. "" is the whole CPU. */
    struct pl_strings counted_cgroups;
};

/* An entry of `events` or `metrics`. The listed ones come first, then the keyed ones by name. */
struct pl_column_specs {
    struct pl_column_spec {
        char *key, *text;
        int function;
    } * items;
    size_t count;
    bool given;
};

int pl_column_specs_add(struct pl_column_specs *columns, const char *text, struct pl_error *error);

enum pl_engine {
    PL_ENGINE_AUTO,
    PL_ENGINE_TASK,
    PL_ENGINE_CPU
};
extern const char *const pl_engine_names[];

/* Whichever of these comes first. */
struct pl_trigger_spec {
    bool given;
    int signal;
    char *mark, *alert;
    unsigned alert_id;
    uint64_t unix_ns;
};

/* Intervals as perf stat has them: counted from the start, and running on while counting is off. */
struct pl_pace_spec {
    bool given;
    bool whole;         /* the run is one interval, whatever `every` is */
    bool delayed;       /* the run begins when counting is first switched on */
    bool paused;        /* it begins at once, with counting off */
    bool outlasts;      /* only the host ends it */
    unsigned intervals; /* it counts no more than so many; or 0 */
};

struct pl_watch_spec {
    char *name;
    struct pl_target_spec target;
    enum pl_per per;
    enum pl_engine engine;
    struct pl_column_specs events, metrics;
    uint64_t every_ns, duration_ns;
    struct pl_trigger_spec start, stop;
    bool zeros;
    unsigned max_series;
    struct pl_output_specs outputs;
    int on_row, on_interval;
    struct pl_pace_spec pace;
    bool unsampled; /* it is only read on a timer, so its events need not fit in one sample */
    bool sampled;   /* it is a trace or a profile */
    bool verbatim;  /* each event as written is a column, even if it repeats another or its name */
};

struct pl_alert_spec {
    char *name, *metric;
    bool failure;
    struct pl_quantity above, below, budget, clear_at;
    int when, only_if;
    uint64_t window_ns, sustained_ns, cooldown_ns, absent_ns;
    double min_coverage;
    struct pl_action_specs action, on_clear;
};

/* Each fills in a zeroed spec, which must be cleared whether or not it succeeds. */
int pl_watch_spec_parse(struct pl_watch_spec *spec, const struct pl_value *table,
                        struct pl_error *error);
/*
 * For what is declared as a watch is. `object` starts with a pl_watch_spec. It takes the keys of
 * its own table, and those of a watch's that `shared` names. That list ends with NULL.
 */
int pl_watch_spec_parse_as(void *object, const struct pl_key *own, const char *const *shared,
                           const struct pl_value *table, struct pl_error *error);
int pl_alert_spec_parse(struct pl_alert_spec *spec, const struct pl_value *table,
                        struct pl_error *error);
void pl_watch_spec_clear(struct pl_watch_spec *spec);
void pl_alert_spec_clear(struct pl_alert_spec *spec);

pl_setter pl_set_processes; /* struct pl_target_spec */
pl_setter pl_set_trigger;   /* struct pl_trigger_spec */
pl_setter pl_set_severity;  /* bool, true for a failure */
void pl_trigger_spec_clear(struct pl_trigger_spec *trigger);
int pl_mark_check(const char *name, struct pl_error *error);
void pl_target_spec_clear(struct pl_target_spec *target);

/* No process, cgroup or command is named. */
bool pl_target_is_system(const struct pl_target_spec *target);
/* How many pids it names, or 0 if it can match others too. The watch ends when they have exited. */
size_t pl_target_pid_count(const struct pl_target_spec *target);
bool pl_target_has_children(const struct pl_target_spec *target);

#endif
