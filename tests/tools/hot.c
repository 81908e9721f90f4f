/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Page faults in known functions. Its arguments are pairs of a command and a value. The tests build
 * it in many ways; with -DLIBRARY it is the shared library that it needs.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

typedef void poke_fn(volatile char *page);
poke_fn shared;

#ifdef LIBRARY
void shared(volatile char *page)
{
    *page = 4; /* in shared */
}
#else
enum {
    PAGES = 256,
    TRIAL_FAULTS = 2600
};

static char *pages;
static size_t page_size, used;
poke_fn mangled __asm__("_ZN5space4pokeEPVc");
extern char jit_start[] __asm__("__start_jit"), jit_end[] __asm__("__stop_jit");

static void heavy(volatile char *page)
{
    *page = 1; /* in heavy */
}

static void light(volatile char *page)
{
    *page = 2; /* in light */
}

void mangled(volatile char *page)
{
    *page = 3;
}

__attribute__((section("jit"), used)) static void pattern(volatile char *page)
{
    *page = 5;
}

static void kernel(volatile char *page)
{
    static int zero;

    zero = zero ? zero : open("/dev/zero", O_RDONLY);
    if (read(zero, (char *)page, 64) != 64)
        exit(1);
}

static void repeat(poke_fn *poke, long count)
{
    while (count--) {
        if (used == PAGES) {
            madvise(pages, PAGES * page_size, MADV_DONTNEED);
            used = 0;
        }
        poke(pages + used++ * page_size);
    }
}

__attribute__((noreturn)) static void finish(long count)
{
    repeat(heavy, count);
    _exit(0);
}

/* Its return address is the first byte of the next function. */
static void last_call(long count)
{
    finish(count);
}

/* Each is a process named by its seed, in which one fault in ten, by chance, is light's. */
static void trials(long count)
{
    for (long seed = 0; seed < count; seed++) {
        char name[32];

        snprintf(name, sizeof(name), "trial%ld", seed);
        if (!fork()) {
            prctl(PR_SET_NAME, name);
            srandom((unsigned)seed + 1);
            for (int i = 0; i < TRIAL_FAULTS; i++)
                repeat(random() % 10 ? heavy : light, 1);
            _exit(0);
        }
        wait(NULL);
    }
}

/* Prints the name of its map, for the caller to remove. */
static poke_fn *compile(const char *name)
{
    char path[64], *code = mmap(NULL, page_size, PROT_READ | PROT_WRITE | PROT_EXEC,
                                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    size_t size = (size_t)(jit_end - jit_start);

    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    if (!map || code == MAP_FAILED)
        exit(1);
    memcpy(code, jit_start, size);
    __builtin___clear_cache(code, code + size);
    fprintf(map, "%lx %zx %s\n", (unsigned long)code, size, name);
    fclose(map);
    puts(path);
    return (poke_fn *)code;
}

static void print_time(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    printf("%lld.%09ld\n", (long long)now.tv_sec, now.tv_nsec);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        poke_fn *poke;
    } pokes[] = {{"heavy", heavy},
                 {"light", light},
                 {"shared", shared},
                 {"mangled", mangled},
                 {"kernel", kernel}};

    setbuf(stdout, NULL);
    page_size = (size_t)sysconf(_SC_PAGESIZE);
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    pages =
        mmap(NULL, PAGES * page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 1; i + 1 < argc; i += 2) {
        long count = strtol(argv[i + 1], NULL, 10);

        for (size_t p = 0; p < sizeof(pokes) / sizeof(*pokes); p++) {
            if (!strcmp(argv[i], pokes[p].name))
                repeat(pokes[p].poke, count);
        }
        if (!strcmp(argv[i], "trials"))
            trials(count);
        else if (!strcmp(argv[i], "last"))
            last_call(count);
        else if (!strcmp(argv[i], "jit"))
            repeat(compile(argv[i + 1]), 700);
        else if (!strcmp(argv[i], "name"))
            prctl(PR_SET_NAME, argv[i + 1]);
        else if (!strcmp(argv[i], "pause")) {
            usleep((useconds_t)count * 500);
            print_time();
            usleep((useconds_t)count * 500);
        }
    }
    return 0;
}
#endif
