/* SPDX-License-Identifier: GPL-2.0-only */
/* Walks through the vendors' events and metrics. */
#include "event/vendor.h"

#include <stdio.h>
#include <string.h>

#include "event/shelf.h"

struct walk {
    enum pl_row_kind kind;
    pl_vendor_event_fn *visit_event;
    pl_vendor_metric_fn *visit_metric;
    void *context;
};

static int visit(const struct walk *walk, struct pl_table_entry entry)
{
    const char *file = entry.table->pattern ? NULL : entry.table->name;

    if (walk->kind == PL_ROW_EVENT)
        return walk->visit_event(walk->context,
                                 &(struct pl_vendor_event){
                                     .name = pl_entry_name(entry),
                                     .pmu = pl_entry_field(entry, "Unit"),
                                     .topic = pl_entry_field(entry, "Topic"),
                                     .description = pl_entry_description(entry),
                                     .file = file,
                                     .deprecated = pl_entry_flag(entry, "Deprecated"),
                                 });
    struct pl_vendor_metric metric = {
        .name = pl_entry_name(entry),
        .expression = pl_entry_field(entry, "MetricExpr"),
        .groups = pl_entry_field(entry, "MetricGroup"),
        .description = pl_entry_description(entry),
        .scale_unit = pl_entry_field(entry, "ScaleUnit"),
        .pmu = pl_entry_field(entry, "Unit"),
        .constraint = pl_entry_field(entry, "MetricConstraint"),
        .file = file,
    };
    return walk->visit_metric(walk->context, &metric);
}

/* A row with `Compat` belongs to no CPU, so only its PMU shows that it is this machine's. */
static bool is_present(const struct pl_shelf *shelf, struct pl_table_entry entry)
{
    bool found = !pl_entry_field(entry, "Compat");

    for (size_t i = 0; !found && i < shelf->pmus.count; i++)
        found = pl_unit_covers(entry, pl_dir_name(&shelf->pmus, i));
    return found;
}

static int walk_table(const struct pl_shelf *shelf, size_t index, const struct walk *walk)
{
    const struct pl_table *table = &shelf->items[index].table;
    const struct pl_rows *rows = &table->rows[walk->kind];
    bool present = false;
    int status = 0;

    for (size_t i = 0; status == 0 && i < rows->count; i++) {
        struct pl_table_entry entry = {table, &rows->items[i]};

        if (i == 0 || entry.row->common != entry.row[-1].common)
            present = is_present(shelf, entry);
        if (present && !pl_shelf_hides(shelf, index, walk->kind, entry))
            status = visit(walk, entry);
    }
    return status;
}

static int walk_tables(const struct pl_event_names *names, const struct walk *walk,
                       struct pl_error *error)
{
    struct pl_shelf shelf;
    int status = pl_shelf_open(&shelf, names, error);

    for (size_t i = 0; status == 0 && i < shelf.count; i++) {
        /* Where Arm models are mixed, the formulas of one would be fed the counts of all. */
        if (walk->kind != PL_ROW_METRIC || !shelf.items[i].core)
            status = walk_table(&shelf, i, walk);
    }
    pl_shelf_close(&shelf);
    return status;
}

int pl_vendor_each_event(const struct pl_event_names *names, pl_vendor_event_fn *visit_event,
                         void *context, struct pl_error *error)
{
    struct walk walk = {.kind = PL_ROW_EVENT, .visit_event = visit_event, .context = context};

    return walk_tables(names, &walk, error);
}

int pl_vendor_each_metric(const struct pl_event_names *names, pl_vendor_metric_fn *visit_metric,
                          void *context, struct pl_error *error)
{
    struct walk walk = {.kind = PL_ROW_METRIC, .visit_metric = visit_metric, .context = context};

    return walk_tables(names, &walk, error);
}

const char *pl_vendor_group_description(const char *group)
{
    for (size_t i = 0; i < pl_builtin_count(); i++) {
        struct pl_table table = pl_builtin_table(i);
        struct pl_table_entry entry = {&table, pl_table_find(&table, PL_ROW_GROUP, group).items};

        if (entry.row)
            return pl_entry_description(entry);
    }
    return NULL;
}

static bool has_group(const char *groups, const char *word)
{
    char group[128];

    while (groups && *groups) {
        size_t size = strcspn(groups, ";");

        snprintf(group, sizeof(group), "%.*s", (int)size, groups);
        if (size > 0 && pl_name_compare(group, word) == 0)
            return true;
        groups += size + (groups[size] == ';');
    }
    return false;
}

const char *pl_vendor_metric_elsewhere(const char *word)
{
    for (size_t i = PL_TABLE_MODELS; i < pl_builtin_count(); i++) {
        struct pl_table table = pl_builtin_table(i);
        const struct pl_rows *rows = &table.rows[PL_ROW_METRIC];

        for (size_t j = 0; j < rows->count; j++) {
            struct pl_table_entry entry = {&table, &rows->items[j]};

            if (pl_name_compare(pl_entry_name(entry), word) == 0 ||
                has_group(pl_entry_field(entry, "MetricGroup"), word))
                return table.name;
        }
    }
    return NULL;
}
