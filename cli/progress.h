/* SPDX-License-Identifier: GPL-2.0-only */
/* One line on stderr that says how far a long job is, if stderr is a terminal. */
#ifndef CLI_PROGRESS_H
#define CLI_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct cli_progress {
    const char *doing;
    uint64_t start_ns, due_ns;
    int drawn; /* columns */
    bool wanted;
};

/* `data` is where the job writes meanwhile, or NULL. If that is a terminal, nothing is drawn. */
void cli_progress_begin(struct cli_progress *progress, const char *doing, FILE *data);
/* From 0 to 1. Cheap enough for every batch. */
void cli_progress_show(struct cli_progress *progress, double done);
/* At the end, and before any message. The next cli_progress_show may draw it again. */
void cli_progress_erase(struct cli_progress *progress);

#endif
