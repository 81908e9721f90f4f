/* SPDX-License-Identifier: GPL-2.0-only */
/* What the fuzz targets share. Each defines fuzz_set_up and fuzz_one. */
#ifndef PL_TESTS_HARNESS_H
#define PL_TESTS_HARNESS_H

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"

/* What every clock reads. */
#define FUZZ_NOW (1000 * PL_SECOND)

void fuzz_set_up(void);
/* `text` is a copy of the input with a NUL after it, and may be changed. */
void fuzz_one(char *text, size_t size);

_Noreturn void fuzz_fail(const char *file, int line, const char *claim);
#define CHECK(claim) ((claim) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #claim))

/* For calls to give their messages to. */
extern struct pl_error fuzz_error;
/* Whether the call succeeded. If it did not, it must have said why. */
#define SUCCEEDS(call) (fuzz_error.text[0] = '\0', fuzz_succeeded(call))
bool fuzz_succeeded(int status);

/* The path of a file in memory that holds these bytes until the next call. */
const char *fuzz_file(const void *data, size_t size);
/* A path in a folder that is removed at exit. It lasts until the next call. */
const char *fuzz_path(const char *name);

static inline bool same_number(double a, double b)
{
    return a == b || (isnan(a) && isnan(b));
}

#endif
