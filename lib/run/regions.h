/* SPDX-License-Identifier: GPL-2.0-only */
/* pmu.regions: a watch whose rows are the named parts of a command. */
#ifndef PL_RUN_REGIONS_H
#define PL_RUN_REGIONS_H

#include "run/session.h"

int pl_declare_regions(struct pmulua_session *session, const struct pl_value *table,
                       const char *where, struct pl_watch **watch);
/* Before the commands are forked: gives each what its markers need. */
int pl_regions_prepare(struct pmulua_session *session);
bool pl_is_regions(const struct pl_watch *watch);

#endif
