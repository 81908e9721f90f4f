/* SPDX-License-Identifier: GPL-2.0-only */
/* The rules thread: owns the script, and takes each batch through the outputs and the alerts. */
#include <inttypes.h>
#include <poll.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/shortage.h"
#include "base/thread.h"
#include "rule/roster.h"
#include "run/parts.h"
#include "run/regions.h"
#include "run/trace.h"
#include "run/values.h"

/* How long batches may keep timers, files and the host waiting. */
#define LONGEST_ROUND (20 * PL_MS)

static void keep_account(struct pl_watch *watch, const struct pl_batch *batch)
{
    struct pmulua_session *session = watch->session;
    struct pl_row *total = pl_batch_at(watch->totals, 0);
    struct pl_batch times = *batch;

    times.count = 0;
    pl_batch_fold(watch->totals, &times, 0);
    for (size_t i = 0; i < batch->count; i++) {
        const struct pl_row *row = pl_batch_at(batch, i);

        pl_readings_add(total->readings, row->readings, batch->events);
        total->flags |= row->flags & ~(unsigned)(PL_EXIT | PL_GONE);
    }
    pl_starvation_check(&watch->starvation, &watch->plan, total->readings, batch->end_ns,
                        watch->spec.name, &session->log);
    watch->stats.intervals++;
    if (batch->flags & PL_LATE) {
        watch->stats.late++;
        session->late_intervals++;
    }
    if (!(batch->flags & PL_LOST))
        return;
    session->lost_intervals++;
    if (watch->stats.lost++ || pl_trace_of(watch))
        return;
    if (pl_is_regions(watch))
        pl_log(&session->log, PMULUA_WARNING,
               "%s: some calls are left out, and their intervals are flagged \"lost\"",
               watch->spec.name);
    else
        pl_log(&session->log, PMULUA_WARNING,
               "%s: %s; those rows are flagged \"lost\", and counts with no known owner are "
               "\"unattributed\"",
               watch->spec.name,
               session->replay
                   ? "the file lacks some counts"
                   : "records were lost, because pmulua was held up or ran short, or a CPU went "
                     "offline");
}

void pl_rules_take(struct pl_watch *watch, struct pl_batch *batch)
{
    const struct pl_watch_spec *spec = &watch->spec;

    keep_account(watch, batch);
    if (spec->zeros || spec->per == PL_PER_TOTAL || spec->per == PL_PER_CPU)
        pl_roster_fill(&watch->roster, batch);
    pl_feeds_take(watch, batch);
    pl_alerts_take(watch, batch);
    if (watch->rollup)
        pl_collect_take(watch, batch);
    pl_batch_free(batch);
}

/* The watches take turns, so that a slow one holds the others up as little as it can. */
static bool take_batches(struct pmulua_session *session)
{
    uint64_t now = pl_now(), deadline = now + LONGEST_ROUND;
    bool more = true;

    for (; more && now < deadline; now = pl_now()) {
        more = false;
        for (size_t i = 0; i < session->watch_count; i++) {
            struct pl_watch *watch = session->watches[i];
            bool over = watch->finished || watch->failed, took = false;
            struct pl_batch *batch;

            /* Budgets do not wait behind a backlog of rows. */
            while (watch->rule_count && (batch = pl_queue_pop(&watch->peeks, now))) {
                pl_alerts_peek(watch, batch, false);
                pl_batch_free(batch);
            }
            batch = watch->spec.sampled ? pl_samples_take(watch, now, &took)
                                        : pl_queue_pop(&watch->queue, now);
            more |= batch || took;
            if (batch)
                pl_rules_take(watch, batch);
            if (over && !batch && !took && !watch->drained) {
                watch->drained = true;
                pl_alerts_finish(watch);
                if (watch->sampling && watch->sampling->end && !watch->failed)
                    watch->sampling->end(watch);
                pl_cues_spent(watch);
            }
        }
    }
    return more;
}

uint64_t pl_timers_due(const struct pmulua_session *session)
{
    uint64_t due = PL_NEVER;

    for (size_t i = 0; i < session->timer_count; i++)
        due = MIN(due, session->timers[i].function ? session->timers[i].due_ns : PL_NEVER);
    return due;
}

void pl_timers_run(struct pmulua_session *session)
{
    /* By index, because a timer may make another. */
    for (size_t i = 0; i < session->timer_count; i++) {
        struct pl_timer timer = session->timers[i];

        if (!timer.function || pl_session_now(session).mono_ns < timer.due_ns)
            continue;
        if (!session->script_ops->call(session->script, timer.function, "a timer")) {
            session->timers[i].function = 0;
            session->script_ops->forget(session->script, timer.function);
        }
        session->timers[i].due_ns +=
            pl_next_multiple(pl_session_now(session).mono_ns - timer.due_ns, timer.period_ns);
    }
}

uint64_t pl_rules_flush(struct pmulua_session *session)
{
    uint64_t now = pl_now(), due = PL_NEVER;
    bool read =
        !session->sink_count || (session->launch_count && !session->hosted) || session->timer_count;

    for (size_t w = 0; w < session->watch_count; w++) {
        struct pl_watch *watch = session->watches[w];

        read |= pl_watch_is_prompt(watch) || watch->rollup || pl_trace_is_handled(watch);
        for (size_t i = 0; i < watch->feed_count; i++) {
            const struct pl_output *output = &watch->feeds[i].output;

            pl_sink_flush(output->sink, output->format->for_people, now);
            due = MIN(due, pl_sink_due(output->sink));
            read |= !pl_sink_closed(output->sink);
        }
    }
    if (!read)
        pl_session_stop(session);
    return due;
}

