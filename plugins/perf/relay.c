/* SPDX-License-Identifier: GPL-2.0-only */
#include "relay.h"

#include <signal.h>

#include "base/thread.h"

enum {
    FULL = 256 << 10
};

static int handle(struct pmulua_session *session, const struct pl_buf *samples)
{
    int result = 0;

    for (size_t at = 0; !result && at < samples->size;) {
        const struct pl_relayed *item = (const struct pl_relayed *)(samples->data + at);

        result = pl_perf_script_take(session, item->route, &item->sample);
        at += offsetof(struct pl_relayed, sample) + item->sample.size;
    }
    return result;
}

static void *serve(void *argument)
{
    struct pl_relay *relay = argument;
    sigset_t pipe;

    /* So that `| head` ends perf, as it would without a script. */
    sigemptyset(&pipe);
    sigaddset(&pipe, SIGPIPE);
    pthread_sigmask(SIG_UNBLOCK, &pipe, NULL);
    pthread_mutex_lock(&relay->lock);
    while (!relay->over) {
        if (!relay->busy) {
            pthread_cond_wait(&relay->changed, &relay->lock);
            continue;
        }
        struct pl_buf samples = relay->handed;
        pthread_mutex_unlock(&relay->lock);
        int result = handle(relay->session, &samples);
        pthread_mutex_lock(&relay->lock);
        relay->result = result;
        relay->busy = false;
        pthread_cond_broadcast(&relay->changed);
    }
    pthread_mutex_unlock(&relay->lock);
    return NULL;
}

int pl_relay_start(struct pl_relay *relay, struct pmulua_session *session)
{
    relay->session = session;
    pthread_mutex_init(&relay->lock, NULL);
    pthread_cond_init(&relay->changed, NULL);
    return pl_thread_start(&relay->thread, "pmulua-rules", serve, relay, &session->error);
}

static int hand_over(struct pl_relay *relay)
{
    pthread_mutex_lock(&relay->lock);
    while (relay->busy)
        pthread_cond_wait(&relay->changed, &relay->lock);
    int result = relay->result;
    if (!result && relay->filling.failed)
        result = pl_no_memory(&relay->session->error);
    if (!result && relay->filling.size) {
        struct pl_buf spare = relay->handed;

        relay->handed = relay->filling;
        relay->filling = spare;
        pl_buf_clear(&relay->filling);
        relay->busy = true;
        pthread_cond_broadcast(&relay->changed);
    }
    pthread_mutex_unlock(&relay->lock);
    return result;
}

int pl_relay_offer(struct pl_relay *relay)
{
    return relay->filling.size < FULL && !relay->filling.failed ? 0 : hand_over(relay);
}

int pl_relay_drain(struct pl_relay *relay)
{
    int result = hand_over(relay);

    return result ? result : hand_over(relay);
}

void pl_relay_end(struct pl_relay *relay)
{
    pthread_mutex_lock(&relay->lock);
    relay->over = true;
    pthread_cond_broadcast(&relay->changed);
    pthread_mutex_unlock(&relay->lock);
    pthread_join(relay->thread, NULL);
    pthread_mutex_destroy(&relay->lock);
    pthread_cond_destroy(&relay->changed);
    pl_buf_free(&relay->filling);
    pl_buf_free(&relay->handed);
}
