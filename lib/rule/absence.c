/* SPDX-License-Identifier: GPL-2.0-only */
#include "rule/absence.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "rule/latch.h"
#include "rule/metric.h"

struct pl_absence {
    const struct pl_alert_spec *spec;
    const struct pl_schema *schema;
    size_t column;
    struct pl_identity *nobody;
    struct pl_latch latch;
};

int pl_absence_new(const struct pl_alert_spec *spec, const struct pl_schema *schema,
                   struct pl_absence **out, struct pl_error *error)
{
    struct pl_absence draft = {.spec = spec, .schema = schema};
    int result = pl_alert_find_column(spec, schema, &draft.column, error);

    if (result)
        return result;
    draft.nobody = pl_identity_special(PL_KEY_TOTAL);
    *out = draft.nobody ? malloc(sizeof(draft)) : NULL;
    if (!*out) {
        pl_identity_drop(draft.nobody);
        return pl_no_memory(error);
    }
    **out = draft;
    return 0;
}

void pl_absence_free(struct pl_absence *absence)
{
    if (absence)
        pl_identity_drop(absence->nobody);
    free(absence);
}

/* One good row is enough. With no rows at all the target slept, which is data too. */
static bool is_usable(const struct pl_absence *absence, const struct pl_batch *batch)
{
    bool spoilt = batch->flags & PL_LOST;
    struct pl_view view;

    for (size_t i = 0; i < batch->count; i++) {
        const struct pl_row *row = pl_batch_at(batch, i);

        if (!pl_alert_applies(row->who) || !(row->flags & (PL_RAN | PL_LOST)))
            continue;
        pl_view_init(&view, absence->schema, batch, row);
        if (view.coverage > 0 && view.coverage >= absence->spec->min_coverage &&
            (absence->column == PL_NO_COLUMN || !isnan(pl_view_value(&view, absence->column))))
            return true;
        spoilt = true;
    }
    return !spoilt;
}

void pl_absence_feed(struct pl_absence *absence, const struct pl_batch *batch, pl_notice_fn *tell,
                     void *context)
{
    bool present = batch->flags & PL_PRESENT;

    if (!pl_latch_step(&absence->latch, absence->spec,
                       present && is_usable(absence, batch) ? PL_FAILS : PL_HOLDS, batch->end_ns,
                       batch->end_ns - batch->start_ns))
        return;
    struct pl_notice notice =
        pl_alert_notice(absence->spec, absence->schema, absence->column, absence->nobody, batch);
    notice.firing = absence->latch.firing;
    notice.value = (double)absence->latch.held_ns / PL_SECOND;
    notice.limit = (double)absence->spec->absent_ns / PL_SECOND;
    notice.message = !notice.firing ? "there is data again"
                     : present      ? "there is no usable data"
                                    : "nothing matches its target";
    tell(context, &notice);
}
