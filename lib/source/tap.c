/* SPDX-License-Identifier: GPL-2.0-only */
#include "source/tap.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/buf.h"
#include "base/clock.h"
#include "source/hybrid.h"
#include "target/procfs.h"

#define ATTACH_PATIENCE (200 * PL_MS)
enum {
    ATTACH_TRIES = 20,
    READ_TRIES = 3
};

/* The first group is led by a clock, which is every clock column and tells whether a task ran. */
struct pl_tap {
    const struct pl_plan *plan;
    uint64_t *counts; /* the last totals, by column */
    bool follows_task;
    int64_t balance; /* for a hybrid CPU */
    struct tap_group {
        struct pl_group *group;
        uint64_t enabled, running;
        bool absent; /* its PMU is on other CPUs */
    } groups[];
};

static int open_group(struct pl_tap *tap, const struct pl_tap_config *config, size_t g, int tid,
                      int cpu, struct pl_error *error)
{
    const struct pl_plan *plan = config->plan;
    size_t first = g == 0, count = first + plan->groups[g].count, failed;
    struct perf_event_attr *attrs = calloc(count, sizeof(*attrs));

    if (!attrs)
        return pl_no_memory(error);
    attrs[0] = pl_software_attr(cpu < 0 ? PERF_COUNT_SW_TASK_CLOCK : PERF_COUNT_SW_CPU_CLOCK);
    attrs[0].exclude_kernel = attrs[0].exclude_hv = plan->access == PL_ACCESS_USER;
    for (size_t i = 0; i < count; i++) {
        if (i >= first)
            attrs[i] = plan->events->items[plan->groups[g].columns[i - first]].attr;
        attrs[i].inherit = config->reach != PL_REACH_THREAD;
        attrs[i].inherit_thread = config->reach == PL_REACH_PROCESS;
    }
    attrs[0].enable_on_exec = config->on_exec;
    int result = pl_group_open(&tap->groups[g].group, attrs, count, tid, cpu, &failed);
    free(attrs);
    return result ? pl_plan_explain(plan, g, failed - first, result, error) : 0;
}

int pl_tap_open(const struct pl_tap_config *config, int tid, int cpu, struct pl_tap **out,
                struct pl_error *error)
{
    const struct pl_plan *plan = config->plan;
    struct pl_tap *tap = calloc(1, sizeof(*tap) + plan->group_count * sizeof(tap->groups[0]));

    if (!tap)
        return pl_no_memory(error);
    tap->plan = plan;
    tap->follows_task = cpu < 0;
    tap->counts = calloc(plan->events->count, sizeof(*tap->counts));
    int result = tap->counts ? 0 : pl_no_memory(error);
    for (size_t g = 0; !result && g < config->groups; g++) {
        tap->groups[g].absent = !pl_plan_group_on(&plan->groups[g], cpu);
        if (!tap->groups[g].absent)
            result = open_group(tap, config, g, tid, cpu, error);
    }
    if (result)
        pl_tap_close(tap);
    else
        *out = tap;
    return result;
}

void pl_tap_close(struct pl_tap *tap)
{
    if (!tap)
        return;
    for (size_t g = 0; g < tap->plan->group_count; g++)
        pl_group_close(tap->groups[g].group);
    free(tap->counts);
    free(tap);
}

int pl_tap_enable(struct pl_tap *tap)
{
    int result = 0;

    for (size_t g = 0; !result && g < tap->plan->group_count; g++)
        result = tap->groups[g].group ? pl_group_enable(tap->groups[g].group) : 0;
    return result;
}

static const struct pl_group_values *read_group(struct pl_group *group)
{
    const struct pl_group_values *totals = NULL;

    /* An inherited group refuses to be read for the moment that a child's copy is incomplete. */
    for (int i = 0; group && !totals && i < READ_TRIES && (i == 0 || errno == ECHILD); i++)
        totals = pl_group_read(group);
    return totals;
}

/* Adds the counts, and gives their times. */
static struct pl_turn add_counts(struct pl_tap *tap, size_t g, const struct pl_group_values *totals,
                                 struct pl_reading *readings)
{
    const struct pl_plan_group *columns = &tap->plan->groups[g];
    struct tap_group *group = &tap->groups[g];
    /* A pinned group that finds no room stops its own clock, so the first group's stands in. */
    uint64_t due = MAX(totals->enabled, columns->pinned ? tap->groups[0].enabled : 0);
    /* A total can seem to fall while a child's counts move to its parent. */
    uint64_t enabled = pl_minus(due, group->enabled);
    uint64_t running = g == 0 ? enabled : pl_minus(totals->running, group->running);

    group->enabled += enabled;
    group->running += running;
    for (size_t i = 0; i < columns->count; i++) {
        size_t column = columns->columns[i];
        uint64_t count = pl_minus(totals->values[i + (g == 0)], tap->counts[column]);

        tap->counts[column] += count;
        readings[column].count += count;
    }
    return (struct pl_turn){enabled, running, true};
}

static void add_times(const struct pl_plan_group *group, struct pl_turn turn,
                      struct pl_reading *readings)
{
    for (size_t i = 0; i < group->count; i++) {
        readings[group->columns[i]].enabled += turn.enabled;
        readings[group->columns[i]].running += turn.running;
    }
}

