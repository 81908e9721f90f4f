/* SPDX-License-Identifier: GPL-2.0-only */
/* The second pass: gathers items into batches, and fills in the intervals between them. */
#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "import/sheet.h"

int pl_text_changed(struct pl_error *error)
{
    return pl_fail(error, EIO, "it has changed while it was being read; use a copy of it");
}

static struct pl_batch *begin_batch(struct pl_sheet *sheet, uint64_t end_ns, bool late)
{
    const struct pl_track *track = sheet->track;
    uint64_t every = track->schema.every_ns, length = end_ns - sheet->done_ns;
    struct pl_batch *batch = pl_batch_new(track->schema.readings);
    /* A read that is a little late does not skip a slot, unless its row says so. */
    uint64_t slots =
        !late && length < 2 * every - every / 8 ? 1 : MAX((length + every / 2) / every, 1);

    if (!batch)
        return NULL;
    batch->start_ns = sheet->done_ns;
    batch->end_ns = sheet->done_ns = end_ns;
    batch->first_slot = sheet->slot;
    if (sheet->on_grid)
        slots = MAX(pl_minus((end_ns + every - 1) / every, sheet->slot), 1);
    sheet->slot += slots;
    batch->last_slot = sheet->slot - 1;
    batch->unix_offset_ns = sheet->unix_offset_ns;
    batch->flags = slots > 1 ? PL_LATE : 0;
    if ((end_ns == track->end_ns || (batch->start_ns == track->start_ns && !sheet->is_perf)) &&
        length < every - (sheet->on_grid ? 0 : every / 20))
        batch->flags |= PL_SHORT;
    return batch;
}

/* The next of the intervals up to `until_ns` that have no rows. */
static struct pl_batch *make_empty(struct pl_sheet *sheet, uint64_t until_ns)
{
    uint64_t every = sheet->track->schema.every_ns, gap = until_ns - sheet->done_ns;
    uint64_t left = MAX((gap + every / 2) / every, 1);
    /* These always have a row. */
    bool lost = sheet->holed || sheet->per == PL_PER_TOTAL || sheet->per == PL_PER_CPU;
    /* Once every window has long been empty, the steps grow, so that no gap takes long. */
    uint64_t steps = lost ? left : MIN(left, 1 + pl_minus(sheet->empties, PL_MOST_REPEATS) / 100);
    uint64_t step = sheet->on_grid ? every : gap / left;
    struct pl_batch *batch =
        begin_batch(sheet, steps == left ? until_ns : sheet->done_ns + steps * step, false);

    sheet->empties += steps;
    if (batch)
        batch->flags |= (lost ? PL_LOST : 0) | (sheet->present ? PL_PRESENT : 0);
    return batch;
}

static bool has_subjects(const struct pl_sheet *sheet)
{
    const struct pl_member *member;

    PL_MAP_EACH(member, &sheet->members) {
        if (member->who->key != PL_KEY_OTHER && member->who->key != PL_KEY_UNATTRIBUTED)
            return true;
    }
    return false;
}

static int close_batch(struct pl_text_tape *tape, struct pl_sheet *sheet, struct pl_error *error)
{
    int status = pl_rows_finish(sheet, error);

    sheet->present = has_subjects(sheet);
    tape->ready = sheet->open;
    tape->ready_sheet = sheet;
    tape->last.sheet = NULL;
    sheet->open = NULL;
    return status;
}

/* Takes the held item, unless a batch has to go out first. */
static int take_row(struct pl_text_tape *tape, struct pl_error *error)
{
    const struct pl_item *item = &tape->feed.parser.item;
    struct pl_sheet *sheet = pl_reel_find(&tape->reels[tape->reel], item);

    if (sheet && sheet->timed && !item->timed) {
        tape->held = false;
        tape->last.sheet = NULL;
        return 0;
    }
    if (!sheet || !pl_sheet_takes(sheet, item))
        return pl_text_changed(error);
    uint64_t end = sheet->timed ? item->end_ns : sheet->track->end_ns;
    if (sheet->open && sheet->open->end_ns != end)
        return close_batch(tape, sheet, error);
    if (!sheet->open) {
        uint64_t start = sheet->is_perf ? sheet->done_ns : end - item->duration_ns;

        if (end < sheet->done_ns)
            return pl_text_changed(error);
        if (start > sheet->done_ns + pl_sheet_slack(sheet, item->duration_ns)) {
            tape->ready_sheet = sheet;
            return (tape->ready = make_empty(sheet, start)) ? 0 : pl_no_memory(error);
        }
        if (!sheet->is_perf)
            sheet->unix_offset_ns = item->unix_ns ? item->unix_ns - end : 0;
        if (!(sheet->open = begin_batch(sheet, end, item->flags & PL_LATE)))
            return pl_no_memory(error);
        sheet->open->flags |= sheet->holed ? PL_LOST : 0;
        sheet->holed = false;
        sheet->empties = 0;
        sheet->interval++;
        sheet->duration_ns = item->duration_ns;
    }
    tape->held = false;
    return pl_rows_add(tape, sheet, error);
}

