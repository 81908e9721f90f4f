/* SPDX-License-Identifier: GPL-2.0-only */
/* A recording that is being read, from the inside. */
#ifndef PL_RECORD_READER_H
#define PL_RECORD_READER_H

#include "base/map.h"
#include "record/layout.h"
#include "record/tape.h"

/* The lines of one table, in order. */
struct pl_cursor {
    sqlite3_stmt *select;
    bool begun, has_line;
};

/* What the file says of a track, by its index. */
struct pl_lane {
    int64_t watch, rows_number;
    size_t owner; /* the first lane with that table, whose cursor serves all */
    struct pl_cursor rows;
};

struct pl_reader {
    struct pl_tape tape;
    struct pl_db db;
    int64_t *run_ids;
    size_t run_id_count;
    struct pl_lane *lanes;
    size_t lane_count;
    struct pl_map lane_of; /* from a watch's id to its track */
    int64_t last_interval;

    size_t run; /* whose entries are being given */
    struct pl_cursor intervals, peeks, marks, alerts;
    uint64_t repeated; /* how many of the present line's intervals have been given */
    sqlite3_stmt *find_identity;
    struct pl_map identities; /* by id */

    /* The last entry. */
    const struct pl_track *track;
    struct pl_batch *batch;
    struct pl_buf values; /* doubles: each row's columns, if a script made any of them */
    struct pl_mark mark;
    struct pl_schema notice_schema;
    struct pl_notice notice;
    struct pl_identity *notice_who;
};

/* reader_watch.c: fills in the runs, the tracks and the lanes. */
void pl_reader_describe(struct pl_reader *reader);

/* reader_hit.c */
void pl_reader_describe_profiles(struct pl_reader *reader);
void pl_reader_list_hits(struct pl_reader *reader, pl_hit_fn *take, void *context);

#endif
