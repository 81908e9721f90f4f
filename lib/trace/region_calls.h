/* SPDX-License-Identifier: GPL-2.0-only */
/* From the probes' steps to the calls of a command's threads. No system calls. */
#ifndef PL_TRACE_REGION_CALLS_H
#define PL_TRACE_REGION_CALLS_H

#include "base/map.h"
#include "trace/region_probes.h"

struct pl_calls {
    /* The owner fills these in, and zeroes the rest. */
    const struct pl_board *board;
    int command_pid;
    /* `kept` is NULL for a thread's first call of that path, and is then the owner's to set. */
    void (*ended)(void *context, const struct pl_step *step, const char *path,
                  struct pl_identity **kept, const uint64_t *tally, unsigned flags);
    /* For each that was kept, when its thread is gone. `time` is 0 at the end. */
    void (*release)(void *context, struct pl_identity *kept, uint64_t time);
    void (*lost)(void *context, uint64_t time);
    void *context;

    struct pl_map descendants, threads;
    uint64_t entries, past_limit, unended, losses;
};

void pl_calls_take(void *calls, const struct pl_step *step);
/* What the probes have cost, and what was left out. */
void pl_calls_report(const struct pl_calls *calls, uint64_t cost_ns, const struct pl_log *log,
                     const char *watch);
void pl_calls_clear(struct pl_calls *calls);

#endif
