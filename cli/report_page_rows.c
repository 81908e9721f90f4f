/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Rows as the page holds them, which page/decode.js reads: varints in base64. Each bin of the
 * overview has one chunk of detail.
 *
 *   interval  start, duration and clock offset, each less the last one's; flags; how many rows;
 *             if folded, how many intervals and their time
 *   row       twice the step in series, plus 1 if flags follow; the terms; then a script's metrics,
 *             or if folded how many rows and lines, their least coverage, and each low and high
 */
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/extreme.h"
#include "report_page.h"
#include "rule/metric.h"

/* The cells of a row. Its terms follow, and then each column's low and high. */
enum {
    SERIES,
    FLAGS,
    ROWS,
    COVERAGE,
    LINES, /* in the overview: how many rows of the detail it stands for */
    TERMS,
    MOST_CELLS = TERMS + 5 * PL_MAX_EVENTS + 2 * (PL_MAX_EVENTS + PL_MAX_METRICS)
};

static void put_uint(struct pl_buf *out, uint64_t value)
{
    for (; value >= 128; value >>= 7)
        pl_buf_char(out, (char)(value | 128));
    pl_buf_char(out, (char)value);
}

static void put_difference(struct pl_buf *out, uint64_t a, uint64_t b)
{
    put_uint(out, a >= b ? (a - b) * 2 : (b - a) * 2 - 1);
}

static void put_bits(struct pl_buf *out, uint64_t bits, int bytes)
{
    for (; bytes--; bits >>= 8)
        pl_buf_char(out, (char)bits);
}

/* Twice a whole number; 1 for unknown; or 3, and a double. */
static void put_number(struct pl_buf *out, double value)
{
    uint64_t bits;

    if (value >= 0 && value < 0x1p52 && value == (double)(uint64_t)value) {
        put_uint(out, (uint64_t)value * 2);
        return;
    }
    put_uint(out, isnan(value) ? 1 : 3);
    memcpy(&bits, &value, sizeof(bits));
    put_bits(out, bits, isnan(value) ? 0 : sizeof(bits));
}

static void put_float(struct pl_buf *out, double value)
{
    float narrow = (float)value;
    uint32_t bits;

    memcpy(&bits, &narrow, sizeof(bits));
    put_bits(out, bits, sizeof(bits));
}

static void write_base64(FILE *out, const struct pl_buf *bytes)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

    for (size_t at = 0; at < bytes->size; at += 3) {
        size_t count = MIN(bytes->size - at, 3);
        uint32_t group = 0;

        for (size_t i = 0; i < count; i++)
            group |= (uint32_t)(unsigned char)bytes->data[at + i] << (16 - 8 * i);
        for (size_t i = 0; i < 4; i++)
            putc_unlocked(i <= count ? digits[group >> (18 - 6 * i) & 63] : '=', out);
    }
}

static size_t width_of(const struct page_lane *lane)
{
    return TERMS + lane->terms + 2 * lane->track->schema.count;
}

static void put_interval(struct page_lane *lane, struct page_fold *fold, size_t rows)
{
    const struct page_interval *now = &fold->open, *last = &fold->written;
    bool first = !fold->bytes.size;

    put_difference(&fold->bytes, now->start_ns, first ? lane->origin_ns : last->end_ns);
    put_difference(&fold->bytes, now->end_ns - now->start_ns,
                   first ? 0 : last->end_ns - last->start_ns);
    /* Either offset may be negative, as the difference of two clocks. */
    put_difference(&fold->bytes, now->unix_offset_ns + INT64_MAX,
                   (first ? lane->track->unix_offset_ns : last->unix_offset_ns) + INT64_MAX);
    put_uint(&fold->bytes, now->flags);
    put_uint(&fold->bytes, rows);
    if (fold->shift) {
        put_uint(&fold->bytes, now->count);
        put_uint(&fold->bytes, now->counted_ns);
    }
    fold->written = *now;
}

