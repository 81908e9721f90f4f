/* SPDX-License-Identifier: GPL-2.0-only */
/* Hands programs to the spawn helper, and never waits for them. */
#ifndef PL_ACTION_EXEC_H
#define PL_ACTION_EXEC_H

#include "base/notice.h"
#include "base/spec.h"

struct pl_exec;

struct pl_exec_job {
    const char *label; /* what messages call it */
    const char *user;  /* or NULL */
    const char *input;
    const char *const *argv, *const *variables; /* each ends with NULL */
    /* The jobs of one alert and identity run in order, except that each URL has its own order. */
    const struct pl_notice *notice;
    const char *url; /* if the program is curl */
    uint64_t timeout_ns;
};

/* `user` is who programs run as unless they name someone; NULL for ourselves. */
int pl_exec_start(const char *user, struct pl_exec **exec, struct pl_error *error);
/* Programs that are still running or waiting are left to the helper. */
void pl_exec_free(struct pl_exec *exec);
/* From now on the helper takes jobs only as it has room, and gives none up at the end. */
void pl_exec_be_patient(struct pl_exec *exec);
/* Whether jobs are waiting to be handed to it. */
bool pl_exec_is_behind(const struct pl_exec *exec);
int pl_exec_helper_pid(const struct pl_exec *exec);

int pl_exec_run(struct pl_exec *exec, const struct pl_exec_job *job, struct pl_error *error);
/* Readable when pl_exec_next_failures should be called; -1 once the helper has gone. */
int pl_exec_fd(const struct pl_exec *exec);
/* How many more programs have failed, with a message about the last. Call it until it gives 0. */
uint64_t pl_exec_next_failures(struct pl_exec *exec, struct pl_error *failure);
/* No more will be run. The helper goes when it has finished the rest. */
void pl_exec_close(struct pl_exec *exec);

/* 0 if the program would be found and may be run, else a negative errno. */
int pl_program_check(const char *program);

#endif
