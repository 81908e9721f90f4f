/* SPDX-License-Identifier: GPL-2.0-only */
/* For programs whose only page faults must be those that were asked for. */
#ifndef RESIDENT_H
#define RESIDENT_H

#include <stdio.h>
#include <sys/mman.h>

/*
 * Locking is not enough for a file's pages: a kernel that compacts memory unmaps them to split a
 * large folio. So the program takes its own copy of each.
 */
static inline void stay_resident(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    char line[4200], mode[5], *from, *to;
    unsigned long inode;

    while (maps && fgets(line, sizeof(line), maps)) {
        /* NOLINTNEXTLINE(cert-err34-c) */
        if (sscanf(line, "%p-%p %4s %*s %*s %lu", (void **)&from, (void **)&to, mode, &inode) < 4 ||
            !inode || mode[0] != 'r' || mode[1] == 'w' || mode[3] != 'p')
            continue;
        int usual = PROT_READ | (mode[2] == 'x' ? PROT_EXEC : 0);
        if (mprotect(from, (size_t)(to - from), usual | PROT_WRITE))
            continue;
        madvise(from, (size_t)(to - from), MADV_POPULATE_WRITE);
        mprotect(from, (size_t)(to - from), usual);
    }
    if (maps)
        fclose(maps);
    mlockall(MCL_CURRENT);
}

#endif
