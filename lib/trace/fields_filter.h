/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The kernel's event filters, for samples that no kernel will see again. libtraceevent's filters
 * are another language: they lack ~, and compare signed fields as unsigned.
 */
#ifndef PL_TRACE_FIELDS_FILTER_H
#define PL_TRACE_FIELDS_FILTER_H

#include "base/sample.h"
#include "trace/fields.h"

/*
 * 1 if the sample passes, 0 if not, -ENOENT if the tracepoint lacks a field, or -EINVAL. With no
 * sample it only checks the filter, and whether that fails never depends on the sample. The
 * sample's data must fit the tracepoint.
 */
int pl_filter_test(const char *filter, const struct pl_tracepoint *tracepoint,
                   const struct pl_sample *sample, struct pl_error *error);

#endif
