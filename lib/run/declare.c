/* SPDX-License-Identifier: GPL-2.0-only */
/* What a script declares. Nothing is opened yet. */
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "rule/roster.h"
#include "run/parts.h"
#include "run/perf_script.h"
#include "run/replay.h"
#include "run/values.h"
#include "source/ring_budget.h"

enum {
    MOST_WATCHES = 1000,
    MOST_ALERTS = 10000,
    MOST_ALERTS_IN_ALL = 100000,
    MOST_TIMERS = 1000
};

static int check_room(struct pmulua_session *session, size_t count, size_t most, const char *what)
{
    if (count >= most)
        return pl_fail(&session->error, E2BIG, "the limit is %zu %s", most, what);
    return 0;
}

static int check_open(struct pmulua_session *session)
{
    if (session->sealed)
        return pl_fail(&session->error, EINVAL,
                       "the run has begun; declare watches and alerts at the top of the script, "
                       "not in a callback");
    return 0;
}

static bool same_command(const struct pl_strings *a, const struct pl_strings *b)
{
    for (size_t i = 0; a->count == b->count && i < a->count; i++) {
        if (strcmp(a->items[i], b->items[i]))
            return false;
    }
    return a->count == b->count;
}

/* Watches that name the same list share one launch. */
static struct pl_launch *launch_of(struct pmulua_session *session, const struct pl_strings *argv)
{
    for (size_t i = 0; i < session->launch_count; i++) {
        if (same_command(session->launches[i]->argv, argv))
            return session->launches[i];
    }
    struct pl_launch *launch = malloc(sizeof(*launch));
    struct pl_launch **slot = launch ? PL_PUSH(session->launches, session->launch_count) : NULL;
    if (!slot) {
        free(launch);
        return NULL;
    }
    *launch = (struct pl_launch){.argv = argv, .pidfd = -1, .gate = -1};
    return *slot = launch;
}

/* With pids and a command both given, the pids are counted for as long as the command runs. */
static int take_default_target(const struct pmulua_session *session, struct pl_target_spec *target)
{
    struct pl_process_spec *process = NULL;
    int result = 0;

    if (session->pids.count && !(process = PL_PUSH(target->processes, target->process_count)))
        return -ENOMEM;
    for (size_t i = 0; !result && i < session->pids.count; i++)
        result = pl_ids_add(&process->pids, session->pids.items[i]);
    for (size_t i = 0; !result && !process && i < session->command.count; i++)
        result = pl_strings_add(&target->command, session->command.items[i]);
    return result;
}

static int settle_name(struct pmulua_session *session, struct pl_watch_spec *spec)
{
    struct pl_error *error = &session->error;

    if (!spec->name && session->host == PMULUA_HOST_DAEMON)
        return pl_fail(error, EINVAL,
                       "the watch has no name, and its series are named after it; add one, as in "
                       "name = \"db\"");
    if (!spec->name && asprintf(&spec->name, "watch%zu", session->watch_count + 1) < 0) {
        spec->name = NULL;
        return pl_no_memory(error);
    }
    for (size_t i = 0; i < session->watch_count; i++) {
        if (!strcmp(session->watches[i]->spec.name, spec->name))
            return pl_fail(error, EINVAL, "the watch at %s is named \"%s\" too; rename one",
                           session->watches[i]->where, spec->name);
    }
    return 0;
}

static int settle_target(struct pmulua_session *session, struct pl_watch_spec *spec)
{
    struct pl_target_spec *target = &spec->target;
    struct pl_error *error = &session->error;

    if (target->command.count && session->host == PMULUA_HOST_DAEMON)
        return pl_fail(error, EINVAL,
                       "command: a daemon launches no commands; watch it by process or cgroup");
    if ((spec->start.signal || spec->stop.signal) && session->host == PMULUA_HOST_DAEMON)
        return pl_fail(
            error, EINVAL,
            "%s: signals belong to the daemon; use a mark, and send it with \"pmulua mark\"",
            spec->start.signal ? "start" : "stop");
    session->pids_taken |= pl_target_is_system(target);
    if (pl_target_is_system(target) && !session->hosted && take_default_target(session, target))
        return pl_no_memory(error);
    if (spec->per == PL_PER_DEFAULT)
        spec->per = target->command.count   ? PL_PER_TOTAL
                    : target->cgroups.count ? PL_PER_CGROUP
                                            : PL_PER_PROCESS;
    if (spec->engine == PL_ENGINE_TASK && !session->replay && pl_plan_needs_cpus(spec))
        return pl_fail(error, EINVAL,
                       "engine: the task engine follows processes, and %s needs the cpu engine; "
                       "leave engine out",
                       pl_plan_needs_cpus(spec));
    return 0;
}

