/* SPDX-License-Identifier: GPL-2.0-only */
/* What starts and stops watches: signals, marks, times and alerts, on their way to the sampler. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/suggest.h"
#include "base/thread.h"
#include "run/parts.h"

enum {
    MOST_CUES = 10000,
    MARKS_AT_ONCE = 32
};

static bool names_rule(const struct pl_trigger_spec *trigger, const struct pl_rule *rule)
{
    return trigger->alert_id == rule->id ||
           (trigger->alert && !strcmp(trigger->alert, rule->spec.name));
}

/* Whether one of `other`'s alerts starts `watch`. */
static bool starts_on(const struct pl_watch *watch, const struct pl_watch *other)
{
    for (size_t i = 0; other != watch && !other->spent && i < other->rule_count; i++) {
        if (names_rule(&watch->spec.start, other->rules[i]))
            return true;
    }
    return false;
}

/*
 * Whether a chain of alerts leads to it from a watch that needs none. `met` gets those that it
 * waits for, directly or not. Without memory it says yes.
 */
static bool search_start(const struct pl_watch *watch, struct pl_map *met)
{
    const struct pmulua_session *session = watch->session;
    const struct pl_trigger_spec *start = &watch->spec.start;

    if (!(session->started ? watch->waiting : start->given) || start->signal || start->mark ||
        start->unix_ns)
        return true;
    for (size_t w = 0; w < session->watch_count; w++) {
        struct pl_watch *other = session->watches[w];

        if (!pl_map_find_id(met, (uintptr_t)other) && starts_on(watch, other) &&
            (pl_map_add_id(met, (uintptr_t)other, other) || search_start(other, met)))
            return true;
    }
    return false;
}

enum prospect {
    MAY_START,
    NEVER_STARTS,
    AWAITS_ITSELF
};

static enum prospect prospect_of(const struct pl_watch *watch)
{
    struct pl_map met = {0};
    enum prospect prospect = search_start(watch, &met)                ? MAY_START
                             : pl_map_find_id(&met, (uintptr_t)watch) ? AWAITS_ITSELF
                                                                      : NEVER_STARTS;

    pl_map_clear(&met, NULL);
    return prospect;
}

/* A watch's own alerts see nothing until it has started. */
static int bind_alerts(struct pl_watch *watch, const struct pl_trigger_spec *trigger)
{
    struct pmulua_session *session = watch->session;
    struct pl_suggest suggest = {.word = trigger->alert ? trigger->alert : ""};
    bool starts = trigger == &watch->spec.start, found = !trigger->alert;

    for (size_t w = 0; (trigger->alert || trigger->alert_id) && w < session->watch_count; w++) {
        const struct pl_watch *other = session->watches[w];

        for (size_t i = 0; !(starts && other == watch) && i < other->rule_count; i++) {
            bool named = names_rule(trigger, other->rules[i]);

            other->rules[i]->is_cue |= named;
            found |= named;
            pl_suggest_offer(&suggest, other->rules[i]->spec.name);
        }
    }
    if (found)
        return 0;
    return pl_fail(&session->error, EINVAL, "%s: %s: no %swatch has an alert named \"%.60s\"; %s",
                   watch->where, starts ? "start" : "stop", starts ? "other " : "", trigger->alert,
                   pl_suggest_hint(&suggest, "declare it beside this watch"));
}

int pl_cues_bind(struct pl_watch *watch)
{
    const struct pl_watch_spec *spec = &watch->spec;
    int result = bind_alerts(watch, &spec->start);

    if (!result && prospect_of(watch) == AWAITS_ITSELF)
        return pl_fail(
            &watch->session->error, EINVAL,
            "%s: start: it would wait for ever, because the watch of that alert waits in "
            "turn for this one; let one of them start in another way",
            watch->where);
    return result ? result : bind_alerts(watch, &spec->stop);
}

