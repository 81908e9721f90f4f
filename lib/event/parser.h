/* SPDX-License-Identifier: GPL-2.0-only */
/* What the files of the event parser share. Other code includes event.h. */
#ifndef PL_EVENT_PARSER_H
#define PL_EVENT_PARSER_H

#include <stdint.h>

#include "base/suggest.h"
#include "event/event.h"

enum {
    PL_EVENT_MAX_TERMS = 64,
    PL_EVENT_MAX_DEPTH = 16, /* of names defined by other names */
    PL_EVENT_CONFIGS = 4,    /* config to config3 */
};

/* For the user's own text in a message: cut short, so that the remedy after it survives. */
#define PL_QUOTED "\"%.200s\""
#define PL_SEE_LIST "\"pmulua list\" shows what it has"

struct pl_terms {
    struct pl_term {
        const char *key, *value; /* a bare term has no value */
    } items[PL_EVENT_MAX_TERMS];
    size_t count;
};

/* One event taken apart: HEAD[/BODY/][MODIFIERS]. */
struct pl_phrase {
    const char *written;
    char *head;
    const char *body;      /* NULL without slashes */
    struct pl_terms terms; /* of the body, less name= */
    const char *label;     /* name=, or NULL */
    const char *modifiers; /* NULL if there are none */
    bool glob;             /* its events keep their own names, even if there is just one */
};

struct pl_event_parser {
    struct pl_event_list *list;
    struct pl_event_names names; /* the definitions in scope; borrowed */
    struct pl_error *error;
    unsigned depth;
    struct pl_shelf *shelf; /* this machine's PMUs and vendor tables; NULL until they are needed */
    int tracefs;            /* its events directory, or -1 until it is needed */
    /* For each event of the list, how a group's modifiers join its name. */
    struct pl_naming {
        bool fixed;      /* by name= */
        uint8_t letters; /* the modifiers that it already ends in */
    } naming[PL_EVENT_MAX_LIST];
};

/*
 * A function called *_find returns 1 when it has added events to the list, 0 when the name is not
 * one of its own, or a negative errno. A function called *_offer gives its names to a suggestion.
 */

/* event.c */
struct perf_event_attr pl_event_default_attr(void);
/* Appends an event with perf's defaults. The pointer lasts until the next one is added. */
int pl_event_add(struct pl_event_parser *parser, struct pl_event **event, const char *name_format,
                 ...) PL_PRINTF(3, 4);
int pl_event_add_unavailable(struct pl_event_parser *parser, const char *name,
                             enum pl_event_class class, const char *reason);
/* Sets the class, and what else follows from the type and config alone. */
void pl_event_classify(struct pl_event *event);
/* Makes the events from `first` on the parts of one, unless their units differ. */
void pl_event_join(struct pl_event_list *list, size_t first);
void pl_event_list_cut(struct pl_event_list *list, size_t count);

/* syntax.c */
int pl_syntax_parse(struct pl_event_parser *parser, const char *text);

/* resolve.c */
/* Adds the events that the phrase stands for. It may move modifiers out of the head. */
int pl_resolve(struct pl_event_parser *parser, struct pl_phrase *phrase);

/* modifier.c */
bool pl_modifier_is_letter(char letter);
/* Applies `letters` to the events from `first` on, and adds them to their names. */
int pl_modifier_apply(struct pl_event_parser *parser, size_t first, const char *letters,
                      bool of_group);

/* term.c */
bool pl_term_is_space(char c);
char *pl_term_trim(char *text);
/* Decimal or 0x hexadecimal. As in perf, a leading 0 does not mean octal. */
bool pl_term_number(const char *text, uint64_t *value);
/* A number above 0, which `unit` follows: 0, -EINVAL or -ENOMEM. */
int pl_term_scale(const char *text, double *scale, const char **unit);
/* rNNN or r0xNNN. */
bool pl_term_raw(const char *text, uint64_t *value);
/* Splits `text` in place. */
int pl_terms_split(struct pl_terms *terms, char *text, struct pl_error *error);
int pl_term_value(const struct pl_term *term, uint64_t *value, struct pl_error *error);
/* 0 for "config" to 3 for "config3", else -1. */
int pl_term_config_index(const char *key);
int pl_term_set_config(struct perf_event_attr *attr, int index, uint64_t value,
                       struct pl_error *error);
