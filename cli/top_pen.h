/* SPDX-License-Identifier: GPL-2.0-only */
/* Writes on one line of the screen, and never past its end. All text goes through here. */
#ifndef TOP_PEN_H
#define TOP_PEN_H

#include "top.h"

enum top_style {
    TOP_PLAIN,
    TOP_STRONG,
    TOP_FAINT,
    TOP_HEADING,
    TOP_SORTED, /* the heading of the column that orders the rows */
    TOP_GRAPH,
    TOP_CAUTION,
    TOP_ALARM,
    TOP_STYLES
};

enum top_align {
    TOP_LEFT,
    TOP_RIGHT,
    TOP_TAIL /* left, and if it is too long its end is kept */
};

struct top_pen {
    int y, x;
    bool utf8;
};

/* Once the screen is open. */
void top_styles_make(bool colours);
/* Takes as many cells as the text needs. */
void top_write(struct top_pen *pen, enum top_style style, const char *format, ...) PL_PRINTF(3, 4);
/* Takes `width` cells. A number that would be cut at the edge of the screen is left out. */
void top_cell(struct top_pen *pen, enum top_style style, const char *text, int width,
              enum top_align align);

/* top_table.c: the heading, the sum and the rows, on so many lines from `y`. Returns how many
 * columns did not fit. */
int top_table_draw(struct top *top, const struct top_model *model, const struct top_list *list,
                   int y, int height);
/* top_pages.c: the help or the warnings, likewise. Returns how many lines there are in all. */
int top_page_draw(struct top *top, int y, int height);

#endif
