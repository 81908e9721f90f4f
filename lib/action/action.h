/* SPDX-License-Identifier: GPL-2.0-only */
/* The actions that reach outside pmulua. Adding one is a file here and a line in action.c. */
#ifndef PL_ACTION_ACTION_H
#define PL_ACTION_ACTION_H

#include "action/exec.h"

struct pl_action_kind {
    const char *name;
    bool spawns;
    int (*check)(const struct pl_action_spec *action, const struct pl_log *log,
                 struct pl_error *error);
    int (*run)(const struct pl_action_spec *action, const struct pl_notice *notice,
               struct pl_exec *exec, struct pl_error *error);
    void (*describe)(const struct pl_action_spec *action, const struct pl_notice *notice,
                     struct pl_buf *out);
};

extern const struct pl_action_kind pl_program_action, pl_webhook_action, pl_signal_action;

/* Each of these takes any action, and does nothing for the other kinds. */

/* Whether it needs the spawn helper. */
bool pl_action_spawns(const struct pl_action_spec *action);
/* Finds beforehand what would fail. What could be mended during the run is only a warning. */
int pl_action_check(const struct pl_action_spec *action, const struct pl_log *log,
                    struct pl_error *error);
/* Never waits: how a program ends comes later, from pl_exec_next_failures. */
int pl_action_run(const struct pl_action_spec *action, const struct pl_notice *notice,
                  struct pl_exec *exec, struct pl_error *error);
/* What it would do, as in "run ./page.sh now". */
void pl_action_describe(const struct pl_action_spec *action, const struct pl_notice *notice,
                        struct pl_buf *out);

#endif
