/* SPDX-License-Identifier: GPL-2.0-only */
/* The way of a trace's or a profile's samples from the sampler to the rules thread. */
#include "base/clock.h"
#include "run/parts.h"

enum {
    MOST_BYTES = 128 << 20,
    KEPT_BYTES = 4 << 20, /* of a buffer that has been emptied */
    AT_ONCE = 128
};

static bool is_wanted(const struct pl_sample *sample, bool waiting)
{
    return !waiting || sample->kind >= PL_SAMPLE_MAP;
}

bool pl_samples_push(struct pl_watch *watch, const struct pl_buf *samples, uint64_t unix_offset_ns)
{
    struct pl_sample_queue *queue = &watch->samples;
    const struct pl_sample *sample;
    bool whole = true;

    pthread_mutex_lock(&watch->queue.lock);
    PL_EACH_SAMPLE(sample, samples) {
        size_t start = queue->waiting.size;

        if (!is_wanted(sample, watch->waiting))
            continue;
        /* Maps get more room than events, since every later sample needs them. */
        bool is_event = sample->kind <= PL_SAMPLE_LOST;
        if (start < (is_event ? MOST_BYTES : 2 * (size_t)MOST_BYTES))
            pl_buf_add(&queue->waiting, sample, sample->size);
        queue->waiting.failed = false;
        if (queue->waiting.size > start) {
            ((struct pl_sample *)(queue->waiting.data + start))->unix_ns =
                sample->mono_ns + unix_offset_ns;
            continue;
        }
        whole = false;
        queue->dropped.amount += sample->kind == PL_SAMPLE_LOST ? sample->amount : 1;
        queue->dropped.mono_ns = sample->mono_ns;
        queue->dropped.unix_ns = sample->mono_ns + unix_offset_ns;
    }
    pthread_mutex_unlock(&watch->queue.lock);
    return whole;
}

static void refill(struct pl_watch *watch)
{
    struct pl_sample_queue *queue = &watch->samples;

    if (queue->taken.capacity > KEPT_BYTES)
        pl_buf_free(&queue->taken);
    struct pl_buf spare = queue->taken;
    pl_buf_clear(&spare);
    queue->at = 0;
    pthread_mutex_lock(&watch->queue.lock);
    queue->taken = queue->waiting;
    queue->waiting = spare;
    queue->gap = queue->dropped;
    queue->dropped = (struct pl_sample){0};
    pthread_mutex_unlock(&watch->queue.lock);
}

static void take_gap(struct pl_watch *watch)
{
    struct pl_sample lost = watch->samples.gap;

    watch->samples.gap = (struct pl_sample){0};
    lost.size = sizeof(lost);
    lost.kind = PL_SAMPLE_LOST;
    lost.pid = lost.tid = lost.cpu = -1;
    watch->sampling->take(watch, &lost);
}

static bool take_until(struct pl_watch *watch, uint64_t until)
{
    struct pl_sample_queue *queue = &watch->samples;
    size_t count = 0;

    if (queue->at == queue->taken.size)
        refill(watch);
    for (; count < AT_ONCE && queue->at < queue->taken.size; count++) {
        const struct pl_sample *sample = (const struct pl_sample *)(queue->taken.data + queue->at);

        if (sample->mono_ns > until)
            break;
        queue->at += sample->size;
        watch->sampling->take(watch, sample);
    }
    if (queue->at < queue->taken.size || !queue->gap.mono_ns)
        return count;
    take_gap(watch);
    return true;
}

/* A batch is queued after its samples, and waits for those alone: later ones may never cease. */
struct pl_batch *pl_samples_take(struct pl_watch *watch, uint64_t now, bool *took)
{
    struct pl_sample_queue *queue = &watch->samples;
    struct pl_batch *batch = queue->batch ? queue->batch : pl_queue_pop(&watch->queue, now);

    *took = take_until(watch, batch ? batch->end_ns : PL_NEVER);
    queue->batch = *took ? batch : NULL;
    return *took ? NULL : batch;
}
