/* SPDX-License-Identifier: GPL-2.0-only */
#include "source/cpu_ring.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "source/bpf_shared.h"

/* A timer fires about this long after it is due, so no tick can be much closer to the grid. */
#define CLOSE_ENOUGH (100 * PL_US)
#define OTHER_CLOCK (100 * PL_US)
#define LONG_SILENCE (500 * PL_MS)
#define LONG_PEACE (5 * PL_SECOND)
enum {
    SPARE_DESCRIPTORS = 128
};

static struct perf_event_attr ring_attr(uint64_t config, uint64_t sample_type)
{
    struct perf_event_attr attr = pl_software_attr(config);

    attr.sample_type = sample_type;
    attr.read_format = PERF_FORMAT_ID;
    attr.sample_id_all = 1;
    attr.use_clockid = 1;
    attr.clockid = CLOCK_MONOTONIC;
    return attr;
}

static uint64_t tick_of(const struct pl_cpu_ring *ring, size_t group)
{
    if (ring->dozes)
        return ring->config->timeline.slow_tick_ns;
    return ring->lanes[group].takes_turns ? ring->config->fast_tick_ns
                                          : ring->config->timeline.tick_ns;
}

static size_t tick_member(const struct pl_cpu_ring *ring, size_t group)
{
    return ring->config->timeline.plan->groups[group].count + 1;
}

/* Through this one a BPF program has the group sampled. */
static size_t outlet_member(const struct pl_cpu_ring *ring, size_t group)
{
    return tick_member(ring, group) + 1;
}

/*
 * The member that counts switches samples them too, unless that may have to stop. A leader cannot
 * be disabled by itself, and a change of its period from 1 can get the whole group throttled.
 */
static size_t sampler_member(const struct pl_cpu_ring *ring, size_t group)
{
    return ring->config->may_mute ? outlet_member(ring, group) + 1 : group > 0;
}

static size_t member_count(const struct pl_cpu_ring *ring, size_t group)
{
    return outlet_member(ring, group) + 1 + ring->config->may_mute;
}

/*
 * A hardware group is led by its first event, as Intel's top-down events require of `slots`. The
 * event that counts switches is then second, and this puts it first as it is in group 0.
 */
static void put_switches_first(size_t group, uint64_t *values)
{
    uint64_t first = values[0];

    values[0] = values[group > 0];
    values[group > 0] = first;
}

/* Every group samples switches and ticks by itself, and only while it is on the PMU. */
static int open_lane(struct pl_cpu_ring *ring, size_t g, struct pl_error *error)
{
    const struct pl_plan *plan = ring->config->timeline.plan;
    struct pl_cpu_lane *lane = &ring->lanes[g];
    size_t tick = tick_member(ring, g), outlet = outlet_member(ring, g), switches = g > 0;
    size_t sampler = sampler_member(ring, g), failed;
    uint64_t sample_type =
        PL_SAMPLE_ID | PERF_SAMPLE_READ | (ring->config->with_cgroups ? PERF_SAMPLE_CGROUP : 0);
    struct perf_event_attr *attrs = calloc(member_count(ring, g), sizeof(*attrs));

    if (!attrs)
        return pl_no_memory(error);
    lane->takes_turns = g > 0 && pl_plan_turns(plan, g) > 1;
    attrs[switches] = attrs[sampler] = ring_attr(PERF_COUNT_SW_CONTEXT_SWITCHES, sample_type);
    attrs[sampler].sample_period = 1;
    attrs[switches].pinned = g == 0;
    for (size_t i = 0; i < plan->groups[g].count; i++) {
        struct perf_event_attr *attr = &attrs[i < switches ? i : i + 1];

        *attr = plan->events->items[plan->groups[g].columns[i]].attr;
        attr->read_format = PERF_FORMAT_ID;
        attr->use_clockid = 1; /* a group must agree on its clock */
        attr->clockid = CLOCK_MONOTONIC;
    }
    attrs[tick] = ring_attr(PERF_COUNT_SW_CPU_CLOCK, sample_type);
    attrs[tick].sample_period = tick_of(ring, g);
    /* An idle CPU takes no scheduler ticks, so its samples would add up and be throttled. */
    attrs[tick].exclude_idle = 1;
    attrs[outlet] = ring_attr(PERF_COUNT_SW_BPF_OUTPUT, sample_type | PERF_SAMPLE_RAW);
    attrs[outlet].sample_period = 1;
    int result = pl_group_open(&lane->group, attrs, member_count(ring, g), -1, ring->cpu, &failed);
    free(attrs);
    if (result)
        return pl_plan_explain(plan, g,
                               failed < switches    ? 0
                               : failed == switches ? SIZE_MAX
                                                    : failed - 1,
                               result, error);
    lane->leader_id = pl_group_id(lane->group, 0);
    lane->switch_id = pl_group_id(lane->group, sampler);
    lane->tick_id = pl_group_id(lane->group, tick);
    result = pl_ring_attach(ring->ring, lane->group, sampler);
    if (!result)
        result = pl_ring_attach(ring->ring, lane->group, tick);
    if (!result)
        result = pl_ring_attach(ring->ring, lane->group, outlet);
    return result ? pl_plan_explain(plan, g, SIZE_MAX, result, error) : 0;
}

