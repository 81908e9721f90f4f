/* SPDX-License-Identifier: MIT */
/*
 * Part of pmulua_marker.h, under its licence: the memory that a program shares with pmulua.
 * Built programs hold its layout, so that must not change.
 */
#ifndef PMULUA_MARKER_BOARD_H
#define PMULUA_MARKER_BOARD_H

#include <stddef.h>
#include <stdint.h>

#define PMULUA_M_VARIABLE "PMULUA_REGIONS" /* pmulua's pid, the descriptor, and the token */
enum {
    PMULUA_M_THREADS = 1024,
    PMULUA_M_REGIONS = 256,
    PMULUA_M_DEPTH = 32,
    PMULUA_M_NAME = 64,
    PMULUA_M_COUNTERS = 16,
    PMULUA_M_VALUES = PMULUA_M_COUNTERS + 1, /* the time on the CPU follows the counters */
    PMULUA_M_PAGES = 64
};
/* A tally: calls, those that were counted throughout, then three words for each value. */
enum {
    PMULUA_M_CALLS,
    PMULUA_M_WHOLE,
    PMULUA_M_FIRST
};
enum {
    PMULUA_M_TOTAL,
    PMULUA_M_LEAST,
    PMULUA_M_MOST,
    PMULUA_M_EACH
};
enum {
    PMULUA_M_FREE,
    PMULUA_M_CLAIMED,
    PMULUA_M_READY
};
/* The thread adds to one bank. pmulua turns it to the other unless it is busy, so neither waits. */
enum {
    PMULUA_M_BANK = 1,
    PMULUA_M_BUSY = 2,
    PMULUA_M_NEWS = 4
};
enum {
    PMULUA_M_UNBEGUN,
    PMULUA_M_TOO_DEEP,
    PMULUA_M_TOO_MANY,
    PMULUA_M_CUT_NAME,
    PMULUA_M_NO_SLOT,
    PMULUA_M_REFUSED,
    PMULUA_M_UNREAD,
    PMULUA_M_TROUBLES
};

struct pmulua_m_region {
    uint32_t parent; /* its number plus 1, or 0 */
    char name[PMULUA_M_NAME];
};

struct pmulua_m_slot {
    /* The thread holds a robust mutex here for life. The kernel marks it at an exit or exec. */
    uint64_t lock[8];
    uint32_t lock_word; /* which 32 bits of it */
    int32_t pid, tid;
    uint32_t state, regions, depth;
    struct pmulua_m_region region[PMULUA_M_REGIONS];
    uint64_t tallies[2 * PMULUA_M_REGIONS * (PMULUA_M_FIRST + PMULUA_M_EACH * PMULUA_M_VALUES)];
};

struct pmulua_m_board {
    uint64_t token, pid_namespace;
    uint32_t counters, direct, closed, refusal;
    uint64_t attrs[PMULUA_M_COUNTERS][32]; /* each a perf_event_attr */
    uint64_t troubles[PMULUA_M_TROUBLES];
    uint32_t use[PMULUA_M_THREADS];
    struct pmulua_m_slot slots[PMULUA_M_THREADS];
};

static inline size_t pmulua_m_tally_words(size_t counters)
{
    return PMULUA_M_FIRST + PMULUA_M_EACH * (counters + 1);
}

static inline uint64_t *pmulua_m_tally(struct pmulua_m_slot *slot, size_t counters, size_t region,
                                       uint32_t state)
{
    return slot->tallies + (2 * region + (state & PMULUA_M_BANK)) * pmulua_m_tally_words(counters);
}

#endif
