/* SPDX-License-Identifier: GPL-2.0-only */
#include "source/timeline.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"

struct lane {
    bool started;
    bool mixed; /* it was off the PMU at a switch, so its next difference spans several tasks */
    bool gap;
    bool guessed_idle;
    uint64_t started_ns, accounted_ns;
    uint64_t owed_ns; /* credited as enabled ahead of the sample that tells what was counted */
    uint64_t enabled, running;
    uint64_t *values; /* the switches, then the members */
};

/* Every running lane samples each switch. They all get the time and the task of the first. */
struct handover {
    bool open;
    int raw_tid;
    uint64_t lanes, time;
    struct pl_runner runner;
};

struct pl_timeline {
    const struct pl_timeline_config *config;
    int cpu;
    uint64_t last_ns, limit_ns, asking_ns;
    struct handover last_switch;
    /* What is known of the task that has run since. */
    bool known;
    struct pl_runner current;
    struct pl_reading *readings;
    struct lane lanes[];
};

struct pl_timeline *pl_timeline_new(const struct pl_timeline_config *config, int cpu)
{
    const struct pl_plan *plan = config->plan;
    struct pl_timeline *timeline =
        calloc(1, sizeof(*timeline) + plan->group_count * sizeof(struct lane));

    if (!timeline)
        return NULL;
    timeline->config = config;
    timeline->cpu = cpu;
    timeline->limit_ns = timeline->asking_ns = PL_NEVER;
    timeline->readings = calloc(plan->events->count, sizeof(*timeline->readings));
    bool complete = timeline->readings != NULL;
    for (size_t g = 0; g < plan->group_count; g++) {
        timeline->lanes[g].values = calloc(plan->groups[g].count + 1, sizeof(uint64_t));
        complete &= timeline->lanes[g].values != NULL;
    }
    if (complete)
        return timeline;
    pl_timeline_free(timeline);
    return NULL;
}

void pl_timeline_free(struct pl_timeline *timeline)
{
    if (!timeline)
        return;
    for (size_t g = 0; g < timeline->config->plan->group_count; g++)
        free(timeline->lanes[g].values);
    free(timeline->readings);
    free(timeline);
}

void pl_timeline_start(struct pl_timeline *timeline, size_t group, uint64_t time)
{
    timeline->lanes[group].started = true;
    timeline->lanes[group].started_ns = timeline->lanes[group].accounted_ns = time;
    if (group == 0)
        timeline->last_switch.time = timeline->last_ns = time;
}

void pl_timeline_limit(struct pl_timeline *timeline, uint64_t time)
{
    timeline->limit_ns = time;
}

/* Credits a lane's time up to `time`, and with `values` the counts since its last sample. */
static void credit(struct pl_timeline *timeline, size_t group, const struct pl_runner *runner,
                   uint64_t time, const uint64_t *values, uint64_t running, unsigned flags)
{
    const struct pl_plan *plan = timeline->config->plan;
    struct pl_reading *readings = timeline->readings;
    struct lane *lane = &timeline->lanes[group];
    uint64_t length = time - lane->accounted_ns;
    /* Whatever idle counts comes with its next sample; until then it has a true zero. */
    bool nameless = runner->kind == PL_RUNNER_IDLE || (runner->kind == PL_RUNNER_NOBODY && !group);
    uint64_t enabled = !values && nameless ? 0 : length;

    if (runner->kind == PL_RUNNER_IDLE && timeline->config->without_idle) {
        lane->accounted_ns = time;
        return;
    }
    for (size_t i = 0; i < plan->events->count; i++) {
        enum pl_origin origin = group == 0 ? plan->columns[i].origin : PL_FROM_NOWHERE;

        if (origin == PL_FROM_CLOCK)
            readings[i] = pl_reading_of(length, length, length);
        else if (origin == PL_FROM_SWITCHES)
            readings[i] = pl_reading_of(values ? values[0] - lane->values[0] : 0, enabled, running);
        else
            readings[i] = (struct pl_reading){0};
    }
    for (size_t i = 0; i < plan->groups[group].count; i++)
        readings[plan->groups[group].columns[i]] =
            pl_reading_of(values ? values[i + 1] - lane->values[i + 1] : 0, enabled, running);

    struct pl_slice slice = {*runner, timeline->cpu, lane->accounted_ns, time, flags, readings};
    lane->accounted_ns = time;
    timeline->config->credit(timeline->config->context, &slice);
}

