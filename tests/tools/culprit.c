/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Causes events in known functions, for profiles to find. Each command is followed by a number:
 *   faults N   N page faults, of which `heavy` has 90 in each 100 and `light` the rest
 *   rhythm N   N rounds of exactly 1 ms, split in the same way
 *   jit N      N page faults in code that it has copied, and named in /tmp/perf-PID.map
 *   fork N     goes on in a child, and waits for that
 *   wait N     says "ready", and waits for a line
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PLAIN __attribute__((noinline, no_sanitize("address", "undefined", "thread")))
enum {
    ROUND_NS = 1000000,
    PAGES = 100
};
static size_t page_size;
static void *volatile frame; /* so that each has one from its start */
static volatile int last; /* written last by each, so that no two functions are folded into one */

static uint64_t now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

#define WORK(name, from, to)                                                                       \
    PLAIN static void name(volatile char *pages)                                                   \
    {                                                                                              \
        frame = __builtin_frame_address(0);                                                        \
        for (size_t i = from; pages && i < (to); i++)                                              \
            pages[i * page_size] = 1;                                                              \
        while (!pages && now() % ROUND_NS * PAGES / ROUND_NS - (from) < (to) - (from)) {           \
            for (int i = 0; i < 2000; i++)                                                         \
                last = i;                                                                          \
        }                                                                                          \
        last = to;                                                                                 \
    }
WORK(heavy, 0, 90)
WORK(light, 90, 100)

PLAIN static void both(char *pages)
{
    heavy(pages);
    light(pages);
    last = 0;
}

PLAIN static void poke(volatile char *page)
{
    *page = 1;
}

static char *fresh(size_t pages, int protection)
{
    char *memory = mmap(NULL, pages * page_size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED)
        exit(1);
    madvise(memory, pages * page_size, MADV_NOHUGEPAGE);
    return memory;
}

static void jit(size_t count)
{
    char *code = fresh(1, PROT_READ | PROT_WRITE | PROT_EXEC), path[64];
    char *pages = fresh(count, PROT_READ | PROT_WRITE);
    void (*copy)(volatile char *) = poke;
    void *from;

    memcpy(&from, &copy, sizeof(from));
    memcpy(code, from, 64);
    __builtin___clear_cache(code, code + 64);
    memcpy(&copy, &code, sizeof(copy));
    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "ae");
    if (!map)
        exit(1);
    fprintf(map, "%p 40 replaced\nrubbish\n%p 40 made at <run> time\n", (void *)code, (void *)code);
    fclose(map);
    for (size_t i = 0; i < count; i++)
        copy(pages + i * page_size);
}

int main(int argc, char **argv)
{
    page_size = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = fresh(PAGES, PROT_READ | PROT_WRITE);

    for (int i = 1; i + 1 < argc; i += 2) {
        size_t count = strtoul(argv[i + 1], NULL, 10);

        for (size_t done = 0; !strcmp(argv[i], "faults") && done < count; done += PAGES) {
            both(pages);
            madvise(pages, PAGES * page_size, MADV_DONTNEED);
        }
        for (size_t done = 0; !strcmp(argv[i], "rhythm") && done < count; done++)
            both(NULL);
        if (!strcmp(argv[i], "jit"))
            jit(count);
        if (!strcmp(argv[i], "fork") && fork())
            return wait(NULL) < 0;
        if (!strcmp(argv[i], "wait") && (puts("ready") < 0 || fflush(stdout) || getchar() < 0))
            return 1;
    }
    return 0;
}
