/* SPDX-License-Identifier: GPL-2.0-only */
/* What users are told of a plan: what it cannot count, and why the kernel refused a counter. */
#include "base/buf.h"
#include "source/plan.h"

void pl_plan_warn(const struct pl_plan *plan, const char *watch, const struct pl_log *log)
{
    const struct pl_event *events = plan->events->items;
    bool user_only = false;

    for (size_t i = 0; i < plan->events->count; i++) {
        const char *problem = plan->columns[i].problem;
        struct pl_buf names = {0};

        user_only |= plan->columns[i].user_only;
        /* One warning for each cause. */
        for (size_t j = 0; problem && j < plan->events->count; j++) {
            if (!plan->columns[j].problem || strcmp(plan->columns[j].problem, problem))
                continue;
            if (j < i)
                break;
            if (names.size < 600 && !events[j].continues && !(events[j].spare && names.size))
                pl_buf_printf(&names, "%s\"%s\"", names.size ? ", " : "", events[j].name);
        }
        if (names.size && pl_buf_text(&names))
            pl_log(log, PMULUA_WARNING, "%s: cannot count %s: %s", watch, names.data, problem);
        pl_buf_free(&names);
    }
    if (user_only) {
        struct pl_error why;

        pl_probe_explain_access(PL_ACCESS_KERNEL, &why);
        pl_log(log, PMULUA_WARNING,
               "%s: counting in user mode only (:u); for the kernel there is %s", watch, why.text);
    }
    if (plan->split.count)
        pl_log(log, PMULUA_WARNING,
               "%s: a group of events is too big to be on the PMU at once, so it was split; its "
               "parts take turns, and ratios between them are estimates",
               watch);
}

int pl_plan_explain(const struct pl_plan *plan, size_t group, size_t member, int result,
                    struct pl_error *error)
{
    const struct pl_event *event = member < plan->groups[group].count
                                       ? &plan->events->items[plan->groups[group].columns[member]]
                                       : NULL;

    pl_probe_explain(event, -result, error);
    if (event)
        pl_error_prefix(error, "cannot count \"%s\": ", event->name);
    else
        pl_error_prefix(error, "cannot open a counter: ");
    return result;
}