/* Time whose counts will never be known, which not even idle may pass off as a zero. */
static void credit_uncovered(struct pl_timeline *timeline, size_t group,
                             const struct pl_runner *runner, uint64_t time)
{
    credit(timeline, group, runner, time, timeline->lanes[group].values, 0, 0);
}

/* The lanes that did not see the last switch were off the PMU: that task's time goes uncovered. */
static void finish_switch(struct pl_timeline *timeline)
{
    uint64_t time = MIN(timeline->last_switch.time, timeline->limit_ns);

    if (!timeline->last_switch.open)
        return;
    timeline->last_switch.open = false;
    for (size_t g = 1; g < timeline->config->plan->group_count; g++) {
        struct lane *lane = &timeline->lanes[g];

        if (!lane->started || (timeline->last_switch.lanes >> g & 1) || lane->started_ns > time)
            continue;
        lane->mixed = true;
        if (lane->accounted_ns < time)
            credit_uncovered(timeline, g, &timeline->last_switch.runner, time);
    }
}

static struct pl_runner identify(const struct pl_timeline *timeline, const struct pl_record *sample,
                                 uint64_t time)
{
    struct pl_runner runner = {PL_RUNNER_TASK, sample->pid, sample->tid, sample->cgroup};

    if ((sample->pid < 0 || sample->tid < 0) && timeline->known) {
        runner = timeline->current;
        runner.cgroup = sample->cgroup;
    } else if (sample->pid < 0) {
        runner.kind = PL_RUNNER_NOBODY;
    } else if (sample->pid == 0) {
        /* A task outside the namespace would have been caught by a tick; idle never is. */
        bool proved = sample->is_switch && !timeline->known &&
                      time - timeline->last_switch.time > timeline->config->tick_ns;

        runner.kind = !timeline->config->in_namespace || proved ? PL_RUNNER_IDLE : PL_RUNNER_NOBODY;
    }
    return runner;
}

/*
 * A kernel may count a switch and yet withhold its sample, to keep a task from view. The next
 * difference then holds that task too. Before idle, the counts can only be its. Before another
 * task, which would have been caught by a tick if it had run longer, they cannot be told apart.
 */
static void take_shared(struct pl_timeline *timeline, size_t group, const struct pl_runner *runner,
                        uint64_t time, const uint64_t *values, uint64_t withheld)
{
    static const struct pl_runner nobody = {.kind = PL_RUNNER_NOBODY};
    struct lane *lane = &timeline->lanes[group];
    uint64_t start = lane->accounted_ns;
    uint64_t tick =
        start >= timeline->asking_ns ? timeline->config->slow_tick_ns : timeline->config->tick_ns;
    uint64_t edge = MAX(start, pl_minus(time, tick));
    uint64_t switches[PL_MAX_EVENTS + 1];

    if (runner->kind != PL_RUNNER_TASK) {
        credit(timeline, group, runner, time, NULL, 0, 0);
        credit(timeline, group, &nobody, time, values, 0, 0);
        return;
    }
    memcpy(switches, lane->values,
           (timeline->config->plan->groups[group].count + 1) * sizeof(*values));
    switches[0] += withheld;
    credit(timeline, group, &nobody, edge, switches, edge - start, 0);
    lane->values[0] = switches[0];
    credit(timeline, group, runner, time, values, time - edge + lane->owed_ns, PL_PARTIAL);
}

/*
 * A difference during which the group was off the PMU for a while, with one task running. Nothing
 * tells when, so its counts are spread evenly. That must not give a value to a bin without a turn.
 */
