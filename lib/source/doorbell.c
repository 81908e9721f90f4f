/* SPDX-License-Identifier: GPL-2.0-only */
#include "source/doorbell.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/buf.h"
#include "source/probe.h"

static bool add(struct pl_doorbell *bell, int cpu)
{
    struct perf_event_attr attr = pl_software_attr(PERF_COUNT_SW_DUMMY);
    struct pl_group **ring = PL_PUSH(bell->rings, bell->count);

    attr.comm = attr.task = attr.watermark = 1;
    attr.wakeup_watermark = 1;
    return ring && !pl_group_open(ring, &attr, 1, -1, cpu, NULL) &&
           !pl_ring_map(*ring, (size_t)sysconf(_SC_PAGESIZE)) && !pl_group_enable(*ring);
}

void pl_doorbell_open(struct pl_doorbell *bell, const struct pl_ids *cpus, int epoll)
{
    bool whole = true;

    pl_doorbell_close(bell);
    bell->epoll = epoll;
    for (size_t i = 0; whole && i < cpus->count; i++)
        whole = add(bell, (int)cpus->items[i]);
    if (!whole)
        pl_doorbell_close(bell);
}

/* A ring that stayed in the set with no events would still wake whoever polls it. */
void pl_doorbell_hush(struct pl_doorbell *bell)
{
    for (size_t i = 0; i < bell->count; i++)
        epoll_ctl(bell->epoll, EPOLL_CTL_DEL, pl_group_fd(bell->rings[i]), NULL);
    bell->armed = false;
}

bool pl_doorbell_arm(struct pl_doorbell *bell)
{
    struct epoll_event wake = {.events = EPOLLIN | EPOLLET};
    bool whole = bell->count > 0;

    for (size_t i = 0; i < bell->count; i++) {
        pl_ring_begin(bell->rings[i]);
        while (pl_ring_next(bell->rings[i]))
            continue;
        pl_ring_end(bell->rings[i]);
        if (bell->armed)
            continue;
        /* A poll takes the wake-up that is pending from while it was hushed. */
        poll(&(struct pollfd){pl_group_fd(bell->rings[i]), POLLIN, 0}, 1, 0);
        whole &= !epoll_ctl(bell->epoll, EPOLL_CTL_ADD, pl_group_fd(bell->rings[i]), &wake);
    }
    if (!whole)
        pl_doorbell_hush(bell);
    return bell->armed = whole;
}

void pl_doorbell_close(struct pl_doorbell *bell)
{
    while (bell->count)
        pl_group_close(bell->rings[--bell->count]);
    free(bell->rings);
    *bell = (struct pl_doorbell){0};
}
