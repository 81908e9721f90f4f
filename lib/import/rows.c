/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns values, which are already scaled, back into readings that give them again. */
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "import/sheet.h"

/* perf's CSV cuts the percentage down to a whole one, so a count at 0 had under 1%. */
#define LEAST_COVERAGE 0.005

static struct pl_reading make_reading(const struct pl_heading *heading, const struct pl_cell *cell,
                                      const struct pl_batch *batch, double coverage,
                                      uint64_t running_ns)
{
    uint64_t length = MAX(batch->end_ns - batch->start_ns, 2), value = 0;
    bool known =
        cell &&
        (cell->state == PL_CELL_SLEPT ||
         (cell->state == PL_CELL_NUMBER && pl_number_scale(&cell->number, heading->shift, &value)));

    if (heading->from_os)
        return pl_reading_of(known ? value : 0,
                             (known ? PL_OS_KNOWN : PL_OS_UNKNOWN) |
                                 (heading->is_level ? PL_OS_LEVEL : 0),
                             PL_FROM_OS | batch->end_ns);
    if (!known)
        return pl_reading_of(0, length, 0);
    if (cell->state == PL_CELL_SLEPT)
        return pl_reading_of(0, 0, 0);
    running_ns = running_ns < PL_LATEST_NS / 1000 ? running_ns : 0;
    if (!(coverage < 1))
        return pl_reading_of(value, running_ns ? running_ns : length,
                             running_ns ? running_ns : length);
    coverage = coverage >= 1e-3 || (coverage > 0 && !running_ns) ? coverage : LEAST_COVERAGE;
    uint64_t running = running_ns ? running_ns : MAX((uint64_t)round((double)length * coverage), 1);
    uint64_t enabled =
        MAX(running_ns ? (uint64_t)round((double)running / coverage) : length, running + 1);
    uint64_t count = MIN((uint64_t)((double)value * coverage), value);
    return (struct pl_reading){count, enabled, running, value - count, enabled - running};
}

static void add_missing(const struct pl_sheet *sheet, const struct pl_member *member,
                        struct pl_row *row)
{
    /* perf leaves out a thread's zeros, and a CPU has no line for an event that it never counts. */
    bool is_cpu = sheet->is_perf && !sheet->in_cgroups && sheet->per != PL_PER_TOTAL;

    for (size_t i = 0; i < sheet->heading_count; i++) {
        const struct pl_heading *heading = sheet->headings[i];

        if (!heading->used || (member->interval == sheet->interval && pl_bit(member->seen, i)) ||
            (is_cpu && (sheet->per == PL_PER_THREAD || !pl_bit(member->ever, i))))
            continue;
        struct pl_reading unknown = make_reading(heading, NULL, sheet->open, 0, 0);
        /* A line that is cut off or damaged lowers a sum's coverage, and adds no guess to it. */
        if (sheet->is_perf && !heading->from_os)
            unknown.inferred_ns = unknown.enabled;
        pl_readings_add(&row->readings[heading->reading], &unknown, 1);
    }
}

/* A row's coverage is its lowest, so an unknown event's 0 says nothing of the others. */
static double coverage_of(const struct pl_item *item)
{
    return item->kind == PL_ITEM_ROW && item->coverage <= 0 ? 1 : item->coverage;
}

static int add_cells(struct pl_text_tape *tape, struct pl_sheet *sheet, struct pl_member *member,
                     struct pl_member *owner, struct pl_row *row, struct pl_error *error)
{
    const struct pl_parser *parser = &tape->feed.parser;
    const struct pl_item *item = &parser->item;

    for (const struct pl_cell *cell = parser->cells; cell < parser->cells + item->count; cell++) {
        struct pl_heading *heading;
        int status = pl_sheet_heading(sheet, cell, member->seen, false, &heading);

        if (status < 0)
            return status == -ENOENT ? pl_text_changed(error) : pl_no_memory(error);
        pl_bit_set(owner->seen, heading->index);
        if (!heading->used)
            continue;
        struct pl_reading reading =
            make_reading(heading, cell, sheet->open, coverage_of(item), item->running_ns);
        pl_readings_add(&row->readings[heading->reading], &reading, 1);
        /* Where records were lost, a row of unknowns does not say that it ran. */
        if (cell->state == PL_CELL_NUMBER || (!sheet->is_perf && !(item->flags & PL_LOST)) ||
            (sheet->is_perf && cell->state == PL_CELL_UNKNOWN && heading->known))
            row->flags |= PL_RAN;
        if (sheet->is_perf && !heading->from_os)
            tape->last = (struct pl_last_count){sheet, owner, heading, *cell, reading};
    }
    return 0;
}

