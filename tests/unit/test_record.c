/* SPDX-License-Identifier: GPL-2.0-only */
/* The layouts are those of perf_event_open(2). */
#include "source/record.h"
#include "unit.h"

static struct pl_buf body;
static struct pl_record record;

static void ids(int32_t first, int32_t second)
{
    pl_buf_add(&body, (int32_t[]){first, second}, 8);
}

#define WORDS(...) pl_buf_add(&body, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))

static void padded(const char *text)
{
    pl_buf_str(&body, text);
    do
        pl_buf_char(&body, '\0');
    while (body.size % 8);
}

/* It names the task that was running, which need not be the one that the record is about. */
static void trailer(void)
{
    ids(900, 901);
    WORDS(5000, 77);
}

/* From a block of exactly its size, so that the sanitizer sees any read past the end. */
static bool decode(uint32_t type, uint16_t misc, bool with_cgroup)
{
    struct perf_event_header *header = malloc(sizeof(*header) + body.size);

    assert_non_null(header);
    *header = (struct perf_event_header){type, misc, (uint16_t)(sizeof(*header) + body.size)};
    memcpy(header + 1, body.data, body.size);
    memset(&record, 0x55, sizeof(record));
    bool useful = pl_record_decode(header, with_cgroup, &record);
    free(header);
    pl_buf_free(&body);
    return useful;
}

static void sample(int pid, int tid, uint64_t claimed, uint64_t present)
{
    WORDS(77);
    ids(pid, tid);
    WORDS(5000, claimed, 300, 200);
    for (uint64_t i = 0; i < present; i++)
        WORDS(1000 + i, 80 + i);
}

static void samples(void **state)
{
    (void)state;
    sample(10, 11, 3, 3);
    assert_true(decode(PERF_RECORD_SAMPLE, 0, false));
    assert_int_equal(record.type, PL_RECORD_SAMPLE);
    assert_int_equal(record.id, 77);
    assert_int_equal(record.leader_id, 80);
    assert_true(record.pid == 10 && record.tid == 11);
    assert_int_equal(record.time, 5000);
    assert_true(record.enabled == 300 && record.running == 200);
    assert_int_equal(record.count, 3);
    assert_memory_equal(record.values, ((uint64_t[]){1000, 1001, 1002}), 24);
    assert_int_equal(record.cgroup, 0);

    sample(-1, -1, PL_MAX_EVENTS + 2, PL_MAX_EVENTS + 2);
    WORDS(4242);
    assert_true(decode(PERF_RECORD_SAMPLE, 0, true));
    assert_true(record.pid == -1 && record.tid == -1);
    assert_int_equal(record.values[PL_MAX_EVENTS + 1], 1000 + PL_MAX_EVENTS + 1);
    assert_int_equal(record.cgroup, 4242);
}

static void samples_that_do_not_add_up(void **state)
{
    static const uint64_t cases[][2] = {
        {3, 2},
        {2, 3},
        {PL_MAX_EVENTS + 3, PL_MAX_EVENTS + 3},
        {(UINT64_C(1) << 61) + 2, 2}, /* its size in bytes wraps around to the right one */
    };

    (void)state;
    for (size_t i = 0; i < PL_COUNT(cases); i++) {
        sample(10, 11, cases[i][0], cases[i][1]);
        assert_false(decode(PERF_RECORD_SAMPLE, 0, false));
    }
    sample(10, 11, 2, 2);
    assert_false(decode(PERF_RECORD_SAMPLE, 0, true));
}

static void samples_that_a_program_asked_for(void **state)
{
    (void)state;
    sample(10, 11, 2, 2);
    ids(4, 3);
    WORDS(4242);
    assert_true(decode(PERF_RECORD_SAMPLE, 0, true));
    assert_true(record.asked == 3 && record.cgroup == 4242 && record.values[1] == 1001);
    sample(10, 11, 2, 2);
    assert_true(decode(PERF_RECORD_SAMPLE, 0, false));
    assert_int_equal(record.asked, 0);
    sample(10, 11, 2, 2);
    ids(12, 3);
    assert_false(decode(PERF_RECORD_SAMPLE, 0, false));
}

static void forks_and_exits(void **state)
{
    (void)state;
    for (int is_fork = 0; is_fork < 2; is_fork++) {
        ids(10, 20);
        ids(11, 21);
        WORDS(4999);
        trailer();
        assert_true(decode(is_fork ? PERF_RECORD_FORK : PERF_RECORD_EXIT, 0, false));
        assert_int_equal(record.type, is_fork ? PL_RECORD_FORK : PL_RECORD_EXIT);
        assert_true(record.pid == 10 && record.tid == 11);
        assert_true(record.ppid == 20 && record.ptid == 21);
        assert_int_equal(record.time, 5000);
    }
}

static void names(void **state)
{
    static const char *const comms[] = {"", "1234567", "12345678", "123456789012345"};

    (void)state;
    for (size_t i = 0; i < PL_COUNT(comms); i++) {
        ids(10, 11);
        padded(comms[i]);
        trailer();
        assert_true(decode(PERF_RECORD_COMM,
                           i % 2 ? PERF_RECORD_MISC_COMM_EXEC : PERF_RECORD_MISC_USER, false));
        assert_int_equal(record.type, PL_RECORD_COMM);
        assert_true(record.pid == 10 && record.tid == 11);
        assert_int_equal(record.exec, i % 2);
        assert_string_equal(record.text, comms[i]);
    }
    ids(10, 11);
    pl_buf_str(&body, "unending");
    trailer();
    assert_true(decode(PERF_RECORD_COMM, 0, false));
    assert_string_equal(record.text, "unending");
}

static void a_cgroup_path_is_cut_to_fit(void **state)
{
    char path[PATH_MAX + 100] = "/";

    (void)state;
    memset(path + 1, 'a', sizeof(path) - 2);
    WORDS(UINT64_C(1) << 40);
    padded(path);
    trailer();
    assert_true(decode(PERF_RECORD_CGROUP, 0, true));
    assert_int_equal(record.type, PL_RECORD_CGROUP);
    assert_int_equal(record.cgroup, UINT64_C(1) << 40);
    path[PATH_MAX - 1] = '\0';
    assert_string_equal(record.text, path);
}

static void losses_and_throttling(void **state)
{
    (void)state;
    WORDS(77, 12);
    trailer();
    assert_true(decode(PERF_RECORD_LOST, 0, false));
    assert_int_equal(record.type, PL_RECORD_LOST);
    assert_int_equal(record.time, 5000);

    WORDS(4999, 77, 77);
    trailer();
    assert_true(decode(PERF_RECORD_THROTTLE, 0, false));
    assert_int_equal(record.type, PL_RECORD_THROTTLE);

    WORDS(4999, 77, 77);
    trailer();
    assert_false(decode(PERF_RECORD_UNTHROTTLE, 0, false));
}

static void short_records_are_refused(void **state)
{
    (void)state;
    for (uint32_t type = 0; type < PERF_RECORD_MAX; type++) {
        for (size_t size = 0; size < 40; size += 4) {
            WORDS(0, 0, 0, 0, 0);
            body.size = size;
            assert_false(decode(type, 0, false));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(samples),
        cmocka_unit_test(samples_that_do_not_add_up),
        cmocka_unit_test(samples_that_a_program_asked_for),
        cmocka_unit_test(forks_and_exits),
        cmocka_unit_test(names),
        cmocka_unit_test(a_cgroup_path_is_cut_to_fit),
        cmocka_unit_test(losses_and_throttling),
        cmocka_unit_test(short_records_are_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