static void take_interrupted(struct pl_timeline *timeline, size_t group,
                             const struct pl_runner *runner, uint64_t time, const uint64_t *values,
                             uint64_t enabled, uint64_t ran)
{
    const struct pl_timeline_config *config = timeline->config;
    struct lane *lane = &timeline->lanes[group];
    uint64_t length = time - lane->accounted_ns, kept[PL_MAX_EVENTS + 1];

    if (ran <= config->edge_ns && enabled - ran >= config->bin_ns * 3 / 4) {
        credit_uncovered(timeline, group, runner, time);
        return;
    }
    /* The time that has been settled went uncovered, and its share of the counts goes with it. */
    double share = lane->owed_ns ? (double)length / (double)(length + lane->owed_ns) : 1;
    for (size_t i = 0; i <= config->plan->groups[group].count; i++)
        kept[i] = lane->values[i] + (uint64_t)((double)(values[i] - lane->values[i]) * share);
    credit(timeline, group, runner, time, kept,
           (uint64_t)((double)length * (double)ran / (double)enabled), 0);
}

/* While counts ask for samples, one in a later bin than a slice's first would have ended it. */
static void take_asked(struct pl_timeline *timeline, const struct pl_runner *runner, uint64_t time,
                       const uint64_t *values, uint64_t running, unsigned flags)
{
    struct lane *lane = &timeline->lanes[0];
    size_t size = (timeline->config->plan->groups[0].count + 1) * sizeof(*values);
    uint64_t counts[PL_MAX_EVENTS + 1];

    memcpy(counts, values, size);
    counts[0] = lane->values[0];
    if (memcmp(counts, lane->values, size))
        credit(timeline, 0, runner, lane->accounted_ns, counts, 0, flags);
    memcpy(lane->values, counts, size);
    credit(timeline, 0, runner, time, values, running, flags);
}

static bool crosses_bins(const struct pl_timeline *timeline, uint64_t t0, uint64_t t1)
{
    return t1 - t0 > (t1 - 1) % timeline->config->bin_ns;
}

static void take(struct pl_timeline *timeline, size_t group, const struct pl_runner *runner,
                 uint64_t time, const struct pl_group_values *totals, const uint64_t *values,
                 uint64_t withheld)
{
    static const struct pl_runner lost = {.kind = PL_RUNNER_LOST};
    struct lane *lane = &timeline->lanes[group];

    if (lane->accounted_ns < timeline->limit_ns) {
        time = MAX(MIN(time, timeline->limit_ns), lane->accounted_ns);
        uint64_t enabled = totals->enabled - lane->enabled, ran = totals->running - lane->running;
        uint64_t running = time - lane->accounted_ns + lane->owed_ns;
        bool multiplexed = group > 0 && ran < enabled;
        bool late =
            group == 0 && (lane->owed_ns || (lane->guessed_idle && runner->kind == PL_RUNNER_TASK));

        if (multiplexed)
            running = (uint64_t)((double)running * (double)ran / (double)enabled);
        if (lane->gap)
            credit(timeline, group, &lost, time, values, running, 0);
        else if (lane->mixed || (withheld && multiplexed))
            credit_uncovered(timeline, group, runner, time);
        else if (multiplexed)
            take_interrupted(timeline, group, runner, time, values, enabled, ran);
        else if (withheld)
            take_shared(timeline, group, runner, time, values, withheld);
        else if (lane->accounted_ns >= timeline->asking_ns &&
                 crosses_bins(timeline, lane->accounted_ns, time))
            take_asked(timeline, runner, time, values, running, late ? PL_LATE : 0);
        else
            credit(timeline, group, runner, time, values, running, late ? PL_LATE : 0);
    }
    lane->mixed = lane->gap = lane->guessed_idle = false;
    lane->owed_ns = 0;
    lane->enabled = totals->enabled;
    lane->running = totals->running;
    memcpy(lane->values, values,
           (timeline->config->plan->groups[group].count + 1) * sizeof(*values));
}

