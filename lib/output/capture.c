/* SPDX-License-Identifier: GPL-2.0-only */
/* Its writer gets the messages of a recording, and holds on to them in the chunks that came. */
#include "output/capture.h"

#include <stdlib.h>
#include <sys/param.h>

#include "output/capture_files.h"
#include "output/record.h"

/* How much later than its time an alert, or the last row of a capture, may come. */
#define GRACE (5 * PL_SECOND)
enum {
    MOST_BYTES = 64 << 20,
    MOST_WINDOWS = 10 /* to which later alerts can stretch one capture */
};

struct chunk {
    struct chunk *next;
    uint64_t latest_ns;
    size_t size;
    char data[];
};

struct window_message {
    struct pl_message head;
    uint64_t from_ns, at_ns, to_ns;
};

struct capture {
    struct pl_record_sink record; /* its `store` is open while a capture is under way */
    struct pl_capture_files files;
    uint64_t before_ns;
    struct chunk *oldest, *newest;
    size_t bytes;
    uint64_t forgotten_ns; /* up to when messages have been dropped for want of room */
    uint64_t *reached_ns;  /* for each track, the end of its last interval */
    /* The capture under way. */
    uint64_t from_ns, to_ns;
    bool has_content;
};

static struct pl_sink *make(void)
{
    struct capture *capture = calloc(1, sizeof(*capture));

    return (struct pl_sink *)capture;
}

void pl_capture_remember(struct pl_sink *sink, uint64_t before_ns)
{
    struct capture *capture = (struct capture *)sink;

    capture->before_ns = MAX(capture->before_ns, before_ns);
}

void pl_capture_save(struct pl_sink *sink, uint64_t from_ns, uint64_t at_ns, uint64_t to_ns)
{
    struct window_message message = {{sizeof(message), PL_MESSAGE_WINDOW}, from_ns, at_ns, to_ns};

    if (!pl_sink_admits_notice(sink))
        return;
    ((struct pl_record_sink *)sink)->empty_end = 0;
    pl_buf_add(pl_sink_text(sink), &message, sizeof(message));
    pl_sink_flush(sink, true, pl_now());
}

static int open_capture(struct pl_sink *sink, struct pl_error *error)
{
    return pl_capture_files_open(&((struct capture *)sink)->files, sink->path, pl_sink_name(sink),
                                 sink->spec.keep, error);
}

static int start(struct pl_sink *sink, struct pl_error *error)
{
    struct capture *capture = (struct capture *)sink;

    pl_run_begin(&capture->record.run);
    capture->reached_ns = calloc(capture->record.track_count, sizeof(uint64_t));
    return capture->reached_ns ? 0 : pl_no_memory(error);
}

/* Only once there is a new file, so that evidence is never given up for nothing. */
static void prune(struct capture *capture)
{
    int result = pl_capture_files_prune(&capture->files);

    if (result)
        pl_log(capture->record.file.sink.log, PMULUA_WARNING,
               "cannot delete the captures before %s: %s; more than \"keep\" are left",
               capture->files.path, strerror(-result));
}

/* The next alert tries again, with a file of its own. */
static void complain(struct capture *capture, const char *cause)
{
    struct pl_sink *sink = &capture->record.file.sink;

    sink->lost = true;
    pl_log(sink->log, PMULUA_ERROR, "cannot save the capture %s: %s%s", capture->files.path, cause,
           capture->has_content ? "; it has only its start" : "");
}

static void abandon(struct capture *capture, const char *cause)
{
    pl_store_close(capture->record.store, false);
    capture->record.store = NULL;
    if (capture->has_content)
        prune(capture);
    else
        pl_capture_files_undo(&capture->files);
    complain(capture, cause);
}

static void finish(struct capture *capture)
{
    if (!capture->record.store)
        return;
    bool alone = pl_store_close(capture->record.store, true);
    capture->record.store = NULL;
    prune(capture);
    if (!alone)
        pl_log(capture->record.file.sink.log, PMULUA_WARNING,
               "%s is being read or its disk is full, so part of it is still in its -wal file; "
               "keep the two together",
               capture->files.path);
    pl_log(capture->record.file.sink.log, PMULUA_NOTICE, "captured %s", capture->files.path);
}

