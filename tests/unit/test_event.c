/* SPDX-License-Identifier: GPL-2.0-only */
/* The event parser on made-up machines. test_events.py compares its encodings with perf's. */
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <linux/hw_breakpoint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <unistd.h>

#include "event/event.h"
#include "unit.h"

#define SERVER "server/bus/event_source/devices/"
#define HYBRID "hybrid/bus/event_source/devices/"
#define TRACING "server/kernel/tracing/events/"

static const char *const files[][2] = {
    {SERVER "cpu/type", "4"},
    {SERVER "cpu/format/event", "config:0-7,32-35"},
    {SERVER "cpu/format/umask", "config:8-15"},
    {SERVER "cpu/format/edge", "config:18"},
    {SERVER "cpu/format/ldlat", "config1:0-15"},
    {SERVER "cpu/format/wide", "config2:0-63"},
    {SERVER "cpu/format/broken", "config:9-70"},
    {SERVER "cpu/events/instructions", "event=0xc0"},
    {SERVER "cpu/events/mem-loads", "event=0xcd,umask=0x1,ldlat=3"},
    {SERVER "cpu/events/read", "event=0x11,period=1000"},
    {SERVER "cpu/events/by-unit", "event=0x12,umask=?"},
    {SERVER "cpu/events/bad-scale", "event=1"},
    {SERVER "cpu/events/bad-scale.scale", "0,5"},
    {SERVER "power/type", "20"},
    {SERVER "power/cpumask", "0,28"},
    {SERVER "power/format/event", "config:0-7"},
    {SERVER "power/events/energy-pkg", "event=0x02"},
    {SERVER "power/events/energy-pkg.scale", "2.3283064365386962890625e-10"},
    {SERVER "power/events/energy-pkg.unit", "Joules"},
    {SERVER "software/type", "1"},
    {SERVER "uncore_imc_2/type", "32"},
    {SERVER "uncore_imc_2/cpumask", "0"},
    {SERVER "uncore_imc_2/events/cas", "config=0x304"},
    {SERVER "uncore_imc_10/type", "40"},
    {SERVER "uncore_imc_10/cpumask", "0"},
    {SERVER "uncore_imc_10/events/cas", "config=0x304"},
    {SERVER "uncore_imc_free_running_0/type", "50"},
    {TRACING "enable", "0"},
    {TRACING "sched/enable", "0"},
    {TRACING "sched/sched_switch/id", "316"},
    {TRACING "syscalls/sys_enter_getuid/id", "12"},
    {TRACING "syscalls/sys_enter_getpid/id", "11"},
    {TRACING "syscalls/sys_exit_getpid/id", "10"},
    {TRACING "ftrace/bprint/format", ""},
    {TRACING "kprobes/up/id", "900"},
    {HYBRID "cpu_core/type", "4"},
    {HYBRID "cpu_core/cpus", "0-7"},
    {HYBRID "cpu_atom/type", "10"},
    {HYBRID "cpu_atom/cpus", "8-15"},
    {"hybrid/kernel/debug/tracing/events/sched/sched_switch/id", "77"},
    {"bare/bus/event_source/devices/software/type", "1"},
    {"bare/kernel/tracing/.unmounted", ""},
};

static char root[] = "/tmp/pmulua-event-XXXXXX";
static struct pl_event_list list;
static struct pl_event_names names;
static struct pl_error error;

static const char *path_of(const char *file)
{
    static char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s/%s", root, file);
    return path;
}

static int make_machines(void **state)
{
    (void)state;
    umask(022);
    if (!mkdtemp(root) || chmod(root, 0755) < 0)
        return -1;
    for (size_t i = 0; i < PL_COUNT(files); i++) {
        char path[PATH_MAX];

        snprintf(path, sizeof(path), "%s", path_of(files[i][0]));
        for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
            *slash = '\0';
            mkdir(path, 0755);
        }
        FILE *file = fopen(path, "we");
        if (!file)
            return -1;
        fprintf(file, "%s\n", files[i][1]);
        fclose(file);
    }
    return 0;
}

static int remove_one(const char *path, const struct stat *info, int kind, struct FTW *walk)
{
    (void)info, (void)kind, (void)walk;
    return remove(path);
}

static int remove_machines(void **state)
{
    (void)state;
    return nftw(root, remove_one, 16, FTW_DEPTH | FTW_PHYS);
}

static void use(const char *machine)
{
    setenv("SYSFS_PATH", path_of(machine), 1);
}

