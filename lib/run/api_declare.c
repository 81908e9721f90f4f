/* SPDX-License-Identifier: GPL-2.0-only */
/* Watches and alerts that a program declares with no script. */
#include "base/shortage.h"
#include "event/vendor.h"
#include "run/api_keys.h"
#include "run/parts.h"

/* pmu.events. A set is one group, or has none. */
static const struct {
    const char *name, *events;
} event_sets[] = {
    {"branch", "{branches,branch-misses}"},
    {"cache", "{cache-references,cache-misses}"},
    {"cpu", "{cycles,instructions}"},
    {"default", PL_DEFAULT_EVENTS},
    {"faults", "page-faults,minor-faults,major-faults"},
    {"sched", "task-clock,context-switches,cpu-migrations"},
    {"tlb", "dTLB-load-misses,iTLB-load-misses"},
};

const char *pmulua_event_set(const char *name)
{
    for (size_t i = 0; name && i < PL_COUNT(event_sets); i++) {
        if (!strcmp(event_sets[i].name, name))
            return event_sets[i].events;
    }
    return NULL;
}

const char *pmulua_event_set_name(unsigned index)
{
    return index < PL_COUNT(event_sets) ? event_sets[index].name : NULL;
}

static int check_open(struct pmulua_session *session)
{
    /* Keys hold no functions, so nothing calls these. */
    static const struct pl_script_ops no_script;

    if (session->sealed || session->script)
        return pl_fail(&session->error, EINVAL,
                       "it is too late to declare; do it before the session loads a script, is "
                       "checked or starts");
    session->script_ops = &no_script;
    pl_shortage_take(); /* of an earlier call */
    return 0;
}

int pmulua_session_define(struct pmulua_session *session, const char *name, const char *event)
{
    int result = check_open(session);

    return result ? result : pl_event_define(&session->names, name, event, &session->error);
}

int pmulua_session_load_events(struct pmulua_session *session, const char *path)
{
    if (session->sealed)
        return pl_fail(&session->error, EINVAL,
                       "it is too late to load events; do it before the watches that name them");
    return pl_vendor_load(&session->names, path, session->host == PMULUA_HOST_DAEMON,
                          &session->error);
}

int pmulua_session_add_watch_at(struct pmulua_session *session, const struct pmulua_keys *keys,
                                const char *where, struct pmulua_watch **out)
{
    struct pl_value table = {0};
    struct pl_watch *watch = NULL;
    int result = check_open(session);

    if (!result)
        result = pl_keys_convert(keys, &table, &session->error);
    if (!result)
        result = pl_declare_watch(session, &table, where, &watch);
    /* Its events may have been looked up in files that could not be read. */
    if ((result = pl_shortage_check(result, &session->error)) && watch) {
        pl_watch_free(session->watches[--session->watch_count]);
        watch = NULL;
    }
    /* A library must not print a table that nobody asked for. */
    if (watch)
        watch->spec.outputs.given = true;
    pl_value_clear(&table);
    if (out)
        *out = (struct pmulua_watch *)watch;
    return result;
}

int pmulua_session_add_watch(struct pmulua_session *session, const struct pmulua_keys *keys,
                             struct pmulua_watch **watch)
{
    struct pl_error where;

    pl_error_set(&where, "position %zu", session->watch_count + 1);
    return pmulua_session_add_watch_at(session, keys, where.text, watch);
}

int pmulua_watch_add_alert(struct pmulua_watch *handle, const struct pmulua_keys *keys)
{
    struct pl_watch *watch = (struct pl_watch *)handle;
    struct pl_value table = {0};

    /* It was not added, and its session has that message still. */
    if (!watch)
        return -EINVAL;
    int result = check_open(watch->session);
    if (!result)
        result = pl_keys_convert(keys, &table, &watch->session->error);
    if (!result)
        result = pl_declare_alert(watch, &table);
    pl_value_clear(&table);
    return result;
}

int pmulua_session_seal(struct pmulua_session *session)
{
    if (session->sealed || session->script || !session->watch_count)
        return 0;
    int result = pl_declare_end(session, "the session");
    session->loaded = !result;
    return result;
}

void pmulua_session_yield_names(struct pmulua_session *session, const struct pmulua_session *other)
{
    for (size_t i = 0; other->has_rules && i < session->watch_count; i++) {
        struct pl_watch *watch = session->watches[i];

        for (size_t j = 0; !watch->failed && j < other->watch_count; j++) {
            const struct pl_watch *first = other->watches[j];

            watch->failed = !first->failed && !strcmp(first->spec.name, watch->spec.name);
            if (watch->failed)
                pl_log(&session->log, PMULUA_ERROR,
                       "%s: the watch at %s is named \"%s\" too, and their series would merge; "
                       "rename one",
                       watch->where, first->where, watch->spec.name);
        }
    }
}
