/* SPDX-License-Identifier: GPL-2.0-only */
#include "source/plan.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/view.h"
#include "source/packing.h"

enum {
    CHEAP_READS_A_SECOND = 1000,
    ELSEWHERE = -2
};

const char *pl_plan_needs_cpus(const struct pl_watch_spec *spec)
{
    if (spec->target.cgroups.count)
        return "cgroup";
    if (spec->target.cpus.count)
        return "cpus";
    if (spec->per == PL_PER_CPU)
        return "per = \"cpu\"";
    if (spec->per == PL_PER_CGROUP)
        return "per = \"cgroup\"";
    return pl_target_is_system(&spec->target) ? "the whole system" : NULL;
}

enum pl_method pl_plan_choose(const struct pl_watch_spec *spec, bool privileged,
                              const char **reason)
{
    const struct pl_target_spec *target = &spec->target;
    size_t pids = pl_target_pid_count(target);
    bool task = true;

    if (spec->engine != PL_ENGINE_AUTO) {
        task = spec->engine == PL_ENGINE_TASK;
        *reason = "the script asks for it";
    } else if (pl_plan_needs_cpus(spec)) {
        task = false;
        *reason = "only it can count CPUs, cgroups and the whole system";
    } else if (!privileged) {
        *reason = "it needs no privilege";
    } else if (target->command.count && spec->per == PL_PER_TOTAL) {
        *reason = "the kernel adds up a command and its children";
    } else if (pids && !pl_target_has_children(target) && spec->per != PL_PER_THREAD &&
               pids * PL_SECOND <= CHEAP_READS_A_SECOND * spec->every_ns) {
        *reason = "a few known pids are cheap to read";
    } else {
        task = false;
        *reason = "it counts new processes and threads from their start, at any rate";
    }
    if (task)
        return PL_BY_TASK;
    bool anonymous = spec->per == PL_PER_TOTAL || spec->per == PL_PER_CPU;
    return anonymous && pl_target_is_system(target) ? PL_BY_CPU : PL_BY_SWITCH;
}

const char *pl_plan_engine(const struct pl_plan *plan)
{
    return plan->method == PL_BY_TASK ? "task" : plan->method == PL_BY_PROC ? "proc" : "cpu";
}

bool pl_plan_is_machine(const struct pl_watch_spec *spec)
{
    return spec->per == PL_PER_TOTAL && pl_target_is_system(&spec->target);
}

bool pl_plan_group_on(const struct pl_plan_group *group, int cpu)
{
    return cpu < 0 || !group->cpus.count || pl_ids_has(&group->cpus, (unsigned)cpu);
}

void pl_plan_fill_twins(const struct pl_plan *plan, struct pl_batch *batch)
{
    for (size_t i = 0; plan->has_twins && i < batch->events; i++) {
        for (size_t r = 0; plan->columns[i].origin == PL_FROM_TWIN && r < batch->count; r++) {
            struct pl_reading *readings = pl_batch_at(batch, r)->readings;

            readings[i] = readings[plan->columns[i].twin];
        }
    }
}

size_t pl_plan_turns(const struct pl_plan *plan, size_t group)
{
    size_t turns = 0;

    if (group == 0 || plan->groups[group].pinned)
        return 1;
    for (size_t g = 1; g < plan->group_count; g++)
        turns += plan->groups[g].pmu == plan->groups[group].pmu && !plan->groups[g].pinned;
    return turns;
}

size_t pl_plan_most_turns(const struct pl_plan *plan)
{
    size_t most = 1;

    for (size_t g = 1; g < plan->group_count; g++) {
        size_t turns = pl_plan_turns(plan, g);

        most = MAX(most, turns);
    }
    return most;
}

size_t pl_plan_group_of(const struct pl_plan *plan, size_t column)
{
    if (plan->columns[column].origin == PL_FROM_TWIN)
        column = plan->columns[column].twin;
    for (size_t g = 1; g < plan->group_count; g++) {
        for (size_t i = 0; i < plan->groups[g].count; i++) {
            if (plan->groups[g].columns[i] == column)
                return g;
        }
    }
    return 0;
}

