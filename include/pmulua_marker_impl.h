/* SPDX-License-Identifier: MIT */
/* The inside of pmulua_marker.h, under its licence. Nothing here is for programs to use. */
#ifndef PMULUA_MARKER_IMPL_H
#define PMULUA_MARKER_IMPL_H

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "pmulua_marker_board.h"

#ifndef MADV_WIPEONFORK
#error "pmulua_marker.h needs Linux's own calls: compile with -D_DEFAULT_SOURCE, or -std=gnu11"
#endif

struct pmulua_m_reading {
    uint64_t off_ns; /* how long the counters have been off the PMU */
    uint64_t values[PMULUA_M_VALUES];
};

/* A fork leaves it zeroed in the child, and leaves the parent no copy-on-write fault in it. */
struct pmulua_m_thread {
    int tried;
    struct pmulua_m_slot *slot; /* NULL if it is not counted */
    uint32_t counters, depth, regions;
    uint64_t skipped; /* open regions that are past a limit */
    int fds[PMULUA_M_COUNTERS];
    struct perf_event_mmap_page *pages[PMULUA_M_COUNTERS];
    uint16_t first_child[PMULUA_M_REGIONS + 1], sibling[PMULUA_M_REGIONS + 1];
    uint16_t open[PMULUA_M_DEPTH + 1];
    uintptr_t name_pages[PMULUA_M_PAGES];
    uint64_t raw[3 + PMULUA_M_COUNTERS];
    struct pmulua_m_reading starts[PMULUA_M_DEPTH], now, paused;
};

struct pmulua_m_process {
    int unwatched, has_key;
    pthread_once_t once;
    pthread_key_t key;
    void (*leave)(void *thread);
    struct pmulua_m_board *board;
};

/* Weak, so that all the files of a program share them. */
#define PMULUA_M_SHARED __attribute__((weak, visibility("default")))
#define PMULUA_M_APART __attribute__((noinline, unused)) static
extern struct pmulua_m_process pmulua_m_process1;
extern __thread struct pmulua_m_thread *pmulua_m_thread1;
PMULUA_M_SHARED struct pmulua_m_process pmulua_m_process1 = {0, 0,    PTHREAD_ONCE_INIT,
                                                             0, NULL, NULL};
PMULUA_M_SHARED __thread struct pmulua_m_thread *pmulua_m_thread1;

static inline int pmulua_m_may_be_watched(void)
{
    return !__atomic_load_n(&pmulua_m_process1.unwatched, __ATOMIC_RELAXED);
}

static inline void pmulua_m_note(int trouble)
{
    __atomic_fetch_add(&pmulua_m_process1.board->troubles[trouble], 1, __ATOMIC_RELAXED);
}

static inline const char *pmulua_m_getenv(const char *name)
{
    return getauxval(AT_SECURE) ? NULL : getenv(name);
}

static inline void pmulua_m_close(struct pmulua_m_thread *self)
{
    for (uint32_t i = 0; i < self->counters; i++) {
        if (self->pages[i])
            munmap(self->pages[i], (size_t)getpagesize());
        close(self->fds[i]);
    }
    self->counters = 0;
    self->slot = NULL;
}

static inline void pmulua_m_leave(void *thread)
{
    pmulua_m_close((struct pmulua_m_thread *)thread);
    munmap(thread, sizeof(struct pmulua_m_thread));
    pmulua_m_thread1 = NULL;
}

/* After dlclose, a thread's exit must not call into this file. */
__attribute__((destructor)) static void pmulua_m_unload(void)
{
    if (pmulua_m_process1.leave == pmulua_m_leave &&
        __atomic_exchange_n(&pmulua_m_process1.has_key, 0, __ATOMIC_RELAXED))
        pthread_key_delete(pmulua_m_process1.key);
}

