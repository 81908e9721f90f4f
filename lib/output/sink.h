/* SPDX-License-Identifier: GPL-2.0-only */
/* Where text goes, with a thread of its own, so that a slow reader holds up nobody else. */
#ifndef PL_OUTPUT_SINK_H
#define PL_OUTPUT_SINK_H

#include "base/buf.h"
#include "base/spec_output.h"

/* The paths of the standard streams. No script can spell the second. */
#define PL_STDOUT "-"
#define PL_STDERR ""

struct pl_run;
struct pl_sink;

/* The kinds of sink. */
struct pl_outlet;
extern const struct pl_outlet pl_file_outlet, pl_socket_outlet, pl_carbon_outlet, pl_record_outlet;

/* What a sink must know of its text, to begin a new file or to greet a new reader. */
struct pl_layout {
    void (*start_line)(struct pl_buf *out); /* called in any thread; may be NULL */
    const char *heading; /* a line that starts so is the header from then on; may be NULL */
    bool quotes;         /* a line end between double quotes does not end a row */
};

/* Opens nothing yet. NULL without memory. */
struct pl_sink *pl_sink_new(const struct pl_outlet *outlet, const struct pl_layout *layout,
                            const char *path, const struct pl_log *log);
/* Removes a file that `open` made, unless it has been started. */
void pl_sink_free(struct pl_sink *sink);
/* Whether both paths lead to one file, however they are spelled. */
bool pl_sink_has_path(const struct pl_sink *sink, const char *path);
/* The one that leads there, or NULL. For some outlets the path is a server's address. */
struct pl_sink *pl_sink_find(struct pl_sink *const *sinks, size_t count,
                             const struct pl_outlet *outlet, const char *path);
const char *pl_sink_name(const struct pl_sink *sink);
/* Adds the keys of one more output that leads here. Fails if they contradict another's. */
int pl_sink_configure(struct pl_sink *sink, const struct pl_sink_spec *spec,
                      struct pl_error *error);

/* Its start line or recording describes that run, which must outlast it, and not the present. */
void pl_sink_set_run(struct pl_sink *sink, const struct pl_run *run);

/* Opens the file, and changes nothing in it. */
int pl_sink_open(struct pl_sink *sink, struct pl_error *error);
/*
 * Between open and start: the first line of a file that is being appended to, without its line
 * end. False if nothing will come before our own text.
 */
bool pl_sink_first_line(const struct pl_sink *sink, struct pl_buf *line);
/* Between open and start: what each empty file is to begin with. */
struct pl_buf *pl_sink_header(struct pl_sink *sink);
/* Empties the file unless it is appended to or rotated, and starts the writer. */
int pl_sink_start(struct pl_sink *sink, struct pl_error *error);
/* Has a file that was moved away made anew. False if it is no file. Safe in a signal handler. */
bool pl_sink_reopen(struct pl_sink *sink);
/* Its readers want each line at once. */
bool pl_sink_is_live(const struct pl_sink *sink);
/* False while no reader would get its text. For any thread. */
bool pl_sink_has_readers(const struct pl_sink *sink);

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
/* No more text will come. Sinks that are all told so before any is finished wait side by side. */
void pl_sink_end(struct pl_sink *sink);
/* Waits for everything to be written. False if anything was lost. */
bool pl_sink_finish(struct pl_sink *sink);

#endif
