/* SPDX-License-Identifier: GPL-2.0-only */
/* A host's addresses, found by a thread that can be left behind if the name server is silent. */
#ifndef PL_OUTPUT_LOOKUP_H
#define PL_OUTPUT_LOOKUP_H

#include <netdb.h>

#include "base/spec_output.h"

struct pl_lookup;

/* NULL without memory, a descriptor or a thread. */
struct pl_lookup *pl_lookup_start(const struct pl_address *address);
/* Readable once it is done. */
int pl_lookup_fd(const struct pl_lookup *lookup);
/* False until it is done. Then *addresses last until it is dropped, or else *why is set. */
bool pl_lookup_done(const struct pl_lookup *lookup, const struct addrinfo **addresses,
                    const char **why);
/* Never waits. Accepts NULL. */
void pl_lookup_drop(struct pl_lookup *lookup);

#endif
