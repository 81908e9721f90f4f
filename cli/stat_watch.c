/* SPDX-License-Identifier: GPL-2.0-only */
/* From the options of `pmulua stat` to a watch: its target, its pace and its output. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "stat.h"

enum {
    MOST_TASKS = 1000000,
    SHORTEST_TIMEOUT_MS = 10
};

static bool has_tasks(const struct stat_options *options)
{
    return options->pids || options->tids || options->globs.count;
}

static bool has_cpus(const struct stat_options *options)
{
    return options->all_cpus || options->cpus;
}

static bool splits_cpus(const struct stat_options *options)
{
    return options->split >= SPLIT_CPU && options->split <= SPLIT_NODE;
}

/* As in perf, ids win over CPUs, with these very lines. */
static void settle_target(struct stat_options *options)
{
    if (options->pids)
        options->tids = NULL;
    if ((options->pids || options->tids) && has_cpus(options)) {
        fprintf(stderr, "PID/TID switch overriding %s\n", options->cpus ? "CPU" : "SYSTEM");
        options->cpus = NULL;
        options->all_cpus = false;
    }
    if (options->globs.count)
        options->all_cpus = false;
    else if (!has_tasks(options) && !has_cpus(options) && !options->command)
        options->all_cpus = true;
}

static const char *find_target_conflict(const struct stat_options *options)
{
    bool by_task = options->split >= SPLIT_THREAD;

    if (options->globs.count && (options->pids || options->tids))
        return "--process does not go with -p or -t; choose one";
    if (options->split == SPLIT_THREAD && !has_tasks(options) &&
        (!options->all_cpus || options->cpus))
        return "--per-thread needs -p, -t, -a or --process; for a command there is --per-process";
    if ((splits_cpus(options) && !has_cpus(options) && !options->globs.count) ||
        (options->has_cgroups && (!has_cpus(options) || options->globs.count)))
        return "-A, -G, --per-core, --per-die, --per-socket and --per-node count whole CPUs; add "
               "-a "
               "or -C";
    if (by_task && (options->has_cgroups || options->emon))
        return "--per-thread and --per-process do not go with -G or --emon; leave one out";
    if (options->tids && (options->emon || options->split == SPLIT_PROCESS))
        return "-t does not go with --emon or --per-process; use -p";
    /* Those need the engine that samples context switches, which cannot be cut at an instant. */
    if (options->control && (has_tasks(options) || !has_cpus(options)) &&
        (options->emon || options->cpus || splits_cpus(options)))
        return "--control cannot switch a process's counts on each CPU; count the CPUs with -a";
    if (options->control && options->cpus && by_task)
        return "--control does not go with -C and --per-process together; leave one out";
    return NULL;
}

static const char *find_conflict(const struct stat_options *options)
{
    if (options->output && options->log_fd)
        return "-o and --log-fd are both given; choose one";
    if (options->output && !options->output[0])
        return "-o needs a file's name";
    if (options->record && (!options->record[0] || !strcmp(options->record, "-")))
        return "--record needs a file's name";
    if (options->record && options->has_cgroups)
        return "--record does not go with -G; record a script's watch with per = \"cgroup\"";
    if (options->log_fd && fcntl(options->log_fd, F_GETFD) < 0)
        return "--log-fd: that descriptor is not open; open it, as with 3>FILE";
    if (options->interval_count && !options->interval_ns)
        return "--interval-count needs -I";
    if (options->timeout_ms && options->interval_ns)
        return "--timeout does not go with -I; use --interval-count";
    if (options->timeout_ms && options->timeout_ms < SHORTEST_TIMEOUT_MS)
        return "--timeout takes 10 milliseconds or more";
    if (options->emon && (options->json || options->separator))
        return "--emon is a form of its own; leave out -x and -j";
    return find_target_conflict(options);
}

static int add_ids(struct pl_ids *ids, const char *option, const char *text, struct pl_error *error)
{
    int result = pl_parse_pids(text, ids, error);

    if (result)
        pl_error_prefix(error, "%s: ", option);
    return result;
}

