/* SPDX-License-Identifier: GPL-2.0-only */
/* Intel's topdown-* events are shares of `slots`, and open only in a group that it leads. */
#ifndef PL_SOURCE_TOPDOWN_H
#define PL_SOURCE_TOPDOWN_H

#include "event/event.h"

bool pl_topdown_needs_slots(const struct pl_event *event);
/* The leader for such an event. */
struct perf_event_attr pl_topdown_slots(const struct perf_event_attr *attr);
bool pl_topdown_is_slots_of(const struct pl_event *leader, const struct pl_event *event);
/* Puts those that have no group into one, and appends a spare leader to each of their groups. */
int pl_topdown_add_slots(struct pl_event_list *events, struct pl_error *error);

#endif
