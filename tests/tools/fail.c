/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Preloaded, this makes one call fail, and says at the exit what has not been given back.
 *
 *   FAIL="PROGRAM KIND N [CALLER STACK]"
 *
 * fails the Nth call of that kind in the program of that name; or, given a place, the Nth from
 * there. With N 0 nothing fails, and each call is listed. If $FAIL_WITHIN is set, only calls from
 * the file of that name count. Lines are added to $FAIL_REPORT:
 *
 *   call KIND CALLER STACK             a place, which holds while addresses are not randomised
 *   failed FUNCTION FILE+OFFSET...     N was reached
 *   kept BLOCKS DESCRIPTORS BYTES      of memory, of files, and of mappings
 */
#include "fail.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <unwind.h>

enum {
    DEPTH = 12,
    PLACE_DEPTH = 5, /* the frames that tell places apart */
    MOST_DESCRIPTORS = 256
};

void __libc_freeres(void);

atomic_long fail_blocks, fail_mapped;
atomic_bool fail_may_repeat = true;
static atomic_bool armed;
static atomic_long calls;
static char chosen[16];
static const char *within;
static long nth, descriptors;
static uintptr_t chosen_caller, chosen_stack;
static pid_t owner;
static int report;

struct stack {
    char *caller, *frames[DEPTH];
    int count, most;
};

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *argument)
{
    struct stack *stack = argument;
    char *at = (char *)_Unwind_GetIP(context); /* NOLINT(performance-no-int-to-ptr) */

    if (stack->count || at == stack->caller)
        stack->frames[stack->count++] = at;
    return stack->count < stack->most ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static uintptr_t hash_stack(void *caller)
{
    struct stack stack = {caller, .most = PLACE_DEPTH};
    uintptr_t hash = 0;

    _Unwind_Backtrace(add_frame, &stack);
    for (int i = 0; i < stack.count; i++)
        hash = hash * 31 + (uintptr_t)stack.frames[i];
    return hash;
}

/* Not by stdio, which allocates. */
#define tell(...)                                                                                  \
    do {                                                                                           \
        char line[512];                                                                            \
        snprintf(line, sizeof(line), __VA_ARGS__);                                                 \
        if (NEXT(write)(report, line, strlen(line)) < 0)                                           \
            abort();                                                                               \
    } while (0)

static void tell_failure(const char *function, void *caller)
{
    struct stack stack = {caller, .most = DEPTH};
    Dl_info info;

    _Unwind_Backtrace(add_frame, &stack);
    tell("failed %s", function);
    for (int i = 0; i < stack.count && dladdr(stack.frames[i], &info); i++)
        tell(" %s+%tx", info.dli_fname, stack.frames[i] - 1 - (char *)info.dli_fbase);
    tell("\n");
}

bool fail_now(const char *kind, const char *function, void *caller, int code)
{
    struct dl_find_object object;

    if (!armed || (within && (_dl_find_object(caller, &object) ||
                              !strstr(object.dlfo_link_map->l_name, within))))
        return false;
    if (!nth)
        tell("call %s %tx %tx\n", kind, (uintptr_t)caller, hash_stack(caller));
    if (strcmp(kind, chosen) ||
        (chosen_caller &&
         ((uintptr_t)caller != chosen_caller || hash_stack(caller) != chosen_stack)) ||
        ++calls != nth)
        return false;
    armed = false;
    tell_failure(function, caller);
    errno = code;
    return true;
}

void fail_no_more(void)
{
    armed = fail_may_repeat = false;
}

static long count_descriptors(void)
{
    long count = 0;

    for (int fd = 0; fd < MOST_DESCRIPTORS; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

static void end(int status, void *unused)
{
    (void)status;
    (void)unused;
    if (getpid() != owner)
        return;
    armed = false;
    __libc_freeres();
    tell("kept %ld %ld %ld\n", (long)fail_blocks, count_descriptors() - descriptors,
         (long)fail_mapped);
}

__attribute__((constructor)) static void begin(void)
{
    const char *order = getenv("FAIL"), *path = getenv("FAIL_REPORT");
    char program[64];

    /* NOLINTBEGIN(cert-err34-c) */
    if (!order || !path ||
        sscanf(order, "%63s %15s %ld %tx %tx", program, chosen, &nth, &chosen_caller,
               &chosen_stack) < 3 ||
        strcmp(program, program_invocation_short_name))
        return;
    /* NOLINTEND(cert-err34-c) */
    within = getenv("FAIL_WITHIN");
    report = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    descriptors = count_descriptors();
    owner = getpid();
    pthread_atfork(NULL, NULL, fail_no_more);
    /* Registered this early, it runs after every destructor. */
    on_exit(end, NULL);
    fail_blocks = fail_mapped = 0;
    armed = true;
}
