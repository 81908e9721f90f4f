/* SPDX-License-Identifier: GPL-2.0-only */
#include "source/riders.h"

#include "base/clock.h"
#include "target/match.h"

static bool may_share(const struct pl_watch_spec *spec)
{
    return !spec->sampled && !spec->pace.given && !spec->duration_ns && !spec->start.given &&
           !spec->stop.given && !spec->target.command.count && !pl_target_pid_count(&spec->target);
}

static bool same_ids(const struct pl_ids *a, const struct pl_ids *b)
{
    return a->count == b->count &&
           (!a->count || !memcmp(a->items, b->items, a->count * sizeof(*a->items)));
}

bool pl_riders_alike(const struct pl_watch_spec *a, const struct pl_watch_spec *b)
{
    return a->every_ns == b->every_ns && a->engine == b->engine && may_share(a) && may_share(b) &&
           same_ids(&a->target.cpus, &b->target.cpus) &&
           pl_target_is_system(&a->target) == pl_target_is_system(&b->target) &&
           pl_ledger_needs_tasks(a) == pl_ledger_needs_tasks(b) &&
           pl_ledger_needs_cgroups(a) == pl_ledger_needs_cgroups(b) &&
           pl_match_needs_proc(&a->target) == pl_match_needs_proc(&b->target);
}

/* The probes of the same events may have come out differently. */
static bool same_plans(const struct pl_plan *a, const struct pl_plan *b)
{
    bool same = a->events->count == b->events->count && a->group_count == b->group_count;

    for (size_t i = 0; same && i < a->events->count; i++)
        same =
            a->columns[i].origin == b->columns[i].origin &&
            !memcmp(&a->events->items[i].attr, &b->events->items[i].attr, /* NOLINT: no padding */
                    sizeof(struct perf_event_attr));
    for (size_t g = 0; same && g < a->group_count; g++) {
        same = a->groups[g].count == b->groups[g].count;
        for (size_t i = 0; same && i < a->groups[g].count; i++)
            same = a->groups[g].columns[i] == b->groups[g].columns[i];
    }
    return same;
}

struct pl_rider *pl_rider_companion(const struct pl_source_config *config)
{
    struct pl_source *other = config->companion;

    return other && other->ops == &pl_switch_engine && same_plans(other->config.plan, config->plan)
               ? (struct pl_rider *)other
               : NULL;
}

static void emit(void *context, struct pl_batch *batch)
{
    struct pl_rider *rider = context;

    if (pl_ledger_has_target(rider->ledger, batch))
        batch->flags |= PL_PRESENT;
    rider->source.config.emit(rider->source.config.context, batch);
}

int pl_rider_open(struct pl_rider *rider, bool blind, struct pl_error *error)
{
    const struct pl_source_config *config = &rider->source.config;
    struct pl_bins *bins = &rider->bins;

    *bins = (struct pl_bins){config->spec->every_ns, config->plan->events->count,
                             .limit_ns = PL_NEVER, .emit = emit, .context = rider};
    bins->peek.events = config->peek ? bins->events : 0;
    bins->scaler.unwanted = config->plan->group_count == 1;
    for (size_t i = 0; i < bins->events; i++)
        bins->at_end[i] = config->plan->columns[i].origin == PL_FROM_SWITCHES;
    return pl_ledger_new(config, bins, blind, &rider->ledger, error);
}

void pl_rider_clear(struct pl_rider *rider)
{
    pl_bins_clear(&rider->bins);
    pl_ledger_free(rider->ledger);
}

void pl_riders_begin(struct pl_rider *first, const struct pl_ids *cpus, uint64_t now)
{
    for (struct pl_rider *rider = first; rider; rider = rider->next) {
        rider->bins.closed_ns = now;
        pl_ledger_begin(rider->ledger, cpus, now);
    }
}

void pl_riders_credit(struct pl_rider *first, const struct pl_slice *slice)
{
    for (struct pl_rider *rider = first; rider; rider = rider->next)
        pl_ledger_credit(rider->ledger, slice);
}

void pl_riders_note(struct pl_rider *first, const struct pl_record *record)
{
    for (struct pl_rider *rider = first; rider; rider = rider->next)
        pl_ledger_note(rider->ledger, record);
}

void pl_riders_doubt(struct pl_rider *first)
{
    for (struct pl_rider *rider = first; rider; rider = rider->next)
        pl_ledger_doubt(rider->ledger);
}

void pl_riders_gap(struct pl_rider *first, uint64_t now)
{
    for (struct pl_rider *rider = first; rider; rider = rider->next)
        pl_bins_flag(&rider->bins, rider->bins.closed_ns, now, PL_LOST);
    pl_riders_doubt(first);
}

void pl_riders_tend(struct pl_rider *first, uint64_t now)
{
    for (struct pl_rider *rider = first; rider; rider = rider->next)
        pl_ledger_tend(rider->ledger, now);
}

void pl_riders_reap(struct pl_rider *first, uint64_t time)
{
    for (struct pl_rider *rider = first; rider; rider = rider->next)
        pl_ledger_reap(rider->ledger, time);
}

void pl_riders_peek(struct pl_rider *first, uint64_t now)
{
    for (struct pl_rider *rider = first; rider; rider = rider->next)
        pl_source_peek(&rider->source, &rider->bins.peek, now);
}

void pl_riders_limit(struct pl_rider *first, uint64_t end_ns)
{
    for (struct pl_rider *rider = first; rider; rider = rider->next)
        rider->bins.limit_ns = end_ns;
}

void pl_riders_close_bins(struct pl_rider *first, uint64_t time)
{
    for (struct pl_rider *rider = first; rider; rider = rider->next)
        pl_bins_close(&rider->bins, time);
}
