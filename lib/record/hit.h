/* SPDX-License-Identifier: GPL-2.0-only */
/* A profile's samples as they are stored: with places that outlast the processes. */
#ifndef PL_RECORD_HIT_H
#define PL_RECORD_HIT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* How a watch was sampled. Its event is its first column, whose scale turns weights into units. */
struct pl_profile {
    bool is_profile; /* otherwise all is 0 */
    bool stacks;
    uint64_t period;    /* events between two samples; 0 if the kernel varied it to keep to */
    uint64_t frequency; /* so many samples a second */
    unsigned precise_asked, precise; /* from 0 to 3; the second is what the kernel accepted */
    /* How far a sample's address can be from what caused it, unless the sample is `exact`. */
    enum pl_skid {
        PL_SKID_NONE,  /* the kernel raises the event in the code that causes it */
        PL_SKID_TIMER, /* code that runs with interrupts off is charged to what follows */
        PL_SKID_SOME   /* a hardware counter or a breakpoint: some instructions later */
    } skid;
};
extern const char *const pl_skid_names[];

enum {
    PL_DEEPEST_STACK = 256
};

struct pl_module {
    uint64_t id; /* from 1, within one tape */
    enum pl_module_kind {
        PL_MODULE_FILE,   /* offsets are into the file */
        PL_MODULE_KERNEL, /* "[kernel]" or "[ext4]"; offsets are into the symbol, or 0 */
        PL_MODULE_JIT,    /* "[jit]"; the same */
        PL_MODULE_OTHER   /* "[vdso]", "[anon]", "[unknown]": there is no file to read */
    } kind;
    const char *path;     /* as the process saw it */
    const char *build_id; /* in lower-case hexadecimal, or "" */
};
extern const char *const pl_module_kind_names[];

struct pl_frame {
    const struct pl_module *module;
    uint64_t offset;    /* a caller's is 1 before its return address already, so within the call */
    const char *symbol; /* of kernel and JIT code, if it was known; otherwise NULL */
};

struct pl_hit {
    enum pl_hit_kind {
        PL_HIT_SAMPLE,
        /* These have only times, `cpu` and `weight`. */
        PL_HIT_LOST,     /* `weight` records are missing before this time; 0 if it is not known */
        PL_HIT_THROTTLED /* the kernel took no more on this CPU until its next tick */
    } kind;
    uint64_t unix_ns, mono_ns;
    uint64_t weight; /* how many events it stands for */
    uint64_t key;    /* of the identity whose rows count it */
    int pid, tid, cpu;
    const char *process, *thread; /* their names then, or "" */
    bool exact;                   /* the hardware vouches for the address */
    /* From 1. Within one tape, one id means the same frames; the same frames seldom have two. */
    uint64_t stack;
    const struct pl_frame *frames; /* innermost first */
    size_t depth;                  /* at least 1 */
};

#endif
