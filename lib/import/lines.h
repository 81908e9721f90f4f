/* SPDX-License-Identifier: GPL-2.0-only */
/* The lines of a file or a pipe, in UTF-8, as often as they are needed. */
#ifndef PL_IMPORT_LINES_H
#define PL_IMPORT_LINES_H

#include "base/buf.h"
#include "import/span.h"

enum {
    PL_LONGEST_LINE = 1 << 20
};

struct pl_lines {
    int fd;
    uint64_t size;    /* when it was opened */
    bool is_database; /* it is SQLite's, and has no lines */
    bool is_copy;     /* of a pipe */
    /* Of the line that was given last. */
    uint64_t offset, number;
    bool unfinished; /* nothing ends it */
    /* Private. */
    char newline;
    struct pl_buf window;
    uint64_t window_offset, next;
    size_t ahead;
};

/* "-" is standard input. Messages do not name the path. Close it even if this fails. */
int pl_lines_open(struct pl_lines *lines, const char *path, struct pl_error *error);
void pl_lines_close(struct pl_lines *lines);
/* The line that starts at `offset` comes next, under that number. */
void pl_lines_seek(struct pl_lines *lines, uint64_t offset, uint64_t number);
/* Gives 1, or 0 at the end. The line lasts until the next call. */
int pl_lines_next(struct pl_lines *lines, struct pl_span *line, struct pl_error *error);
/* The same, but the line also holds the one before it. */
int pl_lines_extend(struct pl_lines *lines, struct pl_span *line, struct pl_error *error);

#endif
