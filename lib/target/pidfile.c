/* SPDX-License-Identifier: GPL-2.0-only */
#include "target/pidfile.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

bool pl_pidfile_read(struct pl_pidfile *file, const char *path)
{
    struct stat info;
    char text[64];

    pl_file_read(text, sizeof(text), "%s", path);
    long pid = strtol(pl_skip_bom(text), NULL, 10);
    /* A daemon removes or empties its file before it exits: follow it to the end. */
    if (pid <= 0 || pid > INT32_MAX || stat(path, &info))
        return false;
    if (pid == file->pid && info.st_mtim.tv_sec == file->written.tv_sec &&
        info.st_mtim.tv_nsec == file->written.tv_nsec)
        return false;
    /* Not the file's own time, which setting the date would make wrong. */
    *file = (struct pl_pidfile){(int)pid, info.st_mtim, pl_now(),
                                pl_clock(CLOCK_BOOTTIME) /
                                    (PL_SECOND / (uint64_t)sysconf(_SC_CLK_TCK))};
    return true;
}

bool pl_pidfile_names(const struct pl_pidfile *file, int pid, uint64_t born_ns,
                      uint64_t start_ticks)
{
    return pid == file->pid && born_ns <= file->read_ns && start_ticks <= file->read_ticks;
}
