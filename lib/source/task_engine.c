/* SPDX-License-Identifier: GPL-2.0-only */
/* The task engine: finds the target's processes in /proc, and reads their counters on a timer. */
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/pidfd.h>

#include "base/clock.h"
#include "base/thread.h"
#include "source/subject.h"

#define FULL_SCAN_PERIOD PL_SECOND
#define THREADS_PERIOD (100 * PL_MS)
#define RETRY_PERIOD (250 * PL_MS)
#define AUDIT_PERIOD (250 * PL_MS)
enum {
    TREE_TRIES = 5
};

/* The data of a process that matches. */
struct member {
    struct pl_process *process;
    struct pl_subject *subject; /* NULL if it could not be attached to */
    int pidfd;
    bool starved; /* that was for want of descriptors or memory, so it is tried again */
    uint64_t cpu_ns, unseen_ns; /* by its own clock: at the last audit, and since */
};

struct engine {
    struct pl_source source;
    struct pl_subject_context context;
    struct pl_map members; /* by address */
    struct pl_taps tree;
    size_t refused;
    bool tree_has_run;
    int warned_of; /* the errno of the last refusal that was reported */
    bool discovers;
    int last_pid, scans_owed;
    uint64_t start_ns, read_ns, slots, peek_ns;
    uint64_t discover_ns, full_scan_ns, threads_ns, audit_ns, retry_ns;
};

/* Whether the target is nothing but pids, each with or each without its children. */
static bool is_plain_pids(const struct pl_target_spec *target, bool children)
{
    for (size_t i = 0; i < target->process_count; i++) {
        const struct pl_process_spec *filter = &target->processes[i];

        if (filter->children != children || filter->names.count || filter->cmdlines.count ||
            filter->uids.count || filter->pidfiles.count || filter->excludes.count)
            return false;
    }
    return pl_target_pid_count(target) > 0;
}

static bool is_tree(const struct pl_target_spec *target)
{
    return target->command.count || is_plain_pids(target, true);
}

static void explain(const struct pl_process *process, int result, struct pl_error *error)
{
    if (result == -EACCES || result == -EPERM)
        pl_error_set(error, "no permission (it is another user's, or protects itself); run as that "
                            "user, as root or with CAP_PERFMON");
    pl_error_prefix(error, "cannot watch %s (pid %d): ", process->facts.name, process->facts.pid);
}

static void free_member(void *value)
{
    struct member *member = value;

    pl_subject_free(member->subject);
    pl_close(&member->pidfd);
    free(member);
}

static void dismiss(struct engine *engine, struct pl_process *process, uint64_t now, bool exited)
{
    struct member *member = process->data;

    if (member) {
        if (member->subject) {
            pl_subject_end(member->subject, now, exited ? PL_EXIT : 0);
            engine->context.tally.flags |= PL_PRESENT;
        } else {
            engine->refused--;
        }
        pl_map_remove_id(&engine->members, (uintptr_t)member);
        free_member(member);
        process->data = NULL;
    }
    if (exited)
        pl_processes_remove(engine->context.processes, process);
}

/* A process that cannot be counted is still a member, so that it is tried only once. */
static int admit(struct engine *engine, struct pl_process *process, struct pl_error *error)
{
    struct member *member = calloc(1, sizeof(*member));

    if (!member || pl_map_add_id(&engine->members, (uintptr_t)member, member)) {
        free(member);
        return pl_no_memory(error);
    }
    member->process = process;
    process->data = member;
    /* Counters without a ring cannot be polled for their task's exit. */
    struct epoll_event wake = {EPOLLIN | EPOLLONESHOT, .data.u32 = (uint32_t)process->facts.pid};
    member->pidfd = pidfd_open(process->facts.pid, 0);
    int result =
        member->pidfd < 0 || epoll_ctl(engine->source.fd, EPOLL_CTL_ADD, member->pidfd, &wake)
            ? pl_plan_explain(engine->source.config.plan, 0, SIZE_MAX, -errno, error)
            : pl_subject_attach(&engine->context, process, &member->subject, error);
    engine->refused += result != 0;
    if (result == -ESRCH) {
        dismiss(engine, process, pl_now(), true);
        return 0;
    }
    member->starved = result == -EMFILE || result == -ENFILE || result == -ENOMEM;
    /* Or these alone would come to take the last descriptors, and /proc could not be read. */
    if (member->starved)
        pl_close(&member->pidfd);
    if (result)
        explain(process, result, error);
    return result;
}

