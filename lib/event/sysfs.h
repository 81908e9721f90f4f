/* SPDX-License-Identifier: GPL-2.0-only */
/* Directory listings, and what sysfs says of PMUs. */
#ifndef PL_EVENT_SYSFS_H
#define PL_EVENT_SYSFS_H

#include <dirent.h>
#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

/* For a path format. Its first argument is pl_sysfs(). */
#define PL_PMU_ROOT "%s/bus/event_source/devices"

/*
 * A directory's entries without the hidden ones, sorted in any locale. The user's words are only
 * compared with these, and never become part of a path.
 */
struct pl_dir {
    struct dirent **entries;
    size_t count;
};

/* Each returns 0, or a negative errno with `dir` empty. */
int pl_dir_list(struct pl_dir *dir, int at, const char *path);
/* With numbers in their order: uncore_cha_2 before uncore_cha_10. */
int pl_sysfs_list_pmus(struct pl_dir *dir);
int pl_sysfs_list_fields(struct pl_dir *dir, const char *pmu);
int pl_sysfs_list_aliases(struct pl_dir *dir, const char *pmu);
/* A sysfs that is closed to us is a machine without PMUs; any other failure gets its message. */
int pl_sysfs_check_listing(int status, struct pl_error *error);
void pl_dir_free(struct pl_dir *dir);

static inline const char *pl_dir_name(const struct pl_dir *dir, size_t index)
{
    return dir->entries[index]->d_name;
}

/* The entry called `name`, or NULL. */
const char *pl_dir_find(const struct pl_dir *dir, const char *name, bool any_case);
/* By its name alone. A large Intel machine has hundreds of these, so it saves many a look. */
bool pl_sysfs_is_box(const char *pmu);
bool pl_sysfs_is_core(const char *pmu);
/* More than one on a machine with several kinds of core. A negative errno if they are unknown. */
int pl_sysfs_count_cores(void);

#endif
