/* SPDX-License-Identifier: GPL-2.0-only */
#include "rows.h"
#include "rule/rollup.h"

static struct pl_column columns[] = {
    EVENT("faults:u"),
    PER_MS("per-ms"),
};
static const struct pl_schema schema = SCHEMA(columns, 1);
static struct pl_rollup *rollup;
static struct pl_error error;
static uint64_t slot;

/* What the last seal gave, named as in collectd. */
static struct {
    char name[128];
    double value;
} sealed[32];
static size_t sealed_count;
static struct pmulua_value last_total;

static void take(void *context, const struct pmulua_value *value)
{
    (void)context;
    if (value->is_total)
        last_total = *value;
    assert_true(sealed_count < PL_COUNT(sealed));
    assert_int_equal(value->unix_ns, PL_SECOND + slot * PL_MS);
    assert_int_equal(value->every_ns, PL_MS);
    snprintf(sealed[sealed_count].name, sizeof(sealed->name), "%s/%s-%s", value->instance,
             value->is_total ? "derive" : "gauge", value->name);
    sealed[sealed_count++].value = value->is_total ? (double)value->total : value->gauge;
}

static void seal(void)
{
    sealed_count = 0;
    pl_rollup_seal(rollup, take, NULL);
}

enum {
    NOT_SENT = -1
};

static double sent(const char *name)
{
    for (size_t i = 0; i < sealed_count; i++) {
        if (!strcmp(sealed[i].name, name))
            return sealed[i].value;
    }
    return NOT_SENT;
}

static void start(size_t max_series)
{
    slot = 0;
    assert_int_equal(pl_rollup_new(&schema, max_series, &rollup, &error), 0);
}

static int tear_down(void **state)
{
    pl_rollup_free(rollup);
    rollup = NULL;
    columns[0].countable = columns[1].countable = true;
    return drop_identities(state);
}

/* The next millisecond, with a row for `who` unless that is NULL. A short one is 1 us. */
static void add(struct pl_identity *who, struct pl_reading reading, unsigned batch_flags)
{
    struct pl_batch *batch = batch_over(1, slot, slot);

    slot++;
    batch->flags = batch_flags;
    batch->unix_offset_ns = PL_SECOND;
    if (batch_flags & PL_SHORT)
        batch->start_ns = batch->end_ns - PL_US;
    if (who)
        add_row(batch, who, PL_RAN)->readings[0] = reading;
    pl_rollup_add(rollup, batch);
    pl_batch_free(batch);
}

static void a_burst_survives_as_the_peak(void **state)
{
    struct pl_identity *db = process(10, "db");

    (void)state;
    start(10);
    add(db, exactly(1), 0);
    add(db, exactly(90), 0);
    add(NULL, exactly(0), 0);
    add(db, exactly(9), 0);
    seal();
    assert_int_equal(sealed_count, 4);
    assert_number(sent("w_db/derive-faults_u"), 100);
    assert_number(sent("w_db/gauge-faults_u_peak"), 90000);
    assert_number(sent("w_db/gauge-per-ms"), 25);
    assert_number(sent("w_db/gauge-coverage"), 1);

    seal();
    assert_int_equal(sealed_count, 0);

    add(NULL, exactly(0), 0);
    seal();
    assert_number(sent("w_db/derive-faults_u"), 100);
    assert_number(sent("w_db/gauge-faults_u_peak"), 0);
    assert_number(sent("w_db/gauge-per-ms"), 0);
}

static void slivers_make_no_peak(void **state)
{
    struct pl_identity *db = process(10, "db");

    (void)state;
    start(10);
    add(db, exactly(2), PL_SHORT);
    add(db, (struct pl_reading){1, PL_MS, PL_US}, 0);
    add(db, (struct pl_reading){2, PL_MS, PL_MS / 2}, 0);
    seal();
    assert_number(sent("w_db/gauge-faults_u_peak"), 4000);
}

static void a_restart_makes_no_new_series(void **state)
{
    (void)state;
    start(10);
    add(process(10, "db"), exactly(5), 0);
    seal();
    add(process(20, "db"), exactly(2), 0);
    seal();
    assert_int_equal(sealed_count, 4);
    assert_number(sent("w_db/derive-faults_u"), 7);
}

static void subjects_stay_apart(void **state)
{
    (void)state;
    start(10);
    add(process(10, "a.b"), exactly(1), 0);
    add(process(20, "a b"), exactly(2), 0);
    add(keep(pl_identity_new(30, -1, -1, 0, "")), exactly(1), 0);
    add(keep(pl_identity_new(30, -1, -1, 0, "")), exactly(2), 0);
    add(keep(pl_identity_new(40, -1, -1, 1, "")), exactly(4), 0);
    add(special(PL_KEY_TOTAL), exactly(5), 0);
    seal();
    assert_number(sent("w_a_b-108bf50c/derive-faults_u"), 1);
    assert_number(sent("w_a_b-10a3f9f2/derive-faults_u"), 2);
    assert_number(sent("w_cpu0/derive-faults_u"), 3);
    assert_number(sent("w_cpu1/derive-faults_u"), 4);
    assert_number(sent("w/derive-faults_u"), 5);
}

