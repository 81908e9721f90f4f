/* SPDX-License-Identifier: GPL-2.0-only */
#include "event/shelf.h"

#include <stdlib.h>
#include <string.h>

static void shelve(struct pl_shelf *shelf, struct pl_table table, const char *core)
{
    shelf->items[shelf->count++] = (struct pl_shelved){.table = table, .core = core};
}

static void shelve_model(struct pl_shelf *shelf, const char *id, const char *core)
{
    for (size_t i = PL_TABLE_MODELS; i < pl_builtin_count(); i++) {
        struct pl_table table = pl_builtin_table(i);

        if (pl_vendor_cpu_matches(table.pattern, id)) {
            shelve(shelf, table, core);
            shelf->model = shelf->model ? shelf->model : table.name;
            return;
        }
    }
}

/* An Arm machine may mix models, each with a PMU of its own. */
static void shelve_models(struct pl_shelf *shelf)
{
    struct pl_cpu_id ids[PL_CORE_KINDS];
    const char *cores[PL_CORE_KINDS];
    size_t count = 0;
    uint64_t midr;

    if (pl_term_number(shelf->cpu.text, &midr)) {
        for (size_t i = 0; i < shelf->pmus.count && count < PL_CORE_KINDS; i++) {
            cores[count] = pl_dir_name(&shelf->pmus, i);
            count += pl_cpu_id_of_pmu(cores[count], &ids[count]);
        }
    }
    if (count < 2)
        shelve_model(shelf, shelf->cpu.text, NULL);
    for (size_t i = 0; count >= 2 && i < count; i++)
        shelve_model(shelf, ids[i].text, cores[i]);
}

int pl_shelf_open(struct pl_shelf *shelf, const struct pl_event_names *names,
                  struct pl_error *error)
{
    *shelf = (struct pl_shelf){.cpu = pl_vendor_cpu_id()};
    int status = pl_sysfs_check_listing(pl_sysfs_list_pmus(&shelf->pmus), error);

    if (status < 0)
        return status;
    for (size_t i = names ? names->file_count : 0; i > 0; i--)
        shelve(shelf, names->files[i - 1], NULL);
    shelve_models(shelf);
    shelve(shelf, pl_builtin_table(PL_TABLE_SYSTEMS), NULL);
    return 0;
}

void pl_shelf_close(struct pl_shelf *shelf)
{
    pl_dir_free(&shelf->pmus);
}

int pl_parser_shelve(struct pl_event_parser *parser)
{
    if (parser->shelf)
        return 0;
    parser->shelf = malloc(sizeof(*parser->shelf));
    return parser->shelf ? pl_shelf_open(parser->shelf, &parser->names, parser->error)
                         : pl_no_memory(parser->error);
}

/* A name for one kind of core leaves that of the other kinds alone. */
static bool overrides(struct pl_table_entry entry, struct pl_table_entry other)
{
    if (!pl_unit_is_core(entry) || !pl_unit_is_core(other))
        return true;
    struct pl_pmu_name pmu = pl_unit_pmu(entry);
    return strcmp(pmu.text, "cpu") == 0 || pl_unit_names(other, pmu.text);
}

bool pl_shelf_hides(const struct pl_shelf *shelf, size_t count, enum pl_row_kind kind,
                    struct pl_table_entry entry)
{
    for (size_t i = 0; i < count; i++) {
        const struct pl_table *table = &shelf->items[i].table;
        struct pl_rows rows = pl_table_find(table, kind, pl_entry_name(entry));

        for (size_t j = 0; j < rows.count; j++)
            if (overrides((struct pl_table_entry){table, &rows.items[j]}, entry))
                return true;
    }
    return false;
}

bool pl_shelf_find(const struct pl_shelf *shelf, const char *name, const char *pmu,
                   struct pl_table_entry *entry)
{
    size_t files = 0;

    for (size_t i = 0; i < shelf->count; i++) {
        const struct pl_shelved *item = &shelf->items[i];
        struct pl_rows rows = pl_table_find(&item->table, PL_ROW_EVENT, name);

        for (size_t j = 0; j < rows.count; j++) {
            *entry = (struct pl_table_entry){&item->table, &rows.items[j]};
            if (item->core && pl_unit_is_core(*entry) && strcmp(item->core, pmu) != 0)
                continue;
            if (pl_unit_covers(*entry, pmu) && !pl_shelf_hides(shelf, files, PL_ROW_EVENT, *entry))
                return true;
        }
        files += !item->table.pattern;
    }
    return false;
}

bool pl_shelf_has(const struct pl_shelf *shelf, const char *name, struct pl_table_entry *entry)
{
    for (size_t i = 0; i < shelf->count; i++) {
        *entry = (struct pl_table_entry){.table = &shelf->items[i].table};
        entry->row = pl_table_find(entry->table, PL_ROW_EVENT, name).items;
        if (entry->row)
            return true;
    }
    return false;
}
