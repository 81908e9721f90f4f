/* SPDX-License-Identifier: GPL-2.0-only */
#include "record/layout.h"

#include <inttypes.h>

#include "base/escape.h"
#include "base/notice.h"
#include "rule/expr.h"

enum {
    APPLICATION_ID = 0x706d756c, /* "pmul" */
    FORMAT_VERSION = 1
};

_Static_assert(PL_LATE == 1 && PL_LOST == 2 && PL_PARTIAL == 4 && PL_EXIT == 8 && PL_RAN == 16 &&
                   PL_GONE == 32 && PL_SHORT == 64 && PL_BACKLOG == 128 && PL_PRESENT == 512 &&
                   PL_BARRED == 1024 && PL_STOPPED == 2048 && PL_OS_KNOWN == 1 &&
                   PL_OS_UNKNOWN == 2 && PL_OS_LEVEL == 4 && PL_OS_REPEAT == 8,
               "recordings hold these bits");

const char *const pl_column_kind_names[] = {"count", "clock",  "level",    "least",
                                            "most",  "metric", "function", NULL};

const char *const pl_step_names[] = {
    [PL_OP_NUMBER] = "number", [PL_OP_INPUT] = "input",   [PL_OP_DURATION] = "duration_ns",
    [PL_OP_CHOOSE] = "if",     [PL_OP_OR] = "|",          [PL_OP_XOR] = "^",
    [PL_OP_AND] = "&",         [PL_OP_LESS] = "<",        [PL_OP_MORE] = ">",
    [PL_OP_ADD] = "+",         [PL_OP_SUBTRACT] = "-",    [PL_OP_MULTIPLY] = "*",
    [PL_OP_DIVIDE] = "/",      [PL_OP_REMAINDER] = "%",   [PL_OP_MIN] = "min",
    [PL_OP_MAX] = "max",       [PL_OP_RATIO] = "d_ratio", NULL};

#define ROW_COLUMNS                                                                                \
    "interval INTEGER NOT NULL REFERENCES intervals, identity INTEGER NOT NULL REFERENCES "        \
    "identities, flags INTEGER, coverage NUMERIC, enabled_ns INTEGER, raw TEXT"

static const char *const tables[] = {
    "runs (id INTEGER PRIMARY KEY, pmulua TEXT, complete INTEGER)",
    "clocks (run INTEGER PRIMARY KEY REFERENCES runs, boot_id TEXT, realtime_ns INTEGER, mono_ns "
    "INTEGER, mono_raw_ns INTEGER, boot_ns INTEGER, tsc INTEGER)",
    "machine (run INTEGER PRIMARY KEY REFERENCES runs, host TEXT, kernel TEXT, architecture TEXT, "
    "cpu TEXT, cpus INTEGER, memory_bytes INTEGER)",
    "watches (id INTEGER PRIMARY KEY, run INTEGER REFERENCES runs, name TEXT, per TEXT, every_ns "
    "INTEGER, target TEXT, engine TEXT, cpus INTEGER, zeros INTEGER, rows_number INTEGER, "
    "view_name TEXT)",
    "columns (watch INTEGER REFERENCES watches, position INTEGER, name TEXT, kind TEXT, unit TEXT, "
    "scale REAL, countable INTEGER, first_counter INTEGER, counters INTEGER, problem TEXT, "
    "restless INTEGER, PRIMARY KEY (watch, position)) WITHOUT ROWID",
    "counters (watch INTEGER REFERENCES watches, position INTEGER, part TEXT, reading TEXT, type "
    "INTEGER, config INTEGER, config1 INTEGER, config2 INTEGER, left_out INTEGER, PRIMARY KEY "
    "(watch, position)) WITHOUT ROWID",
    "inputs (watch INTEGER REFERENCES watches, metric INTEGER, position INTEGER, event INTEGER, "
    "first_counter INTEGER, PRIMARY KEY (watch, metric, position)) WITHOUT ROWID",
    "steps (watch INTEGER REFERENCES watches, metric INTEGER, position INTEGER, operation TEXT, a "
    "INTEGER, b INTEGER, c INTEGER, number REAL, PRIMARY KEY (watch, metric, position)) WITHOUT "
    "ROWID",
    "limits (watch INTEGER REFERENCES watches, alert TEXT, metric TEXT, kind TEXT, value NUMERIC, "
    "is_rate INTEGER, window_ns INTEGER, sustained_ns INTEGER)",
    "identities (id INTEGER PRIMARY KEY, watch INTEGER REFERENCES watches, key INTEGER, pid "
    "INTEGER, tid INTEGER, cpu INTEGER, name TEXT, name_bytes BLOB, seen_boot_ns INTEGER)",
    "intervals (id INTEGER PRIMARY KEY, watch INTEGER REFERENCES watches, unix_ns INTEGER, mono_ns "
    "INTEGER, duration_ns INTEGER, slot INTEGER, slots INTEGER, repeats INTEGER, flags INTEGER, "
    "peek INTEGER)",
    "peeks (" ROW_COLUMNS ")",
    "marks (id INTEGER PRIMARY KEY, run INTEGER REFERENCES runs, unix_ns INTEGER, mono_ns INTEGER, "
    "name TEXT)",
    "alerts (id INTEGER PRIMARY KEY, watch INTEGER REFERENCES watches, alert TEXT, state TEXT, "
    "severity TEXT, unix_ns INTEGER, mono_ns INTEGER, pid INTEGER, tid INTEGER, cpu INTEGER, name "
    "TEXT, metric TEXT, value NUMERIC, threshold NUMERIC, kind TEXT, is_rate INTEGER, reason TEXT, "
    "message TEXT, key INTEGER, name_bytes BLOB, per TEXT)",
};

