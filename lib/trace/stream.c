/* SPDX-License-Identifier: GPL-2.0-only */
#include "trace/stream.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/thread.h"
#include "source/hotplug.h"
#include "target/processes.h"
#include "trace/intake.h"

/* A record has its time before it is in its ring, so the newest wait for the other CPUs'. */
#define SETTLING (10 * PL_MS)
#define PROMPT_PERIOD (10 * PL_MS)
#define USUAL_PERIOD (100 * PL_MS)

struct stream {
    struct pl_source source;
    struct pl_rings rings;
    struct pl_intake intake;
    struct pl_hotplug hotplug;
    struct pl_bins bins;
    struct pl_map attached; /* by pid, the same again; also those that were refused */
    bool seeks, warned;
    bool misses_cpu, told_of_missing, told_of_gap;
};

static void emit(void *context, struct pl_batch *batch)
{
    struct stream *stream = context;

    if (pl_ledger_has_target(stream->intake.ledger, batch))
        batch->flags |= PL_PRESENT;
    if (stream->misses_cpu)
        batch->flags |= PL_PARTIAL;
    stream->source.config.emit(stream->source.config.context, batch);
}

/* Without privilege, each process that matches needs events of its own. */
static int seek(struct stream *stream, struct pl_error *error)
{
    const struct pl_processes *table = pl_ledger_processes(stream->intake.ledger);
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

    pl_hotplug_open(&stream->hotplug);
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
    stream->intake = (struct pl_intake){.rings = &stream->rings, .bins = &stream->bins};
    int result = pl_intake_open(&stream->intake, error);
    if (!result)
        result = pl_rings_open(&stream->rings, error);
    if (!result && of_command)
        result = pl_rings_attach(&stream->rings, config->command_pid, true, error);
    if (!result) {
        /* Before /proc is read, so that no birth slips between the two. */
        pl_rings_start(&stream->rings);
        result =
            pl_ledger_new(config, &stream->bins, stream->seeks || stream->rings.leaves_cpus_out,
                          &stream->intake.ledger, error);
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
    struct pl_ids cpus = {0};
    struct pl_error ignored;

    stream->intake.from_ns = stream->bins.closed_ns = now;
    pl_plan_cpus(source->config.spec, &cpus, &ignored);
    pl_ledger_begin(stream->intake.ledger, &cpus, now);
    pl_ids_clear(&cpus);
    schedule(stream, now);
}

/* No bin may close before this, since it may have to be flagged. */
static void follow_hotplug(struct stream *stream, uint64_t now, uint64_t settled)
{
    const struct pl_source_config *config = &stream->source.config;
    enum pl_hotplug_news news = pl_hotplug_poll(&stream->hotplug, now);

    if (!news)
        return;
    struct pl_cpu_review review = pl_rings_review(&stream->rings, news == PL_HOTPLUG_CHANGE);
    /* One look may have caught a CPU on its way in or out. */
    bool stays_missing = review.missing >= 0 && stream->misses_cpu;
    if (stays_missing && !stream->told_of_missing)
        pl_log(config->log, PMULUA_WARNING,
               "%s: CPU %d has come online and cannot be sampled, so rows are flagged "
               "\"partial\"; start again to include it",
               config->spec->name, review.missing);
    stream->told_of_missing |= stays_missing;
    stream->misses_cpu = review.missing >= 0;
    if (review.changed < 0)
        return;
    if (!stream->told_of_gap)
        pl_log(config->log, PMULUA_WARNING,
               "%s: CPU %d went offline or came online; the rows around each such change may lack "
               "some of its events, and are flagged \"lost\"",
               config->spec->name, review.changed);
    stream->told_of_gap = true;
    pl_bins_flag(&stream->bins, stream->bins.closed_ns, pl_now(), PL_LOST);
    pl_ledger_doubt(stream->intake.ledger);
    if (config->stream->maps) /* which may be among what is missing */
        pl_intake_lose(&stream->intake, review.changed, settled, 0);
}

static void serve(struct pl_source *source, uint64_t now)
{
    struct stream *stream = (struct stream *)source;
    uint64_t settled = MAX(pl_minus(now, SETTLING), stream->bins.closed_ns);
    struct epoll_event woken[64];

    while (epoll_wait(source->fd, woken, PL_COUNT(woken), 0) == PL_COUNT(woken))
        continue;
    pl_intake_drain(&stream->intake, settled);
    follow_hotplug(stream, now, settled);
    if (now >= source->due_ns) {
        pl_ledger_tend(stream->intake.ledger, settled);
        pl_ledger_reap(stream->intake.ledger, pl_minus(settled, SETTLING));
        seek_and_warn(stream);
        schedule(stream, now);
    }
    pl_intake_deliver(&stream->intake, settled);
    pl_source_peek(source, &stream->bins.peek, settled);
    pl_bins_close(&stream->bins, settled);
    source->over = pl_ledger_over(stream->intake.ledger);
}

static void restart(struct pl_source *source, uint64_t now)
{
    struct stream *stream = (struct stream *)source;

    stream->intake.from_ns = now;
    pl_intake_drain(&stream->intake, now);
    pl_intake_deliver(&stream->intake, now);
    pl_bins_restart(&stream->bins, now);
}

static void finish(struct pl_source *source, uint64_t end_ns)
{
    struct stream *stream = (struct stream *)source;

    stream->bins.limit_ns = end_ns = MAX(end_ns, stream->bins.closed_ns + 1);
    follow_hotplug(stream, pl_now(), stream->bins.closed_ns + 1);
    pl_intake_drain(&stream->intake, PL_NEVER);
    pl_ledger_reap(stream->intake.ledger, PL_NEVER);
    pl_intake_deliver(&stream->intake, end_ns);
    pl_source_peek(source, &stream->bins.peek, end_ns);
    pl_bins_close(&stream->bins, end_ns);
}

static void close_stream(struct pl_source *source)
{
    struct stream *stream = (struct stream *)source;

    pl_rings_close(&stream->rings);
    pl_hotplug_close(&stream->hotplug);
    pl_bins_clear(&stream->bins);
    pl_intake_close(&stream->intake);
    pl_map_clear(&stream->attached, free);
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
