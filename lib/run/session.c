/* SPDX-License-Identifier: GPL-2.0-only */
/* A session's life, and what the host sets. */
#include "run/session.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/thread.h"
#include "run/parts.h"
#include "run/perf_script.h"
#include "run/replay.h"

enum {
    MOST_DEFERRED = 256
};

const char *pmulua_version(void)
{
    return PL_VERSION;
}

static void defer(void *context, enum pmulua_level level, const char *line)
{
    struct pmulua_session *session = context;
    char text[2048];

    snprintf(text, sizeof(text), "%d%s", (int)level, line);
    pthread_mutex_lock(&session->lock);
    if (session->deferred.count < MOST_DEFERRED && pl_strings_add(&session->deferred, text))
        session->deferred_lost = true;
    pthread_mutex_unlock(&session->lock);
    pl_bell_ring(session->rules_bell);
}

void pl_session_write_deferred(struct pmulua_session *session)
{
    pthread_mutex_lock(&session->lock);
    struct pl_strings lines = session->deferred;
    session->deferred = (struct pl_strings){0};
    pthread_mutex_unlock(&session->lock);
    for (size_t i = 0; i < lines.count; i++)
        pl_log(&session->log, (enum pmulua_level)(lines.items[i][0] - '0'), "%s",
               lines.items[i] + 1);
    pl_strings_clear(&lines);
    if (atomic_exchange(&session->deferred_lost, false))
        pl_log(&session->log, PMULUA_ERROR, "out of memory: a message is lost");
}

struct pmulua_session *pmulua_session_new(enum pmulua_host host)
{
    struct pmulua_session *session = calloc(1, sizeof(*session));

    if (!session)
        return NULL;
    session->host = host;
    session->deferred_log = (struct pl_log){defer, session};
    session->sampler_bell = session->rules_bell = session->timer_fd = session->done_bell = -1;
    pthread_mutex_init(&session->lock, NULL);
    pl_cond_init(&session->changed);
    return session;
}

void pmulua_session_free(struct pmulua_session *session)
{
    if (!session)
        return;
    pl_session_stop(session);
    if (session->has_sampler)
        pthread_join(session->sampler, NULL);
    if (session->has_rules)
        pthread_join(session->rules, NULL);
    /* First, because its finalisers may still use the watches. */
    if (session->script && !session->script_ops->close(session->script))
        return;
    for (size_t i = 0; i < session->launch_count; i++) {
        pl_launch_end(session->launches[i], &session->log);
        free(session->launches[i]);
    }
    for (size_t i = 0; i < session->watch_count; i++)
        pl_watch_free(session->watches[i]);
    for (size_t i = 0; i < session->sink_count; i++)
        pl_sink_free(session->sinks[i]);
    pl_replay_free(session->replay);
    pl_perf_script_free(session->perf_script);
    pl_exec_free(session->exec);
    pl_control_close(session->control);
    free(session->control_path);
    free(session->cues.items);
    free(session->marks.items);
    free(session->launches);
    free(session->watches);
    free(session->sinks);
    free(session->timers);
    free(session->exit_functions);
    pl_map_clear(&session->complaints, NULL);
    pl_map_clear(&session->captures, NULL);
    pl_map_clear(&session->emitted, free);
    pl_event_names_clear(&session->names);
    pl_ids_clear(&session->pids);
    pl_strings_clear(&session->command);
    pl_strings_clear(&session->deferred);
    pl_close(&session->sampler_bell);
    pl_close(&session->rules_bell);
    pl_close(&session->timer_fd);
    pl_close(&session->done_bell);
    pthread_mutex_destroy(&session->lock);
    pthread_cond_destroy(&session->changed);
    free(session);
}

const char *pmulua_session_error(const struct pmulua_session *session)
{
    return session->error.text;
}

void pmulua_session_on_log(struct pmulua_session *session, pmulua_log_fn *log, void *context)
{
    session->log = (struct pl_log){log, context};
}

void pmulua_session_on_notify(struct pmulua_session *session, pmulua_notify_fn *notify,
                              void *context)
{
    session->notify = notify;
    session->notify_context = context;
}

int pmulua_session_set(struct pmulua_session *session, const char *key, const char *value)
{
    if (!strcmp(key, "pids"))
        return pl_parse_pids(value, &session->pids, &session->error);
    if (!strcmp(key, "fail-on-alert")) {
        session->gated = !strcmp(value, "true");
        return session->gated || !strcmp(value, "false")
                   ? 0
                   : pl_fail(&session->error, EINVAL, "fail-on-alert is true or false");
    }
    if (!strcmp(key, "control")) {
        if (!*value)
            return pl_fail(&session->error, EINVAL, "the path is empty");
        free(session->control_path);
        session->control_path = strdup(value);
        return session->control_path ? 0 : pl_no_memory(&session->error);
    }
    if (strcmp(key, "duration"))
        return pl_fail(
            &session->error, EINVAL,
            "unknown setting \"%.60s\"; the settings are control, duration, fail-on-alert and pids",
            key);
    int result = pl_parse_duration(value, &session->duration_ns, &session->error);
    if (!result && !session->duration_ns)
        return pl_fail(&session->error, EINVAL, "the duration must be above 0");
    return result;
}

int pmulua_session_set_command(struct pmulua_session *session, char *const argv[])
{
    pl_strings_clear(&session->command);
    for (; *argv; argv++) {
        if (pl_strings_add(&session->command, *argv))
            return pl_no_memory(&session->error);
    }
    return 0;
}

struct pl_moment pl_session_now(const struct pmulua_session *session)
{
    if (session->perf_script)
        return pl_perf_script_now(session->perf_script);
    return session->replay ? pl_replay_now(session->replay)
                           : (struct pl_moment){pl_clock(CLOCK_REALTIME), pl_now()};
}

void pl_session_stop(struct pmulua_session *session)
{
    session->stopping = true;
    pl_bell_ring(session->sampler_bell);
}

void pmulua_session_stop(struct pmulua_session *session)
{
    session->interrupted = true;
    pl_session_stop(session);
}

int pmulua_session_wait(struct pmulua_session *session, int timeout_ms)
{
    uint64_t deadline = timeout_ms < 0 ? PL_NEVER : pl_now() + (uint64_t)timeout_ms * PL_MS;

    pthread_mutex_lock(&session->lock);
    while (session->has_rules && !session->done &&
           pl_cond_wait_until(&session->changed, &session->lock, deadline))
        continue;
    bool done = session->done || !session->has_rules;
    pthread_mutex_unlock(&session->lock);
    return done ? 0
                : pl_fail(&session->error, ETIMEDOUT,
                          "the run has not ended: an output, an action or the script is stuck");
}

int pmulua_session_status(const struct pmulua_session *session)
{
    for (size_t i = 0; i < session->launch_count; i++) {
        int status = session->launches[i]->status;
        /* Judged only now: Ctrl-C can end the command, and so the run, before the host hears it. */
        bool shared = session->interrupted && (status == 128 + SIGINT || status == 128 + SIGTERM);

        if (status && !shared)
            return status;
    }
    if (session->failed || session->script_status)
        return session->failed ? 1 : session->script_status;
    return session->gated && session->fired ? 3 : 0;
}

void pmulua_session_health(struct pmulua_session *session, struct pmulua_health *health)
{
    *health = (struct pmulua_health){session->lost_intervals, session->late_intervals,
                                     session->failed_actions, session->script_errors,
                                     session->sampler_cpu_ns + session->rules_cpu_ns};
}
