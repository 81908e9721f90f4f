/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Turns one CPU's samples into slices: who ran from when to when, and what was counted meanwhile.
 * Each counter group is a lane with its own samples. No system calls.
 */
#ifndef PL_SOURCE_TIMELINE_H
#define PL_SOURCE_TIMELINE_H

#include "source/plan.h"
#include "source/record.h"

struct pl_runner {
    enum {
        PL_RUNNER_TASK,
        PL_RUNNER_IDLE,
        PL_RUNNER_NOBODY, /* a task already reaped, outside our pid namespace, or kept from view */
        PL_RUNNER_LOST,   /* any number of tasks, whose records are missing */
    } kind;
    int pid, tid; /* tid may be -1 */
    uint64_t cgroup;
};

struct pl_slice {
    struct pl_runner runner;
    int cpu;
    uint64_t t0, t1;
    unsigned flags;
    const struct pl_reading *readings; /* one for each column */
};

struct pl_timeline_config {
    const struct pl_plan *plan;
    uint64_t tick_ns;
    bool in_namespace;
    void (*credit)(void *context, const struct pl_slice *slice);
    void *context;
    bool without_idle; /* nobody wants those slices, which are half of all on a quiet machine */
    uint64_t bin_ns;
    uint64_t slow_tick_ns; /* while counts ask for samples; 0 if they never will */
    uint64_t
        edge_ns; /* the most that a group counts between its last sample of a turn and the next */
};

struct pl_timeline;

/* `config` must outlive it. */
struct pl_timeline *pl_timeline_new(const struct pl_timeline_config *config, int cpu);
void pl_timeline_free(struct pl_timeline *timeline);
/* A group has begun to count from zero. */
void pl_timeline_start(struct pl_timeline *timeline, size_t group, uint64_t time);
/* Nothing after this time is credited. */
void pl_timeline_limit(struct pl_timeline *timeline, uint64_t time);

void pl_timeline_sample(struct pl_timeline *timeline, const struct pl_record *sample);
/* The running task is exiting, and may have no pid by the time it is sampled. */
void pl_timeline_exit(struct pl_timeline *timeline, int pid, int tid);
/* The running task's switch may go unsampled, so from here on silence says nothing of it. */
void pl_timeline_forget(struct pl_timeline *timeline);
/* From this time, or PL_NEVER, a sample comes just before the first count in each bin. */
void pl_timeline_asking(struct pl_timeline *timeline, uint64_t since_ns);
/* Records are missing from here on. */
void pl_timeline_gap(struct pl_timeline *timeline);

/*
 * An idle CPU is silent, so silence normally means idle. A CPU known to be busy is only late (its
 * host may have paused it): this is then the time of its last sample, else PL_NEVER.
 */
uint64_t pl_timeline_busy_since(const struct pl_timeline *timeline);
/* Accounts for all time up to `time`, although no sample has ended it yet. */
void pl_timeline_settle(struct pl_timeline *timeline, uint64_t time);
/* Credits what a group has counted since its last sample; `totals` is a read of it, and `values`
 * are as in a sample. */
void pl_timeline_remainder(struct pl_timeline *timeline, size_t group,
                           const struct pl_group_values *totals, const uint64_t *values,
                           uint64_t time);

#endif
