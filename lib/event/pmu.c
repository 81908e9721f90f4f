/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the PMUs that an event belongs to, and makes one event for each. */
#include <fnmatch.h>
#include <string.h>

#include "event/format.h"
#include "event/shelf.h"

/* Encodes the event that was just added. */
static int encode(struct pl_event_parser *parser, struct pl_event *event, const char *pmu,
                  const struct pl_terms *terms, const struct pl_phrase *phrase)
{
    int status = pl_format_encode(event, pmu, terms, parser->shelf, parser->error);

    if (status == -EACCES || status == -ENODEV) {
        event->attr = pl_event_default_attr();
        event->attr.type = PL_EVENT_NO_TYPE;
        if (event->class != PL_EVENT_UNCORE)
            event->class = PL_EVENT_HARDWARE;
        event->unavailable = strdup(parser->error->text);
        return event->unavailable ? 1 : pl_no_memory(parser->error);
    }
    if (status < 0)
        pl_error_prefix(parser->error, "event " PL_QUOTED ": ", phrase->written);
    return status < 0 ? status : 1;
}

/* "uncore_imc" is the family of uncore_imc_0, uncore_imc_1, ... */
static bool in_family(const char *pmu, const char *word)
{
    size_t size = strlen(word);

    if (strpbrk(word, "*?["))
        return fnmatch(word, pmu, 0) == 0;
    if (strncmp(pmu, word, size) != 0)
        return false;
    const char *number = pmu + size;
    if (*number == '_')
        number++;
    else if (*number && word[size - 1] >= '0' && word[size - 1] <= '9')
        return false; /* uncore_cha_10 is no kind of uncore_cha_1 */
    return number[strspn(number, "0123456789")] == '\0';
}

static bool matches(const char *pmu, const char *word)
{
    static const char prefix[] = "uncore_";

    return in_family(pmu, word) ||
           (strncmp(pmu, prefix, strlen(prefix)) == 0 && in_family(pmu + strlen(prefix), word));
}

int pl_pmu_find(struct pl_event_parser *parser, const struct pl_phrase *phrase)
{
    size_t first = parser->list->count;
    int found = pl_parser_shelve(parser);

    if (found < 0)
        return found;
    const struct pl_dir *pmus = &parser->shelf->pmus;
    const char *exact = pl_dir_find(pmus, phrase->head, false);
    for (size_t i = 0; found >= 0 && i < pmus->count; i++) {
        const char *pmu = pl_dir_name(pmus, i);
        struct pl_event *event;

        if (exact ? pmu != exact : !matches(pmu, phrase->head))
            continue;
        found = pl_event_add(parser, &event, "%s/%s/", pmu, phrase->body);
        if (found == 0)
            found = encode(parser, event, pmu, &phrase->terms, phrase);
    }
    if (found > 0)
        pl_event_join(parser->list, first);
    return found;
}

static int add_on_core(struct pl_event_parser *parser, const char *pmu, const char *word,
                       const struct perf_event_attr *attr)
{
    static const struct pl_terms no_terms;
    struct pl_event *event;
    int status = pl_event_add(parser, &event, "%s/%s/", pmu, word);

    if (status == 0)
        status = encode(parser, event, pmu, &no_terms, &(struct pl_phrase){.written = word});
    if (status < 0 || event->unavailable)
        return status;
    uint32_t type = event->attr.type;
    event->attr = *attr;
    if (attr->type == PERF_TYPE_RAW)
        event->attr.type = type;
    else
        event->attr.config |= (uint64_t)type << PERF_PMU_TYPE_SHIFT;
    return 1;
}

int pl_cores_find(struct pl_event_parser *parser, const char *word,
                  const struct perf_event_attr *attr)
{
    size_t first = parser->list->count;
    struct pl_dir pmus;

    if (pl_sysfs_count_cores() < 2)
        return 0;
    int found = pl_sysfs_check_listing(pl_sysfs_list_pmus(&pmus), parser->error);
    for (size_t i = 0; found >= 0 && i < pmus.count; i++) {
        if (pl_sysfs_is_core(pl_dir_name(&pmus, i)))
            found = add_on_core(parser, pl_dir_name(&pmus, i), word, attr);
    }
    pl_dir_free(&pmus);
    if (found > 0)
        pl_event_join(parser->list, first);
    return found;
}

static int add_alias(struct pl_event_parser *parser, const char *pmu, const char *word,
                     const struct pl_phrase *phrase)
{
    struct pl_terms terms = phrase->terms;
    struct pl_event *event;

    if (terms.count == PL_EVENT_MAX_TERMS)
        return pl_fail(parser->error, E2BIG,
                       "event " PL_QUOTED ": more than %d terms; use config=", phrase->written,
                       PL_EVENT_MAX_TERMS - 1);
    memmove(terms.items + 1, terms.items, terms.count++ * sizeof(terms.items[0]));
    terms.items[0] = (struct pl_term){.key = "event", .value = word};
    int status = pl_event_add(parser, &event, "%s/%s%s%s/", pmu, word, terms.count > 1 ? "," : "",
                              terms.count > 1 ? phrase->body : "");
    return status < 0 ? status : encode(parser, event, pmu, &terms, phrase);
}

/* 1, 0 or a negative errno. `known` is a row of that name, if the tables have one. */
static int has_name(struct pl_event_parser *parser, const char *pmu, const char *word,
                    const struct pl_table_entry *known)
{
    struct pl_table_entry entry;
    struct pl_dir aliases;

    if (known && pl_shelf_find(parser->shelf, word, pmu, &entry))
        return 1;
    /* Arm's cluster PMU has aliases named like the cores' events, which count something else. */
    if (known && (pl_unit_is_core(*known) ? !pl_sysfs_is_core(pmu) : pl_sysfs_is_box(pmu)))
        return 0;
    int found = pl_sysfs_check_listing(pl_sysfs_list_aliases(&aliases, pmu), parser->error);
    if (found == 0)
        found = pl_dir_find(&aliases, word, true) != NULL;
    pl_dir_free(&aliases);
    return found;
}

int pl_alias_find(struct pl_event_parser *parser, const char *word, const struct pl_phrase *phrase)
{
    size_t first = parser->list->count;
    struct pl_table_entry entry;
    int status = pl_parser_shelve(parser);

    if (status < 0)
        return status;
    const struct pl_dir *pmus = &parser->shelf->pmus;
    const struct pl_table_entry *known = pl_shelf_has(parser->shelf, word, &entry) ? &entry : NULL;
    for (size_t i = 0; status >= 0 && i < pmus->count; i++) {
        status = has_name(parser, pl_dir_name(pmus, i), word, known);
        if (status > 0)
            status = add_alias(parser, pl_dir_name(pmus, i), word, phrase);
    }
    if (status < 0 || parser->list->count == first)
        return status;
    pl_event_join(parser->list, first);
    return 1;
}

void pl_alias_offer(const struct pl_event_parser *parser, struct pl_suggest *suggest)
{
    struct pl_dir pmus, aliases;

    (void)parser;
    pl_sysfs_list_pmus(&pmus);
    for (size_t i = 0; i < pmus.count; i++) {
        pl_sysfs_list_aliases(&aliases, pl_dir_name(&pmus, i));
        for (size_t j = 0; j < aliases.count; j++)
            pl_suggest_offer(suggest, pl_dir_name(&aliases, j));
        pl_dir_free(&aliases);
    }
    pl_dir_free(&pmus);
}
