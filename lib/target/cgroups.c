/* SPDX-License-Identifier: GPL-2.0-only */
#include "target/cgroups.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/shortage.h"
#include "target/match.h"
#include "target/procfs.h"

#define FIRST_CGROUP_NAMESPACE 0xeffffffbU
enum {
    SLACK = 1024
};

struct pl_cgroups {
    char root[PATH_MAX];
    struct pl_strings globs;
    struct pl_map by_id;
    uint64_t generation, walked_ns, next_walk_ns;
    size_t found; /* by the last walk, with what it spared */
    uint64_t census_ns;
    bool in_namespace, has_v1, populated;
};

static void add(struct pl_cgroups *cgroups, uint64_t id, const char *path)
{
    struct pl_cgroup *cgroup = pl_map_find_id(&cgroups->by_id, id);

    if (!cgroup) {
        size_t length =
            cgroups->globs.count ? pl_match_cgroup(&cgroups->globs, path) : strlen(path);

        cgroup = calloc(1, sizeof(*cgroup) + length + 1);
        if (!cgroup || pl_map_add_id(&cgroups->by_id, id, cgroup)) {
            free(cgroup);
            return;
        }
        cgroup->id = id;
        cgroup->matched = length > 0;
        memcpy(cgroup->path, path, length);
    }
    cgroup->generation = cgroups->generation;
}

static int is_subfolder(const struct dirent *entry)
{
    return entry->d_type == DT_DIR && strcmp(entry->d_name, ".") && strcmp(entry->d_name, "..");
}

/* Not by fts, which crashes when memory runs out. `path` is as it was when this returns. */
static void add_tree(struct pl_cgroups *cgroups, char path[PATH_MAX], dev_t device)
{
    size_t length = strlen(path), skip = strlen(cgroups->root);
    struct dirent **children = NULL;
    struct stat info;

    if (lstat(path, &info) || (length > skip && info.st_dev != device))
        return;
    add(cgroups, info.st_ino, length > skip ? path + skip : "/");
    int count = scandirat(AT_FDCWD, path, &children, is_subfolder, NULL);
    for (int i = 0; i < count; i++) {
        if ((size_t)snprintf(path + length, PATH_MAX - length, "/%s", children[i]->d_name) <
            PATH_MAX - length)
            add_tree(cgroups, path, info.st_dev);
        free(children[i]);
    }
    free(children);
    path[length] = '\0';
}

static void walk(struct pl_cgroups *cgroups)
{
    uint64_t began = pl_now();
    unsigned shortages = pl_shortage_count();
    struct pl_cgroup *cgroup;
    char path[PATH_MAX];

    memcpy(path, cgroups->root, sizeof(path));
    cgroups->generation++;
    add_tree(cgroups, path, 0);
    /* What it could not see has not gone. */
    if (shortages != pl_shortage_count()) {
        cgroups->generation--;
        return;
    }
    /* Samples may still name what the last walk knew, so that is spared once. */
    PL_MAP_EACH(cgroup, &cgroups->by_id) {
        if (cgroup->generation + 1 < cgroups->generation) {
            pl_map_remove_id(&cgroups->by_id, cgroup->id);
            free(cgroup);
        }
    }
    cgroups->found = pl_map_count(&cgroups->by_id);
    cgroups->walked_ns = began;
    cgroups->next_walk_ns = began + (pl_now() - began) * 50; /* at most 2% of a core */
}

struct pl_cgroup *pl_cgroups_find(struct pl_cgroups *cgroups, uint64_t id, uint64_t now)
{
    struct pl_cgroup *cgroup = pl_map_find_id(&cgroups->by_id, id);

    if (cgroup || now < cgroups->walked_ns || now < cgroups->next_walk_ns)
        return cgroup;
    walk(cgroups);
    return pl_map_find_id(&cgroups->by_id, id);
}

void pl_cgroups_created(struct pl_cgroups *cgroups, uint64_t id, const char *path, uint64_t now)
{
    /* The kernel's path is from the real root, which a namespace hides. */
    if (cgroups->in_namespace ? now > cgroups->walked_ns
                              : pl_map_count(&cgroups->by_id) > cgroups->found + SLACK)
        walk(cgroups);
    if (!cgroups->in_namespace)
        add(cgroups, id, path);
}

const struct pl_map *pl_cgroups_all(const struct pl_cgroups *cgroups)
{
    return &cgroups->by_id;
}

char *pl_cgroups_row_of(const struct pl_cgroups *cgroups, int pid)
{
    char path[PATH_MAX];

    pl_proc_cgroup(pid, path);
    size_t length = cgroups->globs.count ? pl_match_cgroup(&cgroups->globs, path) : strlen(path);
    return length ? strndup(path, length) : NULL;
}

bool pl_cgroups_hold(const struct pl_cgroups *cgroups, int pid)
{
    char *row = cgroups->globs.count ? pl_cgroups_row_of(cgroups, pid) : NULL;
    bool held = row || !cgroups->globs.count;

    free(row);
    return held;
}

