/* SPDX-License-Identifier: GPL-2.0-only */
/* The cpu engine: merges the CPUs' rings by time, and closes each bin once all have passed it. */
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/thread.h"
#include "source/cpu_ring.h"
#include "source/doorbell.h"
#include "source/doze.h"
#include "source/hotplug.h"
#include "source/mute.h"
#include "source/riders.h"
#include "source/ring_budget.h"
#include "target/match.h"

#define RING_BYTES ((size_t)4 << 20)
#define SMALLEST_RING_BYTES ((size_t)64 << 10)
/* How long a CPU that is known to be busy may keep its bins open. */
#define PATIENCE (250 * PL_MS)
/* Each drain begins with cold caches, so fewer of them cost less. */
#define LONGEST_SLEEP (250 * PL_MS)
#define SLEEP_AT_REST PL_SECOND
#define EXEC_IS_DONE (2 * PL_MS) /* it is reported before /proc shows the new arguments */
#define SHORTEST_ALIGNED (500 * PL_US)
#define TICKS_ARE_IN (200 * PL_US) /* after the grid */
#define SLOW_TICK (10 * PL_MS)
#define FASTEST_FOR_TURNS (250 * PL_US)
enum {
    TICKS_IN_A_TURN = 8,
    BINS_AT_ONCE = 256
};

struct engine {
    /* The first is served for all. Those that share have no start, stop or end of their own. */
    struct pl_rider *riders;
    struct pl_cpu_ring_config config;
    struct pl_cpu_ring **rings;
    struct head {
        uint64_t time; /* of its next record, here so that a comparison touches no ring */
        struct pl_cpu_ring *ring;
    } * heap;
    size_t count;
    struct pl_ids cpus; /* at the start */
    bool blind, polls_files, finished;
    uint64_t period_ns;        /* the least time between two drains */
    uint64_t lag_ns;           /* after this much silence a CPU must have been idle */
    uint64_t shortest_tick_ns; /* that the kernel would not throttle */
    uint64_t advance_ns;
    struct pl_hotplug hotplug;
    struct pl_mute mute;
    struct pl_doze doze;
    struct pl_doorbell doorbell;
    uint64_t stirred_ns; /* the last fork, rename or exit */
};

static uint64_t round_up(uint64_t time, uint64_t step)
{
    return pl_next_multiple(time - 1, step);
}

static void choose_timing(struct engine *engine)
{
    const struct pl_source_config *config = &engine->riders->source.config;
    uint64_t every = config->spec->every_ns;
    uint64_t longest = config->peek              ? PL_PEEK_PERIOD
                       : every >= 10 * PL_SECOND ? 100 * PL_MS
                                                 : 10 * PL_MS;
    uint64_t ticks = (every + longest - 1) / longest;
    char text[32];

    /* A tick should fall on each edge of a bin. */
    while (every % ticks && every / ticks > longest / 2)
        ticks++;
    pl_file_read(text, sizeof(text), "/proc/sys/kernel/perf_event_max_sample_rate");
    uint64_t rate = strtoull(text, NULL, 10);
    engine->shortest_tick_ns = MAX(100 * PL_US, rate ? 2 * PL_SECOND / rate : 0);
    uint64_t tick = round_up(engine->shortest_tick_ns, every / ticks);
    /*
     * Alerts cannot wait for a slow tick. Only ticks show a move to another cgroup, and in a pid
     * namespace they are what proves idleness.
     */
    bool may_slow = tick < SLOW_TICK && !config->prompt && !config->peek &&
                    !engine->config.with_cgroups && !engine->config.timeline.in_namespace &&
                    pl_doze_suits(config->plan);
    uint64_t slowest = may_slow ? round_up(SLOW_TICK, tick) : tick;
    engine->config.timeline.tick_ns = tick;
    engine->config.timeline.slow_tick_ns = may_slow ? slowest : 0;
    /* Each turn on the PMU may lose one tick's counts. */
    uint64_t fast = MIN(MAX(pl_turn_ns() / TICKS_IN_A_TURN, FASTEST_FOR_TURNS), PL_MS);
    engine->config.fast_tick_ns = MIN(tick, MAX(fast, engine->shortest_tick_ns));
    engine->config.timeline.edge_ns = 2 * engine->config.fast_tick_ns;
    engine->config.timeline.bin_ns = every;
    engine->lag_ns = slowest + round_up(config->prompt ? PL_MS : 10 * PL_MS, tick);
    /* Alerts want each bin as it closes, and a new process must be looked up before it has gone. */
    bool hurried = config->prompt || pl_match_needs_proc(&config->spec->target) ||
                   (config->spec->target.cpus.count && pl_ledger_needs_tasks(config->spec));
    engine->period_ns = hurried || every >= 100 * PL_MS ? 4 * PL_MS : LONGEST_SLEEP;
}

