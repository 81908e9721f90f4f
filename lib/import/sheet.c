/* SPDX-License-Identifier: GPL-2.0-only */
#include "import/sheet.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"

struct pl_sheet *pl_reel_find(const struct pl_reel *reel, const struct pl_item *item)
{
    return pl_map_find(&reel->sheets, item->watch.size ? item->watch.at : "", item->watch.size);
}

static bool is_place(enum pl_per per)
{
    return per == PL_PER_CPU || per == PL_PER_NAME;
}

bool pl_sheet_takes(const struct pl_sheet *sheet, const struct pl_item *item)
{
    /* Under -A, an event with percore=1 has the lines of cores. */
    return sheet->is_perf == (item->kind == PL_ITEM_COUNT) &&
           (sheet->per == item->per ||
            (sheet->is_perf && is_place(sheet->per) && is_place(item->per)));
}

uint64_t pl_sheet_slack(const struct pl_sheet *sheet, uint64_t duration_ns)
{
    /* A spreadsheet keeps 15 digits, which is 10 us of Unix time. */
    return MIN(MIN(duration_ns, sheet->duration_ns) / 8 + 20 * PL_US, duration_ns / 2);
}

static uint64_t special_key(const struct pl_sheet *sheet, const struct pl_item *item)
{
    if (item->per == PL_PER_TOTAL && !item->name.size)
        return PL_KEY_TOTAL;
    if (item->pid > 0 || item->tid > 0 || item->cpu >= 0 || (sheet->is_perf && sheet->has_places))
        return 0;
    return pl_span_is(item->name, "idle")           ? PL_KEY_IDLE
           : pl_span_is(item->name, "other")        ? PL_KEY_OTHER
           : pl_span_is(item->name, "unattributed") ? PL_KEY_UNATTRIBUTED
                                                    : 0;
}

static bool name_member(struct pl_sheet *sheet, struct pl_member *member,
                        const struct pl_item *item)
{
    uint64_t special = special_key(sheet, item);
    struct pl_identity *who;

    pl_buf_clear(&sheet->key);
    pl_buf_add(&sheet->key, item->name.at, item->name.size);
    if (sheet->has_places && item->cpu >= 0)
        pl_buf_printf(&sheet->key, "CPU%d", item->cpu);
    if (!pl_buf_text(&sheet->key))
        return false;
    if (special)
        who = pl_identity_special(special);
    else
        who = pl_identity_new(member->who ? member->who->key : PL_KEY_FIRST + sheet->next_key++,
                              item->pid, item->tid, sheet->has_places ? -1 : item->cpu,
                              sheet->key.data);
    if (!who)
        return false;
    pl_identity_drop(member->who);
    member->who = who;
    return true;
}

static void free_member(void *value)
{
    struct pl_member *member = value;

    pl_identity_drop(member->who);
    free(member->levels);
    free(member);
}

/* Of the key in the sheet's buffer. */
static struct pl_member *enter(struct pl_sheet *sheet, const struct pl_item *item, bool *again)
{
    const struct pl_buf *key = &sheet->key;

    if (key->failed)
        return NULL;
    struct pl_member *member = pl_map_find(&sheet->members, key->data, key->size);
    if (!member) {
        if (!(member = calloc(1, sizeof(*member) + key->size)))
            return NULL;
        member->key_size = key->size;
        memcpy(member->key, key->data, key->size);
        if (!name_member(sheet, member, item) ||
            pl_map_add(&sheet->members, member->key, member->key_size, member)) {
            free_member(member);
            return NULL;
        }
    } else if (member->ended && member->last_row != item->hash) {
        /* It is not the same row twice, so the pid is another's now. */
        pl_identity_assign(&member->who, NULL);
        member->ended = false;
        member->interval = 0;
        if (!name_member(sheet, member, item))
            return NULL;
    } else if ((item->pid > 0 || item->tid > 0) && !pl_span_is(item->name, member->who->name) &&
               !name_member(sheet, member, item)) {
        return NULL;
    }
    *again = member->interval == sheet->interval;
    if (!*again) {
        memset(member->seen, 0, sizeof(member->seen));
        member->is_new = !member->interval;
    }
    member->interval = sheet->interval;
    return member;
}

static struct pl_item as_cgroup(const struct pl_item *item)
{
    /* An event that is given no cgroup counts them all. */
    return (struct pl_item){.per = PL_PER_CGROUP,
                            .pid = -1,
                            .tid = -1,
                            .cpu = -1,
                            .name = item->cgroup.size ? item->cgroup : pl_span_of("/")};
}

static void start_key(struct pl_sheet *sheet, const struct pl_item *item)
{
    int ids[2] = {item->cpu >= 0 ? -2 - item->cpu : item->pid, item->tid};

    pl_buf_clear(&sheet->key);
    pl_buf_add(&sheet->key, ids, sizeof(ids));
    if (item->pid <= 0 && item->tid <= 0)
        pl_buf_add(&sheet->key, item->name.at, item->name.size);
}

struct pl_member *pl_sheet_member(struct pl_sheet *sheet, const struct pl_item *item, bool *again)
{
    if (!sheet->in_cgroups) {
        start_key(sheet, item);
        return enter(sheet, item, again);
    }
    struct pl_item cgroup = as_cgroup(item);
    bool is_part = item->per != PL_PER_TOTAL;
    start_key(sheet, is_part ? item : &cgroup);
    if (is_part) {
        pl_buf_char(&sheet->key, 0);
        pl_buf_add(&sheet->key, cgroup.name.at, cgroup.name.size);
    }
    struct pl_member *member = enter(sheet, &cgroup, again);
    if (member)
        member->is_part = is_part;
    return member;
}

