/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Random limits on random histories, against a model of docs/alerts.md. The model keeps no sums and
 * lets nobody rest: for each process and interval it looks back through the whole history.
 */
#include "stories.h"

enum {
    ROUNDS = 1500,
    SLOTS = 60,
    PROCESSES = 3,
    FIRST_PID = 10
};
enum {
    FIRED = 1,
    CLEARED = 2,
    EXITED = 4
};
enum finding {
    UNKNOWN,
    PAST_LIMIT,
    BETWEEN,
    CALM
};

/* Times are in intervals, and limits are counts in a window. */
static struct {
    bool above;
    int limit, clear_at, window, sustained, cooldown;
    double min_coverage;
} rule;

static bool batch_lost[SLOTS];
static struct life {
    int born, exits;
    struct pl_reading readings[SLOTS]; /* all zeros while it sleeps */
    bool lost[SLOTS];
    unsigned told[SLOTS];
} lives[PROCESSES];

static enum finding look_back(const struct life *life, int now)
{
    int first = now - rule.window + 1;
    double count = 0, enabled = 0, running = 0;
    bool lost = false;

    for (int slot = first < 0 ? 0 : first; slot <= now; slot++) {
        count += (double)life->readings[slot].count;
        enabled += (double)life->readings[slot].enabled;
        running += (double)life->readings[slot].running;
        lost |= batch_lost[slot] || life->lost[slot];
    }
    /* It was there for only part of the intervals in which it came and went. */
    bool whole = first >= (life->born ? life->born + 1 : 0) && now < life->exits;
    if (enabled && (!running || running / enabled < rule.min_coverage))
        return UNKNOWN;
    if (!rule.above && (lost || !whole))
        return UNKNOWN;
    count = enabled ? round(count * (enabled / running)) : 0;
    if (rule.above ? count > rule.limit : count < rule.limit)
        return PAST_LIMIT;
    if (lost)
        return UNKNOWN;
    if (!spec.clear_at.given)
        return CALM;
    return (rule.above ? count < rule.clear_at : count > rule.clear_at) ? CALM : BETWEEN;
}

static bool is_sustained(const struct life *life, int now)
{
    int held = 0;

    for (int slot = now; slot >= life->born && look_back(life, slot) <= PAST_LIMIT; slot--)
        held += look_back(life, slot) == PAST_LIMIT;
    return held >= rule.sustained;
}

static void predict(const struct life *life, unsigned *told)
{
    int fired_at = -SLOTS;
    bool firing = false;

    for (int now = life->born; now <= life->exits && now < SLOTS; now++) {
        enum finding finding = look_back(life, now);

        if (!firing && finding == PAST_LIMIT && is_sustained(life, now) &&
            now - fired_at >= rule.cooldown) {
            told[now] = FIRED;
            fired_at = now;
            firing = true;
        }
        if (firing && (now == life->exits || finding == CALM)) {
            told[now] |= now == life->exits ? EXITED : CLEARED;
            firing = false;
        }
    }
}

static int below(uint64_t *seed, int limit)
{
    return (int)random_below(seed, (uint64_t)limit);
}

static void make_rule(uint64_t *seed)
{
    char limit[32], clear_at[32];

    rule.above = below(seed, 2);
    rule.window = 1 + below(seed, 6);
    rule.limit = 3 + below(seed, 4 * rule.window);
    rule.clear_at = rule.limit + (rule.above ? -1 : 1) * below(seed, 3);
    rule.sustained = below(seed, 5);
    rule.cooldown = below(seed, 2) * below(seed, 15);
    rule.min_coverage = below(seed, 4) / 4.0;
    /* As rates, where they are whole numbers. */
    int factor = 1000 % rule.window == 0 && below(seed, 2) ? 1000 / rule.window : 1;
    snprintf(limit, sizeof(limit), "%d%s", rule.limit * factor, factor > 1 ? "/s" : "");
    snprintf(clear_at, sizeof(clear_at), "%d%s", rule.clear_at * factor, factor > 1 ? "/s" : "");
    assert_int_equal(make((struct rule){.above = rule.above ? limit : NULL,
                                        .below = rule.above ? NULL : limit,
                                        .clear_at = below(seed, 2) ? clear_at : NULL,
                                        .window_ms = rule.window,
                                        .sustained_ms = rule.sustained,
                                        .cooldown_ms = rule.cooldown,
                                        .min_coverage = rule.min_coverage}),
                     0);
}

static void make_life(struct life *life, uint64_t *seed)
{
    bool asleep = false;

    *life = (struct life){.born = below(seed, 2) * below(seed, SLOTS / 2)};
    life->exits = life->born + below(seed, 2 * SLOTS);
    for (int slot = life->born; slot <= life->exits && slot < SLOTS; slot++) {
        int quarters = below(seed, 4) ? 4 : below(seed, 4);

        asleep ^= !below(seed, 5);
        if (!asleep)
            life->readings[slot] = pl_reading_of(below(seed, 2 * quarters + 1), 4, quarters);
        life->lost[slot] = !below(seed, 50);
    }
}

static void note(void *context, const struct pl_notice *notice)
{
    unsigned *told = &lives[notice->who->pid - FIRST_PID].told[notice->mono_ns / PL_MS - 1];
    unsigned what = notice->firing ? FIRED : notice->reason ? EXITED : CLEARED;

    (void)context;
    assert_true(what > *told); /* once, and a firing first */
    *told |= what;
}

static void feed_slot(int slot, struct pl_identity **who)
{
    struct pl_batch *batch = batch_over(1, slot, slot);

    batch->flags = batch_lost[slot] ? PL_LOST : 0;
    for (int p = 0; p < PROCESSES; p++) {
        const struct life *life = &lives[p];
        unsigned flags = (life->readings[slot].enabled ? PL_RAN : 0) |
                         (life->lost[slot] ? PL_LOST : 0) |
                         (slot == life->exits ? PL_EXIT | PL_GONE : 0);

        if (flags || slot == life->born)
            add_row(batch, who[p], flags)->readings[0] = life->readings[slot];
    }
    pl_alert_feed(alert, batch, note, NULL);
    pl_batch_free(batch);
}

static void alerts_do_as_the_model_does(void **state)
{
    struct pl_identity *who[PROCESSES];
    int seen[(FIRED | EXITED) + 1] = {0};

    (void)state;
    for (int p = 0; p < PROCESSES; p++)
        who[p] = process(FIRST_PID + p, "p");
    for (uint64_t round = 0, seed = 1; round < ROUNDS; round++) {
        make_rule(&seed);
        for (int p = 0; p < PROCESSES; p++)
            make_life(&lives[p], &seed);
        for (int slot = 0; slot < SLOTS; slot++) {
            batch_lost[slot] = !below(&seed, 40);
            feed_slot(slot, who);
        }
        for (int p = 0; p < PROCESSES; p++) {
            unsigned wanted[SLOTS] = {0};

            predict(&lives[p], wanted);
            for (int slot = 0; slot < SLOTS; seen[wanted[slot++]]++) {
                if (lives[p].told[slot] != wanted[slot])
                    fail_msg("round %d, process %d, slot %d: told %u and not %u", (int)round, p,
                             slot, lives[p].told[slot], wanted[slot]);
            }
        }
    }
    assert_true(seen[FIRED] && seen[CLEARED] && seen[EXITED] && seen[FIRED | EXITED]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(alerts_do_as_the_model_does, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
