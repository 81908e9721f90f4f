/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Counter tracks. In Perfetto a counter belongs to a pid, is named by its event's name and its
 * argument's key, and keeps its value until its next sample. So a row is a rate at its interval's
 * start, and whoever has no row must be brought down. A counter can have no gap, and null is a
 * parse error: while a column is unknown it gets no samples, and a second track says so.
 */
#include <math.h>
#include <stdlib.h>

#include "base/escape.h"
#include "export_perfetto.h"
#include "rule/metric.h"

/* One identity's tracks. */
struct subject {
    struct pl_identity *who;
    struct pl_buf head;    /* an event's text up to its column's name */
    struct pl_row *asleep; /* no counts, and its last levels */
    bool awake, gone;
    struct gauge {
        double value; /* NaN before its first sample */
        bool unknown;
    } gauges[];
};

struct board {
    int pid;
    struct pl_map subjects, awake; /* by key */
    struct pl_buf *labels; /* for each column: from the end of `head` to the argument's key */
    struct pl_buf *keys;
    struct pl_buf stamp; /* an event's text from after its value */
    uint64_t end_ns;
};

static const char *unit_of(const struct pl_schema *schema, size_t index, struct pl_buf *scratch)
{
    const struct pl_column *column = &schema->columns[index];
    const char *unit = column->unit ? column->unit : "";

    pl_buf_clear(scratch);
    if (index >= schema->events || column->is_level)
        pl_buf_str(scratch, *unit ? unit : "value");
    else if (column->is_clock)
        pl_buf_str(scratch, "CPUs");
    else
        pl_buf_printf(scratch, "%s%sper second", unit, *unit ? " " : "");
    return pl_buf_text(scratch) ? scratch->data : "";
}

static struct board *make_board(struct trace *trace, struct export_lane *lane)
{
    const struct pl_schema *schema = &lane->schema;
    struct board *board = lane->state = calloc(1, sizeof(*board));

    if (!board || !(board->labels = calloc(2 * schema->count + 1, sizeof(*board->labels))))
        return NULL;
    board->keys = board->labels + schema->count;
    board->pid = perfetto_pid_of_watch(trace, schema->watch);
    for (size_t i = 0; i < schema->count; i++) {
        perfetto_add_piece(&board->labels[i], schema->columns[i].name);
        pl_buf_str(&board->labels[i], "\",\"args\":{");
        pl_escape_json(&board->keys[i], unit_of(schema, i, &trace->scratch));
        pl_buf_char(&board->keys[i], ':');
        if (board->labels[i].failed || board->keys[i].failed)
            return NULL;
    }
    return board;
}

static void set_time(struct board *board, uint64_t ns)
{
    board->stamp.size = 0;
    pl_buf_str(&board->stamp, "},");
    perfetto_add_time(&board->stamp, ns);
    pl_buf_char(&board->stamp, '}');
}

static void add_buf(struct pl_buf *out, const struct pl_buf *part)
{
    pl_buf_add(out, part->data, part->size);
    out->failed |= part->failed;
}

/* Levels off at 0 once. Any other value is written again, so that each row has its sample. */
static void draw(struct pl_buf *out, const struct board *board, struct subject *subject,
                 size_t column, double value)
{
    struct gauge *gauge = &subject->gauges[column];
    bool unknown = !isfinite(value), was_unknown = gauge->unknown;

    if (unknown != was_unknown) {
        add_buf(out, &subject->head);
        add_buf(out, &board->labels[column]);
        pl_buf_str(out, unknown ? "\"unknown\":1" : "\"unknown\":0");
        add_buf(out, &board->stamp);
    }
    gauge->unknown = unknown;
    if (unknown || (value == 0 && gauge->value == 0 && !was_unknown))
        return;
    gauge->value = value;
    add_buf(out, &subject->head);
    add_buf(out, &board->labels[column]);
    add_buf(out, &board->keys[column]);
    pl_buf_number(out, value);
    add_buf(out, &board->stamp);
}

