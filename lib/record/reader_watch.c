/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads the descriptions of runs and watches. Nothing in the file is trusted to be in range. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/escape.h"
#include "base/extreme.h"
#include "record/reader.h"
#include "rule/expr.h"

#define COPY(array, row, column) snprintf(array, sizeof(array), "%s", pl_db_text(row, column))

static bool require(struct pl_db *db, bool holds, const char *why)
{
    if (!holds)
        pl_db_fail(db, SQLITE_CORRUPT, why);
    return !db->status;
}

static void *have(struct pl_db *db, void *memory)
{
    if (!memory)
        pl_db_fail(db, SQLITE_NOMEM, NULL);
    return memory;
}

static bool take_column(struct pl_db *db, sqlite3_stmt *row, struct pl_schema *schema)
{
    enum pl_column_kind kind = pl_db_choose(db, row, 1, pl_column_kind_names);
    bool is_event = kind < PL_KIND_METRIC;
    unsigned char extreme = kind == PL_KIND_LEAST  ? PL_OS_LEAST
                            : kind == PL_KIND_MOST ? PL_OS_MOST
                                                   : 0;

    if (!require(db,
                 is_event ? schema->events == schema->count && schema->count < PL_MAX_EVENTS
                          : schema->count - schema->events < PL_MAX_METRICS,
                 "a watch has too many columns, or an event after a metric"))
        return false;
    struct pl_column *column = have(db, PL_PUSH(schema->columns, schema->count));
    if (!column)
        return false;
    *column = (struct pl_column){.name = have(db, strdup(pl_db_text(row, 0))),
                                 .field = have(db, pl_escape_field(pl_db_text(row, 0))),
                                 .is_clock = kind == PL_KIND_CLOCK,
                                 .is_level = kind == PL_KIND_LEVEL || extreme,
                                 .extreme = extreme,
                                 .function = kind == PL_KIND_FUNCTION,
                                 .unit = pl_db_copy(db, row, 2),
                                 .scale = sqlite3_column_double(row, 3),
                                 .countable = sqlite3_column_int(row, 4),
                                 .first = pl_db_uint(row, 5),
                                 .parts = pl_db_uint(row, 6),
                                 .problem = pl_db_copy(db, row, 7),
                                 .restless = sqlite3_column_int(row, 8)};
    schema->events += is_event;
    return require(db,
                   !is_event || (column->parts && column->first < schema->readings &&
                                 column->parts <= schema->readings - column->first),
                   "an event's counters are missing");
}

/* Whether that input needs no further spare. */
static bool is_counted(const struct pl_schema *schema, struct pl_spare input)
{
    for (size_t i = 0; i < schema->spare_count; i++) {
        if (schema->spares[i].first == input.first)
            return true;
    }
    return input.first == schema->columns[input.column].first;
}

static void read_inputs(struct pl_db *db, int64_t watch, struct pl_schema *schema, size_t index)
{
    struct pl_column *metric = &schema->columns[index];
    sqlite3_stmt *row = pl_db_query(
        db,
        "SELECT event, first_counter FROM inputs WHERE watch = ? AND metric = ? ORDER BY position",
        "uz", watch, index);

    while (pl_db_step(db, row)) {
        struct pl_spare read = {pl_db_uint(row, 0), pl_db_uint(row, 1)};
        size_t spare = 0;

        if (!require(db,
                     read.column < schema->events && metric->input_count < PL_MAX_EVENTS &&
                         read.first <= schema->readings - schema->columns[read.column].parts &&
                         schema->events + schema->spare_count + !is_counted(schema, read) <=
                             PL_MAX_EVENTS,
                     "a metric reads an event that is not there") ||
            !have(db, PL_PUSH(metric->inputs, metric->input_count)))
            break;
        bool is_spare = read.first != schema->columns[read.column].first;
        while (spare < schema->spare_count && schema->spares[spare].first != read.first)
            spare++;
        if (is_spare && spare == schema->spare_count &&
            have(db, PL_PUSH(schema->spares, schema->spare_count)))
            schema->spares[spare] = read;
        metric->inputs[metric->input_count - 1] =
            (struct pl_input){read.column, is_spare ? schema->count + spare : read.column};
    }
    sqlite3_finalize(row);
}

static bool is_sound(const struct pl_expr_step *step, size_t at, size_t inputs)
{
    if (step->op == PL_OP_NUMBER || step->op == PL_OP_DURATION)
        return true;
    if (step->op == PL_OP_INPUT)
        return step->a < inputs;
    return step->a < at && step->b < at && (step->op != PL_OP_CHOOSE || step->c < at);
}

