/* SPDX-License-Identifier: GPL-2.0-only */
#include "source/reading_tasks.h"

#include <limits.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/thread.h"
#include "source/reading_bytes.h"
#include "target/cgroups.h"
#include "target/processes.h"

/* A process that comes to match this soon after it was found is counted from its birth. */
#define YOUNG PL_SECOND
/* Even a sleeping process can lose pages, or be moved to another cgroup. */
#define LONGEST_REST PL_SECOND
enum {
    DEEPEST_ANCESTRY = 256
};

/* A process that matches, or the parent of one: its child's last bytes turn up there. */
struct task {
    int pid, ppid;
    struct pl_process *process; /* NULL once it has exited */
    clockid_t clock;
    uint64_t start_ticks, cpu_ns, due_ns, name_hash;
    char *cgroup, *last_name; /* the name is kept from its exit on */
    bool passes_on;           /* its children match too */
    bool member;              /* of the target */
    bool is_heir;             /* the parent of a member, now or before */
    bool counted;  /* `bytes` has been read, and holds nothing from before it was a member */
    bool exact;    /* its last bytes were read from its zombie */
    bool headless; /* its first thread has exited */
    bool vanished, news;
    uint64_t rss;
    int statm;
    bool rss_unreadable;
    struct pl_bytes bytes;
    /* For its next note. */
    uint64_t own[PL_WAYS];
    unsigned flags;
    /* Its children that went in this round: members with bytes left to find, and strangers. */
    SLIST_HEAD(, task) lost_children;
    SLIST_ENTRY(task) siblings;
    bool lost_stranger;
    /* What its notes add up to. */
    struct told {
        char *name; /* NULL while it is in no row */
        uint64_t rss;
        bool rss_unreadable, disk_unreadable;
    } told;
};

struct pl_tasks {
    const struct pl_source_config *config;
    struct pl_processes *processes;
    struct pl_cgroups *cgroups; /* NULL unless they matter */
    struct pl_map by_pid;
    bool wants_disk, warned;
    int fd_limit, last_pid, scans_owed;
    uint64_t now, scan_ns, page_size;
};

static struct task *find(const struct pl_tasks *tasks, int pid)
{
    return pl_map_find_id(&tasks->by_pid, (uint64_t)pid);
}

static void free_task(void *value)
{
    struct task *task = value;

    pl_bytes_clear(&task->bytes);
    pl_close(&task->statm);
    free(task->cgroup);
    free(task->last_name);
    free(task->told.name);
    free(task);
}

static struct task *follow(struct pl_tasks *tasks, struct pl_process *process)
{
    int pid = process->facts.pid;
    struct task *task = find(tasks, pid);

    if (task) /* if it is of an earlier process with this pid, that goes first */
        return task->process == process ? task : NULL;
    task = calloc(1, sizeof(*task));
    if (!task || pl_map_add_id(&tasks->by_pid, (uint64_t)pid, task)) {
        free(task);
        return NULL;
    }
    task->pid = pid;
    task->ppid = process->ppid;
    task->process = process;
    task->bytes.fd = task->statm = -1;
    task->vanished = clock_getcpuclockid(pid, &task->clock) != 0;
    return process->data = task;
}

static void note_exit(struct pl_tasks *tasks, struct task *task)
{
    if (!task->process)
        return;
    task->last_name = strdup(task->process->facts.name);
    pl_processes_remove(tasks->processes, task->process);
    task->process = NULL;
    task->news = true;
    task->flags |= PL_RAN | PL_EXIT;
}

static void review_changes(struct pl_tasks *tasks)
{
    struct pl_process *process;

    while ((process = pl_processes_next_changed(tasks->processes))) {
        struct task *task = process->data, *parent = find(tasks, process->ppid);

        if (!process->gone) {
            if (task)
                task->due_ns = 0;
            else if (process->matched)
                follow(tasks, process);
        } else if (task) {
            task->vanished = true;
            note_exit(tasks, task);
        } else {
            if (parent)
                parent->lost_stranger = true;
            pl_processes_remove(tasks->processes, process);
        }
    }
}

