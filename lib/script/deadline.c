/* SPDX-License-Identifier: GPL-2.0-only */
#include "script/deadline.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/thread.h"

struct job {
    void (*work)(void *argument);
    void *argument;
    struct job *next;
};

/* Late work may end at any time or never, so what it uses is kept for good, and not lost. */
static struct job *_Atomic abandoned;

static void *run(void *context)
{
    struct job *job = context;

    job->work(job->argument);
    return NULL;
}

bool pl_finishes_within(uint64_t patience_ns, void (*work)(void *argument), void *argument)
{
    struct timespec deadline = pl_timespec(pl_now() + patience_ns);
    struct job *job = malloc(sizeof(*job));
    struct pl_error ignored;
    pthread_t thread;

    if (job)
        *job = (struct job){.work = work, .argument = argument};
    if (!job || pl_thread_start(&thread, "pmulua-script", run, job, &ignored)) {
        free(job);
        work(argument);
        return true;
    }
    if (!pthread_clockjoin_np(thread, NULL, CLOCK_MONOTONIC, &deadline)) {
        free(job);
        return true;
    }
    job->next = atomic_exchange(&abandoned, job);
    pthread_setschedparam(thread, SCHED_IDLE, &(struct sched_param){0});
    pthread_detach(thread);
    return false;
}