/* Fails if the term is one with which perf sets up its own sampling or display. */
int pl_term_refuse_tool_option(const struct pl_term *term, struct pl_error *error);
/* The terms of an event that has no PMU format: config words if `attr` is given, else none. */
int pl_terms_apply_plain(const struct pl_phrase *phrase, struct perf_event_attr *attr,
                         struct pl_error *error);

/* generic.c */
/* Hardware and cache names: 1 with the encoding, 0, or a negative errno. */
int pl_generic_hardware(const char *word, uint32_t *type, uint64_t *config, struct pl_error *error);
bool pl_generic_is_taken(const char *word);
int pl_generic_find(struct pl_event_parser *parser, const char *word,
                    const struct pl_phrase *phrase);
void pl_generic_offer(const struct pl_event_parser *parser, struct pl_suggest *suggest);

/* defined.c */
int pl_defined_find(struct pl_event_parser *parser, const char *word,
                    const struct pl_phrase *phrase);
void pl_defined_offer(const struct pl_event_parser *parser, struct pl_suggest *suggest);

/* pmu.c */
/* PMU/TERMS/, for each PMU of this machine that the head matches. */
int pl_pmu_find(struct pl_event_parser *parser, const struct pl_phrase *phrase);
/* A generic event or a raw code, for each core PMU. 0 unless there are several. */
int pl_cores_find(struct pl_event_parser *parser, const char *word,
                  const struct perf_event_attr *attr);
/* A vendor's name or an alias in sysfs, without its PMU, for each PMU that has it. */
int pl_alias_find(struct pl_event_parser *parser, const char *word, const struct pl_phrase *phrase);
void pl_alias_offer(const struct pl_event_parser *parser, struct pl_suggest *suggest);

/* elsewhere.c */
/* A vendor's name that no PMU here has: an unavailable event. */
int pl_elsewhere_find(struct pl_event_parser *parser, const char *word,
                      const struct pl_phrase *phrase);
/* The vendor's names for this machine. */
void pl_vendor_offer(const struct pl_event_parser *parser, struct pl_suggest *suggest);
/* Those of every CPU, unless there is a suggestion already. */
void pl_elsewhere_offer(struct pl_suggest *suggest);

/* proc.c */
/* proc/NAME/ */
int pl_proc_find(struct pl_event_parser *parser, const struct pl_phrase *phrase);
/* Their whole names, if the word is near one with or without the proc/ and the slash. */
void pl_proc_offer(struct pl_suggest *suggest);

/* absent.c */
/* PMU/TERMS/ for a PMU that other machines have: an unavailable event. */
int pl_absent_find(struct pl_event_parser *parser, const struct pl_phrase *phrase);
/* Adds the phrase as an unavailable event, unless it is wrong on every machine: 1, or an errno. */
int pl_absent_add(struct pl_event_parser *parser, const struct pl_phrase *phrase,
                  enum pl_event_class class, const char *reason);
/* The PMUs of this machine, then those of others. */
void pl_absent_offer(struct pl_suggest *suggest);

/* tracefs.c */
/* A descriptor of the events directory, or a negative errno with the cause and the remedy. */
int pl_tracefs_open(struct pl_error *error);
/* Explains why a file in tracefs could not be read, and returns -code. */
int pl_tracefs_fail(struct pl_error *error, int code, const char *what);

/* tracepoint.c */
bool pl_tracepoint_exists(struct pl_event_parser *parser, const char *subsystem, const char *name);
int pl_tracepoint_add(struct pl_event_parser *parser, const char *subsystem, const char *name,
                      struct pl_phrase *phrase);

/* breakpoint.c */
/* `text` is what follows "mem:". Leaves any modifiers in *modifiers. */
int pl_breakpoint_add(struct pl_event_parser *parser, char *text, const struct pl_phrase *phrase,
                      char **modifiers);

#endif
