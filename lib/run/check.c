/* SPDX-License-Identifier: GPL-2.0-only */
/* What a script would open, found by making its plans. */
#include "run/check.h"

#include <stdlib.h>

#include "base/shortage.h"
#include "run/parts.h"

int pl_check_event(struct pmulua_session *session, const char *text, bool *supported,
                   struct pl_error *why)
{
    struct pl_event_list events = {0};
    int result = pl_event_parse(&events, text, &session->names, why);

    *supported = !result && !pl_probe_events(&events, pl_probe_access(), why);
    pl_event_list_clear(&events);
    return result;
}

const char *pl_check_metric_problem(const struct pl_watch *watch, size_t column)
{
    const struct pl_column *columns = watch->schema.columns, *metric = &columns[column];
    const char *problem = metric->problem;

    for (size_t i = 0; !problem && i < metric->input_count; i++)
        problem = watch->plan.columns[columns[metric->inputs[i].column].first].problem;
    return problem;
}

static enum pl_access access_needed(const struct pl_watch *watch)
{
    const struct pl_plan *plan = &watch->plan;
    enum pl_access needs = PL_ACCESS_USER;
    bool samples_command =
        watch->sampling && watch->spec.target.command.count && !pl_plan_needs_cpus(&watch->spec);

    if (plan->method != PL_BY_TASK && !samples_command)
        return plan->method == PL_BY_PROC ? PL_ACCESS_NONE : PL_ACCESS_CPUS;
    for (size_t i = 0; i < plan->events->count; i++) {
        const struct pl_event *event = &plan->events->items[i];
        bool counts = event->class != PL_EVENT_CLOCK && event->class != PL_EVENT_READING;

        if (counts && !(event->levels_given && event->attr.exclude_kernel))
            needs = PL_ACCESS_KERNEL;
    }
    return needs;
}

/* Traces, profiles and regions have sources of their own, whichever engine their plan names. */
static void name_engine(const struct pl_watch *watch, struct pl_forecast *forecast)
{
    const struct pl_target_spec *target = &watch->spec.target;

    forecast->engine = watch->sampling ? watch->sampling->name : pl_plan_engine(&watch->plan);
    forecast->is_regions = !strcmp(forecast->engine, "regions");
    if (!watch->sampling)
        forecast->reason = watch->plan.reason;
    else if (forecast->is_regions)
        forecast->reason = "it counts between the markers or probes in its command";
    else if (target->command.count && !target->cgroups.count && !target->cpus.count)
        forecast->reason = "it samples its command, and what that starts";
    else if (watch->plan.access < PL_ACCESS_CPUS && !pl_plan_needs_cpus(&watch->spec))
        forecast->reason = "it samples each process that it finds";
    else
        forecast->reason = "it samples whole CPUs, and keeps what is the target's";
}

static void describe(struct pl_watch *watch, const char *problem, size_t descriptors, bool json,
                     struct pl_buf *out)
{
    struct pl_forecast forecast = {watch, problem,
                                   descriptors ? descriptors
                                               : pl_source_descriptors(&watch->spec, &watch->plan),
                                   access_needed(watch), .turns = pl_plan_most_turns(&watch->plan)};

    name_engine(watch, &forecast);
    if (pl_check_foresee_series(watch, &forecast))
        out->failed = true;
    else
        (json ? pl_check_write_json : pl_check_write_text)(&forecast, out);
    pl_strings_clear(&forecast.instances);
    pl_strings_clear(&forecast.names);
    pl_strings_clear(&forecast.graphite_roots);
}

static int check_watch(struct pl_watch *watch, bool json, struct pl_buf *out)
{
    struct pl_error error;
    size_t descriptors = 0;
    int result = pl_plan_make(&watch->plan, &watch->spec, &watch->events, &error);

    if (!result)
        result = pl_columns_apply_plan(watch, &error);
    if (!result)
        result = pl_watch_check_actions(watch, &error);
    if (!result && watch->sampling && watch->sampling->check)
        result = watch->sampling->check(watch, &descriptors, &error);
    if (watch->plan.columns)
        describe(watch, result ? error.text : NULL, descriptors, json, out);
    else
        out->failed = true;
    pl_plan_clear(&watch->plan);
    if (result)
        pl_error_set(&watch->session->error, "%s: %s: %s", watch->where, watch->spec.name,
                     error.text);
    return result;
}

int pmulua_session_check(struct pmulua_session *session, bool json, char **report)
{
    struct pl_buf out = {0};
    int result = 0;

    *report = NULL;
    if (session->started)
        return pl_fail(&session->error, EINVAL, "a session is checked before it starts");
    if (pmulua_session_seal(session))
        return -EINVAL;
    pl_shortage_take(); /* of an earlier call */
    pl_buf_str(&out, json ? "{" : "");
    if (!session->watch_count)
        pl_check_describe_machine(session, json, &out);
    pl_buf_str(&out, json ? "\"watches\":[" : "");
    for (size_t i = 0; i < session->watch_count; i++) {
        pl_buf_str(&out, !i ? "" : json ? "," : "\n");
        int failure = check_watch(session->watches[i], json, &out);
        result = failure ? failure : result;
    }
    pl_buf_str(&out, json ? "]}\n" : "");
    if (!pl_buf_text(&out)) {
        pl_buf_free(&out);
        return pl_no_memory(&session->error);
    }
    *report = out.data;
    return pl_shortage_check(result, &session->error);
}