static void further_names_fold_into_other(void **state)
{
    (void)state;
    start(1);
    add(process(10, "a"), exactly(1), 0);
    add(process(20, "b"), exactly(2), 0);
    add(process(30, "c"), exactly(4), 0);
    add(special(PL_KEY_OTHER), exactly(8), 0);
    add(special(PL_KEY_UNATTRIBUTED), exactly(16), 0);
    add(process(40, "a"), exactly(32), 0);
    seal();
    assert_int_equal(sealed_count, 3 * 4);
    assert_number(sent("w_a/derive-faults_u"), 33);
    assert_number(sent("w_other/derive-faults_u"), 14);
    assert_number(sent("w_unattributed/derive-faults_u"), 16);
}

static void an_unknown_interval_sends_no_total(void **state)
{
    struct pl_identity *db = process(10, "db");

    (void)state;
    start(10);
    add(db, exactly(5), 0);
    seal();
    for (int lost = 0; lost < 2; lost++) {
        add(lost ? NULL : db, (struct pl_reading){0, PL_MS, 0}, lost ? PL_LOST : 0);
        seal();
        assert_number(sent("w_db/derive-faults_u"), NOT_SENT);
        assert_number(sent("w_db/gauge-faults_u_peak"), NAN);
        assert_number(sent("w_db/gauge-per-ms"), NAN);
        assert_number(sent("w_db/gauge-coverage"), 0);
    }
    add(NULL, exactly(0), 0);
    seal();
    assert_number(sent("w_db/derive-faults_u"), 5);
}

static void an_uncountable_event_has_no_series(void **state)
{
    (void)state;
    columns[0].countable = columns[1].countable = false;
    start(10);
    add(process(10, "db"), exactly(0), 0);
    seal();
    assert_int_equal(sealed_count, 1);
}

/* Scaling the running sums would give 1,000 and then 182. */
static void the_total_never_falls_under_multiplexing(void **state)
{
    struct pl_identity *db = process(10, "db");
    uint64_t seed = 1;
    double total = 1000;

    (void)state;
    start(10);
    add(db, (struct pl_reading){100, PL_MS, PL_MS / 10}, 0);
    seal();
    assert_number(sent("w_db/derive-faults_u"), total);
    assert_number(sent("w_db/gauge-coverage"), 0.1);
    add(db, exactly(0), 0);
    seal();
    assert_number(sent("w_db/derive-faults_u"), total);

    for (int round = 0; round < 1000; round++) {
        uint64_t count = random_below(&seed, 4) ? 0 : random_below(&seed, 1000000);
        uint64_t turns = UINT64_C(1) << random_below(&seed, 6);

        add(db, (struct pl_reading){count, PL_MS, PL_MS / turns}, 0);
        seal();
        total += (double)(count * turns);
        assert_number(sent("w_db/derive-faults_u"), total);
    }
}

/* Scaling the kernel's totals would give 1e11 and then 1.8e10. */
static void a_counter_that_stands_still_adds_nothing_however_it_is_scaled(void **state)
{
    const struct pl_reading first = {UINT64_C(10000000000), 100, 10};
    const struct pl_reading second = {UINT64_C(10000000000), 200, 110};
    struct pl_identity *db = process(10, "db");

    (void)state;
    start(10);
    add(db, first, 0);
    seal();
    assert_number(sent("w_db/derive-faults_u"), 1e11);
    add(db,
        (struct pl_reading){second.count - first.count, second.enabled - first.enabled,
                            second.running - first.running},
        0);
    seal();
    assert_number(sent("w_db/derive-faults_u"), 1e11);
    assert_number(sent("w_db/gauge-per-ms"), 0);
    assert_number(sent("w_db/gauge-faults_u_peak"), 0);

    add(db, (struct pl_reading){0, 100, 0}, 0);
    seal();
    assert_number(sent("w_db/derive-faults_u"), NOT_SENT);
    assert_number(sent("w_db/gauge-per-ms"), NAN);
    assert_number(sent("w_db/gauge-faults_u_peak"), NAN);
}

static bool is_named(void *living, const char *name)
{
    return !strcmp(living, name);
}

/* An interval in which nothing runs, and only `living` has a process. */
static void expire(const char *living)
{
    add(NULL, exactly(0), 0);
    pl_rollup_expire(rollup, is_named, (void *)living);
    seal();
}

