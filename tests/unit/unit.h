/* SPDX-License-Identifier: GPL-2.0-only */
/* cmocka, and the assertions that it lacks. */
#ifndef PL_TESTS_UNIT_H
#define PL_TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/buf.h"
#include "base/clock.h"

/* cmocka does not declare that a failure never returns, so the analyser would walk on past it. */
#ifdef __clang_analyzer__
#undef fail
#define fail() abort()
#undef assert_non_null
#define assert_non_null(pointer) ((pointer) ? (void)0 : abort())
#endif

static inline void assert_has(const char *text, const char *part)
{
    if (!text || !strstr(text, part))
        fail_msg("no <%s> in <%s>", part, text ? text : "NULL");
}

/* Exactly, and with NaN equal to itself. */
#define assert_number(actual, expected)                                                            \
    do {                                                                                           \
        double got_ = (actual), wanted_ = (expected);                                              \
                                                                                                   \
        if (got_ != wanted_ && !(isnan(got_) && isnan(wanted_)))                                   \
            fail_msg("%s is %.17g, not %.17g", #actual, got_, wanted_);                            \
    } while (0)

/* Checks what has been written to a buffer, and empties it. */
#define assert_written(buf, expected)                                                              \
    do {                                                                                           \
        assert_string_equal(pl_buf_text(buf), expected);                                           \
        pl_buf_free(buf);                                                                          \
    } while (0)

/* The same sequence on every machine, so that a failure can be repeated. */
static inline uint64_t random_below(uint64_t *seed, uint64_t limit)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (*seed >> 16) % limit;
}

#endif