static void retry_starved(struct engine *engine, uint64_t now)
{
    struct pl_error ignored;
    struct member *member;

    PL_MAP_EACH(member, &engine->members) {
        struct pl_process *process = member->process;

        if (!member->starved)
            continue;
        dismiss(engine, process, now, false);
        if (admit(engine, process, &ignored))
            return;
    }
}

/* At the start, what the user can mend is an error; later, and for others' processes, a warning. */
static int review_changes(struct engine *engine, uint64_t now, struct pl_error *error)
{
    const struct pl_watch_spec *spec = engine->source.config.spec;
    struct pl_process *process;

    while ((process = pl_processes_next_changed(engine->context.processes))) {
        int result = 0;

        if (process->gone || !process->matched)
            dismiss(engine, process, now, process->gone);
        else if (!process->data)
            result = admit(engine, process, error);
        bool foreign =
            (result == -EACCES || result == -EPERM) && !pl_target_pid_count(&spec->target);
        if (result && !engine->context.counting && !foreign)
            return result;
        if (result && result != engine->warned_of) {
            engine->warned_of = result;
            pl_log(engine->source.config.log, PMULUA_WARNING, "%s: %s", spec->name, error->text);
        }
    }
    return 0;
}

static int attach_tree_once(struct engine *engine, bool *complete, struct pl_error *error)
{
    const struct pl_source_config *config = &engine->source.config;
    struct pl_tap_config taps =
        pl_subject_taps(config->plan, PL_REACH_TREE, config->spec->per != PL_PER_TOTAL);
    const struct pl_map *all = pl_processes_all(engine->context.processes);
    struct pl_process *process;
    size_t before = 0, after = 0;

    taps.on_exec = config->command_pid > 0;
    PL_MAP_EACH(process, all) {
        int result = process->matched && !process->gone
                         ? pl_taps_attach(&engine->tree, &taps, process->facts.pid, complete, error)
                         : 0;

        before += process->matched;
        if (result && result != -ESRCH) {
            explain(process, result, error);
            return result;
        }
    }
    /* A child born meanwhile may or may not have inherited a tap. */
    if (!taps.on_exec)
        pl_processes_scan(engine->context.processes, pl_now(), false);
    PL_MAP_EACH(process, all)
        after += process->matched;
    *complete &= before == after;
    return 0;
}

static int attach_tree(struct engine *engine, struct pl_error *error)
{
    bool complete = false;
    int result = 0;

    for (int i = 0; !result && !complete && i < TREE_TRIES; i++) {
        pl_taps_clear(&engine->tree);
        complete = true;
        result = attach_tree_once(engine, &complete, error);
    }
    engine->context.tally.flags |= complete ? 0 : PL_PARTIAL;
    return result;
}

