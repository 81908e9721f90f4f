/* SPDX-License-Identifier: GPL-2.0-only */
#include "source/probe.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "source/topdown.h"

struct perf_event_attr pl_software_attr(uint64_t config)
{
    return (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE, .config = config};
}

static bool opens(bool user_only, int cpu)
{
    struct perf_event_attr attr = pl_software_attr(PERF_COUNT_SW_DUMMY);
    struct pl_group *group;

    attr.exclude_kernel = attr.exclude_hv = user_only;
    int result = pl_group_open(&group, &attr, 1, cpu < 0 ? 0 : -1, cpu, NULL);
    pl_group_close(group);
    return result == 0;
}

enum pl_access pl_probe_access(void)
{
    int cpu = sched_getcpu();

    return pl_probe_access_on(cpu < 0 ? 0 : cpu);
}

enum pl_access pl_probe_access_on(int cpu)
{
    if (cpu >= 0 && opens(false, cpu))
        return PL_ACCESS_CPUS;
    if (opens(false, -1))
        return PL_ACCESS_KERNEL;
    return opens(true, -1) ? PL_ACCESS_USER : PL_ACCESS_NONE;
}

int pl_probe_paranoid(void)
{
    char text[16];

    if (pl_file_read(text, sizeof(text), "/proc/sys/kernel/perf_event_paranoid") <= 0)
        return INT32_MAX;
    return (int)strtol(text, NULL, 10);
}

void pl_probe_explain_access(enum pl_access needed, struct pl_error *error)
{
    int paranoid = pl_probe_paranoid(), enough = (int)PL_ACCESS_CPUS - (int)needed;

    if (paranoid == INT32_MAX)
        pl_error_set(error, "this kernel has no performance counters; use one built with "
                            "CONFIG_PERF_EVENTS");
    else if (geteuid() == 0 || paranoid <= enough)
        pl_error_set(error,
                     "no permission (kernel.perf_event_paranoid is %d), which suggests a container "
                     "or a security policy; grant CAP_PERFMON and allow perf_event_open",
                     paranoid);
    else if (paranoid > 2) /* Debian's and Ubuntu's kernels then ask for CAP_SYS_ADMIN */
        pl_error_set(error,
                     "no permission (kernel.perf_event_paranoid is %d); run as root, or lower it "
                     "with \"sysctl kernel.perf_event_paranoid=%d\"%s",
                     paranoid, enough, enough < 2 ? ", or to 2 for a user with CAP_PERFMON" : "");
    else
        pl_error_set(error,
                     "no permission (kernel.perf_event_paranoid is %d); run as root or with "
                     "CAP_PERFMON, or lower it with \"sysctl kernel.perf_event_paranoid=%d\"",
                     paranoid, enough);
}

static void explain_refusal(const struct pl_event *event, int code, struct pl_error *error)
{
    uint32_t type = event ? event->attr.type : PERF_TYPE_SOFTWARE;
    bool core = event && event->on_core;

    if (core && !pl_event_has_core_pmu())
        pl_error_set(error, "%s", pl_event_no_pmu_reason());
    else if (core && code == ENOENT)
        pl_error_set(error, "the kernel knows no such event on this CPU; \"pmulua list\" shows the "
                            "CPU's own");
    else if (core)
        pl_error_set(error,
                     "this CPU does not have it in this form (%s); try it without modifiers, or "
                     "see what \"pmulua list\" shows",
                     strerror(code));
    else if (type == PERF_TYPE_BREAKPOINT && code == ENOSPC)
        pl_error_set(error, "the CPU's breakpoint registers are all in use; watch fewer addresses");
    else if (type == PERF_TYPE_BREAKPOINT)
        pl_error_set(error,
                     "the CPU cannot watch it (%s); align the address to its length of 1, 2, 4 or "
                     "8, and use w, rw or x",
                     strerror(code));
    else
        pl_error_set(error,
                     "the kernel refuses it (%s); try it without modifiers, and use Linux 5.13 or "
                     "later",
                     strerror(code));
}

