/* SPDX-License-Identifier: GPL-2.0-only */
#include "output/lookup.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/thread.h"

struct pl_lookup {
    atomic_int owners;
    atomic_bool done;
    int bell, result;
    struct pl_address address;
    struct addrinfo *found;
};

void pl_lookup_drop(struct pl_lookup *lookup)
{
    if (!lookup || --lookup->owners)
        return;
    if (lookup->found)
        freeaddrinfo(lookup->found);
    pl_close(&lookup->bell);
    free(lookup);
}

static void look_up(struct pl_lookup *lookup, int flags)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV | flags};

    lookup->result =
        getaddrinfo(lookup->address.host, lookup->address.port, &hints, &lookup->found);
}

static void *run(void *argument)
{
    struct pl_lookup *lookup = argument;

    look_up(lookup, 0);
    lookup->done = true;
    pl_bell_ring(lookup->bell);
    pl_lookup_drop(lookup);
    return NULL;
}

struct pl_lookup *pl_lookup_start(const struct pl_address *address)
{
    struct pl_lookup *lookup = malloc(sizeof(*lookup));
    struct pl_error error;
    pthread_t thread;

    if (!lookup)
        return NULL;
    *lookup = (struct pl_lookup){.owners = 1, .bell = -1, .address = *address};
    look_up(lookup, AI_NUMERICHOST);
    lookup->done = !lookup->result;
    if (lookup->done)
        return lookup;
    lookup->owners = 2;
    lookup->bell = pl_bell_new();
    if (lookup->bell < 0 || pl_thread_start(&thread, "pmulua-lookup", run, lookup, &error)) {
        pl_close(&lookup->bell);
        free(lookup);
        return NULL;
    }
    pthread_detach(thread);
    return lookup;
}

int pl_lookup_fd(const struct pl_lookup *lookup)
{
    return lookup->bell;
}

bool pl_lookup_done(const struct pl_lookup *lookup, const struct addrinfo **addresses,
                    const char **why)
{
    if (!lookup->done)
        return false;
    *addresses = lookup->result ? NULL : lookup->found;
    if (lookup->result)
        *why = gai_strerror(lookup->result);
    return true;
}
