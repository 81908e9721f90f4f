/* SPDX-License-Identifier: GPL-2.0-only */
/* One watch's part of the summary: how good its numbers are, its whole, and who made that up. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/escape.h"
#include "infile.h"
#include "report_summary_grid.h"
#include "report_summary_tally.h"
#include "selection_time.h"

/* What is shown of one column for one line. */
struct figures {
    struct summary_text total, rate, peak;
    bool has_moment;
};

static bool is_count(const struct pl_schema *schema, size_t column)
{
    return column < schema->events && !schema->columns[column].is_level;
}

static bool is_bytes(const struct pl_column *column)
{
    return column->unit && !strcmp(column->unit, "bytes");
}

static struct summary_text amount(const struct pl_column *column, double value, bool is_event)
{
    struct summary_text out;

    if (is_bytes(column))
        return summary_rounded(value, "B");
    if (!column->is_clock || isnan(value))
        return is_event ? summary_exact(value) : summary_rounded(value, NULL);
    snprintf(out.text, sizeof(out.text), "%s", cli_time_length((uint64_t)fmin(value, 1e19)).text);
    return out;
}

static struct summary_text pace(const struct pl_column *column, double per_second)
{
    struct summary_text out = {"-"};

    if (!isnan(per_second) && column->is_clock)
        snprintf(out.text, sizeof(out.text), "%.1f%%", per_second / 1e7);
    else if (!isnan(per_second))
        snprintf(out.text, sizeof(out.text), "%.40s/s",
                 summary_rounded(per_second, is_bytes(column) ? "B" : NULL).text);
    return out;
}

static struct figures figures_of(const struct summary_line *line, const struct pl_view *view,
                                 size_t index)
{
    const struct pl_schema *schema = view->schema;
    const struct pl_column *column = &schema->columns[index];
    double value = view->values[index], peak = line->peaks[index].value;
    double rate = view->duration_ns ? value * 1e9 / (double)view->duration_ns : NAN;
    struct figures out = {amount(column, value, index < schema->events),
                          {""},
                          amount(column, peak, index < schema->events),
                          peak > 0};

    if (!is_count(schema, index))
        return out;
    out.rate = pace(column, rate);
    /* A short interval counts as a whole one for a peak, which may leave that below the mean. */
    out.peak = pace(column, peak < rate ? rate : peak);
    out.has_moment &= !(peak < rate);
    return out;
}

static const char *noun(enum pl_per per, bool plural)
{
    static const char *const nouns[PL_PER_TOTAL + 1][2] = {
        [PL_PER_PROCESS] = {"process", "processes"},
        [PL_PER_THREAD] = {"thread", "threads"},
        [PL_PER_NAME] = {"name", "names"},
        [PL_PER_CGROUP] = {"cgroup", "cgroups"},
        [PL_PER_CPU] = {"CPU", "CPUs"}};

    return nouns[per][plural] ? nouns[per][plural] : "total";
}

static void write_heading(struct pl_buf *out, const struct summary_tally *tally)
{
    static const char *const scopes[] = {[PL_SCOPE_SYSTEM] = "the system",
                                         [PL_SCOPE_PROCESS] = "chosen processes",
                                         [PL_SCOPE_CGROUP] = "cgroups",
                                         [PL_SCOPE_COMMAND] = "a command"};
    const struct pl_track *track = tally->track;
    const char *preposition = track->schema.per == PL_PER_TOTAL ? "in" : "by";

    if (cli_track_is_text(track)) {
        pl_buf_printf(out, "\nCounts of perf stat, %s %s, every %s\n", preposition,
                      noun(track->schema.per, false), cli_time_length(track->schema.every_ns).text);
        return;
    }
    pl_buf_str(out, "\nWatch ");
    pl_escape_terminal(out, track->name);
    pl_buf_printf(out, ": %s %s %s, every %s, on the ", scopes[track->scope], preposition,
                  noun(track->schema.per, false), pl_format_duration(track->schema.every_ns).text);
    pl_escape_terminal(out, track->engine);
    pl_buf_str(out, " engine\n");
}

