/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds events in a track by their text alone, since this machine may not know them. */
#ifndef PL_RUN_REPLAY_NAMES_H
#define PL_RUN_REPLAY_NAMES_H

#include "event/event.h"
#include "record/track.h"

/* Single events, each with the name of its column. */
struct pl_wants {
    struct pl_want {
        char *name, *text;
    } * items;
    size_t count;
};

/* Adds the events of a list in perf's syntax. `alias` and `names` may be NULL. */
int pl_wants_add(struct pl_wants *wants, const char *alias, const char *text,
                 const struct pl_event_names *names, struct pl_error *error);
/* Adds one, whatever its text. */
int pl_wants_push(struct pl_wants *wants, const char *name, const char *text,
                  struct pl_error *error);
void pl_wants_clear(struct pl_wants *wants);
bool pl_want_is_glob(const struct pl_want *want);

struct pl_found {
    const struct pl_column *column; /* the first, if it is the sum of several */
    bool user_only;                 /* it stands in for the event in all modes */
    size_t count;
    uint16_t readings[PL_MAX_EVENTS];
};

/* The column may be one that is not countable. A glob finds the first that it matches. */
bool pl_track_find(const struct pl_track *track, const struct pl_want *want,
                   struct pl_found *found);
/* Whether both spell one event. */
bool pl_spellings_agree(const char *a, const char *b);
/* Adds the names of the events that it has counts of, as far as a message has room. */
void pl_track_list(const struct pl_track *track, struct pl_buf *out);

#endif
