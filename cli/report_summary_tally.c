/* SPDX-License-Identifier: GPL-2.0-only */
#include "report_summary_tally.h"

#include <math.h>
#include <stdlib.h>

#include "rule/metric.h"

enum {
    SPARE_LINES = 1000 /* of those that have gone, before the least are given up */
};

static void free_line(struct summary_line *line)
{
    if (line && line->sum)
        pl_identity_drop(line->sum->who);
    if (line)
        free(line->sum);
    free(line);
}

static struct summary_line *make_line(const struct pl_schema *schema, struct pl_identity *who)
{
    struct summary_line *line = calloc(1, sizeof(*line) + schema->count * sizeof(*line->peaks));

    if (!who || !line || !(line->sum = calloc(1, pl_row_size(schema->readings)))) {
        free(line);
        return NULL;
    }
    pl_identity_assign(&line->sum->who, who);
    for (size_t i = 0; i < schema->count; i++)
        line->peaks[i].value = NAN;
    return line;
}

/* Time on a CPU if there is that, or else the first count. */
static size_t choose_ranking(const struct pl_schema *schema)
{
    size_t best = 0;
    int best_merit = -1;

    for (size_t i = 0; i < schema->events; i++) {
        const struct pl_column *column = &schema->columns[i];
        int merit = column->countable ? 1 + !column->is_level + column->is_clock : 0;

        if (merit > best_merit) {
            best = i;
            best_merit = merit;
        }
    }
    return best;
}

bool summary_tally_begin(struct summary_tally *tally, const struct pl_track *track, size_t top)
{
    const struct pl_schema *schema = &track->schema;
    struct pl_identity *total = pl_identity_special(PL_KEY_TOTAL);

    *tally = (struct summary_tally){track, top, choose_ranking(schema), .least_coverage = 1};
    tally->whole = make_line(schema, total);
    tally->rest = make_line(schema, total);
    tally->moment = calloc(1, pl_row_size(schema->readings));
    pl_identity_drop(total);
    return tally->whole && tally->rest && tally->moment;
}

void summary_tally_clear(struct summary_tally *tally)
{
    for (size_t i = 0; i < tally->line_count; i++)
        free_line(tally->lines[i]);
    free_line(tally->whole);
    free_line(tally->idle);
    free_line(tally->rest);
    pl_map_clear(&tally->living, NULL);
    free(tally->lines);
    free(tally->moment);
    *tally = (struct summary_tally){0};
}

/*
 * Levels of one time add up if they are different identities', and must not if they are the same
 * one's again. The caller knows which, wherever the range may have begun.
 */
static void add_row(struct pl_row *to, const struct pl_row *from, size_t count, bool same_identity)
{
    to->flags |= from->flags;
    for (size_t i = 0; i < count; i++) {
        struct pl_reading reading = from->readings[i];

        if (pl_reading_is_os(&reading) && (reading.enabled & PL_OS_LEVEL))
            reading.enabled =
                same_identity ? reading.enabled | PL_OS_REPEAT : reading.enabled & ~PL_OS_REPEAT;
        pl_readings_add(&to->readings[i], &reading, 1);
    }
}

/* Gives the row's coverage. */
static double note_peaks(struct summary_line *line, const struct pl_schema *schema,
                         const struct pl_batch *batch, const struct pl_row *row)
{
    struct pl_view view;

    pl_view_init(&view, schema, batch, row);
    bool steady = !(view.flags & (PL_SHORT | PL_BACKLOG)) && view.coverage >= PL_PEAK_COVERAGE;
    for (size_t i = 0; i < schema->count; i++) {
        double value = NAN;

        if (i >= schema->events)
            value = steady ? pl_view_value(&view, i) : NAN;
        else if (!isnan(view.values[i]))
            value =
                schema->columns[i].is_level ? view.values[i] : pl_peak_rate(schema, i, batch, row);
        if (value > line->peaks[i].value || isnan(line->peaks[i].value))
            line->peaks[i] = (struct summary_peak){value, view.unix_ns};
    }
    return view.coverage;
}

static int compare_lines(const void *a, const void *b)
{
    const struct summary_line *x = *(struct summary_line *const *)a,
                              *y = *(struct summary_line *const *)b;

    if (x->rank != y->rank)
        return x->rank < y->rank ? 1 : -1;
    return pl_identity_compare(x->sum->who, y->sum->who);
}

