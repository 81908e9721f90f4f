/* SPDX-License-Identifier: GPL-2.0-only */
#include "base/descriptors.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/resource.h>

static _Atomic rlim_t given; /* the soft limit before it was raised, or 0 */

size_t pl_descriptors_limit(void)
{
    struct rlimit limit = {0};

    getrlimit(RLIMIT_NOFILE, &limit);
    return (size_t)limit.rlim_cur;
}

/* Listing /proc/self/fd would take a descriptor, and there may be none. */
size_t pl_descriptors_in_use(void)
{
    size_t count = 0;

    for (size_t fd = pl_descriptors_limit(); fd-- > 0;)
        count += fcntl((int)fd, F_GETFD) >= 0;
    return count;
}

bool pl_descriptors_raise(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) || limit.rlim_cur >= limit.rlim_max)
        return false;
    given = limit.rlim_cur;
    limit.rlim_cur = limit.rlim_max;
    return setrlimit(RLIMIT_NOFILE, &limit) == 0;
}

void pl_descriptors_restore(pid_t child)
{
    struct rlimit limit;

    if (given && !getrlimit(RLIMIT_NOFILE, &limit))
        prlimit(child, RLIMIT_NOFILE, &(struct rlimit){given, limit.rlim_max}, NULL);
}
