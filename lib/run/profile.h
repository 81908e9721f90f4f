/* SPDX-License-Identifier: GPL-2.0-only */
/* pmu.profile: a watch whose rows add up samples, and whose recordings keep them. */
#ifndef PL_RUN_PROFILE_H
#define PL_RUN_PROFILE_H

#include "run/session.h"

/* Leaves its message in the session. */
int pl_declare_profile(struct pmulua_session *session, const struct pl_value *table,
                       const char *where, struct pl_watch **watch);
/* Once it is open. All 0 for any other watch. */
struct pl_profile pl_profile_of(const struct pl_watch *watch);

#endif
