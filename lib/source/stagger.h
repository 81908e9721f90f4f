/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The kernel changes tasks and turns on the same timer tick. So two busy tasks on a CPU and two
 * groups fall into step, and each task is only ever counted by one group. To shift the turns
 * against the tasks, a spare counter is given a single turn now and then.
 */
#ifndef PL_SOURCE_STAGGER_H
#define PL_SOURCE_STAGGER_H

#include "source/plan.h"

/* One CPU's. */
struct pl_stagger {
    struct pl_group *spare; /* NULL if no groups take turns there */
    bool is_on, contended;
    int last_tid;
    uint64_t due_ns, dice;
};

/* How long the kernel leaves a group on the PMU, unless it was told otherwise. */
uint64_t pl_turn_ns(void);

int pl_stagger_open(struct pl_stagger *stagger, const struct pl_plan *plan, int cpu,
                    struct pl_error *error);
void pl_stagger_close(struct pl_stagger *stagger);
size_t pl_stagger_descriptors(const struct pl_watch_spec *spec, const struct pl_plan *plan);
/* Gives the time at which it should be called again, or PL_NEVER. */
uint64_t pl_stagger_serve(struct pl_stagger *stagger, uint64_t now);

/* A tick has found this thread running. */
static inline void pl_stagger_note(struct pl_stagger *stagger, int tid)
{
    stagger->contended |= stagger->last_tid && stagger->last_tid != tid;
    stagger->last_tid = tid;
}

#endif
