/* SPDX-License-Identifier: GPL-2.0-only */
#include "output/dialer.h"

#include <netinet/tcp.h>
#include <string.h>

#include "base/clock.h"
#include "base/thread.h"

#define PAUSE (500 * PL_MS)
#define CONNECT_PATIENCE (5 * PL_SECOND)
enum {
    SILENCE_MS = 30000 /* a peer that has vanished is otherwise believed in for 15 minutes */
};

void pl_dialer_clear(struct pl_dialer *dialer)
{
    pl_lookup_drop(dialer->lookup);
    dialer->lookup = NULL;
    dialer->next = NULL;
    pl_close(&dialer->fd);
}

static int end_round(struct pl_dialer *dialer, int result, uint64_t *deadline)
{
    pl_dialer_clear(dialer);
    *deadline = dialer->due_ns = pl_now() + PAUSE;
    return result;
}

static void fail(struct pl_dialer *dialer, int code)
{
    dialer->why = NULL;
    dialer->code = code;
    pl_close(&dialer->fd);
}

static void dial_next(struct pl_dialer *dialer)
{
    const struct addrinfo *to = dialer->next;

    dialer->next = to->ai_next;
    dialer->due_ns = pl_now() + CONNECT_PATIENCE;
    dialer->fd = socket(to->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (dialer->fd < 0 ||
        (connect(dialer->fd, to->ai_addr, to->ai_addrlen) && errno != EINPROGRESS))
        fail(dialer, errno);
}

/* 0 once it is connected. */
static int progress_of(const struct pl_dialer *dialer)
{
    struct sockaddr_storage ours = {0}, theirs = {0};
    int code = 0;

    if (poll(&(struct pollfd){dialer->fd, POLLOUT, 0}, 1, 0) < 1)
        return pl_now() < dialer->due_ns ? EINPROGRESS : ETIMEDOUT;
    getsockopt(dialer->fd, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){sizeof(code)});
    getsockname(dialer->fd, (struct sockaddr *)&ours, &(socklen_t){sizeof(ours)});
    getpeername(dialer->fd, (struct sockaddr *)&theirs, &(socklen_t){sizeof(theirs)});
    /* Dialling a free local port for long enough connects a socket to itself. */
    return code ? code : memcmp(&ours, &theirs, sizeof(ours)) ? 0 : ECONNREFUSED;
}

int pl_dialer_step(struct pl_dialer *dialer, struct pollfd *wait, uint64_t *deadline)
{
    *wait = (struct pollfd){.fd = -1};
    *deadline = dialer->due_ns;
    if (!dialer->lookup && pl_now() < dialer->due_ns)
        return PL_DIALING;
    /* Afresh each time, because a server may come back at another address. */
    if (!dialer->lookup && !(dialer->lookup = pl_lookup_start(&dialer->address))) {
        fail(dialer, EAGAIN);
        return end_round(dialer, PL_DIAL_FAILED, deadline);
    }
    if (dialer->fd < 0 && !pl_lookup_done(dialer->lookup, &dialer->next, &dialer->why)) {
        *wait = (struct pollfd){pl_lookup_fd(dialer->lookup), POLLIN, 0};
        *deadline = PL_NEVER;
        return PL_DIALING;
    }
    while (dialer->fd >= 0 || dialer->next) {
        if (dialer->fd < 0) {
            dial_next(dialer);
            continue;
        }
        int code = progress_of(dialer), fd = dialer->fd;
        if (code == EINPROGRESS) {
            *wait = (struct pollfd){fd, POLLOUT, 0};
            *deadline = dialer->due_ns;
            return PL_DIALING;
        }
        if (!code) {
            setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){SILENCE_MS}, sizeof(int));
            dialer->fd = -1;
            fail(dialer, 0);
            return end_round(dialer, fd, deadline);
        }
        fail(dialer, code);
    }
    return end_round(dialer, PL_DIAL_FAILED, deadline);
}

const char *pl_dialer_problem(const struct pl_dialer *dialer)
{
    return dialer->why ? dialer->why : dialer->code ? strerror(dialer->code) : "no answer";
}
