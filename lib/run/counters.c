/* SPDX-License-Identifier: GPL-2.0-only */
/* What a format that takes whole batches must know of events, which its own layer cannot see. */
#include <stdlib.h>

#include "rule/metric.h"
#include "run/parts.h"

static void look(struct pl_view *view, const struct pl_schema *schema, const struct pl_batch *batch,
                 const struct pl_row *row)
{
    pl_view_init(view, schema, batch, row);
    pl_view_complete(view);
}

static struct pl_counter describe(const struct pl_event *event, enum pl_access access)
{
    /* Clocks and what cannot be counted keep their attr, but fall back all the same. */
    bool fell_back =
        access == PL_ACCESS_USER && !event->levels_given && event->class != PL_EVENT_READING;
    const struct perf_event_attr *attr = &event->attr;
    bool modes[] = {attr->exclude_user, attr->exclude_kernel || fell_back,
                    attr->exclude_hv || fell_back, attr->exclude_host, attr->exclude_idle};
    struct pl_counter counter = {event->part,
                                 event->unit,
                                 attr->type,
                                 attr->config,
                                 .fell_back = fell_back,
                                 .on_core = event->on_core};

    for (size_t i = 0; i < PL_COUNT(modes); i++)
        counter.left_out |= (unsigned)modes[i] << i;
    return counter;
}

int pl_counters_describe(const struct pl_watch *watch, struct pl_output *output,
                         struct pl_error *error)
{
    int result = 0;

    output->watch = &watch->spec;
    output->look = look;
    output->counters = calloc(watch->schema.readings, sizeof(*output->counters));
    if (!output->counters)
        return pl_no_memory(error);
    for (size_t i = 0; !result && i < watch->schema.readings; i++) {
        const struct pl_event *event = &watch->events.items[i];

        output->counters[i] = describe(event, watch->plan.access);
        if (event->cpus)
            result = pl_parse_cpus(event->cpus, &output->counters[i].cpus, error);
    }
    return result;
}
