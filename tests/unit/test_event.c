/* SPDX-License-Identifier: GPL-2.0-only */
/* The syntax of events. test_events.py compares their encodings with perf's. */
#include <linux/hw_breakpoint.h>

#include "machines.h"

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

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(generic_names_encode_without_a_pmu),
        TEST(clocks_are_known_however_spelled),
        TEST(kernel_only_events_are_marked),
        TEST(columns_and_groups),
        TEST(modifiers_set_their_flags),
        TEST(breakpoints),
        TEST(mistakes_get_their_own_messages),
        TEST(defined_names),
        TEST(a_definition_keeps_its_meaning),
        TEST(sameness_ignores_names),
        TEST(limits),
        TEST(failure_leaves_the_list_as_it_was),
        TEST(scrambled_text),
    };

    return cmocka_run_group_tests(tests, make_machines, remove_machines);
}
