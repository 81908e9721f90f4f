/* SPDX-License-Identifier: GPL-2.0-only */
/* Batches on a grid of time, filled from slices that may cross its edges. No system calls. */
#ifndef PL_SOURCE_BINS_H
#define PL_SOURCE_BINS_H

#include "base/batch.h"
#include "base/view.h"
#include "source/peek.h"
#include "source/scaling.h"

struct pl_bins {
    uint64_t every_ns;
    size_t events;
    uint64_t closed_ns; /* everything before this has been emitted */
    uint64_t limit_ns;  /* the end of the run, or PL_NEVER */
    /* These happen at a slice's end, so they are not spread over it. */
    bool at_end[PL_MAX_EVENTS];
    void (*emit)(void *context, struct pl_batch *batch);
    void *context;
    struct pl_peek peek;
    struct pl_scaler scaler;
    /* Private. */
    uint64_t floor_ns; /* what came before it is not wanted */
    struct pl_bin {
        struct pl_batch *batch;
        struct pl_map shares;
    } * open;
    size_t count;
    bool starved;
};

/*
 * Spreads readings over the bins from t0 to t1, by time and without losing a count to rounding.
 * What falls before the open bins, or across the limit, goes to the nearest open one.
 */
void pl_bins_credit(struct pl_bins *bins, struct pl_identity *who, uint64_t t0, uint64_t t1,
                    const struct pl_reading *readings, unsigned flags);
/* The same for one of the processes in a row, which is to be scaled by its own times. */
void pl_bins_credit_task(struct pl_bins *bins, struct pl_identity *who, uint64_t task, uint64_t t0,
                         uint64_t t1, const struct pl_reading *readings, unsigned flags);
/* Adds to one reading of a row, at one moment. */
void pl_bins_count(struct pl_bins *bins, struct pl_identity *who, uint64_t time, size_t reading,
                   uint64_t amount, unsigned flags);
/* Gives `who` a row with these flags in the bin that holds `time`. */
void pl_bins_mark(struct pl_bins *bins, struct pl_identity *who, uint64_t time, unsigned flags);
/* Flags whole bins. */
void pl_bins_flag(struct pl_bins *bins, uint64_t t0, uint64_t t1, unsigned flags);
/* Emits the bins that end by `time`; at the limit, the last short one too. */
void pl_bins_close(struct pl_bins *bins, uint64_t time);
/* Emits all that is open, and from then on drops the part of a slice that came before `time`. */
void pl_bins_restart(struct pl_bins *bins, uint64_t time);
void pl_bins_clear(struct pl_bins *bins);

#endif
