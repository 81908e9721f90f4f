/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Slows the ticks of a CPU on which the watch's events are rare. A tick in each bin is there to
 * tell the bins' counts apart, and a sample at the first count in each bin does that as well.
 */
#ifndef PL_SOURCE_DOZE_H
#define PL_SOURCE_DOZE_H

#include "source/cpu_ring.h"

/* Zeroed, it has done nothing yet. */
struct pl_doze {
    struct pl_bpf *bpf;
    bool tried;
    uint64_t round_began_ns;
};

/* Whether every event of the plan can ask for a sample by itself. No system calls. */
bool pl_doze_suits(const struct pl_plan *plan);
/* Call it after each drain of the rings. */
void pl_doze_tend(struct pl_doze *doze, struct pl_cpu_ring **rings, size_t count, uint64_t now);
/* A bin has been ended early. */
void pl_doze_restart(struct pl_doze *doze);
void pl_doze_clear(struct pl_doze *doze);

#endif