int pl_plan_cpus(const struct pl_watch_spec *spec, struct pl_ids *cpus, struct pl_error *error)
{
    int result = pl_probe_online_cpus(cpus, error);

    for (size_t i = cpus->count; !result && spec->target.cpus.count && i-- > 0;) {
        if (!pl_ids_has(&spec->target.cpus, cpus->items[i]))
            pl_ids_remove(cpus, cpus->items[i]);
    }
    return result;
}

size_t pl_plan_cpu_descriptors(const struct pl_watch_spec *spec, const struct pl_plan *plan,
                               size_t each_cpu, size_t each_group)
{
    struct pl_ids cpus = {0};
    struct pl_error ignored;

    pl_plan_cpus(spec, &cpus, &ignored);
    size_t count = cpus.count * each_cpu;
    for (size_t i = 0; i < cpus.count; i++) {
        for (size_t g = 0; g < plan->group_count; g++) {
            if (pl_plan_group_on(&plan->groups[g], (int)cpus.items[i]))
                count += plan->groups[g].count + each_group;
        }
    }
    pl_ids_clear(&cpus);
    return count;
}

static int check_cpus(const struct pl_watch_spec *spec, struct pl_ids *cpus, struct pl_error *error)
{
    int result = pl_plan_cpus(spec, cpus, error);

    for (size_t i = 0; !result && i < spec->target.cpus.count; i++) {
        if (!pl_ids_has(cpus, spec->target.cpus.items[i]))
            return pl_fail(error, ENODEV,
                           "cpus: CPU %u is offline or does not exist; "
                           "/sys/devices/system/cpu/online lists those that can be watched",
                           spec->target.cpus.items[i]);
    }
    return result;
}

/* The CPU to try an event on: -1 for this thread, ELSEWHERE if its PMU is on none of these. */
static int probe_cpu(const struct pl_plan *plan, const struct pl_event *event,
                     const struct pl_ids *cpus)
{
    struct pl_ids own = {0};
    struct pl_error ignored;
    int cpu = ELSEWHERE;

    if (plan->method == PL_BY_TASK || plan->access < PL_ACCESS_CPUS || !cpus->count)
        return -1;
    if (event->cpus)
        pl_parse_cpus(event->cpus, &own, &ignored);
    for (size_t i = cpus->count; i-- > 0;) {
        if (!own.count || pl_ids_has(&own, cpus->items[i]))
            cpu = (int)cpus->items[i];
    }
    pl_ids_clear(&own);
    return cpu;
}

/* NULL, or why the rows of this watch cannot hold the reading. */
static const char *misfit(const struct pl_watch_spec *spec, enum pl_os_kind kind)
{
    if (spec->per == PL_PER_CPU || spec->target.cpus.count)
        return "memory, disk and network belong to no CPU; read them in a watch without cpus or "
               "per = \"cpu\"";
    if (kind >= PL_OS_NET_RX && !pl_plan_is_machine(spec))
        return "the kernel counts network bytes for interfaces, not for processes; read them in a "
               "watch with no target and per = \"total\"";
    if (spec->per == PL_PER_THREAD)
        return "readings from /proc are taken for whole processes; read them in a watch with per = "
               "\"process\"";
    return NULL;
}

static int probe_reading(struct pl_plan *plan, const struct pl_watch_spec *spec, size_t index)
{
    enum pl_os_kind kind = (enum pl_os_kind)plan->events->items[index].attr.config;
    struct pl_plan_column *column = &plan->columns[index];
    const char *problem = misfit(spec, kind);
    struct pl_error error;

    if (!problem && pl_probe_reading(kind, pl_plan_is_machine(spec), &error))
        problem = error.text;
    if (problem) {
        column->problem = strdup(problem);
        return column->problem ? 0 : -ENOMEM;
    }
    column->origin = PL_FROM_PROC;
    plan->readings |= 1U << kind;
    return 0;
}

/* With no counter to open, a watch needs no engine, and so no permission. */
static bool needs_engine(const struct pl_plan *plan)
{
    bool any_reading = false;

    for (size_t i = 0; i < plan->events->count; i++) {
        if (plan->events->items[i].class == PL_EVENT_READING)
            any_reading = true;
        else if (plan->columns[i].origin != PL_FROM_NOWHERE)
            return true;
    }
    return !any_reading;
}

