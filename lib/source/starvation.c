/* SPDX-License-Identifier: GPL-2.0-only */
#include "source/starvation.h"

#include "base/buf.h"
#include "base/clock.h"

/* Both by the clock and on the CPUs. The most groups that a watch can have go round sooner. */
#define LONG_WAIT PL_SECOND
enum {
    LONGEST_LIST = 300
};

static void name_events(struct pl_buf *names, const struct pl_plan *plan, size_t g)
{
    for (size_t i = 0; i < plan->groups[g].count && names->size < LONGEST_LIST; i++) {
        pl_buf_printf(names, "%s\"%s\"", names->size ? ", " : "",
                      plan->events->items[plan->groups[g].columns[i]].name);
        if (names->size >= LONGEST_LIST)
            pl_buf_str(names, ", ...");
    }
}

static void warn(struct pl_starvation *starvation, struct pl_buf *names, const char *when,
                 const char *watch, const struct pl_log *log)
{
    if (names->size && pl_buf_text(names)) {
        starvation->warned = true;
        pl_log(log, PMULUA_WARNING,
               "%s: no turn on the PMU %s for %s, so the values are unknown. Either pinned events "
               "hold the counters (:D, another program's, or the NMI watchdog's), or the tasks end "
               "before the turn comes; free the counters, or count fewer events at once",
               watch, when, names->data);
    }
    pl_buf_free(names);
}

void pl_starvation_check(struct pl_starvation *starvation, const struct pl_plan *plan,
                         const struct pl_reading *totals, uint64_t now, const char *watch,
                         const struct pl_log *log)
{
    struct pl_buf names = {0};

    for (size_t g = 1; !starvation->warned && g < plan->group_count; g++) {
        const struct pl_reading *total = &totals[plan->groups[g].columns[0]];
        struct pl_fast *fast = &starvation->groups[g];

        if (total->running > fast->running)
            *fast = (struct pl_fast){total->running, total->enabled, now, 0};
        else if (!fast->at_ns)
            fast->at_ns = now;
        fast->waited_ns = total->enabled - fast->enabled;
        if (fast->waited_ns >= LONG_WAIT && now >= fast->at_ns + LONG_WAIT)
            name_events(&names, plan, g);
    }
    warn(starvation, &names, "in a second or more", watch, log);
}

void pl_starvation_finish(struct pl_starvation *starvation, const struct pl_plan *plan,
                          const char *watch, const struct pl_log *log)
{
    struct pl_buf names = {0};

    for (size_t g = 1; !starvation->warned && g < plan->group_count; g++) {
        if (!starvation->groups[g].running && starvation->groups[g].waited_ns)
            name_events(&names, plan, g);
    }
    warn(starvation, &names, "in the whole run", watch, log);
}