bool pl_cgroups_populated(struct pl_cgroups *cgroups, uint64_t now)
{
    const struct pl_cgroup *cgroup;
    char text[128];

    if (now < cgroups->census_ns)
        return cgroups->populated;
    uint64_t began = pl_now();
    cgroups->populated = false;
    PL_MAP_EACH(cgroup, &cgroups->by_id) {
        if (!cgroup->matched)
            continue;
        pl_file_read(text, sizeof(text), "%s%s/cgroup.events", cgroups->root, cgroup->path);
        /* The root has no such file. */
        cgroups->populated = strstr(text, "populated 1") || !strcmp(cgroup->path, "/");
        if (cgroups->populated)
            break;
    }
    cgroups->census_ns = now + 100 * PL_MS + (pl_now() - began) * 100;
    return cgroups->populated;
}

/* The perf_event controller is implicit, but reaches below the root only once any other is used. */
bool pl_cgroups_dormant(const struct pl_cgroups *cgroups)
{
    char text[16];

    return !cgroups->in_namespace && !cgroups->has_v1 &&
           pl_file_read(text, sizeof(text), "%s/cgroup.subtree_control", cgroups->root) == 0;
}

/* Where the perf_event controller is. */
static int find_root(struct pl_cgroups *cgroups, bool v1_will_do, struct pl_error *error)
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    struct mntent entry;
    char storage[2 * PATH_MAX];
    bool on_v1 = false;

    while (mounts && !on_v1 && getmntent_r(mounts, &entry, storage, sizeof(storage))) {
        cgroups->has_v1 |= !strcmp(entry.mnt_type, "cgroup");
        on_v1 = !strcmp(entry.mnt_type, "cgroup") && hasmntopt(&entry, "perf_event");
        if (on_v1 || (!strcmp(entry.mnt_type, "cgroup2") && !cgroups->root[0]))
            snprintf(cgroups->root, sizeof(cgroups->root), "%s", entry.mnt_dir);
    }
    if (mounts)
        endmntent(mounts);
    if (on_v1 && !v1_will_do)
        return pl_fail(error, ENOTSUP,
                       "cannot count by cgroup: the perf_event controller is mounted on cgroup v1; "
                       "boot with cgroup_no_v1=perf_event, or watch processes instead");
    if (!cgroups->root[0])
        return pl_fail(error, ENOENT,
                       "cannot count by cgroup: cgroup v2 is not mounted; mount it, as with "
                       "\"mount -t cgroup2 none /sys/fs/cgroup\"");
    return 0;
}

int pl_cgroup_open(const char *name, struct pl_error *error)
{
    struct pl_cgroups cgroups = {0};
    char path[2 * PATH_MAX];
    int result = find_root(&cgroups, true, error);

    if (result)
        return result;
    snprintf(path, sizeof(path), "%s/%s", cgroups.root, name + strspn(name, "/"));
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC), code = errno;
    if (fd < 0)
        return pl_fail(error, code,
                       "cannot open the cgroup %.600s: %s; /proc/PID/cgroup shows a process's path",
                       path, strerror(code));
    return fd;
}

/* "a/b", "/a/b/" and "/sys/fs/cgroup/a/b" all mean "/a/b". */
static int add_glob(struct pl_cgroups *cgroups, const char *glob)
{
    const char *roots[] = {cgroups->root, "/sys/fs/cgroup"};
    char text[PATH_MAX];

    for (size_t i = 0; i < PL_COUNT(roots); i++) {
        size_t size = strlen(roots[i]);

        if (!strncmp(glob, roots[i], size) && (!glob[size] || glob[size] == '/'))
            glob += size;
    }
    snprintf(text, sizeof(text), "/%s", glob + strspn(glob, "/"));
    for (size_t size = strlen(text); size > 1 && text[size - 1] == '/';)
        text[--size] = '\0';
    return pl_strings_add(&cgroups->globs, text);
}

int pl_cgroups_new(const struct pl_strings *globs, struct pl_cgroups **out, struct pl_error *error)
{
    struct pl_cgroups *cgroups = *out = calloc(1, sizeof(*cgroups));
    struct stat info;

    if (!cgroups)
        return pl_no_memory(error);
    int result = find_root(cgroups, false, error);
    if (result)
        return result;
    for (size_t i = 0; i < globs->count; i++) {
        if (add_glob(cgroups, globs->items[i]))
            return pl_no_memory(error);
    }
    cgroups->in_namespace =
        !stat("/proc/self/ns/cgroup", &info) && info.st_ino != FIRST_CGROUP_NAMESPACE;
    walk(cgroups);
    cgroups->next_walk_ns = 0;
    return 0;
}

void pl_cgroups_free(struct pl_cgroups *cgroups)
{
    if (!cgroups)
        return;
    pl_strings_clear(&cgroups->globs);
    pl_map_clear(&cgroups->by_id, free);
    free(cgroups);
}
