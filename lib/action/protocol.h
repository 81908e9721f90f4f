/* SPDX-License-Identifier: GPL-2.0-only */
/* What the library and its spawn helper send each other, one packet at a time. */
#ifndef PL_ACTION_PROTOCOL_H
#define PL_ACTION_PROTOCOL_H

#include <stdint.h>

enum {
    PL_HELPER_FD = 3,
    PL_LARGEST_REQUEST = 128 << 10
};

/* Followed by strings that end in NUL: the user or "", stdin, the arguments, the variables. */
struct pl_spawn_request {
    uint64_t line[2]; /* requests with the same line run one after another */
    uint64_t timeout_ns;
    uint32_t arguments, variables;
};

/* Only failures are answered, with a sentence of at most this size. */
enum {
    PL_LARGEST_REPLY = 1024
};

#endif
