/* SPDX-License-Identifier: GPL-2.0-only */
#include "run/perf_script.h"

#include <stdlib.h>

#include "base/clock.h"
#include "run/parts.h"
#include "run/perf_script_trace.h"
#include "trace/fields_filter.h"

struct pl_route {
    struct pl_tracepoint *tracepoint;
    struct pl_event_call *calls; /* each lacks only its sample */
    size_t count;
};

struct pl_perf_script {
    struct pl_moment now;
    bool time_is_trusted, expects_trace;
    struct pl_map routes; /* by the tracepoint's address */
};

int pl_perf_script_open(struct pmulua_session *session, bool dated)
{
    session->perf_script = calloc(1, sizeof(*session->perf_script));
    if (!session->perf_script)
        return pl_no_memory(&session->error);
    session->perf_script->time_is_trusted = dated;
    return 0;
}

static void free_route(void *value)
{
    struct pl_route *route = value;

    pl_tracepoint_free(route->tracepoint);
    free(route->calls);
    free(route);
}

void pl_perf_script_free(struct pl_perf_script *run)
{
    if (run)
        pl_map_clear(&run->routes, free_route);
    free(run);
}

struct pl_moment pl_perf_script_now(const struct pl_perf_script *run)
{
    return run->now;
}

void pl_perf_script_doubt_time(struct pmulua_session *session)
{
    if (!session->perf_script->time_is_trusted)
        pl_log(
            &session->log, PMULUA_WARNING,
            "the file tells no date, so `time` is in seconds as perf script prints them; for Unix "
            "time, give a file with -i that was made with perf record -k monotonic");
    session->perf_script->time_is_trusted = true;
}

void pl_perf_script_expect(struct pl_perf_script *run, bool trace)
{
    run->expects_trace = trace;
}

int pl_perf_script_admit(struct pl_watch *watch, struct pl_error *error)
{
    if (!watch->session->perf_script->expects_trace)
        return pl_fail(error, EINVAL,
                       "perf script runs only pmu.trace and handlers; run this script with pmulua");
    pl_columns_begin(watch);
    return 0;
}

static void call_global(struct pmulua_session *session, const char *name)
{
    int function = session->script_ops->global(session->script, name);

    if (function)
        session->script_ops->call(session->script, function, name);
}

void pl_perf_script_start(struct pmulua_session *session)
{
    session->started = session->released = true;
    call_global(session, "trace_begin");
}

static struct pl_event_call call_of(const struct pl_watch *watch,
                                    const struct pl_tracepoint *tracepoint)
{
    const struct pmulua_session *session = watch->session;
    const struct pl_choice *choice = watch->sampling_state;
    struct pl_event_call call = {choice->on_event, PL_HANDLER_ON_EVENT, watch, tracepoint, NULL};

    if (!call.function) {
        call.function = session->script_ops->global(session->script, tracepoint->handler);
        call.handler = PL_HANDLER_NAMED;
    }
    if (!call.function) {
        call.function = session->script_ops->global(session->script, "trace_unhandled");
        call.handler = PL_HANDLER_UNHANDLED;
    }
    return call;
}

int pl_perf_script_route(struct pmulua_session *session, struct pl_tracepoint *tracepoint,
                         const struct pl_route **out)
{
    struct pl_route *route = calloc(1, sizeof(*route));

    if (!route || pl_map_add_id(&session->perf_script->routes, (uintptr_t)tracepoint, route)) {
        pl_tracepoint_free(tracepoint);
        free(route);
        return pl_no_memory(&session->error);
    }
    route->tracepoint = tracepoint;
    for (size_t i = 0; i < session->watch_count; i++) {
        const struct pl_watch *watch = session->watches[i];
        struct pl_choice *choice = watch->sampling_state;
        struct pl_event_call call = call_of(watch, tracepoint);

        if (!call.function || !pl_choice_has_event(watch, tracepoint))
            continue;
        int result =
            choice->filter ? pl_filter_test(choice->filter, tracepoint, NULL, &session->error) : 0;
        if (result < 0)
            pl_error_prefix(&session->error, "%s: ", watch->where);
        if (result == -ENOENT) { /* as in a live trace of a glob */
            pl_log(&session->log, PMULUA_NOTICE, "%s, and is left out", session->error.text);
            choice->lacked_field = true;
            continue;
        }
        if (result < 0)
            return result;
        struct pl_event_call *slot = PL_PUSH(route->calls, route->count);
        if (!slot)
            return pl_no_memory(&session->error);
        *slot = call;
        choice->had_event = true;
    }
    *out = route->count ? route : NULL;
    return 0;
}

/* Timers run on the file's clock, from its first event. */
static void advance(struct pmulua_session *session, const struct pl_sample *sample)
{
    struct pl_perf_script *run = session->perf_script;

    for (size_t i = 0; !run->now.mono_ns && i < session->timer_count; i++)
        session->timers[i].due_ns = sample->mono_ns + session->timers[i].period_ns;
    for (uint64_t due; session->timer_count && !session->stopping &&
                       (due = pl_timers_due(session)) <= sample->mono_ns;) {
        run->now = (struct pl_moment){sample->unix_ns - (sample->mono_ns - due), due};
        pl_timers_run(session);
    }
    run->now = (struct pl_moment){sample->unix_ns, sample->mono_ns};
}

int pl_perf_script_take(struct pmulua_session *session, const struct pl_route *route,
                        const struct pl_sample *sample)
{
    advance(session, sample);
    for (size_t i = 0; i < route->count && !session->stopping; i++) {
        struct pl_event_call call = route->calls[i];

        if (call.watch->spec.target.cpus.count && sample->cpu < 0)
            return pl_fail(&session->error, EINVAL,
                           "%s: cpus: the file does not tell them; record it with --sample-cpu",
                           call.watch->where);
        if (!pl_choice_has_sample(call.watch, route->tracepoint, sample))
            continue;
        call.sample = sample;
        session->script_ops->event(session->script, &call);
    }
    return 0;
}

int pl_perf_script_end(struct pmulua_session *session)
{
    for (size_t i = 0; !session->stopping && i < session->watch_count; i++) {
        const struct pl_watch *watch = session->watches[i];
        const struct pl_choice *choice = watch->sampling_state;

        if (!choice->had_event && choice->lacked_field)
            session->failed = true;
        if (!choice->had_event)
            pl_log(
                &session->log, PMULUA_WARNING,
                "%s: perf gave no event that it handles; \"perf evlist\" shows what the file has",
                watch->where);
    }
    call_global(session, "trace_end");
    pl_rules_end(session);
    int status = pmulua_session_status(session);
    return status ? status : session->script_errors != 0;
}