/* Where a missing row would pass for a sleeping one, the intervals around the hole are lost. */
static void take_hole(const struct pl_reel *reel)
{
    struct pl_sheet *sheet;

    PL_MAP_EACH(sheet, &reel->sheets) {
        if (sheet->is_perf ? sheet->per != PL_PER_THREAD : sheet->per == PL_PER_TOTAL)
            continue;
        sheet->holed = true;
        if (sheet->open)
            sheet->open->flags |= PL_LOST;
    }
}

static bool give_mark(struct pl_text_tape *tape, uint64_t before_ns, struct pl_entry *entry)
{
    const struct pl_reel *reel = &tape->reels[tape->reel];

    if (tape->mark == reel->mark_count || reel->marks[tape->mark].mono_ns >= before_ns)
        return false;
    *entry = (struct pl_entry){PL_ENTRY_MARK, reel->run, .mark = &reel->marks[tape->mark++]};
    return true;
}

/* Gives 1 with an entry, and otherwise goes one step towards the next run. */
static int end_reel(struct pl_text_tape *tape, struct pl_entry *entry, struct pl_error *error)
{
    if (!tape->flushing)
        tape->unflushed = tape->reels[tape->reel].sheets;
    tape->flushing = true;
    struct pl_sheet *sheet = pl_map_step(&tape->unflushed);
    if (sheet)
        return sheet->open ? close_batch(tape, sheet, error) : 0;
    if (give_mark(tape, PL_NEVER, entry))
        return 1;
    tape->flushing = false;
    tape->mark = 0;
    tape->reel++;
    return 0;
}

static int step(struct pl_text_tape *tape, struct pl_entry *entry, struct pl_error *error)
{
    const struct pl_item *item = &tape->feed.parser.item;

    if (tape->ready) {
        if (give_mark(tape, tape->ready->end_ns, entry))
            return 1;
        *entry = (struct pl_entry){PL_ENTRY_BATCH, tape->reels[tape->reel].run,
                                   tape->ready_sheet->track, .batch = tape->given = tape->ready};
        tape->ready = NULL;
        return 1;
    }
    if (!tape->held && !tape->ended) {
        int status = pl_feed_next(&tape->feed, error);

        if (status < 0)
            return status == PL_AGAIN ? pl_text_changed(error) : status;
        tape->held = status;
        tape->ended = !status;
    }
    if (tape->ended || (tape->reel + 1 < tape->reel_count &&
                        tape->feed.given >= tape->reels[tape->reel + 1].first_item))
        return end_reel(tape, entry, error);
    if (item->kind == PL_ITEM_ROW || item->kind == PL_ITEM_COUNT)
        return take_row(tape, error);
    if (item->kind == PL_ITEM_SHARE)
        pl_rows_share(tape, item->coverage);
    if (item->kind == PL_ITEM_HOLE)
        take_hole(&tape->reels[tape->reel]);
    tape->held = false;
    return 0;
}

static int named(const struct pl_tape *tape, int status, struct pl_error *error)
{
    if (status < 0)
        pl_error_prefix(error, "%.300s: ", tape->path);
    return status;
}

static int next(struct pl_tape *base, struct pl_entry *entry, struct pl_error *error)
{
    struct pl_text_tape *tape = (struct pl_text_tape *)base;
    int status = 0;

    pl_batch_free(tape->given);
    tape->given = NULL;
    while (status == 0 && tape->reel < tape->reel_count)
        status = step(tape, entry, error);
    base->progress = tape->ended ? 1 : pl_feed_progress(&tape->feed);
    return named(base, status, error);
}

static void drop_batches(struct pl_text_tape *tape)
{
    pl_batch_free(tape->ready);
    pl_batch_free(tape->given);
    tape->ready = tape->given = NULL;
}

static int start_again(struct pl_tape *base, struct pl_error *error)
{
    struct pl_text_tape *tape = (struct pl_text_tape *)base;
    struct pl_sheet *sheet;

    drop_batches(tape);
    tape->reel = tape->mark = 0;
    tape->held = tape->ended = tape->flushing = false;
    tape->last.sheet = NULL;
    base->progress = 0;
    for (size_t i = 0; i < tape->reel_count; i++) {
        PL_MAP_EACH(sheet, &tape->reels[i].sheets) {
            const struct pl_track *track = sheet->track;

            pl_sheet_rewind(sheet);
            sheet->done_ns = track->start_ns;
            sheet->slot = sheet->on_grid ? track->start_ns / track->schema.every_ns : 0;
            sheet->unix_offset_ns = track->unix_offset_ns;
        }
    }
    return named(base, pl_feed_rewind(&tape->feed, error), error);
}

static int list_marks(struct pl_tape *base, pl_mark_fn *take, void *context, struct pl_error *error)
{
    const struct pl_text_tape *tape = (struct pl_text_tape *)base;

    (void)error;
    for (const struct pl_reel *reel = tape->reels; reel < tape->reels + tape->reel_count; reel++) {
        for (size_t i = 0; i < reel->mark_count; i++) {
            if (!take(context, reel->run, &reel->marks[i]))
                return 0;
        }
    }
    return 0;
}

static void clear(struct pl_tape *base)
{
    struct pl_text_tape *tape = (struct pl_text_tape *)base;

    drop_batches(tape);
    pl_reels_clear(tape);
    pl_feed_clear(&tape->feed);
}

const struct pl_tape_ops pl_text_ops = {next, start_again, list_marks, clear, NULL};
