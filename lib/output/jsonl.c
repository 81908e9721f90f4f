/* SPDX-License-Identifier: GPL-2.0-only */
/* JSON Lines: one flat object for each row and alert. What is unknown is null. */
#include <math.h>

#include "base/escape.h"
#include "output/format.h"

enum {
    FORMAT_VERSION = 1
};

void pl_jsonl_start(struct pl_buf *out, const struct pl_clocks *at)
{
    const struct pl_field fields[] = {
        {"version", .type = PL_FIELD_INTEGER, .integer = FORMAT_VERSION},
        {"boot_id", at->boot_id, .type = at->boot_id[0] ? PL_FIELD_TEXT : PL_FIELD_NONE},
        {"time", .type = PL_FIELD_SECONDS, .integer = at->realtime_ns},
        {"realtime_ns", .type = PL_FIELD_INTEGER, .integer = at->realtime_ns},
        {"mono_ns", .type = PL_FIELD_INTEGER, .integer = at->mono_ns},
        {"mono_raw_ns", .type = PL_FIELD_INTEGER, .integer = at->mono_raw_ns},
        {"boot_ns", .type = PL_FIELD_INTEGER, .integer = at->boot_ns},
        {"tsc", .type = at->tsc ? PL_FIELD_INTEGER : PL_FIELD_NONE, .integer = at->tsc},
    };

    pl_buf_str(out, "{\"type\":\"start\"");
    pl_fields_json(out, fields, PL_COUNT(fields));
    pl_buf_str(out, "}\n");
}

static void add_start_line(struct pl_buf *out)
{
    struct pl_clocks now = pl_clocks_read();

    pl_jsonl_start(out, &now);
}

static void write_row(struct pl_output *output, const struct pl_view *view)
{
    const struct pl_schema *schema = view->schema;
    struct pl_buf *out = pl_sink_text(output->sink);
    struct pl_field fields[PL_IDENTITY_FIELDS];

    pl_buf_str(out, "{\"type\":\"row\",\"watch\":");
    pl_escape_json(out, schema->watch);
    pl_buf_str(out, ",\"time\":");
    pl_buf_seconds(out, view->unix_ns);
    pl_buf_str(out, ",\"mono_ns\":");
    pl_buf_uint(out, view->mono_ns);
    pl_buf_str(out, ",\"duration_ns\":");
    pl_buf_uint(out, view->duration_ns);
    pl_buf_str(out, ",\"coverage\":");
    pl_buf_number(out, view->coverage);
    pl_buf_str(out, ",\"flags\":\"");
    pl_flags_text(out, view->flags);
    pl_buf_char(out, '"');
    pl_fields_json(out, fields, pl_identity_fields(schema->per, view->who, fields));
    for (size_t i = 0; i < schema->count; i++) {
        pl_buf_char(out, ',');
        pl_escape_json(out, schema->columns[i].name);
        pl_buf_str(out, isnan(view->values[i]) ? ":null" : ":");
        if (!isnan(view->values[i]))
            pl_buf_number(out, view->values[i]);
    }
    pl_buf_str(out, "}\n");
}

static void write_notice(struct pl_output *output, const struct pl_notice *notice)
{
    pl_notice_json(pl_sink_text(output->sink), notice);
}

static void write_mark(struct pl_output *output, const struct pl_mark *mark)
{
    struct pl_buf *out = pl_sink_text(output->sink);
    const struct pl_field fields[] = {
        {"time", .type = PL_FIELD_SECONDS, .integer = mark->unix_ns},
        {"mono_ns", .type = PL_FIELD_INTEGER, .integer = mark->mono_ns},
        {"name", mark->name, .type = PL_FIELD_TEXT},
    };

    pl_buf_str(out, "{\"type\":\"mark\"");
    pl_fields_json(out, fields, PL_COUNT(fields));
    pl_buf_str(out, "}\n");
}

#define JSON_LINES                                                                                 \
    .layout = {add_start_line}, .shareable = true, .every_notice = true, .row = write_row,         \
    .notice = write_notice, .mark = write_mark

const struct pl_format pl_jsonl_format = {"jsonl", &pl_file_outlet, JSON_LINES};
const struct pl_format pl_socket_format = {"socket", &pl_socket_outlet, JSON_LINES};
