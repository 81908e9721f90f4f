/* SPDX-License-Identifier: GPL-2.0-only */
#include "base/clocks.h"

#include "base/clock.h"
#include "base/file.h"

enum {
    TRIES = 5
};

/* No call reads them all at once, so the tightest of a few tries stands for that. */
struct pl_clocks pl_clocks_read(void)
{
    struct pl_clocks best = {0};
    uint64_t tightest = PL_NEVER;

    for (int i = 0; i < TRIES; i++) {
        struct pl_clocks now = {.mono_ns = pl_now()};

        now.realtime_ns = pl_clock(CLOCK_REALTIME);
        now.mono_raw_ns = pl_clock(CLOCK_MONOTONIC_RAW);
        now.boot_ns = pl_clock(CLOCK_BOOTTIME);
#if defined(__x86_64__) || defined(__i386__)
        now.tsc = __builtin_ia32_rdtsc();
#endif
        uint64_t spread = pl_now() - now.mono_ns;
        now.mono_ns += spread / 2;
        if (spread < tightest) {
            tightest = spread;
            best = now;
        }
    }
    pl_file_read(best.boot_id, sizeof(best.boot_id), "/proc/sys/kernel/random/boot_id");
    return best;
}
