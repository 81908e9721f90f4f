/* SPDX-License-Identifier: GPL-2.0-only */
/* perf stat's forms that need a PMU, on scripted readings. */
#include <linux/perf_event.h>

#include "output/format.h"
#include "rows.h"
#include "rule/metric.h"

#define HARDWARE(name)                                                                             \
    {                                                                                              \
        .type = PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_##name, .on_core = true                \
    }
#define TASK_CLOCK                                                                                 \
    {                                                                                              \
        .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_TASK_CLOCK                             \
    }
#define CLOCK_COLUMN COLUMN("task-clock", .is_clock = true, .scale = 1, .parts = 1)
#define TURNS(its_count, its_running)                                                              \
    {                                                                                              \
        .count = (its_count), .enabled = PL_MS, .running = (its_running)                           \
    }
#define WHOLE(count) TURNS(count, PL_MS)

struct table {
    struct pl_stat_spec spec;
    enum pl_per per;
    struct pl_column *columns;
    size_t events, readings, rows;
    struct pl_counter *counters;
    const struct pl_reading *values; /* row after row */
    bool slept;
    unsigned flags;
};

/* One interval of a millisecond, as the summary's lines. The caller frees the text. */
static struct pl_buf write_table(const struct table *table)
{
    struct pl_schema schema = {.per = table->per,
                               .columns = table->columns,
                               .events = table->events,
                               .count = table->events,
                               .readings = table->readings};
    struct pl_output_spec spec = {.path = (char *)PL_STDOUT, .stat = table->spec};
    struct pl_watch_spec watch = {0};
    struct pl_output output = {.format = &pl_perf_stat_format,
                               .sink = pl_sink_new(&pl_file_outlet, NULL, PL_STDOUT, NULL),
                               .schema = &schema,
                               .spec = &spec,
                               .watch = &watch,
                               .counters = table->counters,
                               .look = pl_view_init};
    struct pl_batch *batch = batch_over(table->readings, 1, 1);
    struct pl_buf text = {0};
    struct pl_error error;

    spec.stat.no_intervals = true;
    batch->flags = table->flags;
    for (size_t i = 0; i < table->rows; i++) {
        int cpu = table->per == PL_PER_CPU ? (int)i : -1;
        struct pl_identity *who = keep(pl_identity_new(PL_KEY_FIRST + i, -1, -1, cpu, ""));

        pl_readings_add(add_row(batch, who, table->slept ? 0 : PL_RAN)->readings,
                        table->values + i * table->readings, table->readings);
    }
    assert_int_equal(output.format->begin(&output, &error), 0);
    output.format->batch(&output, batch);
    output.format->end(&output);
    pl_buf_str(&text, pl_buf_text(pl_sink_text(output.sink)));
    output.format->clear(&output);
    pl_sink_free(output.sink);
    pl_batch_free(batch);
    return text;
}

static void expect(struct table *table, enum pl_stat_form form, const char *lines)
{
    table->spec.form = form;
    struct pl_buf text = write_table(table);

    if (form == PL_STAT_CSV)
        assert_string_equal(pl_buf_text(&text), lines);
    else
        assert_has(pl_buf_text(&text), lines);
    pl_buf_free(&text);
}