static void credit(void *context, const struct pl_slice *slice)
{
    pl_riders_credit(((struct engine *)context)->riders, slice);
}

static int add_ring(struct engine *engine, int cpu, struct pl_error *error)
{
    struct pl_cpu_ring *ring = NULL;
    struct head *heap = reallocarray(engine->heap, engine->count + 1, sizeof(*heap));

    if (!heap)
        return pl_no_memory(error);
    engine->heap = heap;
    int result = pl_cpu_ring_open(&engine->config, cpu, &ring, error);
    if (result)
        return result;
    struct epoll_event wake = {.events = EPOLLIN | EPOLLET};
    struct pl_cpu_ring **slot =
        epoll_ctl(engine->riders->source.fd, EPOLL_CTL_ADD, pl_group_fd(ring->ring), &wake)
            ? NULL
            : PL_PUSH(engine->rings, engine->count);
    if (!slot) {
        pl_cpu_ring_close(ring);
        return pl_no_memory(error);
    }
    *slot = ring;
    return 0;
}

static void close_rings(struct engine *engine)
{
    while (engine->count)
        pl_cpu_ring_close(engine->rings[--engine->count]);
}

static int open_rings(struct engine *engine, struct pl_error *error)
{
    struct pl_ring_sizes sizes = pl_ring_budget_share(
        RING_BYTES, engine->cpus.count, MAX(engine->riders->source.config.company, 1));
    int result = -ENOBUFS;

    for (size_t bytes = sizes.allowed; result == -ENOBUFS && bytes >= SMALLEST_RING_BYTES;
         bytes /= 2) {
        close_rings(engine);
        engine->config.bytes = bytes;
        result = 0;
        for (size_t i = 0; !result && i < engine->cpus.count; i++)
            result = add_ring(engine, (int)engine->cpus.items[i], error);
    }
    if (!result && engine->config.bytes < MIN(sizes.fair, RING_BYTES / 4))
        pl_source_warn_of_small_rings(&engine->riders->source.config, engine->config.bytes);
    return result;
}

/* Its programs run on every CPU, and know only the first namespace's pids. */
static bool may_mute(const struct pl_watch_spec *spec)
{
    return (spec->target.process_count || spec->target.command.count) && !spec->target.cpus.count &&
           !pl_proc_in_namespace();
}

/* With a shorter interval the sampler wakes often in any case. It must hear every CPU. */
static bool wants_doorbell(const struct pl_watch_spec *spec)
{
    return spec->every_ns >= (pl_match_needs_proc(&spec->target) ? 100 * PL_MS : SLEEP_AT_REST) &&
           !spec->target.cpus.count;
}

static void open_doorbell(struct engine *engine)
{
    const struct pl_source_config *config = &engine->riders->source.config;
    struct pl_ids cpus = {0};
    struct pl_error ignored;

    if (wants_doorbell(config->spec) && !config->peek &&
        !pl_plan_cpus(config->spec, &cpus, &ignored))
        pl_doorbell_open(&engine->doorbell, &cpus, engine->riders->source.fd);
    pl_ids_clear(&cpus);
}

