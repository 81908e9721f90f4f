/* SPDX-License-Identifier: GPL-2.0-only */
/* Scripted notes and engine rows go through the book, and its batches through every fold. */
#include "rows.h"
#include "rule/window.h"
#include "source/reading_book.h"

enum {
    RSS,
    WRITTEN,
    CLOCK,
    COLUMNS,
    PROCESSES = 12,
    FIRST_PID = 100,
    SLOTS = 300
};

static struct pl_event events[COLUMNS] = {{.attr.config = PL_OS_RSS}, {.attr.config = PL_OS_WRITE}};
static struct pl_event_list list = {.items = events, .count = COLUMNS};
static struct pl_plan_column origins[COLUMNS] = {
    {.origin = PL_FROM_PROC}, {.origin = PL_FROM_PROC}, {.origin = PL_FROM_CLOCK}};
static const struct pl_plan plan = {.method = PL_BY_SWITCH,
                                    .events = &list,
                                    .columns = origins,
                                    .readings = 1 << PL_OS_RSS | 1 << PL_OS_WRITE};
static const struct pl_watch_spec spec = {.per = PL_PER_PROCESS, .every_ns = PL_MS};
static const struct pl_source_config config = {.spec = &spec, .plan = &plan};
static struct pl_notes notes = STAILQ_HEAD_INITIALIZER(notes);

/* At the end of this slot. */
static struct pl_note *note(uint64_t slot, int pid, int members, int64_t rss, int64_t written)
{
    struct pl_note *made = pl_note_add(&notes, pid, "job");

    assert_non_null(made);
    made->time_ns = (slot + 1) * PL_MS;
    made->members = members;
    made->values[PL_OS_RSS] = rss;
    made->values[PL_OS_WRITE] = written;
    return made;
}

static struct pl_batch *fill(struct pl_book *book, struct pl_batch *batch)
{
    pl_book_enter(book, &notes, batch->end_ns);
    pl_book_write(book, batch, &notes);
    return batch;
}

/* A batch in which the engine has one row. */
static struct pl_batch *fill_with(struct pl_book *book, uint64_t slot, struct pl_identity *who,
                                  unsigned flags)
{
    struct pl_batch *batch = batch_over(COLUMNS, slot, slot);

    add_row(batch, who, flags);
    return fill(book, batch);
}

static double value_of(const struct pl_batch *batch, uint64_t key, size_t column)
{
    const struct pl_row *row = pl_batch_find(batch, key);

    return row ? pl_reading_estimate(&row->readings[column]) : 0;
}

/* Frees the batch. */
static void expect(struct pl_batch *batch, uint64_t key, double rss, double written)
{
    assert_non_null(pl_batch_find(batch, key));
    assert_number(value_of(batch, key, RSS), rss);
    assert_number(value_of(batch, key, WRITTEN), written);
    pl_batch_free(batch);
}

/* Processes run, grow, shrink, write and exit at random, with a round every tenth slot. */
static struct history {
    struct pl_batch *batches[SLOTS];
    double levels[SLOTS][PROCESSES], written[SLOTS][PROCESSES];
} history;

static void make_history(uint64_t seed)
{
    struct pl_book *book = pl_book_new(&config);
    struct pl_identity *who[PROCESSES];
    int64_t levels[PROCESSES];

    for (int p = 0; p < PROCESSES; p++) {
        who[p] = process(FIRST_PID + p, "job");
        note(0, FIRST_PID + p, 1, levels[p] = 4096, 0);
    }
    for (uint64_t slot = 0; slot < SLOTS; slot++) {
        struct pl_batch *batch = batch_over(COLUMNS, slot, slot);

        for (int p = 0; p < PROCESSES; p++) {
            bool ran = who[p] && (!slot || !random_below(&seed, 4));
            bool exits = ran && slot && !random_below(&seed, 100);
            bool changes = ran && (exits || slot % 10 == 0);
            int64_t level = exits     ? 0
                            : changes ? (int64_t)random_below(&seed, 5) * 4096
                                      : levels[p];
            int64_t written = changes ? (int64_t)random_below(&seed, 1000) : 0;

            if (ran)
                add_row(batch, who[p], PL_RAN | (exits ? PL_EXIT | PL_GONE : 0));
            if (changes)
                note(slot, FIRST_PID + p, -exits, level - levels[p], written);
            who[p] = exits ? NULL : who[p];
            history.levels[slot][p] = (double)(levels[p] = level);
            history.written[slot][p] = (double)written;
        }
        history.batches[slot] = fill(book, batch);
    }
    pl_book_free(book);
}