static int add_filter(struct pl_target_spec *target, const char *glob)
{
    struct pl_process_spec *filter = PL_PUSH(target->processes, target->process_count);

    if (!filter)
        return -ENOMEM;
    if (glob)
        return pl_strings_add(&filter->names, glob);
    filter->pids = target->pids;
    filter->children = true;
    target->pids = (struct pl_ids){0};
    return 0;
}

/* Without privilege, or to be switched exactly, the machine's tasks are counted one by one. */
static bool takes_each_task(const struct stat_options *options)
{
    return options->all_cpus && !options->cpus && options->split >= SPLIT_THREAD &&
           (options->control || pl_probe_access() != PL_ACCESS_CPUS);
}

static int set_target(const struct stat_options *options, struct pl_target_spec *target,
                      struct pl_error *error)
{
    int result = 0;

    if (options->cpus && (result = pl_parse_cpus(options->cpus, &target->cpus, error)))
        pl_error_prefix(error, "-C: ");
    if (options->pids)
        result = add_ids(&target->pids, "-p", options->pids, error);
    if (options->tids)
        result = add_ids(&target->tids, "-t", options->tids, error);
    if (result)
        return result;
    if (options->pids && options->emon)
        result = add_filter(target, NULL);
    for (size_t i = 0; !result && i < options->globs.count; i++)
        result = add_filter(target, options->globs.items[i]);
    if (!result && takes_each_task(options))
        result = add_filter(target, "*");
    for (char **word = options->command;
         !result && !has_tasks(options) && !has_cpus(options) && *word; word++)
        result = pl_strings_add(&target->command, *word);
    return result ? pl_no_memory(error) : 0;
}

static void set_rows(const struct stat_options *options, struct pl_watch_spec *spec)
{
    const struct pl_target_spec *target = &spec->target;

    spec->per = options->split == SPLIT_THREAD    ? PL_PER_THREAD
                : options->split == SPLIT_PROCESS ? PL_PER_PROCESS
                                                  : PL_PER_TOTAL;
    if (splits_cpus(options) || options->emon || options->has_cgroups)
        spec->per = PL_PER_CPU;
    if (target->pids.count || target->tids.count || (options->control && !pl_plan_needs_cpus(spec)))
        spec->engine = PL_ENGINE_TASK;
    bool of_machine = pl_target_is_system(target) && options->split < SPLIT_THREAD;
    spec->unsampled = spec->engine == PL_ENGINE_TASK || of_machine ||
                      (target->command.count && spec->per == PL_PER_TOTAL);
    spec->zeros = options->split >= SPLIT_THREAD && has_tasks(options);
    spec->max_series = MOST_TASKS;
    spec->every_ns = options->interval_ns ? options->interval_ns : PL_SECOND;
    spec->pace = (struct pl_pace_spec){.given = true,
                                       .whole = !options->interval_ns,
                                       .delayed = options->delay_ms > 0,
                                       .paused = options->delay_ms < 0,
                                       .outlasts = options->command != NULL,
                                       .intervals = (unsigned)options->interval_count};
}

/* NULL for a command, which the output names by itself. */
static int set_title(const struct stat_options *options, char **title)
{
    struct pl_buf text = {0};

    if (options->pids || options->tids)
        pl_buf_printf(&text, "%s id '%s'", options->pids ? "process" : "thread",
                      options->pids ? options->pids : options->tids);
    for (size_t i = 0; i < options->globs.count; i++)
        pl_buf_printf(&text, "%s'%s'", i ? ", " : "process ", options->globs.items[i]);
    if (options->all_cpus)
        pl_buf_str(&text, "'system wide'");
    else if (options->cpus && !options->globs.count)
        pl_buf_printf(&text, "'CPU(s) %s'", options->cpus);
    bool whole = !text.failed && (!text.size || pl_buf_text(&text));
    *title = text.data;
    return whole ? 0 : -ENOMEM;
}

static int add_output(const struct stat_options *options, const struct pl_stat_outcome *outcome,
                      struct pl_output_specs *outputs)
{
    struct pl_output_spec *output = PL_PUSH(outputs->items, outputs->count);
    bool to_file = options->output && strcmp(options->output, "-");

