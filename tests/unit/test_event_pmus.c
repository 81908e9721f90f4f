/* SPDX-License-Identifier: GPL-2.0-only */
/* The events that sysfs and tracefs describe. */
#include <fcntl.h>
#include <sys/fsuid.h>

#include "machines.h"

static void terms_fill_their_fields(void **state)
{
    (void)state;
    assert_encodes("cpu/event=0xabc, umask = 010 ,edge/", 4, 0xa00040abc);
    assert_encodes("cpu/umask=1,config=0x3c/", 4, 0x13c);
    assert_encodes("cpu/r1a8/", 4, 0x1a8);
    assert_encodes("cpu/read/", 4, 0x11); /* the alias, not r + 0xead */
    assert_encodes("cpu/by-unit,umask=2/", 4, 0x212);
    assert_encodes("by-unit/umask=2/", 4, 0x212);
    assert_encodes("cpu/MEM-Loads,wide=0xffffffffffffffff/", 4, 0x1cd);
    assert_int_equal(list.items[0].attr.config1, 3);
    assert_int_equal(list.items[0].attr.config2, UINT64_MAX);
    assert_int_equal(list.items[0].class, PL_EVENT_HARDWARE);
#ifdef PERF_ATTR_SIZE_VER8
    assert_int_equal(parse("cpu/config3=5/")->attr.config3, 5);
#else
    assert_refused("cpu/config3=5/", "no config3");
#endif
}

static void aliases_bring_scale_unit_and_cpus(void **state)
{
    (void)state;
    const struct pl_event *event = parse("energy-pkg");
    assert_true(event->scale == 0x1p-32);
    assert_string_equal(event->unit, "Joules");
    assert_string_equal(event->cpus, "0,28");
    assert_int_equal(event->class, PL_EVENT_UNCORE);
    assert_true(parse("power/event=2/")->scale == 1);
}

static void assert_parts(const char *text, const char *name, const char *first, const char *second)
{
    pl_event_list_clear(&list);
    assert_int_equal(pl_event_parse(&list, text, NULL, &error), 0);
    assert_int_equal(list.count, 2);
    assert_int_equal(pl_event_parts(&list, 0), 2);
    assert_string_equal(list.items[0].name, name);
    assert_string_equal(list.items[1].name, name);
    assert_string_equal(list.items[0].part, first);
    assert_string_equal(list.items[1].part, second);
}

static void a_generic_name_has_a_part_for_each_kind_of_core(void **state)
{
    (void)state;
    use("hybrid");
    assert_parts("cycles", "cycles", "cpu_atom/cycles/", "cpu_core/cycles/");
    assert_int_equal(list.items[0].attr.config, 10ULL << 32);
    assert_int_equal(list.items[1].attr.config, 4ULL << 32);
    assert_string_equal(list.items[0].cpus, "8-15");
    assert_parts("r3c/name=c/k", "c", "cpu_atom/r3c/k", "cpu_core/r3c/k");
    assert_int_equal(list.items[0].attr.type, 10);
    assert_int_equal(list.items[0].attr.config, 0x3c);
    assert_parts("{cycles:u}:uD", "cycles:uD", "cpu_atom/cycles/uD", "cpu_core/cycles/uD");
    assert_true(list.items[0].attr.pinned && list.items[1].attr.pinned);
    assert_parts("{cycles:D}", "cycles:D", "cpu_atom/cycles/D", "cpu_core/cycles/D");
    assert_columns("faults", "faults");
}

static void a_family_of_pmus_is_one_event_in_parts(void **state)
{
    (void)state;
    assert_parts("uncore_imc/cas/", "uncore_imc/cas/", "uncore_imc_2/cas/", "uncore_imc_10/cas/");
    assert_parts("imc/cas/H", "imc/cas/H", "uncore_imc_2/cas/H", "uncore_imc_10/cas/H");
    assert_parts("cas", "cas", "uncore_imc_2/cas/", "uncore_imc_10/cas/");
    assert_encodes("uncore_imc_10/cas/", 40, 0x304);
    assert_has(parse("uncore_imc_1/cas/")->unavailable, "no PMU \"uncore_imc_1\"");
}

