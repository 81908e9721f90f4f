/* SPDX-License-Identifier: GPL-2.0-only */
/* What a script would open, and what this machine allows. */
#include <inttypes.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include "base/escape.h"
#include "run/session.h"
#include "target/cgroups.h"

int pl_check_event(struct pmulua_session *session, const char *text, bool *supported,
                   struct pl_error *why)
{
    struct pl_event_list events = {0};
    enum pl_access access = pl_probe_access();
    int result = pl_event_parse(&events, text, &session->names, why);

    *supported = !result;
    for (size_t i = 0; *supported && i < events.count; i++) {
        struct pl_event *event = &events.items[i];
        int cpu = event->class == PL_EVENT_UNCORE && event->cpus
                      ? (int)strtol(event->cpus, NULL, 10)
                      : -1;
        struct pl_group *probe;

        *supported = !pl_probe_event(event, access, cpu, &probe, why);
        pl_group_close(probe);
    }
    pl_event_list_clear(&events);
    return result;
}

/* One thing that a machine can do or not. */
static void add_ability(struct pl_buf *out, bool json, const char *key, const char *label,
                        const char *problem)
{
    if (json) {
        pl_buf_printf(out, ",\"%s\":%s", key, problem ? "false" : "true");
        return;
    }
    pl_buf_printf(out, "%-20s%s", label, problem ? "no: " : "yes");
    pl_escape_terminal(out, problem ? problem : "");
    pl_buf_char(out, '\n');
}

static void describe_machine(struct pmulua_session *session, bool json, struct pl_buf *out)
{
    static const char *const levels[][2] = {{"own_processes", "your processes"},
                                            {"kernel_mode", "kernel mode"},
                                            {"all_processes", "all processes"}};
    static const char *const events[][3] = {{"hardware", "hardware counters", "instructions"},
                                            {"tracepoints", "tracepoints", "sched:sched_switch"},
                                            {"breakpoints", "breakpoints", "mem:0x1000/8:w:u"}};
    enum pl_access access = pl_probe_access();
    struct pl_cgroups *cgroups = NULL;
    struct pl_ids cpus = {0};
    struct rlimit files = {0};
    struct utsname system;
    struct pl_error why;

    uname(&system);
    getrlimit(RLIMIT_NOFILE, &files);
    pl_probe_online_cpus(&cpus, &why);
    pl_buf_str(out, json ? "\"machine\":{\"kernel\":" : "kernel              ");
    (json ? pl_escape_json : pl_escape_terminal)(out, system.release);
    if (json)
        pl_buf_printf(out, ",\"cpus\":%zu,\"descriptor_limit\":%ju", cpus.count,
                      (uintmax_t)files.rlim_max);
    else
        pl_buf_printf(out, "\nCPUs                %zu\ndescriptor limit    %ju\n", cpus.count,
                      (uintmax_t)files.rlim_max);
    pl_ids_clear(&cpus);
    for (enum pl_access level = PL_ACCESS_USER; level <= PL_ACCESS_CPUS; level++) {
        pl_probe_explain_access(level, &why);
        add_ability(out, json, levels[level - 1][0], levels[level - 1][1],
                    access < level ? why.text : NULL);
    }
    for (size_t i = 0; i < PL_COUNT(events); i++) {
        bool supported;

        pl_check_event(session, events[i][2], &supported, &why);
        add_ability(out, json, events[i][0], events[i][1], supported ? NULL : why.text);
    }
    pl_probe_explain_access(PL_ACCESS_CPUS, &why);
    bool by_cgroup =
        access == PL_ACCESS_CPUS && !pl_cgroups_new(&(struct pl_strings){0}, &cgroups, &why);
    add_ability(out, json, "cgroups", "cgroups", by_cgroup ? NULL : why.text);
    pl_cgroups_free(cgroups);
    pl_buf_str(out, json ? "}," : "");
}

static void add_json_text(struct pl_buf *out, const char *key, const char *text)
{
    pl_buf_printf(out, "\"%s\":", key);
    if (text)
        pl_escape_json(out, text);
    else
        pl_buf_str(out, "null");
}

