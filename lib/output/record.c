/* SPDX-License-Identifier: GPL-2.0-only */
/* pmu.record in the rules thread: copies batches, marks and alerts into messages. */
#include "output/record.h"

#include <stdlib.h>
#include <sys/param.h>

#include "output/capture.h"
#include "output/format.h"
#include "record/raw.h"

enum {
    MOST_PEEKED = 1000
};

struct state {
    size_t track;
    uint64_t fold;          /* how many of the watch's intervals make one of this output's */
    struct pl_batch *peeks; /* folded, since they last made a budget speak */
    struct pl_buf raw;
    struct pl_hit dropped; /* the samples that found no room since the last that did */
    bool warned;
};

/* Other threads change its count of references, so that is not copied. */
static uint32_t add_identity(struct pl_buf *out, size_t start, const struct pl_identity *who)
{
    struct pl_identity copy = {0, who->key, who->made_boot_ns, who->pid, who->tid, who->cpu};
    size_t at = out->size, size = offsetof(struct pl_identity, name) + strlen(who->name) + 1;

    pl_buf_add(out, &copy, offsetof(struct pl_identity, name));
    pl_buf_add(out, who->name, strlen(who->name) + 1);
    pl_buf_add(out, (char[8]){0}, -size % 8);
    return (uint32_t)(at - start);
}

/* Writes the first part again, now that the others' places are known. */
static void seal(struct pl_buf *out, size_t start, struct pl_message *head, size_t size)
{
    head->size = out->size - start;
    if (!out->failed)
        memcpy(out->data + start, head, size);
}

/* Moves the values to the columns of the track, which may be fewer, and forgets the others' counts.
 */
static void narrow(const struct pl_schema *schema, struct pl_view *view,
                   struct pl_reading *readings)
{
    const struct pl_schema *all = view->schema;

    for (size_t from = 0, to = 0; from < all->count; from++) {
        if (from >= all->events ||
            (to < schema->events && schema->columns[to].first == all->columns[from].first))
            view->values[to++] = view->values[from];
        else
            readings[all->columns[from].first] = (struct pl_reading){0};
    }
}

static void add_row(struct pl_output *output, const struct pl_batch *batch,
                    const struct pl_row *row, bool peek)
{
    const struct pl_schema *schema = &output->track->schema;
    struct state *state = output->state;
    struct pl_buf *out = pl_sink_text(output->sink);
    struct pl_row_message message = {{.kind = PL_MESSAGE_ROW}, row->flags, .coverage = 1};
    bool shown = !peek && pl_row_is_shown(row, schema->per, output->track->zeros);
    size_t start = out->size;
    struct pl_reading readings[PL_MAX_EVENTS];
    struct pl_view view;

    memcpy(readings, row->readings, batch->events * sizeof(*readings));
    pl_buf_part(out, start, &message, sizeof(message));
    message.who_at = add_identity(out, start, row->who);
    if (shown) {
        output->look(&view, output->schema, batch, row);
        narrow(schema, &view, readings);
        message.coverage = view.coverage;
        message.values_at = pl_buf_part(out, start, view.values, schema->count * sizeof(double));
    }
    pl_buf_clear(&state->raw);
    message.enabled_ns = pl_raw_write(&state->raw, schema, shown ? view.values : NULL, readings);
    if (state->raw.size)
        message.raw_at = pl_buf_text_part(out, start, pl_buf_text(&state->raw));
    out->failed |= state->raw.failed;
    seal(out, start, &message.head, sizeof(message));
}

