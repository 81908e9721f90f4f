/* SPDX-License-Identifier: GPL-2.0-only */
/* The thread that keeps a connection to carbon, and sends it the spool. */
#include <inttypes.h>
#include <linux/sockios.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "base/shortage.h"
#include "output/dialer.h"
#include "output/outlet.h"
#include "output/spool.h"

/* A connection that has lasted this long ends an outage. */
#define SETTLED PL_SECOND

struct carbon {
    struct pl_sink sink;
    struct pl_dialer dialer;
    struct pl_spool spool;
    int fd;
    uint64_t connected_ns, progress_ns;
    bool away;    /* the log has told of this outage */
    bool drained; /* the run is over, and all of it was sent */
};

static struct pl_sink *make(void)
{
    struct carbon *carbon = calloc(1, sizeof(*carbon));

    if (carbon)
        carbon->fd = carbon->dialer.fd = -1;
    return (struct pl_sink *)carbon;
}

static int open_carbon(struct pl_sink *sink, struct pl_error *error)
{
    return pl_parse_address(sink->path, &((struct carbon *)sink)->dialer.address, error);
}

static void clear(struct pl_sink *sink)
{
    struct carbon *carbon = (struct carbon *)sink;

    pl_dialer_clear(&carbon->dialer);
    pl_close(&carbon->fd);
}

static void tell_of_outage(struct carbon *carbon, const char *why)
{
    if (!carbon->away)
        pl_log(carbon->sink.log, PMULUA_WARNING,
               "cannot send to carbon at %s: %s; up to %d MiB of values wait for it",
               carbon->sink.path, why, PL_SPOOL_BYTES >> 20);
    carbon->away = true;
}

static void hang_up(struct carbon *carbon, const char *why)
{
    tell_of_outage(carbon, why);
    pl_close(&carbon->fd);
    pl_spool_rewind(&carbon->spool, pl_now());
    carbon->drained = false;
}

static bool all_arrived(const struct carbon *carbon)
{
    int unacknowledged = 1;

    /* Our FIN counts as one. */
    return carbon->drained && !ioctl(carbon->fd, SIOCOUTQ, &unacknowledged) && unacknowledged <= 1;
}

/* Sends what the connection will take. True once carbon has read the end of the run. */
static bool converse(struct carbon *carbon, bool last)
{
    char ignored[512];
    /* First, because a send to a peer that has closed still seems to work. */
    ssize_t done = recv(carbon->fd, ignored, sizeof(ignored), 0);
    size_t size;

    if (!done && all_arrived(carbon))
        return true;
    if (!done || (done < 0 && errno != EAGAIN)) {
        hang_up(carbon, done ? strerror(errno) : "it closed the connection");
        return false;
    }
    for (const char *text; (text = pl_spool_peek(&carbon->spool, &size));) {
        done = send(carbon->fd, text, size, MSG_NOSIGNAL);
        if (done < 0 && errno != EAGAIN)
            hang_up(carbon, strerror(errno));
        if (done < 0)
            return false;
        carbon->progress_ns = pl_now();
        pl_spool_advance(&carbon->spool, (size_t)done, carbon->progress_ns);
    }
    if (carbon->away && pl_now() >= carbon->connected_ns + SETTLED) {
        pl_log(carbon->sink.log, PMULUA_NOTICE, "carbon at %s is back", carbon->sink.path);
        carbon->away = false;
    }
    if (last && !carbon->drained)
        shutdown(carbon->fd, SHUT_WR);
    carbon->drained = last;
    return false;
}

/* Does what can be done now, and says what to wait for. True once nothing is left to do. */
static bool step(struct carbon *carbon, bool last, struct pollfd *wait, uint64_t *deadline)
{
    if (last && !carbon->spool.size)
        return true;
    if (carbon->fd < 0) {
        int result = pl_dialer_step(&carbon->dialer, wait, deadline);

        if (result == PL_DIAL_FAILED)
            tell_of_outage(carbon, pl_dialer_problem(&carbon->dialer));
        if (result < 0)
            return false;
        carbon->fd = result;
        carbon->connected_ns = pl_now();
    }
    if (converse(carbon, last))
        return true;
    *wait = (struct pollfd){carbon->fd, carbon->spool.current ? POLLIN | POLLOUT : POLLIN, 0};
    *deadline = carbon->fd < 0 ? 0 : PL_NEVER;
    return false;
}

/* A replay can wait for a server that is there, so its text is taken only as the last is sent. */
static bool holds_back(const struct carbon *carbon)
{
    return carbon->sink.run && !carbon->sink.ending && carbon->spool.current && !carbon->away;
}

static void run(struct pl_sink *sink)
{
    struct carbon *carbon = (struct carbon *)sink;
    struct pl_buf text = {0};
    struct pollfd fds[2];

    for (uint64_t ended = 0, deadline = PL_NEVER;;) {
        bool held = holds_back(carbon);

        pl_buf_clear(&text);
        bool last = !held && pl_sink_fetch(sink, &text);
        pl_spool_add(&carbon->spool, text.data, text.size);
        sink->backlog -= text.size;
        if (carbon->spool.dropped && !atomic_exchange(&sink->lost, true))
            pl_log(sink->log, PMULUA_ERROR,
                   pl_shortage_take() == ENOMEM
                       ? "out of memory: values for carbon at %s are lost"
                       : "the backlog for carbon at %s is full, so its oldest values are lost",
                   sink->path);
        if (last && !ended)
            ended = pl_now();
        if (step(carbon, last, &fds[1], &deadline))
            break;
        uint64_t limit = last ? pl_farewell_deadline(ended, carbon->progress_ns) : PL_NEVER;
        if (pl_now() >= limit) {
            if (!all_arrived(carbon))
                pl_spool_rewind(&carbon->spool, pl_now());
            break;
        }
        if (!held || holds_back(carbon))
            pl_sink_wait(sink, fds, PL_COUNT(fds), MIN(deadline, limit));
    }
    pl_buf_free(&text);
    pl_spool_clear(&carbon->spool);
    clear(sink);
    if (!carbon->spool.dropped)
        return;
    sink->lost = true;
    pl_log(sink->log, PMULUA_ERROR, "%" PRIu64 " values did not reach carbon at %s, and are lost",
           carbon->spool.dropped, sink->path);
}

const struct pl_outlet pl_carbon_outlet = {
    .remote = true, .make = make, .open = open_carbon, .run = run, .clear = clear};
