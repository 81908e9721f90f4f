/* SPDX-License-Identifier: GPL-2.0-only */
#include "trace/intake.h"

#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "target/procfs.h"
#include "trace/bundle.h"

struct parts {
    const char *process, *thread;
    const void *data, *stack;
    bool is_32_bit;
};

static void add_sample(struct pl_intake *intake, struct pl_sample *sample,
                       const struct parts *parts)
{
    struct pl_buf *out = &intake->samples;
    size_t start = out->size;

    pl_buf_add(out, sample, sizeof(*sample));
    sample->process_at = pl_buf_text_part(out, start, parts->process);
    sample->thread_at = pl_buf_text_part(out, start, parts->thread);
    sample->data_at = pl_buf_part(out, start, parts->data, sample->data_size);
    sample->stack_at =
        pl_buf_part(out, start, parts->stack, sample->stack_depth * sizeof(uint64_t));
    sample->size = (uint32_t)(out->size - start);
    if (out->failed)
        out->size = start;
    else
        memcpy(out->data + start, sample, sizeof(*sample));
}

void pl_intake_lose(struct pl_intake *intake, int cpu, uint64_t time, uint64_t count)
{
    struct pl_sample sample = {
        .kind = PL_SAMPLE_LOST, .mono_ns = time, .pid = -1, .tid = -1, .cpu = cpu, .amount = count};

    pl_bins_flag(intake->bins, intake->bins->closed_ns, time, PL_LOST);
    pl_ledger_doubt(intake->ledger);
    add_sample(intake, &sample, &(struct parts){0});
}

/* A LOST record also counts the news of tasks, so the events' own tallies are better. */
static uint64_t newly_lost(struct pl_intake *intake, uint64_t told)
{
    uint64_t before = intake->lost;

    if (!intake->rings->knows_lost) {
        intake->lost += told;
    } else if (!intake->lost_is_fresh) {
        uint64_t lost = pl_rings_lost(intake->rings);

        intake->lost = MAX(lost, before);
    }
    intake->lost_is_fresh = true;
    return intake->lost - before;
}

/* Takes the next `size` bytes, or gives NULL. */
static const void *cut(const char **at, const char *end, size_t size)
{
    if (!*at || size > (size_t)(end - *at))
        return *at = NULL;
    return (*at += size) - size;
}

static bool decode(const struct pl_intake *intake, const struct perf_event_header *header,
                   struct pl_sample *sample, struct parts *parts, uint64_t *cgroup)
{
    const struct pl_stream_config *config = intake->rings->config;
    const char *at = (const char *)(header + 1), *end = (const char *)header + header->size;
    const struct {
        uint64_t id, address;
        int32_t pid, tid;
        uint64_t time;
    } *head = cut(&at, end, sizeof(*head));
    const uint64_t *period = config->period ? &config->period : cut(&at, end, sizeof(*period));
    const uint64_t *depth = config->stacks ? cut(&at, end, sizeof(*depth)) : NULL;

    if (depth)
        parts->stack = cut(&at, end, (sample->stack_depth = (uint16_t)*depth) * sizeof(*depth));
    const uint32_t *size = config->fields ? cut(&at, end, sizeof(*size)) : NULL;
    if (size)
        parts->data = cut(&at, end, sample->data_size = *size);
    uintptr_t reading = at ? (uintptr_t)pl_map_find_id(&intake->rings->readings, head->id) : 0;
    bool carries = reading && pl_bundle_carries(config->bundle, reading - 1);
    const uint64_t *abi = carries ? cut(&at, end, sizeof(*abi)) : NULL;
    if (abi && *abi != PERF_SAMPLE_REGS_ABI_NONE)
        cut(&at, end, sizeof(uint64_t));
    parts->is_32_bit = abi && *abi == PERF_SAMPLE_REGS_ABI_32;
    const uint64_t *in = intake->rings->with_cgroups ? cut(&at, end, sizeof(*in)) : NULL;
    if (!at || !reading)
        return false;
    *cgroup = in ? *in : 0;
    sample->reading = (uint16_t)(reading - 1);
    sample->address = head->address;
    sample->pid = head->pid;
    sample->tid = head->tid;
    sample->amount = *period;
    return true;
}

static void take_event(struct pl_intake *intake, const struct perf_event_header *header,
                       struct pl_sample *sample)
{
    const struct pl_stream_config *config = intake->rings->config;
    struct pl_runner runner = {PL_RUNNER_TASK};
    struct parts parts = {0};
    struct pl_owner owner;

    if (sample->mono_ns < intake->from_ns)
        return;
    if (!decode(intake, header, sample, &parts, &runner.cgroup)) {
        pl_intake_lose(intake, sample->cpu, sample->mono_ns, 1);
        return;
    }
    if (config->without_self &&
        (sample->pid == intake->self || pl_map_find_id(&intake->own, (uint64_t)sample->pid)))
        return;
    if (pl_bundle_carries(config->bundle, sample->reading) &&
        (parts.is_32_bit || !pl_bundle_route(config->bundle, sample, parts.data)))
        return;
    runner.pid = sample->pid;
    runner.tid = sample->tid;
    if (sample->pid <= 0)
        runner.kind = sample->pid || intake->in_namespace ? PL_RUNNER_NOBODY : PL_RUNNER_IDLE;
    if (!pl_ledger_find_owner(intake->ledger, &runner, sample->cpu, sample->mono_ns, &owner))
        return;
    pl_bins_count(intake->bins, owner.who, sample->mono_ns, sample->reading, sample->amount,
                  owner.flags);
    sample->key = owner.who->key;
    parts.process = owner.process;
    parts.thread = owner.thread;
    add_sample(intake, sample, &parts);
}

