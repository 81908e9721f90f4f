/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The source of traces and profiles. It samples the plan's events, and hands over the samples of
 * the target in order of time. Its rows add up what those stand for.
 */
#ifndef PL_TRACE_STREAM_H
#define PL_TRACE_STREAM_H

#include "base/sample.h"
#include "source/source.h"

struct pl_bundle;

struct pl_stream_config {
    bool fields, stacks, maps;
    bool without_self; /* nor what it starts: for events that handling a sample would cause again */
    size_t ring_bytes; /* wanted for each CPU; a power of two */
    /* Sets the period, and whatever else the attr needs. Also called in the sampler thread. */
    void (*tune)(void *context, size_t reading, struct perf_event_attr *attr);
    /* Or 0. Asked to tell a software event's period, the kernel would sample each event instead. */
    uint64_t period;
    /* NULL, or it is shown each descriptor before that is enabled. */
    int (*ready)(void *context, size_t reading, int fd, struct pl_error *error);
    void *context;
    const struct pl_bundle *bundle; /* or NULL */
};

/* Its source config has `stream` and `deliver`. */
extern const struct pl_source_ops pl_stream_source;

#endif
