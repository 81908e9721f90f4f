/* SPDX-License-Identifier: GPL-2.0-only */
/* The keys of watch:alert. */
#include <stdlib.h>
#include <string.h>

#include "base/spec.h"

enum {
    LONGEST_NAME = 4096
};

int pl_set_severity(void *field, const struct pl_value *value, struct pl_error *error)
{
    static const char *const names[] = {"warning", "failure", NULL};
    int index = 0, result = pl_value_choose(value, names, &index, error);

    *(bool *)field = index == 1;
    return result;
}

static int set_share(void *field, const struct pl_value *value, struct pl_error *error)
{
    if (value->type != PL_NUMBER || !(value->number >= 0 && value->number <= 1))
        return pl_value_expected(value, "a number from 0 to 1", error);
    *(double *)field = value->number;
    return 0;
}

#define AT(field) offsetof(struct pl_alert_spec, field)
static const struct pl_key alert_keys[] = {
    {"name", pl_set_string, AT(name)},
    {"severity", pl_set_severity, AT(failure)},
    {"metric", pl_set_string, AT(metric)},
    {"above", pl_set_quantity, AT(above)},
    {"below", pl_set_quantity, AT(below)},
    {"budget", pl_set_quantity, AT(budget)},
    {"when", pl_set_function, AT(when)},
    {"absent", pl_set_duration, AT(absent_ns)},
    {"only_if", pl_set_function, AT(only_if)},
    {"clear_at", pl_set_quantity, AT(clear_at)},
    {"cooldown", pl_set_duration, AT(cooldown_ns)},
    {"window", pl_set_duration, AT(window_ns)},
    {"sustained", pl_set_duration, AT(sustained_ns)},
    {"min_coverage", set_share, AT(min_coverage)},
    {"action", pl_set_actions, AT(action)},
    {"on_clear", pl_set_actions, AT(on_clear)},
    {0},
};

/* Sets *key to the one that says when it fires. */
static int find_condition(const struct pl_alert_spec *spec, const char **key,
                          struct pl_error *error)
{
    static const char *const keys[] = {"above", "below", "budget", "when", "absent"};
    const bool given[] = {spec->above.given, spec->below.given, spec->budget.given, spec->when,
                          spec->absent_ns};

    *key = NULL;
    for (size_t i = 0; i < PL_COUNT(keys); i++) {
        if (given[i] && *key)
            return pl_fail(error, EINVAL, "%s and %s are both given; make an alert for each", *key,
                           keys[i]);
        *key = given[i] ? keys[i] : *key;
    }
    if (!spec->metric && !spec->when && !spec->absent_ns)
        return pl_fail(error, EINVAL,
                       "the alert has no metric; name an event or a metric of the watch, as in "
                       "metric = \"page-faults\"");
    if (!*key)
        return pl_fail(error, EINVAL,
                       "the alert has no limit; add above or below, or budget, when or absent");
    return 0;
}

static const char *misfit(const struct pl_alert_spec *spec)
{
    if (spec->clear_at.given && !spec->above.given && !spec->below.given)
        return "clear_at";
    if (!spec->budget.given && !spec->absent_ns)
        return NULL;
    return spec->window_ns                           ? "window"
           : spec->sustained_ns                      ? "sustained"
           : spec->only_if                           ? "only_if"
           : spec->budget.given && spec->cooldown_ns ? "cooldown"
                                                     : NULL;
}

static int check_values(const struct pl_alert_spec *spec, const char *key, struct pl_error *error)
{
    const struct pl_quantity *limit = spec->above.given ? &spec->above : &spec->below;

    if (spec->name && strlen(spec->name) > LONGEST_NAME)
        return pl_fail(error, E2BIG, "name: the limit is %d bytes; shorten it", LONGEST_NAME);
    if (misfit(spec))
        return pl_fail(error, EINVAL, "%s means nothing beside %s; leave it out", misfit(spec),
                       key);
    if (spec->budget.is_rate || spec->budget.value < 0)
        return pl_fail(error, EINVAL,
                       "budget: it is a total, such as \"5M\"; for a rate, use above");
    if (!spec->clear_at.given)
        return 0;
    if (spec->clear_at.is_rate != limit->is_rate)
        return pl_fail(error, EINVAL, "clear_at: write both it and %s as rates, or neither", key);
    if (spec->above.given ? spec->clear_at.value > limit->value
                          : spec->clear_at.value < limit->value)
        return pl_fail(error, EINVAL, "clear_at: the alert would still hold there; make it %s",
                       spec->above.given ? "lower than above" : "higher than below");
    return 0;
}

int pl_alert_spec_parse(struct pl_alert_spec *spec, const struct pl_value *table,
                        struct pl_error *error)
{
    const char *key = NULL;

    spec->min_coverage = 0.25;
    int result = pl_keys_apply(alert_keys, spec, table, error);
    if (!result)
        result = find_condition(spec, &key, error);
    if (!result)
        result = check_values(spec, key, error);
    if (!result && !spec->name && !(spec->name = strdup(spec->metric ? spec->metric : key)))
        return pl_no_memory(error);
    return result;
}

void pl_alert_spec_clear(struct pl_alert_spec *spec)
{
    free(spec->name);
    free(spec->metric);
    pl_action_specs_clear(&spec->action);
    pl_action_specs_clear(&spec->on_clear);
    *spec = (struct pl_alert_spec){0};
}
