/* SPDX-License-Identifier: GPL-2.0-only */
/* Threads that take no signals, and a way to wake one that polls. */
#ifndef PL_BASE_THREAD_H
#define PL_BASE_THREAD_H

#include <pthread.h>

#include "base/error.h"

/* With every signal blocked, the host keeps its signals and a closed pipe is only EPIPE. */
int pl_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument,
                    struct pl_error *error);
/* A condition whose deadlines are on the monotonic clock. */
void pl_cond_init(pthread_cond_t *cond);
/* False once `deadline_ns` has passed; PL_NEVER waits for ever. */
bool pl_cond_wait_until(pthread_cond_t *cond, pthread_mutex_t *lock, uint64_t deadline_ns);

/* A bell is an eventfd. Ringing it is safe in a signal handler. */
int pl_bell_new(void);
void pl_bell_ring(int bell);
void pl_bell_quiet(int bell);
/* Closes *fd unless it is negative, and makes it so. */
void pl_close(int *fd);

#endif
