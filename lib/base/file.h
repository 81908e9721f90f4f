/* SPDX-License-Identifier: GPL-2.0-only */
/* Small text files, such as those of /proc and /sys, and which file a path leads to. */
#ifndef PL_BASE_FILE_H
#define PL_BASE_FILE_H

#include <stddef.h>
#include <sys/stat.h>
#include <sys/types.h>

#include "base/error.h"

/*
 * Reads at most size - 1 bytes from the formatted path, drops one final newline and adds a NUL.
 * Returns the length, or a negative errno with `text` empty.
 */
ssize_t pl_file_read(char *text, size_t size, const char *path_format, ...) PL_PRINTF(3, 4);
ssize_t pl_file_read_at(int directory, const char *path, char *text, size_t size);
/* Where sysfs is: SYSFS_PATH stands in another machine, as it does for perf. */
const char *pl_sysfs(void);

static inline bool pl_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Some editors begin a UTF-8 file with a byte order mark. */
#define PL_BOM "\xef\xbb\xbf"
const char *pl_skip_bom(const char *text);

#endif
