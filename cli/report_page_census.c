/* SPDX-License-Identifier: GPL-2.0-only */
/* Who has rows in a watch, how many there are, and so how far the page must fold them. */
#include <stdlib.h>
#include <sys/param.h>

#include "report_page.h"

enum {
    /* Sizes are in values, of which a row has one more than it has terms. */
    DETAIL_VALUES = 16000000,
    OVERVIEW_VALUES = 2000000,
    /* Up to this many rows and intervals, the page draws straight from the detail. */
    FEW_ROWS = 300000,
    FEW_BINS = 64,
    ENOUGH_BINS = 256,
    MOST_BINS = 1024
};

int page_lane_init(struct page_lane *lane, const struct pl_track *track, uint64_t origin_ns)
{
    const struct pl_schema *schema = &track->schema;

    *lane = (struct page_lane){.track = track, .origin_ns = origin_ns};
    if (!(lane->readings = calloc(schema->readings, sizeof(*lane->readings))))
        return -ENOMEM;
    for (size_t i = 0; i < schema->events; i++) {
        lane->readings[schema->columns[i].first].is_level = schema->columns[i].is_level;
        lane->readings[schema->columns[i].first].extreme = schema->columns[i].extreme;
    }
    for (size_t i = schema->events; i < schema->count; i++)
        lane->scripted += schema->columns[i].function != 0;
    return 0;
}

void page_lane_clear(struct page_lane *lane)
{
    for (size_t i = 0; i < lane->series_count; i++) {
        pl_identity_drop(lane->series[i]->who);
        free(lane->series[i]);
    }
    for (size_t i = 0; i < PAGE_TIERS; i++) {
        pl_buf_free(&lane->folds[i].cells);
        pl_buf_free(&lane->folds[i].bytes);
    }
    pl_map_clear(&lane->by_key, NULL);
    pl_map_clear(&lane->by_name, NULL);
    pl_buf_free(&lane->rows);
    free(lane->series);
    free(lane->readings);
}

static struct page_series *add_series(struct page_lane *lane, struct pl_identity *who)
{
    struct page_series *series = calloc(1, sizeof(*series));

    if (!series || !PL_PUSH(lane->series, lane->series_count)) {
        free(series);
        return NULL;
    }
    pl_identity_assign(&series->who, who);
    return lane->series[lane->series_count - 1] = series;
}

/* *series is NULL if there is no room for another. */
static int find_series(struct page_lane *lane, struct pl_identity *who, struct page_series **series)
{
    struct pl_buf key = {0};

    pl_buf_add(&key, &who->key, sizeof(who->key));
    pl_buf_str(&key, who->name);
    bool failed = key.failed;
    *series = failed ? NULL : pl_map_find(&lane->by_name, key.data, key.size);
    if (!failed && !*series && (lane->series_count < PAGE_MOST_SERIES || who->key < PL_KEY_FIRST))
        failed = !(*series = add_series(lane, who)) ||
                 pl_map_add(&lane->by_name, key.data, key.size, *series);
    pl_buf_free(&key);
    return failed ? -ENOMEM : 0;
}

static int sum_as_other(struct page_lane *lane, struct pl_batch *batch, size_t at)
{
    struct pl_identity *who = pl_identity_special(PL_KEY_OTHER);
    struct pl_row *other = who ? pl_batch_row(batch, who) : NULL;
    const struct pl_row *row = pl_batch_at(batch, at);

    pl_identity_drop(who);
    if (!other)
        return -ENOMEM;
    other->flags |= row->flags & ~(unsigned)(PL_EXIT | PL_GONE);
    pl_readings_add_beside(other->readings, row->readings, batch->events);
    lane->crowded = true;
    return 0;
}

static void list_row(struct page_lane *lane, struct page_series *series, size_t at)
{
    pl_buf_add(&lane->rows, &(struct page_row){series, at}, sizeof(struct page_row));
}

/* Gives 1 if the row went into `other`. */
static int gather_row(struct page_lane *lane, struct pl_batch *batch, size_t at)
{
    struct pl_identity *who = pl_batch_at(batch, at)->who;
    struct page_series *series = pl_map_find_id(&lane->by_key, who->key);

    if (series && strcmp(series->who->name, who->name)) {
        list_row(lane, series, SIZE_MAX);
        pl_map_remove_id(&lane->by_key, who->key);
        series = NULL;
    }
    if (!series && (find_series(lane, who, &series) ||
                    (series && pl_map_add_id(&lane->by_key, who->key, series))))
        return -ENOMEM;
    if (!series)
        return sum_as_other(lane, batch, at) ? -ENOMEM : 1;
    list_row(lane, series, at);
    return 0;
}

