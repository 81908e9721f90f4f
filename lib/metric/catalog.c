/* SPDX-License-Identifier: GPL-2.0-only */
#include "metric/catalog.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/buf.h"
#include "base/suggest.h"
#include "event/table.h"
#include "event/vendor.h"
#include "rule/expr_token.h"

enum {
    WORD_SIZE = sizeof(((struct pl_choice *)0)->word)
};

#define STOCK(name, expression, description, unit)                                                 \
    {                                                                                              \
        name, expression, "", description, unit, 1, .stock = true                                  \
    }

static const struct pl_metric stock[] = {
    STOCK("cpu-percent", "100 * task\\-clock / duration_ns", "Time on a CPU: 100 for one core",
          "%"),
    STOCK("ipc", "instructions / cycles", "Instructions for each cycle", NULL),
    STOCK("cache-miss-ratio", "cache\\-misses / cache\\-references",
          "The share of cache references that missed, from 0 to 1", NULL),
    STOCK("branch-miss-ratio", "branch\\-misses / branches",
          "The share of branches that were mispredicted, from 0 to 1", NULL),
    STOCK("mpki", "1000 * cache\\-misses / instructions",
          "Cache misses for each thousand instructions", NULL),
};

bool pl_metric_is_stock(const char *name)
{
    for (size_t i = 0; i < PL_COUNT(stock); i++) {
        if (!strcmp(stock[i].name, name))
            return true;
    }
    return false;
}

static int add(struct pl_catalog *catalog, const struct pl_metric *metric)
{
    struct pl_metric *added = PL_PUSH(catalog->items, catalog->count);

    if (!added)
        return -ENOMEM;
    *added = *metric;
    return 0;
}

int pl_catalog_open_stock(struct pl_catalog *catalog, const struct pl_event_names *names,
                          struct pl_error *error)
{
    catalog->names = names;
    for (size_t i = 0; i < PL_COUNT(stock); i++) {
        if (add(catalog, &stock[i]))
            return pl_no_memory(error);
    }
    return 0;
}

static bool same_pmu(const char *a, const char *b)
{
    return a && b ? !strcmp(a, b) : a == b;
}

/* A table may have a name twice, and then the first holds. */
static bool repeats(const struct pl_catalog *catalog, const struct pl_metric *metric)
{
    for (size_t i = catalog->count; i-- > PL_COUNT(stock);) {
        if (pl_name_compare(catalog->items[i].name, metric->name))
            break;
        if (same_pmu(catalog->items[i].pmu, metric->pmu))
            return true;
    }
    return false;
}

static int add_vendors(void *context, const struct pl_vendor_metric *from)
{
    const char *slip = strrchr(from->name, ';'); /* Ampere's has a group in front of a name */
    struct pl_metric metric = {
        .name = slip && !from->file ? slip + 1 : from->name,
        .expression = from->expression,
        .groups = from->groups ? from->groups : "",
        .description = from->description ? from->description : "",
        .unit = from->scale_unit,
        .scale = 1,
        .pmu = from->pmu && !strncmp(from->pmu, "cpu_", 4) ? from->pmu : NULL,
        .constraint = from->constraint,
        .file = from->file,
    };

    if (metric.unit) {
        metric.unit += strspn(metric.unit, " ");
        pl_token_number(&metric.unit, &metric.scale);
        metric.unit += strspn(metric.unit, " ");
    }
    return repeats(context, &metric) ? 0 : add(context, &metric);
}

int pl_catalog_open(struct pl_catalog *catalog, const struct pl_event_names *names,
                    struct pl_error *error)
{
    int result = pl_catalog_open_stock(catalog, names, error);

    if (!result)
        result = pl_vendor_each_metric(names, add_vendors, catalog, error);
    return result == -ENOMEM ? pl_no_memory(error) : result;
}

void pl_catalog_clear(struct pl_catalog *catalog)
{
    free(catalog->items);
    *catalog = (struct pl_catalog){0};
}

/* Copies the next of some groups, and moves past it. */
static bool next_group(const char **groups, char group[WORD_SIZE])
{
    const char *start = *groups + strspn(*groups, "; ");
    size_t size = strcspn(start, ";");

    *groups = start + size;
    while (size && start[size - 1] == ' ')
        size--;
    snprintf(group, WORD_SIZE, "%.*s", (int)size, start);
    return size > 0;
}

bool pl_metric_in_group(const struct pl_metric *metric, const char *group)
{
    char own[WORD_SIZE];

    for (const char *groups = metric->groups; next_group(&groups, own);) {
        if (!pl_name_compare(own, group))
            return true;
    }
    return false;
}

