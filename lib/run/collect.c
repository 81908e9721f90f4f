/* SPDX-License-Identifier: GPL-2.0-only */
#include "run/collect.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/thread.h"
#include "run/census.h"
#include "run/parts.h"
#include "run/values.h"

#define DEFAULT_INTERVAL (10 * PL_SECOND)
/* Longer than the rules thread takes to answer, or an engine to hand a batch over. */
#define PATIENCE PL_SECOND
enum {
    FETCHES_PER_INTERVAL = 4,
    MOST_PARCELS = 8, /* of a watch; past that, its intervals fold into one */
};

/* At most one value of each series. collectd's write threads would reorder two. */
struct pl_parcel {
    struct pl_parcel *next;
    uint64_t unix_ns, interval_ns;
    struct pmulua_value *values;
    size_t count;
    struct pl_strings instances; /* copies, because a series may expire before it is fetched */
};

/* What one seal gives. `openings` may be NULL. */
struct sealing {
    struct pl_parcel *openings, *values;
};

static void pack(struct pl_parcel *parcel, const struct pmulua_value *value)
{
    struct pl_strings *instances = &parcel->instances;
    bool known =
        instances->count && !strcmp(instances->items[instances->count - 1], value->instance);

    if (!known && pl_strings_add(instances, value->instance))
        return;
    struct pmulua_value *slot = PL_PUSH(parcel->values, parcel->count);
    if (!slot)
        return;
    *slot = *value;
    slot->instance = instances->items[instances->count - 1];
    slot->unix_ns = parcel->unix_ns;
    slot->every_ns = MAX(value->every_ns, parcel->interval_ns);
}

/*
 * A store needs two points for a rate, and RRD drops even a gauge that follows a gap. Without a
 * point to set out from, all of a program that runs for less than an interval would be missed.
 */
static void keep(void *context, const struct pmulua_value *value)
{
    struct sealing *sealing = context;
    struct pmulua_value opening = *value;

    pack(sealing->values, value);
    opening.total = value->total_before;
    opening.gauge = NAN;
    if (value->is_first && sealing->openings)
        pack(sealing->openings, &opening);
}

static void free_parcel(struct pl_parcel *parcel)
{
    if (!parcel)
        return;
    pl_strings_clear(&parcel->instances);
    free(parcel->values);
    free(parcel);
}

static struct pl_parcel *new_parcel(const struct pl_harvest *harvest, uint64_t unix_ns)
{
    struct pl_parcel *parcel = malloc(sizeof(*parcel));

    if (parcel)
        *parcel =
            (struct pl_parcel){.unix_ns = unix_ns, .interval_ns = harvest->cadence.interval_ns};
    return parcel;
}

static void post(struct pl_watch *watch, struct pl_parcel *parcel)
{
    struct pl_parcel **last = &watch->harvest.parcels;

    if (!parcel || !parcel->count) {
        free_parcel(parcel);
        return;
    }
    pthread_mutex_lock(&watch->session->lock);
    while (*last)
        last = &(*last)->next;
    *last = parcel;
    pthread_mutex_unlock(&watch->session->lock);
}

static struct pl_parcel *fetch(struct pl_watch *watch)
{
    pthread_mutex_lock(&watch->session->lock);
    struct pl_parcel *parcel = watch->harvest.parcels;
    if (parcel)
        watch->harvest.parcels = parcel->next;
    pthread_mutex_unlock(&watch->session->lock);
    return parcel;
}

static bool has_room(struct pl_watch *watch)
{
    size_t count = 0;

    pthread_mutex_lock(&watch->session->lock);
    for (const struct pl_parcel *parcel = watch->harvest.parcels; parcel; parcel = parcel->next)
        count++;
    pthread_mutex_unlock(&watch->session->lock);
    return count < MOST_PARCELS;
}

