/* SPDX-License-Identifier: GPL-2.0-only */
#include "base/identity.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

const char *const pl_per_names[] = {"",       "process", "thread", "name",
                                    "cgroup", "cpu",     "total",  NULL};

unsigned pl_per_fields(enum pl_per per)
{
    static const unsigned fields[PL_PER_TOTAL + 1] = {
        [PL_PER_PROCESS] = PL_HAS_PID | PL_HAS_NAME,
        [PL_PER_THREAD] = PL_HAS_PID | PL_HAS_TID | PL_HAS_NAME,
        [PL_PER_NAME] = PL_HAS_NAME,
        [PL_PER_CGROUP] = PL_HAS_CGROUP,
        [PL_PER_CPU] = PL_HAS_CPU,
    };

    return fields[per];
}

struct pl_identity *pl_identity_new(uint64_t key, int pid, int tid, int cpu, const char *name)
{
    size_t size = strlen(name) + 1;
    struct pl_identity *identity = malloc(sizeof(*identity) + size);

    if (!identity)
        return NULL;
    atomic_init(&identity->references, 1);
    identity->key = key;
    identity->made_boot_ns = pl_clock(CLOCK_BOOTTIME);
    identity->pid = pid;
    identity->tid = tid;
    identity->cpu = cpu;
    memcpy(identity->name, name, size);
    return identity;
}

struct pl_identity *pl_identity_special(uint64_t key)
{
    static const char *const names[PL_KEY_FIRST] = {"", "", "idle", "other", "unattributed"};
    int pid = key == PL_KEY_IDLE ? 0 : -1;

    return pl_identity_new(key, pid, pid, -1, names[key]);
}

void pl_identity_drop(struct pl_identity *identity)
{
    if (identity && atomic_fetch_sub_explicit(&identity->references, 1, memory_order_acq_rel) == 1)
        free(identity);
}

void pl_identity_drop_value(void *identity)
{
    pl_identity_drop(identity);
}

void pl_identity_assign(struct pl_identity **slot, struct pl_identity *identity)
{
    if (*slot == identity)
        return;
    if (identity)
        atomic_fetch_add_explicit(&identity->references, 1, memory_order_relaxed);
    pl_identity_drop(*slot);
    *slot = identity;
}

int pl_identity_compare(const struct pl_identity *a, const struct pl_identity *b)
{
    int a_rank = a->key < PL_KEY_FIRST ? (int)a->key : 0;
    int b_rank = b->key < PL_KEY_FIRST ? (int)b->key : 0;

    if (a_rank != b_rank)
        return a_rank - b_rank;
    if (a->pid != b->pid)
        return a->pid - b->pid;
    if (a->tid != b->tid)
        return a->tid - b->tid;
    if (a->cpu != b->cpu)
        return a->cpu - b->cpu;
    if (a->pid > 0 && a->key != b->key) /* a reused pid: the earlier process first */
        return a->key < b->key ? -1 : 1;
    return strcmp(a->name, b->name);
}