static void read_steps(struct pl_db *db, int64_t watch, struct pl_schema *schema, size_t index)
{
    struct pl_column *metric = &schema->columns[index];
    size_t count = (size_t)pl_db_run(
        db, "SELECT count(*) FROM steps WHERE watch = ? AND metric = ?", "uz", watch, index);

    if (!count || !require(db, count <= PL_EXPR_MAX_STEPS, "a formula is too long"))
        return;
    struct pl_expr *expr = metric->expr =
        have(db, calloc(1, sizeof(*expr) + count * sizeof(*expr->steps)));
    sqlite3_stmt *row = pl_db_query(db,
                                    "SELECT operation, a, b, c, number FROM steps WHERE watch = ? "
                                    "AND metric = ? ORDER BY position",
                                    "uz", watch, index);
    while (expr && expr->count < count && pl_db_step(db, row)) {
        expr->result = expr->count++;
        expr->steps[expr->result] = (struct pl_expr_step){
            (uint16_t)pl_db_choose(db, row, 0, pl_step_names), (uint16_t)pl_db_uint(row, 1),
            (uint16_t)pl_db_uint(row, 2), (uint16_t)pl_db_uint(row, 3), pl_db_number(row, 4)};
        require(db, is_sound(&expr->steps[expr->result], expr->result, metric->input_count),
                "a formula reads a value that is not there");
    }
    sqlite3_finalize(row);
}

static void read_columns(struct pl_db *db, int64_t watch, struct pl_schema *schema)
{
    sqlite3_stmt *row = pl_db_query(db,
                                    "SELECT name, kind, unit, scale, countable, first_counter, "
                                    "counters, problem, restless FROM columns WHERE watch = ? "
                                    "ORDER BY position",
                                    "u", watch);

    while (pl_db_step(db, row) && take_column(db, row, schema))
        continue;
    sqlite3_finalize(row);
    for (size_t i = schema->events; !db->status && i < schema->count; i++) {
        read_inputs(db, watch, schema, i);
        read_steps(db, watch, schema, i);
    }
}

static void read_codings(struct pl_db *db, int64_t watch, struct pl_track *track)
{
    sqlite3_stmt *row =
        pl_db_query(db,
                    "SELECT part, reading, type, config, config1, config2, left_out "
                    "FROM counters WHERE watch = ? ORDER BY position",
                    "u", watch);

    while (pl_db_step(db, row) &&
           require(db, track->coding_count < PL_MAX_EVENTS, "a watch has too many counters") &&
           have(db, PL_PUSH(track->codings, track->coding_count)))
        track->codings[track->coding_count - 1] = (struct pl_coding){
            pl_db_copy(db, row, 0),      pl_db_copy(db, row, 1), (uint32_t)pl_db_uint(row, 2),
            pl_db_uint(row, 3),          pl_db_uint(row, 4),     pl_db_uint(row, 5),
            (unsigned)pl_db_uint(row, 6)};
    sqlite3_finalize(row);
    track->schema.readings = track->coding_count;
}

static void read_limits(struct pl_db *db, int64_t watch, struct pl_track *track)
{
    sqlite3_stmt *row = pl_db_query(db,
                                    "SELECT ifnull(alert, ''), metric, kind, value, is_rate, "
                                    "window_ns, sustained_ns FROM limits WHERE watch = ? ORDER BY "
                                    "rowid",
                                    "u", watch);

    while (pl_db_step(db, row) && have(db, PL_PUSH(track->limits, track->limit_count)))
        track->limits[track->limit_count - 1] =
            (struct pl_limit){pl_db_copy(db, row, 0),
                              pl_db_copy(db, row, 1),
                              pl_db_choose(db, row, 2, pl_limit_names),
                              pl_db_number(row, 3),
                              sqlite3_column_int(row, 4),
                              pl_db_uint(row, 5),
                              pl_db_uint(row, 6)};
    sqlite3_finalize(row);
}

/* A script's metric, for a row of the batch that was read last. */
static double recall(void *context, int function, struct pl_view *view, size_t column)
{
    const struct pl_reader *reader = context;
    const struct pl_batch *batch = reader->batch;

    (void)function;
    if (!batch || view->schema->columns != reader->track->schema.columns ||
        view->mono_ns != batch->end_ns || view->duration_ns != batch->end_ns - batch->start_ns)
        return NAN;
    const struct pl_row *row = pl_batch_find(batch, view->who->key);
    size_t at = row ? (size_t)((const char *)row - batch->rows) / pl_row_size(batch->events) : 0;
    size_t offset = (at * view->schema->count + column) * sizeof(double);
    double value = NAN;
    if (row && offset < reader->values.size)
        memcpy(&value, reader->values.data + offset, sizeof(value));
    return value;
}

static void add_lane(struct pl_reader *reader, struct pl_track *track, sqlite3_stmt *row)
{
    struct pl_lane *lane = have(&reader->db, PL_PUSH(reader->lanes, reader->lane_count));

    if (!lane)
        return;
    lane->watch = sqlite3_column_int64(row, 0);
    lane->rows_number = sqlite3_column_int64(row, 8);
    while (reader->lanes[lane->owner].rows_number != lane->rows_number)
        lane->owner++;
    require(&reader->db,
            reader->tape.tracks[lane->owner]->schema.count == track->schema.count &&
                !pl_map_find_id(&reader->lane_of, (uint64_t)lane->watch),
            "two watches of different shapes share their rows");
    if (!reader->db.status && pl_map_add_id(&reader->lane_of, (uint64_t)lane->watch, track))
        pl_db_fail(&reader->db, SQLITE_NOMEM, NULL);
}

