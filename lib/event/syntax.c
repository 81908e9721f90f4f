/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * list   = item {"," item}
 * item   = phrase | [WORD] "{" phrase {"," phrase} "}" [":" MODIFIERS]
 * phrase = HEAD ["/" TERMS "/" [MODIFIERS]]
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "event/parser.h"

struct cursor {
    const char *text, *at;
};

static int malformed(struct pl_event_parser *parser, const struct cursor *cursor,
                     const char *problem)
{
    return pl_fail(parser->error, EINVAL, "bad event list " PL_QUOTED ": %s", cursor->text,
                   problem);
}

static void skip_spaces(struct cursor *cursor)
{
    while (pl_term_is_space(*cursor->at))
        cursor->at++;
}

static size_t head_length(const char *text)
{
    size_t length = strcspn(text, ",{}/");

    /* In mem:ADDR/LEN the slash opens no terms. */
    if (strncmp(text, "mem:", 4) == 0 && text[length] == '/' && text[length + 1] >= '0' &&
        text[length + 1] <= '9')
        length += 1 + strcspn(text + length + 1, ",{}/");
    return length;
}

/* The slash that ends the terms at `text`, or NULL. */
static const char *closing_slash(const char *text)
{
    for (; *text; text++) {
        if (*text == '/')
            return text;
        if (*text == '\'' || *text == '"')
            text = strchr(text + 1, *text);
        if (!text)
            break;
    }
    return NULL;
}

static int take_label(struct pl_phrase *phrase, struct pl_error *error)
{
    struct pl_terms *terms = &phrase->terms;
    size_t kept = 0;

    for (size_t i = 0; i < terms->count; i++) {
        struct pl_term term = terms->items[i];

        if (strcmp(term.key, "name") != 0)
            terms->items[kept++] = term;
        else if (!term.value || !*term.value || phrase->label)
            return pl_fail(error, EINVAL, "name= takes one name, as in name=misses");
        else
            phrase->label = term.value;
    }
    terms->count = kept;
    return 0;
}

static int rename_event(struct pl_event_parser *parser, size_t index, bool is_part,
                        const struct pl_phrase *phrase)
{
    struct pl_event *event = &parser->list->items[index];
    char *name = strdup(phrase->label ? phrase->label : phrase->written);

    if (!name)
        return pl_no_memory(parser->error);
    if (is_part && !event->part)
        event->part = event->name;
    else
        free(event->name);
    event->name = name;
    parser->naming[index] = (struct pl_naming){
        .fixed = phrase->label != NULL,
        .letters = phrase->modifiers ? (uint8_t)strlen(phrase->modifiers) : 0,
    };
    return 0;
}

/* One event takes the name that the user wrote; several keep their own. */
static int name_events(struct pl_event_parser *parser, size_t first, const struct pl_phrase *phrase)
{
    size_t count = parser->list->count - first;
    bool several = pl_event_parts(parser->list, first) < count;
    int status = 0;

    if (several && phrase->label)
        return pl_fail(parser->error, EINVAL,
                       PL_QUOTED " stands for %zu events, which cannot share a name; remove name=, "
                                 "or write each of them out",
                       phrase->written, count);
    if (several || (phrase->glob && !phrase->label))
        return 0;
    for (size_t i = 0; status == 0 && i < count; i++)
        status = rename_event(parser, first + i, count > 1, phrase);
    return status;
}

static int add_phrase(struct pl_event_parser *parser, struct pl_phrase *phrase, char *terms)
{
    size_t first = parser->list->count;
    int status = terms ? pl_terms_split(&phrase->terms, terms, parser->error) : 0;

    if (status == 0)
        status = take_label(phrase, parser->error);
    if (status < 0) {
        pl_error_prefix(parser->error, "event " PL_QUOTED ": ", phrase->written);
        return status;
    }
    status = pl_resolve(parser, phrase);
    if (status < 0)
        return status;
    if (phrase->modifiers) {
        status = pl_modifier_apply(parser, first, phrase->modifiers, false);
        if (status < 0) {
            pl_error_prefix(parser->error, "event " PL_QUOTED ": ", phrase->written);
            return status;
        }
    }
    return name_events(parser, first, phrase);
}

