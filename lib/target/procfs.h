/* SPDX-License-Identifier: GPL-2.0-only */
/* What /proc says of processes and threads. */
#ifndef PL_TARGET_PROCFS_H
#define PL_TARGET_PROCFS_H

#include <limits.h>
#include <sys/types.h>

#include "base/units.h"

/* The kernel keeps 15 bytes of a name; a file name, and so a full name, may have 255. */
enum {
    PL_COMM_BYTES = 15,
    PL_NAME_SIZE = 256
};

struct pl_proc_stat {
    char comm[64]; /* kernel threads have longer names */
    int ppid, threads;
    uint64_t start_ticks;
    bool exiting; /* this thread; other threads of its process may live on */
    bool has_execed;
    char state;             /* as ps shows it */
    uint64_t reaped_faults; /* of the children that it has waited for */
};

/* A tid of 0 is quicker once, but makes the kernel add up all of the threads. */
int pl_proc_stat(int pid, int tid, struct pl_proc_stat *stat);
/* The threads of `pid`, or all processes if it is 0. Replaces the contents of `ids`. */
int pl_proc_list(int pid, struct pl_ids *ids);
/* The arguments joined by spaces, or NULL if there are none to read. The caller frees it. */
char *pl_proc_cmdline(int pid);
/* Its cgroup v2 path, or "" if it has none. Gives 0 or a negative errno. */
int pl_proc_cgroup(int pid, char path[PATH_MAX]);
/* The effective uid, or -1. */
int64_t pl_proc_uid(int pid);
/* The name that the kernel cut down to `comm`. False if it cannot be told. */
bool pl_proc_full_name(int pid, const char *comm, char name[PL_NAME_SIZE]);
/* The pid most recently given out: while it stands still, nothing has been born. */
int pl_proc_last_pid(void);
/* Fails if /proc is missing, or belongs to another pid namespace. */
int pl_proc_check(struct pl_error *error);
/* The CPU time of all of its threads, or 0. */
uint64_t pl_proc_cpu_ns(int pid);
/* Inside a pid namespace, the tasks outside it have pid 0, like idle. */
bool pl_proc_in_namespace(void);
/* How far a time namespace has set CLOCK_MONOTONIC ahead of the kernel's own. */
int64_t pl_proc_clock_offset(void);

#endif
