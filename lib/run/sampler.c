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
#include "base/shortage.h"
#include "base/thread.h"
#include "rule/roster.h"
#include "run/parts.h"

/* Batches that nothing is waiting for are handed over this often. */
#define HANDOVER_PERIOD (40 * PL_MS)
/* A watch that waits for a date looks this often whether the clock has been set past it. */
#define DATE_PERIOD (250 * PL_MS)
enum {
    TIMER,
    BELL,
    CONTROL,
    SOURCES
};

/* The sampler's own, but pl_sampler_emit has only a watch to find it by. */
static _Thread_local struct {
    uint64_t now, unix_offset_ns;
    uint64_t stepped_ns; /* when the date was last found to have been set, or 0 */
    bool queued, urgent;
    uint64_t shortage_ns; /* the last: whatever began before it may lack counts */
    bool unconfessed;     /* no batch has been flagged for it yet */
} pass;

static void take_shortage(struct pmulua_session *session)
{
    int code = pl_shortage_take();

    if (!code)
        return;
    if (!pass.shortage_ns)
        pl_log(&session->deferred_log, session->hosted ? PMULUA_ERROR : PMULUA_WARNING,
               "some counts may be lost: %s", strerror(code));
    pass.shortage_ns = pl_now();
    pass.unconfessed = true;
    if (session->hosted) /* its host shows no flags */
        session->failed = true;
}

/* Without a row, no output would show the flag. */
static void flag_lost(const struct pl_watch *watch, struct pl_batch *batch)
{
    bool shown = !(pl_per_fields(watch->spec.per) & (PL_HAS_NAME | PL_HAS_CGROUP));

    batch->flags |= PL_LOST;
    for (size_t i = 0; !shown && i < batch->count; i++)
        shown = pl_batch_at(batch, i)->flags & PL_RAN;
    struct pl_identity *nobody = shown ? NULL : pl_identity_special(PL_KEY_UNATTRIBUTED);
    struct pl_row *row = nobody ? pl_batch_row(batch, nobody) : NULL;
    pl_identity_drop(nobody);
    if (row)
        row->flags |= PL_RAN;
    pass.unconfessed = !shown && !row;
}

void pl_sampler_emit(void *context, struct pl_batch *batch)
{
    struct pl_watch *watch = context;

    if (watch->waiting) {
        pl_roster_learn(&watch->arrivals, batch);
        pl_batch_free(batch);
        return;
    }
    /* A source tells of each identity once, and alerts must hear of those that sleep on. */
    if (pl_map_count(&watch->arrivals)) {
        pl_roster_fill(&watch->arrivals, batch);
        pl_roster_clear(&watch->arrivals);
    }
    take_shortage(watch->session);
    if (batch->start_ns < pass.shortage_ns)
        flag_lost(watch, batch);
    pl_plan_fill_twins(&watch->plan, batch);
    if (watch->stopped || (watch->session->stopping && !watch->session->interrupted))
        batch->flags |= PL_STOPPED;
    batch->unix_offset_ns = pass.unix_offset_ns;
    pl_queue_push(&watch->queue, batch, pass.now);
    pass.queued = true;
    pass.urgent |= pl_watch_is_prompt(watch) || pl_feeds_are_live(watch, true);
}

void pl_sampler_peek(void *context, struct pl_batch *batch)
{
    struct pl_watch *watch = context;

    if (watch->waiting) {
        pl_batch_free(batch);
        return;
    }
    take_shortage(watch->session);
    batch->flags |= pass.unconfessed ? PL_LOST : 0;
    pl_plan_fill_twins(&watch->plan, batch);
    batch->unix_offset_ns = pass.unix_offset_ns;
    pl_queue_push(&watch->peeks, batch, pass.now);
    pass.queued = pass.urgent = true;
}

bool pl_sampler_deliver(void *context, const struct pl_buf *samples)
{
    pass.queued = pass.urgent = true;
    return pl_samples_push(context, samples, pass.unix_offset_ns);
}

static void finish(struct pl_watch *watch, uint64_t end_ns)
{
    watch->source->ops->finish(watch->source, end_ns);
    take_shortage(watch->session);
    if (pass.unconfessed && !watch->waiting) /* no row is left to say so */
        watch->session->failed = true;
    watch->finished = true;
    pass.queued = pass.urgent = true;
}

void pl_sampler_give_up(struct pl_watch *watch)
{
    watch->stopped = true;
    finish(watch, pl_now());
}

void pl_sampler_toggle(struct pl_watch *watch)
{
    uint64_t now = pl_now();

    if (watch->finished)
        return;
    if (!watch->waiting) {
        watch->stopped = now < watch->end_ns;
        finish(watch, MIN(now, watch->end_ns));
    } else if (now < watch->end_ns) {
        watch->source->ops->restart(watch->source, now);
        watch->waiting = false;
        if (watch->spec.duration_ns)
            watch->end_ns = MIN(watch->end_ns, now + watch->spec.duration_ns);
    }
}

