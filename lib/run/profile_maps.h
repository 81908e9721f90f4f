/* SPDX-License-Identifier: GPL-2.0-only */
/* Follows what code each process has where, and so turns a sample's addresses into frames. */
#ifndef PL_RUN_PROFILE_MAPS_H
#define PL_RUN_PROFILE_MAPS_H

#include "base/sample.h"
#include "run/profile_names.h"

/* Zeroed is empty. What finds no memory is only left unknown. */
struct pl_maps {
    bool blind; /* the kernel does not tell us of every change */
    struct pl_map spaces, images;
    struct pl_kernel_names kernel;
    uint64_t swept_ns;
    int distrusted_pid; /* the last whose JIT map was refused */
};

/* Reads a process that is there already, since it may be gone when its samples are looked at. */
void pl_maps_read(struct pl_maps *maps, int pid);
/* Takes a map, a fork or an exec. */
void pl_maps_note(struct pl_maps *maps, const struct pl_sample *sample);
/* Gives how many frames there are: at least 1. They last until the next call. */
size_t pl_maps_resolve(struct pl_maps *maps, const struct pl_sample *sample,
                       struct pl_frame frames[PL_DEEPEST_STACK]);
void pl_maps_clear(struct pl_maps *maps);

#endif
