/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The regular expressions of CPU ids and PMU identifiers: . [set] (a|b) ? * + and \. Not regcomp,
 * which follows the locale, and in glibc leaks when an allocation fails.
 *
 * Each function takes the places in the text where a match may have got to, as bits, and gives
 * those that it can reach from there.
 */
#include <string.h>

#include "event/shelf.h"

enum {
    LONGEST_TEXT = 63,
    LONGEST_PATTERN = 255,
    DEEPEST = 3, /* groups in groups, whose repeats multiply */
};

struct match {
    const char *at, *text;
    unsigned depth;
    bool malformed;
};

static uint64_t alternatives(struct match *match, uint64_t from);

static uint64_t places_of(const char *text, char low, char high)
{
    uint64_t places = 0;

    for (size_t i = 0; text[i]; i++)
        places |= (uint64_t)(text[i] >= low && text[i] <= high) << i;
    return places;
}

static uint64_t places_of_member(struct match *match)
{
    static const struct {
        const char *name, *ranges;
    } classes[] = {
        {"[:digit:]", "09"},
        {"[:xdigit:]", "09AFaf"},
        {"[:alpha:]", "AZaz"},
        {"[:alnum:]", "09AZaz"},
    };
    const char *at = match->at;
    uint64_t places = 0;

    for (size_t i = 0; i < PL_COUNT(classes); i++) {
        if (strncmp(at, classes[i].name, strlen(classes[i].name)) != 0)
            continue;
        for (const char *range = classes[i].ranges; *range; range += 2)
            places |= places_of(match->text, range[0], range[1]);
        match->at += strlen(classes[i].name);
        return places;
    }
    match->at += at[1] == '-' && at[2] && at[2] != ']' ? 3 : 1;
    return places_of(match->text, at[0], match->at[-1]);
}

static void expect(struct match *match, char end)
{
    if (*match->at == end)
        match->at++;
    else
        match->malformed = true;
}

static uint64_t places_of_set(struct match *match)
{
    bool negated = *match->at == '^';
    uint64_t places = 0;

    for (match->at += negated; *match->at && *match->at != ']';)
        places |= places_of_member(match);
    expect(match, ']');
    return negated ? places_of(match->text, CHAR_MIN, CHAR_MAX) & ~places : places;
}

/* NOLINTBEGIN(misc-no-recursion): at most DEEPEST */
static uint64_t atom(struct match *match, uint64_t from)
{
    char c = *match->at++;

    if (c == '(') {
        match->malformed |= ++match->depth > DEEPEST;
        from = alternatives(match, from);
        match->depth--;
        expect(match, ')');
        return from;
    }
    if (c == '^' || c == '$')
        return from & UINT64_C(1) << (c == '$' ? strlen(match->text) : 0);
    if (c == '[')
        return (from & places_of_set(match)) << 1;
    if (c == '.')
        return (from & places_of(match->text, CHAR_MIN, CHAR_MAX)) << 1;
    if (c == '\\' && *match->at)
        c = *match->at++;
    return (from & places_of(match->text, c, c)) << 1;
}

static uint64_t repeated(struct match *match, uint64_t from)
{
    const char *start = match->at;
    uint64_t reached = atom(match, from);
    char times = *match->at;

    for (uint64_t fresh = reached; fresh && (times == '*' || times == '+'); reached |= fresh) {
        match->at = start;
        fresh = atom(match, fresh) & ~reached;
    }
    match->at += times == '*' || times == '+' || times == '?';
    return times == '*' || times == '?' ? reached | from : reached;
}

static uint64_t alternatives(struct match *match, uint64_t from)
{
    for (uint64_t reached = 0;; match->at++) {
        uint64_t places = from;

        while (!match->malformed && *match->at && *match->at != '|' && *match->at != ')')
            places = repeated(match, places);
        reached |= places;
        if (*match->at != '|')
            return reached;
    }
}
/* NOLINTEND(misc-no-recursion) */

bool pl_pattern_matches(const char *pattern, const char *text)
{
    struct match match = {.at = pattern, .text = text};
    size_t size = strlen(text);

    if (size > LONGEST_TEXT || strlen(pattern) > LONGEST_PATTERN)
        return false;
    uint64_t reached = alternatives(&match, 1);
    return !match.malformed && !*match.at && reached >> size & 1;
}
