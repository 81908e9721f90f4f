/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The calls that can fail, by kind. The C library's own system calls cannot be replaced, so those
 * of its functions that make them stand for them.
 */
#undef _FORTIFY_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <mntent.h>
#include <pthread.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "fail.h"

#define CALLER __builtin_return_address(0)
#define FAILS(kind, code) fail_now(kind, __func__, CALLER, code)
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define REPLACE(type, name, fails, failure, parameters, arguments)                                 \
    type name parameters                                                                           \
    {                                                                                              \
        return (fails) ? (failure) : NEXT(name) arguments;                                         \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* ---- alloc ---- */

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void __libc_free(void *block);

/* Lua tries once more, so the same request straight after the failure fails too. */
static bool starves(const char *function, void *caller, size_t size)
{
    static _Thread_local struct {
        void *caller;
        size_t size;
    } last __attribute__((tls_model("initial-exec")));
    bool again = last.caller == caller && last.size == size;

    last.caller = NULL;
    if (again && fail_may_repeat) {
        errno = ENOMEM;
        return true;
    }
    if (!fail_now("alloc", function, caller, ENOMEM))
        return false;
    last.caller = caller;
    last.size = size;
    return true;
}

static void *counted(void *block)
{
    fail_blocks += block != NULL;
    return block;
}

void *malloc(size_t size)
{
    return starves(__func__, CALLER, size) ? NULL : counted(__libc_malloc(size));
}

void *calloc(size_t count, size_t size)
{
    return starves(__func__, CALLER, size) ? NULL : counted(__libc_calloc(count, size));
}

void *realloc(void *block, size_t size)
{
    if (size && starves(__func__, CALLER, size))
        return NULL;
    fail_blocks -= block && !size;
    return block ? __libc_realloc(block, size) : counted(__libc_malloc(size));
}

void free(void *block)
{
    fail_blocks -= block != NULL;
    __libc_free(block);
}

/* ---- open: whatever makes a descriptor ---- */

#define OPENS FAILS("open", ENFILE)
#define MODE_AFTER(flags)                                                                          \
    __extension__({                                                                                \
        va_list rest;                                                                              \
        va_start(rest, flags);                                                                     \
        mode_t mode = va_arg(rest, mode_t);                                                        \
        va_end(rest);                                                                              \
        mode;                                                                                      \
    })

typedef int keep_fn(const struct dirent *);
typedef int order_fn(const struct dirent **, const struct dirent **);

/* clang-format off */
REPLACE(int, open, OPENS, -1, (const char *a, int b, ...), (a, b, MODE_AFTER(b)))
REPLACE(int, open64, OPENS, -1, (const char *a, int b, ...), (a, b, MODE_AFTER(b)))
REPLACE(int, openat, OPENS, -1, (int a, const char *b, int c, ...), (a, b, c, MODE_AFTER(c)))
REPLACE(FILE *, fopen, OPENS, NULL, (const char *a, const char *b), (a, b))
REPLACE(FILE *, fopen64, OPENS, NULL, (const char *a, const char *b), (a, b))
REPLACE(FILE *, setmntent, OPENS, NULL, (const char *a, const char *b), (a, b))
REPLACE(DIR *, opendir, OPENS, NULL, (const char *a), (a))
REPLACE(int, scandirat, OPENS, -1,
        (int a, const char *b, struct dirent ***c, keep_fn *d, order_fn *e), (a, b, c, d, e))
REPLACE(int, mkostemp, OPENS, -1, (char *a, int b), (a, b))
REPLACE(int, memfd_create, OPENS, -1, (const char *a, unsigned b), (a, b))
REPLACE(int, socket, OPENS, -1, (int a, int b, int c), (a, b, c))
REPLACE(int, socketpair, OPENS, -1, (int a, int b, int c, int d[2]), (a, b, c, d))
REPLACE(int, accept4, OPENS, -1, (int a, __SOCKADDR_ARG b, socklen_t *c, int d), (a, b, c, d))
REPLACE(int, signalfd, OPENS, -1, (int a, const sigset_t *b, int c), (a, b, c))
REPLACE(int, pipe2, OPENS, -1, (int a[2], int b), (a, b))
REPLACE(int, eventfd, OPENS, -1, (unsigned a, int b), (a, b))
REPLACE(int, epoll_create1, OPENS, -1, (int a), (a))
REPLACE(int, timerfd_create, OPENS, -1, (int a, int b), (a, b))
REPLACE(int, pidfd_open, OPENS, -1, (pid_t a, unsigned b), (a, b))
/* clang-format on */

int fcntl(int fd, int command, ...)
{
    va_list rest;

    va_start(rest, command);
    long argument = va_arg(rest, long);
    va_end(rest);
    return command == F_DUPFD_CLOEXEC && OPENS ? -1 : NEXT(fcntl)(fd, command, argument);
}

long syscall(long number, ...)
{
    long args[6];
    va_list rest;

    va_start(rest, number);
    for (int i = 0; i < 6; i++)
        args[i] = va_arg(rest, long);
    va_end(rest);
    if ((number == SYS_perf_event_open || number == SYS_bpf) && OPENS)
        return -1;
    return NEXT(syscall)(number, args[0], args[1], args[2], args[3], args[4], args[5]);
}

/* ---- mmap: also what needs a new stack or address space ---- */

#define MAPS FAILS("mmap", ENOMEM)

static long in_pages(size_t size)
{
    long page = getpagesize();

    return ((long)size + page - 1) / page * page;
}

void *mmap(void *at, size_t size, int protection, int flags, int fd, off_t offset)
{
    void *mapping = MAPS ? MAP_FAILED : NEXT(mmap)(at, size, protection, flags, fd, offset);

    if (mapping != MAP_FAILED && !(flags & MAP_FIXED))
        fail_mapped += in_pages(size);
    return mapping;
}

void *mmap64(void *, size_t, int, int, int, off64_t) __attribute__((alias("mmap")));

int munmap(void *at, size_t size)
{
    int result = NEXT(munmap)(at, size);

    fail_mapped -= result ? 0 : in_pages(size);
    return result;
}

/* clang-format off */
REPLACE(pid_t, fork, MAPS, -1, (void), ())
REPLACE(int, pthread_create, MAPS, EAGAIN,
        (pthread_t *a, const pthread_attr_t *b, void *(*c)(void *), void *d), (a, b, c, d))
REPLACE(int, posix_spawn, MAPS, ENOMEM,
        (pid_t *a, const char *b, const posix_spawn_file_actions_t *c, const posix_spawnattr_t *d,
         char *const e[], char *const f[]), (a, b, c, d, e, f))
/* clang-format on */

/* ---- read and write ---- */

#define READS FAILS("read", EIO)
#define WRITES FAILS("write", ENOSPC)
#define SENDS FAILS("write", ENOBUFS)
/* What cannot be written to stderr cannot be complained of either. */
#define PRINTS(stream) ((stream) != stderr && WRITES && spoil(stream))

static bool spoil(FILE *stream)
{
    stream->_flags |= _IO_ERR_SEEN;
    return true;
}

/* clang-format off */
REPLACE(ssize_t, read, READS, -1, (int a, void *b, size_t c), (a, b, c))
REPLACE(ssize_t, pread, READS, -1, (int a, void *b, size_t c, off_t d), (a, b, c, d))
REPLACE(ssize_t, pread64, READS, -1, (int a, void *b, size_t c, off64_t d), (a, b, c, d))
REPLACE(ssize_t, readlink, READS, -1, (const char *a, char *b, size_t c), (a, b, c))
REPLACE(struct dirent *, readdir, READS, NULL, (DIR *a), (a))
REPLACE(ssize_t, recv, READS, -1, (int a, void *b, size_t c, int d), (a, b, c, d))
REPLACE(ssize_t, recvfrom, READS, -1,
        (int a, void *b, size_t c, int d, __SOCKADDR_ARG e, socklen_t *f), (a, b, c, d, e, f))
REPLACE(size_t, fread, READS && spoil(d), 0, (void *a, size_t b, size_t c, FILE *d), (a, b, c, d))
REPLACE(char *, fgets, READS && spoil(c), NULL, (char *a, int b, FILE *c), (a, b, c))
REPLACE(int, __uflow, READS && spoil(a), EOF, (FILE *a), (a))
REPLACE(ssize_t, __getdelim, READS && spoil(d), -1,
        (char **a, size_t *b, int c, FILE *d), (a, b, c, d))

REPLACE(ssize_t, write, WRITES, -1, (int a, const void *b, size_t c), (a, b, c))
REPLACE(ssize_t, pwrite, WRITES, -1, (int a, const void *b, size_t c, off_t d), (a, b, c, d))
REPLACE(ssize_t, pwrite64, WRITES, -1, (int a, const void *b, size_t c, off64_t d), (a, b, c, d))
REPLACE(ssize_t, send, SENDS, -1, (int a, const void *b, size_t c, int d), (a, b, c, d))
REPLACE(ssize_t, sendto, SENDS, -1,
        (int a, const void *b, size_t c, int d, __CONST_SOCKADDR_ARG e, socklen_t f),
        (a, b, c, d, e, f))
REPLACE(size_t, fwrite, PRINTS(d), 0, (const void *a, size_t b, size_t c, FILE *d), (a, b, c, d))
REPLACE(int, fputs, PRINTS(b), EOF, (const char *a, FILE *b), (a, b))
/* clang-format on */
