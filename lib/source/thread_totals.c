/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The task engine where nothing has to be found: counters go on given threads, and the kernel
 * passes them on to what those start. It reads when its pace cuts it, and never lists processes.
 */
#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "source/source.h"
#include "source/tally.h"
#include "target/procfs.h"
#include "target/series.h"

#define EXITS_PERIOD (100 * PL_MS)

/* What makes one row, or one term of the total. */
struct root {
    int pid, tid; /* the tid is -1 for all threads of the process */
    uint64_t start_ticks;
    struct pl_identity *identity;
    struct pl_taps taps;
};

struct engine {
    struct pl_source source;
    struct root *roots;
    size_t count;
    size_t exited; /* so many at the start of `roots` are known to have gone */
    struct pl_series series;
    struct pl_tally tally;
    uint64_t read_ns;
};

static int explain(const char *kind, int id, int result, struct pl_error *error)
{
    if (result == -ESRCH)
        return pl_fail(error, ESRCH, "there is no %s %d; give the id of one that is running", kind,
                       id);
    if (result == -EACCES || result == -EPERM)
        pl_error_set(error, "no permission (it is another user's, or protects itself); run as that "
                            "user, as root or with CAP_PERFMON");
    pl_error_prefix(error, "cannot watch %s %d: ", kind, id);
    return result;
}

static int add_root(struct engine *engine, int pid, int tid, struct pl_error *error)
{
    const struct pl_source_config *config = &engine->source.config;
    struct pl_tap_config taps = {config->plan, config->plan->group_count, PL_REACH_TREE,
                                 .on_exec = pid == config->command_pid};
    struct pl_proc_stat stat = {0};
    struct root root = {.pid = pid, .tid = tid};
    bool complete = true;

    if (!taps.on_exec && pl_proc_stat(pid, tid < 0 ? pid : tid, &stat))
        return -ESRCH;
    int result = tid < 0 ? pl_taps_attach(&root.taps, &taps, pid, &complete, error)
                         : pl_taps_add(&root.taps, &taps, tid, error);
    struct root *slot = result ? NULL : PL_PUSH(engine->roots, engine->count);
    if (!slot) {
        pl_taps_clear(&root.taps);
        return result ? result : pl_no_memory(error);
    }
    root.start_ticks = stat.start_ticks;
    pl_series_assign(&engine->series, &root.identity, pid, tid, stat.comm);
    engine->tally.flags |= complete ? 0 : PL_PARTIAL;
    *slot = root;
    return 0;
}

static int add_process(struct engine *engine, int pid, struct pl_error *error)
{
    struct pl_ids tids = {0};
    size_t had = engine->count;
    int result = 0;

    if (engine->source.config.spec->per != PL_PER_THREAD)
        return add_root(engine, pid, -1, error);
    if (pl_proc_list(pid, &tids) == -ENOMEM)
        result = pl_no_memory(error);
    /* One thread that has just exited must not fail the rest. */
    for (size_t i = 0; (!result || result == -ESRCH) && i < tids.count; i++)
        result = add_root(engine, pid, (int)tids.items[i], error);
    pl_ids_clear(&tids);
    return result && result != -ESRCH ? result : engine->count > had ? 0 : -ESRCH;
}

static int open_engine(struct pl_source *source, struct pl_error *error)
{
    struct engine *engine = (struct engine *)source;
    const struct pl_source_config *config = &source->config;
    const struct pl_target_spec *target = &config->spec->target;

    engine->tally.events = config->plan->events->count;
    if (pl_series_init(&engine->series, config->spec, config->log))
        return pl_no_memory(error);
    if (config->command_pid)
        return add_root(engine, config->command_pid, config->command_pid, error);
    int result = pl_proc_check(error);
    for (size_t i = 0; !result && i < target->pids.count; i++) {
        int pid = (int)target->pids.items[i];

        if ((result = add_process(engine, pid, error)))
            explain("process", pid, result, error);
    }
    for (size_t i = 0; !result && i < target->tids.count; i++) {
        int tid = (int)target->tids.items[i];

        if ((result = add_root(engine, tid, tid, error)))
            explain("thread", tid, result, error);
    }
    return result;
}

static void begin(struct pl_source *source, uint64_t now)
{
    struct engine *engine = (struct engine *)source;

    for (size_t i = 0; !source->config.command_pid && i < engine->count; i++)
        engine->tally.flags |= pl_taps_enable(&engine->roots[i].taps) ? 0 : PL_LOST;
    engine->read_ns = now;
    source->due_ns = now + (source->config.command_pid ? PL_SECOND : EXITS_PERIOD);
}

/* A process that -p names lives on in threads that were born later. */
static bool has_exited(const struct engine *engine, const struct root *root)
{
    bool whole = engine->source.config.spec->target.pids.count;
    struct pl_proc_stat stat;

    if (pl_proc_stat(root->pid, whole ? root->pid : root->tid, &stat))
        return true;
    if ((!whole || root->tid < 0) && stat.start_ticks != root->start_ticks)
        return true;
    return stat.exiting && (!whole || stat.threads <= 1);
}

/* Before Linux 6.9 a thread has no descriptor to wait on. One that lives is enough to ask. */
static void serve(struct pl_source *source, uint64_t now)
{
    struct engine *engine = (struct engine *)source;

    while (!source->config.command_pid && engine->exited < engine->count &&
           has_exited(engine, &engine->roots[engine->exited]))
        engine->exited++;
    source->over = engine->exited == engine->count;
    source->due_ns = now + (source->config.command_pid ? 3600 * PL_SECOND : EXITS_PERIOD);
}

static void restart(struct pl_source *source, uint64_t now)
{
    struct engine *engine = (struct engine *)source;
    struct pl_takings takings;

    for (size_t i = 0; i < engine->count; i++) {
        pl_tally_read(&engine->tally, &engine->roots[i].taps, &takings);
        pl_tally_add(&engine->tally, engine->roots[i].identity, &takings, 0);
    }
    struct pl_batch *batch = pl_tally_take(&engine->tally);
    if (!batch)
        return;
    batch->start_ns = engine->read_ns;
    batch->end_ns = engine->read_ns = now;
    batch->flags |= PL_PRESENT;
    source->config.emit(source->config.context, batch);
}

static void finish(struct pl_source *source, uint64_t end_ns)
{
    restart(source, MAX(pl_now(), end_ns));
}

static void close_engine(struct pl_source *source)
{
    struct engine *engine = (struct engine *)source;

    for (size_t i = 0; i < engine->count; i++) {
        pl_taps_clear(&engine->roots[i].taps);
        pl_identity_drop(engine->roots[i].identity);
    }
    free(engine->roots);
    pl_tally_clear(&engine->tally);
    pl_series_clear(&engine->series);
}

const struct pl_source_ops pl_thread_totals = {
    sizeof(struct engine), open_engine, begin, serve, restart, finish, close_engine, NULL,
};
