/* SPDX-License-Identifier: GPL-2.0-only */
/* A session inside perf script. It opens no event and has no threads: its host brings samples. */
#ifndef PL_RUN_PERF_SCRIPT_H
#define PL_RUN_PERF_SCRIPT_H

#include "run/handler.h"
#include "run/session.h"

/* Where the samples of one tracepoint go. */
struct pl_route;

/* For the host, in this order, with the script loaded after the first. Messages are the session's.
 */
int pl_perf_script_open(struct pmulua_session *session, bool dated);
void pl_perf_script_start(struct pmulua_session *session);
/* The session takes the tracepoint, whether or not this succeeds. *route is NULL if none wants it.
 */
int pl_perf_script_route(struct pmulua_session *session, struct pl_tracepoint *tracepoint,
                         const struct pl_route **route);
int pl_perf_script_take(struct pmulua_session *session, const struct pl_route *route,
                        const struct pl_sample *sample);
/* Returns the exit status. */
int pl_perf_script_end(struct pmulua_session *session);

/* The rest is where a session does otherwise, if it has a `perf_script`. */

void pl_perf_script_free(struct pl_perf_script *run);
struct pl_moment pl_perf_script_now(const struct pl_perf_script *run);
/* Warns, once, if the time that the script is reading is not Unix time. */
void pl_perf_script_doubt_time(struct pmulua_session *session);
/* For pmu.trace. */
int pl_perf_script_declare(struct pmulua_session *session, const struct pl_value *table,
                           const char *where, struct pl_watch **watch);
/* In place of its columns. It refuses what is not a trace. */
int pl_perf_script_admit(struct pl_watch *watch, struct pl_error *error);
/* Once the script has run: adds the trace that global handlers imply. */
int pl_perf_script_seal(struct pmulua_session *session, const char *path);

#endif
