/* SPDX-License-Identifier: GPL-2.0-only */
#include "record/db.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/escape.h"

enum {
    BUSY_MS = 2000
};

static int code_of(const struct pl_db *db, int status)
{
    int code = db->handle ? sqlite3_system_errno(db->handle) : 0;

    switch (status & 0xff) {
    case SQLITE_FULL:
        return ENOSPC;
    case SQLITE_NOMEM:
        return ENOMEM;
    case SQLITE_BUSY:
        return EBUSY;
    case SQLITE_READONLY:
        return EACCES;
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
        /* SQLite does not always keep the errno, and growing its index fails for one reason. */
        return status == SQLITE_IOERR_SHMSIZE ? ENOSPC : code ? code : EIO;
    default:
        return EBADMSG;
    }
}

void pl_db_fail(struct pl_db *db, int status, const char *why)
{
    if (db->status || !status)
        return;
    db->status = status;
    db->code = code_of(db, status);
    if (!why && db->code == EBUSY)
        why = "another program has locked it";
    if (!why)
        why = db->code == EBADMSG && db->handle ? sqlite3_errmsg(db->handle) : strerror(db->code);
    snprintf(db->why, sizeof(db->why), "%s", why);
}

/* Otherwise a file in WAL mode can be read only where its log can be made, even an empty one. */
static void open_frozen(struct pl_db *db, const char *path)
{
    struct pl_buf text = {0};

    pl_buf_printf(&text, "%s-wal", path);
    if (pl_buf_text(&text) && access(text.data, F_OK)) {
        pl_buf_clear(&text);
        pl_buf_str(&text, "file:");
        for (const char *at = path; *at; at++)
            pl_buf_printf(&text, *at == '/' ? "%c" : "%%%02x", (unsigned char)*at);
        pl_buf_str(&text, "?immutable=1");
        pl_db_close(db);
        pl_db_fail(db,
                   pl_buf_text(&text)
                       ? sqlite3_open_v2(text.data, &db->handle,
                                         SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, NULL)
                       : SQLITE_NOMEM,
                   NULL);
    }
    pl_buf_free(&text);
}

