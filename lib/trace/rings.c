/* SPDX-License-Identifier: GPL-2.0-only */
#include "trace/rings.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "source/ring_budget.h"
#include "target/procfs.h"
#include "trace/bundle.h"

#define SMALLEST_RING_BYTES ((size_t)32 << 10)

static struct perf_event_attr for_ring(struct perf_event_attr attr)
{
    attr.sample_type = PL_SAMPLE_ID;
    attr.sample_id_all = 1;
    attr.use_clockid = 1;
    attr.clockid = CLOCK_MONOTONIC;
    return attr;
}

static struct perf_event_attr dummy_attr(void)
{
    struct perf_event_attr attr = for_ring(pl_software_attr(PERF_COUNT_SW_DUMMY));

    attr.exclude_kernel = attr.exclude_hv = 1;
    return attr;
}

static struct perf_event_attr side_attr(const struct pl_rings *rings)
{
    struct perf_event_attr attr = dummy_attr();

    attr.comm = attr.comm_exec = attr.task = 1;
    attr.mmap = attr.mmap2 = attr.build_id = rings->config->maps;
    /* The kernel tells of new cgroups only if it is asked for more. */
    attr.cgroup = attr.ksymbol = rings->with_cgroups;
    return attr;
}

static struct perf_event_attr sample_attr(const struct pl_rings *rings, size_t reading)
{
    struct perf_event_attr attr = for_ring(rings->source->plan->events->items[reading].attr);

    /* Without PERIOD, a tracepoint that counts by more than 1 is sampled that many times. */
    attr.sample_type |= PERF_SAMPLE_IP | (rings->config->period ? 0 : PERF_SAMPLE_PERIOD) |
                        (rings->config->stacks ? PERF_SAMPLE_CALLCHAIN : 0) |
                        (rings->config->fields ? PERF_SAMPLE_RAW : 0) |
                        (rings->with_cgroups ? PERF_SAMPLE_CGROUP : 0);
    attr.read_format = rings->knows_lost ? PERF_FORMAT_LOST : 0;
    attr.exclude_callchain_kernel = attr.exclude_kernel;
    if (pl_bundle_carries(rings->config->bundle, reading)) {
        attr.sample_type |= PERF_SAMPLE_REGS_USER; /* which tell a 32-bit task */
        attr.sample_regs_user = 1;
    }
    rings->config->tune(rings->config->context, reading, &attr);
    return attr;
}

static int open_on(struct pl_group **group, const struct perf_event_attr *attr, int tid, int cpu)
{
    return tid < 0 ? pl_group_open(group, attr, 1, -1, cpu, NULL)
                   : pl_group_open_pair(group, attr, tid, cpu);
}

struct place {
    int pid, tid; /* 0 and -1 for the whole CPU */
    bool is_command;
    struct pl_cpu_tap *on;
};

/* `reading` is SIZE_MAX for the event that tells of tasks and maps. */
static int add_event(struct pl_rings *rings, const struct place *place, size_t reading,
                     struct pl_error *error)
{
    bool samples = reading != SIZE_MAX;
    struct perf_event_attr attr = samples ? sample_attr(rings, reading) : side_attr(rings);
    const struct pl_event *event = samples ? &rings->source->plan->events->items[reading] : NULL;
    struct pl_group *group = NULL;

    attr.inherit = rings->by_task;
    attr.inherit_thread = rings->by_task && !place->is_command;
    attr.enable_on_exec = place->is_command;
    int result = open_on(&group, &attr, place->tid, place->on->cpu);
    if (!result)
        result = pl_ring_attach(place->on->ring, group, 0);
    if (result) {
        pl_group_close(group);
        pl_probe_explain(event, -result, error);
        pl_error_prefix(error, "cannot sample \"%s\": ", event ? event->name : "tasks");
        return result;
    }
    struct pl_opened *opened = PL_PUSH(rings->opened, rings->opened_count);
    if (!opened) {
        pl_group_close(group);
        return pl_no_memory(error);
    }
    *opened = (struct pl_opened){group, place->pid, place->on->cpu, samples};
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the map holds only pointers */
    if (samples && pl_map_add_id(&rings->readings, pl_group_id(group, 0), (void *)(reading + 1)))
        return pl_no_memory(error);
    if (samples && rings->config->ready &&
        (result = rings->config->ready(rings->config->context, reading, pl_group_fd(group), error)))
        return result;
    if (rings->started)
        pl_group_enable(group);
    return 0;
}

static bool is_on(const struct pl_plan *plan, size_t reading, int cpu)
{
    enum pl_origin origin = plan->columns[reading].origin;

    return origin != PL_FROM_NOWHERE && origin != PL_FROM_TWIN && origin != PL_FROM_PROC &&
           pl_plan_group_on(&plan->groups[pl_plan_group_of(plan, reading)], cpu);
}

