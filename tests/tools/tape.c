/* SPDX-License-Identifier: GPL-2.0-only */
/* Prints a file's tape as JSON Lines. With a second argument, only each track's fold. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/escape.h"
#include "import/import.h"
#include "rule/metric.h"

static void warn(void *context, enum pmulua_level level, const char *line)
{
    (void)context;
    (void)level;
    fprintf(stderr, "%s\n", line);
}

static void add_number(struct pl_buf *out, double value)
{
    if (isnan(value))
        pl_buf_str(out, "null");
    else
        pl_buf_number(out, value);
}

static void add_row(struct pl_buf *out, const struct pl_schema *schema,
                    const struct pl_batch *batch, const struct pl_row *row)
{
    const struct pl_identity *who = row->who;
    struct pl_view view;

    pl_view_init(&view, schema, batch, row);
    pl_buf_printf(out,
                  "{\"key\":%" PRIu64 ",\"pid\":%d,\"tid\":%d,\"cpu\":%d,\"flags\":%u,\"name\":\"",
                  who->key, who->pid, who->tid, who->cpu, row->flags);
    for (const char *at = who->name; *at; at++)
        pl_buf_printf(out, "%02x", (unsigned char)*at);
    pl_buf_str(out, "\",\"coverage\":");
    add_number(out, view.coverage);
    pl_buf_str(out, ",\"values\":{");
    for (size_t i = 0; i < schema->events; i++) {
        pl_buf_str(out, i ? "," : "");
        pl_escape_json(out, schema->columns[i].name);
        pl_buf_char(out, ':');
        add_number(out, view.values[i]);
    }
    pl_buf_str(out, "}}");
}

static void add_batch(struct pl_buf *out, const struct pl_track *track,
                      const struct pl_batch *batch)
{
    pl_buf_printf(
        out,
        "{\"track\":%zu,\"per\":\"%s\",\"every\":%" PRIu64 ",\"start\":%" PRIu64 ",\"end\":%" PRIu64
        ",\"offset\":%" PRIu64 ",\"slots\":[%" PRIu64 ",%" PRIu64 "],\"flags\":%u,\"rows\":[",
        track->index, pl_per_names[track->schema.per], track->schema.every_ns, batch->start_ns,
        batch->end_ns, batch->unix_offset_ns, batch->first_slot, batch->last_slot, batch->flags);
    for (size_t i = 0; i < batch->count; i++) {
        pl_buf_str(out, i ? "," : "");
        add_row(out, &track->schema, batch, pl_batch_at(batch, i));
    }
    pl_buf_str(out, "]}\n");
}

static int play(struct pl_tape *tape, bool folded, struct pl_buf *out, struct pl_error *error)
{
    struct pl_batch **folds = calloc(tape->track_count + 1, sizeof(struct pl_batch *));
    struct pl_entry entry;
    int status = folds ? 1 : pl_no_memory(error);

    while (status > 0 && (status = tape->ops->next(tape, &entry, error)) > 0) {
        if (entry.kind == PL_ENTRY_MARK) {
            pl_buf_str(out, "{\"mark\":");
            pl_escape_json(out, entry.mark->name);
            pl_buf_str(out, "}\n");
        } else if (entry.kind == PL_ENTRY_BATCH && folded) {
            pl_batch_hold(&folds[entry.track->index], entry.batch);
        } else if (entry.kind == PL_ENTRY_BATCH) {
            add_batch(out, entry.track, entry.batch);
        }
    }
    for (size_t i = 0; folds && i < tape->track_count; i++) {
        if (folds[i])
            add_batch(out, tape->tracks[i], folds[i]);
        pl_batch_free(folds[i]);
    }
    free(folds);
    return status;
}

int main(int argc, char **argv)
{
    const struct pl_log log = {warn, NULL};
    struct pl_buf out = {0}, again = {0};
    struct pl_tape *tape = NULL;
    struct pl_error error = {"usage: tape FILE [folded]"};
    int status = argc < 2 ? -1 : pl_tape_open(argv[1], &log, &tape, &error);

    if (status == 0)
        status = play(tape, argc > 2, &out, &error);
    if (status == 0 && argc == 2 && (status = tape->ops->rewind(tape, &error)) == 0 &&
        (status = play(tape, false, &again, &error)) == 0 &&
        (out.size != again.size || (out.size && memcmp(out.data, again.data, out.size))))
        status = pl_fail(&error, EIO, "the tape differs after a rewind");
    if (status < 0)
        fprintf(stderr, "%s\n", error.text);
    else if (pl_buf_text(&out))
        fputs(out.data, stdout);
    pl_buf_free(&out);
    pl_buf_free(&again);
    pl_tape_close(tape);
    return status < 0;
}
