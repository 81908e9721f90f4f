/* SPDX-License-Identifier: GPL-2.0-only */
#include "trace/stream.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"
#include "source/hotplug.h"
#include "source/ledger.h"
#include "target/processes.h"
#include "trace/bundle.h"
#include "trace/rings.h"

/* A record has its time before it is in its ring, so the newest wait for the other CPUs'. */
#define SETTLING (10 * PL_MS)
#define PROMPT_PERIOD (10 * PL_MS)
#define USUAL_PERIOD (100 * PL_MS)

struct stream {
    struct pl_source source;
    struct pl_rings rings;
    struct pl_ids cpus; /* those that have been online since the start */
    struct pl_hotplug hotplug;
    bool misses_cpu, told_of_cpu;
    struct pl_bins bins;
    struct pl_ledger *ledger;
    struct pl_map attached; /* by pid, the same again; also those that were refused */
    struct pl_buf samples;
    struct pl_map own;      /* by pid: what we have started, and its offspring */
    uint64_t from_ns, lost; /* the samples that the kernel is known to have lost */
    bool lost_is_fresh;     /* it has been read in this drain */
    int self;
    bool in_namespace, seeks, warned;
};

struct parts {
    const char *process, *thread;
    const void *data, *stack;
    bool is_32_bit;
};

