/* SPDX-License-Identifier: GPL-2.0-only */
#include "output/file.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "output/format.h"
#include "output/rotation.h"
#include "output/rows.h"

enum {
    FLAGS = O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK,
    LONGEST_HEADER = 1 << 20
};

static const char *path_of(const struct pl_file_sink *file)
{
    return file->target ? file->target : file->sink.path;
}

static bool rotates(const struct pl_file_sink *file)
{
    return file->sink.spec.rotate.every_ns || file->sink.spec.rotate.bytes;
}

static uint64_t period_at(const struct pl_file_sink *file, uint64_t unix_ns)
{
    return file->sink.spec.rotate.every_ns ? unix_ns / file->sink.spec.rotate.every_ns : 0;
}

static int fail_to(const char *verb, const struct pl_sink *sink, int code, struct pl_error *error)
{
    const char *remedy = code == ENOENT                    ? "make its folder first"
                         : code != EACCES && code != EPERM ? "choose another path"
                         : strcmp(verb, "rotate")          ? "change its owner or mode"
                                                           : "change its folder's owner or mode";

    return pl_fail(error, code, "cannot %s %.500s: %s; %s", verb, pl_sink_name(sink),
                   strerror(code), remedy);
}

static int check_rotation(struct pl_file_sink *file, struct pl_error *error)
{
    const struct pl_sink *sink = &file->sink;

    if (!sink->reopens)
        return pl_fail(error, EINVAL,
                       "cannot rotate %.500s: it is not a regular file; leave \"rotate\" out",
                       pl_sink_name(sink));
    if (file->is_link && !file->target && !(file->target = realpath(sink->path, NULL)))
        return fail_to("rotate", sink, errno, error);
    int result = pl_rotation_check(sink->base, path_of(file));
    return result ? fail_to("rotate", sink, -result, error) : 0;
}

int pl_file_open(struct pl_sink *sink, struct pl_error *error)
{
    struct pl_file_sink *file = (struct pl_file_sink *)sink;
    struct stat info;

    pl_close(&file->fd);
    if (pl_path_is_stream(sink->path)) {
        int stream = sink->path[0] ? STDOUT_FILENO : STDERR_FILENO;

        file->fd = fcntl(sink->spec.fd ? (int)sink->spec.fd : stream, F_DUPFD_CLOEXEC, 3);
        return file->fd < 0 ? fail_to("write", sink, errno, error) : 0;
    }
    file->fd = open(sink->path, FLAGS | O_CREAT | O_EXCL, 0666);
    file->created |= file->fd >= 0;
    if (file->fd < 0 && errno == EEXIST)
        file->fd = open(sink->path, FLAGS | O_CREAT, 0666);
    int code = errno;
    /* A FIFO may have no reader yet, and the writer's thread can wait for one. */
    if (file->fd < 0 && (code != ENXIO || stat(sink->path, &info) || !S_ISFIFO(info.st_mode)))
        return fail_to("write", sink, code, error);
    sink->reopens = !fstat(file->fd, &info) && S_ISREG(info.st_mode);
    file->size = sink->reopens ? (uint64_t)info.st_size : 0;
    file->is_link = !lstat(sink->path, &info) && S_ISLNK(info.st_mode);
    return rotates(file) ? check_rotation(file, error) : 0;
}

void pl_file_clear(struct pl_sink *sink)
{
    struct pl_file_sink *file = (struct pl_file_sink *)sink;

    if (file->created && !sink->started)
        unlinkat(sink->base, sink->path, 0);
    pl_close(&file->fd);
    pl_buf_free(&file->preface);
    free(file->target);
}

