/* SPDX-License-Identifier: GPL-2.0-only */
/* The letters after an event or a group. */
#include <stdlib.h>

#include "base/buf.h"
#include "event/parser.h"

enum {
    MOST_PRECISE = 3
};

/* P, S and W only steer perf's sampling and its retries. They change no count. */
static const char accepted[] = "ukhIGHpPDeWS";

static const char *refusal(char letter)
{
    if (letter == 'b')
        return "makes perf count through BPF, which pmulua does not use";
    if (letter == 'R')
        return "makes perf sample retirement latency, which is not a count";
    return NULL;
}

bool pl_modifier_is_letter(char letter)
{
    return letter && (strchr(accepted, letter) || refusal(letter));
}

static int check(const char *letters, struct pl_error *error)
{
    if (!*letters)
        return pl_fail(error, EINVAL,
                       "no modifier follows the colon; remove it, or add one like u");
    for (const char *at = letters; *at; at++) {
        if (!pl_modifier_is_letter(*at))
            return pl_fail(error, EINVAL,
                           "unknown modifier in " PL_QUOTED
                           "; the modifiers are u k h I G H p P D e W S",
                           letters);
        if (*at != 'p' && strchr(at + 1, *at))
            return pl_fail(error, EINVAL, "modifier \"%c\" is given twice; remove one", *at);
    }
    for (const char *at = letters; *at; at++)
        if (refusal(*at))
            return pl_fail(error, EINVAL, "modifier \"%c\" %s; remove it", *at, refusal(*at));
    return 0;
}

/* The first level named excludes the others; later ones add to it. */
static void set_levels(struct pl_event *event, const char *letters)
{
    struct perf_event_attr *attr = &event->attr;

    if (!strpbrk(letters, "ukh"))
        return;
    if (!attr->exclude_user && !attr->exclude_kernel && !attr->exclude_hv)
        attr->exclude_user = attr->exclude_kernel = attr->exclude_hv = 1;
    attr->exclude_user &= !strchr(letters, 'u');
    attr->exclude_kernel &= !strchr(letters, 'k');
    attr->exclude_hv &= !strchr(letters, 'h');
    event->levels_given = true;
}

static void set_guest(struct pl_event *event, const char *letters, bool of_group)
{
    struct perf_event_attr *attr = &event->attr;

    if (strpbrk(letters, "GH")) {
        if (!event->guest_given)
            attr->exclude_guest = attr->exclude_host = 1;
        attr->exclude_guest &= !strchr(letters, 'G');
        attr->exclude_host &= !strchr(letters, 'H');
        event->guest_given = true;
    } else if (!event->guest_given) {
        /* In perf an event's own modifiers drop the default, unless u or p is among them. */
        bool user = event->levels_given && !attr->exclude_user;

        attr->exclude_guest = user || attr->precise_ip || (of_group && attr->exclude_guest);
    }
}

/* Adds the letters that are not among the last `*present` of the name. */
static int extend_name(char **name, uint8_t *present, const char *letters)
{
    struct pl_buf longer = {0};
    size_t size = strlen(*name);
    const char *old = *name + size - *present;

    pl_buf_str(&longer, *name);
    if (*present == 0 && (*name)[size - 1] != '/')
        pl_buf_char(&longer, ':');
    for (const char *at = letters; *at; at++) {
        if (*at == 'p' || !strchr(old, *at)) {
            pl_buf_char(&longer, *at);
            ++*present;
        }
    }
    if (!pl_buf_text(&longer)) {
        pl_buf_free(&longer);
        return -ENOMEM;
    }
    free(*name);
    *name = longer.data;
    return 0;
}

static int extend_names(struct pl_event *event, struct pl_naming *naming, const char *letters)
{
    const char *slash = event->part ? strrchr(event->part, '/') : NULL;
    uint8_t present = slash ? (uint8_t)strlen(slash + 1) : 0;
    int status = event->part ? extend_name(&event->part, &present, letters) : 0;

    return status < 0 || naming->fixed ? status
                                       : extend_name(&event->name, &naming->letters, letters);
}

int pl_modifier_apply(struct pl_event_parser *parser, size_t first, const char *letters,
                      bool of_group)
{
    unsigned precise = 0;
    bool leads = true;
    int status = check(letters, parser->error);

    if (status < 0)
        return status;
    for (const char *at = letters; *at; at++)
        precise += *at == 'p';
    for (size_t i = first; i < parser->list->count; i++) {
        struct pl_event *event = &parser->list->items[i];

        if (!event->continues)
            leads = i == first || !event->group || event->group != event[-1].group;
        if (event->class == PL_EVENT_READING)
            return pl_fail(parser->error, EINVAL,
                           "a reading from /proc takes no modifiers; write it without them");
        if (event->attr.precise_ip + precise > MOST_PRECISE)
            return pl_fail(parser->error, EINVAL, "the highest precision is ppp; remove a p");
        event->attr.precise_ip += precise;
        event->attr.exclude_idle |= strchr(letters, 'I') != NULL;
        event->attr.pinned |= leads && strchr(letters, 'D');
        event->attr.exclusive |= leads && strchr(letters, 'e');
        set_levels(event, letters);
        set_guest(event, letters, of_group);
        if (!(of_group && parser->names.plain_members) &&
            extend_names(event, &parser->naming[i], letters) < 0)
            return pl_no_memory(parser->error);
    }
    return 0;
}