static void run_buf(struct pl_db *db, struct pl_buf *sql)
{
    sqlite3_stmt *statement = pl_db_prepare_buf(db, sql);

    pl_db_step(db, statement);
    sqlite3_finalize(statement);
}

static void add_flags(struct pl_buf *sql, const char *bits)
{
    pl_buf_printf(sql, "CASE (%s) & %d", bits, PL_PUBLIC_FLAGS);
    for (unsigned flags = 0; flags <= PL_PUBLIC_FLAGS; flags++) {
        pl_buf_printf(sql, " WHEN %u THEN '", flags);
        pl_flags_text(sql, flags);
        pl_buf_char(sql, '\'');
    }
    pl_buf_str(sql, " END AS flags");
}

void pl_layout_create(struct pl_db *db)
{
    struct pl_buf sql = {0};

    pl_buf_printf(&sql, "PRAGMA application_id = %d", APPLICATION_ID);
    run_buf(db, &sql);
    pl_buf_printf(&sql, "PRAGMA user_version = %d", FORMAT_VERSION);
    run_buf(db, &sql);
    for (size_t i = 0; i < PL_COUNT(tables); i++) {
        pl_buf_printf(&sql, "CREATE TABLE %s", tables[i]);
        run_buf(db, &sql);
    }
    pl_db_exec(db, "CREATE INDEX identities_by_key ON identities (watch, key)");
    pl_buf_str(&sql, "CREATE VIEW losses AS SELECT w.name AS watch, i.unix_ns / 1e9 AS time, "
                     "i.mono_ns, i.duration_ns, ");
    add_flags(&sql, "i.flags");
    pl_buf_printf(&sql,
                  " FROM intervals i JOIN watches w ON w.id = i.watch WHERE i.flags & %d "
                  "AND NOT i.peek",
                  PL_LATE | PL_LOST);
    run_buf(db, &sql);
}

bool pl_layout_has_profiles(struct pl_db *db)
{
    return pl_db_run(db, "SELECT 1 FROM sqlite_schema WHERE name = 'profiles'", "");
}

void pl_layout_add_profiles(struct pl_db *db)
{
    static const char *const statements[] = {
        "CREATE TABLE profiles (watch INTEGER PRIMARY KEY REFERENCES watches, period INTEGER, "
        "frequency INTEGER, precise_asked INTEGER, precise INTEGER, skid TEXT, stacks INTEGER)",
        "CREATE TABLE tasks (id INTEGER PRIMARY KEY, watch INTEGER REFERENCES watches, key "
        "INTEGER, pid INTEGER, tid INTEGER, process TEXT, thread TEXT, unix_offset_ns INTEGER, "
        "process_bytes BLOB)",
        "CREATE TABLE modules (id INTEGER PRIMARY KEY, kind TEXT, path TEXT, build_id TEXT, "
        "path_bytes BLOB)",
        "CREATE TABLE frames (id INTEGER PRIMARY KEY, caller INTEGER REFERENCES frames, module "
        "INTEGER REFERENCES modules, offset INTEGER, symbol TEXT)",
        "CREATE TABLE samples (task INTEGER REFERENCES tasks, mono_ns INTEGER, frame INTEGER "
        "REFERENCES frames, weight INTEGER, cpu INTEGER, exact INTEGER)",
        "CREATE TABLE gaps (watch INTEGER REFERENCES watches, kind TEXT, unix_ns INTEGER, mono_ns "
        "INTEGER, cpu INTEGER, records INTEGER)",
        "CREATE VIEW profile AS SELECT w.name AS watch, (s.mono_ns + t.unix_offset_ns) / 1e9 AS "
        "time, s.mono_ns, t.pid, t.tid, t.process, t.thread, s.cpu, s.weight, s.exact, m.path AS "
        "module, f.offset, f.symbol, s.frame FROM samples s CROSS JOIN tasks t ON t.id = s.task "
        "CROSS JOIN watches w ON w.id = t.watch CROSS JOIN frames f ON f.id = s.frame CROSS JOIN "
        "modules m ON m.id = f.module",
    };

    for (size_t i = 0; i < PL_COUNT(statements); i++)
        pl_db_exec(db, statements[i]);
}

