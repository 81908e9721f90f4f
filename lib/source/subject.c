/* SPDX-License-Identifier: GPL-2.0-only */
#include "source/subject.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/shortage.h"

/* Counting twice takes twice the counters, and every PMU has four. */
enum {
    MOST_HARDWARE_EVENTS_TWICE = 2
};

/* What makes one row: the process, or one of its threads. */
struct part {
    int tid; /* -1 for the process */
    struct pl_taps taps;
    struct pl_identity *identity;
    unsigned flags; /* for its next row */
    uint64_t found_ns, rename_ns;
};

struct pl_subject {
    struct pl_subject_context *context;
    struct pl_process *process;
    struct pl_taps wide;
    struct pl_map parts; /* by tid */
    bool has_run;
    bool awaits_exec; /* a launched command: its taps enable themselves */
};

struct pl_tap_config pl_subject_taps(const struct pl_plan *plan, enum pl_reach reach, bool wide)
{
    size_t hardware = 0;

    for (size_t g = 1; g < plan->group_count; g++)
        hardware += plan->groups[g].count;
    return (struct pl_tap_config){
        plan, wide && hardware > MOST_HARDWARE_EVENTS_TWICE ? 1 : plan->group_count, reach, false};
}

static bool per_thread(const struct pl_subject *subject)
{
    return subject->context->config->spec->per == PL_PER_THREAD;
}

static void name_part(struct pl_subject *subject, struct part *part, uint64_t now)
{
    const struct pl_facts *facts = &subject->process->facts;
    const char *name = facts->name;
    struct pl_proc_stat stat;

    /* As on the cpu engine, its last row keeps the name that matched. */
    if (part->identity && !subject->process->matched)
        return;
    if (part->tid > 0 && part->tid != facts->pid) {
        if (part->identity && now < part->rename_ns)
            return;
        part->rename_ns = now + MIN(pl_minus(now, part->found_ns) / 4, PL_SECOND);
        if (pl_proc_stat(facts->pid, part->tid, &stat)) {
            if (part->identity)
                return;
        } else if (strncmp(stat.comm, name, PL_COMM_BYTES)) {
            name = stat.comm;
        }
    }
    if (!part->identity || strcmp(part->identity->name, name))
        pl_series_assign(&subject->context->series, &part->identity, facts->pid, part->tid, name);
}

static void free_part(void *value)
{
    struct part *part = value;

    pl_taps_clear(&part->taps);
    pl_identity_drop(part->identity);
    free(part);
}

static int add_part(struct pl_subject *subject, int tid, struct pl_error *error)
{
    struct pl_subject_context *context = subject->context;
    struct pl_tap_config config =
        pl_subject_taps(context->config->plan, tid < 0 ? PL_REACH_PROCESS : PL_REACH_THREAD, false);
    struct part *part = calloc(1, sizeof(*part));
    bool complete = !context->counting;

    if (!part)
        return pl_no_memory(error);
    config.on_exec = subject->awaits_exec && !context->counting;
    int result = tid < 0 ? pl_taps_attach(&part->taps, &config, subject->process->facts.pid,
                                          &complete, error)
                         : pl_taps_add(&part->taps, &config, tid, error);
    if (!result && pl_map_add_id(&subject->parts, (uint64_t)tid, part))
        result = pl_no_memory(error);
    if (result) {
        free_part(part);
        return result;
    }
    part->tid = tid;
    part->found_ns = pl_now();
    part->flags = complete ? 0 : PL_PARTIAL;
    if (context->counting && !pl_taps_enable(&part->taps))
        part->flags |= PL_LOST;
    if (context->config->announce && !subject->awaits_exec) {
        name_part(subject, part, part->found_ns);
        pl_tally_add(&context->tally, part->identity, NULL, part->flags);
    }
    return 0;
}

static void read_part(struct pl_subject *subject, struct part *part, uint64_t now)
{
    struct pl_subject_context *context = subject->context;
    struct pl_takings takings;

    pl_tally_read(&context->tally, &part->taps, &takings);
    if (!takings.ran && takings.complete)
        return;
    if (subject->awaits_exec)
        pl_processes_refresh(context->processes, subject->process, now);
    subject->awaits_exec = false;
    subject->has_run = true;
    name_part(subject, part, now);
    pl_tally_add(&context->tally, part->identity, &takings, part->flags);
    part->flags = 0;
    if (context->tree || subject->wide.count)
        pl_tally_explain(&context->tally, &takings);
}

