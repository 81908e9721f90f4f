/* SPDX-License-Identifier: GPL-2.0-only */
/* Readings that hold the least or the most that one call of a region counted. */
#ifndef PL_BASE_EXTREME_H
#define PL_BASE_EXTREME_H

#include "base/view.h"

/* More bits for a PL_FROM_OS reading. Recordings hold them. Without a call, it is all zeros. */
enum {
    PL_OS_LEAST = 16,
    PL_OS_MOST = 32
};

static inline struct pl_reading pl_extreme_of(uint64_t count, unsigned kind)
{
    return pl_reading_of(count, PL_OS_KNOWN | kind, PL_FROM_OS);
}

static inline bool pl_reading_is_extreme(const struct pl_reading *reading)
{
    return pl_reading_is_os(reading) && (reading->enabled & (PL_OS_LEAST | PL_OS_MOST));
}

static inline void pl_extreme_add(struct pl_reading *to, const struct pl_reading *from)
{
    if (!pl_reading_is_extreme(to) ||
        (from->enabled & PL_OS_LEAST ? from->count < to->count : from->count > to->count))
        *to = *from;
}

#endif
