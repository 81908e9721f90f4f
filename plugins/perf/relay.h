/* SPDX-License-Identifier: GPL-2.0-only */
/* Runs the handlers in a thread of their own, while perf reads and sorts the next samples. */
#ifndef PL_PLUGINS_PERF_RELAY_H
#define PL_PLUGINS_PERF_RELAY_H

#include "run/perf_script.h"

struct pl_relayed {
    const struct pl_route *route;
    struct pl_sample sample; /* its parts follow */
};

struct pl_relay {
    struct pmulua_session *session;
    struct pl_buf filling; /* perf's thread adds pl_relayed to it */
    pthread_t thread;
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    struct pl_buf handed; /* the other thread's, until that has emptied it */
    bool busy, over;
    int result; /* of the first sample that failed, whose message is in the session */
};

int pl_relay_start(struct pl_relay *relay, struct pmulua_session *session);
/* Hands over `filling` once it is full. It fails if an earlier sample has. */
int pl_relay_offer(struct pl_relay *relay);
/* Waits until every sample has been handled. Only then may the caller touch the session. */
int pl_relay_drain(struct pl_relay *relay);
/* After a drain. */
void pl_relay_end(struct pl_relay *relay);

#endif
