/* SPDX-License-Identifier: GPL-2.0-only */
/* One reader of a socket: its place in the lines that all share, and what it has missed. */
#ifndef PL_OUTPUT_SUBSCRIBER_H
#define PL_OUTPUT_SUBSCRIBER_H

#include "base/buf.h"

struct pl_missed {
    uint64_t rows, alerts, marks;
};

struct pl_subscriber {
    int fd, pid;
    bool full; /* its socket takes no more until it reads */
    bool gone;
    /* It is sent `own`, then word of any `untold` loss, then the shared lines from `at`. */
    struct pl_buf own;
    struct pl_missed untold, missed;
    size_t at;
};

/* Sends what its socket will take, without waiting. True if that was anything. */
bool pl_subscriber_send(struct pl_subscriber *subscriber, const struct pl_buf *shared);
/* Moves it on to the line at `to`. Alerts and marks are kept for it while there is room. */
void pl_subscriber_skip(struct pl_subscriber *subscriber, const struct pl_buf *shared, size_t to);
/* Skips the rest, tells it what it has missed even if it is not reading, and hangs up. */
void pl_subscriber_close(struct pl_subscriber *subscriber, const struct pl_buf *shared);

static inline bool pl_missed_any(const struct pl_missed *missed)
{
    return missed->rows || missed->alerts || missed->marks;
}

#endif
