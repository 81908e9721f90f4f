/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The watches on one set of the cpu engine's rings. Each has its own ledger and bins, and all hear
 * of every slice. The functions that take `first` act on the whole list.
 */
#ifndef PL_SOURCE_RIDERS_H
#define PL_SOURCE_RIDERS_H

#include "source/ledger.h"

/* So few keep rings of their own, where the processes that they do not watch can be muted. */
enum {
    PL_MOST_APART = 8
};

struct pl_rider {
    struct pl_source source;
    void *engine; /* the rings, and their merge */
    struct pl_rider *next;
    struct pl_bins bins;
    struct pl_ledger *ledger;
};

/* Whether both would ask for the same samples, and begin and end with their session. */
bool pl_riders_alike(const struct pl_watch_spec *a, const struct pl_watch_spec *b);
/* The open source whose rings this one can use, or NULL. */
struct pl_rider *pl_rider_companion(const struct pl_source_config *config);
/* As pl_ledger_new. It must be cleared even on failure. */
int pl_rider_open(struct pl_rider *rider, bool blind, struct pl_error *error);
void pl_rider_clear(struct pl_rider *rider);

void pl_riders_begin(struct pl_rider *first, const struct pl_ids *cpus, uint64_t now);
void pl_riders_credit(struct pl_rider *first, const struct pl_slice *slice);
void pl_riders_note(struct pl_rider *first, const struct pl_record *record);
void pl_riders_doubt(struct pl_rider *first);
/* Flags all open bins as lost. */
void pl_riders_gap(struct pl_rider *first, uint64_t now);
void pl_riders_tend(struct pl_rider *first, uint64_t now);
void pl_riders_reap(struct pl_rider *first, uint64_t time);
void pl_riders_peek(struct pl_rider *first, uint64_t now);
void pl_riders_limit(struct pl_rider *first, uint64_t end_ns);
void pl_riders_close_bins(struct pl_rider *first, uint64_t time);

#endif
