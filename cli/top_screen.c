/* SPDX-License-Identifier: GPL-2.0-only */
/* The screen as a whole: the terminal, and the lines above and below the table. */
#include <curses.h>
#include <inttypes.h>
#include <langinfo.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "top_pen.h"

static SCREEN *screen;

int top_screen_open(struct top *top, struct pl_error *error)
{
    const char *type = getenv("TERM");

    screen = newterm(NULL, stdout, stdin);
    if (!screen || !tigetstr("cup")) {
        const char *why = screen ? "cannot move its cursor" : "is not known here";

        top_screen_close();
        return pl_fail(error, ENOTTY,
                       "the terminal type \"%.60s\" %s; set TERM to another, such as xterm",
                       type ? type : "", why);
    }
    top->utf8 = !top->options.ascii && !strcmp(nl_langinfo(CODESET), "UTF-8");
    cbreak();
    noecho();
    keypad(stdscr, TRUE);
    nodelay(stdscr, TRUE);
    if (!getenv("ESCDELAY"))
        set_escdelay(50);
    curs_set(0);
    top_styles_make(!top->options.plain);
    return 0;
}

void top_screen_close(void)
{
    if (!screen)
        return;
    endwin();
    delscreen(screen);
    screen = NULL;
}

/* Adds an item to a line, unless it would not fit whole. */
static void item(struct top_pen *pen, enum top_style style, struct pl_buf *text)
{
    int gap = pen->x ? 2 : 0;

    if (pl_buf_text(text) && (!pen->x || pen->x + gap + (int)text->size <= COLS)) {
        pen->x += gap;
        top_write(pen, style, "%s", text->data);
    }
    pl_buf_free(text);
}

#define ITEM(pen, style, ...)                                                                      \
    do {                                                                                           \
        struct pl_buf text_ = {0};                                                                 \
                                                                                                   \
        pl_buf_printf(&text_, __VA_ARGS__);                                                        \
        item(pen, style, &text_);                                                                  \
    } while (0)

static const char *noun(enum pl_per per, size_t count)
{
    if (per == PL_PER_PROCESS)
        return count == 1 ? "process" : "processes";
    if (per == PL_PER_THREAD)
        return count == 1 ? "thread" : "threads";
    return count == 1 ? "cgroup" : "cgroups";
}

static void draw_clock(struct top_pen *pen, uint64_t unix_ns)
{
    time_t seconds = (time_t)(unix_ns / PL_SECOND);
    struct tm parts;
    char text[16];

    if (COLS - pen->x >= 10 && localtime_r(&seconds, &parts) &&
        strftime(text, sizeof(text), "%T", &parts))
        top_cell(pen, TOP_PLAIN, text, COLS - pen->x, TOP_RIGHT);
}

static void draw_summary(struct top_pen pen, const struct top *top, const struct top_model *model,
                         const struct top_list *list)
{
    if (COLS >= 60)
        ITEM(&pen, TOP_STRONG, "pmulua top");
    if (top->paused)
        ITEM(&pen, TOP_SORTED, " PAUSED ");
    if (model->steps)
        ITEM(&pen, TOP_PLAIN, "%zu %s, %zu ran", list->known, noun(top->options.per, list->known),
             list->ran);
    else
        ITEM(&pen, TOP_PLAIN, "%s", noun(top->options.per, 0));
    if (top->choice.span == TOP_TOTAL)
        ITEM(&pen, TOP_STRONG, "totals of %.*fs", top->options.every_ns % PL_SECOND != 0,
             (double)(model->end_ns - model->start_ns) / 1e9);
    ITEM(&pen, TOP_PLAIN, "every %s", pl_format_duration(top->options.every_ns).text);
    if (top->source->whole_system && model->steps && top->choice.span == TOP_NOW &&
        !isnan(model->idle))
        ITEM(&pen, TOP_PLAIN, "%.0f%% idle", 100 * model->idle);
    if (model->steps)
        draw_clock(&pen, model->unix_ns);
}

/* What the numbers below do not cover. Returns whether there was anything to say. */
static bool draw_limits(struct top_pen pen, const struct top *top, const struct top_model *model)
{
    const struct top_source *source = top->source;

    if (top->over)
        ITEM(&pen, TOP_ALARM, "every process has exited");
    if (model->lost)
        ITEM(&pen, TOP_ALARM, "records lost in %" PRIu64 " of %" PRIu64 " intervals", model->lost,
             model->steps);
    for (size_t i = 0; i < source->limits.count; i++) {
        pen.x += pen.x ? 2 : 0;
        top_write(&pen, TOP_CAUTION, "%s", source->limits.items[i]);
    }
    if (source->warning_count)
        ITEM(&pen, TOP_CAUTION, "%zu warning%s", source->warning_count,
             source->warning_count == 1 ? "" : "s");
    if (source->limits.count || source->warning_count)
        ITEM(&pen, TOP_FAINT, "(w says why)");
    return pen.x > 0;
}

