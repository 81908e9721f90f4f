/* SPDX-License-Identifier: GPL-2.0-only */
/* pmu.capture: a recording that is kept in memory, and of which an alert saves its surroundings. */
#ifndef PL_OUTPUT_CAPTURE_H
#define PL_OUTPUT_CAPTURE_H

#include "output/format.h"

extern const struct pl_format pl_capture_format;
extern const struct pl_outlet pl_capture_outlet;

/* Before it starts: it is to remember at least so long. */
void pl_capture_remember(struct pl_sink *sink, uint64_t before_ns);
/* In the rules thread. The times are monotonic. */
void pl_capture_save(struct pl_sink *sink, uint64_t from_ns, uint64_t at_ns, uint64_t to_ns);

#endif
