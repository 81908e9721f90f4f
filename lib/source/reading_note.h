/* SPDX-License-Identifier: GPL-2.0-only */
/* What has changed in /proc, on its way from the thread that reads it to a watch's rows. */
#ifndef PL_SOURCE_READING_NOTE_H
#define PL_SOURCE_READING_NOTE_H

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "base/batch.h"
#include "event/event.h"

enum {
    PL_DISK_READINGS = 1 << PL_OS_READ | 1 << PL_OS_WRITE,
    PL_NOBODY = -1 /* the pid of bytes that are the target's, but no known process's */
};

/* Everything in it is a difference, so that the notes of many processes add up in one row. */
struct pl_note {
    STAILQ_ENTRY(pl_note) link;
    uint64_t time_ns;
    int pid;
    int members; /* 1 as it joins its row, and -1 as it leaves */
    int unreadable[PL_OS_KINDS];
    int64_t values[PL_OS_KINDS];
    unsigned flags; /* of a row */
    char name[];    /* or the cgroup's path */
};

STAILQ_HEAD(pl_notes, pl_note);

/* Appends a blank one. NULL without memory. */
static inline struct pl_note *pl_note_add(struct pl_notes *notes, int pid, const char *name)
{
    size_t size = strlen(name) + 1;
    struct pl_note *note = calloc(1, sizeof(*note) + size);

    if (!note)
        return NULL;
    note->pid = pid;
    memcpy(note->name, name, size);
    STAILQ_INSERT_TAIL(notes, note, link);
    return note;
}

static inline void pl_notes_clear(struct pl_notes *notes)
{
    for (struct pl_note *note = STAILQ_FIRST(notes), *next; note; note = next) {
        next = STAILQ_NEXT(note, link);
        free(note);
    }
    STAILQ_INIT(notes);
}

#endif