static int probe_column(struct pl_plan *plan, size_t index, const struct pl_ids *cpus)
{
    struct pl_event *event = &plan->events->items[index];
    struct pl_plan_column *column = &plan->columns[index];
    struct pl_group *probe = NULL;
    struct pl_error problem;
    int cpu = probe_cpu(plan, event, cpus), result = -EINVAL;

    if (event->class == PL_EVENT_UNCORE && plan->method != PL_BY_CPU && !event->unavailable)
        pl_error_set(&problem, "its PMU counts for a whole socket, not for a task; watch it with "
                               "no target and per = \"total\" or \"cpu\"");
    else if (cpu == ELSEWHERE)
        pl_error_set(&problem, "its PMU is on CPUs %.200s; add one to cpus", event->cpus);
    else
        result = pl_probe_event(event, plan->access, cpu, &probe, &problem);
    if (result) {
        column->problem = strdup(problem.text);
        return column->problem ? 0 : -ENOMEM;
    }
    struct pl_group **anchor = event->attr.type == PERF_TYPE_TRACEPOINT
                                   ? PL_PUSH(plan->anchors, plan->anchor_count)
                                   : NULL;
    if (anchor)
        *anchor = probe;
    else
        pl_group_close(probe);

    bool is_switch = event->attr.type == PERF_TYPE_SOFTWARE &&
                     event->attr.config == PERF_COUNT_SW_CONTEXT_SWITCHES;
    if (event->class == PL_EVENT_CLOCK)
        column->origin = PL_FROM_CLOCK;
    else
        column->origin =
            is_switch && plan->method == PL_BY_SWITCH ? PL_FROM_SWITCHES : PL_FROM_GROUP;
    column->user_only = event->attr.exclude_kernel && !event->levels_given;
    return 0;
}

/* A sum that lacks a part would be too low, so the parts of an event stand or fall together. */
static int settle_parts(struct pl_plan *plan, size_t first, const struct pl_ids *cpus)
{
    const struct pl_event *events = plan->events->items;
    size_t end = first + pl_event_parts(plan->events, first), bad = end, counted = end;
    struct pl_error why;

    for (size_t i = end; i-- > first;) {
        if (!plan->columns[i].problem)
            counted = i;
        else if (probe_cpu(plan, &events[i], cpus) != ELSEWHERE)
            bad = i;
    }
    if (counted == end)
        return 0;
    if (bad < end)
        pl_error_set(&why, "%.100s: %.600s; or count its parts alone, such as \"%.100s\"",
                     events[bad].part, plan->columns[bad].problem, events[counted].part);
    for (size_t i = first; i < end; i++) {
        free(plan->columns[i].problem);
        plan->columns[i].problem = NULL;
        if (bad == end)
            continue;
        plan->columns[i] = (struct pl_plan_column){.problem = strdup(why.text)};
        if (!plan->columns[i].problem)
            return -ENOMEM;
    }
    return 0;
}

static int probe_columns(struct pl_plan *plan, const struct pl_watch_spec *spec,
                         const struct pl_ids *cpus)
{
    const struct pl_event_list *events = plan->events;
    int result = 0;

    for (size_t i = 0; !result && i < events->count; i++)
        result = events->items[i].class == PL_EVENT_READING ? probe_reading(plan, spec, i)
                                                            : probe_column(plan, i, cpus);
    for (size_t i = 0; !result && i < events->count; i += pl_event_parts(events, i))
        result = settle_parts(plan, i, cpus);
    return result;
}

/* Tries a group where it will run. */
static bool fits(void *context, const struct pl_plan *plan, const size_t *columns, size_t count)
{
    const struct pl_event *events = plan->events->items, *first = &events[columns[0]];
    struct perf_event_attr *attrs = calloc(count, sizeof(*attrs));
    int cpu = first->class == PL_EVENT_UNCORE ? probe_cpu(plan, first, context) : -1;

    for (size_t i = 0; attrs && i < count; i++)
        attrs[i] = events[columns[i]].attr;
    bool result = attrs && pl_probe_fits(attrs, count, cpu, pl_packing_cpus(plan, first));
    free(attrs);
    return result;
}

