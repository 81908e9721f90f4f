/* SPDX-License-Identifier: GPL-2.0-only */
/* One pass from the tapes to the file: select, fold, sort, format. */
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "cli.h"
#include "export.h"
#include "progress.h"

enum {
    CHUNK_BYTES = 64 << 10
};

struct stream {
    struct export_job *job;
    struct cli_progress progress;
    const struct pl_run *run; /* of the last entry */
    size_t run_tape;
    bool announced;            /* the format has been told of that run */
    struct export_lane *lanes; /* of that run's tracks, from first_track on */
    size_t lane_count, first_track;
    const struct pl_row **rows;
    size_t row_capacity;
    bool any_batch, any_row;
};

static void write_batch(struct stream *stream, struct export_lane *lane,
                        const struct pl_batch *batch)
{
    bool sorted = true;

    if (batch->count > stream->row_capacity) {
        free(stream->rows);
        stream->rows = calloc(2 * batch->count, sizeof(*stream->rows));
        stream->row_capacity = stream->rows ? 2 * batch->count : 0;
    }
    if (batch->count && !stream->rows) {
        stream->job->text->failed = true;
        return;
    }
    for (size_t i = 0; i < batch->count; i++) {
        stream->rows[i] = pl_batch_at(batch, i);
        sorted = sorted && (!i || pl_row_compare(&stream->rows[i - 1], &stream->rows[i]) <= 0);
        stream->any_row |= pl_row_is_shown(stream->rows[i], lane->schema.per, lane->track->zeros);
    }
    if (!sorted)
        qsort(stream->rows, batch->count, sizeof(*stream->rows), pl_row_compare);
    stream->job->format->batch(stream->job, lane, batch, stream->rows);
}

static void release(struct stream *stream, struct export_lane *lane)
{
    if (lane->held)
        write_batch(stream, lane, lane->held);
    pl_batch_free(lane->held);
    lane->held = NULL;
}

static void fold(struct stream *stream, struct export_lane *lane, const struct pl_batch *batch)
{
    /* A piece is missing. Across it, a row's duration would not be the time that it counted. */
    if (lane->held && batch->first_slot > lane->held->last_slot + 1)
        release(stream, lane);
    if (!pl_batch_hold(&lane->held, batch)) {
        stream->job->text->failed = true;
        return;
    }
    if (lane->held->last_slot - lane->held->first_slot >= lane->slots)
        lane->held->flags |= PL_LATE;
    if (pl_batch_ends_interval(batch, lane->slots))
        release(stream, lane);
}

/* A format that remembers a process would not hear of its end under another name. */
static void leave_out(struct export_job *job, struct export_lane *lane, uint64_t key)
{
    struct pl_row *held = lane->held ? pl_batch_find(lane->held, key) : NULL;

    if (held)
        held->flags |= PL_GONE;
    if (lane->state)
        job->format->part(job, lane, key);
}

/* Before the fold, so that what a renamed process counts under each name does not depend on it. */
static struct pl_batch *narrow(struct export_job *job, struct export_lane *lane,
                               const struct pl_batch *batch)
{
    struct pl_batch *few = pl_batch_new(batch->events), times = *batch;

    times.count = 0;
    if (few)
        pl_batch_fold(few, &times, 0);
    for (size_t i = 0; few && i < batch->count; i++) {
        const struct pl_row *row = pl_batch_at(batch, i);

        if (!cli_selection_has_identity(&job->selection, row->who)) {
            leave_out(job, lane, row->who->key);
            continue;
        }
        struct pl_row *copy = pl_batch_row(few, row->who);
        if (!copy) {
            pl_batch_free(few);
            return NULL;
        }
        memcpy(copy, row, pl_row_size(batch->events));
    }
    return few;
}

static void take_batch(struct stream *stream, struct export_lane *lane,
                       const struct pl_batch *batch)
{
    const struct cli_selection *selection = &stream->job->selection;
    struct pl_batch *few = NULL;

    stream->any_batch = true;
    if (selection->glob_count && !(batch = few = narrow(stream->job, lane, batch)))
        stream->job->text->failed = true;
    else if (lane->slots > 1)
        fold(stream, lane, batch);
    else
        write_batch(stream, lane, batch);
    pl_batch_free(few);
}

static void end_lanes(struct stream *stream)
{
    struct export_job *job = stream->job;

    for (size_t i = 0; i < stream->lane_count; i++) {
        release(stream, &stream->lanes[i]);
        if (stream->lanes[i].state)
            job->format->end_lane(job, &stream->lanes[i]);
    }
    free(stream->lanes);
    stream->lanes = NULL;
    stream->lane_count = 0;
}

static double no_value(void *script, int function, struct pl_view *view, size_t column)
{
    (void)script;
    (void)function;
    (void)view;
    (void)column;
    return NAN;
}

static void set_up(struct export_lane *lane, const struct pl_track *track, uint64_t every_ns)
{
    *lane = (struct export_lane){track, track->schema,
                                 .slots = MAX(every_ns / track->schema.every_ns, 1)};
    lane->schema.every_ns *= lane->slots;
    if (lane->slots > 1) /* or a fold of one interval would have a value, and the others none */
        lane->schema.call = no_value;
}

