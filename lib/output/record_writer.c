/* SPDX-License-Identifier: GPL-2.0-only */
/* The thread that writes a recording: one transaction for all the messages that have come. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "output/record.h"

static struct pl_sink *make(void)
{
    struct pl_record_sink *record = calloc(1, sizeof(*record));

    if (record)
        record->file.fd = -1;
    return (struct pl_sink *)record;
}

/* On a byte that SQLite does not lock, and of a kind that closing another descriptor leaves. */
static int claim(struct pl_file_sink *file, struct pl_error *error)
{
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_len = 1};

    if (fcntl(file->fd, F_OFD_SETLK, &lock) && errno == EAGAIN)
        return pl_fail(error, EBUSY, "%.500s is being written by another run of pmulua",
                       pl_sink_name(&file->sink));
    return 0;
}

static int advise(int result, struct pl_error *error)
{
    struct pl_error cause = *error;

    if (result && result != -ENOMEM && result != -ENOTSUP)
        pl_error_set(error, "%s; %s", cause.text,
                     result == -ENOSPC  ? "make room, or choose another path"
                     : result == -EBUSY ? "wait for that, or choose another path"
                     : result == -EACCES
                         ? "it needs a log beside it, so choose a folder that you can write"
                         : "move it away, or choose another path");
    return result;
}

static int open_record(struct pl_sink *sink, struct pl_error *error)
{
    struct pl_file_sink *file = (struct pl_file_sink *)sink;
    int result = pl_file_open(sink, error);

    if (result)
        return result;
    if (!sink->reopens)
        return pl_fail(error, EINVAL,
                       "cannot record into %.500s: it is not a regular file; for a stream, use "
                       "pmu.jsonl",
                       pl_sink_name(sink));
    if (!file->target && !(file->target = realpath(sink->path, NULL)))
        return pl_fail(error, errno, "cannot write %.500s: %s; choose another path",
                       pl_sink_name(sink), strerror(errno));
    result = claim(file, error);
    return advise(result ? result : pl_store_check(file->target, pl_sink_name(sink), error), error);
}

static int open_store(struct pl_record_sink *record, bool append, struct pl_error *error)
{
    struct pl_store_config config = {
        record->file.target, pl_sink_name(&record->file.sink), append, &record->run, record->tracks,
        record->track_count};
    int result = claim(&record->file, error);

    return result ? result : pl_store_open(&config, &record->store, error);
}

static int start(struct pl_sink *sink, struct pl_error *error)
{
    struct pl_record_sink *record = (struct pl_record_sink *)sink;
    bool rotates = sink->spec.rotate.every_ns || sink->spec.rotate.bytes;
    /* A run that was killed has left its last rows in the log, which would not be rotated with it.
     */
    int result =
        rotates ? advise(pl_store_settle(record->file.target, pl_sink_name(sink), error), error)
                : 0;

    if (!result)
        result = pl_file_start_keeping(sink, error);
    pl_run_begin(&record->run);
    if (sink->run) {
        record->run.clocks = sink->run->clocks;
        record->run.machine = sink->run->machine;
    }
    return result ? result : advise(open_store(record, sink->spec.append || rotates, error), error);
}

static const void *part(const struct pl_message *head, uint32_t at)
{
    return at ? (const char *)head + at : NULL;
}

static void store_notice(struct pl_store *store, const struct pl_notice_message *message)
{
    struct pl_schema schema = {.per = message->per};
    struct pl_notice notice = message->notice;

    notice.schema = &schema;
    notice.who = part(&message->head, message->who_at);
    notice.alert = part(&message->head, message->alert_at);
    notice.metric = part(&message->head, message->metric_at);
    notice.reason = part(&message->head, message->reason_at);
    notice.message = part(&message->head, message->message_at);
    pl_store_notice(store, message->track, &notice);
}

static void store_hit(struct pl_store *store, const struct pl_hit_message *message)
{
    const struct pl_message *head = &message->head;
    const struct pl_frame_part *parts = part(head, message->frames_at);
    struct pl_module modules[PL_DEEPEST_STACK];
    struct pl_frame frames[PL_DEEPEST_STACK];
    struct pl_hit hit = message->hit;

    for (size_t i = 0; parts && i < hit.depth; i++) {
        bool same = i && parts[i].path_at == parts[i - 1].path_at;

        modules[i] = (struct pl_module){0, parts[i].kind, part(head, parts[i].path_at),
                                        part(head, parts[i].build_id_at)};
        frames[i] = (struct pl_frame){same ? frames[i - 1].module : &modules[i], parts[i].offset,
                                      part(head, parts[i].symbol_at)};
    }
    hit.process = part(head, message->process_at);
    hit.thread = part(head, message->thread_at);
    hit.frames = frames;
    pl_store_hit(store, message->track, &hit);
}

