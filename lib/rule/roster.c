/* SPDX-License-Identifier: GPL-2.0-only */
#include "rule/roster.h"

#include <stdlib.h>

struct entry {
    struct pl_identity *who;
};

static void free_entry(void *value)
{
    struct entry *entry = value;

    pl_identity_drop(entry->who);
    free(entry);
}

void pl_roster_learn(struct pl_map *roster, const struct pl_batch *batch)
{
    struct entry *entry;

    for (size_t i = 0; i < batch->count; i++) {
        const struct pl_row *row = pl_batch_at(batch, i);
        uint64_t key = row->who->key;

        entry = pl_map_find_id(roster, key);
        if (!entry && key != PL_KEY_UNATTRIBUTED && (entry = calloc(1, sizeof(*entry))) &&
            pl_map_add_id(roster, key, entry)) {
            free(entry);
            continue;
        }
        if (entry && (row->flags & PL_GONE)) {
            pl_map_remove_id(roster, key);
            free_entry(entry);
        } else if (entry) {
            pl_identity_assign(&entry->who, row->who);
        }
    }
}

void pl_roster_fill(struct pl_map *roster, struct pl_batch *batch)
{
    struct entry *entry;

    pl_roster_learn(roster, batch);
    PL_MAP_EACH(entry, roster)
        pl_batch_row(batch, entry->who);
}

void pl_roster_clear(struct pl_map *roster)
{
    pl_map_clear(roster, free_entry);
}