static void add_trouble(struct pl_buf *out, size_t start, uint64_t count, const char *kind,
                        const char *what)
{
    if (count)
        pl_buf_printf(out, "%s%s %s%s %s\n", out->size > start ? "            " : "",
                      summary_exact((double)count).text, kind, count == 1 ? "" : "s", what);
}

static void write_quality(struct pl_buf *out, const struct summary_tally *tally,
                          const struct pl_view *whole)
{
    pl_buf_printf(out, "  watched   %s: %s interval%s, %s row%s\n  coverage  ",
                  cli_time_length(tally->watched_ns).text,
                  summary_exact((double)tally->intervals).text, tally->intervals == 1 ? "" : "s",
                  summary_exact((double)tally->rows).text, tally->rows == 1 ? "" : "s");
    /* Rounded down, so that only full coverage reads as 100%. */
    if (tally->estimated_rows)
        pl_buf_printf(out, "%.1f%% in all and %.1f%% at the least; %s of the rows are estimates\n",
                      floor(whole->coverage * 1000) / 10, floor(tally->least_coverage * 1000) / 10,
                      summary_exact((double)tally->estimated_rows).text);
    else
        pl_buf_str(out, "full\n");
    pl_buf_str(out, "  losses    ");
    size_t start = out->size;
    add_trouble(out, start, tally->lost, "interval", "lost records, so totals may be too low");
    add_trouble(out, start, tally->barred, "interval",
                "left out a process that may not be counted");
    add_trouble(out, start, tally->partial_rows, "row", "may lack counts (partial)");
    add_trouble(out, start, tally->late, "interval", "came late, which costs only resolution");
    pl_buf_str(out, out->size == start ? "none\n" : "");
}

static const char *remark(const struct pl_schema *schema, size_t index)
{
    const struct pl_column *column = &schema->columns[index];

    if (!column->countable)
        return column->problem ? column->problem : "could not be counted";
    if (column->function)
        return "a script's: only single rows have it";
    if (column->extreme)
        return "of one call";
    return column->is_level ? "its last value" : "";
}

static void write_whole(struct pl_buf *out, const struct summary_tally *tally,
                        const struct pl_view *view, uint64_t origin_ns)
{
    const struct pl_schema *schema = view->schema;
    bool peaks = tally->intervals > 1;
    struct summary_grid grid = {.columns = peaks ? 6 : 4, .left = peaks ? 0x21 : 0x9};
    const char *const heads[] = {tally->idle ? "all but idle" : "all", "total", "rate", "peak",
                                 "at"};

    for (size_t i = 0; i + 1 < grid.columns; i++)
        summary_grid_cell(&grid, "%s", heads[i]);
    summary_grid_cell(&grid, "%s", "");
    for (size_t i = 0; i < schema->count; i++) {
        const struct pl_column *column = &schema->columns[i];
        struct figures figures = figures_of(tally->whole, view, i);
        bool has_unit = column->unit && *column->unit && !column->is_clock && !is_bytes(column);

        summary_grid_cell(&grid, has_unit ? "%s (%s)" : "%s", column->name, column->unit);
        summary_grid_cell(&grid, "%s", figures.total.text);
        summary_grid_cell(&grid, "%s", figures.rate.text);
        if (peaks) {
            summary_grid_cell(&grid, "%s", figures.peak.text);
            summary_grid_cell(&grid, "%s",
                              figures.has_moment
                                  ? summary_offset(tally->whole->peaks[i].unix_ns, origin_ns).text
                                  : "");
        }
        summary_grid_cell(&grid, "%s", remark(schema, i));
    }
    pl_buf_char(out, '\n');
    summary_grid_write(out, &grid, NULL, 1, SIZE_MAX);
}

static void add_id(struct summary_grid *grid, int id)
{
    /* With that precision, 0 has no digits. */
    summary_grid_cell(grid, "%.0d", id > 0 ? id : 0);
}