static int set_up(struct engine *engine, struct pl_error *error)
{
    struct pl_source *source = &engine->riders->source;
    const struct pl_source_config *config = &source->config;

    engine->config = (struct pl_cpu_ring_config){
        .timeline = {config->plan, 0, pl_proc_in_namespace(), credit, engine,
                     .without_idle = !pl_target_is_system(&config->spec->target)},
        .clock_offset_ns = pl_proc_clock_offset(),
        .with_tasks = pl_ledger_needs_tasks(config->spec),
        .with_cgroups = pl_ledger_needs_cgroups(config->spec),
        .may_mute = may_mute(config->spec) && !config->company,
    };
    pl_hotplug_open(&engine->hotplug);
    choose_timing(engine);
    source->fd = epoll_create1(EPOLL_CLOEXEC);
    if (source->fd < 0)
        return pl_plan_explain(config->plan, 0, SIZE_MAX, -errno, error);
    int result = pl_plan_cpus(config->spec, &engine->cpus, error);
    /* One that is offline now may come online later. */
    engine->blind = config->spec->target.cpus.count &&
                    engine->cpus.count < (size_t)sysconf(_SC_NPROCESSORS_CONF);
    if (!result)
        result = open_rings(engine, error);
    if (!result)
        open_doorbell(engine);
    engine->mute.expires = pl_match_needs_proc(&config->spec->target);
    return result;
}

static int open_engine(struct pl_source *source, struct pl_error *error)
{
    struct pl_rider *rider = (struct pl_rider *)source;
    struct pl_rider *companion = pl_rider_companion(&source->config);
    struct engine *engine = rider->engine =
        companion ? companion->engine : calloc(1, sizeof(*engine));

    if (!engine)
        return pl_no_memory(error);
    struct pl_rider **last = &engine->riders;
    while (*last)
        last = &(*last)->next;
    *last = rider;
    for (size_t i = 0; i < source->config.spec->target.process_count; i++)
        engine->polls_files |= source->config.spec->target.processes[i].pidfiles.count > 0;
    int result = companion ? 0 : set_up(engine, error);
    if (!result)
        result = pl_rider_open(rider, engine->blind, error);
    if (!result && engine->config.may_mute)
        pl_ledger_use_mute(rider->ledger, &engine->mute);
    return result;
}

/* Just after the ticks, unless they have to be aligned from the grid. */
static uint64_t next_peek(const struct engine *engine, uint64_t now)
{
    uint64_t tick = engine->config.timeline.tick_ns;
    uint64_t step = MAX(tick, PL_PEEK_PERIOD - PL_PEEK_PERIOD % tick);
    uint64_t due = pl_next_multiple(now - TICKS_ARE_IN, step) + TICKS_ARE_IN;

    for (size_t i = 0; i < engine->count; i++) {
        if (tick >= SHORTEST_ALIGNED && pl_cpu_ring_is_astray(engine->rings[i]))
            return MIN(due, pl_next_multiple(now, step));
    }
    return due;
}

/* How long the sampler may sleep while processes come and go. */
static uint64_t busy_sleep(const struct engine *engine)
{
    return pl_match_needs_proc(&engine->riders->source.config.spec->target) ? engine->period_ns
                                                                            : LONGEST_SLEEP;
}

/* A process may change its user or arguments unreported, and is likeliest to while it is young. */
static uint64_t longest_sleep(const struct engine *engine, uint64_t now)
{
    uint64_t calm = engine->doorbell.armed ? pl_minus(now, engine->stirred_ns) : 0;

    return MIN(MAX(busy_sleep(engine), calm / 4),
               engine->polls_files ? LONGEST_SLEEP : SLEEP_AT_REST);
}

