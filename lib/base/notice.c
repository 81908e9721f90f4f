/* SPDX-License-Identifier: GPL-2.0-only */
#include "base/notice.h"

#include <math.h>

#include "base/escape.h"

static struct pl_field text_field(const char *name, const char *text)
{
    return (struct pl_field){name, text, .type = text ? PL_FIELD_TEXT : PL_FIELD_NONE};
}

static struct pl_field id_field(const char *name, int id)
{
    return (struct pl_field){name, .type = id < 0 ? PL_FIELD_NONE : PL_FIELD_INTEGER,
                             .integer = (uint64_t)id};
}

static struct pl_field number_field(const char *name, double number)
{
    return (struct pl_field){name, .type = isfinite(number) ? PL_FIELD_NUMBER : PL_FIELD_NONE,
                             .number = number};
}

size_t pl_identity_fields(enum pl_per per, const struct pl_identity *who, struct pl_field *fields)
{
    unsigned has = pl_per_fields(per);
    size_t count = 0;

    if (has & PL_HAS_PID)
        fields[count++] = id_field("pid", who ? who->pid : -1);
    if (has & PL_HAS_TID)
        fields[count++] = id_field("tid", who ? who->tid : -1);
    if (has & (PL_HAS_NAME | PL_HAS_CGROUP))
        fields[count++] = text_field(has & PL_HAS_NAME ? "name" : "cgroup", who ? who->name : NULL);
    if (has & PL_HAS_CPU)
        fields[count++] = id_field("cpu", who ? who->cpu : -1);
    return count;
}

size_t pl_notice_fields(const struct pl_notice *notice, struct pl_field *fields)
{
    size_t count = 0;

    fields[count++] = text_field("watch", notice->schema->watch);
    fields[count++] = text_field("alert", notice->alert);
    fields[count++] = text_field("state", notice->firing ? "firing" : "cleared");
    fields[count++] = text_field("severity", notice->failure ? "failure" : "warning");
    fields[count++] =
        (struct pl_field){"time", .type = PL_FIELD_SECONDS, .integer = notice->unix_ns};
    fields[count++] =
        (struct pl_field){"mono_ns", .type = PL_FIELD_INTEGER, .integer = notice->mono_ns};
    /* An alert about the whole watch has no identity. */
    bool whole = notice->who && notice->who->key == PL_KEY_TOTAL;
    count += pl_identity_fields(notice->schema->per, whole ? NULL : notice->who, fields + count);
    fields[count++] = text_field("metric", notice->metric);
    fields[count++] = number_field("value", notice->value);
    fields[count++] = number_field("limit", notice->limit);
    fields[count++] = text_field("reason", notice->reason);
    fields[count++] = text_field("message", notice->message);
    return count;
}

void pl_field_write(struct pl_buf *out, const struct pl_field *field,
                    void (*escape)(struct pl_buf *out, const char *text))
{
    switch (field->type) {
    case PL_FIELD_TEXT:
        escape(out, field->text);
        break;
    case PL_FIELD_INTEGER:
        pl_buf_uint(out, field->integer);
        break;
    case PL_FIELD_SECONDS:
        pl_buf_seconds(out, field->integer);
        break;
    case PL_FIELD_NUMBER:
        pl_buf_number(out, field->number);
        break;
    case PL_FIELD_NONE:
        break;
    }
}

void pl_fields_json(struct pl_buf *out, const struct pl_field *fields, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        pl_buf_str(out, ",\"");
        pl_buf_str(out, fields[i].name);
        pl_buf_str(out, fields[i].type == PL_FIELD_NONE ? "\":null" : "\":");
        pl_field_write(out, &fields[i], pl_escape_json);
    }
}

void pl_notice_json(struct pl_buf *out, const struct pl_notice *notice)
{
    struct pl_field fields[PL_NOTICE_FIELDS];

    pl_buf_str(out, "{\"type\":\"alert\"");
    pl_fields_json(out, fields, pl_notice_fields(notice, fields));
    pl_buf_str(out, "}\n");
}

static void add_amount(struct pl_buf *out, double value, bool is_rate)
{
    pl_buf_number(out, fabs(value) >= 1000 ? round(value) : value);
    pl_buf_str(out, is_rate ? "/s" : "");
}

void pl_notice_sentence(struct pl_buf *out, const struct pl_notice *notice)
{
    const struct pl_identity *who = notice->who;

    pl_buf_printf(out, "alert %s %s in %s", notice->alert, notice->firing ? "firing" : "cleared",
                  notice->schema->watch);
    if (who->cpu >= 0)
        pl_buf_printf(out, " for cpu %d", who->cpu);
    else if (who->key != PL_KEY_TOTAL)
        pl_buf_printf(out, " for %s", who->name);
    if (who->tid > 0)
        pl_buf_printf(out, " (pid %d, tid %d)", who->pid, who->tid);
    else if (who->pid > 0)
        pl_buf_printf(out, " (pid %d)", who->pid);
    if (notice->reason || notice->message) {
        pl_buf_printf(out, ": %s", notice->reason ? notice->reason : notice->message);
        return;
    }
    if (!isfinite(notice->value))
        return;
    pl_buf_printf(out, ": %s is ", notice->metric ? notice->metric : "its value");
    add_amount(out, notice->value, notice->is_rate);
    if (!isfinite(notice->limit))
        return;
    pl_buf_printf(out, ", %s%s ", notice->firing ? "" : "no longer ",
                  notice->is_budget ? "over its budget of"
                  : notice->above   ? "above"
                                    : "below");
    add_amount(out, notice->limit, notice->is_rate);
}

void pl_series_instance(struct pl_buf *out, const struct pl_schema *schema,
                        const struct pl_identity *who)
{
    pl_buf_str(out, schema->watch);
    if (who->key == PL_KEY_TOTAL)
        return;
    pl_buf_char(out, '_');
    if (who->cpu >= 0)
        pl_buf_printf(out, "cpu%d", who->cpu);
    else
        pl_escape_subject(out, who->name);
}
