/* SPDX-License-Identifier: GPL-2.0-only */
/* Text in aligned columns, and numbers for people. */
#ifndef CLI_REPORT_SUMMARY_GRID_H
#define CLI_REPORT_SUMMARY_GRID_H

#include "base/buf.h"

/* Filled line by line. Start with the number of columns, and zero the rest. */
struct summary_grid {
    size_t columns;
    uint64_t left; /* a bit for each of the first columns that is text, not numbers */
    /* Private. */
    struct pl_buf text;
    size_t *starts, count;
};

/* The next cell. Control characters are escaped here. */
void summary_grid_cell(struct summary_grid *grid, const char *format, ...) PL_PRINTF(2, 3);
/*
 * Indented, and then emptied. What is too wide goes on below, beside the first `fixed` columns
 * again. Where `titles` is not NULL, a column that has one begins a group that stays together.
 */
void summary_grid_write(struct pl_buf *out, struct summary_grid *grid, const char *const *titles,
                        size_t fixed, size_t width);

struct summary_text {
    char text[48];
};
/* NaN is a dash in both. "1,234,567" */
struct summary_text summary_exact(double value);
/* Three digits or so: "0.0123", "1.23", "123k". With a unit, "123 kB". */
struct summary_text summary_rounded(double value, const char *unit);
/* As --from takes it: "12.345s" */
struct summary_text summary_offset(uint64_t unix_ns, uint64_t origin_ns);

#endif