static void draw_row(struct pl_buf *out, const struct export_lane *lane, struct subject *subject,
                     const struct pl_batch *batch, const struct pl_row *row)
{
    const struct pl_schema *schema = &lane->schema;
    struct pl_view view;

    pl_view_init(&view, schema, batch, row);
    for (size_t i = 0; i < schema->count; i++) {
        const struct pl_column *column = &schema->columns[i];
        double value = pl_view_value(&view, i);

        if (!column->countable)
            continue;
        if (column->is_level)
            subject->asleep->readings[column->first] = row->readings[column->first];
        if (i < schema->events && !column->is_level) {
            value = value * (column->is_clock ? 1 : 1e9) / (double)view.duration_ns;
            /* Further digits say nothing, and would be most of the cost. */
            value = value >= 1e6 ? round(value) : value;
        }
        draw(out, lane->state, subject, i,
             row->flags & PL_BACKLOG && !column->is_level ? NAN : value);
    }
}

static void name_subject(struct trace *trace, const struct export_lane *lane,
                         struct subject *subject, struct pl_identity *who)
{
    const struct board *board = lane->state;
    struct pl_buf *head = &subject->head;
    bool is_thread = lane->schema.per == PL_PER_THREAD;

    if (who->pid > 0 && (!is_thread || who->tid == who->pid) &&
        (!subject->who || strcmp(subject->who->name, who->name)))
        perfetto_name_process(&trace->text, who->pid, "", who->name);
    pl_identity_assign(&subject->who, who);
    subject->asleep->who = who;
    if (head->size)
        return;
    pl_buf_printf(head, ",\n{\"ph\":\"C\",\"pid\":%d,\"name\":\"",
                  who->pid > 0 ? who->pid : board->pid);
    size_t start = head->size;
    if (who->cpu >= 0)
        pl_buf_printf(head, "cpu%d", who->cpu);
    else
        perfetto_add_piece(head, who->pid > 0 ? lane->schema.watch : who->name);
    pl_buf_str(head, head->size > start ? " " : "");
    if (who->pid > 0 && is_thread)
        pl_buf_printf(head, "tid %d ", who->tid);
}

static void free_subject(void *value)
{
    struct subject *subject = value;

    if (!subject)
        return;
    pl_identity_drop(subject->who);
    pl_buf_free(&subject->head);
    free(subject->asleep);
    free(subject);
}

static struct subject *add_subject(struct trace *trace, const struct export_lane *lane,
                                   uint64_t key)
{
    struct board *board = lane->state;
    struct subject *subject =
        calloc(1, sizeof(*subject) + lane->schema.count * sizeof(*subject->gauges));

    if (!subject || !(subject->asleep = calloc(1, pl_row_size(lane->schema.readings))) ||
        pl_map_add_id(&board->subjects, key, subject)) {
        free_subject(subject);
        trace->text.failed = true;
        return NULL;
    }
    for (size_t i = 0; i < lane->schema.count; i++)
        subject->gauges[i].value = NAN;
    return subject;
}

static void wake(struct trace *trace, struct board *board, struct subject *subject)
{
    if (!subject->awake && pl_map_add_id(&board->awake, subject->who->key, subject))
        trace->text.failed = true;
    subject->awake = true;
}

/* Even after a loss, it is known that what has exited counts nothing. */
static void bury(struct pl_buf *out, const struct export_lane *lane, struct subject *subject,
                 const struct pl_batch *batch)
{
    struct board *board = lane->state;
    struct pl_batch times = {.start_ns = batch->start_ns, .end_ns = batch->end_ns};

    memset(subject->asleep->readings, 0, lane->schema.readings * sizeof(struct pl_reading));
    draw_row(out, lane, subject, &times, subject->asleep);
    if (subject->awake)
        pl_map_remove_id(&board->awake, subject->who->key);
    pl_map_remove_id(&board->subjects, subject->who->key);
    free_subject(subject);
}

