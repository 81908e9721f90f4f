/* SPDX-License-Identifier: GPL-2.0-only */
/* Everything that `pmulua list` can find. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/file.h"
#include "event/parser.h"
#include "event/sysfs.h"
#include "event/vendor.h"
#include "list.h"
#include "pmulua_daemon.h"

static const struct plain {
    enum list_kind kind;
    const char *name, *description, *also, *unit;
} plain[] = {
    {LIST_HARDWARE, "cycles", "Core clock cycles, at whatever frequency", "cpu-cycles", NULL},
    {LIST_HARDWARE, "instructions", "Instructions retired", NULL, NULL},
    {LIST_HARDWARE, "cache-references", "Cache accesses, often of the last level", NULL, NULL},
    {LIST_HARDWARE, "cache-misses", "Those of cache-references that missed", NULL, NULL},
    {LIST_HARDWARE, "branches", "Branches retired", "branch-instructions", NULL},
    {LIST_HARDWARE, "branch-misses", "Branches that were mispredicted", NULL, NULL},
    {LIST_HARDWARE, "bus-cycles", "Cycles of the bus clock", NULL, NULL},
    {LIST_HARDWARE, "ref-cycles", "Cycles at a fixed frequency, while not halted", NULL, NULL},
    {LIST_HARDWARE, "stalled-cycles-frontend", "Cycles with no instruction ready to issue",
     "idle-cycles-frontend", NULL},
    {LIST_HARDWARE, "stalled-cycles-backend", "Cycles in which execution could take no more",
     "idle-cycles-backend", NULL},
    {LIST_SOFTWARE, "task-clock", "Time on a CPU", NULL, "ns"},
    {LIST_SOFTWARE, "cpu-clock", "Time on a CPU, as task-clock", NULL, "ns"},
    {LIST_SOFTWARE, "page-faults", "Page faults of every kind", "faults", NULL},
    {LIST_SOFTWARE, "minor-faults", "Page faults served from memory", NULL, NULL},
    {LIST_SOFTWARE, "major-faults", "Page faults that waited for storage", NULL, NULL},
    {LIST_SOFTWARE, "context-switches", "Times that a task left a CPU", "cs", NULL},
    {LIST_SOFTWARE, "cpu-migrations", "Moves of a task to another CPU", "migrations", NULL},
    {LIST_SOFTWARE, "cgroup-switches", "Context switches to a task of another cgroup", NULL, NULL},
    {LIST_SOFTWARE, "alignment-faults", "Unaligned accesses that the kernel mended", NULL, NULL},
    {LIST_SOFTWARE, "emulation-faults", "Instructions that the kernel emulated", NULL, NULL},
    {LIST_READING, "proc/rss/", "Resident memory, as a level", NULL, "bytes"},
    {LIST_READING, "proc/read-bytes/", "Read from disk", NULL, "bytes"},
    {LIST_READING, "proc/write-bytes/", "Written to disk", NULL, "bytes"},
    {LIST_READING, "proc/net-rx-bytes/", "Received from the network, by the whole machine", NULL,
     "bytes"},
    {LIST_READING, "proc/net-tx-bytes/", "Sent to the network, by the whole machine", NULL,
     "bytes"},
};

static int walk_plain(struct list *list, enum list_kind kind)
{
    int result = 0;

    for (const struct plain *at = plain; !result && at < plain + PL_COUNT(plain); at++) {
        if (at->kind == kind)
            result = list->visit(list, &(struct list_entry){kind, at->name, at->description,
                                                            at->unit, .also = at->also});
    }
    return result;
}

static int walk_caches(struct list *list, enum list_kind kind)
{
    static const char *const caches[][2] = {
        {"L1-dcache", "the level 1 data cache"}, {"L1-icache", "the level 1 instruction cache"},
        {"LLC", "the last-level cache"},         {"dTLB", "the data TLB"},
        {"iTLB", "the instruction TLB"},         {"branch", "the branch predictor"},
        {"node", "the local NUMA node"}};
    static const char *const uses[][2] = {
        {"loads", "Reads from"},          {"load-misses", "Reads that missed"},
        {"stores", "Writes to"},          {"store-misses", "Writes that missed"},
        {"prefetches", "Prefetches for"}, {"prefetch-misses", "Prefetches that missed"}};
    char name[64], description[128];
    int result = 0;

    for (size_t i = 0; !result && i < PL_COUNT(caches) * PL_COUNT(uses); i++) {
        const char *const *cache = caches[i / PL_COUNT(uses)], *const *use =
                                                                   uses[i % PL_COUNT(uses)];

        snprintf(name, sizeof(name), "%s-%s", cache[0], use[0]);
        snprintf(description, sizeof(description), "%s %s", use[1], cache[1]);
        if (pl_generic_is_taken(name))
            result =
                list->visit(list, &(struct list_entry){kind, name, .description = description});
    }
    return result;
}

/* The length of uncore_imc in uncore_imc_3, or of all of the name if it is no box of a family. */
static size_t family_size(const char *pmu)
{
    const char *last = strrchr(pmu, '_');
    bool is_box = last && last[1] && !last[1 + strspn(last + 1, "0123456789")];

    return is_box && !pl_sysfs_is_core(pmu) ? (size_t)(last - pmu) : strlen(pmu);
}

