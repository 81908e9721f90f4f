/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Lines to each subscriber of a Unix socket. The rules thread sends them itself, so an alert waits
 * for no other thread. The writer only admits subscribers, and serves those that had fallen behind.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "output/listener.h"
#include "output/outlet.h"
#include "output/rows.h"
#include "output/subscriber.h"

enum {
    MOST_SUBSCRIBERS = 256,
    BACKLOG_BYTES = 8 << 20,
    PRIVATE = 0600
};
enum {
    BELL,
    LISTENER,
    SUBSCRIBERS
};
#define ACCEPT_PAUSE (200 * PL_MS)

struct server {
    struct pl_sink sink;
    struct pl_listener listener;
    uint64_t accept_ns; /* not before this, after an error */
    bool complained;    /* about a subscriber that could not be admitted */
    /* Under the sink's lock. Only the writer adds and removes subscribers. */
    struct pl_buf shared; /* one backlog, however many are behind */
    size_t count;
    struct pl_subscriber subscribers[MOST_SUBSCRIBERS];
};

static struct pl_sink *make(void)
{
    struct server *server = calloc(1, sizeof(*server));

    if (server) {
        server->listener.fd = -1;
        server->sink.unread = true;
    }
    return (struct pl_sink *)server;
}

static int open_server(struct pl_sink *sink, struct pl_error *error)
{
    return pl_listener_open(&((struct server *)sink)->listener, sink->path,
                            sink->spec.mode ? sink->spec.mode : PRIVATE, error);
}

static void clear(struct pl_sink *sink)
{
    struct server *server = (struct server *)sink;

    pl_listener_close(&server->listener, sink->base, sink->path);
    pl_buf_free(&server->shared);
}

/* Only its own backlog counts, so nobody loses a line for another's slowness. */
static void bound_backlog(struct server *server, struct pl_subscriber *subscriber)
{
    const struct pl_buf *shared = &server->shared;
    bool told = pl_missed_any(&subscriber->missed);

    if (shared->size - subscriber->at <= BACKLOG_BYTES)
        return;
    pl_subscriber_skip(
        subscriber, shared,
        pl_rows_within(shared->data, shared->size, shared->size - BACKLOG_BYTES / 2, false));
    if (!told && pl_missed_any(&subscriber->missed))
        pl_log(server->sink.log, PMULUA_WARNING,
               "%s: the subscriber with pid %d is not keeping up, and loses lines",
               server->sink.path, subscriber->pid);
}

/* Drops the lines that nobody needs any more. */
static void trim(struct server *server)
{
    struct pl_buf *shared = &server->shared;
    size_t cut = shared->size;

    for (size_t i = 0; i < server->count; i++) {
        if (server->subscribers[i].gone)
            continue;
        bound_backlog(server, &server->subscribers[i]);
        cut = MIN(cut, server->subscribers[i].at);
    }
    if (cut < shared->size / 3) /* not yet worth moving the rest */
        return;
    for (size_t i = 0; i < server->count; i++)
        server->subscribers[i].at = pl_minus(server->subscribers[i].at, cut);
    shared->size -= cut;
    if (shared->size)
        memmove(shared->data, shared->data + cut, shared->size);
}

static void deliver(struct pl_sink *sink)
{
    struct server *server = (struct server *)sink;
    bool news = false;

    pthread_mutex_lock(&sink->lock);
    pl_buf_add(&server->shared, sink->text.data, sink->text.size);
    bool failed = server->shared.failed;
    server->shared.failed = false;
    for (size_t i = 0; i < server->count; i++) {
        struct pl_subscriber *subscriber = &server->subscribers[i];

        if (subscriber->full || subscriber->gone)
            continue;
        pl_subscriber_send(subscriber, &server->shared);
        news |= subscriber->full || subscriber->gone;
    }
    trim(server);
    pthread_mutex_unlock(&sink->lock);
    if (news)
        pl_bell_ring(sink->bell);
    if (failed)
        pl_sink_out_of_memory(sink);
}

static void turn_away(struct server *server, struct pl_subscriber *subscriber)
{
    pl_buf_printf(&subscriber->own,
                  "{\"type\":\"refused\",\"reason\":\"the limit is %d subscribers\"}\n",
                  MOST_SUBSCRIBERS);
    pl_subscriber_close(subscriber, &(struct pl_buf){0});
    if (!server->complained)
        pl_log(server->sink.log, PMULUA_WARNING,
               "%s: the limit is %d subscribers, so more are refused", server->sink.path,
               MOST_SUBSCRIBERS);
    server->complained = true;
}

