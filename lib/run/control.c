/* SPDX-License-Identifier: GPL-2.0-only */
#include "run/control.h"

#include <dirent.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/spec.h"
#include "base/thread.h"
#include "base/unix_socket.h"

#define SUFFIX ".marks"
/* An older time is not from this clock, or is from another time namespace. */
#define OLDEST (60 * PL_SECOND)
enum {
    PATIENCE_SECONDS = 2,
    PATH_SIZE = sizeof(((struct sockaddr_un *)0)->sun_path)
};

struct pl_control {
    int fd;
    struct sockaddr_un address, sender;
    socklen_t sender_size;
};

/* Makes it if need be. Whoever else could write there could pose as a run, or send marks. */
static int find_directory(char path[PATH_SIZE], struct pl_error *error)
{
    const char *own = secure_getenv("PMULUA_RUNTIME_DIR"), *xdg = secure_getenv("XDG_RUNTIME_DIR");
    struct stat info;

    if (own && *own)
        snprintf(path, PATH_SIZE, "%s", own);
    else if (geteuid() == 0 && !access("/run", W_OK))
        snprintf(path, PATH_SIZE, "/run/pmulua");
    else if (xdg && !stat(xdg, &info) && info.st_uid == geteuid())
        snprintf(path, PATH_SIZE, "%s/pmulua", xdg);
    else
        snprintf(path, PATH_SIZE, "/tmp/pmulua-%u", geteuid());
    bool made = !mkdir(path, 0700) || errno == EEXIST;
    if (!made || lstat(path, &info) || !S_ISDIR(info.st_mode) || info.st_uid != geteuid() ||
        (info.st_mode & 077))
        return pl_fail(error, EPERM,
                       "cannot use %s for marks: %s; name a private directory in "
                       "PMULUA_RUNTIME_DIR",
                       path, made ? "it is not this user's alone" : strerror(errno));
    return 0;
}

static int make_address(struct sockaddr_un *address, const char *directory, const char *name,
                        struct pl_error *error)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (snprintf(address->sun_path, PATH_SIZE, "%s%s%s", directory, *directory ? "/" : "", name) >=
        PATH_SIZE)
        return pl_fail(error, ENAMETOOLONG,
                       "%.200s is too long a path for a socket, which has %d bytes; choose another",
                       *directory ? directory : name, PATH_SIZE - 1);
    return 0;
}

/* Gives a descriptor or a negative errno. */
static int connect_to(const struct sockaddr_un *address)
{
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    if (fd >= 0 && !connect(fd, (const struct sockaddr *)address, sizeof(*address)))
        return fd;
    int result = -errno;
    pl_close(&fd);
    return result;
}

/* The next socket of a run, which may be stale. */
static bool next_run(DIR *listing, const char *directory, struct sockaddr_un *address)
{
    struct pl_error ignored;

    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        const char *suffix = strrchr(entry->d_name, '.');

        if (suffix && !strcmp(suffix, SUFFIX) &&
            !make_address(address, directory, entry->d_name, &ignored))
            return true;
    }
    return false;
}

static int choose_address(struct sockaddr_un *address, struct pl_error *error)
{
    char directory[PATH_SIZE], name[40];
    int result = find_directory(directory, error);

    if (result)
        return result;
    DIR *listing = opendir(directory);
    while (next_run(listing, directory, address))
        pl_socket_remove_stale(address, SOCK_DGRAM);
    if (listing)
        closedir(listing);
    /* A daemon has several, and pid namespaces may share the directory. */
    snprintf(name, sizeof(name), "%d-%" PRIx32 SUFFIX, getpid(), (uint32_t)pl_now());
    return make_address(address, directory, name, error);
}

