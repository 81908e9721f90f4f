/* SPDX-License-Identifier: GPL-2.0-only */
/* Made-up machines for the event parser, and what its tests say of them. */
#ifndef PL_TESTS_MACHINES_H
#define PL_TESTS_MACHINES_H

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "event/event.h"
#include "unit.h"

#define SERVER "server/bus/event_source/devices/"
#define HYBRID "hybrid/bus/event_source/devices/"
#define TRACING "server/kernel/tracing/events/"

static const char *const files[][2] = {
    {SERVER "cpu/type", "4"},
    {SERVER "cpu/format/event", "config:0-7,32-35"},
    {SERVER "cpu/format/umask", "config:8-15"},
    {SERVER "cpu/format/edge", "config:18"},
    {SERVER "cpu/format/ldlat", "config1:0-15"},
    {SERVER "cpu/format/wide", "config2:0-63"},
    {SERVER "cpu/format/broken", "config:9-70"},
    {SERVER "cpu/events/instructions", "event=0xc0"},
    {SERVER "cpu/events/mem-loads", "event=0xcd,umask=0x1,ldlat=3"},
    {SERVER "cpu/events/read", "event=0x11,period=1000"},
    {SERVER "cpu/events/by-unit", "event=0x12,umask=?"},
    {SERVER "cpu/events/bad-scale", "event=1"},
    {SERVER "cpu/events/bad-scale.scale", "0,5"},
    {SERVER "power/type", "20"},
    {SERVER "power/cpumask", "0,28"},
    {SERVER "power/format/event", "config:0-7"},
    {SERVER "power/events/energy-pkg", "event=0x02"},
    {SERVER "power/events/energy-pkg.scale", "2.3283064365386962890625e-10"},
    {SERVER "power/events/energy-pkg.unit", "Joules"},
    {SERVER "software/type", "1"},
    {SERVER "uncore_imc_2/type", "32"},
    {SERVER "uncore_imc_2/cpumask", "0"},
    {SERVER "uncore_imc_2/events/cas", "config=0x304"},
    {SERVER "uncore_imc_10/type", "40"},
    {SERVER "uncore_imc_10/cpumask", "0"},
    {SERVER "uncore_imc_10/events/cas", "config=0x304"},
    {SERVER "uncore_imc_free_running_0/type", "50"},
    {TRACING "enable", "0"},
    {TRACING "sched/enable", "0"},
    {TRACING "sched/sched_switch/id", "316"},
    {TRACING "syscalls/sys_enter_getuid/id", "12"},
    {TRACING "syscalls/sys_enter_getpid/id", "11"},
    {TRACING "syscalls/sys_exit_getpid/id", "10"},
    {TRACING "ftrace/bprint/format", ""},
    {TRACING "kprobes/up/id", "900"},
    {HYBRID "cpu_core/type", "4"},
    {HYBRID "cpu_core/cpus", "0-7"},
    {HYBRID "cpu_atom/type", "10"},
    {HYBRID "cpu_atom/cpus", "8-15"},
    {"hybrid/kernel/debug/tracing/events/sched/sched_switch/id", "77"},
    {"bare/bus/event_source/devices/software/type", "1"},
    {"events.json",
     "[{\"EventName\": \"MY.EVENT\", \"EventCode\": 18, \"ScaleUnit\": \"2B\", \"PerPkg\": 1.0, "
     "\"BriefDescription\": \"long enough for a buffer to grow\"}, {\"MetricName\": \"m\", "
     "\"MetricExpr\": \"1\"}]"},
    {"server/devices/system/cpu/online", "0-1"},
    {"bare/kernel/tracing/.unmounted", ""},
};

static char root[] = "/tmp/pmulua-event-XXXXXX";
static struct pl_event_list list;
static struct pl_event_names names;
static struct pl_error error;

static inline const char *path_of(const char *file)
{
    static char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s/%s", root, file);
    return path;
}

static inline int make_machines(void **state)
{
    (void)state;
    umask(022);
    if (!mkdtemp(root) || chmod(root, 0755) < 0)
        return -1;
    for (size_t i = 0; i < PL_COUNT(files); i++) {
        char path[PATH_MAX];

        snprintf(path, sizeof(path), "%s", path_of(files[i][0]));
        for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
            *slash = '\0';
            mkdir(path, 0755);
        }
        FILE *file = fopen(path, "we");
        if (!file)
            return -1;
        fprintf(file, "%s\n", files[i][1]);
        fclose(file);
    }
    return 0;
}

static inline int remove_one(const char *path, const struct stat *info, int kind, struct FTW *walk)
{
    (void)info, (void)kind, (void)walk;
    return remove(path);
}

static inline int remove_machines(void **state)
{
    (void)state;
    return nftw(root, remove_one, 16, FTW_DEPTH | FTW_PHYS);
}

static inline void use(const char *machine)
{
    setenv("SYSFS_PATH", path_of(machine), 1);
}

static inline int set_up(void **state)
{
    (void)state;
    use("server");
    setenv("PERF_CPUID", "GenuineIntel-6-8F-8", 1);
    return 0;
}

static inline int tear_down(void **state)
{
    (void)state;
    pl_event_list_clear(&list);
    pl_event_names_clear(&names);
    return 0;
}

static inline const struct pl_event *parse(const char *text)
{
    pl_event_list_clear(&list);
    if (pl_event_parse(&list, text, &names, &error) != 0)
        fail_msg("%s: %s", text, error.text);
    return list.items;
}

static inline void assert_refused(const char *text, const char *part)
{
    pl_event_list_clear(&list);
    if (pl_event_parse(&list, text, &names, &error) == 0)
        fail_msg("%s was accepted", text);
    assert_has(error.text, part);
    assert_null(list.items);
}

/* `expected` is the names, each with #GROUP if it has one, joined by spaces. */
static inline void assert_columns(const char *text, const char *expected)
{
    char columns[1024] = "";

    parse(text);
    for (size_t i = 0; i < list.count; i++) {
        size_t used = strlen(columns);

        snprintf(columns + used, sizeof(columns) - used, "%s%s%s%.0u", i ? " " : "",
                 list.items[i].name, list.items[i].group ? "#" : "", list.items[i].group);
    }
    assert_string_equal(columns, expected);
}

static inline void assert_encodes(const char *text, uint32_t type, uint64_t config)
{
    const struct pl_event *event = parse(text);

    if (list.count != 1 || event->attr.type != type || event->attr.config != config)
        fail_msg("%s: type %u, config %#llx", text, event->attr.type,
                 (unsigned long long)event->attr.config);
}

static inline void define(const char *name, const char *text)
{
    if (pl_event_define(&names, name, text, &error) != 0)
        fail_msg("%s", error.text);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

#endif
