/* SPDX-License-Identifier: GPL-2.0-only */
/* How rows and alerts are written as text. Adding a format is one file and a line in format.c. */
#ifndef PL_OUTPUT_FORMAT_H
#define PL_OUTPUT_FORMAT_H

#include "base/notice.h"
#include "base/spec.h"
#include "output/sink.h"
#include "record/track.h"

/* What one reading of a row counts. */
struct pl_counter {
    const char *part; /* NULL, or its own name, if its event has several */
    const char *unit; /* or NULL */
    uint32_t type;    /* as in perf_event_attr */
    uint64_t config;
    unsigned left_out; /* a bit for each mode, such as the kernel's, that it does not count */
    bool fell_back;    /* to user mode, for want of privilege */
    bool on_core;
    struct pl_ids cpus; /* where it is counted; empty for everywhere */
};

/* One watch's rows, or one alert's notices, on their way to one file. */
struct pl_output {
    const struct pl_format *format;
    struct pl_sink *sink;
    const struct pl_schema *schema;
    const struct pl_output_spec *spec;
    bool notices_only;
    bool shares_sink; /* with other watches */
    /* For a format that takes batches. */
    const struct pl_watch_spec *watch;
    struct pl_counter *counters; /* one for each reading */
    void (*look)(struct pl_view *view, const struct pl_schema *schema, const struct pl_batch *batch,
                 const struct pl_row *row);
    struct pl_track *track; /* for one that takes peeks too */
    /* For the format's own use. */
    void *state;
    uint64_t rows, second;
    struct pl_buf root; /* of its series' names */
    struct pl_stamp {
        uint64_t unix_ns, mono_ns, duration_ns;
        size_t size;
        char text[80];
    } stamp;
};

struct pl_format {
    const char *name;
    const struct pl_outlet *outlet;
    struct pl_layout layout;
    bool shareable;    /* a line says which watch it is from */
    bool every_notice; /* a watch's alerts go between its rows */
    bool for_people;   /* shown without delay */
    /* Called before the sink starts. May be NULL. */
    int (*begin)(struct pl_output *output, struct pl_error *error);
    /* It takes either rows and notices, or the values of a roll-up, with the output as context. */
    pmulua_value_fn *value;
    void (*row)(struct pl_output *output, const struct pl_view *view);
    void (*notice)(struct pl_output *output, const struct pl_notice *notice);
    /* Or it takes whole batches, and keeps a `state`: then it has these three. */
    void (*batch)(struct pl_output *output, const struct pl_batch *batch);
    void (*end)(struct pl_output *output);
    void (*clear)(struct pl_output *output);
    /* It stores what a replay needs. `spoke` if this peek made a budget fire or clear. */
    void (*peek)(struct pl_output *output, const struct pl_batch *peek, bool spoke);
    /* Called once for each file. May be NULL. */
    void (*mark)(struct pl_output *output, const struct pl_mark *mark);
    /* A profile's sample or loss. May be NULL. */
    void (*hit)(struct pl_output *output, const struct pl_hit *hit);
};

extern const struct pl_format pl_csv_format, pl_jsonl_format, pl_table_format, pl_socket_format,
    pl_graphite_format, pl_perf_stat_format, pl_record_format;

const struct pl_format *pl_format_find(const char *name);
/* The first line of CSV rows, without its end. */
void pl_csv_header(struct pl_buf *out, const struct pl_schema *schema);
/* The first line of JSON Lines. */
void pl_jsonl_start(struct pl_buf *out, const struct pl_clocks *at);

#endif
