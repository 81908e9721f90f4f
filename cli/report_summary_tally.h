/* SPDX-License-Identifier: GPL-2.0-only */
/* One watch added up for the summary, in memory that does not grow with the run. */
#ifndef CLI_REPORT_SUMMARY_TALLY_H
#define CLI_REPORT_SUMMARY_TALLY_H

#include "base/map.h"
#include "selection.h"

/* One identity, or several together. */
struct summary_line {
    struct pl_row *sum;
    double rank;
    bool gone;
    struct summary_peak {
        double value; /* per second for a count; NaN if there is none */
        uint64_t unix_ns;
    } peaks[];
};

struct summary_tally {
    const struct pl_track *track;
    size_t top;       /* how many lines will be shown; 0 for all */
    size_t ranked_by; /* a column */
    uint64_t watched_ns, intervals, late, lost, barred;
    uint64_t rows, partial_rows, estimated_rows;
    double least_coverage;
    /* The whole leaves out idle, beside which no process would show. */
    struct summary_line *whole, *idle, *rest;
    size_t rest_count;
    struct summary_line **lines; /* after summary_tally_rank, the greatest first */
    size_t line_count;
    /* Private. */
    struct pl_map living;
    size_t gone_count;
    struct pl_row *moment;
};

/* Those that give a bool give false without memory. */
bool summary_tally_begin(struct summary_tally *tally, const struct pl_track *track, size_t top);
bool summary_tally_add(struct summary_tally *tally, const struct pl_batch *batch,
                       const struct cli_selection *selection);
/* Leaves the top lines in order, and adds the others to `rest`. Nothing may be added afterwards. */
void summary_tally_rank(struct summary_tally *tally);
/* A line's totals and metrics, over all the time that was watched. */
void summary_tally_view(const struct summary_tally *tally, const struct summary_line *line,
                        struct pl_view *view);
void summary_tally_clear(struct summary_tally *tally);

/* report_summary_watch.c. Times are shown as offsets from `origin_ns`, a Unix time. */
void summary_write_watch(struct pl_buf *out, const struct summary_tally *tally, uint64_t origin_ns,
                         size_t width);

#endif