static void ratios_come_from_scaled_counts(void **state)
{
    struct pl_column columns[] = {
        CLOCK_COLUMN,           EVENT_AT("cycles", 1),   EVENT_AT("instructions", 2),
        EVENT_AT("stalled", 3), EVENT_AT("branches", 4), EVENT_AT("branch-misses", 5)};
    struct pl_counter counters[] = {TASK_CLOCK,
                                    HARDWARE(CPU_CYCLES),
                                    HARDWARE(INSTRUCTIONS),
                                    HARDWARE(STALLED_CYCLES_FRONTEND),
                                    HARDWARE(BRANCH_INSTRUCTIONS),
                                    HARDWARE(BRANCH_MISSES)};
    const struct pl_reading values[] = {WHOLE(500000), TURNS(625000, 625000), WHOLE(2000000),
                                        WHOLE(500000), WHOLE(4000),           TURNS(0, 0)};
    struct table table = {.per = PL_PER_TOTAL, columns, 6, 6, 1, counters, values};

    (void)state;
    expect(&table, PL_STAT_CSV,
           "0.50,msec,task-clock,1000000,100.00,0.500,CPUs utilized\n"
           "1000000,,cycles,625000,62.00,2.000,GHz\n"
           "2000000,,instructions,1000000,100.00,2.00,insn per cycle\n"
           ",,,,,0.25,stalled cycles per insn\n"
           "500000,,stalled,1000000,100.00,50.00,frontend cycles idle\n"
           "4000,,branches,1000000,100.00,8.000,M/sec\n"
           "<not counted>,,branch-misses,0,0.00,,\n");
    expect(&table, PL_STAT_TEXT,
           "           1000000      cycles                           #    2.000 GHz          "
           "            (62.50%)\n"
           "           2000000      instructions                     #    2.00  insn per cycle"
           "         \n"
           "                                                  #    0.25  stalled cycles per insn\n"
           "            500000      stalled                          #   50.00% frontend cycles "
           "idle   \n");
    expect(&table, PL_STAT_TEXT,
           "     <not counted>      branch-misses                                                 "
           "(0.00%)\n");
    expect(&table, PL_STAT_JSON,
           "\"insn per cycle\"}\n"
           "{\"metric-value\" : 0.250000, \"metric-unit\" : \"stalled cycles per insn\"}\n");
}

static void a_ratio_needs_a_partner_that_counted_the_same_modes(void **state)
{
    struct pl_column columns[] = {EVENT_AT("cycles:u", 0), EVENT_AT("instructions", 1),
                                  EVENT_AT("loads", 2),    EVENT_AT("misses", 3),
                                  EVENT_AT("refs", 4),     EVENT_AT("cache-misses", 5)};
    struct pl_counter counters[] = {{.type = PERF_TYPE_HARDWARE, .left_out = 2},
                                    HARDWARE(INSTRUCTIONS),
                                    {.type = PERF_TYPE_HW_CACHE, .config = PERF_COUNT_HW_CACHE_LL},
                                    {.type = PERF_TYPE_HW_CACHE, .config = 0x10002},
                                    HARDWARE(CACHE_REFERENCES),
                                    HARDWARE(CACHE_MISSES)};
    const struct pl_reading values[] = {WHOLE(1), WHOLE(2), WHOLE(8), WHOLE(1), WHOLE(3), WHOLE(1)};
    struct table table = {.per = PL_PER_TOTAL, columns, 6, 6, 1, counters, values};

    (void)state;
    expect(&table, PL_STAT_CSV,
           "1,,cycles:u,1000000,100.00,,\n2,,instructions,1000000,100.00,,\n"
           "8,,loads,1000000,100.00,,\n1,,misses,1000000,100.00,12.50,of all LL-cache accesses\n"
           "3,,refs,1000000,100.00,,\n1,,cache-misses,1000000,100.00,33.333,of all cache refs\n");
    expect(&table, PL_STAT_TEXT, " #   33.333 % of all cache refs    \n");
}

static void top_down_shares_add_up(void **state)
{
    struct pl_column columns[] = {EVENT_AT("topdown-retiring", 0), EVENT_AT("topdown-bad-spec", 1),
                                  EVENT_AT("topdown-fe-bound", 2), EVENT_AT("topdown-be-bound", 3)};
    struct pl_counter raw = {.type = PERF_TYPE_RAW, .on_core = true};
    struct pl_counter counters[] = {raw, raw, raw, raw};
    const struct pl_reading values[] = {WHOLE(4), WHOLE(1), WHOLE(2), WHOLE(3)};
    struct table table = {.per = PL_PER_TOTAL, columns, 4, 4, 1, counters, values};

    (void)state;
    expect(&table, PL_STAT_CSV,
           "4,,topdown-retiring,1000000,100.00,40.0,Retiring\n"
           "1,,topdown-bad-spec,1000000,100.00,10.0,Bad Speculation\n"
           "2,,topdown-fe-bound,1000000,100.00,20.0,Frontend Bound\n"
           "3,,topdown-be-bound,1000000,100.00,30.0,Backend Bound\n");
}

