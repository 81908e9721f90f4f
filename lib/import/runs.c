/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds where one run ends and the next begins, which few files say. */
#include <limits.h>
#include <stdlib.h>

#include "base/clock.h"
#include "import/survey.h"

enum {
    MOST_SHEETS = 10000
};

int pl_survey_begin(struct pl_survey *survey)
{
    struct pl_reel *reel = PL_PUSH(survey->tape->reels, survey->tape->reel_count);

    if (!reel)
        return pl_no_memory(survey->error);
    reel->first_item = survey->start_item ? survey->start_item : survey->tape->feed.given;
    reel->clocks = survey->start_item ? survey->clocks : (struct pl_clocks){0};
    survey->start_item = 0;
    return 0;
}

static int add_sheet(struct pl_survey *survey, struct pl_sheet **added)
{
    const struct pl_item *item = &survey->parser->item;
    const char *watch = item->watch.size ? item->watch.at : "";

    if (survey->sheets++ == MOST_SHEETS)
        return pl_refuse(survey->parser, survey->error,
                         "there are more than the limit of %d runs and watches; split the file",
                         MOST_SHEETS);
    struct pl_sheet *sheet = *added = calloc(1, sizeof(*sheet));
    if (!sheet || pl_map_add(&pl_survey_reel(survey)->sheets, watch, item->watch.size, sheet)) {
        free(sheet);
        return pl_no_memory(survey->error);
    }
    *sheet = (struct pl_sheet){strndup(watch, item->watch.size),
                               .is_perf = item->kind == PL_ITEM_COUNT,
                               .timed = item->timed,
                               .per = item->per,
                               .in_cgroups = item->in_cgroup,
                               .first_line = item->line,
                               .first_end_ns = item->end_ns,
                               .first_duration_ns = item->duration_ns,
                               .first_unix_ns = item->unix_ns,
                               .first_running_ns = item->running_ns,
                               .shortest_ns = PL_NEVER,
                               .precision = INT_MAX};
    return sheet->watch ? 0 : pl_no_memory(survey->error);
}

/* Whether it is for the event and the place that the sheet began with. */
static bool is_first_line_again(const struct pl_sheet *sheet, const struct pl_parser *parser)
{
    const struct pl_identity *who = sheet->first_member ? sheet->first_member->who : NULL;
    const struct pl_item *item = &parser->item;

    if (!who || !pl_span_is(parser->cells->name, sheet->headings[0]->name))
        return false;
    if (sheet->in_cgroups)
        return item->per == PL_PER_TOTAL && pl_span_is(item->cgroup, who->name);
    return who->cpu == item->cpu && who->tid == item->tid && pl_span_is(item->name, who->name);
}

/* perf says nothing between runs that are appended from its stderr, or repeated by -r. */
static bool starts_over(const struct pl_survey *survey, const struct pl_sheet *sheet)
{
    const struct pl_item *item = &survey->parser->item;

    if (!item->timed)
        return is_first_line_again(sheet, survey->parser) && !(item->coverage < 1) &&
               (!item->running_ns || item->running_ns != sheet->first_running_ns) &&
               survey->parser->pass.form != pl_perf_text;
    /* Sorting brings back the same times, or brings them in no such order. */
    uint64_t first = sheet->first_end_ns;
    if (item->end_ns >= sheet->end_ns || item->end_ns == first || sheet->interval < 2 ||
        survey->tape->feed.disorder_line)
        return false;
    /* A run's first time is the length of one interval. The second of two may have been cut. */
    return item->end_ns < 2 * first && 2 * item->end_ns > first &&
           (sheet->interval == 2 || first < 3 * sheet->samples[1]) &&
           (sheet->per == PL_PER_THREAD || sheet->in_cgroups ||
            is_first_line_again(sheet, survey->parser));
}

static bool is_new_perf_run(struct pl_survey *survey, const struct pl_sheet *sheet)
{
    const struct pl_item *item = &survey->parser->item;
    bool had_totals = !sheet->timed || sheet->summary_line;

    if (survey->start_item || !sheet->is_perf || (had_totals && (item->timed || survey->titled)) ||
        (sheet->tagged && !item->summary))
        return true;
    if ((sheet->timed && !item->timed) || !starts_over(survey, sheet))
        return false;
    pl_parser_note(survey->parser, item->line, PL_TOPIC_RUNS,
                   "%s, so another run is taken to begin",
                   item->timed ? "time starts again" : "the first event comes again");
    return true;
}

static bool is_new_own_run(struct pl_survey *survey, const struct pl_reel *reel,
                           const struct pl_sheet *sheet)
{
    const struct pl_item *item = &survey->parser->item;

    if (sheet->is_perf)
        return true;
    /* The machine has booted again. */
    if (!survey->start_item)
        return item->end_ns < sheet->end_ns && item->unix_ns > sheet->last_unix_ns;
    /* Each of a run's rotated files has a start line, written after its first rows were counted. */
    if (!survey->clocks.mono_ns || strcmp(survey->clocks.boot_id, reel->clocks.boot_id) ||
        (item->end_ns != sheet->end_ns && item->end_ns - item->duration_ns != sheet->end_ns))
        return true;
    survey->start_item = 0;
    return false;
}

int pl_survey_sheet(struct pl_survey *survey, struct pl_sheet **found)
{
    const struct pl_item *item = &survey->parser->item;
    struct pl_reel *reel = pl_survey_reel(survey);
    struct pl_sheet *sheet = reel ? pl_reel_find(reel, item) : NULL;
    bool is_new = !sheet                        ? !reel || survey->start_item
                  : item->kind == PL_ITEM_COUNT ? is_new_perf_run(survey, sheet)
                                                : is_new_own_run(survey, reel, sheet);
    int status = is_new ? pl_survey_begin(survey) : 0;

    survey->titled = false;
    *found = sheet;
    return status < 0 || (sheet && !is_new) ? status : add_sheet(survey, found);
}