static void free_history(void)
{
    for (size_t slot = 0; slot < SLOTS; slot++)
        pl_batch_free(history.batches[slot]);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static struct pl_batch *fold_at_random(size_t first, size_t last, uint64_t *seed)
{
    struct pl_batch *whole = NULL;

    if (first == last) {
        assert_true(pl_batch_hold(&whole, history.batches[first]));
        return whole;
    }
    size_t middle = first + random_below(seed, last - first);
    struct pl_batch *rest = fold_at_random(middle + 1, last, seed);
    whole = fold_at_random(first, middle, seed);
    pl_batch_fold(whole, rest, SIZE_MAX);
    pl_batch_free(rest);
    return whole;
}

static void any_split_folds_to_the_last_level_and_the_sum_of_bytes(void **state)
{
    (void)state;
    for (uint64_t run = 1, seed = 1; run <= 20; run++) {
        size_t last = random_below(&seed, SLOTS);
        struct pl_reading all[COLUMNS] = {0};
        double all_levels = 0;

        make_history(run);
        struct pl_batch *whole = fold_at_random(0, last, &seed);
        for (int p = 0; p < PROCESSES; p++) {
            double written = 0;

            for (size_t slot = 0; slot <= last; slot++)
                written += history.written[slot][p];
            assert_number(value_of(whole, FIRST_PID + (uint64_t)p, RSS), history.levels[last][p]);
            assert_number(value_of(whole, FIRST_PID + (uint64_t)p, WRITTEN), written);
            all_levels += history.levels[last][p];
        }
        for (size_t i = 0; i < whole->count; i++)
            pl_readings_add(all, pl_batch_at(whole, i)->readings, COLUMNS);
        assert_number(pl_reading_estimate(&all[RSS]), all_levels);
        pl_batch_free(whole);
        free_history();
    }
}

static void a_sum_across_processes_is_right_after_every_batch(void **state)
{
    struct pl_reading sum[COLUMNS] = {0};

    (void)state;
    make_history(1);
    for (size_t slot = 0; slot < SLOTS; slot++) {
        double expected = 0;

        for (size_t i = 0; i < history.batches[slot]->count; i++)
            pl_readings_add(sum, pl_batch_at(history.batches[slot], i)->readings, COLUMNS);
        for (int p = 0; p < PROCESSES; p++)
            expected += history.levels[slot][p];
        assert_number(pl_reading_estimate(&sum[RSS]), expected);
    }
    free_history();
}

static void a_window_keeps_the_level_while_bytes_slide_out(void **state)
{
    enum {
        WIDTH = 3
    };

    (void)state;
    make_history(2);
    for (int p = 0; p < PROCESSES; p++) {
        struct pl_window window;

        assert_int_equal(pl_window_init(&window, COLUMNS), 0);
        for (uint64_t slot = 0; slot < SLOTS; slot++) {
            const struct pl_row *row =
                pl_batch_find(history.batches[slot], FIRST_PID + (uint64_t)p);
            double written = 0;

            if (row)
                pl_window_note(&window, row->readings);
            if (row && (row->flags & PL_RAN))
                assert_int_equal(pl_window_add(&window, slot, row->readings), 0);
            pl_window_slide(&window, pl_minus(slot + 1, WIDTH));
            for (uint64_t i = pl_minus(slot + 1, WIDTH); i <= slot; i++)
                written += history.written[i][p];
            assert_number(pl_reading_estimate(&window.sum->readings[RSS]), history.levels[slot][p]);
            assert_number(pl_reading_estimate(&window.sum->readings[WRITTEN]), written);
        }
        pl_window_clear(&window);
    }
    free_history();
}

static void notes_wait_for_the_batch_of_their_time_unless_their_process_ends_first(void **state)
{
    struct pl_book *book = pl_book_new(&config);
    struct pl_identity *job = process(FIRST_PID, "job");

    (void)state;
    note(1, FIRST_PID, 1, 500, 7);
    note(3, FIRST_PID, 0, 100, 20);
    note(9, FIRST_PID, -1, -600, 300);
    expect(fill_with(book, 0, job, PL_RAN), job->key, NAN, NAN);
    expect(fill_with(book, 1, job, PL_RAN), job->key, 500, 7);
    expect(fill_with(book, 2, job, PL_RAN), job->key, 500, 0);
    expect(fill(book, batch_over(COLUMNS, 3, 3)), job->key, 600, 20);
    expect(fill_with(book, 4, job, PL_RAN | PL_EXIT | PL_GONE), job->key, 0, 300);
    struct pl_batch *after = fill(book, batch_over(COLUMNS, 5, 9));
    assert_int_equal(after->count, 0);
    pl_batch_free(after);
    pl_book_free(book);
}

static void bytes_of_a_process_that_the_engine_never_had_are_unattributed(void **state)
{
    struct pl_book *book = pl_book_new(&config);

    (void)state;
    note(0, FIRST_PID, 1, 500, 7);
    pl_batch_free(fill(book, batch_over(COLUMNS, 0, 0)));
    note(1, FIRST_PID, -1, -500, 20);
    note(1, PL_NOBODY, 0, 0, 300);
    expect(fill(book, batch_over(COLUMNS, 1, 1)), PL_KEY_UNATTRIBUTED, 0, 327);
    pl_book_free(book);
}

static void what_is_unreadable_or_lost_does_not_become_zero(void **state)
{
    struct pl_book *book = pl_book_new(&config);
    struct pl_identity *job = process(FIRST_PID, "job");
    struct pl_batch *lost = batch_over(COLUMNS, 1, 1);

    (void)state;
    note(0, FIRST_PID, 1, 500, 0)->unreadable[PL_OS_WRITE] = 1;
    expect(fill_with(book, 0, job, 0), job->key, 500, NAN);
    note(1, FIRST_PID, 0, 100, 0);
    lost->flags = PL_LOST;
    assert_number(value_of(fill(book, lost), job->key, CLOCK), NAN);
    expect(lost, job->key, 600, NAN);
    note(2, FIRST_PID, -1, -600, 0)->unreadable[PL_OS_WRITE] = -1;
    expect(fill_with(book, 2, job, PL_RAN | PL_EXIT | PL_GONE), job->key, 0, NAN);
    pl_book_free(book);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(any_split_folds_to_the_last_level_and_the_sum_of_bytes,
                                  drop_identities),
        cmocka_unit_test_teardown(a_sum_across_processes_is_right_after_every_batch,
                                  drop_identities),
        cmocka_unit_test_teardown(a_window_keeps_the_level_while_bytes_slide_out, drop_identities),
        cmocka_unit_test_teardown(
            notes_wait_for_the_batch_of_their_time_unless_their_process_ends_first,
            drop_identities),
        cmocka_unit_test_teardown(bytes_of_a_process_that_the_engine_never_had_are_unattributed,
                                  drop_identities),
        cmocka_unit_test_teardown(what_is_unreadable_or_lost_does_not_become_zero, drop_identities),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
