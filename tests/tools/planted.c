/* SPDX-License-Identifier: GPL-2.0-only */
/* Commits the fault that it is told to, so that a test can see each sanitizer catch one. */
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static char *volatile block;
static volatile int number = INT_MAX;
static atomic_bool written;

static void *write_number(void *unused)
{
    number = 1;
    atomic_store_explicit(&written, 1, memory_order_relaxed);
    return unused;
}

/* Relaxed atomics keep the writes apart in time, and order nothing. */
static void race(void)
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, write_number, NULL))
        return;
    while (!atomic_load_explicit(&written, memory_order_relaxed))
        continue;
    number = 2;
    pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
    const char *fault = argc > 1 ? argv[1] : "";

    for (int i = 0; i < (strcmp(fault, "leak") ? 1 : 10); i++)
        block = malloc(8);
    if (!strcmp(fault, "overrun"))
        block[8] = 1;
    if (!strcmp(fault, "overflow"))
        number = number + 1;
    if (!strcmp(fault, "race"))
        race();
    free(block);
    return 0;
}
