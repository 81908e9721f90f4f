/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * One scripted CPU, which starts at time 1000 and ticks every 100. Group 0 counts faults; group 1,
 * where a test starts it, counts cycles and may be off the PMU.
 */
#include "base/clock.h"
#include "rows.h"
#include "source/bins.h"
#include "source/timeline.h"

enum {
    CLOCK,
    SWITCHES,
    FAULTS,
    CYCLES,
    COLUMNS
};

/* Stand in for a pid where a slice has none. */
enum {
    IDLE = -10,
    NOBODY,
    LOST
};

static struct pl_event_list events = {.count = COLUMNS};
static struct pl_plan plan = {
    .events = &events,
    .columns = (struct pl_plan_column[]){{.origin = PL_FROM_CLOCK},
                                         {.origin = PL_FROM_SWITCHES},
                                         {.origin = PL_FROM_GROUP},
                                         {.origin = PL_FROM_GROUP}},
    .groups = {{(size_t[]){FAULTS}, .count = 1}, {(size_t[]){CYCLES}, .count = 1}},
    .group_count = 2,
};
static struct pl_timeline_config config;
static struct pl_timeline *timeline;

/* What the kernel holds for each group. */
static struct counters {
    uint64_t off_pmu, switches, count;
} kernel[2];

static struct seen {
    struct pl_slice slice;
    struct pl_reading readings[COLUMNS];
} seen[1024];
static size_t seen_count;

static void record_slice(void *context, const struct pl_slice *slice)
{
    (void)context;
    assert_true(seen_count < PL_COUNT(seen));
    assert_true(slice->t0 <= slice->t1);
    assert_int_equal(slice->cpu, 3);
    seen[seen_count].slice = *slice;
    memcpy(seen[seen_count++].readings, slice->readings, sizeof(seen->readings));
}

static void start(size_t groups)
{
    config = (struct pl_timeline_config){&plan, 100, .credit = record_slice};
    timeline = pl_timeline_new(&config, 3);
    assert_non_null(timeline);
    for (size_t g = 0; g < groups; g++)
        pl_timeline_start(timeline, g, 1000);
    memset(kernel, 0, sizeof(kernel));
    seen_count = 0;
}

static int tear_down(void **state)
{
    pl_timeline_free(timeline);
    return drop_identities(state);
}

/* `count` is what the group has counted since its last sample. */
static void sample(size_t group, bool is_switch, uint64_t time, int pid, int tid, uint64_t count)
{
    struct counters *now = &kernel[group];
    struct pl_record record = {.time = time,
                               .pid = pid,
                               .tid = tid,
                               .cgroup = 77,
                               .enabled = time - 1000,
                               .running = time - 1000 - now->off_pmu,
                               .group = group,
                               .is_switch = is_switch};

    record.values[0] = now->switches += is_switch;
    record.values[1] = now->count += count;
    pl_timeline_sample(timeline, &record);
}

static void leave(uint64_t time, int pid, uint64_t faults)
{
    sample(0, true, time, pid, pid, faults);
}

static void tick(uint64_t time, int pid, uint64_t faults)
{
    sample(0, false, time, pid, pid, faults);
}

static int owner(const struct pl_runner *runner)
{
    static const int others[] = {
        [PL_RUNNER_IDLE] = IDLE, [PL_RUNNER_NOBODY] = NOBODY, [PL_RUNNER_LOST] = LOST};

    return runner->kind == PL_RUNNER_TASK ? runner->pid : others[runner->kind];
}

static struct pl_reading total(int pid, size_t column)
{
    struct pl_reading sum = {0};

    for (size_t i = 0; i < seen_count; i++) {
        if (owner(&seen[i].slice.runner) == pid)
            pl_readings_add(&sum, &seen[i].readings[column], 1);
    }
    return sum;
}

static const struct pl_slice *last(void)
{
    assert_true(seen_count > 0);
    return &seen[seen_count - 1].slice;
}

/* It has this much time, and was counted for all of it. */
#define assert_credited(pid, time, faults)                                                         \
    do {                                                                                           \
        assert_reading(total(pid, CLOCK), time, time, time);                                       \
        assert_reading(total(pid, FAULTS), faults, time, time);                                    \
    } while (0)

