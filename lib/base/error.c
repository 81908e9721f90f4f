/* SPDX-License-Identifier: GPL-2.0-only */
#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/escape.h"

void pl_error_set(struct pl_error *error, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    vsnprintf(error->text, sizeof(error->text), format, args);
    va_end(args);
}

void pl_error_prefix(struct pl_error *error, const char *format, ...)
{
    struct pl_error old = *error;
    va_list args;

    va_start(args, format);
    vsnprintf(error->text, sizeof(error->text), format, args);
    va_end(args);
    size_t used = strlen(error->text);
    snprintf(error->text + used, sizeof(error->text) - used, "%s", old.text);
}

void pl_log(const struct pl_log *log, enum pmulua_level level, const char *format, ...)
{
    /* With room for every byte to be escaped, since the line may be that memory has run out. */
    char line[2048], room[4 * sizeof(line) + 1];
    struct pl_buf safe = {room, .capacity = sizeof(room)};
    va_list args;

    if (!log || !log->write)
        return;
    va_start(args, format);
    vsnprintf(line, sizeof(line), format, args);
    va_end(args);
    pl_escape_terminal(&safe, line);
    log->write(log->context, level, pl_buf_text(&safe));
}
