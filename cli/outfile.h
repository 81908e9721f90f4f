/* SPDX-License-Identifier: GPL-2.0-only */
/* The file of -o. It takes its name only once it is whole, and never the place of an input. */
#ifndef CLI_OUTFILE_H
#define CLI_OUTFILE_H

#include <stdio.h>

#include "record/tape.h"

/* One at a time. */
struct cli_outfile {
    FILE *file;
    const char *name; /* for messages */
    /* Private. */
    char *target;
    int failure;
};

/* `path` NULL or "-" is stdout. A pipe or a device is written as it is. -EINVAL is bad usage. */
int cli_outfile_open(struct cli_outfile *out, const char *path, struct pl_tape *const *inputs,
                     size_t count, struct pl_error *error);
/* Like fwrite, but it keeps the cause of a failure for cli_outfile_close. */
bool cli_outfile_write(struct cli_outfile *out, const void *data, size_t size);
/*
 * Keeps the file if `result` is 0 and all was written. Gives `result`, or else its own failure.
 * A reader that has closed its pipe is none.
 */
int cli_outfile_close(struct cli_outfile *out, int result, struct pl_error *error);

#endif