static int open_engine(struct pl_source *source, struct pl_error *error)
{
    struct engine *engine = (struct engine *)source;
    struct pl_subject_context *context = &engine->context;
    const struct pl_source_config *config = context->config = &source->config;
    const struct pl_watch_spec *spec = config->spec;
    struct pl_processes_config table = {&spec->target, config->command_pid, config->helper_pid,
                                        .told_of_changes = false};

    context->tally.events = config->plan->events->count;
    context->tally.peek.events = config->peek ? context->tally.events : 0;
    context->tree = is_tree(&spec->target);
    engine->discovers =
        context->tree ? spec->per != PL_PER_TOTAL : !is_plain_pids(&spec->target, false);
    if (pl_series_init(&context->series, spec, config->log))
        return pl_no_memory(error);
    source->fd = epoll_create1(EPOLL_CLOEXEC);
    if (source->fd < 0)
        return pl_plan_explain(config->plan, 0, SIZE_MAX, -errno, error);
    int result = pl_processes_new(&table, config->log, &context->processes, error);
    if (!result && context->tree)
        result = attach_tree(engine, error);
    return result ? result : review_changes(engine, pl_now(), error);
}

static uint64_t next_read_ns(const struct engine *engine)
{
    return engine->start_ns + (engine->slots + 1) * engine->source.config.spec->every_ns;
}

static void begin(struct pl_source *source, uint64_t now)
{
    struct engine *engine = (struct engine *)source;
    struct member *member;

    PL_MAP_EACH(member, &engine->members) {
        if (member->subject)
            pl_subject_enable(member->subject);
    }
    if (!source->config.command_pid && !pl_taps_enable(&engine->tree))
        engine->context.tally.flags |= PL_LOST;
    engine->context.counting = true;
    engine->start_ns = engine->read_ns = now;
    engine->discover_ns =
        source->config.spec->per == PL_PER_TOTAL && !engine->discovers ? PL_NEVER : now + PL_MS;
    engine->peek_ns = source->config.peek ? now + PL_PEEK_PERIOD : PL_NEVER;
    source->due_ns = MIN(MIN(next_read_ns(engine), engine->discover_ns), engine->peek_ns);
}

static void take_exits(struct engine *engine, uint64_t now)
{
    struct epoll_event exits[64];

    for (int count; (count = epoll_wait(engine->source.fd, exits, PL_COUNT(exits), 0)) > 0;) {
        for (int i = 0; i < count; i++) {
            struct pl_process *process =
                pl_processes_find(engine->context.processes, (int)exits[i].data.u32);

            if (process && process->data) {
                pl_processes_refresh(engine->context.processes, process, now); /* its last name */
                dismiss(engine, process, now, true);
            }
        }
    }
}

static void read_all(struct engine *engine, uint64_t now)
{
    const struct pl_watch_spec *spec = engine->source.config.spec;
    struct pl_identity **special = engine->context.series.special;
    struct pl_tally *tally = &engine->context.tally;
    struct member *member;

    if (spec->per == PL_PER_TOTAL) {
        struct pl_takings takings;
        /* With processes left out the total is too low; with all of them, it is unknown. */
        bool all = engine->refused == pl_map_count(&engine->members);

        pl_tally_read(tally, &engine->tree, &takings);
        engine->tree_has_run |= takings.ran;
        pl_tally_add(tally, special[PL_KEY_TOTAL], &takings,
                     !engine->refused ? 0
                     : all            ? PL_LOST
                                      : PL_PARTIAL);
    } else {
        pl_tally_cover(tally, &engine->tree);
    }
    PL_MAP_EACH(member, &engine->members) {
        if (member->subject && spec->per == PL_PER_THREAD)
            pl_subject_cover(member->subject);
    }
    PL_MAP_EACH(member, &engine->members) {
        if (member->subject)
            pl_subject_read(member->subject, now);
    }
    pl_tally_settle(tally, special[PL_KEY_UNATTRIBUTED]);
    if (pl_map_count(&engine->members) > engine->refused)
        tally->flags |= PL_PRESENT;
    tally->flags |= engine->refused ? PL_BARRED : 0;
    if (!engine->source.config.peek)
        return;
    tally->peek.flags |= tally->flags & (PL_LOST | PL_PARTIAL);
    pl_source_peek(&engine->source, &tally->peek, pl_now());
    engine->peek_ns = engine->start_ns + pl_next_multiple(now - engine->start_ns, PL_PEEK_PERIOD);
}

