/* SPDX-License-Identifier: GPL-2.0-only */
/* Opens counters, then files, and only when all of that has worked empties any file. */
#include <sys/param.h>
#include <sys/timerfd.h>

#include "base/clock.h"
#include "base/descriptors.h"
#include "base/shortage.h"
#include "base/thread.h"
#include "run/parts.h"
#include "run/regions.h"
#include "run/replay.h"
#include "source/riders.h"

enum {
    SPARE_DESCRIPTORS = 8 /* for an engine's own, and to read /proc */
};

int pl_watch_check_actions(struct pl_watch *watch, struct pl_error *error)
{
    int result = 0;

    for (size_t i = 0; !result && i < watch->action_count; i++)
        result = pl_action_check(watch->actions[i], &watch->session->log, error);
    return result;
}

static int prepare_actions(struct pl_watch *watch, struct pl_error *error)
{
    if (watch->session->replay && !pl_replay_acts(watch->session->replay))
        return 0;
    int result = pl_watch_check_actions(watch, error);
    for (size_t i = 0; !result && i < watch->action_count; i++)
        result = pl_respond_prepare(watch->session, watch->actions[i], error);
    return result;
}

/* The watch's source has been closed again, so what is in use is the rest of the process's. */
static void explain_shortage(const struct pl_source_config *config, struct pl_error *error)
{
    const struct pl_watch *watch = config->context;
    size_t limit = pl_descriptors_limit(), used = pl_descriptors_in_use();
    size_t needed = SPARE_DESCRIPTORS + 2 * watch->feed_count +
                    (config->ops ? config->ops->descriptors(config->spec, config->plan)
                                 : pl_source_descriptors(config->spec, config->plan));

    if (used + needed > limit)
        pl_error_set(error,
                     "it needs %zu descriptors, and the limit of %zu leaves %zu; raise it "
                     "(ulimit -n %zu, or LimitNOFILE= in a service), or count fewer events",
                     needed, limit, limit - used, used + needed);
}

static bool wants_haste(const struct pl_watch *watch)
{
    return pl_watch_is_prompt(watch) || pl_feeds_are_live(watch, false);
}

static bool same_events(const struct pl_event_list *a, const struct pl_event_list *b)
{
    bool same = a->count == b->count;

    for (size_t i = 0; same && i < a->count; i++)
        same = !memcmp(&a->items[i].attr, &b->items[i].attr, /* NOLINT: no padding */
                       sizeof(a->items[i].attr));
    return same;
}

static bool are_alike(const struct pl_watch *a, const struct pl_watch *b)
{
    return pl_riders_alike(&a->spec, &b->spec) && same_events(&a->events, &b->events) &&
           wants_haste(a) == wants_haste(b) && pl_watch_has_budget(a) == pl_watch_has_budget(b);
}

/* Before any plan is made, since its probes rewrite the events. */
static void sort_into_kinds(struct pmulua_session *session)
{
    for (size_t i = 0; i < session->watch_count; i++) {
        size_t first = 0;

        while (first < i && !are_alike(session->watches[first], session->watches[i]))
            first++;
        session->watches[i]->kind = first;
    }
}

/* The kernel samples each switch once for every set of rings, so many alike watches share one. */
static void find_company(const struct pl_watch *watch, struct pl_source_config *config)
{
    struct pl_source *companion = NULL;
    size_t count = 0;

    for (size_t i = 0; !watch->plan.readings && i < watch->session->watch_count; i++) {
        const struct pl_watch *other = watch->session->watches[i];

        if (other->kind != watch->kind)
            continue;
        count++;
        companion = other->source ? other->source : companion;
    }
    if (count > PL_MOST_APART) {
        config->company = count;
        config->companion = companion;
    }
}