/* Rows go in the order of their series. `next` is the least that this one's can be. */
static void put_row(const struct page_lane *lane, struct page_fold *fold, const double *cells,
                    size_t next)
{
    const struct pl_schema *schema = &lane->track->schema;
    const double *peaks = cells + TERMS + lane->terms;
    bool usual = cells[FLAGS] == (fold->open.flags | PL_RAN | PAGE_SHOWN);

    put_uint(&fold->bytes, ((size_t)cells[SERIES] - next) * 2 + !usual);
    if (!usual)
        put_uint(&fold->bytes, (uint64_t)cells[FLAGS]);
    for (size_t i = 0; i < lane->terms; i++)
        put_number(&fold->bytes, cells[TERMS + i]);
    for (size_t i = schema->events; !fold->shift && i < schema->count; i++) {
        if (schema->columns[i].function)
            put_number(&fold->bytes, peaks[2 * i + 1]);
    }
    if (!fold->shift)
        return;
    put_uint(&fold->bytes, (uint64_t)cells[ROWS]);
    put_uint(&fold->bytes, (uint64_t)cells[LINES]);
    put_float(&fold->bytes, cells[COVERAGE]);
    for (size_t i = 0; i < 2 * schema->count; i++)
        put_float(&fold->bytes, peaks[i]);
}

static int by_series(const void *a, const void *b)
{
    return (int)(((const double *)a)[SERIES] - ((const double *)b)[SERIES]);
}

static void close_fold(struct page_lane *lane, enum page_tier tier)
{
    struct page_fold *fold = &lane->folds[tier];
    size_t width = width_of(lane), count = fold->cells.size / sizeof(double) / width, next = 0;
    double *cells = (double *)fold->cells.data;
    bool sorted = true;

    if (!fold->open.count)
        return;
    for (size_t i = 1; i < count; i++)
        sorted &= cells[(i - 1) * width + SERIES] < cells[i * width + SERIES];
    if (!sorted)
        qsort(cells, count, width * sizeof(double), by_series);
    put_interval(lane, fold, count);
    for (; count--; cells += width) {
        struct page_series *series = lane->series[(size_t)cells[SERIES]];
        size_t above = series->held[PAGE_OVERVIEW];

        if (tier == PAGE_DETAIL && above && cells[ROWS] > 0)
            ((double *)lane->folds[PAGE_OVERVIEW].cells.data)[(above - 1) * width + LINES]++;
        put_row(lane, fold, cells, next);
        series->held[tier] = 0;
        next = series->number + 1;
    }
    fold->cells.size = 0;
    fold->open = (struct page_interval){0};
}

/* As page/values.js has it: an event by the second, a clock in percent of a CPU. */
static double charted(const struct pl_track *track, size_t index, const struct pl_view *view)
{
    const struct pl_column *column = &track->schema.columns[index];
    double value = view->values[index], ns = (double)view->duration_ns;

    if (index >= track->schema.events || column->is_level)
        return value;
    if (page_column_reading(track, index))
        ns = MAX(ns, (double)PL_OS_PERIOD);
    return ns > 0 ? value * (column->is_clock ? 100 : 1e9) / ns : NAN;
}

static void take_terms(const struct page_lane *lane, const struct pl_row *row, unsigned flags,
                       double *terms)
{
    bool unknown = (flags & PL_LOST) && !(flags & PL_RAN);

    for (size_t i = 0; i < lane->track->schema.readings; i++) {
        const struct pl_reading *reading = &row->readings[i];
        double *to = terms + lane->readings[i].term;

        if (pl_reading_is_os(reading)) {
            to[0] = pl_reading_estimate(reading);
        } else if (!unknown && (flags & PAGE_SHOWN) && !lane->readings[i].extreme) {
            to[0] = (double)reading->count;
            if (!lane->readings[i].multiplexed)
                continue;
            to[1] = (double)reading->enabled;
            to[2] = (double)reading->running;
            to[3] = (double)reading->inferred;
            to[4] = (double)reading->inferred_ns;
        }
    }
}

static void take_cells(const struct page_lane *lane, const struct pl_batch *batch,
                       const struct page_row *listed, double *cells)
{
    const struct pl_track *track = lane->track;
    double *peaks = cells + TERMS + lane->terms;
    struct pl_view view;

    cells[SERIES] = (double)listed->series->number;
    cells[FLAGS] = PL_GONE;
    cells[ROWS] = cells[LINES] = 0;
    cells[COVERAGE] = 1;
    for (size_t i = TERMS; i < width_of(lane); i++)
        cells[i] = NAN;
    if (listed->at == SIZE_MAX)
        return;
    const struct pl_row *row = pl_batch_at(batch, listed->at);
    bool shown = pl_row_is_shown(row, track->schema.per, track->zeros);
    pl_view_init(&view, &track->schema, batch, row);
    unsigned flags =
        (view.flags & (PL_PUBLIC_FLAGS | PL_RAN | PL_GONE | PL_BACKLOG)) | (shown ? PAGE_SHOWN : 0);
    cells[FLAGS] = flags;
    take_terms(lane, row, flags, cells + TERMS);
    if (!shown)
        return;
    cells[ROWS] = 1;
    cells[COVERAGE] = view.coverage;
    pl_view_complete(&view);
    for (size_t i = 0; i < track->schema.count; i++) {
        const struct pl_column *column = &track->schema.columns[i];

        /* A backlog has no rate. What a script made of it is the script's affair. */
        if (!(flags & PL_BACKLOG) || column->is_level || column->function)
            peaks[2 * i] = peaks[2 * i + 1] = charted(track, i, &view);
    }
}

