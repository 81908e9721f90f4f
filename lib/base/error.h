/* SPDX-License-Identifier: GPL-2.0-only */
/* Errors and log lines. A message says what failed, why, and what to do. */
#ifndef PL_BASE_ERROR_H
#define PL_BASE_ERROR_H

#include <errno.h>

#include "pmulua_daemon.h"

#define PL_PRINTF(format_at, args_at) __attribute__((format(printf, format_at, args_at)))
#define PL_COUNT(array) (sizeof(array) / sizeof((array)[0]))

struct pl_error {
    char text[1024];
};

void pl_error_set(struct pl_error *error, const char *format, ...) PL_PRINTF(2, 3);
/* Puts context in front of the message that is already there. */
void pl_error_prefix(struct pl_error *error, const char *format, ...) PL_PRINTF(2, 3);

/* Sets the message and yields -code. A macro, so that analysers see that it is not 0. */
#define pl_fail(error, code, ...) (pl_error_set(error, __VA_ARGS__), -(code))
#define pl_no_memory(error) pl_fail(error, ENOMEM, "out of memory")

struct pl_log {
    pmulua_log_fn *write;
    void *context;
};

/* Control characters are escaped here, so callers may pass process names as they are. */
void pl_log(const struct pl_log *log, enum pmulua_level level, const char *format, ...)
    PL_PRINTF(3, 4);

#endif
