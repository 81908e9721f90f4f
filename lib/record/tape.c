/* SPDX-License-Identifier: GPL-2.0-only */
#include "record/tape.h"

#include <stdlib.h>

struct pl_run *pl_tape_add_run(struct pl_tape *tape)
{
    struct pl_run *run = calloc(1, sizeof(*run));
    struct pl_run **slot = run ? PL_PUSH(tape->runs, tape->run_count) : NULL;

    if (slot)
        return *slot = run;
    free(run);
    return NULL;
}

struct pl_track *pl_tape_add_track(struct pl_tape *tape, const struct pl_run *run)
{
    struct pl_track *track = calloc(1, sizeof(*track));
    struct pl_track **slot = track ? PL_PUSH(tape->tracks, tape->track_count) : NULL;

    if (!slot) {
        free(track);
        return NULL;
    }
    track->run = run;
    track->index = tape->track_count - 1;
    return *slot = track;
}

void pl_tape_close(struct pl_tape *tape)
{
    if (!tape)
        return;
    tape->ops->clear(tape);
    for (size_t i = 0; i < tape->track_count; i++) {
        pl_track_clear(tape->tracks[i]);
        free(tape->tracks[i]);
    }
    for (size_t i = 0; i < tape->run_count; i++)
        free(tape->runs[i]);
    free(tape->tracks);
    free(tape->runs);
    free(tape->path);
    free(tape);
}
