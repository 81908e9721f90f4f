/* SPDX-License-Identifier: GPL-2.0-only */
/* Writes one run into a recording. For one thread at a time. */
#ifndef PL_RECORD_STORE_H
#define PL_RECORD_STORE_H

#include "record/db.h"
#include "record/track.h"

struct pl_store;

/* A batch without its rows, or several empty ones of one length that follow one another. */
struct pl_stored_interval {
    size_t track; /* its place among those that the store was opened with */
    uint64_t start_ns, end_ns, first_slot, last_slot, unix_offset_ns, repeats;
    unsigned flags;
    bool peek;
};

struct pl_stored_row {
    const struct pl_identity *who;
    unsigned flags;
    double coverage;
    uint64_t enabled_ns;
    const double *values; /* one for each column, or NULL */
    const char *raw;      /* see raw.h; or NULL */
};

/* Each path is absolute, and its file exists. Messages start with `name`. */

/* Whether the file is empty or a recording that this release may write. It changes nothing. */
int pl_store_check(const char *path, const char *name, struct pl_error *error);
/* Moves what a killed run has left in the log into the file. */
int pl_store_settle(const char *path, const char *name, struct pl_error *error);

struct pl_store_config {
    const char *path, *name;
    bool append; /* otherwise what the file holds is dropped */
    const struct pl_run *run;
    const struct pl_track *const *tracks;
    size_t track_count;
};
int pl_store_open(const struct pl_store_config *config, struct pl_store **store,
                  struct pl_error *error);
/*
 * Leaves one file, if no reader is in the way. With `complete` it notes that nothing is missing.
 * False if some rows are only in the log. Accepts NULL.
 */
bool pl_store_close(struct pl_store *store, bool complete);

/* Moves the log into the file. False if a reader or a full disk keeps part of it back. */
bool pl_store_empty_log(struct pl_store *store);

/* What is added between `begin` and `commit` is stored whole or not at all. */
void pl_store_begin(struct pl_store *store);
void pl_store_interval(struct pl_store *store, const struct pl_stored_interval *interval);
/* Of the last interval. */
void pl_store_row(struct pl_store *store, const struct pl_stored_row *row);
void pl_store_hit(struct pl_store *store, size_t track, const struct pl_hit *hit);
void pl_store_mark(struct pl_store *store, const struct pl_mark *mark);
void pl_store_notice(struct pl_store *store, size_t track, const struct pl_notice *notice);
/* The message is only the cause. After a failure it may be tried again. */
int pl_store_commit(struct pl_store *store, struct pl_error *error);
/* What the file will hold once the log is in it. */
uint64_t pl_store_bytes(struct pl_store *store);

/* store_watch.c. Each gives the new id. A watch's rows go into the table rows_NUMBER. */
int64_t pl_store_add_run(struct pl_db *db, const struct pl_run *run);
int64_t pl_store_add_watch(struct pl_db *db, int64_t run, const struct pl_track *track,
                           int64_t *number);

#endif
