/* SPDX-License-Identifier: GPL-2.0-only */
/* The sources of a watch that has readings from /proc. */
#ifndef PL_SOURCE_READING_SOURCE_H
#define PL_SOURCE_READING_SOURCE_H

#include "source/source.h"

/* Owns the plan's engine, and adds the readings to its batches. */
extern const struct pl_source_ops pl_reading_source;
/* Stands in for the engine where there is no counter: its batches are empty. */
extern const struct pl_source_ops pl_no_engine;

/* Whether any of its readings is a count of bytes, not a level. */
bool pl_readings_have_bytes(const struct pl_source_config *config);

/* Wraps that in turn, for a budget on bytes in a slow watch. */
extern const struct pl_source_ops pl_stride_source;
bool pl_stride_is_needed(const struct pl_source_config *config);

#endif
