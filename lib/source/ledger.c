/* SPDX-License-Identifier: GPL-2.0-only */
#include "source/ledger.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "source/mute.h"
#include "target/cgroups.h"
#include "target/series.h"
#include "target/threads.h"

/* A process that comes to match this soon after its fork is credited from its start. */
#define YOUNG PL_SECOND
#define MIXED (100 * PL_MS) /* the longest tick */
#define RESYNC_PERIOD (250 * PL_MS)

/* The data of a process or a thread. */
struct account {
    struct pl_identity *identity;
    unsigned flags; /* for its next row */
    bool matched;
    uint64_t mixed_until_ns; /* it may have been muted, so that a slice holds other tasks too */
    /* Of a thread: what it counted while its young process did not match yet, and where. */
    struct pl_reading *carry;
    struct pl_runner carried_by;
    int carried_on;
    uint64_t carried_from_ns;
};

struct pl_ledger {
    const struct pl_source_config *config;
    const struct pl_watch_spec *spec;
    struct pl_bins *bins;
    struct pl_series series;
    struct pl_processes *processes; /* each NULL unless it is needed */
    struct pl_cgroups *cgroups;
    struct pl_threads threads;
    struct pl_mute *mute; /* or NULL */
    bool filtered, blind, doubtful, had_gaps, starting;
    uint64_t resync_ns;
    size_t matched;          /* processes */
    struct pl_owner *sought; /* while it is set, what would be credited is only noted there */
};

bool pl_ledger_needs_cgroups(const struct pl_watch_spec *spec)
{
    return spec->target.cgroups.count || spec->per == PL_PER_CGROUP;
}

bool pl_ledger_needs_tasks(const struct pl_watch_spec *spec)
{
    return spec->target.process_count || spec->target.command.count || spec->sampled ||
           (pl_per_fields(spec->per) & PL_HAS_NAME);
}

static struct account *account_of(void **data)
{
    if (!*data)
        *data = calloc(1, sizeof(struct account));
    return *data;
}

static void free_account(void *data)
{
    struct account *account = data;

    if (account) {
        pl_identity_drop(account->identity);
        free(account->carry);
    }
    free(account);
}

/* The identity of a thread's rows, or with `thread` NULL of a process's, under its present name. */
static struct pl_identity *name_task(struct pl_ledger *ledger, struct pl_process *process,
                                     struct pl_thread *thread)
{
    struct account *account = account_of(thread ? &thread->data : &process->data);

    if (!account)
        return ledger->series.special[PL_KEY_OTHER];
    pl_series_assign(&ledger->series, &account->identity, process->facts.pid,
                     thread ? thread->tid : -1,
                     thread ? pl_thread_name(thread) : process->facts.name);
    return account->identity;
}

static void end_rows(struct pl_ledger *ledger, struct account *account, uint64_t time,
                     unsigned flags)
{
    if (!account)
        return;
    if (pl_series_is_task(account->identity))
        pl_bins_mark(ledger->bins, account->identity, time, flags | PL_GONE);
    pl_series_release(&ledger->series, &account->identity);
}

/* As a withheld sample often leaves. */
static bool is_empty(const struct pl_ledger *ledger, const struct pl_slice *slice)
{
    for (size_t i = 0; slice->readings && i < ledger->bins->events; i++) {
        if (slice->readings[i].count)
            return false;
    }
    return slice->t0 == slice->t1;
}

/* Counts that may or may not be the target's. A total or a CPU has no row to set them apart in. */
static void credit_unknown(struct pl_ledger *ledger, const struct pl_slice *slice, unsigned flags)
{
    /* Such a sample goes only to a watch that takes every task's. */
    if (ledger->sought) {
        if (!ledger->filtered && !ledger->spec->target.cgroups.count)
            ledger->sought->who = ledger->series.special[PL_KEY_UNATTRIBUTED];
        return;
    }
    if (!(pl_per_fields(ledger->spec->per) & (PL_HAS_NAME | PL_HAS_CGROUP)))
        flags |= flags ? 0 : PL_PARTIAL;
    else if (flags || !is_empty(ledger, slice))
        pl_bins_credit(ledger->bins, ledger->series.special[PL_KEY_UNATTRIBUTED], slice->t0,
                       slice->t1, slice->readings, 0);
    if (flags)
        pl_bins_flag(ledger->bins, slice->t0, slice->t1, flags);
}

