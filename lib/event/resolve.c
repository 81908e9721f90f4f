/* SPDX-License-Identifier: GPL-2.0-only */
/* Decides what kind of event a phrase names. */
#include <string.h>

#include "event/parser.h"

/* Where a plain name may come from. The first that knows it wins; a new source is a new line. */
static const struct {
    int (*find)(struct pl_event_parser *parser, const char *word, const struct pl_phrase *phrase);
    void (*offer)(const struct pl_event_parser *parser, struct pl_suggest *suggest);
} sources[] = {
    {pl_defined_find, pl_defined_offer},
    {pl_generic_find, pl_generic_offer},
    {pl_alias_find, pl_alias_offer},
    {pl_elsewhere_find, pl_vendor_offer},
};

static int find_name(struct pl_event_parser *parser, const char *word,
                     const struct pl_phrase *phrase)
{
    int found = 0;

    for (size_t i = 0; i < PL_COUNT(sources) && found == 0; i++)
        found = sources[i].find(parser, word, phrase);
    return found;
}

static void offer_names(const struct pl_event_parser *parser, struct pl_suggest *suggest)
{
    for (size_t i = 0; i < PL_COUNT(sources); i++)
        sources[i].offer(parser, suggest);
}

static int unknown_event(struct pl_event_parser *parser, const char *word)
{
    struct pl_suggest suggest = {.word = word};
    const char *remedy =
        "use a name that \"pmulua list\" shows, such as cycles or page-faults, pmu/term=value/, "
        "subsystem:tracepoint or mem:ADDRESS";

    if (strpbrk(word, " \t\r\n"))
        remedy = "separate events with commas";
    else if (strchr(word, '.'))
        remedy = "look for it with \"pmulua list\", load its vendor's JSON file, or give its "
                 "encoding, as in cpu/event=0xc0,umask=0x00/";
    offer_names(parser, &suggest);
    pl_proc_offer(&suggest);
    if (strchr(word, '.'))
        pl_elsewhere_offer(&suggest);
    return pl_fail(parser->error, ENOENT, "unknown event " PL_QUOTED "; %s", word,
                   pl_suggest_hint(&suggest, remedy));
}

/* WORD/TERMS/ names a PMU, or an event whose terms only adjust it. */
static int resolve_with_terms(struct pl_event_parser *parser, const struct pl_phrase *phrase)
{
    struct pl_suggest suggest = {.word = phrase->head};
    int found = pl_proc_find(parser, phrase);

    if (found == 0)
        found = pl_pmu_find(parser, phrase);
    if (found == 0)
        found = find_name(parser, phrase->head, phrase);
    if (found == 0)
        found = pl_absent_find(parser, phrase);
    if (found != 0)
        return found;
    pl_absent_offer(&suggest);
    pl_suggest_offer(&suggest, "proc");
    offer_names(parser, &suggest);
    return pl_fail(parser->error, ENOENT, "unknown PMU " PL_QUOTED " in " PL_QUOTED "; %s",
                   phrase->head, phrase->written,
                   pl_suggest_hint(&suggest, "/sys/bus/event_source/devices lists the PMUs here"));
}

static int set_modifiers(struct pl_event_parser *parser, struct pl_phrase *phrase, char *letters)
{
    if (!letters)
        return 0;
    if (phrase->body)
        return pl_fail(parser->error, EINVAL,
                       "event " PL_QUOTED ": modifiers follow the terms, as in cycles/name=c/u",
                       phrase->written);
    phrase->modifiers = pl_term_trim(letters);
    return 0;
}

/* Wrong letters count too when there are few: no tracepoint has so short a name. */
static bool looks_like_modifiers(const char *text)
{
    size_t size = strcspn(text, ":");

    for (size_t i = 0; size > 2 && i < size; i++)
        if (!pl_modifier_is_letter(text[i]))
            return false;
    return true;
}

/* A:B is an event with modifiers or a tracepoint. Tracefs, which may be closed, is asked last. */
static int resolve_pair(struct pl_event_parser *parser, struct pl_phrase *phrase, const char *word,
                        char *rest)
{
    char *third = strchr(rest, ':');

    if (third)
        *third++ = '\0';
    char *second = pl_term_trim(rest);
    if (!strpbrk(word, "*?[") && !strpbrk(second, "*?[_")) {
        bool modifiers = looks_like_modifiers(second);
        int found = 0;

        if (modifiers || !pl_tracepoint_exists(parser, word, second))
            found = find_name(parser, word, phrase);
        if (found > 0 && third)
            return pl_fail(parser->error, EINVAL,
                           "event " PL_QUOTED ": modifiers follow one colon, as in cycles:up",
                           phrase->written);
        if (found != 0)
            return found < 0 ? found : set_modifiers(parser, phrase, second);
        if (modifiers && !pl_tracepoint_exists(parser, word, second))
            return unknown_event(parser, word);
    }
    int status = pl_tracepoint_add(parser, word, second, phrase);
    return status < 0 ? status : set_modifiers(parser, phrase, third);
}

int pl_resolve(struct pl_event_parser *parser, struct pl_phrase *phrase)
{
    char *colon = strchr(phrase->head, ':');

    if (!colon) {
        int found = phrase->body ? resolve_with_terms(parser, phrase)
                                 : find_name(parser, phrase->head, phrase);

        if (found == 0)
            return unknown_event(parser, phrase->head);
        return found < 0 ? found : 0;
    }
    *colon = '\0';
    const char *word = pl_term_trim(phrase->head);
    if (strcmp(word, "mem") != 0)
        return resolve_pair(parser, phrase, word, colon + 1);
    char *letters = NULL;
    int status = pl_breakpoint_add(parser, colon + 1, phrase, &letters);
    return status < 0 ? status : set_modifiers(parser, phrase, letters);
}
