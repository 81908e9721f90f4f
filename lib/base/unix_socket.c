/* SPDX-License-Identifier: GPL-2.0-only */
#include "base/unix_socket.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/thread.h"

int pl_socket_remove_stale(const struct sockaddr_un *address, int type)
{
    struct stat info;

    if (lstat(address->sun_path, &info))
        return 0;
    if (!S_ISSOCK(info.st_mode))
        return -EEXIST;
    int probe = socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    int code =
        probe < 0 || connect(probe, (const struct sockaddr *)address, sizeof(*address)) ? errno : 0;
    pl_close(&probe);
    if (!code || code == EAGAIN || code == EPROTOTYPE)
        return -EADDRINUSE;
    if (code == ECONNREFUSED)
        code = unlink(address->sun_path) ? errno : 0;
    return code == ENOENT ? 0 : -code;
}