static inline struct pmulua_m_board *pmulua_m_map(int fd, uint64_t token)
{
    struct stat info;
    uint64_t found = 0;

    if (fstat(fd, &info) || (size_t)info.st_size != sizeof(struct pmulua_m_board) ||
        pread(fd, &found, sizeof(found), 0) < 0 || found != token)
        return NULL;
    void *board = mmap(NULL, (size_t)info.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (board == MAP_FAILED)
        return NULL;
    madvise(board, (size_t)info.st_size, MADV_DONTDUMP);
    return (struct pmulua_m_board *)board;
}

static inline struct pmulua_m_board *pmulua_m_find_board(const char *text)
{
    char *at, path[64];
    struct stat info;
    long pid = strtol(text, &at, 10), fd = strtol(at, &at, 10);
    uint64_t token = strtoull(at, NULL, 10);
    struct pmulua_m_board *board = pmulua_m_map((int)fd, token);

    /* A parent may have closed the descriptor. */
    snprintf(path, sizeof(path), "/proc/%ld/fd/%ld", pid, fd);
    if (board || stat(path, &info) || (size_t)info.st_size != sizeof(*board))
        return board;
    int again = open(path, O_RDWR | O_CLOEXEC);
    if (again >= 0) {
        board = pmulua_m_map(again, token);
        close(again);
    }
    return board;
}

static inline void pmulua_m_start(void)
{
    struct pmulua_m_process *process = &pmulua_m_process1;
    const char *text = pmulua_m_getenv(PMULUA_M_VARIABLE);

    process->board = text ? pmulua_m_find_board(text) : NULL;
    process->leave = pmulua_m_leave;
    process->has_key = process->board && !pthread_key_create(&process->key, pmulua_m_leave);
    __atomic_store_n(&process->unwatched, !process->board, __ATOMIC_RELAXED);
}

/* The register of the counter that the kernel calls `index`. Gives 0 if there is none to read. */
static inline int pmulua_m_read_register(uint32_t index, uint64_t *value)
{
#if defined(__x86_64__)
    uint32_t low, high;

    if (!index)
        return 0;
    __asm__ volatile("rdpmc" : "=a"(low), "=d"(high) : "c"(index - 1) : "memory");
    *value = (uint64_t)high << 32 | low;
    return 1;
#elif defined(__aarch64__)
    if (!index || index > 32)
        return 0;
    if (index == 32)
        __asm__ volatile("isb; mrs %0, pmccntr_el0" : "=r"(*value) : : "memory");
    else
        __asm__ volatile("msr pmselr_el0, %1; isb; mrs %0, pmxevcntr_el0"
                         : "=r"(*value)
                         : "r"((uint64_t)index - 1)
                         : "memory");
    return 1;
#else
    (void)index;
    *value = 0;
    return 0;
#endif
}

/* With no system call. Gives 0 if that cannot be done just now. */
static inline int pmulua_m_read_directly(const struct pmulua_m_thread *self,
                                         struct pmulua_m_reading *to)
{
    for (uint32_t i = 0; i < self->counters; i++) {
        const volatile struct perf_event_mmap_page *page = self->pages[i];
        uint32_t turn = page ? page->lock : 0;
        uint64_t value;

        if (!page || !page->cap_user_rdpmc || !pmulua_m_read_register(page->index, &value))
            return 0;
        unsigned spare = (64U - page->pmc_width) % 64;
        to->values[i] = (uint64_t)page->offset + (uint64_t)((int64_t)(value << spare) >> spare);
        if (i == 0)
            to->off_ns = page->time_enabled - page->time_running;
        if (page->lock != turn)
            return 0;
    }
    return 1;
}

PMULUA_M_APART int pmulua_m_read(struct pmulua_m_thread *self, struct pmulua_m_reading *to)
{
    size_t size = (3 + self->counters) * sizeof(uint64_t);
    int saved = errno;

    if (pmulua_m_read_directly(self, to))
        return 1;
    /* Not read(), at which a thread can be cancelled. */
    if (syscall(SYS_read, self->fds[0], self->raw, size) != (long)size ||
        self->raw[0] != self->counters) {
        /* The descriptors may be another's by now, so they are not closed. */
        pmulua_m_note(PMULUA_M_UNREAD);
        self->slot->depth = self->counters = 0;
        self->slot = NULL;
        errno = saved;
        return 0;
    }
    for (uint32_t i = 0; i < self->counters; i++)
        to->values[i] = self->raw[3 + i];
    to->values[self->counters] = self->raw[1];
    to->off_ns = self->raw[1] - self->raw[2];
    return 1;
}

/* What is counted between a pause and its resumption is left out of the open regions. */
static inline int pmulua_m_pause(struct pmulua_m_thread *self)
{
    return self && self->slot && self->depth && pmulua_m_read(self, &self->paused);
}

static inline void pmulua_m_resume(struct pmulua_m_thread *self)
{
    if (!pmulua_m_read(self, &self->now))
        return;
    for (uint32_t level = 0; level < self->depth; level++) {
        for (uint32_t i = 0; i <= self->counters; i++)
            self->starts[level].values[i] += self->now.values[i] - self->paused.values[i];
    }
}

static inline int pmulua_m_open(struct pmulua_m_thread *self, const struct pmulua_m_board *board)
{
    for (uint32_t i = 0; i < board->counters && i < PMULUA_M_COUNTERS; i++) {
        uint64_t attr[32]; /* the kernel may write to it */

        memcpy(attr, board->attrs[i], sizeof(attr));
#if defined(__aarch64__)
        /* Bit 1 of config1 asks for the register. Most cores refuse that with bit 0, for 64 bits.
         */
        uint64_t *config1 = &attr[offsetof(struct perf_event_attr, config1) / sizeof(*attr)];
        if (board->direct && !(*config1 & 1))
            *config1 |= 2;
#endif
        self->fds[i] = (int)syscall(SYS_perf_event_open, attr, 0, -1, i ? self->fds[0] : -1,
                                    PERF_FLAG_FD_CLOEXEC);
        if (self->fds[i] < 0)
            return 0;
        self->counters++;
        void *page = board->direct
                         ? mmap(NULL, (size_t)getpagesize(), PROT_READ, MAP_SHARED, self->fds[i], 0)
                         : MAP_FAILED;
        self->pages[i] = page == MAP_FAILED ? NULL : (struct perf_event_mmap_page *)page;
    }
    return self->counters && !ioctl(self->fds[0], PERF_EVENT_IOC_ENABLE, 0);
}

static inline void pmulua_m_furnish(struct pmulua_m_slot *slot, size_t counters, uint64_t space)
{
    int32_t tid = (int32_t)syscall(SYS_gettid), words[16];
    pthread_mutex_t *lock = (pthread_mutex_t *)(void *)slot;
    pthread_mutexattr_t kind;
    struct stat info;

    /* This also takes the page faults now, outside any region. */
    memset(slot, 0,
           (size_t)((char *)pmulua_m_tally(slot, counters, PMULUA_M_REGIONS, 0) - (char *)slot));
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
    if (!pthread_mutex_init(lock, &kind))
        pthread_mutex_lock(lock);
    pthread_mutexattr_destroy(&kind);
    memcpy(words, slot->lock, sizeof(words));
    while (slot->lock_word < 15 && words[slot->lock_word] != tid)
        slot->lock_word++;
    /* In another namespace these numbers would name strangers. */
    int foreign = !stat("/proc/self/ns/pid", &info) && info.st_ino != space;
    slot->pid = foreign ? -1 : getpid();
    slot->tid = foreign ? -1 : tid;
}

static inline void pmulua_m_claim(struct pmulua_m_thread *self, struct pmulua_m_board *board)
{
    if (!pmulua_m_open(self, board)) {
        __atomic_store_n(&board->refusal, (uint32_t)errno, __ATOMIC_RELAXED);
        pmulua_m_note(PMULUA_M_REFUSED);
        pmulua_m_close(self);
        return;
    }
    for (size_t i = 0; i < PMULUA_M_THREADS; i++) {
        uint32_t use = PMULUA_M_FREE;

        if (!__atomic_compare_exchange_n(&board->use[i], &use, PMULUA_M_CLAIMED, 0,
                                         __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
            continue;
        self->slot = &board->slots[i];
        pmulua_m_furnish(self->slot, self->counters, board->pid_namespace);
        __atomic_store_n(&board->use[i], PMULUA_M_READY, __ATOMIC_RELEASE);
        return;
    }
    pmulua_m_note(PMULUA_M_NO_SLOT);
    pmulua_m_close(self);
}

PMULUA_M_APART void pmulua_m_end(void);
PMULUA_M_APART int pmulua_m_mark(const char *name);

/* Runs the marker's code once, so that none of it is first paged in or bound inside a region. */
static inline void pmulua_m_warm(struct pmulua_m_thread *self)
{
    volatile char stack[1024];
    const char *volatile empty = "";

    stack[0] = (char)(!strncmp(empty, self->slot->region[0].name, PMULUA_M_NAME - 1) +
                      (int)strnlen(empty, PMULUA_M_NAME));
    stack[sizeof(stack) - 1] = stack[0];
    self->skipped = 1;
    pmulua_m_end();
    pmulua_m_mark(empty);
    pmulua_m_read(self, &self->now);
}

PMULUA_M_APART struct pmulua_m_thread *pmulua_m_join(void)
{
    struct pmulua_m_process *process = &pmulua_m_process1;
    struct pmulua_m_thread *self = pmulua_m_thread1;
    int saved = errno, cancel;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel);
    pthread_once(&process->once, pmulua_m_start);
    if (process->board && !self) {
        void *memory =
            mmap(NULL, sizeof(*self), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        if (memory != MAP_FAILED && !madvise(memory, sizeof(*self), MADV_WIPEONFORK))
            pmulua_m_thread1 = self = (struct pmulua_m_thread *)memory;
        else if (memory != MAP_FAILED)
            munmap(memory, sizeof(*self));
        if (self && __atomic_load_n(&process->has_key, __ATOMIC_RELAXED))
            pthread_setspecific(process->key, self);
        if (!self)
            pmulua_m_note(PMULUA_M_NO_SLOT);
    }
    if (self && process->board) {
        memset(self, 0, sizeof(*self));
        self->tried = 1;
        pmulua_m_claim(self, process->board);
    }
    if (self && self->slot)
        pmulua_m_warm(self);
    pthread_setcancelstate(cancel, NULL);
    errno = saved;
    return self;
}

/* NULL if this thread is not counted. */
static inline struct pmulua_m_thread *pmulua_m_self(void)
{
    struct pmulua_m_thread *self = pmulua_m_thread1;

    if (!self || !self->tried)
        self = pmulua_m_join();
    if (!self || !self->slot)
        return NULL;
    if (!__atomic_load_n(&pmulua_m_process1.board->closed, __ATOMIC_RELAXED))
        return self;
    __atomic_store_n(&pmulua_m_process1.unwatched, 1, __ATOMIC_RELAXED);
    return NULL;
}

/* The region's number plus 1, or 0 if there is no room for it. */
static inline uint16_t pmulua_m_look_up(struct pmulua_m_thread *self, const char *name)
{
    uint16_t parent = self->open[self->depth], at = self->first_child[parent];

    while (at && strncmp(name, self->slot->region[at - 1].name, PMULUA_M_NAME - 1))
        at = self->sibling[at];
    if (at || self->regions == PMULUA_M_REGIONS)
        return at;
    struct pmulua_m_region *region = &self->slot->region[self->regions++];
    size_t length = strnlen(name, PMULUA_M_NAME);
    if (length == PMULUA_M_NAME) {
        pmulua_m_note(PMULUA_M_CUT_NAME);
        length--;
    }
    region->parent = parent;
    while (length--)
        ((volatile char *)region->name)[length] = name[length];
    at = (uint16_t)self->regions;
    self->sibling[at] = self->first_child[parent];
    self->first_child[parent] = at;
    __atomic_store_n(&self->slot->regions, self->regions, __ATOMIC_RELEASE);
    return at;
}

PMULUA_M_APART void pmulua_m_begin(const char *name)
{
    struct pmulua_m_thread *self = pmulua_m_self();
    uint16_t region = 0;

    if (!self)
        return;
    if (!self->skipped && self->depth < PMULUA_M_DEPTH) {
        /* The marker may be the first to read the page that the name is on. */
        uintptr_t page = (uintptr_t)(name = name ? name : "") >> 12;
        int paused = self->name_pages[page % PMULUA_M_PAGES] != page && pmulua_m_pause(self);

        self->name_pages[page % PMULUA_M_PAGES] = page;
        region = self->slot ? pmulua_m_look_up(self, name) : 0;
        if (paused)
            pmulua_m_resume(self);
    }
    if (!self->slot)
        return;
    if (!region) {
        pmulua_m_note(self->depth < PMULUA_M_DEPTH ? PMULUA_M_TOO_MANY : PMULUA_M_TOO_DEEP);
        self->skipped++;
        return;
    }
    self->open[++self->depth] = region;
    self->slot->depth = self->depth;
    pmulua_m_read(self, &self->starts[self->depth - 1]);
}

static inline void pmulua_m_add(uint64_t *tally, uint64_t amount, int first)
{
    tally[PMULUA_M_TOTAL] += amount;
    if (first || amount < tally[PMULUA_M_LEAST])
        tally[PMULUA_M_LEAST] = amount;
    if (amount > tally[PMULUA_M_MOST])
        tally[PMULUA_M_MOST] = amount;
}

PMULUA_M_APART void pmulua_m_end(void)
{
    struct pmulua_m_thread *self = pmulua_m_self();

    if (self && self->skipped) {
        self->skipped--;
    } else if (self && !self->depth) {
        pmulua_m_note(PMULUA_M_UNBEGUN);
    } else if (self && pmulua_m_read(self, &self->now)) {
        struct pmulua_m_slot *slot = self->slot;
        uint32_t state = __atomic_fetch_or(&slot->state, PMULUA_M_BUSY, __ATOMIC_ACQUIRE);
        uint64_t *tally = pmulua_m_tally(slot, self->counters, self->open[self->depth] - 1U, state);
        const struct pmulua_m_reading *start = &self->starts[--self->depth];
        int whole = start->off_ns == self->now.off_ns;

        for (size_t i = whole ? 0 : self->counters; i <= self->counters; i++)
            pmulua_m_add(tally + PMULUA_M_FIRST + PMULUA_M_EACH * i,
                         self->now.values[i] - start->values[i],
                         !tally[i < self->counters ? PMULUA_M_WHOLE : PMULUA_M_CALLS]);
        tally[PMULUA_M_CALLS]++;
        tally[PMULUA_M_WHOLE] += (uint64_t)whole;
        slot->depth = self->depth;
        __atomic_store_n(&slot->state, state | PMULUA_M_NEWS, __ATOMIC_RELEASE);
    }
}

/* The program's signals must neither cut the wait short nor prolong it. */
static inline int pmulua_m_hear(int fd, const struct timespec *since)
{
    struct pollfd answer = {fd, POLLIN, 0};
    struct timespec now;
    char byte;

    while (!clock_gettime(CLOCK_MONOTONIC, &now)) {
        long left_ms = (long)(since->tv_sec + 2 - now.tv_sec) * 1000 +
                       (since->tv_nsec - now.tv_nsec) / 1000000;

        if (left_ms <= 0 || poll(&answer, 1, (int)left_ms) >= 0 || errno != EINTR)
            break;
    }
    return recv(fd, &byte, 1, MSG_DONTWAIT) == 1;
}

PMULUA_M_APART int pmulua_m_send(const char *name)
{
    const char *path = pmulua_m_getenv("PMULUA_CONTROL");
    struct timeval patience = {2, 0};
    struct sockaddr_un address;
    struct timespec now;
    char text[160];

    if (!path || !path[0] || strlen(path) >= sizeof(address.sun_path) || !name || !name[0] ||
        strlen(name) > 127 || strchr(name, '\n') || clock_gettime(CLOCK_MONOTONIC, &now))
        return 0;
    memset(&address, 0, sizeof(address));
    address.sun_family = AF_UNIX;
    memcpy(address.sun_path, path, strlen(path));
    int size =
        snprintf(text, sizeof(text), "%.127s\n%lld%09ld", name, (long long)now.tv_sec, now.tv_nsec);
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return 0;
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
    /* Binding to no name gives it an address for the answer. */
    int obeyed = !bind(fd, (struct sockaddr *)&address, sizeof(address.sun_family)) &&
                 !connect(fd, (struct sockaddr *)&address, sizeof(address)) &&
                 send(fd, text, (size_t)size, MSG_NOSIGNAL) == size && pmulua_m_hear(fd, &now);
    close(fd);
    return obeyed;
}

PMULUA_M_APART int pmulua_m_mark(const char *name)
{
    int saved = errno, paused = pmulua_m_pause(pmulua_m_thread1), obeyed = pmulua_m_send(name);

    if (paused)
        pmulua_m_resume(pmulua_m_thread1);
    errno = saved;
    return obeyed;
}

#endif