static void admit(struct server *server)
{
    struct pl_sink *sink = &server->sink;
    int fd = accept4(server->listener.fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    struct ucred peer = {0};

    if (fd < 0 && errno != EAGAIN && errno != ECONNABORTED) {
        if (!server->complained)
            pl_log(sink->log, PMULUA_WARNING, "%s: subscribers must wait: %s; check ulimit -n",
                   sink->path, strerror(errno));
        server->complained = true;
        server->accept_ns = pl_now() + ACCEPT_PAUSE;
    }
    if (fd < 0)
        return;
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)});
    struct pl_subscriber subscriber = {.fd = fd, .pid = peer.pid};
    if (server->count == MOST_SUBSCRIBERS) {
        turn_away(server, &subscriber);
        return;
    }
    sink->layout->start_line(&subscriber.own);
    pthread_mutex_lock(&sink->lock);
    /* First, so that whoever has read the start line misses nothing after it. */
    sink->unread = false;
    subscriber.at = server->shared.size;
    pl_subscriber_send(&subscriber, &server->shared);
    server->subscribers[server->count++] = subscriber;
    pthread_mutex_unlock(&sink->lock);
}

static void dismiss(struct server *server, struct pl_subscriber *subscriber)
{
    const struct pl_missed *missed = &subscriber->missed;

    if (subscriber->own.failed)
        pl_log(server->sink.log, PMULUA_WARNING,
               "%s: out of memory, so the subscriber with pid %d is let go", server->sink.path,
               subscriber->pid);
    pl_subscriber_close(subscriber, &server->shared);
    if (pl_missed_any(missed))
        pl_log(server->sink.log, PMULUA_WARNING,
               "%s: the subscriber with pid %d lost %" PRIu64 " rows, %" PRIu64
               " alerts and %" PRIu64 " marks",
               server->sink.path, subscriber->pid, missed->rows, missed->alerts, missed->marks);
}

/* Acts on what the last wait found, and prepares the next. True if anything was sent. */
static bool serve(struct server *server, struct pollfd *fds, size_t *behind)
{
    bool sent = false;

    *behind = 0;
    /* From the back, because the last one fills a gap. The lock is let go between them. */
    for (size_t i = server->count; i-- > 0;) {
        struct pl_subscriber *subscriber = &server->subscribers[i];

        pthread_mutex_lock(&server->sink.lock);
        subscriber->gone |= (fds[i].revents & (POLLHUP | POLLERR)) != 0;
        if (fds[i].revents & POLLOUT && !subscriber->gone) {
            subscriber->full = false;
            sent |= pl_subscriber_send(subscriber, &server->shared);
        }
        struct pl_subscriber was = *subscriber;
        fds[i] = (struct pollfd){was.fd, was.full ? POLLOUT : 0, 0};
        if (was.gone) {
            *subscriber = server->subscribers[--server->count];
            fds[i] = fds[server->count];
            fds[server->count].revents = 0;
            server->sink.unread = !server->count;
        }
        pthread_mutex_unlock(&server->sink.lock);
        if (was.gone)
            dismiss(server, &was);
        *behind += was.full && !was.gone;
    }
    return sent;
}

static void run(struct pl_sink *sink)
{
    struct server *server = (struct server *)sink;
    struct pollfd fds[SUBSCRIBERS + MOST_SUBSCRIBERS] = {0};
    size_t behind;

    while (!sink->ending) {
        serve(server, fds + SUBSCRIBERS, &behind);
        if (fds[LISTENER].revents) {
            fds[LISTENER].revents = 0;
            admit(server);
            continue;
        }
        bool paused = pl_now() < server->accept_ns;
        fds[LISTENER] = (struct pollfd){paused ? -1 : server->listener.fd, POLLIN, 0};
        pl_sink_wait(sink, fds, SUBSCRIBERS + server->count, paused ? server->accept_ns : PL_NEVER);
    }
    pl_listener_close(&server->listener, sink->base, sink->path);
    fds[LISTENER].fd = -1;
    for (uint64_t ended = pl_now(), progress = 0;;) {
        progress = serve(server, fds + SUBSCRIBERS, &behind) ? pl_now() : progress;
        if (!behind || pl_now() >= pl_farewell_deadline(ended, progress))
            break;
        pl_sink_wait(sink, fds, SUBSCRIBERS + server->count, pl_farewell_deadline(ended, progress));
    }
    sink->unread = true;
    while (server->count)
        dismiss(server, &server->subscribers[--server->count]);
}

const struct pl_outlet pl_socket_outlet = {
    .make = make, .open = open_server, .run = run, .deliver = deliver, .clear = clear};