/* While its targets sleep, a fast watch would otherwise store little but its clock. */
static bool repeats_last(struct pl_record_sink *record, const struct pl_stored_interval *next)
{
    struct pl_buf *out = pl_sink_text(&record->file.sink);

    if (!record->empty_end || record->empty_end != out->size || out->failed)
        return false;
    struct pl_stored_interval *last =
        &((struct pl_interval_message *)(out->data + record->empty_at))->interval;
    if (last->track != next->track || last->flags != next->flags ||
        last->end_ns != next->start_ns || last->unix_offset_ns != next->unix_offset_ns ||
        last->last_slot + 1 != next->last_slot ||
        last->end_ns - last->start_ns != last->repeats * (next->end_ns - next->start_ns) ||
        last->repeats == PL_MOST_REPEATS)
        return false;
    last->end_ns = next->end_ns;
    last->last_slot++;
    last->repeats++;
    return true;
}

static void add_batch(struct pl_output *output, const struct pl_batch *batch, bool peek)
{
    struct pl_record_sink *record = (struct pl_record_sink *)output->sink;
    const struct state *state = output->state;
    struct pl_buf *out = pl_sink_text(output->sink);
    uint64_t first = batch->first_slot / state->fold;
    uint64_t last = MAX(first + 1, (batch->last_slot + 1) / state->fold) - 1;
    struct pl_interval_message message = {{sizeof(message), PL_MESSAGE_INTERVAL},
                                          {state->track, batch->start_ns, batch->end_ns, first,
                                           last, batch->unix_offset_ns, 1, batch->flags, peek}};
    bool empty = !batch->count && !peek && first == last && batch->end_ns > batch->start_ns;

    if (empty && repeats_last(record, &message.interval))
        return;
    record->empty_at = out->size;
    pl_buf_part(out, 0, &message, sizeof(message));
    record->empty_end = empty ? out->size : 0;
    for (size_t i = 0; i < batch->count; i++)
        add_row(output, batch, pl_batch_at(batch, i), peek);
}

static void release_peeks(struct pl_output *output)
{
    struct state *state = output->state;

    if (state->peeks)
        add_batch(output, state->peeks, true);
    pl_batch_free(state->peeks);
    state->peeks = NULL;
}

static bool revives(const struct pl_batch *held, const struct pl_batch *next)
{
    for (size_t i = 0; i < next->count; i++) {
        const struct pl_row *row = pl_batch_find(held, pl_batch_at(next, i)->who->key);

        if (row && (row->flags & PL_GONE))
            return true;
    }
    return false;
}

/* A budget keeps only sums, so the peeks between two of its alerts replay as well in one. */
static void write_peek(struct pl_output *output, const struct pl_batch *peek, bool spoke)
{
    struct state *state = output->state;

    if (state->peeks && (spoke || state->peeks->count > MOST_PEEKED || revives(state->peeks, peek)))
        release_peeks(output);
    if (spoke || !pl_batch_hold(&state->peeks, peek))
        add_batch(output, peek, true);
}

static void write_notice(struct pl_output *output, const struct pl_notice *notice)
{
    const struct state *state = output->state;
    struct pl_buf *out = pl_sink_text(output->sink);
    struct pl_notice_message message = {
        {.kind = PL_MESSAGE_NOTICE}, state->track, notice->schema->per, .notice = *notice};
    size_t start = out->size;

    ((struct pl_record_sink *)output->sink)->empty_end = 0;
    pl_buf_part(out, start, &message, sizeof(message));
    message.who_at = add_identity(out, start, notice->who);
    message.alert_at = pl_buf_text_part(out, start, notice->alert);
    message.metric_at = pl_buf_text_part(out, start, notice->metric);
    message.reason_at = pl_buf_text_part(out, start, notice->reason);
    message.message_at = pl_buf_text_part(out, start, notice->message);
    seal(out, start, &message.head, sizeof(message));
}

static void write_mark(struct pl_output *output, const struct pl_mark *mark)
{
    struct pl_mark_message message = {{sizeof(message), PL_MESSAGE_MARK}, *mark};

    ((struct pl_record_sink *)output->sink)->empty_end = 0;
    pl_buf_part(pl_sink_text(output->sink), 0, &message, sizeof(message));
}

