/* SPDX-License-Identifier: GPL-2.0-only */
/* The summary, run by run: the machine, each watch, and what happened when. */
#include "report_summary.h"

#include <math.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/escape.h"
#include "base/notice.h"
#include "hot.h"
#include "progress.h"
#include "report_summary_grid.h"
#include "report_summary_tally.h"
#include "selection_time.h"

enum {
    DEFAULT_WIDTH = 100
};

/* The first few marks or alerts, and how many there are. */
struct diary {
    struct summary_grid grid;
    size_t count;
};

struct watch {
    struct summary_tally tally;
    struct firings {
        uint64_t count, first_unix_ns;
    } * firings; /* for each of the track's limits */
};

struct summary {
    struct pl_tape *tape;
    const struct cli_selection *selection;
    size_t top, width;
    struct pl_buf text, scratch;
    struct cli_progress progress;
    FILE *out;
    bool written;
    struct hot hot;

    size_t run, first_track, watch_count;
    struct watch *watches;
    struct diary marks, alerts;
    uint64_t start_ns, end_ns; /* Unix times of what is selected, or 0 */
};

static void add_fact(struct pl_buf *out, const char *before, const char *text)
{
    pl_buf_str(out, *text ? before : "");
    pl_escape_terminal(out, text);
}

static void write_machine(struct pl_buf *out, const struct pl_machine *machine)
{
    if (!machine->host[0] && !machine->cpus)
        return;
    add_fact(out, "  machine   ", machine->host[0] ? machine->host : "unnamed");
    add_fact(out, ", Linux ", machine->kernel);
    add_fact(out, " on ", machine->architecture);
    pl_buf_printf(out, "\n            %u CPU%s", machine->cpus, machine->cpus == 1 ? "" : "s");
    add_fact(out, " of ", machine->cpu);
    pl_buf_printf(out, ", %s of memory\n",
                  summary_rounded((double)machine->memory_bytes, "B").text);
}

static void write_choice(struct pl_buf *out, const struct cli_selection *selection)
{
    if (!selection->from.text && !selection->to.text && !selection->glob_count)
        return;
    pl_buf_str(out, "  only     ");
    add_fact(out, " from ", selection->from.text ? selection->from.text : "");
    add_fact(out, " to ", selection->to.text ? selection->to.text : "");
    for (size_t i = 0; i < selection->glob_count; i++)
        add_fact(out, i ? " or " : " what matches ", selection->globs[i]);
    pl_buf_char(out, '\n');
}

static void write_heading(struct summary *summary)
{
    const struct pl_run *run = summary->tape->runs[summary->run];
    struct pl_buf *out = &summary->text;

    add_fact(out, summary->written ? "\n\nRecording " : "Recording ", summary->tape->path);
    if (summary->tape->run_count > 1)
        pl_buf_printf(out, ", run %zu of %zu", summary->run + 1, summary->tape->run_count);
    add_fact(out, ", by pmulua ", run->version);
    pl_buf_char(out, '\n');
    write_machine(out, &run->machine);
    if (summary->end_ns && run->clocks.realtime_ns)
        pl_buf_printf(out, "  time      %s, from %s to %s\n",
                      cli_time_length(pl_minus(summary->end_ns, summary->start_ns)).text,
                      cli_time_iso(summary->start_ns).text, cli_time_iso(summary->end_ns).text);
    write_choice(out, summary->selection);
    pl_buf_printf(out, "  state     %s\n",
                  run->complete ? "complete"
                                : "incomplete: the run is still going, was killed, or lost output");
}

static const char *describe(struct pl_buf *out, const struct pl_limit *limit)
{
    pl_buf_clear(out);
    if (limit->kind == PL_LIMIT_WHEN) {
        pl_buf_str(out, "a script's condition");
    } else if (limit->kind == PL_LIMIT_ABSENT) {
        pl_buf_printf(out, "absent for %g s", limit->value);
    } else {
        pl_buf_printf(out, "%s %s %s%s", limit->metric ? limit->metric : "its value",
                      limit->kind == PL_LIMIT_BUDGET ? "over a budget of"
                                                     : pl_limit_names[limit->kind],
                      summary_exact(limit->value).text, limit->is_rate ? "/s" : "");
    }
    if (limit->window_ns)
        pl_buf_printf(out, " over %s", pl_format_duration(limit->window_ns).text);
    if (limit->sustained_ns)
        pl_buf_printf(out, " for %s", pl_format_duration(limit->sustained_ns).text);
    return pl_buf_text(out) ? out->data : "";
}

