/* SPDX-License-Identifier: GPL-2.0-only */
/* Readings that hold the least or the most that one call of a region counted. */
#ifndef PL_BASE_EXTREME_H
#define PL_BASE_EXTREME_H

#include <string.h>

#include "base/view.h"

/* More bits for a PL_FROM_OS reading. Recordings hold them. Without a call, it is all zeros. */
enum {
    PL_OS_LEAST = 16,
    PL_OS_MOST = 32
};

#define PL_LEAST_SUFFIX "_min"
#define PL_MOST_SUFFIX "_max"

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

/* PL_OS_LEAST, PL_OS_MOST or 0. Such a column is a level, since it has no rate and no total. */
static inline unsigned pl_column_is_extreme(const struct pl_column *column)
{
    const char *suffix = column->is_level ? strrchr(column->name, '_') : NULL;

    if (suffix && !strcmp(suffix, PL_LEAST_SUFFIX))
        return PL_OS_LEAST;
    return suffix && !strcmp(suffix, PL_MOST_SUFFIX) ? PL_OS_MOST : 0;
}

#endif
