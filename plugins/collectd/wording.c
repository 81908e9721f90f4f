/* SPDX-License-Identifier: GPL-2.0-only */
/* The library's messages show Lua. This respells them, and leaves the user's quoted text alone. */
#include "parts.h"

#define KEY_LETTERS "abcdefghijklmnopqrstuvwxyz_"

/* What no rule below can tell from plain English. */
static const struct {
    const char *lua, *block;
} phrases[] = {
    {"not a table", "not a block or several values"},
    {"a table of keys, as in { key = value }", "a block of keys"},
    {"a table", "a block"},
    {"expected a function, an output", "expected an output"},
    {"expected a function", "expected a function, which only a Script can give"},
    {" or a function", ""},
    {"write name = function(s)", "write a function in a Script"},
    {"write key = value, and put lists in braces", "put it after a key inside the block"},
    {"as in name = \"db\"", "as in <Watch \"db\">"},
    {"events = { other = \"...\" }", "other \"...\" inside <Events>"},
    {"{ { \"db\", children = true }, { 1234, children = true } }",
     "<Process \"db\"> and <Process 1234>"},
    {"{ signal = \"USR1\" }, { mark = \"go\" }, { at = UNIX_TIME }, { alert = \"NAME\" } or what "
     "watch:alert returned",
     "a block with Mark \"go\", At UNIX_TIME or Alert \"NAME\""},
    {"leave engine out", "leave Engine out"},
    {"pmu.webhook(url)", "\"webhook\" before it"},
    {"os.time() + 60", "1800000000"},
    {"budget, when or absent", "Budget or Absent"},
};

/* Here each % is a key. */
static const char *const patterns[] = {
    "% and % are both given",
    "% means nothing beside %",
    "limit; add % or %",
    "write both it and %",
    "it lower than %",
    "it higher than %",
    "rate, use %",
    "event, or use %",
    "be a multiple of the watch's %,",
    "add it to its % or %",
    "Add %, %, %, % or %",
    "not after that of %",
    "% counts rotated files; add %",
};

struct speller {
    struct pl_buf *out;
    const char *at;
    bool in_path;    /* among the keys that begin the message, as in "output: pmu.csv: every: " */
    bool names_keys; /* the rest of the message names nothing but keys */
    int braces;
};

static bool skip(struct speller *speller, const char *text)
{
    bool found = !strncmp(speller->at, text, strlen(text));

    speller->at += found ? strlen(text) : 0;
    return found;
}

static bool pass(struct speller *speller, const char *text)
{
    bool found = skip(speller, text);

    pl_buf_str(speller->out, found ? text : "");
    return found;
}

static void copy(struct speller *speller, size_t size)
{
    pl_buf_add(speller->out, speller->at, size);
    speller->at += size;
}

static void add_key(struct speller *speller)
{
    bool capital = true;

    for (size_t left = strspn(speller->at, KEY_LETTERS); left > 0; left--) {
        char letter = *speller->at++;

        if (letter != '_')
            pl_buf_char(speller->out, (char)(capital ? letter - 'a' + 'A' : letter));
        capital = letter == '_';
    }
}

static bool fits(const char *text, const char *pattern)
{
    for (; *pattern; pattern++) {
        size_t size = *pattern == '%' ? strspn(text, KEY_LETTERS) : *pattern == *text;

        if (!size)
            return false;
        text += size;
    }
    return true;
}

static bool take_phrase(struct speller *speller)
{
    for (size_t i = 0; i < PL_COUNT(patterns); i++) {
        if (!fits(speller->at, patterns[i]))
            continue;
        for (const char *at = patterns[i]; *at; at++) {
            if (*at == '%')
                add_key(speller);
            else
                copy(speller, 1);
        }
        return true;
    }
    for (size_t i = 0; i < PL_COUNT(phrases); i++) {
        if (skip(speller, phrases[i].lua)) {
            pl_buf_str(speller->out, phrases[i].block);
            return true;
        }
    }
    return false;
}

/* pmu.csv is "csv". */
static bool take_kind(struct speller *speller)
{
    if (!skip(speller, "pmu."))
        return false;
    pl_buf_char(speller->out, '"');
    copy(speller, strcspn(speller->at, " (),:;"));
    pl_buf_char(speller->out, '"');
    skip(speller, "()");
    return true;
}

static bool take_keys(struct speller *speller)
{
    if (pass(speller, "the keys are ")) {
        do
            add_key(speller);
        while (pass(speller, ", "));
        return true;
    }
    speller->names_keys |= pass(speller, "unknown key ");
    if (!speller->names_keys || !pass(speller, "did you mean \""))
        return false;
    add_key(speller);
    pass(speller, "\"");
    return true;
}

/* Takes a word, a quotation or a sign, with what follows it up to the next space. */
static void take_word(struct speller *speller)
{
    size_t size = strspn(speller->at, KEY_LETTERS);

    if (speller->in_path && size && !strncmp(speller->at + size, ": ", 2)) {
        add_key(speller);
    } else if (size && !strncmp(speller->at + size, " = ", 3)) {
        add_key(speller);
        skip(speller, " =");
    } else if (skip(speller, "{ ")) {
        speller->braces++;
    } else if (*speller->at == '"') {
        const char *end = strchr(speller->at + 1, '"');

        copy(speller, end ? (size_t)(end + 1 - speller->at) : strlen(speller->at));
        if (speller->braces && !strncmp(speller->at, ", \"", 3))
            speller->at++;
    } else {
        copy(speller, 1 + strcspn(speller->at + 1, " \""));
    }
}

void wording_respell(struct pl_buf *out, const char *message)
{
    struct speller speller = {out, message, .in_path = true};

    while (*speller.at) {
        if (speller.braces && skip(&speller, " }")) {
            speller.braces--;
            continue;
        }
        if (take_phrase(&speller) || pass(&speller, " ")) {
            speller.in_path = false;
            continue;
        }
        if (!take_kind(&speller) && !take_keys(&speller))
            take_word(&speller);
        speller.in_path &= pass(&speller, ": ");
    }
}
