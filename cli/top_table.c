/* SPDX-License-Identifier: GPL-2.0-only */
/* The table: which columns fit, and their cells. */
#include <curses.h>
#include <stdio.h>
#include <sys/param.h>

#include "top_pen.h"
#include "top_text.h"

/* Widths in cells. Those of columns include the space before them. */
enum {
    ID = 8,
    NOTE = 5,
    COVER = 6,
    LEAST_NAME = 8,
    TASK_NAME = 16,
    CGROUP_NAME = 28,
    LEAST_SPARK = 12
};

struct layout {
    const struct top *top;
    const struct top_model *model;
    int pid, tid, name, note, cover, spark; /* 0 for what is left out */
    int values[TOP_MOST_COLUMNS];
    size_t plotted; /* the column of the sparklines */
};

static int width_of(const struct top_column *column, enum top_span span)
{
    int title = (int)strlen(top_title(column, span).text);

    return 1 + MAX(top_value_width(column->kind, span), title + 1);
}

/* Gives a part its width, if there is that much left. */
static bool grant(int *left, int *part, int width)
{
    if (width - *part > *left)
        return false;
    *left -= width - *part;
    *part = width;
    return true;
}

static void grow(int *left, int *part, int most)
{
    grant(left, part, MAX(*part, MIN(most, *part + *left)));
}

/* In the order of need: a name, the value that sorts, how far to trust it, and then the rest. */
static struct layout lay_out(const struct top *top, const struct top_model *model)
{
    struct layout layout = {top, model, .plotted = (size_t)MAX(top->choice.sort, 0)};
    enum pl_per per = top->options.per;
    enum top_span span = top->choice.span;
    int left = COLS, name = per == PL_PER_CGROUP ? CGROUP_NAME : TASK_NAME;

    grow(&left, &layout.name, LEAST_NAME);
    if (!grant(&left, &layout.values[layout.plotted],
               width_of(&model->columns[layout.plotted], span)))
        grant(&left, &layout.values[layout.plotted],
              1 + top_value_width(model->columns[layout.plotted].kind, span));
    grant(&left, &layout.note, NOTE);
    if (model->estimated)
        grant(&left, &layout.cover, COVER);
    if (per != PL_PER_CGROUP)
        grant(&left, per == PL_PER_THREAD ? &layout.tid : &layout.pid, ID);
    grow(&left, &layout.name, name);
    if (per == PL_PER_THREAD)
        grant(&left, &layout.pid, ID);
    if (COLS >= 70)
        grant(&left, &layout.spark, LEAST_SPARK);
    for (size_t i = 0; i < model->column_count; i++) {
        if (i != layout.plotted &&
            !grant(&left, &layout.values[i], width_of(&model->columns[i], span)))
            break;
    }
    if (layout.spark || left >= LEAST_SPARK)
        grow(&left, &layout.spark, 2 * LEAST_SPARK);
    grow(&left, &layout.name, name * 3 / 2);
    if (layout.spark)
        grow(&left, &layout.spark, TOP_HISTORY + 1);
    grow(&left, &layout.name, name * 3);
    return layout;
}

/* The arrow does the work of colour where there is none. */
static void draw_title(struct top_pen *pen, const struct top_choice *choice, int sort,
                       const char *title, int width, enum top_align align)
{
    bool falls = (sort >= 0) != choice->reversed, sorted = sort == choice->sort;
    const char *arrow = !sorted ? "" : pen->utf8 ? (falls ? "▼" : "▲") : (falls ? "v" : "^");
    char text[sizeof(struct top_text) + 8];

    snprintf(text, sizeof(text), "%s%s", align == TOP_RIGHT ? arrow : title,
             align == TOP_RIGHT ? title : arrow);
    top_cell(pen, sorted ? TOP_SORTED : TOP_HEADING, text, width, align);
}

static void draw_heading(struct top_pen pen, const struct layout *layout, double peak)
{
    const struct top_choice *choice = &layout->top->choice;
    const struct top_model *model = layout->model;
    const struct top_column *plotted = &model->columns[layout->plotted];
    struct top_text title = top_title(plotted, TOP_NOW);
    struct top_text most = top_value_text(peak, plotted->kind, TOP_NOW);
    char text[3 * sizeof(title)];

    top_cell(&(struct top_pen){pen.y, 0, pen.utf8}, TOP_HEADING, "", COLS, TOP_LEFT);
    if (layout->pid) {
        draw_title(&pen, choice, TOP_BY_ID, "PID", ID - 1, TOP_RIGHT);
        pen.x++;
    }
    top_cell(&pen, TOP_HEADING, "TID ", layout->tid, TOP_RIGHT);
    draw_title(&pen, choice, TOP_BY_NAME,
               layout->top->options.per == PL_PER_CGROUP ? "CGROUP" : "NAME", layout->name,
               TOP_LEFT);
    for (size_t i = 0; i < model->column_count; i++)
        draw_title(&pen, choice, (int)i, top_title(&model->columns[i], choice->span).text,
                   layout->values[i], TOP_RIGHT);
    top_cell(&pen, TOP_HEADING, "COVER", layout->cover, TOP_RIGHT);
    top_cell(&pen, TOP_HEADING, "NOTE", layout->note, TOP_RIGHT);
    if (snprintf(text, sizeof(text), " %s 0-%s", title.text, most.text) > layout->spark)
        snprintf(text, sizeof(text), " 0-%s", most.text);
    top_cell(&pen, TOP_HEADING, peak > 0 ? text : "", layout->spark, TOP_LEFT);
}

