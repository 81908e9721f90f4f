/* SPDX-License-Identifier: GPL-2.0-only */
/* The records of the cpu engine's rings. No system calls. */
#ifndef PL_SOURCE_RECORD_H
#define PL_SOURCE_RECORD_H

#include <limits.h>

#include "base/view.h"
#include "source/libperf.h"

/*
 * What every event that writes to a ring must ask for. Samples add READ, with PERF_FORMAT_ID, and
 * perhaps CGROUP; those that a BPF program asks for add RAW.
 */
#define PL_SAMPLE_ID (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)

struct pl_record {
    enum {
        PL_RECORD_SAMPLE,
        PL_RECORD_FORK,
        PL_RECORD_COMM,
        PL_RECORD_EXIT,
        PL_RECORD_CGROUP,
        PL_RECORD_LOST,
        PL_RECORD_THROTTLE,
    } type;
    uint64_t time;
    int pid, tid;   /* -1 once the task has been reaped */
    int ppid, ptid; /* of a fork */
    bool exec;      /* a COMM that comes from exec */
    uint64_t cgroup;
    /* Of a sample: the event that it names, its group's leader, and that group's totals. */
    uint64_t id, leader_id, enabled, running;
    unsigned asked; /* why a BPF program asked for it, or 0 */
    size_t group;
    bool is_switch; /* otherwise a tick */
    size_t count;
    union {
        uint64_t values[PL_MAX_EVENTS + 2]; /* the switches, the members, the tick and so on */
        char text[PATH_MAX];                /* a name or a path */
    };
};

/* False for a record that is of no use or does not add up. `group` and `is_switch` are not set. */
bool pl_record_decode(const struct perf_event_header *header, bool with_cgroup,
                      struct pl_record *record);

#endif
