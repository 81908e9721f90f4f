/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Keeps the kernel from sampling switches between processes that are known not to be watched. Any
 * other switch is still sampled, so a watched task's slices are the same as without it.
 */
#ifndef PL_SOURCE_MUTE_H
#define PL_SOURCE_MUTE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct pl_cpu_ring;

/* Zeroed, it mutes nothing yet. */
struct pl_mute {
    bool expires; /* a process may come to match unreported, so it must be heard now and then */
    int doubted;  /* the pid of a slice that may have been muted, and so may leave unsampled */
    /* Private. */
    struct pl_bpf *bpf;
    struct pl_mute_table *table;
    bool tried;
    size_t overheard;
    unsigned drains;
    uint64_t round_ends_ns;
    struct pl_mute_list {
        unsigned *items;
        size_t count;
    } proposed, waiting; /* in this drain, and in the one before */
};

/* A slice was of this unwatched process, which is too old to be credited from its fork. */
void pl_mute_overhear(struct pl_mute *mute, int pid);
/* What was known of this pid no longer holds. */
void pl_mute_lift(struct pl_mute *mute, int pid);
/* Call it after each drain of the rings. */
void pl_mute_tend(struct pl_mute *mute, struct pl_cpu_ring **rings, size_t count, uint64_t now);
void pl_mute_clear(struct pl_mute *mute);

static inline bool pl_mute_is_on(const struct pl_mute *mute)
{
    return mute->table;
}

#endif
