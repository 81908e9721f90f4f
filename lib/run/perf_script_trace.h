/* SPDX-License-Identifier: GPL-2.0-only */
/* What pmu.trace means inside perf script: a choice among the samples of the file. */
#ifndef PL_RUN_PERF_SCRIPT_TRACE_H
#define PL_RUN_PERF_SCRIPT_TRACE_H

#include "run/perf_script.h"

/* A watch's sampling_state. */
struct pl_choice {
    struct pl_strings globs; /* each is system:event */
    char *filter;
    int on_event;
    bool had_event, lacked_field;
};

/* Whether the watch that is being declared is such a trace. */
void pl_perf_script_expect(struct pl_perf_script *run, bool trace);

bool pl_choice_has_event(const struct pl_watch *watch, const struct pl_tracepoint *tracepoint);
bool pl_choice_has_sample(const struct pl_watch *watch, const struct pl_tracepoint *tracepoint,
                          const struct pl_sample *sample);

#endif
