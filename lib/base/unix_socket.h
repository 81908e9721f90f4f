/* SPDX-License-Identifier: GPL-2.0-only */
/* The file of a Unix socket, which a run that was killed leaves behind. */
#ifndef PL_BASE_UNIX_SOCKET_H
#define PL_BASE_UNIX_SOCKET_H

#include <sys/socket.h>
#include <sys/un.h>

/*
 * Removes it if nobody listens there; `type` is SOCK_STREAM or SOCK_DGRAM. Gives 0 if the path is
 * free now, -EEXIST if it is no socket, -EADDRINUSE if it is served, or another negative errno.
 */
int pl_socket_remove_stale(const struct sockaddr_un *address, int type);

#endif
