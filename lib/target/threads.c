/* SPDX-License-Identifier: GPL-2.0-only */
#include "target/threads.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"

#define REMEMBERED PL_SECOND

static void mark_exited(struct pl_threads *table, struct pl_thread *thread, uint64_t time)
{
    if (thread->exited)
        return;
    thread->last_ns = MAX(thread->last_ns, time);
    thread->exited = !pl_map_add_id(&table->dying, (uintptr_t)thread, thread);
}

/* Whatever had this tid before has exited. With no process, the new one is born buried. */
static struct pl_thread *add(struct pl_threads *table, struct pl_process *process, int tid,
                             uint64_t time)
{
    struct pl_thread *old = pl_map_find_id(&table->by_tid, (uint64_t)tid);
    struct pl_thread *thread = calloc(1, sizeof(*thread));

    if (old && old->process)
        mark_exited(table, old, time);
    pl_map_remove_id(&table->by_tid, (uint64_t)tid);
    if (!thread || pl_map_add_id(&table->by_tid, (uint64_t)tid, thread)) {
        free(thread);
        return NULL;
    }
    thread->tid = tid;
    thread->process = process;
    thread->last_ns = time;
    if (process)
        LIST_INSERT_HEAD(&process->threads, thread, siblings);
    else
        pl_map_add_id(&table->buried, (uintptr_t)thread, thread);
    return thread;
}

/* The living thread of `process` with this tid, added if need be. */
static struct pl_thread *member(struct pl_threads *table, struct pl_process *process, int tid,
                                uint64_t time)
{
    struct pl_thread *thread = pl_map_find_id(&table->by_tid, (uint64_t)tid);

    return thread && thread->process == process && !thread->exited ? thread
                                                                   : add(table, process, tid, time);
}

struct pl_thread *pl_threads_load(struct pl_threads *table, int pid, int tid, uint64_t time)
{
    struct pl_thread *thread = pl_map_find_id(&table->by_tid, (uint64_t)tid);
    struct pl_proc_stat stat;

    if (thread)
        return thread;
    struct pl_process *process = pl_processes_load(table->processes, pid, time);
    bool missing = pl_proc_stat(pid, tid, &stat) != 0;
    thread = add(table, process, tid, time);
    if (thread && !process)
        thread->stranger = missing || table->blind;
    else if (thread && (missing || stat.exiting))
        mark_exited(table, thread, pl_now()); /* the report of that may have been missed */
    return thread;
}

const char *pl_thread_name(struct pl_thread *thread)
{
    const struct pl_facts *facts = &thread->process->facts;
    struct pl_proc_stat stat;

    if (thread->tid == facts->pid)
        return facts->name;
    if (!thread->name[0] && !pl_proc_stat(facts->pid, thread->tid, &stat))
        snprintf(thread->name, sizeof(thread->name), "%s", stat.comm);
    return thread->name[0] && strncmp(thread->name, facts->name, PL_COMM_BYTES) ? thread->name
                                                                                : facts->name;
}

struct pl_thread *pl_threads_fork(struct pl_threads *table, int pid, int tid, int ppid, int ptid,
                                  uint64_t time)
{
    struct pl_thread *parent = pl_map_find_id(&table->by_tid, (uint64_t)ptid);
    struct pl_process *process = pid == tid ? pl_processes_fork(table->processes, pid, ppid, time)
                                            : pl_processes_load(table->processes, pid, time);
    struct pl_thread *thread = process ? member(table, process, tid, time) : NULL;

    if (!thread || !parent || !parent->process)
        return thread;
    /* A child takes the name of the thread that made it, not that of the process. */
    if (pid != tid)
        snprintf(thread->name, sizeof(thread->name), "%s", pl_thread_name(parent));
    else if (process->born_ns && ptid != ppid && parent->name[0] &&
             strncmp(parent->name, process->facts.name, PL_COMM_BYTES))
        pl_processes_rename(table->processes, process, parent->name, false, time);
    return thread;
}

