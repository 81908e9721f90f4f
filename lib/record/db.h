/* SPDX-License-Identifier: GPL-2.0-only */
/* SQLite with a failure that sticks, so that callers check once, at the end. */
#ifndef PL_RECORD_DB_H
#define PL_RECORD_DB_H

#include <sqlite3.h>

#include "base/buf.h"

struct pl_db {
    sqlite3 *handle;
    int status;    /* SQLITE_OK, or the first failure: after it nothing is done */
    int code;      /* the errno that stands for that */
    char why[256]; /* and its words */
};

/* `path` must be absolute. Close it whether or not it opens. */
void pl_db_open(struct pl_db *db, const char *path, bool writing);
void pl_db_close(struct pl_db *db);
/* Notes a failure, unless there is one. `why` may be NULL. */
void pl_db_fail(struct pl_db *db, int status, const char *why);
/* Rolls back and forgets the failure. */
void pl_db_recover(struct pl_db *db);

/* Statements without parameters. */
void pl_db_exec(struct pl_db *db, const char *sql);
sqlite3_stmt *pl_db_prepare(struct pl_db *db, const char *sql);
/* The same from text that may have found no memory, which it frees. */
sqlite3_stmt *pl_db_prepare_buf(struct pl_db *db, struct pl_buf *sql);
/*
 * Resets the statement and binds one argument for each letter of `types`:
 *   i int    u uint64_t    z size_t    d double, NULL if NaN    t text or NULL
 *   - int, NULL if negative    0 uint64_t, NULL if 0    e text, NULL if empty
 * Bytes of text that are not UTF-8 are stored as \xNN, which every reader can take.
 */
void pl_db_bind(struct pl_db *db, sqlite3_stmt *statement, const char *types, ...);
/* Binds a name as a blob where its text is not the name itself, and otherwise NULL. */
void pl_db_bind_bytes(sqlite3_stmt *statement, int at, const char *name);
/* True if there is a row. At the end it is reset. */
bool pl_db_step(struct pl_db *db, sqlite3_stmt *statement);
/* Prepares and binds. The caller finalizes it, and it may be NULL. */
sqlite3_stmt *pl_db_query(struct pl_db *db, const char *sql, const char *types, ...);
/* Runs it to the first row, if any, and gives that row's first integer or else 0. */
int64_t pl_db_run(struct pl_db *db, const char *sql, const char *types, ...);

/* Columns of a row. */
static inline uint64_t pl_db_uint(sqlite3_stmt *row, int column)
{
    return (uint64_t)sqlite3_column_int64(row, column);
}
/* -1 for NULL. */
int pl_db_id(sqlite3_stmt *row, int column);
/* NaN for all but a number. */
double pl_db_number(sqlite3_stmt *row, int column);
/* "" for NULL. */
const char *pl_db_text(sqlite3_stmt *row, int column);
/* NULL for NULL, and without memory, which is a failure. */
char *pl_db_copy(struct pl_db *db, sqlite3_stmt *row, int column);
/* The place of its text among `names`, which end with NULL. Another text is a failure. */
int pl_db_choose(struct pl_db *db, sqlite3_stmt *row, int column, const char *const *names);

#endif
