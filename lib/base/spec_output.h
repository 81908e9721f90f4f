/* SPDX-License-Identifier: GPL-2.0-only */
/* Outputs, as users declare them. */
#ifndef PL_BASE_SPEC_OUTPUT_H
#define PL_BASE_SPEC_OUTPUT_H

#include <stdatomic.h>
#include <stdint.h>

#include "base/value.h"

/* The keys that belong to a file or socket, whichever of its outputs gives them. 0 is not given. */
struct pl_sink_spec {
    bool append;
    struct pl_rotate_spec {
        uint64_t every_ns, bytes;
    } rotate;
    unsigned keep, mode;
    unsigned fd; /* it stands in for a standard stream */
};

/* The keys of pmu.perf_stat, and what only the stat subcommand sets. */
struct pl_stat_spec {
    enum pl_stat_form {
        PL_STAT_TEXT,
        PL_STAT_CSV,
        PL_STAT_JSON,
        PL_STAT_EMON
    } form;
    /* What the rows of CPUs are added up to. */
    enum pl_stat_level {
        PL_STAT_CPU,
        PL_STAT_CORE,
        PL_STAT_DIE,
        PL_STAT_SOCKET,
        PL_STAT_NODE,
        PL_STAT_ALL
    } level;
    char *separator;
    bool summary, no_intervals, no_merge;
    bool no_summary_field;
    char *title; /* what follows "stats for" */
    /* With -G: each event in order, and its cgroup. The other columns follow, in the last one. */
    struct pl_strings events, cgroups;
    const struct pl_stat_outcome *outcome; /* or NULL */
};

/* What a host that runs the command tells, before it stops the session. */
struct pl_stat_outcome {
    atomic_bool failed; /* nothing ran, so nothing is written */
    atomic_bool reaped;
    uint64_t user_ns, system_ns;
};

/* It lets a watch start that has no other event to count, and is shown only if it is alone. */
#define PL_STAT_FILLER "stat.filler"

struct pl_output_spec {
    const char *kind;
    char *path; /* or address */
    uint64_t every_ns;
    struct pl_sink_spec sink;
    char *prefix, *host; /* of Graphite's names */
    struct pl_stat_spec stat;
};

struct pl_address {
    char host[256], port[6];
};

struct pl_output_specs {
    struct pl_output_spec *items;
    size_t count;
    bool given;
};

bool pl_value_is_output(const struct pl_value *value);
/* `value` must be an output. */
int pl_output_spec_parse(struct pl_output_spec *output, const struct pl_value *value,
                         struct pl_error *error);
void pl_output_spec_clear(struct pl_output_spec *output);
pl_setter pl_set_keep;    /* unsigned */
pl_setter pl_set_outputs; /* struct pl_output_specs */
void pl_output_specs_clear(struct pl_output_specs *outputs);
/* Returns the name of a key that both give differently, or NULL. */
const char *pl_sink_spec_merge(struct pl_sink_spec *into, const struct pl_sink_spec *other);
/* "host:2003", "[::1]:2003", or a host alone for carbon's usual port. */
int pl_parse_address(const char *text, struct pl_address *address, struct pl_error *error);

#endif
