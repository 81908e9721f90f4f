/* SPDX-License-Identifier: GPL-2.0-only */
/* What export and report read. */
#ifndef CLI_INFILE_H
#define CLI_INFILE_H

#include "record/tape.h"

/* A recording, or a file of perf stat's. Warnings go to stderr. No failure is bad usage. */
int cli_infile_open(const char *path, struct pl_tape **tape, struct pl_error *error);

static inline bool cli_track_is_text(const struct pl_track *track)
{
    return !track->codings;
}

#endif
