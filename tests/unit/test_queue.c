/* SPDX-License-Identifier: GPL-2.0-only */
#include "rows.h"
#include "run/queue.h"

/* Wide batches fill the queue sooner. */
enum {
    EVENTS = PL_MAX_EVENTS,
    PLENTY = 1000
};

static struct pl_queue queue;
static struct pl_identity *who;
static uint64_t pushed;

static void start(void)
{
    pl_queue_init(&queue);
    who = process(10, "p");
    pushed = 0;
}

static int tear_down(void **state)
{
    pl_queue_clear(&queue);
    return drop_identities(state);
}

/* The next slot, which counts its own number. */
static void push(uint64_t now)
{
    struct pl_batch *batch = batch_over(EVENTS, pushed, pushed);

    batch->flags = PL_LOST; /* which a fold must keep */
    add_row(batch, who, PL_RAN)->readings[EVENTS - 1] = exactly(pushed++);
    pl_queue_push(&queue, batch, now);
}

/* Checks that the next batch starts at `first` and has all its slots' counts. Gives how many. */
static uint64_t pop(uint64_t now, uint64_t first)
{
    struct pl_batch *batch = pl_queue_pop(&queue, now);

    assert_non_null(batch);
    uint64_t last = batch->last_slot, slots = last - first + 1;
    assert_int_equal(batch->first_slot, first);
    assert_int_equal(batch->end_ns - batch->start_ns, slots * PL_MS);
    assert_int_equal(batch->flags, PL_LOST | (slots > 1 ? PL_LATE : 0));
    assert_reading(row_of(batch, 10)->readings[EVENTS - 1], (first + last) * slots / 2,
                   slots * PL_MS, slots * PL_MS);
    pl_batch_free(batch);
    return slots;
}

static void batches_come_out_in_order(void **state)
{
    (void)state;
    start();
    assert_null(pl_queue_pop(&queue, 0));
    push(0);
    push(0);
    assert_int_equal(pop(0, 0), 1);
    assert_int_equal(pop(0, 1), 1);
    assert_null(pl_queue_pop(&queue, 0));
    push(0);
    push(0); /* left for the clearing to free */
    assert_int_equal(pop(0, 2), 1);
}

static void a_full_queue_folds_into_its_newest_and_recovers(void **state)
{
    uint64_t slot = 0;

    (void)state;
    start();
    for (int round = 0; round < 2; round++) {
        uint64_t first = slot, slots;

        for (int i = 0; i < PLENTY; i++)
            push(0);
        do {
            slots = pop(0, slot);
            slot += slots;
        } while (slots == 1);
        assert_int_equal(slot, pushed);
        assert_true(slot - slots > first + 10);
        assert_int_equal(queue.bytes, 0);
    }
}

static void batches_that_waited_too_long_come_as_one(void **state)
{
    (void)state;
    start();
    for (int i = 0; i < 3; i++)
        push(PL_SECOND);
    push(60 * PL_SECOND);
    push(60 * PL_SECOND);
    assert_int_equal(pop(61 * PL_SECOND, 0), 3);
    assert_int_equal(pop(61 * PL_SECOND, 3), 1);
    /* One that waited alone has lost no resolution. */
    assert_int_equal(pop(600 * PL_SECOND, 4), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(batches_come_out_in_order, tear_down),
        cmocka_unit_test_teardown(a_full_queue_folds_into_its_newest_and_recovers, tear_down),
        cmocka_unit_test_teardown(batches_that_waited_too_long_come_as_one, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