/* Names of columns are the only text of users that cannot be bound. */
static void add_quoted(struct pl_db *db, struct pl_buf *sql, const char *name)
{
    struct pl_buf valid = {0};

    pl_escape_utf8(&valid, name);
    char *quoted = pl_buf_text(&valid) ? sqlite3_mprintf("\"%w\"", valid.data) : NULL;
    if (quoted)
        pl_buf_str(sql, quoted);
    else
        pl_db_fail(db, SQLITE_NOMEM, NULL);
    sqlite3_free(quoted);
    pl_buf_free(&valid);
}

void pl_layout_add_rows(struct pl_db *db, const struct pl_track *track, int64_t number,
                        const char *view)
{
    const struct pl_schema *schema = &track->schema;
    struct pl_field fields[PL_IDENTITY_FIELDS];
    struct pl_buf sql = {0};

    pl_buf_printf(&sql, "CREATE TABLE rows_%" PRId64 " (" ROW_COLUMNS, number);
    for (size_t i = 0; i < schema->count; i++)
        pl_buf_printf(&sql, ", v%zu NUMERIC", i);
    pl_buf_char(&sql, ')');
    run_buf(db, &sql);

    pl_buf_str(&sql, "CREATE VIEW ");
    add_quoted(db, &sql, view);
    pl_buf_str(&sql, " AS SELECT i.unix_ns / 1e9 AS time, i.mono_ns, i.duration_ns, r.coverage, ");
    add_flags(&sql, "r.flags | i.flags");
    for (size_t i = 0, count = pl_identity_fields(schema->per, NULL, fields); i < count; i++)
        pl_buf_printf(&sql, strcmp(fields[i].name, "cgroup") ? ", p.%s" : ", p.name AS %s",
                      fields[i].name);
    for (size_t i = 0; i < schema->count; i++) {
        pl_buf_printf(&sql, ", r.v%zu AS ", i);
        add_quoted(db, &sql, schema->columns[i].name);
    }
    /* CROSS keeps SQLite from reordering the join, and so the rows. */
    pl_buf_printf(&sql,
                  " FROM rows_%" PRId64 " r CROSS JOIN intervals i ON i.id = r.interval CROSS JOIN "
                  "identities p ON p.id = r.identity",
                  number);
    if (!pl_row_is_shown(&(struct pl_row){0}, schema->per, track->zeros))
        pl_buf_printf(&sql, " WHERE r.flags & %d", PL_RAN | PL_EXIT);
    run_buf(db, &sql);
}

int pl_layout_check(struct pl_db *db, const char *path, struct pl_error *error)
{
    int64_t id = pl_db_run(db, "PRAGMA application_id", "");
    int64_t version = pl_db_run(db, "PRAGMA user_version", "");

    if (!db->status && id == APPLICATION_ID && version > FORMAT_VERSION)
        return pl_fail(error, ENOTSUP,
                       "%.500s is a recording of format %" PRId64 ", and this pmulua knows formats "
                       "up to %d; use a newer pmulua",
                       path, version, FORMAT_VERSION);
    if (!db->status && id == APPLICATION_ID && version > 0)
        return 1;
    if (!pl_db_run(db, "SELECT count(*) FROM sqlite_schema", "") && !db->status && !id && !version)
        return 0;
    if (!db->status || db->status == SQLITE_NOTADB)
        return pl_fail(error, EMEDIUMTYPE, "%.500s is %s, not a recording of pmulua", path,
                       db->status ? "some other kind of file" : "another program's database");
    return pl_fail(error, db->code, "%.500s cannot be opened: %s", path, db->why);
}
