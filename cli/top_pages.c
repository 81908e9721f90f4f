/* SPDX-License-Identifier: GPL-2.0-only */
/* The pages that take the table's place: the help, and the warnings in full. */
#include <curses.h>
#include <sys/param.h>

#include "top_pen.h"

enum {
    TERM = 16, /* cells, before its meaning */
    LEAST_MEANING = 24,
    WIDEST = 100
};

static const struct entry {
    const char *term, *meaning;
} help[] = {
    {"Left Right < >", "sort by another column, and plot it"},
    {"P N r", "sort by CPU; by pid; in reverse"},
    {"Up Down k j", "scroll; also PgUp, PgDn, Home and End"},
    {"/", "filter by name or pid; Enter keeps it, Esc clears it"},
    {"i", "only the rows that ran"},
    {"t", "totals since the start, or rates"},
    {"Space", "pause the screen; counting goes on"},
    {"H G", "threads or cgroups, and again for processes"},
    {"+ -", "a longer or shorter interval"},
    {"w", "warnings, and why something is not counted"},
    {"q", "quit"},
    {"", ""},
    {"CPU%", "time on a CPU; 100 is one whole CPU"},
    {"IPC MISS%", "instructions per cycle; cache misses per reference"},
    {"SWITCH MIGR", "context switches; moves to another CPU"},
    {"FAULT MAJOR", "page faults; those that had to wait for a disk"},
    {"? -", "unknown, which is not zero; a ratio with nothing to divide by"},
    {"COVER", "counted for only this share of the time, and scaled up"},
    {"lost part", "records were lost; counts may be missing, or another task's"},
    {"late exit", "longer than one interval; it has ended"},
    {"sparklines", "a cell for each interval, on the scale in the heading"},
};

/* Lines are numbered from 0, and only `height` of them from `first` are drawn. */
struct sheet {
    int line, first, y, height;
    bool utf8;
};

static void put(const struct sheet *sheet, int x, enum top_style style, const char *text, int size)
{
    int row = sheet->line - sheet->first;

    if (row >= 0 && row < sheet->height)
        top_write(&(struct top_pen){sheet->y + row, x, sheet->utf8}, style, "%.*s", size, text);
}

static void wrap(struct sheet *sheet, int x, const char *text)
{
    int width = MAX(MIN(COLS, WIDEST) - x, 1);

    do {
        int size = (int)strlen(text);

        if (size > width) {
            const char *space = memrchr(text, ' ', (size_t)width + 1);

            size = space && space > text ? (int)(space - text) : width;
        }
        put(sheet, x, TOP_PLAIN, text, size);
        sheet->line++;
        text += size + strspn(text + size, " ");
    } while (*text);
}

static void write_help(struct sheet *sheet)
{
    bool narrow = COLS < TERM + LEAST_MEANING;

    for (size_t i = 0; i < PL_COUNT(help); i++) {
        put(sheet, 0, TOP_STRONG, help[i].term, TERM);
        sheet->line += narrow && help[i].term[0];
        wrap(sheet, narrow ? 1 : TERM, help[i].meaning);
    }
}

static void write_warnings(struct sheet *sheet, const struct top_source *source)
{
    const struct pl_strings *lists[] = {&source->reasons, &source->warnings};

    for (size_t n = 0; n < PL_COUNT(lists); n++) {
        for (size_t i = 0; i < lists[n]->count; i++) {
            sheet->line += sheet->line > 0;
            wrap(sheet, 0, lists[n]->items[i]);
        }
    }
    if (!sheet->line)
        wrap(sheet, 0, "There are no warnings.");
}

static int write_page(const struct top *top, struct sheet sheet)
{
    if (top->page == TOP_HELP)
        write_help(&sheet);
    else
        write_warnings(&sheet, top->source);
    return sheet.line;
}

int top_page_draw(struct top *top, int y, int height)
{
    int count = write_page(top, (struct sheet){0}), *first = &top->first[top->page];

    top->room = height;
    *first = MAX(0, MIN(*first, count - height));
    return write_page(top, (struct sheet){0, *first, y, height, top->utf8});
}