static void scan(struct pl_tasks *tasks)
{
    tasks->scan_ns = tasks->now + LONGEST_REST;
    pl_processes_scan(tasks->processes, tasks->now, false);
    review_changes(tasks);
}

static void discover(struct pl_tasks *tasks)
{
    int last_pid = pl_proc_last_pid();
    struct pl_process *process;

    /* A pid is given out a moment before /proc shows it. */
    tasks->scans_owed = last_pid != tasks->last_pid ? 2 : MAX(tasks->scans_owed - 1, 0);
    tasks->last_pid = last_pid;
    if (tasks->now >= tasks->scan_ns) {
        /* Those that there was no memory for, or whose pid was still taken. */
        PL_MAP_EACH(process, pl_processes_all(tasks->processes)) {
            if (process->matched && !process->gone)
                follow(tasks, process);
        }
    }
    if (tasks->scans_owed || tasks->now >= tasks->scan_ns)
        scan(tasks);
    pl_processes_follow_pidfiles(tasks->processes, tasks->now);
    if (tasks->config->spec->target.process_count)
        pl_processes_revisit_some(tasks->processes, tasks->now);
    review_changes(tasks);
}

/* Whether it has changed. */
static bool read_rss(const struct pl_tasks *tasks, struct task *task)
{
    char text[128];
    bool readable = pl_kept_read(&task->statm, task->member ? tasks->fd_limit : 0, task->pid,
                                 "statm", text, sizeof(text));
    uint64_t pages = strtoull(text + strcspn(text, " "), NULL, 10), before = task->rss;
    struct pl_ids tids = {0};

    /* If the first thread has exited before the others, only they still show the memory. */
    if (readable && !pages && task->headless && !pl_proc_list(task->pid, &tids) && tids.count > 1) {
        pl_file_read(text, sizeof(text), "/proc/%d/task/%u/statm", task->pid,
                     tids.items[tids.items[0] == (unsigned)task->pid]);
        pages = strtoull(text + strcspn(text, " "), NULL, 10);
    }
    pl_ids_clear(&tids);
    task->rss_unreadable = !readable;
    task->rss = pages * tasks->page_size;
    return !readable || task->rss != before;
}

static uint64_t hash_name(const char *name)
{
    uint64_t hash = 0;

    for (; *name; name++)
        hash = hash * 131 + (unsigned char)*name;
    return hash;
}

/* Brings its name, its cgroup and so its membership up to date. */
static void identify(struct pl_tasks *tasks, struct task *task, const struct pl_proc_stat *stat)
{
    uint64_t hash = hash_name(stat->comm) + stat->has_execed;
    bool held = task->pid == tasks->config->command_pid && !stat->has_execed;

    if (hash != task->name_hash)
        pl_processes_refresh(tasks->processes, task->process, tasks->now);
    task->name_hash = hash;
    if (tasks->cgroups && task->process->matched && !stat->exiting) {
        free(task->cgroup);
        task->cgroup = pl_cgroups_row_of(tasks->cgroups, task->pid);
    }
    task->passes_on = task->process->passes_on;
    task->member = task->process->matched && !held && (!tasks->cgroups || task->cgroup);
}

static void read_task(struct pl_tasks *tasks, struct task *task, int depth);

static void follow_parent(struct pl_tasks *tasks, const struct task *task, int depth)
{
    struct pl_process *process = pl_processes_find(tasks->processes, task->ppid);
    struct task *parent = process && !process->facts.ours ? follow(tasks, process) : NULL;

    if (!parent)
        return;
    parent->is_heir = true;
    if (!parent->counted && !parent->vanished && depth < DEEPEST_ANCESTRY)
        read_task(tasks, parent, depth + 1);
}

static bool is_young(const struct pl_tasks *tasks, const struct task *task)
{
    return task->process && !task->process->facts.at_start &&
           tasks->now < task->process->seen_ns + YOUNG;
}

static int read_files(struct pl_tasks *tasks, struct task *task, struct pl_proc_stat *stat)
{
    uint64_t before[PL_WAYS] = {0};

    if (!tasks->wants_disk || !(task->member || task->is_heir || task->counted))
        return pl_proc_stat(task->pid, task->pid, stat);
    bool starts_now = (!task->counted || task->bytes.unreadable) && !is_young(tasks, task);
    int result = pl_bytes_read(&task->bytes, task->pid, tasks->fd_limit, stat);
    if (starts_now && task->pid != tasks->config->command_pid)
        pl_bytes_split(&task->bytes, before, before);
    task->counted |= !result;
    return result;
}

