/* SPDX-License-Identifier: GPL-2.0-only */
/* Stores the samples of profiles. Each task, module and frame is stored once, and then named by id.
 */
#ifndef PL_RECORD_STORE_HIT_H
#define PL_RECORD_STORE_HIT_H

#include "base/map.h"
#include "record/db.h"
#include "record/hit.h"

/* Zeroed is ready. Its statements end with the database. */
struct pl_hit_store {
    sqlite3_stmt *add_task, *add_module, *add_frame, *add_sample, *add_gap;
    struct pl_map ids; /* from what a line holds to its id */
    struct pl_buf key;
};

/* Makes the tables too, if the file has had no profile. */
void pl_hit_store_describe(struct pl_hit_store *store, struct pl_db *db, int64_t watch,
                           const struct pl_profile *profile);
void pl_hit_store_add(struct pl_hit_store *store, struct pl_db *db, int64_t watch,
                      const struct pl_hit *hit);
/* After a rollback, and at the end. */
void pl_hit_store_forget(struct pl_hit_store *store);

#endif