void pl_probe_explain(const struct pl_event *event, int code, struct pl_error *error)
{
    struct rlimit limit = {0};

    switch (code) {
    case EACCES:
    case EPERM:
    case ENOSYS:
        pl_probe_explain_access(
            event && !event->attr.exclude_kernel ? PL_ACCESS_KERNEL : PL_ACCESS_CPUS, error);
        break;
    case EMFILE:
    case ENFILE:
        getrlimit(RLIMIT_NOFILE, &limit);
        pl_error_set(error,
                     "the limit of %llu open files is reached; raise it (ulimit -n), or see what "
                     "\"pmulua check\" says is needed",
                     (unsigned long long)limit.rlim_cur);
        break;
    case ENOMEM:
        pl_error_set(error, "out of memory");
        break;
    case EBUSY:
        pl_error_set(error, "another program has sole use of the PMU; stop it and try again");
        break;
    default:
        explain_refusal(event, code, error);
    }
}

static int open_alone(const struct pl_event *event, int cpu, struct pl_group **opened)
{
    struct perf_event_attr attrs[] = {pl_topdown_slots(&event->attr), event->attr};
    size_t count = pl_topdown_needs_slots(event) ? 2 : 1;

    return pl_group_open(opened, attrs + 2 - count, count, cpu < 0 ? 0 : -1, cpu, NULL);
}

/* Whether it is a generic event for one kind of core. */
static bool names_its_pmu(const struct perf_event_attr *attr)
{
    return (attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE) &&
           attr->config >> PERF_PMU_TYPE_SHIFT;
}

static int open_event(struct pl_event *event, int cpu, struct pl_group **opened)
{
    int result = open_alone(event, cpu, opened);

    /* Some PMUs, msr among them, refuse every exclusion, even perf's default one. */
    if ((result == -EINVAL || result == -EOPNOTSUPP) && event->attr.exclude_guest &&
        !event->guest_given) {
        event->attr.exclude_guest = 0;
        result = open_alone(event, cpu, opened);
    }
    /* Arm takes the PMU's number only since Linux 6.6. On one CPU, that CPU decides it. */
    if (result == -ENOENT && cpu >= 0 && names_its_pmu(&event->attr)) {
        event->attr.config &= PERF_HW_EVENT_MASK;
        result = open_alone(event, cpu, opened);
    }
    return result;
}

int pl_probe_reading(enum pl_os_kind kind, bool of_machine, struct pl_error *error)
{
    bool disk = kind == PL_OS_READ || kind == PL_OS_WRITE;
    const char *path = disk ? "/proc/self/io" : "/proc/self/statm", *remedy = "mount /proc in full";

    if (kind >= PL_OS_NET_RX)
        path = "/proc/self/net/dev";
    else if (of_machine)
        path = "/proc/vmstat";
    else if (disk)
        remedy = "use a kernel with CONFIG_TASK_IO_ACCOUNTING, and mount /proc";
    /* Not whether it can be read: a program with file capabilities may not read its own. */
    if (!access(path, F_OK))
        return 0;
    return pl_fail(error, ENOENT, "cannot find %s: %s; %s", path, strerror(errno), remedy);
}

int pl_probe_event(struct pl_event *event, enum pl_access access, int cpu, struct pl_group **opened,
                   struct pl_error *error)
{
    bool falls_back = access == PL_ACCESS_USER && !event->levels_given;

