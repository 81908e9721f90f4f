/* SPDX-License-Identifier: GPL-2.0-only */
/* The format of recordings, which docs/recordings.md describes. Every version stays readable. */
#ifndef PL_RECORD_LAYOUT_H
#define PL_RECORD_LAYOUT_H

#include "record/db.h"
#include "record/track.h"

/* A watch's rows, in a table of their own, have these columns and then one for each value. */
#define PL_ROW_COLUMNS "interval, identity, flags, coverage, enabled_ns, raw"
enum {
    PL_AT_INTERVAL,
    PL_AT_IDENTITY,
    PL_AT_FLAGS,
    PL_AT_COVERAGE,
    PL_AT_ENABLED,
    PL_AT_RAW,
    PL_AT_VALUES
};

/* Those before PL_KIND_METRIC are events. */
enum pl_column_kind {
    PL_KIND_COUNT,
    PL_KIND_CLOCK,
    PL_KIND_LEVEL,
    PL_KIND_LEAST,
    PL_KIND_MOST,
    PL_KIND_METRIC,
    PL_KIND_FUNCTION
};
extern const char *const pl_column_kind_names[];

/* By enum pl_expr_op. */
extern const char *const pl_step_names[];

/*
 * 1 for a recording that this release can read and add to, and 0 for an empty file. Anything else
 * is a failure, with a message that starts with `path`.
 */
int pl_layout_check(struct pl_db *db, const char *path, struct pl_error *error);
void pl_layout_create(struct pl_db *db);
/* A file gets the tables of profiles with its first profile. */
bool pl_layout_has_profiles(struct pl_db *db);
void pl_layout_add_profiles(struct pl_db *db);
/* Makes the table rows_NUMBER, and a view that shows it as the CSV output would. */
void pl_layout_add_rows(struct pl_db *db, const struct pl_track *track, int64_t number,
                        const char *view);

#endif