static void describe_as_json(const struct pl_watch *watch, size_t descriptors, const char *problem,
                             struct pl_buf *out)
{
    pl_buf_printf(out, "{\"name\":\"%s\",\"engine\":\"%s\",\"descriptors\":%zu,", watch->spec.name,
                  pl_plan_engine(&watch->plan), descriptors);
    add_json_text(out, "reason", watch->plan.reason);
    pl_buf_char(out, ',');
    add_json_text(out, "error", problem);
    pl_buf_str(out, ",\"events\":[");
    for (size_t i = 0; i < watch->events.count; i++) {
        const struct pl_event *event = &watch->events.items[i];
        const char *cause = watch->plan.columns[i].problem;

        pl_buf_str(out, i ? ",{" : "{");
        add_json_text(out, "name", event->name);
        pl_buf_printf(out,
                      ",\"type\":%" PRIu32 ",\"config\":%ju,\"config1\":%ju,\"config2\":%ju,"
                      "\"supported\":%s,",
                      event->attr.type, (uintmax_t)event->attr.config,
                      (uintmax_t)event->attr.config1, (uintmax_t)event->attr.config2,
                      cause ? "false" : "true");
        add_json_text(out, "problem", cause);
        pl_buf_char(out, '}');
    }
    pl_buf_str(out, "]}");
}

static void describe_event(const struct pl_watch *watch, size_t index, struct pl_buf *out)
{
    const struct pl_plan *plan = &watch->plan;
    size_t start = out->size;

    pl_buf_str(out, "  ");
    pl_escape_terminal(out, watch->events.items[index].name);
    pl_buf_printf(out, " %*s", out->size - start < 28 ? (int)(28 - (out->size - start)) : 0, "");
    if (plan->columns[index].problem) {
        pl_buf_str(out, "cannot be counted: ");
        pl_escape_terminal(out, plan->columns[index].problem);
    } else {
        pl_buf_str(out, plan->columns[index].user_only ? "counted, in user mode only" : "counted");
    }
    for (size_t g = 1; g < plan->group_count; g++) {
        for (size_t i = 0; i < plan->groups[g].count; i++) {
            if (plan->groups[g].columns[i] == index && plan->group_count > 2)
                pl_buf_printf(out, " (group %zu of %zu)", g, plan->group_count - 1);
        }
    }
    pl_buf_char(out, '\n');
}

static void describe_as_text(const struct pl_watch *watch, size_t descriptors, const char *problem,
                             struct pl_buf *out)
{
    const struct pl_watch_spec *spec = &watch->spec;

    pl_buf_printf(out, "%s: per %s, every %s, %zu alert%s\n", spec->name, pl_per_names[spec->per],
                  pl_format_duration(spec->every_ns).text, watch->rule_count,
                  watch->rule_count == 1 ? "" : "s");
    pl_buf_printf(out, "  %-27s%s, because %s\n", "engine", pl_plan_engine(&watch->plan),
                  watch->plan.reason);
    pl_buf_printf(out, "  %-27s%zu\n", "descriptors", descriptors);
    for (size_t i = 0; i < watch->events.count; i++)
        describe_event(watch, i, out);
    for (size_t i = 0; i < watch->feed_count; i++) {
        const struct pl_output *output = &watch->feeds[i].output;

        pl_buf_printf(out, "  %-27s%s to ", output->notices_only ? "alerts" : "rows",
                      output->format->name);
        pl_escape_terminal(out, pl_sink_name(output->sink));
        pl_buf_char(out, '\n');
    }
    if (problem) {
        pl_buf_str(out, "  it cannot start: ");
        pl_escape_terminal(out, problem);
        pl_buf_char(out, '\n');
    }
}

static int check_watch(struct pl_watch *watch, bool json, struct pl_buf *out)
{
    struct pl_error error;
    int result = pl_plan_make(&watch->plan, &watch->spec, &watch->events, &error);

    if (!result)
        result = pl_columns_apply_plan(watch, &error);
    if (!result)
        result = pl_watch_check_actions(watch, &error);
    if (watch->plan.columns)
        (json ? describe_as_json
              : describe_as_text)(watch, pl_source_descriptors(&watch->spec, &watch->plan),
                                  result ? error.text : NULL, out);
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
    pl_buf_str(&out, json ? "{" : "");
    if (!session->watch_count)
        describe_machine(session, json, &out);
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
    return result;
}
