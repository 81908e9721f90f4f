/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * pmulua-spawn starts the programs of alerts. A host such as collectd ignores or steals SIGCHLD and
 * holds descriptors and signal settings that they must not inherit, so it cannot do that itself.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "action/helper_queue.h"
#include "base/clock.h"

/* How long after the end of the run waiting jobs may still start. */
#define GRACE (10 * PL_SECOND)
enum {
    /* So that a flood of requests cannot put off a timeout. */
    MOST_IN_A_ROUND = 256
};

/* Failures add up here for as long as the library is not reading. */
static struct pl_spawn_reply reply;

/* Whether the call may work the next time. */
static bool will_pass(int code)
{
    return code == EAGAIN || code == ENOMEM || code == ENOBUFS || code == EIO;
}

static void send_reply(void)
{
    if (send(PL_HELPER_FD, &reply, sizeof(reply), MSG_DONTWAIT | MSG_NOSIGNAL) >= 0 ||
        !will_pass(errno))
        reply.failures = 0;
}

void job_report(const struct job *job, const char *format, ...)
{
    int used = snprintf(reply.text, sizeof(reply.text), "%.600s ", job ? job->label : "an action");
    va_list args;

    va_start(args, format);
    vsnprintf(reply.text + used, sizeof(reply.text) - (size_t)used, format, args);
    va_end(args);
    reply.failures++;
    send_reply();
}

/* False once the library has sent its last. */
static bool receive(struct queue *queue)
{
    static char packet[PL_LARGEST_REQUEST];

    for (int i = 0; i < MOST_IN_A_ROUND && queue_has_room(queue); i++) {
        ssize_t size = recv(PL_HELPER_FD, packet, sizeof(packet), MSG_DONTWAIT);

        /* It has gone with replies unread, and its last requests come after this error. */
        if (size < 0 && errno == ECONNRESET)
            continue;
        if (size < 0 && will_pass(errno))
            break;
        if (size <= 0)
            return false;
        struct job *job = job_parse(packet, (size_t)size);
        if (job)
            queue_add(queue, job);
        else
            job_report(NULL, "was not run: out of memory");
    }
    send_reply();
    return true;
}

int main(void)
{
    static struct queue queue;
    struct signalfd_siginfo ended;
    sigset_t children;

    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    sigprocmask(SIG_BLOCK, &children, NULL);
    int signals = signalfd(-1, &children, SFD_CLOEXEC | SFD_NONBLOCK);
    if (signals < 0) {
        perror(PL_HELPER_NAME);
        return 1;
    }
    if (fcntl(PL_HELPER_FD, F_SETFD, FD_CLOEXEC)) {
        fputs(PL_HELPER_NAME " is started by pmulua, and does nothing by itself\n", stderr);
        return 2;
    }
    queue_init(&queue);
    for (bool open = true;;) {
        uint64_t due = queue_supervise(&queue);
        struct timespec timeout = pl_timespec(pl_minus(due, pl_now()));
        short wanted =
            (short)((open && queue_has_room(&queue) ? POLLIN : 0) | (reply.failures ? POLLOUT : 0));
        struct pollfd fds[] = {{wanted ? PL_HELPER_FD : -1, wanted, 0}, {signals, POLLIN, 0}};

        if (!wanted && TAILQ_EMPTY(&queue.jobs))
            return 0;
        ppoll(fds, 2, due == PL_NEVER ? NULL : &timeout, NULL);
        if (fds[0].revents && reply.failures)
            send_reply();
        if (fds[0].revents && open && !receive(&queue)) {
            open = false;
            queue.last_start_ns = pl_now() + GRACE;
        }
        while (read(signals, &ended, sizeof(ended)) > 0)
            continue;
    }
}