static void add_line(struct summary_grid *grid, const struct summary_tally *tally,
                     const struct summary_line *line)
{
    const struct pl_schema *schema = &tally->track->schema;
    const struct pl_identity *who = line->sum->who;
    unsigned fields = pl_per_fields(schema->per);
    struct pl_view view;

    if (line == tally->rest)
        summary_grid_cell(grid, "(%s more)", summary_exact((double)tally->rest_count).text);
    else if (who->cpu >= 0)
        summary_grid_cell(grid, "%d", who->cpu);
    else
        summary_grid_cell(grid, "%s", who->name);
    if (fields & PL_HAS_PID)
        add_id(grid, who->pid);
    if (fields & PL_HAS_TID)
        add_id(grid, who->tid);
    summary_tally_view(tally, line, &view);
    for (size_t i = 0; i < schema->count; i++) {
        struct figures figures = figures_of(line, &view, i);

        if (!schema->columns[i].countable)
            continue;
        summary_grid_cell(grid, "%s", figures.total.text);
        if (is_count(schema, i))
            summary_grid_cell(grid, "%s", figures.rate.text);
        if (tally->intervals > 1)
            summary_grid_cell(grid, "%s", line == tally->rest ? "" : figures.peak.text);
    }
}

/* Gives the number of columns that say whose a line is. */
static size_t add_heads(struct summary_grid *grid, const struct summary_tally *tally,
                        const char **titles)
{
    const struct pl_schema *schema = &tally->track->schema;
    unsigned fields = pl_per_fields(schema->per);

    summary_grid_cell(grid, "%s", noun(schema->per, false));
    if (fields & PL_HAS_PID)
        summary_grid_cell(grid, "pid");
    if (fields & PL_HAS_TID)
        summary_grid_cell(grid, "tid");
    size_t fixed = grid->count;
    for (size_t i = 0; i < schema->count; i++) {
        if (!schema->columns[i].countable)
            continue;
        titles[grid->count] = schema->columns[i].name;
        summary_grid_cell(grid, is_count(schema, i)                                 ? "total"
                                : i < schema->events && !schema->columns[i].extreme ? "last"
                                                                                    : "overall");
        if (is_count(schema, i))
            summary_grid_cell(grid, "rate");
        if (tally->intervals > 1)
            summary_grid_cell(grid, "peak");
    }
    grid->columns = grid->count;
    return fixed;
}

/* A column that was not counted is left out: the table of the whole has said so. */
static void write_lines(struct pl_buf *out, const struct summary_tally *tally, size_t width)
{
    const struct pl_schema *schema = &tally->track->schema;
    const char **titles = calloc(3 * (schema->count + 1), sizeof(*titles));
    struct summary_grid grid = {.left = 1};

    if (!titles) {
        out->failed = true;
        return;
    }
    size_t fixed = add_heads(&grid, tally, titles);
    for (size_t i = 0; i < tally->line_count; i++)
        add_line(&grid, tally, tally->lines[i]);
    if (tally->rest_count)
        add_line(&grid, tally, tally->rest);
    if (tally->idle)
        add_line(&grid, tally, tally->idle);
    pl_buf_char(out, '\n');
    if (tally->rest_count) {
        pl_buf_printf(out, "  The top %zu of %s %s, by ", tally->line_count,
                      summary_exact((double)(tally->line_count + tally->rest_count)).text,
                      noun(schema->per, true));
        pl_escape_terminal(out, schema->events ? schema->columns[tally->ranked_by].name : "pid");
        pl_buf_str(out, ":\n");
    }
    summary_grid_write(out, &grid, titles, fixed, width);
    free(titles);
}

void summary_write_watch(struct pl_buf *out, const struct summary_tally *tally, uint64_t origin_ns,
                         size_t width)
{
    struct pl_view whole;

    write_heading(out, tally);
    if (!tally->intervals) {
        pl_buf_str(out, tally->track->end_ns ? "  None of its intervals ends in this range.\n"
                                             : "  It has no intervals.\n");
        return;
    }
    summary_tally_view(tally, tally->whole, &whole);
    write_quality(out, tally, &whole);
    if (!tally->line_count && !tally->idle) {
        pl_buf_str(out, "\n  Nothing that was chosen ran.\n");
        return;
    }
    write_whole(out, tally, &whole, origin_ns);
    if (tally->track->schema.per != PL_PER_TOTAL)
        write_lines(out, tally, width);
}
