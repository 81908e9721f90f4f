/* SPDX-License-Identifier: GPL-2.0-only */
#include "source/libperf.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <perf/cpumap.h>
#include <perf/evsel.h>
#include <perf/mmap.h>
#include <perf/threadmap.h>

/* libperf has no public way to get a descriptor, or the members of a group read. */
#include <internal/evsel.h>
#include <internal/mmap.h>
#include <internal/xyarray.h>

#include "base/descriptors.h"

/* More than our largest record. With less room than this, the kernel may have dropped one. */
enum {
    FULL_MARGIN = 4096 + 512
};

struct pl_group {
    struct pl_group_values *values;
    struct perf_mmap *map;
    uint64_t tail;
    int fd;
    bool with_ids;
    size_t count;
    struct perf_evsel *members[];
};

/* libperf cannot pass on a flag. */
static _Thread_local bool opening_pair;

/* libperf opens with flags of 0, which would leak counters into every child of the host. */
long pl_libperf_syscall(long number, ...)
{
    va_list args;
    long fd;

    va_start(args, number);
    struct perf_event_attr *attr = va_arg(args, struct perf_event_attr *);
    pid_t tid = va_arg(args, pid_t);
    int cpu = va_arg(args, int);
    int leader = va_arg(args, int);
    va_end(args);
    unsigned long flags =
        PERF_FLAG_FD_CLOEXEC | (tid >= 0 && cpu >= 0 && !opening_pair ? PERF_FLAG_PID_CGROUP : 0);
    do
        fd = syscall(number, attr, tid, cpu, leader, flags);
    while (fd < 0 && errno == EMFILE && pl_descriptors_raise());
    /* Raised in good time, so that /proc and the outputs can still be opened. */
    if (fd >= PL_USUAL_DESCRIPTORS / 2)
        pl_descriptors_raise();
    return fd;
}

static void start_libperf(void)
{
    libperf_init(NULL); /* sets the page size for mmap, and silences it */
}

int pl_group_member_fd(const struct pl_group *group, size_t member)
{
    return *(int *)xyarray__entry(group->members[member]->fd, 0, 0);
}

static int open_members(struct pl_group *group, const struct perf_event_attr *attrs, size_t count,
                        struct perf_cpu_map *cpus, struct perf_thread_map *threads)
{
    bool pinned = false, exclusive = false;

    if (!count)
        return -EINVAL;
    for (size_t i = 0; i < count; i++) {
        pinned |= attrs[i].pinned;
        exclusive |= attrs[i].exclusive;
    }
    for (size_t i = 0; i < count; i++) {
        struct perf_event_attr attr = attrs[i];

        attr.size = sizeof(attr);
        attr.read_format |=
            PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
        /* A group's read gives the losses of its last inherited copy, which are always 0. */
        if (attr.read_format & PERF_FORMAT_LOST)
            attr.read_format &= ~(uint64_t)PERF_FORMAT_GROUP;
        /* A member that joins a running group may count nothing until its task next switches. */
        attr.disabled = i == 0;
        attr.pinned = i == 0 && pinned;
        attr.exclusive = i == 0 && exclusive;
        struct perf_evsel *member = perf_evsel__new(&attr);
        if (!member)
            return -ENOMEM;
        group->members[group->count++] = member;
        member->leader = group->members[0];
        int result = perf_evsel__open(member, cpus, threads);
        if (result)
            return result;
    }
    group->fd = pl_group_member_fd(group, 0);
    group->with_ids = attrs[0].read_format & PERF_FORMAT_ID;
    return 0;
}