int pl_tap_read(struct pl_tap *tap, struct pl_reading *readings, uint64_t *ran_ns)
{
    const struct pl_plan *plan = tap->plan;
    const struct pl_group_values *totals = read_group(tap->groups[0].group);
    struct pl_turn turns[PL_COUNT(plan->groups)];

    if (!totals)
        return -errno;
    uint64_t ran = pl_minus(totals->enabled, tap->groups[0].enabled);
    int result = 0;
    turns[0] = add_counts(tap, 0, totals, readings);
    add_times(&plan->groups[0], turns[0], readings);
    if (!ran)
        return 0; /* it slept, so the other groups have nothing new either */
    *ran_ns += ran;
    for (size_t i = 0; i < plan->events->count; i++) {
        if (plan->columns[i].origin == PL_FROM_CLOCK)
            pl_readings_add(&readings[i], &(struct pl_reading){ran, ran, .running = ran}, 1);
    }
    for (size_t g = 1; g < plan->group_count; g++) {
        turns[g] = (struct pl_turn){0};
        totals = read_group(tap->groups[g].group);
        if (totals) {
            turns[g] = add_counts(tap, g, totals, readings);
        } else if (tap->groups[g].group && errno == ECHILD) {
            result = -ECHILD;
        } else if (!tap->groups[g].absent) { /* not opened, or pinned and in error */
            tap->groups[g].enabled += ran;
            turns[g].enabled = ran;
        }
    }
    if (tap->follows_task && plan->core_kinds > 1)
        pl_hybrid_share(plan, turns, &tap->balance);
    for (size_t g = 1; g < plan->group_count; g++)
        add_times(&plan->groups[g], turns[g], readings);
    return result;
}

size_t pl_tap_descriptors(const struct pl_tap_config *config)
{
    size_t count = 1;

    for (size_t g = 0; g < config->groups; g++)
        count += config->plan->groups[g].count;
    return count;
}

static bool is_readable(const struct pl_tap *tap)
{
    for (size_t g = 0; g < tap->plan->group_count; g++) {
        if (tap->groups[g].group && !read_group(tap->groups[g].group) && errno == ECHILD)
            return false;
    }
    return true;
}

int pl_taps_add(struct pl_taps *taps, const struct pl_tap_config *config, int tid,
                struct pl_error *error)
{
    struct pl_tap **slot = PL_PUSH(taps->items, taps->count);

    if (!slot)
        return pl_no_memory(error);
    int result = -EINVAL;
    /* A fork between two opens spoils a group: its next member is refused, or else each read. */
    for (int i = 0; result == -EINVAL && i < ATTACH_TRIES; i++) {
        result = pl_tap_open(config, tid, -1, slot, error);
        if (!result && !is_readable(*slot)) {
            pl_tap_close(*slot);
            result = pl_fail(error, EINVAL, "it forks too fast to attach to; use the cpu engine");
        }
    }
    taps->count -= result != 0;
    return result;
}

/* One try. Gives -EAGAIN if a thread was born during it. */
static int attach_listed(struct pl_taps *taps, const struct pl_tap_config *config, int pid,
                         struct pl_error *error)
{
    struct pl_ids before = {0}, after = {0};
    size_t had = taps->count;
    bool raced = false;
    int result = pl_proc_list(pid, &before);

    if (result && result != -ENOENT)
        pl_plan_explain(config->plan, 0, SIZE_MAX, result, error);
    for (size_t i = 0; !result && i < before.count; i++) {
        int tid = (int)before.items[i];
        struct pl_proc_stat stat;

        result = pl_taps_add(taps, config, tid, error);
        /* One thread that has just exited must not fail the rest. */
        if (result && (pl_proc_stat(pid, tid, &stat) ? result != -EMFILE : stat.exiting))
            result = 0;
    }
    if (!result && !pl_proc_list(pid, &after)) {
        for (size_t i = 0; i < after.count; i++)
            raced |= !pl_ids_has(&before, after.items[i]);
    }
    pl_ids_clear(&before);
    pl_ids_clear(&after);
    if (result == -ENOENT || (!result && !raced && taps->count == had))
        return pl_fail(error, ESRCH, "it has exited");
    return result ? result : raced ? -EAGAIN : 0;
}

static void drop_after(struct pl_taps *taps, size_t count)
{
    while (taps->count > count)
        pl_tap_close(taps->items[--taps->count]);
}

int pl_taps_attach(struct pl_taps *taps, const struct pl_tap_config *config, int pid,
                   bool *complete, struct pl_error *error)
{
    uint64_t deadline = pl_now() + ATTACH_PATIENCE;
    size_t had = taps->count;
    int result = attach_listed(taps, config, pid, error);

    for (int i = 1; result == -EAGAIN && i < ATTACH_TRIES && pl_now() < deadline; i++) {
        drop_after(taps, had);
        result = attach_listed(taps, config, pid, error);
    }
    if (result == -EAGAIN) {
        *complete = false;
        return 0;
    }
    if (result)
        drop_after(taps, had);
    return result;
}

bool pl_taps_enable(const struct pl_taps *taps)
{
    bool all = true;

    for (size_t i = 0; i < taps->count; i++)
        all &= pl_tap_enable(taps->items[i]) == 0;
    return all;
}

bool pl_taps_read(const struct pl_taps *taps, struct pl_reading *readings, uint64_t *ran_ns)
{
    bool all = true;

    for (size_t i = 0; i < taps->count; i++)
        all &= pl_tap_read(taps->items[i], readings, ran_ns) == 0;
    return all;
}

void pl_taps_clear(struct pl_taps *taps)
{
    drop_after(taps, 0);
    free(taps->items);
    taps->items = NULL;
}
