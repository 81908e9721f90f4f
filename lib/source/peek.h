/* SPDX-License-Identifier: GPL-2.0-only */
/* A copy of what a source has counted since it was last asked, ahead of the interval's end. */
#ifndef PL_SOURCE_PEEK_H
#define PL_SOURCE_PEEK_H

#include "base/batch.h"
#include "base/clock.h"

#define PL_PEEK_PERIOD PL_MS

struct pl_peek {
    size_t events;  /* 0 if nobody peeks */
    unsigned flags; /* for the next batch */
    struct pl_batch *batch;
};

/* `readings` may be NULL. */
void pl_peek_add(struct pl_peek *peek, struct pl_identity *who, const struct pl_reading *readings,
                 unsigned flags);
/* NULL if there is no news. */
struct pl_batch *pl_peek_take(struct pl_peek *peek, uint64_t now);

#endif