static int add_events_on(struct pl_rings *rings, const struct place *place, struct pl_error *error)
{
    const struct pl_plan *plan = rings->source->plan;
    int result = add_event(rings, place, SIZE_MAX, error);
    bool any = false;

    for (size_t i = 0; !result && i < plan->events->count; i++) {
        if (!is_on(plan, i, place->on->cpu) || pl_bundle_is_carried(rings->config->bundle, i))
            continue;
        result = add_event(rings, place, i, error);
        any = true;
    }
    if (!place->on->is_late || result == -ESRCH)
        return result;
    /* The plan does not know which kind of core it is. */
    place->on->lacks |= result || !any;
    return 0;
}

static int add_events(struct pl_rings *rings, struct place place, struct pl_error *error)
{
    int result = 0;

    for (size_t c = 0; !result && c < rings->cpu_count; c++) {
        place.on = &rings->cpus[c];
        result = add_events_on(rings, &place, error);
    }
    return result;
}

static void unmap(struct pl_rings *rings)
{
    while (rings->cpu_count)
        pl_group_close(rings->cpus[--rings->cpu_count].ring);
}

static int map_one(struct pl_rings *rings, int cpu, struct pl_error *error)
{
    struct perf_event_attr attr = dummy_attr();
    struct pl_cpu_tap *tap = PL_PUSH(rings->cpus, rings->cpu_count);

    if (!tap)
        return pl_no_memory(error);
    tap->cpu = cpu;
    attr.watermark = 1;
    attr.wakeup_watermark = (uint32_t)MIN(rings->bytes / 4, 1 << 20);
    int result = open_on(&tap->ring, &attr, rings->by_task ? getpid() : -1, cpu);
    if (result)
        return pl_plan_explain(rings->source->plan, 0, SIZE_MAX, result, error);
    if ((result = pl_ring_map(tap->ring, rings->bytes)))
        return pl_fail(error, ENOBUFS,
                       "cannot map a ring of %zu KiB for each CPU: %s; raise ulimit -l or "
                       "kernel.perf_event_mlock_kb, or grant CAP_IPC_LOCK",
                       rings->bytes / 1024, strerror(-result));
    if (!rings->by_task)
        pl_group_enable(tap->ring); /* its time tells whether the CPU's events are alive */
    struct epoll_event wake = {.events = EPOLLIN | EPOLLET};
    return epoll_ctl(rings->poll_fd, EPOLL_CTL_ADD, pl_group_fd(tap->ring), &wake)
               ? pl_no_memory(error)
               : 0;
}

static bool kernel_knows_lost(void)
{
    struct perf_event_attr attr = dummy_attr();
    struct pl_group *probe = NULL;

    attr.read_format = PERF_FORMAT_LOST;
    int result = pl_group_open(&probe, &attr, 1, 0, -1, NULL);
    pl_group_close(probe);
    return !result;
}

static bool map_late(struct pl_rings *rings, int cpu)
{
    size_t count = rings->cpu_count;
    struct pl_error ignored;

    if (!map_one(rings, cpu, &ignored))
        return rings->cpus[count].is_late = true;
    if (rings->cpu_count > count)
        pl_group_close(rings->cpus[--rings->cpu_count].ring);
    return false;
}

/* A task's events can wait on a CPU that is offline. Later they would miss its children. */
static void await_cpus(struct pl_rings *rings, const struct pl_ids *online)
{
    const struct pl_ids *wanted = &rings->source->spec->target.cpus;
    struct pl_ids present = {0};
    struct pl_error ignored;
    char text[4096];

    if (pl_file_read(text, sizeof(text), "/sys/devices/system/cpu/present") > 0)
        pl_parse_cpus(text, &present, &ignored);
    for (size_t i = 0; i < present.count; i++) {
        if (wanted->count && !pl_ids_has(wanted, present.items[i]))
            rings->leaves_cpus_out = true;
        else if (rings->by_task && !pl_ids_has(online, present.items[i]))
            map_late(rings, (int)present.items[i]);
    }
    rings->leaves_cpus_out |= wanted->count && !present.count;
    pl_ids_clear(&present);
}

int pl_rings_open(struct pl_rings *rings, struct pl_error *error)
{
    struct pl_ids cpus = {0};
    int result = pl_plan_cpus(rings->source->spec, &cpus, error);

    rings->clock_offset_ns = pl_proc_clock_offset();
    /* A clock's tally may also hold missed periods, which its next sample stands for. */
    rings->knows_lost =
        rings->source->plan->events->items[0].class != PL_EVENT_CLOCK && kernel_knows_lost();
    struct pl_ring_sizes sizes = pl_ring_budget_share(rings->config->ring_bytes, cpus.count, 1);
    rings->bytes = sizes.allowed;
    while (!result) {
        for (size_t i = 0; !result && i < cpus.count; i++)
            result = map_one(rings, (int)cpus.items[i], error);
        if (result != -ENOBUFS || rings->bytes <= SMALLEST_RING_BYTES)
            break;
        unmap(rings);
        rings->bytes /= 2;
        result = 0;
    }
    if (!result && rings->bytes < MIN(sizes.fair, 1 << 20))
        pl_source_warn_of_small_rings(rings->source, rings->bytes);
    if (!result)
        await_cpus(rings, &cpus);
    pl_ids_clear(&cpus);
    return result || rings->by_task ? result : add_events(rings, (struct place){.tid = -1}, error);
}

