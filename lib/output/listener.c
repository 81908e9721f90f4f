/* SPDX-License-Identifier: GPL-2.0-only */
#include "output/listener.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/unix_socket.h"
#include "output/outlet.h"

static int fail_to_listen(const char *path, int code, struct pl_error *error)
{
    const char *remedy = code == ENOENT                    ? "make its folder first"
                         : code == EACCES || code == EPERM ? "change its folder's owner or mode"
                         : code == EMFILE                  ? "raise ulimit -n"
                                                           : "choose another path";

    return pl_fail(error, code, "cannot listen on %s: %s; %s", path, strerror(code), remedy);
}

static int remove_if_stale(const struct sockaddr_un *address, struct pl_error *error)
{
    const char *path = address->sun_path;
    int code = -pl_socket_remove_stale(address, SOCK_STREAM);

    if (code == EEXIST)
        return pl_fail(error, EEXIST,
                       "cannot listen on %s: it exists, and is not a socket; move it away, or "
                       "choose another path",
                       path);
    if (code == EADDRINUSE)
        return pl_fail(error, EADDRINUSE,
                       "cannot listen on %s: another program does; stop it, or choose another path",
                       path);
    return code ? fail_to_listen(path, code, error) : 0;
}

int pl_listener_open(struct pl_listener *listener, const char *path, mode_t mode,
                     struct pl_error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
    int result = remove_if_stale(&address, error);
    if (result)
        return result;
    listener->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    /* The file is born with the socket's mode, less the umask, so it is never too open. */
    if (listener->fd < 0 || fchmod(listener->fd, mode) ||
        bind(listener->fd, (struct sockaddr *)&address, sizeof(address)) ||
        listen(listener->fd, SOMAXCONN) || lstat(path, &listener->file) ||
        ((listener->file.st_mode & 0777) != mode &&
         fchmodat(AT_FDCWD, path, mode, AT_SYMLINK_NOFOLLOW))) {
        result = fail_to_listen(path, errno, error);
        pl_listener_close(listener, AT_FDCWD, path);
    }
    return result;
}

void pl_listener_close(struct pl_listener *listener, int base, const char *path)
{
    struct stat info;

    if (listener->fd >= 0 && !fstatat(base, path, &info, AT_SYMLINK_NOFOLLOW) &&
        pl_same_file(&info, &listener->file))
        unlinkat(base, path, 0);
    pl_close(&listener->fd);
}
