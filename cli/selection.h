/* SPDX-License-Identifier: GPL-2.0-only */
/* The part of stored runs that --from, --to and --process ask for. */
#ifndef CLI_SELECTION_H
#define CLI_SELECTION_H

#include "record/tape.h"

struct cli_bound {
    const char *text; /* as typed, or NULL if this end is open */
    /* Once resolved. */
    uint64_t unix_ns;
    /* Not 0 for an offset or a mark. Within that run it counts, for Unix time may jump. */
    uint64_t mono_ns;
    struct pl_clocks run;
    bool is_mark;
};

/* Zeroed, it selects everything. It borrows its texts. */
struct cli_selection {
    struct cli_bound from, to;
    const char **globs;
    size_t glob_count;
    bool with_samples;      /* which have names even where rows have none */
    uint64_t start_unix_ns; /* once resolved: of all the tapes' intervals, or 0 */
};

/* For getopt_long's table, and for a help text. */
enum {
    CLI_FROM = 0x1000,
    CLI_TO,
    CLI_PROCESS
};
#define CLI_SELECTION_OPTIONS                                                                      \
    {"from", required_argument, NULL, CLI_FROM}, {"to", required_argument, NULL, CLI_TO},          \
    {                                                                                              \
        "process", required_argument, NULL, CLI_PROCESS                                            \
    }
#define CLI_SELECTION_HELP                                                                         \
    "      --from TIME      leave out what came before\n"                                          \
    "      --to TIME        leave out what came after\n"                                           \
    "      --process GLOB   only these names, cgroups or pids; may be repeated\n"
#define CLI_TIME_HELP                                                                              \
    "TIME is an offset from the start (90s) or from the end (-5m), a Unix time (1767225600.5),\n"  \
    "an ISO time (2026-01-01T09:30:00Z, local without a zone), a time of day (09:30), or the\n"    \
    "name of a mark (warm, or warm#2 for the second).\n"

/* Takes one of the three options. False without memory. */
bool cli_selection_take(struct cli_selection *selection, int option, const char *text);
/*
 * Works out the bounds, over all the tapes together. -EINVAL is bad usage: a time that cannot be
 * read, an unknown mark, a reversed range or one outside the tapes. Notes go to stderr.
 */
int cli_selection_resolve(struct cli_selection *selection, struct pl_tape *const *tapes,
                          size_t count, struct pl_error *error);
void cli_selection_clear(struct cli_selection *selection);

/* For a mark or an alert. */
bool cli_selection_has_moment(const struct cli_selection *selection, const struct pl_run *run,
                              uint64_t mono_ns, uint64_t unix_ns);
bool cli_selection_has_name(const struct cli_selection *selection, int pid, const char *name);
/* With --process, false for totals and CPUs. */
bool cli_selection_has_identity(const struct cli_selection *selection,
                                const struct pl_identity *who);
/* False if --process rules out all its rows, since they have no names. */
bool cli_selection_has_track(const struct cli_selection *selection, const struct pl_track *track);
/* False if none of its intervals can be in the range. */
bool cli_selection_meets(const struct cli_selection *selection, const struct pl_track *track);
/* Gives 0 if the tape need not be read, since nothing on it is near the range; otherwise 1. */
int cli_selection_touches(const struct cli_selection *selection, struct pl_tape *tape,
                          struct pl_error *error);
/* Whether it is selected. A batch's rows still need cli_selection_has_identity. */
bool cli_selection_has_entry(const struct cli_selection *selection, const struct pl_entry *entry);

/* A row that outputs do not show may still say how much memory its sleeper holds. */
bool cli_row_has_level(const struct pl_schema *schema, const struct pl_row *row);
/* Whether both are one run, as the pieces of a rotated recording are. */
bool cli_same_run(const struct pl_clocks *a, const struct pl_clocks *b);

#endif
