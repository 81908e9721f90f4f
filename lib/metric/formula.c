/* SPDX-License-Identifier: GPL-2.0-only */
#include "metric/formula.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "event/vendor.h"
#include "rule/expr.h"

enum {
    TEXT_SIZE = PL_EXPR_MAX_WORD + 64
};

struct maker {
    struct pl_formula *formula;
    const struct pl_metric *metric;
    const struct pl_catalog *catalog;
    struct pl_platform *platform;
};

/* An event of an expression, as it is to be counted. */
struct input {
    char text[TEXT_SIZE];
    const struct pl_event_list *counters;
};

static int parse(const struct maker *maker, struct input *input, struct pl_error *error)
{
    return pl_platform_event(maker->platform, input->text, maker->catalog->names, &input->counters,
                             error);
}

static int check_measured(const char *word, struct pl_error *error)
{
    const char *letters = strrchr(word, strchr(word, '/') ? '/' : ':');

    if (letters && strchr(letters, 'R') && !letters[1 + strspn(letters + 1, "ukhIGHpPR")])
        return pl_fail(error, ENODEV,
                       "it needs a retirement latency (\"%.100s\"), which comes from sampling and "
                       "is not measured here; perf stat --record-tpebs has it",
                       word);
    if (!strcmp(word, "user_time") || !strcmp(word, "system_time"))
        return pl_fail(error, ENODEV,
                       "it needs %s, which is known only when a command has ended; use task-clock",
                       word);
    return 0;
}

/* Writes EVENT, EVENT:letters or EVENT/terms/letters for one PMU. */
static void confine(char text[TEXT_SIZE], const char *pmu, const char *word)
{
    int size = (int)strcspn(word, ":/");
    const char *rest = word + size + (word[size] != '\0');

    snprintf(text, TEXT_SIZE, "%.30s/%.*s%c%s", pmu, size, word, word[size] == '/' ? ',' : '/',
             rest);
}

static int find_input(const struct maker *maker, const char *word, struct input *input,
                      struct pl_error *error)
{
    const char *pmu = maker->metric->pmu;
    int result = check_measured(word, error);

    if (result)
        return result;
    if (pmu && !strncmp(word, "cpu/", 4))
        snprintf(input->text, TEXT_SIZE, "%.30s%s", pmu, word + 3);
    else
        snprintf(input->text, TEXT_SIZE, "%s", strcmp(word, "TSC") ? word : "msr/tsc/");
    result = parse(maker, input, error);
    if (result || !pmu || input->counters->count == 1 || !input->counters->items[0].on_core)
        return result;
    /* A metric of one kind of core must not add in the other's counts. */
    confine(input->text, pmu, word);
    return parse(maker, input, error);
}

/* 1, 0 or -ENOMEM. */
static int has_event(const struct maker *maker, const char *word)
{
    struct input input;
    struct pl_error ignored;
    int result = find_input(maker, word, &input, &ignored);

    return result == -ENOMEM ? result : !result && !input.counters->items[0].unavailable;
}

static int add_input(struct maker *maker, const char *word, unsigned *index, struct pl_error *error)
{
    struct pl_strings *events = &maker->formula->events;
    struct input input;
    int result = find_input(maker, word, &input, error);

    if (result)
        return result;
    /* Known now, so that its boxes do not fill the watch's list for nothing. */
    if (maker->platform->without_uncore && input.counters->items[0].class == PL_EVENT_UNCORE)
        return pl_fail(error, ENODEV,
                       "it needs events that are counted for a whole socket, not for a task; watch "
                       "it with no target and per = \"total\"");
    for (*index = 0; *index < events->count; ++*index) {
        if (!strcmp(events->items[*index], input.text))
            return 0;
    }
    if (events->count == PL_EVENT_MAX_LIST)
        return pl_fail(error, E2BIG, "it reads more than %d events; make it simpler",
                       PL_EVENT_MAX_LIST);
    return pl_strings_add(events, input.text) ? pl_no_memory(error) : 0;
}