struct pl_member *pl_sheet_owner(struct pl_sheet *sheet, const struct pl_item *item,
                                 struct pl_member *member)
{
    bool again;

    if (!member->is_part)
        return member;
    struct pl_item cgroup = as_cgroup(item);
    start_key(sheet, &cgroup);
    return enter(sheet, &cgroup, &again);
}

bool pl_sheet_leave(struct pl_sheet *sheet, struct pl_member *member, const struct pl_item *item)
{
    member->ended = true;
    member->last_row = item->hash;
    if (member->listed)
        return true;
    if (!PL_PUSH(sheet->leavers, sheet->leaver_count))
        return false;
    sheet->leavers[sheet->leaver_count - 1] = member;
    return member->listed = true;
}

static void drop_leavers(struct pl_sheet *sheet)
{
    free(sheet->leavers);
    sheet->leavers = NULL;
    sheet->leaver_count = 0;
}

void pl_sheet_sweep(struct pl_sheet *sheet)
{
    for (size_t i = 0; i < sheet->leaver_count; i++) {
        struct pl_member *member = sheet->leavers[i];

        member->listed = false;
        if (!member->ended)
            continue;
        pl_map_remove(&sheet->members, member->key, member->key_size);
        free_member(member);
    }
    drop_leavers(sheet);
}

static void free_heading(void *value)
{
    struct pl_heading *heading = value;

    free(heading->name);
    free(heading->unit);
    free(heading);
}

static int add_heading(struct pl_sheet *sheet, struct pl_span name, struct pl_span unit,
                       struct pl_heading **added)
{
    if (sheet->heading_count == PL_MAX_EVENTS)
        return -E2BIG;
    struct pl_heading *heading = *added = calloc(1, sizeof(*heading));
    if (!heading)
        return -ENOMEM;
    *heading = (struct pl_heading){strndup(name.at, name.size),
                                   strndup(unit.size ? unit.at : "", unit.size), name.size,
                                   .index = sheet->heading_count};
    if (!heading->name || !heading->unit ||
        pl_map_add(&sheet->by_name, name.at, name.size, heading)) {
        free_heading(heading);
        return -ENOMEM;
    }
    if (!PL_PUSH(sheet->headings, sheet->heading_count))
        return -ENOMEM;
    sheet->headings[heading->index] = heading;
    return 0;
}

static struct pl_heading *find_heading(const struct pl_sheet *sheet, struct pl_span name)
{
    /* It is nearly always the one after the last. */
    if (sheet->heading_count) {
        struct pl_heading *next = sheet->headings[sheet->guess % sheet->heading_count];

        if (pl_span_equals(name, (struct pl_span){next->name, next->size}))
            return next;
    }
    return pl_map_find(&sheet->by_name, name.at, name.size);
}

int pl_sheet_heading(struct pl_sheet *sheet, const struct pl_cell *cell, uint64_t *seen, bool add,
                     struct pl_heading **heading)
{
    struct pl_span name = cell->name;
    int status = 0;

    for (unsigned copy = 2;
         (*heading = find_heading(sheet, name)) && pl_bit(seen, (*heading)->index); copy++) {
        pl_buf_clear(&sheet->key);
        pl_buf_add(&sheet->key, cell->name.at, cell->name.size);
        pl_buf_printf(&sheet->key, " #%u", copy);
        if (sheet->key.failed)
            return -ENOMEM;
        name = (struct pl_span){sheet->key.data, sheet->key.size};
    }
    if (!*heading && (status = add ? add_heading(sheet, name, cell->unit, heading) : -ENOENT) < 0)
        return status;
    pl_bit_set(seen, (*heading)->index);
    sheet->guess = (*heading)->index + 1;
    return 0;
}

void pl_sheet_rewind(struct pl_sheet *sheet)
{
    struct pl_member *member;

    drop_leavers(sheet);
    /* perf's CPUs stay, so that one whose lines are missing is known to be. */
    if (!sheet->is_perf || sheet->per == PL_PER_THREAD || sheet->in_cgroups) {
        pl_map_clear(&sheet->members, free_member);
        sheet->next_key = 0;
    }
    PL_MAP_EACH(member, &sheet->members)
        member->interval = 0;
    pl_batch_free(sheet->open);
    free(sheet->samples);
    sheet->open = NULL;
    sheet->samples = NULL;
    sheet->first_member = NULL;
    sheet->interval = sheet->end_ns = sheet->duration_ns = sheet->empties = 0;
    sheet->holed = false;
}

static void free_sheet(void *value)
{
    struct pl_sheet *sheet = value;

    pl_sheet_rewind(sheet);
    pl_map_clear(&sheet->members, free_member);
    pl_map_clear(&sheet->by_name, free_heading);
    pl_buf_free(&sheet->key);
    free(sheet->headings);
    free(sheet->watch);
    free(sheet);
}

void pl_reels_clear(struct pl_text_tape *tape)
{
    for (size_t i = 0; i < tape->reel_count; i++) {
        pl_map_clear(&tape->reels[i].sheets, free_sheet);
        free(tape->reels[i].marks);
    }
    free(tape->reels);
    tape->reels = NULL;
    tape->reel_count = 0;
}
