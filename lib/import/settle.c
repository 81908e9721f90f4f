/* SPDX-License-Identifier: GPL-2.0-only */
/* Works out a sheet's interval and span, which no file states. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "import/sheet.h"

enum {
    /* A gap of so many intervals and seconds may as well be the time between two runs. */
    LONG_GAP = 1000,
    LONG_GAP_SECONDS = 10,
    ODD_LENGTHS = 4,
    /* No perf waits so many intervals for one. */
    ABSURD = 1000000
};

static int compare_lengths(const void *left, const void *right)
{
    const uint64_t *a = left, *b = right;

    return (*a > *b) - (*a < *b);
}

/* The one with the fewest digits from `low` to `high`, and of those the nearest. */
static uint64_t roundest(uint64_t near, uint64_t low, uint64_t high)
{
    for (uint64_t step = UINT64_C(1000000000000000000); step > 1; step /= 10) {
        uint64_t below = near - near % step, above = below + step;

        if (below && below >= low && (above > high || near - below <= above - near))
            return below;
        if (above <= high)
            return above;
    }
    return near;
}

static uint64_t infer_every(struct pl_sheet *sheet)
{
    uint64_t *lengths = sheet->samples;
    size_t count = sheet->sample_count;

    /* The last may be short, and so may our first. */
    if (count > 2 || (count == 2 && sheet->is_perf))
        count--;
    if (count > 1 && !sheet->is_perf && sheet->sample_count > 2) {
        lengths++;
        count--;
    }
    qsort(lengths, count, sizeof(*lengths), compare_lengths);
    if (!sheet->is_perf) {
        uint64_t middle = lengths[count / 2];

        /* One engine's are exact, and the other's are as the reads fell. */
        if (middle % PL_US == 0 && sheet->grid_ns % MAX(middle, 1) == 0)
            return MAX(middle, 1);
        return roundest(middle, middle - middle / 20, middle + middle / 20);
    }
    /* perf sleeps for whole milliseconds and then reads, so it is always somewhat late. */
    uint64_t low = lengths[count / 4], late = MIN(MAX(low / 25, 2 * PL_MS), low / 3);
    return roundest(low, low - late, low + low / 50);
}

static int check_perf(struct pl_sheet *sheet, struct pl_feed *feed, struct pl_error *error)
{
    struct pl_track *track = sheet->track;
    uint64_t every = track->schema.every_ns;

    if (feed->disorder_line && sheet->shortest_ns < every / 4)
        return pl_fail(error, EINVAL,
                       "line %" PRIu64 ": time goes back, and in order of time the intervals are "
                       "not those of one run; give each run a file of its own",
                       feed->disorder_line);
    if ((double)(sheet->end_ns - sheet->first_end_ns) >
        (double)every * ABSURD * (double)sheet->interval)
        return pl_fail(error, EINVAL,
                       "line %" PRIu64 ": the times that follow grow a millionfold, as when a "
                       "spreadsheet takes the point for a thousands separator; use the original",
                       sheet->first_line);
    /* The file may be the tail of a longer one. A slow start is not so late. */
    if (sheet->interval > 2 && sheet->first_end_ns > 2 * every + PL_SECOND / 2) {
        track->start_ns = sheet->first_end_ns - every;
        pl_parser_note(&feed->parser, sheet->first_line, PL_TOPIC_LENGTH,
                       "the run began well before this first interval, which is taken to be %s",
                       pl_format_duration(every).text);
    }
    if (sheet->precision > 3 && pow(10, sheet->precision) * 50 > (double)every &&
        sheet->grid_ns % every)
        pl_parser_note(&feed->parser, sheet->first_line, PL_TOPIC_TIME,
                       "the times have been rounded, so rates are rough; the original is exact");
    for (size_t i = 0; i < sheet->heading_count; i++) {
        const struct pl_heading *heading = sheet->headings[i];
        double lines = (double)sheet->interval * (double)pl_map_count(&sheet->members);
        /* A summary is scaled once, by the times of the whole run. */
        double slack =
            heading->total / (heading->dimmed ? 4 : 1000) + (heading->places ? lines / 100 : 0);

        if (heading->summary > 0 && heading->known && !strstr(heading->name, "proc/rss/") &&
            fabs(heading->summary - heading->total) > slack)
            pl_parser_note(&feed->parser, sheet->summary_line, PL_TOPIC_SUMMARY,
                           "the counts from here on are skipped as a summary, but %.60s is not the "
                           "sum of its intervals; if they are another run, give it its own file",
                           heading->name);
    }
    return 0;
}

