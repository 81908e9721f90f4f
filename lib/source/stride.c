/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Runs a source at a shorter interval and folds its batches back. Bytes from /proc reach a budget
 * only with their batch, which must then not take as long as the watch's own interval.
 */
#include "source/reading_source.h"

#include <sys/param.h>

#include "base/batch.h"

struct stride {
    struct pl_source source;
    struct pl_source *inner;
    struct pl_watch_spec spec; /* a shallow copy, with the shorter interval */
    uint64_t steps;            /* in one interval */
    struct pl_batch *held;
    bool begun; /* an interval has ended, so the next is a whole one */
};

static uint64_t count_steps(uint64_t every_ns)
{
    uint64_t steps = MAX(every_ns / PL_OS_PERIOD, 1);

    while (every_ns % steps)
        steps--;
    return steps;
}

bool pl_stride_is_needed(const struct pl_source_config *config)
{
    return config->peek && pl_readings_have_bytes(config) &&
           count_steps(config->spec->every_ns) > 1;
}

static void release(struct stride *stride)
{
    struct pl_batch *batch = stride->held;

    if (!batch)
        return;
    stride->held = NULL;
    if (batch->last_slot - batch->first_slot + 1 < stride->steps)
        batch->flags |= PL_SHORT;
    batch->first_slot /= stride->steps;
    batch->last_slot /= stride->steps;
    if (batch->first_slot < batch->last_slot)
        batch->flags |= PL_LATE;
    stride->source.config.emit(stride->source.config.context, batch);
}

static void take_batch(void *context, struct pl_batch *batch)
{
    struct stride *stride = context;
    bool ends = pl_batch_ends_interval(batch, stride->steps);

    batch->flags &= ~(unsigned)PL_LATE;
    if (stride->held) {
        pl_batch_fold(stride->held, batch, PL_HELD_ROWS);
        pl_batch_free(batch);
    } else {
        stride->held = batch;
    }
    if (!ends)
        return;
    /* A late step that passes the edge stays whole, and makes this interval the longer one. */
    uint64_t last = stride->held->last_slot;
    uint64_t past = (last + 1) % stride->steps;
    stride->held->last_slot = last - past;
    stride->held->flags |= past > stride->steps / 2 ? PL_LATE : 0;
    stride->held->first_slot -= stride->begun ? stride->held->first_slot % stride->steps : 0;
    stride->begun = true;
    release(stride);
}

static void take_peek(void *context, struct pl_batch *batch)
{
    const struct pl_source_config *config = &((struct stride *)context)->source.config;

    config->peek(config->context, batch);
}

static void follow(struct stride *stride)
{
    stride->source.fd = stride->inner->fd;
    stride->source.due_ns = stride->inner->due_ns;
    stride->source.over = stride->inner->over;
}

static int open_stride(struct pl_source *source, struct pl_error *error)
{
    struct stride *stride = (struct stride *)source;
    struct pl_source_config config = source->config;

    stride->steps = count_steps(config.spec->every_ns);
    stride->spec = *config.spec;
    stride->spec.every_ns /= stride->steps;
    config.spec = &stride->spec;
    config.strided = true;
    config.emit = take_batch;
    config.peek = take_peek;
    config.context = stride;
    int result = pl_source_open(&config, &stride->inner, error);
    if (!result)
        follow(stride);
    return result;
}

static void begin(struct pl_source *source, uint64_t now)
{
    struct stride *stride = (struct stride *)source;

    stride->inner->ops->begin(stride->inner, now);
    follow(stride);
}

static void serve(struct pl_source *source, uint64_t now)
{
    struct stride *stride = (struct stride *)source;

    stride->inner->ops->serve(stride->inner, now);
    follow(stride);
}

static void restart(struct pl_source *source, uint64_t now)
{
    struct stride *stride = (struct stride *)source;

    stride->inner->ops->restart(stride->inner, now);
    release(stride);
    stride->begun = false;
    follow(stride);
}

static void finish(struct pl_source *source, uint64_t end_ns)
{
    struct stride *stride = (struct stride *)source;

    stride->inner->ops->finish(stride->inner, end_ns);
    release(stride);
}

static void close_stride(struct pl_source *source)
{
    struct stride *stride = (struct stride *)source;

    pl_source_close(stride->inner);
    pl_batch_free(stride->held);
}

const struct pl_source_ops pl_stride_source = {
    .size = sizeof(struct stride),
    .open = open_stride,
    .begin = begin,
    .serve = serve,
    .restart = restart,
    .finish = finish,
    .close = close_stride,
};
