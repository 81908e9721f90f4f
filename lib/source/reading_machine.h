/* SPDX-License-Identifier: GPL-2.0-only */
/* The machine's own memory, disk and network. */
#ifndef PL_SOURCE_READING_MACHINE_H
#define PL_SOURCE_READING_MACHINE_H

#include "base/map.h"
#include "source/reading_note.h"

/* Starts zeroed, but for `kinds`. */
struct pl_machine {
    unsigned kinds; /* a bit for each that is wanted */
    /* Private. */
    uint64_t last[PL_OS_KINDS], rounds;
    bool seen[PL_OS_KINDS], unreadable[PL_OS_KINDS];
    struct pl_map interfaces; /* by name */
};

/* Adds a note of what has changed since the last call. */
void pl_machine_read(struct pl_machine *machine, struct pl_notes *notes);
void pl_machine_clear(struct pl_machine *machine);

#endif
