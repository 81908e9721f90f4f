/* SPDX-License-Identifier: GPL-2.0-only */
/* Time is nanoseconds on CLOCK_MONOTONIC unless a name says otherwise. */
#ifndef PL_BASE_CLOCK_H
#define PL_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

#define PL_US UINT64_C(1000)
#define PL_MS UINT64_C(1000000)
#define PL_SECOND UINT64_C(1000000000)
#define PL_NEVER UINT64_MAX

static inline uint64_t pl_clock(clockid_t clock)
{
    struct timespec now = {0};

    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * PL_SECOND + (uint64_t)now.tv_nsec;
}

static inline uint64_t pl_now(void)
{
    return pl_clock(CLOCK_MONOTONIC);
}

static inline struct timespec pl_timespec(uint64_t ns)
{
    return (struct timespec){.tv_sec = (time_t)(ns / PL_SECOND), .tv_nsec = (long)(ns % PL_SECOND)};
}

/* The first multiple of `step` after `time`. */
static inline uint64_t pl_next_multiple(uint64_t time, uint64_t step)
{
    return time - time % step + step;
}

/* The longest step that both are multiples of. */
static inline uint64_t pl_common_step(uint64_t a, uint64_t b)
{
    return b ? pl_common_step(b, a % b) : a;
}

/* a - b, or 0 if b is the greater. */
static inline uint64_t pl_minus(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

#endif