/* Whoever has gone can only fall in rank, so only the best of those need be kept. */
static void prune(struct summary_tally *tally, bool living_too)
{
    const struct pl_schema *schema = &tally->track->schema;
    const struct pl_column *column = &schema->columns[tally->ranked_by];
    size_t kept = 0, places = 0;

    for (size_t i = 0; schema->events && i < tally->line_count; i++) {
        struct summary_line *line = tally->lines[i];
        double rank = column->is_level
                          ? line->peaks[tally->ranked_by].value
                          : pl_parts_estimate(&line->sum->readings[column->first], column->parts);

        line->rank = isnan(rank) ? -1 : rank;
    }
    if (tally->line_count)
        qsort(tally->lines, tally->line_count, sizeof(*tally->lines), compare_lines);
    for (size_t i = 0; i < tally->line_count; i++) {
        struct summary_line *line = tally->lines[i];

        if (!tally->top || (!line->gone && !living_too) || places++ < tally->top) {
            tally->lines[kept++] = line;
            continue;
        }
        add_row(tally->rest->sum, line->sum, schema->readings, false);
        tally->rest_count++;
        free_line(line);
    }
    tally->line_count = kept;
    tally->gone_count = 0;
}

void summary_tally_rank(struct summary_tally *tally)
{
    pl_map_clear(&tally->living, NULL);
    prune(tally, true);
}

static struct summary_line *line_of(struct summary_tally *tally, struct pl_identity *who)
{
    const struct pl_schema *schema = &tally->track->schema;

    if (who->key == PL_KEY_IDLE)
        return tally->idle ? tally->idle : (tally->idle = make_line(schema, who));
    struct summary_line *line = pl_map_find_id(&tally->living, who->key);
    if (line)
        return line;
    line = make_line(schema, who);
    if (!line || !PL_PUSH(tally->lines, tally->line_count)) {
        free_line(line);
        return NULL;
    }
    tally->lines[tally->line_count - 1] = line;
    return pl_map_add_id(&tally->living, who->key, line) ? NULL : line;
}

static bool take_row(struct summary_tally *tally, const struct pl_batch *batch,
                     const struct pl_row *row, bool shown)
{
    const struct pl_schema *schema = &tally->track->schema;
    struct summary_line *line = line_of(tally, row->who);

    if (!line)
        return false;
    pl_identity_assign(&line->sum->who, row->who);
    add_row(line->sum, row, schema->readings, true);
    double coverage = note_peaks(line, schema, batch, row);
    tally->rows += shown;
    tally->partial_rows += shown && ((row->flags | batch->flags) & PL_PARTIAL) != 0;
    if (coverage < 1 && (row->flags & PL_RAN)) {
        tally->estimated_rows++;
        tally->least_coverage = fmin(tally->least_coverage, coverage);
    }
    return true;
}

/* A name or a cgroup may come back under its key. Their number is bounded by max_series. */
static void retire(struct summary_tally *tally, const struct pl_identity *who)
{
    struct summary_line *line = who->pid > 0 ? pl_map_find_id(&tally->living, who->key) : NULL;

    if (!line)
        return;
    line->gone = true;
    pl_map_remove_id(&tally->living, who->key);
    if (tally->top && ++tally->gone_count > SPARE_LINES + tally->line_count / 2)
        prune(tally, false);
}

bool summary_tally_add(struct summary_tally *tally, const struct pl_batch *batch,
                       const struct cli_selection *selection)
{
    const struct pl_schema *schema = &tally->track->schema;
    struct pl_row *moment = memset(tally->moment, 0, pl_row_size(schema->readings));

    tally->intervals++;
    tally->watched_ns += batch->end_ns - batch->start_ns;
    tally->late += (batch->flags & PL_LATE) != 0;
    tally->lost += (batch->flags & PL_LOST) != 0;
    tally->barred += (batch->flags & PL_BARRED) != 0;
    moment->who = tally->whole->sum->who;
    for (size_t i = 0; i < batch->count; i++) {
        const struct pl_row *row = pl_batch_at(batch, i);
        bool shown = pl_row_is_shown(row, schema->per, tally->track->zeros);

        if ((shown || cli_row_has_level(schema, row)) &&
            cli_selection_has_identity(selection, row->who)) {
            if (!take_row(tally, batch, row, shown))
                return false;
            if (row->who->key != PL_KEY_IDLE)
                add_row(moment, row, schema->readings, false);
        }
        if (row->flags & PL_GONE)
            retire(tally, row->who);
    }
    add_row(tally->whole->sum, moment, schema->readings, true);
    note_peaks(tally->whole, schema, batch, moment);
    return true;
}

void summary_tally_view(const struct summary_tally *tally, const struct summary_line *line,
                        struct pl_view *view)
{
    const struct pl_schema *schema = &tally->track->schema;
    struct pl_batch all = {.end_ns = tally->watched_ns, .flags = tally->lost ? PL_LOST : 0};

    pl_view_init(view, schema, &all, line->sum);
    for (size_t i = schema->events; i < schema->count; i++) {
        view->values[i] = schema->columns[i].function ? NAN : pl_view_value(view, i);
    }
}
