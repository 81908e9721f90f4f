/* SPDX-License-Identifier: GPL-2.0-only */
#include "target/processes.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "target/pidfile.h"

enum {
    REVISITS_AT_ONCE = 32,
    DEEPEST_ANCESTRY = 256
};
#define PIDFILE_PERIOD (100 * PL_MS)

struct pl_processes {
    struct pl_processes_config config;
    struct pl_map by_pid;         /* those that are not gone */
    struct pl_map all, changed;   /* by address */
    struct pl_pidfile **pidfiles; /* a list for each filter */
    struct pl_ids named_pids;     /* those that the target names and that are not removed yet */
    struct pl_ids listing;
    uint64_t pidfiles_due_ns;
    int self;
    bool starting, needs_cmdline, needs_uid, needs_parent;
};

/* What a launched command hands down to its children. */
static const struct pl_process_spec whole_tree = {.children = true};

static void mark_changed(struct pl_processes *table, struct pl_process *process)
{
    if (!pl_map_find_id(&table->changed, (uintptr_t)process))
        pl_map_add_id(&table->changed, (uintptr_t)process, process);
}

static void mark_gone(struct pl_processes *table, struct pl_process *process)
{
    process->gone = true;
    pl_map_remove_id(&table->by_pid, (uint64_t)process->facts.pid);
    mark_changed(table, process);
}

static bool passes(const struct pl_processes *table, size_t filter,
                   const struct pl_process *process)
{
    const struct pl_process_spec *spec = &table->config.target->processes[filter];
    unsigned pid = (unsigned)process->facts.pid;
    struct pl_ids named = {&pid, 0};

    for (size_t i = 0; i < spec->pidfiles.count; i++)
        named.count |= pl_pidfile_names(&table->pidfiles[filter][i], process->facts.pid,
                                        process->born_ns, process->start_ticks);
    return pl_match(spec, &named, &process->facts);
}

static void rematch(struct pl_processes *table, struct pl_process *process)
{
    const struct pl_target_spec *target = table->config.target;
    const struct pl_process_spec *passes_on = process->inherited;
    bool matched = passes_on ? !pl_match_excluded(passes_on, &process->facts)
                             : !target->process_count && !target->command.count;

    if (process->facts.at_start && process->facts.pid == table->config.command_pid) {
        matched = !process->awaits_exec;
        passes_on = &whole_tree;
    }
    for (size_t i = 0; i < target->process_count; i++) {
        if (!passes(table, i, process))
            continue;
        matched = true;
        if (target->processes[i].children)
            passes_on = &target->processes[i];
    }
    if (matched != process->matched)
        mark_changed(table, process);
    process->matched = matched;

    bool adopts = passes_on && !process->passes_on && process->has_children;
    struct pl_process *child;
    process->passes_on = passes_on;
    if (!adopts)
        return;
    PL_MAP_EACH(child, &table->by_pid) {
        if (child->ppid == process->facts.pid && !child->inherited && !child->facts.ours) {
            child->inherited = passes_on;
            rematch(table, child);
        }
    }
}

static void set_name(struct pl_processes *table, struct pl_process *process, const char *comm,
                     uint64_t now)
{
    struct pl_facts *facts = &process->facts;
    char full[PL_NAME_SIZE];
    bool cut = strlen(comm) == PL_COMM_BYTES;

    if (cut && pl_proc_full_name(facts->pid, comm, full)) {
        comm = full;
        cut = false;
    } else if (cut && facts->name && !strncmp(facts->name, comm, PL_COMM_BYTES)) {
        return; /* what was learnt while it could still be asked holds */
    }
    facts->name_cut = cut;
    if (facts->name && !strcmp(facts->name, comm))
        return;
    char *name = strdup(comm);
    if (!name)
        return;
    free(facts->name);
    facts->name = name;
    process->named_ns = now;
    mark_changed(table, process);
}

