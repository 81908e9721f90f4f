/* SPDX-License-Identifier: GPL-2.0-only */
#include "output/subscriber.h"

#include <inttypes.h>
#include <sys/socket.h>

#include "base/thread.h"
#include "output/rows.h"

enum {
    /* Linux takes a send of up to this size whole or not at all, so no line is left cut. */
    WHOLE_SEND = 32 << 10,
    KEPT_BYTES = 64 << 10
};

/* Returns how much the socket took. */
static size_t send_lines(struct pl_subscriber *subscriber, const char *text, size_t size)
{
    size_t sent = 0;

    while (sent < size && !subscriber->full && !subscriber->gone) {
        size_t part = pl_rows_within(text + sent, size - sent, WHOLE_SEND, false);
        ssize_t done = send(subscriber->fd, text + sent,
                            part ? part : pl_rows_first(text + sent, size - sent, false),
                            MSG_DONTWAIT | MSG_NOSIGNAL);

        if (done >= 0)
            sent += (size_t)done;
        else if (errno == EAGAIN || errno == ENOBUFS || errno == ENOMEM)
            subscriber->full = true;
        else
            subscriber->gone = true;
    }
    return sent;
}

static size_t send_own(struct pl_subscriber *subscriber)
{
    struct pl_buf *own = &subscriber->own;

    subscriber->gone |= own->failed;
    size_t sent = send_lines(subscriber, own->data, own->size);
    if (sent) {
        own->size -= sent;
        memmove(own->data, own->data + sent, own->size);
    }
    return sent;
}

bool pl_subscriber_send(struct pl_subscriber *subscriber, const struct pl_buf *shared)
{
    struct pl_missed *untold = &subscriber->untold;
    size_t sent = send_own(subscriber), start = subscriber->at;

    if (!subscriber->full && pl_missed_any(untold)) {
        pl_buf_printf(&subscriber->own,
                      "{\"type\":\"lost\",\"rows\":%" PRIu64 ",\"alerts\":%" PRIu64
                      ",\"marks\":%" PRIu64 "}\n",
                      untold->rows, untold->alerts, untold->marks);
        *untold = (struct pl_missed){0};
        sent += send_own(subscriber);
    }
    if (start < shared->size)
        subscriber->at += send_lines(subscriber, shared->data + start, shared->size - start);
    size_t at = subscriber->at;
    /* The end of a very long line is set aside, where no skip can take it. */
    if (at > start && shared->data[at - 1] != '\n') {
        size_t rest = pl_rows_first(shared->data + at, shared->size - at, false);

        pl_buf_add(&subscriber->own, shared->data + at, rest);
        subscriber->at += rest;
    }
    return sent || at > start;
}

static bool starts_with(const char *line, size_t size, const char *start)
{
    return size >= strlen(start) && !memcmp(line, start, strlen(start));
}

void pl_subscriber_skip(struct pl_subscriber *subscriber, const struct pl_buf *shared, size_t to)
{
    for (size_t size; subscriber->at < to; subscriber->at += size) {
        const char *line = shared->data + subscriber->at;

        size = pl_rows_first(line, to - subscriber->at, false);
        if (starts_with(line, size, "{\"type\":\"row\"")) {
            subscriber->untold.rows++;
            subscriber->missed.rows++;
        } else if (subscriber->own.size + size <= KEPT_BYTES) {
            pl_buf_add(&subscriber->own, line, size);
        } else if (starts_with(line, size, "{\"type\":\"mark\"")) {
            subscriber->untold.marks++;
            subscriber->missed.marks++;
        } else {
            subscriber->untold.alerts++;
            subscriber->missed.alerts++;
        }
    }
}

void pl_subscriber_close(struct pl_subscriber *subscriber, const struct pl_buf *shared)
{
    char unread[4096];
    int room = 0;

    if (!subscriber->gone) {
        pl_subscriber_skip(subscriber, shared, shared->size);
        /* Linux doubles the size that it is given, which makes room for the last words. */
        if (!getsockopt(subscriber->fd, SOL_SOCKET, SO_SNDBUF, &room, &(socklen_t){sizeof(room)}))
            setsockopt(subscriber->fd, SOL_SOCKET, SO_SNDBUF, &room, sizeof(room));
        subscriber->full = false;
        pl_subscriber_send(subscriber, shared);
    }
    /* With anything of its own unread, it would see a reset in place of the end. */
    shutdown(subscriber->fd, SHUT_RD);
    while (recv(subscriber->fd, unread, sizeof(unread), MSG_DONTWAIT) > 0)
        continue;
    pl_close(&subscriber->fd);
    pl_buf_free(&subscriber->own);
}
