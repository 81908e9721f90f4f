/* SPDX-License-Identifier: GPL-2.0-only */
/* A watch's alerts of every kind, and the verdict of --fail-on-alert. */
#include <signal.h>
#include <stdlib.h>

#include "run/parts.h"
#include "run/trace.h"

int pl_rule_make(struct pl_rule *rule, struct pl_error *error)
{
    const struct pl_alert_spec *spec = &rule->spec;
    const struct pl_schema *schema = &rule->watch->schema;
    int result = pl_alert_find_column(spec, schema, &rule->column, error);

    if (result)
        return result;
    if (spec->budget.given)
        return pl_budget_new(spec, schema, &rule->budget, error);
    if (spec->absent_ns)
        return pl_absence_new(spec, schema, &rule->absence, error);
    return pl_alert_new(spec, schema, &rule->alert, error);
}

static void drop_state(struct pl_rule *rule)
{
    pl_alert_free(rule->alert);
    pl_budget_free(rule->budget);
    pl_absence_free(rule->absence);
}

void pl_rule_free(struct pl_rule *rule)
{
    drop_state(rule);
    pl_alert_spec_clear(&rule->spec);
    free(rule);
}

bool pl_watch_has_budget(const struct pl_watch *watch)
{
    for (size_t i = 0; i < watch->rule_count; i++) {
        if (watch->rules[i]->budget)
            return true;
    }
    return false;
}

bool pl_rule_is_starved(const struct pl_rule *rule)
{
    size_t turns = pl_plan_most_turns(&rule->watch->plan);

    return rule->alert && turns > 1 && rule->spec.min_coverage * (double)turns >= 1;
}

void pl_alerts_warn(const struct pl_watch *watch)
{
    for (size_t i = 0; i < watch->rule_count; i++) {
        if (pl_rule_is_starved(watch->rules[i]))
            pl_log(&watch->session->log, PMULUA_WARNING,
                   "%s: %zu groups of events take turns, so the rows will seldom reach the "
                   "min_coverage of the alert \"%.100s\"; lower it, or count fewer at once",
                   watch->spec.name, pl_plan_most_turns(&watch->plan), watch->rules[i]->spec.name);
    }
}

static void tell(void *context, const struct pl_notice *notice)
{
    struct pl_rule *rule = context;

    rule->watch->notices++;
    rule->fired |= notice->firing;
    rule->watch->session->fired |= notice->firing;
    if (notice->firing && rule->is_cue)
        pl_cues_alert(rule);
    pl_respond(rule, notice);
}

void pl_alerts_take(struct pl_watch *watch, const struct pl_batch *batch)
{
    watch->had_target |= (batch->flags & PL_PRESENT) != 0;
    watch->was_barred |= (batch->flags & PL_BARRED) != 0;
    for (size_t i = 0; i < watch->rule_count; i++) {
        struct pl_rule *rule = watch->rules[i];

        if (rule->alert)
            pl_alert_feed(rule->alert, batch, tell, rule);
        else if (rule->absence)
            pl_absence_feed(rule->absence, batch, tell, rule);
    }
}

void pl_alerts_peek(struct pl_watch *watch, const struct pl_batch *batch, bool unpeeked)
{
    uint64_t before = watch->notices;
    bool stored = true; /* a recording must not get the same counts in two ways */

    for (size_t i = 0; i < watch->rule_count; i++) {
        struct pl_rule *rule = watch->rules[i];

        stored &= unpeeked || !rule->unpeeked;
        if (rule->budget && rule->unpeeked == unpeeked)
            pl_budget_feed(rule->budget, batch, tell, rule);
    }
    if (stored)
        pl_feeds_peek(watch, batch, watch->notices != before);
}

void pl_alerts_finish(struct pl_watch *watch)
{
    for (size_t i = 0; i < watch->rule_count; i++) {
        if (watch->rules[i]->budget)
            pl_budget_finish(watch->rules[i]->budget, tell, watch->rules[i]);
    }
}

/* Why its silence proves nothing, or NULL. */
static const char *doubt_of(const struct pl_rule *rule)
{
    const struct pl_watch *watch = rule->watch;

    if (!watch->stats.intervals)
        return "its watch never started";
    if (watch->was_barred && !rule->fired && !rule->absence)
        return "a process that matches could not be counted";
    if (rule->alert && !rule->fired && pl_alert_strayed(rule->alert))
        return "the unattributed counts passed its limit, and may be one process's";
    if ((rule->absence && (rule->fired || watch->had_target)) ||
        (rule->alert && watch->had_target && pl_alert_evaluated(rule->alert)))
        return NULL;
    if (!watch->had_target)
        return "nothing matched the target of its watch";
    if (rule->alert)
        return "its value was always missing, or the run was shorter than its window";
    /* The cpu engine misses no start of a process. */
    return pl_budget_doubt(rule->budget,
                           PL_LOST | (watch->plan.method == PL_BY_TASK ? PL_PARTIAL : 0));
}

int pl_rule_renew(struct pl_rule *rule, struct pl_error *error)
{
    struct pl_rule fresh = *rule, old = *rule;

    fresh.alert = NULL;
    fresh.budget = NULL;
    fresh.absence = NULL;
    fresh.doubt = rule->doubt ? rule->doubt : doubt_of(rule);
    *rule = fresh;
    int result = pl_rule_make(rule, error);
    if (result)
        *rule = old;
    else
        drop_state(&old);
    return result;
}

/* Ctrl-C reaches the command too, and may have ended it first. */
static bool interrupted_a_command(const struct pmulua_session *session)
{
    for (size_t i = 0; session->interrupted && i < session->launch_count; i++) {
        const struct pl_launch *launch = session->launches[i];

        if (launch->cut_short || launch->status == 128 + SIGINT || launch->status == 128 + SIGTERM)
            return true;
    }
    return false;
}

void pl_gate_close(struct pmulua_session *session)
{
    if (!session->gated)
        return;
    for (size_t w = 0; w < session->watch_count; w++) {
        const struct pl_watch *watch = session->watches[w];

        for (size_t i = 0; i < watch->rule_count; i++) {
            const struct pl_rule *rule = watch->rules[i];
            const char *doubt = rule->doubt ? rule->doubt : doubt_of(rule);

            /* What fired in one run of a replay is decided, whatever the others left open. */
            if (!doubt || (rule->fired && session->replay))
                continue;
            pl_log(&session->log, PMULUA_ERROR,
                   "%s: the alert \"%s\" could not be decided, so the gate fails: %s",
                   watch->spec.name, watch->rules[i]->spec.name, doubt);
            session->failed = true;
        }
    }
    if (!session->fired && interrupted_a_command(session)) {
        pl_log(&session->log, PMULUA_ERROR, "the command was interrupted, so the gate fails");
        session->failed = true;
    }
    if (session->script_errors) {
        pl_log(&session->log, PMULUA_ERROR, "a call of the script failed, so the gate fails");
        session->failed = true;
    }
}

int pl_gate_check(struct pmulua_session *session, const char *path)
{
    bool can_fire = !session->gated || session->timer_count || session->exit_function_count;

    for (size_t i = 0; i < session->watch_count; i++)
        can_fire |= session->watches[i]->rule_count || session->watches[i]->spec.on_row ||
                    session->watches[i]->spec.on_interval ||
                    pl_trace_is_handled(session->watches[i]);
    return can_fire ? 0
                    : pl_fail(&session->error, EINVAL,
                              "%s: the script has no alert, so --fail-on-alert could never fail; "
                              "add one with watch:alert",
                              path);
}
