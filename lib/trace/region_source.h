/* SPDX-License-Identifier: GPL-2.0-only */
/* The source of pmu.regions: it collects what a program's threads have tallied on a board. */
#ifndef PL_TRACE_REGION_SOURCE_H
#define PL_TRACE_REGION_SOURCE_H

#include "pmulua_marker_board.h"
#include "source/source.h"

enum {
    PL_MOST_FUNCTIONS = 16
};

/* Of NAME or FILE:NAME. */
static inline const char *pl_function_name(const char *text)
{
    return strchr(text, ':') ? strrchr(text, ':') + 1 : text;
}

/* A row's readings: those of the events, then calls, then each event's least and most. */
struct pl_board {
    int fd;
    struct pmulua_m_board *shared; /* the program can write anything here, at any time */
    uint64_t token;
    struct pl_strings functions; /* to be probed */
    size_t calls;                /* its place among the readings */
    size_t counters;
    struct pl_board_event {
        int value;               /* its place in a tally, or -1 if it is not counted */
        size_t least;            /* the reading of its least, or 0 */
    } events[PMULUA_M_COUNTERS]; /* by reading */
};

int pl_board_open(struct pl_board *board, struct pl_error *error);
void pl_board_close(struct pl_board *board);

/* Its config->board is that board. */
extern const struct pl_source_ops pl_region_source;

#endif
