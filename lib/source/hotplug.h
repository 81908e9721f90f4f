/* SPDX-License-Identifier: GPL-2.0-only */
/* Tells cheaply when a CPU may have come or gone. */
#ifndef PL_SOURCE_HOTPLUG_H
#define PL_SOURCE_HOTPLUG_H

#include "source/source.h"

struct pl_hotplug {
    int fd;
    uint64_t changes, due_ns;
    bool lacking; /* a CPU is online and not counted, so every bin must be flagged */
    bool warned;
};

enum pl_hotplug_news {
    PL_HOTPLUG_NOTHING,
    PL_HOTPLUG_ROUTINE, /* it is time for a look all the same */
    PL_HOTPLUG_CHANGE,
};

/* Before the list of CPUs is read. */
void pl_hotplug_open(struct pl_hotplug *hotplug);
void pl_hotplug_close(struct pl_hotplug *hotplug);
enum pl_hotplug_news pl_hotplug_poll(struct pl_hotplug *hotplug, uint64_t now);
/* After each look. `cause` tells why a CPU could not be opened, and is empty if all could. */
void pl_hotplug_note_lack(struct pl_hotplug *hotplug, const struct pl_source_config *config,
                          const struct pl_error *cause);

#endif
