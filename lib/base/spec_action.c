/* SPDX-License-Identifier: GPL-2.0-only */
/* The keys of actions. */
#include "base/spec_action.h"

#include <stdlib.h>

#include "base/buf.h"
#include "base/clock.h"

static const struct pl_key exec_keys[] = {
    {"", pl_set_arguments, offsetof(struct pl_action_spec, argv)},
    {"timeout", pl_set_duration, offsetof(struct pl_action_spec, timeout_ns)},
    {"user", pl_set_string, offsetof(struct pl_action_spec, user)},
    {0},
};

static int set_span(void *field, const struct pl_value *value, struct pl_error *error)
{
    int result = pl_set_duration(field, value, error);

    if (!result && *(uint64_t *)field > 3600 * PL_SECOND)
        return pl_value_expected(value, "a duration of at most \"1h\"", error);
    return result;
}

static const struct pl_key capture_keys[] = {
    {"", pl_set_string, offsetof(struct pl_action_spec, output.path)},
    {"path", pl_set_string, offsetof(struct pl_action_spec, output.path)},
    {"before", set_span, offsetof(struct pl_action_spec, before_ns)},
    {"after", set_span, offsetof(struct pl_action_spec, after_ns)},
    {"keep", pl_set_keep, offsetof(struct pl_action_spec, output.sink.keep)},
    {0},
};

static const struct pl_key no_keys[] = {{0}};

static const struct pl_kind action_kinds[] = {
    {"exec", exec_keys},
    {"webhook", pl_webhook_keys},
    {"signal", pl_signal_keys},
    {"log", no_keys},
    {"notify", no_keys},
    {"capture", capture_keys},
    {0},
};

static const char *what_is_missing(const struct pl_action_spec *action, const struct pl_key *keys)
{
    if (keys == exec_keys && !action->argv.count)
        return "a program, as in pmu.exec { \"./page.sh\" }";
    if (keys == pl_webhook_keys && !action->webhook.url)
        return "a URL, as in pmu.webhook \"https://example.org/hook\"";
    if (keys == pl_signal_keys && !action->signal.number)
        return "a signal, as in pmu.signal \"STOP\"";
    if (keys == capture_keys && !action->output.path)
        return "a path, as in pmu.capture \"burst.db\"";
    return NULL;
}

static int add_action(void *field, const struct pl_value *value, struct pl_error *error)
{
    struct pl_action_specs *actions = field;
    struct pl_action_spec *action = PL_PUSH(actions->items, actions->count);
    const struct pl_kind *kind = pl_kind_find(action_kinds, value);

    if (!action)
        return pl_no_memory(error);
    if (value->type == PL_FUNCTION) {
        action->kind = "function";
        action->function = value->function;
        return 0;
    }
    if (pl_value_is_output(value)) {
        action->kind = "output";
        return pl_output_spec_parse(&action->output, value, error);
    }
    /* The usual message would show it. */
    if (value->type == PL_STRING && strstr(value->string, "://"))
        return pl_fail(error, EINVAL, "a URL is not an action; write pmu.webhook(url)");
    if (!kind)
        return pl_value_expected(
            value, "a function, an output, or an action such as pmu.exec { \"./page.sh\" }", error);
    action->kind = kind->name;
    action->timeout_ns = (kind->keys == pl_webhook_keys ? 5 : 10) * PL_SECOND;
    action->webhook.retries = 3;
    if (kind->keys == capture_keys) {
        action->output.kind = kind->name;
        action->before_ns = 10 * PL_SECOND;
        action->after_ns = 2 * PL_SECOND;
    }
    int result = pl_kind_apply(kind, action, value, error);
    const char *missing = result ? NULL : what_is_missing(action, kind->keys);
    return missing ? pl_fail(error, EINVAL, "pmu.%s needs %s", kind->name, missing) : result;
}

int pl_set_actions(void *field, const struct pl_value *value, struct pl_error *error)
{
    ((struct pl_action_specs *)field)->given = true;
    return pl_value_each(field, value, add_action, error);
}

bool pl_action_is_capture(const struct pl_action_spec *action)
{
    return !strcmp(action->kind, "capture");
}

int pl_action_specs_fit(const struct pl_action_specs *actions, enum pl_per per,
                        struct pl_error *error)
{
    for (size_t i = 0; i < actions->count; i++) {
        const struct pl_signal_spec *signal = &actions->items[i].signal;

        if (signal->number && !signal->pid && !signal->pidfile &&
            !(pl_per_fields(per) & PL_HAS_PID))
            return pl_fail(error, EINVAL,
                           "pmu.signal: with per = \"%s\" the rows have no pid; give the watch "
                           "per = \"process\", or add to = a pid or a pidfile",
                           pl_per_names[per]);
    }
    return 0;
}

void pl_action_specs_clear(struct pl_action_specs *actions)
{
    for (size_t i = 0; i < actions->count; i++) {
        pl_output_spec_clear(&actions->items[i].output);
        free(actions->items[i].user);
        pl_strings_clear(&actions->items[i].argv);
        free(actions->items[i].webhook.url);
        pl_strings_clear(&actions->items[i].webhook.headers);
        free(actions->items[i].signal.pidfile);
    }
    free(actions->items);
    *actions = (struct pl_action_specs){0};
}