static int open_all(struct pl_cpu_ring *ring, struct pl_error *error)
{
    const struct pl_cpu_ring_config *config = ring->config;
    const struct pl_plan *plan = config->timeline.plan;
    struct perf_event_attr attr = ring_attr(PERF_COUNT_SW_DUMMY, PL_SAMPLE_ID);

    attr.comm = attr.comm_exec = attr.task = config->with_tasks;
    /* The kernel tells of new cgroups only if it is asked for more, and its symbols seldom change.
     */
    attr.cgroup = attr.ksymbol = config->with_cgroups;
    attr.watermark = 1;
    attr.wakeup_watermark = (uint32_t)(config->bytes / 4);
    ring->timeline = pl_timeline_new(&config->timeline, ring->cpu);
    if (!ring->timeline)
        return pl_no_memory(error);
    int result = pl_group_open(&ring->ring, &attr, 1, -1, ring->cpu, NULL);
    if (result)
        return pl_plan_explain(plan, 0, SIZE_MAX, result, error);
    result = pl_ring_map(ring->ring, config->bytes);
    if (result)
        return pl_fail(error, ENOBUFS,
                       "cannot map a ring of %zu KiB for each CPU: %s; raise ulimit -l or "
                       "kernel.perf_event_mlock_kb, or grant CAP_IPC_LOCK",
                       config->bytes / 1024, strerror(-result));
    for (size_t g = 0; !result && g < plan->group_count; g++) {
        if (pl_plan_group_on(&plan->groups[g], ring->cpu))
            result = open_lane(ring, g, error);
    }
    if (!result)
        result = pl_stagger_open(&ring->stagger, plan, ring->cpu, error);
    if (!result && (result = pl_group_enable(ring->ring)))
        pl_plan_explain(plan, 0, SIZE_MAX, result, error);
    return result;
}

int pl_cpu_ring_open(const struct pl_cpu_ring_config *config, int cpu, struct pl_cpu_ring **out,
                     struct pl_error *error)
{
    struct pl_cpu_ring *ring = calloc(1, sizeof(*ring));

    if (!ring)
        return pl_no_memory(error);
    ring->config = config;
    ring->cpu = cpu;
    ring->phase_error_ns = config->timeline.tick_ns / 2;
    int result = open_all(ring, error);
    if (result)
        pl_cpu_ring_close(ring);
    else
        *out = ring;
    return result;
}

static void close_askers(struct pl_cpu_ring *ring)
{
    for (size_t i = 0; i < PL_MAX_ASKERS; i++) {
        pl_group_close(ring->askers[i]);
        ring->askers[i] = NULL;
    }
}

void pl_cpu_ring_close(struct pl_cpu_ring *ring)
{
    if (!ring)
        return;
    for (size_t g = 0; g < PL_MAX_GROUPS; g++)
        pl_group_close(ring->lanes[g].group);
    close_askers(ring);
    pl_stagger_close(&ring->stagger);
    pl_group_close(ring->ring);
    pl_timeline_free(ring->timeline);
    free(ring);
}

void pl_cpu_ring_start(struct pl_cpu_ring *ring, uint64_t now)
{
    ring->heard_ns = now;
    for (size_t g = 0; g < ring->config->timeline.plan->group_count; g++) {
        struct pl_cpu_lane *lane = &ring->lanes[g];

        if (!lane->group)
            continue;
        if (pl_group_enable(lane->group))
            pl_timeline_gap(ring->timeline);
        lane->checked_ns = pl_now();
        const struct pl_group_values *totals = pl_group_read(lane->group);
        lane->epoch_ns = lane->checked_ns - (totals ? totals->enabled : 0);
        /* A switch before a later group was enabled is not one that it missed. */
        pl_timeline_start(ring->timeline, g, g ? pl_now() : now);
    }
}

/* Another program's time may be on any clock. The group's own enabled time then stands in. */
static void check_time(struct pl_cpu_lane *lane, struct pl_record *sample)
{
    uint64_t reckoned = lane->epoch_ns + sample->enabled;
    uint64_t drift =
        pl_minus(reckoned, lane->checked_ns) / 1000; /* twice the most that NTP slews */

    if (sample->is_switch && !sample->asked && sample->id != lane->switch_id &&
        MAX(sample->time, reckoned) - MIN(sample->time, reckoned) > drift + OTHER_CLOCK) {
        sample->time = reckoned;
        return;
    }
    /* The enabled time is read last, so a CPU that was held up makes the epoch seem earlier. */
    lane->epoch_ns = MAX(sample->time - sample->enabled, lane->epoch_ns - drift);
    lane->checked_ns = sample->time;
}

