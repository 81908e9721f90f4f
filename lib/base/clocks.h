/* SPDX-License-Identifier: GPL-2.0-only */
/* One moment on every clock, to line a run up with other traces. */
#ifndef PL_BASE_CLOCKS_H
#define PL_BASE_CLOCKS_H

#include <stdint.h>

/* What is not known is 0, or empty. */
struct pl_clocks {
    uint64_t realtime_ns, mono_ns, mono_raw_ns, boot_ns, tsc;
    char boot_id[64];
};

struct pl_clocks pl_clocks_read(void);

#endif
