/* SPDX-License-Identifier: GPL-2.0-only */
#include "rule/budget.h"

#include <math.h>
#include <stdlib.h>

#include "base/map.h"

struct account {
    struct pl_identity *who;
    bool fired, exited;
    struct pl_reading total[]; /* of each of the event's parts */
};

struct pl_budget {
    const struct pl_alert_spec *spec;
    const struct pl_schema *schema;
    size_t column, parts;
    struct pl_map accounts; /* by key */
    struct pl_batch newest; /* only its times */
    unsigned flags;         /* of every batch and row */
    double highest, unattributed;
    bool fired, thin;
};

int pl_budget_new(const struct pl_alert_spec *spec, const struct pl_schema *schema,
                  struct pl_budget **out, struct pl_error *error)
{
    struct pl_budget draft = {.spec = spec, .schema = schema};
    int result = pl_alert_find_column(spec, schema, &draft.column, error);

    if (result)
        return result;
    if (draft.column < schema->events && schema->columns[draft.column].is_level)
        return pl_fail(error, EINVAL,
                       "budget: \"%s\" is a level, which has no running total; use above",
                       spec->metric);
    if (draft.column >= schema->events)
        return pl_fail(error, EINVAL,
                       "budget: \"%s\" is a metric, which has no running total; name an event, or "
                       "use above",
                       spec->metric);
    draft.parts = schema->columns[draft.column].parts;
    *out = malloc(sizeof(draft));
    if (!*out)
        return pl_no_memory(error);
    **out = draft;
    return 0;
}

static void free_account(void *value)
{
    struct account *account = value;

    pl_identity_drop(account->who);
    free(account);
}

void pl_budget_free(struct pl_budget *budget)
{
    if (budget)
        pl_map_clear(&budget->accounts, free_account);
    free(budget);
}

static struct pl_notice notice_of(const struct pl_budget *budget, const struct account *account,
                                  double count)
{
    struct pl_notice notice = pl_alert_notice(budget->spec, budget->schema, budget->column,
                                              account->who, &budget->newest);

    notice.value = count * budget->schema->columns[budget->column].scale;
    notice.limit = budget->spec->budget.value;
    notice.above = true;
    notice.exited = account->exited;
    return notice;
}

/* What was really counted, with no estimate for the rest of the time. */
static double counted(const struct pl_budget *budget, const struct pl_reading *parts)
{
    double sum = 0;

    for (size_t i = 0; i < budget->parts; i++)
        sum += (double)parts[i].count;
    return sum;
}

static void judge(struct pl_budget *budget, struct account *account, bool last, pl_notice_fn *tell,
                  void *context)
{
    const struct pl_reading *total = account->total;
    double estimate = pl_parts_estimate(total, budget->parts);
    bool thin =
        !pl_reading_is_os(total) &&
        (isnan(estimate) || pl_parts_coverage(total, budget->parts) < budget->spec->min_coverage);
    struct pl_notice notice =
        notice_of(budget, account, last && !thin ? estimate : counted(budget, total));

    budget->thin |= last && thin;
    if (pl_reading_is_os(total) && (total->enabled & PL_OS_UNKNOWN))
        budget->flags |= PL_LOST;
    budget->highest = fmax(budget->highest, notice.value);
    if (account->fired || !(notice.value > notice.limit))
        return;
    notice.firing = account->fired = budget->fired = true;
    tell(context, &notice);
}

static struct account *account_of(struct pl_budget *budget, uint64_t key)
{
    struct account *account = pl_map_find_id(&budget->accounts, key);

    if (account)
        return account;
    account = calloc(1, sizeof(*account) + budget->parts * sizeof(account->total[0]));
    if (account && !pl_map_add_id(&budget->accounts, key, account))
        return account;
    free(account);
    budget->flags |= PL_LOST;
    return NULL;
}

void pl_budget_feed(struct pl_budget *budget, const struct pl_batch *batch, pl_notice_fn *tell,
                    void *context)
{
    const struct pl_column *column = &budget->schema->columns[budget->column];

    budget->newest.end_ns = batch->end_ns;
    budget->newest.unix_offset_ns = batch->unix_offset_ns;
    budget->flags |= batch->flags;
    for (size_t i = 0; i < batch->count; i++) {
        const struct pl_row *row = pl_batch_at(batch, i);
        const struct pl_reading *reading = &row->readings[column->first];
        /* The sum of many may pass a budget that none of them has. */
        bool shared = row->who->key == PL_KEY_UNATTRIBUTED || row->who->key == PL_KEY_OTHER;
        struct account *account =
            !shared && pl_alert_applies(row->who) ? account_of(budget, row->who->key) : NULL;

        if (shared)
            budget->unattributed += counted(budget, reading) * column->scale;
        if (!account)
            continue;
        budget->flags |= row->flags;
        pl_identity_assign(&account->who, row->who);
        account->exited = row->flags & PL_EXIT;
        pl_readings_add(account->total, reading, budget->parts);
        judge(budget, account, row->flags & PL_GONE, tell, context);
        if (!(row->flags & PL_GONE))
            continue;
        struct pl_notice notice =
            notice_of(budget, account, pl_parts_estimate(account->total, budget->parts));
        notice.reason = row->flags & PL_EXIT ? "exited" : "unmatched";
        if (account->fired)
            tell(context, &notice);
        pl_map_remove_id(&budget->accounts, row->who->key);
        free_account(account);
    }
}

void pl_budget_finish(struct pl_budget *budget, pl_notice_fn *tell, void *context)
{
    struct account *account;

    PL_MAP_EACH(account, &budget->accounts)
        judge(budget, account, true, tell, context);
}

const char *pl_budget_doubt(const struct pl_budget *budget, unsigned gaps)
{
    if (budget->fired)
        return NULL;
    if (budget->flags & gaps)
        return "some of its counts were lost, or came before their process was found";
    if (budget->thin)
        return "its event was counted for too little of the time; count fewer at once";
    if (budget->highest + budget->unattributed > budget->spec->budget.value)
        return "the counts of unattributed or other could have taken a process past it";
    return NULL;
}