static void write_rules(struct summary *summary, const struct watch *watch)
{
    static const char *const heads[] = {"alert", "condition", "fired", "first at"};
    const struct pl_track *track = watch->tally.track;
    struct summary_grid grid = {.columns = PL_COUNT(heads), .left = 3};

    if (!track->limit_count)
        return;
    for (size_t i = 0; i < PL_COUNT(heads); i++)
        summary_grid_cell(&grid, "%s", heads[i]);
    for (size_t i = 0; i < track->limit_count; i++) {
        const struct firings *firings = &watch->firings[i];
        uint64_t origin_ns = summary->selection->start_unix_ns;

        summary_grid_cell(&grid, "%s", track->limits[i].alert);
        summary_grid_cell(&grid, "%s", describe(&summary->scratch, &track->limits[i]));
        summary_grid_cell(&grid, "%s", summary_exact((double)firings->count).text);
        summary_grid_cell(&grid, "%s",
                          firings->count ? summary_offset(firings->first_unix_ns, origin_ns).text
                                         : "");
    }
    pl_buf_char(&summary->text, '\n');
    summary_grid_write(&summary->text, &grid, NULL, 1, SIZE_MAX);
}

static void write_diary(struct summary *summary, struct diary *diary, const char *title)
{
    struct pl_buf *out = &summary->text;

    if (diary->count)
        pl_buf_printf(out, "\n%s\n", title);
    summary_grid_write(out, &diary->grid, NULL, 1, SIZE_MAX);
    if (summary->top && diary->count > summary->top)
        pl_buf_printf(out, "  and %s more, which --top 0 lists\n",
                      summary_exact((double)(diary->count - summary->top)).text);
}

static void note(struct summary *summary, struct diary *diary, uint64_t unix_ns, const char *text)
{
    if (diary->count++ >= summary->top && summary->top)
        return;
    summary_grid_cell(&diary->grid, "%s",
                      summary_offset(unix_ns, summary->selection->start_unix_ns).text);
    summary_grid_cell(&diary->grid, "%s", text);
}

static void take_notice(struct summary *summary, struct watch *watch,
                        const struct pl_notice *notice)
{
    const struct pl_track *track = watch->tally.track;
    size_t rule = 0;

    while (rule < track->limit_count && strcmp(track->limits[rule].alert, notice->alert))
        rule++;
    if (rule < track->limit_count && notice->firing && !watch->firings[rule].count++)
        watch->firings[rule].first_unix_ns = notice->unix_ns;
    pl_buf_clear(&summary->scratch);
    pl_notice_sentence(&summary->scratch, notice);
    note(summary, &summary->alerts, notice->unix_ns,
         pl_buf_text(&summary->scratch) ? summary->scratch.data : "");
}

static bool take(struct summary *summary, const struct pl_entry *entry)
{
    if (entry->kind == PL_ENTRY_PEEK || !cli_selection_has_entry(summary->selection, entry))
        return true;
    if (entry->kind == PL_ENTRY_MARK) {
        note(summary, &summary->marks, entry->mark->unix_ns, entry->mark->name);
        return true;
    }
    struct watch *watch = &summary->watches[entry->track->index - summary->first_track];
    if (entry->kind == PL_ENTRY_ALERT) {
        take_notice(summary, watch, entry->notice);
        return true;
    }
    const struct pl_batch *batch = entry->batch;
    uint64_t start_ns = batch->start_ns + batch->unix_offset_ns;
    summary->start_ns = summary->end_ns ? MIN(summary->start_ns, start_ns) : start_ns;
    summary->end_ns = MAX(summary->end_ns, batch->end_ns + batch->unix_offset_ns);
    return summary_tally_add(&watch->tally, batch, summary->selection);
}

