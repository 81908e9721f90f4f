/* SPDX-License-Identifier: GPL-2.0-only */
/* Between fail.c, which chooses the call that fails, and the calls in fail_calls.c. */
#ifndef FAIL_H
#define FAIL_H

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdbool.h>

/* The C library's own function. */
#define NEXT(name)                                                                                 \
    __extension__({                                                                                \
        static void *_Atomic found;                                                                \
        if (!found)                                                                                \
            found = dlsym(RTLD_NEXT, #name);                                                       \
        (__typeof__(&(name)))atomic_load(&found);                                                  \
    })

extern atomic_long fail_blocks, fail_mapped;
extern atomic_bool fail_may_repeat;

/* Whether this call is the one. If so, errno is `code`. */
bool fail_now(const char *kind, const char *function, void *caller, int code);
/* For a program that wants the rest of its life undisturbed. */
void fail_no_more(void);

#endif
