/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The linker sends our own calls of these functions here, so that none can fail unnoted. The host's
 * calls are untouched. Each is also named in NOTED_CALLS, in shortage.mk.
 */
#include <dirent.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/shortage.h"

/* NOLINTBEGIN(bugprone-macro-parentheses) */
/* errno is cleared first, since the end of a file or a folder looks like a failure. */
#define WRAP(type, name, failure, parameters, arguments)                                           \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        int before = errno;                                                                        \
                                                                                                   \
        errno = 0;                                                                                 \
        type result = __real_##name arguments;                                                     \
        if (result == (failure))                                                                   \
            pl_shortage_note(errno);                                                               \
        errno = errno ? errno : before;                                                            \
        return result;                                                                             \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#define MODE_AFTER(flags)                                                                          \
    __extension__({                                                                                \
        va_list rest;                                                                              \
        va_start(rest, flags);                                                                     \
        bool given = ((flags)&O_CREAT) || ((flags)&O_TMPFILE) == O_TMPFILE;                        \
        mode_t mode = given ? va_arg(rest, mode_t) : 0;                                            \
        va_end(rest);                                                                              \
        mode;                                                                                      \
    })

typedef int keep_fn(const struct dirent *);
typedef int order_fn(const struct dirent **, const struct dirent **);

/* clang-format off */
WRAP(void *, malloc, NULL, (size_t a), (a))
WRAP(void *, calloc, NULL, (size_t a, size_t b), (a, b))
WRAP(void *, realloc, NULL, (void *a, size_t b), (a, b))
WRAP(void *, reallocarray, NULL, (void *a, size_t b, size_t c), (a, b, c))
WRAP(char *, strdup, NULL, (const char *a), (a))
WRAP(char *, strndup, NULL, (const char *a, size_t b), (a, b))

WRAP(int, open, -1, (const char *a, int b, ...), (a, b, MODE_AFTER(b)))
WRAP(int, openat, -1, (int a, const char *b, int c, ...), (a, b, c, MODE_AFTER(c)))
WRAP(FILE *, fopen, NULL, (const char *a, const char *b), (a, b))
WRAP(FILE *, setmntent, NULL, (const char *a, const char *b), (a, b))
WRAP(DIR *, opendir, NULL, (const char *a), (a))
WRAP(DIR *, fdopendir, NULL, (int a), (a))
WRAP(int, scandirat, -1,
     (int a, const char *b, struct dirent ***c, keep_fn *d, order_fn *e), (a, b, c, d, e))

WRAP(ssize_t, read, -1, (int a, void *b, size_t c), (a, b, c))
WRAP(ssize_t, pread, -1, (int a, void *b, size_t c, off_t d), (a, b, c, d))
WRAP(ssize_t, readlink, -1, (const char *a, char *b, size_t c), (a, b, c))
WRAP(struct dirent *, readdir, NULL, (DIR *a), (a))
WRAP(char *, fgets, NULL, (char *a, int b, FILE *c), (a, b, c))
WRAP(ssize_t, getline, -1, (char **a, size_t *b, FILE *c), (a, b, c))
WRAP(ssize_t, __getdelim, -1, (char **a, size_t *b, int c, FILE *d), (a, b, c, d))
/* clang-format on */

/* For perf_event_open. Its EMFILE is no failure yet: the caller raises the limit and tries again.
 */
long __real_syscall(long number, ...);
long __wrap_syscall(long number, long a, long b, long c, long d, long e, long f);
long __wrap_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    long result = __real_syscall(number, a, b, c, d, e, f);

    if (result < 0 && (errno == ENFILE || errno == ENOMEM))
        pl_shortage_note(errno);
    return result;
}
