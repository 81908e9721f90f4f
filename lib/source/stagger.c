/* SPDX-License-Identifier: GPL-2.0-only */
#include "source/stagger.h"

#include <sys/ioctl.h>
#include <sys/param.h>

#include "base/clock.h"

/* Between two chances of a shift. Each shift takes a quarter of a turn from the groups. */
#define PERIOD (16 * PL_MS)
#define LONGEST_WAIT (40 * PL_MS)
/* Its multiples never repeat a pattern, and have no long runs as random numbers do. */
#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

uint64_t pl_turn_ns(void)
{
    struct timespec jiffy = {0};

    clock_getres(CLOCK_MONOTONIC_COARSE, &jiffy);
    return MAX((uint64_t)jiffy.tv_nsec, PL_MS);
}

/* A group that takes turns on this CPU, or 0. */
static size_t find_group(const struct pl_plan *plan, int cpu)
{
    for (size_t g = 1; g < plan->group_count; g++) {
        if (pl_plan_group_on(&plan->groups[g], cpu) && pl_plan_turns(plan, g) > 1)
            return g;
    }
    return 0;
}

int pl_stagger_open(struct pl_stagger *stagger, const struct pl_plan *plan, int cpu,
                    struct pl_error *error)
{
    size_t g = find_group(plan, cpu);

    if (!g)
        return 0;
    const struct pl_event *event = &plan->events->items[plan->groups[g].columns[0]];
    int result = pl_group_open(&stagger->spare, &event->attr, 1, -1, cpu, NULL);
    return result ? pl_plan_explain(plan, g, 0, result, error) : 0;
}

void pl_stagger_close(struct pl_stagger *stagger)
{
    pl_group_close(stagger->spare);
}

size_t pl_stagger_descriptors(const struct pl_watch_spec *spec, const struct pl_plan *plan)
{
    struct pl_ids cpus = {0};
    struct pl_error ignored;
    size_t count = 0;

    pl_plan_cpus(spec, &cpus, &ignored);
    for (size_t i = 0; i < cpus.count; i++)
        count += find_group(plan, (int)cpus.items[i]) > 0;
    pl_ids_clear(&cpus);
    return count;
}

/*
 * The spare has waited longest, so it goes on as soon as it is enabled, and the kernel's next
 * rotation is spent on it. It is enabled shortly before that, and disabled before its next turn.
 */
uint64_t pl_stagger_serve(struct pl_stagger *stagger, uint64_t now)
{
    if (!stagger->spare)
        return PL_NEVER;
    /* Rivals show only when the ring is drained, and until then they may be in step. */
    if (!stagger->is_on && !stagger->contended && now >= stagger->due_ns)
        return pl_next_multiple(now, LONGEST_WAIT);
    if (now < stagger->due_ns)
        return stagger->due_ns;
    uint64_t turn = pl_turn_ns();
    if (stagger->is_on) {
        ioctl(pl_group_fd(stagger->spare), PERF_EVENT_IOC_DISABLE, 0);
        stagger->due_ns = pl_next_multiple(now + PERIOD - turn, turn) - turn / 4;
    } else {
        /* On its own CPU, this thread's waking may shift the tasks as well, and undo every shift.
         */
        stagger->dice += GOLDEN_RATIO;
        if (stagger->dice >> 63)
            pl_group_enable(stagger->spare);
        stagger->contended = false;
        stagger->due_ns = pl_next_multiple(now, turn) + turn / 4;
    }
    stagger->is_on = !stagger->is_on;
    return stagger->due_ns;
}
