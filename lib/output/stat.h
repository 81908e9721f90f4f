/* SPDX-License-Identifier: GPL-2.0-only */
/* perf stat's forms from the inside: a table of events by places, and the ways to write it. */
#ifndef PL_OUTPUT_STAT_H
#define PL_OUTPUT_STAT_H

#include <locale.h>

#include "base/topology.h"
#include "output/format.h"

/* What perf reports as an event, though it is no counter. */
enum pl_stat_tool {
    PL_TOOL_NONE,
    PL_TOOL_DURATION,
    PL_TOOL_USER,
    PL_TOOL_SYSTEM
};

/* A column, or one of its parts, in one cgroup. */
struct pl_stat_event {
    char *name;
    const char *unit;
    const char *cgroup; /* "" for none */
    const struct pl_column *column;
    const struct pl_counter *counter; /* of its first reading */
    size_t first, parts;
    double scale;
    enum pl_stat_tool tool;
    bool has_metrics; /* those whose first input it is go on its line */
};

struct pl_stat_cell {
    double value; /* NaN if it was not counted */
    uint64_t enabled, running;
    unsigned cpus; /* of its place, that count it */
};

/* The whole, a CPU, a core or the like, a task, or a cgroup. */
struct pl_stat_place {
    const struct pl_identity *who; /* of its first row; NULL if it has none */
    struct pl_place where;
    struct pl_stat_cell *cells; /* one for each event */
    double *metrics;
};

/* A derived figure, in the comment column. */
struct pl_stat_note {
    double value; /* NaN if there is none */
    int width, digits;
    const char *suffix; /* of the number, in text */
    char unit[128];
};

struct pl_stat_line {
    const struct pl_stat_event *event;
    const struct pl_stat_place *place;
    const struct pl_stat_cell *cell;
    size_t note_count; /* at least 1 */
    struct pl_stat_note notes[2 + PL_MAX_METRICS];
};

struct pl_stat {
    const struct pl_output *output;
    const struct pl_stat_spec *spec;
    const struct pl_stat_writer *writer;
    const char *separator;
    locale_t locale;
    struct pl_topology topology;
    enum {
        PL_BY_NOTHING,
        PL_BY_PLACE, /* by spec->level */
        PL_BY_THREAD,
        PL_BY_CGROUP
    } by;
    bool names_cgroups;
    int unit_width;
    struct pl_stat_event *events;
    size_t event_count;

    /* The table that is being written. */
    struct pl_buf *out;
    bool is_summary;
    uint64_t elapsed_ns, duration_ns;
    struct pl_stat_place *places;
    size_t place_count;

    uint64_t tables, start_ns;
    uint64_t first_tsc, first_tsc_ns;
    struct pl_batch *totals;
};

/* Each of the first three may be NULL. A form writes either lines or whole tables. */
struct pl_stat_writer {
    void (*head)(struct pl_stat *stat);
    void (*line)(struct pl_stat *stat, const struct pl_stat_line *line);
    void (*foot)(struct pl_stat *stat);
};

extern const struct pl_stat_writer pl_stat_text, pl_stat_csv, pl_stat_json, pl_stat_emon;

/* stat_events.c */
int pl_stat_list_events(struct pl_stat *stat);
/* The event on whose line a metric goes. */
size_t pl_stat_host(const struct pl_stat *stat, const struct pl_column *metric);

/* stat_places.c: makes the table. False without memory; it must be dropped either way. */
bool pl_stat_tabulate(struct pl_stat *stat, const struct pl_batch *batch);
void pl_stat_drop_table(struct pl_stat *stat);
/* "S0-D0-C1", "CPU3", "name-1234", or nothing. Names are still raw bytes. */
struct pl_stat_label {
    char text[320];
};
struct pl_stat_label pl_stat_label(const struct pl_stat *stat, const struct pl_stat_place *place);

/* stat_derived.c */
void pl_stat_derive(const struct pl_stat *stat, struct pl_stat_line *line);

/* stat_emon.c */
void pl_stat_emon_begin(struct pl_stat *stat);

/* stat.c */
void pl_stat_add_time(const struct pl_stat *stat, int width);
/* <not counted> or <not supported>. */
const char *pl_stat_absence(const struct pl_stat_event *event);
int pl_stat_digits(const struct pl_stat_event *event);
/* As perf has it in CSV and JSON: rounded down to a whole number. */
unsigned pl_stat_percent(const struct pl_stat_cell *cell);

static inline bool pl_stat_counts_cpus(const struct pl_stat *stat)
{
    return stat->by == PL_BY_PLACE && stat->spec->level != PL_STAT_CPU;
}

static inline const char *pl_stat_cgroup(const struct pl_stat *stat,
                                         const struct pl_stat_line *line)
{
    return stat->by == PL_BY_CGROUP ? line->place->who->name : line->event->cgroup;
}

#endif
