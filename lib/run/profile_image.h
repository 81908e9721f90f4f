/* SPDX-License-Identifier: GPL-2.0-only */
/* What is mapped into processes as code, kept once however many have it. */
#ifndef PL_RUN_PROFILE_IMAGE_H
#define PL_RUN_PROFILE_IMAGE_H

#include "base/map.h"
#include "record/hit.h"

enum {
    PL_BUILD_ID_BYTES = 32
};

struct pl_image {
    struct pl_module module;
    size_t users, key_size;
    bool is_anonymous; /* and so perhaps a JIT compiler's */
    bool was_read;     /* for its build id */
    /* The key, from here on. The kernel tells the one or the other. */
    uint64_t inode;
    char build_id[2 * PL_BUILD_ID_BYTES + 1], path[];
};

/* Adds a user to it. NULL without memory. */
struct pl_image *pl_image_get(struct pl_map *images, const char *path, uint64_t inode,
                              const uint8_t *build_id, size_t id_size);
void pl_image_drop(struct pl_map *images, struct pl_image *image);
/* Finds the build id, if it can still reach the very file that `pid` has mapped. */
void pl_image_identify(struct pl_image *image, int pid);

#endif
