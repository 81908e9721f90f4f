/* SPDX-License-Identifier: GPL-2.0-only */
/* The threads of every process, kept from the kernel's reports and checked against /proc. */
#ifndef PL_TARGET_THREADS_H
#define PL_TARGET_THREADS_H

#include "target/processes.h"

struct pl_thread {
    int tid;
    /* NULL once it is buried: its last slices may still come, and must not start a new life. */
    struct pl_process *process;
    bool stranger;    /* buried unseen, so it may have been a target */
    bool exited;      /* but not buried yet */
    uint64_t last_ns; /* when it last ran */
    void *data;       /* the engine's */
    LIST_ENTRY(pl_thread) siblings;
    char name[PL_COMM_BYTES + 1]; /* private */
};

/* Zeroed but for `processes` and `blind`, it is empty. */
struct pl_threads {
    struct pl_processes *processes;
    bool blind; /* some CPUs report nothing, so a whole life may pass unseen */
    struct pl_map by_tid;
    struct pl_map dying, buried; /* by address, oldest first */
    struct pl_ids listing;
};

/* `release` is called on each thread's data. */
void pl_threads_clear(struct pl_threads *table, void (*release)(void *data));
/* Finds it, or looks in /proc. NULL without memory. */
struct pl_thread *pl_threads_load(struct pl_threads *table, int pid, int tid, uint64_t time);
const char *pl_thread_name(struct pl_thread *thread);

/* What the kernel reports. The first two return the thread, or NULL. */
struct pl_thread *pl_threads_fork(struct pl_threads *table, int pid, int tid, int ppid, int ptid,
                                  uint64_t time);
struct pl_thread *pl_threads_rename(struct pl_threads *table, int pid, int tid, const char *comm,
                                    bool exec, uint64_t time);
void pl_threads_exit(struct pl_threads *table, int pid, int tid, uint64_t time);

/* Brings a process's threads into line with /proc. */
void pl_threads_sync(struct pl_threads *table, struct pl_process *process);
/* Takes a dying thread from its process. */
void pl_threads_bury(struct pl_threads *table, struct pl_thread *thread);
/* Forgets those that have been quiet since well before `time`. */
void pl_threads_forget(struct pl_threads *table, uint64_t time);

#endif
