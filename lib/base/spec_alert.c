/* SPDX-License-Identifier: GPL-2.0-only */
/* The keys of watch:alert. */
#include <stdlib.h>
#include <string.h>

#include "base/spec.h"

static int set_severity(void *field, const struct pl_value *value, struct pl_error *error)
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
    {"severity", set_severity, AT(failure)},
    {"metric", pl_set_string, AT(metric)},
    {"above", pl_set_quantity, AT(above)},
    {"below", pl_set_quantity, AT(below)},
    {"window", pl_set_duration, AT(window_ns)},
    {"sustained", pl_set_duration, AT(sustained_ns)},
    {"min_coverage", set_share, AT(min_coverage)},
    {"action", pl_set_actions, AT(action)},
    {"on_clear", pl_set_actions, AT(on_clear)},
    {0},
};

int pl_alert_spec_parse(struct pl_alert_spec *spec, const struct pl_value *table,
                        struct pl_error *error)
{
    spec->min_coverage = 0.25;
    int result = pl_keys_apply(alert_keys, spec, table, error);
    if (result)
        return result;
    if (!spec->metric)
        return pl_fail(error, EINVAL,
                       "the alert has no metric; name an event or a metric of the watch, as in "
                       "metric = \"page-faults\"");
    if (spec->above.given && spec->below.given)
        return pl_fail(error, EINVAL, "above and below are both given; make an alert for each");
    if (!spec->above.given && !spec->below.given)
        return pl_fail(error, EINVAL, "the alert has no limit; add above or below");
    if (!spec->name && !(spec->name = strdup(spec->metric)))
        return pl_no_memory(error);
    return 0;
}

void pl_alert_spec_clear(struct pl_alert_spec *spec)
{
    free(spec->name);
    free(spec->metric);
    pl_action_specs_clear(&spec->action);
    pl_action_specs_clear(&spec->on_clear);
    *spec = (struct pl_alert_spec){0};
}