/* Whoever made the file must not get to run anything, or to keep us busy with a view. */
static void distrust(struct pl_db *db)
{
    if (db->status)
        return;
    sqlite3_extended_result_codes(db->handle, 1);
    sqlite3_busy_timeout(db->handle, BUSY_MS);
    sqlite3_db_config(db->handle, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(db->handle, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_db_config(db->handle, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    pl_db_exec(db, "PRAGMA user_version");
}

void pl_db_open(struct pl_db *db, const char *path, bool writing)
{
    int flags = SQLITE_OPEN_NOMUTEX |
                (writing ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOFOLLOW : SQLITE_OPEN_READONLY);

    *db = (struct pl_db){0};
    pl_db_fail(db, sqlite3_open_v2(path, &db->handle, flags, NULL), NULL);
    distrust(db);
    if (!writing && db->status && db->code != EBADMSG && db->code != EBUSY) {
        open_frozen(db, path);
        distrust(db);
    }
}

void pl_db_close(struct pl_db *db)
{
    for (sqlite3_stmt *left; db->handle && (left = sqlite3_next_stmt(db->handle, NULL));)
        sqlite3_finalize(left);
    sqlite3_close(db->handle);
    *db = (struct pl_db){0};
}

void pl_db_recover(struct pl_db *db)
{
    for (sqlite3_stmt *each = NULL; (each = sqlite3_next_stmt(db->handle, each));)
        sqlite3_reset(each);
    if (!sqlite3_get_autocommit(db->handle))
        sqlite3_exec(db->handle, "ROLLBACK", NULL, NULL, NULL);
    db->status = SQLITE_OK;
}

void pl_db_exec(struct pl_db *db, const char *sql)
{
    if (!db->status)
        pl_db_fail(db, sqlite3_exec(db->handle, sql, NULL, NULL, NULL), NULL);
}

sqlite3_stmt *pl_db_prepare(struct pl_db *db, const char *sql)
{
    sqlite3_stmt *statement = NULL;

    if (!db->status)
        pl_db_fail(db, sqlite3_prepare_v2(db->handle, sql, -1, &statement, NULL), NULL);
    return statement;
}

sqlite3_stmt *pl_db_prepare_buf(struct pl_db *db, struct pl_buf *sql)
{
    if (!pl_buf_text(sql))
        pl_db_fail(db, SQLITE_NOMEM, NULL);
    sqlite3_stmt *statement = pl_db_prepare(db, sql->data);
    pl_buf_free(sql);
    return statement;
}

static int bind_text(sqlite3_stmt *statement, int at, const char *text)
{
    struct pl_buf valid = {0};

    if (!text)
        return sqlite3_bind_null(statement, at);
    pl_escape_utf8(&valid, text);
    if (pl_buf_text(&valid))
        return sqlite3_bind_text(statement, at, valid.data, -1, free);
    pl_buf_free(&valid);
    return SQLITE_NOMEM;
}

static int bind_integer(sqlite3_stmt *statement, int at, int64_t value, bool known)
{
    return known ? sqlite3_bind_int64(statement, at, value) : sqlite3_bind_null(statement, at);
}

static int bind_one(sqlite3_stmt *statement, int at, char type, va_list *arguments)
{
    if (type == 'd') /* SQLite makes NaN a NULL */
        return sqlite3_bind_double(statement, at, va_arg(*arguments, double));
    if (type == 'z')
        return sqlite3_bind_int64(statement, at, (int64_t)va_arg(*arguments, size_t));
    if (type == 'i' || type == '-') {
        int value = va_arg(*arguments, int);

        return bind_integer(statement, at, value, type == 'i' || value >= 0);
    }
    if (type == 'u' || type == '0') {
        uint64_t value = va_arg(*arguments, uint64_t);

        return bind_integer(statement, at, (int64_t)value, type == 'u' || value);
    }
    const char *text = va_arg(*arguments, const char *);
    return bind_text(statement, at, type == 'e' && !text[0] ? NULL : text);
}

static void bind_all(struct pl_db *db, sqlite3_stmt *statement, const char *types,
                     va_list *arguments)
{
    sqlite3_reset(statement);
    for (int i = 0; !db->status && types[i]; i++)
        pl_db_fail(db, bind_one(statement, i + 1, types[i], arguments), NULL);
}

void pl_db_bind(struct pl_db *db, sqlite3_stmt *statement, const char *types, ...)
{
    va_list arguments;

    va_start(arguments, types);
    bind_all(db, statement, types, &arguments);
    va_end(arguments);
}

void pl_db_bind_bytes(sqlite3_stmt *statement, int at, const char *name)
{
    if (pl_is_utf8(name))
        sqlite3_bind_null(statement, at);
    else
        sqlite3_bind_blob(statement, at, name, (int)strlen(name), SQLITE_STATIC);
}

bool pl_db_step(struct pl_db *db, sqlite3_stmt *statement)
{
    int status = db->status ? SQLITE_DONE : sqlite3_step(statement);

    if (status == SQLITE_ROW)
        return true;
    if (status != SQLITE_DONE)
        pl_db_fail(db, status, NULL);
    sqlite3_reset(statement);
    return false;
}

sqlite3_stmt *pl_db_query(struct pl_db *db, const char *sql, const char *types, ...)
{
    sqlite3_stmt *statement = pl_db_prepare(db, sql);
    va_list arguments;

    va_start(arguments, types);
    bind_all(db, statement, types, &arguments);
    va_end(arguments);
    return statement;
}

int64_t pl_db_run(struct pl_db *db, const char *sql, const char *types, ...)
{
    sqlite3_stmt *statement = pl_db_prepare(db, sql);
    va_list arguments;

    va_start(arguments, types);
    bind_all(db, statement, types, &arguments);
    va_end(arguments);
    int64_t value = pl_db_step(db, statement) ? sqlite3_column_int64(statement, 0) : 0;
    sqlite3_finalize(statement);
    return value;
}

int pl_db_id(sqlite3_stmt *row, int column)
{
    return sqlite3_column_type(row, column) == SQLITE_NULL ? -1 : sqlite3_column_int(row, column);
}

double pl_db_number(sqlite3_stmt *row, int column)
{
    sqlite3_value *value = sqlite3_column_value(row, column);
    int type = sqlite3_value_type(value);

    return type == SQLITE_INTEGER || type == SQLITE_FLOAT ? sqlite3_value_double(value) : NAN;
}

const char *pl_db_text(sqlite3_stmt *row, int column)
{
    const unsigned char *text = sqlite3_column_text(row, column);

    return text ? (const char *)text : "";
}

char *pl_db_copy(struct pl_db *db, sqlite3_stmt *row, int column)
{
    if (sqlite3_column_type(row, column) == SQLITE_NULL)
        return NULL;
    char *copy = strdup(pl_db_text(row, column));
    if (!copy)
        pl_db_fail(db, SQLITE_NOMEM, NULL);
    return copy;
}

int pl_db_choose(struct pl_db *db, sqlite3_stmt *row, int column, const char *const *names)
{
    char why[128];

    for (int i = 0; names[i]; i++) {
        if (names[i][0] && !strcmp(names[i], pl_db_text(row, column)))
            return i;
    }
    snprintf(why, sizeof(why), "\"%.40s\" is no %.40s that pmulua writes", pl_db_text(row, column),
             sqlite3_column_name(row, column));
    pl_db_fail(db, SQLITE_CORRUPT, why);
    return 0;
}
