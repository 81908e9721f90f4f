/* SPDX-License-Identifier: GPL-2.0-only */
/* The identities that are alive, for watches that write a row for each whether or not it ran. */
#ifndef PL_RULE_ROSTER_H
#define PL_RULE_ROSTER_H

#include "base/batch.h"
#include "base/map.h"

/* Learns the batch's births and ends. */
void pl_roster_learn(struct pl_map *roster, const struct pl_batch *batch);
/* Also adds a row of zeros for each identity that it lacks. */
void pl_roster_fill(struct pl_map *roster, struct pl_batch *batch);
void pl_roster_clear(struct pl_map *roster);

#endif
