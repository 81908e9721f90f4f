/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The task engine's open batch. Rows come from taps on single processes or threads; wider taps,
 * which the kernel passes on to newborn tasks, show what those missed.
 */
#ifndef PL_SOURCE_TALLY_H
#define PL_SOURCE_TALLY_H

#include "base/view.h"
#include "source/peek.h"
#include "source/scaling.h"
#include "source/tap.h"

struct pl_tally {
    size_t events;
    struct pl_batch *batch; /* NULL until something is added */
    unsigned flags;         /* for the batch */
    struct pl_peek peek;
    /* Private: what the wide taps have counted beyond the rows. */
    int64_t surplus[PL_MAX_EVENTS], surplus_ns;
    bool uncertain[PL_MAX_EVENTS];
    struct pl_scaler scaler;
    struct pl_map shares;
};

/* What taps have counted since they were last read. */
struct pl_takings {
    uint64_t ran_ns;
    uint64_t task; /* tells these taps from the others */
    bool ran, complete;
    struct pl_reading readings[PL_MAX_EVENTS];
};

void pl_tally_read(const struct pl_tally *tally, const struct pl_taps *taps,
                   struct pl_takings *takings);
/* Adds a row. With `takings` NULL, it only has flags. */
void pl_tally_add(struct pl_tally *tally, struct pl_identity *who, const struct pl_takings *takings,
                  unsigned flags);
/* Reads wide taps. Read them before the narrow ones, so that a surplus is never too high. */
void pl_tally_cover(struct pl_tally *tally, const struct pl_taps *taps);
/* Takes a row's counts off the surplus. */
void pl_tally_explain(struct pl_tally *tally, const struct pl_takings *takings);
/* Gives the surplus to `unattributed`. */
void pl_tally_settle(struct pl_tally *tally, struct pl_identity *unattributed);
/* Hands over the batch, without its times. NULL without memory. */
struct pl_batch *pl_tally_take(struct pl_tally *tally);
void pl_tally_clear(struct pl_tally *tally);

#endif
