/* SPDX-License-Identifier: GPL-2.0-only */
/* Takes the records out of the rings, and puts them in order of time. */
#include <stdlib.h>

#include "trace/rings.h"

/* In front of each record that is held. */
struct tag {
    uint64_t time;
    int32_t cpu;
    uint32_t size; /* with the record */
};

static void hold(struct pl_rings *rings, const struct perf_event_header *header, int cpu)
{
    /* A sample starts with id, address, task and time. Any other ends with time and id. */
    size_t least = sizeof(*header) + 4 * sizeof(uint64_t);
    struct tag tag = {0, cpu, (uint32_t)sizeof(tag) + header->size};

    if (header->size < least || header->size % 8)
        return;
    memcpy(&tag.time,
           (const char *)header +
               (header->type == PERF_RECORD_SAMPLE ? least - 8 : (size_t)header->size - 16),
           sizeof(tag.time));
    tag.time += (uint64_t)rings->clock_offset_ns;
    if (rings->held.capacity - rings->held.size < tag.size && !pl_buf_grow(&rings->held, tag.size))
        return;
    pl_buf_add(&rings->held, &tag, sizeof(tag));
    pl_buf_add(&rings->held, header, header->size);
}

void pl_rings_empty(struct pl_rings *rings, struct pl_cpu_tap *tap)
{
    pl_ring_begin(tap->ring);
    for (const struct perf_event_header *header; (header = pl_ring_next(tap->ring));) {
        hold(rings, header, tap->cpu);
        tap->was_heard = true;
    }
    tap->was_full = pl_ring_end(tap->ring);
    rings->was_full |= tap->was_full;
}

static int compare_tags(const void *a, const void *b)
{
    const struct tag *left = *(const struct tag *const *)a, *right = *(const struct tag *const *)b;

    if (left->time != right->time)
        return left->time < right->time ? -1 : 1;
    return (left > right) - (left < right);
}

/* They are sorted, not merged: an interrupt can put two records of one ring out of order too. */
bool pl_rings_drain(struct pl_rings *rings, uint64_t until, pl_rings_fn *take, void *context)
{
    const struct tag **due = NULL;
    size_t count = 0;
    bool whole = true, sorted = true;

    for (size_t c = 0; c < rings->cpu_count; c++)
        pl_rings_empty(rings, &rings->cpus[c]);
    struct pl_buf all = rings->held;
    rings->held = rings->spare;
    pl_buf_clear(&rings->held);
    for (size_t at = 0; at < all.size;) {
        const struct tag *tag = (const struct tag *)(all.data + at), **slot = NULL;

        if (tag->time > until)
            pl_buf_add(&rings->held, tag, tag->size);
        else if ((slot = PL_PUSH(due, count)))
            *slot = tag;
        whole &= slot || tag->time > until;
        sorted &= !slot || count < 2 || slot[-1]->time <= tag->time;
        at += tag->size;
    }
    if (!sorted)
        qsort(due, count, sizeof(*due), compare_tags);
    for (size_t i = 0; i < count; i++)
        take(context, (const struct perf_event_header *)(due[i] + 1), due[i]->cpu, due[i]->time);
    free(due);
    while (until >= rings->retired_ns && rings->retired_count)
        pl_map_remove_id(&rings->readings, rings->retired[--rings->retired_count]);
    whole &= !all.failed && !rings->held.failed;
    rings->held.failed = false;
    rings->spare = all;
    return whole;
}
