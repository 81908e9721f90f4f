/* SPDX-License-Identifier: GPL-2.0-only */
/* A session from the inside: what was declared, and the state of its run. */
#ifndef PL_RUN_SESSION_H
#define PL_RUN_SESSION_H

#include "action/action.h"
#include "base/map.h"
#include "base/sample.h"
#include "output/format.h"
#include "pmulua_daemon.h"
#include "rule/absence.h"
#include "rule/budget.h"
#include "rule/rollup.h"
#include "run/collect.h"
#include "run/control.h"
#include "run/launch.h"
#include "run/queue.h"
#include "source/source.h"
#include "source/starvation.h"

struct pl_event_call;
struct pl_head;
struct pl_perf_script;
struct pl_replay;
struct pl_switch;
struct pl_values;
struct pl_watch;

#define PL_DEFAULT_EVENTS "task-clock,context-switches,cpu-migrations,page-faults"
#define PL_NO_EVENTS                                                                               \
    "events: the list is empty; name some, or leave the key out for the default set"

struct pl_moment {
    uint64_t unix_ns, mono_ns;
};

/* How the rules thread calls a script. Each call reports and counts its own errors. */
struct pl_script_ops {
    double (*metric)(void *script, int function, struct pl_view *view, size_t column);
    double (*test)(void *script, int function, struct pl_view *view);
    /* For on_row and on_interval: each row of a batch, then its end. */
    void (*row)(void *script, const struct pl_watch *watch, struct pl_view *view);
    void (*interval)(void *script, const struct pl_watch *watch, const struct pl_batch *batch);
    void (*notice)(void *script, int function, const struct pl_notice *notice);
    /* False if the function returned false. `role` names it in a message. */
    bool (*call)(void *script, int function, const char *role);
    /* False if it is stuck, and may go on using the session. */
    bool (*close)(void *script);
    void (*event)(void *script, const struct pl_event_call *call); /* see handler.h */
    /* The handle of a global function, such as trace_begin, or 0. */
    int (*global)(void *script, const char *name);
    /* Adds the global functions that are named as subsystem__event, sorted. */
    int (*handlers)(void *script, struct pl_strings *names, struct pl_error *error);
};

/* An output, and the fold in front of it. */
struct pl_feed {
    struct pl_output output;
    const struct pl_output_spec *spec;
    struct pl_batch *held;    /* for its own `every`, or while its file is slow */
    bool direct;              /* it takes the present batch as it is */
    struct pl_rollup *rollup; /* if it takes values, not rows */
    uint64_t seals;
};

struct pl_rule {
    struct pl_watch *watch;
    struct pl_alert_spec spec;
    unsigned id;       /* from 1, in the session */
    size_t column;     /* of its metric, or PL_NO_COLUMN */
    bool fired;        /* at any time */
    bool is_cue;       /* it starts or stops a watch */
    bool unpeeked;     /* in a replay, a budget that is fed batches for want of peeks */
    const char *doubt; /* that a replay's earlier run has left */
    /* One of these. */
    struct pl_alert *alert;
    struct pl_budget *budget;
    struct pl_absence *absence;
};

/* A signal, an alert that has fired, a mark, or a watch whose alerts will fire no more. */
struct pl_cues {
    struct pl_cue {
        int signal;
        const struct pl_rule *rule;
        struct pl_watch *spent;
        struct pl_mark mark;
    } * items;
    size_t count;
};

/* What makes a watch a trace, a profile or one of regions. Each may be NULL but `open`. */
struct pl_sampling_ops {
    const char *name; /* as in pmu.NAME */
    /* Once the watch is planned: sets the config's `ops`, and `stream` if that needs it. */
    int (*open)(struct pl_watch *watch, struct pl_source_config *config, struct pl_error *error);
    /* In the rules thread. A sample comes before the batch that counts it. */
    void (*take)(struct pl_watch *watch, const struct pl_sample *sample);
    void (*end)(struct pl_watch *watch); /* after its last sample and batch */
    void (*clear)(struct pl_watch *watch);
    /* For `pmulua check`, once the watch is planned: fails as `open` and its source would. */
    int (*check)(struct pl_watch *watch, size_t *descriptors, struct pl_error *error);
};

struct pl_sample_queue {
    /* Under the lock of the watch's queue. */
    struct pl_buf waiting;
    struct pl_sample dropped;
    /* The rules thread's. */
    struct pl_buf taken;
    size_t at;
    struct pl_sample gap;
    struct pl_batch *batch; /* it waits for its samples to be taken */
};

struct pl_watch {
    struct pmulua_session *session;
    char *where; /* file:line */
    struct pl_watch_spec spec;
    struct pl_event_list events;
    struct pl_schema schema;
    struct pl_launch *launch;               /* of its command */
    bool numbered;                          /* the script gave it no name */
    struct pl_head *head;                   /* in a replay */
    bool failed;                            /* in a daemon, it alone did not start */
    const struct pl_sampling_ops *sampling; /* NULL for a plain watch */
    void *sampling_state;
    struct pl_sample_queue samples;

    /* The sampler's. */
    struct pl_plan plan;
    struct pl_source *source; /* NULL once it is over */
    uint64_t end_ns;
    bool waiting;           /* for its start, and until then its batches are dropped */
    struct pl_map arrivals; /* the identities in those */
    atomic_bool finished;   /* its last batch is queued */
    bool stopped;           /* by its `stop` */
    bool spent;             /* every cue of its alerts has been obeyed */
    struct pl_queue queue, peeks;

