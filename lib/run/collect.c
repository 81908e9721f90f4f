/* SPDX-License-Identifier: GPL-2.0-only */
/* Roll-ups for a daemon. They are sealed in the rules thread, because metrics may call the script.
 */
#include <stdlib.h>

#include "base/clock.h"
#include "base/thread.h"
#include "run/session.h"

#define PATIENCE (250 * PL_MS)

static void keep(void *context, const struct pmulua_value *value)
{
    struct pl_harvest *harvest = context;
    struct pmulua_value *slot = PL_PUSH(harvest->values, harvest->count);

    if (slot)
        *slot = *value;
}

void pl_collect_serve(struct pmulua_session *session, bool anyway)
{
    pthread_mutex_lock(&session->lock);
    struct pl_harvest harvest = session->harvest;
    bool serves = anyway || harvest.wanted;
    /* Values that were never fetched stay in front. */
    if (serves)
        session->harvest = (struct pl_harvest){0};
    pthread_mutex_unlock(&session->lock);
    if (!serves)
        return;
    for (size_t i = 0; i < session->watch_count; i++) {
        if (session->watches[i]->rollup)
            pl_rollup_seal(session->watches[i]->rollup, keep, &harvest);
    }
    harvest.wanted = false;
    harvest.ready = true;
    pthread_mutex_lock(&session->lock);
    session->harvest = harvest;
    pthread_cond_broadcast(&session->changed);
    pthread_mutex_unlock(&session->lock);
}

int pmulua_session_collect(struct pmulua_session *session, pmulua_value_fn *take, void *context)
{
    uint64_t deadline = pl_now() + PATIENCE;
    struct pl_harvest harvest = {0};

    pthread_mutex_lock(&session->lock);
    if (!session->harvest.ready) {
        session->harvest.wanted = true;
        pl_bell_ring(session->rules_bell);
    }
    while (session->has_rules && !session->harvest.ready && !session->done &&
           pl_cond_wait_until(&session->changed, &session->lock, deadline))
        continue;
    bool busy = session->has_rules && !session->harvest.ready && !session->done;
    if (session->harvest.ready) {
        harvest = session->harvest;
        session->harvest = (struct pl_harvest){0};
    }
    pthread_mutex_unlock(&session->lock);
    for (size_t i = 0; i < harvest.count; i++)
        take(context, &harvest.values[i]);
    free(harvest.values);
    return busy ? pl_fail(&session->error, ETIMEDOUT, "the script is busy, so its values are late")
                : 0;
}
