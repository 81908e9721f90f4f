/* SPDX-License-Identifier: GPL-2.0-only */
/* Aligned columns for people. What is unknown is a dash. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/escape.h"
#include "output/format.h"

enum {
    HEADING_ROWS = 40,
    ID_WIDTH = 7,
    NAME_WIDTH = 16,
    CGROUP_WIDTH = 32,
    VALUE_WIDTH = 13
};

/* Ends the cell that began at `start`, padded to `width`: on the right if that is negative. */
static void end_cell(struct pl_buf *out, size_t start, int width)
{
    size_t size = out->size - start;
    int missing = MAX(width, -width);

    for (size_t i = start; i < out->size; i++)
        missing -= (out->data[i] & 0xc0) != 0x80; /* by characters, not bytes */
    missing = MAX(missing, 0);
    pl_buf_printf(out, "%*s", missing + 2, "");
    if (width > 0 && !out->failed) {
        memmove(out->data + start + missing, out->data + start, size);
        memset(out->data + start, ' ', (size_t)missing);
    }
}

static void add_cell(struct pl_buf *out, const char *text, int width)
{
    size_t start = out->size;

    pl_escape_terminal(out, text);
    end_cell(out, start, width);
}

static int time_places(const struct pl_schema *schema)
{
    return schema->every_ns % PL_MS ? 6 : 3;
}

static int field_width(const struct pl_field *field)
{
    if (!strcmp(field->name, "cgroup"))
        return -CGROUP_WIDTH;
    return !strcmp(field->name, "name") ? -NAME_WIDTH : ID_WIDTH;
}

static int column_width(const struct pl_column *column)
{
    return MAX(VALUE_WIDTH, (int)strlen(column->name));
}

static void add_heading(const struct pl_output *output, struct pl_buf *out)
{
    const struct pl_schema *schema = output->schema;
    struct pl_field fields[PL_IDENTITY_FIELDS];
    size_t count = pl_identity_fields(schema->per, NULL, fields);

    add_cell(out, "time", -(9 + time_places(schema)));
    if (output->shares_sink)
        add_cell(out, "watch", -MAX(8, (int)strlen(schema->watch)));
    for (size_t i = 0; i < count; i++)
        add_cell(out, fields[i].name, field_width(&fields[i]));
    for (size_t i = 0; i < schema->count; i++)
        add_cell(out, schema->columns[i].name, column_width(&schema->columns[i]));
    pl_buf_end_line(out);
}

static void add_time(struct pl_buf *out, uint64_t unix_ns, int places)
{
    time_t seconds = (time_t)(unix_ns / PL_SECOND);
    struct tm local = {0};

    localtime_r(&seconds, &local);
    pl_buf_printf(out, "%02d:%02d:%02d.%0*" PRIu64 "  ", local.tm_hour, local.tm_min, local.tm_sec,
                  places, unix_ns % PL_SECOND / (places == 3 ? PL_MS : PL_US));
}

/* With commas between the thousands, whatever the locale. */
static void add_grouped(struct pl_buf *out, double value, int places)
{
    char digits[32];
    double unit = pow(10, places);

    if (fabs(value) * unit >= 1e19 || (value != 0 && fabs(value) * unit < 0.5 && places > 2)) {
        pl_buf_number(out, value);
        return;
    }
    int size = snprintf(digits, sizeof(digits), "%0*" PRIu64, places + 1,
                        (uint64_t)round(fabs(value) * unit));
    pl_buf_str(out, value < 0 ? "-" : "");
    for (int i = 0; i < size; i++) {
        int before_point = size - places - i;

        if (i && before_point >= 0 && before_point % 3 == 0)
            pl_buf_char(out, before_point ? ',' : '.');
        pl_buf_char(out, digits[i]);
    }
}

static void add_value(struct pl_buf *out, const struct pl_view *view, size_t i)
{
    const struct pl_column *column = &view->schema->columns[i];
    double value = view->values[i];
    size_t start = out->size;

    if (isnan(value)) {
        pl_buf_char(out, '-');
    } else if (column->is_clock) {
        add_grouped(out, round(value / PL_US) / 1000, 3);
        pl_buf_str(out, "ms");
    } else {
        add_grouped(out, value, i < view->schema->events && column->scale == 1 ? 0 : 3);
    }
    end_cell(out, start, column_width(column));
}

static void write_row(struct pl_output *output, const struct pl_view *view)
{
    const struct pl_schema *schema = view->schema;
    struct pl_buf *out = pl_sink_text(output->sink);
    struct pl_field fields[PL_IDENTITY_FIELDS];
    size_t count = pl_identity_fields(schema->per, view->who, fields);

    /* Again whenever another watch's rows have come between. */
    if (pl_sink_turn(output->sink, output) || output->rows % HEADING_ROWS == 0) {
        output->rows = 0;
        add_heading(output, out);
    }
    output->rows++;
    add_time(out, view->unix_ns, time_places(schema));
    if (output->shares_sink)
        add_cell(out, schema->watch, -8);
    for (size_t i = 0; i < count; i++) {
        size_t start = out->size;

        pl_buf_str(out, fields[i].type == PL_FIELD_NONE ? "-" : "");
        pl_field_write(out, &fields[i], pl_escape_terminal);
        end_cell(out, start, field_width(&fields[i]));
    }
    for (size_t i = 0; i < schema->count; i++)
        add_value(out, view, i);
    pl_flags_text(out, view->flags);
    if (view->coverage < 1)
        pl_buf_printf(out, " (%d%% counted)", (int)(view->coverage * 100));
    pl_buf_end_line(out);
}

static void write_notice(struct pl_output *output, const struct pl_notice *notice)
{
    struct pl_buf *out = pl_sink_text(output->sink), sentence = {0};

    pl_notice_sentence(&sentence, notice);
    add_time(out, notice->unix_ns, time_places(notice->schema));
    pl_escape_terminal(out, pl_buf_text(&sentence) ? sentence.data : notice->alert);
    pl_buf_end_line(out);
    pl_buf_free(&sentence);
}

static void write_mark(struct pl_output *output, const struct pl_mark *mark)
{
    struct pl_buf *out = pl_sink_text(output->sink);

    add_time(out, mark->unix_ns, time_places(output->schema));
    pl_buf_str(out, "mark ");
    pl_escape_terminal(out, mark->name);
    pl_buf_end_line(out);
}

const struct pl_format pl_table_format = {.name = "table",
                                          .outlet = &pl_file_outlet,
                                          .layout = {.heading = "time "},
                                          .shareable = true,
                                          .for_people = true,
                                          .row = write_row,
                                          .notice = write_notice,
                                          .mark = write_mark};
