/* SPDX-License-Identifier: GPL-2.0-only */
/* Stores the descriptions of a run and its watches. */
#include <inttypes.h>
#include <stdio.h>

#include "base/escape.h"
#include "base/extreme.h"
#include "record/layout.h"
#include "record/store.h"
#include "rule/expr.h"

int64_t pl_store_add_run(struct pl_db *db, const struct pl_run *run)
{
    const struct pl_clocks *clocks = &run->clocks;
    const struct pl_machine *machine = &run->machine;
    int64_t id =
        pl_db_run(db, "INSERT INTO runs VALUES (NULL, ?, 0) RETURNING id", "t", run->version);

    pl_db_run(db, "INSERT INTO clocks VALUES (?, ?, ?, ?, ?, ?, ?)", "ueuuuu0", id, clocks->boot_id,
              clocks->realtime_ns, clocks->mono_ns, clocks->mono_raw_ns, clocks->boot_ns,
              clocks->tsc);
    pl_db_run(db, "INSERT INTO machine VALUES (?, ?, ?, ?, ?, ?, ?)", "ueeeeiu", id, machine->host,
              machine->kernel, machine->architecture, machine->cpu, machine->cpus,
              machine->memory_bytes);
    return id;
}

static enum pl_column_kind kind_of(const struct pl_schema *schema, size_t index)
{
    const struct pl_column *column = &schema->columns[index];

    if (index >= schema->events)
        return column->function ? PL_KIND_FUNCTION : PL_KIND_METRIC;
    if (column->extreme)
        return column->extreme == PL_OS_LEAST ? PL_KIND_LEAST : PL_KIND_MOST;
    return column->is_clock ? PL_KIND_CLOCK : column->is_level ? PL_KIND_LEVEL : PL_KIND_COUNT;
}

static void add_formula(struct pl_db *db, int64_t watch, const struct pl_schema *schema,
                        size_t index)
{
    const struct pl_column *metric = &schema->columns[index];
    sqlite3_stmt *insert = pl_db_prepare(db, "INSERT INTO steps VALUES (?, ?, ?, ?, ?, ?, ?, ?)");

    for (size_t i = 0; i < metric->input_count; i++)
        pl_db_run(db, "INSERT INTO inputs VALUES (?, ?, ?, ?, ?)", "uzzzz", watch, index, i,
                  metric->inputs[i].column, pl_input_first(schema, &metric->inputs[i]));
    for (size_t i = 0; metric->expr && i <= metric->expr->result; i++) {
        const struct pl_expr_step *step = &metric->expr->steps[i];

        pl_db_bind(db, insert, "uzztiiid", watch, index, i, pl_step_names[step->op], step->a,
                   step->b, step->c, step->number);
        pl_db_step(db, insert);
    }
    sqlite3_finalize(insert);
}

static void add_columns(struct pl_db *db, int64_t watch, const struct pl_track *track)
{
    const struct pl_schema *schema = &track->schema;

    for (size_t i = 0; i < schema->count; i++) {
        const struct pl_column *column = &schema->columns[i];
        bool is_event = i < schema->events;

        pl_db_run(db, "INSERT INTO columns VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", "uztttdi--ti",
                  watch, i, column->name, pl_column_kind_names[kind_of(schema, i)], column->unit,
                  column->scale, column->countable, is_event ? (int)column->first : -1,
                  is_event ? (int)column->parts : -1, column->problem, column->restless);
        if (!is_event)
            add_formula(db, watch, schema, i);
    }
    for (size_t i = 0; i < track->coding_count; i++) {
        const struct pl_coding *coding = &track->codings[i];

        pl_db_run(db, "INSERT INTO counters VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", "uzttuuuui", watch,
                  i, coding->part, coding->reading, (uint64_t)coding->type, coding->config,
                  coding->config1, coding->config2, coding->left_out);
    }
}

/* Runs that are appended share a table and its view while a watch keeps its shape. */
static int64_t find_rows(struct pl_db *db, int64_t watch)
{
    return pl_db_run(
        db,
        "SELECT old.rows_number FROM watches new JOIN watches old ON old.id = old.rows_number AND "
        "old.run < new.run AND (old.name, old.per, old.zeros) = (new.name, new.per, new.zeros) "
        "WHERE new.id = ?1 AND (SELECT count(*) FROM columns WHERE watch = old.id) = (SELECT "
        "count(*) FROM columns WHERE watch = new.id) AND NOT EXISTS (SELECT position, name FROM "
        "columns WHERE watch = old.id EXCEPT SELECT position, name FROM columns WHERE watch = "
        "new.id) AND old.id NOT IN (SELECT rows_number FROM watches WHERE run = new.run AND id < "
        "new.id)",
        "u", watch);
}

static void make_rows(struct pl_db *db, int64_t watch, const struct pl_track *track)
{
    struct pl_buf view = {0};

    /* A watch's name has no _, and SQLite's names no letter case. */
    pl_buf_printf(&view, "watch_%s", track->name);
    if (pl_buf_text(&view) &&
        pl_db_run(db, "SELECT 1 FROM sqlite_schema WHERE name = ? COLLATE NOCASE", "t", view.data))
        pl_buf_printf(&view, "_%" PRId64, watch);
    if (pl_buf_text(&view)) {
        pl_layout_add_rows(db, track, watch, view.data);
        pl_db_run(db, "UPDATE watches SET rows_number = id, view_name = ? WHERE id = ?", "tu",
                  view.data, watch);
    } else {
        pl_db_fail(db, SQLITE_NOMEM, NULL);
    }
    pl_buf_free(&view);
}

int64_t pl_store_add_watch(struct pl_db *db, int64_t run, const struct pl_track *track,
                           int64_t *number)
{
    int64_t id = pl_db_run(
        db, "INSERT INTO watches VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL) RETURNING id",
        "uttuttii", run, track->name, pl_per_names[track->schema.per], track->schema.every_ns,
        pl_scope_names[track->scope], track->engine, track->cpus, track->zeros);

    add_columns(db, id, track);
    for (size_t i = 0; i < track->limit_count; i++) {
        const struct pl_limit *limit = &track->limits[i];

        pl_db_run(db, "INSERT INTO limits VALUES (?, ?, ?, ?, ?, ?, ?, ?)", "utttdi00", id,
                  limit->alert, limit->metric, pl_limit_names[limit->kind], limit->value,
                  limit->is_rate, limit->window_ns, limit->sustained_ns);
    }
    *number = find_rows(db, id);
    if (*number)
        pl_db_run(db,
                  "UPDATE watches SET rows_number = ?1, view_name = (SELECT view_name FROM watches "
                  "WHERE id = ?1) WHERE id = ?2",
                  "uu", *number, id);
    else
        make_rows(db, *number = id, track);
    return id;
}
