/* SPDX-License-Identifier: GPL-2.0-only */
/* From a file and an offset in it to a function and a line. Only local files are read. */
#ifndef CLI_SYMBOLS_H
#define CLI_SYMBOLS_H

#include <stdbool.h>

#include "base/map.h"

/* Zeroed is empty. All that it gives lasts until it is cleared. */
struct symbols {
    struct pl_map modules;
};

struct symbols_module {
    char *path;
    char problem[96]; /* why it gives no names, or empty */
    /* Private. */
    struct symbols_file *file;
    struct pl_map functions, lines, places;
};

/* There is one of each, so pointers can be compared. */
struct symbols_function {
    const struct symbols_module *module;
    bool known; /* otherwise it stands for all of its module that has no name */
    char name[];
};

struct symbols_line {
    const struct symbols_function *function;
    char text[]; /* FILE:LINE, or empty */
};

/* The module at `path`. Without a build id, a file that changed after `unix_ns` is not trusted. */
struct symbols_module *symbols_module(struct symbols *symbols, const char *path,
                                      const char *build_id, uint64_t unix_ns);
/* One that is no file, such as the kernel. */
struct symbols_module *symbols_virtual(struct symbols *symbols, const char *name);
/* These and the above give NULL without memory. `name` may be NULL. */
const struct symbols_line *symbols_at(struct symbols_module *module, uint64_t offset);
const struct symbols_line *symbols_named(struct symbols_module *module, const char *name);
void symbols_clear(struct symbols *symbols);

/* symbols_file.c */
struct symbols_spot {
    const char *name, *source; /* each may be NULL */
    uint64_t start;            /* of the function */
    int line;
};

/* `build_id` is in hexadecimal, or empty. NULL with an empty `problem` is want of memory. */
struct symbols_file *symbols_file_open(const char *path, const char *build_id, char *problem,
                                       size_t size);
struct symbols_spot symbols_file_find(struct symbols_file *file, uint64_t offset);
void symbols_file_close(struct symbols_file *file);

#endif
