/* SPDX-License-Identifier: GPL-2.0-only */
/* What perf does not tell a dlfilter, from the perf.data that it is reading. */
#ifndef PL_PLUGINS_PERF_DATA_H
#define PL_PLUGINS_PERF_DATA_H

#include "base/map.h"
#include "trace/fields.h"

struct pl_bytes {
    const char *at;
    size_t size;
};

/* Zeroed, it stands for a file that cannot be read twice, such as a pipe. */
struct pl_perf_data {
    struct pl_bytes file, records;
    struct pl_perf_format {
        const char *system;
        struct pl_bytes text;
    } * formats;
    size_t format_count;
    bool dated;
    uint64_t unix_offset_ns;
    bool has_lives;
    struct pl_map lives; /* by pid: its forks and renames */
};

/* Finds the file among perf's descriptors. To find none is no failure. */
int pl_perf_data_open(struct pl_perf_data *data, struct pl_error *error);
void pl_perf_data_close(struct pl_perf_data *data);
/* The name of the process's main thread at that time, or NULL if the file does not show it. */
const char *pl_perf_data_name(struct pl_perf_data *data, int pid, uint64_t time);

#endif
