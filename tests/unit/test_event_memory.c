/* SPDX-License-Identifier: GPL-2.0-only */
/* The event parser while memory runs out. */
#include "event/vendor.h"
#include "machines.h"

static long allocations_left = -1, live_blocks;

#if defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define SANITIZED
#endif
#endif
#if defined(__GLIBC__) && !defined(SANITIZED) && !defined(__SANITIZE_ADDRESS__) &&                 \
    !defined(__SANITIZE_THREAD__) && !defined(__clang_analyzer__)
void *__libc_realloc(void *block, size_t size);
void *__libc_calloc(size_t count, size_t size);
void __libc_free(void *block);

static bool may_allocate(void)
{
    if (allocations_left < 0 || allocations_left-- > 0)
        return true;
    errno = ENOMEM;
    return false;
}

#pragma GCC visibility push(default)
void *realloc(void *block, size_t size)
{
    if (!may_allocate())
        return NULL;
    live_blocks += !block;
    return __libc_realloc(block, size);
}

void *calloc(size_t count, size_t size)
{
    if (!may_allocate())
        return NULL;
    live_blocks++;
    return __libc_calloc(count, size);
}

void *malloc(size_t size)
{
    if (!may_allocate())
        return NULL;
    live_blocks++;
    return __libc_realloc(NULL, size);
}

void free(void *block)
{
    live_blocks -= block != NULL;
    __libc_free(block);
}
#pragma GCC visibility pop
#endif

/* Runs it with the first allocation failing, then the second, until it needs no more. */
static void starve(int (*attempt)(void), size_t events)
{
    long failing = 0;

    for (bool reached = true; reached; failing++) {
        long before = live_blocks;

        allocations_left = failing;
        int status = attempt();
        reached = allocations_left < 0;
        allocations_left = -1;
        if (status == 0 ? list.count != events : status != -ENOMEM || list.count != 0)
            fail_msg("allocation %ld: %zu events, %s", failing, list.count, error.text);
        for (size_t i = 0; i < list.count; i++)
            assert_true(!list.items[i].unavailable || !strstr(list.items[i].unavailable, "memory"));
        tear_down(NULL);
        assert_int_equal(live_blocks, before);
        if (failing == 0 && !reached) {
            print_message("this build's allocator cannot be replaced\n");
            skip();
        }
    }
}

static int parse_every_form(void)
{
    int status = pl_event_define(&names, "pair", "{task-clock,cpu/cycles/}:u", &error);

    return status < 0
               ? status
               : pl_event_parse(&list, "pair:k,energy-pkg,imc/cas/,msr/tsc/,sys*:*,mem:8:w:u",
                                &names, &error);
}

static int load_and_parse_vendor_names(void)
{
    int status = pl_vendor_load(&names, path_of("events.json"), false, &error);

    return status < 0
               ? status
               : pl_event_parse(&list, "MY.EVENT,INST_RETIRED.ANY:u,ex_ret_instr,cha/event=1/",
                                &names, &error);
}

static void any_allocation_may_fail(void **state)
{
    (void)state;
    starve(parse_every_form, 10);
}

static void any_allocation_for_a_file_may_fail(void **state)
{
    (void)state;
    starve(load_and_parse_vendor_names, 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(any_allocation_may_fail),
        TEST(any_allocation_for_a_file_may_fail),
    };

    return cmocka_run_group_tests(tests, make_machines, remove_machines);
}