static void draw_id(struct top_pen *pen, enum top_style style, int id, int width)
{
    char text[16];

    snprintf(text, sizeof(text), "%d ", id);
    top_cell(pen, style, id > 0 ? text : "", width, TOP_RIGHT);
}

static void draw_name(struct top_pen *pen, enum top_style style, const struct layout *layout,
                      const struct pl_identity *who)
{
    char text[32];

    if (who && who->key >= PL_KEY_FIRST) {
        top_cell(pen, style, who->name, layout->name, who->pid > 0 ? TOP_LEFT : TOP_TAIL);
        return;
    }
    snprintf(text, sizeof(text), "(%s)", who ? who->name : "all");
    top_cell(pen, style, text, layout->name, TOP_LEFT);
}

static void draw_trust(struct top_pen *pen, const struct layout *layout,
                       const struct top_figures *figures)
{
    char text[16];

    /* Rounded down, so that 100% means all of it. */
    snprintf(text, sizeof(text), "%d%%", (int)(figures->coverage * 100));
    top_cell(pen, figures->coverage < 0.9 ? TOP_CAUTION : TOP_FAINT,
             figures->coverage < 1 ? text : "", layout->cover, TOP_RIGHT);
    top_cell(pen,
             figures->flags & PL_LOST                  ? TOP_ALARM
             : figures->flags & (PL_PARTIAL | PL_LATE) ? TOP_CAUTION
                                                       : TOP_FAINT,
             top_flag_text(figures->flags), layout->note, TOP_RIGHT);
}

static void draw_row(struct top_pen pen, const struct layout *layout, const struct top_row *row,
                     double peak)
{
    const struct top_model *model = layout->model;
    enum top_span span = layout->top->choice.span;
    const struct top_figures *figures = &row->spans[span];
    enum top_style style = !row->who                  ? TOP_STRONG
                           : figures->flags & PL_GONE ? TOP_FAINT
                                                      : TOP_PLAIN;
    struct pl_buf spark = {0};

    draw_id(&pen, style, row->who ? row->who->pid : 0, layout->pid);
    draw_id(&pen, style, row->who ? row->who->tid : 0, layout->tid);
    draw_name(&pen, style, layout, row->who);
    for (size_t i = 0; i < model->column_count; i++) {
        double value = figures->values[i];
        bool is_blank = value == 0 || isinf(value);

        top_cell(&pen,
                 isnan(value) ? TOP_CAUTION
                 : is_blank   ? TOP_FAINT
                              : style,
                 top_value_text(value, model->columns[i].kind, span).text, layout->values[i],
                 TOP_RIGHT);
    }
    draw_trust(&pen, layout, figures);
    for (int age = layout->spark - 2; age >= 0; age--)
        pl_buf_str(&spark, top_spark(top_row_past(model, row, layout->plotted, (size_t)age), peak,
                                     pen.utf8));
    top_cell(&pen, TOP_GRAPH, pl_buf_text(&spark) ? spark.data : "", layout->spark, TOP_RIGHT);
    pl_buf_free(&spark);
}

int top_table_draw(struct top *top, const struct top_model *model, const struct top_list *list,
                   int y, int height)
{
    struct layout layout = lay_out(top, model);
    size_t intervals = (size_t)MAX(layout.spark - 1, 0);
    bool has_heading = height >= 2, has_sum = height >= 4 && model->steps;
    const struct top_row *all = model->all;
    int *first = &top->first[TOP_TABLE], hidden = 0;

    top->room = height - has_heading - has_sum;
    *first = MAX(0, MIN(*first, (int)list->count - top->room));
    const struct top_row *const *rows = list->rows + *first;
    size_t count = MIN(list->count - (size_t)*first, (size_t)top->room);
    double peak = top_peak(model, rows, count, layout.plotted, intervals);

    if (has_heading)
        draw_heading((struct top_pen){y++, 0, top->utf8}, &layout, peak);
    if (has_sum)
        draw_row((struct top_pen){y++, 0, top->utf8}, &layout, all,
                 top_peak(model, &all, 1, layout.plotted, intervals));
    for (size_t i = 0; i < count; i++)
        draw_row((struct top_pen){y++, 0, top->utf8}, &layout, rows[i], peak);
    if (!count)
        top_write(&(struct top_pen){y, 0, top->utf8}, TOP_FAINT, "%s",
                  !model->steps             ? "Counting the first interval."
                  : top->choice.filter[0]   ? "Nothing matches the filter; Esc clears it."
                  : top->choice.active_only ? "Nothing ran; i lists the rest."
                                            : "There is nothing to count yet.");
    for (size_t i = 0; i < model->column_count; i++)
        hidden += !layout.values[i];
    return hidden;
}