static int set_up(void **state)
{
    (void)state;
    use("server");
    setenv("PERF_CPUID", "GenuineIntel-6-8F-8", 1);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    pl_event_list_clear(&list);
    pl_event_names_clear(&names);
    return 0;
}

static const struct pl_event *parse(const char *text)
{
    pl_event_list_clear(&list);
    if (pl_event_parse(&list, text, &names, &error) != 0)
        fail_msg("%s: %s", text, error.text);
    return list.items;
}

static void assert_refused(const char *text, const char *part)
{
    pl_event_list_clear(&list);
    if (pl_event_parse(&list, text, &names, &error) == 0)
        fail_msg("%s was accepted", text);
    assert_has(error.text, part);
    assert_null(list.items);
}

/* `expected` is the names, each with #GROUP if it has one, joined by spaces. */
static void assert_columns(const char *text, const char *expected)
{
    char columns[1024] = "";

    parse(text);
    for (size_t i = 0; i < list.count; i++) {
        size_t used = strlen(columns);

        snprintf(columns + used, sizeof(columns) - used, "%s%s%s%.0u", i ? " " : "",
                 list.items[i].name, list.items[i].group ? "#" : "", list.items[i].group);
    }
    assert_string_equal(columns, expected);
}

static void assert_encodes(const char *text, uint32_t type, uint64_t config)
{
    const struct pl_event *event = parse(text);

    if (list.count != 1 || event->attr.type != type || event->attr.config != config)
        fail_msg("%s: type %u, config %#llx", text, event->attr.type,
                 (unsigned long long)event->attr.config);
}

static void define(const char *name, const char *text)
{
    if (pl_event_define(&names, name, text, &error) != 0)
        fail_msg("%s", error.text);
}

static void assert_not_defined(const char *name, const char *text, const char *part)
{
    size_t count = names.count;

    assert_true(pl_event_define(&names, name, text, &error) < 0);
    assert_has(error.text, part);
    assert_int_equal(names.count, count);
}

static bool same(const char *pair)
{
    parse(pair);
    return pl_event_same(&list.items[0], &list.items[1]);
}

