/* SPDX-License-Identifier: GPL-2.0-only */
/* A recording as a tape: its tables are walked side by side, each in the order of its lines. */
#include "record/reader.h"

#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "record/raw.h"

enum {
    MOST_IDENTITIES = 50000, /* kept at hand */
    ID = 0,
    WATCH,
    UNIX_NS,
    MONO_NS,
    DURATION_NS,
    SLOT,
    SLOTS,
    REPEATS,
    FLAGS,
    PEEK
};
#define INTERVALS                                                                                  \
    "SELECT id, watch, unix_ns, mono_ns, duration_ns, slot, slots, repeats, flags, peek FROM "     \
    "intervals ORDER BY id"
#define MARKS "SELECT mono_ns, unix_ns, name FROM marks WHERE run = ? ORDER BY mono_ns, id"
#define ALERTS                                                                                     \
    "SELECT mono_ns, unix_ns, watch, key, pid, tid, cpu, ifnull(name_bytes, a.name), alert, "      \
    "metric, reason, message, state = 'firing', severity = 'failure', kind, is_rate, value, "      \
    "threshold, a.per FROM alerts a CROSS JOIN watches w ON w.id = watch WHERE run = ? ORDER BY "  \
    "a.id"

static int explain(const struct pl_reader *reader, struct pl_error *error)
{
    const struct pl_db *db = &reader->db;

    return pl_fail(error, db->code, "%.500s %s: %s%s", reader->tape.path,
                   db->code == EBADMSG ? "is damaged" : "cannot be read", db->why,
                   db->code == EBADMSG
                       ? "; if it is a copy, copy all of it again, with the -wal file beside it"
                       : "");
}

static bool has_line(struct pl_reader *reader, struct pl_cursor *cursor)
{
    if (!cursor->begun)
        cursor->has_line = pl_db_step(&reader->db, cursor->select);
    cursor->begun = true;
    return cursor->has_line && !reader->db.status;
}

/* Its line stays readable until the next look. */
static void advance(struct pl_cursor *cursor)
{
    cursor->begun = false;
}

static void restart(struct pl_cursor *cursor)
{
    sqlite3_reset(cursor->select);
    advance(cursor);
}

/* From key, pid, tid, cpu and name. */
static struct pl_identity *make_identity(struct pl_db *db, sqlite3_stmt *row, int at)
{
    struct pl_identity *who =
        pl_identity_new(pl_db_uint(row, at), pl_db_id(row, at + 1), pl_db_id(row, at + 2),
                        pl_db_id(row, at + 3), pl_db_text(row, at + 4));

    if (!who)
        pl_db_fail(db, SQLITE_NOMEM, NULL);
    else if (!who->key)
        pl_db_fail(db, SQLITE_CORRUPT, "an identity has no key");
    return who;
}

/* The reader's, until the next call. */
static struct pl_identity *identity_of(struct pl_reader *reader, uint64_t id)
{
    struct pl_identity *who = pl_map_find_id(&reader->identities, id);
    struct pl_db *db = &reader->db;

    if (who)
        return who;
    if (pl_map_count(&reader->identities) >= MOST_IDENTITIES)
        pl_map_clear(&reader->identities, pl_identity_drop_value);
    pl_db_bind(db, reader->find_identity, "u", id);
    if (!pl_db_step(db, reader->find_identity))
        pl_db_fail(db, SQLITE_CORRUPT, "a row's identity is missing");
    else if ((who = make_identity(db, reader->find_identity, 0)))
        who->made_boot_ns = pl_db_uint(reader->find_identity, 5);
    if (who && !db->status && !pl_map_add_id(&reader->identities, id, who))
        return who;
    pl_db_fail(db, SQLITE_NOMEM, NULL);
    pl_identity_drop(who);
    return NULL;
}

static void take_row(struct pl_reader *reader, sqlite3_stmt *line, bool peek, bool has_functions)
{
    const struct pl_schema *schema = &reader->track->schema;
    struct pl_identity *who = identity_of(reader, pl_db_uint(line, PL_AT_IDENTITY));
    size_t had = reader->batch->count;
    struct pl_row *row = who ? pl_batch_row(reader->batch, who) : NULL;
    double values[PL_MAX_EVENTS + PL_MAX_METRICS];

    if (!row) {
        pl_db_fail(&reader->db, SQLITE_NOMEM, NULL);
        return;
    }
    for (size_t i = 0; !peek && i < (has_functions ? schema->count : schema->events); i++)
        values[i] = pl_db_number(line, PL_AT_VALUES + (int)i);
    if (!peek && has_functions)
        pl_buf_add(&reader->values, values, schema->count * sizeof(*values));
    row->flags = (unsigned)sqlite3_column_int(line, PL_AT_FLAGS);
    if (had == reader->batch->count ||
        !pl_raw_read(schema, peek ? NULL : values, pl_db_uint(line, PL_AT_ENABLED),
                     (const char *)sqlite3_column_text(line, PL_AT_RAW), row->readings))
        pl_db_fail(&reader->db, SQLITE_CORRUPT, "a row is there twice, or its \"raw\" is garbled");
    if (reader->values.failed)
        pl_db_fail(&reader->db, SQLITE_NOMEM, NULL);
}