bool pmulua_session_wants_signal(const struct pmulua_session *session, int signal)
{
    for (size_t i = 0; signal > 0 && i < session->watch_count; i++) {
        const struct pl_watch_spec *spec = &session->watches[i]->spec;

        if (spec->start.signal == signal || spec->stop.signal == signal)
            return true;
    }
    return false;
}

void pmulua_session_signal(struct pmulua_session *session, int signal)
{
    if (signal > 0 && signal < 64)
        session->signals |= UINT64_C(1) << signal;
    pl_bell_ring(session->sampler_bell);
}

static bool post(struct pmulua_session *session, struct pl_cues *cues, const struct pl_cue *cue)
{
    pthread_mutex_lock(&session->lock);
    bool full = cues->count >= MOST_CUES;
    struct pl_cue *slot = full ? NULL : PL_PUSH(cues->items, cues->count);
    if (slot)
        *slot = *cue;
    pthread_mutex_unlock(&session->lock);
    pl_bell_ring(cues == &session->cues ? session->sampler_bell : session->rules_bell);
    if (!slot && !full)
        pl_log(&session->deferred_log, PMULUA_WARNING, "out of memory: a mark or trigger is lost");
    if (full && !atomic_exchange(&session->cues_lost, true))
        pl_log(&session->deferred_log, PMULUA_WARNING,
               "%d marks are waiting, so further ones are dropped; send fewer", MOST_CUES);
    return slot != NULL;
}

static struct pl_cues collect(struct pmulua_session *session, struct pl_cues *cues)
{
    pthread_mutex_lock(&session->lock);
    struct pl_cues taken = *cues;
    *cues = (struct pl_cues){0};
    pthread_mutex_unlock(&session->lock);
    return taken;
}

int pl_cues_mark(struct pmulua_session *session, const char *name, struct pl_error *error)
{
    struct pl_moment now = pl_session_now(session);
    struct pl_cue cue = {.mark = {now.unix_ns, now.mono_ns}};
    int result = pl_mark_check(name, error);

    if (result)
        return result;
    snprintf(cue.mark.name, sizeof(cue.mark.name), "%s", name);
    if (!post(session, &session->cues, &cue))
        return pl_fail(error, ENOBUFS, "too many marks are waiting; send fewer");
    return 0;
}

int pmulua_session_mark(struct pmulua_session *session, const char *name)
{
    return pl_cues_mark(session, name, &session->error);
}

void pl_cues_alert(const struct pl_rule *rule)
{
    struct pmulua_session *session = rule->watch->session;

    post(session, &session->cues,
         &(struct pl_cue){.rule = rule, .mark.mono_ns = pl_session_now(session).mono_ns});
}

void pl_cues_spent(struct pl_watch *watch)
{
    post(watch->session, &watch->session->cues, &(struct pl_cue){.spent = watch});
}

/* Or the run would wait for ever. */
static void give_up_on_hopeless(struct pmulua_session *session)
{
    for (size_t i = 0; i < session->watch_count; i++) {
        struct pl_watch *watch = session->watches[i];

        if (!watch->waiting || watch->finished || prospect_of(watch) == MAY_START)
            continue;
        /* At the end of the run it is only the last to be over. */
        if (!session->stopping && pl_now() < session->end_ns)
            pl_log(&session->deferred_log, PMULUA_NOTICE,
                   "%s: it will never start, because the watch of its alert is over",
                   watch->spec.name);
        pl_sampler_give_up(watch);
    }
}

bool pl_cue_matches(const struct pl_trigger_spec *trigger, const struct pl_cue *cue)
{
    if (cue->signal)
        return trigger->signal == cue->signal;
    if (cue->rule)
        return names_rule(trigger, cue->rule);
    return trigger->mark && !strcmp(trigger->mark, cue->mark.name);
}