static void schedule(struct engine *engine, uint64_t now)
{
    if (engine->riders->source.config.peek) {
        engine->riders->source.due_ns = next_peek(engine, now);
        return;
    }
    uint64_t closes =
        pl_next_multiple(engine->riders->bins.closed_ns, engine->riders->bins.every_ns) +
        engine->lag_ns;
    uint64_t latest = now + longest_sleep(engine, now);
    uint64_t tick = engine->config.timeline.tick_ns;
    /* A short process would be gone by the next of the slowest ticks. */
    if (pl_match_needs_proc(&engine->riders->source.config.spec->target))
        tick = MIN(tick, SLOW_TICK);
    /* On the grid, so that the ticks can be aligned from there. */
    uint64_t due = MIN(MAX(closes, now - now % tick + engine->period_ns), latest);

    engine->riders->source.due_ns = MAX(round_up(due, tick), pl_next_multiple(now, tick));
}

static void begin(struct pl_source *source, uint64_t now)
{
    struct engine *engine = ((struct pl_rider *)source)->engine;

    if (source != &engine->riders->source)
        return;
    for (size_t i = 0; i < engine->count; i++)
        pl_cpu_ring_start(engine->rings[i], now);
    pl_riders_begin(engine->riders, &engine->cpus, now);
    source->due_ns = pl_next_multiple(pl_now(), engine->config.timeline.tick_ns);
}

/* In steps, so that a long silence does not open all of its bins at once. */
static void close_until(struct engine *engine, uint64_t edge)
{
    const struct pl_bins *bins = &engine->riders->bins;

    for (uint64_t step = bins->closed_ns; step < edge;) {
        step = MIN(edge, step - step % bins->every_ns + BINS_AT_ONCE * bins->every_ns);
        for (size_t i = 0; i < engine->count; i++)
            pl_timeline_settle(engine->rings[i]->timeline, step);
        if (engine->hotplug.lacking)
            pl_riders_gap(engine->riders, step);
        pl_riders_close_bins(engine->riders, step);
    }
}

/* Every record before `time` has been used. */
static void advance(struct engine *engine, uint64_t time)
{
    uint64_t horizon = MIN(pl_minus(time, engine->lag_ns), engine->riders->bins.limit_ns - 1);

    for (size_t i = 0; i < engine->count; i++)
        horizon = MIN(horizon, MAX(pl_timeline_busy_since(engine->rings[i]->timeline),
                                   pl_minus(time, engine->lag_ns + PATIENCE)));
    pl_riders_reap(engine->riders, horizon);
    close_until(engine, horizon - horizon % engine->riders->bins.every_ns);
    engine->advance_ns = time + 20 * PL_MS;
}

static void use(struct engine *engine, struct pl_cpu_ring *ring)
{
    const struct pl_record *record = &ring->next;

    ring->pending = false;
    if (record->type == PL_RECORD_SAMPLE) {
        engine->mute.doubted = 0;
        pl_timeline_sample(ring->timeline, record);
        if (record->pid > 0 && engine->mute.doubted == record->pid)
            pl_timeline_forget(ring->timeline);
    } else if (record->type == PL_RECORD_LOST) {
        pl_timeline_gap(ring->timeline);
        pl_riders_doubt(engine->riders);
    } else if (record->type == PL_RECORD_THROTTLE) {
        pl_timeline_gap(ring->timeline);
        pl_cpu_ring_retick(ring, 0); /* some kernels leave a throttled tick dead */
    } else if (record->time <= engine->riders->bins.limit_ns) {
        if (record->type == PL_RECORD_EXIT)
            pl_timeline_exit(ring->timeline, record->pid, record->tid);
        engine->stirred_ns = record->time;
        pl_riders_note(engine->riders, record);
    }
}

static void sift_down(struct head *heap, size_t count, size_t at)
{
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1].time < heap[child].time;
        if (heap[at].time <= heap[child].time)
            return;
        struct head moved = heap[at];
        heap[at] = heap[child];
        heap[child] = moved;
    }
}