    /* The rules thread's. */
    struct pl_feed *feeds; /* its outputs, then those that are actions of its alerts */
    size_t feed_count;
    struct pl_rule **rules;
    size_t rule_count;
    const struct pl_action_spec **actions; /* of all its alerts */
    size_t action_count;
    struct pl_map roster;
    struct pl_rollup *rollup;
    struct pl_harvest harvest;
    struct pl_values *values; /* of pmu.count and pmu.gauge */
    struct pl_batch *totals;  /* one row */
    struct pl_starvation starvation;
    struct pl_watch_stats {
        uint64_t intervals, late, lost;
    } stats;
    uint64_t notices; /* of its alerts */
    bool had_target, was_barred, drained;
};

struct pl_timer {
    int function;
    uint64_t period_ns, due_ns;
};

struct pmulua_session {
    enum pmulua_host host;
    struct pl_error error;
    struct pl_log log;
    struct pl_log deferred_log; /* for the sampler, which must not wait for a terminal */
    pmulua_notify_fn *notify;
    void *notify_context;
    pmulua_row_fn *on_row;
    pmulua_alert_fn *on_alert;
    void *row_context, *alert_context;

    uint64_t duration_ns, end_ns;
    struct pl_ids pids;
    bool pids_taken; /* by some watch */
    struct pl_strings command;
    char *control_path;
    bool gated; /* --fail-on-alert */
    /* See hosted.h. */
    bool hosted;
    int done_bell;
    struct pl_replay *replay;           /* see replay.h */
    struct pl_perf_script *perf_script; /* see perf_script.h */

    const struct pl_script_ops *script_ops;
    void *script;
    struct pl_event_names names;
    struct pl_watch **watches;
    size_t watch_count;
    struct pl_launch **launches;
    size_t launch_count;
    struct pl_sink **sinks;
    size_t sink_count;
    struct pl_timer *timers;
    size_t timer_count;
    int *exit_functions;
    size_t exit_function_count;
    struct pl_exec *exec;
    struct pl_control *control;
    unsigned rule_count;
    bool fired;
    struct pl_map captures;   /* from the address of each such action to its sink */
    struct pl_map emitted;    /* the names that pmu.emit has used */
    struct pl_map complaints; /* about actions: each is made once */

    bool sealed; /* the script has run, and nothing more can be declared */
    bool loaded, started, has_sampler, has_rules;
    pthread_t sampler, rules;
    int sampler_bell, rules_bell, timer_fd;
    atomic_bool stopping, interrupted, sampled, failed, cues_lost;
    atomic_uint_least64_t signals; /* a bit for each that the sampler has yet to see */
    atomic_int script_status;
    atomic_uint_least64_t lost_intervals, late_intervals, failed_actions, script_errors;
    atomic_uint_least64_t sampler_cpu_ns, rules_cpu_ns;
    uint64_t interval_ns;           /* a daemon's */
    atomic_uint_least64_t asked_ns; /* when it asked the rules thread, until that answers */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    struct pl_strings deferred; /* log lines, each after one digit for its level */
    struct pl_cues cues, marks; /* for the sampler, and from it for the outputs */
    struct pl_switch *asked;    /* of the sampler by the host, which waits for it */
    bool released;              /* the commands have been let go */
    bool done;
};

/* Whether something may act on each batch, so that it must not be kept waiting. */
static inline bool pl_watch_is_prompt(const struct pl_watch *watch)
{
    return watch->rule_count || watch->spec.on_row || watch->spec.on_interval ||
           watch->session->on_row;
}

/* session.c */
void pl_session_stop(struct pmulua_session *session);
/* In a replay, on the data's clock. */
struct pl_moment pl_session_now(const struct pmulua_session *session);
void pl_session_write_deferred(struct pmulua_session *session);

/* declare.c. Each leaves its message in the session. */
int pl_declare_watch(struct pmulua_session *session, const struct pl_value *table,
                     const char *where, struct pl_watch **watch);
/* The same from a finished spec, which it takes and zeroes whether or not it succeeds. */
int pl_declare_spec(struct pmulua_session *session, struct pl_watch_spec *spec, const char *where,
                    struct pl_watch **watch);
int pl_declare_alert(struct pl_watch *watch, const struct pl_value *table);
int pl_declare_timer(struct pmulua_session *session, const struct pl_value *period, int function);
int pl_declare_exit(struct pmulua_session *session, int function);
/* After the script has run. */
int pl_declare_end(struct pmulua_session *session, const char *path);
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
/* From any thread. */
int pl_cues_mark(struct pmulua_session *session, const char *name, struct pl_error *error);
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

/* emit.c. What a callback was called about; each part may be missing. */
struct pl_occasion {
    const struct pl_schema *schema;
    const struct pl_identity *who;
    uint64_t unix_ns, mono_ns;
};
int pl_emit(struct pmulua_session *session, const struct pl_value *table,
            const struct pl_occasion *occasion, struct pl_error *error);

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

/* check.c: fails if it is no event; otherwise *why is set when it cannot be counted here. */
int pl_check_event(struct pmulua_session *session, const char *text, bool *supported,
                   struct pl_error *why);

#endif