/* One cue does one thing to a watch, so that the same signal can start it and then stop it. */
static void obey(struct pmulua_session *session, const struct pl_cue *cue)
{
    if (cue->spent) {
        cue->spent->spent = true;
        give_up_on_hopeless(session);
        return;
    }
    for (size_t i = 0; i < session->watch_count; i++) {
        struct pl_watch *watch = session->watches[i];

        if (watch->source &&
            pl_cue_matches(watch->waiting ? &watch->spec.start : &watch->spec.stop, cue))
            pl_sampler_toggle(watch);
    }
    if (cue->mark.name[0])
        post(session, &session->marks, cue);
}

void pl_cues_obey(struct pmulua_session *session)
{
    uint64_t signals = atomic_exchange(&session->signals, 0);
    struct pl_cues cues = collect(session, &session->cues);

    for (int signal = 1; signal < 64; signal++) {
        if (signals >> signal & 1)
            obey(session, &(struct pl_cue){.signal = signal});
    }
    for (size_t i = 0; i < cues.count; i++)
        obey(session, &cues.items[i]);
    free(cues.items);
}

void pl_cues_receive(struct pmulua_session *session, uint64_t unix_offset_ns)
{
    struct pl_cue cue = {0};

    /* Only so many, so that a flood of them cannot keep the counters from being read. */
    for (int i = 0; i < MARKS_AT_ONCE && pl_control_receive(session->control, &cue.mark); i++) {
        if (!cue.mark.name[0])
            continue;
        cue.mark.unix_ns = cue.mark.mono_ns + unix_offset_ns;
        obey(session, &cue);
        pl_control_answer(session->control);
    }
}

int pl_cues_listen(struct pmulua_session *session)
{
    bool needed = session->control_path, useful = session->launch_count && !session->hosted;
    struct pl_error ignored;

    for (size_t w = 0; w < session->watch_count; w++) {
        const struct pl_watch *watch = session->watches[w];

        needed |= watch->spec.start.mark || watch->spec.stop.mark;
        for (size_t i = 0; i < watch->feed_count; i++)
            useful |= watch->feeds[i].output.format->mark != NULL;
    }
    if (needed)
        return pl_control_open(session->control_path, &session->control, &session->error);
    /* If this fails, whoever sends a mark is told. */
    if (useful)
        pl_control_open(NULL, &session->control, &ignored);
    return 0;
}

static void write_marks(struct pmulua_session *session, struct pl_sink *sink,
                        const struct pl_cues *marks)
{
    for (size_t w = 0; w < session->watch_count; w++) {
        for (size_t i = 0; !session->watches[w]->failed && i < session->watches[w]->feed_count;
             i++) {
            struct pl_output *output = &session->watches[w]->feeds[i].output;

            if (output->sink != sink || output->notices_only || !output->format->mark)
                continue;
            for (size_t m = 0; m < marks->count && pl_sink_admits_notice(sink); m++)
                output->format->mark(output, &marks->items[m].mark);
            pl_sink_flush(sink, true, pl_now());
            return;
        }
    }
}

void pl_cues_show(struct pmulua_session *session, const struct pl_mark *mark)
{
    for (size_t i = 0; i < session->sink_count; i++)
        write_marks(session, session->sinks[i],
                    &(struct pl_cues){&(struct pl_cue){.mark = *mark}, 1});
}

void pl_cues_write_marks(struct pmulua_session *session)
{
    /* The sampler has gone, and will forward no more. */
    struct pl_cues lists[] = {collect(session, &session->marks),
                              session->sampled ? collect(session, &session->cues)
                                               : (struct pl_cues){0}};

    for (size_t l = 0; l < PL_COUNT(lists); l++) {
        size_t count = 0;

        for (size_t i = 0; i < lists[l].count; i++) {
            if (lists[l].items[i].mark.name[0])
                lists[l].items[count++] = lists[l].items[i];
        }
        lists[l].count = count;
        for (size_t i = 0; count && i < session->sink_count; i++)
            write_marks(session, session->sinks[i], &lists[l]);
        free(lists[l].items);
    }
}
