/* SPDX-License-Identifier: GPL-2.0-only */
#include "target/match.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

static bool name_matches(const struct pl_strings *globs, const struct pl_facts *facts)
{
    for (size_t i = 0; i < globs->count; i++) {
        const char *glob = globs->items[i];

        /* The first test lets a name with brackets or a backslash stand for itself. */
        if (!strcmp(glob, facts->name) || !fnmatch(glob, facts->name, 0) ||
            (facts->name_cut && !strncmp(glob, facts->name, PL_COMM_BYTES)))
            return true;
    }
    return false;
}

static bool cmdline_matches(const struct pl_strings *globs, const char *cmdline)
{
    for (size_t i = 0; cmdline && i < globs->count; i++) {
        if (!fnmatch(globs->items[i], cmdline, 0))
            return true;
    }
    return false;
}

bool pl_match_excluded(const struct pl_process_spec *filter, const struct pl_facts *facts)
{
    return name_matches(&filter->excludes, facts);
}

bool pl_match(const struct pl_process_spec *filter, const struct pl_ids *pidfile_pids,
              const struct pl_facts *facts)
{
    unsigned pid = (unsigned)facts->pid;

    if (facts->ours && !filter->pids.count && !filter->pidfiles.count)
        return false;
    if (filter->pids.count && !(facts->at_start && pl_ids_has(&filter->pids, pid)))
        return false;
    if (filter->pidfiles.count && !pl_ids_has(pidfile_pids, pid))
        return false;
    if (filter->uids.count && (facts->uid < 0 || !pl_ids_has(&filter->uids, (unsigned)facts->uid)))
        return false;
    if (filter->names.count && !name_matches(&filter->names, facts))
        return false;
    if (filter->cmdlines.count && !cmdline_matches(&filter->cmdlines, facts->cmdline))
        return false;
    return !pl_match_excluded(filter, facts);
}

bool pl_match_needs_proc(const struct pl_target_spec *target)
{
    for (size_t i = 0; i < target->process_count; i++) {
        const struct pl_process_spec *filter = &target->processes[i];

        if (filter->cmdlines.count || filter->uids.count)
            return true;
        for (size_t j = 0; j < filter->names.count; j++) {
            if (strlen(filter->names.items[j]) > PL_COMM_BYTES)
                return true;
        }
    }
    return false;
}

size_t pl_match_cgroup(const struct pl_strings *globs, const char *path)
{
    char part[PATH_MAX];
    size_t size = (size_t)snprintf(part, sizeof(part), "%s", path);

    for (size_t length = 1; length <= size && length < sizeof(part); length++) {
        if (length > 1 && path[length] && path[length] != '/')
            continue;
        part[length] = '\0';
        for (size_t i = 0; i < globs->count; i++) {
            /* systemd writes \x2d in names. And a star is not meant to match the root. */
            if (!strcmp(globs->items[i], part) ||
                (length > 1 && !fnmatch(globs->items[i], part, FNM_PATHNAME | FNM_NOESCAPE)))
                return length;
        }
        part[length] = path[length];
    }
    return 0;
}
