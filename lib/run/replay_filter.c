/* SPDX-License-Identifier: GPL-2.0-only */
#include "run/replay_filter.h"

#include "target/match.h"

/* Those of processes or threads, and not of perf's cores and sockets. */
static bool has_names(const struct pl_track *track)
{
    return (pl_per_fields(track->schema.per) & PL_HAS_NAME) && strcmp(track->engine, "places");
}

bool pl_track_gives(const struct pl_track *track, enum pl_per per)
{
    enum pl_per own = track->schema.per;
    /* Of text files only perf's have `zeros`, and it does not say whose a thread is. */
    bool has_pids = !pl_track_is_text(track) || !track->zeros;

    return per == own || per == PL_PER_TOTAL || (per == PL_PER_NAME && has_names(track)) ||
           (per == PL_PER_PROCESS && own == PL_PER_THREAD && has_pids);
}

static void list_if(struct pl_buf *keys, bool holds, const char *key)
{
    if (holds)
        pl_buf_printf(keys, "%s%s", keys->size ? " and " : "", key);
}

void pl_track_list_unfiltered(const struct pl_track *track, const struct pl_target_spec *target,
                              struct pl_buf *keys)
{
    enum pl_per per = track->schema.per;
    bool pids = false, cmdlines = false, users = false, pidfiles = false;

    for (size_t i = 0; has_names(track) && i < target->process_count; i++) {
        pids |= target->processes[i].pids.count && per == PL_PER_NAME;
        cmdlines |= target->processes[i].cmdlines.count > 0;
        users |= target->processes[i].uids.count > 0;
        pidfiles |= target->processes[i].pidfiles.count > 0;
    }
    list_if(keys, target->process_count && !has_names(track), "process");
    list_if(keys, pids, "pid");
    list_if(keys, cmdlines, "cmdline");
    list_if(keys, users, "user");
    list_if(keys, pidfiles, "pidfile");
    list_if(keys, has_names(track) && pl_target_has_children(target), "children");
    list_if(keys, target->cgroups.count && per != PL_PER_CGROUP, "cgroup");
    list_if(keys, target->cpus.count && per != PL_PER_CPU, "cpus");
    list_if(keys, target->command.count && track->scope != PL_SCOPE_COMMAND, "command");
}

/* What the row cannot tell is taken to hold. */
static bool passes(const struct pl_filter *filter, const struct pl_process_spec *keys,
                   const struct pl_identity *who, const struct pl_identity *named_by)
{
    struct pl_process_spec known = {.names = keys->names, .excludes = keys->excludes};
    struct pl_facts facts = {.pid = who->pid > 0 ? who->pid : who->tid,
                             .name = (char *)named_by->name,
                             .name_cut = strlen(named_by->name) == PL_COMM_BYTES,
                             .at_start = true};

    if (filter->per != PL_PER_NAME)
        known.pids = keys->pids;
    /* In the watch's own track, a row may have matched by what it does not show. */
    if (filter->own && keys->children)
        return !pl_match_excluded(keys, &facts);
    if (filter->own && filter->per == PL_PER_THREAD &&
        (facts.name_cut || named_by->tid != named_by->pid))
        known.names = (struct pl_strings){0};
    return pl_match(&known, NULL, &facts);
}

ptrdiff_t pl_filter_sift(const struct pl_filter *filter, const struct pl_identity *who,
                         const struct pl_identity *named_by, bool narrowed)
{
    const struct pl_target_spec *target = filter->target;
    bool any = !filter->by_process;

    if (who->key < PL_KEY_FIRST)
        return (filter->by_process || filter->by_cgroup) && (who->key == PL_KEY_IDLE || narrowed)
                   ? -1
                   : 0;
    if (filter->by_cpu && !pl_ids_has(&target->cpus, (unsigned)who->cpu))
        return -1;
    if (filter->by_cgroup) {
        size_t length = pl_match_cgroup(&target->cgroups, who->name);

        return length ? (ptrdiff_t)length : -1;
    }
    for (size_t i = 0; !any && i < target->process_count; i++)
        any = passes(filter, &target->processes[i], who, named_by);
    return any ? PTRDIFF_MAX : -1;
}

void pl_filter_aim(struct pl_filter *filter, const struct pl_watch_spec *spec,
                   const struct pl_track *track)
{
    const struct pl_target_spec *target = filter->target = &spec->target;

    filter->per = track->schema.per;
    filter->own =
        track->scope == PL_SCOPE_PROCESS && track->name && !strcmp(track->name, spec->name);
    filter->by_process = target->process_count && has_names(track);
    filter->by_cgroup = target->cgroups.count && track->schema.per == PL_PER_CGROUP;
    filter->by_cpu = target->cpus.count && track->schema.per == PL_PER_CPU;
}