static void merge(const struct page_lane *lane, double *to, const double *from)
{
    const struct pl_schema *schema = &lane->track->schema;

    to[FLAGS] = ((unsigned)to[FLAGS] & ~(unsigned)PL_GONE) | (unsigned)from[FLAGS];
    to[ROWS] += from[ROWS];
    to[COVERAGE] = MIN(to[COVERAGE], from[COVERAGE]);
    for (const struct page_reading *it = lane->readings; it < lane->readings + schema->readings;
         it++) {
        for (size_t i = TERMS + it->term, end = i + (it->multiplexed ? 5 : 1); i < end; i++) {
            if (it->extreme)
                to[i] = it->extreme == PL_OS_LEAST ? fmin(to[i], from[i]) : fmax(to[i], from[i]);
            else if (isnan(to[i]) || (it->is_level && (from[ROWS] > 0 || !isnan(from[i]))))
                to[i] = from[i];
            else if (!isnan(from[i]))
                to[i] += from[i];
        }
    }
    for (size_t i = TERMS + lane->terms; i < width_of(lane); i += 2) {
        to[i] = fmin(to[i], from[i]);
        to[i + 1] = fmax(to[i + 1], from[i + 1]);
    }
}

static void hold(struct page_lane *lane, enum page_tier tier, struct page_series *series,
                 const double *cells)
{
    struct pl_buf *held = &lane->folds[tier].cells;
    size_t size = width_of(lane) * sizeof(double);

    if (series->held[tier]) {
        merge(lane, (double *)(held->data + (series->held[tier] - 1) * size), cells);
        return;
    }
    pl_buf_add(held, cells, size);
    series->held[tier] = held->failed ? 0 : held->size / size;
}

static int close_chunk(struct page_lane *lane, FILE *out)
{
    struct pl_buf *detail = &lane->folds[PAGE_DETAIL].bytes;

    for (enum page_tier tier = 0; tier < PAGE_TIERS; tier++) {
        close_fold(lane, tier);
        if (lane->folds[tier].bytes.failed || lane->folds[tier].cells.failed)
            return -ENOMEM;
    }
    if (!detail->size)
        return 0;
    fprintf(out, "<template id=\"rows-%zu-%zu\">", lane->track->index, lane->chunks++);
    write_base64(out, detail);
    fputs("</template>\n", out);
    pl_buf_clear(detail);
    return 0;
}

static bool is_full(const struct page_fold *fold)
{
    return fold->open.count >> fold->shift;
}

int page_lane_write(struct page_lane *lane, const struct pl_batch *batch, FILE *out)
{
    const struct page_row *rows = (const struct page_row *)lane->rows.data;
    double cells[MOST_CELLS];

    for (size_t tier = 0; tier < PAGE_TIERS; tier++) {
        struct page_interval *open = &lane->folds[tier].open;

        open->start_ns = open->count++ ? open->start_ns : batch->start_ns;
        open->end_ns = batch->end_ns;
        open->unix_offset_ns = batch->unix_offset_ns;
        open->counted_ns += batch->end_ns - batch->start_ns;
        open->flags |= batch->flags & PL_PUBLIC_FLAGS;
    }
    for (size_t i = 0; i < lane->rows.size / sizeof(*rows); i++) {
        take_cells(lane, batch, &rows[i], cells);
        hold(lane, PAGE_DETAIL, rows[i].series, cells);
        hold(lane, PAGE_OVERVIEW, rows[i].series, cells);
    }
    if (is_full(&lane->folds[PAGE_DETAIL]))
        close_fold(lane, PAGE_DETAIL);
    return is_full(&lane->folds[PAGE_OVERVIEW]) ? close_chunk(lane, out) : 0;
}

int page_lane_finish(struct page_lane *lane, FILE *out)
{
    int result = close_chunk(lane, out);

    fprintf(out, "<template id=\"overview-%zu\">", lane->track->index);
    write_base64(out, &lane->folds[PAGE_OVERVIEW].bytes);
    fputs("</template>\n", out);
    return result;
}
