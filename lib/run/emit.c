/* SPDX-License-Identifier: GPL-2.0-only */
/* pmu.emit: an alert that the script has decided on by itself. */
#include <math.h>
#include <stdlib.h>

#include "base/suggest.h"
#include "run/parts.h"

enum {
    MOST_NAMES = 10000,
    LONGEST_TEXT = 4096
};

/* The texts belong to the table of keys. */
struct emitted {
    const char *alert, *watch, *name, *cgroup, *metric, *message;
    int pid, tid, cpu;
    bool cleared, failure;
    double value, limit;
    struct pl_action_specs action;
};

static int set_text(void *field, const struct pl_value *value, struct pl_error *error)
{
    if (value->type != PL_STRING || !value->string[0] || strlen(value->string) > LONGEST_TEXT)
        return pl_value_expected(value, "text of 1 to 4096 bytes", error);
    *(const char **)field = value->string;
    return 0;
}

static int set_id(void *field, const struct pl_value *value, struct pl_error *error)
{
    unsigned id = 0;
    int result = pl_value_whole(value, 0, INT32_MAX, &id, error);

    *(int *)field = (int)id;
    return result;
}

static int set_number(void *field, const struct pl_value *value, struct pl_error *error)
{
    if (value->type != PL_NUMBER)
        return pl_value_expected(value, "a number", error);
    *(double *)field = value->number;
    return 0;
}

static int set_state(void *field, const struct pl_value *value, struct pl_error *error)
{
    static const char *const names[] = {"firing", "cleared", NULL};
    int index = 0, result = pl_value_choose(value, names, &index, error);

    *(bool *)field = index == 1;
    return result;
}

#define AT(field) offsetof(struct emitted, field)
static const struct pl_key emit_keys[] = {
    {"alert", set_text, AT(alert)},
    {"watch", set_text, AT(watch)},
    {"state", set_state, AT(cleared)},
    {"severity", pl_set_severity, AT(failure)},
    {"pid", set_id, AT(pid)},
    {"tid", set_id, AT(tid)},
    {"name", set_text, AT(name)},
    {"cgroup", set_text, AT(cgroup)},
    {"cpu", set_id, AT(cpu)},
    {"metric", set_text, AT(metric)},
    {"value", set_number, AT(value)},
    {"limit", set_number, AT(limit)},
    {"message", set_text, AT(message)},
    {"action", pl_set_actions, AT(action)},
    {0},
};

/* With no name, the first that runs. */
static int find_watch(struct pmulua_session *session, const char *name, struct pl_watch **watch,
                      struct pl_error *error)
{
    struct pl_suggest suggest = {.word = name ? name : ""};

    for (size_t i = 0; i < session->watch_count; i++) {
        *watch = session->watches[i];
        if ((*watch)->failed)
            continue;
        if (!name || !strcmp((*watch)->spec.name, name))
            return 0;
        pl_suggest_offer(&suggest, (*watch)->spec.name);
    }
    return pl_fail(error, EINVAL, "watch: none that runs is named \"%.60s\"; %s", suggest.word,
                   pl_suggest_hint(&suggest, "leave the key out for the callback's own"));
}

/* Actions are kept in order by the address of their alert's name, so each name has only one. */
static int intern(struct pmulua_session *session, const char **name, struct pl_error *error)
{
    char *kept = pl_map_find_text(&session->emitted, *name);

    if (!kept && pl_map_count(&session->emitted) >= MOST_NAMES)
        return pl_fail(error, E2BIG, "the limit is %d names of alerts; put what varies in message",
                       MOST_NAMES);
    if (!kept && (!(kept = strdup(*name)) || pl_map_add_text(&session->emitted, *name, kept))) {
        free(kept);
        return pl_no_memory(error);
    }
    *name = kept;
    return 0;
}

