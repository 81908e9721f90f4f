/* SPDX-License-Identifier: GPL-2.0-only */
/* A command that is forked early, and held until its counters are open. */
#ifndef PL_RUN_LAUNCH_H
#define PL_RUN_LAUNCH_H

#include <sys/types.h>

#include "base/value.h"

struct pl_launch {
    const struct pl_strings *argv;
    pid_t pid;
    int pidfd; /* readable once it has exited */
    int gate;
    const struct pl_strings *variables; /* NULL, or NAME=VALUE in place of ours */
    int kept_fd;                        /* above 0, it stays open in the command */
    bool ends_run;  /* it followed --, so watches with no end of their own end with it */
    bool hosted;    /* it is never signalled once it runs, and gets our environment as it is */
    bool cut_short; /* after `end`: it was still running */
    int status;     /* after `end`: its exit status, or 128 and its signal */
};

/* `control` is the path that it may send marks to, or NULL. */
int pl_launch_fork(struct pl_launch *launch, const char *control, struct pl_error *error);
/* Lets it call exec, and waits to hear that this worked. */
int pl_launch_release(struct pl_launch *launch, struct pl_error *error);
/*
 * Reaps it; until then /proc can still name it. One that is still running is sent SIGTERM, and its
 * status does not count.
 */
void pl_launch_end(struct pl_launch *launch, const struct pl_log *log);

#endif
