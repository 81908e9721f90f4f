/* SPDX-License-Identifier: GPL-2.0-only */
/* The demo's workload: a second of light work, one burst through fresh memory, then calm again. */
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>

enum {
    PAGE = 4096,
    PAGES = 65536,
    READS_A_PAGE = 200
};

static void tick_over(int ticks)
{
    static volatile unsigned sum;

    for (int i = 0; i < ticks; i++) {
        for (unsigned j = 0; j < 20000; j++)
            sum += j;
        nanosleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
    }
}

/* Each new page is a page fault, and most of the scattered reads are cache misses. */
static int burst(void)
{
    size_t size = (size_t)PAGES * PAGE;
    volatile char *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint64_t random = 1;

    if (memory == MAP_FAILED) {
        perror("bursty: mmap");
        return 1;
    }
    madvise((void *)memory, size, MADV_NOHUGEPAGE);
    for (size_t page = 0; page < PAGES; page++) {
        memory[page * PAGE] = 1;
        for (int i = 0; i < READS_A_PAGE; i++) {
            random = random * 6364136223846793005U + 1;
            (void)memory[(random >> 32) % ((page + 1) * PAGE)];
        }
    }
    return munmap((void *)memory, size) != 0;
}

int main(void)
{
    tick_over(100);
    int status = burst();
    tick_over(50);
    return status;
}
