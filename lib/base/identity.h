/* SPDX-License-Identifier: GPL-2.0-only */
/* Whose counts a row holds. Identities never change, so threads can share them. */
#ifndef PL_BASE_IDENTITY_H
#define PL_BASE_IDENTITY_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum pl_per {
    PL_PER_DEFAULT,
    PL_PER_PROCESS,
    PL_PER_THREAD,
    PL_PER_NAME,
    PL_PER_CGROUP,
    PL_PER_CPU,
    PL_PER_TOTAL,
};

/* The fields that tell the rows of a watch apart. */
enum {
    PL_HAS_PID = 1,
    PL_HAS_TID = 2,
    PL_HAS_NAME = 4,
    PL_HAS_CGROUP = 8,
    PL_HAS_CPU = 16
};
unsigned pl_per_fields(enum pl_per per);
extern const char *const pl_per_names[];

/* Keys below PL_KEY_FIRST are the same in every watch. */
enum {
    PL_KEY_TOTAL = 1,
    PL_KEY_IDLE,
    PL_KEY_OTHER,
    PL_KEY_UNATTRIBUTED,
    PL_KEY_FIRST
};

struct pl_identity {
    atomic_uint references;
    /* Equal keys fold together. A renamed process keeps its key; a reused pid gets a new one. */
    uint64_t key;
    uint64_t made_boot_ns; /* on CLOCK_BOOTTIME: its process had started by then */
    int pid, tid, cpu;     /* -1 where there is none */
    char name[];           /* or the cgroup's path */
};

struct pl_identity *pl_identity_new(uint64_t key, int pid, int tid, int cpu, const char *name);
/* The row named idle, other or unattributed, or the nameless total. */
struct pl_identity *pl_identity_special(uint64_t key);
void pl_identity_drop(struct pl_identity *identity);
/* The same, for pl_map_clear. */
void pl_identity_drop_value(void *identity);
/* Makes *slot hold `identity`, which may be NULL. */
void pl_identity_assign(struct pl_identity **slot, struct pl_identity *identity);
/* The order in which rows are written. */
int pl_identity_compare(const struct pl_identity *a, const struct pl_identity *b);

#endif