static int open_counters(struct pl_watch *watch, struct pl_error *error)
{
    struct pmulua_session *session = watch->session;
    struct pl_source_config config = {
        .spec = &watch->spec,
        .plan = &watch->plan,
        .log = &session->deferred_log,
        .command_pid = watch->launch ? watch->launch->pid : 0,
        .helper_pid = pl_exec_helper_pid(session->exec),
        .announce = watch->spec.zeros || watch->rule_count || watch->rollup ||
                    pl_feeds_want_sleepers(watch),
        .prompt = wants_haste(watch),
        .emit = pl_sampler_emit,
        .peek = pl_watch_has_budget(watch) ? pl_sampler_peek : NULL,
        .deliver = pl_sampler_deliver,
        .context = watch,
    };

    /* Only now, so that commands keep the limit that we were given. */
    if (pl_descriptors_limit() < PL_USUAL_DESCRIPTORS)
        pl_descriptors_raise();
    int result = pl_plan_make(&watch->plan, &watch->spec, &watch->events, error);
    if (!result)
        result = pl_columns_apply_plan(watch, error);
    if (result)
        return result;
    pl_plan_warn(&watch->plan, watch->spec.name, &session->log);
    pl_alerts_warn(watch);
    find_company(watch, &config);
    if (watch->sampling)
        result = watch->sampling->open(watch, &config, error);
    if (!result)
        result = pl_source_open(&config, &watch->source, error);
    if (result == -EMFILE)
        explain_shortage(&config, error);
    /* The task engine may have nothing open between two of its processes. */
    if (watch->plan.method != PL_BY_TASK)
        pl_plan_drop_anchors(&watch->plan);
    pl_session_write_deferred(session);
    return result;
}

static int start_writers(struct pl_watch *watch, struct pl_error *error)
{
    int result = 0;

    for (size_t i = 0; !result && i < watch->feed_count; i++)
        result = pl_sink_start(watch->feeds[i].output.sink, error);
    return result;
}

/* In a daemon, an error stops only its own watch. */
static int for_each_watch(struct pmulua_session *session, pl_watch_step *step)
{
    bool any = false;

    for (size_t i = 0; i < session->watch_count; i++) {
        struct pl_watch *watch = session->watches[i];
        int result =
            watch->failed ? 0 : pl_shortage_check(step(watch, &session->error), &session->error);

        if (result && !session->hosted)
            pl_error_prefix(&session->error, "%s: %s: ", watch->where, watch->spec.name);
        if (result && session->host == PMULUA_HOST_COMMAND)
            return result;
        if (result) {
            pl_log(&session->log, PMULUA_ERROR, "%s", session->error.text);
            pl_source_close(watch->source);
            pl_plan_drop_anchors(&watch->plan);
            watch->source = NULL;
            watch->failed = true;
        }
        any |= !watch->failed;
    }
    return any ? 0 : pl_fail(&session->error, ENODEV, "none of its watches could start");
}

int pl_start_watches(struct pmulua_session *session, pl_watch_step *open)
{
    int result = for_each_watch(session, prepare_actions);

    if (!result)
        result = for_each_watch(session, open);
    if (!result)
        result = for_each_watch(session, pl_feeds_open);
    return result ? result : for_each_watch(session, start_writers);
}

/* Where marks cannot be taken, only the watches that wait for one fail. */
static int listen_for_marks(struct pl_watch *watch, struct pl_error *error)
{
    struct pmulua_session *session = watch->session;

    if (session->control || !(watch->spec.start.mark || watch->spec.stop.mark))
        return 0;
    return pl_control_open(session->control_path, &session->control, error);
}

