/* SPDX-License-Identifier: GPL-2.0-only */
#include "output/spool.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "output/rows.h"

enum {
    PARCEL_BYTES = 64 << 10
};
/* Longer than it takes to notice a silent peer, and than carbon usually keeps a point in memory. */
#define MEMORY (120 * PL_SECOND)
/* What was sent this shortly before a break counts as not sent. */
#define DOUBT (2 * PL_SECOND)

struct pl_parcel {
    struct pl_parcel *next;
    uint64_t sent_ns; /* when it was first sent whole, or 0 */
    size_t size;
    char text[];
};

static uint64_t count_lines(const char *text, size_t size)
{
    uint64_t lines = 0;

    for (size_t i = 0; i < size; i++)
        lines += text[i] == '\n';
    return lines;
}

/* Drops the parcel after `before`, or the oldest if that is NULL. */
static void drop(struct pl_spool *spool, struct pl_parcel *before)
{
    struct pl_parcel **link = before ? &before->next : &spool->oldest, *parcel = *link;

    *link = parcel->next;
    if (spool->newest == parcel)
        spool->newest = before;
    if (spool->current == parcel)
        spool->current = parcel->next;
    spool->size -= sizeof(*parcel) + parcel->size;
    spool->dropped += parcel->sent_ns ? 0 : count_lines(parcel->text, parcel->size);
    free(parcel);
}

static void add_parcel(struct pl_spool *spool, const char *text, size_t size)
{
    struct pl_parcel *parcel = calloc(1, sizeof(*parcel) + size);

    if (!parcel) {
        spool->dropped += count_lines(text, size);
        return;
    }
    parcel->size = size;
    memcpy(parcel->text, text, size);
    *(spool->newest ? &spool->newest->next : &spool->oldest) = parcel;
    spool->newest = parcel;
    spool->current = spool->current ? spool->current : parcel;
    spool->size += sizeof(*parcel) + size;
}

void pl_spool_add(struct pl_spool *spool, const char *text, size_t size)
{
    for (size_t at = 0, part; at < size; at += part) {
        part = pl_rows_within(text + at, size - at, PARCEL_BYTES, false);
        part = part ? part : pl_rows_first(text + at, size - at, false);
        add_parcel(spool, text + at, part);
    }
    /* One that is half sent stays, or a line would be cut. */
    while (spool->size > PL_SPOOL_BYTES && spool->oldest && spool->oldest->next)
        drop(spool, spool->offset && spool->current == spool->oldest ? spool->oldest : NULL);
}

const char *pl_spool_peek(const struct pl_spool *spool, size_t *size)
{
    if (!spool->current)
        return NULL;
    *size = spool->current->size - spool->offset;
    return spool->current->text + spool->offset;
}

void pl_spool_advance(struct pl_spool *spool, size_t size, uint64_t now)
{
    struct pl_parcel *parcel = spool->current;

    spool->offset += size;
    if (spool->offset < parcel->size)
        return;
    parcel->sent_ns = parcel->sent_ns ? parcel->sent_ns : now;
    spool->current = parcel->next;
    spool->offset = 0;
    /* Not while catching up: this connection may prove as short as the last. */
    while (!spool->current && spool->oldest && spool->oldest->sent_ns + MEMORY < now)
        drop(spool, NULL);
}

void pl_spool_rewind(struct pl_spool *spool, uint64_t now)
{
    for (struct pl_parcel *parcel = spool->oldest; parcel; parcel = parcel->next)
        parcel->sent_ns = parcel->sent_ns + DOUBT < now ? parcel->sent_ns : 0;
    spool->current = spool->oldest;
    spool->offset = 0;
}

void pl_spool_clear(struct pl_spool *spool)
{
    while (spool->oldest)
        drop(spool, NULL);
    spool->offset = 0;
}