#define EACH_MESSAGE(head, data, bytes)                                                            \
    for (const char *head##_at = (data);                                                           \
         head##_at < (data) + (bytes) && ((head) = (const struct pl_message *)head##_at);          \
         head##_at += (head)->size)

/* Leaves the times alone for a row, which has those of the interval before it. */
static void read_times(const struct pl_message *head, uint64_t *start_ns, uint64_t *end_ns)
{
    if (head->kind == PL_MESSAGE_INTERVAL) {
        *start_ns = ((const struct pl_interval_message *)head)->interval.start_ns;
        *end_ns = ((const struct pl_interval_message *)head)->interval.end_ns;
    } else if (head->kind == PL_MESSAGE_HIT) {
        *start_ns = *end_ns = ((const struct pl_hit_message *)head)->hit.mono_ns;
    } else if (head->kind == PL_MESSAGE_MARK) {
        *start_ns = *end_ns = ((const struct pl_mark_message *)head)->mark.mono_ns;
    } else if (head->kind == PL_MESSAGE_NOTICE) {
        *start_ns = *end_ns = ((const struct pl_notice_message *)head)->notice.mono_ns;
    }
}

static void store_from(struct capture *capture, const struct chunk *chunk)
{
    struct pl_store *store = capture->record.store;
    const struct pl_message *head;
    uint64_t start_ns = 0, end_ns = 0;
    struct pl_error error;

    if (!store)
        return;
    pl_store_begin(store);
    for (; chunk; chunk = chunk->next) {
        EACH_MESSAGE(head, chunk->data, chunk->size) {
            read_times(head, &start_ns, &end_ns);
            if (end_ns >= capture->from_ns && start_ns <= capture->to_ns)
                pl_message_store(store, head);
        }
    }
    if (pl_store_commit(store, &error))
        abandon(capture, error.text);
    else
        capture->has_content = true;
}

static void begin(struct capture *capture, const struct window_message *window)
{
    struct pl_record_sink *record = &capture->record;
    struct pl_store_config config = {capture->files.path, "it",           false,
                                     &record->run,        record->tracks, record->track_count};
    struct pl_error error;

    finish(capture);
    capture->from_ns = MAX(window->from_ns, capture->forgotten_ns);
    capture->to_ns = window->to_ns;
    capture->has_content = false;
    int result = pl_capture_files_add(&capture->files);
    if (result) {
        complain(capture, strerror(-result));
        return;
    }
    if (pl_store_open(&config, &record->store, &error)) {
        abandon(capture, error.text);
        return;
    }
    if (capture->from_ns > window->from_ns)
        pl_log(
            record->file.sink.log, PMULUA_WARNING,
            "%s has only %.1f s before its alert, since %d MiB hold no more; watch less, or less "
            "often",
            capture->files.path, (double)pl_minus(window->at_ns, capture->from_ns) / PL_SECOND,
            MOST_BYTES >> 20);
    store_from(capture, capture->oldest);
}

/* A capture can be stretched only while it has left nothing out that it would then need. */
static bool stretch(struct capture *capture, const struct window_message *window)
{
    if (!capture->record.store || window->at_ns > capture->to_ns)
        return false;
    if (window->to_ns <= capture->to_ns)
        return true;
    if ((capture->newest && capture->newest->latest_ns > capture->to_ns) ||
        window->to_ns - capture->from_ns > MOST_WINDOWS * (window->to_ns - window->from_ns))
        return false;
    capture->to_ns = window->to_ns;
    return true;
}

static void drop_oldest(struct capture *capture)
{
    struct chunk *chunk = capture->oldest;

    if (!(capture->oldest = chunk->next))
        capture->newest = NULL;
    capture->bytes -= chunk->size;
    free(chunk);
}

static void keep(struct capture *capture, const char *data, size_t size)
{
    struct chunk *chunk = size ? malloc(sizeof(*chunk) + size) : NULL;
    const struct pl_message *head;
    uint64_t start_ns = 0, end_ns = 0;

    if (size && !chunk)
        pl_sink_out_of_memory(&capture->record.file.sink);
    if (!chunk)
        return;
    *chunk = (struct chunk){NULL, capture->newest ? capture->newest->latest_ns : 0, size};
    memcpy(chunk->data, data, size);
    EACH_MESSAGE(head, data, size) {
        const struct pl_stored_interval *interval =
            head->kind == PL_MESSAGE_INTERVAL
                ? &((const struct pl_interval_message *)head)->interval
                : NULL;

        read_times(head, &start_ns, &end_ns);
        chunk->latest_ns = MAX(chunk->latest_ns, end_ns);
        if (interval && !interval->peek)
            capture->reached_ns[interval->track] = end_ns;
    }
    *(capture->newest ? &capture->newest->next : &capture->oldest) = chunk;
    capture->newest = chunk;
    capture->bytes += size;
    store_from(capture, chunk);
    while (capture->oldest != chunk &&
           (capture->bytes > MOST_BYTES ||
            capture->oldest->latest_ns + capture->before_ns + GRACE < chunk->latest_ns)) {
        if (capture->bytes > MOST_BYTES)
            capture->forgotten_ns = capture->oldest->latest_ns;
        drop_oldest(capture);
    }
}

static void take(struct capture *capture, const struct pl_buf *text)
{
    const struct pl_message *head;
    const char *rest = text->data;

    EACH_MESSAGE(head, text->data, text->size) {
        if (head->kind != PL_MESSAGE_WINDOW)
            continue;
        keep(capture, rest, (size_t)((const char *)head - rest));
        rest = (const char *)head + head->size;
        if (!stretch(capture, (const struct window_message *)head))
            begin(capture, (const struct window_message *)head);
    }
    keep(capture, rest, (size_t)(text->data + text->size - rest));
}

/* When to stop waiting for the watches that have not reached its end. One may be over. */
static uint64_t due(const struct capture *capture)
{
    uint64_t due_ns = 0;

    for (size_t i = 0; i < capture->record.track_count; i++) {
        uint64_t every_ns = MIN(capture->record.tracks[i]->schema.every_ns, 60 * PL_SECOND);

        if (capture->reached_ns[i] < capture->to_ns)
            due_ns = MAX(due_ns, capture->to_ns + every_ns + GRACE);
    }
    return capture->record.store ? due_ns : PL_NEVER;
}

static void run(struct pl_sink *sink)
{
    struct capture *capture = (struct capture *)sink;
    struct pl_buf text = {0};
    struct pollfd bell;

    for (bool last = false; !last;) {
        last = pl_sink_fetch(sink, &text);
        if (text.size)
            take(capture, &text);
        sink->backlog -= text.size;
        if (last || due(capture) <= (text.size ? 0 : pl_now()))
            finish(capture);
        if (!last && !text.size)
            pl_sink_wait(sink, &bell, 1, due(capture));
    }
    pl_buf_free(&text);
}

static void clear(struct pl_sink *sink)
{
    struct capture *capture = (struct capture *)sink;

    while (capture->oldest)
        drop_oldest(capture);
    free(capture->record.tracks);
    free(capture->reached_ns);
}

const struct pl_outlet pl_capture_outlet = {.room = 32 << 20,
                                            .make = make,
                                            .open = open_capture,
                                            .start = start,
                                            .run = run,
                                            .clear = clear};
