/* SPDX-License-Identifier: GPL-2.0-only */
#include "run/perf_script_trace.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "target/match.h"
#include "trace/fields_filter.h"

struct keys {
    struct pl_watch_spec spec;
    struct pl_choice choice;
};

static void clear_choice(struct pl_choice *choice)
{
    pl_strings_clear(&choice->globs);
    free(choice->filter);
}

static void clear(struct pl_watch *watch)
{
    clear_choice(watch->sampling_state);
    free(watch->sampling_state);
}

static const struct pl_sampling_ops chosen = {.name = "trace", .clear = clear};

/* This machine need not know the names, so they are only taken apart. */
static int add_globs(void *field, const struct pl_value *value, struct pl_error *error)
{
    if (value->type != PL_STRING)
        return pl_value_expected(value, "a tracepoint, such as \"sched:sched_switch\"", error);
    char *text = strdup(value->string), *rest = text;
    int result = text ? 0 : pl_no_memory(error);

    for (char *glob; !result && (glob = strtok_r(rest, ", ", &rest));) {
        const char *colon = strchr(glob, ':');

        if (!colon || strchr(colon + 1, ':') || strpbrk(glob, "/{}"))
            result =
                pl_fail(error, EINVAL,
                        "perf script cannot look for \"%.60s\"; write it as system:event", glob);
        else if (pl_strings_add(field, glob))
            result = pl_no_memory(error);
    }
    free(text);
    return result;
}

static int set_globs(void *field, const struct pl_value *value, struct pl_error *error)
{
    return pl_value_each(field, value, add_globs, error);
}

/* The file stands for the command. */
static int ignore(void *field, const struct pl_value *value, struct pl_error *error)
{
    (void)field, (void)value, (void)error;
    return 0;
}

static int refuse(void *field, const struct pl_value *value, struct pl_error *error)
{
    (void)field, (void)value;
    return pl_fail(
        error, EINVAL,
        "perf script gives a trace only its events; leave the key out, or run the script "
        "with pmulua");
}

#define AT(field) offsetof(struct keys, choice.field)
static const struct pl_key own_keys[] = {
    {"event", set_globs, AT(globs)},
    {"filter", pl_set_string, AT(filter)},
    {"on_event", pl_set_function, AT(on_event)},
    {"command", ignore, 0},
    {"cgroup", refuse, 0},
    {"duration", refuse, 0},
    {"start", refuse, 0},
    {"stop", refuse, 0},
    {"output", refuse, 0},
    {"on_row", refuse, 0},
    {"on_interval", refuse, 0},
    {0},
};
static const char *const shared_keys[] = {"name",  "process",    "cpus", "per",
                                          "every", "max_series", NULL};

static int check_keys(const struct keys *keys, struct pl_error *error)
{
    const struct pl_target_spec *target = &keys->spec.target;

    if (!keys->choice.globs.count)
        return pl_fail(error, EINVAL,
                       "the trace has no event; add one, as in event = \"sched:sched_switch\"");
    for (size_t i = 0; i < target->process_count; i++) {
        const struct pl_process_spec *process = &target->processes[i];

        if (process->cmdlines.count || process->uids.count || process->pidfiles.count ||
            process->children)
            return pl_fail(error, EINVAL,
                           "process: perf script knows only names and pids; leave cmdline, user, "
                           "pidfile and children out, and choose with perf record");
    }
    return 0;
}

/* Takes what is in the keys. */
static int declare(struct pmulua_session *session, struct keys *keys, const char *where,
                   struct pl_watch **watch)
{
    struct pl_choice *choice = malloc(sizeof(*choice));

    keys->spec.sampled = true;
    pl_perf_script_expect(session->perf_script, true);
    int result = choice ? pl_declare_spec(session, &keys->spec, where, watch)
                        : pl_no_memory(&session->error);
    pl_perf_script_expect(session->perf_script, false);
    if (result) {
        pl_watch_spec_clear(&keys->spec);
        clear_choice(&keys->choice);
        free(choice);
        return result;
    }
    *choice = keys->choice;
    (*watch)->sampling = &chosen;
    (*watch)->sampling_state = choice;
    return 0;
}

int pl_perf_script_declare(struct pmulua_session *session, const struct pl_value *table,
                           const char *where, struct pl_watch **watch)
{
    struct keys keys = {0};
    int result = pl_watch_spec_parse_as(&keys, own_keys, shared_keys, table, &session->error);

    if (!result)
        result = check_keys(&keys, &session->error);
    if (!result)
        return declare(session, &keys, where, watch);
    pl_watch_spec_clear(&keys.spec);
    clear_choice(&keys.choice);
    return result;
}

int pl_perf_script_seal(struct pmulua_session *session, const char *path)
{
    static const struct pl_value no_keys = {.type = PL_TABLE};
    const struct pl_script_ops *ops = session->script_ops;
    struct keys keys = {0};
    struct pl_strings handlers = {0};
    struct pl_watch *watch;

    if (session->watch_count)
        return 0;
    int result = ops->handlers(session->script, &handlers, &session->error);
    bool any = handlers.count || ops->global(session->script, "trace_unhandled");
    pl_strings_clear(&handlers);
    if (!result && !any)
        return pl_fail(&session->error, EINVAL,
                       "%s: the script handles no event; add pmu.trace, trace_unhandled, or a "
                       "function such as sched__sched_switch",
                       path);
    if (!result)
        result = pl_watch_spec_parse(&keys.spec, &no_keys, &session->error);
    return result ? result : declare(session, &keys, path, &watch);
}

bool pl_choice_has_event(const struct pl_watch *watch, const struct pl_tracepoint *tracepoint)
{
    const struct pl_strings *globs = &((const struct pl_choice *)watch->sampling_state)->globs;

    for (size_t i = 0; i < globs->count; i++) {
        if (!fnmatch(globs->items[i], tracepoint->name, 0))
            return true;
    }
    return !globs->count;
}

bool pl_choice_has_sample(const struct pl_watch *watch, const struct pl_tracepoint *tracepoint,
                          const struct pl_sample *sample)
{
    const struct pl_target_spec *target = &watch->spec.target;
    const struct pl_choice *choice = watch->sampling_state;
    bool matches = !target->process_count;

    if (target->cpus.count && !pl_ids_has(&target->cpus, (unsigned)sample->cpu))
        return false;
    for (size_t i = 0; !matches && i < target->process_count; i++) {
        char *name = (char *)pl_sample_part(sample, sample->process_at);
        struct pl_facts facts = {sample->pid, name, strlen(name) == PL_COMM_BYTES,
                                 .at_start = true};

        matches = sample->pid && pl_match(&target->processes[i], NULL, &facts);
    }
    return matches && (!choice->filter || pl_filter_test(choice->filter, tracepoint, sample,
                                                         &watch->session->error) > 0);
}
