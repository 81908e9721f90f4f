/* SPDX-License-Identifier: GPL-2.0-only */
/* Something that makes a watch's batches. After `begin`, only the sampler thread touches it. */
#ifndef PL_SOURCE_SOURCE_H
#define PL_SOURCE_SOURCE_H

#include "base/buf.h"
#include "source/peek.h"
#include "source/plan.h"

struct pl_board;
struct pl_stream_config;

struct pl_source_config {
    const struct pl_source_ops *ops; /* NULL for the plan's engine */
    const struct pl_watch_spec *spec;
    const struct pl_plan *plan;
    const struct pl_log *log;
    int command_pid, helper_pid; /* or 0 */
    bool announce;               /* give each identity a first row even if it has not run */
    bool prompt;                 /* an alert or a callback is waiting for each batch */
    bool bare;                   /* the engine alone, without the readings from /proc */
    bool strided;                /* its interval has been shortened already */
    bool paced;                  /* its pace is seen to already */
    /* Takes the batch. Batches come in order, with no gaps between them. */
    void (*emit)(void *context, struct pl_batch *batch);
    /* NULL, or it takes a copy of the counts every millisecond, ahead of their batches. */
    void (*peek)(void *context, struct pl_batch *batch);
    /* For trace/stream.h. It copies the samples, and gives false if some found no room. */
    const struct pl_stream_config *stream;
    bool (*deliver)(void *context, const struct pl_buf *samples);
    const struct pl_board *board; /* for trace/region_source.h */
    void *context;
    /* For riders.h: how many watches are to share its rings, or 0; and one that is open, or NULL.
     */
    size_t company;
    struct pl_source *companion;
};

/* The first member of each engine. */
struct pl_source {
    const struct pl_source_ops *ops;
    struct pl_source_config config;
    int fd;          /* serve it when this is readable; may be -1 */
    uint64_t due_ns; /* or at this time */
    bool over;       /* its pids have exited */
};

struct pl_source_ops {
    size_t size;
    int (*open)(struct pl_source *source, struct pl_error *error);
    /* Starts counting. The first batch starts at `now`. */
    void (*begin)(struct pl_source *source, uint64_t now);
    void (*serve)(struct pl_source *source, uint64_t now);
    /* Emits everything up to `now` in haste, to be thrown away. The next batch starts there. */
    void (*restart)(struct pl_source *source, uint64_t now);
    /* Emits everything up to `end_ns`, which has just passed. */
    void (*finish)(struct pl_source *source, uint64_t end_ns);
    /* Also after a failed open. */
    void (*close)(struct pl_source *source);
    /* How many descriptors `open` would take now. */
    size_t (*descriptors)(const struct pl_watch_spec *spec, const struct pl_plan *plan);
};

extern const struct pl_source_ops pl_task_engine, pl_switch_engine, pl_cpu_totals, pl_thread_totals;

/* For the engines: hands the host what `peek` has gathered. */
void pl_source_peek(const struct pl_source *source, struct pl_peek *peek, uint64_t now);

int pl_source_open(const struct pl_source_config *config, struct pl_source **source,
                   struct pl_error *error);
void pl_source_close(struct pl_source *source);
size_t pl_source_descriptors(const struct pl_watch_spec *spec, const struct pl_plan *plan);
void pl_source_warn_of_small_rings(const struct pl_source_config *config, size_t bytes);

#endif
