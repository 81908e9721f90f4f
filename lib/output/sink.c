/* SPDX-License-Identifier: GPL-2.0-only */
#include "output/sink.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"

enum {
    ENOUGH_BYTES = 128 << 10,
    CONGESTED_BYTES = 2 << 20,
    LONGEST_HEADER = 1 << 20
};
/* Waking the writer costs more than hundreds of rows do. */
#define FLUSH_PERIOD (200 * PL_MS)
#define RETRY_PERIOD (200 * PL_MS)

struct pl_sink {
    char *path;
    const struct pl_log *log;
    bool append, created, started, running;
    int fd;
    struct pl_buf text;
    const void *last_writer;
    uint64_t flush_ns;
    pthread_t thread;
    atomic_size_t backlog;
    atomic_bool closed, lost;
    pthread_mutex_t lock; /* guards the next three */
    pthread_cond_t wake;
    struct pl_buf queued;
    bool finishing;
};

static bool is_stream(const char *path)
{
    return !strcmp(path, PL_STDOUT) || !strcmp(path, PL_STDERR);
}

struct pl_sink *pl_sink_new(const char *path, const struct pl_log *log)
{
    struct pl_sink *sink = calloc(1, sizeof(*sink));

    if (!sink || !(sink->path = strdup(path))) {
        free(sink);
        return NULL;
    }
    sink->log = log;
    sink->fd = -1;
    pthread_mutex_init(&sink->lock, NULL);
    pl_cond_init(&sink->wake);
    return sink;
}

void pl_sink_free(struct pl_sink *sink)
{
    if (!sink)
        return;
    pl_sink_finish(sink);
    if (sink->created && !sink->started)
        unlink(sink->path);
    pl_close(&sink->fd);
    pl_buf_free(&sink->text);
    pl_buf_free(&sink->queued);
    pthread_mutex_destroy(&sink->lock);
    pthread_cond_destroy(&sink->wake);
    free(sink->path);
    free(sink);
}

/* The file need not exist, only its folder. */
static void resolve(const char *path, char resolved[PATH_MAX])
{
    char copy[PATH_MAX], folder[PATH_MAX];
    const char *slash = strrchr(path, '/');

    if (!is_stream(path) && realpath(path, resolved))
        return;
    snprintf(copy, sizeof(copy), "%s", path);
    if (!is_stream(path) && realpath(dirname(copy), folder))
        snprintf(resolved, PATH_MAX, "%s/%s", folder, slash ? slash + 1 : path);
    else
        snprintf(resolved, PATH_MAX, "%s", path);
}

bool pl_sink_has_path(const struct pl_sink *sink, const char *path)
{
    char ours[PATH_MAX], theirs[PATH_MAX];

    resolve(sink->path, ours);
    resolve(path, theirs);
    return !strcmp(ours, theirs) && strcmp(ours, "/dev/null");
}

const char *pl_sink_name(const struct pl_sink *sink)
{
    return !is_stream(sink->path) ? sink->path : sink->path[0] ? "stdout" : "stderr";
}

void pl_sink_keep_contents(struct pl_sink *sink)
{
    sink->append = true;
}

static int fail_to_write(const struct pl_sink *sink, struct pl_error *error)
{
    int code = errno;
    const char *remedy = code == ENOENT                    ? "make its folder first"
                         : code == EACCES || code == EPERM ? "change its owner or mode"
                                                           : "choose another path";

    return pl_fail(error, code, "cannot write %.500s: %s; %s", pl_sink_name(sink), strerror(code),
                   remedy);
}

int pl_sink_open(struct pl_sink *sink, struct pl_error *error)
{
    int flags = O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
    struct stat info;

    if (sink->fd >= 0)
        return 0;
    if (is_stream(sink->path)) {
        sink->fd = fcntl(sink->path[0] ? STDOUT_FILENO : STDERR_FILENO, F_DUPFD_CLOEXEC, 3);
    } else {
        sink->fd = open(sink->path, flags | O_CREAT | O_EXCL, 0666);
        sink->created = sink->fd >= 0;
        if (sink->fd < 0 && errno == EEXIST)
            sink->fd = open(sink->path, flags | O_CREAT, 0666);
        /* A FIFO has no reader yet, and the writer's thread can wait for one. */
        if (sink->fd < 0 && errno == ENXIO && !stat(sink->path, &info) && S_ISFIFO(info.st_mode))
            return 0;
    }
    return sink->fd < 0 ? fail_to_write(sink, error) : 0;
}

static off_t file_size(const struct pl_sink *sink)
{
    struct stat info;

    return !is_stream(sink->path) && !fstat(sink->fd, &info) && S_ISREG(info.st_mode) ? info.st_size
                                                                                      : 0;
}

bool pl_sink_first_line(const struct pl_sink *sink, struct pl_buf *line)
{
    if (!sink->append || !file_size(sink))
        return false;
    FILE *file = fopen(sink->path, "re");
    for (int c; file && (c = getc(file)) != EOF && c != '\n' && c != '\r';) {
        if (line->size < LONGEST_HEADER)
            pl_buf_char(line, (char)c);
    }
    if (file)
        fclose(file);
    return true;
}

