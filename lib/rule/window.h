/* SPDX-License-Identifier: GPL-2.0-only */
/* One identity's readings over its last few intervals. Intervals in which it slept take no room. */
#ifndef PL_RULE_WINDOW_H
#define PL_RULE_WINDOW_H

#include <stdbool.h>

#include "base/batch.h"

struct pl_window {
    size_t events, count;
    struct pl_row *sum; /* has PL_RAN while the window holds anything */
    /* Private: a ring of entries. */
    char *entries;
    size_t first, capacity;
};

/* Each gives 0 or -ENOMEM. */
int pl_window_init(struct pl_window *window, size_t events);
int pl_window_add(struct pl_window *window, uint64_t slot, const struct pl_reading *readings);
/* Of a row that did not run: its levels, and whether /proc can be read, hold until the next. */
void pl_window_note(struct pl_window *window, const struct pl_reading *readings);
/* Takes out what is older than this slot. */
void pl_window_slide(struct pl_window *window, uint64_t first_slot);
void pl_window_clear(struct pl_window *window);

#endif
