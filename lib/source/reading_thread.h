/* SPDX-License-Identifier: GPL-2.0-only */
/* The thread that reads /proc for one watch, so that the sampler never waits for those files. */
#ifndef PL_SOURCE_READING_THREAD_H
#define PL_SOURCE_READING_THREAD_H

#include "source/reading_note.h"
#include "source/source.h"

struct pl_reader;

struct pl_reader_progress {
    uint64_t next_ns;  /* the time of the next round: every note before it has been handed over */
    uint64_t began_ns; /* when the last whole round really began */
    bool over;         /* the target's pids have exited */
};

/* *reader must be freed even on failure. */
int pl_reader_new(const struct pl_source_config *config, struct pl_reader **reader,
                  struct pl_error *error);
void pl_reader_free(struct pl_reader *reader);
/* Bytes count from now, or anew. Rounds fall on the intervals' ends, of which `edge_ns` is one. */
void pl_reader_begin(struct pl_reader *reader, uint64_t now, uint64_t edge_ns);
/* Appends the new notes, which are in the order of their times. */
struct pl_reader_progress pl_reader_take(struct pl_reader *reader, struct pl_notes *notes);
/* Asks for one more round, as soon as there may be one. */
void pl_reader_hurry(struct pl_reader *reader);
/* Returns after a last round. */
void pl_reader_finish(struct pl_reader *reader);

#endif