static void end_part(struct pl_subject *subject, struct part *part, uint64_t now, unsigned flags)
{
    read_part(subject, part, now);
    if (pl_series_is_task(part->identity))
        pl_tally_add(&subject->context->tally, part->identity, NULL, flags | PL_GONE);
    pl_series_release(&subject->context->series, &part->identity);
    pl_map_remove_id(&subject->parts, (uint64_t)part->tid);
    free_part(part);
}

static int sync_threads(struct pl_subject *subject, uint64_t now, struct pl_error *error)
{
    int pid = subject->process->facts.pid;
    struct pl_ids tids = {0};
    struct pl_proc_stat stat;
    struct part *part;

    int result = pl_proc_list(pid, &tids);
    if (result) {
        pl_ids_clear(&tids);
        return pl_is_shortage(-result) ? pl_fail(error, -result, "%s", strerror(-result))
                                       : pl_fail(error, ESRCH, "it has exited");
    }
    PL_MAP_EACH(part, &subject->parts) {
        if (!pl_ids_has(&tids, (unsigned)part->tid))
            end_part(subject, part, now, PL_EXIT);
    }
    for (size_t i = 0; !result && i < tids.count; i++) {
        int tid = (int)tids.items[i];

        if (!pl_map_find_id(&subject->parts, (uint64_t)tid))
            result = add_part(subject, tid, error);
        if (result && (pl_proc_stat(pid, tid, &stat) ? result != -EMFILE : stat.exiting))
            result = 0;
    }
    pl_ids_clear(&tids);
    return result;
}

void pl_subject_follow_threads(struct pl_subject *subject, uint64_t now)
{
    struct pl_error ignored; /* the wide taps count a thread that cannot be attached to */

    if (per_thread(subject))
        sync_threads(subject, now, &ignored);
}

static int attach(struct pl_subject *subject, struct pl_error *error)
{
    struct pl_subject_context *context = subject->context;
    struct pl_tap_config wide = pl_subject_taps(context->config->plan, PL_REACH_PROCESS, true);
    bool complete = true;

    if (!per_thread(subject))
        return context->tree && context->config->spec->per == PL_PER_TOTAL
                   ? 0
                   : add_part(subject, -1, error);
    int result = context->tree ? 0
                               : pl_taps_attach(&subject->wide, &wide, subject->process->facts.pid,
                                                &complete, error);
    if (!result)
        result = sync_threads(subject, pl_now(), error);
    if (!complete)
        context->tally.flags |= PL_PARTIAL;
    if (!result && context->counting)
        pl_taps_enable(&subject->wide);
    return result;
}

int pl_subject_attach(struct pl_subject_context *context, struct pl_process *process,
                      struct pl_subject **out, struct pl_error *error)
{
    struct pl_subject *subject = calloc(1, sizeof(*subject));

    if (!subject)
        return pl_no_memory(error);
    subject->context = context;
    subject->process = process;
    subject->awaits_exec = !context->counting && process->facts.pid == context->config->command_pid;
    int result = attach(subject, error);
    if (result) {
        pl_subject_end(subject, pl_now(), 0);
        pl_subject_free(subject);
    } else {
        *out = subject;
    }
    return result;
}

void pl_subject_enable(struct pl_subject *subject)
{
    struct part *part;

    if (subject->awaits_exec)
        return;
    /* The wide taps go last, so that what runs in between is no surplus. */
    PL_MAP_EACH(part, &subject->parts) {
        if (!pl_taps_enable(&part->taps))
            part->flags |= PL_LOST;
    }
    pl_taps_enable(&subject->wide);
}

void pl_subject_cover(struct pl_subject *subject)
{
    if (subject->wide.count)
        pl_tally_cover(&subject->context->tally, &subject->wide);
}

void pl_subject_read(struct pl_subject *subject, uint64_t now)
{
    struct part *part;

    PL_MAP_EACH(part, &subject->parts)
        read_part(subject, part, now);
}

void pl_subject_end(struct pl_subject *subject, uint64_t now, unsigned flags)
{
    struct part *part;

    pl_subject_cover(subject);
    PL_MAP_EACH(part, &subject->parts)
        end_part(subject, part, now, flags);
}

bool pl_subject_has_run(struct pl_subject *subject)
{
    bool has_run = subject->has_run;

    subject->has_run = false;
    return has_run;
}

void pl_subject_free(struct pl_subject *subject)
{
    if (!subject)
        return;
    pl_map_clear(&subject->parts, free_part);
    pl_taps_clear(&subject->wide);
    free(subject);
}
