/* SPDX-License-Identifier: GPL-2.0-only */
/* The sampler thread: serves each source when it is due, and waits for nothing else. */
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"
#include "run/session.h"

/* Batches that nothing is waiting for are handed over this often. */
#define HANDOVER_PERIOD (40 * PL_MS)
enum {
    TIMER,
    BELL,
    SOURCES
};

/* The sampler's own, but pl_sampler_emit has only a watch to find it by. */
static _Thread_local struct {
    uint64_t now, unix_offset_ns;
    bool queued, urgent;
} pass;

void pl_sampler_emit(void *context, struct pl_batch *batch)
{
    struct pl_watch *watch = context;

    batch->unix_offset_ns = pass.unix_offset_ns;
    pl_queue_push(&watch->queue, batch, pass.now);
    pass.queued = true;
    pass.urgent |= pl_watch_is_prompt(watch);
}

/* The two clocks run at one rate, so their distance changes only when the date is set. */
static void read_clocks(void)
{
    uint64_t before = pl_now(), offset = pl_clock(CLOCK_REALTIME) - before;

    pass.now = pl_now();
    uint64_t change = MAX(offset, pass.unix_offset_ns) - MIN(offset, pass.unix_offset_ns);
    if (change > pass.now - before + 10 * PL_US)
        pass.unix_offset_ns = offset;
}

/* Since Linux 6.12, a thread that asks for short turns gets them sooner. It needs no privilege. */
static void ask_for_short_turns(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attr = {sizeof(attr), SCHED_OTHER, .nice = getpriority(PRIO_PROCESS, 0),
              .runtime = 100 * PL_US};

    if (sched_getscheduler(0) == SCHED_OTHER)
        syscall(SYS_sched_setattr, 0, &attr, 0);
}

static bool has_exited(const struct pmulua_session *session, const struct pollfd *launches,
                       const struct pl_watch *watch)
{
    bool endless = !watch->launch && !watch->spec.duration_ns;

    for (size_t i = 0; i < session->launch_count; i++) {
        if (launches[i].fd < 0 &&
            (session->launches[i] == watch->launch || (endless && session->launches[i]->ends_run)))
            return true;
    }
    return false;
}

/* Returns when it is next due, or PL_NEVER if it has ended. */
static uint64_t tend(struct pl_watch *watch, bool woken)
{
    struct pl_source *source = watch->source;
    bool ends = pass.now >= watch->end_ns;

    if (!ends && (woken || pass.now >= source->due_ns))
        source->ops->serve(source, pl_now());
    if (!ends && !source->over)
        return MIN(source->due_ns, watch->end_ns);
    source->ops->finish(source, MIN(pl_now(), watch->end_ns));
    pass.urgent = true;
    return PL_NEVER;
}

static void close_source(struct pl_watch *watch)
{
    pl_source_close(watch->source);
    watch->source = NULL;
    pl_plan_drop_anchors(&watch->plan);
}

static uint64_t tend_all(struct pmulua_session *session, struct pollfd *fds)
{
    struct pollfd *launches = fds + SOURCES + session->watch_count;
    bool stopping = session->stopping;
    uint64_t due = PL_NEVER;

    for (size_t i = 0; i < session->launch_count; i++) {
        if (launches[i].revents)
            launches[i].fd = -1;
    }
    for (size_t i = 0; i < session->watch_count; i++) {
        struct pl_watch *watch = session->watches[i];

        if (!watch->source)
            continue;
        /* All that end now end at one time, however long each takes. */
        if (stopping || has_exited(session, launches, watch))
            watch->end_ns = MIN(watch->end_ns, pass.now);
        uint64_t next = tend(watch, fds[SOURCES + i].revents);
        due = MIN(due, next);
        if (next == PL_NEVER)
            watch->source->over = true;
    }
    /* Closing can take tens of milliseconds, so it comes after every read. */
    for (size_t i = 0; i < session->watch_count; i++) {
        if (session->watches[i]->source && session->watches[i]->source->over) {
            close_source(session->watches[i]);
            fds[SOURCES + i].fd = -1;
        }
    }
    return due;
}

static void sample(struct pmulua_session *session, struct pollfd *fds, size_t count)
{
    uint64_t handover_ns = 0;

    for (;;) {
        read_clocks();
        uint64_t due = tend_all(session, fds);
        if (due == PL_NEVER)
            return;
        if (pass.queued && (pass.urgent || MAX(due, pass.now) >= handover_ns)) {
            pl_bell_ring(session->rules_bell);
            handover_ns = pass.now + HANDOVER_PERIOD;
            pass.queued = pass.urgent = false;
            if (session->host == PMULUA_HOST_DAEMON)
                session->sampler_cpu_ns = pl_clock(CLOCK_THREAD_CPUTIME_ID);
        }
        /* A timerfd has no slack, where poll's own timeout would be late by 0.1% and more. */
        timerfd_settime(session->timer_fd, TFD_TIMER_ABSTIME,
                        &(struct itimerspec){.it_value = pl_timespec(due)}, NULL);
        poll(fds, count, -1);
    }
}

void *pl_sampler_run(void *argument)
{
    struct pmulua_session *session = argument;
    size_t count = SOURCES + session->watch_count + session->launch_count;
    struct pollfd *fds = calloc(count, sizeof(*fds));

    ask_for_short_turns();
    if (fds) {
        fds[TIMER].fd = session->timer_fd;
        fds[BELL].fd = session->sampler_bell;
        for (size_t i = 0; i < session->watch_count; i++)
            fds[SOURCES + i].fd =
                session->watches[i]->source ? session->watches[i]->source->fd : -1;
        for (size_t i = 0; i < session->launch_count; i++)
            fds[SOURCES + session->watch_count + i].fd = session->launches[i]->pidfd;
        for (size_t i = 0; i < count; i++)
            fds[i].events = POLLIN;
        sample(session, fds, count);
    } else {
        pl_log(&session->deferred_log, PMULUA_ERROR, "out of memory");
        session->failed = true;
    }
    free(fds);
    session->sampled = true;
    pl_bell_ring(session->rules_bell);
    return NULL;
}
