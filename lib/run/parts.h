/* SPDX-License-Identifier: GPL-2.0-only */
/* How the parts of a session call each other. Nothing outside lib/run includes this. */
#ifndef PL_RUN_PARTS_H
#define PL_RUN_PARTS_H

#include "run/session.h"

/* session.c */
/* In a replay, on the data's clock. */
struct pl_moment pl_session_now(const struct pmulua_session *session);
void pl_session_write_deferred(struct pmulua_session *session);

/* declare.c */
void pl_watch_free(struct pl_watch *watch);

/* columns.c */
/* A schema with no columns yet. */
void pl_columns_begin(struct pl_watch *watch);
/* Adds to a list of names for a message. */
void pl_columns_quote(struct pl_buf *names, const char *name);
int pl_columns_make(struct pl_watch *watch, struct pl_error *error);
/* Tells the columns what the plan can count, and fails if an alert depends on what it cannot. */
int pl_columns_apply_plan(struct pl_watch *watch, struct pl_error *error);

/* counters.c: describes the readings to an output that takes batches, once they are planned. */
int pl_counters_describe(const struct pl_watch *watch, struct pl_output *output,
                         struct pl_error *error);

/* track.c: the same to a recording, after that. */
int pl_track_describe(const struct pl_watch *watch, struct pl_output *output,
                      struct pl_error *error);
enum pl_scope pl_scope_of(const struct pl_target_spec *target);
/* Its texts are the rule's. */
struct pl_limit pl_rule_limit(const struct pl_rule *rule);

/* feed.c */
int pl_feeds_make(struct pmulua_session *session);
int pl_feeds_open(struct pl_watch *watch, struct pl_error *error);
/* Writes the batch to the outputs, and shows it to the callbacks. */
void pl_feeds_take(struct pl_watch *watch, const struct pl_batch *batch);
/* For recordings. `spoke` if the peek made a budget fire or clear. */
void pl_feeds_peek(struct pl_watch *watch, const struct pl_batch *peek, bool spoke);
/* Writes what has been folded so far. */
void pl_feeds_release(struct pl_watch *watch);
void pl_feeds_finish(struct pl_watch *watch);
void pl_feeds_free(struct pl_watch *watch);
/* Whether a subscriber may wait for its rows or, with `now`, one does. For any thread. */
bool pl_feeds_are_live(const struct pl_watch *watch, bool now);
/* Whether an output must hear of identities that have not run. */
bool pl_feeds_want_sleepers(const struct pl_watch *watch);

/* samples.c. False if some found no room: a loss then takes their place. */
bool pl_samples_push(struct pl_watch *watch, const struct pl_buf *samples, uint64_t unix_offset_ns);
/* Gives some to the watch's `take`, or returns a batch that has had all of its own. */
struct pl_batch *pl_samples_take(struct pl_watch *watch, uint64_t now, bool *took);

/* alerts.c */
int pl_rule_make(struct pl_rule *rule, struct pl_error *error);
/* For another run: only what the gate needs is kept. */
int pl_rule_renew(struct pl_rule *rule, struct pl_error *error);
void pl_rule_free(struct pl_rule *rule);
bool pl_watch_has_budget(const struct pl_watch *watch);
/* Whether the plan's turns on the PMU leave its rows too thin to be judged. */
bool pl_rule_is_starved(const struct pl_rule *rule);
void pl_alerts_warn(const struct pl_watch *watch);
void pl_alerts_take(struct pl_watch *watch, const struct pl_batch *batch);
/* To the budgets that are `unpeeked`, or to the others. */
void pl_alerts_peek(struct pl_watch *watch, const struct pl_batch *batch, bool unpeeked);
void pl_alerts_finish(struct pl_watch *watch);
/* After loading, and at the end of the run. */
int pl_gate_check(struct pmulua_session *session, const char *path);
void pl_gate_close(struct pmulua_session *session);

/* cues.c */
int pl_cues_bind(struct pl_watch *watch);
int pl_cues_listen(struct pmulua_session *session);
void pl_cues_alert(const struct pl_rule *rule);
/* Its alerts have had their last batch. */
void pl_cues_spent(struct pl_watch *watch);
/* The sampler's: for what was posted, and for what the control socket has. */
void pl_cues_obey(struct pmulua_session *session);
void pl_cues_receive(struct pmulua_session *session, uint64_t unix_offset_ns);
/* The rules thread's. */
void pl_cues_write_marks(struct pmulua_session *session);
void pl_cues_show(struct pmulua_session *session, const struct pl_mark *mark);
bool pl_cue_matches(const struct pl_trigger_spec *trigger, const struct pl_cue *cue);

/* hosted.c: the sampler does what the host has asked or, once it is over, only answers. */
void pl_hosted_obey(struct pmulua_session *session);

/* respond.c */
void pl_respond(void *rule, const struct pl_notice *notice);
/* Tells the watch's outputs that carry alerts, then runs `actions`, or the default if NULL. */
void pl_respond_with(struct pl_watch *watch, const struct pl_action_specs *actions,
                     const struct pl_notice *notice);
/* Starts the spawn helper, if the action needs it and nothing has yet. */
int pl_respond_prepare(struct pmulua_session *session, const struct pl_action_spec *action,
                       struct pl_error *error);
void pl_respond_to_failures(struct pmulua_session *session);

/* start.c */
int pl_watch_check_actions(struct pl_watch *watch, struct pl_error *error);

/* Readies the actions, lets `open` ready each watch, and starts the outputs. */
typedef int pl_watch_step(struct pl_watch *watch, struct pl_error *error);
int pl_start_watches(struct pmulua_session *session, pl_watch_step *open);

/* rules.c: the steps of the rules thread, which a replay takes too. */
/* Frees the batch. */
void pl_rules_take(struct pl_watch *watch, struct pl_batch *batch);
uint64_t pl_timers_due(const struct pmulua_session *session);
void pl_timers_run(struct pmulua_session *session);
/* Returns when to flush next. Ends a run whose every reader has gone, as `| head` expects. */
uint64_t pl_rules_flush(struct pmulua_session *session);
void pl_rules_wait(struct pmulua_session *session, uint64_t due);
void pl_rules_end(struct pmulua_session *session);

/* The threads. */
void *pl_sampler_run(void *session);
void pl_sampler_emit(void *watch, struct pl_batch *batch);
bool pl_sampler_deliver(void *watch, const struct pl_buf *samples);
void pl_sampler_peek(void *watch, struct pl_batch *batch);
/* Starts a watch that is waiting, or stops one that is not, before it returns. */
void pl_sampler_toggle(struct pl_watch *watch);
/* Ends a watch that waits, as its `stop` would. */
void pl_sampler_give_up(struct pl_watch *watch);
void *pl_rules_run(void *session);

/* collect.c: answers the host, and seals the watches that have ceased, or all `anyway`. */
void pl_collect_serve(struct pmulua_session *session, bool anyway);

#endif