static int walk_aliases(struct list *list, const char *pmu, struct pl_map *seen)
{
    char name[2 * NAME_MAX + 3], terms[256], unit[64];
    struct pl_dir aliases;
    int result = 0;

    pl_sysfs_list_aliases(&aliases, pmu);
    for (size_t i = 0; !result && i < aliases.count; i++) {
        const char *alias = pl_dir_name(&aliases, i);

        snprintf(name, sizeof(name), "%.*s/%s/", (int)family_size(pmu), pmu, alias);
        if (pl_map_find_text(seen, name))
            continue;
        bool has_terms = pl_file_read(terms, sizeof(terms), PL_PMU_ROOT "/%s/events/%s", pl_sysfs(),
                                      pmu, alias) > 0;
        bool has_unit = pl_file_read(unit, sizeof(unit), PL_PMU_ROOT "/%s/events/%s.unit",
                                     pl_sysfs(), pmu, alias) > 0;
        struct list_entry entry = {LIST_PMU, name, has_terms ? terms : NULL, has_unit ? unit : NULL,
                                   .also = alias};
        result = pl_map_add_text(seen, name, seen) ? pl_no_memory(&list->error)
                                                   : list->visit(list, &entry);
    }
    pl_dir_free(&aliases);
    return result;
}

static int walk_pmus(struct list *list, enum list_kind kind)
{
    struct pl_map seen = {0};
    struct pl_dir pmus;
    int result = 0;

    (void)kind;
    pl_sysfs_list_pmus(&pmus);
    for (size_t i = 0; !result && i < pmus.count; i++)
        result = walk_aliases(list, pl_dir_name(&pmus, i), &seen);
    pl_dir_free(&pmus);
    pl_map_clear(&seen, NULL);
    return result;
}

struct vendor_walk {
    struct list *list;
    struct pl_map seen;
};

/* A name that several PMUs have is one event. */
static int take_vendor_event(void *context, const struct pl_vendor_event *event)
{
    struct vendor_walk *walk = context;
    struct pl_buf description = {0};

    if (pl_map_find_text(&walk->seen, event->name))
        return 0;
    pl_buf_printf(&description, "%s%s", event->deprecated ? "(deprecated) " : "",
                  event->description ? event->description : "");
    int result = !pl_buf_text(&description) || pl_map_add_text(&walk->seen, event->name, walk)
                     ? pl_no_memory(&walk->list->error)
                     : walk->list->visit(walk->list, &(struct list_entry){LIST_VENDOR, event->name,
                                                                          description.data,
                                                                          .also = event->topic});
    pl_buf_free(&description);
    return result;
}

static int walk_vendor(struct list *list, enum list_kind kind)
{
    struct vendor_walk walk = {.list = list};
    int result = pl_vendor_each_event(&list->names, take_vendor_event, &walk, &list->error);

    (void)kind;
    pl_map_clear(&walk.seen, NULL);
    return result;
}

static int walk_sets(struct list *list, enum list_kind kind)
{
    char name[64];
    int result = 0;

    for (unsigned i = 0; !result && pmulua_event_set_name(i); i++) {
        const char *events = pmulua_event_set(pmulua_event_set_name(i));

        snprintf(name, sizeof(name), "pmu.events.%s", pmulua_event_set_name(i));
        result = list->visit(list, &(struct list_entry){kind, name, events, .event = events});
    }
    return result;
}

