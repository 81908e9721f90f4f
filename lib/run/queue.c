/* SPDX-License-Identifier: GPL-2.0-only */
#include "run/queue.h"

#include "base/clock.h"

enum {
    FULL_BYTES = 8 << 20
};
#define TOO_LONG (5 * PL_SECOND)

static size_t weight(const struct pl_batch *batch)
{
    return sizeof(*batch) + batch->capacity * pl_row_size(batch->events);
}

static void absorb(struct pl_batch *into, struct pl_batch *next)
{
    pl_batch_fold(into, next, PL_HELD_ROWS);
    into->flags |= PL_LATE;
    pl_batch_free(next);
}

void pl_queue_init(struct pl_queue *queue)
{
    *queue = (struct pl_queue){0};
    pthread_mutex_init(&queue->lock, NULL);
}

void pl_queue_clear(struct pl_queue *queue)
{
    for (struct pl_batch *batch; (batch = pl_queue_pop(queue, 0));)
        pl_batch_free(batch);
    pthread_mutex_destroy(&queue->lock);
}

void pl_queue_push(struct pl_queue *queue, struct pl_batch *batch, uint64_t now)
{
    batch->next = NULL;
    batch->queued_ns = now;
    pthread_mutex_lock(&queue->lock);
    if (queue->last && queue->bytes >= FULL_BYTES) {
        queue->bytes -= weight(queue->last);
        absorb(queue->last, batch);
    } else {
        *(queue->last ? &queue->last->next : &queue->first) = batch;
        queue->last = batch;
    }
    queue->bytes += weight(queue->last);
    pthread_mutex_unlock(&queue->lock);
}

static struct pl_batch *pop_if_before(struct pl_queue *queue, uint64_t time)
{
    pthread_mutex_lock(&queue->lock);
    struct pl_batch *batch = queue->first && queue->first->queued_ns < time ? queue->first : NULL;
    if (batch) {
        queue->first = batch->next;
        queue->last = queue->first ? queue->last : NULL;
        queue->bytes -= weight(batch);
    }
    pthread_mutex_unlock(&queue->lock);
    return batch;
}

struct pl_batch *pl_queue_pop(struct pl_queue *queue, uint64_t now)
{
    struct pl_batch *batch = pop_if_before(queue, PL_NEVER), *next;
    uint64_t stale = pl_minus(now, TOO_LONG);

    while (batch && batch->queued_ns < stale && (next = pop_if_before(queue, stale)))
        absorb(batch, next);
    return batch;
}