void pl_rules_wait(struct pmulua_session *session, uint64_t due)
{
    struct pollfd fds[] = {{session->rules_bell, POLLIN, 0},
                           {pl_exec_fd(session->exec), POLLIN, 0}};
    struct timespec timeout = pl_timespec(pl_minus(due, pl_now()));

    ppoll(fds, PL_COUNT(fds), due == PL_NEVER ? NULL : &timeout, NULL);
    if (fds[0].revents)
        pl_bell_quiet(session->rules_bell);
    if (fds[1].revents)
        pl_respond_to_failures(session);
}

/* Rows have been handed on by now, so there is no flag left to set. */
static void take_shortage(struct pmulua_session *session)
{
    static _Thread_local uint64_t quiet_until_ns;
    int code = pl_shortage_take();

    if (!code)
        return;
    session->failed = true;
    session->lost_intervals++;
    if (pl_now() < quiet_until_ns)
        return;
    quiet_until_ns = pl_now() + 60 * PL_SECOND;
    pl_log(&session->log, PMULUA_ERROR, "rows, names or alerts may be missing: %s", strerror(code));
}

static void report_trouble(struct pmulua_session *session)
{
    for (size_t i = 0; i < session->watch_count; i++) {
        struct pl_watch *watch = session->watches[i];

        if (watch->spec.target.process_count && !pl_target_pid_count(&watch->spec.target) &&
            watch->stats.intervals && !watch->had_target && session->host == PMULUA_HOST_COMMAND)
            pl_log(
                &session->log, PMULUA_WARNING,
                "%s: no process that it could count matched; a name is what \"ps -eo comm\" shows, "
                "with no path",
                watch->spec.name);
        if (watch->stats.intervals)
            pl_starvation_finish(&watch->starvation, &watch->plan, watch->spec.name, &session->log);
        if (watch->stats.lost && !pl_trace_of(watch))
            pl_log(&session->log, PMULUA_WARNING,
                   "%s: %" PRIu64 " of %" PRIu64 " intervals lost records", watch->spec.name,
                   watch->stats.lost, watch->stats.intervals);
    }
    if (session->failed_actions > 1)
        pl_log(&session->log, PMULUA_WARNING, "%" PRIu64 " actions failed in all",
               (uint64_t)session->failed_actions);
    if (session->script_errors > 1)
        pl_log(&session->log, PMULUA_WARNING, "%" PRIu64 " calls of the script failed in all",
               (uint64_t)session->script_errors);
}

/* A daemon does not wait: the helper sees its programs through by itself. */
static void await_actions(struct pmulua_session *session)
{
    pl_exec_close(session->exec);
    if (session->host != PMULUA_HOST_COMMAND)
        return;
    while (pl_exec_fd(session->exec) >= 0)
        pl_rules_wait(session, PL_NEVER);
    pl_exec_free(session->exec);
    session->exec = NULL;
}

void pl_rules_end(struct pmulua_session *session)
{
    for (size_t i = 0; i < session->watch_count; i++) {
        pl_feeds_finish(session->watches[i]);
        pl_alerts_finish(session->watches[i]);
    }
    pl_collect_serve(session, true);
    for (size_t i = 0; i < session->sink_count; i++)
        pl_sink_end(session->sinks[i]);
    pl_exec_close(session->exec);

    pthread_mutex_lock(&session->lock);
    while (!session->released)
        pthread_cond_wait(&session->changed, &session->lock);
    pthread_mutex_unlock(&session->lock);
    for (size_t i = 0; !session->hosted && i < session->launch_count; i++)
        pl_launch_end(session->launches[i], &session->log);
    for (size_t i = 0; i < session->sink_count; i++) {
        if (!pl_sink_finish(session->sinks[i]))
            session->failed = true;
    }
    await_actions(session);
    /* Last, so that they find the files whole. */
    for (size_t i = 0; i < session->exit_function_count; i++)
        session->script_ops->call(session->script, session->exit_functions[i], "pmu.on_exit");
    await_actions(session); /* of what those emitted */
    for (size_t i = 0; session->host == PMULUA_HOST_COMMAND && i < session->watch_count; i++)
        pl_values_log(session->watches[i]);
    pl_session_write_deferred(session);
    take_shortage(session);
    report_trouble(session);
    pl_gate_close(session);
}

void *pl_rules_run(void *argument)
{
    struct pmulua_session *session = argument;

    pl_traces_call(session, "trace_begin");
    for (;;) {
        bool last = session->sampled;

        pl_session_write_deferred(session);
        bool more = take_batches(session);
        pl_cues_write_marks(session);
        if (last && !more)
            break;
        if (!last)
            pl_timers_run(session);
        uint64_t timers = last ? PL_NEVER : pl_timers_due(session), flush = pl_rules_flush(session);
        if (session->host == PMULUA_HOST_DAEMON) {
            pl_collect_serve(session, false);
            session->rules_cpu_ns = pl_clock(CLOCK_THREAD_CPUTIME_ID);
        }
        take_shortage(session);
        /* The next batches will probably come, and save a wake-up for the flush alone. */
        pl_rules_wait(session,
                      more ? 0 : MIN(timers, flush == PL_NEVER ? flush : flush + 60 * PL_MS));
    }
    pl_traces_call(session, "trace_end");
    pl_rules_end(session);
    pthread_mutex_lock(&session->lock);
    session->done = true;
    pthread_cond_broadcast(&session->changed);
    pthread_mutex_unlock(&session->lock);
    return NULL;
}