static void each_difference_goes_to_the_task_that_ran(void **state)
{
    (void)state;
    start(1);
    leave(1030, 10, 5);
    tick(1100, 20, 7);
    leave(1120, 20, 1);
    leave(1500, 0, 2);
    sample(0, true, 1510, 10, 11, 3);
    assert_credited(10, 40, 8);
    assert_credited(20, 90, 8);
    assert_credited(IDLE, 380, 2);
    assert_int_equal(total(10, SWITCHES).count, 2);
    assert_int_equal(total(20, SWITCHES).count, 1);
    assert_true(last()->t0 == 1500 && last()->t1 == 1510 && last()->flags == 0);
    assert_true(last()->runner.tid == 11 && last()->runner.cgroup == 77);
}

static void a_reaped_task_is_known_by_its_tick(void **state)
{
    (void)state;
    start(1);
    tick(1100, 10, 1);
    tick(1200, -1, 20);
    leave(1250, -1, 300);
    assert_credited(10, 250, 321);
}

static void a_reaped_task_is_known_by_its_exit_record(void **state)
{
    (void)state;
    start(2);
    pl_timeline_exit(timeline, 10, 11);
    pl_timeline_exit(timeline, -1, -1);
    pl_timeline_exit(timeline, 0, 0);
    leave(1050, -1, 90);
    sample(1, true, 1051, -1, -1, 700);
    assert_credited(10, 50, 90);
    assert_reading(total(10, CYCLES), 700, 50, 50);
    assert_true(last()->runner.tid == 11 && last()->runner.cgroup == 77);
}

static void a_reaped_task_is_not_guessed_across_a_switch(void **state)
{
    (void)state;
    start(2);
    pl_timeline_exit(timeline, 10, 10);
    leave(1050, -1, 1);
    sample(1, true, 1050, -1, -1, 0);
    leave(1080, -1, 9);
    assert_credited(10, 50, 1);
    assert_credited(NOBODY, 30, 9);
}

static void a_thread_without_a_tid_keeps_its_process(void **state)
{
    (void)state;
    start(1);
    pl_timeline_exit(timeline, 10, 11);
    sample(0, true, 1020, 10, -1, 1);
    assert_int_equal(last()->runner.tid, 11);
    sample(0, true, 1050, 10, -1, 2);
    assert_int_equal(last()->runner.tid, -1);
    assert_credited(10, 50, 3);
}

/* The engine reports both LOST and THROTTLE records as a gap. */
static void the_difference_across_a_gap_belongs_to_no_task(void **state)
{
    (void)state;
    start(2);
    tick(1100, 10, 1);
    pl_timeline_gap(timeline);
    assert_int_equal(pl_timeline_busy_since(timeline), PL_NEVER);
    pl_timeline_settle(timeline, 1300);
    kernel[0].switches += 40;
    kernel[1].switches += 40;
    leave(1600, 20, 500);
    sample(1, true, 1601, 20, 20, 9000);
    leave(1650, 30, 2);
    sample(1, true, 1651, 30, 30, 70);
    assert_credited(10, 100, 1);
    assert_credited(LOST, 500, 500);
    assert_int_equal(total(LOST, SWITCHES).count, 41);
    assert_reading(total(LOST, CYCLES), 9000, 600, 600);
    assert_credited(20, 0, 0);
    assert_credited(30, 50, 2);
    assert_reading(total(30, CYCLES), 70, 50, 50);
}

static void all_groups_share_the_time_of_a_switch(void **state)
{
    (void)state;
    start(2);
    leave(1050, 10, 1);
    sample(1, true, 1052, 10, 10, 500);
    sample(1, true, 1080, 20, 20, 300); /* they come in either order */
    leave(1083, 20, 2);
    assert_credited(10, 50, 1);
    assert_credited(20, 30, 2);
    assert_reading(total(10, CYCLES), 500, 50, 50);
    assert_reading(total(20, CYCLES), 300, 30, 30);

    /* A bin may be closed between the two samples. */
    leave(1150, 30, 0);
    pl_timeline_settle(timeline, 1100);
    sample(1, true, 1151, 30, 30, 700);
    assert_reading(total(30, CYCLES), 700, 70, 70);
}

static void time_off_the_pmu_within_one_task_is_scaled(void **state)
{
    (void)state;
    start(2);
    kernel[1].off_pmu = 60;
    leave(1080, 10, 1);
    sample(1, true, 1080, 10, 10, 200);
    assert_reading(total(10, CYCLES), 200, 80, 20);
    assert_credited(10, 80, 1);
}