static void draw_hints(struct top_pen *pen, int end)
{
    static const char *const hints[][2] = {
        {"h", "help"},      {"q", "quit"},   {"<>", "sort"},   {"/", "filter"},
        {"Space", "pause"}, {"t", "totals"}, {"H", "threads"}, {"G", "cgroups"},
    };

    for (size_t i = 0; i < PL_COUNT(hints); i++) {
        if (pen->x + (int)(strlen(hints[i][0]) + 1 + strlen(hints[i][1])) > end)
            return;
        top_write(pen, TOP_STRONG, "%s", hints[i][0]);
        top_write(pen, TOP_FAINT, " %s", hints[i][1]);
        pen->x += 2;
    }
}

/* `count` lines can be scrolled through, and `hidden` columns did not fit. */
static void draw_foot(struct top_pen pen, const struct top *top, int count, int hidden)
{
    const struct top_source *source = top->source;
    int first = top->first[top->page];
    char place[80] = "";

    if (top->message.text[0]) {
        top_write(&pen, TOP_ALARM, "%s", top->message.text);
        return;
    }
    if (!top->typing && source->warning_count > top->warnings_seen && source->warnings.count) {
        top_write(&pen, TOP_CAUTION, "%s", source->warnings.items[source->warnings.count - 1]);
        return;
    }
    int size = hidden
                   ? snprintf(place, sizeof(place), "  +%d column%s", hidden, hidden > 1 ? "s" : "")
                   : 0;
    if (count > top->room)
        size += snprintf(place + size, sizeof(place) - (size_t)size, "  %d-%d of %d", first + 1,
                         first + top->room, count);
    if (top->page != TOP_TABLE) {
        top_write(&pen, TOP_FAINT, "Any other key goes back; arrows scroll.");
    } else if (top->typing) {
        top_write(&pen, TOP_STRONG, "filter: %s", top->choice.filter);
        top_write(&pen, TOP_HEADING, " ");
        ITEM(&pen, TOP_FAINT, "Enter keeps it, Esc clears it");
    } else {
        if (top->choice.filter[0])
            top_write(&pen, TOP_CAUTION, "filter: %s  ", top->choice.filter);
        if (top->choice.active_only)
            top_write(&pen, TOP_CAUTION, "only those that ran  ");
        draw_hints(&pen, MAX(COLS - size, 6));
        pen.x = MAX(pen.x - 2, 0);
    }
    if (pen.x + size <= COLS)
        top_cell(&pen, TOP_FAINT, place, COLS - pen.x, TOP_RIGHT);
}

/* A low terminal gives up the foot, then the summary, then the limits. */
static void compose(struct top *top, const struct top_model *model, const struct top_list *list)
{
    bool has_foot = LINES >= 6 || (LINES >= 2 && (top->typing || top->message.text[0]));
    int y = 0, count = (int)list->count, hidden = 0;

    if (LINES >= 5)
        draw_summary((struct top_pen){y++, 0, top->utf8}, top, model, list);
    if (LINES >= 4 && top->page == TOP_TABLE)
        y += draw_limits((struct top_pen){y, 0, top->utf8}, top, model);
    if (top->page == TOP_TABLE)
        hidden = top_table_draw(top, model, list, y, LINES - y - has_foot);
    else
        count = top_page_draw(top, y + (LINES > 24), LINES - y - (LINES > 24) - has_foot);
    if (has_foot)
        draw_foot((struct top_pen){LINES - 1, 0, top->utf8}, top, count, hidden);
}

void top_screen_draw(struct top *top)
{
    const struct top_model *model = top->paused ? &top->frozen : &top->source->model;
    struct top_list list;

    erase();
    pthread_mutex_lock(&top->source->lock);
    if (top_list_make(&list, model, &top->choice))
        top_write(&(struct top_pen){0}, TOP_ALARM, "out of memory");
    else
        compose(top, model, &list);
    pthread_mutex_unlock(&top->source->lock);
    free(list.rows);
    /* Only this can wait for the terminal. */
    refresh();
}