struct pl_thread *pl_threads_rename(struct pl_threads *table, int pid, int tid, const char *comm,
                                    bool exec, uint64_t time)
{
    struct pl_process *process = pl_processes_load(table->processes, pid, time);

    if (!process && exec && table->blind)
        process = pl_processes_infer(table->processes, pid, comm, time);
    struct pl_thread *thread = process ? member(table, process, tid, time) : NULL, *other;
    if (!thread)
        return NULL;
    snprintf(thread->name, sizeof(thread->name), "%s", comm);
    if (tid == pid)
        pl_processes_rename(table->processes, process, comm, exec, time);
    /* A thread that calls exec takes the leader's tid, and its own ends with no report. */
    LIST_FOREACH(other, &process->threads, siblings) {
        if (!exec)
            break;
        if (other != thread)
            mark_exited(table, other, time);
    }
    return thread;
}

void pl_threads_exit(struct pl_threads *table, int pid, int tid, uint64_t time)
{
    struct pl_thread *thread = pl_threads_load(table, pid, tid, time);

    if (thread && thread->process)
        mark_exited(table, thread, time);
}

void pl_threads_sync(struct pl_threads *table, struct pl_process *process)
{
    int pid = process->facts.pid;
    struct pl_thread *thread;
    struct pl_proc_stat stat;

    /* Listing the threads of every process would be most of the cost of starting. */
    if (process->started_alone && !process->gone && add(table, process, pid, 0)) {
        process->started_alone = false;
        return;
    }
    table->listing.count = 0;
    int result = process->gone ? 0 : pl_proc_list(pid, &table->listing);
    if (result && result != -ENOENT && result != -ESRCH)
        return;
    /* A leader that has exited stays listed for as long as its process does. */
    if (table->listing.count && !pl_proc_stat(pid, pid, &stat) && stat.exiting)
        pl_ids_remove(&table->listing, (unsigned)pid);
    uint64_t now = pl_now();
    LIST_FOREACH(thread, &process->threads, siblings) {
        if (!pl_ids_has(&table->listing, (unsigned)thread->tid))
            mark_exited(table, thread, now);
    }
    for (size_t i = 0; i < table->listing.count; i++) {
        thread = pl_map_find_id(&table->by_tid, table->listing.items[i]);
        if (!thread || (thread->process && thread->process != process))
            add(table, process, (int)table->listing.items[i], 0);
    }
    /* A process is ended by its last thread, so it needs one. */
    if (LIST_EMPTY(&process->threads) && !process->gone && (thread = add(table, process, pid, now)))
        mark_exited(table, thread, now);
}

static void forget(struct pl_threads *table, struct pl_thread *thread)
{
    if (pl_map_find_id(&table->by_tid, (uint64_t)thread->tid) == thread)
        pl_map_remove_id(&table->by_tid, (uint64_t)thread->tid);
    pl_map_remove_id(&table->buried, (uintptr_t)thread);
    free(thread);
}

void pl_threads_bury(struct pl_threads *table, struct pl_thread *thread)
{
    LIST_REMOVE(thread, siblings);
    thread->process = NULL;
    thread->data = NULL;
    pl_map_remove_id(&table->dying, (uintptr_t)thread);
    if (pl_map_add_id(&table->buried, (uintptr_t)thread, thread))
        forget(table, thread);
}

void pl_threads_forget(struct pl_threads *table, uint64_t time)
{
    struct pl_thread *thread;

    PL_MAP_EACH(thread, &table->buried) {
        if (thread->last_ns + REMEMBERED > time)
            break;
        forget(table, thread);
    }
}

void pl_threads_clear(struct pl_threads *table, void (*release)(void *data))
{
    struct pl_map *maps[] = {&table->dying, &table->buried, &table->by_tid};
    struct pl_thread *thread;

    for (size_t i = 0; i < PL_COUNT(maps); i++) {
        PL_MAP_EACH(thread, maps[i]) {
            release(thread->data);
            forget(table, thread);
        }
        pl_map_clear(maps[i], NULL);
    }
    pl_ids_clear(&table->listing);
}
