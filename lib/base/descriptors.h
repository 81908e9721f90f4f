/* SPDX-License-Identifier: GPL-2.0-only */
/* The limit on open files. */
#ifndef PL_BASE_DESCRIPTORS_H
#define PL_BASE_DESCRIPTORS_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* The usual soft limit. A host that uses select() relies on it, so it stays while it is enough. */
#define PL_USUAL_DESCRIPTORS 1024

/* The soft limit. */
size_t pl_descriptors_limit(void);
size_t pl_descriptors_in_use(void);
/* To the hard limit. False if it was there already. */
bool pl_descriptors_raise(void);
/* Undoes that in a child, for the programs that it will start. */
void pl_descriptors_restore(pid_t child);

#endif