static int parse_phrase(struct pl_event_parser *parser, struct cursor *cursor)
{
    skip_spaces(cursor);
    const char *start = cursor->at;
    size_t head = head_length(start), close = 0, size = head;

    if (start[head] == '{')
        return malformed(parser, cursor, "a group cannot hold another; remove the inner braces");
    if (head == 0)
        return malformed(parser, cursor, "an event name is missing; write one such as task-clock");
    if (start[head] == '/') {
        const char *slash = closing_slash(start + head + 1);

        if (!slash && !strncmp(start, "proc/", head + 1))
            return malformed(parser, cursor, "a closing / is missing; write it as in proc/rss/");
        if (!slash)
            return malformed(parser, cursor,
                             "a closing / or quote is missing; write pmu/term=value/");
        close = (size_t)(slash - start);
        size = close + strcspn(slash, ",{}");
    }
    cursor->at += size;

    /* One copy stays whole, one is cut into its parts, and one into its terms. */
    char *whole = calloc(3, size + 1);
    if (!whole)
        return pl_no_memory(parser->error);
    char *parts = memcpy(whole + size + 1, start, size), *terms = NULL;
    struct pl_phrase phrase = {.written = pl_term_trim(memcpy(whole, start, size))};
    parts[head] = '\0';
    phrase.head = pl_term_trim(parts);
    if (close) {
        char *tail = pl_term_trim(parts + close + 1);

        parts[close] = '\0';
        phrase.body = parts + head + 1;
        terms = memcpy(parts + size + 1, phrase.body, close - head);
        if (*tail)
            phrase.modifiers = pl_term_trim(tail + (*tail == ':'));
    }
    int status = add_phrase(parser, &phrase, terms);
    free(whole);
    return status;
}

static int parse_group_modifiers(struct pl_event_parser *parser, struct cursor *cursor,
                                 size_t first)
{
    size_t size = strcspn(cursor->at, ",{}");
    char *letters = strndup(cursor->at, size);

    if (!letters)
        return pl_no_memory(parser->error);
    cursor->at += size;
    int status = pl_modifier_apply(parser, first, pl_term_trim(letters), true);
    free(letters);
    if (status < 0)
        pl_error_prefix(parser->error, "bad event list " PL_QUOTED ": ", cursor->text);
    return status;
}

static int parse_group(struct pl_event_parser *parser, struct cursor *cursor)
{
    struct pl_event_list *list = parser->list;
    size_t first = list->count;
    unsigned group = list->groups + 1;

    do {
        cursor->at++;
        int status = parse_phrase(parser, cursor);
        if (status < 0)
            return status;
    } while (*cursor->at == ',');
    if (*cursor->at != '}')
        return malformed(parser, cursor, "a closing } is missing; write {a,b}");
    cursor->at++;

    /* Groups that defined names brought along dissolve into this one. */
    list->groups = group;
    for (size_t i = first; i < list->count; i++) {
        list->items[i].group = group;
        if (i >= first + pl_event_parts(list, first) &&
            (list->items[i].attr.pinned || list->items[i].attr.exclusive))
            return malformed(parser, cursor, "D and e apply to a whole group; write {a,b}:D");
    }
    skip_spaces(cursor);
    if (*cursor->at != ':')
        return 0;
    cursor->at++;
    return parse_group_modifiers(parser, cursor, first);
}

/* perf lets a word in front of a group name it. In cycles{a,b} that would lose an event. */
static bool is_group_name(const char *text, size_t size)
{
    char word[128];

    snprintf(word, sizeof(word), "%.*s", (int)size, text);
    return !strpbrk(word, ":/ \t\r\n") && !pl_generic_is_taken(word);
}

static int parse_item(struct pl_event_parser *parser, struct cursor *cursor)
{
    skip_spaces(cursor);
    size_t size = head_length(cursor->at);

    if (cursor->at[size] != '{')
        return parse_phrase(parser, cursor);
    if (!is_group_name(cursor->at, size))
        return malformed(parser, cursor, "a comma is missing before {");
    cursor->at += size;
    return parse_group(parser, cursor);
}

int pl_syntax_parse(struct pl_event_parser *parser, const char *text)
{
    struct cursor cursor = {.text = text, .at = text};

    if (strnlen(text, PL_EVENT_MAX_TEXT + 1) > PL_EVENT_MAX_TEXT)
        return pl_fail(parser->error, E2BIG,
                       "the event text is longer than %d bytes; split it into several",
                       PL_EVENT_MAX_TEXT);
    for (const char *at = text; *at; at++)
        if (((unsigned char)*at < ' ' && !pl_term_is_space(*at)) || *at == 0x7f)
            return pl_fail(parser->error, EINVAL,
                           "the event text has the control character 0x%02x; remove it", *at);
    for (;; cursor.at++) {
        int status = parse_item(parser, &cursor);

        if (status < 0 || !*cursor.at)
            return status;
        if (*cursor.at == '}')
            return malformed(parser, &cursor, "a } closes no group; write {a,b}");
        if (*cursor.at != ',')
            return malformed(parser, &cursor, "expected a comma; write {a,b}:u,c");
    }
}
