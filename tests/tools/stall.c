/* SPDX-License-Identifier: GPL-2.0-only */
/* Preloaded, this holds the sampler up in its first pass, between its clock and its bell. */
#include <poll.h>
#include <stdbool.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <unistd.h>

int eventfd_read(int fd, eventfd_t *value)
{
    static _Thread_local bool asked;
    static const char told[] = "stalled\n";
    char name[16] = "";

    if (!asked && !prctl(PR_GET_NAME, name) && !strcmp(name, "pmulua-sample") &&
        write(STDERR_FILENO, told, sizeof(told) - 1) > 0)
        poll(&(struct pollfd){fd, POLLIN, 0}, 1, -1);
    asked = true;
    return read(fd, value, sizeof(*value)) == sizeof(*value) ? 0 : -1;
}
