/* SPDX-License-Identifier: GPL-2.0-only */
/* The cpu engine where no task is told from another: each CPU is read at each bin's end. */
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/thread.h"
#include "source/bins.h"
#include "source/hotplug.h"
#include "source/source.h"
#include "source/tap.h"
#include "target/cgroups.h"
#include "target/series.h"

/* A shorter read that is mostly not counted may only have been held up. */
#define TELLING (100 * PL_MS)
#define ROOT_CGROUP 1 /* its inode */

struct engine {
    struct pl_source source;
    struct cpu {
        int number;
        bool in_cgroup;
        struct pl_identity *who; /* not owned */
        struct pl_tap *tap;
        uint64_t read_ns;
    } * cpus;
    size_t count;
    int *cgroups; /* a descriptor for each counted cgroup, or -1 for the whole CPU */
    size_t cgroup_count;
    struct pl_ids online;
    struct pl_series series;
    struct pl_bins bins;
    struct pl_batch *closed;
    struct pl_hotplug hotplug;
};

/* A late read knows nothing of the bins that it spans, so they make one longer row. */
static void gather(void *context, struct pl_batch *batch)
{
    struct engine *engine = context;

    batch->flags |= PL_PRESENT;
    if (!engine->closed) {
        engine->closed = batch;
        return;
    }
    /* The read that ends the run closes a whole bin and a short one, and is not late for that. */
    if ((batch->flags & PL_SHORT) && engine->closed->first_slot == engine->closed->last_slot) {
        engine->source.config.emit(engine->source.config.context, engine->closed);
        engine->closed = batch;
        return;
    }
    pl_batch_fold(engine->closed, batch, SIZE_MAX);
    engine->closed->flags |= PL_LATE;
    pl_batch_free(batch);
}

static int add_tap(struct engine *engine, int number, int cgroup, struct pl_identity *who,
                   struct pl_error *error)
{
    const struct pl_plan *plan = engine->source.config.plan;
    struct pl_tap_config config = {plan, plan->group_count, PL_REACH_THREAD, false};
    struct cpu *cpu = PL_PUSH(engine->cpus, engine->count);

    if (!cpu)
        return pl_no_memory(error);
    *cpu = (struct cpu){number, cgroup >= 0, .who = who};
    int result = pl_tap_open(&config, cgroup, number, &cpu->tap, error);
    engine->count -= result != 0;
    if (result == -ENOENT && cgroup >= 0)
        pl_error_set(error,
                     "cannot count the cgroup %.500s: the perf_event controller does not reach it; "
                     "write \"+pids\" to the root's cgroup.subtree_control",
                     who->name);
    return result;
}

static int add_cpu(struct engine *engine, int number, struct pl_error *error)
{
    struct pl_series *series = &engine->series;
    int result = 0;

    if (!engine->cgroup_count)
        return add_tap(engine, number, -1,
                       series->spec->per == PL_PER_CPU ? pl_series_cpu(series, number)
                                                       : series->special[PL_KEY_TOTAL],
                       error);
    for (size_t i = 0; !result && i < engine->cgroup_count; i++)
        result = add_tap(engine, number, engine->cgroups[i], pl_series_cgroup_on(series, i, number),
                         error);
    return result;
}

static int open_cgroups(struct engine *engine, struct pl_error *error)
{
    const struct pl_strings *names = &engine->source.config.spec->target.counted_cgroups;

    for (size_t i = 0; i < names->count; i++) {
        int *fd = PL_PUSH(engine->cgroups, engine->cgroup_count);
        struct stat info;

        if (!fd)
            return pl_no_memory(error);
        *fd = names->items[i][0] ? pl_cgroup_open(names->items[i], error) : -1;
        if (*fd < 0 && names->items[i][0])
            return *fd;
        /* Some kernels keep no time for the root, which is the whole CPU anyway. */
        if (*fd >= 0 && !fstat(*fd, &info) && info.st_ino == ROOT_CGROUP)
            pl_close(fd);
    }
    return 0;
}

static int open_engine(struct pl_source *source, struct pl_error *error)
{
    struct engine *engine = (struct engine *)source;
    const struct pl_source_config *config = &source->config;

    engine->bins = (struct pl_bins){config->spec->every_ns, config->plan->events->count,
                                    .limit_ns = PL_NEVER, .emit = gather, .context = engine};
    engine->bins.peek.events = config->peek ? engine->bins.events : 0;
    pl_hotplug_open(&engine->hotplug);
    if (pl_series_init(&engine->series, config->spec, config->log))
        return pl_no_memory(error);
    int result = open_cgroups(engine, error);
    if (!result)
        result = pl_plan_cpus(config->spec, &engine->online, error);
    for (size_t i = 0; !result && i < engine->online.count; i++)
        result = add_cpu(engine, (int)engine->online.items[i], error);
    return result;
}

static void schedule(struct engine *engine, uint64_t now)
{
    struct pl_source *source = &engine->source;

    source->due_ns = pl_next_multiple(now, engine->bins.every_ns);
    if (source->config.peek)
        source->due_ns = MIN(source->due_ns, pl_next_multiple(now, PL_PEEK_PERIOD));
}

static void begin(struct pl_source *source, uint64_t now)
{
    struct engine *engine = (struct engine *)source;

    engine->bins.closed_ns = now;
    for (size_t i = 0; i < engine->count; i++) {
        pl_tap_enable(engine->cpus[i].tap); /* a failure shows at the first read */
        engine->cpus[i].read_ns = now;
    }
    schedule(engine, now);
}

