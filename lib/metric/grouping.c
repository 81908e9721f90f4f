/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A ratio is right only if its inputs were counted at the same times, so each metric's get a group.
 * An event is in one group at most, and a second takes a spare of it. Where the plan finds room for
 * both groups at once, the spare costs no counter.
 */
#include <sys/param.h>

#include "metric/binding.h"

enum {
    SURE_TO_FIT = 3, /* the fewest counters of any core PMU, less one for the NMI watchdog */
    KEPT_FREE = 16,  /* places in the list, for the leaders that top-down events are given later */
};

#define NOWHERE SIZE_MAX

/* Software events and the like are always counted, and so need no group. */
static bool competes(const struct pl_binding *binding, size_t first)
{
    return binding->events->items[first].on_core && !binding->events->items[first].unavailable;
}

/* Two spellings of one event are one input. */
static bool is_first_mention(const struct pl_bound *bound, size_t input)
{
    for (size_t i = 0; i < input; i++) {
        if (bound->needs[i].shown == bound->needs[input].shown)
            return false;
    }
    return true;
}

static size_t count_rivals(const struct pl_binding *binding, const struct pl_bound *bound)
{
    size_t count = 0;

    for (size_t i = 0; !bound->formula.ungrouped && i < bound->formula.events.count; i++)
        count += competes(binding, bound->needs[i].shown) && is_first_mention(bound, i);
    return count;
}

static size_t group_size(const struct pl_binding *binding, unsigned group)
{
    const struct pl_event_list *events = binding->events;
    size_t size = 0;

    for (size_t i = 0; i < events->count; i += pl_event_parts(events, i))
        size += events->items[i].group == group && competes(binding, i);
    return size;
}

/* The member of `group` that counts what `first` does. */
static size_t find_member(const struct pl_event_list *events, unsigned group, size_t first)
{
    for (size_t i = 0; i < events->count; i += pl_event_parts(events, i)) {
        if (events->items[i].group == group && pl_same_counters(events, i, events, first))
            return i;
    }
    return NOWHERE;
}

/* Reads the metric's inputs from `group`, if that has them all. */
static bool join(const struct pl_binding *binding, struct pl_bound *bound, unsigned group)
{
    size_t found[PL_EVENT_MAX_LIST], count = bound->formula.events.count;

    for (size_t i = 0; i < count; i++) {
        size_t shown = bound->needs[i].shown;

        found[i] = competes(binding, shown) ? find_member(binding->events, group, shown) : shown;
        if (found[i] == NOWHERE)
            return false;
    }
    for (size_t i = 0; i < count; i++)
        bound->needs[i].read = found[i];
    return true;
}

static bool has_room(const struct pl_binding *binding, const struct pl_bound *bound)
{
    const struct pl_event_list *events = binding->events;
    size_t spares = 0;

    for (size_t i = 0; i < bound->formula.events.count; i++) {
        size_t shown = bound->needs[i].shown;

        if (competes(binding, shown) && events->items[shown].group)
            spares += pl_event_parts(events, shown);
    }
    return !spares || (ptrdiff_t)spares + KEPT_FREE <= pl_room_in(events);
}

static int add_spare(struct pl_binding *binding, const char *text, unsigned group,
                     struct pl_error *error)
{
    struct pl_event_list *events = binding->events;
    size_t first = events->count;
    int result = pl_event_parse(events, text, binding->names, error);

    for (size_t i = first; i < events->count; i++) {
        events->items[i].spare = true;
        events->items[i].group = group;
    }
    return result;
}

static int make_group(struct pl_binding *binding, struct pl_bound *bound, struct pl_error *error)
{
    struct pl_event_list *events = binding->events;
    unsigned group = ++events->groups;
    int result = 0;

    for (size_t i = 0; !result && i < bound->formula.events.count; i++) {
        size_t shown = bound->needs[i].shown;

        if (!competes(binding, shown) || !is_first_mention(bound, i))
            continue;
        if (events->items[shown].group)
            result = add_spare(binding, bound->formula.events.items[i], group, error);
        else
            pl_set_group(events, shown, group);
    }
    if (!result)
        join(binding, bound, group);
    return result;
}

/* Puts a metric in a group of at most `most` events. A full list leaves it where it is. */
static int seat(struct pl_binding *binding, struct pl_bound *bound, size_t most,
                struct pl_error *error)
{
    for (unsigned group = 1; group <= binding->events->groups; group++) {
        if (group_size(binding, group) <= most && join(binding, bound, group))
            return 0;
    }
    return has_room(binding, bound) ? make_group(binding, bound, error) : 0;
}

/* The biggest go first, so that a metric whose inputs are among another's can use that one's. */
static int seat_all(struct pl_binding *binding, bool snugly, struct pl_error *error)
{
    size_t size = SIZE_MAX;
    int result = 0;

    while (!result && size > 1) {
        size_t next = 0;

        for (size_t i = 0; !result && i < binding->count; i++) {
            size_t rivals = count_rivals(binding, &binding->items[i]);

            if (rivals == size)
                result = seat(binding, &binding->items[i],
                              snugly ? MAX(size, SURE_TO_FIT) : SIZE_MAX, error);
            else if (rivals < size)
                next = MAX(next, rivals);
        }
        size = next;
    }
    return result;
}

static bool is_loose_uncore(const struct pl_event *event)
{
    return event->class == PL_EVENT_UNCORE && !event->group;
}

/* These get no spares: with one for each of 60 boxes, the list would be full at once. */
static void group_uncore(struct pl_event_list *events, const struct pl_bound *bound)
{
    size_t loose = 0;

    for (size_t i = 0; !bound->formula.ungrouped && i < bound->formula.events.count; i++)
        loose += is_loose_uncore(&events->items[bound->needs[i].shown]);
    if (loose < 2)
        return;
    events->groups++;
    for (size_t i = 0; i < bound->formula.events.count; i++) {
        if (is_loose_uncore(&events->items[bound->needs[i].shown]))
            pl_set_group(events, bound->needs[i].shown, events->groups);
    }
}

int pl_binding_group(struct pl_binding *binding, struct pl_error *error)
{
    int result = seat_all(binding, false, error);

    /*
     * A big group may turn out not to fit, and take apart the small metrics that rely on it. So
     * while the list has room they get groups of their own, which are free if the big one does fit.
     */
    if (!result)
        result = seat_all(binding, true, error);
    for (size_t i = 0; i < binding->count; i++)
        group_uncore(binding->events, &binding->items[i]);
    return result;
}
