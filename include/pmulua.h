/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The library behind the pmulua command and the collectd plugin. It never exits, prints or
 * installs a signal handler. Functions that return int give 0 or a negative errno, and
 * pmulua_session_error() then has the message.
 */
#ifndef PMULUA_H
#define PMULUA_H

#include <stdbool.h>
#include <stdint.h>

struct pmulua_session;

enum pmulua_host {
    /* Runs for one user: may launch commands, and a watch that cannot open fails the start. */
    PMULUA_HOST_COMMAND,
    /* Lives in a daemon: stricter trust, files are appended to, and watches are rolled up. */
    PMULUA_HOST_DAEMON,
};

enum pmulua_level {
    PMULUA_ERROR,
    PMULUA_WARNING,
    PMULUA_NOTICE, /* alerts, and what a script prints inside a daemon */
    PMULUA_INFO,
};

/* An alert, named like the series that it is about. */
struct pmulua_notification {
    const char *instance; /* WATCH_SUBJECT */
    const char *alert;
    const char *message;
    bool firing;
    bool failure; /* the severity; otherwise a warning */
    uint64_t unix_ns;
};

/* One value of a roll-up. */
struct pmulua_value {
    const char *instance; /* WATCH_SUBJECT */
    const char *name;
    bool is_total; /* `total` holds a running total; otherwise `gauge` does, NaN if unknown */
    uint64_t total;
    double gauge;
    uint64_t unix_ns;  /* the end of the newest row in it */
    uint64_t every_ns; /* the watch's interval */
};

struct pmulua_health {
    uint64_t lost_intervals; /* with a ring overrun or another gap */
    uint64_t late_intervals; /* longer than `every` */
    uint64_t failed_actions;
    uint64_t script_errors;
    uint64_t cpu_ns; /* of the sampler and rules threads */
};

/* Log lines and notifications may come from the session's threads. */
typedef void pmulua_log_fn(void *context, enum pmulua_level level, const char *line);
typedef void pmulua_notify_fn(void *context, const struct pmulua_notification *notification);
typedef void pmulua_value_fn(void *context, const struct pmulua_value *value);

const char *pmulua_version(void);

struct pmulua_session *pmulua_session_new(enum pmulua_host host);
/* Stops a running session and waits for it. Accepts NULL. */
void pmulua_session_free(struct pmulua_session *session);
const char *pmulua_session_error(const struct pmulua_session *session);

void pmulua_session_on_log(struct pmulua_session *session, pmulua_log_fn *log, void *context);
/* Takes the alerts that name no action. Without it they are log lines. */
void pmulua_session_on_notify(struct pmulua_session *session, pmulua_notify_fn *notify,
                              void *context);

/*
 * Before loading. "duration" ends the run; "pids" (1,2,3) is for watches with no target; "control"
 * is the path to take marks at; "fail-on-alert" (true) makes the status a gate.
 */
int pmulua_session_set(struct pmulua_session *session, const char *key, const char *value);
/* Before loading. A command to launch, for watches with no target. `argv` ends with NULL. */
int pmulua_session_set_command(struct pmulua_session *session, char *const argv[]);

/* Runs a Lua script, which declares watches and opens nothing. `args` ends with NULL or is NULL. */
int pmulua_session_load(struct pmulua_session *session, const char *path, char *const args[]);

/*
 * Describes what starting would open or, with no script, what this machine allows. The caller
 * frees *report, which is also set when the result says that a watch could not start.
 */
int pmulua_session_check(struct pmulua_session *session, bool json, char **report);

/* Opens counters and files, starts the threads and launches the commands. */
int pmulua_session_start(struct pmulua_session *session);
/* Names this moment in the outputs, and starts or stops the watches that wait for that mark. */
int pmulua_session_mark(struct pmulua_session *session, const char *name);
/* Whether a watch starts or stops on this signal, so that the host should catch it. */
bool pmulua_session_wants_signal(const struct pmulua_session *session, int signal);
/* Passes on such a signal. Safe in a signal handler. */
void pmulua_session_signal(struct pmulua_session *session, int signal);
/* Asks the run to end with its last partial interval. Safe in a signal handler. */
void pmulua_session_stop(struct pmulua_session *session);
/* Waits until everything is written, or gives -ETIMEDOUT. A negative timeout waits for ever. */
int pmulua_session_wait(struct pmulua_session *session, int timeout_ms);
/* After the wait: the exit status that the run deserves. */
int pmulua_session_status(const struct pmulua_session *session);

/*
 * For a daemon: hands over, in the caller's thread, what was counted since the last call. Gives
 * -ETIMEDOUT if the script is busy; the next call then has those values.
 */
int pmulua_session_collect(struct pmulua_session *session, pmulua_value_fn *take, void *context);
void pmulua_session_health(struct pmulua_session *session, struct pmulua_health *health);

#endif
