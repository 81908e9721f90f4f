/* SPDX-License-Identifier: GPL-2.0-only */
/* The choice of engine. The rest of a plan comes from the kernel, so the system tests cover it. */
#include "source/plan.h"
#include "unit.h"

static unsigned numbers[] = {10, 11, 12};
static char *words[] = {(char *)"x", NULL};
static struct pl_process_spec name = {.names = {words, 1}}, pid = {.pids = {numbers, 1}},
                              three_pids = {.pids = {numbers, 3}},
                              family = {.pids = {numbers, 1}, .children = true},
                              pid_or_name[] = {{.pids = {numbers, 1}}, {.names = {words, 1}}};

static void auto_depends_on_target_per_every_and_privilege(void **state)
{
    static const struct {
        struct pl_target_spec target;
        uint64_t every_ns;
        enum pl_per per;
        enum pl_method with_privilege, without;
    } cases[] = {
        /* Nothing is sampled per switch where no task is told from another. */
        {{0}, PL_MS, PL_PER_TOTAL, PL_BY_CPU, PL_BY_CPU},
        {{0}, PL_MS, PL_PER_CPU, PL_BY_CPU, PL_BY_CPU},
        {{.cpus = {numbers, 1}}, PL_MS, PL_PER_TOTAL, PL_BY_CPU, PL_BY_CPU},
        /* Without privilege these are refused later, and never counted some other way. */
        {{0}, PL_MS, PL_PER_PROCESS, PL_BY_SWITCH, PL_BY_SWITCH},
        {{.cgroups = {words, 1}}, PL_MS, PL_PER_TOTAL, PL_BY_SWITCH, PL_BY_SWITCH},
        {{&pid, 1, .cpus = {numbers, 1}}, PL_SECOND, PL_PER_TOTAL, PL_BY_SWITCH, PL_BY_SWITCH},
        {{&pid, .process_count = 1}, PL_SECOND, PL_PER_CPU, PL_BY_SWITCH, PL_BY_SWITCH},
        {{&pid, .process_count = 1}, PL_SECOND, PL_PER_CGROUP, PL_BY_SWITCH, PL_BY_SWITCH},
        /* Newcomers are exact only with the cpu engine. */
        {{&name, .process_count = 1}, PL_SECOND, PL_PER_PROCESS, PL_BY_SWITCH, PL_BY_TASK},
        {{pid_or_name, .process_count = 2}, PL_SECOND, PL_PER_PROCESS, PL_BY_SWITCH, PL_BY_TASK},
        {{&family, .process_count = 1}, PL_SECOND, PL_PER_PROCESS, PL_BY_SWITCH, PL_BY_TASK},
        {{&pid, .process_count = 1}, PL_SECOND, PL_PER_THREAD, PL_BY_SWITCH, PL_BY_TASK},
        {{.command = {words, 1}}, PL_SECOND, PL_PER_PROCESS, PL_BY_SWITCH, PL_BY_TASK},
        {{.command = {words, 1}}, 100 * PL_US, PL_PER_TOTAL, PL_BY_TASK, PL_BY_TASK},
        /* Known pids are read, up to 1,000 times a second in all. */
        {{&pid, .process_count = 1}, PL_MS, PL_PER_PROCESS, PL_BY_TASK, PL_BY_TASK},
        {{&pid, .process_count = 1}, PL_MS - 1, PL_PER_PROCESS, PL_BY_SWITCH, PL_BY_TASK},
        {{&three_pids, .process_count = 1}, 3 * PL_MS, PL_PER_TOTAL, PL_BY_TASK, PL_BY_TASK},
        {{&three_pids, .process_count = 1}, 2 * PL_MS, PL_PER_TOTAL, PL_BY_SWITCH, PL_BY_TASK},
    };

    (void)state;
    for (size_t i = 0; i < PL_COUNT(cases); i++) {
        struct pl_watch_spec spec = {
            .target = cases[i].target, .per = cases[i].per, .every_ns = cases[i].every_ns};

        for (int privileged = 0; privileged < 2; privileged++) {
            const char *reason = NULL;
            enum pl_method method = pl_plan_choose(&spec, privileged, &reason);

            if (method != (privileged ? cases[i].with_privilege : cases[i].without) || !reason)
                fail_msg("case %zu, privileged %d: method %d, as %s", i, privileged, method,
                         reason);
        }
    }
}

static void a_named_engine_is_obeyed(void **state)
{
    struct pl_watch_spec spec = {.target = {&name, .process_count = 1},
                                 .per = PL_PER_TOTAL,
                                 .engine = PL_ENGINE_TASK,
                                 .every_ns = PL_SECOND};
    const char *reason;

    (void)state;
    assert_int_equal(pl_plan_choose(&spec, true, &reason), PL_BY_TASK);
    spec.engine = PL_ENGINE_CPU;
    spec.target.processes = &pid;
    assert_int_equal(pl_plan_choose(&spec, true, &reason), PL_BY_SWITCH);
    assert_int_equal(pl_plan_choose(&spec, false, &reason), PL_BY_SWITCH);
}

static void the_key_that_needs_the_cpu_engine_is_named(void **state)
{
    struct pl_watch_spec spec = {.target = {&pid, .process_count = 1}, .per = PL_PER_THREAD};

    (void)state;
    assert_null(pl_plan_needs_cpus(&spec));
    spec.per = PL_PER_CPU;
    assert_string_equal(pl_plan_needs_cpus(&spec), "per = \"cpu\"");
    spec = (struct pl_watch_spec){.target.cpus = {numbers, 1}};
    assert_string_equal(pl_plan_needs_cpus(&spec), "cpus");
    spec = (struct pl_watch_spec){.target.cgroups = {words, 1}};
    assert_string_equal(pl_plan_needs_cpus(&spec), "cgroup");
}

static void a_group_opens_only_where_its_pmu_is(void **state)
{
    struct pl_plan_group anywhere = {0}, hybrid = {.cpus = {numbers, 3}};

    (void)state;
    assert_true(pl_plan_group_on(&anywhere, 9));
    assert_false(pl_plan_group_on(&hybrid, 9));
    assert_true(pl_plan_group_on(&hybrid, 11));
    assert_true(pl_plan_group_on(&hybrid, -1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(auto_depends_on_target_per_every_and_privilege),
        cmocka_unit_test(a_named_engine_is_obeyed),
        cmocka_unit_test(the_key_that_needs_the_cpu_engine_is_named),
        cmocka_unit_test(a_group_opens_only_where_its_pmu_is),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
