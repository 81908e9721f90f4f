/* SPDX-License-Identifier: GPL-2.0-only */
#include "base/descriptors.h"

#include <fcntl.h>
#include <sys/resource.h>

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
    limit.rlim_cur = limit.rlim_max;
    return setrlimit(RLIMIT_NOFILE, &limit) == 0;
}
