/* SPDX-License-Identifier: GPL-2.0-only */
/* Work that may never return, and that nothing can interrupt. */
#ifndef PL_SCRIPT_DEADLINE_H
#define PL_SCRIPT_DEADLINE_H

#include <stdbool.h>
#include <stdint.h>

/*
 * Runs `work` on a thread of its own, and waits. After false it is still running, on CPU time that
 * nobody else wants, and what it uses must be left alone for good.
 */
bool pl_finishes_within(uint64_t patience_ns, void (*work)(void *argument), void *argument);

#endif
