/* SPDX-License-Identifier: GPL-2.0-only */
/* SUBSYSTEM:NAME, where both may be globs. */
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "event/parser.h"
#include "event/sysfs.h"

typedef int visit_fn(struct pl_event_parser *parser, const char *subsystem, const char *name,
                     void *context);

static int open_tracefs(struct pl_event_parser *parser)
{
    if (parser->tracefs < 0)
        parser->tracefs = pl_tracefs_open(parser->error);
    return parser->tracefs < 0 ? parser->tracefs : 0;
}

static int unreadable(struct pl_event_parser *parser, int status, const char *path)
{
    char what[256];

    /* Files such as `enable` lie among the directories, and some events have no id. */
    if (status == -ENOTDIR || status == -ENOENT)
        return 0;
    snprintf(what, sizeof(what), "events/%s in tracefs", path);
    return pl_tracefs_fail(parser->error, -status, what);
}

/* Visits what matches, in order, until a visit returns other than 0. */
static int walk(struct pl_event_parser *parser, const char *subsystem_glob, const char *name_glob,
                visit_fn *visit, void *context)
{
    struct pl_dir subsystems, names;
    int status = open_tracefs(parser);

    if (status < 0)
        return status;
    status = pl_dir_list(&subsystems, parser->tracefs, ".");
    if (status < 0)
        return unreadable(parser, status, "");
    for (size_t i = 0; status == 0 && i < subsystems.count; i++) {
        const char *subsystem = pl_dir_name(&subsystems, i);

        if (fnmatch(subsystem_glob, subsystem, 0) != 0)
            continue;
        status = pl_dir_list(&names, parser->tracefs, subsystem);
        if (status < 0)
            status = unreadable(parser, status, subsystem);
        for (size_t j = 0; status == 0 && j < names.count; j++)
            if (fnmatch(name_glob, pl_dir_name(&names, j), 0) == 0)
                status = visit(parser, subsystem, pl_dir_name(&names, j), context);
        pl_dir_free(&names);
    }
    pl_dir_free(&subsystems);
    return status;
}

static int stop(struct pl_event_parser *parser, const char *subsystem, const char *name,
                void *context)
{
    (void)parser, (void)subsystem, (void)name, (void)context;
    return 1;
}

bool pl_tracepoint_exists(struct pl_event_parser *parser, const char *subsystem, const char *name)
{
    return walk(parser, subsystem, name, stop, NULL) > 0;
}

static int add(struct pl_event_parser *parser, const char *subsystem, const char *name,
               void *context)
{
    char path[2 * NAME_MAX + 8], text[32];
    struct pl_event *event;
    uint64_t id;

    (void)context;
    snprintf(path, sizeof(path), "%s/%s/id", subsystem, name);
    int status = (int)pl_file_read_at(parser->tracefs, path, text, sizeof(text));
    if (status < 0)
        return unreadable(parser, status, path);
    if (!pl_term_number(text, &id))
        return unreadable(parser, -EBADMSG, path);
    status = pl_event_add(parser, &event, "%s:%s", subsystem, name);
    if (status < 0)
        return status;
    event->attr.type = PERF_TYPE_TRACEPOINT;
    event->attr.config = id;
    pl_event_classify(event);
    /* These fire with the user's registers, so exclude_kernel lets them through. */
    event->kernel_only = strcmp(subsystem, "syscalls") != 0;
    return 0;
}

struct guess {
    struct pl_suggest suggest;
    const char *name;
    char elsewhere[128]; /* the right name in another subsystem */
};

static int offer(struct pl_event_parser *parser, const char *subsystem, const char *name,
                 void *context)
{
    struct guess *guess = context;
    char full[2 * NAME_MAX + 2];

    (void)parser;
    if (strcmp(name, "enable") == 0 || strcmp(name, "filter") == 0)
        return 0;
    snprintf(full, sizeof(full), "%s:%s", subsystem, name);
    if (strcmp(full, guess->suggest.word) == 0)
        return 0; /* it has no id */
    pl_suggest_offer(&guess->suggest, full);
    /* sched:switch is an easy slip for sched:sched_switch. */
    size_t size = strlen(subsystem);
    bool repeats = strncmp(name, subsystem, size) == 0 && name[size] == '_' &&
                   strncmp(guess->suggest.word, full, size + 1) == 0;
    if (strcmp(name, guess->name) == 0 || (repeats && strcmp(name + size + 1, guess->name) == 0))
        snprintf(guess->elsewhere, sizeof(guess->elsewhere), "%s", full);
    return 0;
}

static int unknown(struct pl_event_parser *parser, const char *full, const char *name, bool glob)
{
    static const char remedy[] = "\"perf list tracepoint\", run as root, shows this kernel's";
    struct guess guess = {.suggest = {.word = full}, .name = name};

    if (glob)
        return pl_fail(parser->error, ENOENT, "no tracepoint matches " PL_QUOTED "; %s", full,
                       remedy);
    walk(parser, "*", "*", offer, &guess);
    if (guess.elsewhere[0])
        memcpy(guess.suggest.best, guess.elsewhere, sizeof(guess.elsewhere));
    return pl_fail(parser->error, ENOENT, "unknown tracepoint " PL_QUOTED "; %s", full,
                   pl_suggest_hint(&guess.suggest, remedy));
}

static bool is_name(const char *text)
{
    size_t size = strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
                               "_-*?[]!");

    return size > 0 && size <= NAME_MAX && !text[size];
}

int pl_tracepoint_add(struct pl_event_parser *parser, const char *subsystem, const char *name,
                      struct pl_phrase *phrase)
{
    size_t first = parser->list->count;
    char full[2 * NAME_MAX + 2];

    if (!is_name(subsystem) || !is_name(name))
        return pl_fail(parser->error, EINVAL,
                       "bad tracepoint " PL_QUOTED "; write subsystem:name, as in "
                       "sched:sched_switch",
                       phrase->written);
    snprintf(full, sizeof(full), "%s:%s", subsystem, name);
    phrase->glob = strpbrk(full, "*?[") != NULL;
    int status = pl_terms_apply_plain(phrase, NULL, parser->error);
    if (status < 0)
        return status;
    status = walk(parser, subsystem, name, add, NULL);
    if (status == -EACCES || status == -ENOENT || status == -ENODEV) {
        pl_event_list_cut(parser->list, first);
        return pl_event_add_unavailable(parser, full, PL_EVENT_SOFTWARE, parser->error->text);
    }
    if (status == 0 && parser->list->count == first)
        return unknown(parser, full, name, phrase->glob);
    return status;
}
