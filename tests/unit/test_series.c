/* SPDX-License-Identifier: GPL-2.0-only */
#include "target/series.h"
#include "unit.h"

static struct pl_watch_spec spec;
static struct pl_series series;
static struct pl_identity *slots[4];
static int warnings;

static void count_warning(void *context, enum pmulua_level level, const char *line)
{
    (void)context;
    assert_int_equal(level, PMULUA_WARNING);
    assert_has(line, "db: max_series is 2");
    warnings++;
}

static void start(enum pl_per per)
{
    static const struct pl_log log = {count_warning, NULL};

    spec = (struct pl_watch_spec){(char *)"db", .per = per, .max_series = 2};
    warnings = 0;
    assert_int_equal(pl_series_init(&series, &spec, &log), 0);
}

static int tear_down(void **state)
{
    (void)state;
    for (size_t i = 0; i < PL_COUNT(slots); i++)
        pl_series_release(&series, &slots[i]);
    pl_series_clear(&series);
    return 0;
}

static uint64_t assign(size_t slot, int pid, const char *name)
{
    pl_series_assign(&series, &slots[slot], pid, spec.per == PL_PER_THREAD ? pid + 1 : -1, name);
    assert_non_null(slots[slot]);
    return slots[slot]->key;
}

static void a_renamed_task_keeps_its_key_and_old_rows_their_name(void **state)
{
    struct pl_identity *queued = NULL;

    (void)state;
    start(PL_PER_THREAD);
    uint64_t key = assign(0, 10, "sh");
    pl_identity_assign(&queued, slots[0]);
    assert_int_equal(assign(0, 10, "db"), key);
    assert_string_equal(slots[0]->name, "db");
    assert_true(slots[0]->pid == 10 && slots[0]->tid == 11 && pl_series_is_task(slots[0]));
    assert_string_equal(queued->name, "sh");
    pl_identity_drop(queued);
    /* It still takes one place. */
    assert_true(assign(1, 20, "db") >= PL_KEY_FIRST);
}

static void a_reused_pid_gets_a_new_key(void **state)
{
    (void)state;
    start(PL_PER_PROCESS);
    uint64_t key = assign(0, 10, "db");
    pl_series_release(&series, &slots[0]);
    assert_null(slots[0]);
    assert_true(assign(0, 10, "db") > key);
}

static void a_name_outlives_its_processes(void **state)
{
    (void)state;
    start(PL_PER_NAME);
    uint64_t key = assign(0, 10, "db");
    assert_false(pl_series_is_task(slots[0]));
    pl_series_release(&series, &slots[0]);
    assert_int_not_equal(assign(0, 20, "sh"), key);
    assert_int_equal(assign(0, 20, "db"), key);
    assert_int_equal(pl_series_named(&series, "db")->key, key);
    /* So it keeps its place. */
    assert_int_equal(assign(1, 30, "third"), PL_KEY_OTHER);
}

static void a_total_takes_every_task(void **state)
{
    (void)state;
    start(PL_PER_TOTAL);
    for (size_t i = 0; i < PL_COUNT(slots); i++)
        assert_int_equal(assign(i, 10 + (int)i, "db"), PL_KEY_TOTAL);
    assert_int_equal(warnings, 0);
}

static void tasks_past_the_limit_are_other_until_one_ends(void **state)
{
    (void)state;
    start(PL_PER_PROCESS);
    assert_true(assign(0, 10, "a") >= PL_KEY_FIRST);
    assert_true(assign(1, 20, "b") >= PL_KEY_FIRST);
    assert_int_equal(warnings, 0);
    assert_int_equal(assign(2, 30, "c"), PL_KEY_OTHER);
    assert_int_equal(assign(2, 30, "renamed"), PL_KEY_OTHER);
    assert_string_equal(slots[2]->name, "other");
    pl_series_release(&series, &slots[2]); /* it had no place to give back */
    assert_int_equal(assign(2, 40, "d"), PL_KEY_OTHER);
    assert_int_equal(warnings, 1);
    pl_series_release(&series, &slots[0]);
    assert_true(assign(3, 50, "e") >= PL_KEY_FIRST);
}

static void cpus_are_never_folded(void **state)
{
    (void)state;
    start(PL_PER_CPU);
    uint64_t key = pl_series_cpu(&series, 0)->key;
    for (int cpu = 1; cpu < 8; cpu++) {
        assert_int_equal(pl_series_cpu(&series, cpu)->cpu, cpu);
        assert_int_not_equal(pl_series_cpu(&series, cpu)->key, key);
    }
    assert_int_equal(pl_series_cpu(&series, 0)->key, key);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_renamed_task_keeps_its_key_and_old_rows_their_name, tear_down),
        cmocka_unit_test_teardown(a_reused_pid_gets_a_new_key, tear_down),
        cmocka_unit_test_teardown(a_name_outlives_its_processes, tear_down),
        cmocka_unit_test_teardown(a_total_takes_every_task, tear_down),
        cmocka_unit_test_teardown(tasks_past_the_limit_are_other_until_one_ends, tear_down),
        cmocka_unit_test_teardown(cpus_are_never_folded, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