int pl_control_open(const char *path, struct pl_control **out, struct pl_error *error)
{
    struct pl_control control = {0};
    int result = path ? make_address(&control.address, "", path, error)
                      : choose_address(&control.address, error);

    if (result)
        return result;
    pl_socket_remove_stale(&control.address, SOCK_DGRAM);
    control.fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    *out = malloc(sizeof(control));
    /* The file takes its mode from the socket, so it is never open to others. */
    if (*out && control.fd >= 0 && !fchmod(control.fd, 0600) &&
        !bind(control.fd, (struct sockaddr *)&control.address, sizeof(control.address))) {
        **out = control;
        return 0;
    }
    result = pl_fail(error, EADDRINUSE, "cannot listen for marks at %s: %s; choose another path",
                     control.address.sun_path, strerror(errno));
    pl_close(&control.fd);
    free(*out);
    *out = NULL;
    return result;
}

void pl_control_close(struct pl_control *control)
{
    if (!control)
        return;
    unlink(control->address.sun_path);
    pl_close(&control->fd);
    free(control);
}

int pl_control_fd(const struct pl_control *control)
{
    return control ? control->fd : -1;
}

const char *pl_control_path(const struct pl_control *control)
{
    return control ? control->address.sun_path : NULL;
}

bool pl_control_receive(struct pl_control *control, struct pl_mark *mark)
{
    char text[PL_MARK_SIZE + 32];

    control->sender_size = sizeof(control->sender);
    ssize_t size = recvfrom(control->fd, text, sizeof(text) - 1, 0,
                            (struct sockaddr *)&control->sender, &control->sender_size);
    if (size < 0)
        return false;
    text[size] = '\0';
    size_t length = strcspn(text, "\n");
    uint64_t now = pl_now(), sent = strtoull(text + length, NULL, 10);
    *mark = (struct pl_mark){.mono_ns = sent && sent <= now && now - sent < OLDEST ? sent : now};
    if (length < PL_MARK_SIZE)
        memcpy(mark->name, text, length);
    return true;
}

void pl_control_answer(const struct pl_control *control)
{
    if (control->sender_size > sizeof(sa_family_t))
        sendto(control->fd, "\n", 1, MSG_NOSIGNAL, (const struct sockaddr *)&control->sender,
               control->sender_size);
}

static int send_to(const struct sockaddr_un *address, const char *text, struct pl_error *error)
{
    static const struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
    static const struct sockaddr any = {.sa_family = AF_UNIX};
    int fd = connect_to(address), code = -fd;
    char answer;

    if (fd >= 0) {
        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
        /* Binding to no name gives it an address to answer to. */
        bool sent = !bind(fd, &any, sizeof(any.sa_family)) &&
                    send(fd, text, strlen(text), MSG_NOSIGNAL) >= 0;
        code = sent && recv(fd, &answer, 1, 0) == 1 ? 0 : errno;
        pl_close(&fd);
    }
    if (code == EAGAIN)
        return pl_fail(error, ETIMEDOUT,
                       "the run at %s has not answered in %d s; it may be paused, or ending",
                       address->sun_path, PATIENCE_SECONDS);
    return !code
               ? 0
               : pl_fail(error, code, "cannot reach a run at %s: %s; check the path, and the user",
                         address->sun_path, strerror(code));
}

int pl_control_send(const char *path, const char *name, struct pl_error *error)
{
    char text[PL_MARK_SIZE + 32], directory[PATH_SIZE];
    struct sockaddr_un address;
    int result = pl_mark_check(name, error);

    snprintf(text, sizeof(text), "%s\n%" PRIu64, name, pl_now());
    if (!result)
        result = path ? make_address(&address, "", path, error) : find_directory(directory, error);
    if (result || path)
        return result ? result : send_to(&address, text, error);

    DIR *listing = opendir(directory);
    struct pl_error why;
    bool any = false;
    while (next_run(listing, directory, &address)) {
        int failure = send_to(&address, text, &why);

        if (failure == -ECONNREFUSED || failure == -ENOENT)
            continue;
        any = true;
        if (failure)
            result = pl_fail(error, -failure, "%s", why.text);
    }
    if (listing)
        closedir(listing);
    return any ? result
               : pl_fail(error, ESRCH,
                         "no run of this user listens for marks in %s; start one first, or give "
                         "its --control path",
                         directory);
}