static int check_own(const struct pl_sheet *sheet, struct pl_parser *parser, struct pl_error *error)
{
    uint64_t every = sheet->track->schema.every_ns, gap = sheet->longest_gap_ns;
    double seconds = (double)gap / PL_SECOND;

    if (!gap)
        return 0;
    /* Times on the grid of their intervals end in zeros, which a spreadsheet drops at no cost. */
    if (sheet->precision > 0 &&
        pow(10, sheet->precision) > (double)every * (sheet->on_grid ? 1 : 0.125))
        return pl_fail(error, EINVAL,
                       "line %" PRIu64 ": the times have been rounded too far to place the rows; "
                       "use the original file, or have the spreadsheet show all their digits",
                       sheet->gap_line);
    if (sheet->per == PL_PER_TOTAL || sheet->per == PL_PER_CPU)
        pl_parser_note(parser, sheet->gap_line, PL_TOPIC_GAP,
                       "the rows of the %g s before it are missing, and are taken as lost",
                       seconds);
    else if (gap / LONG_GAP > every && seconds > LONG_GAP_SECONDS &&
             parser->pass.form == pl_own_csv)
        pl_parser_note(parser, sheet->gap_line, PL_TOPIC_GAP,
                       "nothing ran for %g s before it; if another run was appended here, give it "
                       "a file of its own",
                       seconds);
    return 0;
}

/* A few are cut short where runs meet. Many are another run's, and would upset its windows. */
static void check_lengths(const struct pl_sheet *sheet, struct pl_parser *parser)
{
    uint64_t every = sheet->track->schema.every_ns;
    int usual = 63 - __builtin_clzll(every);

    /* perf does not flag those that are late. */
    for (int bit = 0; bit < (sheet->is_perf ? usual : 64); bit++) {
        if (abs(bit - usual) > 1 &&
            sheet->lengths[bit].count > MAX(ODD_LENGTHS, sheet->interval / 100))
            pl_parser_note(parser, sheet->lengths[bit].line, PL_TOPIC_MIXED,
                           "this interval and others are far from the %s that all are taken to be; "
                           "give each run a file of its own",
                           pl_format_duration(every).text);
    }
}

static uint64_t length_of_run(const struct pl_sheet *sheet, struct pl_parser *parser)
{
    if (sheet->elapsed_ns || sheet->guessed_ns)
        return sheet->elapsed_ns ? sheet->elapsed_ns : sheet->guessed_ns;
    pl_parser_note(parser, sheet->first_line, PL_TOPIC_LENGTH,
                   "nothing says how long this run took, so it is given 1 s and its rates mean "
                   "nothing; run perf stat with -I, or with -e duration_time");
    return PL_SECOND;
}

static void describe(struct pl_sheet *sheet, struct pl_parser *parser)
{
    struct pl_track *track = sheet->track;
    enum pl_per per = sheet->in_cgroups   ? PL_PER_CGROUP
                      : sheet->has_places ? PL_PER_NAME
                      : sheet->is_perf && sheet->per == PL_PER_THREAD && !sheet->has_tasks
                          ? PL_PER_NAME
                          : sheet->per;

    sheet->has_places &= !sheet->in_cgroups;
    track->schema.per = per;
    track->scope = per == PL_PER_CGROUP ? PL_SCOPE_CGROUP
                   : per == PL_PER_CPU || per == PL_PER_TOTAL || sheet->has_places
                       ? PL_SCOPE_SYSTEM
                       : PL_SCOPE_PROCESS;
    track->zeros = sheet->is_perf;
    track->cpus = per == PL_PER_CPU ? (unsigned)pl_map_count(&sheet->members) : 0;
    snprintf(track->engine, sizeof(track->engine), "%s", sheet->has_places ? "places" : "text");
    if (sheet->in_cgroups && sheet->per != PL_PER_TOTAL)
        pl_parser_note(parser, sheet->first_line, PL_TOPIC_PLACES,
                       "a row cannot be both a cgroup's and a CPU's, so each cgroup is added up");
}

int pl_sheet_settle(struct pl_sheet *sheet, struct pl_feed *feed, const struct pl_reel *reel,
                    struct pl_error *error)
{
    struct pl_track *track = sheet->track;
    struct pl_schema *schema = &track->schema;
    int status = 0;

    if (!(schema->watch = track->name = strdup(sheet->watch)))
        return pl_no_memory(error);
    describe(sheet, &feed->parser);
    track->end_ns = sheet->timed ? sheet->end_ns : length_of_run(sheet, &feed->parser);
    schema->every_ns = sheet->timed ? infer_every(sheet) : track->end_ns;
    check_lengths(sheet, &feed->parser);
    if (sheet->is_perf) {
        track->unix_offset_ns = reel->clocks.realtime_ns;
        status = sheet->timed ? check_perf(sheet, feed, error) : 0;
    } else {
        track->start_ns = sheet->first_end_ns - sheet->first_duration_ns;
        track->unix_offset_ns =
            sheet->first_unix_ns ? sheet->first_unix_ns - sheet->first_end_ns : 0;
        sheet->on_grid =
            (sheet->interval > 1 ? sheet->grid_ns : sheet->end_ns) % schema->every_ns == 0;
        status = check_own(sheet, &feed->parser, error);
    }
    return status < 0 ? status : pl_sheet_columns(sheet, &feed->parser, error);
}
