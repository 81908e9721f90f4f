/* SPDX-License-Identifier: GPL-2.0-only */
#include "run/census.h"

#include "base/map.h"
#include "target/procfs.h"

/* /proc is read at the first question, if one is asked. */
struct pl_census {
    const struct pl_watch_spec *spec;
    struct pl_map names;
    bool taken, failed;
};

static void enter(struct pl_census *census, const char *name, size_t size)
{
    if (!pl_map_find(&census->names, name, size) && pl_map_add(&census->names, name, size, census))
        census->failed = true;
}

/* A task that has just exited is no failure; running out of descriptors is. */
static bool was_read(struct pl_census *census, long result)
{
    census->failed |= result == -EMFILE || result == -ENFILE || result == -ENOMEM;
    return result >= 0;
}

static void enter_cgroups(struct pl_census *census, int pid)
{
    char path[PATH_MAX];

    was_read(census, pl_proc_cgroup(pid, path));
    /* Descendants fold into the cgroup that a watch names. */
    for (size_t i = 1, size = strlen(path); i <= size; i++) {
        if (i == size || (census->spec->target.cgroups.count && (i == 1 || path[i] == '/')))
            enter(census, path, i);
    }
}

static void enter_task(struct pl_census *census, int pid, int tid)
{
    struct pl_proc_stat stat;
    char full[PL_NAME_SIZE];

    if (!was_read(census, pl_proc_stat(pid, tid, &stat)) || (stat.exiting && stat.threads <= 1))
        return;
    enter(census, stat.comm, strlen(stat.comm));
    if (tid == pid && strlen(stat.comm) == PL_COMM_BYTES && pl_proc_full_name(pid, stat.comm, full))
        enter(census, full, strlen(full));
}

static void take_census(struct pl_census *census)
{
    struct pl_ids pids = {0}, tids = {0};

    census->taken = true;
    census->failed = pl_proc_list(0, &pids) != 0;
    for (size_t i = 0; i < pids.count; i++) {
        int pid = (int)pids.items[i];

        if (census->spec->per == PL_PER_CGROUP) {
            enter_cgroups(census, pid);
        } else if (census->spec->per != PL_PER_THREAD) {
            enter_task(census, pid, pid);
        } else if (was_read(census, pl_proc_list(pid, &tids))) {
            for (size_t t = 0; t < tids.count; t++)
                enter_task(census, pid, (int)tids.items[t]);
        }
    }
    pl_ids_clear(&pids);
    pl_ids_clear(&tids);
}

/* Whether a row of the watch could have this name or cgroup. In doubt, true. */
static bool has(void *context, const char *name)
{
    struct pl_census *census = context;

    if (!census->taken)
        take_census(census);
    return census->failed || pl_map_find_text(&census->names, name);
}

void pl_census_expire(struct pl_rollup *rollup, const struct pl_watch_spec *spec)
{
    struct pl_census census = {.spec = spec};

    pl_rollup_expire(rollup, has, &census);
    pl_map_clear(&census.names, NULL);
}
