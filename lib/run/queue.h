/* SPDX-License-Identifier: GPL-2.0-only */
/* A watch's batches, on their way from the sampler to the rules. Neither ever waits for the other.
 */
#ifndef PL_RUN_QUEUE_H
#define PL_RUN_QUEUE_H

#include <pthread.h>

#include "base/batch.h"

struct pl_queue {
    pthread_mutex_t lock;
    struct pl_batch *first, *last;
    size_t bytes;
};

void pl_queue_init(struct pl_queue *queue);
void pl_queue_clear(struct pl_queue *queue);
/* Takes the batch. A full queue folds it into its newest: resolution suffers, totals survive. */
void pl_queue_push(struct pl_queue *queue, struct pl_batch *batch, uint64_t now);
/* The oldest, or NULL. Those that have waited too long come as one, so that the rules catch up. */
struct pl_batch *pl_queue_pop(struct pl_queue *queue, uint64_t now);

#endif
