/* SPDX-License-Identifier: GPL-2.0-only */
#include "trace/fields_filter.h"
#include "unit.h"

#define HEAD                                                                                       \
    "name: all\nID: 7\nformat:\n"                                                                  \
    "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"                       \
    "\tfield:short small;\toffset:2;\tsize:2;\tsigned:1;\n"                                        \
    "\tfield:u32 big;\toffset:4;\tsize:4;\tsigned:0;\n"                                            \
    "\tfield:int fd;\toffset:8;\tsize:8;\tsigned:0;\n"                                             \
    "\tfield:char full[4];\toffset:16;\tsize:4;\tsigned:0;\n"                                      \
    "\tfield:__u8 address[4];\toffset:20;\tsize:4;\tsigned:0;\n"                                   \
    "\tfield:__data_loc char[] path;\toffset:24;\tsize:4;\tsigned:0;\n"                            \
    "\tfield:__rel_loc char[] near;\toffset:28;\tsize:4;\tsigned:0;\n"                             \
    "\tfield:__data_loc s16[] list;\toffset:32;\tsize:4;\tsigned:1;\n\n"

static struct {
    struct pl_sample sample;
    struct record {
        uint16_t id;
        int16_t small;
        uint32_t big;
        uint64_t fd;
        char full[4];
        uint8_t address[4];
        uint32_t path, near, list;
        char texts[8];
        int16_t items[2];
    } data;
} made = {{.cpu = 3, .data_at = sizeof(struct pl_sample), .data_size = sizeof(struct record)},
          {7,
           -5,
           4000000000,
           0xffffff9c,
           "abcd",
           {127, 0, 0, 1},
           5 << 16 | 36,
           3 << 16 | 9,
           4 << 16 | 44,
           "/tmp\0hi",
           {-1, 300}}};

static struct pl_tracepoint *parse(const char *format)
{
    struct pl_tracepoint *tracepoint;
    struct pl_error error;

    assert_int_equal(pl_tracepoint_parse("syscalls", format, strlen(format), &tracepoint, &error),
                     0);
    return tracepoint;
}

static void check_printed(const char *format, const char *expected)
{
    struct pl_tracepoint *tracepoint = parse(format);
    struct pl_buf text = {0};

    assert_true(pl_tracepoint_print(tracepoint, &made.data, sizeof(made.data), &text));
    assert_string_equal(pl_buf_text(&text), expected);
    pl_buf_free(&text);
    pl_tracepoint_free(tracepoint);
}

static void prints_by_the_format_or_else_every_value(void **state)
{
    (void)state;
    check_printed(HEAD "print fmt: \"%s, %x\", __get_str(path), REC->big\n", "/tmp, ee6b2800");
    check_printed(HEAD "print fmt: \"%s\", only_the_kernel_has(REC->big)\n",
                  "small=-5 big=4000000000 fd=-100 full=abcd address=127,0,0,1 path=/tmp near=hi "
                  "list=-1,300");
}

static void nothing_outside_the_data_is_a_field(void **state)
{
    struct pl_tracepoint *tracepoint = parse(HEAD "print fmt: \"\"\n");
    struct record data = made.data;

    (void)state;
    for (size_t size = 0; size <= sizeof(data); size++)
        assert_int_equal(pl_tracepoint_fits(tracepoint, &data, size), size == sizeof(data));
    data.near = 3 << 16 | 14;
    assert_false(pl_tracepoint_fits(tracepoint, &data, sizeof(data)));
    data = made.data;
    data.id = 8;
    assert_false(pl_tracepoint_fits(tracepoint, &data, sizeof(data)));
    pl_tracepoint_free(tracepoint);
}

static void a_format_is_read_whole_or_refused(void **state)
{
    const char *format = HEAD "\tfield:int broken;\tofset:36;\tsize:4;\n\nprint fmt: \"\"\n";
    struct pl_tracepoint *tracepoint;
    struct pl_error error;

    (void)state;
    assert_int_equal(pl_tracepoint_parse("x", format, strlen(format), &tracepoint, &error),
                     -EINVAL);
}

static void filters_are_the_kernels(void **state)
{
    static const struct {
        const char *text;
        int result;
    } cases[] = {
        {"small < 0", 1},
        {"small >= -5 && small <= -5", 1},
        {"big > 1", 1},
        {"big & 0x1", 0},
        {"fd == 0xffffff9c", 1},
        {"cpu != 3", 0},
        {"path ~ \"/t*\"", 1},
        {"full == abcd", 1},
        {"near != 'hi'", 0},
        {"big > 1 || small == 0 && cpu == 0", 1},
        {"!(big > 1 || small == 0) || cpu == 0", 0},
        {"fd == -100", -EINVAL},
        {"nope == 1", -ENOENT},
        {"(big > 1", -EINVAL},
        {"big > 1 x", -EINVAL},
        {"path < \"a\"", -EINVAL},
        {"big ~ 1", -EINVAL},
        {"", -EINVAL},
    };
    struct pl_tracepoint *tracepoint = parse(HEAD "print fmt: \"\"\n");
    struct pl_error error;

    (void)state;
    for (size_t i = 0; i < PL_COUNT(cases); i++) {
        if (pl_filter_test(cases[i].text, tracepoint, &made.sample, &error) != cases[i].result ||
            (pl_filter_test(cases[i].text, tracepoint, NULL, &error) < 0) != (cases[i].result < 0))
            fail_msg("%s", cases[i].text);
    }
    pl_tracepoint_free(tracepoint);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(prints_by_the_format_or_else_every_value),
        cmocka_unit_test(nothing_outside_the_data_is_a_field),
        cmocka_unit_test(a_format_is_read_whole_or_refused),
        cmocka_unit_test(filters_are_the_kernels),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