const struct pl_metric *pl_catalog_find(const struct pl_catalog *catalog, const char *name,
                                        const char *pmu)
{
    const struct pl_metric *found = NULL;
    int best = -1;

    for (size_t i = 0; i < catalog->count; i++) {
        const struct pl_metric *metric = &catalog->items[i];

        if (pl_name_compare(metric->name, name) || (metric->pmu && !same_pmu(metric->pmu, pmu)))
            continue;
        int rank = 4 * !strcmp(metric->name, name) + 2 * !!metric->pmu + !metric->stock;
        if (rank > best) {
            best = rank;
            found = metric;
        }
    }
    return found;
}

/* The ways to read a word, from the best down. So ipc is the stock one, and IPC a table's. */
enum reading {
    STOCK_EXACTLY,
    NAME,
    STOCK_NAME,
    GROUP,
    PIPELINE,
    READINGS
};

/* AMD calls top-down's levels PipelineL1 and PipelineL2. */
static bool is_pipeline_level(const struct pl_metric *metric, const char *word)
{
    return (!pl_name_compare(word, "TopdownL1") && pl_metric_in_group(metric, "PipelineL1")) ||
           (!pl_name_compare(word, "TopdownL2") && pl_metric_in_group(metric, "PipelineL2"));
}

static bool matches(const struct pl_metric *metric, const char *word, enum reading reading)
{
    switch (reading) {
    case STOCK_EXACTLY:
        return metric->stock && !strcmp(metric->name, word);
    case NAME:
    case STOCK_NAME:
        return metric->stock == (reading == STOCK_NAME) && !pl_name_compare(metric->name, word);
    case GROUP:
        return pl_metric_in_group(metric, word);
    default:
        return is_pipeline_level(metric, word);
    }
}

/* `pmu` is empty for any. */
static int gather(const struct pl_catalog *catalog, const char *pmu, struct pl_choice *choice)
{
    for (enum reading reading = 0; !choice->count && reading < READINGS; reading++) {
        choice->is_group = reading >= GROUP;
        for (size_t i = 0; i < catalog->count; i++) {
            const struct pl_metric *metric = &catalog->items[i];

            if ((*pmu && !same_pmu(metric->pmu, pmu)) || !matches(metric, choice->word, reading))
                continue;
            const struct pl_metric **slot = PL_PUSH(choice->items, choice->count);
            if (!slot)
                return -ENOMEM;
            *slot = metric;
        }
    }
    return 0;
}

static int unknown(const struct pl_catalog *catalog, const char *word, struct pl_error *error)
{
    struct pl_suggest suggest = {.word = word};
    char group[WORD_SIZE];

    for (size_t i = 0; i < catalog->count; i++) {
        pl_suggest_offer(&suggest, catalog->items[i].name);
        for (const char *groups = catalog->items[i].groups; next_group(&groups, group);)
            pl_suggest_offer(&suggest, group);
    }
    return pl_fail(error, EINVAL, "unknown metric \"%.60s\"; %s", word,
                   pl_suggest_hint(&suggest, "\"pmulua list\" shows those there are, or write "
                                             "name = function(s)"));
}

static int explain(const struct pl_catalog *catalog, const char *pmu, struct pl_choice *choice,
                   struct pl_error *error)
{
    if (*pmu && gather(catalog, "", choice))
        return pl_no_memory(error);
    if (choice->count)
        return pl_fail(error, strncmp(pmu, "cpu_", 4) ? EINVAL : ENODEV,
                       "this CPU has \"%.60s\", but not for a kind of core called \"%s\"; write it "
                       "without that",
                       choice->word, pmu);
    const char *model = pl_vendor_metric_elsewhere(choice->word);
    if (!model)
        return unknown(catalog, choice->word, error);
    return pl_fail(error, ENODEV,
                   "it is defined for other CPUs, such as %s, and not for this one (%s); \"pmulua "
                   "list\" shows the metrics that it has",
                   model, pl_vendor_cpu_id().text);
}

int pl_catalog_choose(const struct pl_catalog *catalog, const char *text, struct pl_choice *choice,
                      struct pl_error *error)
{
    char pmu[32] = "";
    int end = 0;

    *choice = (struct pl_choice){0};
    if (sscanf(text, "%31[^/]/%127[^/]/%n", pmu, choice->word, &end) != 2 || !end || text[end]) {
        pmu[0] = '\0';
        if (snprintf(choice->word, WORD_SIZE, "%s", text) >= WORD_SIZE || !*text)
            return unknown(catalog, text, error);
    }
    if (gather(catalog, pmu, choice))
        return pl_no_memory(error);
    return choice->count ? 0 : explain(catalog, pmu, choice, error);
}
