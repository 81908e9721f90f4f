/* SPDX-License-Identifier: GPL-2.0-only */
#include "run/trace.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <traceevent/event-parse.h>

#include "run/parts.h"
#include "trace/bundle.h"

#define RING_BYTES ((size_t)8 << 20)

static void free_trace(struct pl_trace *trace)
{
    for (size_t i = 0; i < trace->count; i++)
        pl_tracepoint_free(trace->events[i].tracepoint);
    free(trace->events);
    free(trace->bundle);
    free(trace->filter);
    pl_strings_clear(&trace->texts);
    pl_strings_clear(&trace->left_out);
    pl_watch_spec_clear(&trace->spec);
    free(trace);
}

static void tune(void *context, size_t reading, struct perf_event_attr *attr)
{
    (void)context, (void)reading;
    attr->freq = 0;
    attr->sample_period = 1;
}

static int open_trace(struct pl_watch *watch, struct pl_source_config *config,
                      struct pl_error *error)
{
    struct pl_trace *trace = watch->sampling_state;
    const struct pl_strings *left_out = &trace->left_out;

    (void)error;
    if (left_out->count)
        pl_log(&watch->session->log, PMULUA_NOTICE,
               "%s: %zu of its events, such as %s, lack a field of the filter and are left out",
               watch->spec.name, left_out->count, left_out->items[0]);
    trace->stream = (struct pl_stream_config){.fields = true,
                                              .without_self = true,
                                              .ring_bytes = RING_BYTES,
                                              .tune = tune,
                                              .ready = pl_trace_filter_set,
                                              .context = trace,
                                              .bundle = trace->bundle};
    config->ops = &pl_stream_source;
    config->stream = &trace->stream;
    config->prompt |= trace->handled;
    return 0;
}

static int check_trace(struct pl_watch *watch, size_t *descriptors, struct pl_error *error)
{
    struct pl_trace *trace = watch->sampling_state;
    const struct pl_plan *plan = &watch->plan;
    size_t opened = 0;
    int result = 0;

    for (size_t i = 0; i < trace->count; i++) {
        struct pl_group *probe = NULL;

        if (plan->columns[i].problem || pl_bundle_is_carried(trace->bundle, i))
            continue;
        opened++;
        if (!result && trace->filter &&
            !pl_group_open(&probe, &watch->events.items[i].attr, 1, 0, -1, NULL))
            result = pl_trace_filter_set(trace, i, pl_group_fd(probe), error);
        pl_group_close(probe);
    }
    *descriptors = pl_plan_cpu_descriptors(&watch->spec, plan, 2 + opened, 0) -
                   pl_plan_cpu_descriptors(&watch->spec, plan, 0, 0);
    return result;
}

static void take_loss(struct pl_trace *trace, const struct pl_sample *sample)
{
    trace->lost += sample->amount;
    if (!trace->has_lost)
        pl_log(&trace->watch->session->log, PMULUA_WARNING,
               "%s: events are being lost, because they come faster than they are handled; narrow "
               "the trace with a filter, or do less for each",
               trace->watch->spec.name);
    trace->has_lost = true;
}

static void take(struct pl_watch *watch, const struct pl_sample *sample)
{
    struct pl_trace *trace = watch->sampling_state;

    if (sample->kind == PL_SAMPLE_LOST)
        take_loss(trace, sample);
    if (sample->kind != PL_SAMPLE_EVENT)
        return;
    const struct pl_traced *event = &trace->events[sample->reading];
    trace->seen++;
    trace->unordered += sample->mono_ns < trace->last_ns;
    trace->last_ns = MAX(trace->last_ns, sample->mono_ns);
    if (!event->function)
        return;
    /* A bundled call still has the id of raw_syscalls. The sample lies in this thread's buffer. */
    uint16_t id = (uint16_t)event->tracepoint->id;
    if (trace->bundle && sample->data_size >= sizeof(id))
        memcpy((char *)sample + sample->data_at, &id, sizeof(id));
    watch->session->script_ops->event(
        watch->session->script,
        &(struct pl_event_call){event->function, event->handler, watch, event->tracepoint, sample});
}

static void end(struct pl_watch *watch)
{
    const struct pl_trace *trace = watch->sampling_state;

    if (trace->has_lost)
        pl_log(&watch->session->log, PMULUA_WARNING,
               "%s: %" PRIu64 " events were seen, and %" PRIu64 " lost", watch->spec.name,
               trace->seen, trace->lost);
}

static void clear(struct pl_watch *watch)
{
    free_trace(watch->sampling_state);
}

