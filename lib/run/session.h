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
    /* A function that will not be called again, so that it can be collected. */
    void (*forget)(void *script, int function);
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
    size_t kind;                            /* the place of the first watch that is like it */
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
    atomic_bool deferred_lost;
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

/* What the script and the hosts may call, besides the C API. The rest is in parts.h. */

/* session.c */
void pl_session_stop(struct pmulua_session *session);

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

/* cues.c: from any thread. */
int pl_cues_mark(struct pmulua_session *session, const char *name, struct pl_error *error);

/* emit.c. What a callback was called about; each part may be missing. */
struct pl_occasion {
    const struct pl_schema *schema;
    const struct pl_identity *who;
    uint64_t unix_ns, mono_ns;
};
int pl_emit(struct pmulua_session *session, const struct pl_value *table,
            const struct pl_occasion *occasion, struct pl_error *error);

/* check.c: fails if it is no event; otherwise *why is set when it cannot be counted here. */
int pl_check_event(struct pmulua_session *session, const char *text, bool *supported,
                   struct pl_error *why);

#endif