static bool keep_levels(const struct pl_sheet *sheet, struct pl_member *member,
                        const struct pl_row *row)
{
    size_t size = sheet->open->events * sizeof(*row->readings);

    if (!member->levels && !(member->levels = malloc(size)))
        return false;
    memcpy(member->levels, row->readings, size);
    return true;
}

int pl_rows_add(struct pl_text_tape *tape, struct pl_sheet *sheet, struct pl_error *error)
{
    const struct pl_item *item = &tape->feed.parser.item;
    struct pl_batch *batch = sheet->open;
    bool again;
    struct pl_member *member = pl_sheet_member(sheet, item, &again);
    struct pl_member *owner = member ? pl_sheet_owner(sheet, item, member) : NULL;
    struct pl_row *row = owner ? pl_batch_row(batch, owner->who) : NULL;

    if (!row)
        return pl_no_memory(error);
    if (again && !sheet->is_perf) {
        if (!pl_member_has_namesake(member))
            return 0;
        memset(member->seen, 0, sizeof(member->seen));
    }
    int status = add_cells(tape, sheet, member, owner, row, error);
    if (status < 0 || sheet->is_perf)
        return status;
    row->flags |= item->flags;
    if ((item->flags & PL_LATE) && member->is_new && sheet->on_grid &&
        batch->first_slot == batch->last_slot && item->per != PL_PER_TOTAL)
        row->flags |= PL_BACKLOG;
    if (item->count < sheet->heading_count)
        add_missing(sheet, member, row);
    if (pl_item_ends(item)) {
        row->flags |= PL_GONE;
        return pl_sheet_leave(sheet, member, item) ? 0 : pl_no_memory(error);
    }
    return !sheet->has_levels || keep_levels(sheet, member, row) ? 0 : pl_no_memory(error);
}

void pl_rows_share(struct pl_text_tape *tape, double coverage)
{
    struct pl_last_count *last = &tape->last;
    const struct pl_batch *batch = last->sheet ? last->sheet->open : NULL;
    struct pl_row *row = batch ? pl_batch_find(batch, last->member->who->key) : NULL;

    if (!row)
        return;
    struct pl_reading reading = make_reading(
        last->heading, last->cell.state == PL_CELL_SLEPT ? NULL : &last->cell, batch, coverage, 0);
    pl_reading_subtract(&row->readings[last->heading->reading], &last->reading);
    pl_readings_add(&row->readings[last->heading->reading], &reading, 1);
    last->sheet = NULL;
}

/* A level stands while its process sleeps, and a sum of levels takes only those of one time. */
static void repeat_levels(const struct pl_sheet *sheet, const struct pl_member *member,
                          struct pl_row *row)
{
    for (size_t i = 0; i < sheet->heading_count; i++) {
        const struct pl_heading *heading = sheet->headings[i];

        if (!heading->used || !heading->is_level)
            continue;
        row->readings[heading->reading] = member->levels[heading->reading];
        row->readings[heading->reading].running = PL_FROM_OS | sheet->open->end_ns;
    }
}

int pl_rows_finish(struct pl_sheet *sheet, struct pl_error *error)
{
    struct pl_batch *batch = sheet->open;
    const struct pl_member *member;
    unsigned common = PL_LOST;

    pl_sheet_sweep(sheet);
    for (size_t i = 0; i < batch->count && common; i++)
        common &= pl_batch_at(batch, i)->flags;
    batch->flags |= common | PL_PRESENT;
    if (sheet->is_perf ? sheet->per == PL_PER_THREAD && !sheet->in_cgroups : !sheet->has_levels)
        return 0;
    PL_MAP_EACH(member, &sheet->members) {
        bool here = member->interval == sheet->interval;

        if (sheet->is_perf ? member->is_part || (sheet->in_cgroups && !here) : here)
            continue;
        struct pl_row *row = pl_batch_row(batch, member->who);
        if (!row)
            return pl_no_memory(error);
        if (!sheet->is_perf) {
            repeat_levels(sheet, member, row);
            continue;
        }
        add_missing(sheet, member, row);
        /* Otherwise it would pass for one that slept. */
        for (size_t i = 0; i < batch->events; i++)
            row->flags |= !here && row->readings[i].enabled ? PL_RAN : 0;
    }
    return 0;
}