/* Another program's counters can make a group take turns that would not by itself. */
static void notice_turns(struct pl_cpu_ring *ring, const struct pl_record *sample)
{
    struct pl_cpu_lane *lane = &ring->lanes[sample->group];
    uint64_t missed = pl_minus(sample->enabled, sample->running);

    if (missed <= lane->missed_ns)
        return;
    lane->missed_ns = missed;
    lane->missed_at_ns = sample->time;
    if (lane->takes_turns)
        return;
    lane->takes_turns = true;
    pl_group_set_period(lane->group, tick_member(ring, sample->group),
                        tick_of(ring, sample->group));
}

static void note_activity(struct pl_cpu_ring *ring, const struct pl_record *sample, bool is_tick)
{
    uint64_t counted = 0;

    for (size_t i = 1; i < tick_member(ring, 0); i++)
        counted += sample->values[i];
    ring->activity.counts += pl_minus(counted, ring->counted);
    ring->activity.ticks += is_tick;
    ring->counted = counted;
}

/*
 * Newer kernels give every sample of one context switch the id and the time of the first event that
 * took it, which may be another group's or another program's. The ids among the values are right.
 */
static bool place_sample(struct pl_cpu_ring *ring, struct pl_record *sample)
{
    uint64_t tick = ring->config->timeline.tick_ns;

    for (size_t g = 0; g < ring->config->timeline.plan->group_count; g++) {
        struct pl_cpu_lane *lane = &ring->lanes[g];

        if (!lane->group || sample->leader_id != lane->leader_id)
            continue;
        if (sample->count != member_count(ring, g))
            return false;
        bool is_tick = sample->id == lane->tick_id;

        sample->group = g;
        sample->is_switch = sample->asked ? sample->asked == PL_ASKED_AT_SWITCH : !is_tick;
        check_time(lane, sample);
        if (g == 0 && is_tick) {
            uint64_t phase = sample->time % tick;

            ring->phase_error_ns = MIN(ring->phase_error_ns, MIN(phase, tick - phase));
        }
        if (g > 0)
            notice_turns(ring, sample);
        if (g > 0 && is_tick)
            pl_stagger_note(&ring->stagger, sample->tid);
        put_switches_first(g, sample->values);
        /* A sampler of its own, like a program, may run just before the switch is counted. */
        if (ring->config->may_mute)
            sample->values[0] = MAX(sample->values[0], sample->values[sampler_member(ring, g)]);
        sample->values[0] += sample->asked == PL_ASKED_AT_SWITCH;
        if (ring->config->timeline.slow_tick_ns)
            note_activity(ring, sample, is_tick);
        ring->heard_ns = sample->time;
        return true;
    }
    return false;
}

void pl_cpu_ring_release(struct pl_cpu_ring *ring, bool *overrun)
{
    if (!pl_ring_end(ring->ring))
        return;
    /* The LOST record comes only with the next one, and until then the silence is not idleness. */
    pl_timeline_gap(ring->timeline);
    *overrun = true;
}

void pl_cpu_ring_fetch(struct pl_cpu_ring *ring, bool *overrun)
{
    while (!ring->pending) {
        const struct perf_event_header *header = pl_ring_next(ring->ring);

        if (!header) {
            pl_cpu_ring_release(ring, overrun);
            return;
        }
        /* The kernel wrote them a while ago, and probably from another CPU. */
        __builtin_prefetch((const char *)header + 512);
        __builtin_prefetch((const char *)header + 576);
        if (!pl_record_decode(header, ring->config->with_cgroups, &ring->next))
            continue;
        ring->next.time += (uint64_t)ring->config->clock_offset_ns;
        ring->pending = ring->next.type != PL_RECORD_SAMPLE || place_sample(ring, &ring->next);
    }
}

void pl_cpu_ring_retick(struct pl_cpu_ring *ring, uint64_t period_ns)
{
    for (size_t g = 0; g < ring->config->timeline.plan->group_count; g++) {
        if (ring->lanes[g].group)
            pl_group_set_period(ring->lanes[g].group, tick_member(ring, g),
                                period_ns ? period_ns : tick_of(ring, g));
    }
}

bool pl_cpu_ring_is_astray(const struct pl_cpu_ring *ring)
{
    return !ring->dozes && ring->phase_error_ns != PL_NEVER &&
           ring->phase_error_ns > CLOSE_ENOUGH * 3 / 2;
}

