/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The rings lag behind the machine, so a process that seems unwatched may have been renamed
 * meanwhile. It is therefore first proposed, and muted a whole drain later: by then an earlier
 * rename has been read, and a later one has made the kernel take the proposal back.
 */
#include "source/mute.h"

#include <stdlib.h>

#include "base/clock.h"
#include "source/bpf.h"
#include "source/bpf_shared.h"
#include "source/cpu_ring.h"

#define ROUND (250 * PL_MS)
enum {
    /* Fewer needless samples in a round cost the machine under 0.5% of a CPU. */
    WORTH_MUTING = 1000
};

static void replace(struct pl_mute *mute, __u32 pid, __u32 before, __u32 after)
{
    __atomic_compare_exchange_n(pl_mute_slot(mute->table, pid), &before, after, false,
                                __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
}

static __u32 holder(const struct pl_mute *mute, int pid)
{
    return __atomic_load_n(pl_mute_slot(mute->table, (__u32)pid), __ATOMIC_RELAXED);
}

void pl_mute_overhear(struct pl_mute *mute, int pid)
{
    mute->overheard++;
    mute->doubted = pl_mute_is_on(mute) ? pid : 0;
    if (!mute->table || holder(mute, pid))
        return;
    unsigned *proposal = PL_PUSH(mute->proposed.items, mute->proposed.count);
    if (!proposal)
        return;
    /* Numbered, so that one that is taken back and made again waits its own drain. */
    *proposal = (unsigned)pid | (1 + mute->drains % 2) << PL_PID_BITS;
    replace(mute, (__u32)pid, 0, *proposal);
}

void pl_mute_lift(struct pl_mute *mute, int pid)
{
    if (mute->table && pl_mute_pid(holder(mute, pid)) == (__u32)pid)
        __atomic_store_n(pl_mute_slot(mute->table, (__u32)pid), 0, __ATOMIC_SEQ_CST);
}

static void lift_all(struct pl_mute *mute)
{
    for (__u32 slot = 0; mute->table && slot < PL_MUTE_SLOTS; slot++)
        __atomic_store_n(pl_mute_slot(mute->table, slot), 0, __ATOMIC_RELAXED);
}

static void confirm(struct pl_mute *mute)
{
    for (size_t i = 0; i < mute->waiting.count; i++) {
        __u32 pid = pl_mute_pid(mute->waiting.items[i]);

        replace(mute, pid, mute->waiting.items[i], pid);
    }
    free(mute->waiting.items);
    mute->waiting = mute->proposed;
    mute->proposed = (struct pl_mute_list){0};
    mute->drains++;
}

void pl_mute_tend(struct pl_mute *mute, struct pl_cpu_ring **rings, size_t count, uint64_t now)
{
    if (!count)
        return;
    size_t groups = rings[0]->config->timeline.plan->group_count;

    if (mute->overheard >= WORTH_MUTING && !mute->tried) {
        mute->bpf = pl_bpf_begin(PL_BPF_MUTE, groups);
        mute->tried = true;
    }
    if (now >= mute->round_ends_ns) {
        mute->overheard = 0;
        mute->round_ends_ns = now + ROUND;
        if (mute->expires)
            lift_all(mute);
    }
    if (!mute->table && (mute->table = pl_bpf_table(mute->bpf)))
        mute->table->groups = (__u32)groups;
    if (!mute->table)
        return;
    for (size_t i = 0; i < count; i++)
        pl_cpu_ring_hand_over_switches(rings[i], mute->bpf);
    confirm(mute);
}

void pl_mute_clear(struct pl_mute *mute)
{
    pl_bpf_free(mute->bpf);
    free(mute->proposed.items);
    free(mute->waiting.items);
    *mute = (struct pl_mute){0};
}
