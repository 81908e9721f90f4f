/* SPDX-License-Identifier: GPL-2.0-only */
/* A hash map from bytes to pointers that keeps the order of insertion. Zeroed is empty. */
#ifndef PL_BASE_MAP_H
#define PL_BASE_MAP_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct pl_map {
    struct pl_map_entry *head;
};

/* The key must be new and the value not NULL. Returns 0 or -ENOMEM. */
int pl_map_add(struct pl_map *map, const void *key, size_t size, void *value);
void *pl_map_find(const struct pl_map *map, const void *key, size_t size);
void *pl_map_find_id(const struct pl_map *map, uint64_t id);
void pl_map_remove(struct pl_map *map, const void *key, size_t size);
size_t pl_map_count(const struct pl_map *map);
/* `release` may be NULL. */
void pl_map_clear(struct pl_map *map, void (*release)(void *value));
/* The value at the cursor, which moves on; NULL at the end. */
void *pl_map_step(struct pl_map *cursor);

/* The body may remove the current entry, and no other. */
#define PL_MAP_EACH(value, map)                                                                    \
    for (struct pl_map value##_cursor = *(map); ((value) = pl_map_step(&value##_cursor));)

static inline int pl_map_add_id(struct pl_map *map, uint64_t id, void *value)
{
    return pl_map_add(map, &id, sizeof(id), value);
}

static inline void pl_map_remove_id(struct pl_map *map, uint64_t id)
{
    pl_map_remove(map, &id, sizeof(id));
}

static inline int pl_map_add_text(struct pl_map *map, const char *text, void *value)
{
    return pl_map_add(map, text, strlen(text), value);
}

static inline void *pl_map_find_text(const struct pl_map *map, const char *text)
{
    return pl_map_find(map, text, strlen(text));
}

#endif
