/* SPDX-License-Identifier: GPL-2.0-only */
#include "import/import.h"

int pl_tape_open(const char *path, const struct pl_log *log, struct pl_tape **tape,
                 struct pl_error *error)
{
    (void)log;
    return pl_recording_open(path, tape, error);
}