static void the_edges_of_turns_give_no_value_to_the_bins_between(void **state)
{
    (void)state;
    start(2);
    config.bin_ns = 100;
    config.edge_ns = 100;
    sample(1, false, 1050, 10, 10, 50);
    kernel[1].off_pmu = 400;
    sample(1, false, 1500, 10, 10, 50);
    assert_reading(seen[1].readings[CYCLES], 0, 450, 0);
    /* One that was on the PMU for longer is more than an edge, and is kept. */
    kernel[1].off_pmu += 200;
    sample(1, false, 1900, 10, 10, 200);
    assert_reading(seen[2].readings[CYCLES], 200, 400, 200);
}

static void counts_of_settled_time_do_not_swell_a_multiplexed_bin(void **state)
{
    (void)state;
    start(2);
    sample(1, false, 1100, 10, 10, 100);
    pl_timeline_settle(timeline, 1400);
    kernel[1].off_pmu = 200;
    sample(1, false, 1500, 10, 10, 200);
    assert_reading(seen[seen_count - 1].readings[CYCLES], 50, 100, 50);
}

static void the_first_difference_after_a_missed_switch_is_dropped(void **state)
{
    (void)state;
    start(2);
    /* The group leaves the PMU at 1040, with 4,000 cycles of pid 10, and returns at 1090. */
    leave(1050, 10, 1);
    leave(1070, 20, 1);
    kernel[1].off_pmu = 50;
    sample(1, false, 1100, 30, 30, 4000 + 10);
    leave(1160, 30, 1);
    sample(1, true, 1160, 30, 30, 60);
    assert_reading(total(10, CYCLES), 0, 50, 0);
    assert_reading(total(20, CYCLES), 0, 20, 0);
    assert_reading(total(30, CYCLES), 60, 90, 60);
    assert_credited(30, 90, 1);
}

static void counts_withheld_before_idle_are_not_idles(void **state)
{
    (void)state;
    start(1);
    kernel[0].switches++;
    leave(1500, 0, 40);
    assert_int_equal(total(IDLE, CLOCK).count, 500);
    assert_reading(total(IDLE, FAULTS), 0, 0, 0);
    assert_int_equal(total(NOBODY, FAULTS).count, 40);
    assert_int_equal(total(NOBODY, SWITCHES).count + total(IDLE, SWITCHES).count, 2);
    assert_credited(LOST, 0, 0);
}

static void a_task_after_a_withheld_sample_gets_a_tick_at_most(void **state)
{
    (void)state;
    start(1);
    kernel[0].switches += 2;
    leave(1500, 10, 40);
    assert_int_equal(last()->flags, PL_PARTIAL);
    assert_credited(NOBODY, 400, 0);
    assert_credited(10, 100, 40);
    assert_int_equal(total(NOBODY, SWITCHES).count, 2);
    assert_int_equal(total(10, SWITCHES).count, 1);

    kernel[0].switches++;
    tick(1530, 20, 4);
    assert_int_equal(last()->flags, PL_PARTIAL);
    leave(1540, 20, 1);
    assert_int_equal(last()->flags, 0);
    assert_credited(20, 40, 5);
}

static void a_withheld_sample_spoils_a_multiplexed_difference(void **state)
{
    (void)state;
    start(2);
    kernel[1] = (struct counters){.off_pmu = 10, .switches = 1};
    sample(1, true, 1050, 10, 10, 4000);
    assert_reading(total(10, CYCLES), 0, 50, 0);
    /* One that stayed on the PMU is as good as group 0's. */
    kernel[1].switches++;
    sample(1, true, 1080, 20, 20, 30);
    assert_reading(total(20, CYCLES), 30, 30, 30);
}

static void in_a_namespace_pid_0_is_idle_only_if_no_tick_saw_it(void **state)
{
    (void)state;
    start(1);
    config.in_namespace = true;
    leave(1050, 0, 1);
    tick(1100, 0, 2);
    leave(1190, 0, 4);
    leave(1500, 0, 0);
    assert_credited(NOBODY, 190, 7);
    assert_credited(IDLE, 310, 0);
}

static void silence_is_idle_with_a_true_zero(void **state)
{
    (void)state;
    start(1);
    leave(1050, 10, 1);
    assert_int_equal(pl_timeline_busy_since(timeline), PL_NEVER);
    pl_timeline_settle(timeline, 1300);
    assert_int_equal(total(IDLE, CLOCK).count, 250);
    assert_reading(total(IDLE, FAULTS), 0, 0, 0);

    /* The guess was wrong. The time is spent, but the counts still find their task. */
    leave(1320, 20, 6);
    assert_int_equal(last()->flags, PL_LATE);
    assert_credited(20, 20, 6);
}

