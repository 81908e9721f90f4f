/* SPDX-License-Identifier: GPL-2.0-only */
#include "top_pen.h"

#include <curses.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>

#include "top_text.h"

static attr_t styles[TOP_STYLES];

void top_styles_make(bool colours)
{
    static const struct {
        attr_t plain, coloured;
        short ink, paper; /* -1 is the terminal's own */
    } looks[TOP_STYLES] = {
        [TOP_PLAIN] = {A_NORMAL, A_NORMAL, -1, -1},
        [TOP_STRONG] = {A_BOLD, A_BOLD, -1, -1},
        [TOP_FAINT] = {A_DIM, A_DIM, -1, -1},
        [TOP_HEADING] = {A_REVERSE, A_REVERSE, -1, -1},
        [TOP_SORTED] = {A_REVERSE | A_BOLD, A_NORMAL, COLOR_BLACK, COLOR_CYAN},
        [TOP_GRAPH] = {A_NORMAL, A_NORMAL, COLOR_CYAN, -1},
        [TOP_CAUTION] = {A_NORMAL, A_NORMAL, COLOR_YELLOW, -1},
        [TOP_ALARM] = {A_BOLD, A_BOLD, COLOR_RED, -1},
    };

    colours = colours && has_colors() && start_color() == OK && use_default_colors() == OK;
    for (int i = 0; i < TOP_STYLES; i++) {
        bool inked =
            colours && looks[i].ink >= 0 && init_pair((short)i, looks[i].ink, looks[i].paper) == OK;

        styles[i] = inked ? looks[i].coloured | COLOR_PAIR(i) : looks[i].plain;
    }
}

static void put(struct top_pen *pen, enum top_style style, struct pl_buf *text, int width)
{
    attrset(styles[style]);
    if (width > 0 && pl_buf_text(text))
        mvaddstr(pen->y, pen->x, text->data);
    pen->x += width;
    pl_buf_free(text);
}

void top_write(struct top_pen *pen, enum top_style style, const char *format, ...)
{
    struct pl_buf fitted = {0};
    char text[2048];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    put(pen, style, &fitted, top_fit(&fitted, text, COLS - pen->x, false, pen->utf8));
}

void top_cell(struct top_pen *pen, enum top_style style, const char *text, int width,
              enum top_align align)
{
    struct pl_buf fitted = {0}, padded = {0};
    int room = MAX(MIN(width, COLS - pen->x), 0);
    int gap = room - top_fit(&fitted, align == TOP_RIGHT && room < width ? "" : text, room,
                             align == TOP_TAIL, pen->utf8);

    pl_buf_printf(&padded, "%*s%s%*s", align == TOP_RIGHT ? gap : 0, "",
                  pl_buf_text(&fitted) ? fitted.data : "", align == TOP_RIGHT ? 0 : gap, "");
    pl_buf_free(&fitted);
    put(pen, style, &padded, room);
}