static void read_watches(struct pl_reader *reader, int64_t id, const struct pl_run *run)
{
    struct pl_db *db = &reader->db;
    sqlite3_stmt *row =
        pl_db_query(db,
                    "SELECT id, ifnull(name, ''), per, every_ns, target, engine, "
                    "cpus, zeros, rows_number FROM watches WHERE run = ? ORDER BY id",
                    "u", id);

    for (struct pl_track *track;
         pl_db_step(db, row) && (track = have(db, pl_tape_add_track(&reader->tape, run)));) {
        int64_t watch = sqlite3_column_int64(row, 0);

        track->name = pl_db_copy(db, row, 1);
        track->schema = (struct pl_schema){.watch = track->name,
                                           .per = pl_db_choose(db, row, 2, pl_per_names),
                                           .every_ns = pl_db_uint(row, 3),
                                           .call = recall,
                                           .script = reader};
        track->scope = pl_db_choose(db, row, 4, pl_scope_names);
        COPY(track->engine, row, 5);
        track->cpus = (unsigned)pl_db_uint(row, 6);
        track->zeros = sqlite3_column_int(row, 7);
        read_codings(db, watch, track);
        read_columns(db, watch, &track->schema);
        read_limits(db, watch, track);
        require(db, (int64_t)track->schema.every_ns > 0 && track->schema.readings,
                "a watch has no interval or no counter");
        add_lane(reader, track, row);
    }
    sqlite3_finalize(row);
}

/* One pass, since a query for each watch would read the intervals of all the others. */
static void read_spans(struct pl_reader *reader)
{
    struct pl_db *db = &reader->db;
    sqlite3_stmt *row = pl_db_prepare(
        db, "SELECT watch, unix_ns, mono_ns, duration_ns, id, flags FROM intervals WHERE "
            "NOT peek ORDER BY id");

    while (pl_db_step(db, row)) {
        struct pl_track *track = pl_map_find_id(&reader->lane_of, pl_db_uint(row, 0));

        if (!require(db, track, "an interval belongs to no watch") || !track)
            break;
        if (!track->end_ns) {
            track->start_ns = pl_db_uint(row, 2) - pl_db_uint(row, 3);
            track->unix_offset_ns = pl_db_uint(row, 1) - pl_db_uint(row, 2);
        }
        track->end_ns = pl_db_uint(row, 2);
        track->last_offset_ns = pl_db_uint(row, 1) - track->end_ns;
        track->end_flags = (unsigned)pl_db_uint(row, 5);
        reader->last_interval = sqlite3_column_int64(row, 4);
    }
    sqlite3_finalize(row);
}

static void take_run(sqlite3_stmt *row, struct pl_run *run)
{
    COPY(run->version, row, 1);
    run->complete = sqlite3_column_int(row, 2);
    run->clocks = (struct pl_clocks){pl_db_uint(row, 3), pl_db_uint(row, 4), pl_db_uint(row, 5),
                                     pl_db_uint(row, 6), pl_db_uint(row, 7), ""};
    COPY(run->clocks.boot_id, row, 8);
    COPY(run->machine.host, row, 9);
    COPY(run->machine.kernel, row, 10);
    COPY(run->machine.architecture, row, 11);
    COPY(run->machine.cpu, row, 12);
    run->machine.cpus = (unsigned)pl_db_uint(row, 13);
    run->machine.memory_bytes = pl_db_uint(row, 14);
}

void pl_reader_describe(struct pl_reader *reader)
{
    struct pl_db *db = &reader->db;
    sqlite3_stmt *row = pl_db_prepare(
        db,
        "SELECT id, pmulua, complete, realtime_ns, mono_ns, mono_raw_ns, boot_ns, tsc, boot_id, "
        "host, kernel, architecture, cpu, cpus, memory_bytes FROM runs LEFT JOIN clocks ON "
        "clocks.run = id LEFT JOIN machine ON machine.run = id ORDER BY id");

    /* Every run has an id, so the id is made first. */
    while (pl_db_step(db, row) && have(db, PL_PUSH(reader->run_ids, reader->run_id_count))) {
        struct pl_run *run = have(db, pl_tape_add_run(&reader->tape));

        if (!run) {
            reader->run_id_count--;
            break;
        }
        reader->run_ids[reader->run_id_count - 1] = sqlite3_column_int64(row, 0);
        take_run(row, run);
        read_watches(reader, sqlite3_column_int64(row, 0), run);
    }
    sqlite3_finalize(row);
    read_spans(reader);
}