static void add_hit(struct pl_output *output, const struct pl_hit *hit)
{
    struct pl_buf *out = pl_sink_text(output->sink);
    struct pl_hit_message message = {
        {.kind = PL_MESSAGE_HIT}, ((struct state *)output->state)->track, .hit = *hit};
    struct pl_frame_part parts[PL_DEEPEST_STACK];
    size_t start = out->size;

    ((struct pl_record_sink *)output->sink)->empty_end = 0;
    pl_buf_part(out, start, &message, sizeof(message));
    message.process_at = pl_buf_text_part(out, start, hit->process);
    message.thread_at = pl_buf_text_part(out, start, hit->thread);
    for (size_t i = 0; i < hit->depth; i++) {
        const struct pl_frame *frame = &hit->frames[i];

        if (i && frame->module == frame[-1].module) {
            parts[i] = parts[i - 1];
        } else {
            parts[i].kind = frame->module->kind;
            parts[i].path_at = pl_buf_text_part(out, start, frame->module->path);
            parts[i].build_id_at = pl_buf_text_part(out, start, frame->module->build_id);
        }
        parts[i].offset = frame->offset;
        parts[i].symbol_at = pl_buf_text_part(out, start, frame->symbol);
    }
    if (hit->depth)
        message.frames_at = pl_buf_part(out, start, parts, hit->depth * sizeof(*parts));
    seal(out, start, &message.head, sizeof(message));
}

static void release_dropped(struct pl_output *output)
{
    struct state *state = output->state;

    if (state->dropped.mono_ns)
        add_hit(output, &state->dropped);
    state->dropped = (struct pl_hit){0};
}

/* Samples cannot be folded as rows are, so while the writer is far behind they are only counted. */
static void write_hit(struct pl_output *output, const struct pl_hit *hit)
{
    struct state *state = output->state;

    if (!pl_sink_congested(output->sink)) {
        release_dropped(output);
        add_hit(output, hit);
        return;
    }
    uint64_t count = state->dropped.weight + (hit->kind == PL_HIT_SAMPLE ? 1 : hit->weight);
    state->dropped = (struct pl_hit){PL_HIT_LOST, hit->unix_ns, hit->mono_ns, count, .cpu = -1};
    if (!state->warned)
        pl_log(output->sink->log, PMULUA_WARNING,
               "%s is not written as fast as %s takes samples, so some are only counted as lost; "
               "ask for a longer period",
               pl_sink_name(output->sink), output->schema->watch);
    state->warned = true;
}

static void write_batch(struct pl_output *output, const struct pl_batch *batch)
{
    release_dropped(output);
    add_batch(output, batch, false);
}

static void end(struct pl_output *output)
{
    release_peeks(output);
    release_dropped(output);
}

static int begin(struct pl_output *output, struct pl_error *error)
{
    struct pl_record_sink *record = (struct pl_record_sink *)output->sink;
    struct state *state = output->state = calloc(1, sizeof(*state));

    if (!state || !PL_PUSH(record->tracks, record->track_count))
        return pl_no_memory(error);
    state->track = record->track_count - 1;
    state->fold = output->track->schema.every_ns / output->schema->every_ns;
    record->tracks[state->track] = output->track;
    return 0;
}

static void clear(struct pl_output *output)
{
    struct state *state = output->state;

    pl_batch_free(state->peeks);
    pl_buf_free(&state->raw);
    free(state);
}

#define RECORDING(kind, sink)                                                                      \
    {                                                                                              \
        .name = (kind), .outlet = &(sink), .shareable = true, .every_notice = true,                \
        .begin = begin, .notice = write_notice, .batch = write_batch, .peek = write_peek,          \
        .end = end, .clear = clear, .mark = write_mark, .hit = write_hit                           \
    }
const struct pl_format pl_record_format = RECORDING("record", pl_record_outlet);
const struct pl_format pl_capture_format = RECORDING("capture", pl_capture_outlet);
