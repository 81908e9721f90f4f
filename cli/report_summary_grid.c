/* SPDX-License-Identifier: GPL-2.0-only */
#include "report_summary_grid.h"

#include <locale.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <wchar.h>

#include "base/clock.h"
#include "base/escape.h"

enum {
    GAP = 2,
    GROUP_GAP = 4
};

void summary_grid_cell(struct summary_grid *grid, const char *format, ...)
{
    size_t *start = PL_PUSH(grid->starts, grid->count);
    char *text = NULL;
    va_list args;

    va_start(args, format);
    int size = vasprintf(&text, format, args);
    va_end(args);
    grid->text.failed |= !start || size < 0;
    if (start && size >= 0) {
        *start = grid->text.size;
        pl_escape_terminal(&grid->text, text);
        pl_buf_char(&grid->text, '\0');
    }
    if (size >= 0)
        free(text);
}

/* Of escaped text, which is UTF-8 whatever the locale is. */
static size_t width_of(const char *text)
{
    static locale_t utf8;
    mbstate_t state = {0};
    size_t width = 0;

    if (!utf8 && !(utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL)))
        return strlen(text);
    locale_t before = uselocale(utf8);
    for (size_t left = strlen(text), size; left; left -= size, text += size) {
        wchar_t wide = 0;

        if ((size = mbrtowc(&wide, text, left, &state)) > left)
            break;
        width += wcwidth(wide) < 0 ? 1 : (size_t)wcwidth(wide);
    }
    uselocale(before);
    return width;
}

static void add_padded(struct pl_buf *out, const char *text, size_t gap, size_t width, bool left)
{
    int missing = (int)pl_minus(width, width_of(text));

    pl_buf_printf(out, "%*s%s%*s", (int)gap + (left ? 0 : missing), "", text, left ? missing : 0,
                  "");
}

struct layout {
    const struct summary_grid *grid;
    const char *const *titles;
    size_t fixed, *widths;
};

static size_t gap_before(const struct layout *layout, size_t column)
{
    return layout->titles && layout->titles[column] ? GROUP_GAP : GAP;
}

static size_t group_end(const struct layout *layout, size_t column)
{
    while (++column < layout->grid->columns && layout->titles && !layout->titles[column])
        continue;
    return column;
}

static size_t span(const struct layout *layout, size_t from, size_t to)
{
    size_t width = 0;

    for (; from < to; from++)
        width += gap_before(layout, from) + layout->widths[from];
    return width;
}

/* With `out` NULL, widens the groups that are narrower than their titles. */
static void add_titles(struct pl_buf *out, const struct layout *layout, size_t from, size_t to)
{
    struct pl_buf title = {0};

    for (size_t end; from < to; from = end) {
        size_t width = span(layout, from, end = group_end(layout, from)) - GROUP_GAP;

        pl_buf_clear(&title);
        pl_escape_terminal(&title, layout->titles[from]);
        const char *text = pl_buf_text(&title) ? title.data : "";
        if (out)
            add_padded(out, text, GROUP_GAP, width, false);
        else
            layout->widths[from] += pl_minus(width_of(text), width);
    }
    pl_buf_free(&title);
}

static void write_part(struct pl_buf *out, const struct layout *layout, size_t from, size_t to)
{
    const struct summary_grid *grid = layout->grid;

    if (layout->titles) {
        pl_buf_printf(out, "%*s", (int)span(layout, 0, layout->fixed), "");
        add_titles(out, layout, from, to);
        pl_buf_end_line(out);
    }
    for (size_t i = 0; i < grid->count; i++) {
        size_t column = i % grid->columns;

        if (column < layout->fixed || (column >= from && column < to))
            add_padded(out, grid->text.data + grid->starts[i], gap_before(layout, column),
                       layout->widths[column], column < 64 && (grid->left >> column & 1));
        if (column + 1 == grid->columns)
            pl_buf_end_line(out);
    }
}

void summary_grid_write(struct pl_buf *out, struct summary_grid *grid, const char *const *titles,
                        size_t fixed, size_t width)
{
    struct layout layout = {grid, titles, fixed, calloc(grid->columns, sizeof(size_t))};
    bool sound = layout.widths && !grid->text.failed;

    out->failed |= !sound;
    for (size_t i = 0; sound && i < grid->count; i++)
        layout.widths[i % grid->columns] =
            MAX(layout.widths[i % grid->columns], width_of(grid->text.data + grid->starts[i]));
    if (sound && titles)
        add_titles(NULL, &layout, fixed, grid->columns);
    for (size_t from = fixed, to; sound && from < grid->columns; from = to) {
        to = group_end(&layout, from);
        while (to < grid->columns &&
               span(&layout, 0, fixed) + span(&layout, from, group_end(&layout, to)) <= width)
            to = group_end(&layout, to);
        pl_buf_str(out, from > fixed ? "\n" : "");
        write_part(out, &layout, from, to);
    }
    free(layout.widths);
    free(grid->starts);
    pl_buf_free(&grid->text);
    *grid = (struct summary_grid){0};
}

struct summary_text summary_exact(double value)
{
    struct summary_text out = {""};
    char digits[32];
    size_t size = 0;

    if (!(fabs(value) < 1e19) || (fabs(value) < 1000 && value != round(value)))
        return summary_rounded(value, NULL);
    int left = snprintf(digits, sizeof(digits), "%.0f", value);
    for (const char *at = digits; left--; at++) {
        out.text[size++] = *at;
        if (left && left % 3 == 0 && *at != '-')
            out.text[size++] = ',';
    }
    return out;
}

struct summary_text summary_rounded(double value, const char *unit)
{
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P", "E"};
    struct summary_text out = {"-"};
    size_t prefix = 0;

    for (; fabs(value) >= 999.5 && prefix + 1 < PL_COUNT(prefixes); prefix++)
        value /= 1000;
    if (!isnan(value))
        snprintf(out.text, sizeof(out.text), "%.*g%s%s%s", 3, value, unit ? " " : "",
                 prefixes[prefix], unit ? unit : "");
    return out;
}

struct summary_text summary_offset(uint64_t unix_ns, uint64_t origin_ns)
{
    struct summary_text out;

    snprintf(out.text, sizeof(out.text), "%.3fs", (double)pl_minus(unix_ns, origin_ns) / 1e9);
    return out;
}
