/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Each case is a script of batches, 1 ms apart, for one process. A word is its count, or - if it
 * has no row, followed by any of:
 *   x  it exited             u  it no longer matches    p  its row is partial
 *   l  its row is lost       L  the batch is lost       S  the batch is short: 0.1 ms
 *   *N the batch is N ms     %N it was counted for N% of the time
 *   A  nothing matches       n  a new process has its pid from here on
 * The outcome lists the changes of state, each with its time in whole milliseconds.
 */
#ifndef PL_TESTS_STORIES_H
#define PL_TESTS_STORIES_H

#include <math.h>

#include "rows.h"
#include "rule/absence.h"
#include "rule/budget.h"

static struct pl_column columns[] = {
    EVENT("faults"),
    PER_MS("per-ms"),
    COLUMN("shortfall", .function = 1),
};
static struct pl_schema schema = SCHEMA(columns, 1);
static struct pl_alert_spec spec;
static struct pl_alert *alert;
static struct pl_budget *budget;
static struct pl_absence *absence;
static struct pl_error error;
static struct pl_buf outcome;
static struct pl_notice newest;

struct rule {
    const char *metric; /* faults, if it is NULL */
    const char *above, *below;
    uint64_t window_ms, sustained_ms;
    double min_coverage;
    const char *clear_at, *budget;
    uint64_t cooldown_ms, absent_ms;
    enum {
        OVER_5 = 1,
        UNDER_5,
        EVEN
    } when, only_if;
};

struct story {
    struct rule rule;
    const char *script, *outcome;
};

static double shortfall(void *script, int function, struct pl_view *view, size_t column)
{
    (void)script, (void)function, (void)column;
    return 10 - view->values[0];
}

static double condition(void *script, int function, struct pl_view *view)
{
    double count = view->values[0];

    (void)script;
    if (isnan(count))
        return NAN;
    return function == OVER_5 ? count > 5 : function == UNDER_5 ? count < 5 : fmod(count, 2) == 0;
}

static void parse(const char *text, struct pl_quantity *quantity)
{
    assert_true(!text || !pl_parse_quantity(text, quantity, &error));
}

static void unmake(void)
{
    pl_alert_free(alert);
    pl_budget_free(budget);
    pl_absence_free(absence);
    alert = NULL;
    budget = NULL;
    absence = NULL;
}

static int make(struct rule rule)
{
    const char *metric = rule.metric || rule.when || rule.absent_ms ? rule.metric : "faults";

    unmake();
    schema.call = shortfall;
    schema.test = condition;
    spec = (struct pl_alert_spec){(char *)"hot",
                                  (char *)metric,
                                  .when = rule.when,
                                  .only_if = rule.only_if,
                                  .window_ns = rule.window_ms * PL_MS,
                                  .sustained_ns = rule.sustained_ms * PL_MS,
                                  .cooldown_ns = rule.cooldown_ms * PL_MS,
                                  .absent_ns = rule.absent_ms * PL_MS,
                                  .min_coverage = rule.min_coverage};
    parse(rule.above, &spec.above);
    parse(rule.below, &spec.below);
    parse(rule.clear_at, &spec.clear_at);
    parse(rule.budget, &spec.budget);
    return rule.budget      ? pl_budget_new(&spec, &schema, &budget, &error)
           : rule.absent_ms ? pl_absence_new(&spec, &schema, &absence, &error)
                            : pl_alert_new(&spec, &schema, &alert, &error);
}

static int tear_down(void **state)
{
    unmake();
    schema.every_ns = PL_MS;
    pl_buf_free(&outcome);
    return drop_identities(state);
}

static void tell(void *context, const struct pl_notice *notice)
{
    (void)context;
    newest = *notice;
    pl_buf_printf(&outcome, "%s%s@", outcome.size ? " " : "",
                  notice->firing   ? "fire"
                  : notice->reason ? notice->reason
                                   : "clear");
    pl_buf_uint(&outcome, notice->mono_ns / PL_MS);
}

static void feed(struct pl_batch *batch)
{
    if (budget)
        pl_budget_feed(budget, batch, tell, NULL);
    else if (absence)
        pl_absence_feed(absence, batch, tell, NULL);
    else
        pl_alert_feed(alert, batch, tell, NULL);
    pl_batch_free(batch);
}

static uint64_t number_after(const char *word, char sign, uint64_t otherwise)
{
    const char *at = strchr(word, sign);

    return at ? strtoull(at + 1, NULL, 10) : otherwise;
}

static struct pl_batch *batch_of(const char *word, struct pl_identity *who, uint64_t slot)
{
    struct pl_batch *batch = batch_over(1, slot, slot + number_after(word, '*', 1) - 1);
    unsigned flags = (strchr(word, 'x') ? PL_EXIT | PL_GONE : 0) |
                     (strchr(word, 'u') ? PL_GONE : 0) | (strchr(word, 'p') ? PL_PARTIAL : 0) |
                     (strchr(word, 'l') ? PL_LOST : 0);

    batch->flags = (strchr(word, 'L') ? PL_LOST : 0) | (strchr(word, 'S') ? PL_SHORT : 0) |
                   (batch->last_slot > slot ? PL_LATE : 0) | (strchr(word, 'A') ? 0 : PL_PRESENT);
    if (batch->flags & PL_SHORT)
        batch->start_ns = batch->end_ns - PL_MS / 10;
    if (*word != '-')
        add_row(batch, who, flags | PL_RAN)->readings[0] =
            (struct pl_reading){strtoull(word, NULL, 10), 100, number_after(word, '%', 100)};
    else if (flags)
        add_row(batch, who, flags);
    return batch;
}

static void play(const char *script, struct pl_identity *who)
{
    uint64_t slot = 0;
    char word[16];

    for (int used; sscanf(script, "%15s%n", word, &used) == 1; script += used) {
        if (strchr(word, 'n'))
            who = keep(pl_identity_new(who->key + 1, who->pid, -1, -1, who->name));
        struct pl_batch *batch = batch_of(word, who, slot);
        slot = batch->last_slot + 1;
        feed(batch);
    }
    if (budget)
        pl_budget_finish(budget, tell, NULL);
}

static inline void check(const struct story *stories, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(make(stories[i].rule), 0);
        play(stories[i].script, process(10, "p"));
        if (strcmp(pl_buf_text(&outcome), stories[i].outcome))
            fail_msg("story %zu, \"%s\", gave \"%s\" and not \"%s\"", i, stories[i].script,
                     outcome.data, stories[i].outcome);
        pl_buf_clear(&outcome);
    }
}

#endif
