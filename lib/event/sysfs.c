/* SPDX-License-Identifier: GPL-2.0-only */
#include "event/sysfs.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "event/table.h"

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static int is_alias(const struct dirent *entry)
{
    static const char *const notes[] = {".scale", ".unit", ".per-pkg", ".snapshot"};
    const char *suffix = strrchr(entry->d_name, '.');

    for (size_t i = 0; suffix && i < PL_COUNT(notes); i++)
        if (strcmp(suffix, notes[i]) == 0)
            return false;
    return is_visible(entry);
}

static int by_bytes(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

static int list(struct pl_dir *dir, int at, const char *path, int (*keep)(const struct dirent *),
                int (*order)(const struct dirent **, const struct dirent **))
{
    struct dirent **entries;
    int count = scandirat(at, path, &entries, keep, order);

    *dir = (struct pl_dir){0};
    if (count < 0)
        return -errno;
    *dir = (struct pl_dir){.entries = entries, .count = (size_t)count};
    return 0;
}

int pl_dir_list(struct pl_dir *dir, int at, const char *path)
{
    return list(dir, at, path, is_visible, by_bytes);
}

/* A missing directory is an empty one: many PMUs have no fields or no aliases. */
static int unless_missing(int status)
{
    return status == -ENOENT || status == -ENOTDIR ? 0 : status;
}

int pl_sysfs_list_pmus(struct pl_dir *dir)
{
    char path[PATH_MAX];

    snprintf(path, sizeof(path), PL_PMU_ROOT, pl_sysfs());
    return unless_missing(list(dir, AT_FDCWD, path, is_visible, versionsort));
}

int pl_sysfs_list_fields(struct pl_dir *dir, const char *pmu)
{
    char path[PATH_MAX];

    snprintf(path, sizeof(path), PL_PMU_ROOT "/%s/format", pl_sysfs(), pmu);
    return unless_missing(pl_dir_list(dir, AT_FDCWD, path));
}

int pl_sysfs_list_aliases(struct pl_dir *dir, const char *pmu)
{
    char path[PATH_MAX];

    snprintf(path, sizeof(path), PL_PMU_ROOT "/%s/events", pl_sysfs(), pmu);
    return unless_missing(list(dir, AT_FDCWD, path, is_alias, by_bytes));
}

int pl_sysfs_check_listing(int status, struct pl_error *error)
{
    if (status == 0 || status == -EACCES)
        return 0;
    if (status == -ENOMEM)
        return pl_no_memory(error);
    return pl_fail(error, -status, "cannot read " PL_PMU_ROOT ": %s", pl_sysfs(),
                   strerror(-status));
}

void pl_dir_free(struct pl_dir *dir)
{
    for (size_t i = 0; i < dir->count; i++)
        free(dir->entries[i]);
    free(dir->entries);
    *dir = (struct pl_dir){0};
}

const char *pl_dir_find(const struct pl_dir *dir, const char *name, bool any_case)
{
    for (size_t i = 0; i < dir->count; i++) {
        const char *entry = pl_dir_name(dir, i);

        if (any_case ? pl_name_compare(entry, name) == 0 : strcmp(entry, name) == 0)
            return entry;
    }
    return NULL;
}

bool pl_sysfs_is_box(const char *pmu)
{
    return strncmp(pmu, "uncore_", strlen("uncore_")) == 0;
}

bool pl_sysfs_is_core(const char *pmu)
{
    char cpus[8];

    if (pl_sysfs_is_box(pmu))
        return false;
    return strcmp(pmu, "cpu") == 0 || strcmp(pmu, "cpum_cf") == 0 ||
           pl_file_read(cpus, sizeof(cpus), PL_PMU_ROOT "/%s/cpus", pl_sysfs(), pmu) >= 0;
}

int pl_sysfs_count_cores(void)
{
    struct pl_dir pmus;
    int count = pl_sysfs_list_pmus(&pmus);

    for (size_t i = 0; i < pmus.count; i++)
        count += pl_sysfs_is_core(pl_dir_name(&pmus, i));
    pl_dir_free(&pmus);
    return count;
}
