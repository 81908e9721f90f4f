/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * One process's disk bytes. The kernel adds those of a reaped child to its parent's, and this takes
 * them apart again: the parent's own, what the child was seen to have, and the rest.
 */
#ifndef PL_SOURCE_READING_BYTES_H
#define PL_SOURCE_READING_BYTES_H

#include "target/procfs.h"

/* Read, and written. */
enum {
    PL_WAYS = 2
};

/* Starts zeroed, but for an `fd` of -1. It then counts from the process's birth. */
struct pl_bytes {
    int fd;
    bool unreadable;
    uint64_t total[PL_WAYS]; /* as the kernel last gave it */
    /* Private. */
    uint64_t fresh[PL_WAYS], of_threads[PL_WAYS]; /* since the last split */
    uint64_t expected[PL_WAYS], overdue[PL_WAYS]; /* from children that have gone */
    unsigned patience;                            /* rounds until `overdue` is written off */
    uint64_t reaped_faults;
    bool reaps, just_reaped;
    struct pl_thread_bytes {
        unsigned tid;
        uint64_t total[PL_WAYS];
    } * threads; /* by rising tid */
    size_t thread_count;
};

/*
 * Reads /proc/PID/NAME, and keeps it open in *fd if that is below `fd_limit`: it is quicker, and
 * only root can open a zombie's io.
 */
bool pl_kept_read(int *fd, int fd_limit, int pid, const char *name, char *text, size_t size);
/* Whether there is anything new to read. */
bool pl_bytes_changed(struct pl_bytes *bytes, int pid, int fd_limit);
/* Reads them, and then `stat`. Returns 0, or the negative errno of reading `stat`. */
int pl_bytes_read(struct pl_bytes *bytes, int pid, int fd_limit, struct pl_proc_stat *stat);
/* Whether some of what has been read since the last split may be a child's. */
bool pl_bytes_absorbed(const struct pl_bytes *bytes);
/* The child has gone, so what it was seen to have may turn up in its parent's. */
void pl_bytes_expect(struct pl_bytes *parent, const struct pl_bytes *child);
/* Adds what is new to `own`, and what children had that nobody saw to `unseen`. No system calls. */
void pl_bytes_split(struct pl_bytes *bytes, uint64_t own[PL_WAYS], uint64_t unseen[PL_WAYS]);
void pl_bytes_clear(struct pl_bytes *bytes);

#endif
