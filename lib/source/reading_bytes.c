/* SPDX-License-Identifier: GPL-2.0-only */
#include "source/reading_bytes.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/thread.h"

enum {
    FILE_SIZE = 512,
    /* On a busy machine, a parent can be many rounds in getting to a child that has gone. */
    PATIENT_ROUNDS = 100
};

static bool parse(const char *text, uint64_t total[PL_WAYS])
{
    static const char *const keys[PL_WAYS] = {"\nread_bytes:", "\nwrite_bytes:"};

    for (size_t way = 0; way < PL_WAYS; way++) {
        const char *line = strstr(text, keys[way]);

        if (!line)
            return false;
        total[way] = strtoull(line + strlen(keys[way]), NULL, 10);
    }
    return true;
}

bool pl_kept_read(int *fd, int fd_limit, int pid, const char *name, char *text, size_t size)
{
    if (*fd < 0) {
        snprintf(text, size, "/proc/%d/%s", pid, name);
        *fd = open(text, O_RDONLY | O_CLOEXEC);
    }
    ssize_t length = *fd < 0 ? 0 : pread(*fd, text, size - 1, 0);
    text[MAX(length, 0)] = '\0';
    if (*fd >= fd_limit)
        pl_close(fd);
    return length > 0;
}

static bool read_process(struct pl_bytes *bytes, int pid, int fd_limit, uint64_t total[PL_WAYS])
{
    char text[FILE_SIZE];

    return pl_kept_read(&bytes->fd, fd_limit, pid, "io", text, sizeof(text)) && parse(text, total);
}

bool pl_bytes_changed(struct pl_bytes *bytes, int pid, int fd_limit)
{
    uint64_t total[PL_WAYS];

    return !bytes->unreadable && (!read_process(bytes, pid, fd_limit, total) ||
                                  memcmp(total, bytes->total, sizeof(total)));
}

/* A thread's own file has nothing of any child's. */
static void read_threads(struct pl_bytes *bytes, int pid, bool alone)
{
    struct pl_ids tids = {0};
    int result = alone ? pl_ids_add(&tids, (unsigned)pid) : pl_proc_list(pid, &tids);
    struct pl_thread_bytes *threads = result ? NULL : calloc(tids.count + 1, sizeof(*threads));
    char text[FILE_SIZE];

    for (size_t i = 0, old = 0; threads && i < tids.count; i++) {
        uint64_t total[PL_WAYS];

        while (old < bytes->thread_count && bytes->threads[old].tid < tids.items[i])
            old++;
        if (old < bytes->thread_count && bytes->threads[old].tid == tids.items[i])
            threads[i] = bytes->threads[old];
        threads[i].tid = tids.items[i];
        pl_file_read(text, sizeof(text), "/proc/%d/task/%u/io", pid, tids.items[i]);
        if (!parse(text, total))
            continue;
        for (size_t way = 0; way < PL_WAYS; way++) {
            bytes->of_threads[way] += pl_minus(total[way], threads[i].total[way]);
            threads[i].total[way] = total[way];
        }
    }
    if (threads) {
        free(bytes->threads);
        bytes->threads = threads;
        bytes->thread_count = tids.count;
    }
    pl_ids_clear(&tids);
}

int pl_bytes_read(struct pl_bytes *bytes, int pid, int fd_limit, struct pl_proc_stat *stat)
{
    uint64_t total[PL_WAYS];
    bool readable = read_process(bytes, pid, fd_limit, total);
    int result = pl_proc_stat(pid, pid, stat);

    if (result)
        return result;
    /* Every child takes a page fault. One reaped between the two reads shows in the next bytes. */
    bytes->reaps |= bytes->just_reaped;
    bytes->just_reaped = stat->reaped_faults != bytes->reaped_faults;
    bytes->reaps |= bytes->just_reaped;
    bytes->reaped_faults = stat->reaped_faults;
    bytes->unreadable = !readable;
    if (!readable || !memcmp(total, bytes->total, sizeof(total)))
        return 0;
    for (size_t way = 0; way < PL_WAYS; way++) {
        bytes->fresh[way] += pl_minus(total[way], bytes->total[way]);
        bytes->total[way] = total[way];
    }
    read_threads(bytes, pid, stat->threads == 1);
    return 0;
}

bool pl_bytes_absorbed(const struct pl_bytes *bytes)
{
    return bytes->reaps && (bytes->fresh[0] || bytes->fresh[1]);
}

void pl_bytes_expect(struct pl_bytes *parent, const struct pl_bytes *child)
{
    for (size_t way = 0; way < PL_WAYS; way++)
        parent->expected[way] += child->total[way] + child->expected[way] + child->overdue[way];
    parent->patience = PATIENT_ROUNDS;
}

void pl_bytes_split(struct pl_bytes *bytes, uint64_t own[PL_WAYS], uint64_t unseen[PL_WAYS])
{
    for (size_t way = 0; way < PL_WAYS; way++) {
        uint64_t due = bytes->overdue[way] + bytes->expected[way];
        uint64_t paid = bytes->reaps ? MIN(due, bytes->fresh[way]) : 0;
        uint64_t rest = bytes->fresh[way] - paid;
        uint64_t its_own = bytes->reaps ? MIN(rest, bytes->of_threads[way]) : rest;

        own[way] += its_own;
        unseen[way] += rest - its_own;
        /* Not for ever: a parent that ignores SIGCHLD never takes anything over. */
        bytes->overdue[way] = bytes->patience ? due - paid : 0;
        bytes->fresh[way] = bytes->of_threads[way] = bytes->expected[way] = 0;
    }
    bytes->reaps = false;
    bytes->patience -= bytes->patience > 0;
}

void pl_bytes_clear(struct pl_bytes *bytes)
{
    pl_close(&bytes->fd);
    free(bytes->threads);
    *bytes = (struct pl_bytes){.fd = -1};
}