static struct pl_identity *cgroup_identity(struct pl_ledger *ledger, struct pl_cgroup *cgroup)
{
    if (!cgroup->identity)
        cgroup->identity = pl_series_named(&ledger->series, cgroup->path);
    return cgroup->identity;
}

/* No record tells of a move to another cgroup: it shows when the task next runs. */
static void note_outsider(struct pl_ledger *ledger, struct pl_process *process,
                          struct pl_thread *thread, uint64_t time)
{
    bool per_thread = ledger->spec->per == PL_PER_THREAD;
    struct account *account = per_thread ? thread->data : process->data;

    /* In a threaded subtree, the rest of its process may have stayed. */
    if (account && pl_series_is_task(account->identity) && !thread->exited &&
        (per_thread || !pl_cgroups_hold(ledger->cgroups, process->facts.pid)))
        end_rows(ledger, account, time, 0);
}

/* Credits a slice whose process, if that matters, is known to match. Both may be NULL. */
static void credit_matched(struct pl_ledger *ledger, const struct pl_slice *slice,
                           struct pl_process *process, struct pl_thread *thread)
{
    struct pl_cgroup *cgroup =
        ledger->cgroups ? pl_cgroups_find(ledger->cgroups, slice->runner.cgroup, slice->t1) : NULL;
    struct account *owner = process ? process->data : NULL;
    enum pl_per per = ledger->spec->per;
    struct pl_identity *who = NULL;

    if (cgroup && !cgroup->matched) {
        if (process && thread)
            note_outsider(ledger, process, thread, slice->t1);
        return;
    }
    if (owner && (slice->flags & PL_PARTIAL) && slice->t0 < owner->mixed_until_ns) {
        owner->flags |= PL_PARTIAL;
        return;
    }
    if (ledger->sought && process) {
        ledger->sought->process = process->facts.name;
        ledger->sought->thread = thread ? pl_thread_name(thread) : NULL;
    }
    if (per != PL_PER_THREAD)
        thread = NULL;
    if (ledger->cgroups && !cgroup) {
        who = NULL;
    } else if (per == PL_PER_TOTAL) {
        who = ledger->series.special[PL_KEY_TOTAL];
    } else if (per == PL_PER_CPU) {
        who = pl_series_cpu(&ledger->series, slice->cpu);
    } else if (per == PL_PER_CGROUP && cgroup) {
        who = cgroup_identity(ledger, cgroup);
    } else if (process && (thread || per != PL_PER_THREAD)) {
        const struct account *account = thread ? thread->data : owner;

        who = account && account->identity ? account->identity : name_task(ledger, process, thread);
    }
    if (!who) {
        credit_unknown(ledger, slice, 0);
        return;
    }
    unsigned flags = slice->flags | (owner ? owner->flags : 0);
    if (ledger->sought) {
        ledger->sought->who = who;
        ledger->sought->flags = flags;
    } else {
        pl_bins_credit_task(ledger->bins, who, (uint64_t)MAX(slice->runner.pid, 0), slice->t0,
                            slice->t1, slice->readings, flags);
    }
    if (owner)
        owner->flags = 0;
}

static bool is_young(const struct pl_process *process, uint64_t time)
{
    return process->born_ns && time < process->born_ns + YOUNG;
}

/* Between fork and exec a process has its parent's name, but the counts are its own. */
static void carry(struct pl_ledger *ledger, struct pl_thread *thread, const struct pl_slice *slice)
{
    struct account *account = account_of(&thread->data);

    if (account && !account->carry) {
        account->carry = calloc(ledger->bins->events, sizeof(*account->carry));
        account->carried_from_ns = slice->t0;
    }
    if (!account || !account->carry)
        return;
    pl_readings_add(account->carry, slice->readings, ledger->bins->events);
    account->carried_by = slice->runner;
    account->carried_on = slice->cpu;
}