static const struct pl_sampling_ops trace_ops = {.name = "trace",
                                                 .open = open_trace,
                                                 .take = take,
                                                 .end = end,
                                                 .clear = clear,
                                                 .check = check_trace};

struct pl_trace *pl_trace_of(const struct pl_watch *watch)
{
    return watch->sampling == &trace_ops ? watch->sampling_state : NULL;
}

bool pl_trace_is_handled(const struct pl_watch *watch)
{
    return pl_trace_of(watch) && pl_trace_of(watch)->handled;
}

/* Newer kernels add copies of what a call's pointers lead to, which raw_syscalls does not make. */
static void drop_copies(struct pl_tracepoint *tracepoint)
{
    for (size_t i = tracepoint->count; i-- > 0;) {
        if (tracepoint->fields[i].place == PL_TRACE_FIXED)
            continue;
        tracepoint->count--;
        memmove(&tracepoint->fields[i], &tracepoint->fields[i + 1],
                (--tracepoint->count_with_common - i) * sizeof(*tracepoint->fields));
        tracepoint->event->flags |= (int)TEP_EVENT_FL_FAILED; /* its printed form needs them */
    }
}

static int bundle_calls(struct pl_trace *trace, struct pl_event_list *events,
                        struct pl_error *error)
{
    uint32_t sizes[PL_EVENT_MAX_LIST] = {0};

    /* raw_syscalls has no arguments to filter by, and does not fire in user mode. */
    if (trace->filter || pl_probe_access_on(-1) < PL_ACCESS_KERNEL)
        return 0;
    for (size_t i = 0; i < trace->count; i++) {
        const struct pl_tracepoint *tracepoint = trace->events[i].tracepoint;

        for (size_t f = 0; tracepoint && f < tracepoint->count; f++) {
            const struct pl_trace_field *field = &tracepoint->fields[f];

            if (field->place == PL_TRACE_FIXED)
                sizes[i] = MAX(sizes[i], field->offset + field->size);
        }
    }
    int result = pl_bundle_new(events, sizes, &trace->bundle, error);
    for (size_t i = 0; i < trace->count; i++) {
        if (pl_bundle_carries(trace->bundle, i) || pl_bundle_is_carried(trace->bundle, i))
            drop_copies(trace->events[i].tracepoint);
    }
    return result;
}

static int load_formats(struct pl_trace *trace, struct pl_event_list *events,
                        struct pl_error *error)
{
    int result = 0;

    for (size_t i = 0; !result && i < events->count; i++) {
        const struct pl_event *event = &events->items[i];
        struct pl_traced *traced = PL_PUSH(trace->events, trace->count);

        if (!traced)
            return pl_no_memory(error);
        if (!event->unavailable)
            result =
                pl_tracepoint_load(event->attr.config, event->name, &traced->tracepoint, error);
    }
    return result ? result : bundle_calls(trace, events, error);
}

static int add_text(struct pl_trace *trace, const char *text, const struct pl_event_names *names,
                    struct pl_error *error)
{
    struct pl_event_list events = {0};
    int result = pl_event_parse(&events, text, names, error);

    for (size_t i = 0; !result && i < events.count; i++) {
        const struct pl_event *event = &events.items[i];

        if (event->attr.type != PERF_TYPE_TRACEPOINT &&
            !(event->unavailable && event->class == PL_EVENT_SOFTWARE))
            result = pl_fail(error, EINVAL,
                             "event: \"%.100s\" is no tracepoint, as sched:sched_switch is; count "
                             "it with pmu.watch, or sample it with pmu.profile",
                             event->name);
    }
    pl_event_list_clear(&events);
    return result ? result : pl_column_specs_add(&trace->spec.events, text, error);
}

/* Takes the trace. `result` is that of filling it in. */
static int declare(struct pmulua_session *session, struct pl_trace *trace, int result,
                   const char *where, struct pl_watch **watch)
{
    struct pl_error *error = &session->error;

    if (!result && session->replay)
        result = pl_fail(error, EINVAL,
                         "a trace cannot be replayed, because its events are not stored; replay "
                         "its counts with pmu.watch, or run its handlers under perf script");
    if (!result && !trace->texts.count)
        result = pl_fail(error, EINVAL,
                         "the trace has no event; add one, as in event = \"sched:sched_switch\"");
    if (!result && trace->filter)
        result = pl_trace_filter_choose(trace, &session->names, error);
    for (size_t i = 0; !result && i < trace->texts.count; i++)
        result = add_text(trace, trace->texts.items[i], &session->names, error);
    trace->spec.sampled = trace->spec.unsampled = true;
    if (trace->spec.per == PL_PER_DEFAULT)
        trace->spec.per = PL_PER_TOTAL;
    if (!result)
        result = pl_declare_spec(session, &trace->spec, where, watch);
    if (result) {
        free_trace(trace);
        return result;
    }
    trace->watch = *watch;
    (*watch)->sampling = &trace_ops;
    (*watch)->sampling_state = trace;
    result = load_formats(trace, &(*watch)->events, error);
    if (result) /* the script may catch the error and go on */
        pl_watch_free(session->watches[--session->watch_count]);
    return result;
}