static int open_everything(struct pmulua_session *session)
{
    int result = pl_cues_listen(session);

    if (result && session->host == PMULUA_HOST_DAEMON)
        result = for_each_watch(session, listen_for_marks);

    if (!result)
        result = pl_regions_prepare(session);
    /* First, so that commands get the limits that we were given, and none of our counters. */
    for (size_t i = 0; !result && i < session->launch_count; i++)
        result = pl_launch_fork(session->launches[i], pl_control_path(session->control),
                                &session->error);
    if ((result = pl_shortage_check(result, &session->error)))
        return result;
    session->sampler_bell = pl_bell_new();
    session->rules_bell = pl_bell_new();
    session->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    if (session->sampler_bell < 0 || session->rules_bell < 0 || session->timer_fd < 0 ||
        (session->hosted && (session->done_bell = pl_bell_new()) < 0))
        return pl_fail(&session->error, EMFILE, "cannot make a timer: %s; raise ulimit -n",
                       strerror(errno));
    sort_into_kinds(session);
    return pl_start_watches(session, open_counters);
}

static void begin_counting(struct pmulua_session *session)
{
    session->end_ns = session->duration_ns ? pl_now() + session->duration_ns : PL_NEVER;
    for (size_t i = 0; i < session->watch_count; i++) {
        struct pl_watch *watch = session->watches[i];
        uint64_t now = pl_now();

        if (!watch->source)
            continue;
        watch->waiting = watch->spec.start.given;
        watch->end_ns =
            watch->spec.duration_ns && !watch->waiting ? now + watch->spec.duration_ns : PL_NEVER;
        if (session->duration_ns)
            watch->end_ns = MIN(watch->end_ns, now + session->duration_ns);
        watch->source->ops->begin(watch->source, now);
    }
    for (size_t i = 0; i < session->timer_count; i++)
        session->timers[i].due_ns = pl_now() + session->timers[i].period_ns;
}

static void announce(const struct pmulua_session *session)
{
    struct pl_buf line = {0};
    size_t more = 0;

    for (size_t i = 0; i < session->watch_count; i++) {
        const struct pl_watch *watch = session->watches[i];

        if (watch->failed)
            continue;
        if (line.size > 300)
            more++;
        else
            pl_buf_printf(&line, "%s%s (%s%s, every %s%s)", line.size ? ", " : "", watch->spec.name,
                          watch->sampling ? watch->sampling->name : pl_plan_engine(&watch->plan),
                          watch->sampling ? "" : " engine",
                          pl_format_duration(watch->spec.every_ns).text,
                          watch->spec.start.given ? ", once it is started" : "");
    }
    if (more)
        pl_buf_printf(&line, " and %zu more", more);
    pl_log(&session->log, PMULUA_INFO, "watching %s", pl_buf_text(&line) ? line.data : "");
    pl_shortage_take(); /* it has cost only some words */
    pl_buf_free(&line);
}

static int run(struct pmulua_session *session)
{
    struct pl_error *error = &session->error;

    begin_counting(session);
    int result = pl_shortage_check(0, error);
    if (!result)
        result =
            pl_thread_start(&session->sampler, "pmulua-sample", pl_sampler_run, session, error);
    session->has_sampler = !result;
    if (result)
        return result;
    /* Before the script can print anything. */
    announce(session);
    result = pl_thread_start(&session->rules, "pmulua-rules", pl_rules_run, session, error);
    session->has_rules = !result;
    if (session->hosted)
        return result;
    for (size_t i = 0; !result && !session->stopping && i < session->launch_count; i++)
        result = pl_launch_release(session->launches[i], error);
    return result;
}

int pmulua_session_start(struct pmulua_session *session)
{
    if (pmulua_session_seal(session))
        return -EINVAL;
    if (!session->loaded || session->started)
        return pl_fail(&session->error, EINVAL,
                       "a session starts once, after a script has loaded or a watch was added");
    session->started = true;
    pl_shortage_take(); /* of an earlier call */
    int result = open_everything(session);
    if (!result)
        result = run(session);
    if (result) {
        session->failed = true;
        pl_session_stop(session);
    }
    pthread_mutex_lock(&session->lock);
    session->released = true;
    pthread_cond_broadcast(&session->changed);
    pthread_mutex_unlock(&session->lock);
    return result;
}