static void pay_carry(struct pl_ledger *ledger, struct pl_thread *thread, uint64_t time)
{
    struct account *account = thread->data;
    struct pl_process *process = thread->process;

    if (!account || !account->carry)
        return;
    struct pl_slice slice = {account->carried_by, account->carried_on, process->born_ns, time, 0,
                             account->carry};
    if (account->carried_from_ns < ledger->bins->closed_ns)
        slice.flags = PL_LATE | PL_BACKLOG;
    if (is_young(process, time))
        credit_matched(ledger, &slice, process, thread);
    thread->last_ns = MAX(thread->last_ns, time);
    free(account->carry);
    account->carry = NULL;
}

/* Renames the task's rows if it has any; otherwise tells alerts and `zeros` that it exists. */
static void present(struct pl_ledger *ledger, struct pl_process *process, struct pl_thread *thread,
                    uint64_t time)
{
    const struct account *account = thread ? thread->data : process->data;
    bool named = account && account->identity;

    if (!named && !(ledger->config->announce && (pl_per_fields(ledger->spec->per) & PL_HAS_NAME)))
        return;
    /* Which cgroup a newcomer is in shows when it first runs. */
    if (!named && ledger->cgroups &&
        !(ledger->starting && pl_cgroups_hold(ledger->cgroups, process->facts.pid)))
        return;
    struct pl_identity *who = name_task(ledger, process, thread);
    if (ledger->config->announce || pl_series_is_task(who))
        pl_bins_mark(ledger->bins, who, time, 0);
}

static void remove_process(struct pl_ledger *ledger, struct pl_process *process, uint64_t time)
{
    const struct account *account = process->data;

    ledger->matched -= account && account->matched;
    if (ledger->mute)
        pl_mute_lift(ledger->mute, process->facts.pid);
    end_rows(ledger, process->data, time, PL_EXIT);
    free_account(process->data);
    pl_processes_remove(ledger->processes, process);
}

static void review(struct pl_ledger *ledger, struct pl_process *process, uint64_t time)
{
    bool per_thread = ledger->spec->per == PL_PER_THREAD;
    struct pl_thread *thread;

    if (ledger->mute)
        pl_mute_lift(ledger->mute, process->facts.pid);
    if (process->gone || LIST_EMPTY(&process->threads) || (!process->born_ns && !process->data))
        pl_threads_sync(&ledger->threads, process);
    if (LIST_EMPTY(&process->threads)) {
        remove_process(ledger, process, time);
        return;
    }
    struct account *account = account_of(&process->data);
    if (!account)
        return;
    if (process->matched && !account->matched && ledger->filtered && !ledger->starting &&
        !is_young(process, time) && process->facts.pid != ledger->config->command_pid) {
        account->flags |= PL_PARTIAL;
        if (ledger->mute && pl_mute_is_on(ledger->mute))
            account->mixed_until_ns = pl_now() + MIXED;
    }
    ledger->matched = ledger->matched + process->matched - account->matched;
    account->matched = process->matched;
    if (!process->matched)
        end_rows(ledger, account, time, 0);
    else if (!per_thread)
        present(ledger, process, NULL, time);
    LIST_FOREACH(thread, &process->threads, siblings) {
        /* It may have exited already, and a row after the exit's would bring it back for good. */
        thread->last_ns = MAX(thread->last_ns, time);
        if (!process->matched) {
            end_rows(ledger, thread->data, time, 0);
            continue;
        }
        if (per_thread)
            present(ledger, process, thread, time);
        pay_carry(ledger, thread, time);
    }
}

static void review_changes(struct pl_ledger *ledger, uint64_t time)
{
    struct pl_process *process;

    while ((process = pl_processes_next_changed(ledger->processes)))
        review(ledger, process, time);
}