/* Launched commands are forked before the rings are mapped, so they are not among these. */
static void follow_own(struct pl_intake *intake, const struct pl_record *record)
{
    bool is_birth = record->type == PL_RECORD_FORK;

    if (record->pid != record->tid || record->pid <= 0 ||
        (!is_birth && record->type != PL_RECORD_EXIT))
        return;
    pl_map_remove_id(&intake->own, (uint64_t)record->pid);
    if (is_birth &&
        (record->ppid == intake->self || pl_map_find_id(&intake->own, (uint64_t)record->ppid)))
        pl_map_add_id(&intake->own, (uint64_t)record->pid, intake);
}

static void take_news(struct pl_intake *intake, const struct perf_event_header *header,
                      struct pl_sample *sample)
{
    struct pl_record record;

    if (!pl_record_decode(header, false, &record))
        return;
    record.time = sample->mono_ns;
    pl_ledger_note(intake->ledger, &record);
    if (intake->rings->config->without_self)
        follow_own(intake, &record);
    if (record.type == PL_RECORD_FORK && record.pid == record.tid) {
        sample->kind = PL_SAMPLE_FORK;
        sample->amount = (uint64_t)record.ppid;
    } else if (record.type == PL_RECORD_EXIT || (record.type == PL_RECORD_COMM && record.exec)) {
        sample->kind = record.type == PL_RECORD_EXIT ? PL_SAMPLE_EXIT : PL_SAMPLE_EXEC;
    }
    if (sample->kind == PL_SAMPLE_EVENT || !intake->rings->config->maps)
        return;
    sample->pid = record.pid;
    sample->tid = record.tid;
    add_sample(intake, sample, &(struct parts){0});
}

static void take(void *context, const struct perf_event_header *header, int cpu, uint64_t time)
{
    struct pl_intake *intake = context;
    struct pl_sample sample = {
        .mono_ns = time, .pid = -1, .tid = -1, .cpu = cpu, .misc = header->misc};

    if (time > intake->bins->limit_ns)
        return;
    if (header->type == PERF_RECORD_SAMPLE) {
        take_event(intake, header, &sample);
    } else if (header->type == PERF_RECORD_LOST) {
        pl_intake_lose(intake, cpu, time, newly_lost(intake, ((const uint64_t *)(header + 1))[1]));
    } else if (header->type == PERF_RECORD_THROTTLE) {
        sample.kind = PL_SAMPLE_THROTTLED;
        pl_bins_flag(intake->bins, time, time, PL_PARTIAL);
        add_sample(intake, &sample, &(struct parts){0});
    } else if (header->type == PERF_RECORD_MMAP2) {
        sample.kind = PL_SAMPLE_MAP;
        sample.pid = ((const int32_t *)(header + 1))[0];
        sample.tid = ((const int32_t *)(header + 1))[1];
        sample.data_size = header->size;
        add_sample(intake, &sample, &(struct parts){.data = header});
    } else {
        take_news(intake, header, &sample);
    }
}

void pl_intake_deliver(struct pl_intake *intake, uint64_t time)
{
    const struct pl_source_config *config = intake->rings->source;
    bool whole = !intake->samples.failed;

    intake->samples.failed = false;
    if (intake->samples.size)
        whole &= config->deliver(config->context, &intake->samples);
    pl_buf_clear(&intake->samples);
    if (!whole)
        pl_bins_flag(intake->bins, intake->bins->closed_ns, time, PL_LOST);
}

void pl_intake_drain(struct pl_intake *intake, uint64_t until)
{
    intake->lost_is_fresh = intake->rings->was_full = false;
    bool whole = pl_rings_drain(intake->rings, until, take, intake);
    /* The kernel tells of a loss only with the next record that it has room for. */
    uint64_t lost = intake->rings->was_full || until == PL_NEVER ? newly_lost(intake, 0) : 0;
    uint64_t time = MIN(until, intake->bins->limit_ns);
    bool overflowed = lost || !intake->rings->knows_lost;

    /* By CPU, since a gap began at the last sample in its own ring. The first gets the count. */
    for (size_t c = 0; overflowed && c < intake->rings->cpu_count; c++) {
        if (!intake->rings->cpus[c].was_full)
            continue;
        pl_intake_lose(intake, intake->rings->cpus[c].cpu, time, lost);
        lost = 0;
    }
    if (lost || !whole)
        pl_intake_lose(intake, -1, time, lost);
}

int pl_intake_open(struct pl_intake *intake, struct pl_error *error)
{
    int helper = intake->rings->source->helper_pid;

    intake->from_ns = PL_NEVER;
    intake->self = getpid();
    intake->in_namespace = pl_proc_in_namespace();
    return helper && pl_map_add_id(&intake->own, (uint64_t)helper, intake) ? pl_no_memory(error)
                                                                           : 0;
}

void pl_intake_close(struct pl_intake *intake)
{
    pl_ledger_free(intake->ledger);
    pl_map_clear(&intake->own, NULL);
    pl_buf_free(&intake->samples);
}
