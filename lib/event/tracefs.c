/* SPDX-License-Identifier: GPL-2.0-only */
/* Reaches tracefs without changing the mount table. */
#include <fcntl.h>
#include <limits.h>
#include <linux/mount.h>
#include <mntent.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/shortage.h"
#include "event/parser.h"

struct search {
    int failure; /* the first errno that was not plain absence */
    char where[PATH_MAX];
};

/* Takes over `root`, which may be a failed call's -1. */
static int events_below(int root)
{
    if (root < 0)
        return -errno;
    int events = openat(root, "events", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (events < 0)
        events = -errno;
    close(root);
    return events;
}

/* O_PATH alone does not set off debugfs's automount, which would stay behind. */
static int events_at(const char *path)
{
    return events_below(open(path, O_PATH | O_CLOEXEC));
}

static int try_path(struct search *search, const char *path)
{
    int events = events_at(path);

    if (events < 0 && events != -ENOENT && events != -ENOTDIR && !search->failure) {
        search->failure = -events;
        snprintf(search->where, sizeof(search->where), "%s", path);
    }
    return events;
}

static int try_mounts(struct search *search)
{
    FILE *mounts = setmntent("/proc/mounts", "re");
    struct mntent entry;
    char line[PATH_MAX + 256];
    int events = -ENOENT;

    if (!mounts)
        return -errno;
    while (events < 0 && getmntent_r(mounts, &entry, line, sizeof(line)))
        if (strcmp(entry.mnt_type, "tracefs") == 0)
            events = try_path(search, entry.mnt_dir);
    endmntent(mounts);
    return events;
}

/* A mount that is attached nowhere, and ends with its last descriptor. Needs CAP_SYS_ADMIN. */
static int try_detached(void)
{
    int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
    int events;

    if (context < 0)
        return -errno;
    if (syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        events = -errno;
    else
        events =
            events_below((int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY));
    close(context);
    return events;
}

int pl_tracefs_fail(struct pl_error *error, int code, const char *what)
{
    if (code == ENOMEM)
        return pl_no_memory(error);
    if (code == EACCES || code == EPERM)
        return pl_fail(error, EACCES,
                       "no permission to read %.200s; run as root, or open tracefs to a group of "
                       "yours with \"mount -o remount,mode=750,gid=GROUP /sys/kernel/tracing\"",
                       what);
    return pl_fail(error, code, "cannot read %.200s: %s", what, strerror(code));
}

int pl_tracefs_open(struct pl_error *error)
{
    struct search search = {0};
    char path[PATH_MAX];

    /* A SYSFS_PATH that has kernel/ stands in for tracefs too; one with only PMUs does not. */
    snprintf(path, sizeof(path), "%s/kernel", pl_sysfs());
    bool stand_in = strcmp(pl_sysfs(), "/sys") != 0 && access(path, F_OK) == 0;
    const char *sysfs = stand_in ? pl_sysfs() : "/sys";

    snprintf(path, sizeof(path), "%s/kernel/tracing", sysfs);
    int events = try_path(&search, path);
    if (events < 0) {
        /* A closed debugfs says nothing about tracefs, so a failure here is not noted. */
        snprintf(path, sizeof(path), "%s/kernel/debug/tracing", sysfs);
        events = events_at(path);
    }
    if (events < 0 && !stand_in)
        events = try_mounts(&search);
    if (events < 0 && !pl_is_shortage(-events) && !stand_in)
        events = try_detached();
    if (events >= 0)
        return events;
    if (pl_is_shortage(-events))
        return pl_tracefs_fail(error, -events, "tracefs");
    if (search.failure)
        return pl_tracefs_fail(error, search.failure, search.where);
    if (events == -ENODEV)
        return pl_fail(error, ENODEV,
                       "this kernel has no tracefs; use one built with CONFIG_EVENT_TRACING");
    return pl_fail(error, ENOENT,
                   "tracefs is not mounted; as root, run "
                   "\"mount -t tracefs nodev /sys/kernel/tracing\"");
}