static void credit_task(struct pl_ledger *ledger, const struct pl_slice *slice)
{
    const struct pl_runner *runner = &slice->runner;
    struct pl_thread *thread =
        runner->tid > 0 ? pl_threads_load(&ledger->threads, runner->pid, runner->tid, slice->t1)
                        : NULL;

    if (thread)
        thread->last_ns = MAX(thread->last_ns, slice->t1);
    if (thread && thread->process)
        pl_processes_revisit(ledger->processes, thread->process, slice->t1);
    review_changes(ledger, slice->t1);
    if (thread && thread->process) {
        const struct account *owner = thread->process->data;

        if (owner && slice->t0 < owner->mixed_until_ns && !thread->exited)
            ledger->mute->doubted = runner->pid;
        if (thread->process->matched)
            credit_matched(ledger, slice, thread->process, thread);
        else if (slice->readings && is_young(thread->process, slice->t1) &&
                 ledger->spec->target.process_count)
            carry(ledger, thread, slice);
        else if (ledger->mute && !thread->exited)
            pl_mute_overhear(ledger->mute, thread->process->facts.pid);
        return;
    }
    /* What a thread does after its exit still belongs to its process, if that lives on. */
    struct pl_process *process = pl_processes_find(ledger->processes, runner->pid);
    if (process ? process->matched : !ledger->filtered)
        credit_matched(ledger, slice, process, NULL);
    /* Unless reports were missed, a stranger was already on its way out when counting began. */
    else if (!process && thread && thread->stranger && (ledger->blind || ledger->had_gaps))
        credit_unknown(ledger, slice, 0);
}

void pl_ledger_credit(void *context, const struct pl_slice *slice)
{
    struct pl_ledger *ledger = context;

    if (slice->runner.kind == PL_RUNNER_LOST) {
        credit_unknown(ledger, slice, PL_LOST);
    } else if (slice->runner.kind == PL_RUNNER_IDLE) {
        pl_bins_credit(ledger->bins, ledger->series.special[PL_KEY_IDLE], slice->t0, slice->t1,
                       slice->readings, 0);
    } else if (slice->runner.kind == PL_RUNNER_TASK && ledger->processes) {
        credit_task(ledger, slice);
    } else if (!ledger->filtered) {
        credit_matched(ledger, slice, NULL, NULL);
    }
}

bool pl_ledger_find_owner(struct pl_ledger *ledger, const struct pl_runner *runner, int cpu,
                          uint64_t time, struct pl_owner *owner)
{
    struct pl_slice slice = {*runner, cpu, time, time, 0, NULL};
    bool named = pl_per_fields(ledger->spec->per) & PL_HAS_NAME;

    *owner = (struct pl_owner){0};
    ledger->sought = owner;
    if (runner->kind == PL_RUNNER_TASK)
        credit_task(ledger, &slice);
    else if (runner->kind == PL_RUNNER_IDLE && named && pl_target_is_system(&ledger->spec->target))
        owner->who = ledger->series.special[PL_KEY_IDLE];
    else if (!ledger->filtered)
        credit_matched(ledger, &slice, NULL, NULL);
    ledger->sought = NULL;
    if (runner->kind == PL_RUNNER_IDLE)
        owner->process = owner->thread = ledger->series.special[PL_KEY_IDLE]->name;
    return owner->who != NULL;
}

const struct pl_processes *pl_ledger_processes(const struct pl_ledger *ledger)
{
    return ledger->processes;
}

/* The kernel has freed the pid's slot, but earlier slices that were read since may have taken it.
 */
static void unmute_if_ended(struct pl_ledger *ledger, int pid)
{
    const struct pl_process *process = pl_processes_find(ledger->processes, pid);
    const struct pl_thread *thread = process ? LIST_FIRST(&process->threads) : NULL;

    while (thread && thread->exited)
        thread = LIST_NEXT(thread, siblings);
    if (!thread)
        pl_mute_lift(ledger->mute, pid);
}

