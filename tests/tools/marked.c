/* SPDX-License-Identifier: GPL-2.0-only */
/* Regions of known page faults, by markers or, with -DWITH_ITT, by ITT tasks. It is C and C++. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "pmulua_marker.h"

#ifdef WITH_ITT
#include <ittnotify.h>
static __itt_domain *domain;
#define BEGIN(name)                                                                                \
    __itt_task_begin(domain, __itt_null, __itt_null, __itt_string_handle_create(name))
#define END() __itt_task_end(domain)
#else
#define BEGIN(name) pmulua_marker_begin(name)
#define END() pmulua_marker_end()
#endif

static void fault(size_t pages)
{
    size_t page = (size_t)getpagesize();
    char *memory = (char *)mmap(NULL, pages * page, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    madvise(memory, pages * page, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < pages; i++)
        ((volatile char *)memory)[i * page] = 1;
    munmap(memory, pages * page);
}

/* The program's own code and stack are paged in here, outside its regions. */
static void warm(void)
{
    volatile char stack[16384];

    for (size_t i = 0; i < sizeof(stack); i += 512)
        stack[i] = 0;
    fault(1);
    usleep(1);
}

/* outer: 3 calls, of 115, 125 and 135 faults. outer/inner: 6, of 5, 10, 5, 20, 5 and 30. */
static void *nest(void *unused)
{
    warm();
    for (size_t i = 1; i <= 3; i++) {
        BEGIN("outer");
        fault(100);
        BEGIN("inner");
        fault(5);
        END();
        BEGIN("inner");
        usleep(15000);
        fault(10 * i);
        END();
        END();
    }
    return unused;
}

/* The same, for probes. Each sleep ends on another CPU. */
#define PROBED __attribute__((noinline)) static

static cpu_set_t allowed;

PROBED void inner(size_t pages, size_t turn)
{
    cpu_set_t one;

    CPU_ZERO(&one);
    for (size_t cpu = 0, seen = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &allowed) && seen++ == turn % (size_t)CPU_COUNT(&allowed))
            CPU_SET(cpu, &one);
    }
    fault(1);
    sched_setaffinity(0, sizeof(one), &one);
    usleep(10000);
    fault(pages - 1);
}

PROBED void outer(size_t i)
{
    fault(100);
    inner(5, 0);
    inner(10 * i, 1);
}

static jmp_buf escape;

PROBED void recur(int depth, int leaps) /* NOLINT(misc-no-recursion) */
{
    fault(2);
    if (depth > 1)
        recur(depth - 1, leaps);
    else if (leaps)
        longjmp(escape, 1);
}

/* A process's first probed call pays a fault for the kernel's own page. */
PROBED void first(void)
{
    sched_getaffinity(0, sizeof(allowed), &allowed);
}

static void *call(void *unused)
{
    warm();
    for (size_t i = 1; i <= 3; i++)
        outer(i);
    return unused;
}

static void *brief(void *unused)
{
    BEGIN("brief");
    END();
    return unused;
}

static void *spin(void *unused)
{
    for (int i = 0; i < 100000; i++)
        brief(NULL);
    return unused;
}

