/* SPDX-License-Identifier: GPL-2.0-only */
#include "import/lines.h"

#include <fcntl.h>
#include <iconv.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "record/tape.h"

enum {
    LEAST_READ = 1024,
    MOST_READ = 1 << 17,
    BLOCK = 1 << 16
};

static int fail_errno(struct pl_error *error, const char *what)
{
    int code = errno ? errno : EIO;

    return pl_fail(error, code, "%s: %s", what, strerror(code));
}

static int refuse_binary(struct pl_span head, struct pl_error *error)
{
    static const char *const sheet = "it is a spreadsheet or a zip archive; save it as CSV, or "
                                     "unpack it";
    const struct {
        const char *start, *advice;
    } kinds[] = {
        {"\x1f\x8b", "it is compressed with gzip; use zcat FILE | pmulua replay RULES -"},
        {"\x28\xb5\x2f\xfd",
         "it is compressed with zstd; use zstdcat FILE | pmulua replay RULES -"},
        {"\3757zXZ", "it is compressed with xz; use xzcat FILE | pmulua replay RULES -"},
        {"BZh9", "it is compressed with bzip2; use bzcat FILE | pmulua replay RULES -"},
        {"PK\3\4", sheet},
        {"\xd0\xcf\x11\xe0", sheet},
        {"PERFILE2", "it is a perf.data file; use perf stat report -i FILE 2>&1 | pmulua replay "
                     "RULES -"},
    };

    for (size_t i = 0; i < PL_COUNT(kinds); i++) {
        if (pl_span_begins(head, kinds[i].start))
            return pl_fail(error, EINVAL, "%s", kinds[i].advice);
    }
    return 0;
}

static const char *wide_encoding(struct pl_span head)
{
    if (head.size < 4)
        return NULL;
    if (!memcmp(head.at, "\xff\xfe\0\0", 4))
        return "UTF-32LE";
    if (pl_span_begins(head, "\xff\xfe") || (head.at[0] && !head.at[1] && !head.at[3]))
        return "UTF-16LE";
    if (pl_span_begins(head, "\xfe\xff") || (!head.at[0] && head.at[1] && !head.at[2]))
        return "UTF-16BE";
    return NULL;
}

static int write_all(int fd, const char *data, size_t size, struct pl_error *error)
{
    while (size) {
        ssize_t done = write(fd, data, size);

        if (done < 0)
            return fail_errno(error, "cannot keep a copy of it; set TMPDIR to a folder with room");
        data += done;
        size -= (size_t)done;
    }
    return 0;
}

/* Leaves in `in` the start of a character that the block has cut. */
static int convert(iconv_t coder, char *in, size_t *size, int fd, struct pl_error *error)
{
    char out[2 * BLOCK], *from = in, *to = out;
    size_t room = sizeof(out);

    if (iconv(coder, &from, size, &to, &room) == (size_t)-1 && errno != EINVAL)
        return pl_fail(error, EILSEQ, "it starts as UTF-16, but is not; save it as UTF-8");
    memmove(in, from, *size);
    return write_all(fd, out, sizeof(out) - room, error);
}

/* Whether the copy's last line will be refused in any encoding. More would only fill the disk. */
static bool is_hopeless(int fd, size_t unbroken)
{
    char head[32];

    return unbroken > 8 * (size_t)PL_LONGEST_LINE &&
           pread(fd, head, sizeof(head), 0) == sizeof(head) &&
           !pl_recording_starts(head, sizeof(head));
}

static int copy(int from, int to, const iconv_t *coder, struct pl_error *error)
{
    char block[BLOCK];
    size_t size = 0, unbroken = 0;

    for (ssize_t got; (got = read(from, block + size, sizeof(block) - size));) {
        if (got < 0)
            return fail_errno(error, "cannot read it");
        bool broken = coder || memchr(block, '\n', (size_t)got) || memchr(block, '\r', (size_t)got);
        unbroken = broken ? 0 : unbroken + (size_t)got;
        size += coder ? (size_t)got : 0;
        int status = coder ? convert(*coder, block, &size, to, error)
                           : write_all(to, block, (size_t)got, error);
        if (status < 0 || is_hopeless(to, unbroken))
            return status;
    }
    return 0;
}

/* Goes on with a nameless copy of what is left to read. */
static int spool(struct pl_lines *lines, const iconv_t *coder, struct pl_error *error)
{
    const char *folder = getenv("TMPDIR");
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s/pmulua-XXXXXX", folder && *folder ? folder : "/var/tmp");
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        return fail_errno(error, "cannot keep a copy of it; set TMPDIR to a folder with room");
    unlink(path);
    int status = copy(lines->fd, fd, coder, error);
    close(lines->fd);
    lines->fd = fd;
    lines->size = (uint64_t)lseek(fd, 0, SEEK_CUR);
    return status;
}

static int decode(struct pl_lines *lines, const char *encoding, struct pl_error *error)
{
    iconv_t coder = iconv_open("UTF-8", encoding);

    if ((intptr_t)coder == -1)
        return pl_fail(error, EILSEQ, "it is in %s, which iconv lacks; save it as UTF-8", encoding);
    lseek(lines->fd, 0, SEEK_SET);
    int status = spool(lines, &coder, error);
    iconv_close(coder);
    return status;
}

