/* SPDX-License-Identifier: GPL-2.0-only */
/* Times as people write them and read them. */
#ifndef CLI_SELECTION_TIME_H
#define CLI_SELECTION_TIME_H

#include <stdint.h>

#include "base/error.h"

struct cli_time {
    enum {
        CLI_AFTER_START,
        CLI_BEFORE_END,
        CLI_UNIX
    } kind;
    uint64_t ns;
};

/*
 * Gives 1, or 0 if the text has the shape of no time, or -EINVAL if it has and is none. A time of
 * day is put between the two Unix times, if it can be.
 */
int cli_time_parse(const char *text, uint64_t start_ns, uint64_t end_ns, struct cli_time *time,
                   struct pl_error *error);

struct cli_time_text {
    char text[48];
};
/* Local, to the millisecond, with its zone. cli_time_parse reads it. */
struct cli_time_text cli_time_iso(uint64_t unix_ns);
/* Rounded: "12.5 ms", "3.200 s", "2 h 05 min". */
struct cli_time_text cli_time_length(uint64_t ns);

#endif