void pl_message_store(struct pl_store *store, const struct pl_message *head)
{
    const struct pl_row_message *row = (const struct pl_row_message *)head;

    if (head->kind == PL_MESSAGE_ROW)
        pl_store_row(store, &(struct pl_stored_row){
                                part(head, row->who_at), row->flags, row->coverage, row->enabled_ns,
                                part(head, row->values_at), part(head, row->raw_at)});
    else if (head->kind == PL_MESSAGE_INTERVAL)
        pl_store_interval(store, &((const struct pl_interval_message *)head)->interval);
    else if (head->kind == PL_MESSAGE_HIT)
        store_hit(store, (const struct pl_hit_message *)head);
    else if (head->kind == PL_MESSAGE_MARK)
        pl_store_mark(store, &((const struct pl_mark_message *)head)->mark);
    else
        store_notice(store, (const struct pl_notice_message *)head);
}

static int store_all(struct pl_store *store, const struct pl_buf *text, struct pl_error *error)
{
    pl_store_begin(store);
    for (size_t at = 0; at < text->size;) {
        const struct pl_message *head = (const struct pl_message *)(text->data + at);

        pl_message_store(store, head);
        at += head->size;
    }
    return pl_store_commit(store, error);
}

/* A file that has been moved takes its log's rows along, or they would be another file's. */
static void leave(struct pl_record_sink *record)
{
    struct pl_sink *sink = &record->file.sink;

    if (!pl_store_close(record->store, true) && !pl_file_is_deleted(&record->file)) {
        sink->lost = true;
        pl_log(sink->log, PMULUA_ERROR,
               "%s was moved away while it was being read or its disk was full, so it lacks its "
               "last rows",
               pl_sink_name(sink));
    }
    record->store = NULL;
}

/* Sees to it that a store is open, on the file that the next rows belong in. */
static int prepare(struct pl_record_sink *record, bool has_rows, struct pl_error *error)
{
    struct pl_file_sink *file = &record->file;

    if (record->store && !pl_file_is_in_place(file))
        leave(record);
    if (record->store)
        file->size = file->sink.spec.rotate.bytes ? pl_store_bytes(record->store) : 0;
    /* While a reader keeps rows in the log, the file cannot be moved without them. */
    if (record->store && has_rows && pl_file_is_due(file) && pl_store_empty_log(record->store)) {
        leave(record);
        pl_file_rotate(file);
    }
    if (record->store)
        return 0;
    int result = pl_file_is_in_place(file) ? 0 : pl_file_reopen(file);
    return result ? pl_fail(error, -result, "%s", strerror(-result))
                  : open_store(record, true, error);
}

static void write_messages(struct pl_sink *sink, const struct pl_buf *text)
{
    struct pl_record_sink *record = (struct pl_record_sink *)sink;
    struct pl_error error;

    for (bool warned = false; !sink->closed;) {
        int result = prepare(record, text->size, &error);
        bool has_store = !result;

        if (!text->size)
            return;
        if (has_store && !(result = store_all(record->store, text, &error))) {
            pl_file_note_rows(&record->file);
            return;
        }
        if (result == -ENOSPC || result == -EDQUOT)
            pl_sink_hold(sink, error.text, "there is room", &warned);
        else if (result == -EBUSY || result == -ENOMEM || !has_store)
            pl_sink_hold(sink, error.text, "that changes", &warned);
        else
            pl_sink_give_up(sink, error.text);
    }
}

static void run(struct pl_sink *sink)
{
    struct pl_record_sink *record = (struct pl_record_sink *)sink;

    pl_sink_serve(sink, write_messages);
    if (record->store && !pl_file_is_in_place(&record->file))
        leave(record);
    pl_store_close(record->store, !sink->lost);
    record->store = NULL;
}

static void clear(struct pl_sink *sink)
{
    struct pl_record_sink *record = (struct pl_record_sink *)sink;

    pl_store_close(record->store, false);
    free(record->tracks);
    pl_file_clear(sink);
}

/* Its messages are larger than lines of text, and each checkpoint waits for the disk. */
const struct pl_outlet pl_record_outlet = {.room = 32 << 20,
                                           .make = make,
                                           .open = open_record,
                                           .start = start,
                                           .run = run,
                                           .clear = clear};