int pl_declare_trace(struct pmulua_session *session, const struct pl_value *table,
                     const char *where, struct pl_watch **watch)
{
    static const struct pl_key own[] = {
        {"event", pl_set_strings, offsetof(struct pl_trace, texts)},
        {"filter", pl_set_string, offsetof(struct pl_trace, filter)},
        {"on_event", pl_set_function, offsetof(struct pl_trace, on_event)},
        {0},
    };
    static const char *const shared[] = {"name",       "process", "cgroup",   "command",     "cpus",
                                         "per",        "every",   "duration", "start",       "stop",
                                         "max_series", "output",  "on_row",   "on_interval", NULL};
    struct pl_trace *trace = calloc(1, sizeof(*trace));

    if (!trace)
        return pl_no_memory(&session->error);
    return declare(session, trace,
                   pl_watch_spec_parse_as(trace, own, shared, table, &session->error), where,
                   watch);
}

/* Its name is the script's, since a daemon's series need one. */
static int name_after(const char *path, char **name, struct pl_error *error)
{
    const char *base = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;

    *name = strcspn(base, ".") ? strndup(base, MIN(strcspn(base, "."), 64)) : strdup("trace");
    for (char *at = *name; at && *at; at++) {
        if (!strchr("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789", *at))
            *at = '-';
    }
    return *name ? 0 : pl_no_memory(error);
}

static int declare_for(struct pmulua_session *session, const struct pl_strings *handlers,
                       const char *path)
{
    static const struct pl_value no_keys = {.type = PL_TABLE};
    struct pl_error *error = &session->error;
    struct pl_trace *trace = calloc(1, sizeof(*trace));
    struct pl_watch *watch;

    if (!trace)
        return pl_no_memory(error);
    int result = pl_watch_spec_parse(&trace->spec, &no_keys, error);
    if (!result)
        result = name_after(path, &trace->spec.name, error);
    for (size_t i = 0; !result && i < handlers->count; i++) {
        const char *name = handlers->items[i], *joint = strstr(name, "__");
        struct pl_error event;

        pl_error_set(&event, "%.*s:%s", (int)(joint - name), name, joint + 2);
        result = pl_strings_add(&trace->texts, event.text) ? pl_no_memory(error) : 0;
    }
    result = declare(session, trace, result, path, &watch);
    if (result)
        pl_error_prefix(error, "%s: its handlers name what to trace: ", path);
    return result;
}

static void find_handlers(struct pl_trace *trace)
{
    const struct pmulua_session *session = trace->watch->session;
    int unhandled = session->script_ops->global(session->script, "trace_unhandled");

    for (size_t i = 0; i < trace->count; i++) {
        struct pl_traced *event = &trace->events[i];

        if (!event->tracepoint)
            continue;
        event->handler = trace->on_event ? PL_HANDLER_ON_EVENT : PL_HANDLER_NAMED;
        event->function = trace->on_event ? trace->on_event
                                          : session->script_ops->global(session->script,
                                                                        event->tracepoint->handler);
        if (!event->function)
            *event = (struct pl_traced){event->tracepoint, unhandled, PL_HANDLER_UNHANDLED};
        trace->handled |= event->function != 0;
    }
    /* What a script handles needs no table. */
    trace->watch->spec.outputs.given |= trace->handled;
}

int pl_traces_settle(struct pmulua_session *session, const char *path)
{
    struct pl_strings handlers = {0};
    int result = 0;

    if (!session->watch_count)
        result = session->script_ops->handlers(session->script, &handlers, &session->error);
    if (!result && handlers.count)
        result = declare_for(session, &handlers, path);
    pl_strings_clear(&handlers);
    for (size_t i = 0; !result && i < session->watch_count; i++) {
        if (pl_trace_of(session->watches[i]))
            find_handlers(pl_trace_of(session->watches[i]));
    }
    return result;
}

void pl_traces_call(struct pmulua_session *session, const char *name)
{
    bool traces = false;

    for (size_t i = 0; i < session->watch_count; i++)
        traces |= pl_trace_of(session->watches[i]) && !session->watches[i]->failed;
    int function = traces ? session->script_ops->global(session->script, name) : 0;
    if (function)
        session->script_ops->call(session->script, function, name);
}
