/* SPDX-License-Identifier: GPL-2.0-only */
/* Preloaded, after a sanitizer's runtime, into a plain program that loads a sanitized plugin. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

/* The programs that it starts are not ours to check. */
__attribute__((constructor)) static void spare_children(void)
{
    unsetenv("LD_PRELOAD");
}

/* A report at exit can name only the plugins that are still there. */
int dlclose(void *handle)
{
    (void)handle;
    return 0;
}

/* TSan does not know this way to join a thread. */
int pthread_clockjoin_np(pthread_t thread, void **result, clockid_t clock,
                         const struct timespec *deadline)
{
    const long long second = 1000000000;
    struct timespec now, date;

    clock_gettime(clock, &now);
    clock_gettime(CLOCK_REALTIME, &date);
    long long ns = (date.tv_sec + deadline->tv_sec - now.tv_sec) * second + date.tv_nsec +
                   deadline->tv_nsec - now.tv_nsec;
    return pthread_timedjoin_np(thread, result, &(struct timespec){ns / second, ns % second});
}