/* By time across the rings: a child may be forked on one CPU and first run on another. */
static void drain(struct engine *engine, uint64_t now)
{
    struct head *heap = engine->heap;
    size_t count = 0;
    bool overrun = false;

    for (size_t i = 0; i < engine->count; i++) {
        pl_ring_begin(engine->rings[i]->ring);
        pl_cpu_ring_fetch(engine->rings[i], &overrun);
        if (engine->rings[i]->pending)
            heap[count++] = (struct head){engine->rings[i]->next.time, engine->rings[i]};
    }
    for (size_t i = count; i-- > 0;)
        sift_down(heap, count, i);
    while (count && heap[0].time <= now) {
        if (heap[0].time >= engine->advance_ns)
            advance(engine, heap[0].time);
        use(engine, heap[0].ring);
        pl_cpu_ring_fetch(heap[0].ring, &overrun);
        heap[0].time = heap[0].ring->next.time;
        if (!heap[0].ring->pending)
            heap[0] = heap[--count];
        sift_down(heap, count, 0);
    }
    while (count)
        pl_cpu_ring_release(heap[--count].ring, &overrun);
    if (overrun)
        pl_riders_doubt(engine->riders);
}

/* Closes the rings of CPUs that have been offline, and takes the others' out of `cpus`. */
static bool drop_dead_rings(struct engine *engine, struct pl_ids *cpus, uint64_t now, bool suspect)
{
    size_t had = engine->count;

    for (size_t i = engine->count; i-- > 0;) {
        struct pl_cpu_ring *ring = engine->rings[i];

        if (pl_ids_has(cpus, (unsigned)ring->cpu) && pl_cpu_ring_alive(ring, now, suspect)) {
            pl_ids_remove(cpus, (unsigned)ring->cpu);
            continue;
        }
        pl_cpu_ring_close(ring);
        engine->rings[i] = engine->rings[--engine->count];
    }
    return engine->count < had;
}

/* The other CPUs' rings may have taken nearly all that can be locked. */
static void add_late_ring(struct engine *engine, int cpu, struct pl_error *cause)
{
    size_t usual = engine->config.bytes;
    struct pl_error error;
    int result;

    while ((result = add_ring(engine, cpu, &error)) == -ENOBUFS &&
           engine->config.bytes > SMALLEST_RING_BYTES)
        engine->config.bytes /= 2;
    engine->config.bytes = usual;
    if (result)
        *cause = error;
    else
        pl_cpu_ring_start(engine->rings[engine->count - 1], pl_now());
}

/* Drains, and closes no bin until it is known and flagged whether a CPU has come or gone. */
static void drain_and_follow_hotplug(struct engine *engine, uint64_t now)
{
    const struct pl_source_config *config = &engine->riders->source.config;
    enum pl_hotplug_news news = pl_hotplug_poll(&engine->hotplug, now);
    struct pl_error cause = {""};
    struct pl_ids cpus = {0};

    if (news == PL_HOTPLUG_CHANGE)
        engine->advance_ns = PL_NEVER;
    drain(engine, now);
    if (!news)
        return;
    if (!pl_plan_cpus(config->spec, &cpus, &cause) &&
        (drop_dead_rings(engine, &cpus, now, news == PL_HOTPLUG_CHANGE) || cpus.count)) {
        for (size_t i = 0; !engine->finished && i < cpus.count; i++)
            add_late_ring(engine, (int)cpus.items[i], &cause);
        pl_riders_gap(engine->riders, pl_now());
        open_doorbell(engine);
    }
    pl_hotplug_note_lack(&engine->hotplug, config, &cause);
    pl_ids_clear(&cpus);
}

