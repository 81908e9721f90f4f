/* SPDX-License-Identifier: GPL-2.0-only */
#include "base/notice.h"
#include "rows.h"

static struct pl_buf out;

static struct pl_identity *identity(int pid, int tid, int cpu, const char *name)
{
    return keep(pl_identity_new(PL_KEY_FIRST, pid, tid, cpu, name));
}

static struct pl_notice firing(const struct pl_schema *schema, const struct pl_identity *who)
{
    return (struct pl_notice){schema,          who,
                              "hot",           "cache-misses",
                              .firing = true,  .above = true,
                              .is_rate = true, .unix_ns = 1700000000001000000,
                              .mono_ns = 42,   .value = 6000000.25,
                              .limit = 5e6};
}

static void series_are_named_by_watch_and_subject(void **state)
{
    const struct {
        const struct pl_identity *who;
        const char *instance;
    } cases[] = {
        {special(PL_KEY_TOTAL), "db"},
        {special(PL_KEY_OTHER), "db_other"},
        {identity(-1, -1, 0, ""), "db_cpu0"},
        {process(10, "postgres"), "db_postgres"},
        {process(10, ""), "db_-811c9dc5"},
        {process(10, "kworker/0:1"), "db_kworker_0_1-8882412e"},
        {identity(-1, -1, -1, "/system.slice/db.service"), "db__system_slice_db_service-0089bc33"},
        /* The watch's name does not count towards the 40 bytes. */
        {process(10, "0123456789012345678901234567890123456789a"),
         "db_0123456789012345678901234567890123456789-ec51a01c"},
    };

    (void)state;
    for (size_t i = 0; i < PL_COUNT(cases); i++) {
        pl_series_instance(&out, &(struct pl_schema){.watch = "db"}, cases[i].who);
        assert_written(&out, cases[i].instance);
    }
}

static void the_identity_follows_per(void **state)
{
    const struct {
        enum pl_per per;
        const struct pl_identity *who;
        const char *json;
    } cases[] = {
        {PL_PER_PROCESS, process(10, "a\""), ",\"pid\":10,\"name\":\"a\\\"\""},
        {PL_PER_PROCESS, special(PL_KEY_IDLE), ",\"pid\":0,\"name\":\"idle\""},
        {PL_PER_PROCESS, special(PL_KEY_UNATTRIBUTED), ",\"pid\":null,\"name\":\"unattributed\""},
        {PL_PER_THREAD, identity(10, 11, -1, "a"), ",\"pid\":10,\"tid\":11,\"name\":\"a\""},
        {PL_PER_NAME, identity(-1, -1, -1, "a"), ",\"name\":\"a\""},
        {PL_PER_CGROUP, identity(-1, -1, -1, "/a"), ",\"cgroup\":\"/a\""},
        {PL_PER_CPU, identity(-1, -1, 0, ""), ",\"cpu\":0"},
        {PL_PER_TOTAL, special(PL_KEY_TOTAL), ""},
    };

    (void)state;
    for (size_t i = 0; i < PL_COUNT(cases); i++) {
        struct pl_field fields[PL_IDENTITY_FIELDS];

        pl_fields_json(&out, fields, pl_identity_fields(cases[i].per, cases[i].who, fields));
        assert_written(&out, cases[i].json);
    }
}

static void json_has_every_field_and_null_for_the_unknown(void **state)
{
    struct pl_schema schema = {.watch = "db", .per = PL_PER_THREAD};
    struct pl_notice notice = firing(&schema, identity(10, 11, -1, "a\n"));

    (void)state;
    pl_notice_json(&out, &notice);
    assert_written(&out,
                   "{\"type\":\"alert\",\"watch\":\"db\",\"alert\":\"hot\",\"state\":\"firing\","
                   "\"severity\":\"warning\",\"time\":1700000000.001000,\"mono_ns\":42,"
                   "\"pid\":10,\"tid\":11,\"name\":\"a\\u000a\",\"metric\":\"cache-misses\","
                   "\"value\":6000000.25,\"limit\":5000000,\"reason\":null,\"message\":null}\n");

    notice.firing = false;
    notice.failure = true;
    notice.value = NAN;
    notice.reason = "exited";
    pl_notice_json(&out, &notice);
    assert_has(pl_buf_text(&out), "\"state\":\"cleared\",\"severity\":\"failure\"");
    assert_has(pl_buf_text(&out),
               "\"value\":null,\"limit\":5000000,\"reason\":\"exited\",\"message\":null}");
    pl_buf_free(&out);
}

static void assert_sentence(const struct pl_notice *notice, const char *expected)
{
    pl_notice_sentence(&out, notice);
    assert_written(&out, expected);
}

static void sentences(void **state)
{
    struct pl_schema schema = {.watch = "db"};
    struct pl_notice notice = firing(&schema, process(10, "a"));

    (void)state;
    assert_sentence(
        &notice,
        "alert hot firing in db for a (pid 10): cache-misses is 6000000/s, above 5000000/s");
    notice = (struct pl_notice){&schema, special(PL_KEY_TOTAL), "slow",
                                "ipc",   .value = 1.25,         .limit = 0.5};
    assert_sentence(&notice, "alert slow cleared in db: ipc is 1.25, no longer below 0.5");
    notice.who = identity(-1, -1, 0, "");
    assert_sentence(&notice,
                    "alert slow cleared in db for cpu 0: ipc is 1.25, no longer below 0.5");
    notice.who = identity(10, 11, -1, "a");
    notice.reason = "exited";
    assert_sentence(&notice, "alert slow cleared in db for a (pid 10, tid 11): exited");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(series_are_named_by_watch_and_subject, drop_identities),
        cmocka_unit_test_teardown(the_identity_follows_per, drop_identities),
        cmocka_unit_test_teardown(json_has_every_field_and_null_for_the_unknown, drop_identities),
        cmocka_unit_test_teardown(sentences, drop_identities),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