/* Those with nothing to show in this batch: they sleep, or after a loss nobody knows. */
static void settle(struct trace *trace, const struct export_lane *lane,
                   const struct pl_batch *batch)
{
    struct board *board = lane->state;
    struct subject *subject;

    if (batch->flags & PL_LOST) {
        PL_MAP_EACH(subject, &board->subjects)
            wake(trace, board, subject);
    }
    PL_MAP_EACH(subject, &board->awake) {
        const struct pl_row *row = pl_batch_find(batch, subject->who->key);

        if (row && pl_row_is_shown(row, lane->schema.per, lane->track->zeros))
            continue;
        if (subject->gone) {
            bury(&trace->text, lane, subject, batch);
            continue;
        }
        draw_row(&trace->text, lane, subject, batch, subject->asleep);
        if (!(batch->flags & PL_LOST)) {
            subject->awake = false;
            pl_map_remove_id(&board->awake, subject->who->key);
        }
    }
}

static void tell_counting(struct pl_buf *out, const struct board *board, bool counting)
{
    pl_buf_printf(out, ",\n{\"ph\":\"C\",\"pid\":%d,\"name\":\"watch\",\"args\":{\"counting\":%d",
                  board->pid, counting);
    add_buf(out, &board->stamp);
}

/* The last interval gets its width. Whatever lives on is not known to have stopped. */
static void stop(struct trace *trace, const struct export_lane *lane)
{
    struct board *board = lane->state;
    struct pl_batch after = {.start_ns = board->end_ns,
                             .end_ns = board->end_ns + lane->schema.every_ns};
    struct subject *subject;

    set_time(board, board->end_ns);
    PL_MAP_EACH(subject, &board->awake) {
        for (size_t i = 0; !subject->gone && i < lane->schema.count; i++) {
            if (!subject->gauges[i].unknown && !isnan(subject->gauges[i].value))
                draw(&trace->text, board, subject, i, subject->gauges[i].value);
        }
        if (subject->gone)
            bury(&trace->text, lane, subject, &after);
    }
    tell_counting(&trace->text, board, false);
}

static void take_row(struct trace *trace, const struct export_lane *lane,
                     const struct pl_batch *batch, const struct pl_row *row)
{
    struct board *board = lane->state;
    struct subject *subject = pl_map_find_id(&board->subjects, row->who->key);
    bool shown = pl_row_is_shown(row, lane->schema.per, lane->track->zeros) ||
                 (!subject && cli_row_has_level(&lane->schema, row));

    if (shown && !subject)
        subject = add_subject(trace, lane, row->who->key);
    if (!subject || !(shown || (row->flags & PL_GONE)))
        return;
    if (subject->who != row->who)
        name_subject(trace, lane, subject, row->who);
    if (shown)
        draw_row(&trace->text, lane, subject, batch, row);
    subject->gone = row->flags & PL_GONE;
    wake(trace, board, subject);
}

void perfetto_write_batch(struct export_job *job, struct export_lane *lane,
                          const struct pl_batch *batch, const struct pl_row *const *rows)
{
    struct trace *trace = job->state;
    struct board *board = lane->state;

    if (trace->text.failed || (!board && !(board = make_board(trace, lane)))) {
        trace->text.failed = true;
        return;
    }
    bool resumes = batch->start_ns > board->end_ns || !board->end_ns;
    if (resumes && board->end_ns)
        stop(trace, lane);
    set_time(board, batch->start_ns);
    board->end_ns = batch->end_ns;
    if (resumes)
        tell_counting(&trace->text, board, true);
    /* First, since a new process may have the pid, and so the tracks, of one that has gone. */
    settle(trace, lane, batch);
    for (size_t i = 0; i < batch->count; i++)
        take_row(trace, lane, batch, rows[i]);
}

void perfetto_part(struct export_job *job, struct export_lane *lane, uint64_t key)
{
    struct board *board = lane->state;
    struct subject *subject = pl_map_find_id(&board->subjects, key);

    if (!subject)
        return;
    subject->gone = true;
    wake(job->state, board, subject);
}

void perfetto_end_lane(struct export_job *job, struct export_lane *lane)
{
    struct board *board = lane->state;

    if (board->end_ns && !job->text->failed)
        stop(job->state, lane);
    pl_map_clear(&board->awake, NULL);
    pl_map_clear(&board->subjects, free_subject);
    for (size_t i = 0; board->labels && i < 2 * lane->schema.count; i++)
        pl_buf_free(&board->labels[i]);
    pl_buf_free(&board->stamp);
    free(board->labels);
    free(board);
}
