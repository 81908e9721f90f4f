/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Lines for a server that acknowledges nothing. What was sent is kept for a while, to be sent
 * again if the connection breaks. It makes no system calls.
 */
#ifndef PL_OUTPUT_SPOOL_H
#define PL_OUTPUT_SPOOL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    PL_SPOOL_BYTES = 16 << 20
};

/* All zeros is empty. */
struct pl_spool {
    struct pl_parcel *oldest, *newest;
    struct pl_parcel *current; /* the first that this connection has not had whole */
    size_t offset;             /* into that */
    size_t size;
    uint64_t dropped; /* lines that were never sent */
};

/* Takes whole lines. To stay within its size, it drops the oldest. */
void pl_spool_add(struct pl_spool *spool, const char *text, size_t size);
/* The text to send next, or NULL. */
const char *pl_spool_peek(const struct pl_spool *spool, size_t *size);
/* That much of it was sent. */
void pl_spool_advance(struct pl_spool *spool, size_t size, uint64_t now);
/* The connection is gone, and the next one starts from the oldest line. */
void pl_spool_rewind(struct pl_spool *spool, uint64_t now);
/* Empties it, and counts what was not sent as dropped. */
void pl_spool_clear(struct pl_spool *spool);

#endif