static void in_threads(void *(*work)(void *), size_t count)
{
    pthread_t threads[4];

    for (size_t i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void misuse(void)
{
    char name[100];

    END();
    for (int i = 0; i < 35; i++)
        BEGIN("d");
    for (int i = 0; i < 35; i++)
        END();
    memset(name, 'x', sizeof(name) - 1);
    name[sizeof(name) - 1] = '\0';
    for (int i = 0; i < 230; i++) {
        BEGIN(name);
        END();
        snprintf(name, sizeof(name), "r%d", i);
    }
    BEGIN("d");
}

/* Seeded rubbish, as a wild pointer might leave on the board. */
static int scribble(void)
{
    struct pmulua_m_board *board = pmulua_m_find_board(getenv(PMULUA_M_VARIABLE));
    unsigned seed = 1;

    for (int round = 0; round < 40; round++) {
        for (size_t i = 0; i < 4; i++) {
            uint32_t *words = (uint32_t *)(void *)&board->slots[i];

            for (size_t n = 0; n < sizeof(board->slots[i]) / sizeof(*words); n++)
                words[n] = round % 2 ? (uint32_t)rand_r(&seed) % 300 : (uint32_t)rand_r(&seed) * 3;
            board->use[i] = PMULUA_M_READY;
        }
        board->counters = board->refusal = (uint32_t)rand_r(&seed);
        usleep(2000);
    }
    return !ftruncate((int)strtol(strchr(getenv(PMULUA_M_VARIABLE), ' '), NULL, 10), 0);
}

static void marks(void)
{
    warm();
    brief(NULL);
    pmulua_marker_mark("go");
    BEGIN("marked");
    fault(7);
    pmulua_marker_mark("inside");
    END();
    pmulua_marker_mark("halt");
    brief(NULL);
}

/* Two instructions a turn. The first keeps the loop off the one that a probe replaces. */
void turn(unsigned long turns) __asm__("turn");
__attribute__((noinline)) void turn(unsigned long turns)
{
#if defined(__aarch64__)
    __asm__ volatile("add %0, %0, #0; 1: subs %0, %0, #1; b.ne 1b" : "+r"(turns) : : "cc");
#elif defined(__x86_64__)
    __asm__ volatile("add $0, %0; 1: dec %0; jnz 1b" : "+r"(turns) : : "cc");
#else
    (void)turns;
#endif
}

#ifndef __cplusplus
void twin(unsigned long turns) __attribute__((alias("turn")));
#endif

/* whole: 1 call. whole/part: 3, of 2, 4 and 6 times `turns` instructions. */
static void loops(unsigned long turns)
{
    BEGIN("whole");
    for (unsigned long i = 1; i <= 3; i++) {
        BEGIN("part");
        turn(i * turns);
        END();
    }
    END();
}

static void ignore(int number)
{
    (void)number;
}

static int mark_among_signals(void)
{
    struct itimerval often = {{0, 1000}, {0, 1000}};

    signal(SIGALRM, ignore);
    setitimer(ITIMER_REAL, &often, NULL);
    return !pmulua_marker_mark("slow");
}

int main(int argc, char **argv)
{
    const char *job = argc > 1 ? argv[1] : "";

#ifdef WITH_ITT
    domain = __itt_domain_create("test");
#endif
    if (!strcmp(job, "nest")) {
        in_threads(nest, 4);
    } else if (!strcmp(job, "calls")) {
        first();
        in_threads(call, 4);
    } else if (!strcmp(job, "recur")) {
        first();
        warm();
        if (!setjmp(escape))
            recur(2, 1);
        recur(70, 0);
        recur(3, 0);
    } else if (!strcmp(job, "family")) {
        brief(NULL);
        pid_t child = fork();
        if (child)
            waitpid(child, NULL, 0);
        brief(NULL);
        if (child)
            execl(argv[0], argv[0], "nest", (char *)NULL);
    } else if (!strcmp(job, "busy")) {
        in_threads(spin, 2);
        for (int i = 0; i < 300; i++)
            in_threads(brief, 4);
    } else if (!strcmp(job, "misuse")) {
        misuse();
    } else if (!strcmp(job, "marks")) {
        marks();
    } else if (!strcmp(job, "loops") && argc > 3) {
        for (long i = strtol(argv[3], NULL, 10); i > 0; i--)
            loops(strtoul(argv[2], NULL, 10));
    } else if (!strcmp(job, "signals")) {
        return mark_among_signals();
    } else if (!strcmp(job, "starved")) {
        struct rlimit none = {0, 0};

        brief(NULL);
        setrlimit(RLIMIT_NOFILE, &none);
        in_threads(brief, 1);
        usleep(50000);
        brief(NULL);
    } else if (!strcmp(job, "killed")) {
        brief(NULL);
        BEGIN("open");
        brief(NULL);
        raise(SIGKILL);
    } else {
        return strcmp(job, "scribble") ? 2 : scribble();
    }
    return 0;
}
