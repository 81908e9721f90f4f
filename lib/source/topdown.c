/* SPDX-License-Identifier: GPL-2.0-only */
#include "source/topdown.h"

#include <stdlib.h>

#include "base/buf.h"
#include "base/file.h"
#include "event/sysfs.h"

/* The kernel's made-up codes: event 0, with umask 4 or 0x80 to 0x8f. */
enum {
    SLOTS = 0x400,
    FIRST_SHARE = 0x8000,
    SHARE_BITS = 0x0f00
};

static bool has_slots(const char *pmu)
{
    char text[64];

    return pl_file_read(text, sizeof(text), PL_PMU_ROOT "/%s/events/slots", pl_sysfs(), pmu) > 0;
}

bool pl_topdown_needs_slots(const struct pl_event *event)
{
    /* Other makers have real events with these codes. */
    return event->attr.type == PERF_TYPE_RAW &&
           (event->attr.config & ~(uint64_t)SHARE_BITS) == FIRST_SHARE &&
           (has_slots("cpu") || has_slots("cpu_core"));
}

struct perf_event_attr pl_topdown_slots(const struct perf_event_attr *attr)
{
    struct perf_event_attr slots = *attr;

    slots.config = SLOTS;
    return slots;
}

bool pl_topdown_is_slots_of(const struct pl_event *leader, const struct pl_event *event)
{
    const struct perf_event_attr *a = &leader->attr, *b = &event->attr;

    return a->type == PERF_TYPE_RAW && a->config == SLOTS && leader->group == event->group &&
           a->exclude_user == b->exclude_user && a->exclude_kernel == b->exclude_kernel;
}

static int append_slots(struct pl_event_list *events, size_t share, struct pl_error *error)
{
    if (events->count >= PL_EVENT_MAX_LIST)
        return pl_fail(error, E2BIG,
                       "more than %d events, with the slots that \"%s\" needs; name fewer",
                       PL_EVENT_MAX_LIST, events->items[share].name);
    struct pl_event *slots = PL_PUSH(events->items, events->count);
    if (!slots)
        return pl_no_memory(error);
    const struct pl_event *event = &events->items[share];
    *slots = (struct pl_event){.name = strdup("slots"),
                               .attr = pl_topdown_slots(&event->attr),
                               .class = PL_EVENT_HARDWARE,
                               .group = event->group,
                               .scale = 1,
                               .cpus = event->cpus ? strdup(event->cpus) : NULL,
                               .on_core = true,
                               .spare = true,
                               .levels_given = event->levels_given,
                               .guest_given = event->guest_given};
    return slots->name && (slots->cpus || !event->cpus) ? 0 : pl_no_memory(error);
}

static bool has_leader(const struct pl_event_list *events, const struct pl_event *event)
{
    for (size_t i = 0; i < events->count; i++) {
        if (pl_topdown_is_slots_of(&events->items[i], event))
            return true;
    }
    return false;
}

int pl_topdown_add_slots(struct pl_event_list *events, struct pl_error *error)
{
    unsigned common = 0;
    int result = 0;

    for (size_t i = 0; !result && i < events->count; i++) {
        struct pl_event *event = &events->items[i];

        if (!pl_topdown_needs_slots(event))
            continue;
        if (!event->group)
            event->group = common ? common : (common = ++events->groups);
        if (!has_leader(events, event))
            result = append_slots(events, i, error);
    }
    return result;
}
