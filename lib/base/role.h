/* SPDX-License-Identifier: GPL-2.0-only */
/* The columns of CSV and JSON Lines that hold no counts. No event or metric may be so named. */
#ifndef PL_BASE_ROLE_H
#define PL_BASE_ROLE_H

#include <stdbool.h>
#include <stddef.h>

enum pl_role {
    PL_ROLE_TIME,
    PL_ROLE_MONO,
    PL_ROLE_DURATION,
    PL_ROLE_COVERAGE,
    PL_ROLE_FLAGS,
    PL_ROLE_PID,
    PL_ROLE_TID,
    PL_ROLE_NAME,
    PL_ROLE_CGROUP,
    PL_ROLE_CPU,
    PL_ROLE_WATCH,
    PL_ROLE_TYPE,
    PL_ROLE_VALUE,
    PL_ROLE_NONE
};

const char *pl_role_name(enum pl_role role);
/* PL_ROLE_VALUE for any other name, and PL_ROLE_NONE for an empty one. It needs no final NUL. */
enum pl_role pl_role_of(const char *name, size_t size, bool any_case);

#endif
