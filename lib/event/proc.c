/* SPDX-License-Identifier: GPL-2.0-only */
/* proc/NAME/: readings from /proc, written like the events of a PMU. */
#include <stdio.h>
#include <string.h>

#include "event/parser.h"

static const char *const names[PL_OS_KINDS] = {
    [PL_OS_RSS] = "rss",
    [PL_OS_READ] = "read-bytes",
    [PL_OS_WRITE] = "write-bytes",
    [PL_OS_NET_RX] = "net-rx-bytes",
    [PL_OS_NET_TX] = "net-tx-bytes",
};

bool pl_event_is_level(const struct pl_event *event)
{
    return event->class == PL_EVENT_READING && event->attr.config == PL_OS_RSS;
}

const char *pl_event_reading(const struct pl_event *event)
{
    return event->class == PL_EVENT_READING ? names[event->attr.config] : NULL;
}

void pl_proc_offer(struct pl_suggest *suggest)
{
    /* As in proc_rss_, which is its field in a row. */
    bool prefixed = !strncmp(suggest->word, "proc", 4) && suggest->word[4];
    struct pl_suggest bare = {.word = suggest->word + (prefixed ? strlen("proc/") : 0)};

    for (size_t kind = 0; kind < PL_OS_KINDS; kind++)
        pl_suggest_offer(&bare, names[kind]);
    if (!bare.best[0] || (suggest->best[0] && suggest->distance <= bare.distance))
        return;
    snprintf(suggest->best, sizeof(suggest->best), "proc/%.100s/", bare.best);
    suggest->distance = bare.distance;
}

int pl_proc_find(struct pl_event_parser *parser, const struct pl_phrase *phrase)
{
    const struct pl_terms *terms = &phrase->terms;
    struct pl_suggest suggest = {.word = terms->count ? terms->items[0].key : ""};
    struct pl_event *event;
    size_t kind = 0;

    if (strcmp(phrase->head, "proc"))
        return 0;
    while (kind < PL_OS_KINDS && strcmp(names[kind], suggest.word))
        kind++;
    if (kind == PL_OS_KINDS) {
        pl_proc_offer(&suggest);
        return pl_fail(parser->error, ENOENT, "unknown reading " PL_QUOTED "; %s", phrase->written,
                       pl_suggest_hint(&suggest,
                                       "use proc/rss/, proc/read-bytes/, proc/write-bytes/, "
                                       "proc/net-rx-bytes/ or proc/net-tx-bytes/"));
    }
    if (terms->count > 1 || terms->items[0].value)
        return pl_fail(parser->error, EINVAL,
                       "event " PL_QUOTED ": a reading takes no term but name=; write proc/%s/",
                       phrase->written, names[kind]);
    int status = pl_event_add(parser, &event, "proc/%s/", names[kind]);
    if (status < 0)
        return status;
    event->class = PL_EVENT_READING;
    event->attr.type = PL_EVENT_NO_TYPE;
    event->attr.config = kind;
    event->unit = strdup("bytes");
    return event->unit ? 1 : pl_no_memory(parser->error);
}
