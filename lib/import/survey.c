/* SPDX-License-Identifier: GPL-2.0-only */
/* The first pass: finds the runs, their columns and their intervals, and all that is wrong. */
#include "import/survey.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"

enum {
    MOST_MARKS = 100000,
    MOST_MEMBERS = 1000000
};

static bool is_coarse(const struct pl_sheet *sheet, uint64_t ns)
{
    return sheet->precision > 0 && pow(10, sheet->precision) * 8 > (double)ns;
}

static int refuse_coarse(struct pl_survey *survey)
{
    return pl_refuse(survey->parser, survey->error,
                     "the times have been rounded so far that intervals run together; use the "
                     "original file, or have the spreadsheet show all their digits");
}

static int note_length(struct pl_survey *survey, struct pl_sheet *sheet, uint64_t duration_ns)
{
    const struct pl_item *item = &survey->parser->item;

    /* The first and the last may be cut short, so each counts once the next has come. */
    if (sheet->interval > 1 && sheet->duration_ns < sheet->shortest_ns)
        sheet->shortest_ns = sheet->duration_ns;
    if (sheet->interval)
        sheet->grid_ns = pl_common_step(sheet->end_ns, sheet->grid_ns);
    int bit = 63 - __builtin_clzll(duration_ns | 1);
    if (!(item->flags & PL_LATE) && !sheet->lengths[bit].count++)
        sheet->lengths[bit].line = item->line;
    if (sheet->sample_count < PL_SAMPLES) {
        if (!PL_PUSH(sheet->samples, sheet->sample_count))
            return pl_no_memory(survey->error);
        sheet->samples[sheet->sample_count - 1] = duration_ns;
    }
    pl_sheet_sweep(sheet);
    sheet->interval++;
    sheet->end_ns = item->end_ns;
    sheet->duration_ns = duration_ns;
    sheet->last_unix_ns = item->unix_ns;
    return 0;
}

static int follow_time(struct pl_survey *survey, struct pl_sheet *sheet)
{
    const struct pl_item *item = &survey->parser->item;
    uint64_t start = sheet->is_perf ? sheet->end_ns : item->end_ns - item->duration_ns;

    sheet->precision = MIN(sheet->precision, item->precision);
    if (sheet->interval && item->end_ns == sheet->end_ns &&
        (sheet->is_perf || item->duration_ns == sheet->duration_ns))
        return 0;
    if (item->end_ns < sheet->end_ns)
        return pl_feed_sort(&survey->tape->feed, survey->error);
    if (sheet->timed && item->end_ns == start && sheet->is_perf)
        return refuse_coarse(survey);
    uint64_t slack = pl_sheet_slack(sheet, item->duration_ns);
    if (sheet->interval && (start + slack < sheet->end_ns || item->end_ns == sheet->end_ns)) {
        if (is_coarse(sheet, item->duration_ns))
            return refuse_coarse(survey);
        return pl_refuse(survey->parser, survey->error,
                         "its interval overlaps the one before it; give each run, and each "
                         "output with an every of its own, a file of its own");
    }
    if (sheet->interval && start > sheet->end_ns + slack + sheet->longest_gap_ns) {
        sheet->longest_gap_ns = start - sheet->end_ns;
        sheet->gap_line = item->line;
    }
    return note_length(survey, sheet, item->end_ns - start);
}

static void note_value(struct pl_survey *survey, struct pl_heading *heading,
                       const struct pl_cell *cell)
{
    const struct pl_item *item = &survey->parser->item;

    if (cell->state == PL_CELL_NUMBER) {
        double value = pl_number_value(&cell->number);

        if (cell->number.exponent < -heading->places)
            heading->places = MAX(heading->places, pl_number_places(&cell->number));
        if (value < 0 && !heading->negative)
            heading->line = item->line;
        heading->negative |= value < 0;
        heading->dimmed |= item->coverage < 1;
        if (value > heading->most && !heading->negative)
            heading->line = item->line;
        heading->most = MAX(heading->most, value);
        heading->total += value;
    } else if (cell->state == PL_CELL_TEXT) {
        if (heading->known)
            pl_parser_note(survey->parser, item->line, PL_ANY_TOPIC,
                           "%.60s is not a number there, and is taken as unknown", heading->name);
        else if (!heading->text_line)
            heading->text_line = item->line;
    } else if (cell->state == PL_CELL_UNKNOWN) {
        heading->dimmed = true;
        heading->not_counter |=
            item->kind == PL_ITEM_ROW && item->coverage > 0 && !(item->flags & PL_LOST);
    }
    heading->known |= cell->state == PL_CELL_NUMBER || cell->state == PL_CELL_SLEPT;
}