static void the_dead_expire_and_sleepers_stay(void **state)
{
    (void)state;
    start(10);
    add(process(10, "dead"), exactly(1), 0);
    add(process(20, "asleep"), exactly(2), 0);
    add(special(PL_KEY_TOTAL), exactly(3), 0);
    add(special(PL_KEY_IDLE), exactly(4), 0);
    add(keep(pl_identity_new(30, -1, -1, 0, "")), exactly(5), 0);
    expire("asleep");
    assert_number(sent("w_dead/derive-faults_u"), 1);
    expire("asleep");
    assert_int_equal(sealed_count, 4 * 4);
    assert_number(sent("w_dead/derive-faults_u"), NOT_SENT);
    assert_number(sent("w_asleep/derive-faults_u"), 2);
    expire("");
    assert_int_equal(sealed_count, 3 * 4);
    assert_number(sent("w_asleep/derive-faults_u"), NOT_SENT);
}

static void a_name_that_keeps_restarting_stays(void **state)
{
    (void)state;
    start(10);
    for (int life = 1; life <= 4; life++) {
        add(process(10 * life, "cron"), exactly(1), 0);
        expire("");
        assert_number(sent("w_cron/derive-faults_u"), life);
    }
}

static void a_name_that_comes_back_goes_on_from_its_total(void **state)
{
    (void)state;
    start(10);
    add(process(10, "db"), exactly(100), 0);
    expire("");
    assert_true(last_total.is_first);
    assert_int_equal(last_total.total_before, 0);
    expire("db");
    assert_false(last_total.is_first);
    expire("");
    assert_int_equal(sealed_count, 0);

    add(process(20, "db"), exactly(7), 0);
    seal();
    assert_true(last_total.is_first);
    assert_int_equal(last_total.total_before, 100);
    assert_number(sent("w_db/derive-faults_u"), 107);
}

static void rows_of_zeros_bring_no_name_back(void **state)
{
    struct pl_identity *name = keep(pl_identity_new(10, -1, -1, -1, "db"));

    (void)state;
    start(10);
    add(name, exactly(1), 0);
    for (int round = 0; round < 3; round++) {
        struct pl_batch *batch = batch_over(1, slot, slot);

        slot++;
        add_row(batch, name, 0);
        pl_rollup_add(rollup, batch);
        pl_batch_free(batch);
        expire("");
        assert_int_equal(sealed_count, round ? 0 : 4);
    }
}

static void expiry_makes_room_and_remembers_only_the_latest_totals(void **state)
{
    const char *const names[] = {"a", "b", "c"};

    (void)state;
    start(2);
    for (int i = 0; i < 3; i++) {
        add(process(10 + i, names[i]), exactly(100), 0);
        expire("");
        assert_number(sent("w_other/derive-faults_u"), NOT_SENT);
        expire("");
    }
    add(process(20, "a"), exactly(1), 0);
    add(process(30, "b"), exactly(1), 0);
    seal();
    assert_number(sent("w_a/derive-faults_u"), 1);
    assert_number(sent("w_b/derive-faults_u"), 101);
}

static void assert_refused(const char *event, const char *second, size_t events, const char *part)
{
    struct pl_column pair[] = {EVENT(event), EVENT_AT(second, 1)};
    struct pl_schema clashing = SCHEMA(pair, events);

    assert_int_equal(pl_rollup_new(&clashing, 10, &rollup, &error), -EINVAL);
    assert_has(error.text, part);
}

static void series_names_must_be_distinct_and_fit_collectd(void **state)
{
    char name[124] = "";

    (void)state;
    assert_refused("faults", "faults_peak", 1, "two series would be named \"faults_peak\"");
    assert_refused("a:u", "a.u", 2, "two series");
    memset(name, 'x', sizeof(name) - 1); /* one byte too many, with its _peak */
    assert_refused(name, "b", 2, "too long");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_burst_survives_as_the_peak, tear_down),
        cmocka_unit_test_teardown(slivers_make_no_peak, tear_down),
        cmocka_unit_test_teardown(a_restart_makes_no_new_series, tear_down),
        cmocka_unit_test_teardown(subjects_stay_apart, tear_down),
        cmocka_unit_test_teardown(further_names_fold_into_other, tear_down),
        cmocka_unit_test_teardown(an_unknown_interval_sends_no_total, tear_down),
        cmocka_unit_test_teardown(an_uncountable_event_has_no_series, tear_down),
        cmocka_unit_test_teardown(the_total_never_falls_under_multiplexing, tear_down),
        cmocka_unit_test_teardown(a_counter_that_stands_still_adds_nothing_however_it_is_scaled,
                                  tear_down),
        cmocka_unit_test_teardown(the_dead_expire_and_sleepers_stay, tear_down),
        cmocka_unit_test_teardown(a_name_that_keeps_restarting_stays, tear_down),
        cmocka_unit_test_teardown(a_name_that_comes_back_goes_on_from_its_total, tear_down),
        cmocka_unit_test_teardown(rows_of_zeros_bring_no_name_back, tear_down),
        cmocka_unit_test_teardown(expiry_makes_room_and_remembers_only_the_latest_totals,
                                  tear_down),
        cmocka_unit_test_teardown(series_names_must_be_distinct_and_fit_collectd, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
