/* SPDX-License-Identifier: GPL-2.0-only */
/* Names that the user gives to events. */
#include <stdlib.h>

#include "base/buf.h"
#include "event/parser.h"
#include "event/vendor.h"

enum {
    LONGEST_NAME = 127,
    MOST_NAMES = 10000
};

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

static const struct pl_event_name *lookup(const struct pl_event_names *names, const char *word)
{
    for (size_t i = 0; i < names->count; i++)
        if (strcmp(names->items[i].name, word) == 0)
            return &names->items[i];
    return NULL;
}

int pl_defined_find(struct pl_event_parser *parser, const char *word,
                    const struct pl_phrase *phrase)
{
    const struct pl_event_name *name = lookup(&parser->names, word);
    size_t in_scope = parser->names.count;

    if (!name)
        return 0;
    int status = pl_terms_apply_plain(phrase, NULL, parser->error);
    if (status < 0)
        return status;
    if (parser->depth == PL_EVENT_MAX_DEPTH)
        return pl_fail(parser->error, E2BIG,
                       "names are defined by one another more than %d deep; name the event itself",
                       PL_EVENT_MAX_DEPTH);
    /* A definition sees only earlier ones, so later ones cannot change its meaning. */
    parser->names.count = (size_t)(name - parser->names.items);
    parser->depth++;
    status = pl_syntax_parse(parser, name->text);
    parser->depth--;
    parser->names.count = in_scope;
    return status < 0 ? status : 1;
}

void pl_defined_offer(const struct pl_event_parser *parser, struct pl_suggest *suggest)
{
    for (size_t i = 0; i < parser->names.count; i++)
        pl_suggest_offer(suggest, parser->names.items[i].name);
}

/* Aliases in sysfs are not taken: a script must not fail only on machines that have one. */
static int check_name(const struct pl_event_names *names, const char *name, struct pl_error *error)
{
    size_t size = strspn(name, LETTERS "0123456789.-");
    uint64_t code;

    if (strspn(name, LETTERS) == 0 || name[size] || size > LONGEST_NAME)
        return pl_fail(error, EINVAL,
                       "a name starts with a letter or _, and has at most %d letters, digits, "
                       "\"_\", \"-\" and \".\"",
                       LONGEST_NAME);
    if (names->count >= MOST_NAMES)
        return pl_fail(error, E2BIG, "the limit is %d names; put them in a file of events",
                       MOST_NAMES);
    if (lookup(names, name))
        return pl_fail(error, EEXIST, "it is already defined; choose another name");
    if (pl_term_raw(name, &code))
        return pl_fail(error, EEXIST, "it reads as a raw event, r and hex digits; choose another");
    if (pl_generic_is_taken(name) || strcmp(name, "mem") == 0)
        return pl_fail(error, EEXIST, "it is a built-in name; choose another");
    return 0;
}

static void drop_last(struct pl_event_names *names)
{
    names->count--;
    free(names->items[names->count].name);
    free(names->items[names->count].text);
    if (names->count == 0) {
        free(names->items);
        names->items = NULL;
    }
}

static int define(struct pl_event_names *names, const char *name, const char *text,
                  struct pl_error *error)
{
    struct pl_event_list trial = {0};
    int status = check_name(names, name, error);

    if (status < 0)
        return status;
    struct pl_event_name *entry = PL_PUSH(names->items, names->count);
    if (!entry)
        return pl_no_memory(error);
    entry->name = strdup(name);
    entry->text = strndup(text, PL_EVENT_MAX_TEXT + 1);
    if (!entry->name || !entry->text)
        status = pl_no_memory(error);
    else if (!names->of_elsewhere)
        status = pl_event_parse(&trial, name, names, error);
    pl_event_list_clear(&trial);
    if (status < 0)
        drop_last(names);
    return status;
}

int pl_event_define(struct pl_event_names *names, const char *name, const char *text,
                    struct pl_error *error)
{
    int status = define(names, name, text, error);

    if (status < 0)
        pl_error_prefix(error, "cannot define " PL_QUOTED ": ", name);
    return status;
}

void pl_event_names_clear(struct pl_event_names *names)
{
    if (!names)
        return;
    while (names->count > 0)
        drop_last(names);
    pl_vendor_unload(names);
}
