/* SPDX-License-Identifier: GPL-2.0-only */
/* The selected samples of a tape's profiles, with their stacks named. */
#ifndef CLI_HOT_H
#define CLI_HOT_H

#include "hot_share.h"
#include "selection.h"
#include "symbols.h"

struct hot_stack {
    struct hot_sum sum;
    size_t depth;
    const struct symbols_line *lines[]; /* innermost first */
};

struct hot_profile {
    const struct pl_track *track;
    struct pl_map stacks; /* by the tape's id */
    struct hot_sum sum;
    uint64_t exact;
    /* These are of every process. `lost` leaves out gaps of an unknown size. */
    uint64_t gaps, lost, throttles;
    /* Private. */
    struct pl_map cgroups; /* identities, by key */
    struct pl_map resumed; /* by CPU, or -1 for any: the time of its first sample after the range */
};

struct hot_sample {
    const struct pl_hit *hit;
    const struct hot_stack *stack; /* NULL for a loss */
    const char *row_name;          /* of its cgroup or thread if rows are of those, or NULL */
};

/* False is want of memory. */
typedef bool hot_fn(void *context, const struct hot_profile *profile,
                    const struct hot_sample *sample);

/* Start with a zeroed one. */
struct hot {
    struct symbols symbols;
    struct hot_profile *profiles; /* one for each track, or NULL if the tape has no profile */
    size_t count;
};

/* Once for each `hot`. `take` may be NULL. It may rewind the tape. */
int hot_read(struct hot *hot, struct pl_tape *tape, const struct cli_selection *selection,
             hot_fn *take, void *context, struct pl_error *error);
void hot_clear(struct hot *hot);

/* hot_table.c. This adds nothing for a watch that is no profile. */
void hot_table_write(struct pl_buf *out, const struct hot_profile *profile, size_t top);
/* Each gives `say` whole sentences, which are not escaped. False without memory. */
typedef void hot_say_fn(void *context, const char *topic, const char *text);
bool hot_tell_method(const struct hot_profile *profile, hot_say_fn *say, void *context);
bool hot_tell_losses(const struct hot_profile *profile, hot_say_fn *say, void *context);
bool hot_tell_files(const struct hot_profile *profile, hot_say_fn *say, void *context);

/* hot_page.c: an object and a comma for each profile. `origins` has each run's time 0. */
int hot_page_write(struct pl_buf *out, struct pl_tape *tape, const struct cli_selection *selection,
                   const uint64_t *origins, struct pl_error *error);

#endif
