/* SPDX-License-Identifier: GPL-2.0-only */
/* Runs an alert's actions. None of them waits for anything but a script's own function. */
#include "base/clock.h"
#include "base/escape.h"
#include "run/session.h"

enum {
    MOST_COMPLAINTS = 100
};

/* Counts a failed action, and tells of each kind of failure once. */
static void complain(struct pmulua_session *session, const char *text)
{
    session->failed_actions++;
    if (pl_map_find_text(&session->complaints, text) ||
        pl_map_count(&session->complaints) >= MOST_COMPLAINTS)
        return;
    pl_map_add_text(&session->complaints, text, session);
    pl_log(&session->log, PMULUA_WARNING, "pmu.exec: %s", text);
}

void pl_respond_to_failures(struct pmulua_session *session)
{
    struct pl_error failure;

    while (pl_exec_fd(session->exec) >= 0 && pl_exec_next_failure(session->exec, &failure))
        complain(session, failure.text);
}

static void run_function(struct pl_watch *watch, const struct pl_action_spec *action,
                         const struct pl_notice *notice)
{
    watch->session->script_ops->notice(watch->session->script, action->function, notice);
}

static void run_exec(struct pl_watch *watch, const struct pl_action_spec *action,
                     const struct pl_notice *notice)
{
    struct pl_error error;

    if (pl_exec_run(watch->session->exec, action, notice, &error))
        complain(watch->session, error.text);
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

static const struct {
    const char *kind;
    void (*run)(struct pl_watch *watch, const struct pl_action_spec *action,
                const struct pl_notice *notice);
} actions[] = {
    {"function", run_function}, {"exec", run_exec},     {"log", run_log},
    {"notify", run_notify},     {"output", run_output},
};

void pl_respond(void *context, const struct pl_notice *notice)
{
    const struct pl_rule *rule = context;
    struct pl_watch *watch = rule->watch;
    const struct pl_action_specs *list = notice->firing ? &rule->spec.action : &rule->spec.on_clear;

    if (watch->session->on_alert)
        watch->session->on_alert(watch->session->alert_context,
                                 (const struct pmulua_alert *)notice);
    for (size_t i = 0; i < watch->feed_count; i++) {
        const struct pl_output *output = &watch->feeds[i].output;

        if (output->format->every_notice && !output->notices_only)
            write_notice(&watch->feeds[i], watch, notice);
    }
    /* The default tells of a clearing only if it told of the firing. */
    if (!list->given && !rule->spec.action.given)
        run_notify(watch, NULL, notice);
    for (size_t i = 0; i < list->count; i++) {
        for (size_t a = 0; a < PL_COUNT(actions); a++) {
            if (!strcmp(actions[a].kind, list->items[i].kind))
                actions[a].run(watch, &list->items[i], notice);
        }
    }
}