/* What a run without -I shows of its length. */
static void note_elapsed(struct pl_sheet *sheet, const struct pl_parser *parser)
{
    const struct pl_cell *cell = parser->cells;
    double value = cell->state == PL_CELL_NUMBER ? pl_number_value(&cell->number) : 0;

    if (pl_span_is(cell->name, "duration_time") && value >= 1 && value < (double)PL_LATEST_NS)
        sheet->elapsed_ns = (uint64_t)value;
    /* With three places, a smaller figure is not good to 1%. */
    if (pl_span_is(cell->unit, "msec") && parser->item.cpus_used >= 0.05 && value < 1e10 &&
        !sheet->guessed_ns)
        sheet->guessed_ns = (uint64_t)(value * 1e6 / parser->item.cpus_used);
}

static int take_cells(struct pl_survey *survey, struct pl_sheet *sheet, struct pl_member *member)
{
    struct pl_parser *parser = survey->parser;
    const struct pl_item *item = &parser->item;

    for (const struct pl_cell *cell = parser->cells; cell < parser->cells + item->count; cell++) {
        struct pl_heading *heading;
        int status = pl_sheet_heading(sheet, cell, member->seen, true, &heading);

        if (status == -E2BIG)
            return pl_refuse(parser, survey->error, "there are more than the limit of %d columns",
                             PL_MAX_EVENTS);
        if (status < 0)
            return pl_no_memory(survey->error);
        if (heading->size != cell->name.size) {
            if (!sheet->is_perf)
                return pl_refuse(parser, survey->error,
                                 "there are two columns called %.*s; "
                                 "rename or remove one",
                                 PL_SHOWN(cell->name));
            if (sheet->timed && sheet->precision > 3 && is_coarse(sheet, sheet->duration_ns))
                return refuse_coarse(survey);
            pl_parser_note(parser, item->line, PL_TOPIC_TWICE,
                           "%.*s is there twice; rules get the first, and the second is \"%.80s\"",
                           PL_SHOWN(cell->name), heading->name);
        }
        if (cell->state == PL_CELL_NUMBER && !pl_span_is(cell->unit, heading->unit))
            return pl_refuse(parser, survey->error,
                             "the unit of %.60s is \"%.*s\" here, and "
                             "\"%.60s\" above; give each run a file of its own",
                             heading->name, PL_SHOWN(cell->unit), heading->unit);
        pl_bit_set(member->ever, heading->index);
        note_value(survey, heading, cell);
    }
    return 0;
}

static void take_summary(struct pl_survey *survey, struct pl_sheet *sheet)
{
    const struct pl_cell *cell = survey->parser->cells;
    struct pl_heading *heading = pl_map_find(&sheet->by_name, cell->name.at, cell->name.size);

    sheet->tagged |= survey->parser->item.summary;
    if (!sheet->summary_line)
        sheet->summary_line = survey->parser->item.line;
    if (heading && cell->state == PL_CELL_NUMBER && !survey->parser->item.summary)
        heading->summary += pl_number_value(&cell->number);
    if (!heading)
        pl_parser_note(survey->parser, survey->parser->item.line, PL_ANY_TOPIC,
                       "skipped, since it has no time, and %.*s has no intervals above",
                       PL_SHOWN(cell->name));
}

static int take_row(struct pl_survey *survey)
{
    struct pl_parser *parser = survey->parser;
    const struct pl_item *item = &parser->item;
    struct pl_sheet *sheet;
    bool again;
    int status = pl_survey_sheet(survey, &sheet);

    if (status < 0)
        return status;
    if (sheet->timed && !item->timed) {
        take_summary(survey, sheet);
        return 0;
    }
    /* In perf's text, an event that was given no cgroup shows no sign of one. */
    if (item->in_cgroup && !sheet->in_cgroups && sheet->interval == 1 &&
        item->end_ns == sheet->end_ns && !parser->known.in_cgroups) {
        parser->known.in_cgroups = true;
        return PL_AGAIN;
    }
    sheet->in_cgroups |= parser->known.in_cgroups && sheet->is_perf && !sheet->interval;
    if (!pl_sheet_takes(sheet, item) || (item->in_cgroup && !sheet->in_cgroups))
        return pl_refuse(parser, survey->error,
                         "it is for another kind of thread, CPU or cgroup "
                         "than line %llu; give each run a file of its own",
                         (unsigned long long)sheet->first_line);
    if ((status = follow_time(survey, sheet)) < 0)
        return status;
    sheet->has_places |= sheet->is_perf && item->per == PL_PER_NAME;
    sheet->has_tasks |= item->tid > 0;
    struct pl_member *member = pl_sheet_member(sheet, item, &again);
    if (!member)
        return pl_no_memory(survey->error);
    if (pl_map_count(&sheet->members) > MOST_MEMBERS)
        return pl_refuse(parser, survey->error,
                         "more than the limit of %d identities have not "
                         "exited; split the file",
                         MOST_MEMBERS);
    if (sheet->is_perf && !sheet->first_member)
        sheet->first_member = member;
    if (!sheet->timed)
        note_elapsed(sheet, parser);
    if (again && !sheet->is_perf) {
        if (is_coarse(sheet, item->duration_ns))
            return refuse_coarse(survey);
        if (!pl_member_has_namesake(member)) {
            pl_parser_note(parser, item->line, PL_ANY_TOPIC,
                           "skipped, since its interval has a row for the same identity above");
            return 0;
        }
        memset(member->seen, 0, sizeof(member->seen));
    }
    status = take_cells(survey, sheet, member);
    if (pl_item_ends(item) && !pl_sheet_leave(sheet, member, item))
        return pl_no_memory(survey->error);
    return status;
}

