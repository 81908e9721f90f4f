/* SPDX-License-Identifier: GPL-2.0-only */
/* Runs an alert's actions. None of them waits for anything but a script's own function. */
#include <unistd.h>

#include "base/clock.h"
#include "base/escape.h"
#include "output/capture.h"
#include "run/parts.h"
#include "run/replay.h"

enum {
    MOST_COMPLAINTS = 100
};

/* Counts failed actions, and tells of each kind of failure once. */
static void complain(struct pmulua_session *session, uint64_t count, const char *text)
{
    session->failed_actions += count;
    if (pl_map_find_text(&session->complaints, text) ||
        pl_map_count(&session->complaints) >= MOST_COMPLAINTS)
        return;
    pl_map_add_text(&session->complaints, text, session);
    pl_log(&session->log, PMULUA_WARNING, "%s", text);
}

void pl_respond_to_failures(struct pmulua_session *session)
{
    struct pl_error failure;

    for (uint64_t count; (count = pl_exec_next_failures(session->exec, &failure));)
        complain(session, count, failure.text);
}

int pl_respond_prepare(struct pmulua_session *session, const struct pl_action_spec *action,
                       struct pl_error *error)
{
    bool guarded = session->host == PMULUA_HOST_DAEMON && geteuid() == 0;

    if (session->exec || !pl_action_spawns(action))
        return 0;
    int result = pl_exec_start(guarded ? "nobody" : NULL, &session->exec, error);
    if (!result && session->replay)
        pl_exec_be_patient(session->exec);
    return result;
}

static void run_function(struct pl_watch *watch, const struct pl_action_spec *action,
                         const struct pl_notice *notice)
{
    watch->session->script_ops->notice(watch->session->script, action->function, notice);
}

static void run_log(struct pl_watch *watch, const struct pl_action_spec *action,
                    const struct pl_notice *notice)
{
    struct pl_buf sentence = {0};

    (void)action;
    pl_notice_sentence(&sentence, notice);
    pl_log(&watch->session->log, PMULUA_NOTICE, "%s",
           pl_buf_text(&sentence) ? sentence.data : notice->alert);
    pl_buf_free(&sentence);
}

static void run_notify(struct pl_watch *watch, const struct pl_action_spec *action,
                       const struct pl_notice *notice)
{
    struct pmulua_session *session = watch->session;
    struct pl_buf sentence = {0}, message = {0}, instance = {0}, alert = {0};

    pl_notice_sentence(&sentence, notice);
    pl_escape_terminal(&message, pl_buf_text(&sentence) ? sentence.data : notice->alert);
    pl_series_instance(&instance, notice->schema, notice->who);
    pl_escape_series(&alert, notice->alert);
    if (session->notify && pl_buf_text(&message) && pl_buf_text(&instance) && pl_buf_text(&alert))
        session->notify(session->notify_context,
                        &(struct pmulua_notification){instance.data, alert.data, message.data,
                                                      notice->firing, notice->failure,
                                                      notice->unix_ns, notice});
    else
        run_log(watch, action, notice);
    pl_buf_free(&sentence);
    pl_buf_free(&message);
    pl_buf_free(&instance);
    pl_buf_free(&alert);
}

/* Each file gets a notice once, however many of the watch's outputs lead there. */
static void write_notice(struct pl_feed *feed, const struct pl_watch *watch,
                         const struct pl_notice *notice)
{
    for (const struct pl_feed *other = watch->feeds; other < watch->feeds + watch->feed_count;
         other++) {
        if (other->output.sink == feed->output.sink && other->output.format->every_notice &&
            !other->output.notices_only && (other < feed || feed->output.notices_only))
            return;
    }
    if (pl_sink_admits_notice(feed->output.sink))
        feed->output.format->notice(&feed->output, notice);
    pl_sink_flush(feed->output.sink, true, pl_now());
}

static void run_output(struct pl_watch *watch, const struct pl_action_spec *action,
                       const struct pl_notice *notice)
{
    for (size_t i = 0; i < watch->feed_count; i++) {
        if (watch->feeds[i].spec == &action->output)
            write_notice(&watch->feeds[i], watch, notice);
    }
}

static void run_capture(struct pl_watch *watch, const struct pl_action_spec *action,
                        const struct pl_notice *notice)
{
    struct pl_sink *sink = pl_map_find_id(&watch->session->captures, (uintptr_t)action);

    if (sink)
        pl_capture_save(sink, pl_minus(notice->mono_ns, action->before_ns), notice->mono_ns,
                        notice->mono_ns + action->after_ns);
    else
        complain(watch->session, 0,
                 "a replay makes no captures; use pmulua report with --from and --to");
}

/* The kinds that lead back into the session. Those that act outside it are in lib/action. */
static const struct {
    const char *kind;
    void (*run)(struct pl_watch *watch, const struct pl_action_spec *action,
                const struct pl_notice *notice);
} inward[] = {
    {"capture", run_capture}, {"function", run_function}, {"log", run_log},
    {"notify", run_notify},   {"output", run_output},
};

static void rehearse(struct pl_watch *watch, const struct pl_action_spec *action,
                     const struct pl_notice *notice)
{
    struct pl_buf line = {0};

    pl_notice_sentence(&line, notice);
    pl_buf_str(&line, "; with --actions, would ");
    pl_action_describe(action, notice, &line);
    pl_log(&watch->session->log, PMULUA_NOTICE, "%s",
           pl_buf_text(&line) ? line.data : notice->alert);
    pl_buf_free(&line);
}

static void run_action(struct pl_watch *watch, const struct pl_action_spec *action,
                       const struct pl_notice *notice)
{
    const struct pl_replay *replay = watch->session->replay;
    struct pl_error error;

    for (size_t i = 0; i < PL_COUNT(inward); i++) {
        if (!strcmp(inward[i].kind, action->kind)) {
            inward[i].run(watch, action, notice);
            return;
        }
    }
    if (replay && !pl_replay_acts(replay)) {
        rehearse(watch, action, notice);
        return;
    }
    /* A callback's action was not known at the start. */
    if ((replay && pl_replay_vet(replay, action, notice, &error)) ||
        pl_respond_prepare(watch->session, action, &error) ||
        pl_action_run(action, notice, watch->session->exec, &error))
        complain(watch->session, 1, error.text);
}

void pl_respond_with(struct pl_watch *watch, const struct pl_action_specs *actions,
                     const struct pl_notice *notice)
{
    if (watch->head)
        pl_replay_wait(watch);
    if (watch->session->on_alert)
        watch->session->on_alert(watch->session->alert_context,
                                 (const struct pmulua_alert *)notice);
    for (size_t i = 0; i < watch->feed_count; i++) {
        const struct pl_output *output = &watch->feeds[i].output;

        if (output->format->every_notice && !output->notices_only)
            write_notice(&watch->feeds[i], watch, notice);
    }
    if (!actions)
        run_notify(watch, NULL, notice);
    for (size_t i = 0; actions && i < actions->count; i++)
        run_action(watch, &actions->items[i], notice);
}

void pl_respond(void *context, const struct pl_notice *notice)
{
    const struct pl_rule *rule = context;
    const struct pl_action_specs *list = notice->firing ? &rule->spec.action : &rule->spec.on_clear;

    /* The default tells of a clearing only if it told of the firing. */
    pl_respond_with(rule->watch, list->given || rule->spec.action.given ? list : NULL, notice);
}