/* False if the CPU has been offline, which kills its counters for good. */
static bool read_cpu(struct engine *engine, struct cpu *cpu)
{
    const struct pl_source_config *config = &engine->source.config;
    struct pl_bins *bins = &engine->bins;
    struct pl_reading readings[PL_MAX_EVENTS];
    uint64_t ran = 0;

    memset(readings, 0, bins->events * sizeof(*readings));
    if (pl_tap_read(cpu->tap, readings, &ran) || (!ran && !cpu->in_cgroup))
        return false;
    uint64_t now = MAX(MIN(pl_now(), bins->limit_ns), cpu->read_ns), length = now - cpu->read_ns;
    for (size_t i = 0; !cpu->in_cgroup && i < bins->events; i++) {
        if (config->plan->columns[i].origin == PL_FROM_CLOCK)
            readings[i] = pl_reading_of(length, length, length);
    }
    /* A socket's event is unknown, not zero, on the CPUs that do not read it. */
    for (size_t g = 1; config->spec->per == PL_PER_CPU && g < config->plan->group_count; g++) {
        const struct pl_plan_group *group = &config->plan->groups[g];
        bool unread = !group->hybrid && !pl_plan_group_on(group, cpu->number);

        for (size_t i = 0; unread && i < group->count; i++)
            readings[group->columns[i]].enabled = 1; /* which weighs nothing in a sum */
    }
    pl_bins_credit(bins, cpu->who, cpu->read_ns, now, readings, 0);
    cpu->read_ns = now;
    return ran > length / 2 || length < TELLING || cpu->in_cgroup;
}

static void add_returned_cpus(struct engine *engine)
{
    struct pl_error cause = {""};

    if (pl_plan_cpus(engine->source.config.spec, &engine->online, &cause))
        engine->online.count = 0;
    for (size_t i = 0; i < engine->count; i++)
        pl_ids_remove(&engine->online, (unsigned)engine->cpus[i].number);
    for (size_t i = 0; i < engine->online.count; i++) {
        size_t added = engine->count;
        bool failed = add_cpu(engine, (int)engine->online.items[i], &cause);

        /* With some of its cgroups it would pass for counted. */
        while (failed && engine->count > added)
            pl_tap_close(engine->cpus[--engine->count].tap);
        for (; added < engine->count; added++) {
            pl_tap_enable(engine->cpus[added].tap);
            engine->cpus[added].read_ns = pl_now();
        }
        pl_bins_flag(&engine->bins, engine->bins.closed_ns, pl_now(), PL_LOST);
    }
    pl_hotplug_note_lack(&engine->hotplug, &engine->source.config, &cause);
}

static void serve(struct pl_source *source, uint64_t now)
{
    struct engine *engine = (struct engine *)source;
    enum pl_hotplug_news news = pl_hotplug_poll(&engine->hotplug, now);
    size_t had = engine->count;

    for (size_t i = engine->count; i-- > 0;) {
        /* Counters that died late in the interval show it only when they are read again. */
        if (read_cpu(engine, &engine->cpus[i]) &&
            (news != PL_HOTPLUG_CHANGE || read_cpu(engine, &engine->cpus[i])))
            continue;
        pl_tap_close(engine->cpus[i].tap);
        engine->cpus[i] = engine->cpus[--engine->count];
        pl_bins_flag(&engine->bins, engine->bins.closed_ns, now, PL_LOST);
    }
    if (news || engine->count < had)
        add_returned_cpus(engine);
    if (engine->hotplug.lacking)
        pl_bins_flag(&engine->bins, engine->bins.closed_ns, now, PL_LOST);
    pl_source_peek(source, &engine->bins.peek, now);
    pl_bins_close(&engine->bins, now);
    if (engine->closed)
        source->config.emit(source->config.context, engine->closed);
    engine->closed = NULL;
    schedule(engine, now);
}

static void restart(struct pl_source *source, uint64_t now)
{
    struct engine *engine = (struct engine *)source;

    engine->bins.limit_ns = MAX(now, engine->bins.closed_ns + 1);
    serve(source, engine->bins.limit_ns);
    engine->bins.limit_ns = PL_NEVER;
}

static void finish(struct pl_source *source, uint64_t end_ns)
{
    struct engine *engine = (struct engine *)source;

    /* A read cannot be taken back in time, so after a pause the run ends where it is read. */
    if (pl_now() > end_ns + 2 * PL_MS)
        end_ns = pl_now();
    engine->bins.limit_ns = MAX(end_ns, engine->bins.closed_ns + 1);
    serve(source, engine->bins.limit_ns);
}

static void close_engine(struct pl_source *source)
{
    struct engine *engine = (struct engine *)source;

    for (size_t i = 0; i < engine->count; i++)
        pl_tap_close(engine->cpus[i].tap);
    for (size_t i = 0; i < engine->cgroup_count; i++)
        pl_close(&engine->cgroups[i]);
    free(engine->cgroups);
    free(engine->cpus);
    pl_ids_clear(&engine->online);
    pl_bins_clear(&engine->bins);
    pl_series_clear(&engine->series);
    pl_hotplug_close(&engine->hotplug);
}

static size_t descriptors(const struct pl_watch_spec *spec, const struct pl_plan *plan)
{
    return pl_plan_cpu_descriptors(spec, plan, 1, 0);
}

const struct pl_source_ops pl_cpu_totals = {
    sizeof(struct engine), open_engine, begin, serve, restart, finish, close_engine, descriptors,
};