/* What can no longer be read keeps its last value. */
static void read_facts(const struct pl_processes *table, struct pl_facts *facts)
{
    char *cmdline = table->needs_cmdline ? pl_proc_cmdline(facts->pid) : NULL;
    int64_t uid = table->needs_uid ? pl_proc_uid(facts->pid) : -1;

    if (cmdline) {
        free(facts->cmdline);
        facts->cmdline = cmdline;
    }
    if (uid >= 0)
        facts->uid = uid;
}

static void free_process(void *value)
{
    struct pl_process *process = value;

    free(process->facts.name);
    free(process->facts.cmdline);
    free(process);
}

static struct pl_process *add(struct pl_processes *table, int pid, struct pl_process *parent,
                              uint64_t now)
{
    struct pl_process *process = calloc(1, sizeof(*process));

    if (!process)
        return NULL;
    process->facts = (struct pl_facts){.pid = pid, .uid = -1, .at_start = table->starting};
    process->facts.ours = pid == table->self || pid == table->config.helper_pid ||
                          (parent && parent->facts.ours && parent->facts.pid != table->self);
    process->facts.name = strdup(parent ? parent->facts.name : "");
    process->seen_ns = process->named_ns = now;
    if (parent) {
        process->ppid = parent->facts.pid;
        process->inherited = process->facts.ours ? NULL : parent->passes_on;
        parent->has_children = true;
    }
    if (!process->facts.name || pl_map_add_id(&table->all, (uintptr_t)process, process)) {
        free_process(process);
        return NULL;
    }
    if (pl_map_add_id(&table->by_pid, (uint64_t)pid, process)) {
        pl_map_remove_id(&table->all, (uintptr_t)process);
        free_process(process);
        return NULL;
    }
    mark_changed(table, process);
    return process;
}

static struct pl_process *load(struct pl_processes *table, int pid, uint64_t now, int depth)
{
    struct pl_process *process = pl_processes_find(table, pid);
    struct pl_proc_stat stat;

    if (process || pid <= 0 || depth > DEEPEST_ANCESTRY)
        return process;
    if (pl_proc_stat(pid, 0, &stat) || (stat.exiting && stat.threads <= 1))
        return NULL;
    process = add(table, pid, load(table, stat.ppid, now, depth + 1), now);
    if (!process)
        return NULL;
    process->seen_ns = pl_now(); /* the report of its fork may still be on its way */
    process->start_ticks = stat.start_ticks;
    process->started_alone = table->starting && stat.threads == 1;
    process->awaits_exec = table->config.from_exec && pid == table->config.command_pid;
    set_name(table, process, stat.comm, now);
    if (table->starting && pid != table->config.command_pid) {
        /* Presumably settled. The pid spreads their revisits out. */
        process->named_ns = pl_minus(now, 4 * PL_SECOND);
        process->revisit_ns = now + (uint64_t)(pid % 64) * 8 * PL_MS;
    }
    read_facts(table, &process->facts);
    rematch(table, process);
    return process;
}

struct pl_process *pl_processes_load(struct pl_processes *table, int pid, uint64_t now)
{
    return load(table, pid, now, 0);
}

struct pl_process *pl_processes_find(const struct pl_processes *table, int pid)
{
    return pl_map_find_id(&table->by_pid, (uint64_t)pid);
}

const struct pl_map *pl_processes_all(const struct pl_processes *table)
{
    return &table->all;
}

struct pl_process *pl_processes_fork(struct pl_processes *table, int pid, int ppid, uint64_t time)
{
    struct pl_process *process = pl_processes_find(table, pid);

    if (process && process->seen_ns >= time)
        return process; /* /proc showed it first */
    if (process)
        mark_gone(table, process);
    struct pl_process *parent = pl_processes_load(table, ppid, time);
    process = pl_processes_find(table, pid);
    if (!process)
        process = add(table, pid, parent, time);
    if (!process)
        return NULL;
    process->born_ns = time;
    if (parent) {
        process->facts.name_cut = parent->facts.name_cut;
        process->facts.uid = parent->facts.uid;
        if (parent->facts.cmdline && !process->facts.cmdline)
            process->facts.cmdline = strdup(parent->facts.cmdline);
    }
    rematch(table, process);
    return process;
}

