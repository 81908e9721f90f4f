/* SPDX-License-Identifier: GPL-2.0-only */
/* Whether a process passes a filter. No system calls. */
#ifndef PL_TARGET_MATCH_H
#define PL_TARGET_MATCH_H

#include "base/spec.h"
#include "target/procfs.h"

struct pl_facts {
    int pid;
    char *name;
    bool name_cut; /* the real name may go on past these 15 bytes */
    bool at_start; /* it was running when the watch began, so its pid is not a reused one */
    bool ours;     /* pmulua itself, or one of its actions */
    char *cmdline; /* NULL if unknown */
    int64_t uid;   /* -1 if unknown */
};

/* `pidfile_pids` is what the filter's pidfiles hold now. */
bool pl_match(const struct pl_process_spec *filter, const struct pl_ids *pidfile_pids,
              const struct pl_facts *facts);
bool pl_match_excluded(const struct pl_process_spec *filter, const struct pl_facts *facts);
/* Whether matching reads /proc, which a process that has exited can no longer answer. */
bool pl_match_needs_proc(const struct pl_target_spec *target);
/* The length of the outermost part of a cgroup's path that matches a glob, or 0. */
size_t pl_match_cgroup(const struct pl_strings *globs, const char *path);

#endif