static void add_sample(struct stream *stream, struct pl_sample *sample, const struct parts *parts)
{
    struct pl_buf *out = &stream->samples;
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

static void note_loss(struct stream *stream, int cpu, uint64_t time, uint64_t count)
{
    struct pl_sample sample = {
        .kind = PL_SAMPLE_LOST, .mono_ns = time, .pid = -1, .tid = -1, .cpu = cpu, .amount = count};

    pl_bins_flag(&stream->bins, stream->bins.closed_ns, time, PL_LOST);
    pl_ledger_doubt(stream->ledger);
    add_sample(stream, &sample, &(struct parts){0});
}

/* A LOST record also counts the news of tasks, so the events' own tallies are better. */
static uint64_t newly_lost(struct stream *stream, uint64_t told)
{
    uint64_t before = stream->lost;

    if (!stream->rings.knows_lost) {
        stream->lost += told;
    } else if (!stream->lost_is_fresh) {
        uint64_t lost = pl_rings_lost(&stream->rings);

        stream->lost = MAX(lost, before);
    }
    stream->lost_is_fresh = true;
    return stream->lost - before;
}

/* Takes the next `size` bytes, or gives NULL. */
static const void *cut(const char **at, const char *end, size_t size)
{
    if (!*at || size > (size_t)(end - *at))
        return *at = NULL;
    return (*at += size) - size;
}

static bool decode(const struct stream *stream, const struct perf_event_header *header,
                   struct pl_sample *sample, struct parts *parts, uint64_t *cgroup)
{
    const struct pl_stream_config *config = stream->rings.config;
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
    uintptr_t reading = at ? (uintptr_t)pl_map_find_id(&stream->rings.readings, head->id) : 0;
    bool carries = reading && pl_bundle_carries(config->bundle, reading - 1);
    const uint64_t *abi = carries ? cut(&at, end, sizeof(*abi)) : NULL;
    if (abi && *abi != PERF_SAMPLE_REGS_ABI_NONE)
        cut(&at, end, sizeof(uint64_t));
    parts->is_32_bit = abi && *abi == PERF_SAMPLE_REGS_ABI_32;
    const uint64_t *in = stream->rings.with_cgroups ? cut(&at, end, sizeof(*in)) : NULL;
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

static void take_event(struct stream *stream, const struct perf_event_header *header,
                       struct pl_sample *sample)
{
    const struct pl_stream_config *config = stream->rings.config;
    struct pl_runner runner = {PL_RUNNER_TASK};
    struct parts parts = {0};
    struct pl_owner owner;

    if (sample->mono_ns < stream->from_ns)
        return;
    if (!decode(stream, header, sample, &parts, &runner.cgroup)) {
        note_loss(stream, sample->cpu, sample->mono_ns, 1);
        return;
    }
    if (config->without_self &&
        (sample->pid == stream->self || pl_map_find_id(&stream->own, (uint64_t)sample->pid)))
        return;
    if (pl_bundle_carries(config->bundle, sample->reading) &&
        (parts.is_32_bit || !pl_bundle_route(config->bundle, sample, parts.data)))
        return;
    runner.pid = sample->pid;
    runner.tid = sample->tid;
    if (sample->pid <= 0)
        runner.kind = sample->pid || stream->in_namespace ? PL_RUNNER_NOBODY : PL_RUNNER_IDLE;
    if (!pl_ledger_find_owner(stream->ledger, &runner, sample->cpu, sample->mono_ns, &owner))
        return;
    pl_bins_count(&stream->bins, owner.who, sample->mono_ns, sample->reading, sample->amount,
                  owner.flags);
    sample->key = owner.who->key;
    parts.process = owner.process;
    parts.thread = owner.thread;
    add_sample(stream, sample, &parts);
}

/* Launched commands are forked before the rings are mapped, so they are not among these. */
static void follow_own(struct stream *stream, const struct pl_record *record)
{
    bool is_birth = record->type == PL_RECORD_FORK;

    if (record->pid != record->tid || record->pid <= 0 ||
        (!is_birth && record->type != PL_RECORD_EXIT))
        return;
    pl_map_remove_id(&stream->own, (uint64_t)record->pid);
    if (is_birth &&
        (record->ppid == stream->self || pl_map_find_id(&stream->own, (uint64_t)record->ppid)))
        pl_map_add_id(&stream->own, (uint64_t)record->pid, stream);
}

static void take_news(struct stream *stream, const struct perf_event_header *header,
                      struct pl_sample *sample)
{
    struct pl_record record;

    if (!pl_record_decode(header, false, &record))
        return;
    record.time = sample->mono_ns;
    pl_ledger_note(stream->ledger, &record);
    if (stream->rings.config->without_self)
        follow_own(stream, &record);
    if (record.type == PL_RECORD_FORK && record.pid == record.tid) {
        sample->kind = PL_SAMPLE_FORK;
        sample->amount = (uint64_t)record.ppid;
    } else if (record.type == PL_RECORD_EXIT || (record.type == PL_RECORD_COMM && record.exec)) {
        sample->kind = record.type == PL_RECORD_EXIT ? PL_SAMPLE_EXIT : PL_SAMPLE_EXEC;
    }
    if (sample->kind == PL_SAMPLE_EVENT || !stream->rings.config->maps)
        return;
    sample->pid = record.pid;
    sample->tid = record.tid;
    add_sample(stream, sample, &(struct parts){0});
}

static void take(void *context, const struct perf_event_header *header, int cpu, uint64_t time)
{
    struct stream *stream = context;
    struct pl_sample sample = {
        .mono_ns = time, .pid = -1, .tid = -1, .cpu = cpu, .misc = header->misc};

    if (time > stream->bins.limit_ns)
        return;
    if (header->type == PERF_RECORD_SAMPLE) {
        take_event(stream, header, &sample);
    } else if (header->type == PERF_RECORD_LOST) {
        note_loss(stream, cpu, time, newly_lost(stream, ((const uint64_t *)(header + 1))[1]));
    } else if (header->type == PERF_RECORD_THROTTLE) {
        sample.kind = PL_SAMPLE_THROTTLED;
        pl_bins_flag(&stream->bins, time, time, PL_PARTIAL);
        add_sample(stream, &sample, &(struct parts){0});
    } else if (header->type == PERF_RECORD_MMAP2) {
        sample.kind = PL_SAMPLE_MAP;
        sample.pid = ((const int32_t *)(header + 1))[0];
        sample.tid = ((const int32_t *)(header + 1))[1];
        sample.data_size = header->size;
        add_sample(stream, &sample, &(struct parts){.data = header});
    } else {
        take_news(stream, header, &sample);
    }
}

static void deliver(struct stream *stream, uint64_t time)
{
    const struct pl_source_config *config = &stream->source.config;
    bool whole = !stream->samples.failed;

    stream->samples.failed = false;
    if (stream->samples.size)
        whole &= config->deliver(config->context, &stream->samples);
    pl_buf_clear(&stream->samples);
    if (!whole)
        pl_bins_flag(&stream->bins, stream->bins.closed_ns, time, PL_LOST);
}

static void drain(struct stream *stream, uint64_t until)
{
    stream->lost_is_fresh = stream->rings.was_full = false;
    bool whole = pl_rings_drain(&stream->rings, until, take, stream);
    /* The kernel tells of a loss only with the next record that it has room for. */
    uint64_t lost = stream->rings.was_full || until == PL_NEVER ? newly_lost(stream, 0) : 0;

    if (lost || !whole)
        note_loss(stream, -1, MIN(until, stream->bins.limit_ns), lost);
}

static void emit(void *context, struct pl_batch *batch)
{
    struct stream *stream = context;

    if (pl_ledger_has_target(stream->ledger, batch))
        batch->flags |= PL_PRESENT;
    if (stream->misses_cpu)
        batch->flags |= PL_PARTIAL;
    stream->source.config.emit(stream->source.config.context, batch);
}

/* Without privilege, each process that matches needs events of its own. */
static int seek(struct stream *stream, struct pl_error *error)
{
    const struct pl_processes *table = pl_ledger_processes(stream->ledger);
    const struct pl_process *process;
    int *pid, first = 0;

    PL_MAP_EACH(pid, &stream->attached) {
        if (pl_processes_find(table, *pid))
            continue;
        pl_rings_detach(&stream->rings, *pid);
        pl_map_remove_id(&stream->attached, (uint64_t)*pid);
        free(pid);
    }
    PL_MAP_EACH(process, pl_processes_all(table)) {
        if (!process->matched || process->gone ||
            pl_map_find_id(&stream->attached, (uint64_t)process->facts.pid))
            continue;
        if (!(pid = malloc(sizeof(*pid))) ||
            pl_map_add_id(&stream->attached, (uint64_t)process->facts.pid, pid)) {
            free(pid);
            return pl_no_memory(error);
        }
        struct pl_error cause;
        int result = pl_rings_attach(&stream->rings, *pid = process->facts.pid, false, &cause);
        if (result && !first)
            pl_error_set(error, "pid %d is left out: %s", *pid, cause.text);
        first = first ? first : result;
    }
    return first;
}

static void seek_and_warn(struct stream *stream)
{
    const struct pl_source_config *config = &stream->source.config;
    struct pl_error error;

    if (!stream->seeks || !seek(stream, &error) || stream->warned)
        return;
    stream->warned = true;
    pl_log(config->log, PMULUA_WARNING, "%s: %s", config->spec->name, error.text);
}

static int open_stream(struct pl_source *source, struct pl_error *error)
{
    struct stream *stream = (struct stream *)source;
    const struct pl_source_config *config = &source->config;
    bool of_command = config->command_pid && !config->spec->target.cgroups.count &&
                      !config->spec->target.cpus.count;
    struct pl_ids online = {0};

    pl_hotplug_open(&stream->hotplug);
    stream->self = getpid();
    if (config->helper_pid && pl_map_add_id(&stream->own, (uint64_t)config->helper_pid, stream))
        return pl_no_memory(error);
    stream->in_namespace = pl_proc_in_namespace();
    stream->seeks = !of_command && config->plan->access < PL_ACCESS_CPUS;
    stream->bins = (struct pl_bins){config->spec->every_ns, config->plan->events->count,
                                    .limit_ns = PL_NEVER, .emit = emit, .context = stream};
    stream->bins.peek.events = config->peek ? stream->bins.events : 0;
    stream->bins.scaler.unwanted = true;
    source->fd = epoll_create1(EPOLL_CLOEXEC);
    if (source->fd < 0)
        return pl_plan_explain(config->plan, 0, SIZE_MAX, -errno, error);
    stream->rings = (struct pl_rings){config, config->stream, source->fd,
                                      .by_task = of_command || stream->seeks,
                                      .with_cgroups = pl_ledger_needs_cgroups(config->spec)};
    int result = pl_plan_cpus(config->spec, &stream->cpus, error);
    if (!result)
        result = pl_probe_online_cpus(&online, error);
    bool blind = stream->seeks || stream->cpus.count < online.count;
    pl_ids_clear(&online);
    if (!result)
        result = pl_rings_open(&stream->rings, error);
    if (!result && of_command)
        result = pl_rings_attach(&stream->rings, config->command_pid, true, error);
    if (!result) {
        /* Before /proc is read, so that no birth slips between the two. */
        stream->from_ns = PL_NEVER;
        pl_rings_start(&stream->rings);
        result = pl_ledger_new(config, &stream->bins, blind, &stream->ledger, error);
    }
    if (!result)
        seek_and_warn(stream);
    return result;
}

static void schedule(struct stream *stream, uint64_t now)
{
    stream->source.due_ns =
        pl_next_multiple(now, stream->source.config.prompt ? PROMPT_PERIOD : USUAL_PERIOD);
}

static void begin(struct pl_source *source, uint64_t now)
{
    struct stream *stream = (struct stream *)source;

    stream->from_ns = stream->bins.closed_ns = now;
    pl_ledger_begin(stream->ledger, &stream->cpus, now);
    schedule(stream, now);
}

/* The events of a CPU that went offline stay dead, and a new one has none. */
static void review_cpus(struct stream *stream)
{
    const struct pl_source_config *config = &stream->source.config;
    struct pl_ids online = {0};
    struct pl_error ignored;

    if (!pl_plan_cpus(config->spec, &online, &ignored) && online.count) {
        for (size_t i = stream->cpus.count; i-- > 0;) {
            if (pl_ids_has(&online, stream->cpus.items[i]))
                pl_ids_remove(&online, stream->cpus.items[i]);
            else
                pl_ids_remove(&stream->cpus, stream->cpus.items[i]);
        }
        stream->misses_cpu = online.count;
        if (online.count && !stream->told_of_cpu)
            pl_log(config->log, PMULUA_WARNING,
                   "%s: CPU %u has come online and is not sampled, so rows are flagged "
                   "\"partial\"; start again to include it",
                   config->spec->name, online.items[0]);
        stream->told_of_cpu |= stream->misses_cpu;
    }
    pl_ids_clear(&online);
}

static void serve(struct pl_source *source, uint64_t now)
{
    struct stream *stream = (struct stream *)source;
    uint64_t settled = MAX(pl_minus(now, SETTLING), stream->bins.closed_ns);
    struct epoll_event woken[64];

    while (epoll_wait(source->fd, woken, PL_COUNT(woken), 0) == PL_COUNT(woken))
        continue;
    drain(stream, settled);
    if (now >= source->due_ns) {
        pl_ledger_tend(stream->ledger, settled);
        pl_ledger_reap(stream->ledger, pl_minus(settled, SETTLING));
        seek_and_warn(stream);
        if (pl_hotplug_poll(&stream->hotplug, now))
            review_cpus(stream);
        schedule(stream, now);
    }
    deliver(stream, settled);
    pl_source_peek(source, &stream->bins.peek, settled);
    pl_bins_close(&stream->bins, settled);
    source->over = pl_ledger_over(stream->ledger);
}

static void restart(struct pl_source *source, uint64_t now)
{
    struct stream *stream = (struct stream *)source;

    stream->from_ns = now;
    drain(stream, now);
    deliver(stream, now);
    pl_bins_restart(&stream->bins, now);
}

static void finish(struct pl_source *source, uint64_t end_ns)
{
    struct stream *stream = (struct stream *)source;

    stream->bins.limit_ns = end_ns = MAX(end_ns, stream->bins.closed_ns + 1);
    drain(stream, PL_NEVER);
    pl_ledger_reap(stream->ledger, PL_NEVER);
    deliver(stream, end_ns);
    pl_source_peek(source, &stream->bins.peek, end_ns);
    pl_bins_close(&stream->bins, end_ns);
}

static void close_stream(struct pl_source *source)
{
    struct stream *stream = (struct stream *)source;

    pl_rings_close(&stream->rings);
    pl_hotplug_close(&stream->hotplug);
    pl_ids_clear(&stream->cpus);
    pl_bins_clear(&stream->bins);
    pl_ledger_free(stream->ledger);
    pl_map_clear(&stream->attached, free);
    pl_map_clear(&stream->own, NULL);
    pl_buf_free(&stream->samples);
    pl_close(&source->fd);
}

/* For the whole machine, or for a task with one thread. */
static size_t descriptors(const struct pl_watch_spec *spec, const struct pl_plan *plan)
{
    return pl_plan_cpu_descriptors(spec, plan, 2 + plan->events->count, 0) -
           pl_plan_cpu_descriptors(spec, plan, 0, 0);
}

const struct pl_source_ops pl_stream_source = {
    sizeof(struct stream), open_stream, begin, serve, restart, finish, close_stream, descriptors,
};
