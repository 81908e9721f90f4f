/* SPDX-License-Identifier: GPL-2.0-only */
/* What all sinks share: their life, and the way of text from the rules thread to the writer. */
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "output/outlet.h"

enum {
    ENOUGH_BYTES = 128 << 10,
    CONGESTED_BYTES = 2 << 20
};
/* Waking the writer costs more than hundreds of rows do. */
#define FLUSH_PERIOD (200 * PL_MS)
#define RETRY_PERIOD (200 * PL_MS)

bool pl_path_is_stream(const char *path)
{
    return !strcmp(path, PL_STDOUT) || !strcmp(path, PL_STDERR);
}

/* The file need not exist, only its folder. */
static void resolve(const char *path, char resolved[PATH_MAX])
{
    char copy[PATH_MAX], folder[PATH_MAX];
    const char *slash = strrchr(path, '/');

    if (!pl_path_is_stream(path) && realpath(path, resolved))
        return;
    snprintf(copy, sizeof(copy), "%s", path);
    if (!pl_path_is_stream(path) && realpath(dirname(copy), folder))
        snprintf(resolved, PATH_MAX, "%s/%s", folder, slash ? slash + 1 : path);
    else
        snprintf(resolved, PATH_MAX, "%s", path);
}

struct pl_sink *pl_sink_new(const struct pl_outlet *outlet, const struct pl_layout *layout,
                            const char *path, const struct pl_log *log)
{
    struct pl_sink *sink = outlet->make();
    char resolved[PATH_MAX];

    if (!sink)
        return NULL;
    resolve(path, resolved);
    sink->path = strdup(path);
    sink->resolved = strdup(resolved);
    if (!sink->path || !sink->resolved) {
        free(sink->path);
        free(sink->resolved);
        free(sink);
        return NULL;
    }
    sink->outlet = outlet;
    sink->layout = layout;
    sink->log = log;
    sink->base = -1;
    sink->bell = -1;
    sink->reopens =
        (outlet == &pl_file_outlet || outlet == &pl_record_outlet) && !pl_path_is_stream(path);
    pthread_mutex_init(&sink->lock, NULL);
    return sink;
}

void pl_sink_free(struct pl_sink *sink)
{
    if (!sink)
        return;
    pl_sink_finish(sink);
    sink->outlet->clear(sink);
    pl_close(&sink->base);
    if (sink->bell >= 0)
        close(sink->bell);
    pl_buf_free(&sink->header);
    pl_buf_free(&sink->text);
    pl_buf_free(&sink->queued);
    pthread_mutex_destroy(&sink->lock);
    free(sink->path);
    free(sink->resolved);
    free(sink);
}

static bool is_at(const struct pl_sink *sink, const char *resolved)
{
    return !sink->outlet->remote && !strcmp(sink->resolved, resolved) &&
           strcmp(resolved, "/dev/null");
}

bool pl_sink_has_path(const struct pl_sink *sink, const char *path)
{
    char resolved[PATH_MAX];

    resolve(path, resolved);
    return is_at(sink, resolved);
}

struct pl_sink *pl_sink_find(struct pl_sink *const *sinks, size_t count,
                             const struct pl_outlet *outlet, const char *path)
{
    char resolved[PATH_MAX];

    resolve(path, resolved);
    for (size_t i = 0; i < count; i++) {
        if (outlet->remote ? outlet == sinks[i]->outlet && !strcmp(sinks[i]->path, path)
                           : is_at(sinks[i], resolved))
            return sinks[i];
    }
    return NULL;
}

const char *pl_sink_name(const struct pl_sink *sink)
{
    if (sink->spec.fd)
        return "the log descriptor";
    return !pl_path_is_stream(sink->path) ? sink->path : sink->path[0] ? "stdout" : "stderr";
}