static struct pl_cursor *rows_of(struct pl_reader *reader, const struct pl_track *track)
{
    struct pl_lane *lane = &reader->lanes[reader->lanes[track->index].owner];
    struct pl_buf sql = {0};

    if (lane->rows.select)
        return &lane->rows;
    pl_buf_str(&sql, "SELECT " PL_ROW_COLUMNS);
    for (size_t i = 0; i < track->schema.count; i++)
        pl_buf_printf(&sql, ", v%zu", i);
    pl_buf_printf(&sql, " FROM rows_%" PRId64 " ORDER BY rowid", lane->rows_number);
    lane->rows.select = pl_db_prepare_buf(&reader->db, &sql);
    return &lane->rows;
}

static void take_rows(struct pl_reader *reader, int64_t interval, bool peek)
{
    const struct pl_schema *schema = &reader->track->schema;
    struct pl_cursor *rows = peek ? &reader->peeks : rows_of(reader, reader->track);
    bool has_functions = false;

    for (size_t i = schema->events; i < schema->count; i++)
        has_functions |= schema->columns[i].function != 0;
    for (; has_line(reader, rows); advance(rows)) {
        int64_t of = sqlite3_column_int64(rows->select, PL_AT_INTERVAL);

        if (of > interval)
            return;
        if (of == interval) /* a user may have deleted the earlier one */
            take_row(reader, rows->select, peek, has_functions);
    }
}

/* The times of the line's next interval. */
static bool read_times(struct pl_reader *reader, struct pl_batch *times)
{
    sqlite3_stmt *line = reader->intervals.select;
    int64_t end = sqlite3_column_int64(line, MONO_NS),
            whole = sqlite3_column_int64(line, DURATION_NS);
    int64_t slots = sqlite3_column_int64(line, SLOTS),
            repeats = sqlite3_column_int64(line, REPEATS);

    if (end <= 0 || whole < 0 || whole > end || slots < 1 || repeats < 1 ||
        sqlite3_column_int64(line, SLOT) < 0 ||
        (repeats > 1 && (repeats != slots || whole < repeats || repeats > PL_MOST_REPEATS))) {
        pl_db_fail(&reader->db, SQLITE_CORRUPT, "an interval's times do not add up");
        return false;
    }
    uint64_t length = (uint64_t)(whole / repeats);
    times->start_ns = (uint64_t)(end - whole) + reader->repeated * length;
    times->end_ns = times->start_ns + length;
    times->first_slot = pl_db_uint(line, SLOT) + reader->repeated;
    times->last_slot = times->first_slot + (uint64_t)(slots / repeats) - 1;
    times->unix_offset_ns = pl_db_uint(line, UNIX_NS) - (uint64_t)end;
    times->flags = (unsigned)sqlite3_column_int(line, FLAGS);
    return true;
}

static void take_batch(struct pl_reader *reader, const struct pl_track *track,
                       const struct pl_batch *times, struct pl_entry *entry)
{
    sqlite3_stmt *line = reader->intervals.select;
    int64_t id = sqlite3_column_int64(line, ID);
    bool peek = sqlite3_column_int(line, PEEK);

    reader->track = track;
    if (!(reader->batch = pl_batch_new(0))) {
        pl_db_fail(&reader->db, SQLITE_NOMEM, NULL);
        return;
    }
    *reader->batch = *times;
    reader->batch->events = track->schema.readings;
    take_rows(reader, id, peek);
    if (++reader->repeated == pl_db_uint(line, REPEATS)) {
        reader->repeated = 0;
        advance(&reader->intervals);
    }
    reader->tape.progress =
        id < reader->last_interval ? (double)id / (double)reader->last_interval : 1;
    entry->kind = peek ? PL_ENTRY_PEEK : PL_ENTRY_BATCH;
    entry->track = track;
    entry->batch = reader->batch;
}

