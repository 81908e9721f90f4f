/* SPDX-License-Identifier: GPL-2.0-only */
/* What the BPF programs and the cpu engine agree on. */
#ifndef PL_SOURCE_BPF_SHARED_H
#define PL_SOURCE_BPF_SHARED_H

#include <linux/types.h>

/* Why a program asked for a sample. It is that sample's raw data. */
enum {
    PL_ASKED_AT_SWITCH = 1,
    PL_ASKED_AT_RENAME,
    PL_ASKED_AT_COUNT,
};

enum {
    PL_MUTE_SLOTS = 1 << 14,
    PL_PID_BITS = 22,
};

struct pl_mute_table {
    __u32 groups; /* a CPU has this many outputs */
    __u32 slots[PL_MUTE_SLOTS];
};

/* A process is muted while this holds its pid, and only proposed while there are bits above it. */
static inline __u32 *pl_mute_slot(struct pl_mute_table *table, __u32 pid)
{
    return &table->slots[pid % PL_MUTE_SLOTS];
}

static inline __u32 pl_mute_pid(__u32 slot)
{
    return slot % (1 << PL_PID_BITS);
}

struct pl_doze_table {
    __u64 bin_ns, clock_offset_ns;
    __u64 restarts; /* each ends a bin before its time */
};

#endif
