/* SPDX-License-Identifier: GPL-2.0-only */
/* From the options of `pmulua top` to a watch, whose batches go to the model. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/thread.h"
#include "run/hosted.h"
#include "target/cgroups.h"
#include "target/procfs.h"
#include "top.h"

#define NAME "top"
#define CLOCK "task-clock"
#define USER_MODE "counting in user mode only"

enum {
    MOST_ROWS = 30000,
    MOST_WARNINGS = 50
};

/* The usual columns, the most telling first. The titles also serve where users name these. */
static const struct usual {
    const char *name, *title;
    const char *inputs; /* of a metric */
    bool is_share, on_request;
} usual[] = {
    {"ipc", "IPC", .inputs = "cycles,instructions"},
    {"cache-miss-ratio", "MISS%", "cache-references,cache-misses", .is_share = true},
    {"branch-miss-ratio", "BRMISS%", .is_share = true, .on_request = true},
    {"instructions", .title = "INSTR"},
    {"context-switches", .title = "SWITCH"},
    {"page-faults", .title = "FAULT"},
    {"major-faults", .title = "MAJOR"},
    {"cpu-migrations", .title = "MIGR"},
};

static void take_warning(void *context, enum pmulua_level level, const char *line)
{
    struct top_source *source = context;
    struct pl_strings *warnings = &source->warnings;

    if (!strncmp(line, NAME ": ", strlen(NAME ": ")))
        line += strlen(NAME ": ");
    /* The limits say that already. */
    if (level > PMULUA_WARNING || !strncmp(line, USER_MODE, strlen(USER_MODE)))
        return;
    pthread_mutex_lock(&source->lock);
    if (warnings->count == MOST_WARNINGS) {
        free(warnings->items[0]);
        memmove(warnings->items, warnings->items + 1, warnings->count-- * sizeof(char *));
    }
    source->warning_count += !pl_strings_add(warnings, line);
    pthread_mutex_unlock(&source->lock);
    pl_bell_ring(source->bell);
}

static void skip_row(void *script, const struct pl_watch *watch, struct pl_view *view)
{
    (void)script, (void)watch, (void)view;
}

/* On the rules thread, so that the model keeps up even while the terminal takes nothing. */
static void take_batch(void *script, const struct pl_watch *watch, const struct pl_batch *batch)
{
    struct top_source *source = watch->session->log.context;

    (void)script;
    pthread_mutex_lock(&source->lock);
    top_model_take(&source->model, batch);
    pthread_mutex_unlock(&source->lock);
    pl_bell_ring(source->bell);
}

static bool cgroup_exists(void *context, const struct pl_identity *who)
{
    const struct top_source *source = context;

    return !who->name[1] || !faccessat(source->cgroup_root, who->name + 1, F_OK, 0) ||
           errno != ENOENT;
}

static int add_limit(struct top_source *source, const char *limit, const char *reason)
{
    struct pl_error both;

    pl_error_set(&both, "%s: %s", limit, reason);
    if (pl_strings_add(&source->limits, limit) || pl_strings_add(&source->reasons, both.text))
        return pl_no_memory(&source->session->error);
    return 0;
}

/* Also lists the names that `text` stands for, since a metric's inputs are no columns. */
static int add_events(struct pmulua_session *session, struct pl_watch_spec *spec, const char *text,
                      struct pl_strings *names)
{
    struct pl_event_list list = {0};
    int result = pl_event_parse(&list, text, &session->names, &session->error);

    for (size_t i = 0; !result && i < list.count; i++)
        result = pl_strings_add(names, list.items[i].name) ? pl_no_memory(&session->error) : 0;
    pl_event_list_clear(&list);
    return result ? result : pl_column_specs_add(&spec->events, text, &session->error);
}

/* Those that cannot be counted here are left out, and not shown as unknown. */
static int add_usual(struct top_source *source, struct pl_watch_spec *spec,
                     struct pl_strings *names)
{
    struct pmulua_session *session = source->session;
    bool has_pmu = true, countable;
    struct pl_error why;
    int result = 0;

