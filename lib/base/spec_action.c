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

static const struct pl_key no_keys[] = {{0}};

static const struct pl_kind action_kinds[] = {
    {"exec", exec_keys}, {"log", no_keys}, {"notify", no_keys}, {0}};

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
    if (!kind)
        return pl_value_expected(
            value, "a function, an output, or an action such as pmu.exec { \"./page.sh\" }", error);
    action->kind = kind->name;
    action->timeout_ns = 10 * PL_SECOND;
    int result = pl_kind_apply(kind, action, value, error);
    if (!result && kind->keys == exec_keys && !action->argv.count)
        return pl_fail(error, EINVAL, "pmu.exec needs a program, as in pmu.exec { \"./page.sh\" }");
    return result;
}

int pl_set_actions(void *field, const struct pl_value *value, struct pl_error *error)
{
    ((struct pl_action_specs *)field)->given = true;
    return pl_value_each(field, value, add_action, error);
}

void pl_action_specs_clear(struct pl_action_specs *actions)
{
    for (size_t i = 0; i < actions->count; i++) {
        pl_output_spec_clear(&actions->items[i].output);
        free(actions->items[i].user);
        pl_strings_clear(&actions->items[i].argv);
    }
    free(actions->items);
    *actions = (struct pl_action_specs){0};
}