    if (!output)
        return -ENOMEM;
    outputs->given = true;
    output->kind = "perf_stat";
    output->path = strdup(to_file ? options->output : PL_STDERR);
    output->sink = (struct pl_sink_spec){options->append, .fd = (unsigned)options->log_fd};
    output->stat = (struct pl_stat_spec){
        .form = options->emon        ? PL_STAT_EMON
                : options->json      ? PL_STAT_JSON
                : options->separator ? PL_STAT_CSV
                                     : PL_STAT_TEXT,
        .level = splits_cpus(options) ? (enum pl_stat_level)(options->split - SPLIT_CPU)
                 : options->emon      ? PL_STAT_CPU
                                      : PL_STAT_ALL,
        .separator = strdup(options->separator ? options->separator : ""),
        .summary = options->summary,
        .no_intervals = !options->interval_ns,
        .no_merge = options->no_merge,
        .no_summary_field = options->no_csv_summary,
        .outcome = outcome};
    return output->path && output->stat.separator ? set_title(options, &output->stat.title)
                                                  : -ENOMEM;
}

static int add_recording(const struct stat_options *options, struct pl_output_specs *outputs)
{
    struct pl_output_spec *output = PL_PUSH(outputs->items, outputs->count);

    if (!output)
        return -ENOMEM;
    output->kind = "record";
    output->sink.append = options->append;
    return (output->path = strdup(options->record)) ? 0 : -ENOMEM;
}

/* Events that belong to no task are counted on the whole machine, and the command times them. */
static void widen_for_uncore(struct pl_watch *watch)
{
    bool any = false;

    for (size_t i = 0; i < watch->events.count; i++) {
        const struct pl_event *event = &watch->events.items[i];
        bool is_placeholder = pl_event_is_dummy(event);

        if (event->class != PL_EVENT_UNCORE && !is_placeholder)
            return;
        any |= !is_placeholder;
    }
    if (any && watch->spec.per != PL_PER_PROCESS && watch->spec.target.command.count) {
        pl_strings_clear(&watch->spec.target.command);
        watch->spec.engine = PL_ENGINE_AUTO;
    }
}

static int refuse_misfits(const struct pl_watch *watch, struct pl_error *error)
{
    const struct pl_event_list *events = &watch->events;

    for (size_t i = 0; i < events->count; i++) {
        const char *name = events->items[i].name;

        if (watch->spec.per == PL_PER_PROCESS &&
            (!strcmp(name, "user_time") || !strcmp(name, "system_time")))
            return pl_fail(error, EINVAL,
                           "%s is known only for the command as a whole; with --per-process, count "
                           "task-clock",
                           name);
        if (events->items[i].class == PL_EVENT_READING)
            return pl_fail(error, EINVAL,
                           "\"%s\" is read from /proc, and stat takes only counters; watch it from "
                           "a script, with output = pmu.perf_stat",
                           name);
    }
    return 0;
}

static int declare(struct pmulua_session *session, const struct stat_options *options,
                   const struct pl_stat_outcome *outcome, struct pl_watch **watch)
{
    struct pl_watch_spec spec = {.name = strdup("stat")};
    int result = spec.name && !add_output(options, outcome, &spec.outputs)
                     ? set_target(options, &spec.target, &session->error)
                     : pl_no_memory(&session->error);

    set_rows(options, &spec);
    if (!result && options->record && add_recording(options, &spec.outputs))
        result = pl_no_memory(&session->error);
    if (!result && options->command)
        result = pmulua_session_set_command(session, options->command);
    if (!result)
        result = stat_add_events(session, options, &spec);
    if (!result)
        result = pl_declare_spec(session, &spec, "pmulua stat", watch);
    if (!result)
        result = refuse_misfits(*watch, &session->error);
    if (!result)
        widen_for_uncore(*watch);
    pl_watch_spec_clear(&spec);
    return result;
}

int stat_declare(struct pmulua_session *session, struct stat_options *options,
                 const struct pl_stat_outcome *outcome, struct pl_watch **watch)
{
    settle_target(options);
    const char *conflict = find_conflict(options);
    int result = conflict ? -EINVAL : declare(session, options, outcome, watch);

    if (result)
        cli_error("%s", conflict ? conflict : pmulua_session_error(session));
    return !result ? KEEP_GOING : result == -ENOMEM ? EXIT_FAILURE : EXIT_USAGE;
}
