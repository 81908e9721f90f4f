/* SPDX-License-Identifier: GPL-2.0-only */
/* pmulua list: its options, and what a pattern finds. */
#include "list.h"

#include <fnmatch.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "cli.h"
#include "event/vendor.h"

struct search {
    struct list list;
    char **patterns;
    bool in_descriptions, only_countable;
    size_t found;
};

static bool is_among(const char *pattern, const char *words)
{
    char word[128];

    for (const char *at = words; at && *at; at += strspn(at, ";")) {
        size_t size = strcspn(at, ";");

        snprintf(word, sizeof(word), "%.*s", (int)size, at);
        if (!fnmatch(pattern, word, FNM_CASEFOLD))
            return true;
        at += size;
    }
    return false;
}

static bool matches(const struct search *search, const char *pattern,
                    const struct list_entry *entry)
{
    bool plain = !strpbrk(pattern, "*?[");
    const char *text = search->in_descriptions ? entry->description : entry->name;

    if (!text)
        return false;
    return (plain ? strcasestr(text, pattern) != NULL : !fnmatch(pattern, text, FNM_CASEFOLD)) ||
           is_among(pattern, entry->also) || !strcasecmp(pattern, list_kind_name(entry->kind));
}

static int consider(struct list *list, const struct list_entry *entry)
{
    struct search *search = (struct search *)list;
    bool wanted = !search->patterns[0];
    const char *problem;

    for (char **pattern = search->patterns; !wanted && *pattern; pattern++)
        wanted = matches(search, *pattern, entry);
    if (!wanted)
        return 0;
    search->found++;
    int result = list_judge(list, entry, &problem);
    return result || (problem && search->only_countable) ? result : list_show(list, entry, problem);
}

static int take_option(void *context, int option)
{
    struct search *search = context;

    search->only_countable |= option == 'c';
    search->list.json |= option == 'j';
    if (option != 'f' || !pl_vendor_load(&search->list.names, optarg, false, &search->list.error))
        return KEEP_GOING;
    cli_error("%s", search->list.error.text);
    return EXIT_USAGE;
}

static int take_options(struct search *search, int argc, char **argv)
{
    static const struct option names[] = {
        {"countable", no_argument, NULL, 'c'},
        {"event-file", required_argument, NULL, 'f'},
        {"help", no_argument, NULL, 'h'},
        {"json", no_argument, NULL, 'j'},
        {0},
    };
    static const struct cli_syntax syntax = {":h", names, NULL, take_option};
    int status = cli_take_options(&syntax, search, argc, argv);

    search->patterns = argv + optind;
    return status;
}

static int run(struct search *search)
{
    struct list *list = &search->list;
    int result = pl_catalog_open(&list->catalog, &list->names, &list->error);

    list->access = pl_probe_access();
    if (!result)
        result = list_walk(list);
    search->in_descriptions = true;
    if (!result && !search->found)
        result = list_walk(list);
    if (!result)
        result = list_end(list);
    /* A reader that has gone, such as head, is no failure. */
    if (result == -EPIPE) {
        clearerr(stdout);
        return EXIT_SUCCESS;
    }
    if (result)
        cli_error("%s", list->error.text);
    else if (!search->found)
        cli_error("nothing matches \"%.100s\"; try a shorter word, or leave it out",
                  search->patterns[0]);
    else if (!list->shown)
        cli_error("nothing that matches can be counted here; leave out --countable to see why");
    return result || !list->shown ? EXIT_FAILURE : EXIT_SUCCESS;
}

int cli_list(struct pmulua_session *session, int argc, char **argv)
{
    struct search search = {.list = {.visit = consider}};
    int status = take_options(&search, argc, argv);

    (void)session;
    if (status == KEEP_GOING)
        status = run(&search);
    list_forget_verdicts(&search.list);
    pl_strings_clear(&search.list.reasons);
    pl_catalog_clear(&search.list.catalog);
    pl_event_names_clear(&search.list.names);
    return status;
}