void pl_processes_rename(struct pl_processes *table, struct pl_process *process, const char *comm,
                         bool exec, uint64_t time)
{
    if (exec) {
        process->awaits_exec = false;
        process->named_ns = process->revisit_ns = time;
        free(process->facts.cmdline);
        process->facts.cmdline = NULL;
    }
    set_name(table, process, comm, time);
    read_facts(table, &process->facts);
    rematch(table, process);
}

struct pl_process *pl_processes_infer(struct pl_processes *table, int pid, const char *comm,
                                      uint64_t time)
{
    struct pl_process *process = pl_processes_fork(table, pid, 0, time);

    if (!process)
        return NULL;
    pl_processes_rename(table, process, comm, true, time);
    if (process->matched || !(table->needs_parent || table->needs_cmdline || table->needs_uid))
        return process;
    pl_processes_remove(table, process);
    return NULL;
}

static void refresh(struct pl_processes *table, struct pl_process *process, uint64_t now,
                    bool names)
{
    struct pl_proc_stat stat;
    uint64_t age = pl_minus(now, process->named_ns);

    process->revisit_ns = now + MIN(MAX(age / 4, 2 * PL_MS), 2 * PL_SECOND);
    if (process->gone || pl_proc_stat(process->facts.pid, process->facts.pid, &stat))
        return;
    if (process->start_ticks && process->start_ticks != stat.start_ticks) {
        if (names)
            mark_gone(table, process);
        return;
    }
    process->start_ticks = stat.start_ticks;
    if (names) {
        set_name(table, process, stat.comm, now);
        process->awaits_exec &= !stat.has_execed;
    }
    if (process->awaits_exec)
        process->revisit_ns = now;
    read_facts(table, &process->facts);
    rematch(table, process);
}

void pl_processes_refresh(struct pl_processes *table, struct pl_process *process, uint64_t now)
{
    refresh(table, process, now, !table->config.told_of_changes);
}

void pl_processes_revisit(struct pl_processes *table, struct pl_process *process, uint64_t now)
{
    if ((!table->config.told_of_changes || table->needs_cmdline || table->needs_uid) &&
        now >= process->revisit_ns)
        pl_processes_refresh(table, process, now);
}

void pl_processes_revisit_some(struct pl_processes *table, uint64_t now)
{
    struct pl_process *due[REVISITS_AT_ONCE], *process;
    size_t count = 0;

    /* The youngest go first: they are the likeliest to have changed. */
    PL_MAP_EACH(process, &table->by_pid) {
        if (now >= process->revisit_ns)
            due[count++ % REVISITS_AT_ONCE] = process;
    }
    for (size_t i = 0; i < MIN(count, REVISITS_AT_ONCE); i++)
        pl_processes_revisit(table, due[i], now);
}

void pl_processes_scan(struct pl_processes *table, uint64_t now, bool names)
{
    struct pl_process *process;

    if (pl_proc_list(0, &table->listing))
        return;
    PL_MAP_EACH(process, &table->by_pid) {
        if (!pl_ids_has(&table->listing, (unsigned)process->facts.pid))
            mark_gone(table, process);
        else if (names)
            refresh(table, process, now, true);
    }
    for (size_t i = 0; i < table->listing.count; i++)
        pl_processes_load(table, (int)table->listing.items[i], now);
}

static void rematch_pid(struct pl_processes *table, int pid)
{
    struct pl_process *process = pl_processes_find(table, pid);

    if (process)
        rematch(table, process);
}

void pl_processes_follow_pidfiles(struct pl_processes *table, uint64_t now)
{
    const struct pl_target_spec *target = table->config.target;

    if (now < table->pidfiles_due_ns)
        return;
    table->pidfiles_due_ns = now + PIDFILE_PERIOD;
    for (size_t i = 0; i < target->process_count; i++) {
        const struct pl_strings *paths = &target->processes[i].pidfiles;

        for (size_t j = 0; table->pidfiles[i] && j < paths->count; j++) {
            struct pl_pidfile *file = &table->pidfiles[i][j];
            int old = file->pid;

            if (!pl_pidfile_read(file, paths->items[j]))
                continue;
            rematch_pid(table, old);
            rematch_pid(table, file->pid);
        }
    }
}