void pl_ledger_note(struct pl_ledger *ledger, const struct pl_record *record)
{
    struct pl_thread *thread = NULL;

    if (record->type == PL_RECORD_CGROUP && ledger->cgroups)
        pl_cgroups_created(ledger->cgroups, record->cgroup, record->text, record->time);
    if (record->type == PL_RECORD_CGROUP || !ledger->processes || record->pid <= 0)
        return;
    if (record->type == PL_RECORD_FORK)
        thread = pl_threads_fork(&ledger->threads, record->pid, record->tid, record->ppid,
                                 record->ptid, record->time);
    else if (record->type == PL_RECORD_COMM)
        thread = pl_threads_rename(&ledger->threads, record->pid, record->tid, record->text,
                                   record->exec, record->time);
    else
        pl_threads_exit(&ledger->threads, record->pid, record->tid, record->time);
    if (record->type == PL_RECORD_EXIT && ledger->mute && pl_mute_is_on(ledger->mute))
        unmute_if_ended(ledger, record->pid);
    review_changes(ledger, record->time);
    if (!thread)
        return;
    /* Its exit must not be flagged in a bin before one that it has a row in. */
    thread->last_ns = MAX(thread->last_ns, record->time);
    if (thread->process->matched && ledger->spec->per == PL_PER_THREAD)
        present(ledger, thread->process, thread, record->time);
}

/* Keeps the time of the latest of a process's threads with one that is left. */
static void bury(struct pl_ledger *ledger, struct pl_thread *thread)
{
    struct pl_process *process = thread->process;
    uint64_t time = thread->last_ns;

    end_rows(ledger, thread->data, time, PL_EXIT);
    free_account(thread->data);
    pl_threads_bury(&ledger->threads, thread);
    struct pl_thread *heir = LIST_FIRST(&process->threads);
    if (heir)
        heir->last_ns = MAX(heir->last_ns, time);
    else
        remove_process(ledger, process, time);
}

void pl_ledger_reap(struct pl_ledger *ledger, uint64_t time)
{
    struct pl_thread *thread;

    if (!ledger->processes)
        return;
    PL_MAP_EACH(thread, &ledger->threads.dying) {
        if (thread->last_ns > time)
            continue;
        /* It may have siblings that have only ever run on the other CPUs. */
        if (ledger->blind && thread == LIST_FIRST(&thread->process->threads) &&
            !LIST_NEXT(thread, siblings))
            pl_threads_sync(&ledger->threads, thread->process);
        bury(ledger, thread);
    }
    pl_threads_forget(&ledger->threads, time);
}

void pl_ledger_doubt(struct pl_ledger *ledger)
{
    ledger->doubtful = ledger->had_gaps = true;
}

void pl_ledger_tend(struct pl_ledger *ledger, uint64_t now)
{
    struct pl_process *process;

    if (!ledger->processes)
        return;
    pl_processes_follow_pidfiles(ledger->processes, now);
    /* Without privilege nothing tells of an exec in a process that does not match yet. */
    if (ledger->blind && ledger->config->plan->access < PL_ACCESS_CPUS)
        pl_processes_revisit_some(ledger->processes, now);
    if ((ledger->doubtful || ledger->blind) && now >= ledger->resync_ns) {
        pl_processes_scan(ledger->processes, now, ledger->doubtful);
        PL_MAP_EACH(process, pl_processes_all(ledger->processes)) {
            const struct pl_thread *first = LIST_FIRST(&process->threads);

            if (ledger->doubtful || (ledger->filtered && process->matched) ||
                (first && LIST_NEXT(first, siblings)))
                pl_threads_sync(&ledger->threads, process);
        }
        ledger->doubtful = false;
        /* However many processes there are, this takes no more than 1% of a core. */
        ledger->resync_ns = now + MAX(RESYNC_PERIOD, (pl_now() - now) * 100);
    }
    review_changes(ledger, now);
}

bool pl_ledger_has_target(struct pl_ledger *ledger, const struct pl_batch *batch)
{
    /* A census of cgroups takes time, and only alerts need it. Those make it announce. */
    bool census = ledger->spec->target.cgroups.count && ledger->config->announce;

    if ((!ledger->filtered || ledger->matched) &&
        (!census || pl_cgroups_populated(ledger->cgroups, batch->end_ns)))
        return true;
    for (size_t i = 0; i < batch->count; i++) {
        const struct pl_row *row = pl_batch_at(batch, i);

        if ((row->flags & PL_RAN) && row->who->key != PL_KEY_UNATTRIBUTED)
            return true;
    }
    return false;
}

