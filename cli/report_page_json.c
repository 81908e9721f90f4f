/* SPDX-License-Identifier: GPL-2.0-only */
/* What the page is told besides the rows. page/types.d.ts has the same shapes. */
#include <inttypes.h>
#include <math.h>

#include "base/escape.h"
#include "base/extreme.h"
#include "base/notice.h"
#include "record/layout.h"
#include "report_page.h"
#include "rule/expr.h"

void page_json_close(struct pl_buf *out, char bracket)
{
    if (out->size && out->data[out->size - 1] == ',')
        out->size--;
    pl_buf_char(out, bracket);
    pl_buf_char(out, ',');
}

void page_json_text(struct pl_buf *out, const char *key, const char *text)
{
    pl_buf_printf(out, "\"%s\":", key);
    pl_escape_json(out, text ? text : "");
    pl_buf_char(out, ',');
}

/* With every digit, so that the page's metrics are the library's. */
static void add_number(struct pl_buf *out, const char *key, double value)
{
    if (isfinite(value))
        pl_buf_printf(out, "\"%s\":%.17g,", key, value);
    else
        pl_buf_printf(out, "\"%s\":null,", key);
}

static void add_count(struct pl_buf *out, const char *key, uint64_t value)
{
    pl_buf_printf(out, "\"%s\":%" PRId64 ",", key, (int64_t)value);
}

/* As text, since a clock has more digits than JavaScript's numbers. */
static void add_clock(struct pl_buf *out, const char *key, uint64_t ns)
{
    pl_buf_printf(out, "\"%s\":\"%" PRId64 "\",", key, (int64_t)ns);
}

static void add_bool(struct pl_buf *out, const char *key, bool value)
{
    pl_buf_printf(out, "\"%s\":%s,", key, value ? "true" : "false");
}

void page_json_run(struct pl_buf *out, const struct pl_run *run, uint64_t origin_ns)
{
    pl_buf_char(out, '{');
    add_clock(out, "origin", origin_ns);
    add_count(out, "unixMs", (run->clocks.realtime_ns - run->clocks.mono_ns + origin_ns) / 1000000);
    add_bool(out, "complete", run->complete);
    page_json_text(out, "version", run->version);
    page_json_text(out, "host", run->machine.host);
    page_json_text(out, "kernel", run->machine.kernel);
    page_json_text(out, "cpu", run->machine.cpu);
    add_count(out, "cpus", run->machine.cpus);
    add_count(out, "memory", run->machine.memory_bytes);
    page_json_close(out, '}');
}

static void add_formula(struct pl_buf *out, const struct pl_schema *schema,
                        const struct pl_column *metric)
{
    pl_buf_str(out, "\"inputs\":[");
    for (size_t i = 0; i < metric->input_count; i++)
        pl_buf_printf(out, "{\"column\":%zu,\"first\":%zu},", metric->inputs[i].column,
                      pl_input_first(schema, &metric->inputs[i]));
    page_json_close(out, ']');
    pl_buf_str(out, "\"steps\":[");
    for (size_t i = 0; metric->expr && i <= metric->expr->result; i++) {
        const struct pl_expr_step *step = &metric->expr->steps[i];

        pl_buf_printf(out, "{\"a\":%u,\"b\":%u,\"c\":%u,", step->a, step->b, step->c);
        page_json_text(out, "op", pl_step_names[step->op]);
        add_number(out, "number", step->number);
        page_json_close(out, '}');
    }
    page_json_close(out, ']');
}

static void add_column(struct pl_buf *out, const struct pl_track *track, size_t index)
{
    const struct pl_column *column = &track->schema.columns[index];
    const char *event = column->is_clock ? "clock" : column->is_level ? "level" : "count";
    const char *metric = column->function ? "script" : "metric";

    pl_buf_char(out, '{');
    page_json_text(out, "name", column->name);
    page_json_text(out, "kind", index < track->schema.events ? event : metric);
    if (column->extreme)
        page_json_text(out, "extreme", column->extreme == PL_OS_LEAST ? "least" : "most");
    page_json_text(out, "unit", column->unit);
    page_json_text(out, "reading", page_column_reading(track, index));
    page_json_text(out, "problem", column->problem);
    add_bool(out, "countable", column->countable);
    add_number(out, "scale", column->scale);
    add_count(out, "first", column->first);
    add_count(out, "parts", column->parts);
    add_formula(out, &track->schema, column);
    page_json_close(out, '}');
}

