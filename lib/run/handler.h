/* SPDX-License-Identifier: GPL-2.0-only */
/* One call of a script's function with a tracepoint's sample, for pl_script_ops.event. */
#ifndef PL_RUN_HANDLER_H
#define PL_RUN_HANDLER_H

#include "base/sample.h"
#include "trace/fields.h"

/* The last two take perf's positional arguments if they have several parameters. */
enum pl_handler {
    PL_HANDLER_ON_EVENT,
    PL_HANDLER_NAMED, /* the global that tracepoint->handler names */
    PL_HANDLER_UNHANDLED
};

struct pl_event_call {
    int function;
    enum pl_handler handler;
    const struct pl_watch *watch;           /* may be NULL */
    const struct pl_tracepoint *tracepoint; /* must outlive the script, which may keep the event */
    const struct pl_sample *sample;
};

#endif