    for (size_t i = 0; !result && i < PL_COUNT(usual); i++) {
        const struct usual *column = &usual[i];

        if (column->on_request || (column->inputs && !has_pmu))
            continue;
        pl_check_event(session, column->inputs ? column->inputs : column->name, &countable, &why);
        if (countable && column->inputs) {
            result = pl_column_specs_add(&spec->metrics, column->name, &session->error);
        } else if (countable) {
            result = add_events(session, spec, column->name, names);
        } else if (column->inputs) {
            has_pmu = i > 0;
            result = add_limit(
                source, has_pmu ? "no cache counters" : "software events only (no PMU)", why.text);
        }
    }
    return result;
}

static int add_columns(struct top_source *source, const struct top_options *options,
                       struct pl_watch_spec *spec, struct pl_strings *names)
{
    struct pmulua_session *session = source->session;
    int result = pl_column_specs_add(&spec->events, CLOCK, &session->error);

    for (size_t i = 0; !result && i < options->event_files.count; i++)
        result = pmulua_session_load_events(session, options->event_files.items[i]);
    for (size_t i = 0; !result && i < options->events.count; i++)
        result = add_events(session, spec, options->events.items[i], names);
    for (size_t i = 0; !result && i < options->metrics.count; i++)
        result = pl_column_specs_add(&spec->metrics, options->metrics.items[i], &session->error);
    if (!result && !options->events.count && !options->metrics.count)
        result = add_usual(source, spec, names);
    return result;
}

static int add_filter(struct pl_target_spec *target, const char *user, const struct pl_ids *pids,
                      struct pl_error *error)
{
    struct pl_value key = {PL_STRING, .key = (char *)"user", .string = (char *)user};
    struct pl_value table = {PL_TABLE, .items = &key, .count = 1};
    int result = user ? pl_set_processes(target, &table, error) : 0;

    if (!user && !PL_PUSH(target->processes, target->process_count))
        return pl_no_memory(error);
    for (size_t i = 0; !result && i < pids->count; i++)
        result = pl_ids_add(&target->processes[0].pids, pids->items[i]) ? pl_no_memory(error) : 0;
    return result;
}

static int set_target(struct top_source *source, const struct top_options *options,
                      struct pl_target_spec *target)
{
    enum pl_access access = pl_probe_access();
    const char *user = options->user;
    struct pl_error why;
    char uid[16];
    int result = 0;

    if (access < PL_ACCESS_CPUS) {
        snprintf(uid, sizeof(uid), "%u", geteuid());
        user = user || options->pids.count ? user : uid;
        pl_probe_explain_access(PL_ACCESS_CPUS, &why);
        result = add_limit(source,
                           access < PL_ACCESS_KERNEL ? "your own processes, in user mode"
                                                     : "your own processes",
                           why.text);
    }
    source->whole_system = !user && !options->pids.count;
    if (result || source->whole_system)
        return result;
    return add_filter(target, user, &options->pids, &source->session->error);
}

static struct top_column describe(const struct pl_schema *schema, size_t index)
{
    const struct pl_column *own = &schema->columns[index];
    struct top_column column = {own->is_level ? TOP_LEVEL : TOP_COUNT, index, own->name, own->name};

    if (index >= schema->events)
        column.kind = TOP_METRIC;
    for (size_t i = 0; i < PL_COUNT(usual); i++) {
        if (strcmp(usual[i].name, own->name))
            continue;
        column.title = usual[i].title;
        column.kind = usual[i].is_share ? TOP_SHARE : column.kind;
    }
    return column;
}

/* CPU%, the metrics, and then the events that were named. */
static int choose_columns(struct top_model *model, const struct pl_schema *schema,
                          const struct pl_strings *names, struct pl_error *error)
{
    model->schema = schema;
    model->columns[model->column_count++] = (struct top_column){TOP_CPU, 0, CLOCK, "CPU%"};
    for (size_t n = 0; n < schema->count; n++) {
        size_t i = (n + schema->events) % schema->count;

        if (i == 0 || (i < schema->events && !pl_strings_has(names, schema->columns[i].name)))
            continue;
        if (model->column_count == TOP_MOST_COLUMNS)
            return pl_fail(error, E2BIG,
                           "top shows at most %d events and metrics; name fewer, or use \"pmulua "
                           "stat --per-process\"",
                           TOP_MOST_COLUMNS - 1);
        model->columns[model->column_count++] = describe(schema, i);
    }
    return 0;
}