static void generic_names_inside_a_core_pmu(void **state)
{
    (void)state;
    assert_encodes("cpu/instructions/", 4, 0xc0);
    assert_encodes("cpu/cycles/", PERF_TYPE_HARDWARE, 0);
    use("hybrid");
    assert_encodes("cpu_atom/instructions/", PERF_TYPE_HARDWARE, 10ULL << 32 | 1);
    assert_encodes("cpu_core/LLC-loads/", PERF_TYPE_HW_CACHE, 4ULL << 32 | 2);
    assert_string_equal(list.items[0].cpus, "0-7");
    assert_int_equal(list.items[0].class, PL_EVENT_HARDWARE);
}

static void a_missing_pmu_is_unavailable(void **state)
{
    (void)state;
    assert_true(pl_event_has_core_pmu());
    use("hybrid");
    assert_true(pl_event_has_core_pmu());
    assert_has(parse("cpu/event=1/")->unavailable, "but has \"cpu_atom\"");
    use("bare");
    assert_false(pl_event_has_core_pmu());
    assert_string_equal(parse("cpu/event=1,name=x/u")->unavailable, pl_event_no_pmu_reason());
    assert_string_equal(list.items[0].name, "x");
    assert_int_equal(list.items[0].attr.type, PL_EVENT_NO_TYPE);
    assert_has(parse("power/energy-pkg/")->unavailable, "rapl");
    assert_int_equal(list.items[0].class, PL_EVENT_UNCORE);
    assert_non_null(parse("armv8_pmuv3_0/inst_retired/")->unavailable);
    assert_refused("cpu/event=1,period=9/", "sampling");
    assert_refused("powre/energy-pkg/", "did you mean \"power\"?");
}

static void tracepoints_and_globs(void **state)
{
    (void)state;
    assert_encodes("sched:sched_switch:k", PERF_TYPE_TRACEPOINT, 316);
    assert_encodes("kprobes:up", PERF_TYPE_TRACEPOINT, 900);
    assert_columns("syscalls:sys_enter_get*:u",
                   "syscalls:sys_enter_getpid:u syscalls:sys_enter_getuid:u");
    assert_columns("{sched:*,*:sys_exit_*}", "sched:sched_switch#1 syscalls:sys_exit_getpid#1");
    assert_columns("sched:sched_switch/name=s/k", "s");
    use("hybrid");
    assert_encodes("sched:sched_switch", PERF_TYPE_TRACEPOINT, 77);
}

static void unmounted_tracefs_is_unavailable(void **state)
{
    (void)state;
    use("bare");
    assert_has(parse("sched:sched_switch:u")->unavailable, "tracefs is not mounted");
    assert_string_equal(list.items[0].name, "sched:sched_switch:u");
    assert_columns("sched:*:u", "sched:*:u");
    assert_refused("cycels:u", "did you mean \"cycles\"?");
    assert_refused("cycels:uppp", "did you mean \"cycles\"?");
    assert_refused("cycles:user", "unknown modifier");
    assert_refused("..:sched_switch", "bad tracepoint");
}

/* Root reads anything, so it parses as nobody. */
static const char *reason_while_closed(const char *file, const char *text)
{
    pl_event_list_clear(&list);
    assert_int_equal(chmod(path_of(file), 0), 0);
    int user = setfsuid(65534);
    bool closed = faccessat(AT_FDCWD, path_of(file), R_OK, AT_EACCESS) < 0;
    int status = pl_event_parse(&list, text, NULL, &error);
    setfsuid((uid_t)user);
    assert_int_equal(chmod(path_of(file), 0755), 0);
    if (!closed) {
        print_message("file modes do not bind this user\n");
        skip();
    }
    assert_int_equal(status, 0);
    assert_int_equal(list.count, 1);
    return list.items[0].unavailable;
}

static void missing_permission_is_unavailable(void **state)
{
    (void)state;
    assert_has(reason_while_closed("server/kernel/tracing", "sched:sched_switch"), "no permission");
    assert_has(reason_while_closed(TRACING "syscalls/sys_enter_getuid/id", "syscalls:*"),
               "no permission");
    assert_has(reason_while_closed(SERVER "power/type", "power/energy-pkg/"), "run as root");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(terms_fill_their_fields),
        TEST(aliases_bring_scale_unit_and_cpus),
        TEST(a_generic_name_has_a_part_for_each_kind_of_core),
        TEST(a_family_of_pmus_is_one_event_in_parts),
        TEST(generic_names_inside_a_core_pmu),
        TEST(a_missing_pmu_is_unavailable),
        TEST(tracepoints_and_globs),
        TEST(unmounted_tracefs_is_unavailable),
        TEST(missing_permission_is_unavailable),
    };

    return cmocka_run_group_tests(tests, make_machines, remove_machines);
}
