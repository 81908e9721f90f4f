/* SPDX-License-Identifier: GPL-2.0-only */
#include "record/store.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/map.h"
#include "record/layout.h"
#include "record/store_hit.h"

/* So that the file is seldom far behind its log, for whoever copies it alone. */
#define CHECKPOINT_PERIOD PL_SECOND
enum {
    FAREWELL_MS = 200, /* for readers to finish */
    MOST_KNOWN = 20000
};

/* An identity's line in the file. A task gets another when it is renamed. */
struct known {
    int64_t id;
    int pid, tid;
    char name[];
};

struct lane {
    int64_t watch;
    size_t values;
    sqlite3_stmt *insert;
    struct pl_map known; /* by key */
};

struct pl_store {
    struct pl_db db;
    int64_t run, interval;
    struct lane *lane; /* of that interval */
    bool peek;
    uint64_t checkpoint_ns;
    sqlite3_stmt *add_interval, *add_peek, *find_identity, *add_identity, *add_mark, *add_alert;
    struct pl_hit_store hits;
    size_t lane_count;
    struct lane lanes[];
};

int pl_store_check(const char *path, const char *name, struct pl_error *error)
{
    struct pl_db db;

    pl_db_open(&db, path, true);
    /* Closing would move a log into its file, which may be another program's. */
    if (db.handle)
        sqlite3_db_config(db.handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    int result = pl_layout_check(&db, name, error);
    pl_db_close(&db);
    return result < 0 ? result : 0;
}

static bool empty_log(struct pl_db *db)
{
    int logged = 0, moved = -1;

    return !sqlite3_wal_checkpoint_v2(db->handle, NULL, SQLITE_CHECKPOINT_PASSIVE, &logged,
                                      &moved) &&
           moved == logged;
}

static bool close_db(struct pl_db *db)
{
    sqlite3_busy_timeout(db->handle, FAREWELL_MS);
    bool whole =
        !sqlite3_wal_checkpoint_v2(db->handle, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    /* Without a log it can be read where nothing can be written. */
    if (whole)
        pl_db_exec(db, "PRAGMA journal_mode = DELETE");
    else
        whole = empty_log(db);
    pl_db_close(db);
    return whole;
}

int pl_store_settle(const char *path, const char *name, struct pl_error *error)
{
    struct pl_db db;

    pl_db_open(&db, path, true);
    if (!db.status && close_db(&db))
        return 0;
    pl_db_close(&db);
    return pl_fail(error, EBUSY,
                   "%.500s cannot be rotated: it is being read, or its disk is full, and its last "
                   "rows are still in its log",
                   name);
}

static sqlite3_stmt *prepare_insert(struct pl_db *db, int64_t number, size_t values)
{
    struct pl_buf sql = {0};

    pl_buf_printf(&sql, "INSERT INTO rows_%" PRId64 " (" PL_ROW_COLUMNS, number);
    for (size_t i = 0; i < values; i++)
        pl_buf_printf(&sql, ", v%zu", i);
    pl_buf_str(&sql, ") VALUES (?");
    for (size_t i = 1; i < PL_AT_VALUES + values; i++)
        pl_buf_str(&sql, ", ?");
    pl_buf_char(&sql, ')');
    return pl_db_prepare_buf(db, &sql);
}

/* Through SQLite, since whoever is reading the file must not find it cut short. */
static void empty(struct pl_db *db)
{
    sqlite3_db_config(db->handle, SQLITE_DBCONFIG_RESET_DATABASE, 1, NULL);
    pl_db_exec(db, "VACUUM");
    sqlite3_db_config(db->handle, SQLITE_DBCONFIG_RESET_DATABASE, 0, NULL);
}

static void describe(struct pl_store *store, const struct pl_store_config *config, bool is_empty)
{
    struct pl_db *db = &store->db;

    if (!is_empty && !config->append)
        empty(db);
    /* With a log, readers hold up no write. Only a checkpoint waits for the disk. */
    pl_db_exec(db, "PRAGMA synchronous = NORMAL; PRAGMA journal_mode = WAL; "
                   "PRAGMA journal_size_limit = 4000000; BEGIN IMMEDIATE");
    if (is_empty || !config->append)
        pl_layout_create(db);
    store->run = pl_store_add_run(db, config->run);
    for (size_t i = 0; i < config->track_count; i++) {
        struct lane *lane = &store->lanes[i];
        int64_t number = 0;

        lane->watch = pl_store_add_watch(db, store->run, config->tracks[i], &number);
        lane->values = config->tracks[i]->schema.count;
        lane->insert = prepare_insert(db, number, lane->values);
        if (config->tracks[i]->profile.is_profile)
            pl_hit_store_describe(&store->hits, db, lane->watch, &config->tracks[i]->profile);
    }
    pl_db_exec(db, "COMMIT");
}

static void prepare(struct pl_store *store)
{
    struct pl_db *db = &store->db;

    store->add_interval =
        pl_db_prepare(db, "INSERT INTO intervals VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
    store->add_peek = pl_db_prepare(db, "INSERT INTO peeks VALUES (?, ?, ?, ?, ?, ?)");
    store->find_identity =
        pl_db_prepare(db, "SELECT id FROM identities WHERE (watch, key, pid, tid, cpu, name, "
                          "name_bytes) IS (?, ?, ?, ?, ?, ?, ?)");
    store->add_identity =
        pl_db_prepare(db, "INSERT INTO identities VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?8, ?7)");
    store->add_mark = pl_db_prepare(db, "INSERT INTO marks VALUES (NULL, ?, ?, ?, ?)");
    store->add_alert =
        pl_db_prepare(db, "INSERT INTO alerts VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, "
                          "?, ?, ?, ?, ?, ?20, ?19)");
}

int pl_store_open(const struct pl_store_config *config, struct pl_store **out,
                  struct pl_error *error)
{
    struct pl_store *store = calloc(1, sizeof(*store) + config->track_count * sizeof(struct lane));

    if (!store)
        return pl_no_memory(error);
    store->lane_count = config->track_count;
    pl_db_open(&store->db, config->path, true);
    int result = pl_layout_check(&store->db, config->name, error);
    if (result >= 0) {
        describe(store, config, !result);
        prepare(store);
    }
    if (result >= 0 && store->db.status)
        result = pl_fail(error, store->db.code, "%.500s cannot be written: %s", config->name,
                         store->db.why);
    if (result >= 0) {
        *out = store;
        return 0;
    }
    pl_db_close(&store->db);
    free(store);
    return result;
}

static void forget(struct pl_store *store)
{
    for (size_t i = 0; i < store->lane_count; i++)
        pl_map_clear(&store->lanes[i].known, free);
    pl_hit_store_forget(&store->hits);
}

bool pl_store_empty_log(struct pl_store *store)
{
    return empty_log(&store->db);
}

bool pl_store_close(struct pl_store *store, bool complete)
{
    if (!store)
        return true;
    if (complete)
        pl_db_run(&store->db, "UPDATE runs SET complete = 1 WHERE id = ?", "u", store->run);
    pl_db_recover(&store->db);
    bool whole = close_db(&store->db);
    forget(store);
    free(store);
    return whole;
}

void pl_store_begin(struct pl_store *store)
{
    pl_db_exec(&store->db, "BEGIN IMMEDIATE");
}

void pl_store_interval(struct pl_store *store, const struct pl_stored_interval *interval)
{
    store->lane = &store->lanes[interval->track];
    store->peek = interval->peek;
    pl_db_bind(&store->db, store->add_interval, "uuuuuuuii", store->lane->watch,
               interval->end_ns + interval->unix_offset_ns, interval->end_ns,
               interval->end_ns - interval->start_ns, interval->first_slot,
               interval->last_slot - interval->first_slot + 1, interval->repeats, interval->flags,
               interval->peek);
    pl_db_step(&store->db, store->add_interval);
    store->interval = sqlite3_last_insert_rowid(store->db.handle);
}

static int64_t look_up(struct pl_store *store, const struct pl_identity *who)
{
    struct pl_db *db = &store->db;

    pl_db_bind(db, store->find_identity, "uu---t", store->lane->watch, who->key, who->pid, who->tid,
               who->cpu, who->name);
    pl_db_bind_bytes(store->find_identity, 7, who->name);
    if (pl_db_step(db, store->find_identity)) {
        int64_t id = sqlite3_column_int64(store->find_identity, 0);

        sqlite3_reset(store->find_identity);
        return id;
    }
    pl_db_bind(db, store->add_identity, "uu---tu", store->lane->watch, who->key, who->pid, who->tid,
               who->cpu, who->name, who->made_boot_ns);
    pl_db_bind_bytes(store->add_identity, 8, who->name);
    pl_db_step(db, store->add_identity);
    return sqlite3_last_insert_rowid(db->handle);
}

static int64_t identify(struct pl_store *store, const struct pl_identity *who, bool last)
{
    struct pl_map *map = &store->lane->known;
    struct known *known = pl_map_find_id(map, who->key);
    bool same = known && known->pid == who->pid && known->tid == who->tid &&
                !strcmp(known->name, who->name);
    int64_t id = same ? known->id : look_up(store, who);

    if (known && (last || !same)) {
        pl_map_remove_id(map, who->key);
        free(known);
    }
    if (same || last)
        return id;
    if (pl_map_count(map) >= MOST_KNOWN)
        pl_map_clear(map, free);
    /* Without memory it is only looked up again. */
    size_t size = strlen(who->name) + 1;
    if (!(known = malloc(sizeof(*known) + size)))
        return id;
    *known = (struct known){id, who->pid, who->tid};
    memcpy(known->name, who->name, size);
    if (pl_map_add_id(map, who->key, known))
        free(known);
    return id;
}

void pl_store_row(struct pl_store *store, const struct pl_stored_row *row)
{
    sqlite3_stmt *insert = store->peek ? store->add_peek : store->lane->insert;

    if (store->db.status)
        return;
    sqlite3_bind_int64(insert, 1 + PL_AT_INTERVAL, store->interval);
    sqlite3_bind_int64(insert, 1 + PL_AT_IDENTITY, identify(store, row->who, row->flags & PL_GONE));
    sqlite3_bind_int64(insert, 1 + PL_AT_FLAGS, row->flags);
    sqlite3_bind_double(insert, 1 + PL_AT_COVERAGE, row->coverage);
    sqlite3_bind_int64(insert, 1 + PL_AT_ENABLED, (int64_t)row->enabled_ns);
    sqlite3_bind_text(insert, 1 + PL_AT_RAW, row->raw, -1, SQLITE_STATIC);
    for (size_t i = 0; !store->peek && i < store->lane->values; i++)
        sqlite3_bind_double(insert, 1 + PL_AT_VALUES + (int)i, row->values ? row->values[i] : NAN);
    pl_db_step(&store->db, insert);
}

void pl_store_hit(struct pl_store *store, size_t track, const struct pl_hit *hit)
{
    pl_hit_store_add(&store->hits, &store->db, store->lanes[track].watch, hit);
}

void pl_store_mark(struct pl_store *store, const struct pl_mark *mark)
{
    pl_db_bind(&store->db, store->add_mark, "uuut", store->run, mark->unix_ns, mark->mono_ns,
               mark->name);
    pl_db_step(&store->db, store->add_mark);
}

void pl_store_notice(struct pl_store *store, size_t track, const struct pl_notice *notice)
{
    const struct pl_identity *who = notice->who;
    enum pl_limit_kind kind = notice->is_budget ? PL_LIMIT_BUDGET
                              : notice->above   ? PL_LIMIT_ABOVE
                                                : PL_LIMIT_BELOW;

    pl_db_bind(&store->db, store->add_alert, "utttuu---etddtittut", store->lanes[track].watch,
               notice->alert, notice->firing ? "firing" : "cleared",
               notice->failure ? "failure" : "warning", notice->unix_ns, notice->mono_ns, who->pid,
               who->tid, who->cpu, who->name, notice->metric, notice->value, notice->limit,
               isnan(notice->limit) || notice->message ? NULL : pl_limit_names[kind],
               notice->is_rate, notice->reason, notice->message, who->key,
               pl_per_names[notice->schema->per]);
    if (!store->db.status)
        pl_db_bind_bytes(store->add_alert, 20, who->name);
    pl_db_step(&store->db, store->add_alert);
}

int pl_store_commit(struct pl_store *store, struct pl_error *error)
{
    struct pl_db *db = &store->db;

    pl_db_exec(db, "COMMIT");
    int result = db->status ? pl_fail(error, db->code, "%s", db->why) : 0;
    if (result) {
        pl_db_recover(db);
        forget(store); /* some of those lines are gone */
    }
    /* After a failure too: a log that has been moved into the file can be written over. */
    if (result || pl_now() >= store->checkpoint_ns) {
        sqlite3_wal_checkpoint(db->handle, NULL);
        store->checkpoint_ns = pl_now() + CHECKPOINT_PERIOD;
    }
    return result;
}

uint64_t pl_store_bytes(struct pl_store *store)
{
    int64_t bytes = pl_db_run(&store->db, "PRAGMA page_count", "") *
                    pl_db_run(&store->db, "PRAGMA page_size", "");

    pl_db_recover(&store->db);
    return (uint64_t)bytes;
}