static int take_mark(struct pl_survey *survey)
{
    const struct pl_item *item = &survey->parser->item;
    const struct pl_reel *before = pl_survey_reel(survey);
    /* One from before a start line belongs to the run whose rotated file that line begins. */
    bool is_new = !before || (survey->start_item && item->end_ns >= survey->clocks.mono_ns);
    int status = is_new ? pl_survey_begin(survey) : 0;

    if (status < 0)
        return status;
    if (survey->marks++ == MOST_MARKS)
        return pl_refuse(survey->parser, survey->error,
                         "there are more than the limit of %d marks; split the file", MOST_MARKS);
    struct pl_reel *reel = pl_survey_reel(survey);
    struct pl_mark *mark = PL_PUSH(reel->marks, reel->mark_count);
    if (!mark)
        return pl_no_memory(survey->error);
    mark->unix_ns = item->unix_ns;
    mark->mono_ns = item->end_ns;
    snprintf(mark->name, sizeof(mark->name), "%.*s", (int)item->name.size, item->name.at);
    return 0;
}

static int take_item(struct pl_survey *survey)
{
    const struct pl_item *item = &survey->parser->item;
    struct pl_sheet *sheet;

    switch (item->kind) {
    case PL_ITEM_ROW:
    case PL_ITEM_COUNT:
        return take_row(survey);
    case PL_ITEM_MARK:
        return take_mark(survey);
    case PL_ITEM_START:
        survey->start_item = survey->tape->feed.given;
        survey->clocks = survey->parser->clocks;
        return 0;
    case PL_ITEM_TITLE:
        survey->titled = true;
        return 0;
    case PL_ITEM_ELAPSED:
        if (pl_survey_reel(survey) && (sheet = pl_reel_find(pl_survey_reel(survey), item)))
            sheet->elapsed_ns = item->duration_ns;
        return 0;
    case PL_ITEM_SHARE:
        if (pl_survey_reel(survey) && (sheet = pl_reel_find(pl_survey_reel(survey), item)) &&
            sheet->guess)
            sheet->headings[sheet->guess - 1]->dimmed = true;
        return 0;
    default:
        return 0;
    }
}

static int pass(struct pl_text_tape *tape, struct pl_error *error)
{
    struct pl_survey survey = {tape, &tape->feed.parser, error, .sheets = 0};
    int status = pl_feed_rewind(&tape->feed, error);

    pl_reels_clear(tape);
    while (status >= 0 && (status = pl_feed_next(&tape->feed, error)) > 0)
        status = take_item(&survey);
    return status < 0 ? status : pl_parser_finish(survey.parser, error);
}

static int compare_marks(const void *left, const void *right)
{
    const struct pl_mark *a = left, *b = right;

    return (a->mono_ns > b->mono_ns) - (a->mono_ns < b->mono_ns);
}

int pl_survey(struct pl_text_tape *tape, struct pl_error *error)
{
    struct pl_sheet *sheet;
    int status;

    /* Each cause is learnt once, so this ends. */
    while ((status = pass(tape, error)) == PL_AGAIN)
        continue;
    for (size_t i = 0; status >= 0 && i < tape->reel_count; i++) {
        struct pl_reel *reel = &tape->reels[i];

        if (!(reel->run = pl_tape_add_run(&tape->tape)))
            return pl_no_memory(error);
        reel->run->clocks = reel->clocks;
        reel->run->complete = !tape->feed.parser.lines.unfinished || i + 1 < tape->reel_count;
        if (reel->mark_count)
            qsort(reel->marks, reel->mark_count, sizeof(*reel->marks), compare_marks);
        PL_MAP_EACH(sheet, &reel->sheets) {
            if (!(sheet->track = pl_tape_add_track(&tape->tape, reel->run)))
                return pl_no_memory(error);
            if ((status = pl_sheet_settle(sheet, &tape->feed, reel, error)) < 0)
                return status;
        }
    }
    return status;
}