/* If it cannot, the counts stay for the next seal. */
static void seal(struct pl_watch *watch, uint64_t unix_ns)
{
    struct pl_harvest *harvest = &watch->harvest;
    struct pl_parcel *parcel = unix_ns && has_room(watch) ? new_parcel(harvest, unix_ns) : NULL;

    if (!parcel)
        return;
    if (++harvest->seals % PL_EXPIRY_SEALS == 0)
        pl_census_expire(watch->rollup, &watch->spec);
    /* No openings at first: their time may be one that the daemon's last run has written. */
    struct pl_parcel *openings =
        harvest->sealed_unix_ns ? new_parcel(harvest, harvest->sealed_unix_ns) : NULL;
    pl_rollup_seal(watch->rollup, keep, &(struct sealing){openings, parcel});
    pl_values_seal(watch, keep, &(struct sealing){openings, parcel});
    post(watch, openings);
    post(watch, parcel);
    harvest->sealed_unix_ns = unix_ns;
    harvest->added_ns = 0;
}

void pl_collect_take(struct pl_watch *watch, const struct pl_batch *batch)
{
    struct pl_harvest *harvest = &watch->harvest;
    uint64_t interval_ns = watch->session->interval_ns;

    harvest->cadence.interval_ns = interval_ns ? interval_ns : DEFAULT_INTERVAL;
    harvest->cadence.every_ns = watch->spec.every_ns;
    harvest->added_ns = pl_now();
    pl_rollup_add(watch->rollup, batch);
    seal(watch, pl_cadence_follow(&harvest->cadence, batch));
}

static bool has_ceased(struct pl_watch *watch, uint64_t now)
{
    const struct pl_cadence *cadence = &watch->harvest.cadence;

    if (now < watch->harvest.added_ns + MIN(cadence->every_ns, cadence->interval_ns) + PATIENCE)
        return false;
    pthread_mutex_lock(&watch->queue.lock);
    bool empty = !watch->queue.first;
    pthread_mutex_unlock(&watch->queue.lock);
    return empty && !watch->samples.batch;
}

void pl_collect_serve(struct pmulua_session *session, bool anyway)
{
    if (!atomic_exchange(&session->asked_ns, 0) && !anyway)
        return;
    uint64_t now = pl_now();
    for (size_t i = 0; i < session->watch_count; i++) {
        struct pl_watch *watch = session->watches[i];

        if (watch->harvest.added_ns && (anyway || has_ceased(watch, now)))
            seal(watch, pl_cadence_close(&watch->harvest.cadence, anyway ? PL_NEVER : now));
    }
}

void pl_harvest_clear(struct pl_harvest *harvest)
{
    for (struct pl_parcel *parcel; (parcel = harvest->parcels);) {
        harvest->parcels = parcel->next;
        free_parcel(parcel);
    }
}

uint64_t pmulua_session_set_interval(struct pmulua_session *session, uint64_t interval_ns)
{
    /* To a millisecond, because collectd's binary fractions would drift off the rows' grid. */
    session->interval_ns = MAX((interval_ns + PL_MS / 2) / PL_MS, 1) * PL_MS;
    return MIN(session->interval_ns / FETCHES_PER_INTERVAL, PL_SECOND);
}

int pmulua_session_collect(struct pmulua_session *session, pmulua_value_fn *take, void *context)
{
    uint64_t now = pl_now(), asked_ns = 0;

    for (size_t w = 0; w < session->watch_count; w++) {
        struct pl_parcel *parcel = fetch(session->watches[w]);

        for (size_t i = 0; parcel && i < parcel->count; i++)
            take(context, &parcel->values[i]);
        free_parcel(parcel);
    }
    pthread_mutex_lock(&session->lock);
    bool running = session->has_rules && !session->done;
    pthread_mutex_unlock(&session->lock);
    if (running && atomic_compare_exchange_strong(&session->asked_ns, &asked_ns, now))
        pl_bell_ring(session->rules_bell);
    return asked_ns && now > asked_ns + PATIENCE ? -ETIMEDOUT : 0;
}
