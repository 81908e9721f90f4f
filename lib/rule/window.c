/* SPDX-License-Identifier: GPL-2.0-only */
#include "rule/window.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/extreme.h"

struct entry {
    uint64_t slot;
    struct pl_reading readings[];
};

static size_t entry_size(const struct pl_window *window)
{
    return sizeof(struct entry) + window->events * sizeof(struct pl_reading);
}

static struct entry *entry_at(const struct pl_window *window, size_t i)
{
    return (struct entry *)(window->entries +
                            ((window->first + i) & (window->capacity - 1)) * entry_size(window));
}

int pl_window_init(struct pl_window *window, size_t events)
{
    *window = (struct pl_window){.events = events, .sum = calloc(1, pl_row_size(events))};
    return window->sum ? 0 : -ENOMEM;
}

void pl_window_note(struct pl_window *window, const struct pl_reading *readings)
{
    for (size_t i = 0; i < window->events; i++) {
        struct pl_reading *sum = &window->sum->readings[i];

        if (!pl_reading_is_os(&readings[i]) || pl_reading_is_extreme(&readings[i]))
            continue;
        uint64_t count = readings[i].enabled & PL_OS_LEVEL ? readings[i].count : sum->count;
        *sum = pl_reading_of(count, readings[i].enabled, readings[i].running);
    }
}

int pl_window_add(struct pl_window *window, uint64_t slot, const struct pl_reading *readings)
{
    size_t size = entry_size(window);

    if (window->count == window->capacity) {
        size_t capacity = window->capacity ? window->capacity * 2 : 1;
        char *entries = reallocarray(window->entries, capacity, size);

        if (!entries)
            return -ENOMEM;
        /* What had wrapped around follows on in the new half. */
        memcpy(entries + window->capacity * size, entries, window->first * size);
        window->entries = entries;
        window->capacity = capacity;
    }
    struct entry *entry = entry_at(window, window->count++);
    entry->slot = slot;
    memcpy(entry->readings, readings, window->events * sizeof(*readings));
    pl_readings_add(window->sum->readings, readings, window->events);
    pl_window_note(window, readings);
    window->sum->flags |= PL_RAN;
    return 0;
}

/* As the oldest entry leaves, the others give the extreme. */
static void replace_extreme(struct pl_window *window, size_t reading)
{
    struct pl_reading *sum = &window->sum->readings[reading], rest = {0};

    if (entry_at(window, 0)->readings[reading].count != sum->count)
        return;
    for (size_t i = 1; i < window->count && !(rest.enabled && rest.count == sum->count); i++)
        pl_readings_add(&rest, &entry_at(window, i)->readings[reading], 1);
    *sum = rest;
}

void pl_window_slide(struct pl_window *window, uint64_t first_slot)
{
    while (window->count && entry_at(window, 0)->slot < first_slot) {
        const struct pl_reading *old = entry_at(window, 0)->readings;

        for (size_t i = 0; i < window->events; i++) {
            if (pl_reading_is_extreme(&old[i])) {
                replace_extreme(window, i);
                continue;
            }
            if (pl_reading_is_os(&old[i])) {
                window->sum->readings[i].count -= old[i].enabled & PL_OS_LEVEL ? 0 : old[i].count;
                continue;
            }
            pl_reading_subtract(&window->sum->readings[i], &old[i]);
        }
        window->first = (window->first + 1) & (window->capacity - 1);
        window->count--;
    }
    if (!window->count)
        window->sum->flags &= ~(unsigned)PL_RAN;
}

void pl_window_clear(struct pl_window *window)
{
    free(window->entries);
    free(window->sum);
    *window = (struct pl_window){0};
}
