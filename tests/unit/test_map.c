/* SPDX-License-Identifier: GPL-2.0-only */
/* The hash map's memory follows what it holds, and not what has passed through it. */
#include <malloc.h>

#include "base/map.h"
#include "unit.h"

static size_t allocated(void)
{
    struct mallinfo2 info = mallinfo2();

    return info.uordblks + info.hblkhd;
}

static void churn_does_not_grow_it(void **state)
{
    enum {
        HELD = 1000,
        BYTES_EACH = 256
    };
    static uint64_t keys[HELD];
    struct pl_map map = {0};
    size_t before = allocated();
    uint64_t seed = 1;

    (void)state;
    for (size_t i = 0; i < 300 * HELD; i++) {
        uint64_t *key = &keys[i % HELD];

        pl_map_remove_id(&map, *key);
        *key = random_below(&seed, UINT64_MAX);
        assert_int_equal(pl_map_add_id(&map, *key, key), 0);
    }
    assert_int_equal(pl_map_count(&map), HELD);
    for (size_t i = 0; i < HELD; i++)
        assert_ptr_equal(pl_map_find_id(&map, keys[i]), &keys[i]);
    assert_in_range(allocated() - before, 0, HELD * BYTES_EACH);
    pl_map_clear(&map, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(churn_does_not_grow_it)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
