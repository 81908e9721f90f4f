/* SPDX-License-Identifier: GPL-2.0-only */
/* What only the collectd plugin needs. It is neither installed nor exported, so it may change. */
#ifndef PMULUA_DAEMON_H
#define PMULUA_DAEMON_H

#include "pmulua.h"

struct pl_notice;

/* An alert, named like the series that it is about. */
struct pmulua_notification {
    const char *instance; /* WATCH_SUBJECT */
    const char *alert;
    const char *message;
    bool firing;
    bool failure; /* the severity; otherwise a warning */
    uint64_t unix_ns;
    const struct pl_notice *notice; /* for its fields */
};

/* One value of a roll-up. */
struct pmulua_value {
    const char *instance; /* WATCH_SUBJECT */
    const char *name;
    bool is_total; /* `total` holds a running total; otherwise `gauge` does, NaN if unknown */
    uint64_t total;
    double gauge;
    uint64_t unix_ns;  /* the end of its interval */
    uint64_t every_ns; /* how often it comes */
    bool is_first;     /* its series is new, or has come back */
    uint64_t total_before;
};

struct pmulua_health {
    uint64_t lost_intervals; /* with a ring overrun or another gap */
    uint64_t late_intervals; /* longer than `every` */
    uint64_t failed_actions;
    uint64_t script_errors;
    uint64_t cpu_ns; /* of the sampler and rules threads */
};

/* Notifications come from the session's threads. */
typedef void pmulua_notify_fn(void *context, const struct pmulua_notification *notification);
typedef void pmulua_value_fn(void *context, const struct pmulua_value *value);

/* Takes the alerts that name no action. Without it they are log lines. */
void pmulua_session_on_notify(struct pmulua_session *session, pmulua_notify_fn *notify,
                              void *context);

/* Keys that match in any letter case, with or without their underscores. */
struct pmulua_keys *pmulua_keys_new_block(void);
/* A table in them whose keys are the user's own names, and stay as they are. */
struct pmulua_keys *pmulua_keys_add_names(struct pmulua_keys *keys, const char *key);
/* The name of each event set, then NULL. */
const char *pmulua_event_set_name(unsigned index);
/* pmulua_session_add_watch, where `where` stands for the watch in later messages. */
int pmulua_session_add_watch_at(struct pmulua_session *session, const struct pmulua_keys *keys,
                                const char *where, struct pmulua_watch **watch);
/* Checks added watches against each other, as starting would. Nothing can be added after it. */
int pmulua_session_seal(struct pmulua_session *session);
/* Before the start: logs and leaves out each watch named like one that runs in `other`. */
void pmulua_session_yield_names(struct pmulua_session *session, const struct pmulua_session *other);

/* Before the start: how often roll-ups are sealed. Returns how often to collect them. */
uint64_t pmulua_session_set_interval(struct pmulua_session *session, uint64_t interval_ns);
/*
 * Hands over, in the caller's thread, each watch's oldest sealed values. It never waits, and gives
 * -ETIMEDOUT while the script is busy.
 */
int pmulua_session_collect(struct pmulua_session *session, pmulua_value_fn *take, void *context);
void pmulua_session_health(struct pmulua_session *session, struct pmulua_health *health);

#endif
