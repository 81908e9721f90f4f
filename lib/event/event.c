/* SPDX-License-Identifier: GPL-2.0-only */
/* Events and their lists. */
#include "event/event.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/buf.h"
#include "event/shelf.h"

struct perf_event_attr pl_event_default_attr(void)
{
    return (struct perf_event_attr){.size = sizeof(struct perf_event_attr), .exclude_guest = 1};
}

int pl_event_add(struct pl_event_parser *parser, struct pl_event **event, const char *name_format,
                 ...)
{
    struct pl_event_list *list = parser->list;
    va_list args;
    char *name;

    if (list->count >= PL_EVENT_MAX_LIST)
        return pl_fail(parser->error, E2BIG,
                       "more than %d events in one list, with each uncore box as one; name fewer, "
                       "or narrow the pattern",
                       PL_EVENT_MAX_LIST);
    va_start(args, name_format);
    int size = vasprintf(&name, name_format, args);
    va_end(args);
    if (size < 0)
        return pl_no_memory(parser->error);
    *event = PL_PUSH(list->items, list->count);
    if (!*event) {
        free(name);
        return pl_no_memory(parser->error);
    }
    (*event)->name = name;
    (*event)->scale = 1;
    (*event)->attr = pl_event_default_attr();
    return 0;
}

int pl_event_add_unavailable(struct pl_event_parser *parser, const char *name,
                             enum pl_event_class class, const char *reason)
{
    struct pl_event *event;
    int status = pl_event_add(parser, &event, "%s", name);

    if (status < 0)
        return status;
    event->attr.type = PL_EVENT_NO_TYPE;
    event->class = class;
    event->unavailable = strdup(reason);
    return event->unavailable ? 0 : pl_no_memory(parser->error);
}

void pl_event_classify(struct pl_event *event)
{
    uint64_t config = event->attr.config;

    switch (event->attr.type) {
    case PERF_TYPE_SOFTWARE:
        event->class = config == PERF_COUNT_SW_CPU_CLOCK || config == PERF_COUNT_SW_TASK_CLOCK
                           ? PL_EVENT_CLOCK
                           : PL_EVENT_SOFTWARE;
        event->kernel_only = config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
                             config == PERF_COUNT_SW_CPU_MIGRATIONS ||
                             config == PERF_COUNT_SW_CGROUP_SWITCHES;
        break;
    case PERF_TYPE_TRACEPOINT:
        event->class = PL_EVENT_SOFTWARE;
        event->kernel_only = true;
        break;
    case PERF_TYPE_BREAKPOINT:
        event->class = PL_EVENT_SOFTWARE;
        break;
    default:
        event->class = PL_EVENT_HARDWARE;
        event->on_core = event->attr.type < PERF_TYPE_MAX;
    }
}

static int name_clock_units(struct pl_event_list *list, size_t first, struct pl_error *error)
{
    for (size_t i = first; i < list->count; i++) {
        struct pl_event *event = &list->items[i];

        if (event->class != PL_EVENT_CLOCK)
            continue;
        free(event->unit);
        event->scale = 1;
        event->unit = strdup("ns");
        if (!event->unit)
            return pl_no_memory(error);
    }
    return 0;
}

int pl_event_parse(struct pl_event_list *list, const char *text, const struct pl_event_names *names,
                   struct pl_error *error)
{
    struct pl_event_parser parser = {.list = list, .error = error, .tracefs = -1};
    size_t count = list->count;
    unsigned groups = list->groups;

    if (names)
        parser.names = *names;
    int status = pl_syntax_parse(&parser, text);
    if (status == 0)
        status = name_clock_units(list, count, error);
    if (parser.tracefs >= 0)
        close(parser.tracefs);
    if (parser.shelf)
        pl_shelf_close(parser.shelf);
    free(parser.shelf);
    if (status < 0) {
        pl_event_list_cut(list, count);
        list->groups = groups;
    }
    return status;
}

void pl_event_join(struct pl_event_list *list, size_t first)
{
    const struct pl_event *head = &list->items[first];

    for (size_t i = first + 1; i < list->count; i++) {
        const struct pl_event *event = &list->items[i];

        if (event->class != head->class || event->scale != head->scale ||
            strcmp(event->unit ? event->unit : "", head->unit ? head->unit : ""))
            return;
    }
    for (size_t i = first + 1; i < list->count; i++)
        list->items[i].continues = true;
}

size_t pl_event_parts(const struct pl_event_list *list, size_t first)
{
    size_t end = first + 1;

    while (end < list->count && list->items[end].continues)
        end++;
    return end - first;
}

bool pl_event_same(const struct pl_event *a, const struct pl_event *b)
{
    struct perf_event_attr x = a->attr, y = b->attr;

    /* Without an encoding, the name is all that is known. */
    if (a->unavailable || b->unavailable)
        return a->unavailable && b->unavailable && strcmp(a->name, b->name) == 0;
    /* These decide when a counter runs, not what it counts. */
    x.pinned = y.pinned = x.exclusive = y.exclusive = 0;
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-exp42-c,cert-flp37-c): no padding
     */
    return memcmp(&x, &y, sizeof(x)) == 0 && a->scale == b->scale;
}

void pl_event_clear(struct pl_event *event)
{
    if (!event)
        return;
    free(event->name);
    free(event->part);
    free(event->unit);
    free(event->cpus);
    free(event->unavailable);
    *event = (struct pl_event){0};
}

void pl_event_list_cut(struct pl_event_list *list, size_t count)
{
    while (list->count > count)
        pl_event_clear(&list->items[--list->count]);
    if (count == 0) {
        free(list->items);
        list->items = NULL;
    }
}

void pl_event_list_clear(struct pl_event_list *list)
{
    if (!list)
        return;
    pl_event_list_cut(list, 0);
    list->groups = 0;
}
