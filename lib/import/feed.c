/* SPDX-License-Identifier: GPL-2.0-only */
#include "import/feed.h"

#include <inttypes.h>
#include <stdlib.h>

struct pl_line_place {
    uint64_t unix_ns, end_ns, offset, line;
};

static int compare(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

/* Unix time comes first, since the monotonic clock starts again at a boot. */
static int compare_places(const void *left, const void *right)
{
    const struct pl_line_place *a = left, *b = right;

    if (a->unix_ns != b->unix_ns)
        return compare(a->unix_ns, b->unix_ns);
    return a->end_ns != b->end_ns ? compare(a->end_ns, b->end_ns) : compare(a->line, b->line);
}

static int refuse(const struct pl_feed *feed, const char *why, struct pl_error *error)
{
    return pl_fail(error, EINVAL,
                   "line %" PRIu64 ": time goes back, and the rows cannot be put in order, since "
                   "%s; give each run a file of its own, sorted by time",
                   feed->disorder_line, why);
}

static int list_places(struct pl_feed *feed, struct pl_error *error)
{
    const struct pl_item *item = &feed->parser.item;
    size_t starts = 0;
    int status;

    while ((status = pl_parser_next(&feed->parser, error)) > 0) {
        bool is_start = item->kind == PL_ITEM_START;

        starts += is_start;
        if (starts > 1 || feed->parser.pass.shapes > 1)
            return refuse(feed, "the file holds several runs", error);
        if (item->kind == PL_ITEM_COUNT && !item->timed && !item->summary)
            pl_parser_note(&feed->parser, item->line, PL_TOPIC_SUMMARY,
                           "this line and any others that have no time are skipped as a summary");
        if (!(item->timed && item->count) && item->kind != PL_ITEM_MARK &&
            !(is_start && feed->parser.pass.form != pl_own_csv))
            continue;
        if (feed->place_count == PL_MOST_SORTED)
            return refuse(feed, "there are more than the limit of 1048576", error);
        if (!PL_PUSH(feed->places, feed->place_count))
            return pl_no_memory(error);
        feed->places[feed->place_count - 1] =
            (struct pl_line_place){item->unix_ns, item->end_ns, item->offset, item->line};
    }
    if (feed->place_count)
        qsort(feed->places, feed->place_count, sizeof(*feed->places), compare_places);
    pl_parser_note(&feed->parser, feed->disorder_line, PL_TOPIC_ORDER,
                   "time goes back; the rows are taken as one run's, and put in order");
    return status;
}

int pl_feed_rewind(struct pl_feed *feed, struct pl_error *error)
{
    int status = pl_parser_rewind(&feed->parser, error);

    feed->given = 0;
    free(feed->places);
    feed->places = NULL;
    feed->place_count = 0;
    return status < 0 || !feed->disorder_line ? status : list_places(feed, error);
}

int pl_feed_next(struct pl_feed *feed, struct pl_error *error)
{
    struct pl_parser *parser = &feed->parser;

    if (!feed->disorder_line) {
        feed->given++;
        return pl_parser_next(parser, error);
    }
    if (feed->given++ >= feed->place_count)
        return 0;
    const struct pl_line_place *place = &feed->places[feed->given - 1];
    /* The line has had its say, and been counted. */
    struct pl_pass pass = parser->pass;
    pl_lines_seek(&parser->lines, place->offset, place->line);
    int status = pl_parser_next(parser, error);
    parser->pass = pass;
    /* What later lines have taught the parser can make this one mean something else. */
    if (status >= 0 &&
        (!status || parser->item.line != place->line || parser->item.end_ns != place->end_ns))
        return refuse(feed, "they are not all of one form", error);
    return status;
}

int pl_feed_sort(struct pl_feed *feed, struct pl_error *error)
{
    if (feed->disorder_line)
        return refuse(feed, "its clocks disagree", error);
    feed->disorder_line = feed->parser.item.line;
    return PL_AGAIN;
}

double pl_feed_progress(const struct pl_feed *feed)
{
    if (!feed->disorder_line)
        return (double)feed->parser.lines.offset / (double)feed->parser.lines.size;
    return feed->given < feed->place_count ? (double)feed->given / (double)feed->place_count : 1;
}

void pl_feed_clear(struct pl_feed *feed)
{
    pl_parser_clear(&feed->parser);
    free(feed->places);
}
