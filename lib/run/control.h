/* SPDX-License-Identifier: GPL-2.0-only */
/* The datagram socket that marks arrive on: a name, and on a second line the sender's time. */
#ifndef PL_RUN_CONTROL_H
#define PL_RUN_CONTROL_H

#include "base/view.h"

#define PL_CONTROL_VARIABLE "PMULUA_CONTROL"

struct pl_control;

/* With `path` NULL, it is made in this user's runtime directory. */
int pl_control_open(const char *path, struct pl_control **control, struct pl_error *error);
/* These accept NULL. */
void pl_control_close(struct pl_control *control);
int pl_control_fd(const struct pl_control *control);
const char *pl_control_path(const struct pl_control *control);

/* False if nothing is waiting. The mark has no name if the datagram made no sense. */
bool pl_control_receive(struct pl_control *control, struct pl_mark *mark);
/* Tells the last sender, if it has an address, that its mark has taken effect. */
void pl_control_answer(const struct pl_control *control);

/* Sends a mark and waits for the answer. With `path` NULL, to each run of this user. */
int pl_control_send(const char *path, const char *name, struct pl_error *error);

#endif
