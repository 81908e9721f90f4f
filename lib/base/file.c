/* SPDX-License-Identifier: GPL-2.0-only */
#include "base/file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

ssize_t pl_file_read_at(int directory, const char *path, char *text, size_t size)
{
    /* Without O_NONBLOCK, a pidfile that is a FIFO would stall the sampler. */
    int fd = openat(directory, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    text[0] = '\0';
    if (fd < 0)
        return -errno;
    ssize_t length = read(fd, text, size - 1);
    if (length < 0)
        length = -errno;
    close(fd);
    if (length > 0 && text[length - 1] == '\n')
        length--;
    if (length >= 0)
        text[length] = '\0';
    return length;
}

ssize_t pl_file_read(char *text, size_t size, const char *path_format, ...)
{
    char path[PATH_MAX];
    va_list args;

    va_start(args, path_format);
    vsnprintf(path, sizeof(path), path_format, args);
    va_end(args);
    return pl_file_read_at(AT_FDCWD, path, text, size);
}

const char *pl_sysfs(void)
{
    const char *path = secure_getenv("SYSFS_PATH");

    return path && *path ? path : "/sys";
}

const char *pl_skip_bom(const char *text)
{
    return strncmp(text, PL_BOM, strlen(PL_BOM)) ? text : text + strlen(PL_BOM);
}