int page_lane_gather(struct page_lane *lane, struct pl_batch *batch, const bool *wanted)
{
    bool has_other = false;

    pl_buf_clear(&lane->rows);
    for (size_t i = 0, count = batch->count; i < count; i++) {
        if (!wanted[i])
            continue;
        /* That row waits until all have been added to it. */
        int result =
            pl_batch_at(batch, i)->who->key == PL_KEY_OTHER ? 1 : gather_row(lane, batch, i);
        if (result < 0)
            return result;
        has_other |= result;
    }
    for (size_t i = 0; has_other && i < batch->count; i++) {
        if (pl_batch_at(batch, i)->who->key == PL_KEY_OTHER && gather_row(lane, batch, i))
            return -ENOMEM;
    }
    return lane->rows.failed ? -ENOMEM : 0;
}

void page_lane_count(struct page_lane *lane, const struct pl_batch *batch)
{
    const struct page_row *rows = (const struct page_row *)lane->rows.data;
    const struct pl_track *track = lane->track;
    uint64_t interval = lane->intervals++;

    lane->start_ns = interval ? lane->start_ns : batch->start_ns;
    lane->end_ns = batch->end_ns;
    lane->lost_intervals += (batch->flags & PL_LOST) != 0;
    for (size_t i = 0; i < lane->rows.size / sizeof(*rows); i++) {
        struct page_series *series = rows[i].series;
        /* Folds part this row from the last up to the highest bit in which their numbers differ. */
        uint64_t differing = (interval ^ (series->last_interval - 1)) | 1;

        lane->rows_at[PAGE_SHIFTS - 1 - __builtin_clzll(differing)]++;
        series->last_interval = interval + 1;
        if (rows[i].at == SIZE_MAX)
            continue;
        const struct pl_row *row = pl_batch_at(batch, rows[i].at);
        lane->shown_rows += pl_row_is_shown(row, track->schema.per, track->zeros);
        for (size_t j = 0; j < batch->events; j++)
            lane->readings[j].multiplexed |= row->readings[j].running < row->readings[j].enabled;
    }
}

static uint64_t bins_at(const struct page_lane *lane, unsigned shift)
{
    return lane->intervals ? ((lane->intervals - 1) >> shift) + 1 : 0;
}

static uint64_t rows_at(const struct page_lane *lane, unsigned shift)
{
    uint64_t rows = 0;

    while (shift < PAGE_SHIFTS)
        rows += lane->rows_at[shift++];
    return rows;
}

static double values_at(const struct page_lane *lane, unsigned shift, bool folded)
{
    size_t width = 1 + lane->terms + (folded ? 3 + 2 * lane->track->schema.count : lane->scripted);

    return (double)rows_at(lane, shift) * (double)width + 4 * (double)bins_at(lane, shift);
}

static int by_identity(const void *a, const void *b)
{
    return pl_identity_compare((*(struct page_series *const *)a)->who,
                               (*(struct page_series *const *)b)->who);
}

static void number(struct page_lane *lane)
{
    if (lane->series_count)
        qsort(lane->series, lane->series_count, sizeof(struct page_series *), by_identity);
    for (size_t i = 0; i < lane->series_count; i++)
        lane->series[i]->number = i;
    for (size_t i = 0; i < lane->track->schema.readings; i++) {
        lane->readings[i].term = lane->terms;
        lane->terms += lane->readings[i].multiplexed ? 5 : 1;
    }
    pl_map_clear(&lane->by_key, NULL); /* the second reading meets the same renames */
}

static double detail_values(const struct page_lane *lane)
{
    unsigned shift = lane->folds[PAGE_DETAIL].shift;

    return values_at(lane, shift, shift > 0);
}

/* The largest goes first, so that a small watch beside a huge one keeps its rows. */
static void fit_details(struct page_lane *lanes, size_t count)
{
    for (;;) {
        struct page_lane *largest = NULL;
        double total = 0;

        for (struct page_lane *lane = lanes; lane < lanes + count; lane++) {
            total += detail_values(lane);
            if (bins_at(lane, lane->folds[PAGE_DETAIL].shift) > 1 &&
                (!largest || detail_values(lane) > detail_values(largest)))
                largest = lane;
        }
        if (total <= DETAIL_VALUES || !largest)
            return;
        largest->folds[PAGE_DETAIL].shift++;
    }
}

void page_lanes_plan(struct page_lane *lanes, size_t count)
{
    double total = 1;

    for (size_t i = 0; i < count; i++) {
        number(&lanes[i]);
        total += values_at(&lanes[i], 0, false);
    }
    fit_details(lanes, count);
    for (struct page_lane *lane = lanes; lane < lanes + count; lane++) {
        double share = OVERVIEW_VALUES * values_at(lane, 0, false) / total;
        unsigned shift = lane->folds[PAGE_DETAIL].shift;
        bool few = rows_at(lane, shift) + bins_at(lane, shift) <= FEW_ROWS;

        while (bins_at(lane, shift) > (few ? FEW_BINS : MOST_BINS) ||
               (bins_at(lane, shift) > ENOUGH_BINS && values_at(lane, shift, true) > share))
            shift++;
        lane->folds[PAGE_OVERVIEW].shift = MAX(shift, 1);
    }
}