static void kinds_of_core_add_up_or_come_apart(void **state)
{
    struct pl_column columns[] = {COLUMN("cycles", .scale = 1, .parts = 2)};
    struct pl_counter counters[] = {{.part = "cpu_core/cycles/", .on_core = true},
                                    {.part = "cpu_atom/cycles/", .on_core = true}};
    const struct pl_reading values[] = {TURNS(100, 500000), WHOLE(30)};
    struct table table = {.per = PL_PER_TOTAL, columns, 1, 2, 1, counters, values};

    (void)state;
    expect(&table, PL_STAT_CSV, "230,,cycles,1500000,75.00,,\n");
    table.spec.no_merge = true;
    expect(&table, PL_STAT_CSV,
           "200,,cpu_core/cycles/,500000,50.00,,\n30,,cpu_atom/cycles/,1000000,100.00,,\n");
}

static void a_sockets_energy_is_not_scaled_for_the_cpus_that_do_not_read_it(void **state)
{
    struct pl_column columns[] = {COLUMN("power/energy-pkg/", .scale = 0.25, .parts = 1)};
    unsigned reader = 0;
    struct pl_counter counters[] = {{.type = 20, .unit = "Joules", .cpus = {&reader, 1}}};
    const struct pl_reading values[] = {WHOLE(5), TURNS(0, 0)};
    struct table table = {.per = PL_PER_CPU, columns, 1, 1, 2, counters, values};

    (void)state;
    expect(&table, PL_STAT_CSV, "CPU0,1.25,Joules,power/energy-pkg/,1000000,100.00,,\n");
    expect(&table, PL_STAT_EMON, "\t1.25\tN/A\n==========\n");
    table.spec.level = PL_STAT_ALL;
    expect(&table, PL_STAT_CSV, "1.25,Joules,power/energy-pkg/,1000000,100.00,,\n");
    expect(&table, PL_STAT_TEXT, "              1.25 Joules power/energy-pkg/  ");
}

static void what_was_lost_does_not_look_like_sleep(void **state)
{
    struct pl_column columns[] = {EVENT("cycles")};
    struct pl_counter counters[] = {HARDWARE(CPU_CYCLES)};
    const struct pl_reading values[] = {{0}};
    struct table table = {.per = PL_PER_TOTAL, columns, 1, 1, 1, counters, values, .slept = true};

    (void)state;
    expect(&table, PL_STAT_CSV, "<not counted>,,cycles,0,100.00,,\n");
    table.flags = PL_LOST;
    expect(&table, PL_STAT_CSV, "<not counted>,,cycles,0,0.00,,\n");
    table.flags = PL_PARTIAL;
    expect(&table, PL_STAT_CSV, "<not counted>,,cycles,0,0.00,,\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ratios_come_from_scaled_counts),
        cmocka_unit_test(a_ratio_needs_a_partner_that_counted_the_same_modes),
        cmocka_unit_test(what_was_lost_does_not_look_like_sleep),
        cmocka_unit_test(top_down_shares_add_up),
        cmocka_unit_test(kinds_of_core_add_up_or_come_apart),
        cmocka_unit_test(a_sockets_energy_is_not_scaled_for_the_cpus_that_do_not_read_it),
    };

    setenv("LC_ALL", "C", 1);
    return cmocka_run_group_tests(tests, NULL, drop_identities);
}
