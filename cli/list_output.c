/* SPDX-License-Identifier: GPL-2.0-only */
/* The entries of `pmulua list` as text or JSON, one to a line. */
#include <stdio.h>
#include <sys/param.h>

#include "base/escape.h"
#include "list.h"

enum {
    NAME_WIDTH = 44,
    VERDICT_WIDTH = 8
};

static const char *const kinds[LIST_KINDS][2] = {
    [LIST_HARDWARE] = {"hardware", "Hardware events"},
    [LIST_CACHE] = {"cache", "Cache events"},
    [LIST_SOFTWARE] = {"software", "Software events"},
    [LIST_READING] = {"reading", "Readings from /proc"},
    [LIST_PMU] = {"pmu", "Events that the kernel's PMUs name"},
    [LIST_VENDOR] = {"vendor", "Events of this CPU"},
    [LIST_SET] = {"set", "Sets"},
    [LIST_METRIC] = {"metric", "Metrics"},
    [LIST_GROUP] = {"metricgroup", "Groups of metrics"},
    [LIST_TRACEPOINT] = {"tracepoint", "Tracepoints"},
};

const char *list_kind_name(enum list_kind kind)
{
    return kinds[kind][0];
}

static int print(struct list *list, struct pl_buf *out, bool flush)
{
    int result = pl_buf_text(out) ? 0 : pl_no_memory(&list->error);

    if (!result && (fputs(out->data, stdout) == EOF || (flush && fflush(stdout)))) {
        int code = errno;

        result = pl_fail(&list->error, code, "cannot write stdout: %s", strerror(code));
    }
    pl_buf_free(out);
    return result;
}

static void add_member(struct pl_buf *out, const char *key, const char *text)
{
    pl_buf_printf(out, ",\"%s\":", key);
    if (text && *text)
        pl_escape_json(out, text);
    else
        pl_buf_str(out, "null");
}

static void add_json(const struct list *list, const struct list_entry *entry, const char *problem,
                     struct pl_buf *out)
{
    pl_buf_printf(out, "%s\n{\"kind\":\"%s\"", list->shown ? "," : "[", kinds[entry->kind][0]);
    add_member(out, "name", entry->name);
    add_member(out, "description", entry->description);
    add_member(out, "unit", entry->unit);
    if (entry->metric) {
        add_member(out, "groups", entry->metric->groups);
        add_member(out, "expression", entry->metric->expression);
    }
    pl_buf_printf(out, ",\"supported\":%s", problem ? "false" : "true");
    add_member(out, "problem", problem);
    pl_buf_char(out, '}');
}

/* Most entries share one of a few reasons, so those are numbered and told once. */
static size_t number_of(struct list *list, const char *problem, struct pl_buf *out)
{
    for (size_t i = 0; i < list->reasons.count; i++) {
        if (!strcmp(list->reasons.items[i], problem))
            return i + 1;
    }
    out->failed |= pl_strings_add(&list->reasons, problem) != 0;
    return list->reasons.count;
}

static void pad(struct pl_buf *out, size_t start, size_t width)
{
    pl_buf_printf(out, " %*s", (int)(width - MIN(out->size - start, width)), "");
}

static void add_line(struct list *list, const struct list_entry *entry, const char *problem,
                     struct pl_buf *out)
{
    if (!list->shown || list->heading != entry->kind)
        pl_buf_printf(out, "%s%s\n", list->shown ? "\n" : "", kinds[entry->kind][1]);
    list->heading = entry->kind;
    size_t start = out->size;
    pl_buf_str(out, "  ");
    pl_escape_terminal(out, entry->name);
    pad(out, start, NAME_WIDTH);
    start = out->size;
    if (problem)
        pl_buf_printf(out, "no [%zu]", number_of(list, problem, out));
    else
        pl_buf_str(out, "yes");
    if (entry->description && *entry->description) {
        pad(out, start, VERDICT_WIDTH);
        pl_escape_terminal(out, entry->description);
    }
    if (entry->unit && *entry->unit) {
        pl_buf_str(out, " (");
        pl_escape_terminal(out, entry->unit);
        pl_buf_char(out, ')');
    }
    pl_buf_char(out, '\n');
}

int list_show(struct list *list, const struct list_entry *entry, const char *problem)
{
    struct pl_buf out = {0};

    if (list->json)
        add_json(list, entry, problem, &out);
    else
        add_line(list, entry, problem, &out);
    list->shown++;
    return print(list, &out, false);
}

int list_end(struct list *list)
{
    struct pl_buf out = {0};

    if (list->json)
        pl_buf_str(&out, list->shown ? "\n]\n" : "[]\n");
    for (size_t i = 0; i < list->reasons.count; i++) {
        pl_buf_printf(&out, "%s[%zu] ", i ? "" : "\nWhy not here\n", i + 1);
        pl_escape_terminal(&out, list->reasons.items[i]);
        pl_buf_char(&out, '\n');
    }
    return print(list, &out, true);
}
