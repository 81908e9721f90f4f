/* SPDX-License-Identifier: GPL-2.0-only */
/* The intervals of a watch that has only readings from /proc. */
#include <sys/param.h>

#include "base/clock.h"
#include "source/bins.h"
#include "source/reading_source.h"

struct timer {
    struct pl_source source;
    struct pl_bins bins;
};

static int open_timer(struct pl_source *source, struct pl_error *error)
{
    const struct pl_source_config *config = &source->config;

    (void)error;
    ((struct timer *)source)->bins = (struct pl_bins){.every_ns = config->spec->every_ns,
                                                      .events = config->plan->events->count,
                                                      .limit_ns = PL_NEVER,
                                                      .emit = config->emit,
                                                      .context = config->context};
    return 0;
}

static void serve_timer(struct pl_source *source, uint64_t now)
{
    struct pl_bins *bins = &((struct timer *)source)->bins;

    pl_bins_close(bins, now);
    source->due_ns = pl_next_multiple(now, bins->every_ns);
}

static void begin_timer(struct pl_source *source, uint64_t now)
{
    ((struct timer *)source)->bins.closed_ns = now;
    serve_timer(source, now);
}

static void restart_timer(struct pl_source *source, uint64_t now)
{
    pl_bins_restart(&((struct timer *)source)->bins, now);
    serve_timer(source, now);
}

static void finish_timer(struct pl_source *source, uint64_t end_ns)
{
    struct pl_bins *bins = &((struct timer *)source)->bins;

    bins->limit_ns = MAX(end_ns, bins->closed_ns + 1);
    serve_timer(source, bins->limit_ns);
}

static void close_timer(struct pl_source *source)
{
    pl_bins_clear(&((struct timer *)source)->bins);
}

/* Files of /proc are kept open only while there are descriptors to spare. */
static size_t no_descriptors(const struct pl_watch_spec *spec, const struct pl_plan *plan)
{
    (void)spec;
    (void)plan;
    return 0;
}

const struct pl_source_ops pl_no_engine = {
    .size = sizeof(struct timer),
    .open = open_timer,
    .begin = begin_timer,
    .serve = serve_timer,
    .restart = restart_timer,
    .finish = finish_timer,
    .close = close_timer,
    .descriptors = no_descriptors,
};