static int check(struct emitted *keys, struct pl_error *error)
{
    if (!keys->alert) {
        keys->alert = keys->name;
        keys->name = NULL;
    }
    if (!keys->alert)
        return pl_fail(error, EINVAL, "the alert has no name; add one, as in alert = \"slow\"");
    for (size_t i = 0; i < keys->action.count; i++) {
        if (pl_action_is_capture(&keys->action.items[i]))
            return pl_fail(error, EINVAL,
                           "action: a capture must be known at the start; give it to watch:alert");
        if (keys->action.items[i].output.kind)
            return pl_fail(error, EINVAL,
                           "action: files are opened at the start; make pmu.jsonl or pmu.socket an "
                           "output of the watch, which gets this alert");
    }
    return 0;
}

/* The kind of row that has the identity's keys, or PL_PER_DEFAULT if none is given. */
static enum pl_per per_of(const struct emitted *keys)
{
    return keys->tid >= 0   ? PL_PER_THREAD
           : keys->pid >= 0 ? PL_PER_PROCESS
           : keys->name     ? PL_PER_NAME
           : keys->cgroup   ? PL_PER_CGROUP
           : keys->cpu >= 0 ? PL_PER_CPU
                            : PL_PER_DEFAULT;
}

static int announce(struct pl_watch *watch, const struct emitted *keys,
                    const struct pl_occasion *occasion, struct pl_error *error)
{
    struct pl_schema schema = watch->schema;
    const struct pl_identity *who = occasion->who;
    struct pl_identity *own = NULL;
    struct pl_moment at = occasion->mono_ns
                              ? (struct pl_moment){occasion->unix_ns, occasion->mono_ns}
                              : pl_session_now(watch->session);
    bool same = who && keys->pid > 0 && keys->pid == who->pid && keys->tid < 0 && !keys->name;

    if (!same && per_of(keys) != PL_PER_DEFAULT) {
        schema.per = per_of(keys);
        const char *name = schema.per == PL_PER_CGROUP ? keys->cgroup : keys->name;
        who = own = pl_identity_new(UINT64_MAX - (uint32_t)(keys->tid < 0 ? keys->pid : keys->tid),
                                    keys->pid, keys->tid, schema.per == PL_PER_CPU ? keys->cpu : -1,
                                    name ? name : "");
    } else if (who && occasion->schema) {
        schema.per = occasion->schema->per;
    } else {
        who = own = pl_identity_special(PL_KEY_TOTAL);
    }
    int result = who ? pl_action_specs_fit(&keys->action, schema.per, error) : pl_no_memory(error);
    struct pl_notice notice = {.schema = &schema,
                               .who = who,
                               .alert = keys->alert,
                               .metric = keys->metric,
                               .message = keys->message,
                               .firing = !keys->cleared,
                               .failure = keys->failure,
                               .above = (keys->value > keys->limit) != keys->cleared,
                               .unix_ns = at.unix_ns,
                               .mono_ns = at.mono_ns,
                               .value = keys->value,
                               .limit = keys->limit};
    if (!result) {
        watch->session->fired |= notice.firing;
        pl_respond_with(watch, keys->action.given ? &keys->action : NULL, &notice);
    }
    pl_identity_drop(own);
    return result;
}

int pl_emit(struct pmulua_session *session, const struct pl_value *table,
            const struct pl_occasion *occasion, struct pl_error *error)
{
    struct emitted keys = {.pid = -1, .tid = -1, .cpu = -1, .value = NAN, .limit = NAN};
    struct pl_watch *watch = NULL;

    if (!session->started)
        return pl_fail(error, EINVAL, "the run has not begun; call it from a callback");
    keys.watch = occasion->schema ? occasion->schema->watch : NULL;
    int result = pl_keys_apply(emit_keys, &keys, table, error);
    if (!result)
        result = check(&keys, error);
    if (!result)
        result = find_watch(session, keys.watch, &watch, error);
    if (!result)
        result = intern(session, &keys.alert, error);
    if (!result)
        result = announce(watch, &keys, occasion, error);
    pl_action_specs_clear(&keys.action);
    return result;
}
