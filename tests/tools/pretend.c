/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Preloaded, this stands software events in for the PMUs of a made-up machine, so that the real
 * kernel keeps their times. Each counts page faults, but cycles and energy count nanoseconds.
 *
 * Type 4 is a kind of core that has CPU 0, and type 10 one that has CPU 1. A task's event is bound
 * to that CPU, and so is enabled but not running elsewhere, just as on a hybrid CPU. Types from 20
 * are uncore boxes. Every PMU has four counters, and type 4 has Intel's rules for top-down events.
 * Type 4 samples up to precise level 2, and type 10 up to $PRETEND_PRECISE, or 0.
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    BIG = 4,
    SMALL = 10,
    FIRST_BOX = 20,
    POWER = 30,
    COUNTERS = 4,
    SLOTS = 0x400,
    MOST_FDS = 4096
};

/* By the leader's descriptor. */
static struct group {
    unsigned type, counters;
    bool led_by_slots;
} groups[MOST_FDS];

static long refuse(int code)
{
    errno = code;
    return -1;
}

static long real(long number, const long *args)
{
    long (*next)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");

    return next(number, args[0], args[1], args[2], args[3], args[4], args[5]);
}

static long most_precise(unsigned type)
{
    const char *level = type == BIG ? "2" : getenv("PRETEND_PRECISE");

    return level ? strtol(level, NULL, 10) : 0;
}

static long open_event(struct perf_event_attr attr, int tid, int cpu, int leader, long flags)
{
    bool generic = attr.type == PERF_TYPE_HARDWARE || attr.type == PERF_TYPE_HW_CACHE;
    unsigned type = generic ? (unsigned)(attr.config >> PERF_PMU_TYPE_SHIFT) : attr.type;
    bool pretended = type == BIG || type == SMALL || type >= FIRST_BOX;
    bool is_slots = attr.type == BIG && attr.config == SLOTS;
    bool is_share = attr.type == BIG && (attr.config & ~0xf00ULL) == 0x8000;
    struct group group = leader >= 0 ? groups[leader] : (struct group){.led_by_slots = is_slots};

    if (generic && (!pretended || (type == SMALL && attr.type == PERF_TYPE_HW_CACHE)))
        return refuse(ENOENT);
    if (pretended && type < FIRST_BOX) {
        if (cpu >= 0 && cpu != (type == SMALL))
            return refuse(ENOENT);
        cpu = type == SMALL;
        if ((long)attr.precise_ip > most_precise(type))
            return refuse(EOPNOTSUPP);
    }
    if (pretended) {
        bool is_time = type == POWER || (generic && !(attr.config & PERF_HW_EVENT_MASK));

        group.counters += !is_slots && !is_share;
        if ((group.type && group.type != type) || group.counters > COUNTERS ||
            (is_share && !group.led_by_slots) || (type >= FIRST_BOX && tid != -1))
            return refuse(EINVAL);
        group.type = type;
        attr.type = PERF_TYPE_SOFTWARE;
        attr.config = is_time ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_PAGE_FAULTS;
    }
    long fd = real(SYS_perf_event_open, (long[6]){(long)&attr, tid, cpu, leader, flags});
    if (fd >= 0 && fd < MOST_FDS)
        groups[leader >= 0 ? leader : fd] = group;
    return fd;
}

long syscall(long sysno, ...)
{
    long args[6];
    va_list list;

    va_start(list, sysno);
    for (int i = 0; i < 6; i++)
        args[i] = va_arg(list, long);
    va_end(list);
    if (sysno != SYS_perf_event_open)
        return real(sysno, args);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return open_event(*(struct perf_event_attr *)args[0], (int)args[1], (int)args[2], (int)args[3],
                      args[4]);
}
