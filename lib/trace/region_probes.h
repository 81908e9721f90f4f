/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Each CPU has one group: context switches, a uprobe and a uretprobe for each function, and the
 * counters. Every switch and every probe samples it, so what lies between two samples of a CPU is
 * the later one's thread's. Uprobes cannot be inherited, which rules out groups on the threads.
 */
#ifndef PL_TRACE_REGION_PROBES_H
#define PL_TRACE_REGION_PROBES_H

#include "trace/region_source.h"

struct pl_probes;

/* What a thread did, and what it counted since the sample before on that CPU. */
struct pl_step {
    enum {
        PL_STEP_SWITCH,
        PL_STEP_ENTER,
        PL_STEP_RETURN,
        PL_STEP_FORK,
        PL_STEP_END, /* an exit or an exec */
        PL_STEP_LOST
    } kind;
    int pid, tid, parent;
    bool mixed; /* its values are not its own alone */
    size_t function, order;
    uint64_t time, stack;
    uint64_t values[PMULUA_M_VALUES]; /* as in a tally */
};

int pl_probes_open(const struct pl_source_config *config, struct pl_probes **probes,
                   struct pl_error *error);
/* Sets no probe in the functions' files. Adds the descriptors that they would take. */
int pl_probes_check(const struct pl_source_config *config, size_t *descriptors,
                    struct pl_error *error);
void pl_probes_close(struct pl_probes *probes);
/* Gives the steps of every process up to `until`, which has passed, in order. */
void pl_probes_drain(struct pl_probes *probes, uint64_t until,
                     void (*take)(void *context, const struct pl_step *step), void *context);
/* False if a CPU's group has stopped counting. */
bool pl_probes_are_whole(struct pl_probes *probes);
/* The time that probing adds to one call, as measured on a function of our own; or 0. */
uint64_t pl_probes_cost_ns(const struct pl_probes *probes);

#endif