static bool begin_run(struct summary *summary)
{
    const struct pl_tape *tape = summary->tape;
    bool whole = true;

    summary->marks = summary->alerts = (struct diary){.grid = {.columns = 2, .left = 2}};
    summary->start_ns = summary->end_ns = 0;
    for (size_t i = summary->first_track;
         whole && i < tape->track_count && tape->tracks[i]->run == tape->runs[summary->run]; i++) {
        struct watch *watch = PL_PUSH(summary->watches, summary->watch_count);

        whole =
            watch && summary_tally_begin(&watch->tally, tape->tracks[i], summary->top) &&
            (watch->firings = calloc(tape->tracks[i]->limit_count + 1, sizeof(*watch->firings)));
    }
    return whole;
}

/* Runs outside the range are passed over, but something is always said. */
static bool is_worth_telling(const struct summary *summary)
{
    const struct cli_selection *selection = summary->selection;

    for (size_t i = 0; summary->hot.profiles && i < summary->watch_count; i++) {
        if (summary->hot.profiles[summary->first_track + i].sum.samples)
            return true;
    }
    return summary->end_ns || summary->marks.count || summary->alerts.count ||
           (!selection->from.text && !selection->to.text) ||
           (!summary->written && summary->run + 1 == summary->tape->run_count);
}

static void end_run(struct summary *summary, bool telling)
{
    struct pl_buf *out = &summary->text;

    if (telling)
        write_heading(summary);
    for (size_t i = 0; i < summary->watch_count; i++) {
        struct watch *watch = &summary->watches[i];

        if (telling && cli_selection_has_track(summary->selection, watch->tally.track)) {
            summary_tally_rank(&watch->tally);
            summary_write_watch(out, &watch->tally, summary->selection->start_unix_ns,
                                summary->width);
            write_rules(summary, watch);
        }
        if (telling && summary->hot.profiles)
            hot_table_write(out, &summary->hot.profiles[summary->first_track + i], summary->top);
        summary_tally_clear(&watch->tally);
        free(watch->firings);
    }
    write_diary(summary, &summary->alerts, "Alerts");
    write_diary(summary, &summary->marks, "Marks");
    cli_progress_erase(&summary->progress);
    if (telling && !out->failed) {
        fwrite(out->data, 1, out->size, summary->out);
        fflush(summary->out);
    }
    summary->written |= telling;
    out->size = 0;
    free(summary->watches);
    summary->watches = NULL;
    summary->first_track += summary->watch_count;
    summary->watch_count = 0;
}

static size_t width_of(FILE *out)
{
    struct winsize window = {0};

    ioctl(fileno(out), TIOCGWINSZ, &window);
    return window.ws_col ? window.ws_col : DEFAULT_WIDTH;
}

int report_write_summary(struct pl_tape *tape, const struct cli_selection *selection, size_t top,
                         FILE *out, struct pl_error *error)
{
    struct summary summary = {tape, selection, top, width_of(out), .out = out};
    struct pl_entry entry;

    if (!tape->run_count)
        return pl_fail(error, ENODATA, "%.500s holds no run", tape->path);
    cli_progress_begin(&summary.progress, "reading", NULL);
    int result = hot_read(&summary.hot, tape, selection, NULL, NULL, error);
    if (result >= 0)
        result = tape->ops->next(tape, &entry, error);
    for (; result >= 0 && summary.run < tape->run_count; summary.run++) {
        bool whole = begin_run(&summary);

        while (whole && result > 0 && entry.run == tape->runs[summary.run]) {
            whole = take(&summary, &entry);
            cli_progress_show(&summary.progress, tape->progress);
            result = tape->ops->next(tape, &entry, error);
        }
        end_run(&summary, whole && result >= 0 && is_worth_telling(&summary));
        if (!whole || summary.text.failed)
            result = pl_no_memory(error);
    }
    hot_clear(&summary.hot);
    pl_buf_free(&summary.text);
    pl_buf_free(&summary.scratch);
    return MIN(result, 0);
}