int pl_rings_attach(struct pl_rings *rings, int pid, bool is_command, struct pl_error *error)
{
    struct pl_ids tids = {0};
    int result = pl_proc_list(pid, &tids) == -ENOMEM ? pl_no_memory(error) : 0;

    for (size_t i = 0; !result && i < tids.count; i++) {
        result =
            add_events(rings, (struct place){pid, (int)tids.items[i], is_command, NULL}, error);
        result = result == -ESRCH ? 0 : result;
    }
    pl_ids_clear(&tids);
    if (result)
        pl_rings_detach(rings, pid);
    return result;
}

static uint64_t lost_by(const struct pl_rings *rings, const struct pl_opened *opened)
{
    struct {
        uint64_t count, enabled, running, lost;
    } values;

    return opened->samples && rings->knows_lost &&
                   read(pl_group_fd(opened->group), &values, sizeof(values)) == sizeof(values)
               ? values.lost
               : 0;
}

uint64_t pl_rings_lost(const struct pl_rings *rings)
{
    uint64_t lost = rings->lost_in_closed;

    for (size_t i = 0; i < rings->opened_count; i++)
        lost += lost_by(rings, &rings->opened[i]);
    return lost;
}

static void retire(struct pl_rings *rings, struct pl_opened *opened)
{
    uint64_t *id = opened->samples ? PL_PUSH(rings->retired, rings->retired_count) : NULL;

    if (id)
        *id = pl_group_id(opened->group, 0);
    rings->lost_in_closed += lost_by(rings, opened);
    pl_group_close(opened->group);
    rings->retired_ns = pl_now();
    *opened = rings->opened[--rings->opened_count];
}

void pl_rings_detach(struct pl_rings *rings, int pid)
{
    for (size_t i = rings->opened_count; i-- > 0;) {
        if (rings->opened[i].pid == pid)
            retire(rings, &rings->opened[i]);
    }
}

/* A whole CPU's events die for good when it goes offline, and their time stands still. */
static bool is_alive(const struct pl_cpu_tap *tap)
{
    const struct pl_group_values *values = pl_group_read(tap->ring);
    uint64_t before = values ? values->enabled : 0;

    return values && (values = pl_group_read(tap->ring)) && values->enabled != before;
}

static void drop_cpu(struct pl_rings *rings, struct pl_cpu_tap *tap)
{
    pl_rings_empty(rings, tap);
    for (size_t i = rings->opened_count; i-- > 0;) {
        if (rings->opened[i].cpu == tap->cpu)
            retire(rings, &rings->opened[i]);
    }
    epoll_ctl(rings->poll_fd, EPOLL_CTL_DEL, pl_group_fd(tap->ring), NULL);
    pl_group_close(tap->ring);
    *tap = rings->cpus[--rings->cpu_count];
}

static bool add_cpu(struct pl_rings *rings, int cpu)
{
    struct pl_error ignored;

    if (rings->by_task || !map_late(rings, cpu))
        return false;
    struct place place = {.tid = -1, .on = &rings->cpus[rings->cpu_count - 1]};
    return !add_events_on(rings, &place, &ignored) && !place.on->lacks;
}

struct pl_cpu_review pl_rings_review(struct pl_rings *rings, bool suspect)
{
    struct pl_cpu_review review = {-1, -1};
    struct pl_ids online = {0};
    struct pl_error ignored;
    bool is_known = !pl_plan_cpus(rings->source->spec, &online, &ignored);

    for (size_t c = rings->cpu_count; is_known && c-- > 0;) {
        struct pl_cpu_tap *tap = &rings->cpus[c];
        bool is_online = pl_ids_has(&online, (unsigned)tap->cpu);
        bool is_doubted = suspect || !tap->was_heard;

        tap->was_heard = false;
        if (!rings->by_task && (!is_online || (is_doubted && !is_alive(tap)))) {
            review.changed = tap->cpu;
            drop_cpu(rings, tap);
        } else if (is_online) {
            review.missing = tap->lacks ? tap->cpu : review.missing;
            pl_ids_remove(&online, (unsigned)tap->cpu);
        }
    }
    for (size_t i = 0; is_known && i < online.count; i++) {
        int cpu = (int)online.items[i];

        *(add_cpu(rings, cpu) ? &review.changed : &review.missing) = cpu;
    }
    pl_ids_clear(&online);
    return review;
}

void pl_rings_start(struct pl_rings *rings)
{
    rings->started = true;
    for (size_t i = 0; i < rings->opened_count; i++) {
        if (!rings->by_task || rings->opened[i].pid != rings->source->command_pid)
            pl_group_enable(rings->opened[i].group);
    }
}

void pl_rings_close(struct pl_rings *rings)
{
    while (rings->opened_count)
        pl_group_close(rings->opened[--rings->opened_count].group);
    unmap(rings);
    free(rings->opened);
    free(rings->cpus);
    free(rings->retired);
    pl_map_clear(&rings->readings, NULL);
    pl_buf_free(&rings->held);
    pl_buf_free(&rings->spare);
}