static void slow_down(struct pl_cpu_ring *ring)
{
    const struct pl_plan *plan = ring->config->timeline.plan;

    for (size_t g = 1; g < plan->group_count; g++) {
        struct pl_cpu_lane *lane = &ring->lanes[g];

        if (!lane->takes_turns || ring->heard_ns < lane->missed_at_ns + LONG_PEACE ||
            pl_plan_turns(plan, g) > 1)
            continue;
        lane->takes_turns = false;
        pl_group_set_period(lane->group, tick_member(ring, g), tick_of(ring, g));
    }
}

void pl_cpu_ring_align(struct pl_cpu_ring *ring)
{
    slow_down(ring);
    if (pl_cpu_ring_is_astray(ring)) {
        if (pl_now() % ring->config->timeline.tick_ns + CLOSE_ENOUGH > ring->phase_error_ns)
            return;
        pl_cpu_ring_retick(ring, 0);
    }
    ring->phase_error_ns = PL_NEVER;
}

static bool lend_outlets(struct pl_cpu_ring *ring, struct pl_bpf *bpf)
{
    for (size_t g = 0; g < ring->config->timeline.plan->group_count; g++) {
        const struct pl_group *group = ring->lanes[g].group;

        if (group && !pl_bpf_set_output(bpf, ring->cpu, g,
                                        pl_group_member_fd(group, outlet_member(ring, g))))
            return false;
    }
    return true;
}

/* For a moment each switch is sampled twice, which only makes an empty slice. */
void pl_cpu_ring_hand_over_switches(struct pl_cpu_ring *ring, struct pl_bpf *bpf)
{
    if (ring->handed_over || !lend_outlets(ring, bpf))
        return;
    ring->handed_over = true;
    for (size_t g = 0; g < ring->config->timeline.plan->group_count; g++) {
        if (ring->lanes[g].group)
            pl_group_disable_member(ring->lanes[g].group, sampler_member(ring, g));
    }
}

/*
 * The kernel tells a CPU's events of a count in the reverse order of their scheduling, which for
 * pinned ones comes first. So the sample that this one asks for does not hold the count yet.
 */
static bool open_asker(struct pl_cpu_ring *ring, size_t member, int program)
{
    const struct pl_plan *plan = ring->config->timeline.plan;
    struct perf_event_attr attr = plan->events->items[plan->groups[0].columns[member]].attr;

    attr.sample_period = 1;
    attr.pinned = attr.exclusive = 0;
    /* The last descriptors are left to what cannot do without. */
    return !pl_group_open(&ring->askers[member], &attr, 1, -1, ring->cpu, NULL) &&
           pl_group_fd(ring->askers[member]) < sysconf(_SC_OPEN_MAX) - SPARE_DESCRIPTORS &&
           !pl_group_set_program(ring->askers[member], program) &&
           !pl_group_enable(ring->askers[member]);
}

void pl_cpu_ring_ask_at_counts(struct pl_cpu_ring *ring, struct pl_bpf *bpf)
{
    ring->asks = lend_outlets(ring, bpf);
    for (size_t i = 0; ring->asks && i < ring->config->timeline.plan->groups[0].count; i++)
        ring->asks = open_asker(ring, i, pl_bpf_program(bpf));
    if (ring->asks)
        pl_timeline_asking(ring->timeline, pl_now());
    else
        close_askers(ring);
}

void pl_cpu_ring_stop_asking(struct pl_cpu_ring *ring)
{
    ring->asks = false;
    pl_timeline_asking(ring->timeline, PL_NEVER);
    close_askers(ring);
}

void pl_cpu_ring_doze(struct pl_cpu_ring *ring, bool dozes)
{
    if (ring->dozes == dozes)
        return;
    ring->dozes = dozes;
    ring->phase_error_ns = ring->config->timeline.tick_ns / 2;
    pl_cpu_ring_retick(ring, 0);
}

bool pl_cpu_ring_alive(struct pl_cpu_ring *ring, uint64_t now, bool suspect)
{
    if (!suspect && now < ring->heard_ns + LONG_SILENCE)
        return true;
    const struct pl_group_values *totals = pl_group_read(ring->lanes[0].group);
    if (!totals || totals->enabled == ring->enabled_ns)
        return false;
    ring->enabled_ns = totals->enabled;
    ring->heard_ns = now;
    return true;
}

void pl_cpu_ring_flush(struct pl_cpu_ring *ring, uint64_t end_ns)
{
    for (size_t g = 0; g < ring->config->timeline.plan->group_count; g++) {
        const struct pl_group_values *totals =
            ring->lanes[g].group ? pl_group_read(ring->lanes[g].group) : NULL;

        if (!totals)
            continue;
        uint64_t values[PL_MAX_EVENTS + 2];
        memcpy(values, totals->values, (tick_member(ring, g) + 1) * sizeof(*values));
        put_switches_first(g, values);
        pl_timeline_remainder(ring->timeline, g, totals, values, end_ns);
    }
}
