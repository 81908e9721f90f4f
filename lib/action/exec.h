/* SPDX-License-Identifier: GPL-2.0-only */
/* pmu.exec: hands programs to the spawn helper, and never waits for them. */
#ifndef PL_ACTION_EXEC_H
#define PL_ACTION_EXEC_H

#include "base/notice.h"
#include "base/spec.h"

struct pl_exec;

/* `user` is who programs run as unless they name someone; NULL for ourselves. */
int pl_exec_start(const char *user, struct pl_exec **exec, struct pl_error *error);
/* Programs that are still running or waiting are left to the helper. */
void pl_exec_free(struct pl_exec *exec);
int pl_exec_helper_pid(const struct pl_exec *exec);
/* Finds beforehand what would fail: its user is an error, and its program a warning. */
int pl_exec_check(const struct pl_action_spec *action, const struct pl_log *log,
                  struct pl_error *error);

/* The programs of one alert and identity run in order. */
int pl_exec_run(struct pl_exec *exec, const struct pl_action_spec *action,
                const struct pl_notice *notice, struct pl_error *error);
/* Readable when a failure is waiting; -1 once the helper has gone. */
int pl_exec_fd(const struct pl_exec *exec);
/* Takes the next failure, if there is one. */
bool pl_exec_next_failure(struct pl_exec *exec, struct pl_error *failure);
/* No more will be run. The helper goes when it has finished the rest. */
void pl_exec_close(struct pl_exec *exec);

/* 0 if the program would be found and may be run, else a negative errno. */
int pl_program_check(const char *program);

#endif
