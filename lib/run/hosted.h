/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A session that its host drives, as `pmulua stat` does. It has one watch with a pace, and takes
 * marks only for a recording. Its command is forked at the start, but is no watch's default target,
 * and the host lets it go, sees it end and then stops the session.
 */
#ifndef PL_RUN_HOSTED_H
#define PL_RUN_HOSTED_H

#include "run/session.h"

/* Before declaring. From the start, the session's `done_bell` rings when counting has ended. */
void pl_hosted_begin(struct pmulua_session *session);
/* Switches a column on or off, or all of them if it is NULL, and waits until that is done. */
void pl_hosted_switch(struct pl_watch *watch, const struct pl_column *column, bool on);

#endif
