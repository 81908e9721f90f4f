/* SPDX-License-Identifier: GPL-2.0-only */
#include "action/action.h"

static const struct pl_action_kind *const kinds[] = {
    &pl_program_action,
    &pl_webhook_action,
    &pl_signal_action,
};

static const struct pl_action_kind *kind_of(const struct pl_action_spec *action)
{
    for (size_t i = 0; i < PL_COUNT(kinds); i++) {
        if (!strcmp(kinds[i]->name, action->kind))
            return kinds[i];
    }
    return NULL;
}

bool pl_action_spawns(const struct pl_action_spec *action)
{
    const struct pl_action_kind *kind = kind_of(action);

    return kind && kind->spawns;
}

int pl_action_check(const struct pl_action_spec *action, const struct pl_log *log,
                    struct pl_error *error)
{
    const struct pl_action_kind *kind = kind_of(action);

    return kind ? kind->check(action, log, error) : 0;
}

int pl_action_run(const struct pl_action_spec *action, const struct pl_notice *notice,
                  struct pl_exec *exec, struct pl_error *error)
{
    const struct pl_action_kind *kind = kind_of(action);

    return kind ? kind->run(action, notice, exec, error) : 0;
}

void pl_action_describe(const struct pl_action_spec *action, const struct pl_notice *notice,
                        struct pl_buf *out)
{
    const struct pl_action_kind *kind = kind_of(action);

    if (kind)
        kind->describe(action, notice, out);
}