    *opened = NULL;
    if (event->class == PL_EVENT_READING)
        return pl_probe_reading((enum pl_os_kind)event->attr.config, false, error);
    if (event->unavailable)
        return pl_fail(error, ENODEV, "%s", event->unavailable);
    if (event->kernel_only && event->attr.exclude_kernel)
        return pl_fail(error, EINVAL,
                       "it happens only in the kernel, so it would always read 0; leave out :u");
    if (access == PL_ACCESS_NONE || (falls_back && event->kernel_only)) {
        pl_probe_explain_access(access ? PL_ACCESS_KERNEL : PL_ACCESS_USER, error);
        if (access)
            pl_error_prefix(error, "it happens only in the kernel, and for that there is ");
        return -EACCES;
    }
    if (event->class == PL_EVENT_CLOCK)
        return 0; /* the engines keep time themselves */

    struct pl_event tried = *event;
    if (falls_back)
        tried.attr.exclude_kernel = tried.attr.exclude_hv = 1;
    int result = open_event(&tried, cpu, opened);
    if (!result)
        event->attr = tried.attr;
    else if (falls_back && result == -EINVAL && event->attr.type >= PERF_TYPE_MAX)
        pl_probe_explain_access(PL_ACCESS_KERNEL, error); /* its PMU cannot leave the kernel out */
    else
        pl_probe_explain(&tried, -result, error);
    return result;
}

int pl_probe_events(struct pl_event_list *events, enum pl_access access, struct pl_error *error)
{
    int result = 0;

    for (size_t i = 0; !result && i < events->count; i++) {
        struct pl_event *event = &events->items[i];
        bool is_uncore = event->class == PL_EVENT_UNCORE && event->cpus;
        struct pl_group *probe;

        if (is_uncore && access < PL_ACCESS_CPUS) {
            pl_probe_explain_access(PL_ACCESS_CPUS, error);
            return -EACCES;
        }
        result = pl_probe_event(event, access, is_uncore ? (int)strtol(event->cpus, NULL, 10) : -1,
                                &probe, error);
        pl_group_close(probe);
    }
    return result;
}

/* A pinned group goes ahead of those that take turns, and cannot be read if it finds no room. */
static bool runs(struct pl_group *group)
{
    const struct pl_group_values *values = pl_group_enable(group) ? NULL : pl_group_read(group);

    return values && (values->running || !values->enabled);
}

/* Confines this thread to the listed CPUs that it may use. False if there is none. */
static bool move_to(const char *list, cpu_set_t *before)
{
    struct pl_ids cpus = {0};
    struct pl_error ignored;
    cpu_set_t wanted;

    CPU_ZERO(&wanted);
    if (sched_getaffinity(0, sizeof(*before), before))
        return false;
    pl_parse_cpus(list, &cpus, &ignored);
    for (size_t i = 0; i < cpus.count; i++) {
        if (CPU_ISSET(cpus.items[i], before))
            CPU_SET(cpus.items[i], &wanted);
    }
    pl_ids_clear(&cpus);
    return !sched_setaffinity(0, sizeof(wanted), &wanted);
}

bool pl_probe_fits(struct perf_event_attr *attrs, size_t count, int cpu, const char *cores)
{
    struct pl_group *group;
    cpu_set_t before;

    attrs[0].pinned = 1;
    if (pl_group_open(&group, attrs, count, cpu < 0 ? 0 : -1, cpu, NULL))
        return false;
    bool must_move = cpu < 0 && cores, moved = must_move && move_to(cores, &before);
    /* Where it cannot be run, the kernel's check against an empty PMU has to do. */
    bool result = (must_move && !moved) || runs(group);
    if (moved)
        sched_setaffinity(0, sizeof(before), &before);
    pl_group_close(group);
    return result;
}

int pl_probe_online_cpus(struct pl_ids *cpus, struct pl_error *error)
{
    static const char path[] = "/sys/devices/system/cpu/online";
    char text[4096];
    ssize_t length = pl_file_read(text, sizeof(text), "%s", path);

    cpus->count = 0;
    if (length < 0)
        return pl_fail(error, EIO, "cannot read %s: %s; mount sysfs", path, strerror((int)-length));
    return pl_parse_cpus(text, cpus, error);
}