static void give_up_on(struct engine *engine, struct member *member, uint64_t now)
{
    const struct pl_facts *facts = &member->process->facts;
    struct pl_proc_stat stat;

    /* Giving back a large memory takes long, and comes after its counters have ended. */
    if (pl_proc_stat(facts->pid, facts->pid, &stat) || stat.exiting)
        return;
    pl_processes_refresh(engine->context.processes, member->process, now);
    pl_log(engine->source.config.log, PMULUA_WARNING,
           "%s: the kernel has stopped counting %s (pid %d), as it does when a setuid or setgid "
           "program starts; engine = \"cpu\" can count it",
           engine->source.config.spec->name, facts->name, facts->pid);
    pl_subject_end(member->subject, now, PL_LOST);
    pl_subject_free(member->subject);
    member->subject = NULL;
    engine->refused++;
}

/* Stopped counters look like sleep, but the process's own clock goes on. Reads in between. */
static void read_and_audit(struct engine *engine, uint64_t now)
{
    struct member *member;

    PL_MAP_EACH(member, &engine->members)
        member->unseen_ns =
            member->cpu_ns ? pl_minus(pl_proc_cpu_ns(member->process->facts.pid), member->cpu_ns)
                           : 0;
    read_all(engine, now);
    PL_MAP_EACH(member, &engine->members) {
        if (member->subject && !pl_subject_has_run(member->subject) && !engine->tree_has_run &&
            member->unseen_ns > 10 * PL_MS && engine->context.config->spec->per != PL_PER_THREAD)
            give_up_on(engine, member, now);
        member->cpu_ns = pl_proc_cpu_ns(member->process->facts.pid);
    }
    engine->tree_has_run = false;
    engine->audit_ns = now + AUDIT_PERIOD;
}

static void close_interval(struct engine *engine, uint64_t now, bool last)
{
    uint64_t every = engine->source.config.spec->every_ns;
    /* To the nearest, so that a late read is not followed by a sliver. */
    uint64_t slots = MAX((now - engine->start_ns + every / 2) / every, engine->slots + 1);

    (now >= engine->audit_ns ? read_and_audit : read_all)(engine, now);
    struct pl_batch *batch = pl_tally_take(&engine->context.tally);
    if (!batch)
        return;
    batch->start_ns = engine->read_ns;
    batch->end_ns = engine->read_ns = now;
    batch->first_slot = engine->slots;
    batch->last_slot = slots - 1;
    engine->slots = slots;
    if (batch->last_slot > batch->first_slot)
        batch->flags |= PL_LATE;
    if (last && now < engine->start_ns + slots * every)
        batch->flags |= PL_SHORT;
    engine->source.config.emit(engine->source.config.context, batch);
}

static void discover(struct engine *engine, uint64_t now)
{
    struct pl_processes *processes = engine->context.processes;
    uint64_t every = engine->source.config.spec->every_ns;
    int last_pid = pl_proc_last_pid();
    struct pl_error error;
    struct member *member;

    /* Twice, because a pid is given out a moment before /proc shows it. */
    if (last_pid != engine->last_pid)
        engine->scans_owed = 2;
    engine->last_pid = last_pid;
    bool born = engine->scans_owed > 0;
    engine->scans_owed -= born;
    if (engine->discovers && (born || now >= engine->full_scan_ns)) {
        engine->full_scan_ns = now + FULL_SCAN_PERIOD;
        pl_processes_scan(processes, now, false);
    }
    pl_processes_follow_pidfiles(processes, now);
    /* Another process can come to match by a new name, but never into a tree or a list of pids. */
    if (engine->discovers && !engine->context.tree)
        pl_processes_revisit_some(processes, now);
    bool threads = born || now >= engine->threads_ns;
    if (threads)
        engine->threads_ns = now + THREADS_PERIOD;
    PL_MAP_EACH(member, &engine->members) {
        if (!engine->discovers || engine->context.tree)
            pl_processes_revisit(processes, member->process, now);
        if (member->subject && threads)
            pl_subject_follow_threads(member->subject, now);
    }
    review_changes(engine, now, &error);
    if (engine->refused && now >= engine->retry_ns) {
        engine->retry_ns = now + RETRY_PERIOD;
        retry_starved(engine, now);
    }
    /* With nobody to look for, there are only names to follow. */
    bool searches = engine->discovers || engine->source.config.spec->per == PL_PER_THREAD;
    uint64_t period = MIN(MAX(every, 10 * PL_MS), searches ? 50 * PL_MS : 500 * PL_MS);
    /* Never more than a tenth of the time, whatever the number of processes. */
    engine->discover_ns = now + MAX(period, (pl_now() - now) * 10);
}

