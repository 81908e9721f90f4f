/* SPDX-License-Identifier: GPL-2.0-only */
/* A plan's groups on one thread or one CPU, read as differences. */
#ifndef PL_SOURCE_TAP_H
#define PL_SOURCE_TAP_H

#include "base/batch.h"
#include "source/plan.h"

enum pl_reach {
    PL_REACH_THREAD,
    PL_REACH_PROCESS, /* and the threads that it starts */
    PL_REACH_TREE,    /* and its child processes too */
};

struct pl_tap_config {
    const struct pl_plan *plan;
    size_t groups; /* how many of the plan's to open; the others read as not covered */
    enum pl_reach reach;
    bool on_exec; /* it enables itself when the task calls exec */
};

struct pl_tap;

/* Give either a tid or a CPU, and -1 for the other. */
int pl_tap_open(const struct pl_tap_config *config, int tid, int cpu, struct pl_tap **tap,
                struct pl_error *error);
void pl_tap_close(struct pl_tap *tap);
int pl_tap_enable(struct pl_tap *tap);
/*
 * Adds what each column counted since the last read, and the time on the CPU to *ran_ns. After a
 * failure nothing is lost: the next read that works has those counts.
 */
int pl_tap_read(struct pl_tap *tap, struct pl_reading *readings, uint64_t *ran_ns);
size_t pl_tap_descriptors(const struct pl_tap_config *config);

/* A process's taps: one on each of the threads that it had when it was found. */
struct pl_taps {
    struct pl_tap **items;
    size_t count;
};

/*
 * Adds disabled taps for every thread of `pid`. A thread born meanwhile may or may not have
 * inherited one, so it starts again; if threads never stop being born, *complete becomes false.
 */
int pl_taps_attach(struct pl_taps *taps, const struct pl_tap_config *config, int pid,
                   bool *complete, struct pl_error *error);
/* Adds one, for this thread. */
int pl_taps_add(struct pl_taps *taps, const struct pl_tap_config *config, int tid,
                struct pl_error *error);
/* Each returns false if it failed for any of them. */
bool pl_taps_enable(const struct pl_taps *taps);
bool pl_taps_read(const struct pl_taps *taps, struct pl_reading *readings, uint64_t *ran_ns);
void pl_taps_clear(struct pl_taps *taps);

#endif