static int open_to_read(const struct pl_file_sink *file)
{
    return openat(file->sink.base, path_of(file), O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
}

static void read_first_line(const struct pl_file_sink *file, struct pl_buf *line)
{
    int fd = open_to_read(file);
    FILE *stream = fd < 0 ? NULL : fdopen(fd, "r");

    for (int c; stream && line->size < LONGEST_HEADER && (c = getc(stream)) != EOF && c != '\n' &&
                c != '\r';)
        pl_buf_char(line, (char)c);
    if (stream)
        fclose(stream);
    else
        pl_close(&fd);
}

bool pl_sink_first_line(const struct pl_sink *sink, struct pl_buf *line)
{
    const struct pl_file_sink *file = (const struct pl_file_sink *)sink;

    if (sink->outlet != &pl_file_outlet || !sink->spec.append || !file->size)
        return false;
    read_first_line(file, line);
    return true;
}

static bool has_our_header(const struct pl_file_sink *file)
{
    const struct pl_buf *header = &file->sink.header;
    struct pl_buf line = {0};

    read_first_line(file, &line);
    pl_buf_char(&line, '\n');
    bool same =
        !line.failed && line.size == header->size && !memcmp(line.data, header->data, header->size);
    pl_buf_free(&line);
    return same;
}

/* A run that was killed may have left half a line. */
static bool ends_in_mid_line(const struct pl_file_sink *file)
{
    int fd = file->size ? open_to_read(file) : -1;
    char last = '\n';
    bool known = fd >= 0 && pread(fd, &last, 1, (off_t)file->size - 1) == 1;

    pl_close(&fd);
    return known && last != '\n';
}

/* Takes stock of a file that is new to us, and prepares its preface. */
static void adopt(struct pl_file_sink *file, bool header_is_checked)
{
    const struct pl_sink *sink = &file->sink;
    struct stat info = {0};

    if (sink->reopens)
        fstat(file->fd, &info);
    file->size = (uint64_t)info.st_size;
    file->has_rows = file->size > 0;
    file->period = period_at(file, (uint64_t)info.st_mtime * PL_SECOND);
    pl_buf_clear(&file->preface);
    if (ends_in_mid_line(file))
        pl_buf_char(&file->preface, '\n');
    if (sink->layout->start_line && sink->run)
        pl_jsonl_start(&file->preface, &sink->run->clocks);
    else if (sink->layout->start_line)
        sink->layout->start_line(&file->preface);
    else if (!file->size || (!header_is_checked && !has_our_header(file)))
        pl_buf_add(&file->preface, sink->header.data, sink->header.size);
}

int pl_file_reopen(struct pl_file_sink *file)
{
    /* Whoever can write the folder must not be able to point a running daemon elsewhere. */
    int flags = FLAGS | (file->is_link && !file->target ? 0 : O_NOFOLLOW), base = file->sink.base;
    struct stat old, info;

    if (fstat(file->fd, &old))
        return -errno;
    int fd = openat(base, path_of(file), flags | O_CREAT | O_EXCL, old.st_mode & 0600);
    if (fd >= 0)
        fchmod(fd, old.st_mode & (fchown(fd, old.st_uid, old.st_gid) ? 0606 : 0666));
    else if (errno == EEXIST)
        fd = openat(base, path_of(file), flags | O_CREAT, old.st_mode & 0666);
    if (fd < 0)
        return -errno;
    if (fstat(fd, &info) || !S_ISREG(info.st_mode)) {
        close(fd);
        return -EEXIST;
    }
    pl_close(&file->fd);
    file->fd = fd;
    adopt(file, false);
    return 0;
}

static void complain(struct pl_file_sink *file, const char *what, int result, const char *outcome)
{
    if (file->complaint != result)
        pl_log(file->sink.log, PMULUA_WARNING, "cannot %s %s: %s; %s", what,
               pl_sink_name(&file->sink), strerror(-result), outcome);
    file->complaint = result;
}

static bool is_in_place(const struct pl_file_sink *file, struct stat *ours)
{
    struct stat theirs;

    return !fstat(file->fd, ours) && !fstatat(file->sink.base, path_of(file), &theirs, 0) &&
           pl_same_file(ours, &theirs);
}

bool pl_file_is_in_place(const struct pl_file_sink *file)
{
    struct stat ours;

    return is_in_place(file, &ours);
}

static int rotate(struct pl_file_sink *file)
{
    const struct pl_sink *sink = &file->sink;
    int result = pl_rotation_shelve(sink->base, path_of(file));

    if (!result)
        result = pl_file_reopen(file);
    if (result)
        return result;
    result = sink->spec.keep ? pl_rotation_prune(sink->base, path_of(file), sink->spec.keep) : 0;
    if (result)
        complain(file, "delete the old files of", result, "more than \"keep\" are left");
    else
        file->complaint = 0;
    return 0;
}

static bool has_had_its_time(const struct pl_file_sink *file)
{
    return file->has_rows && file->period != period_at(file, pl_clock(CLOCK_REALTIME));
}

int pl_file_start_keeping(struct pl_sink *sink, struct pl_error *error)
{
    struct pl_file_sink *file = (struct pl_file_sink *)sink;
    uint64_t most = sink->spec.rotate.bytes;

    adopt(file, true);
    /* What an earlier run left here is the end of its capture. */
    if (rotates(file) && file->size &&
        (!sink->spec.append || has_had_its_time(file) ||
         (most && file->size + file->preface.size > most))) {
        int result = rotate(file);

        if (result)
            return fail_to("rotate", sink, -result, error);
    }
    return file->preface.failed ? pl_no_memory(error) : 0;
}

int pl_file_start(struct pl_sink *sink, struct pl_error *error)
{
    struct pl_file_sink *file = (struct pl_file_sink *)sink;

    if (file->size && !sink->spec.append && !rotates(file) && ftruncate(file->fd, 0))
        return fail_to("write", sink, errno, error);
    return pl_file_start_keeping(sink, error);
}

bool pl_file_is_due(const struct pl_file_sink *file)
{
    uint64_t most = file->sink.spec.rotate.bytes;

    return has_had_its_time(file) || (file->has_rows && most && file->size >= most);
}

bool pl_file_rotate(struct pl_file_sink *file)
{
    if (!pl_file_is_in_place(file)) /* what is at the path is not ours to rename */
        return false;
    int result = rotate(file);
    if (result)
        complain(file, "rotate", result, "it grows until that works");
    return !result;
}

void pl_file_note_rows(struct pl_file_sink *file)
{
    if (!file->has_rows)
        file->period = period_at(file, pl_clock(CLOCK_REALTIME));
    file->has_rows = true;
}

bool pl_file_is_deleted(const struct pl_file_sink *file)
{
    struct stat info;

    return file->sink.reopens && !fstat(file->fd, &info) && !info.st_nlink;
}

int pl_file_follow(struct pl_file_sink *file)
{
    struct stat ours;

    if (is_in_place(file, &ours)) {
        if (file->size && !ours.st_size) /* as logrotate's copytruncate leaves it */
            adopt(file, false);
        file->size = (uint64_t)ours.st_size;
        return 0;
    }
    int result = pl_file_reopen(file);
    if (!result)
        file->complaint = 0;
    else if (pl_file_is_deleted(file))
        return result;
    else
        complain(file, "reopen", result, "rows go on to the file that was moved away");
    return 0;
}

static size_t fitting(const struct pl_file_sink *file, const char *text, size_t size)
{
    uint64_t most = file->sink.spec.rotate.bytes;
    uint64_t room = most ? pl_minus(most, file->size + file->preface.size) : size;

    return room >= size ? size : pl_rows_within(text, size, room, file->sink.layout->quotes);
}

size_t pl_file_make_room(struct pl_file_sink *file, const char *text, size_t size)
{
    size_t part = fitting(file, text, size);

    if (has_had_its_time(file) || (file->has_rows && !part)) {
        if (!pl_file_rotate(file))
            return size;
        part = fitting(file, text, size);
    }
    pl_file_note_rows(file);
    return part ? part : pl_rows_first(text, size, file->sink.layout->quotes);
}