int pl_group_open(struct pl_group **out, const struct perf_event_attr *attrs, size_t count, int tid,
                  int cpu, size_t *failed)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    char list[16] = ""; /* any CPU, in every version of libperf */
    int result = -ENOMEM;

    pthread_once(&once, start_libperf);
    if (cpu >= 0)
        snprintf(list, sizeof(list), "%d", cpu);
    struct perf_cpu_map *cpus = perf_cpu_map__new(list);
    struct perf_thread_map *threads = perf_thread_map__new_array(1, &tid);
    struct pl_group *group = calloc(1, sizeof(*group) + count * sizeof(group->members[0]));
    if (group)
        group->values = malloc(sizeof(*group->values) + 2 * count * sizeof(uint64_t));
    if (cpus && threads && group && group->values)
        result = open_members(group, attrs, count, cpus, threads);
    /* The kernel's word for a thread that has exited since its leader was opened. */
    if (result == -ENODEV && tid > 0 && cpu < 0 && group->count > 1)
        result = -ESRCH;
    perf_cpu_map__put(cpus);
    perf_thread_map__put(threads);
    if (failed)
        *failed = group && group->count ? group->count - 1 : 0;
    if (result)
        pl_group_close(group);
    *out = result ? NULL : group;
    return result;
}

int pl_group_open_pair(struct pl_group **group, const struct perf_event_attr *attr, int tid,
                       int cpu)
{
    opening_pair = true;
    int result = pl_group_open(group, attr, 1, tid, cpu, NULL);
    opening_pair = false;
    return result;
}

void pl_group_close(struct pl_group *group)
{
    if (!group)
        return;
    if (group->map)
        perf_evsel__munmap(group->members[0]);
    while (group->count--) {
        perf_evsel__close(group->members[group->count]);
        perf_evsel__delete(group->members[group->count]);
    }
    free(group->values);
    free(group);
}

int pl_group_enable(struct pl_group *group)
{
    return perf_evsel__enable(group->members[0]) ? -errno : 0;
}

const struct pl_group_values *pl_group_read(struct pl_group *group)
{
    size_t size = sizeof(*group->values) + (1 + group->with_ids) * group->count * sizeof(uint64_t);
    ssize_t got = read(group->fd, group->values, size);

    if (got == (ssize_t)size) {
        for (size_t i = 1; group->with_ids && i < group->count; i++)
            group->values->values[i] = group->values->values[2 * i];
        return group->values;
    }
    if (got >= 0) /* pinned and in error, or broken up when its CPU went offline */
        errno = ENODATA;
    return NULL;
}

int pl_group_fd(const struct pl_group *group)
{
    return group->fd;
}

uint64_t pl_group_id(const struct pl_group *group, size_t member)
{
    uint64_t id = 0;

    ioctl(pl_group_member_fd(group, member), PERF_EVENT_IOC_ID, &id);
    return id;
}

int pl_group_set_period(struct pl_group *group, size_t member, uint64_t period)
{
    return ioctl(pl_group_member_fd(group, member), PERF_EVENT_IOC_PERIOD, &period) ? -errno : 0;
}

int pl_group_disable_member(struct pl_group *group, size_t member)
{
    return perf_evsel__disable(group->members[member]) ? -errno : 0;
}

int pl_group_set_program(struct pl_group *group, int program_fd)
{
    return ioctl(group->fd, PERF_EVENT_IOC_SET_BPF, program_fd) ? -errno : 0;
}

int pl_ring_map(struct pl_group *ring, size_t bytes)
{
    if (perf_evsel__mmap(ring->members[0], (int)(bytes / (size_t)sysconf(_SC_PAGESIZE))))
        return errno ? -errno : -ENOMEM;
    ring->map = xyarray__entry(ring->members[0]->mmap, 0, 0);
    /* libperf reads nothing at a count of 0, and at 1 unmaps a ring that has been emptied. */
    refcount_set(&ring->map->refcnt, 2);
    return 0;
}

int pl_ring_attach(struct pl_group *ring, struct pl_group *group, size_t member)
{
    return ioctl(pl_group_member_fd(group, member), PERF_EVENT_IOC_SET_OUTPUT, ring->fd) ? -errno
                                                                                         : 0;
}

void pl_ring_begin(struct pl_group *ring)
{
    perf_mmap__read_init(ring->map);
}

const struct perf_event_header *pl_ring_next(struct pl_group *ring)
{
    return (const struct perf_event_header *)perf_mmap__read_event(ring->map);
}

bool pl_ring_end(struct pl_group *ring)
{
    uint64_t used = perf_mmap__read_head(ring->map) - ring->tail;

    perf_mmap__consume(ring->map);
    ring->tail = ring->map->prev;
    return used + FULL_MARGIN > (uint64_t)ring->map->mask;
}
