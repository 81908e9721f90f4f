/* SPDX-License-Identifier: GPL-2.0-only */
/* What a track's identities can tell of a watch's target and of its `per`. */
#ifndef PL_RUN_REPLAY_FILTER_H
#define PL_RUN_REPLAY_FILTER_H

#include "base/spec.h"
#include "record/track.h"

struct pl_filter {
    const struct pl_target_spec *target;
    enum pl_per per; /* the track's */
    bool own;        /* a watch of this name chose the track's processes */
    bool by_process, by_cgroup, by_cpu;
};

static inline bool pl_track_is_text(const struct pl_track *track)
{
    return !track->codings;
}

/* Whether the track's rows can be folded to that. */
bool pl_track_gives(const struct pl_track *track, enum pl_per per);
/* The keys of the target that the track's rows say nothing of, as a list; empty if there is none.
 */
void pl_track_list_unfiltered(const struct pl_track *track, const struct pl_target_spec *target,
                              struct pl_buf *keys);

void pl_filter_aim(struct pl_filter *filter, const struct pl_watch_spec *spec,
                   const struct pl_track *track);
/*
 * How much of the name its series keeps, or -1 if it is left out. A thread is `named_by` its main
 * thread. Once the filter has `narrowed` the track, rows that are nobody's are left out too.
 */
ptrdiff_t pl_filter_sift(const struct pl_filter *filter, const struct pl_identity *who,
                         const struct pl_identity *named_by, bool narrowed);

#endif
