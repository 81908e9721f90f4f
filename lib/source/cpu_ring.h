/* SPDX-License-Identifier: GPL-2.0-only */
/* One CPU's sampling groups and the ring that they write to. */
#ifndef PL_SOURCE_CPU_RING_H
#define PL_SOURCE_CPU_RING_H

#include "source/bpf.h"
#include "source/stagger.h"
#include "source/timeline.h"

enum {
    PL_MAX_ASKERS = 8
};

struct pl_cpu_ring_config {
    struct pl_timeline_config timeline;
    uint64_t fast_tick_ns; /* for groups that take turns: each turn needs several samples */
    size_t bytes;
    int64_t clock_offset_ns; /* the kernel stamps records with no regard to time namespaces */
    bool with_tasks, with_cgroups, may_mute;
};

struct pl_cpu_ring {
    int cpu;
    struct pl_timeline *timeline;
    struct pl_stagger stagger;
    struct pl_group *ring;
    bool pending; /* `next` holds a record that has not been used */
    const struct pl_cpu_ring_config *config;
    /* Only with a slow tick. Whoever reads `activity` zeroes it. */
    bool asks, dozes;
    struct pl_cpu_activity {
        uint64_t ticks, counts;
    } activity;
    /* Private, up to `next`. */
    bool handed_over;
    struct pl_group *askers[PL_MAX_ASKERS];
    uint64_t counted;
    struct pl_cpu_lane {
        struct pl_group *group;
        uint64_t leader_id, switch_id, tick_id;
        bool takes_turns;
        uint64_t missed_ns, missed_at_ns; /* its time off the PMU, and when that last grew */
        uint64_t epoch_ns,
            checked_ns; /* when its enabled time was 0, and when that was last seen */
    } lanes[PL_MAX_GROUPS];
    uint64_t phase_error_ns; /* the least that a tick has missed the grid by, or PL_NEVER */
    uint64_t heard_ns, enabled_ns;
    struct pl_record next;
};

/* Reports of tasks begin at once, counting only with `start`. -ENOBUFS if the ring is too big. */
int pl_cpu_ring_open(const struct pl_cpu_ring_config *config, int cpu, struct pl_cpu_ring **ring,
                     struct pl_error *error);
void pl_cpu_ring_close(struct pl_cpu_ring *ring);
void pl_cpu_ring_start(struct pl_cpu_ring *ring, uint64_t now);

/* Fills `next` if it is empty. With nothing left, gives the room back and tells of an overrun. */
void pl_cpu_ring_fetch(struct pl_cpu_ring *ring, bool *overrun);
void pl_cpu_ring_release(struct pl_cpu_ring *ring, bool *overrun);
/* Restarts the ticks from now; with a period of 0, at their usual rate. */
void pl_cpu_ring_retick(struct pl_cpu_ring *ring, uint64_t period_ns);
bool pl_cpu_ring_is_astray(const struct pl_cpu_ring *ring);
/* Restarts the ticks if this moment is closer to the grid than they are, or they can slow down. */
void pl_cpu_ring_align(struct pl_cpu_ring *ring);
/* From now on PL_BPF_MUTE says which switches are sampled. */
void pl_cpu_ring_hand_over_switches(struct pl_cpu_ring *ring, struct pl_bpf *bpf);
/* Has PL_BPF_DOZE run at each count. `asks` tells whether that worked. */
void pl_cpu_ring_ask_at_counts(struct pl_cpu_ring *ring, struct pl_bpf *bpf);
void pl_cpu_ring_stop_asking(struct pl_cpu_ring *ring);
/* Changes between the slow tick and the usual one. */
void pl_cpu_ring_doze(struct pl_cpu_ring *ring, bool dozes);
/*
 * False if its counters have died, as they do for good when the CPU goes offline. Asking wakes an
 * idle CPU, so without `suspect` that is done only after a long silence.
 */
bool pl_cpu_ring_alive(struct pl_cpu_ring *ring, uint64_t now, bool suspect);
/* Credits what was counted after the last sample, up to the end of the run. */
void pl_cpu_ring_flush(struct pl_cpu_ring *ring, uint64_t end_ns);

#endif
