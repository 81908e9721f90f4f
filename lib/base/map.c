/* SPDX-License-Identifier: GPL-2.0-only */
#include "base/map.h"

#include <errno.h>
#include <stdlib.h>

/* By default uthash exits when memory runs out, which would take a daemon down. */
#define HASH_NONFATAL_OOM 1
#define HASH_FUNCTION(key, size, value) ((value) = hash(key, size))
#include <uthash.h>
/* Each link of a chain is a cache miss for the sampler, which wakes up cold. */
#undef HASH_BKT_CAPACITY_THRESH
#define HASH_BKT_CAPACITY_THRESH 3U

struct pl_map_entry {
    UT_hash_handle hh;
    void *value;
    char key[];
};

static inline unsigned hash(const void *key, size_t size)
{
    uint64_t id;
    unsigned value;

    if (size != sizeof(id)) {
        HASH_JEN(key, size, value); /* NOLINT: uthash's expansion */
        return value;
    }
    /* Most keys are pids, which this spreads more evenly than chance would. */
    memcpy(&id, key, sizeof(id));
    return (unsigned)((id ^ id >> 32) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

static inline struct pl_map_entry *find(const struct pl_map *map, const void *key, size_t size)
{
    struct pl_map_entry *entry;

    HASH_FIND(hh, map->head, key, size, entry); /* NOLINT: uthash's expansion */
    return entry;
}

int pl_map_add(struct pl_map *map, const void *key, size_t size, void *value)
{
    struct pl_map_entry *entry = calloc(1, sizeof(*entry) + size);

    if (!entry)
        return -ENOMEM;
    entry->value = value;
    memcpy(entry->key, key, size);
    /* One long chain doubles the table, and as keys come and go there is one at any size. */
    if (map->head)
        map->head->hh.tbl->noexpand = HASH_COUNT(map->head) < map->head->hh.tbl->num_buckets / 4;
    HASH_ADD_KEYPTR(hh, map->head, entry->key, size, entry); /* NOLINT: uthash's expansion */
    if (entry->hh.tbl)
        return 0;
    free(entry);
    return -ENOMEM;
}

void *pl_map_find(const struct pl_map *map, const void *key, size_t size)
{
    struct pl_map_entry *entry = find(map, key, size);

    return entry ? entry->value : NULL;
}

void *pl_map_find_id(const struct pl_map *map, uint64_t id)
{
    struct pl_map_entry *entry = find(map, &id, sizeof(id));

    return entry ? entry->value : NULL;
}

void pl_map_remove(struct pl_map *map, const void *key, size_t size)
{
    struct pl_map_entry *entry = find(map, key, size);

    if (!entry)
        return;
    HASH_DEL(map->head, entry);
    free(entry);
}

size_t pl_map_count(const struct pl_map *map)
{
    return HASH_COUNT(map->head);
}

void pl_map_clear(struct pl_map *map, void (*release)(void *value))
{
    struct pl_map_entry *entry = map->head;

    HASH_CLEAR(hh, map->head);
    while (entry) {
        struct pl_map_entry *next = entry->hh.next;

        if (release)
            release(entry->value);
        free(entry);
        entry = next;
    }
}

void *pl_map_step(struct pl_map *cursor)
{
    struct pl_map_entry *entry = cursor->head;

    if (!entry)
        return NULL;
    cursor->head = entry->hh.next;
    return entry->value;
}
