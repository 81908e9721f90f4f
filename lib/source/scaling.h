/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Fills in `inferred` as a batch closes. Tasks differ in their rates, and in how much of their time
 * falls into a group's turns, so a row that is scaled as one would favour the lucky. Instead each
 * task in it is scaled by its own times. Time in which a task was not counted at all is owed, and
 * is paid at that task's rate when it is next counted: sums of batches then come out right, while
 * each row's estimate still rests on its own interval alone. No system calls.
 */
#ifndef PL_SOURCE_SCALING_H
#define PL_SOURCE_SCALING_H

#include "base/batch.h"
#include "base/map.h"

/* Zeroed, it does nothing until it sees a multiplexed reading. Without memory it only scales worse.
 */
struct pl_scaler {
    bool unwanted; /* nothing can be multiplexed */
    /* Private. */
    bool active;
    struct pl_map debtors;
    size_t sweep_at;
};

void pl_scaler_note_share(struct pl_scaler *scaler, struct pl_map *shares,
                          const struct pl_identity *who, uint64_t task,
                          const struct pl_reading *readings, size_t count);

/*
 * Tells of readings that have been added to a row of an open batch, whose `shares` start zeroed.
 * `task` is 0 for readings that are no single task's.
 */
static inline void pl_scaler_note(struct pl_scaler *scaler, struct pl_map *shares,
                                  const struct pl_identity *who, uint64_t task,
                                  const struct pl_reading *readings, size_t count)
{
    if (!scaler->unwanted)
        pl_scaler_note_share(scaler, shares, who, task, readings, count);
}

/* Batches must come in order of time. Empties `shares`. */
void pl_scaler_apply(struct pl_scaler *scaler, struct pl_map *shares, struct pl_batch *batch);
/* For a batch that is dropped. */
void pl_scaler_forget(struct pl_map *shares);
void pl_scaler_clear(struct pl_scaler *scaler);

#endif
