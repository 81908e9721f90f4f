/* SPDX-License-Identifier: GPL-2.0-only */
#include "source/pace.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/view.h"

#define LONGEST_STEP (10 * PL_MS)

struct pace {
    struct pl_source source;
    struct pl_source *inner;
    struct pl_watch_spec spec; /* a shallow copy, with the engine's own interval */
    /* An engine that samples cannot be cut exactly, so it runs in steps that add up to intervals.
     */
    bool in_steps;
    bool delayed;
    bool off[PL_MAX_EVENTS];
    uint64_t start_ns, slots; /* of the present grid */
    uint64_t emitted, whole_intervals;
    struct pl_batch *held;
};

static bool is_spent(const struct pace *pace)
{
    return pace->spec.pace.intervals && pace->whole_intervals >= pace->spec.pace.intervals;
}

static uint64_t next_edge(const struct pace *pace)
{
    if (pace->spec.pace.whole || pace->delayed || is_spent(pace))
        return PL_NEVER;
    return pace->start_ns + (pace->slots + 1) * pace->source.config.spec->every_ns;
}

static void release(struct pace *pace, uint64_t slots, unsigned flags)
{
    struct pl_batch *batch = pace->held;

    if (!batch)
        return;
    pace->held = NULL;
    batch->flags = (batch->flags & ~(unsigned)(PL_LATE | PL_SHORT)) | flags;
    batch->first_slot = pace->emitted;
    pace->emitted += slots;
    batch->last_slot = pace->emitted - 1;
    pace->source.config.emit(pace->source.config.context, batch);
}

static void end_interval(struct pace *pace, uint64_t now)
{
    uint64_t every = pace->source.config.spec->every_ns;
    /* To the nearest, so that a late read is not followed by a sliver. */
    uint64_t slots = MAX((now - pace->start_ns + every / 2) / every - pace->slots, 1);

    pace->slots += slots;
    pace->whole_intervals++;
    release(pace, slots, slots > 1 ? PL_LATE : 0);
}

static void blank(const struct pace *pace, struct pl_batch *batch)
{
    for (size_t r = 0; r < batch->events; r++) {
        for (size_t i = 0; pace->off[r] && i < batch->count; i++)
            pl_batch_at(batch, i)->readings[r] = (struct pl_reading){0};
    }
}

static void take_batch(void *context, struct pl_batch *batch)
{
    struct pace *pace = context;
    uint64_t end_ns = batch->end_ns;

    blank(pace, batch);
    if (!pace->held && !is_spent(pace)) {
        pace->held = batch;
    } else {
        if (pace->held)
            pl_batch_fold(pace->held, batch, PL_HELD_ROWS);
        pl_batch_free(batch);
    }
    if (pace->in_steps && end_ns + pace->spec.every_ns / 2 > next_edge(pace))
        end_interval(pace, end_ns);
}

static void follow(struct pace *pace)
{
    struct pl_source *source = &pace->source;

    source->fd = pace->inner->fd;
    source->due_ns = MIN(pace->inner->due_ns, pace->in_steps ? PL_NEVER : next_edge(pace));
    source->over = !pace->spec.pace.outlasts && (pace->inner->over || is_spent(pace));
}

static uint64_t step_for(uint64_t every_ns)
{
    if (every_ns <= LONGEST_STEP)
        return every_ns;
    return every_ns % LONGEST_STEP ? PL_MS : LONGEST_STEP;
}

static int open_pace(struct pl_source *source, struct pl_error *error)
{
    struct pace *pace = (struct pace *)source;
    struct pl_source_config config = source->config;

    pace->spec = *config.spec;
    pace->in_steps = config.plan->method == PL_BY_SWITCH && !pace->spec.pace.whole;
    /* Between two cuts an engine still looks for CPUs and processes that have come or gone. */
    pace->spec.every_ns = pace->in_steps ? step_for(config.spec->every_ns) : PL_SECOND;
    pace->delayed = pace->spec.pace.delayed;
    memset(pace->off, pace->delayed || pace->spec.pace.paused, sizeof(pace->off));
    config.spec = &pace->spec;
    config.paced = true;
    config.emit = take_batch;
    config.context = pace;
    int result = pl_source_open(&config, &pace->inner, error);
    if (!result)
        follow(pace);
    return result;
}

static void begin(struct pl_source *source, uint64_t now)
{
    struct pace *pace = (struct pace *)source;

    /* Steps end on multiples of their length, so the first must begin on one. */
    if (pace->in_steps) {
        now = pl_next_multiple(now, pace->spec.every_ns);
        struct timespec start = pl_timespec(now);
        while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &start, NULL) == EINTR)
            continue;
    }
    pace->start_ns = now;
    pace->inner->ops->begin(pace->inner, now);
    follow(pace);
}

static void serve(struct pl_source *source, uint64_t now)
{
    struct pace *pace = (struct pace *)source;
    struct pl_source *inner = pace->inner;
    bool cuts = !pace->in_steps && now >= next_edge(pace);

    if (cuts) {
        inner->ops->restart(inner, now);
        end_interval(pace, now);
    }
    if (!cuts || now >= inner->due_ns)
        inner->ops->serve(inner, now);
    follow(pace);
}

static void restart(struct pl_source *source, uint64_t now)
{
    struct pace *pace = (struct pace *)source;

    pace->inner->ops->restart(pace->inner, now);
    if (pace->delayed && pace->held)
        pace->held->start_ns = pace->held->end_ns; /* its rows only say who is there */
    else
        release(pace, 1, PL_SHORT);
    pace->delayed = false;
    pace->start_ns = now;
    pace->slots = 0;
    follow(pace);
}

void pl_pace_switch(struct pl_source *source, size_t first, size_t count, bool on)
{
    struct pace *pace = (struct pace *)source;

    if (pace->delayed)
        restart(source, pl_now());
    else
        pace->inner->ops->restart(pace->inner, pl_now());
    follow(pace);
    memset(pace->off + first, !on, count);
}

static void finish(struct pl_source *source, uint64_t end_ns)
{
    struct pace *pace = (struct pace *)source;

    pace->inner->ops->finish(pace->inner, end_ns);
    release(pace, 1, PL_SHORT);
}

static void close_pace(struct pl_source *source)
{
    struct pace *pace = (struct pace *)source;

    pl_source_close(pace->inner);
    pl_batch_free(pace->held);
}

const struct pl_source_ops pl_pace_source = {
    sizeof(struct pace), open_pace, begin, serve, restart, finish, close_pace, NULL,
};
