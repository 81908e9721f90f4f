/* SPDX-License-Identifier: GPL-2.0-only */
/* Terms as the bits that one PMU's sysfs directory assigns to them. */
#ifndef PL_EVENT_FORMAT_H
#define PL_EVENT_FORMAT_H

#include "event/parser.h"

/*
 * Fills in all of `event` but its name. `pmu` comes from a listing of sysfs. Without a shelf, no
 * term is a vendor's name. -ENODEV says that the event is sound, but not for this machine.
 */
int pl_format_encode(struct pl_event *event, const char *pmu, const struct pl_terms *terms,
                     const struct pl_shelf *shelf, struct pl_error *error);

#endif