int pl_sink_configure(struct pl_sink *sink, const struct pl_sink_spec *spec, struct pl_error *error)
{
    const char *key = pl_sink_spec_merge(&sink->spec, spec);

    if (key)
        return pl_fail(error, EINVAL,
                       "another output gives %.300s a different \"%s\"; give it only once",
                       pl_sink_name(sink), key);
    return 0;
}

void pl_sink_set_run(struct pl_sink *sink, const struct pl_run *run)
{
    sink->run = run;
}

int pl_sink_open(struct pl_sink *sink, struct pl_error *error)
{
    bool relative = !sink->outlet->remote && !pl_path_is_stream(sink->path) && sink->path[0] != '/';

    if (sink->opened)
        return 0;
    if (sink->bell < 0)
        sink->bell = pl_bell_new();
    if (sink->bell >= 0 && relative && sink->base < 0)
        sink->base = open(".", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (sink->bell < 0 || (relative && sink->base < 0)) {
        int code = errno;

        return pl_fail(error, code, "cannot write %.500s: %s; %s", pl_sink_name(sink),
                       strerror(code), code == EACCES ? "give a full path" : "raise ulimit -n");
    }
    int result = sink->outlet->open ? sink->outlet->open(sink, error) : 0;
    sink->opened = !result;
    return result;
}

struct pl_buf *pl_sink_header(struct pl_sink *sink)
{
    return &sink->header;
}

static void *run_writer(void *argument)
{
    struct pl_sink *sink = argument;

    sink->outlet->run(sink);
    return NULL;
}

int pl_sink_start(struct pl_sink *sink, struct pl_error *error)
{
    if (sink->started)
        return 0;
    int result = sink->outlet->start ? sink->outlet->start(sink, error) : 0;
    if (!result)
        result = pl_thread_start(&sink->thread, "pmulua-write", run_writer, sink, error);
    sink->started = sink->running = !result;
    return result;
}

bool pl_sink_reopen(struct pl_sink *sink)
{
    if (!sink->reopens)
        return false;
    sink->hung_up = true;
    pl_bell_ring(sink->bell);
    return true;
}

bool pl_sink_is_live(const struct pl_sink *sink)
{
    return sink->outlet->deliver != NULL;
}

bool pl_sink_has_readers(const struct pl_sink *sink)
{
    return !sink->closed && !sink->unread;
}

struct pl_buf *pl_sink_text(struct pl_sink *sink)
{
    return &sink->text;
}

bool pl_sink_turn(struct pl_sink *sink, const void *writer)
{
    bool changed = sink->last_writer != writer;

    sink->last_writer = writer;
    return changed;
}

void pl_sink_out_of_memory(struct pl_sink *sink)
{
    if (!atomic_exchange(&sink->lost, true))
        pl_log(sink->log, PMULUA_ERROR, "out of memory: rows for %s are lost", pl_sink_name(sink));
}

void pl_sink_give_up(struct pl_sink *sink, const char *cause)
{
    sink->closed = sink->lost = true;
    pl_log(sink->log, PMULUA_ERROR, "cannot write %s: %s; the rest of this output is lost",
           pl_sink_name(sink), cause);
}

void pl_sink_hold(struct pl_sink *sink, const char *cause, const char *until, bool *warned)
{
    uint64_t deadline = pl_now() + RETRY_PERIOD;
    struct pollfd bell;

    if (!*warned)
        pl_log(sink->log, PMULUA_WARNING,
               "cannot write %s: %s; rows are held, and folded if need be, until %s",
               pl_sink_name(sink), cause, until);
    *warned = true;
    if (sink->ending)
        pl_sink_give_up(sink, cause);
    while (!sink->ending && pl_now() < deadline)
        pl_sink_wait(sink, &bell, 1, deadline);
}

static void enqueue(struct pl_sink *sink)
{
    pthread_mutex_lock(&sink->lock);
    size_t before = sink->queued.size;
    if (!before) {
        struct pl_buf spare = sink->queued;

        sink->queued = sink->text;
        sink->text = spare;
    } else {
        pl_buf_add(&sink->queued, sink->text.data, sink->text.size);
    }
    bool failed = sink->queued.failed;
    sink->queued.failed = false;
    sink->backlog += sink->queued.size - before;
    pthread_mutex_unlock(&sink->lock);
    pl_bell_ring(sink->bell);
    if (failed)
        pl_sink_out_of_memory(sink);
}

void pl_sink_flush(struct pl_sink *sink, bool urgent, uint64_t now)
{
    urgent |= pl_sink_is_live(sink);
    if (!sink->running || sink->ending || !(sink->text.size || sink->text.failed) ||
        (!urgent && sink->text.size < ENOUGH_BYTES && now < sink->flush_ns))
        return;
    sink->flush_ns = now + FLUSH_PERIOD;
    if (sink->text.failed) /* it would have holes in mid-line */
        pl_sink_out_of_memory(sink);
    else if (sink->outlet->deliver)
        sink->outlet->deliver(sink);
    else
        enqueue(sink);
    pl_buf_clear(&sink->text);
}

bool pl_sink_fetch(struct pl_sink *sink, struct pl_buf *text)
{
    bool last = sink->ending;

    pl_buf_clear(text);
    pthread_mutex_lock(&sink->lock);
    struct pl_buf spare = *text;
    *text = sink->queued;
    sink->queued = spare;
    pthread_mutex_unlock(&sink->lock);
    return last;
}

void pl_sink_wait(struct pl_sink *sink, struct pollfd *fds, size_t count, uint64_t deadline)
{
    struct timespec timeout = pl_timespec(pl_minus(deadline, pl_now()));

    fds[0] = (struct pollfd){sink->bell, POLLIN, 0};
    ppoll(fds, count, deadline == PL_NEVER ? NULL : &timeout, NULL);
    if (fds[0].revents)
        pl_bell_quiet(sink->bell);
}

void pl_sink_serve(struct pl_sink *sink,
                   void (*take)(struct pl_sink *sink, const struct pl_buf *text))
{
    struct pl_buf text = {0};
    struct pollfd bell;

    for (bool last = false; !last;) {
        bool hung_up = atomic_exchange(&sink->hung_up, false);

        last = pl_sink_fetch(sink, &text);
        if (text.size || hung_up)
            take(sink, &text);
        else if (!last)
            pl_sink_wait(sink, &bell, 1, PL_NEVER);
        sink->backlog -= text.size;
    }
    pl_buf_free(&text);
}

uint64_t pl_sink_due(const struct pl_sink *sink)
{
    return sink->running && sink->text.size ? sink->flush_ns : PL_NEVER;
}

static size_t room_of(const struct pl_sink *sink)
{
    return sink->outlet->room ? sink->outlet->room : CONGESTED_BYTES;
}

bool pl_sink_congested(const struct pl_sink *sink)
{
    return sink->backlog + sink->text.size >= room_of(sink);
}

bool pl_sink_admits_notice(struct pl_sink *sink)
{
    if (sink->backlog < room_of(sink) + (size_t)7 * CONGESTED_BYTES)
        return true;
    if (!atomic_exchange(&sink->lost, true))
        pl_log(sink->log, PMULUA_ERROR, "%s is not being read, so alerts for it are lost",
               pl_sink_name(sink));
    return false;
}

bool pl_sink_closed(const struct pl_sink *sink)
{
    return sink->closed;
}

void pl_sink_end(struct pl_sink *sink)
{
    if (!sink->running)
        return;
    pl_sink_flush(sink, true, 0);
    sink->ending = true;
    pl_bell_ring(sink->bell);
}

bool pl_sink_finish(struct pl_sink *sink)
{
    pl_sink_end(sink);
    if (sink->running)
        pthread_join(sink->thread, NULL);
    sink->running = false;
    return !sink->lost;
}