static void serve(struct pl_source *source, uint64_t now)
{
    struct engine *engine = ((struct pl_rider *)source)->engine;
    struct epoll_event woken[64];

    if (now < source->due_ns) {
        while (epoll_wait(source->fd, woken, PL_COUNT(woken), 0) == PL_COUNT(woken))
            continue;
        if (engine->doorbell.armed) {
            pl_doorbell_hush(&engine->doorbell);
            engine->stirred_ns = now;
            source->due_ns = MIN(source->due_ns, now + EXEC_IS_DONE);
            return;
        }
    } else if (engine->config.timeline.tick_ns >= SHORTEST_ALIGNED) {
        for (size_t i = 0; i < engine->count; i++)
            pl_cpu_ring_align(engine->rings[i]);
    }
    /* What rang before it is armed must be in the drain below. */
    if (now > engine->stirred_ns + 4 * busy_sleep(engine) && pl_doorbell_arm(&engine->doorbell))
        now = pl_now();
    drain_and_follow_hotplug(engine, now);
    pl_riders_tend(engine->riders, now);
    pl_mute_tend(&engine->mute, engine->rings, engine->count, now);
    if (engine->config.timeline.slow_tick_ns)
        pl_doze_tend(&engine->doze, engine->rings, engine->count, now);
    advance(engine, now);
    pl_riders_peek(engine->riders, now);
    source->over = pl_ledger_over(engine->riders->ledger);
    schedule(engine, now);
    for (size_t i = 0; i < engine->count; i++) {
        uint64_t due = pl_stagger_serve(&engine->rings[i]->stagger, now);

        source->due_ns = MIN(source->due_ns, due);
    }
}

static void restart(struct pl_source *source, uint64_t now)
{
    struct engine *engine = ((struct pl_rider *)source)->engine;

    pl_doze_restart(&engine->doze);
    drain_and_follow_hotplug(engine, now);
    pl_bins_restart(&engine->riders->bins, now);
    schedule(engine, now);
}

static void finish(struct pl_source *source, uint64_t end_ns)
{
    struct engine *engine = ((struct pl_rider *)source)->engine;
    /* Quick ticks make each busy CPU tell who it is running. */
    struct timespec wait = pl_timespec(engine->shortest_tick_ns + PL_MS);

    if (engine->finished)
        return;
    engine->finished = true;
    end_ns = MAX(end_ns, engine->riders->bins.closed_ns + 1);
    pl_riders_limit(engine->riders, end_ns);
    for (size_t i = 0; i < engine->count; i++) {
        pl_timeline_limit(engine->rings[i]->timeline, end_ns);
        pl_cpu_ring_retick(engine->rings[i], engine->shortest_tick_ns);
    }
    nanosleep(&wait, NULL);
    drain_and_follow_hotplug(engine, pl_now());
    for (size_t i = 0; i < engine->count; i++)
        pl_cpu_ring_flush(engine->rings[i], end_ns);
    pl_riders_reap(engine->riders, PL_NEVER);
    pl_riders_peek(engine->riders, end_ns);
    close_until(engine, end_ns);
}

static void free_engine(struct engine *engine)
{
    close_rings(engine);
    free(engine->rings);
    free(engine->heap);
    pl_ids_clear(&engine->cpus);
    pl_mute_clear(&engine->mute);
    pl_doze_clear(&engine->doze);
    pl_doorbell_close(&engine->doorbell);
    pl_hotplug_close(&engine->hotplug);
    free(engine);
}

static void close_engine(struct pl_source *source)
{
    struct pl_rider *rider = (struct pl_rider *)source;
    struct engine *engine = rider->engine;

    if (!engine)
        return;
    pl_rider_clear(rider);
    struct pl_rider **link = &engine->riders;
    while (*link != rider)
        link = &(*link)->next;
    *link = rider->next;
    if (!engine->riders) {
        free_engine(engine);
        pl_close(&source->fd);
    } else if (link == &engine->riders) {
        /* In a daemon the first may fail to start, and the others go on. */
        engine->riders->source.fd = source->fd;
        engine->config.timeline.plan = engine->riders->source.config.plan;
    }
}

static size_t descriptors(const struct pl_watch_spec *spec, const struct pl_plan *plan)
{
    /* The ring's owner, perhaps a doorbell, and each group's switches, tick, outlet and perhaps
     * sampler. */
    return pl_plan_cpu_descriptors(spec, plan, 1 + wants_doorbell(spec), 3 + may_mute(spec)) +
           pl_stagger_descriptors(spec, plan);
}

const struct pl_source_ops pl_switch_engine = {
    sizeof(struct pl_rider), open_engine, begin, serve, restart, finish, close_engine, descriptors,
};