bool pl_ledger_over(const struct pl_ledger *ledger)
{
    return ledger->processes && pl_processes_over(ledger->processes);
}

void pl_ledger_use_mute(struct pl_ledger *ledger, struct pl_mute *mute)
{
    ledger->mute = mute;
}

void pl_ledger_begin(struct pl_ledger *ledger, const struct pl_ids *cpus, uint64_t now)
{
    enum pl_per per = ledger->spec->per;
    struct pl_cgroup *cgroup;

    if (per == PL_PER_TOTAL)
        pl_bins_mark(ledger->bins, ledger->series.special[PL_KEY_TOTAL], now, 0);
    for (size_t i = 0; per == PL_PER_CPU && i < cpus->count; i++)
        pl_bins_mark(ledger->bins, pl_series_cpu(&ledger->series, (int)cpus->items[i]), now, 0);
    if (per != PL_PER_CGROUP || !ledger->config->announce || ledger->filtered)
        return;
    PL_MAP_EACH(cgroup, pl_cgroups_all(ledger->cgroups)) {
        if (cgroup->matched)
            pl_bins_mark(ledger->bins, cgroup_identity(ledger, cgroup), now, 0);
    }
}

static void warn_of_no_cgroup(const struct pl_ledger *ledger)
{
    const struct pl_cgroup *cgroup;

    PL_MAP_EACH(cgroup, pl_cgroups_all(ledger->cgroups)) {
        if (cgroup->matched)
            return;
    }
    pl_log(
        ledger->config->log, PMULUA_WARNING,
        "%s: no cgroup matches yet, so it waits for one; /proc/PID/cgroup shows a process's path",
        ledger->spec->name);
}

int pl_ledger_new(const struct pl_source_config *config, struct pl_bins *bins, bool blind,
                  struct pl_ledger **out, struct pl_error *error)
{
    const struct pl_watch_spec *spec = config->spec;
    struct pl_ledger *ledger = *out = calloc(1, sizeof(*ledger));
    int result = 0;

    if (!ledger || pl_series_init(&ledger->series, spec, config->log))
        return pl_no_memory(error);
    ledger->config = config;
    ledger->spec = spec;
    ledger->bins = bins;
    ledger->blind = blind;
    ledger->filtered = spec->target.process_count || spec->target.command.count;
    if (pl_ledger_needs_cgroups(spec)) {
        result = pl_cgroups_new(&spec->target.cgroups, &ledger->cgroups, error);
        if (!result)
            warn_of_no_cgroup(ledger);
        if (!result && pl_cgroups_dormant(ledger->cgroups))
            pl_log(config->log, PMULUA_WARNING,
                   "%s: no cgroup controller is enabled, so the kernel may credit everything to "
                   "the root cgroup; write \"+pids\" to the root's cgroup.subtree_control",
                   spec->name);
    }
    if (!result && pl_ledger_needs_tasks(spec)) {
        struct pl_processes_config table = {&spec->target, config->command_pid, config->helper_pid,
                                            .told_of_changes = !blind, .from_exec = true};

        result = pl_processes_new(&table, config->log, &ledger->processes, error);
        ledger->threads.processes = ledger->processes;
        ledger->threads.blind = blind;
        ledger->starting = true;
        if (!result)
            review_changes(ledger, 0); /* which is in the first bin, whenever that begins */
        ledger->starting = false;
    }
    return result;
}

void pl_ledger_free(struct pl_ledger *ledger)
{
    struct pl_process *process;

    if (!ledger)
        return;
    pl_threads_clear(&ledger->threads, free_account);
    if (ledger->processes) {
        PL_MAP_EACH(process, pl_processes_all(ledger->processes))
            free_account(process->data);
    }
    pl_processes_free(ledger->processes);
    pl_cgroups_free(ledger->cgroups);
    pl_series_clear(&ledger->series);
    free(ledger);
}
