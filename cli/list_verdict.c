/* SPDX-License-Identifier: GPL-2.0-only */
/* Whether this user can count an entry on this machine, found by opening its events. */
#include <stdlib.h>

#include "list.h"

/* Keeps a verdict under a key. An empty one says that nothing is wrong. */
static int keep(struct list *list, const char *key, const char *verdict, const char **problem)
{
    char *copy = pl_map_find_text(&list->verdicts, key);

    if (!copy && (!(copy = strdup(verdict)) || pl_map_add_text(&list->verdicts, key, copy))) {
        free(copy);
        return pl_no_memory(&list->error);
    }
    *problem = *copy ? copy : NULL;
    return 0;
}

static int judge_event(struct list *list, const char *key, const char *text, const char **problem)
{
    struct pl_event_list events = {0};
    struct pl_error why = {0};
    int result = 0;

    if (!pl_map_find_text(&list->verdicts, key)) {
        result = pl_event_parse(&events, text, &list->names, &why);
        if (!result)
            result = pl_probe_events(&events, list->access, &why);
    }
    pl_event_list_clear(&events);
    return keep(list, key, result ? why.text : "", problem);
}

static int judge_metric(struct list *list, const struct pl_metric *metric, const char **problem)
{
    struct pl_formula formula = {0};
    struct pl_error why;
    int result = pl_formula_make(&formula, metric, &list->catalog, &list->platform, &why);
    const char *flaw = result ? why.text : formula.problem;

    *problem = NULL;
    if (result == -ENOMEM)
        result = pl_no_memory(&list->error);
    else if (flaw)
        result = keep(list, flaw, flaw, problem);
    for (size_t i = 0; !result && !*problem && i < formula.events.count; i++)
        result = judge_event(list, formula.events.items[i], formula.events.items[i], problem);
    pl_formula_clear(&formula);
    return result;
}

/* A group is of use if any of its metrics is. */
static int judge_group(struct list *list, const char *group, const char **problem)
{
    int result = 0;

    *problem = "it has no metrics";
    for (size_t i = 0; !result && *problem && i < list->catalog.count; i++) {
        if (pl_metric_in_group(&list->catalog.items[i], group))
            result = judge_metric(list, &list->catalog.items[i], problem);
    }
    return result;
}

int list_judge(struct list *list, const struct list_entry *entry, const char **problem)
{
    const char *text = entry->event ? entry->event : entry->name;

    if (entry->kind == LIST_METRIC)
        return judge_metric(list, entry->metric, problem);
    if (entry->kind == LIST_GROUP)
        return judge_group(list, entry->name, problem);
    /*
     * Closing a tracepoint takes the kernel tens of milliseconds, so the first stands for the rest.
     * System calls need less privilege, and ftrace's are a kind of their own.
     */
    if (entry->kind == LIST_TRACEPOINT && strncmp(text, "ftrace:", strlen("ftrace:")))
        return judge_event(
            list, strncmp(text, "syscalls:", strlen("syscalls:")) ? ":" : "syscalls:", text,
            problem);
    return judge_event(list, text, text, problem);
}

void list_forget_verdicts(struct list *list)
{
    pl_map_clear(&list->verdicts, free);
    pl_platform_clear(&list->platform);
}
