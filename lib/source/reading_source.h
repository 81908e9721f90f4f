/* SPDX-License-Identifier: GPL-2.0-only */
/* The sources of a watch that has readings from /proc. */
#ifndef PL_SOURCE_READING_SOURCE_H
#define PL_SOURCE_READING_SOURCE_H

#include "source/source.h"

/* Owns the plan's engine, and adds the readings to its batches. */
extern const struct pl_source_ops pl_reading_source;
/* Stands in for the engine where there is no counter: its batches are empty. */
extern const struct pl_source_ops pl_no_engine;

/* Wraps that in turn, for a budget on bytes in a slow watch. */
extern const struct pl_source_ops pl_stride_source;
bool pl_stride_is_needed(const struct pl_source_config *config);

#endif