struct pl_process *pl_processes_next_changed(struct pl_processes *table)
{
    struct pl_map cursor = table->changed;
    struct pl_process *process = pl_map_step(&cursor);

    if (process)
        pl_map_remove_id(&table->changed, (uintptr_t)process);
    return process;
}

void pl_processes_remove(struct pl_processes *table, struct pl_process *process)
{
    if (process->facts.at_start)
        pl_ids_remove(&table->named_pids, (unsigned)process->facts.pid);
    if (!process->gone)
        pl_map_remove_id(&table->by_pid, (uint64_t)process->facts.pid);
    pl_map_remove_id(&table->changed, (uintptr_t)process);
    pl_map_remove_id(&table->all, (uintptr_t)process);
    free_process(process);
}

bool pl_processes_over(const struct pl_processes *table)
{
    return !table->named_pids.count && pl_target_pid_count(table->config.target);
}

static int find_named_pids(struct pl_processes *table, const struct pl_log *log,
                           struct pl_error *error)
{
    const struct pl_target_spec *target = table->config.target;
    unsigned missing = 0;

    for (size_t i = 0; i < target->process_count; i++) {
        for (size_t j = 0; j < target->processes[i].pids.count; j++) {
            unsigned pid = target->processes[i].pids.items[j];

            if (!pl_processes_find(table, (int)pid))
                missing = pid;
            else if (pl_ids_add(&table->named_pids, pid))
                return pl_no_memory(error);
            if (missing == pid && pl_target_pid_count(target) != 1)
                pl_log(log, PMULUA_WARNING, "there is no process %u, so it is not watched", pid);
        }
    }
    if (!pl_processes_over(table))
        return 0;
    return pl_fail(error, ESRCH,
                   "there is no process %u; give the pid of a running process, or its name to "
                   "wait for it",
                   missing);
}

int pl_processes_new(const struct pl_processes_config *config, const struct pl_log *log,
                     struct pl_processes **out, struct pl_error *error)
{
    const struct pl_target_spec *target = config->target;
    int result = pl_proc_check(error);

    if (result)
        return result;
    struct pl_processes *table = *out = calloc(1, sizeof(*table));
    if (!table)
        return pl_no_memory(error);
    table->config = *config;
    table->self = getpid();
    table->needs_parent = target->command.count > 0;
    table->pidfiles = calloc(target->process_count + 1, sizeof(*table->pidfiles));
    if (!table->pidfiles)
        return pl_no_memory(error);
    for (size_t i = 0; i < target->process_count; i++) {
        size_t paths = target->processes[i].pidfiles.count;

        if (paths && !(table->pidfiles[i] = calloc(paths, sizeof(**table->pidfiles))))
            return pl_no_memory(error);
        table->needs_parent |= target->processes[i].children;
        table->needs_cmdline |= target->processes[i].cmdlines.count > 0;
        table->needs_uid |= target->processes[i].uids.count > 0;
    }
    table->starting = true;
    pl_processes_follow_pidfiles(table, pl_now());
    pl_processes_scan(table, pl_now(), false);
    table->starting = false;
    return find_named_pids(table, log, error);
}

void pl_processes_free(struct pl_processes *table)
{
    if (!table)
        return;
    for (size_t i = 0; table->pidfiles && i < table->config.target->process_count; i++)
        free(table->pidfiles[i]);
    free(table->pidfiles);
    pl_ids_clear(&table->named_pids);
    pl_ids_clear(&table->listing);
    pl_map_clear(&table->by_pid, NULL);
    pl_map_clear(&table->changed, NULL);
    pl_map_clear(&table->all, free_process);
    free(table);
}
