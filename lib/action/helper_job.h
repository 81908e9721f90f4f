/* SPDX-License-Identifier: GPL-2.0-only */
/* One run of one program, in the spawn helper. */
#ifndef PL_ACTION_HELPER_JOB_H
#define PL_ACTION_HELPER_JOB_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/queue.h>
#include <sys/types.h>

#include "action/protocol.h"

struct job {
    struct pl_spawn_request request;
    char *label, *user, *input, **arguments, **variables;
    size_t size;
    pid_t pid;  /* 0 while it waits */
    int errors; /* gives the errno of a failed exec */
    int answer; /* curl's stderr, or -1 */
    uint64_t deadline_ns;
    bool killed;

    /* The queue's. */
    TAILQ_ENTRY(job) link;
    struct job *ahead, *behind; /* in its line */
    struct lane *lane;
    bool repeated; /* a later job in its line tells the same program of the same state */

    char text[];
};

/* NULL if the packet is garbled or there is no memory. */
struct job *job_parse(const char *packet, size_t size);
void job_free(struct job *job);
/* Each reports a failure itself. */
bool job_start(struct job *job);
bool job_has_ended(struct job *job);
void job_kill(struct job *job);

/* helper.c: counts a failure, and tells the library. `job` may be NULL. */
__attribute__((format(printf, 2, 3))) void job_report(const struct job *job, const char *format,
                                                      ...);

#endif
