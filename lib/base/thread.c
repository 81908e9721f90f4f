/* SPDX-License-Identifier: GPL-2.0-only */
#include "base/thread.h"

#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"

int pl_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument,
                    struct pl_error *error)
{
    sigset_t all, old;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    int result = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    if (result)
        return pl_fail(error, result, "cannot start a thread: %s; check ulimit -u and ulimit -v",
                       strerror(result));
    pthread_setname_np(*thread, name);
    return 0;
}

void pl_cond_init(pthread_cond_t *cond)
{
    pthread_condattr_t attr;

    pthread_condattr_init(&attr);
    pthread_condattr_setclock(&attr, CLOCK_MONOTONIC);
    pthread_cond_init(cond, &attr);
    pthread_condattr_destroy(&attr);
}

bool pl_cond_wait_until(pthread_cond_t *cond, pthread_mutex_t *lock, uint64_t deadline_ns)
{
    struct timespec deadline = pl_timespec(deadline_ns);

    if (deadline_ns == PL_NEVER)
        return pthread_cond_wait(cond, lock) == 0;
    return pthread_cond_timedwait(cond, lock, &deadline) == 0;
}

int pl_bell_new(void)
{
    return eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
}

void pl_bell_ring(int bell)
{
    int saved = errno;

    eventfd_write(bell, 1);
    errno = saved;
}

void pl_bell_quiet(int bell)
{
    eventfd_t rings;

    eventfd_read(bell, &rings);
}

void pl_close(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}
