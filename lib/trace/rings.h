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
    } * cpus;
    size_t cpu_count, bytes;
    struct pl_opened {
        struct pl_group *group;
        int pid; /* whose threads it follows, or 0 */
        bool samples;
    } * opened;
    size_t opened_count;
    struct pl_map readings; /* from an event's id to 1 more than its reading */
    bool started, knows_lost;
    bool was_full; /* until the owner clears it */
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

typedef void pl_rings_fn(void *context, const struct perf_event_header *header, int cpu,
                         uint64_t time);
/* Empties the rings, and gives the records up to `until` in order. False if some were dropped. */
bool pl_rings_drain(struct pl_rings *rings, uint64_t until, pl_rings_fn *take, void *context);
/* How many samples the kernel has found no room for, or 0 before Linux 6.0. */
uint64_t pl_rings_lost(const struct pl_rings *rings);

#endif
