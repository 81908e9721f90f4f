/* SPDX-License-Identifier: GPL-2.0-only */
/* A replay from the inside. Each watch has a head, which reads one track at a time. */
#ifndef PL_RUN_REPLAY_HEAD_H
#define PL_RUN_REPLAY_HEAD_H

#include <sys/stat.h>

#include "metric/binding.h"
#include "record/tape.h"
#include "run/replay.h"
#include "run/replay_names.h"
#include "run/replay_rows.h"

/* How long a live run may take to obey what its script or an alert has asked. */
#define PL_REPLAY_LAG PL_SECOND
/* What a recording that is made by a replay gives as its engine. */
#define PL_REPLAY_ENGINE "replay"

/* One of the files. */
struct pl_reel {
    char *path;
    struct pl_tape *tape; /* NULL while it is closed */
    struct stat file;
    struct pl_run run; /* its first */
    struct pl_moment start;
};

struct pl_replay {
    struct pmulua_session *session;
    struct pl_replay_options options;
    struct pl_reel *reels; /* in the order of playing */
    size_t reel_count;
    struct pl_map told;    /* each message is given once */
    struct pl_clocks here; /* this machine's */

    struct pl_reel *reel;         /* being played */
    const struct pl_run *playing; /* on its tape */
    struct pl_run run;            /* a copy, which outlasts the tape */
    bool is_text, may_continue;   /* its last interval may go on in the next file */
    unsigned epoch;               /* how many runs have begun */
    struct pl_moment now;
    uint64_t stop_ns;     /* when the script ended the replay, or PL_NEVER */
    bool over;            /* the outputs take no more */
    struct pl_map echoes; /* by a mark's name */
};

/* Where the readings of an event, or of a spare, come from. */
struct pl_tap {
    char *name, *text; /* its column, and the event */
    size_t first, parts;
    size_t spare_at; /* if it is a spare: 1 and its first reading in the track that had it */
};

struct pl_head {
    struct pl_watch *watch;
    enum pl_per declared_per;
    uint64_t declared_every_ns;
    struct pl_wants wants; /* its events, and what else tells which track suits it */
    size_t event_wants;    /* how many of those are its events */
    bool named_in_files;   /* some track has its name */
    struct pl_tap *taps;
    size_t tap_count;
    const struct pl_track **chosen; /* while it is declared: the best first, then each run's */
    size_t chosen_count;
    enum pl_scope scope;
    unsigned cpus;

    /* For the present track. */
    const struct pl_track *track; /* or NULL */
    bool own;                     /* this very watch wrote it, by all appearances */
    struct pl_wiring wiring;
    uint64_t slot_shift, slots_in, slots_out; /* so many of its slots make so many of the watch's */
    bool rebase;                              /* its slots have yet to be joined to the last's */

    /* For the present run. */
    unsigned epoch;
    struct pl_sieve rows, peeks;
    struct pl_batch *held;
    struct pl_batch last;               /* the times of the last batch from the track */
    uint64_t start_ns, stop_ns, due_ns; /* its triggers and its duration; PL_NEVER until known */
    uint64_t grace_ns;                  /* how long after `stop_ns` the live run may have stopped */
    bool started, over;
    bool takes_peeks, takes_steps; /* some budget is fed the track's peeks, or its batches */
};

/* replay.c */
void pl_replay_tell(struct pl_replay *replay, enum pmulua_level level, const char *format, ...)
    PL_PRINTF(3, 4);

/* replay_files.c */
int pl_reels_open(struct pl_replay *replay, char *const paths[], size_t count,
                  struct pl_error *error);
/* Again, if it has been closed. */
int pl_reel_open(const struct pl_replay *replay, struct pl_reel *reel, struct pl_error *error);
void pl_reel_close(struct pl_reel *reel);
/* Whether both are pieces of one run, by the clocks at its start. */
bool pl_runs_are_one(const struct pl_run *a, const struct pl_run *b);
/* Where its first track begins. */
struct pl_moment pl_run_start(const struct pl_tape *tape, const struct pl_run *run);
/* Whether the present run has such a mark, in any of its files. */
bool pl_reels_have_mark(struct pl_replay *replay, const char *name);

/* replay_choice.c. The track of that run for the watch, or NULL. */
const struct pl_track *pl_head_choose(const struct pl_head *head, const struct pl_tape *tape,
                                      const struct pl_run *run, bool aloud);
bool pl_head_owns(const struct pl_head *head, const struct pl_track *track);
/* Sets its slots for the track. */
void pl_head_pace(struct pl_head *head);

/* replay_columns.c */
int pl_head_make_columns(struct pl_head *head, struct pl_error *error);
/* At the start: warns of what the files lack, and fails if that is too much. */
int pl_head_check_columns(struct pl_watch *watch, struct pl_error *error);
/* Connects the columns to the present track. */
int pl_head_wire(struct pl_head *head, struct pl_error *error);
/* Where the event starts among the watch's readings. It is added unless it is there already. */
int pl_head_need(struct pl_head *head, const char *text, size_t *first, struct pl_error *error);
int pl_head_need_spare(struct pl_head *head, size_t shown, size_t recorded_first, size_t *first,
                       struct pl_error *error);

/* replay_metrics.c */
int pl_head_want_metrics(struct pl_head *head, struct pl_error *error);
int pl_head_bind_metrics(struct pl_head *head, struct pl_binding *binding, struct pl_error *error);
bool pl_track_has_metric(const struct pl_track *track, const char *name);

/* replay_head.c */
int pl_head_mount(struct pl_head *head, const struct pl_track *track, struct pl_error *error);
/* Once every head is mounted: readies those for which this run is new. */
void pl_head_arm(struct pl_head *head);
void pl_head_cue(struct pl_head *head, const struct pl_cue *cue, bool recorded);
void pl_head_stop(struct pl_head *head, uint64_t at_ns, uint64_t grace_ns);
void pl_head_take(struct pl_head *head, const struct pl_batch *batch);
void pl_head_peek(struct pl_head *head, const struct pl_batch *peek);
void pl_head_end_run(struct pl_head *head);

#endif