static int check_access(const struct pl_plan *plan, const struct pl_watch_spec *spec,
                        struct pl_error *error)
{
    const char *key = pl_plan_needs_cpus(spec);

    if (plan->method != PL_BY_TASK && plan->method != PL_BY_PROC && plan->access < PL_ACCESS_CPUS) {
        pl_probe_explain_access(PL_ACCESS_CPUS, error);
        pl_error_prefix(error,
                        "cannot watch %s%s: ", !key || !strncmp(key, "the ", 4) ? "" : "with ",
                        key ? key : "with engine = \"cpu\"");
        size_t used = strlen(error->text);
        if (plan->access != PL_ACCESS_NONE)
            strncat(error->text, ". Without that, you can watch a command or your own processes",
                    sizeof(error->text) - used - 1);
        return -EACCES;
    }
    for (size_t i = 0; i < plan->events->count; i++) {
        if (plan->columns[i].origin != PL_FROM_NOWHERE)
            return 0;
    }
    return pl_fail(error, ENODEV, "nothing is left to count: cannot count \"%s\": %s",
                   plan->events->items[0].name, plan->columns[0].problem);
}

static void add_task_anchor(struct pl_plan *plan)
{
    struct perf_event_attr attr = pl_software_attr(PERF_COUNT_SW_DUMMY);
    struct pl_group **anchor = PL_PUSH(plan->anchors, plan->anchor_count);

    attr.exclude_kernel = attr.exclude_hv = 1;
    if (anchor)
        pl_group_open(anchor, &attr, 1, 0, -1, NULL);
}

/* Even a probe keeps off the CPUs that a watch leaves out. */
static enum pl_access probe_access(const struct pl_watch_spec *spec)
{
    struct pl_ids cpus = {0};
    struct pl_error ignored;
    bool chosen = spec->target.cpus.count && !pl_plan_cpus(spec, &cpus, &ignored) && cpus.count;
    enum pl_access access = chosen ? pl_probe_access_on((int)cpus.items[0]) : pl_probe_access();

    pl_ids_clear(&cpus);
    return access;
}

int pl_plan_make(struct pl_plan *plan, const struct pl_watch_spec *spec,
                 struct pl_event_list *events, struct pl_error *error)
{
    struct pl_ids cpus = {0};
    int result = 0;

    plan->events = events;
    plan->access = probe_access(spec);
    plan->method = pl_plan_choose(spec, plan->access == PL_ACCESS_CPUS, &plan->reason);
    plan->columns = calloc(events->count, sizeof(*plan->columns));
    if (!plan->columns)
        return pl_no_memory(error);
    if (plan->method == PL_BY_TASK)
        add_task_anchor(plan);
    else
        result = check_cpus(spec, &cpus, error);
    for (size_t i = 0; i < events->count && !plan->core_kinds; i++)
        plan->core_kinds = events->items[i].on_core ? MAX(pl_event_core_kinds(), 1) : 0;
    if (probe_columns(plan, spec, &cpus))
        result = pl_no_memory(error);
    if (!needs_engine(plan)) {
        plan->method = PL_BY_PROC;
        plan->reason = "there is no counter to open";
    }
    if (!result)
        result = pl_pack(plan, fits, &cpus, error);
    pl_ids_clear(&cpus);
    return result ? result : check_access(plan, spec, error);
}

void pl_plan_drop_anchors(struct pl_plan *plan)
{
    for (size_t i = 0; i < plan->anchor_count; i++)
        pl_group_close(plan->anchors[i]);
    free(plan->anchors);
    plan->anchors = NULL;
    plan->anchor_count = 0;
}

void pl_plan_clear(struct pl_plan *plan)
{
    pl_plan_drop_anchors(plan);
    for (size_t i = 0; plan->columns && i < plan->events->count; i++)
        free(plan->columns[i].problem);
    free(plan->columns);
    for (size_t g = 0; g < PL_COUNT(plan->groups); g++) {
        free(plan->groups[g].columns);
        pl_ids_clear(&plan->groups[g].cpus);
    }
    pl_ids_clear(&plan->split);
    *plan = (struct pl_plan){0};
}
