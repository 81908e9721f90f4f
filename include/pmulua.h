/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * libpmulua: live perf counters for C and C++. Build with `pkg-config --cflags --libs pmulua`.
 *
 * Make a session, declare watches with keys or with a Lua script, start it, and take its rows and
 * alerts in callbacks. The library never exits, prints or installs a signal handler.
 *
 * Errors: a function of a session or a watch that returns int gives 0 or a negative errno, unless
 * it says otherwise, and pmulua_session_error() then has the message.
 * Threads: use a session from one thread at a time, except where a function says otherwise.
 * Sessions share nothing.
 * Memory: text that is passed in is copied. Text that is returned belongs to its object.
 */
#ifndef PMULUA_H
#define PMULUA_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

struct pmulua_session; /* watches that run together, and their threads */
struct pmulua_keys;    /* what a Lua script would put in a table */
struct pmulua_watch;   /* belongs to its session */
struct pmulua_row;     /* the counts of one process, CPU, cgroup or total over one interval */
struct pmulua_alert;   /* an alert that has just fired or cleared */

/* The release, such as "0.1.0". */
const char *pmulua_version(void);

/* ---- Sessions ---- */

enum pmulua_host {
    /* For a program: may launch commands, and a watch that cannot open fails the start. */
    PMULUA_HOST_COMMAND = 0,
    /* The collectd plugin's rules: stricter trust, and a watch that cannot open is only logged. */
    PMULUA_HOST_DAEMON = 1,
};

/* NULL without memory. */
struct pmulua_session *pmulua_session_new(enum pmulua_host host);
/* Stops a running session and waits for it. Accepts NULL. */
void pmulua_session_free(struct pmulua_session *session);
/* The message of the last call that failed: what, why, and what to do. */
const char *pmulua_session_error(const struct pmulua_session *session);

/*
 * Before declaring. "duration" ends the run; "pids" (1,2,3) is for watches with no target;
 * "control" is the path to take marks at; "fail-on-alert" (true) makes the status a gate.
 */
int pmulua_session_set(struct pmulua_session *session, const char *key, const char *value);
/* Before declaring. A command to launch, for watches with no target. `argv` ends with NULL. */
int pmulua_session_set_command(struct pmulua_session *session, char *const argv[]);

/*
 * Runs a Lua script, which declares watches and opens nothing. `args` ends with NULL or is NULL.
 * Nothing can be declared after it.
 */
int pmulua_session_load(struct pmulua_session *session, const char *path, char *const args[]);

/*
 * Describes what starting would open or, with no watch, what this machine allows. The caller
 * frees *report, which is also set when the result says that a watch could not start.
 */
int pmulua_session_check(struct pmulua_session *session, bool json, char **report);

/* Opens counters and files, starts the threads and launches the commands. A session starts once. */
int pmulua_session_start(struct pmulua_session *session);
/*
 * Names this moment in the outputs, and starts or stops the watches that wait for that mark. Safe
 * in any thread, but the message of a failure is not.
 */
int pmulua_session_mark(struct pmulua_session *session, const char *name);
/* Whether a watch starts or stops on this signal, so that the program should catch it. */
bool pmulua_session_wants_signal(const struct pmulua_session *session, int signal);
/* Passes on such a signal. Safe in a signal handler. */
void pmulua_session_signal(struct pmulua_session *session, int signal);
/* Asks the run to end with its last partial interval. Safe in any thread or signal handler. */
void pmulua_session_stop(struct pmulua_session *session);
/*
 * Makes anew the output files that were moved away or deleted, as SIGHUP asks for. False if the run
 * writes no regular file. Safe in a signal handler once the script has loaded.
 */
bool pmulua_session_reopen(struct pmulua_session *session);
/* Waits until everything is written, or gives -ETIMEDOUT. A negative timeout waits for ever. */
int pmulua_session_wait(struct pmulua_session *session, int timeout_ms);
/* After the wait: the exit status that the pmulua command would give. */
int pmulua_session_status(const struct pmulua_session *session);

/* ---- Declaring without Lua ---- */

/*
 * The keys and their values are those of the Lua manual. Adding to a key again makes it a list,
 * and the key NULL adds a listed item, as in { "item", key = value }. A failure, such as no
 * memory or NULL text, is kept and reported when the keys are used, and every function here
 * accepts NULL for the keys. So only that last call needs a check.
 */
struct pmulua_keys *pmulua_keys_new(void);
/* Frees the result of pmulua_keys_new(), and every table in it. */
void pmulua_keys_free(struct pmulua_keys *keys);
void pmulua_keys_add_text(struct pmulua_keys *keys, const char *key, const char *text);
void pmulua_keys_add_number(struct pmulua_keys *keys, const char *key, double number);
void pmulua_keys_add_boolean(struct pmulua_keys *keys, const char *key, bool value);
/* key = { }. Returns that table, to be filled. */
struct pmulua_keys *pmulua_keys_add_table(struct pmulua_keys *keys, const char *key);
/* key = pmu.KIND { }, for an output or an action such as "csv" or "exec". Returns its table. */
struct pmulua_keys *pmulua_keys_add_kind(struct pmulua_keys *keys, const char *key,
                                         const char *kind);