static int fill_watch(struct pl_watch *watch)
{
    struct pmulua_session *session = watch->session;
    struct pl_error *error = &session->error;
    bool per_given = watch->spec.per != PL_PER_DEFAULT;

    watch->numbered = !watch->spec.name;
    int result = settle_name(session, &watch->spec);
    if (!result)
        result = settle_target(session, &watch->spec);
    if (!result && session->perf_script)
        result = pl_perf_script_admit(watch, error);
    else if (!result)
        result = session->replay ? pl_replay_declare(watch, per_given, error)
                                 : pl_columns_make(watch, error);
    if (!result && session->host == PMULUA_HOST_DAEMON)
        result = pl_rollup_new(&watch->schema, watch->spec.max_series, &watch->rollup, error);
    if (result)
        return result;
    struct pl_identity *total = pl_identity_special(PL_KEY_TOTAL);
    watch->totals = pl_batch_new(watch->schema.readings);
    bool ready = total && watch->totals && pl_batch_row(watch->totals, total);
    pl_identity_drop(total);
    return ready && !pl_ring_budget_join(&watch->spec) ? 0 : pl_no_memory(error);
}

int pl_declare_spec(struct pmulua_session *session, struct pl_watch_spec *spec, const char *where,
                    struct pl_watch **out)
{
    if (check_open(session) || check_room(session, session->watch_count, MOST_WATCHES, "watches")) {
        pl_watch_spec_clear(spec);
        return -EINVAL;
    }
    struct pl_watch *watch = calloc(1, sizeof(*watch)), **slot = NULL;

    if (!watch) {
        pl_watch_spec_clear(spec);
        return pl_no_memory(&session->error);
    }
    watch->session = session;
    watch->spec = *spec;
    *spec = (struct pl_watch_spec){0};
    pl_queue_init(&watch->queue);
    pl_queue_init(&watch->peeks);
    watch->where = strdup(where);
    int result = watch->where ? fill_watch(watch) : pl_no_memory(&session->error);
    if (!result && !(slot = PL_PUSH(session->watches, session->watch_count)))
        result = pl_no_memory(&session->error);
    if (result) {
        pl_watch_free(watch);
        return result;
    }
    *out = *slot = watch;
    return 0;
}

int pl_declare_watch(struct pmulua_session *session, const struct pl_value *table,
                     const char *where, struct pl_watch **out)
{
    struct pl_watch_spec spec = {0};

    int result = pl_watch_spec_parse(&spec, table, &session->error);
    if (!result)
        return pl_declare_spec(session, &spec, where, out);
    pl_watch_spec_clear(&spec);
    return result;
}

int pl_declare_alert(struct pl_watch *watch, const struct pl_value *table)
{
    struct pmulua_session *session = watch->session;
    struct pl_error *error = &session->error;

    if (check_open(session) ||
        check_room(session, watch->rule_count, MOST_ALERTS, "alerts for a watch") ||
        check_room(session, session->rule_count, MOST_ALERTS_IN_ALL, "alerts in all"))
        return -EINVAL;
    struct pl_rule *rule = calloc(1, sizeof(*rule)), **slot = NULL;
    if (!rule)
        return pl_no_memory(error);
    rule->watch = watch;
    rule->id = ++session->rule_count;
    enum pl_per per = watch->head ? pl_replay_declared_per(watch) : watch->spec.per;
    int result = pl_alert_spec_parse(&rule->spec, table, error);
    if (!result)
        result = pl_action_specs_fit(&rule->spec.action, per, error);
    if (!result)
        result = pl_action_specs_fit(&rule->spec.on_clear, per, error);
    if (!result && watch->head)
        pl_replay_fit_alert(rule);
    if (!result)
        result = pl_rule_make(rule, error);
    if (!result && !(slot = PL_PUSH(watch->rules, watch->rule_count)))
        result = pl_no_memory(error);
    if (result)
        pl_rule_free(rule);
    else
        *slot = rule;
    return result;
}

