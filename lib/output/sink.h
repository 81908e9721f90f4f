/* SPDX-License-Identifier: GPL-2.0-only */
/* A file with a thread of its own, so that a slow one holds up nobody else. */
#ifndef PL_OUTPUT_SINK_H
#define PL_OUTPUT_SINK_H

#include "base/buf.h"

/* The paths of the standard streams. No script can spell the second. */
#define PL_STDOUT "-"
#define PL_STDERR ""

struct pl_sink;

/* Opens nothing yet. NULL without memory. */
struct pl_sink *pl_sink_new(const char *path, const struct pl_log *log);
/* Removes a file that `open` made, unless it has been started. */
void pl_sink_free(struct pl_sink *sink);
/* Whether both paths lead to one file, however they are spelled. */
bool pl_sink_has_path(const struct pl_sink *sink, const char *path);
const char *pl_sink_name(const struct pl_sink *sink);
void pl_sink_keep_contents(struct pl_sink *sink);

/* Opens the file, and changes nothing in it. */
int pl_sink_open(struct pl_sink *sink, struct pl_error *error);
/*
 * Between open and start: the first line of a file that is being appended to, without its line
 * end. False if nothing will come before our own text.
 */
bool pl_sink_first_line(const struct pl_sink *sink, struct pl_buf *line);
/* Empties the file unless it is appended to, and starts the writer. */
int pl_sink_start(struct pl_sink *sink, struct pl_error *error);

/* The rest is for the rules thread. Text goes here, in whole lines. */
struct pl_buf *pl_sink_text(struct pl_sink *sink);
/* Notes who is writing. True if that is not who wrote last. */
bool pl_sink_turn(struct pl_sink *sink, const void *writer);
/* Passes the text to the writer. Unless it is urgent, that waits for there to be enough of it. */
void pl_sink_flush(struct pl_sink *sink, bool urgent, uint64_t now);
/* When a flush should next be tried, or PL_NEVER. */
uint64_t pl_sink_due(const struct pl_sink *sink);
/* The writer is so far behind that rows should be folded, not added. */
bool pl_sink_congested(const struct pl_sink *sink);
/* Alerts cannot be folded, so they get more room. Past that, one counts as lost. */
bool pl_sink_admits_notice(struct pl_sink *sink);
/* Its reader has gone, for good. */
bool pl_sink_closed(const struct pl_sink *sink);
/* Waits for everything to be written. False if anything was lost. */
bool pl_sink_finish(struct pl_sink *sink);

#endif