static void serve(struct pl_source *source, uint64_t now)
{
    struct engine *engine = (struct engine *)source;
    bool reads = now >= next_read_ns(engine);

    take_exits(engine, now);
    if (reads)
        close_interval(engine, now, false);
    else if (now >= engine->peek_ns)
        read_all(engine, now);
    /* Straight after a read if possible: that saves a wake-up, and delays no read. */
    if (now + (reads ? 2 * PL_MS : 0) >= engine->discover_ns)
        discover(engine, pl_now());
    source->over = pl_processes_over(engine->context.processes);
    source->due_ns = next_read_ns(engine);
    if (engine->discover_ns < pl_minus(source->due_ns, 10 * PL_MS))
        source->due_ns = engine->discover_ns;
    source->due_ns = MIN(source->due_ns, engine->peek_ns);
}

static void restart(struct pl_source *source, uint64_t now)
{
    struct engine *engine = (struct engine *)source;

    take_exits(engine, now);
    close_interval(engine, now, true);
    engine->start_ns = now;
    engine->slots = 0;
    source->due_ns = now;
}

static void finish(struct pl_source *source, uint64_t end_ns)
{
    struct engine *engine = (struct engine *)source;
    uint64_t now = MAX(pl_now(), end_ns);

    take_exits(engine, now);
    close_interval(engine, now, true);
}

static void close_engine(struct pl_source *source)
{
    struct engine *engine = (struct engine *)source;

    pl_map_clear(&engine->members, free_member);
    pl_taps_clear(&engine->tree);
    pl_tally_clear(&engine->context.tally);
    pl_series_clear(&engine->context.series);
    pl_processes_free(engine->context.processes);
    pl_close(&source->fd);
}

static size_t descriptors(const struct pl_watch_spec *spec, const struct pl_plan *plan)
{
    struct pl_tap_config narrow = pl_subject_taps(plan, PL_REACH_THREAD, false);
    struct pl_tap_config wide = pl_subject_taps(plan, PL_REACH_THREAD, true);
    struct pl_processes_config config = {.target = &spec->target};
    bool twice =
        spec->per == PL_PER_THREAD || (is_tree(&spec->target) && spec->per != PL_PER_TOTAL);
    size_t each = pl_tap_descriptors(&narrow) + (twice ? pl_tap_descriptors(&wide) : 0);
    size_t count = spec->target.command.count ? each + 1 : 0;
    struct pl_processes *processes = NULL;
    struct pl_process *process;
    struct pl_proc_stat stat;
    struct pl_error ignored;

    if (!count && !pl_processes_new(&config, NULL, &processes, &ignored)) {
        PL_MAP_EACH(process, pl_processes_all(processes)) {
            if (process->matched && !pl_proc_stat(process->facts.pid, process->facts.pid, &stat))
                count += (size_t)stat.threads * each + 1; /* and a pidfd */
        }
    }
    pl_processes_free(processes);
    return count;
}

const struct pl_source_ops pl_task_engine = {
    sizeof(struct engine), open_engine, begin, serve, restart, finish, close_engine, descriptors,
};
