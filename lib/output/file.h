/* SPDX-License-Identifier: GPL-2.0-only */
/* Which file a path's text goes into: opening it, following the path, and rotating. */
#ifndef PL_OUTPUT_FILE_H
#define PL_OUTPUT_FILE_H

#include "output/outlet.h"

struct pl_file_sink {
    struct pl_sink sink;
    int fd;
    char *target; /* where the path led, if it is a link and its file is rotated, or a recording */
    bool created, is_link;
    struct pl_buf preface; /* what the present file needs before more rows */
    uint64_t size;         /* of the present file, if it is a regular one */
    bool has_rows;
    uint64_t period; /* of rotation by time, in which it got them */
    int complaint;   /* the errno of the last warning, which is not repeated */
};

int pl_file_open(struct pl_sink *sink, struct pl_error *error);
int pl_file_start(struct pl_sink *sink, struct pl_error *error);
/* The same, but it does not empty the file. */
int pl_file_start_keeping(struct pl_sink *sink, struct pl_error *error);
void pl_file_clear(struct pl_sink *sink);

/* The rest is for the writer of a regular file. Each may leave a preface to be written. */

/* Moves to the file at the path. Fails only if there is none, and the present one is deleted. */
int pl_file_follow(struct pl_file_sink *file);
/* Rotates if that is due, and returns how much of `text` belongs in the present file. */
size_t pl_file_make_room(struct pl_file_sink *file, const char *text, size_t size);
bool pl_file_is_deleted(const struct pl_file_sink *file);

/* The steps of those two, for a writer that must close its file in between. */
bool pl_file_is_in_place(const struct pl_file_sink *file);
/* Opens or makes the file at the path. A new one is as private as the one before it. */
int pl_file_reopen(struct pl_file_sink *file);
bool pl_file_is_due(const struct pl_file_sink *file);
/* False if the present file stays. */
bool pl_file_rotate(struct pl_file_sink *file);
void pl_file_note_rows(struct pl_file_sink *file);

#endif
