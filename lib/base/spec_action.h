/* SPDX-License-Identifier: GPL-2.0-only */
/* An alert's actions, as users declare them. */
#ifndef PL_BASE_SPEC_ACTION_H
#define PL_BASE_SPEC_ACTION_H

#include "base/spec_output.h"

struct pl_action_specs {
    struct pl_action_spec {
        const char *kind; /* "function", "output", or the name of an action */
        int function;
        struct pl_output_spec output;
        struct pl_strings argv;
        uint64_t timeout_ns;
        char *user;
    } * items;
    size_t count;
    bool given;
};

pl_setter pl_set_actions; /* struct pl_action_specs */
void pl_action_specs_clear(struct pl_action_specs *actions);

#endif