static void read_task(struct pl_tasks *tasks, struct task *task, int depth)
{
    struct pl_proc_stat stat;
    bool was_readable = task->counted && !task->bytes.unreadable;
    int result = read_files(tasks, task, &stat);

    task->due_ns = tasks->now + LONGEST_REST - (uint64_t)(task->pid % 32) * PL_OS_PERIOD;
    if (result == -ENOENT || result == -ESRCH ||
        (!result &&
         (stat.state == 'X' || (task->start_ticks && task->start_ticks != stat.start_ticks)))) {
        task->vanished = true;
        return;
    }
    task->news = true;
    if (result) {
        task->rss_unreadable = true;
        task->due_ns = 0;
        return;
    }
    task->start_ticks = stat.start_ticks;
    task->ppid = stat.ppid;
    task->headless = stat.exiting;
    if (task->process)
        identify(tasks, task, &stat);
    if (task->member && tasks->wants_disk && !task->counted)
        read_files(tasks, task, &stat);
    if (task->member && tasks->wants_disk)
        follow_parent(tasks, task, depth);
    task->exact = stat.state == 'Z' && stat.threads <= 1 && !task->bytes.unreadable;
    if (stat.exiting && was_readable)
        task->bytes.unreadable = false; /* its parent will have the rest */
    if (stat.state == 'Z' && stat.threads <= 1)
        note_exit(tasks, task);
    else
        read_rss(tasks, task);
}

/* From the cheapest question to the dearest. An exec or an exit shows in its memory. */
static void visit(struct pl_tasks *tasks, struct task *task, bool thorough)
{
    struct timespec time;

    if (task->vanished || clock_gettime(task->clock, &time)) {
        task->vanished = true;
        return;
    }
    uint64_t cpu_ns = (uint64_t)time.tv_sec * PL_SECOND + (uint64_t)time.tv_nsec;
    bool ran = cpu_ns != task->cpu_ns;
    task->flags |= ran && task->cpu_ns ? PL_RAN : 0;
    task->news |= ran;
    task->cpu_ns = cpu_ns;
    if (tasks->now >= task->due_ns || (thorough && task->member) ||
        (ran && (is_young(tasks, task) || read_rss(tasks, task) ||
                 (task->counted && pl_bytes_changed(&task->bytes, task->pid, tasks->fd_limit)))))
        read_task(tasks, task, 0);
}

/* The nearest ancestor that is still there to hold what the task had. */
static struct task *heir_of(const struct pl_tasks *tasks, const struct task *task)
{
    struct task *heir = find(tasks, task->ppid);

    for (int depth = 0; heir && heir->vanished; depth++)
        heir = depth < DEEPEST_ANCESTRY ? find(tasks, heir->ppid) : NULL;
    return heir && heir->counted ? heir : NULL;
}

/* Makes sure that each heir was read after its children went, and that none went unnoticed. */
static void find_estates(struct pl_tasks *tasks)
{
    struct pl_proc_stat stat;
    struct task *task, *heir;
    bool reaped = false;

    PL_MAP_EACH(task, &tasks->by_pid) {
        if (task->vanished && (heir = heir_of(tasks, task)))
            read_task(tasks, heir, 0);
    }
    PL_MAP_EACH(task, &tasks->by_pid) {
        struct task *parent = task->vanished ? NULL : find(tasks, task->ppid);

        reaped |= task->is_heir && task->bytes.reaps;
        if (parent && parent->vanished)
            task->due_ns = 0; /* it has a new one */
        if (parent && (parent->vanished || pl_bytes_absorbed(&parent->bytes))) {
            int result = pl_proc_stat(task->pid, task->pid, &stat);

            task->vanished = result ? result == -ENOENT || result == -ESRCH : stat.state == 'X';
        }
    }
    if (reaped && tasks->config->spec->target.process_count)
        scan(tasks);
}

