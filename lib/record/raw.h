/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A stored row has each column's value and one enabled time, which in the usual case say all that
 * its readings do. The other readings are listed in JSON: [[counter,count,enabled,running],...].
 */
#ifndef PL_RECORD_RAW_H
#define PL_RECORD_RAW_H

#include "base/view.h"

/* Adds nothing if the values say it all. `values` may be NULL. Returns the enabled time. */
uint64_t pl_raw_write(struct pl_buf *out, const struct pl_schema *schema, const double *values,
                      const struct pl_reading *readings);
/* Into zeroed readings. `values` and `raw` may be NULL. False if `raw` is not of that form. */
bool pl_raw_read(const struct pl_schema *schema, const double *values, uint64_t enabled_ns,
                 const char *raw, struct pl_reading *readings);

#endif
