/* SPDX-License-Identifier: GPL-2.0-only */
/* From the keys that a program has built to values that the key tables can check. */
#ifndef PL_RUN_API_KEYS_H
#define PL_RUN_API_KEYS_H

#include "base/value.h"

/* Fills in a zeroed value, which borrows from `keys` and must be cleared even after a failure. */
int pl_keys_convert(const struct pmulua_keys *keys, struct pl_value *value, struct pl_error *error);

#endif
