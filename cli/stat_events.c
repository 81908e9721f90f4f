/* SPDX-License-Identifier: GPL-2.0-only */
/* Which events `pmulua stat` counts: those of -e and -M, perf's defaults, and their cgroups. */
#include <stdlib.h>

#include "base/file.h"
#include "stat.h"

static const char *const details[] = {
    "L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
    "L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,iTLB-load-misses",
    "L1-dcache-prefetches,L1-dcache-prefetch-misses",
};

static bool cpu_has(const char *event)
{
    char text[8];

    return pl_file_read(text, sizeof(text), "%s/bus/event_source/devices/cpu/events/%s", pl_sysfs(),
                        event) > 0;
}

static int add_defaults(struct pl_watch_spec *spec, bool of_cpus, struct pl_error *error)
{
    const char *const texts[] = {
        of_cpus ? "cpu-clock" : "task-clock",
        "context-switches,cpu-migrations,page-faults,cycles",
        cpu_has("stalled-cycles-frontend") ? "stalled-cycles-frontend" : NULL,
        cpu_has("stalled-cycles-backend") ? "stalled-cycles-backend" : NULL,
        "instructions,branches,branch-misses",
        cpu_has("slots") && cpu_has("topdown-retiring")
            ? "{slots,topdown-retiring,topdown-bad-spec,topdown-fe-bound,topdown-be-bound}"
            : NULL,
    };
    int result = 0;

    for (size_t i = 0; !result && i < PL_COUNT(texts); i++)
        result = texts[i] ? pl_column_specs_add(&spec->events, texts[i], error) : 0;
    return result;
}

/* They hold a place among the events, as in perf, and the output fills in their values. */
static int define_placeholders(struct pmulua_session *session)
{
    static const char *const names[] = {"duration_time", "user_time", "system_time",
                                        PL_STAT_FILLER};
    int result = 0;

    for (size_t i = 0; !result && i < PL_COUNT(names); i++)
        result = pl_event_define(&session->names, names[i], "dummy", &session->error);
    return result;
}

static int add_names(struct pmulua_session *session, const char *text, struct pl_stat_spec *stat)
{
    struct pl_event_list list = {0};
    int result = pl_event_parse(&list, text, &session->names, &session->error);

    for (size_t i = 0; !result && i < list.count; i += pl_event_parts(&list, i)) {
        if (pl_strings_add(&stat->events, list.items[i].name))
            result = pl_no_memory(&session->error);
    }
    pl_event_list_clear(&list);
    return result;
}

static int add_cgroups(const char *text, struct pl_stat_spec *stat, bool has_metrics,
                       struct pl_error *error)
{
    char *copy = strdup(text), *rest = copy;
    int result = copy ? 0 : pl_no_memory(error);

    for (const char *name; !result && (name = strsep(&rest, ","));) {
        if (stat->cgroups.count >= stat->events.count + has_metrics)
            result = pl_fail(error, EINVAL,
                             "-G: \"%.100s\" has no event; the nth cgroup goes with the nth event "
                             "of the -e options before it",
                             name);
        else if (pl_strings_add(&stat->cgroups, name))
            result = pl_no_memory(error);
    }
    free(copy);
    return result;
}

/* A lone cgroup takes all the events before it, and the metrics. Any others count everything. */
static int pair_cgroups(struct pmulua_session *session, const struct stat_options *options,
                        struct pl_watch_spec *spec)
{
    struct pl_stat_spec *stat = &spec->outputs.items[0].stat;
    struct pl_strings *cgroups = &stat->cgroups, *counted = &spec->target.counted_cgroups;
    size_t covered = 0;
    int result = 0;

    for (size_t i = 0; !result && i < options->steps.count; i++) {
        const char *step = options->steps.items[i];

        if (step[0] == 'e')
            result = add_names(session, step + 1, stat);
        else if (!(result = add_cgroups(step + 1, stat, options->metrics.count, &session->error)))
            covered = cgroups->count == 1 ? stat->events.count : 0;
    }
    if (result)
        return result;
    bool lone = cgroups->count == 1, has_rest = options->metrics.count || options->detail;
    while (!result && cgroups->count < stat->events.count + has_rest) {
        bool takes = cgroups->count < covered ||
                     (cgroups->count == stat->events.count && options->metrics.count);

        result = pl_strings_add(cgroups, lone && takes ? cgroups->items[0] : "");
    }
    for (size_t i = 0; !result && i < cgroups->count; i++)
        result = pl_strings_has(counted, cgroups->items[i])
                     ? 0
                     : pl_strings_add(counted, cgroups->items[i]);
    return result ? pl_no_memory(&session->error) : 0;
}

int stat_add_events(struct pmulua_session *session, const struct stat_options *options,
                    struct pl_watch_spec *spec)
{
    struct pl_error *error = &session->error;
    int result = define_placeholders(session);

    for (size_t i = 0; !result && i < options->event_files.count; i++)
        result = pmulua_session_load_events(session, options->event_files.items[i]);
    for (size_t i = 0; !result && i < options->steps.count; i++) {
        if (options->steps.items[i][0] == 'e')
            result = pl_column_specs_add(&spec->events, options->steps.items[i] + 1, error);
    }
    if (!result && !spec->events.count && !options->metrics.count)
        result = add_defaults(spec, options->all_cpus || options->cpus, error);
    for (size_t i = 0; !result && i < PL_COUNT(details) && (int)i < options->detail; i++)
        result = pl_column_specs_add(&spec->events, details[i], error);
    for (size_t i = 0; !result && i < options->metrics.count; i++)
        result = pl_column_specs_add(&spec->metrics, options->metrics.items[i], error);
    if (!result)
        result = pl_column_specs_add(&spec->events, PL_STAT_FILLER, error);
    /* Every cgroup counts every event, so one that is written for each must not be repeated. */
    spec->verbatim = session->names.plain_members = !options->has_cgroups;
    return result || !options->has_cgroups ? result : pair_cgroups(session, options, spec);
}

int stat_check_events(const struct pl_watch *watch)
{
    const struct pl_schema *schema = &watch->schema;

    for (size_t i = 0; i < watch->events.count; i++) {
        const struct pl_event *event = &watch->events.items[i];
        const char *problem = watch->plan.columns[i].problem;
        bool needs_kernel = watch->plan.access == PL_ACCESS_USER && event->levels_given &&
                            !event->attr.exclude_kernel;
        bool needs_tracefs = event->unavailable && event->class == PL_EVENT_SOFTWARE;

        if (problem && (needs_kernel || needs_tracefs))
            return pl_fail(&watch->session->error, EACCES, "cannot count \"%s\": %s", event->name,
                           problem);
    }
    if (schema->events == 1 && schema->count > 1 && schema->columns[1].problem)
        return pl_fail(&watch->session->error, ENODEV, "cannot compute \"%s\": %s",
                       schema->columns[1].name, schema->columns[1].problem);
    return 0;
}