static void read_mark(sqlite3_stmt *line, struct pl_mark *mark)
{
    mark->mono_ns = pl_db_uint(line, 0);
    mark->unix_ns = pl_db_uint(line, 1);
    snprintf(mark->name, sizeof(mark->name), "%s", pl_db_text(line, 2));
}

static void take_notice(struct pl_reader *reader, struct pl_entry *entry)
{
    sqlite3_stmt *line = reader->alerts.select;

    entry->kind = PL_ENTRY_ALERT;
    entry->track = pl_map_find_id(&reader->lane_of, pl_db_uint(line, 2));
    entry->notice = &reader->notice;
    advance(&reader->alerts);
    if (!entry->track) {
        pl_db_fail(&reader->db, SQLITE_CORRUPT, "an alert belongs to no watch");
        return;
    }
    reader->notice_schema = entry->track->schema;
    reader->notice_schema.per = pl_db_choose(&reader->db, line, 18, pl_per_names);
    reader->notice_who = make_identity(&reader->db, line, 3);
    reader->notice = (struct pl_notice){.schema = &reader->notice_schema,
                                        .who = reader->notice_who,
                                        .mono_ns = pl_db_uint(line, 0),
                                        .unix_ns = pl_db_uint(line, 1),
                                        .alert = pl_db_text(line, 8),
                                        .metric = (const char *)sqlite3_column_text(line, 9),
                                        .reason = (const char *)sqlite3_column_text(line, 10),
                                        .message = (const char *)sqlite3_column_text(line, 11),
                                        .firing = sqlite3_column_int(line, 12),
                                        .failure = sqlite3_column_int(line, 13),
                                        .above = strcmp(pl_db_text(line, 14), "below"),
                                        .is_budget = !strcmp(pl_db_text(line, 14), "budget"),
                                        .is_rate = sqlite3_column_int(line, 15),
                                        .value = pl_db_number(line, 16),
                                        .limit = pl_db_number(line, 17)};
}

static void forget_entry(struct pl_reader *reader)
{
    pl_batch_free(reader->batch);
    pl_identity_drop(reader->notice_who);
    pl_buf_clear(&reader->values);
    reader->batch = NULL;
    reader->notice_who = NULL;
}

static void begin_run(struct pl_reader *reader, size_t run)
{
    reader->run = run;
    if (run >= reader->tape.run_count)
        return;
    pl_db_bind(&reader->db, reader->marks.select, "u", reader->run_ids[run]);
    pl_db_bind(&reader->db, reader->alerts.select, "u", reader->run_ids[run]);
    advance(&reader->marks);
    advance(&reader->alerts);
}

static uint64_t time_of(struct pl_reader *reader, struct pl_cursor *cursor)
{
    return has_line(reader, cursor) ? pl_db_uint(cursor->select, 0) & INT64_MAX : PL_NEVER;
}

/* False once the present run has no more. */
static bool take_entry(struct pl_reader *reader, struct pl_entry *entry)
{
    const struct pl_track *track = NULL;
    struct pl_batch times = {.end_ns = PL_NEVER};

    *entry = (struct pl_entry){.run = reader->tape.runs[reader->run]};
    if (has_line(reader, &reader->intervals) &&
        !(track = pl_map_find_id(&reader->lane_of, pl_db_uint(reader->intervals.select, WATCH))))
        pl_db_fail(&reader->db, SQLITE_CORRUPT, "an interval belongs to no watch");
    if (track && (track->run != entry->run || !read_times(reader, &times)))
        track = NULL;
    uint64_t mark_ns = time_of(reader, &reader->marks), alert_ns = time_of(reader, &reader->alerts);
    if (mark_ns < times.end_ns && mark_ns <= alert_ns) {
        read_mark(reader->marks.select, &reader->mark);
        advance(&reader->marks);
        entry->kind = PL_ENTRY_MARK;
        entry->mark = &reader->mark;
    } else if (alert_ns < times.end_ns) {
        take_notice(reader, entry);
    } else if (track) {
        take_batch(reader, track, &times, entry);
    } else {
        return false;
    }
    return true;
}

static int next(struct pl_tape *tape, struct pl_entry *entry, struct pl_error *error)
{
    struct pl_reader *reader = (struct pl_reader *)tape;

    forget_entry(reader);
    while (reader->run < tape->run_count && !take_entry(reader, entry) && !reader->db.status)
        begin_run(reader, reader->run + 1);
    if (reader->run == tape->run_count && has_line(reader, &reader->intervals))
        pl_db_fail(&reader->db, SQLITE_CORRUPT, "the intervals of its runs are mixed up");
    return reader->db.status ? explain(reader, error) : reader->run < tape->run_count;
}

