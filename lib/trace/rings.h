/* SPDX-License-Identifier: GPL-2.0-only */
/* A ring for each CPU, the events that write to them, and their records in order of time. */
#ifndef PL_TRACE_RINGS_H
#define PL_TRACE_RINGS_H

#include "base/buf.h"
#include "base/map.h"
#include "source/record.h"
#include "source/source.h"
#include "trace/stream.h"

struct pl_rings {
    /* The owner fills these in, and zeroes the rest. */
    const struct pl_source_config *source;
    const struct pl_stream_config *config;
    int poll_fd;  /* an epoll descriptor, which the rings are added to */
    bool by_task; /* events go on tasks, and not on whole CPUs */
    bool with_cgroups;

    struct pl_cpu_tap {
        int cpu;
        struct pl_group *ring;
        bool is_late;   /* it was offline at the start */
        bool lacks;     /* some of its events could not be opened */
        bool was_full;  /* at the last drain */
        bool was_heard; /* since the last review */
    } * cpus;
    size_t cpu_count, bytes;
    struct pl_opened {
        struct pl_group *group;
        int pid; /* whose threads it follows, or 0 */
        int cpu;
        bool samples;
    } * opened;
    size_t opened_count;
    struct pl_map readings; /* from an event's id to 1 more than its reading */
    /* The ids of closed events, which records that are held may still have. */
    uint64_t *retired, retired_ns;
    size_t retired_count;
    bool started, knows_lost;
    bool leaves_cpus_out; /* the target does not have all that are present */
    bool was_full;        /* until the owner clears it */
    uint64_t lost_in_closed;
    int64_t clock_offset_ns;
    struct pl_buf held, spare; /* records that are still too new to be put in order */
};

/* Maps the rings. Unless `by_task`, it opens the events too. */
int pl_rings_open(struct pl_rings *rings, struct pl_error *error);
/* With `by_task`. A command is followed from its exec, with its children; another with its threads.
 */
int pl_rings_attach(struct pl_rings *rings, int pid, bool is_command, struct pl_error *error);
void pl_rings_detach(struct pl_rings *rings, int pid);
void pl_rings_start(struct pl_rings *rings);
void pl_rings_close(struct pl_rings *rings);

/* Each is one such CPU, or -1. */
struct pl_cpu_review {
    int changed; /* its events have died or begun, so some records may be missing */
    int missing; /* it is online, and not sampled */
};
/* Follows the CPUs that have come and gone. With `suspect`, it asks those that seem alive too. */
struct pl_cpu_review pl_rings_review(struct pl_rings *rings, bool suspect);
/* How many samples the kernel has found no room for, or 0 without `knows_lost`. */
uint64_t pl_rings_lost(const struct pl_rings *rings);

/* rings_order.c */
/* Moves a ring's records to those that are held. */
void pl_rings_empty(struct pl_rings *rings, struct pl_cpu_tap *tap);
typedef void pl_rings_fn(void *context, const struct perf_event_header *header, int cpu,
                         uint64_t time);
/* Empties the rings, and gives the records up to `until` in order. False if some were dropped. */
bool pl_rings_drain(struct pl_rings *rings, uint64_t until, pl_rings_fn *take, void *context);

#endif
