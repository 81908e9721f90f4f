/* SPDX-License-Identifier: GPL-2.0-only */
/* Event text in perf's -e syntax, as perf_event_attr. Nothing is opened here. */
#ifndef PL_EVENT_EVENT_H
#define PL_EVENT_EVENT_H

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

enum {
    PL_EVENT_MAX_TEXT = 4096, /* bytes in one text */
    PL_EVENT_MAX_LIST = 1024, /* counters in one list */
};

/* The attr.type of an `unavailable` event. No PMU has it, so it cannot open as something else. */
#define PL_EVENT_NO_TYPE 0x7fffffffU

enum pl_event_class {
    PL_EVENT_CLOCK,    /* task-clock and cpu-clock, however they were spelled */
    PL_EVENT_SOFTWARE, /* other software events, tracepoints, breakpoints: never multiplexed */
    PL_EVENT_HARDWARE, /* of any other PMU that can follow a task */
    PL_EVENT_UNCORE,   /* of a PMU with a `cpumask`: belongs to no task */
    PL_EVENT_READING,  /* proc/NAME/, which is no counter: attr.config is a pl_os_kind */
};

enum pl_os_kind {
    PL_OS_RSS,
    PL_OS_READ,
    PL_OS_WRITE,
    PL_OS_NET_RX,
    PL_OS_NET_TX,
    PL_OS_KINDS
};

struct pl_event {
    char *name; /* the column: as written, a name= term, or a defined name */
    /*
     * One written event may be several counters, to be added up: one for each kind of core, or for
     * each box of an uncore PMU. These parts follow one another, and share `name`.
     */
    char *part;     /* NULL, or its own name, such as cpu_atom/cycles/ */
    bool continues; /* it is a part, and not the first */
    /* Only what the text decides: type, size, configs, breakpoint fields, modifiers. */
    struct perf_event_attr attr;
    enum pl_event_class class;
    unsigned group;    /* the members of one {group} share a number above 0 */
    double scale;      /* 1 unless sysfs gives one */
    char *unit;        /* NULL for a plain count */
    char *cpus;        /* the PMU's `cpumask` or `cpus` list, or NULL */
    bool on_core;      /* of a core PMU, where it competes for the counters */
    bool spare;        /* a copy for its group: the same counter in that group will do for it */
    bool kernel_only;  /* reads a false 0 with exclude_kernel */
    bool levels_given; /* has a u, k or h modifier, so it must not fall back to :u */
    bool guest_given;  /* has a G or H modifier, so exclude_guest must not be dropped */
    char *unavailable; /* NULL, or why this machine cannot even encode it, with the remedy */
};

struct pl_event_list {
    struct pl_event *items;
    size_t count;
    unsigned groups; /* the highest group number so far */
};

/* Names made with pmu.define, and those of users' JSON files. */
struct pl_event_names {
    struct pl_event_name {
        char *name, *text;
    } * items;
    size_t count;
    struct pl_table *files;
    size_t file_count;
    bool of_elsewhere;  /* they are for another machine's counts, so this one need not know them */
    bool plain_members; /* as in perf stat, a group's modifiers stay out of its members' names */
};

/* Appends the events of `text`. On failure the list is as it was. `names` may be NULL. */
int pl_event_parse(struct pl_event_list *list, const char *text, const struct pl_event_names *names,
                   struct pl_error *error);
/* Whether the word, such as cs or r1c2, needs no table and no PMU; if so, gives its code. */
bool pl_event_generic(const char *word, uint32_t *type, uint64_t *config);
/* How many counters the event that starts at `first` has. */
size_t pl_event_parts(const struct pl_event_list *list, size_t first);
/* Whether both count the same thing, whatever they are called. */
bool pl_event_same(const struct pl_event *a, const struct pl_event *b);
/* Whether it is a state, such as memory in use, and not an amount in each interval. */
bool pl_event_is_level(const struct pl_event *event);
/* Whether it is the kernel's event that counts nothing. */
static inline bool pl_event_is_dummy(const struct pl_event *event)
{
    return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == PERF_COUNT_SW_DUMMY;
}
/* The NAME of proc/NAME/, or NULL for a counter. */
const char *pl_event_reading(const struct pl_event *event);
void pl_event_clear(struct pl_event *event);
void pl_event_list_clear(struct pl_event_list *list);

/* Checks that `text` parses and that `name` is a plain word that is not taken. */
int pl_event_define(struct pl_event_names *names, const char *name, const char *text,
                    struct pl_error *error);
void pl_event_names_clear(struct pl_event_names *names);

/* Whether sysfs shows a core PMU, which counts cycles and instructions. */
bool pl_event_has_core_pmu(void);
/* How many core PMUs there are: more than one on a hybrid CPU. */
unsigned pl_event_core_kinds(void);
/* Why there is none and what to do, for a message that begins `cannot count "x": `. */
const char *pl_event_no_pmu_reason(void);

#endif
