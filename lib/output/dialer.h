/* SPDX-License-Identifier: GPL-2.0-only */
/* Makes a TCP connection in steps that never wait, trying each of a host's addresses. */
#ifndef PL_OUTPUT_DIALER_H
#define PL_OUTPUT_DIALER_H

#include <poll.h>

#include "output/lookup.h"

/* All zeros but for `address` and an `fd` of -1 at first. */
struct pl_dialer {
    struct pl_address address;
    struct pl_lookup *lookup;
    const struct addrinfo *next;
    int fd;          /* being connected */
    uint64_t due_ns; /* of the next round, or of giving up on `fd` */
    const char *why; /* the last failure, or NULL */
    int code;        /* its errno, if `why` is NULL */
};

enum {
    PL_DIALING = -1,
    PL_DIAL_FAILED = -2 /* at every address; the next steps try again */
};

/* Gives the connected socket, or one of the above and what to wait for before the next step. */
int pl_dialer_step(struct pl_dialer *dialer, struct pollfd *wait, uint64_t *deadline);
/* Why there is no connection. */
const char *pl_dialer_problem(const struct pl_dialer *dialer);
void pl_dialer_clear(struct pl_dialer *dialer);

#endif