/* pmu.events.NAME, as one text for the key "events". NULL if there is no such set. */
const char *pmulua_event_set(const char *name);
/*
 * pmu.load_events: adds the events and metrics of a JSON file, in perf's layout or Intel's, for
 * later watches and for a script that is loaded later. After a failure the session is as it was.
 */
int pmulua_session_load_events(struct pmulua_session *session, const char *path);
/* pmu.define: gives an event a name that later watches can use. */
int pmulua_session_define(struct pmulua_session *session, const char *name, const char *event);
/*
 * pmu.watch, but with no default output. `watch` may be NULL. The keys stay the caller's, and
 * after a failure the session is as it was.
 */
int pmulua_session_add_watch(struct pmulua_session *session, const struct pmulua_keys *keys,
                             struct pmulua_watch **watch);
/* watch:alert, in the same way. */
int pmulua_watch_add_alert(struct pmulua_watch *watch, const struct pmulua_keys *keys);

/* ---- Callbacks ---- */

enum pmulua_level {
    PMULUA_ERROR = 0,
    PMULUA_WARNING = 1,
    PMULUA_NOTICE = 2, /* alerts, and what a script prints inside a daemon */
    PMULUA_INFO = 3,
};

/*
 * Set callbacks before declaring. Rows and alerts come in order from one thread of the session,
 * and log lines from any thread. What a callback is given lasts until it returns. It may stop or
 * mark its session, but not wait for it or free it, and no C++ exception may leave it. A slow one
 * loses no counts: the intervals that wait for it are folded into rows flagged late.
 */
typedef void pmulua_row_fn(void *context, const struct pmulua_row *row);
typedef void pmulua_alert_fn(void *context, const struct pmulua_alert *alert);
typedef void pmulua_log_fn(void *context, enum pmulua_level level, const char *line);

/* Takes the rows of every watch. A script's watches then print no table unless they ask for it. */
void pmulua_session_on_row(struct pmulua_session *session, pmulua_row_fn *take, void *context);
/* Takes every alert, before its actions run. */
void pmulua_session_on_alert(struct pmulua_session *session, pmulua_alert_fn *take, void *context);
/* Takes the lines that the command puts on stderr. Without it they are dropped. */
void pmulua_session_on_log(struct pmulua_session *session, pmulua_log_fn *log, void *context);

/* ---- Rows ---- */

enum pmulua_flag {
    PMULUA_LATE = 1,    /* it covers more than one interval */
    PMULUA_LOST = 2,    /* records were lost in it */
    PMULUA_PARTIAL = 4, /* the process was found after it had started */
    PMULUA_EXIT = 8,    /* the process or thread ended in it */
};

const char *pmulua_row_watch(const struct pmulua_row *row);

/* Whose row it is. What the watch's `per` does not give is -1 or NULL. Names are raw bytes. */
int pmulua_row_pid(const struct pmulua_row *row);
int pmulua_row_tid(const struct pmulua_row *row);
int pmulua_row_cpu(const struct pmulua_row *row);
const char *pmulua_row_name(const struct pmulua_row *row);
const char *pmulua_row_cgroup(const struct pmulua_row *row);

/* The interval's end on CLOCK_REALTIME and on CLOCK_MONOTONIC, and its length. */
uint64_t pmulua_row_unix_ns(const struct pmulua_row *row);
uint64_t pmulua_row_mono_ns(const struct pmulua_row *row);
uint64_t pmulua_row_duration_ns(const struct pmulua_row *row);
/* The lowest share of the time that one of its events was counted, from 0 to 1. */
double pmulua_row_coverage(const struct pmulua_row *row);
/* Bits of enum pmulua_flag. Later releases may add some. */
unsigned pmulua_row_flags(const struct pmulua_row *row);

/* An event's count in the interval, or a metric. NaN if it is unknown or there is none so named. */
double pmulua_row_value(const struct pmulua_row *row, const char *column);
/* The same by position: the events, then the metrics. Past the last they give NULL and NaN. */
const char *pmulua_row_column(const struct pmulua_row *row, unsigned index);
double pmulua_row_value_at(const struct pmulua_row *row, unsigned index);

/* ---- Alerts ---- */

/* False if it has cleared. */
bool pmulua_alert_is_firing(const struct pmulua_alert *alert);
uint64_t pmulua_alert_unix_ns(const struct pmulua_alert *alert);
uint64_t pmulua_alert_mono_ns(const struct pmulua_alert *alert);
/*
 * A field by its Lua name, or NULL or NaN if it has none. Text: watch, alert, state, severity,
 * name, cgroup, metric, reason, message. Numbers: time, mono_ns, pid, tid, cpu, value, limit.
 */
const char *pmulua_alert_text(const struct pmulua_alert *alert, const char *field);
double pmulua_alert_number(const struct pmulua_alert *alert, const char *field);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
