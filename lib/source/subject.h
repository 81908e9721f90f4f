/* SPDX-License-Identifier: GPL-2.0-only */
/* One process that the task engine has attached to, and its rows. */
#ifndef PL_SOURCE_SUBJECT_H
#define PL_SOURCE_SUBJECT_H

#include "source/source.h"
#include "source/tally.h"
#include "target/processes.h"
#include "target/series.h"

/* What all of a watch's subjects share. */
struct pl_subject_context {
    const struct pl_source_config *config;
    struct pl_processes *processes;
    struct pl_series series;
    struct pl_tally tally;
    /* The whole target is under taps that children inherit, so subjects need no wide taps. */
    bool tree;
    bool counting; /* what is attached from now on has been found late */
};

struct pl_subject;

/* The taps of a subject's rows, or its wide ones. */
struct pl_tap_config pl_subject_taps(const struct pl_plan *plan, enum pl_reach reach, bool wide);

/* -ESRCH if it has exited. Before counting has begun, it waits for `enable`. */
int pl_subject_attach(struct pl_subject_context *context, struct pl_process *process,
                      struct pl_subject **subject, struct pl_error *error);
void pl_subject_enable(struct pl_subject *subject);
/* Reading is in two rounds over all subjects: the wide taps, then the rows. */
void pl_subject_cover(struct pl_subject *subject);
void pl_subject_read(struct pl_subject *subject, uint64_t now);
/* With a row for each thread: attaches to new threads, and ends those that have gone. */
void pl_subject_follow_threads(struct pl_subject *subject, uint64_t now);
/* Writes its last rows, with these flags. */
void pl_subject_end(struct pl_subject *subject, uint64_t now, unsigned flags);
/* Whether a read has found it to have run since this was last asked. */
bool pl_subject_has_run(struct pl_subject *subject);
void pl_subject_free(struct pl_subject *subject);

#endif
