/* SPDX-License-Identifier: GPL-2.0-only */
/* A pidfile that is followed. It names one process, and no later one that gets the same pid. */
#ifndef PL_TARGET_PIDFILE_H
#define PL_TARGET_PIDFILE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

/* Zeroed, it names nobody. */
struct pl_pidfile {
    int pid;
    /* Private. */
    struct timespec written;
    uint64_t read_ns, read_ticks; /* when that writing was first seen */
};

/* True if it has been written since the last call. */
bool pl_pidfile_read(struct pl_pidfile *file, const char *path);
/* Either time of birth may be 0 for unknown. The ticks are those of /proc/PID/stat. */
bool pl_pidfile_names(const struct pl_pidfile *file, int pid, uint64_t born_ns,
                      uint64_t start_ticks);

#endif
