/* SPDX-License-Identifier: GPL-2.0-only */
#include "run/hosted.h"

#include "base/thread.h"
#include "run/parts.h"
#include "source/pace.h"

struct pl_switch {
    struct pl_watch *watch;
    size_t first, count;
    bool on;
};

void pl_hosted_begin(struct pmulua_session *session)
{
    static const struct pl_script_ops no_script;

    session->script_ops = &no_script;
    session->hosted = true;
}

void pl_hosted_switch(struct pl_watch *watch, const struct pl_column *column, bool on)
{
    struct pmulua_session *session = watch->session;
    struct pl_switch request = {watch, column ? column->first : 0,
                                column ? column->parts : watch->schema.readings, on};

    pthread_mutex_lock(&session->lock);
    session->asked = &request;
    pl_bell_ring(session->sampler_bell);
    while (session->asked && !session->sampled)
        pthread_cond_wait(&session->changed, &session->lock);
    session->asked = NULL;
    pthread_mutex_unlock(&session->lock);
}

void pl_hosted_obey(struct pmulua_session *session)
{
    if (!session->hosted)
        return;
    pthread_mutex_lock(&session->lock);
    const struct pl_switch *request = session->sampled ? NULL : session->asked;
    pthread_mutex_unlock(&session->lock);
    if (request && request->watch->source)
        pl_pace_switch(request->watch->source, request->first, request->count, request->on);
    pthread_mutex_lock(&session->lock);
    if (request)
        session->asked = NULL;
    pthread_cond_broadcast(&session->changed);
    pthread_mutex_unlock(&session->lock);
    if (session->sampled)
        pl_bell_ring(session->done_bell);
}
