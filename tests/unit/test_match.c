/* SPDX-License-Identifier: GPL-2.0-only */
#include "target/match.h"
#include "unit.h"

#define COUNTED(type, ...)                                                                         \
    {                                                                                              \
        (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}) / sizeof(type)                        \
    }
#define IDS(...) COUNTED(unsigned, __VA_ARGS__)
#define GLOB(text) COUNTED(char *, (char *)(text))
#define GLOBS(first, second) COUNTED(char *, (char *)(first), (char *)(second))

static const struct pl_ids in_pidfile = IDS(10);

static struct pl_facts postgres(void)
{
    return (struct pl_facts){10, (char *)"postgres", .at_start = true,
                             .cmdline = (char *)"/usr/bin/postgres -D /srv/db", .uid = 0};
}

static void names_are_globs(void **state)
{
    static const struct {
        const char *glob, *name;
        bool cut, matches;
    } cases[] = {
        {"postgres", "postgres", false, true},
        {"postgres", "postgres2", false, false},
        {"gres", "postgres", false, false},
        {"Postgres", "postgres", false, false},
        {"postgres*", "postgres", false, true},
        {"p?st[a-g]res", "postgres", false, true},
        {"kworker*", "kworker/0:1", false, true},
        {"*", ".hidden", false, true},
        {"[ab]", "[ab]", false, true},
        {"a\\b", "a\\b", false, true},
        /* The kernel keeps 15 bytes. */
        {"systemd-journald", "systemd-journald", false, true},
        {"systemd-journald", "systemd-journal", true, true},
        {"systemd-journald", "systemd-journal", false, false},
        {"systemd-journaxd", "systemd-journal", true, false},
    };

    (void)state;
    for (size_t i = 0; i < PL_COUNT(cases); i++) {
        struct pl_process_spec filter = {.names = GLOB(cases[i].glob)};
        struct pl_facts facts = {10, (char *)cases[i].name, .name_cut = cases[i].cut};

        if (pl_match(&filter, &in_pidfile, &facts) != cases[i].matches)
            fail_msg("wrong for \"%s\" against \"%s\"", cases[i].glob, cases[i].name);
    }
}

static void every_key_must_pass_and_any_item_will_do(void **state)
{
    const struct {
        struct pl_process_spec filter;
        bool matches;
    } cases[] = {
        {{.names = GLOBS("nginx", "post*")}, true},
        {{.pids = IDS(9, 10)}, true},
        {{.pids = IDS(9, 11)}, false},
        {{.uids = IDS(0, 1000)}, true},
        {{.cmdlines = GLOBS("x", "* -D /srv/*")}, true},
        {{.cmdlines = GLOB("postgres")}, false},
        {{.pidfiles = GLOB("db.pid")}, true},
        {{.names = GLOB("post*"), .uids = IDS(0), .pids = IDS(10)}, true},
        {{.names = GLOB("post*"), .uids = IDS(1000)}, false},
        {{.names = GLOB("nginx"), .pids = IDS(10)}, false},
        {{.excludes = GLOB("nginx")}, true},
        {{.pids = IDS(10), .excludes = GLOBS("nginx", "*gres")}, false},
    };
    struct pl_facts facts = postgres();

    (void)state;
    for (size_t i = 0; i < PL_COUNT(cases); i++) {
        if (pl_match(&cases[i].filter, &in_pidfile, &facts) != cases[i].matches)
            fail_msg("wrong for case %zu", i);
    }
}

static void unknown_facts_match_nothing(void **state)
{
    struct pl_facts facts = {10, (char *)"postgres", .uid = -1};

    (void)state;
    assert_false(pl_match(&(struct pl_process_spec){.cmdlines = GLOB("*")}, &in_pidfile, &facts));
    assert_false(
        pl_match(&(struct pl_process_spec){.uids = IDS(0, 4294967295)}, &in_pidfile, &facts));
}

static void a_reused_pid_matches_only_through_a_pidfile(void **state)
{
    struct pl_process_spec by_pid = {.pids = IDS(10)}, by_file = {.pidfiles = GLOB("db.pid")};
    struct pl_facts facts = postgres();

    (void)state;
    facts.at_start = false;
    assert_false(pl_match(&by_pid, &in_pidfile, &facts));
    assert_true(pl_match(&by_file, &in_pidfile, &facts));
    assert_false(pl_match(&by_file, &(struct pl_ids){0}, &facts));
}

static void our_own_processes_match_no_glob(void **state)
{
    struct pl_facts facts = postgres();

    (void)state;
    facts.ours = true;
    assert_false(pl_match(&(struct pl_process_spec){.names = GLOB("*")}, &in_pidfile, &facts));
    assert_false(pl_match(&(struct pl_process_spec){.cmdlines = GLOB("*")}, &in_pidfile, &facts));
    assert_true(pl_match(&(struct pl_process_spec){.pids = IDS(10)}, &in_pidfile, &facts));
}

static void proc_is_needed_for_what_the_kernel_does_not_report(void **state)
{
    const struct {
        struct pl_process_spec filter;
        bool needed;
    } cases[] = {
        {{.names = GLOB("systemd-journal")}, false},
        {{.names = GLOBS("db", "systemd-journald")}, true},
        {{.cmdlines = GLOB("*")}, true},
        {{.uids = IDS(0)}, true},
    };

    (void)state;
    for (size_t i = 0; i < PL_COUNT(cases); i++) {
        struct pl_process_spec filters[] = {{.pids = IDS(10)}, cases[i].filter};
        struct pl_target_spec target = {filters, .process_count = 2};

        assert_int_equal(pl_match_needs_proc(&target), cases[i].needed);
    }
}

static void cgroups_fold_into_the_outermost_match(void **state)
{
    const struct {
        struct pl_strings globs;
        const char *path, *outermost;
    } cases[] = {
        {GLOB("/a"), "/a", "/a"},
        {GLOB("/a"), "/a/b/c", "/a"},
        {GLOB("/a"), "/ab", ""},
        {GLOB("/a/b"), "/a", ""},
        {GLOB("/"), "/a/b", "/"},
        {GLOB("/*"), "/a/b", "/a"},
        {GLOB("/*"), "/", ""},
        {GLOB("/*.service"), "/system.slice/db.service", ""},
        {GLOB("/*/*.service"), "/system.slice/db.service/x.service", "/system.slice/db.service"},
        {GLOBS("/a/b", "/a"), "/a/b", "/a"},
        {GLOB("/a\\x2d*"), "/a\\x2db/c", "/a\\x2db"},
    };

    (void)state;
    for (size_t i = 0; i < PL_COUNT(cases); i++) {
        struct pl_buf matched = {0};

        pl_buf_add(&matched, cases[i].path, pl_match_cgroup(&cases[i].globs, cases[i].path));
        assert_written(&matched, cases[i].outermost);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_globs),
        cmocka_unit_test(every_key_must_pass_and_any_item_will_do),
        cmocka_unit_test(unknown_facts_match_nothing),
        cmocka_unit_test(a_reused_pid_matches_only_through_a_pidfile),
        cmocka_unit_test(our_own_processes_match_no_glob),
        cmocka_unit_test(proc_is_needed_for_what_the_kernel_does_not_report),
        cmocka_unit_test(cgroups_fold_into_the_outermost_match),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
