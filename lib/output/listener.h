/* SPDX-License-Identifier: GPL-2.0-only */
/* A listening Unix socket, and its file. */
#ifndef PL_OUTPUT_LISTENER_H
#define PL_OUTPUT_LISTENER_H

#include <sys/stat.h>

#include "base/error.h"

struct pl_listener {
    int fd; /* -1 while it is closed */
    struct stat file;
};

/* Replaces a socket file that nobody listens on, and nothing else. */
int pl_listener_open(struct pl_listener *listener, const char *path, mode_t mode,
                     struct pl_error *error);
/* Removes the file, if it is still ours. A relative `path` starts from the folder `base`. */
void pl_listener_close(struct pl_listener *listener, int base, const char *path);

#endif
