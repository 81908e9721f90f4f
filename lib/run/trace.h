/* SPDX-License-Identifier: GPL-2.0-only */
/* pmu.trace: a watch that samples each hit of its tracepoints, and gives it to a handler. */
#ifndef PL_RUN_TRACE_H
#define PL_RUN_TRACE_H

#include "run/handler.h"
#include "run/session.h"
#include "trace/stream.h"

struct pl_trace {
    struct pl_watch_spec spec; /* until it is declared */
    struct pl_strings texts;
    char *filter;
    int on_event;

    struct pl_traced {
        struct pl_tracepoint *tracepoint; /* NULL if tracefs cannot be read */
        int function;                     /* or 0 */
        enum pl_handler handler;
    } * events;
    size_t count;
    struct pl_strings left_out; /* they lack a field of the filter */
    struct pl_bundle *bundle;
    struct pl_stream_config stream;
    struct pl_watch *watch;
    bool handled;

    /* The rules thread's. */
    uint64_t seen, lost, unordered, last_ns;
    bool has_lost;
};

/* As pl_declare_watch. */
int pl_declare_trace(struct pmulua_session *session, const struct pl_value *table,
                     const char *where, struct pl_watch **watch);
/* After the script has run: finds the global handlers, and declares a trace if only they do. */
int pl_traces_settle(struct pmulua_session *session, const char *path);
/* Calls trace_begin or trace_end, if there is a trace and the script has that function. */
void pl_traces_call(struct pmulua_session *session, const char *name);
/* NULL for another kind of watch. */
struct pl_trace *pl_trace_of(const struct pl_watch *watch);
/* Whether it is a trace, and the script takes some of its events. */
bool pl_trace_is_handled(const struct pl_watch *watch);

/* trace_filter.c */
/* Narrows the trace's texts to the events that have every field of its filter. */
int pl_trace_filter_choose(struct pl_trace *trace, const struct pl_event_names *names,
                           struct pl_error *error);
/* For pl_stream_config.ready. */
int pl_trace_filter_set(void *trace, size_t reading, int fd, struct pl_error *error);

#endif
