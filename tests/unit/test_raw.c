/* SPDX-License-Identifier: GPL-2.0-only */
#include "record/raw.h"
#include "rule/metric.h"
#include "unit.h"

enum {
    READINGS = 7
};

static char level_name[] = "proc/rss/";
/* A plain event, one with two parts, a scaled one, a level, an uncountable one, and a spare. */
static struct pl_column columns[] = {
    {.countable = true, .scale = 1, .first = 0, .parts = 1},
    {.countable = true, .scale = 1, .first = 1, .parts = 2},
    {.countable = true, .scale = 0x1p-14, .first = 3, .parts = 1},
    {level_name, .countable = true, .scale = 1, .first = 4, .parts = 1, .is_level = true},
    {.scale = 1, .first = 5, .parts = 1},
};
static const struct pl_schema schema = {.columns = columns,
                                        .events = PL_COUNT(columns),
                                        .count = PL_COUNT(columns),
                                        .readings = READINGS};

static struct pl_reading any_reading(uint64_t *seed, uint64_t enabled)
{
    uint64_t count = random_below(seed, 1000) << random_below(seed, 54);

    switch (random_below(seed, 6)) {
    case 0:
        return (struct pl_reading){0};
    case 1:
        return (struct pl_reading){count, enabled, enabled / 3, count / 2, enabled / 5};
    case 2:
        return pl_reading_of(count, enabled + 1, random_below(seed, enabled + 2));
    case 3:
        return pl_reading_of(count, random_below(seed, 16), PL_FROM_OS + random_below(seed, 3));
    default:
        return pl_reading_of(count, enabled, enabled);
    }
}

static void any_readings_come_back_whole(void **state)
{
    struct pl_identity *who = pl_identity_special(PL_KEY_TOTAL);
    struct pl_batch *batch = pl_batch_new(READINGS);
    struct pl_row *row = pl_batch_row(batch, who);
    struct pl_buf raw = {0};
    struct pl_view view;
    uint64_t seed = 1;

    (void)state;
    for (int round = 0; round < 20000; round++) {
        struct pl_reading back[READINGS] = {0};
        uint64_t enabled = random_below(&seed, 3) * PL_MS;
        const double *values = round % 4 ? view.values : NULL;

        for (size_t i = 0; i < READINGS; i++)
            row->readings[i] = any_reading(&seed, enabled);
        row->flags = (unsigned)random_below(&seed, 32);
        pl_view_init(&view, &schema, batch, row);
        pl_buf_clear(&raw);
        enabled = pl_raw_write(&raw, &schema, values, row->readings);
        assert_true(
            pl_raw_read(&schema, values, enabled, raw.size ? pl_buf_text(&raw) : NULL, back));
        assert_memory_equal(back, row->readings, sizeof(back));
    }
    pl_buf_free(&raw);
    pl_batch_free(batch);
    pl_identity_drop(who);
}

static void only_what_the_values_do_not_say_is_listed(void **state)
{
    struct pl_reading readings[READINGS] = {{7, 50, 50}};
    const double values[] = {7, 0, 0, 4096, NAN};
    struct pl_buf raw = {0};

    (void)state;
    readings[4] = pl_reading_of(4096, PL_OS_KNOWN | PL_OS_LEVEL, PL_FROM_OS + 900);
    readings[6] = (struct pl_reading){1, 50, 20, 2, 30};
    assert_int_equal(pl_raw_write(&raw, &schema, values, readings), 50);
    assert_written(&raw, "[[4,4096,5,-900],[6,1,50,20,2,30]]");
}

static void a_garbled_list_is_refused(void **state)
{
    static const char *const lists[] = {
        "",           "[]",           "[[",           "[[0,1,2]]",         "[[7,1,2,3]]",
        "[[0,1,2,3]", "[[0,1,2,3],]", "[[0,-1,2,3]]", "[[0,1,2,3,4,5,6]]", "[[0,1,2,3]]x",
        "[[0,1,2,3"};
    struct pl_reading readings[READINGS];

    (void)state;
    for (size_t i = 0; i < PL_COUNT(lists); i++)
        assert_false(pl_raw_read(&schema, NULL, 0, lists[i], readings));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_readings_come_back_whole),
        cmocka_unit_test(only_what_the_values_do_not_say_is_listed),
        cmocka_unit_test(a_garbled_list_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
