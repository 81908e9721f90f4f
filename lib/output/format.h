/* SPDX-License-Identifier: GPL-2.0-only */
/* How rows and alerts are written as text. Adding a format is one file and a line in format.c. */
#ifndef PL_OUTPUT_FORMAT_H
#define PL_OUTPUT_FORMAT_H

#include "base/notice.h"
#include "output/sink.h"

/* One watch's rows, or one alert's notices, on their way to one file. */
struct pl_output {
    const struct pl_format *format;
    struct pl_sink *sink;
    const struct pl_schema *schema;
    const struct pl_output_spec *spec;
    bool notices_only;
    bool shares_sink; /* with other watches */
    /* For the format's own use. */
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
    /* Called once for each file. May be NULL. */
    void (*mark)(struct pl_output *output, const struct pl_mark *mark);
};

extern const struct pl_format pl_csv_format, pl_jsonl_format, pl_table_format, pl_socket_format,
    pl_graphite_format;

const struct pl_format *pl_format_find(const char *name);

#endif
