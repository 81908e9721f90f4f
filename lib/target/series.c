/* SPDX-License-Identifier: GPL-2.0-only */
#include "target/series.h"

int pl_series_init(struct pl_series *series, const struct pl_watch_spec *spec,
                   const struct pl_log *log)
{
    *series = (struct pl_series){.spec = spec, .log = log, .next_key = PL_KEY_FIRST};
    for (uint64_t key = PL_KEY_TOTAL; key < PL_KEY_FIRST; key++) {
        series->special[key] = pl_identity_special(key);
        if (!series->special[key])
            return -ENOMEM;
    }
    return 0;
}

void pl_series_clear(struct pl_series *series)
{
    for (size_t key = 0; key < PL_KEY_FIRST; key++)
        pl_identity_drop(series->special[key]);
    pl_map_clear(&series->named, pl_identity_drop_value);
    pl_map_clear(&series->cpus, pl_identity_drop_value);
}

static struct pl_identity *make(struct pl_series *series, int pid, int tid, int cpu,
                                const char *name)
{
    /* A row for the remaining CPUs would have no column to name it. */
    if (series->live >= series->spec->max_series && cpu < 0) {
        if (!series->warned)
            pl_log(series->log, PMULUA_WARNING,
                   "%s: max_series is %u, so further identities fold into the row \"other\"",
                   series->spec->name, series->spec->max_series);
        series->warned = true;
        return NULL;
    }
    struct pl_identity *identity = pl_identity_new(series->next_key++, pid, tid, cpu, name);
    series->live += identity != NULL;
    return identity;
}

static struct pl_identity *lasting(struct pl_series *series, struct pl_map *map, const void *key,
                                   size_t size, int cpu, const char *name)
{
    struct pl_identity *identity = pl_map_find(map, key, size);

    if (identity)
        return identity;
    identity = make(series, -1, -1, cpu, name);
    if (identity && !pl_map_add(map, key, size, identity))
        return identity;
    pl_identity_drop(identity);
    return series->special[PL_KEY_OTHER];
}

struct pl_identity *pl_series_named(struct pl_series *series, const char *name)
{
    return lasting(series, &series->named, name, strlen(name), -1, name);
}

struct pl_identity *pl_series_cpu(struct pl_series *series, int cpu)
{
    return lasting(series, &series->cpus, &cpu, sizeof(cpu), cpu, "");
}

struct pl_identity *pl_series_cgroup_on(struct pl_series *series, size_t nth, int cpu)
{
    size_t key[] = {nth, (size_t)cpu};

    return lasting(series, &series->cpus, key, sizeof(key), cpu,
                   series->spec->target.counted_cgroups.items[nth]);
}

bool pl_series_is_task(const struct pl_identity *identity)
{
    return identity && identity->pid > 0;
}

void pl_series_assign(struct pl_series *series, struct pl_identity **slot, int pid, int tid,
                      const char *name)
{
    enum pl_per per = series->spec->per;

    if (per == PL_PER_NAME) {
        pl_identity_assign(slot, pl_series_named(series, name));
    } else if (per != PL_PER_PROCESS && per != PL_PER_THREAD) {
        pl_identity_assign(slot, series->special[PL_KEY_TOTAL]);
    } else if (!*slot) {
        *slot = make(series, pid, tid, -1, name);
        if (!*slot)
            pl_identity_assign(slot, series->special[PL_KEY_OTHER]);
    } else if (pl_series_is_task(*slot) && strcmp((*slot)->name, name)) {
        struct pl_identity *renamed = pl_identity_new((*slot)->key, pid, tid, -1, name);

        if (renamed) {
            pl_identity_drop(*slot);
            *slot = renamed;
        }
    }
}

void pl_series_release(struct pl_series *series, struct pl_identity **slot)
{
    series->live -= pl_series_is_task(*slot);
    pl_identity_assign(slot, NULL);
}