static void generic_names_encode_without_a_pmu(void **state)
{
    (void)state;
    use("bare");
    assert_encodes("cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES);
    assert_encodes("branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES);
    assert_encodes("branch-load-misses", PERF_TYPE_HW_CACHE, 0x10005);
    assert_encodes("LLC-store-misses", PERF_TYPE_HW_CACHE, 0x10102);
    assert_encodes("rffffffffffffffff", PERF_TYPE_RAW, UINT64_MAX);
    assert_encodes("r0x1a8", PERF_TYPE_RAW, 0x1a8);
    assert_null(list.items[0].unavailable);
    assert_int_equal(list.items[0].class, PL_EVENT_HARDWARE);
    assert_int_equal(list.items[0].attr.size, sizeof(struct perf_event_attr));
}

static void clocks_are_known_however_spelled(void **state)
{
    (void)state;
    parse("task-clock,cpu-clock:u,software/config=1/,faults/config=0/");
    for (size_t i = 0; i < list.count; i++) {
        assert_int_equal(list.items[i].class, PL_EVENT_CLOCK);
        assert_string_equal(list.items[i].unit, "ns");
        assert_true(list.items[i].scale == 1);
    }
    assert_null(parse("faults")->unit);
}

static void kernel_only_events_are_marked(void **state)
{
    (void)state;
    parse("cs,migrations,cgroup-switches,software/config=3/,sched:sched_switch");
    for (size_t i = 0; i < list.count; i++)
        assert_true(list.items[i].kernel_only && list.items[i].class == PL_EVENT_SOFTWARE);
    parse("faults,task-clock,cycles,syscalls:sys_enter_getpid,mem:0x1000");
    for (size_t i = 0; i < list.count; i++)
        assert_false(list.items[i].kernel_only);
}

static void columns_and_groups(void **state)
{
    (void)state;
    assert_columns(" cs ,\n\tcpu/event=1,umask=2/u , faults:k ",
                   "cs cpu/event=1,umask=2/u faults:k");
    assert_columns("{cs,faults}:u,{ cs , faults } : k,cycles",
                   "cs:u#1 faults:u#1 cs:k#2 faults:k#2 cycles");
    assert_columns("{cs:k,faults:u,cpu/edge/,cpu/edge/k,mem:8/8:w}:u",
                   "cs:ku#1 faults:u#1 cpu/edge/u#1 cpu/edge/ku#1 mem:8/8:w:u#1");
    assert_columns("{cpu/edge,name=e/k,faults/name='a,b/c}'/}:u", "e#1 a,b/c}#1");
    assert_columns("label{cs,faults}", "cs#1 faults#1");
    assert_int_equal(pl_event_parse(&list, "{cycles}", NULL, &error), 0);
    assert_int_equal(list.items[2].group, 2);
}

static void modifiers_set_their_flags(void **state)
{
    (void)state;
    parse("cycles,cycles:u,cycles:H,{cycles,cs}:De");
    assert_false(list.items[0].levels_given || list.items[0].guest_given);
    assert_true(list.items[1].levels_given && !list.items[1].guest_given);
    assert_true(!list.items[2].levels_given && list.items[2].guest_given);
    assert_true(list.items[3].attr.pinned && list.items[3].attr.exclusive);
    assert_false(list.items[4].attr.pinned || list.items[4].attr.exclusive);
}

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
    assert_int_equal(pl_event_check_tracefs(&error), 0);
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
    assert_int_equal(pl_event_check_tracefs(&error), -ENOENT);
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

static void breakpoints(void **state)
{
    (void)state;
    parse("mem:0x1000,mem:4096/8:w:u,mem:0x1000:u,mem:0x1000/2:r/name=b/k");
    assert_int_equal(list.items[0].attr.bp_type, HW_BREAKPOINT_RW);
    assert_int_equal(list.items[0].attr.bp_len, 4);
    assert_int_equal(list.items[1].attr.bp_addr, 0x1000);
    assert_int_equal(list.items[1].attr.bp_type, HW_BREAKPOINT_W);
    assert_int_equal(list.items[1].attr.bp_len, 8);
    assert_true(list.items[1].attr.exclude_kernel && list.items[2].attr.exclude_kernel);
    assert_string_equal(list.items[3].name, "b");
    assert_true(list.items[3].attr.exclude_user && list.items[3].attr.bp_len == 2);
}

static void mistakes_get_their_own_messages(void **state)
{
    static const char *const cases[][2] = {
        {"cache-mises", "unknown event \"cache-mises\"; did you mean \"cache-misses\"?"},
        {"l1-dcache-load-misses", "did you mean \"L1-dcache-load-misses\"?"},
        {"energy_pkg", "did you mean \"energy-pkg\"?"},
        {"zzzzzz", "unknown event \"zzzzzz\"; use a name"},
        {"NO_SUCH.THING_AT_ALL", "JSON file"},
        {"cycles instructions", "with commas"},
        {"energy-pkg.scale", "unknown event"},
        {"r10000000000000000", "unknown event"},
        {"LLC-loads-", "unknown event"},
        {"iTLB-stores", "iTLB has no stores"},
        {"duration_time", "duration_ns"},
        {"user_time:u", "not a counter"},
        {"", "name is missing"},
        {"cs,", "name is missing"},
        {"{}", "name is missing"},
        {"{cs", "closing }"},
        {"cs}", "closes no group"},
        {"{cs,{faults}}", "cannot hold another"},
        {"{cs}u", "expected a comma"},
        {"cycles{cs}", "comma is missing"},
        {"cs\033", "0x1b"},
        {"cs:", "no modifier"},
        {"cs:z", "unknown modifier"},
        {"cs:uu", "twice"},
        {"cs:u:k", "one colon"},
        {"cs:b", "BPF"},
        {"cs:u/name=x/", "follow the terms"},
        {"{cycles:pp}:pp", "ppp"},
        {"{cs,faults:D}", "whole group"},
        {"cpu/event=1", "closing /"},
        {"cpu/name='x/", "or quote"},
        {"cpu/event=1,,edge/", "no name"},
        {"cpu/name=/", "one name"},
        {"cpu/event=0x1000/", "the maximum is 4095"},
        {"cpu/event=-1/", "needs a number"},
        {"cpu/wide=18446744073709551616/", "at most 64 bits"},
        {"cpu/umsak=1/", "did you mean \"umask\"?"},
        {"cpu/zzzzzz=1/", "ldlat, umask"},
        {"cpu/mem-lodas/", "did you mean \"mem-loads\"?"},
        {"cpu/cycels/", "did you mean \"cycles\"?"},
        {"cpu/faults/", "pmulua list"},
        {"cpu/mem-loads=2/", "takes no value"},
        {"cpu/mem-loads,read/", "two events"},
        {"cpu/by-unit/", "write cpu/by-unit,umask=N/"},
        {"cpu/cycles,edge/", "no fields"},
        {"cpu/broken=1/", "not understood"},
        {"cpu/bad-scale/", "not understood"},
        {"cpu/call-graph=fp/", "sampling"},
        {"cycles/period=1000/", "sampling"},
        {"cycles/percore/", "perf tool"},
        {"cycles/umask=1/", "takes only"},
        {"power/cycles/", "has no event or term"},
        {"syscalls:sys_enter_*/name=x/", "2 events"},
        {"cpuu/event=1/", "unknown PMU \"cpuu\" in \"cpuu/event=1/\"; did you mean \"cpu\"?"},
        {"../type/", "unknown PMU"},
        {"cpu/'../type'=1/", "has no term"},
        {"sched:sched_swich", "did you mean \"sched:sched_switch\"?"},
        {"sched:switch", "did you mean \"sched:sched_switch\"?"},
        {"sched:sys_enter_getpid", "did you mean \"syscalls:sys_enter_getpid\"?"},
        {"sched:enable", "unknown tracepoint"},
        {"ftrace:bprint", "unknown tracepoint"},
        {"sched:zz*", "no tracepoint matches"},
        {"sched:sched_switch:z", "unknown modifier"},
        {"mem:", "address"},
        {"mem:main", "address"},
        {"mem:8/0", "length"},
        {"mem:8:ww", "access"},
        {"mem:8:w:", "no modifier"},
    };

    (void)state;
    for (size_t i = 0; i < PL_COUNT(cases); i++)
        assert_refused(cases[i][0], cases[i][1]);
}

static void defined_names(void **state)
{
    (void)state;
    define("loads", "cpu/event=0xd0,name=inner/");
    define("pair", "{cycles,loads}");
    define("all", "pair,cs:k");
    assert_columns("loads,loads:u,{loads,cs}:k", "loads loads:u loads:k#1 cs:k#1");
    assert_columns("pair,pair:u", "cycles#1 loads#1 cycles:u#2 loads:u#2");
    assert_columns("{faults,all}:u,{cs}", "faults:u#1 cycles:u#1 loads:u#1 cs:ku#1 cs#2");
    assert_true(same("loads:k,cpu/event=0xd0/k"));
    parse("all:D");
    assert_true(list.items[0].attr.pinned && list.items[2].attr.pinned);
    assert_false(list.items[1].attr.pinned);
    assert_refused("laods:u", "did you mean \"loads\"?");

    assert_not_defined("loads", "cs", "already defined");
    assert_not_defined("cycles", "cs", "built-in");
    assert_not_defined("red", "cs", "raw event");
    assert_not_defined("a:b", "cs", "starts with a letter");
    assert_not_defined("", "cs", "starts with a letter");
    assert_not_defined("self", "self", "cannot define \"self\": unknown event");
}

static void a_definition_keeps_its_meaning(void **state)
{
    (void)state;
    define("energy", "energy-pkg");
    define("energy-pkg", "faults");
    define("sched", "cs");
    assert_encodes("energy", 20, 2);
    assert_encodes("energy-pkg", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS);
    assert_encodes("sched:sched_switch", PERF_TYPE_TRACEPOINT, 316);
}

static void sameness_ignores_names(void **state)
{
    (void)state;
    assert_true(same("faults,page-faults"));
    assert_true(same("task-clock,software/config=1,name=t/"));
    assert_false(same("faults,faults:u"));
    assert_false(same("mem:8:w,mem:8:r"));
    assert_true(same("msr/tsc/,msr/tsc/"));
    assert_false(same("msr/tsc/,msr/aperf/"));
    assert_false(same("msr/tsc/,cycles"));
}

static void limits(void **state)
{
    char text[PL_EVENT_MAX_TEXT + 2] = "cs", name[16] = "cs", previous[16];

    (void)state;
    memset(text + 2, ' ', PL_EVENT_MAX_TEXT - 2);
    parse(text);
    text[PL_EVENT_MAX_TEXT] = ' ';
    assert_refused(text, "4096 bytes");

    for (int i = 0; i < PL_EVENT_MAX_LIST; i++)
        assert_int_equal(pl_event_parse(&list, "cs", NULL, &error), 0);
    assert_int_equal(pl_event_parse(&list, "cs", NULL, &error), -E2BIG);

    char *end = stpcpy(text, "cpu/edge");
    for (int i = 0; i < 64; i++)
        end = stpcpy(end, ",edge");
    stpcpy(end, "/");
    assert_refused(text, "64 terms");

    for (int i = 0; i < 16; i++) {
        memcpy(previous, name, sizeof(name));
        snprintf(name, sizeof(name), "n%d", i);
        define(name, previous);
    }
    assert_not_defined("deeper", name, "16 deep");
}

static void failure_leaves_the_list_as_it_was(void **state)
{
    (void)state;
    parse("{cs,faults}");
    assert_true(pl_event_parse(&list, "{cycles,energy-pkg},nonsense", NULL, &error) < 0);
    assert_int_equal(list.count, 2);
    assert_int_equal(list.groups, 1);
}

/* Mostly for the sanitizers: any text gives events or a message. */
static void scrambled_text(void **state)
{
    static const char *const pieces[] = {
        "cs", "cpu", "/",    "/", ",",   ":", ":", "{", "}",    "u",     "p",   " ",    "=",
        "'",  "*",   "name", "8", "mem", "w", "r", "-", "edge", "sched", "cas", "pair", "msr",
    };
    uint64_t seed = 1;

    (void)state;
    define("pair", "{cs:p,cpu/edge/}");
    for (int round = 0; round < 20000; round++) {
        char text[128] = "", *end = text;

        for (int i = 0; i <= round % 8; i++) {
            seed = seed * 6364136223846793005U + 1442695040888963407U;
            end = stpcpy(end, pieces[(seed >> 33) % PL_COUNT(pieces)]);
        }
        error.text[0] = '\0';
        int status = pl_event_parse(&list, text, &names, &error);
        assert_true(status == 0 ? list.count > 0 : status < 0 && !list.count && error.text[0]);
        pl_event_list_clear(&list);
    }
}

static long allocations_left = -1, live_blocks;

#if defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define SANITIZED
#endif
#endif
#if defined(__GLIBC__) && !defined(SANITIZED) && !defined(__SANITIZE_ADDRESS__) &&                 \
    !defined(__SANITIZE_THREAD__) && !defined(__clang_analyzer__)
void *__libc_realloc(void *block, size_t size);
void *__libc_calloc(size_t count, size_t size);
void __libc_free(void *block);

static bool may_allocate(void)
{
    if (allocations_left < 0 || allocations_left-- > 0)
        return true;
    errno = ENOMEM;
    return false;
}

#pragma GCC visibility push(default)
void *realloc(void *block, size_t size)
{
    if (!may_allocate())
        return NULL;
    live_blocks += !block;
    return __libc_realloc(block, size);
}

void *calloc(size_t count, size_t size)
{
    if (!may_allocate())
        return NULL;
    live_blocks++;
    return __libc_calloc(count, size);
}

void *malloc(size_t size)
{
    if (!may_allocate())
        return NULL;
    live_blocks++;
    return __libc_realloc(NULL, size);
}

void free(void *block)
{
    live_blocks -= block != NULL;
    __libc_free(block);
}
#pragma GCC visibility pop
#endif

static void any_allocation_may_fail(void **state)
{
    long failing = 0;

    (void)state;
    for (bool reached = true; reached; failing++) {
        long before = live_blocks;

        allocations_left = failing;
        int status = pl_event_define(&names, "pair", "{task-clock,cpu/cycles/}:u", &error);
        if (status == 0)
            status = pl_event_parse(&list, "pair:k,energy-pkg,imc/cas/,msr/tsc/,sys*:*,mem:8:w:u",
                                    &names, &error);
        reached = allocations_left < 0;
        allocations_left = -1;
        assert_true(status == 0 ? list.count == 10 : status == -ENOMEM && list.count == 0);
        tear_down(NULL);
        assert_int_equal(live_blocks, before);
        if (failing == 0 && !reached) {
            print_message("this build's allocator cannot be replaced\n");
            skip();
        }
    }
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(generic_names_encode_without_a_pmu),
        TEST(clocks_are_known_however_spelled),
        TEST(kernel_only_events_are_marked),
        TEST(columns_and_groups),
        TEST(modifiers_set_their_flags),
        TEST(terms_fill_their_fields),
        TEST(aliases_bring_scale_unit_and_cpus),
        TEST(a_family_of_pmus_is_one_event_in_parts),
        TEST(a_generic_name_has_a_part_for_each_kind_of_core),
        TEST(generic_names_inside_a_core_pmu),
        TEST(a_missing_pmu_is_unavailable),
        TEST(tracepoints_and_globs),
        TEST(unmounted_tracefs_is_unavailable),
        TEST(missing_permission_is_unavailable),
        TEST(breakpoints),
        TEST(mistakes_get_their_own_messages),
        TEST(defined_names),
        TEST(a_definition_keeps_its_meaning),
        TEST(sameness_ignores_names),
        TEST(limits),
        TEST(failure_leaves_the_list_as_it_was),
        TEST(scrambled_text),
        TEST(any_allocation_may_fail),
    };

    return cmocka_run_group_tests(tests, make_machines, remove_machines);
}