int pl_declare_timer(struct pmulua_session *session, const struct pl_value *period, int function)
{
    uint64_t period_ns = 0;

    if (pl_set_duration(&period_ns, period, &session->error))
        return -EINVAL;
    if (period_ns < PL_MS)
        return pl_value_expected(period, "a period of \"1ms\" or more", &session->error);
    struct pl_timer *timer = NULL;
    for (size_t i = 0; !timer && i < session->timer_count; i++)
        timer = session->timers[i].function ? NULL : &session->timers[i];
    if (!timer && check_room(session, session->timer_count, MOST_TIMERS, "timers"))
        return -EINVAL;
    if (!timer && !(timer = PL_PUSH(session->timers, session->timer_count)))
        return pl_no_memory(&session->error);
    *timer = (struct pl_timer){function, period_ns, pl_session_now(session).mono_ns + period_ns};
    return 0;
}

int pl_declare_exit(struct pmulua_session *session, int function)
{
    if (check_room(session, session->exit_function_count, MOST_TIMERS, "exit functions"))
        return -EINVAL;
    int *slot = PL_PUSH(session->exit_functions, session->exit_function_count);
    if (!slot)
        return pl_no_memory(&session->error);
    *slot = function;
    return 0;
}

static int list_actions(struct pl_watch *watch, const struct pl_action_specs *actions)
{
    for (size_t i = 0; i < actions->count; i++) {
        const struct pl_action_spec **slot = PL_PUSH(watch->actions, watch->action_count);

        if (!slot)
            return -ENOMEM;
        *slot = &actions->items[i];
    }
    return 0;
}

int pl_declare_end(struct pmulua_session *session, const char *path)
{
    if (session->perf_script) {
        int sealed = pl_perf_script_seal(session, path);

        session->sealed = true;
        return sealed;
    }
    session->sealed = true;
    if (!session->watch_count)
        return pl_fail(&session->error, EINVAL,
                       "%s: the script declares no watch; add one, as in "
                       "require(\"pmulua\").watch { process = \"nginx\" }",
                       path);
    if (session->pids.count && !session->pids_taken)
        pl_log(&session->log, PMULUA_WARNING,
               "%s: every watch names its own target, so the pids of -p are not watched; leave "
               "process, cgroup and command out of the watch that should take them",
               path);
    if (session->command.count) {
        struct pl_launch *launch = launch_of(session, &session->command);

        if (!launch)
            return pl_no_memory(&session->error);
        launch->ends_run = true;
        launch->hosted = session->hosted;
    }
    for (size_t i = 0; i < session->watch_count; i++) {
        struct pl_watch *watch = session->watches[i];

        if (watch->spec.target.command.count && !session->replay &&
            !(watch->launch = launch_of(session, &watch->spec.target.command)))
            return pl_no_memory(&session->error);
        if (pl_cues_bind(watch))
            return -EINVAL;
        for (size_t r = 0; r < watch->rule_count; r++) {
            if (list_actions(watch, &watch->rules[r]->spec.action) ||
                list_actions(watch, &watch->rules[r]->spec.on_clear))
                return pl_no_memory(&session->error);
        }
    }
    int result = pl_gate_check(session, path);
    if (!result)
        result = pl_feeds_make(session);
    for (size_t i = 0; !result && i < session->sink_count; i++) {
        if (pl_sink_has_path(session->sinks[i], path))
            return pl_fail(&session->error, EINVAL,
                           "%s: an output would write over the script itself; choose another path",
                           path);
    }
    return result;
}

void pl_watch_free(struct pl_watch *watch)
{
    pl_ring_budget_leave(&watch->spec);
    pl_head_free(watch->head);
    pl_source_close(watch->source);
    if (watch->sampling && watch->sampling->clear)
        watch->sampling->clear(watch);
    pl_buf_free(&watch->samples.waiting);
    pl_buf_free(&watch->samples.taken);
    pl_batch_free(watch->samples.batch);
    pl_values_free(watch->values);
    pl_plan_clear(&watch->plan);
    pl_queue_clear(&watch->queue);
    pl_queue_clear(&watch->peeks);
    pl_roster_clear(&watch->arrivals);
    pl_feeds_free(watch);
    for (size_t i = 0; i < watch->rule_count; i++)
        pl_rule_free(watch->rules[i]);
    free(watch->rules);
    free(watch->actions);
    pl_roster_clear(&watch->roster);
    pl_harvest_clear(&watch->harvest);
    pl_rollup_free(watch->rollup);
    pl_batch_free(watch->totals);
    pl_schema_clear(&watch->schema);
    pl_event_list_clear(&watch->events);
    pl_watch_spec_clear(&watch->spec);
    free(watch->where);
    free(watch);
}
