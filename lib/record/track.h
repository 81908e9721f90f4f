/* SPDX-License-Identifier: GPL-2.0-only */
/* What is stored about a run and about each of its watches, besides the rows. */
#ifndef PL_RECORD_TRACK_H
#define PL_RECORD_TRACK_H

#include "base/clocks.h"
#include "base/units.h"
#include "base/view.h"
#include "record/hit.h"

/* What is not known is 0, or empty. */
struct pl_run {
    struct pl_clocks clocks; /* at its start; rotated files of one run have the same */
    char version[32];        /* of pmulua */
    bool complete; /* its writer closed the file: it is neither still running nor killed */
    struct pl_machine {
        char host[72], kernel[72], architecture[72], cpu[128];
        unsigned cpus;
        uint64_t memory_bytes;
    } machine;
};

/* The condition of an alert. */
struct pl_limit {
    char *alert, *metric; /* the metric may be NULL */
    enum pl_limit_kind {
        PL_LIMIT_ABOVE,
        PL_LIMIT_BELOW,
        PL_LIMIT_BUDGET,
        PL_LIMIT_ABSENT,
        PL_LIMIT_WHEN
    } kind;
    double value; /* seconds for `absent`; NaN for `when` */
    bool is_rate;
    uint64_t window_ns, sustained_ns;
};
extern const char *const pl_limit_names[];

/* What one reading of a row counts, whatever its column is called. */
struct pl_coding {
    char *part;    /* NULL, or its own name, if its event has several */
    char *reading; /* NULL, or the NAME of proc/NAME/ */
    uint32_t type; /* as in perf_event_attr */
    uint64_t config, config1, config2;
    unsigned
        left_out; /* a bit for each mode that it does not count: user, kernel, hv, host, idle */
};

enum pl_scope {
    PL_SCOPE_SYSTEM,
    PL_SCOPE_PROCESS,
    PL_SCOPE_CGROUP,
    PL_SCOPE_COMMAND
};
extern const char *const pl_scope_names[];

/* One watch of one run. */
struct pl_track {
    /*
     * Named metrics have their formulas, so pl_view_init works on any fold of its batches. A
     * script's metric has its stored value in the batch that was read last, and is unknown in a
     * fold.
     */
    struct pl_schema schema;
    char *name; /* the schema's `watch` */
    const struct pl_run *run;
    size_t index; /* among its tape's */
    enum pl_scope scope;
    char engine[8];
    unsigned cpus;             /* how many it watched */
    bool zeros;                /* rows that did not run are shown too */
    struct pl_coding *codings; /* one for each reading, or NULL */
    size_t coding_count;
    struct pl_limit *limits;
    size_t limit_count;
    /* Of its first and last batch; all 0 if it has none. */
    uint64_t start_ns, end_ns, unix_offset_ns;
    uint64_t last_offset_ns; /* differs after a suspend or a step of the clock; 0 if not known */
    unsigned end_flags;      /* of its last batch, in a recording */
    struct pl_profile profile;
};

/* The most empty intervals that one line of a recording stands for. */
enum {
    PL_MOST_REPEATS = 100000
};

/* Describes this machine, now. */
void pl_run_begin(struct pl_run *run);
void pl_track_clear(struct pl_track *track);

/* Whether outputs write this row. The others only say that their identity is there, or has gone. */
static inline bool pl_row_is_shown(const struct pl_row *row, enum pl_per per, bool zeros)
{
    return zeros || (row->flags & (PL_RAN | PL_EXIT)) || per == PL_PER_TOTAL || per == PL_PER_CPU;
}

#endif
