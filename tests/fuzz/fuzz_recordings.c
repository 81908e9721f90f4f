/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A sound recording with some cells changed, since changed bytes would mostly test SQLite. Each
 * line of the input is one change: two letters pick a column and one a row, and the rest is the
 * value.
 */
#include <limits.h>
#include <sqlite3.h>

#include "harness.h"
#include "record/tape.h"
#include "rule/metric.h"

#ifndef FIXTURES
#define FIXTURES "tests/fixtures"
#endif

enum {
    MOST_CHANGES = 8,
    MOST_ENTRIES = 200
};

static sqlite3 *db;
static sqlite3_stmt **updates;
static size_t update_count;

static sqlite3_stmt *prepare(const char *sql)
{
    sqlite3_stmt *statement;

    CHECK(!sqlite3_prepare_v2(db, sql, -1, &statement, NULL));
    return statement;
}

static void copy_fixture(void)
{
    sqlite3 *fixture;

    CHECK(!sqlite3_open_v2("file:" FIXTURES "/format-1/run.db?immutable=1", &fixture,
                           SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, NULL));
    CHECK(!sqlite3_open(":memory:", &db));
    sqlite3_backup *backup = sqlite3_backup_init(db, "main", fixture, "main");
    CHECK(sqlite3_backup_step(backup, -1) == SQLITE_DONE && !sqlite3_backup_finish(backup));
    sqlite3_close(fixture);
}

void fuzz_set_up(void)
{
    copy_fixture();
    sqlite3_stmt *columns = prepare(
        "SELECT printf('UPDATE OR REPLACE %s SET \"%s\" = ?1 WHERE (%s) = (SELECT %s FROM %s LIMIT "
        "1 "
        "OFFSET ?2 %% (SELECT max(count(*), 1) FROM %s))', t, c.name, key, key, t, t) "
        "FROM (SELECT name AS t, ifnull((SELECT group_concat(name) FROM pragma_table_info(s.name) "
        "WHERE pk), 'rowid') AS key FROM sqlite_master s WHERE type = 'table'), "
        "pragma_table_info(t) c ORDER BY t, cid");
    while (sqlite3_step(columns) == SQLITE_ROW) {
        CHECK(PL_PUSH(updates, update_count));
        updates[update_count - 1] = prepare((const char *)sqlite3_column_text(columns, 0));
    }
    CHECK(!sqlite3_finalize(columns) && update_count);
}

/* The column's affinity makes a number of text that looks like one. */
static void change(const unsigned char *line)
{
    sqlite3_stmt *update = updates[((line[0] & 31) * 26 + (line[1] & 31)) % update_count];

    sqlite3_bind_text(update, 1, line[3] ? (const char *)line + 3 : NULL, -1, SQLITE_STATIC);
    sqlite3_bind_int(update, 2, line[2] & 63);
    sqlite3_step(update);
    sqlite3_reset(update);
}

static const char *write_changed(char *text)
{
    const char *path = fuzz_path("run.db"), *line;
    sqlite3_int64 size;

    CHECK(!sqlite3_exec(db, "BEGIN", NULL, NULL, NULL));
    for (int i = 0; i < MOST_CHANGES && (line = strsep(&text, "\n")); i++) {
        if (strlen(line) >= 3)
            change((const unsigned char *)line);
    }
    unsigned char *bytes = sqlite3_serialize(db, "main", &size, 0);
    CHECK(!sqlite3_exec(db, "ROLLBACK", NULL, NULL, NULL));
    bytes[18] = bytes[19] = 1; /* no write-ahead log, whose files would be slow to make */
    FILE *file = fopen(path, "r+e");
    file = file ? file : fopen(path, "we");
    CHECK(file && fwrite(bytes, (size_t)size, 1, file) == 1 && !fclose(file));
    sqlite3_free(bytes);
    return path;
}

/* The stored columns and formulas say where to look in a row, and must stay inside it. */
static void look_at(const struct pl_schema *schema, const struct pl_batch *batch)
{
    static struct pl_view view;

    CHECK(schema->every_ns && batch->events == schema->readings);
    CHECK(batch->start_ns <= batch->end_ns && batch->first_slot <= batch->last_slot);
    for (size_t i = 0; i < batch->count; i++) {
        pl_view_init(&view, schema, batch, pl_batch_at(batch, i));
        pl_view_complete(&view);
        CHECK(view.coverage >= 0 && view.coverage <= 1);
    }
}

void fuzz_one(char *text, size_t size)
{
    const char *path = write_changed(text);
    struct pl_tape *tape;
    struct pl_entry entry;
    int more = 1;

    if (!SUCCEEDS(pl_recording_open(path, &tape, &fuzz_error))) {
        CHECK(size && strstr(fuzz_error.text, path));
        return;
    }
    for (int i = 0; i < MOST_ENTRIES; i++) {
        if (!SUCCEEDS(more = tape->ops->next(tape, &entry, &fuzz_error)) || !more)
            break;
        if (entry.kind == PL_ENTRY_BATCH)
            look_at(&entry.track->schema, entry.batch);
    }
    pl_tape_close(tape);
}
