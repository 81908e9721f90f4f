/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Code that reads /proc takes a failure to mean "it has gone", and much else does without what it
 * cannot get. If the cause was a lack of memory or descriptors, or an I/O error, that would be a
 * wrong number. So each thread keeps a note of such failures, which whoever drives it must take.
 */
#ifndef PL_BASE_SHORTAGE_H
#define PL_BASE_SHORTAGE_H

#include <stdbool.h>

#include "base/error.h"

/* Whether this errno says nothing about what was asked for. */
bool pl_is_shortage(int code);
/* Keeps it if it is one. shortage_calls.c does so for allocations, opens and reads. */
void pl_shortage_note(int code);
/* The thread's last, or 0 if there was none since it was taken. */
int pl_shortage_take(void);
/* Takes it, and makes it the result of a step, in place of success or of a misleading error. */
int pl_shortage_check(int result, struct pl_error *error);
/* How many the thread has had, taken or not. */
unsigned pl_shortage_count(void);

#endif
