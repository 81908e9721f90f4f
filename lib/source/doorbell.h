/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Wakes the sampler at a fork or an exec, so that it need not poll to find a short process in
 * /proc. Each CPU has a ring of one page, whose records nobody reads.
 */
#ifndef PL_SOURCE_DOORBELL_H
#define PL_SOURCE_DOORBELL_H

#include "base/units.h"

/* Zeroed is closed. */
struct pl_doorbell {
    struct pl_group **rings;
    size_t count;
    int epoll;
    bool armed;
};

/* Opens it anew, hushed, for that epoll set. If that cannot be done it stays closed. */
void pl_doorbell_open(struct pl_doorbell *bell, const struct pl_ids *cpus, int epoll);
/* False if it is closed. */
bool pl_doorbell_arm(struct pl_doorbell *bell);
void pl_doorbell_hush(struct pl_doorbell *bell);
void pl_doorbell_close(struct pl_doorbell *bell);

#endif
