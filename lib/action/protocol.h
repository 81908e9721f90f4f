/* SPDX-License-Identifier: GPL-2.0-only */
/* What the library and its spawn helper send each other, one packet at a time. */
#ifndef PL_ACTION_PROTOCOL_H
#define PL_ACTION_PROTOCOL_H

#include <stdint.h>

#define PL_HELPER_NAME "pmulua-spawn"

enum {
    PL_HELPER_FD = 3,
    PL_LARGEST_REQUEST = 128 << 10
};

enum {
    PL_SPAWN_CLEARS = 1,  /* in a storm it is kept where a firing would be refused */
    PL_SPAWN_PATIENT = 4, /* its sender can wait, so no job is ever dropped for lateness */
    PL_SPAWN_CURL = 2     /* it writes an HTTP status to stderr, and nothing else is shown */
};

/*
 * Followed by strings that end in NUL: what messages call it, the user or "", stdin, the
 * arguments, the variables.
 */
struct pl_spawn_request {
    uint64_t line[2]; /* requests with the same line run one after another */
    uint64_t lane;    /* those with the same lane share its limits */
    uint64_t timeout_ns;
    uint32_t arguments, variables, flags, unused;
};

/* With no failures, it says only that there is room for requests. */
struct pl_spawn_reply {
    uint64_t failures;
    char text[1000]; /* about the last of them */
};

#endif
