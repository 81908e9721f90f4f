/* SPDX-License-Identifier: GPL-2.0-only */
/* A trace that is being written. Each of its events begins with a comma and a new line. */
#ifndef CLI_EXPORT_PERFETTO_H
#define CLI_EXPORT_PERFETTO_H

#include "base/map.h"
#include "export.h"

struct trace {
    struct pl_buf text, scratch;
    struct pl_map watch_pids; /* ints, by name */
};

/* "ts":MICROSECONDS */
void perfetto_add_time(struct pl_buf *out, uint64_t ns);
/* A JSON string's inside, so that several make one. */
void perfetto_add_piece(struct pl_buf *out, const char *text);
void perfetto_name_process(struct pl_buf *out, int pid, const char *prefix, const char *name);
/* The first call for a watch writes the event that names its process. */
int perfetto_pid_of_watch(struct trace *trace, const char *name);

/* export_perfetto_counters.c */
void perfetto_write_batch(struct export_job *job, struct export_lane *lane,
                          const struct pl_batch *batch, const struct pl_row *const *rows);
void perfetto_part(struct export_job *job, struct export_lane *lane, uint64_t key);
void perfetto_end_lane(struct export_job *job, struct export_lane *lane);

#endif