static int answer_name(void *context, const char *word, struct pl_expr_meaning *meaning,
                       struct pl_error *error)
{
    struct maker *maker = context;
    const struct pl_metric *other =
        maker->metric->stock ? NULL : pl_catalog_find(maker->catalog, word, maker->metric->pmu);
    /* `instructions` is the event, though a metric is called Instructions. */
    int is_event = !other ? 1 : strcmp(other->name, word) ? has_event(maker, word) : 0;

    if (is_event < 0)
        return pl_no_memory(error);
    if (is_event)
        return add_input(maker, word, &meaning->input, error);
    meaning->text = other->expression;
    return 0;
}

static int count_sources(const struct maker *maker, const char *word, double *value,
                         struct pl_error *error)
{
    struct input input;
    int result = find_input(maker, word, &input, error);

    if (result)
        return result;
    if (input.counters->items[0].unavailable)
        return pl_fail(error, ENODEV, "it needs \"%.100s\": %s", word,
                       input.counters->items[0].unavailable);
    *value = (double)input.counters->count;
    return 0;
}

static int answer_fact(void *context, enum pl_expr_fact fact, const char *word, double *value,
                       struct pl_error *error)
{
    struct maker *maker = context;

    if (fact == PL_EXPR_LITERAL)
        return pl_platform_literal(maker->platform, word, value, error);
    if (fact == PL_EXPR_SOURCE_COUNT)
        return count_sources(maker, word, value, error);
    int answer = fact == PL_EXPR_HAS_EVENT ? has_event(maker, word)
                                           : pl_vendor_cpu_matches(word, pl_vendor_cpu_id().text);
    *value = answer;
    return answer < 0 ? pl_no_memory(error) : 0;
}

/*
 * The constraints name groups that open and then never run. One for the NMI watchdog's sake needs
 * no heed, as the plan tries each group beside the watchdog. What a sibling thread takes varies.
 */
static int read_constraint(struct maker *maker, struct pl_error *error)
{
    const char *constraint = maker->metric->constraint ? maker->metric->constraint : "";
    double smt = 0;
    int result = strcmp(constraint, "NO_GROUP_EVENTS_SMT")
                     ? 0
                     : pl_platform_literal(maker->platform, "smt_on", &smt, error);

    maker->formula->ungrouped = smt != 0 || !strcmp(constraint, "NO_GROUP_EVENTS");
    return result;
}

/* What is left of "1,5MB" or "-1x" is no unit, and the factor has been misread. */
static int check_unit(const char *unit, struct pl_error *error)
{
    if (unit && strspn(unit, "0123456789,.+-"))
        return pl_fail(error, EINVAL,
                       "cannot read the factor of its ScaleUnit; write one like \"1.5e-3MB\"");
    return 0;
}

int pl_formula_make(struct pl_formula *formula, const struct pl_metric *metric,
                    const struct pl_catalog *catalog, struct pl_platform *platform,
                    struct pl_error *error)
{
    struct maker maker = {formula, metric, catalog, platform};
    const struct pl_expr_host host = {answer_name, answer_fact, &maker};
    int result = check_unit(metric->unit, error);

    if (!result)
        result = read_constraint(&maker, error);
    if (!result)
        result = pl_expr_compile(&formula->expr, metric->expression, &host, error);
    if (!result || result == -ENOMEM)
        return result;
    if (result != -ENODEV && metric->file) {
        pl_error_prefix(error, "%.200s: the metric \"%.100s\": ", metric->file, metric->name);
        return result;
    }
    /* The tables also name what only some models or kernels have. */
    if (result != -ENODEV)
        pl_error_prefix(error, "its formula does not suit this machine: ");
    pl_formula_clear(formula);
    formula->problem = strdup(error->text);
    return formula->problem ? 0 : pl_no_memory(error);
}

void pl_formula_clear(struct pl_formula *formula)
{
    free(formula->expr);
    free(formula->problem);
    pl_strings_clear(&formula->events);
    *formula = (struct pl_formula){0};
}
