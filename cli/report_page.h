/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the parts of the HTML report share. The tape is read twice: once to learn who is there and
 * how much must be folded, and once to write the rows, a chunk at a time.
 */
#ifndef CLI_REPORT_PAGE_H
#define CLI_REPORT_PAGE_H

#include <stdio.h>

#include "base/map.h"
#include "selection.h"

enum {
    PAGE_MOST_SERIES = 20000,  /* of one watch; the rest are summed as `other` */
    PAGE_MOST_MOMENTS = 10000, /* marks, and as many alerts */
    PAGE_SHIFTS = 64,
    PAGE_SHOWN = 256 /* a row's flag beside the library's: outputs write it */
};

/* The overview is what the page draws first. The detail is the rows, unless they are too many. */
enum page_tier {
    PAGE_DETAIL,
    PAGE_OVERVIEW,
    PAGE_TIERS
};

/* An identity under one name. */
struct page_series {
    struct pl_identity *who;
    size_t number;
    uint64_t last_interval;  /* of its last row, counted from 1 */
    size_t held[PAGE_TIERS]; /* its place in each fold, counted from 1 */
};

struct page_row {
    struct page_series *series;
    size_t at; /* in the batch; or SIZE_MAX, to say that a name is no longer in use */
};

struct page_interval {
    uint64_t start_ns, end_ns, unix_offset_ns;
    uint64_t count, counted_ns; /* of the intervals in a fold, which may have gaps */
    unsigned flags;
};

struct page_fold {
    unsigned shift; /* it takes 2^shift intervals at a time */
    struct page_interval open, written;
    struct pl_buf cells; /* doubles, for each series that has had a row in `open` */
    struct pl_buf bytes;
};

/* A track on its way to the page. */
struct page_lane {
    const struct pl_track *track;
    uint64_t origin_ns, start_ns, end_ns;
    uint64_t intervals, shown_rows, lost_intervals;
    /* How many rows a fold would have: the sum of these, from its shift up. */
    uint64_t rows_at[PAGE_SHIFTS + 1];
    bool crowded; /* it has more series than are kept apart */

    struct page_series **series;
    size_t series_count;
    struct pl_map by_key, by_name;
    struct pl_buf rows; /* of page_row, for the present batch */

    /* Terms are the numbers of a row that add up: 1 for a reading, or 5 if it was multiplexed. */
    struct page_reading {
        bool multiplexed, is_level;
        unsigned extreme; /* its column's */
        size_t term;
    } * readings;
    size_t terms, scripted;
    struct page_fold folds[PAGE_TIERS];
    size_t chunks;
};

int report_write_page(struct pl_tape *tape, const struct cli_selection *selection, FILE *out,
                      struct pl_error *error);

/* report_page_census.c */
int page_lane_init(struct page_lane *lane, const struct pl_track *track, uint64_t origin_ns);
void page_lane_clear(struct page_lane *lane);
/* Fills lane->rows from those of the batch's rows that are `wanted`. */
int page_lane_gather(struct page_lane *lane, struct pl_batch *batch, const bool *wanted);
void page_lane_count(struct page_lane *lane, const struct pl_batch *batch);
/* After the first reading: numbers the series and the terms, and chooses the folds. */
void page_lanes_plan(struct page_lane *lanes, size_t count);

/* report_page_rows.c. Each writes the chunks that it completes. */
int page_lane_write(struct page_lane *lane, const struct pl_batch *batch, FILE *out);
int page_lane_finish(struct page_lane *lane, FILE *out);

/* report_page_json.c. Each adds an object and a comma. */
void page_json_run(struct pl_buf *out, const struct pl_run *run, uint64_t origin_ns);
void page_json_lane(struct pl_buf *out, const struct page_lane *lane, size_t run);
void page_json_mark(struct pl_buf *out, const struct pl_mark *mark, size_t run, uint64_t origin_ns);
void page_json_alert(struct pl_buf *out, const struct pl_notice *notice,
                     const struct page_lane *lane);
/* Adds a member and a comma. NULL is an empty text. */
void page_json_text(struct pl_buf *out, const char *key, const char *text);
/* Puts the bracket in the place of the last comma, and a comma after it. */
void page_json_close(struct pl_buf *out, char bracket);

/* The NAME of proc/NAME/, or NULL for a counter or a metric. */
static inline const char *page_column_reading(const struct pl_track *track, size_t column)
{
    return track->codings && column < track->schema.events
               ? track->codings[track->schema.columns[column].first].reading
               : NULL;
}

#endif
