/* SPDX-License-Identifier: GPL-2.0-only */
/* An alert's actions, as users declare them. */
#ifndef PL_BASE_SPEC_ACTION_H
#define PL_BASE_SPEC_ACTION_H

#include "base/identity.h"
#include "base/spec_output.h"

/* The URL and the headers may hold secrets: no message or argument list shows them. */
struct pl_webhook_spec {
    char *url;
    char origin[128];          /* the scheme, host and port, which messages do show */
    struct pl_strings headers; /* "Name: value" */
    unsigned retries;
};

struct pl_signal_spec {
    int number;
    unsigned pid; /* with neither this nor a pidfile, it goes to the row's process */
    char *pidfile;
    uint64_t named_boot_ns; /* when `pid` was given, on CLOCK_BOOTTIME */
};

struct pl_action_specs {
    struct pl_action_spec {
        const char *kind; /* "function", "output", or the name of an action */
        int function;
        struct pl_output_spec output;
        struct pl_strings argv;
        uint64_t timeout_ns;
        char *user;
        struct pl_webhook_spec webhook;
        struct pl_signal_spec signal;
        uint64_t before_ns, after_ns; /* of a capture, whose path is in `output` */
    } * items;
    size_t count;
    bool given;
};

pl_setter pl_set_actions; /* struct pl_action_specs */
pl_setter pl_set_signal;  /* int, from a name or a number */
bool pl_action_is_capture(const struct pl_action_spec *action);
/* Fails if an action needs something that rows of this kind do not have. */
int pl_action_specs_fit(const struct pl_action_specs *actions, enum pl_per per,
                        struct pl_error *error);
void pl_action_specs_clear(struct pl_action_specs *actions);

/* Both are keys of struct pl_action_spec. */
extern const struct pl_key pl_webhook_keys[], pl_signal_keys[];

#endif
