/* SPDX-License-Identifier: GPL-2.0-only */
/* CSV and JSON Lines, written by the code of pmu.csv and pmu.jsonl. */
#include <stdlib.h>

#include "export.h"
#include "output/format.h"
#include "rule/metric.h"

/* The sink is never opened. It only holds the text, which the export takes from it. */
static int begin(struct export_job *job, const struct pl_format *format, struct pl_error *error)
{
    static const struct pl_log silent;
    struct pl_output *output = job->state = calloc(1, sizeof(*output));

    if (!output ||
        !(output->sink = pl_sink_new(format->outlet, &format->layout, PL_STDOUT, &silent)))
        return pl_no_memory(error);
    output->format = format;
    job->text = pl_sink_text(output->sink);
    return 0;
}

static int refuse_mixture(const struct pl_track *first, const struct pl_track *other,
                          const char *path, struct pl_error *error)
{
    if (strcmp(first->name, other->name) && first->name[0] && other->name[0])
        return pl_fail(error, EINVAL,
                       "CSV holds one watch, and there are several, such as %.100s and %.100s; "
                       "choose one with --watch %.100s, or use --format jsonl",
                       first->name, other->name, first->name);
    return pl_fail(error, EINVAL,
                   "CSV has one header, and a run in %.500s has other columns than the first; "
                   "choose runs with --from and --to, or use --format jsonl",
                   path);
}

/* If the range has no rows, the header is still of use. */
static const struct pl_track *any_track(const struct export_job *job)
{
    for (size_t t = 0; t < job->tape_count; t++) {
        for (size_t i = 0; i < job->tapes[t]->track_count; i++) {
            if (export_wants(job, job->tapes[t]->tracks[i]))
                return job->tapes[t]->tracks[i];
        }
    }
    return NULL;
}

static int begin_csv(struct export_job *job, struct pl_error *error)
{
    struct export_cursor at = {0};
    const struct pl_track *first = export_next_track(job, &at), *other;
    struct pl_buf header = {0};
    int result = begin(job, &pl_csv_format, error);

    if (result || (!first && !(first = any_track(job))))
        return result;
    pl_csv_header(job->text, &first->schema);
    while (!result && (other = export_next_track(job, &at))) {
        pl_buf_clear(&header);
        pl_csv_header(&header, &other->schema);
        if (!pl_buf_text(&header) || !pl_buf_text(job->text))
            result = pl_no_memory(error);
        else if (strcmp(first->name, other->name) || strcmp(header.data, job->text->data))
            result = refuse_mixture(first, other, job->tapes[at.tape]->path, error);
    }
    pl_buf_char(job->text, '\n');
    pl_buf_free(&header);
    return result;
}

static int begin_jsonl(struct export_job *job, struct pl_error *error)
{
    return begin(job, &pl_jsonl_format, error);
}

static void write_start(struct export_job *job, const struct pl_run *run)
{
    pl_jsonl_start(job->text, &run->clocks);
}

static void write_rows(struct export_job *job, struct export_lane *lane,
                       const struct pl_batch *batch, const struct pl_row *const *rows)
{
    struct pl_output *output = job->state;
    struct pl_view view;

    for (size_t i = 0; i < batch->count; i++) {
        if (!pl_row_is_shown(rows[i], lane->schema.per, lane->track->zeros))
            continue;
        pl_view_init(&view, &lane->schema, batch, rows[i]);
        pl_view_complete(&view);
        output->format->row(output, &view);
    }
}

static void write_mark(struct export_job *job, const struct pl_mark *mark)
{
    pl_jsonl_format.mark(job->state, mark);
}

static void write_notice(struct export_job *job, const struct pl_notice *notice)
{
    pl_jsonl_format.notice(job->state, notice);
}

static void clear(struct export_job *job)
{
    struct pl_output *output = job->state;

    if (output)
        pl_sink_free(output->sink);
    free(output);
}

const struct export_format export_csv = {"csv", begin_csv, .batch = write_rows, .clear = clear};
const struct export_format export_jsonl = {"jsonl",    begin_jsonl,  write_start,   write_rows,
                                           write_mark, write_notice, .clear = clear};
