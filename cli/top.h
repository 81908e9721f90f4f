/* SPDX-License-Identifier: GPL-2.0-only */
/* The parts of `pmulua top`: its options, its watch, and what is on the screen. */
#ifndef TOP_H
#define TOP_H

#include <pthread.h>

#include "base/clock.h"
#include "base/units.h"
#include "base/value.h"
#include "cli.h"
#include "top_list.h"

#define TOP_FASTEST (100 * PL_MS)
#define TOP_SLOWEST (60 * PL_SECOND)

struct top_options {
    enum pl_per per;
    uint64_t every_ns;
    struct pl_strings events, metrics, event_files;
    struct pl_ids pids;
    const char *user, *sort;
    bool ascii, plain;
};

/* A session with one watch, and the model that it feeds. */
struct top_source {
    struct pmulua_session *session;
    int bell; /* the host's; it rings when there is something new to show */
    int cgroup_root;
    bool whole_system;
    struct pl_strings limits;  /* on what it counts, in a few words each */
    struct pl_strings reasons; /* for those */

    pthread_mutex_t lock; /* guards the rest */
    struct top_model model;
    struct pl_strings warnings; /* the latest */
    size_t warning_count;       /* in all */
};

enum top_page {
    TOP_TABLE,
    TOP_HELP,
    TOP_WARNINGS
};

struct top {
    struct top_options options;
    struct top_choice choice;
    struct top_source *source;
    struct top_model frozen; /* while it is paused */
    bool paused, typing, over, quit, utf8;
    enum top_page page;
    int first[3];            /* the line that each page is scrolled to; drawing keeps it in range */
    int room;                /* how many lines of it were drawn */
    size_t warnings_seen;    /* at the last key */
    struct pl_error message; /* shown until the next key; or why it had to end */
};

/* top_options.c. Gives an exit status or KEEP_GOING. */
int top_parse(struct top *top, int argc, char **argv);
void top_options_clear(struct top_options *options);

/* top_source.c. Declaring fails for bad options, and starting for what the machine refuses. */
int top_source_declare(const struct top_options *options, int bell, struct top_source **out,
                       struct pl_error *error);
int top_source_start(struct top_source *source, struct pl_error *error);
/* Takes out those that have exited, which a new watch would refuse. False if all have. */
bool top_source_prune(struct pl_ids *pids);
/* Whether this user may have such rows. If not, says why. */
int top_source_allows(enum pl_per per, struct pl_error *error);
/* Readable once its processes have all ended. */
int top_source_end_fd(const struct top_source *source);
void top_source_free(struct top_source *source);

/* top_keys.c. Fails only if counting could not go on; the message says why. */
int top_press(struct top *top, int key);

/* top_screen.c. Opening takes the terminal, and closing gives it back. */
int top_screen_open(struct top *top, struct pl_error *error);
void top_screen_draw(struct top *top);
void top_screen_close(void);

#endif