static void bequeath(struct pl_tasks *tasks, struct task *task)
{
    struct task *heir = heir_of(tasks, task);
    bool incomplete = task->member && !task->exact;
    uint64_t unseen[PL_WAYS] = {0};

    /* What it took over just before it went has been counted, or else is its own now. */
    pl_bytes_split(&task->bytes, task->own, unseen);
    for (size_t way = 0; way < PL_WAYS; way++)
        task->bytes.total[way] -= MIN(unseen[way], task->bytes.total[way]);
    if (incomplete && (!heir || heir->bytes.unreadable || !heir->bytes.reaps))
        task->flags |= PL_PARTIAL;
    if (!heir)
        return;
    pl_bytes_expect(&heir->bytes, &task->bytes);
    heir->lost_stranger |= !task->member;
    if (incomplete)
        SLIST_INSERT_HEAD(&heir->lost_children, task, siblings);
}

/* Splits what is new, and finds the row of what the task's children had that nobody saw. */
static void settle(struct pl_tasks *tasks, struct task *task, struct pl_notes *notes)
{
    const struct pl_watch_spec *spec = tasks->config->spec;
    uint64_t unseen[PL_WAYS] = {0};

    pl_bytes_split(&task->bytes, task->own, unseen);
    if (!unseen[0] && !unseen[1])
        return;
    bool all_match = task->member && (!spec->target.process_count || task->passes_on);
    struct task *child = SLIST_FIRST(&task->lost_children), *owner = NULL;
    bool some_match = child && !task->lost_stranger;

    if (all_match && !(pl_per_fields(spec->per) & PL_HAS_NAME))
        owner = task;
    else if (some_match && !SLIST_NEXT(child, siblings))
        owner = child;
    /* They may be those of any child, even one that no round has seen. */
    for (; child && owner != task; child = SLIST_NEXT(child, siblings))
        child->flags |= PL_PARTIAL;
    if (!all_match && !some_match)
        return;
    struct pl_note *note = owner ? NULL : pl_note_add(notes, PL_NOBODY, "");
    for (size_t way = 0; way < PL_WAYS; way++) {
        if (owner)
            owner->own[way] += unseen[way];
        else if (note)
            note->values[PL_OS_READ + way] = (int64_t)unseen[way];
    }
}

/* Notes the way from what has been told to `state`. False without memory. */
static bool tell(struct task *task, const char *name, struct told state, struct pl_notes *notes)
{
    const struct told *told = &task->told;
    struct pl_note *note = pl_note_add(notes, task->pid, name);

    if (!note)
        return false;
    note->members = (state.name != NULL) - (told->name != NULL);
    note->values[PL_OS_RSS] = (int64_t)(state.rss - told->rss);
    note->unreadable[PL_OS_RSS] = state.rss_unreadable - told->rss_unreadable;
    for (size_t way = 0; way < PL_WAYS; way++) {
        note->values[PL_OS_READ + way] = (int64_t)task->own[way];
        note->unreadable[PL_OS_READ + way] = state.disk_unreadable - told->disk_unreadable;
        task->own[way] = 0;
    }
    note->flags = task->flags & (state.name ? ~(unsigned)PL_EXIT : ~0U);
    task->flags &= state.name ? PL_EXIT : 0;
    if (told->name != state.name)
        free(told->name);
    task->told = state;
    return true;
}

static void warn_of_unreadable(struct pl_tasks *tasks, const struct task *task)
{
    const struct pl_watch_spec *spec = tasks->config->spec;

    /* Not of kernel threads, nor of the few on a system that are closed even to root. */
    if (tasks->warned || !task->bytes.unreadable || !task->process || !task->rss ||
        (pl_target_is_system(&spec->target) && geteuid() == 0))
        return;
    tasks->warned = true;
    pl_log(tasks->config->log, PMULUA_WARNING,
           "%s: cannot read the disk bytes of %s (pid %d) and its like: it is another user's, or "
           "protects itself; run as root, or with CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH",
           spec->name, task->process->facts.name, task->pid);
}