static int walk_metrics(struct list *list, enum list_kind kind)
{
    char name[256];
    int result = 0;

    for (size_t i = 0; !result && i < list->catalog.count; i++) {
        const struct pl_metric *metric = &list->catalog.items[i];

        snprintf(name, sizeof(name), "%s/%s/", metric->pmu ? metric->pmu : "", metric->name);
        result = list->visit(list, &(struct list_entry){kind, metric->pmu ? name : metric->name,
                                                        metric->description, metric->unit,
                                                        metric->groups, .metric = metric});
    }
    return result;
}

static int visit_group(struct list *list, const char *group)
{
    const char *description = pl_vendor_group_description(group);
    char members[32];
    size_t count = 0;

    for (size_t i = 0; i < list->catalog.count; i++)
        count += pl_metric_in_group(&list->catalog.items[i], group);
    snprintf(members, sizeof(members), "%zu metric%s", count, count == 1 ? "" : "s");
    return list->visit(list,
                       &(struct list_entry){LIST_GROUP, group,
                                            .description = description ? description : members});
}

static int by_name(const void *a, const void *b)
{
    return strcasecmp(*(char *const *)a, *(char *const *)b);
}

static int walk_groups(struct list *list, enum list_kind kind)
{
    struct pl_strings groups = {0};
    char group[128];
    int result = 0;

    (void)kind;
    for (size_t i = 0; i < list->catalog.count; i++) {
        for (const char *at = list->catalog.items[i].groups; *(at += strspn(at, "; "));) {
            size_t size = strcspn(at, ";");

            snprintf(group, sizeof(group), "%.*s", (int)size, at);
            if (pl_strings_add(&groups, group))
                result = pl_no_memory(&list->error);
            at += size;
        }
    }
    if (groups.count)
        qsort(groups.items, groups.count, sizeof(*groups.items), by_name);
    for (size_t i = 0; !result && i < groups.count; i++) {
        if (i == 0 || by_name(&groups.items[i - 1], &groups.items[i]))
            result = visit_group(list, groups.items[i]);
    }
    pl_strings_clear(&groups);
    return result;
}

static int walk_subsystem(struct list *list, int events, const char *subsystem)
{
    char name[2 * NAME_MAX + 5];
    struct pl_dir points;
    int result = 0;

    pl_dir_list(&points, events, subsystem);
    for (size_t i = 0; !result && i < points.count; i++) {
        snprintf(name, sizeof(name), "%s/%s/id", subsystem, pl_dir_name(&points, i));
        if (faccessat(events, name, F_OK, AT_EACCESS))
            continue;
        snprintf(name, sizeof(name), "%s:%s", subsystem, pl_dir_name(&points, i));
        result = list->visit(list, &(struct list_entry){LIST_TRACEPOINT, .name = name});
    }
    pl_dir_free(&points);
    return result;
}

static int walk_tracepoints(struct list *list, enum list_kind kind)
{
    struct pl_error why;
    struct pl_dir subsystems;
    int events = pl_tracefs_open(&why), result = 0;

    /* Its verdict then says why they cannot be seen. */
    if (events < 0)
        return list->visit(list, &(struct list_entry){kind, "SUBSYSTEM:NAME", "Any tracepoint",
                                                      .event = "sched:sched_switch"});
    pl_dir_list(&subsystems, events, ".");
    for (size_t i = 0; !result && i < subsystems.count; i++)
        result = walk_subsystem(list, events, pl_dir_name(&subsystems, i));
    pl_dir_free(&subsystems);
    close(events);
    return result;
}

int list_walk(struct list *list)
{
    static int (*const walks[LIST_KINDS])(struct list * list, enum list_kind kind) = {
        [LIST_HARDWARE] = walk_plain, [LIST_CACHE] = walk_caches,
        [LIST_SOFTWARE] = walk_plain, [LIST_READING] = walk_plain,
        [LIST_PMU] = walk_pmus,       [LIST_VENDOR] = walk_vendor,
        [LIST_SET] = walk_sets,       [LIST_METRIC] = walk_metrics,
        [LIST_GROUP] = walk_groups,   [LIST_TRACEPOINT] = walk_tracepoints};
    int result = 0;

    for (enum list_kind kind = 0; !result && kind < LIST_KINDS; kind++)
        result = walks[kind](list, kind);
    return result;
}
