/* SPDX-License-Identifier: GPL-2.0-only */
/* The machine's processes, their names, and which of them a watch wants. */
#ifndef PL_TARGET_PROCESSES_H
#define PL_TARGET_PROCESSES_H

#include <sys/queue.h>

#include "base/map.h"
#include "target/match.h"

struct pl_process {
    struct pl_facts facts;
    bool matched;
    bool gone;                      /* /proc no longer has it, or its pid was reused */
    bool started_alone;             /* it had one thread when the table was made */
    uint64_t born_ns;               /* 0 unless the kernel reported its fork */
    void *data;                     /* the engine's */
    LIST_HEAD(, pl_thread) threads; /* kept only where there is a table of threads */
    /* Private. */
    int ppid;
    uint64_t start_ticks, seen_ns, named_ns, revisit_ns;
    const struct pl_process_spec *inherited, *passes_on;
    bool awaits_exec, has_children;
};

struct pl_processes_config {
    const struct pl_target_spec *target;
    int command_pid, helper_pid; /* or 0 */
    /* Forks and renames are reported, so /proc, which runs ahead of them, is not asked for names.
     */
    bool told_of_changes;
    bool from_exec; /* the command matches only once it has called exec */
};

struct pl_processes;

/* Reads /proc. Fails if it names pids and none of them exists. */
int pl_processes_new(const struct pl_processes_config *config, const struct pl_log *log,
                     struct pl_processes **table, struct pl_error *error);
void pl_processes_free(struct pl_processes *table);

/* The next process that is new, renamed or gone, or whose match has changed; NULL if none. */
struct pl_process *pl_processes_next_changed(struct pl_processes *table);
/* The engine calls this once it has no more use for a process. */
void pl_processes_remove(struct pl_processes *table, struct pl_process *process);
struct pl_process *pl_processes_find(const struct pl_processes *table, int pid);
const struct pl_map *pl_processes_all(const struct pl_processes *table);
/* Finds it, or looks in /proc. */
struct pl_process *pl_processes_load(struct pl_processes *table, int pid, uint64_t now);

/* What the kernel reports. */
struct pl_process *pl_processes_fork(struct pl_processes *table, int pid, int ppid, uint64_t time);
void pl_processes_rename(struct pl_processes *table, struct pl_process *process, const char *comm,
                         bool exec, uint64_t time);
/* One that is known only by its exec. NULL if its name does not settle whether it matches. */
struct pl_process *pl_processes_infer(struct pl_processes *table, int pid, const char *comm,
                                      uint64_t time);

/* Finds births and deaths in /proc. With `names`, reads every name again too. */
void pl_processes_scan(struct pl_processes *table, uint64_t now, bool names);
/* Reads a process again if it is due: soon while it is young, seldom once it has settled. */
void pl_processes_revisit(struct pl_processes *table, struct pl_process *process, uint64_t now);
void pl_processes_refresh(struct pl_processes *table, struct pl_process *process, uint64_t now);
/* Revisits a bounded number of those that are due. */
void pl_processes_revisit_some(struct pl_processes *table, uint64_t now);
/* Reads the pidfiles again, if that is due. */
void pl_processes_follow_pidfiles(struct pl_processes *table, uint64_t now);
/* Whether the target is a list of pids, and all of them have been removed. */
bool pl_processes_over(const struct pl_processes *table);

#endif