static int declare(struct top_source *source, const struct top_options *options)
{
    /* It stands where a script's on_interval would. */
    static const struct pl_script_ops listener = {.row = skip_row, .interval = take_batch};
    struct pmulua_session *session = source->session;
    struct pl_watch_spec spec = {.name = strdup(NAME),
                                 .per = options->per,
                                 .every_ns = options->every_ns,
                                 /* The library would go on listing cgroups that are no more. */
                                 .zeros = options->per != PL_PER_CGROUP,
                                 .max_series = MOST_ROWS,
                                 .on_interval = 1};
    struct pl_strings names = {0};
    struct pl_watch *watch = NULL;

    pl_hosted_begin(session);
    session->script_ops = &listener;
    pmulua_session_on_log(session, take_warning, source);
    int result =
        spec.name ? set_target(source, options, &spec.target) : pl_no_memory(&session->error);
    if (!result)
        result = add_columns(source, options, &spec, &names);
    if (!result)
        result = pl_declare_spec(session, &spec, "pmulua top", &watch);
    if (!result)
        result = choose_columns(&source->model, &watch->schema, &names, &session->error);
    pl_watch_spec_clear(&spec);
    pl_strings_clear(&names);
    return result;
}

int top_source_declare(const struct top_options *options, int bell, struct top_source **out,
                       struct pl_error *error)
{
    struct top_source *source = *out = calloc(1, sizeof(*source));

    if (!source)
        return pl_no_memory(error);
    source->bell = bell;
    source->cgroup_root = -1;
    pthread_mutex_init(&source->lock, NULL);
    source->session = pmulua_session_new(PMULUA_HOST_COMMAND);
    if (!source->session)
        return pl_no_memory(error);
    int result = declare(source, options);
    if (result)
        *error = source->session->error;
    return result;
}

bool top_source_prune(struct pl_ids *pids)
{
    struct pl_proc_stat stat;

    for (size_t i = pids->count; i-- > 0;) {
        if (!pl_proc_stat((int)pids->items[i], 0, &stat) && (!stat.exiting || stat.threads > 1))
            continue;
        /* An empty list would mean every process. */
        if (pids->count == 1)
            return false;
        pl_ids_remove(pids, pids->items[i]);
    }
    return true;
}

int top_source_allows(enum pl_per per, struct pl_error *error)
{
    enum pl_access needed = per == PL_PER_CGROUP ? PL_ACCESS_CPUS : PL_ACCESS_USER;

    if (pl_probe_access() >= needed)
        return 0;
    pl_probe_explain_access(needed, error);
    pl_error_prefix(error, "cannot count %s: ", per == PL_PER_CGROUP ? "cgroups" : "anything");
    return -EACCES;
}

int top_source_start(struct top_source *source, struct pl_error *error)
{
    enum pl_per per = source->model.schema->per;
    int result = top_source_allows(per, error);

    if (result)
        return result;
    if (per == PL_PER_CGROUP) {
        source->cgroup_root = pl_cgroup_open("/", error);
        if (source->cgroup_root < 0)
            return source->cgroup_root;
        source->model.exists = cgroup_exists;
        source->model.context = source;
    }
    result = pmulua_session_start(source->session);
    if (result)
        *error = source->session->error;
    return result;
}

int top_source_end_fd(const struct top_source *source)
{
    return source->session->done_bell;
}

void top_source_free(struct top_source *source)
{
    if (!source)
        return;
    pmulua_session_free(source->session);
    top_model_clear(&source->model);
    pl_strings_clear(&source->limits);
    pl_strings_clear(&source->reasons);
    pl_strings_clear(&source->warnings);
    pl_close(&source->cgroup_root);
    pthread_mutex_destroy(&source->lock);
    free(source);
}
