/* SPDX-License-Identifier: GPL-2.0-only */
/* The files of one capture: burst.db, burst-2.db, burst-3.db and so on. */
#ifndef PL_OUTPUT_CAPTURE_FILES_H
#define PL_OUTPUT_CAPTURE_FILES_H

#include <limits.h>
#include <stdint.h>

#include "base/error.h"

struct pl_capture_files {
    char folder[PATH_MAX], name[NAME_MAX + 1];
    int stem;        /* the bytes of `name` before its extension */
    unsigned keep;   /* or 0 for all */
    uint64_t number; /* of the newest, from 1 */
    char path[PATH_MAX + NAME_MAX + 32];
};

/* It makes no file yet, but what would keep it from doing so should not wait for the alert. */
int pl_capture_files_open(struct pl_capture_files *files, const char *path, const char *shown,
                          unsigned keep, struct pl_error *error);
/* Makes an empty file at `path`, and writes over nothing. These two give 0 or -errno. */
int pl_capture_files_add(struct pl_capture_files *files);
/* Deletes all but the `keep` recordings with the highest numbers. */
int pl_capture_files_prune(const struct pl_capture_files *files);
/* Deletes the one at `path`. */
void pl_capture_files_undo(const struct pl_capture_files *files);

#endif
