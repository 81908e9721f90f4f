/* SPDX-License-Identifier: GPL-2.0-only */
/* Follows a target's processes in /proc, and reads the memory and disk bytes of those that ran. */
#ifndef PL_SOURCE_READING_TASKS_H
#define PL_SOURCE_READING_TASKS_H

#include "source/reading_note.h"
#include "source/source.h"

struct pl_tasks;

/* *tasks must be freed even on failure. */
int pl_tasks_new(const struct pl_source_config *config, struct pl_tasks **tasks,
                 struct pl_error *error);
void pl_tasks_free(struct pl_tasks *tasks);
/*
 * Adds notes of what has changed since the last call. A process's CPU clock shows only at a tick or
 * a switch that it has run, so a last call should be `thorough`.
 */
void pl_tasks_read(struct pl_tasks *tasks, struct pl_notes *notes, uint64_t now, bool thorough);
/* Whether the target is a list of pids, and all of them have exited. */
bool pl_tasks_over(const struct pl_tasks *tasks);

#endif
