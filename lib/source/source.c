/* SPDX-License-Identifier: GPL-2.0-only */
#include "source/source.h"

#include <stdlib.h>

#include "base/clock.h"
#include "source/pace.h"
#include "source/reading_source.h"

static const struct pl_source_ops *const methods[] = {
    [PL_BY_TASK] = &pl_task_engine,
    [PL_BY_SWITCH] = &pl_switch_engine,
    [PL_BY_CPU] = &pl_cpu_totals,
    [PL_BY_PROC] = &pl_no_engine,
};

static const struct pl_source_ops *engine_for(const struct pl_source_config *config)
{
    const struct pl_target_spec *target = &config->spec->target;
    bool fixed = target->pids.count || target->tids.count ||
                 (config->paced && target->command.count && config->spec->per == PL_PER_TOTAL);

    return fixed && config->plan->method == PL_BY_TASK ? &pl_thread_totals
                                                       : methods[config->plan->method];
}

/* A wrapper opens the next source in with a flag of its own set. */
static const struct pl_source_ops *outermost(const struct pl_source_config *config)
{
    if (config->spec->pace.given && !config->paced)
        return &pl_pace_source;
    if (config->bare || !config->plan->readings)
        return engine_for(config);
    return !config->strided && pl_stride_is_needed(config) ? &pl_stride_source : &pl_reading_source;
}

int pl_source_open(const struct pl_source_config *config, struct pl_source **out,
                   struct pl_error *error)
{
    const struct pl_source_ops *ops = config->ops ? config->ops : outermost(config);
    struct pl_source *source = calloc(1, ops->size);

    if (!source)
        return pl_no_memory(error);
    *source = (struct pl_source){.ops = ops, .config = *config, .fd = -1, .due_ns = PL_NEVER};
    int result = ops->open(source, error);
    if (result)
        pl_source_close(source);
    else
        *out = source;
    return result;
}

void pl_source_peek(const struct pl_source *source, struct pl_peek *peek, uint64_t now)
{
    struct pl_batch *batch = pl_peek_take(peek, now);

    if (batch)
        source->config.peek(source->config.context, batch);
}

void pl_source_close(struct pl_source *source)
{
    if (source)
        source->ops->close(source);
    free(source);
}

size_t pl_source_descriptors(const struct pl_watch_spec *spec, const struct pl_plan *plan)
{
    return methods[plan->method]->descriptors(spec, plan);
}

void pl_source_warn_of_small_rings(const struct pl_source_config *config, size_t bytes)
{
    pl_log(config->log, PMULUA_WARNING,
           "%s: the limit on locked memory allows rings of only %zu KiB, which a busy CPU can "
           "overrun; raise ulimit -l, or grant CAP_IPC_LOCK",
           config->spec->name, bytes / 1024);
}
