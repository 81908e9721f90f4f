/* SPDX-License-Identifier: GPL-2.0-only */
#include "base/role.h"

#include <string.h>
#include <strings.h>

static const char names[PL_ROLE_VALUE][sizeof("duration_ns")] = {
    "time", "mono_ns", "duration_ns", "coverage", "flags", "pid",
    "tid",  "name",    "cgroup",      "cpu",      "watch", "type"};

const char *pl_role_name(enum pl_role role)
{
    return names[role];
}

enum pl_role pl_role_of(const char *name, size_t size, bool any_case)
{
    if (!size)
        return PL_ROLE_NONE;
    /* A replay asks for each key of each line, so the cheap tests come first. */
    for (enum pl_role role = 0; size < sizeof(*names) && role < PL_ROLE_VALUE; role++) {
        const char *known = names[role];

        if ((*name | 0x20) == *known && !known[size] && known[size - 1] &&
            !(any_case ? strncasecmp : strncmp)(name, known, size))
            return role;
    }
    return PL_ROLE_VALUE;
}