/* A run that was killed may have left half a line. */
static bool ends_in_mid_line(const struct pl_sink *sink)
{
    off_t size = file_size(sink);
    int fd = size ? open(sink->path, O_RDONLY | O_CLOEXEC) : -1;
    char last = '\n';
    bool known = fd >= 0 && pread(fd, &last, 1, size - 1) == 1;

    pl_close(&fd);
    return known && last != '\n';
}

/* Waits a little before another try. False if the run is over, and there will be none. */
static bool wait_to_retry(struct pl_sink *sink)
{
    uint64_t deadline = pl_now() + RETRY_PERIOD;

    pthread_mutex_lock(&sink->lock);
    bool again = !sink->finishing;
    while (!sink->finishing && pl_cond_wait_until(&sink->wake, &sink->lock, deadline))
        continue;
    pthread_mutex_unlock(&sink->lock);
    return again;
}

static void write_all(struct pl_sink *sink, const char *data, size_t size)
{
    for (bool warned = false; size && !sink->closed;) {
        ssize_t done = write(sink->fd, data, size);
        int code = errno;

        if (done >= 0) {
            data += done;
            size -= (size_t)done;
            sink->backlog -= (size_t)done;
        } else if (code == EAGAIN || code == EINTR) {
            poll(&(struct pollfd){sink->fd, POLLOUT, 0}, 1, -1);
        } else if (code == ENOSPC || code == EDQUOT) {
            if (!warned)
                pl_log(sink->log, PMULUA_WARNING,
                       "cannot write %s: %s; rows are held, and folded if need be, until there is "
                       "room",
                       pl_sink_name(sink), strerror(code));
            warned = true;
            sink->closed = !wait_to_retry(sink);
        } else {
            sink->closed = true;
        }
        if (sink->closed)
            pl_log(sink->log, PMULUA_ERROR, "cannot write %s: %s; the rest of this output is lost",
                   pl_sink_name(sink), strerror(code));
    }
    sink->backlog -= size;
    if (size)
        sink->lost = true;
}

static void *run_writer(void *argument)
{
    struct pl_sink *sink = argument;
    struct pl_buf writing = {0};

    if (sink->fd < 0)
        sink->fd = open(sink->path, O_WRONLY | O_CLOEXEC);
    for (bool last = false; !last;) {
        pthread_mutex_lock(&sink->lock);
        while (!sink->queued.size && !sink->finishing)
            pthread_cond_wait(&sink->wake, &sink->lock);
        struct pl_buf spare = writing;
        writing = sink->queued;
        sink->queued = spare;
        last = sink->finishing;
        pthread_mutex_unlock(&sink->lock);
        write_all(sink, writing.data, writing.size);
        pl_buf_clear(&writing);
    }
    pl_buf_free(&writing);
    return NULL;
}

int pl_sink_start(struct pl_sink *sink, struct pl_error *error)
{
    if (sink->started)
        return 0;
    if (!sink->append && file_size(sink) && ftruncate(sink->fd, 0))
        return fail_to_write(sink, error);
    if (ends_in_mid_line(sink)) {
        pl_buf_char(&sink->queued, '\n');
        sink->backlog = sink->queued.size;
    }
    int result = pl_thread_start(&sink->thread, "pmulua-write", run_writer, sink, error);
    sink->started = sink->running = !result;
    return result;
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

void pl_sink_flush(struct pl_sink *sink, bool urgent, uint64_t now)
{
    if (!sink->running || !(sink->text.size || sink->text.failed) ||
        (!urgent && sink->text.size < ENOUGH_BYTES && now < sink->flush_ns))
        return;
    sink->flush_ns = now + FLUSH_PERIOD;
    pthread_mutex_lock(&sink->lock);
    size_t before = sink->queued.size;
    if (!before && !sink->text.failed) {
        struct pl_buf spare = sink->queued;

        sink->queued = sink->text;
        sink->text = spare;
    } else if (!sink->text.failed) { /* it would have holes in mid-line */
        pl_buf_add(&sink->queued, sink->text.data, sink->text.size);
    }
    bool failed = sink->text.failed || sink->queued.failed;
    sink->queued.failed = false;
    sink->backlog += sink->queued.size - before;
    pthread_mutex_unlock(&sink->lock);
    pthread_cond_signal(&sink->wake);
    pl_buf_clear(&sink->text);
    if (failed && !atomic_exchange(&sink->lost, true))
        pl_log(sink->log, PMULUA_ERROR, "out of memory: rows for %s are lost", pl_sink_name(sink));
}

uint64_t pl_sink_due(const struct pl_sink *sink)
{
    return sink->running && sink->text.size ? sink->flush_ns : PL_NEVER;
}

bool pl_sink_congested(const struct pl_sink *sink)
{
    return sink->backlog + sink->text.size >= CONGESTED_BYTES;
}

bool pl_sink_admits_notice(struct pl_sink *sink)
{
    if (sink->backlog < (size_t)8 * CONGESTED_BYTES)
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

bool pl_sink_finish(struct pl_sink *sink)
{
    if (sink->running) {
        pl_sink_flush(sink, true, 0);
        pthread_mutex_lock(&sink->lock);
        sink->finishing = true;
        pthread_mutex_unlock(&sink->lock);
        pthread_cond_signal(&sink->wake);
        pthread_join(sink->thread, NULL);
        sink->running = false;
    }
    return !sink->lost;
}
