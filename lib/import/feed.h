/* SPDX-License-Identifier: GPL-2.0-only */
/* A file's items in order of time, even if its rows have been sorted by something else. */
#ifndef PL_IMPORT_FEED_H
#define PL_IMPORT_FEED_H

#include "import/parser.h"

enum {
    /* As many as a spreadsheet holds. */
    PL_MOST_SORTED = 1 << 20
};

struct pl_feed {
    struct pl_parser parser;
    uint64_t given;         /* how many items this pass has had */
    uint64_t disorder_line; /* if above 0, rows are out of order there, and go by `places` */
    struct pl_line_place *places;
    size_t place_count;
};

int pl_feed_rewind(struct pl_feed *feed, struct pl_error *error);
/* Gives 1 with the parser's item, or 0 at the end. */
int pl_feed_next(struct pl_feed *feed, struct pl_error *error);
/* Says that the current item is out of order. Gives PL_AGAIN, or a refusal. */
int pl_feed_sort(struct pl_feed *feed, struct pl_error *error);
double pl_feed_progress(const struct pl_feed *feed);
void pl_feed_clear(struct pl_feed *feed);

#endif
