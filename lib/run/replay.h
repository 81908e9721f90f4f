/* SPDX-License-Identifier: GPL-2.0-only */
/* A session that takes its batches from files. It stands in for the sampler, in the host's thread.
 */
#ifndef PL_RUN_REPLAY_H
#define PL_RUN_REPLAY_H

#include "record/tape.h"
#include "run/session.h"

struct pl_replay_options {
    int (*open)(const char *path, const struct pl_log *log, struct pl_tape **tape,
                struct pl_error *error);
    bool actions; /* what reaches outside pmulua is done, and not only printed */
    void (*progress)(void *context, double done); /* from 0 to 1; may be NULL */
    void *context;
};

/* For the host. Each leaves its message in the session. The files come before the script. */
int pl_replay_open(struct pmulua_session *session, const struct pl_replay_options *options,
                   char *const paths[], size_t count);
/* Returns when the run is over. It fails only if that could not start. */
int pl_replay_run(struct pmulua_session *session);

/* The rest is where a session does otherwise, if it has a `replay`. */

void pl_replay_free(struct pl_replay *replay);
void pl_head_free(struct pl_head *head);
/* The data's clock. */
struct pl_moment pl_replay_now(const struct pl_replay *replay);
/* Settles `per` and `every` with what the files allow, and makes the columns. */
int pl_replay_declare(struct pl_watch *watch, bool per_given, struct pl_error *error);
/* Before the files had their say. */
enum pl_per pl_replay_declared_per(const struct pl_watch *watch);
/* Widens its window to whole intervals of the files. */
void pl_replay_fit_alert(struct pl_rule *rule);
/* Whether a file has counts of the event. If not, says why. */
bool pl_replay_has_event(const struct pmulua_session *session, const char *text,
                         struct pl_error *why);
/* Whether an output is to be left out, which it says once. */
bool pl_replay_skips(struct pmulua_session *session, const struct pl_output_spec *spec,
                     const char *path);
/* Tells a new recording what the old one watched. */
void pl_replay_describe(const struct pl_watch *watch, struct pl_track *track);
bool pl_replay_acts(const struct pl_replay *replay);
/* Fails if the action would signal a process that need not be the alert's. */
int pl_replay_vet(const struct pl_replay *replay, const struct pl_action_spec *action,
                  const struct pl_notice *notice, struct pl_error *error);
/* Waits until the outputs and the spawn helper can take more. */
void pl_replay_wait(struct pl_watch *watch);

#endif
