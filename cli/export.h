/* SPDX-License-Identifier: GPL-2.0-only */
/* pmulua export: what its parts share. */
#ifndef CLI_EXPORT_H
#define CLI_EXPORT_H

#include "outfile.h"
#include "selection.h"

struct export_job {
    const struct export_format *format;
    struct cli_selection selection;
    const char **watches; /* from --watch */
    size_t watch_count;
    uint64_t every_ns;      /* or 0 */
    struct pl_tape **tapes; /* in order of time. Each is closed and made NULL once it is read. */
    size_t tape_count;
    struct cli_outfile out;
    struct pl_buf *text; /* the format's: whole lines that wait to be written */
    void *state;         /* the format's */
};

/* One watch of one run, which may go on through several files. */
struct export_lane {
    const struct pl_track *track;
    struct pl_schema schema; /* borrowed from the track, and as the rows come out */
    void *state;             /* the format's */
    /* Private. */
    struct pl_batch *held;
    uint64_t slots;
};

/* Only `begin`, `clear`, and `batch` or `all` must be there. Want of memory sets job->text->failed.
 */
struct export_format {
    const char *name;
    /* Sets job->text, or refuses what it cannot hold. */
    int (*begin)(struct export_job *job, struct pl_error *error);
    void (*run)(struct export_job *job, const struct pl_run *run);
    /* `rows` are the batch's in the order of writing, with those that outputs do not show. */
    void (*batch)(struct export_job *job, struct export_lane *lane, const struct pl_batch *batch,
                  const struct pl_row *const *rows);
    void (*mark)(struct export_job *job, const struct pl_mark *mark);
    void (*notice)(struct export_job *job, const struct pl_notice *notice);
    /* These two are for a lane with a state. This identity does not match --process, or no more. */
    void (*part)(struct export_job *job, struct export_lane *lane, uint64_t key);
    void (*end_lane)(struct export_job *job, struct export_lane *lane);
    void (*end)(struct export_job *job);
    /* Called even if `begin` failed. */
    void (*clear)(struct export_job *job);
    /* Reads the tapes and writes the file itself, in the place of export_stream. */
    int (*all)(struct export_job *job, struct pl_error *error);
};

extern const struct export_format export_csv, export_jsonl, export_perfetto, export_folded;

/* export_input.c: opens the files, resolves the selection and checks the options against them. */
int export_open(struct export_job *job, char *const *paths, size_t count, struct pl_error *error);
/* By --watch. */
bool export_is_named(const struct export_job *job, const struct pl_track *track);
/* By --watch and --process. */
bool export_wants(const struct export_job *job, const struct pl_track *track);
/* The tracks that are wanted and reach into the range. Start with a zeroed cursor. */
struct export_cursor {
    size_t tape, track;
};
const struct pl_track *export_next_track(const struct export_job *job, struct export_cursor *at);

/* export_stream.c: takes the tapes through the format to job->out. */
int export_stream(struct export_job *job, struct pl_error *error);

#endif
