/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Preloaded, this keeps the number of the heap's small blocks, and the size of all, in the file
 * $HEAP_TALLY.PROGRAM, if that exists. Resident memory is too coarse to show a small leak.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* glibc's own, under names that need no dlsym, which would allocate. */
void *real_malloc(size_t size) __asm__("__libc_malloc");
void *real_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *real_realloc(void *block, size_t size) __asm__("__libc_realloc");
void real_free(void *block) __asm__("__libc_free");

enum {
    PAGE_OF_A_CACHE = 4096 /* SQLite takes minutes to fill its own */
};

static struct tally {
    atomic_llong blocks, bytes;
} unseen, *tally = &unseen;

static void *note(void *block, long long sign)
{
    if (block) {
        long long size = (long long)malloc_usable_size(block);

        tally->blocks += size < PAGE_OF_A_CACHE ? sign : 0;
        tally->bytes += sign * size;
    }
    return block;
}

void *malloc(size_t size)
{
    return note(real_malloc(size), 1);
}

void *calloc(size_t nmemb, size_t size)
{
    return note(real_calloc(nmemb, size), 1);
}

void *realloc(void *ptr, size_t size)
{
    void *moved = real_realloc(note(ptr, -1), size);

    note(moved || !size ? moved : ptr, 1);
    return moved;
}

void free(void *ptr)
{
    real_free(note(ptr, -1));
}

static void leave_to_parent(void)
{
    tally = &unseen;
}

__attribute__((constructor)) static void share(void)
{
    const char *stem = getenv("HEAP_TALLY");
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s.%s", stem ? stem : "", program_invocation_short_name);
    int fd = stem ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (fd < 0)
        return;
    void *shared = mmap(NULL, sizeof(*tally), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    if (shared != MAP_FAILED)
        tally = shared;
    pthread_atfork(NULL, NULL, leave_to_parent);
}