/* False if it must be tried again. */
static bool report(struct pl_tasks *tasks, struct task *task, struct pl_notes *notes)
{
    enum pl_per per = tasks->config->spec->per;
    struct told state = {task->told.name, task->rss, task->rss_unreadable, task->bytes.unreadable};
    const char *name = task->process ? task->process->facts.name : task->last_name;

    if (per == PL_PER_CGROUP)
        name = task->cgroup;
    if (!name || per == PL_PER_TOTAL)
        name = "";
    bool renamed = state.name && strcmp(state.name, name);
    if (state.name && (!task->member || (renamed && per != PL_PER_PROCESS))) {
        uint64_t own[PL_WAYS] = {task->own[0], task->own[1]};

        /* As with counts, what it did since the last look goes to the name that it has now. */
        if (task->member)
            task->own[0] = task->own[1] = 0;
        bool done = tell(task, task->told.name, (struct told){0}, notes);
        memcpy(task->own, own, sizeof(own));
        if (!done)
            return false;
    }
    if (!task->member) {
        task->own[0] = task->own[1] = task->flags = 0;
        return true;
    }
    warn_of_unreadable(tasks, task);
    if ((!state.name || renamed) && !(state.name = strdup(name)))
        return false;
    if (!tell(task, name, state, notes)) {
        if (state.name != task->told.name)
            free(state.name);
        return false;
    }
    if (task->process)
        return true;
    task->member = !tell(task, task->told.name, (struct told){0}, notes);
    return !task->member;
}

void pl_tasks_read(struct pl_tasks *tasks, struct pl_notes *notes, uint64_t now, bool thorough)
{
    struct task *task;

    tasks->now = now;
    discover(tasks);
    PL_MAP_EACH(task, &tasks->by_pid)
        visit(tasks, task, thorough);
    if (tasks->wants_disk) {
        find_estates(tasks);
        PL_MAP_EACH(task, &tasks->by_pid) {
            if (task->vanished)
                bequeath(tasks, task);
        }
        PL_MAP_EACH(task, &tasks->by_pid) {
            if (!task->vanished)
                settle(tasks, task, notes);
            SLIST_INIT(&task->lost_children);
            task->lost_stranger = false;
        }
    }
    PL_MAP_EACH(task, &tasks->by_pid) {
        if (task->vanished)
            note_exit(tasks, task);
        if (task->news || task->own[0] || task->own[1])
            task->news = !report(tasks, task, notes);
        if (task->vanished)
            pl_bytes_clear(&task->bytes);
        if (task->vanished && !task->news) {
            pl_map_remove_id(&tasks->by_pid, (uint64_t)task->pid);
            free_task(task);
        }
    }
}

bool pl_tasks_over(const struct pl_tasks *tasks)
{
    return pl_processes_over(tasks->processes);
}

int pl_tasks_new(const struct pl_source_config *config, struct pl_tasks **out,
                 struct pl_error *error)
{
    const struct pl_watch_spec *spec = config->spec;
    struct pl_processes_config table = {&spec->target, config->command_pid, config->helper_pid,
                                        .told_of_changes = false};
    struct pl_tasks *tasks = *out = calloc(1, sizeof(*tasks));
    struct rlimit files = {0};
    int result = 0;

    if (!tasks)
        return pl_no_memory(error);
    getrlimit(RLIMIT_NOFILE, &files);
    tasks->config = config;
    tasks->wants_disk = config->plan->readings & PL_DISK_READINGS;
    tasks->fd_limit = (int)MIN(files.rlim_cur / 4, INT_MAX); /* counters need theirs more */
    tasks->page_size = (uint64_t)sysconf(_SC_PAGESIZE);
    if (spec->target.cgroups.count || spec->per == PL_PER_CGROUP)
        result = pl_cgroups_new(&spec->target.cgroups, &tasks->cgroups, error);
    if (result)
        return result;
    /* An engine has warned of missing pids already. */
    return pl_processes_new(&table, config->plan->method == PL_BY_PROC ? config->log : NULL,
                            &tasks->processes, error);
}

void pl_tasks_free(struct pl_tasks *tasks)
{
    if (!tasks)
        return;
    pl_map_clear(&tasks->by_pid, free_task);
    pl_processes_free(tasks->processes);
    pl_cgroups_free(tasks->cgroups);
    free(tasks);
}
