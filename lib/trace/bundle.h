/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Many system calls' tracepoints, taken through raw_syscalls. The kernel waits out a grace period
 * for each tracepoint that is closed, which for all of them is many seconds.
 */
#ifndef PL_TRACE_BUNDLE_H
#define PL_TRACE_BUNDLE_H

#include "base/sample.h"
#include "event/event.h"

struct pl_bundle;

/*
 * Makes the events that it takes into raw_syscalls' own. `sizes` has the bytes of each event's
 * plain fields. *bundle stays NULL if there are too few to be worth it. Free it with free().
 */
int pl_bundle_new(struct pl_event_list *events, const uint32_t *sizes, struct pl_bundle **bundle,
                  struct pl_error *error);
/* Whether it is opened for the others, or is one of those and is not opened. Both take NULL. */
bool pl_bundle_carries(const struct pl_bundle *bundle, size_t reading);
bool pl_bundle_is_carried(const struct pl_bundle *bundle, size_t reading);
/* Adds the kernel-side filter that lets a carrier's own calls through. */
void pl_bundle_filter(const struct pl_bundle *bundle, size_t reading, struct pl_buf *out);
/* Makes a carrier's sample that of its call's event. False if that is not wanted. */
bool pl_bundle_route(const struct pl_bundle *bundle, struct pl_sample *sample, const void *data);

#endif
