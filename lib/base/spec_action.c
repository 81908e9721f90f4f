/* SPDX-License-Identifier: GPL-2.0-only */
/* The keys of outputs and actions. */
#include <stdlib.h>

#include "base/buf.h"
#include "base/clock.h"
#include "base/spec.h"

struct kind {
    const char *name;
    const struct pl_key *keys;
};

static const struct pl_key file_keys[] = {
    {"", pl_set_string, offsetof(struct pl_output_spec, path)},
    {"path", pl_set_string, offsetof(struct pl_output_spec, path)},
    {"every", pl_set_duration, offsetof(struct pl_output_spec, every_ns)},
    {"append", pl_set_boolean, offsetof(struct pl_output_spec, append)},
    {0},
};

static const struct pl_key exec_keys[] = {
    {"", pl_set_arguments, offsetof(struct pl_action_spec, argv)},
    {"timeout", pl_set_duration, offsetof(struct pl_action_spec, timeout_ns)},
    {"user", pl_set_string, offsetof(struct pl_action_spec, user)},
    {0},
};

static const struct pl_key no_keys[] = {{0}};

static const struct kind output_kinds[] = {
    {"csv", file_keys}, {"jsonl", file_keys}, {"table", file_keys}, {0}};
static const struct kind action_kinds[] = {
    {"exec", exec_keys}, {"log", no_keys}, {"notify", no_keys}, {0}};

static const struct kind *find_kind(const struct kind *kinds, const struct pl_value *value)
{
    for (; value->kind && kinds->name; kinds++) {
        if (!strcmp(kinds->name, value->kind))
            return kinds;
    }
    return NULL;
}

static int apply_kind(const struct kind *kind, void *object, const struct pl_value *value,
                      struct pl_error *error)
{
    int result = pl_keys_apply(kind->keys, object, value, error);

    if (result)
        pl_error_prefix(error, "pmu.%s: ", kind->name);
    return result;
}

static int parse_output(struct pl_output_spec *output, const struct kind *kind,
                        const struct pl_value *value, struct pl_error *error)
{
    int result = apply_kind(kind, output, value, error);

    output->kind = kind->name;
    if (!result && !output->path && strcmp(kind->name, "table"))
        return pl_fail(error, EINVAL,
                       "pmu.%s needs a path, as in pmu.%s \"out.%s\"; \"-\" is stdout", kind->name,
                       kind->name, kind->name);
    return result;
}

static int add_output(void *field, const struct pl_value *value, struct pl_error *error)
{
    struct pl_output_specs *outputs = field;
    const struct kind *kind = find_kind(output_kinds, value);

    if (!kind)
        return pl_value_expected(value, "an output such as pmu.csv \"out.csv\" or pmu.table()",
                                 error);
    struct pl_output_spec *output = PL_PUSH(outputs->items, outputs->count);
    return output ? parse_output(output, kind, value, error) : pl_no_memory(error);
}

int pl_set_outputs(void *field, const struct pl_value *value, struct pl_error *error)
{
    ((struct pl_output_specs *)field)->given = true;
    return pl_value_each(field, value, add_output, error);
}

static int add_action(void *field, const struct pl_value *value, struct pl_error *error)
{
    struct pl_action_specs *actions = field;
    struct pl_action_spec *action = PL_PUSH(actions->items, actions->count);
    const struct kind *kind = find_kind(output_kinds, value);

    if (!action)
        return pl_no_memory(error);
    if (value->type == PL_FUNCTION) {
        action->kind = "function";
        action->function = value->function;
        return 0;
    }
    if (kind) {
        action->kind = "output";
        return parse_output(&action->output, kind, value, error);
    }
    kind = find_kind(action_kinds, value);
    if (!kind)
        return pl_value_expected(
            value, "a function, an output, or an action such as pmu.exec { \"./page.sh\" }", error);
    action->kind = kind->name;
    action->timeout_ns = 10 * PL_SECOND;
    int result = apply_kind(kind, action, value, error);
    if (!result && kind->keys == exec_keys && !action->argv.count)
        return pl_fail(error, EINVAL, "pmu.exec needs a program, as in pmu.exec { \"./page.sh\" }");
    return result;
}

int pl_set_actions(void *field, const struct pl_value *value, struct pl_error *error)
{
    ((struct pl_action_specs *)field)->given = true;
    return pl_value_each(field, value, add_action, error);
}

void pl_output_specs_clear(struct pl_output_specs *outputs)
{
    for (size_t i = 0; i < outputs->count; i++)
        free(outputs->items[i].path);
    free(outputs->items);
    *outputs = (struct pl_output_specs){0};
}

void pl_action_specs_clear(struct pl_action_specs *actions)
{
    for (size_t i = 0; i < actions->count; i++) {
        free(actions->items[i].output.path);
        free(actions->items[i].user);
        pl_strings_clear(&actions->items[i].argv);
    }
    free(actions->items);
    *actions = (struct pl_action_specs){0};
}