static void a_busy_cpu_is_unknown_until_its_late_sample(void **state)
{
    (void)state;
    start(1);
    tick(1100, 10, 0);
    assert_int_equal(pl_timeline_busy_since(timeline), 1100);
    pl_timeline_settle(timeline, 1400);
    assert_reading(seen[1].readings[FAULTS], 0, 300, 0);
    tick(1450, 10, 9);
    assert_int_equal(last()->flags, PL_LATE);
    assert_credited(10, 450, 9);
}

static void time_never_runs_backwards(void **state)
{
    (void)state;
    start(1);
    pl_timeline_settle(timeline, 1200);
    leave(1150, 10, 3);
    leave(1230, 20, 1);
    assert_credited(10, 0, 3);
    assert_credited(20, 30, 1);
}

static void nothing_is_credited_after_the_limit(void **state)
{
    (void)state;
    start(1);
    pl_timeline_limit(timeline, 1080);
    leave(1100, 10, 3);
    leave(1150, 20, 5);
    assert_credited(10, 80, 3);
    assert_int_equal(seen_count, 1);
}

static void the_remainder_goes_to_the_task_that_is_running(void **state)
{
    struct pl_group_values *totals = malloc(sizeof(*totals) + 2 * sizeof(uint64_t));

    (void)state;
    assert_non_null(totals);
    *totals = (struct pl_group_values){2, 140, 140};
    totals->values[0] = 0;
    totals->values[1] = 12;
    start(1);
    tick(1100, 10, 5);
    pl_timeline_remainder(timeline, 0, totals, totals->values, 1140);
    free(totals);
    assert_credited(10, 140, 12);
}

/* A random life of a CPU. Gives the time at which it ends. */
static uint64_t run_at_random(uint64_t *seed)
{
    static const int pids[] = {0, -1, 10, 20};
    uint64_t time = 1000;

    for (int step = 0; step < 200; step++) {
        uint64_t mishap = random_below(seed, 12);

        if (mishap == 0)
            pl_timeline_gap(timeline);
        if (mishap <= 1)
            kernel[0].switches += 1 + random_below(seed, 3);
        if (mishap == 2)
            pl_timeline_exit(timeline, 10, 10);
        time += 1 + random_below(seed, 250);
        if (!random_below(seed, 5))
            pl_timeline_settle(timeline, time - random_below(seed, 100));
        int pid = pids[random_below(seed, PL_COUNT(pids))];
        bool is_switch = !pid || random_below(seed, 3);
        sample(0, is_switch, time, pid, pid, random_below(seed, 50));
    }
    return time;
}

static void add_up_bin(void *context, struct pl_batch *batch)
{
    const struct pl_row *row = row_of(batch, PL_KEY_TOTAL);

    assert_int_equal(row->readings[CLOCK].count, batch->end_ns - batch->start_ns);
    pl_readings_add(context, row->readings, COLUMNS);
    pl_batch_free(batch);
}

static void whatever_happens_each_bin_is_full_and_the_totals_are_the_kernels(void **state)
{
    struct pl_identity *all = special(PL_KEY_TOTAL);
    uint64_t seed = 1;

    (void)state;
    for (int round = 0; round < 20; round++) {
        struct pl_reading sums[COLUMNS] = {0};
        struct pl_bins bins = {
            100, COLUMNS, 1000, .at_end[SWITCHES] = true, .emit = add_up_bin, .context = sums};

        if (round)
            pl_timeline_free(timeline);
        start(1);
        bins.limit_ns = run_at_random(&seed);
        for (size_t i = 0; i < seen_count; i++)
            pl_bins_credit(&bins, all, seen[i].slice.t0, seen[i].slice.t1, seen[i].readings, 0);
        pl_bins_close(&bins, bins.limit_ns);
        pl_bins_clear(&bins);
        assert_int_equal(sums[CLOCK].count, bins.limit_ns - 1000);
        assert_int_equal(sums[SWITCHES].count, kernel[0].switches);
        assert_int_equal(sums[FAULTS].count, kernel[0].count);
    }
}

/* Group 0 is never multiplexed, so a fold of its slices must not scale its counts up. */
static void a_withheld_sample_also_pays_for_settled_time(void **state)
{
    (void)state;
    start(1);
    tick(1100, 10, 0);
    pl_timeline_settle(timeline, 1400);
    kernel[0].switches += 2;
    tick(1450, 10, 9);
    assert_credited(10, 450, 9);
}

