/* SPDX-License-Identifier: GPL-2.0-only */
/* A sink from the inside, for the kinds of it. Each has a struct that begins with pl_sink. */
#ifndef PL_OUTPUT_OUTLET_H
#define PL_OUTPUT_OUTLET_H

#include <poll.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/thread.h"
#include "output/sink.h"

struct pl_outlet {
    bool remote;                   /* its path is an address */
    size_t room;                   /* the bytes that may wait, if not the usual number */
    struct pl_sink *(*make)(void); /* zeroed, but for its own descriptors */
    int (*open)(struct pl_sink *sink, struct pl_error *error);  /* may be NULL */
    int (*start)(struct pl_sink *sink, struct pl_error *error); /* may be NULL */
    void (*run)(struct pl_sink *sink); /* the writer thread; returns once it is `ending` */
    /* Takes `text` in the rules thread, without waiting. If NULL, the text is queued for `run`. */
    void (*deliver)(struct pl_sink *sink);
    void (*clear)(struct pl_sink *sink);
};

struct pl_sink {
    const struct pl_outlet *outlet;
    const struct pl_layout *layout;
    const struct pl_log *log;
    const struct pl_run *run; /* or NULL */
    struct pl_sink_spec spec;
    char *path, *resolved;
    int base; /* the folder that a relative path starts from, since the host may leave it */
    bool opened, started, running;
    struct pl_buf header; /* the writer's, once it runs */
    struct pl_buf text;
    const void *last_writer;
    uint64_t flush_ns;
    pthread_t thread;
    atomic_int bell;
    atomic_size_t backlog; /* queued, or fetched and not yet disposed of */
    atomic_bool closed, lost, ending, unread, reopens, hung_up;
    pthread_mutex_t lock; /* guards `queued`, and what `deliver` shares with `run` */
    struct pl_buf queued;
};

bool pl_path_is_stream(const char *path);
/* Swaps the queued text into `text`, which it empties first. True if none will follow. */
bool pl_sink_fetch(struct pl_sink *sink, struct pl_buf *text);
/* Waits for the bell, the deadline or fds[1...]. It fills in fds[0]. */
void pl_sink_wait(struct pl_sink *sink, struct pollfd *fds, size_t count, uint64_t deadline);
/* Gives `take` each text that comes, and an empty one to reopen, until none will follow. */
void pl_sink_serve(struct pl_sink *sink,
                   void (*take)(struct pl_sink *sink, const struct pl_buf *text));
void pl_sink_out_of_memory(struct pl_sink *sink);
/* Waits a little before another try, or gives up if the run is over. It warns once. */
void pl_sink_hold(struct pl_sink *sink, const char *cause, const char *until, bool *warned);
void pl_sink_give_up(struct pl_sink *sink, const char *cause);

/* At the end of a run, a peer is waited for only while it takes something, and not for long. */
static inline uint64_t pl_farewell_deadline(uint64_t ended_ns, uint64_t progress_ns)
{
    uint64_t idle = (progress_ns > ended_ns ? progress_ns : ended_ns) + PL_SECOND;

    return idle < ended_ns + 5 * PL_SECOND ? idle : ended_ns + 5 * PL_SECOND;
}

#endif
