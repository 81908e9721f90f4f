/* SPDX-License-Identifier: GPL-2.0-only */
/* Stored runs, read back in order and in constant memory, whatever kind of file holds them. */
#ifndef PL_RECORD_TAPE_H
#define PL_RECORD_TAPE_H

#include "record/track.h"

/* It lasts until the tape's next call. */
struct pl_entry {
    enum {
        PL_ENTRY_BATCH,
        /* Counts as the watch's budgets saw them, ahead of their batches. Never add them to those.
         */
        PL_ENTRY_PEEK,
        PL_ENTRY_MARK,
        PL_ENTRY_ALERT
    } kind;
    const struct pl_run *run;
    const struct pl_track *track; /* NULL for a mark */
    /* The caller may add rows to it. A process that sleeps has a row only when it is first seen. */
    struct pl_batch *batch;
    const struct pl_mark *mark;
    const struct pl_notice *notice;
};

/* The first member of each kind. */
struct pl_tape {
    const struct pl_tape_ops *ops;
    char *path;
    struct pl_run **runs;
    size_t run_count;
    struct pl_track **tracks; /* by run */
    size_t track_count;
    double progress; /* from 0 to 1 */
};

/* False ends the listing. */
typedef bool pl_mark_fn(void *context, const struct pl_run *run, const struct pl_mark *mark);

/* False ends the listing. The hit and all that it points to last for the call. */
typedef bool pl_hit_fn(void *context, const struct pl_track *track, const struct pl_hit *hit);

struct pl_tape_ops {
    /*
     * Gives 1, or 0 at the end. Run follows run. A track's batches come in order, and a mark or an
     * alert comes before the first batch that ends after it.
     */
    int (*next)(struct pl_tape *tape, struct pl_entry *entry, struct pl_error *error);
    /* The same entries then come again, even if the file has grown. */
    int (*rewind)(struct pl_tape *tape, struct pl_error *error);
    /* Lists the marks in order, and leaves the tape where it is. May be NULL. */
    int (*marks)(struct pl_tape *tape, pl_mark_fn *take, void *context, struct pl_error *error);
    /* Frees what is the kind's own. */
    void (*clear)(struct pl_tape *tape);
    /*
     * Lists the samples of all profiles, then their losses, each track's in order of time. It
     * leaves the tape where it is. May be NULL.
     */
    int (*hits)(struct pl_tape *tape, pl_hit_fn *take, void *context, struct pl_error *error);
};

/* Each adds a zeroed one, which the tape owns. NULL without memory. */
struct pl_run *pl_tape_add_run(struct pl_tape *tape);
struct pl_track *pl_tape_add_track(struct pl_tape *tape, const struct pl_run *run);
/* Accepts NULL. */
void pl_tape_close(struct pl_tape *tape);

/* reader.c. Every message names the path. */
int pl_recording_open(const char *path, struct pl_tape **tape, struct pl_error *error);
/* Whether a file that starts so is SQLite's, and so a recording or nothing that can be read. */
bool pl_recording_starts(const void *bytes, size_t size);

#endif
