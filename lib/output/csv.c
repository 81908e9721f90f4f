/* SPDX-License-Identifier: GPL-2.0-only */
/* CSV, the same in any locale. What is unknown is an empty cell. */
#include <math.h>

#include "base/escape.h"
#include "base/file.h"
#include "output/format.h"

void pl_csv_header(struct pl_buf *out, const struct pl_schema *schema)
{
    struct pl_field fields[PL_IDENTITY_FIELDS];

    pl_buf_str(out, "time,mono_ns,duration_ns,coverage,flags");
    for (size_t i = 0, count = pl_identity_fields(schema->per, NULL, fields); i < count; i++)
        pl_buf_printf(out, ",%s", fields[i].name);
    for (size_t i = 0; i < schema->count; i++) {
        pl_buf_char(out, ',');
        pl_escape_csv(out, schema->columns[i].name);
    }
}

static void add_notice_header(struct pl_buf *out, const struct pl_schema *schema)
{
    struct pl_field fields[PL_NOTICE_FIELDS];
    size_t count = pl_notice_fields(&(struct pl_notice){.schema = schema}, fields);

    for (size_t i = 0; i < count; i++)
        pl_buf_printf(out, "%s%s", i ? "," : "", fields[i].name);
}

/* A spreadsheet may have saved the file since, with a byte order mark or with quotes. */
static bool same_header(const char *old, const char *ours)
{
    old = pl_skip_bom(old);
    for (;; old++, ours++) {
        old += strspn(old, "\"");
        ours += strspn(ours, "\"");
        if (*old != *ours || !*old)
            return *old == *ours;
    }
}

static int begin(struct pl_output *output, struct pl_error *error)
{
    struct pl_buf header = {0}, old = {0}, *first = pl_sink_header(output->sink);
    bool continues = pl_sink_first_line(output->sink, &old);
    int result = 0;

    (output->notices_only ? add_notice_header : pl_csv_header)(&header, output->schema);
    if (!pl_buf_text(&header) || !pl_buf_text(&old))
        result = pl_no_memory(error);
    else if (continues && !same_header(old.data, header.data))
        result = pl_fail(error, EEXIST,
                         "cannot append to %.200s: its first line is \"%.300s\", and these rows "
                         "need \"%.300s\"; move it away, or choose another path",
                         pl_sink_name(output->sink), old.data, header.data);
    else if (!first->size)
        pl_buf_printf(first, "%s\n", header.data);
    pl_buf_free(&header);
    pl_buf_free(&old);
    return first->failed ? pl_no_memory(error) : result;
}

/* The rows of an interval all begin alike, and those are most of their digits. */
static void add_times(struct pl_stamp *stamp, struct pl_buf *out, const struct pl_view *view)
{
    size_t start = out->size;

    if (stamp->size && stamp->mono_ns == view->mono_ns && stamp->unix_ns == view->unix_ns &&
        stamp->duration_ns == view->duration_ns) {
        pl_buf_add(out, stamp->text, stamp->size);
        return;
    }
    pl_buf_seconds(out, view->unix_ns);
    pl_buf_char(out, ',');
    pl_buf_uint(out, view->mono_ns);
    pl_buf_char(out, ',');
    pl_buf_uint(out, view->duration_ns);
    pl_buf_char(out, ',');
    if (out->failed)
        return;
    *stamp = (struct pl_stamp){view->unix_ns, view->mono_ns, view->duration_ns,
                               .size = out->size - start};
    memcpy(stamp->text, out->data + start, stamp->size);
}

static void write_row(struct pl_output *output, const struct pl_view *view)
{
    struct pl_buf *out = pl_sink_text(output->sink);
    struct pl_field fields[PL_IDENTITY_FIELDS];
    size_t count = pl_identity_fields(view->schema->per, view->who, fields);

    add_times(&output->stamp, out, view);
    pl_buf_number(out, view->coverage);
    pl_buf_char(out, ',');
    pl_flags_text(out, view->flags);
    for (size_t i = 0; i < count; i++) {
        pl_buf_char(out, ',');
        pl_field_write(out, &fields[i], pl_escape_csv);
    }
    for (size_t i = 0; i < view->schema->count; i++) {
        pl_buf_char(out, ',');
        if (!isnan(view->values[i]))
            pl_buf_number(out, view->values[i]);
    }
    pl_buf_char(out, '\n');
}

static void write_notice(struct pl_output *output, const struct pl_notice *notice)
{
    struct pl_buf *out = pl_sink_text(output->sink);
    struct pl_field fields[PL_NOTICE_FIELDS];
    size_t count = pl_notice_fields(notice, fields);

    for (size_t i = 0; i < count; i++) {
        pl_field_write(out, &fields[i], pl_escape_csv);
        pl_buf_char(out, i + 1 < count ? ',' : '\n');
    }
}

const struct pl_format pl_csv_format = {.name = "csv",
                                        .outlet = &pl_file_outlet,
                                        .layout = {.quotes = true},
                                        .begin = begin,
                                        .row = write_row,
                                        .notice = write_notice};