static void while_counts_ask_for_samples_they_lie_at_a_slices_start(void **state)
{
    (void)state;
    start(1);
    config.bin_ns = 100;
    pl_timeline_asking(timeline, 1200);
    tick(1250, 10, 40); /* it began before the asking did */
    assert_int_equal(seen_count, 1);
    leave(1730, 10, 7);
    assert_int_equal(seen_count, 3);
    assert_true(seen[1].slice.t0 == 1250 && seen[1].slice.t1 == 1250);
    assert_int_equal(seen[1].readings[FAULTS].count, 7);
    assert_int_equal(seen[2].readings[SWITCHES].count, 1);
    leave(1790, 20, 2); /* within one bin */
    assert_int_equal(seen_count, 4);
    pl_timeline_asking(timeline, PL_NEVER);
    leave(2000, 10, 5);
    assert_int_equal(seen_count, 5);
    assert_credited(10, 940, 52);
}

static void a_sample_that_was_overtaken_counts_nothing_twice(void **state)
{
    (void)state;
    start(1);
    tick(1100, 10, 9);
    tick(1101, 10, (uint64_t)-2);
    leave(1150, 10, 3);
    assert_credited(10, 150, 10);
}

static void nobody_waits_for_a_forgotten_task(void **state)
{
    (void)state;
    start(1);
    tick(1100, 10, 0);
    assert_int_equal(pl_timeline_busy_since(timeline), 1100);
    pl_timeline_forget(timeline);
    assert_int_equal(pl_timeline_busy_since(timeline), PL_NEVER);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(each_difference_goes_to_the_task_that_ran, tear_down),
        cmocka_unit_test_teardown(a_reaped_task_is_known_by_its_tick, tear_down),
        cmocka_unit_test_teardown(a_reaped_task_is_known_by_its_exit_record, tear_down),
        cmocka_unit_test_teardown(a_reaped_task_is_not_guessed_across_a_switch, tear_down),
        cmocka_unit_test_teardown(a_thread_without_a_tid_keeps_its_process, tear_down),
        cmocka_unit_test_teardown(the_difference_across_a_gap_belongs_to_no_task, tear_down),
        cmocka_unit_test_teardown(all_groups_share_the_time_of_a_switch, tear_down),
        cmocka_unit_test_teardown(time_off_the_pmu_within_one_task_is_scaled, tear_down),
        cmocka_unit_test_teardown(the_edges_of_turns_give_no_value_to_the_bins_between, tear_down),
        cmocka_unit_test_teardown(counts_of_settled_time_do_not_swell_a_multiplexed_bin, tear_down),
        cmocka_unit_test_teardown(the_first_difference_after_a_missed_switch_is_dropped, tear_down),
        cmocka_unit_test_teardown(counts_withheld_before_idle_are_not_idles, tear_down),
        cmocka_unit_test_teardown(a_task_after_a_withheld_sample_gets_a_tick_at_most, tear_down),
        cmocka_unit_test_teardown(a_withheld_sample_spoils_a_multiplexed_difference, tear_down),
        cmocka_unit_test_teardown(in_a_namespace_pid_0_is_idle_only_if_no_tick_saw_it, tear_down),
        cmocka_unit_test_teardown(silence_is_idle_with_a_true_zero, tear_down),
        cmocka_unit_test_teardown(a_busy_cpu_is_unknown_until_its_late_sample, tear_down),
        cmocka_unit_test_teardown(a_withheld_sample_also_pays_for_settled_time, tear_down),
        cmocka_unit_test_teardown(while_counts_ask_for_samples_they_lie_at_a_slices_start,
                                  tear_down),
        cmocka_unit_test_teardown(a_sample_that_was_overtaken_counts_nothing_twice, tear_down),
        cmocka_unit_test_teardown(nobody_waits_for_a_forgotten_task, tear_down),
        cmocka_unit_test_teardown(time_never_runs_backwards, tear_down),
        cmocka_unit_test_teardown(nothing_is_credited_after_the_limit, tear_down),
        cmocka_unit_test_teardown(the_remainder_goes_to_the_task_that_is_running, tear_down),
        cmocka_unit_test_teardown(whatever_happens_each_bin_is_full_and_the_totals_are_the_kernels,
                                  tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
