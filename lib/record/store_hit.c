/* SPDX-License-Identifier: GPL-2.0-only */
#include "record/store_hit.h"

#include "record/layout.h"

enum {
    MOST_IDS = 200000 /* past so many, lines are stored again */
};

void pl_hit_store_describe(struct pl_hit_store *store, struct pl_db *db, int64_t watch,
                           const struct pl_profile *profile)
{
    if (!pl_layout_has_profiles(db))
        pl_layout_add_profiles(db);
    pl_db_run(db, "INSERT INTO profiles VALUES (?, ?, ?, ?, ?, ?, ?)", "u00iiti", watch,
              profile->period, profile->frequency, profile->precise_asked, profile->precise,
              pl_skid_names[profile->skid], profile->stacks);
    if (store->add_task)
        return;
    store->add_task = pl_db_prepare(db, "INSERT INTO tasks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)");
    store->add_module = pl_db_prepare(db, "INSERT INTO modules VALUES (NULL, ?, ?, ?, ?)");
    store->add_frame = pl_db_prepare(db, "INSERT INTO frames VALUES (NULL, ?, ?, ?, ?)");
    store->add_sample = pl_db_prepare(db, "INSERT INTO samples VALUES (?, ?, ?, ?, ?, ?)");
    store->add_gap = pl_db_prepare(db, "INSERT INTO gaps VALUES (?, ?, ?, ?, ?, ?)");
}

void pl_hit_store_forget(struct pl_hit_store *store)
{
    pl_map_clear(&store->ids, NULL);
    pl_buf_free(&store->key);
}

/* The id of the line with these contents, or 0. The first number tells the tables apart. */
static int64_t recall(struct pl_hit_store *store, const uint64_t *numbers, size_t count,
                      const char *text, const char *more)
{
    struct pl_buf *key = &store->key;

    pl_buf_clear(key);
    pl_buf_add(key, numbers, count * sizeof(*numbers));
    pl_buf_add(key, text, strlen(text) + 1);
    pl_buf_str(key, more);
    return key->failed ? 0 : (intptr_t)pl_map_find(&store->ids, key->data, key->size);
}

/* Adds the line that `recall` did not find. Without memory it is only added again. */
static int64_t insert(struct pl_hit_store *store, struct pl_db *db, sqlite3_stmt *statement)
{
    pl_db_step(db, statement);
    intptr_t id = (intptr_t)sqlite3_last_insert_rowid(db->handle);
    if (!db->status && !store->key.failed)
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): the map holds only pointers */
        (void)pl_map_add(&store->ids, store->key.data, store->key.size, (void *)id);
    return id;
}

static int64_t task_id(struct pl_hit_store *store, struct pl_db *db, int64_t watch,
                       const struct pl_hit *hit)
{
    uint64_t offset = hit->unix_ns - hit->mono_ns;
    uint64_t numbers[] = {'t',   (uint64_t)watch, hit->key, (uint64_t)hit->pid, (uint64_t)hit->tid,
                          offset};
    int64_t id = recall(store, numbers, PL_COUNT(numbers), hit->process, hit->thread);

    if (id)
        return id;
    pl_db_bind(db, store->add_task, "uu--ttu", watch, hit->key, hit->pid, hit->tid, hit->process,
               hit->thread, offset);
    pl_db_bind_bytes(store->add_task, 8, hit->process);
    return insert(store, db, store->add_task);
}

static int64_t module_id(struct pl_hit_store *store, struct pl_db *db,
                         const struct pl_module *module)
{
    uint64_t numbers[] = {'m', module->kind};
    int64_t id = recall(store, numbers, PL_COUNT(numbers), module->path, module->build_id);

    if (id)
        return id;
    pl_db_bind(db, store->add_module, "tte", pl_module_kind_names[module->kind], module->path,
               module->build_id);
    pl_db_bind_bytes(store->add_module, 4, module->path);
    return insert(store, db, store->add_module);
}

/* Stacks form a tree, in which each frame points to its caller. */
static int64_t stack_id(struct pl_hit_store *store, struct pl_db *db, const struct pl_hit *hit)
{
    int64_t caller = 0, module = 0;

    for (size_t i = hit->depth; i-- > 0;) {
        const struct pl_frame *frame = &hit->frames[i];

        if (!module || frame->module != frame[1].module)
            module = module_id(store, db, frame->module);
        uint64_t numbers[] = {'f', (uint64_t)caller, (uint64_t)module, frame->offset};
        int64_t id =
            recall(store, numbers, PL_COUNT(numbers), frame->symbol ? frame->symbol : "", "");
        if (!id) {
            pl_db_bind(db, store->add_frame, "0uut", caller, module, frame->offset, frame->symbol);
            id = insert(store, db, store->add_frame);
        }
        caller = id;
    }
    return caller;
}

void pl_hit_store_add(struct pl_hit_store *store, struct pl_db *db, int64_t watch,
                      const struct pl_hit *hit)
{
    if (db->status)
        return;
    if (hit->kind != PL_HIT_SAMPLE) {
        pl_db_bind(db, store->add_gap, "utuu-0", watch,
                   hit->kind == PL_HIT_LOST ? "lost" : "throttled", hit->unix_ns, hit->mono_ns,
                   hit->cpu, hit->weight);
        pl_db_step(db, store->add_gap);
        return;
    }
    if (pl_map_count(&store->ids) > MOST_IDS)
        pl_hit_store_forget(store);
    int64_t task = task_id(store, db, watch, hit), frame = stack_id(store, db, hit);
    pl_db_bind(db, store->add_sample, "uuuu-i", task, hit->mono_ns, frame, hit->weight, hit->cpu,
               hit->exact);
    pl_db_step(db, store->add_sample);
}