/* The next piece of a rotated recording goes on with the open fold. */
static void hand_over(struct stream *stream, struct export_lane *lane)
{
    for (size_t i = 0; i < stream->lane_count; i++) {
        struct export_lane *old = &stream->lanes[i];

        if (strcmp(old->track->name, lane->track->name) || old->slots != lane->slots ||
            old->schema.readings != lane->schema.readings ||
            old->schema.count != lane->schema.count || old->schema.per != lane->schema.per)
            continue;
        lane->held = old->held;
        lane->state = old->state;
        old->held = NULL;
        old->state = NULL;
        return;
    }
}

static int begin_run(struct stream *stream, size_t at, const struct pl_run *run,
                     struct pl_error *error)
{
    struct export_job *job = stream->job;
    const struct pl_tape *tape = job->tapes[at];
    bool goes_on =
        stream->run && run->clocks.mono_ns && cli_same_run(&stream->run->clocks, &run->clocks);
    size_t first = at == stream->run_tape ? stream->first_track : 0, count = 0;

    while (first < tape->track_count && tape->tracks[first]->run != run)
        first++;
    while (first + count < tape->track_count && tape->tracks[first + count]->run == run)
        count++;
    struct export_lane *lanes = calloc(count + 1, sizeof(*lanes));
    if (!lanes)
        return pl_no_memory(error);
    for (size_t i = 0; i < count; i++) {
        set_up(&lanes[i], tape->tracks[first + i], job->every_ns);
        if (goes_on)
            hand_over(stream, &lanes[i]);
    }
    end_lanes(stream);
    for (; stream->run_tape < at; stream->run_tape++) {
        pl_tape_close(job->tapes[stream->run_tape]);
        job->tapes[stream->run_tape] = NULL;
    }
    stream->run = run;
    stream->announced &= goes_on;
    stream->lanes = lanes;
    stream->lane_count = count;
    stream->first_track = count ? first : 0;
    return 0;
}

static void take(struct stream *stream, const struct pl_entry *entry)
{
    struct export_job *job = stream->job;
    const struct export_format *format = job->format;

    if (entry->kind == PL_ENTRY_PEEK || (entry->track && !export_wants(job, entry->track)) ||
        !cli_selection_has_entry(&job->selection, entry))
        return;
    if (!stream->announced && format->run)
        format->run(job, entry->run);
    stream->announced = true;
    if (entry->kind == PL_ENTRY_BATCH && entry->track)
        take_batch(stream, &stream->lanes[entry->track->index - stream->first_track], entry->batch);
    else if (entry->kind == PL_ENTRY_MARK && format->mark)
        format->mark(job, entry->mark);
    else if (entry->kind == PL_ENTRY_ALERT && format->notice)
        format->notice(job, entry->notice);
}

/* False ends the export: memory ran out, or the file will say why as it is closed. */
static bool drain(struct export_job *job)
{
    bool written =
        !job->text->failed && cli_outfile_write(&job->out, job->text->data, job->text->size);

    job->text->size = 0;
    return written;
}

/* Gives 1 if the next tape is to follow. */
static int play(struct stream *stream, size_t at, struct pl_error *error)
{
    struct export_job *job = stream->job;
    struct pl_tape *tape = job->tapes[at];
    struct pl_entry entry;
    int result = cli_selection_touches(&job->selection, tape, error);

    if (result <= 0)
        return result ? result : 1;
    while ((result = tape->ops->next(tape, &entry, error)) > 0) {
        if (entry.run != stream->run && (result = begin_run(stream, at, entry.run, error)))
            return result;
        take(stream, &entry);
        if ((job->text->size >= CHUNK_BYTES || job->text->failed) && !drain(job))
            return 0;
        cli_progress_show(&stream->progress,
                          ((double)at + tape->progress) / (double)job->tape_count);
    }
    return result ? result : 1;
}

static void explain_emptiness(const struct stream *stream)
{
    const struct cli_selection *selection = &stream->job->selection;

    if (!stream->any_batch && (selection->from.text || selection->to.text))
        cli_error("warning: there are no rows, because no interval ends in that range; widen it");
    else if (stream->any_batch && selection->glob_count)
        cli_error("warning: there are no rows, because nothing that ran matches --process; "
                  "\"pmulua report\" lists the names");
    else
        cli_error("warning: there are no rows, because nothing that was watched ran");
}

int export_stream(struct export_job *job, struct pl_error *error)
{
    struct stream stream = {.job = job};
    int result = 1;

    cli_progress_begin(&stream.progress, "exporting", job->out.file);
    for (size_t i = 0; result > 0 && i < job->tape_count; i++)
        result = play(&stream, i, error);
    end_lanes(&stream);
    free(stream.rows);
    cli_progress_erase(&stream.progress);
    if (result > 0 && job->format->end)
        job->format->end(job);
    /* What comes before the damage in a file is still of use on stdout. */
    if (result && drain(job) && result > 0 && !stream.any_row)
        explain_emptiness(&stream);
    return result < 0 ? result : job->text->failed ? pl_no_memory(error) : 0;
}