/* Worked out anew each time. A date that was jumped over came with the jump, and no sooner. */
static uint64_t time_of(const struct pl_trigger_spec *trigger)
{
    return trigger->unix_ns ? MAX(pl_minus(trigger->unix_ns, pass.unix_offset_ns), pass.stepped_ns)
                            : PL_NEVER;
}

static uint64_t next_look(const struct pl_trigger_spec *trigger)
{
    return trigger->unix_ns ? MIN(time_of(trigger), pass.now + DATE_PERIOD) : PL_NEVER;
}

/* The two clocks run at one rate, so their distance changes only when the date is set. */
static void read_clocks(void)
{
    uint64_t before = pl_now(), offset = pl_clock(CLOCK_REALTIME) - before;

    pass.now = pl_now();
    uint64_t change = MAX(offset, pass.unix_offset_ns) - MIN(offset, pass.unix_offset_ns);
    if (change <= pass.now - before + 10 * PL_US)
        return;
    pass.stepped_ns = pass.unix_offset_ns ? pass.now : 0;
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
    bool endless = !watch->launch && (!watch->spec.duration_ns || watch->waiting);

    for (size_t i = 0; !session->hosted && i < session->launch_count; i++) {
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
    uint64_t stop_ns = time_of(&watch->spec.stop), end_ns = MIN(watch->end_ns, stop_ns);
    bool ends = pass.now >= end_ns;

    if (watch->finished)
        return PL_NEVER;
    if (!ends && watch->waiting && pass.now >= time_of(&watch->spec.start))
        pl_sampler_toggle(watch);
    if (!ends && (woken || pass.now >= source->due_ns)) {
        /* The pass may have been held up since it read the clock, even until after the end. */
        uint64_t now = pl_now();

        if (now < end_ns)
            source->ops->serve(source, now);
    }
    take_shortage(watch->session);
    if (!ends && !source->over)
        return MIN(MIN(source->due_ns, MIN(watch->end_ns, next_look(&watch->spec.stop))),
                   watch->waiting ? next_look(&watch->spec.start) : PL_NEVER);
    watch->stopped = ends && stop_ns < watch->end_ns;
    finish(watch, MIN(pl_now(), end_ns));
    return PL_NEVER;
}

static void close_source(struct pl_watch *watch)
{
    pl_source_close(watch->source);
    watch->source = NULL;
    pl_plan_drop_anchors(&watch->plan);
}

/* A program that says when to stop counting has not asked to be ended. */
static bool awaits_command(const struct pmulua_session *session, const struct pollfd *launches)
{
    for (size_t w = 0; !session->stopping && w < session->watch_count; w++) {
        const struct pl_watch *watch = session->watches[w];

        for (size_t i = 0; watch->stopped && i < session->launch_count; i++) {
            if (launches[i].fd >= 0 &&
                (session->launches[i] == watch->launch || session->launches[i]->ends_run))
                return true;
        }
    }
    return false;
}

static uint64_t tend_all(struct pmulua_session *session, struct pollfd *fds)
{
    struct pollfd *launches = fds + SOURCES + session->watch_count;
    bool stopping = session->stopping;
    uint64_t due = PL_NEVER;

    /* The pass may have been held up. What was counted or marked before the stop is the run's. */
    if (stopping)
        read_clocks();
    if (fds[CONTROL].revents || (stopping && session->control))
        pl_cues_receive(session, pass.unix_offset_ns);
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
    }
    /* Closing can take tens of milliseconds, so it comes after every read. */
    for (size_t i = 0; i < session->watch_count; i++) {
        if (session->watches[i]->source && session->watches[i]->finished) {
            close_source(session->watches[i]);
            fds[SOURCES + i].fd = -1;
        }
    }
    if (due == PL_NEVER && pass.now < session->end_ns && awaits_command(session, launches))
        return MIN(session->end_ns, PL_NEVER - 1);
    return due;
}

static void sample(struct pmulua_session *session, struct pollfd *fds, size_t count)
{
    uint64_t handover_ns = 0;

    for (;;) {
        read_clocks();
        if (fds[BELL].revents) {
            pl_bell_quiet(session->sampler_bell);
            pl_cues_obey(session);
            pl_hosted_obey(session);
        }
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
        fds[BELL].revents = POLLIN; /* for what came before there was a bell */
        fds[CONTROL].fd = pl_control_fd(session->control);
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
    /* Nobody would answer any more. */
    pl_control_close(session->control);
    session->control = NULL;
    session->sampled = true;
    pl_hosted_obey(session);
    pl_bell_ring(session->rules_bell);
    return NULL;
}