static void add_limit(struct pl_buf *out, const struct pl_schema *schema,
                      const struct pl_limit *limit)
{
    pl_buf_char(out, '{');
    page_json_text(out, "alert", limit->alert);
    page_json_text(out, "kind", pl_limit_names[limit->kind]);
    add_number(out, "column", limit->metric ? pl_schema_find(schema, limit->metric) : -1);
    add_number(out, "value", limit->value);
    add_bool(out, "isRate", limit->is_rate);
    add_count(out, "window", limit->window_ns);
    add_count(out, "sustained", limit->sustained_ns);
    page_json_close(out, '}');
}

static void add_identity(struct pl_buf *out, const struct pl_identity *who)
{
    pl_buf_printf(out, "{\"pid\":%d,\"tid\":%d,\"cpu\":%d,", who->pid, who->tid, who->cpu);
    page_json_text(out, "name", who->name);
    add_count(out, "special", who->key < PL_KEY_FIRST ? who->key : 0);
    page_json_close(out, '}');
}

void page_json_lane(struct pl_buf *out, const struct page_lane *lane, size_t run)
{
    const struct pl_track *track = lane->track;
    const struct pl_schema *schema = &track->schema;
    struct pl_field fields[PL_IDENTITY_FIELDS];

    pl_buf_char(out, '{');
    add_count(out, "run", run);
    add_count(out, "id", track->index);
    page_json_text(out, "name", track->name);
    page_json_text(out, "per", pl_per_names[schema->per]);
    page_json_text(out, "scope", pl_scope_names[track->scope]);
    add_count(out, "every", schema->every_ns);
    add_clock(out, "unixOffset", track->unix_offset_ns);
    add_count(out, "start", lane->intervals ? lane->start_ns - lane->origin_ns : 0);
    add_count(out, "end", lane->intervals ? lane->end_ns - lane->origin_ns : 0);
    add_count(out, "intervals", lane->intervals);
    add_count(out, "lostIntervals", lane->lost_intervals);
    add_count(out, "rows", lane->shown_rows);
    add_count(out, "fold", UINT64_C(1) << lane->folds[PAGE_DETAIL].shift);
    add_bool(out, "crowded", lane->crowded);
    add_count(out, "terms", lane->terms);
    pl_buf_str(out, "\"fields\":[");
    for (size_t i = 0, count = pl_identity_fields(schema->per, NULL, fields); i < count; i++)
        pl_buf_printf(out, "\"%s\",", fields[i].name);
    page_json_close(out, ']');
    pl_buf_str(out, "\"readings\":[");
    for (size_t i = 0; i < schema->readings; i++) {
        pl_buf_printf(out, "{\"term\":%zu,", lane->readings[i].term);
        add_bool(out, "multiplexed", lane->readings[i].multiplexed);
        page_json_close(out, '}');
    }
    page_json_close(out, ']');
    pl_buf_str(out, "\"columns\":[");
    for (size_t i = 0; i < schema->count; i++)
        add_column(out, track, i);
    page_json_close(out, ']');
    pl_buf_str(out, "\"limits\":[");
    for (size_t i = 0; i < track->limit_count; i++)
        add_limit(out, schema, &track->limits[i]);
    page_json_close(out, ']');
    pl_buf_str(out, "\"series\":[");
    for (size_t i = 0; i < lane->series_count; i++)
        add_identity(out, lane->series[i]->who);
    page_json_close(out, ']');
    page_json_close(out, '}');
}

void page_json_mark(struct pl_buf *out, const struct pl_mark *mark, size_t run, uint64_t origin_ns)
{
    pl_buf_char(out, '{');
    add_count(out, "run", run);
    add_count(out, "at", mark->mono_ns - origin_ns);
    page_json_text(out, "name", mark->name);
    page_json_close(out, '}');
}

void page_json_alert(struct pl_buf *out, const struct pl_notice *notice,
                     const struct page_lane *lane)
{
    struct pl_buf sentence = {0};

    pl_notice_sentence(&sentence, notice);
    pl_buf_char(out, '{');
    add_count(out, "track", lane->track->index);
    add_count(out, "at", notice->mono_ns - lane->origin_ns);
    page_json_text(out, "name", notice->alert);
    page_json_text(out, "text", pl_buf_text(&sentence));
    add_bool(out, "firing", notice->firing);
    add_number(out, "column",
               notice->metric ? pl_schema_find(&lane->track->schema, notice->metric) : -1);
    pl_buf_str(out, "\"who\":");
    add_identity(out, notice->who);
    page_json_close(out, '}');
    out->failed |= sentence.failed;
    pl_buf_free(&sentence);
}
