/* SPDX-License-Identifier: GPL-2.0-only */
/* From a track's rows to a watch's: its target filters them, and its `per` folds them. */
#ifndef PL_RUN_REPLAY_ROWS_H
#define PL_RUN_REPLAY_ROWS_H

#include "base/map.h"
#include "run/replay_filter.h"

/* Which of a track's readings goes into which of a watch's. */
struct pl_wiring {
    struct pl_wire {
        size_t from, to;
        uint64_t factor; /* from the one's scale to the other's */
        bool is_level;
        bool looks_counted; /* it is a level that the track takes for a count */
    } * items;
    size_t count, readings;
};

/* Set the first three and zero the rest. It lasts for a run, which may be in several tracks. */
struct pl_sieve {
    const struct pl_watch_spec *spec;
    uint64_t first_key; /* of its identities; far from those of other runs */
    size_t most;        /* identities at a time */
    bool narrowed;      /* it has left a row out */
    bool overflowed;    /* it has met `most` */
    bool blinded;       /* the track's row named other may hide a match */
    size_t matched, exits;
    /* Private. */
    const struct pl_wiring *wiring;
    enum pl_per per; /* the track's */
    bool keyed;      /* its keys hold in every track of the run */
    struct pl_filter filter;
    uint64_t keys;
    size_t live;
    struct pl_map members, families, series;
};

void pl_sieve_mount(struct pl_sieve *sieve, const struct pl_track *track,
                    const struct pl_wiring *wiring);
/* A new batch with the same times. What finds no memory is flagged lost; NULL if nothing did. */
struct pl_batch *pl_sieve_pass(struct pl_sieve *sieve, const struct pl_batch *batch);
void pl_sieve_clear(struct pl_sieve *sieve);

#endif