static struct pl_span read_head(const struct pl_lines *lines, char *block)
{
    ssize_t got = pread(lines->fd, block, BLOCK, 0);

    return (struct pl_span){block, (size_t)MAX(got, 0)};
}

int pl_lines_open(struct pl_lines *lines, const char *path, struct pl_error *error)
{
    struct stat about;
    char block[BLOCK];
    int status = 0;

    *lines = (struct pl_lines){.fd = strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC)
                                                       : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)};
    if (lines->fd < 0 || fstat(lines->fd, &about))
        return fail_errno(error, "cannot open it");
    if (S_ISDIR(about.st_mode))
        return pl_fail(error, EISDIR, "it is a folder; name a file in it");
    if (!S_ISREG(about.st_mode) && !S_ISFIFO(about.st_mode) && !S_ISSOCK(about.st_mode))
        return pl_fail(error, EINVAL, "it is a terminal or a device; name a file, or pipe one in");
    lines->size = (uint64_t)about.st_size;
    lines->is_copy = !S_ISREG(about.st_mode);
    if (lines->is_copy && (status = spool(lines, NULL, error)) < 0)
        return status;
    struct pl_span head = read_head(lines, block);
    lines->is_database = pl_recording_starts(head.at, head.size);
    if (lines->is_database || (status = refuse_binary(head, error)) < 0)
        return status;
    const char *encoding = wide_encoding(head);
    if (encoding && (status = decode(lines, encoding, error)) < 0)
        return status;
    head = read_head(lines, block);
    /* Where there are LFs, a lone CR is a name's or a progress bar's. */
    lines->newline = pl_span_find(head, "\r") && !pl_span_find(head, "\n") ? '\r' : '\n';
    pl_lines_seek(lines, 0, 1);
    return 0;
}

void pl_lines_close(struct pl_lines *lines)
{
    if (lines->fd >= 0)
        close(lines->fd);
    lines->fd = -1;
    pl_buf_free(&lines->window);
}

void pl_lines_seek(struct pl_lines *lines, uint64_t offset, uint64_t number)
{
    lines->offset = lines->next = offset;
    lines->number = number - 1;
    if (lines->ahead && offset >= lines->window_offset &&
        offset <= lines->window_offset + lines->window.size)
        return;
    lines->window_offset = offset;
    lines->window.size = 0;
    lines->ahead = LEAST_READ;
}

/* Reads on, and keeps what there is of the current line. */
static int fill(struct pl_lines *lines, struct pl_error *error)
{
    struct pl_buf *window = &lines->window;
    size_t spent = lines->offset - lines->window_offset;

    if (spent)
        memmove(window->data, window->data + spent, window->size -= spent);
    lines->window_offset = lines->offset;
    uint64_t from = lines->window_offset + window->size;
    size_t wanted = MIN(lines->ahead, lines->size - from);
    if (window->capacity - window->size < wanted && !pl_buf_grow(window, wanted))
        return pl_no_memory(error);
    ssize_t got = pread(lines->fd, window->data + window->size, wanted, (off_t)from);
    if (got < 0)
        return fail_errno(error, "cannot read it");
    if (got == 0)
        return pl_fail(error, EIO, "it has shrunk while it was being read; use a copy of it");
    window->size += (size_t)got;
    lines->ahead = MIN(lines->ahead * 2, MOST_READ);
    return 0;
}

int pl_lines_extend(struct pl_lines *lines, struct pl_span *line, struct pl_error *error)
{
    uint64_t end = lines->next;

    if (end >= lines->size)
        return 0;
    lines->number++;
    for (;;) {
        size_t at = end - lines->window_offset, left = lines->window.size - at;
        const char *found = left ? memchr(lines->window.data + at, lines->newline, left) : NULL;

        end += found ? (size_t)(found - lines->window.data) - at : left;
        if (end - lines->offset > PL_LONGEST_LINE)
            return pl_fail(error, E2BIG,
                           "line %" PRIu64 " is longer than the limit of 1 MiB; each row needs a "
                           "line of its own",
                           lines->number);
        lines->unfinished = !found;
        if (found || end == lines->size)
            break;
        int status = fill(lines, error);
        if (status < 0)
            return status;
    }
    lines->next = end + !lines->unfinished;
    *line = (struct pl_span){lines->window.data + (lines->offset - lines->window_offset),
                             end - lines->offset};
    while (line->size && line->at[line->size - 1] == '\r')
        line->size--;
    /* Files that were joined have these in the middle, as do those that logrotate has emptied. */
    while (line->size && (!line->at[0] || pl_span_begins(*line, PL_BOM)))
        *line = pl_span_from(*line, line->at[0] ? strlen(PL_BOM) : 1);
    return 1;
}

int pl_lines_next(struct pl_lines *lines, struct pl_span *line, struct pl_error *error)
{
    lines->offset = lines->next;
    return pl_lines_extend(lines, line, error);
}
