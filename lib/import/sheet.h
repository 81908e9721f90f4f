/* SPDX-License-Identifier: GPL-2.0-only */
/* The rows of one watch in one run: what the first pass learns of them, and the second uses. */
#ifndef PL_IMPORT_SHEET_H
#define PL_IMPORT_SHEET_H

#include "base/map.h"
#include "import/feed.h"
#include "record/tape.h"

enum {
    PL_SAMPLES = 1024,
    PL_BIT_WORDS = PL_MAX_EVENTS / 64
};

/* One column of the file. */
struct pl_heading {
    char *name, *unit;
    size_t size;  /* of the name */
    size_t index; /* among the sheet's */
    uint64_t line;
    bool known, negative, dimmed; /* some value was; dimmed is multiplexed */
    bool not_counter;             /* it was empty where the coverage says that no counter was */
    uint64_t text_line;           /* the first that has words in it */
    int places;
    double most, total, summary;
    /* Once it is settled. */
    bool used, from_os, is_level;
    int shift; /* its count is the file's value times 10^this */
    size_t reading;
};

/* Someone who has rows. */
struct pl_member {
    struct pl_identity *who;
    uint64_t interval; /* the last in which it had a row, counted from 1 */
    bool is_new, is_part;
    bool ended, listed; /* it has exited in that interval, and is among the sheet's `leavers` */
    uint64_t last_row;  /* a hash of the row that said so */
    uint64_t seen[PL_BIT_WORDS], ever[PL_BIT_WORDS]; /* headings: in that interval, and in any */
    struct pl_reading *levels; /* the readings of its last row, if the sheet has a level */
    size_t key_size;
    char key[];
};

struct pl_sheet {
    char *watch;
    bool is_perf, timed;
    enum pl_per per; /* of its items */
    bool in_cgroups, has_places, has_tasks;
    bool tagged; /* its summary is called so */
    struct pl_heading **headings;
    size_t heading_count, guess;
    struct pl_map by_name, members;
    struct pl_member **leavers;
    size_t leaver_count;
    uint64_t next_key;
    struct pl_buf key;

    /* Where a pass is. */
    uint64_t interval, end_ns, duration_ns;

    /* What the first pass finds. */
    uint64_t first_line, first_end_ns, first_duration_ns, first_unix_ns, last_unix_ns;
    uint64_t first_running_ns, shortest_ns, longest_gap_ns, gap_line;
    uint64_t elapsed_ns, guessed_ns, grid_ns, summary_line;
    uint64_t *samples; /* lengths of intervals */
    size_t sample_count;
    struct {
        uint64_t count, line;
    } lengths[64]; /* of the intervals that are not flagged late, by their highest bit */
    int precision;
    struct pl_member *first_member;

    /* Once it is settled. */
    struct pl_track *track;
    bool on_grid, has_levels;

    /* The second pass. */
    struct pl_batch *open;
    uint64_t done_ns, slot, unix_offset_ns, empties;
    bool holed, present;
};

/* A run. */
struct pl_reel {
    uint64_t first_item; /* as the feed counts them */
    struct pl_clocks clocks;
    struct pl_map sheets; /* by watch */
    struct pl_mark *marks;
    size_t mark_count;
    struct pl_run *run; /* once it is settled */
};

struct pl_text_tape {
    struct pl_tape tape;
    struct pl_feed feed;
    struct pl_reel *reels;
    size_t reel_count;
    /* The second pass. */
    size_t reel, mark;
    bool held, ended;
    struct pl_map unflushed;
    bool flushing;
    struct pl_sheet *ready_sheet;
    struct pl_batch *ready, *given;
    struct pl_last_count {
        struct pl_sheet *sheet;
        struct pl_member *member;
        const struct pl_heading *heading;
        struct pl_cell cell;
        struct pl_reading reading;
    } last; /* perf's last count */
};

static inline bool pl_bit(const uint64_t *bits, size_t i)
{
    return bits[i / 64] >> i % 64 & 1;
}

static inline void pl_bit_set(uint64_t *bits, size_t i)
{
    bits[i / 64] |= UINT64_C(1) << i % 64;
}

/* A process may be called idle or other, and so have a row beside the one of that name. */
static inline bool pl_member_has_namesake(const struct pl_member *member)
{
    return member->who->key > PL_KEY_TOTAL && member->who->key < PL_KEY_FIRST;
}

/* Whether it is a task's last row. */
static inline bool pl_item_ends(const struct pl_item *item)
{
    return (item->flags & PL_EXIT) && (item->pid > 0 || item->tid > 0);
}

/* sheet.c: what both passes must decide alike. NULL is for want of memory. */

struct pl_sheet *pl_reel_find(const struct pl_reel *reel, const struct pl_item *item);
/* Whether the item's identity is of the kind that the sheet's are. */
bool pl_sheet_takes(const struct pl_sheet *sheet, const struct pl_item *item);
/* How far an interval may start from the end of the one before it, through rounding alone. */
uint64_t pl_sheet_slack(const struct pl_sheet *sheet, uint64_t duration_ns);
/* Whose row it is, in the sheet's current interval. `again` says that it has had one there. */
struct pl_member *pl_sheet_member(struct pl_sheet *sheet, const struct pl_item *item, bool *again);
/* Whose row a count of perf's is added to: its cgroup's, if it is that of a CPU in one. */
struct pl_member *pl_sheet_owner(struct pl_sheet *sheet, const struct pl_item *item,
                                 struct pl_member *member);
/* Notes a last row. False without memory. */
bool pl_sheet_leave(struct pl_sheet *sheet, struct pl_member *member, const struct pl_item *item);
/* Forgets those who have left. Call it between intervals. */
void pl_sheet_sweep(struct pl_sheet *sheet);
/*
 * The cell's heading, or the first of its copies that is not in `seen`, where it is then marked.
 * Gives 0, or -E2BIG, -ENOMEM or, if it may add none, -ENOENT.
 */
int pl_sheet_heading(struct pl_sheet *sheet, const struct pl_cell *cell, uint64_t *seen, bool add,
                     struct pl_heading **heading);
/* Makes it ready for another pass. */
void pl_sheet_rewind(struct pl_sheet *sheet);
void pl_reels_clear(struct pl_text_tape *tape);

/* survey.c: the first pass. */
int pl_survey(struct pl_text_tape *tape, struct pl_error *error);
/* settle.c and columns.c: describe a sheet as a track. */
int pl_sheet_settle(struct pl_sheet *sheet, struct pl_feed *feed, const struct pl_reel *reel,
                    struct pl_error *error);
int pl_sheet_columns(struct pl_sheet *sheet, struct pl_parser *parser, struct pl_error *error);

/* rows.c: adds the parser's item to the sheet's open batch, and finishes that batch. */
int pl_rows_add(struct pl_text_tape *tape, struct pl_sheet *sheet, struct pl_error *error);
void pl_rows_share(struct pl_text_tape *tape, double coverage);
int pl_rows_finish(struct pl_sheet *sheet, struct pl_error *error);
/* player.c: the second pass. */
extern const struct pl_tape_ops pl_text_ops;
int pl_text_changed(struct pl_error *error);

#endif