static int rewind_tape(struct pl_tape *tape, struct pl_error *error)
{
    struct pl_reader *reader = (struct pl_reader *)tape;

    forget_entry(reader);
    restart(&reader->intervals);
    restart(&reader->peeks);
    for (size_t i = 0; i < reader->lane_count; i++)
        restart(&reader->lanes[i].rows);
    reader->repeated = 0;
    tape->progress = 0;
    begin_run(reader, 0);
    return reader->db.status ? explain(reader, error) : 0;
}

static int list_marks(struct pl_tape *tape, pl_mark_fn *take, void *context, struct pl_error *error)
{
    struct pl_reader *reader = (struct pl_reader *)tape;
    sqlite3_stmt *line = pl_db_prepare(&reader->db, MARKS);
    struct pl_mark mark;
    bool more = true;

    for (size_t run = 0; more && run < tape->run_count; run++) {
        pl_db_bind(&reader->db, line, "u", reader->run_ids[run]);
        while (more && pl_db_step(&reader->db, line)) {
            read_mark(line, &mark);
            more = take(context, tape->runs[run], &mark);
        }
    }
    sqlite3_finalize(line);
    return reader->db.status ? explain(reader, error) : 0;
}

static int list_hits(struct pl_tape *tape, pl_hit_fn *take, void *context, struct pl_error *error)
{
    struct pl_reader *reader = (struct pl_reader *)tape;

    pl_reader_list_hits(reader, take, context);
    return reader->db.status ? explain(reader, error) : 0;
}

static void clear(struct pl_tape *tape)
{
    struct pl_reader *reader = (struct pl_reader *)tape;

    forget_entry(reader);
    pl_db_close(&reader->db);
    pl_map_clear(&reader->identities, pl_identity_drop_value);
    pl_map_clear(&reader->lane_of, NULL);
    pl_buf_free(&reader->values);
    free(reader->lanes);
    free(reader->run_ids);
}

static int open_file(struct pl_reader *reader, const char *path, struct pl_error *error)
{
    char *full = realpath(path, NULL);
    struct stat info;
    int result = 0;

    if (!full || stat(full, &info) || faccessat(AT_FDCWD, full, R_OK, AT_EACCESS))
        result = pl_fail(error, errno, "cannot read %.500s: %s", path, strerror(errno));
    else if (!S_ISREG(info.st_mode))
        result =
            pl_fail(error, EMEDIUMTYPE,
                    "%.500s is not a regular file, as a recording must be; give its path", path);
    else
        pl_db_open(&reader->db, full, false);
    free(full);
    if (result)
        return result;
    /* Everything is read as it was at one moment, whatever a writer adds. */
    pl_db_exec(&reader->db, "BEGIN");
    result = pl_layout_check(&reader->db, path, error);
    if (result == -EBADMSG)
        return explain(reader, error);
    if (!result)
        return pl_fail(error, EMEDIUMTYPE, "%.500s is empty, not a recording of pmulua", path);
    return result < 0 ? result : 0;
}

int pl_recording_open(const char *path, struct pl_tape **tape, struct pl_error *error)
{
    static const struct pl_tape_ops ops = {next, rewind_tape, list_marks, clear, list_hits};
    struct pl_reader *reader = calloc(1, sizeof(*reader));

    if (!reader)
        return pl_no_memory(error);
    reader->tape.ops = &ops;
    reader->tape.path = strdup(path);
    int result = reader->tape.path ? open_file(reader, path, error) : pl_no_memory(error);
    if (!result) {
        struct pl_db *db = &reader->db;

        pl_reader_describe(reader);
        pl_reader_describe_profiles(reader);
        reader->intervals.select = pl_db_prepare(db, INTERVALS);
        reader->peeks.select =
            pl_db_prepare(db, "SELECT " PL_ROW_COLUMNS " FROM peeks ORDER BY rowid");
        reader->marks.select = pl_db_prepare(db, MARKS);
        reader->alerts.select = pl_db_prepare(db, ALERTS);
        reader->find_identity =
            pl_db_prepare(db, "SELECT key, pid, tid, cpu, ifnull(name_bytes, "
                              "name), seen_boot_ns FROM identities WHERE id = ?");
        result = rewind_tape(&reader->tape, error);
        /* Hundreds may be open, and wait their turn. */
        sqlite3_db_release_memory(db->handle);
    }
    if (result)
        pl_tape_close(&reader->tape);
    else
        *tape = &reader->tape;
    return result;
}

bool pl_recording_starts(const void *bytes, size_t size)
{
    static const char magic[] = "SQLite format 3";

    return size >= sizeof(magic) && !memcmp(bytes, magic, sizeof(magic));
}
