/* SPDX-License-Identifier: GPL-2.0-only */
/* The thread that writes a file or a pipe, and waits out a full disk. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "output/file.h"
#include "output/rows.h"

static struct pl_sink *make(void)
{
    struct pl_file_sink *file = calloc(1, sizeof(*file));

    if (file)
        file->fd = -1;
    return (struct pl_sink *)file;
}

static void hold(struct pl_sink *sink, int code, bool *warned)
{
    pl_sink_hold(sink, strerror(code),
                 code == ENOSPC || code == EDQUOT ? "there is room" : "it can be made again",
                 warned);
}

/* Returns how much was written. That is less only if the sink has closed or the file is gone. */
static size_t put(struct pl_file_sink *file, const char *text, size_t size, bool *warned)
{
    size_t written = 0;

    while (written < size && !file->sink.closed) {
        ssize_t done = write(file->fd, text + written, size - written);
        int code = errno;

        if (done >= 0) {
            written += (size_t)done;
        } else if (code == EAGAIN || code == EINTR) {
            poll(&(struct pollfd){file->fd, POLLOUT, 0}, 1, -1);
        } else if (code == ENOSPC || code == EDQUOT) {
            hold(&file->sink, code, warned);
            if (pl_file_is_deleted(file)) /* to make room, which comes only when we let go */
                break;
        } else {
            pl_sink_give_up(&file->sink, strerror(code));
        }
    }
    file->size += written;
    return written;
}

/* A table repeats its heading, and the last one is right for the rows that follow. */
static void note_heading(struct pl_sink *sink, const char *text, size_t size)
{
    const char *heading = sink->layout->heading;

    for (size_t at = 0, line; heading && at < size; at += line) {
        line = pl_rows_first(text + at, size - at, false);
        if (line > strlen(heading) && !memcmp(text + at, heading, strlen(heading))) {
            pl_buf_clear(&sink->header);
            pl_buf_add(&sink->header, text + at, line);
        }
    }
}

/* With no text, it only sees to it that the file is in place and has its preface. */
static void write_rows(struct pl_sink *sink, const struct pl_buf *rows)
{
    struct pl_file_sink *file = (struct pl_file_sink *)sink;
    const char *text = rows->data;
    size_t size = rows->size;
    bool warned = false;

    while (!sink->closed) {
        int result = sink->reopens ? pl_file_follow(file) : 0;

        if (result && !size)
            return;
        if (result) {
            hold(sink, -result, &warned);
            continue;
        }
        size_t part = size && sink->reopens ? pl_file_make_room(file, text, size) : size;
        if (file->preface.failed)
            pl_sink_give_up(sink, strerror(ENOMEM));
        if (put(file, file->preface.data, file->preface.size, &warned) < file->preface.size)
            continue;
        pl_buf_clear(&file->preface);
        if (!size)
            return;
        size_t done =
            pl_rows_within(text, part, put(file, text, part, &warned), sink->layout->quotes);
        if (sink->reopens)
            note_heading(sink, text, done);
        if (done == size)
            return;
        text += done;
        size -= done;
    }
}

static void run(struct pl_sink *sink)
{
    struct pl_file_sink *file = (struct pl_file_sink *)sink;

    if (file->fd < 0) /* a FIFO that had no reader */
        file->fd = openat(sink->base, sink->path, O_WRONLY | O_CLOEXEC);
    write_rows(sink, &(struct pl_buf){0});
    pl_sink_serve(sink, write_rows);
}

const struct pl_outlet pl_file_outlet = {
    .make = make, .open = pl_file_open, .start = pl_file_start, .run = run, .clear = pl_file_clear};
