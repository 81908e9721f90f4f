/* SPDX-License-Identifier: GPL-2.0-only */
/* Wraps any engine, to give it the intervals of a pl_pace_spec. */
#ifndef PL_SOURCE_PACE_H
#define PL_SOURCE_PACE_H

#include "source/source.h"

extern const struct pl_source_ops pl_pace_source;

/*
 * Reads the counters now, and from then on keeps or drops what `count` readings from `first` count.
 * The counters run on: reading them is as exact a boundary as stopping them, in every engine that
 * reads on a timer.
 */
void pl_pace_switch(struct pl_source *source, size_t first, size_t count, bool on);

#endif
