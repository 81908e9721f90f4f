/* SPDX-License-Identifier: GPL-2.0-only */
/* The names of a watch's series, found by rolling up an empty row for each that it has now. */
#include "base/notice.h"
#include "run/check.h"
#include "target/cgroups.h"
#include "target/processes.h"
#include "target/series.h"

struct rehearsal {
    const struct pl_watch_spec *spec;
    struct pl_series series;
    struct pl_batch *batch;
    struct pl_forecast *forecast;
    bool failed;
};

static void add_row(struct rehearsal *rehearsal, struct pl_identity *who)
{
    struct pl_row *row = pl_batch_row(rehearsal->batch, who);

    if (row)
        row->flags |= PL_RAN;
    rehearsal->failed |= !row;
}

static void add_name(struct rehearsal *rehearsal, const char *name)
{
    add_row(rehearsal, pl_series_named(&rehearsal->series, name));
}

/* A name with no pattern in it will be a series as soon as it runs. */
static void add_plain_names(struct rehearsal *rehearsal, const struct pl_strings *globs)
{
    for (size_t i = 0; i < globs->count; i++) {
        if (!strpbrk(globs->items[i], "*?[\\"))
            add_name(rehearsal, globs->items[i]);
    }
}

static void add_cpus(struct rehearsal *rehearsal)
{
    struct pl_ids cpus = {0};
    struct pl_error ignored;

    pl_plan_cpus(rehearsal->spec, &cpus, &ignored);
    for (size_t i = 0; i < cpus.count; i++)
        add_row(rehearsal, pl_series_cpu(&rehearsal->series, (int)cpus.items[i]));
    pl_ids_clear(&cpus);
}

static void add_cgroups(struct rehearsal *rehearsal)
{
    struct pl_cgroups *cgroups = NULL;
    const struct pl_cgroup *cgroup;
    struct pl_error ignored;

    if (!pl_cgroups_new(&rehearsal->spec->target.cgroups, &cgroups, &ignored)) {
        PL_MAP_EACH(cgroup, pl_cgroups_all(cgroups)) {
            if (cgroup->matched)
                add_name(rehearsal, cgroup->path);
        }
    }
    pl_cgroups_free(cgroups);
}

static void add_processes(struct rehearsal *rehearsal)
{
    const struct pl_target_spec *target = &rehearsal->spec->target;
    struct pl_processes_config config = {.target = target};
    struct pl_processes *processes = NULL;
    struct pl_cgroups *cgroups = NULL;
    const struct pl_process *process;
    struct pl_error ignored;

    for (size_t i = 0; i < target->process_count; i++)
        add_plain_names(rehearsal, &target->processes[i].names);
    if (target->command.count) {
        const char *slash = strrchr(target->command.items[0], '/');

        add_name(rehearsal, slash ? slash + 1 : target->command.items[0]);
    } else if ((!target->cgroups.count || !pl_cgroups_new(&target->cgroups, &cgroups, &ignored)) &&
               !pl_processes_new(&config, NULL, &processes, &ignored)) {
        PL_MAP_EACH(process, pl_processes_all(processes)) {
            if (process->matched && (!cgroups || pl_cgroups_hold(cgroups, process->facts.pid)))
                add_name(rehearsal, process->facts.name);
        }
    }
    pl_processes_free(processes);
    pl_cgroups_free(cgroups);
}

static void add_rows(struct rehearsal *rehearsal)
{
    enum pl_per per = rehearsal->spec->per;

    if (rehearsal->forecast->is_regions) /* only the program knows their names */
        add_name(rehearsal, "SUBJECT");
    else if (per == PL_PER_TOTAL)
        add_row(rehearsal, rehearsal->series.special[PL_KEY_TOTAL]);
    else if (per == PL_PER_CPU)
        add_cpus(rehearsal);
    else if (per == PL_PER_CGROUP)
        add_cgroups(rehearsal);
    else
        add_processes(rehearsal);
    if (per != PL_PER_TOTAL && per != PL_PER_CPU && pl_target_is_system(&rehearsal->spec->target))
        add_row(rehearsal, rehearsal->series.special[PL_KEY_IDLE]);
    if (!rehearsal->batch->count)
        add_name(rehearsal, "SUBJECT");
}

static void note_value(void *context, const struct pmulua_value *value)
{
    struct rehearsal *rehearsal = context;
    struct pl_strings *instances = &rehearsal->forecast->instances;
    struct pl_buf name = {0};

    if (!instances->count || strcmp(instances->items[instances->count - 1], value->instance))
        rehearsal->failed |= pl_strings_add(instances, value->instance) != 0;
    if (instances->count != 1)
        return;
    pl_buf_printf(&name, "%s-%s", value->is_total ? "derive" : "gauge", value->name);
    rehearsal->failed |=
        !pl_buf_text(&name) || pl_strings_add(&rehearsal->forecast->names, name.data);
    pl_buf_free(&name);
}

static void add_graphite_roots(struct rehearsal *rehearsal, const struct pl_watch *watch)
{
    for (size_t i = 0; i < watch->feed_count; i++) {
        struct pl_output output = watch->feeds[i].output;
        struct pl_error ignored;

        if (output.format != &pl_graphite_format)
            continue;
        rehearsal->failed |= output.format->begin(&output, &ignored) ||
                             !pl_buf_text(&output.root) ||
                             pl_strings_add(&rehearsal->forecast->graphite_roots, output.root.data);
        pl_buf_free(&output.root);
    }
}

/* A check must not run the script's metrics. */
static double call_nothing(void *script, int function, struct pl_view *view, size_t column)
{
    (void)script;
    (void)function;
    (void)view;
    (void)column;
    return 0;
}

int pl_check_foresee_series(struct pl_watch *watch, struct pl_forecast *forecast)
{
    struct rehearsal rehearsal = {&watch->spec, .forecast = forecast};
    struct pl_schema schema = watch->schema;
    struct pl_rollup *rollup = NULL;
    struct pl_error ignored;

    schema.call = call_nothing;
    int result = pl_rollup_new(&schema, watch->spec.max_series, &rollup, &ignored);
    if (result) /* its columns make no series names, which only matters where they are needed */
        return result == -ENOMEM ? result : 0;
    rehearsal.batch = pl_batch_new(schema.readings);
    rehearsal.failed = pl_series_init(&rehearsal.series, &watch->spec, NULL) || !rehearsal.batch;
    if (!rehearsal.failed) {
        rehearsal.batch->end_ns = schema.every_ns;
        add_rows(&rehearsal);
        pl_rollup_add(rollup, rehearsal.batch);
        pl_rollup_seal(rollup, note_value, &rehearsal);
        add_graphite_roots(&rehearsal, watch);
    }
    pl_rollup_free(rollup);
    pl_batch_free(rehearsal.batch);
    pl_series_clear(&rehearsal.series);
    return rehearsal.failed ? -ENOMEM : 0;
}