/* A tick can interrupt a sample that has its place in the ring and not yet its values. */
static bool is_overtaken(const struct pl_timeline *timeline, const struct pl_record *sample)
{
    for (size_t i = 0; i <= timeline->config->plan->groups[sample->group].count; i++) {
        if (sample->values[i] < timeline->lanes[sample->group].values[i])
            return true;
    }
    return false;
}

void pl_timeline_sample(struct pl_timeline *timeline, const struct pl_record *sample)
{
    struct lane *lane = &timeline->lanes[sample->group];
    uint64_t time = MAX(sample->time, timeline->last_ns), bit = UINT64_C(1) << sample->group;
    struct pl_group_values totals = {.enabled = sample->enabled, .running = sample->running};
    struct pl_runner runner;

    if (!sample->is_switch && is_overtaken(timeline, sample))
        return;
    if (sample->is_switch && timeline->last_switch.open &&
        sample->tid == timeline->last_switch.raw_tid && !(timeline->last_switch.lanes & bit)) {
        timeline->last_switch.lanes |= bit;
        time = timeline->last_switch.time;
        runner = timeline->last_switch.runner;
    } else {
        finish_switch(timeline);
        runner = timeline->current = identify(timeline, sample, time);
        timeline->known = !sample->is_switch;
        timeline->last_ns = time;
        if (sample->is_switch)
            timeline->last_switch = (struct handover){true, sample->tid, bit, time, runner};
    }
    take(timeline, sample->group, &runner, time, &totals, sample->values,
         pl_minus(sample->values[0] - lane->values[0], sample->is_switch));
}

void pl_timeline_exit(struct pl_timeline *timeline, int pid, int tid)
{
    if (pid <= 0)
        return;
    uint64_t cgroup = timeline->known ? timeline->current.cgroup : 0;
    timeline->current = (struct pl_runner){PL_RUNNER_TASK, pid, tid, cgroup};
    timeline->known = true;
}

void pl_timeline_forget(struct pl_timeline *timeline)
{
    timeline->known = false;
}

void pl_timeline_asking(struct pl_timeline *timeline, uint64_t since_ns)
{
    timeline->asking_ns = since_ns;
}

void pl_timeline_gap(struct pl_timeline *timeline)
{
    timeline->last_switch.open = timeline->known = false;
    for (size_t g = 0; g < timeline->config->plan->group_count; g++)
        timeline->lanes[g].gap = true;
}

uint64_t pl_timeline_busy_since(const struct pl_timeline *timeline)
{
    return timeline->known ? timeline->last_ns : PL_NEVER;
}

static struct pl_runner presumed(const struct pl_timeline *timeline, const struct lane *lane)
{
    if (timeline->lanes[0].gap)
        return (struct pl_runner){.kind = PL_RUNNER_LOST};
    if (timeline->last_switch.open && lane->accounted_ns < timeline->last_switch.time)
        return timeline->last_switch.runner;
    if (timeline->known)
        return timeline->current;
    return (struct pl_runner){.kind = PL_RUNNER_IDLE};
}

void pl_timeline_settle(struct pl_timeline *timeline, uint64_t time)
{
    if (timeline->last_switch.time <= time)
        finish_switch(timeline);
    for (size_t g = 0; g < timeline->config->plan->group_count; g++) {
        struct lane *lane = &timeline->lanes[g];

        if (!lane->started || lane->accounted_ns >= time)
            continue;
        struct pl_runner runner = presumed(timeline, lane);
        if (runner.kind == PL_RUNNER_TASK || runner.kind == PL_RUNNER_LOST)
            lane->owed_ns += time - lane->accounted_ns;
        else
            lane->guessed_idle = true;
        credit(timeline, g, &runner, time, NULL, 0, 0);
    }
}

void pl_timeline_remainder(struct pl_timeline *timeline, size_t group,
                           const struct pl_group_values *totals, const uint64_t *values,
                           uint64_t time)
{
    struct lane *lane = &timeline->lanes[group];

    finish_switch(timeline);
    struct pl_runner runner = presumed(timeline, lane);
    take(timeline, group, &runner, time, totals, values, values[0] - lane->values[0]);
}
