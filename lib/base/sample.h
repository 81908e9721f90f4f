/* SPDX-License-Identifier: GPL-2.0-only */
/* What a trace or a profile takes from the kernel, one by one. They lie end to end in a buffer. */
#ifndef PL_BASE_SAMPLE_H
#define PL_BASE_SAMPLE_H

#include "base/buf.h"

/* The fields that end with _at count bytes from its start, and are 0 if there is no such part. */
struct pl_sample {
    uint32_t size; /* with its parts; a multiple of 8 */
    enum {
        PL_SAMPLE_EVENT,
        PL_SAMPLE_LOST, /* `amount` records are missing before this time; 0 if it is not known */
        PL_SAMPLE_THROTTLED, /* the kernel has stopped this CPU's samples until its next tick */
        /* With `maps`, and of every process, since any may come to match: */
        PL_SAMPLE_MAP,  /* `data` is the kernel's whole PERF_RECORD_MMAP2 */
        PL_SAMPLE_FORK, /* `pid` starts with the maps of the process `amount` */
        PL_SAMPLE_EXEC,
        PL_SAMPLE_EXIT /* of the thread `tid` */
    } kind;
    uint64_t unix_ns, mono_ns;
    int pid, tid, cpu; /* -1 where it is not known */
    uint16_t reading;  /* which of the watch's it is of */
    uint16_t misc;     /* PERF_RECORD_MISC_*: the CPU's mode, and whether the address is exact */
    uint64_t key;      /* of the row that it is counted in */
    uint64_t address, amount;       /* the instruction's; how many events it stands for */
    uint32_t process_at, thread_at; /* their names */
    uint32_t data_at, data_size;    /* a tracepoint's fields */
    uint32_t stack_at, stack_depth; /* uint64_t, innermost first, with PERF_CONTEXT_* among them */
};

static inline const void *pl_sample_part(const struct pl_sample *sample, uint32_t at)
{
    return at ? (const char *)sample + at : NULL;
}

#define PL_EACH_SAMPLE(sample, buf)                                                                \
    for (size_t sample##_at = 0;                                                                   \
         sample##_at < (buf)->size &&                                                              \
         ((sample) = (const struct pl_sample *)((buf)->data + sample##_at));                       \
         sample##_at += (sample)->size)

#endif
