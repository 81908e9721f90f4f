/* SPDX-License-Identifier: GPL-2.0-only */
/* What each key does. */
#include <curses.h>
#include <limits.h>
#include <sys/param.h>

#include "top.h"

#define CONTROL(letter) ((letter)&0x1f)

enum {
    ESCAPE = 27,
    DELETE = 127,
    FAR = INT_MAX / 2
};

static void resume(struct top *top)
{
    top_model_clear(&top->frozen);
    top->paused = false;
}

static void toggle_pause(struct top *top)
{
    if (top->paused) {
        resume(top);
        return;
    }
    pthread_mutex_lock(&top->source->lock);
    top->paused = !top_model_copy(&top->frozen, &top->source->model);
    pthread_mutex_unlock(&top->source->lock);
    if (!top->paused) {
        resume(top);
        pl_error_set(&top->message, "cannot pause: out of memory");
    }
}

/* The old watch ends first: two would compete for counters, descriptors and locked memory. */
static int reopen(struct top *top, const struct top_options *options, struct pl_error *error)
{
    int bell = top->source->bell;

    top_source_free(top->source);
    top->warnings_seen = 0;
    int result = top_source_declare(options, bell, &top->source, error);
    return result ? result : top_source_start(top->source, error);
}

static int watch_anew(struct top *top, enum pl_per per, uint64_t every_ns)
{
    struct pl_error error;

    if (top->over || (per == top->options.per && every_ns == top->options.every_ns) ||
        top_source_allows(per, &top->message) || !top_source_prune(&top->options.pids))
        return 0;
    struct top_options wanted = top->options;
    wanted.per = per;
    wanted.every_ns = every_ns;
    resume(top);
    top->first[TOP_TABLE] = 0;
    if (!reopen(top, &wanted, &top->message))
        top->options = wanted;
    else if (!top->source || reopen(top, &top->options, &error))
        return -EIO;
    if (top->choice.sort >= (int)top->source->model.column_count)
        top->choice.sort = 0;
    if (top->choice.sort == TOP_BY_ID && top->options.per == PL_PER_CGROUP)
        top->choice.sort = TOP_BY_NAME;
    return 0;
}

static int toggle_rows(struct top *top, enum pl_per per)
{
    return watch_anew(top, top->options.per == per ? PL_PER_PROCESS : per, top->options.every_ns);
}

static int step_interval(struct top *top, bool longer)
{
    static const unsigned steps_ms[] = {100, 200, 500, 1000, 2000, 5000, 10000, 30000, 60000};
    uint64_t now = top->options.every_ns, next = now;

    for (size_t i = 0; i < PL_COUNT(steps_ms); i++) {
        uint64_t step = steps_ms[i] * PL_MS;

        if (longer ? step > now && next == now : step < now)
            next = step;
    }
    return watch_anew(top, top->options.per, next);
}

static void sort_by(struct top *top, int sort)
{
    int least = top->options.per == PL_PER_CGROUP ? TOP_BY_NAME : TOP_BY_ID;

    top->choice.sort = MAX(least, MIN(sort, (int)top->source->model.column_count - 1));
    top->choice.reversed = false;
    top->first[TOP_TABLE] = 0;
}

static bool move_about(struct top *top, int key)
{
    int *first = &top->first[top->page], page = MAX(top->room, 1);

    if (key == KEY_UP || key == 'k')
        *first -= 1;
    else if (key == KEY_DOWN || key == 'j')
        *first += 1;
    else if (key == KEY_PPAGE)
        *first -= page;
    else if (key == KEY_NPAGE)
        *first += page;
    else if (key == KEY_HOME || key == KEY_END)
        *first = key == KEY_HOME ? 0 : FAR;
    else
        return false;
    *first = MAX(0, MIN(*first, FAR));
    return true;
}

static void type(struct top *top, int key)
{
    char *filter = top->choice.filter;
    size_t size = strlen(filter);

    if (key == KEY_BACKSPACE || key == DELETE || key == '\b') {
        while (size && (filter[--size] & 0xc0) == 0x80 && top->utf8)
            continue;
    } else if (key == ESCAPE || key == CONTROL('U')) {
        size = 0;
    } else if (key >= ' ' && key <= UCHAR_MAX && size + 1 < sizeof(top->choice.filter)) {
        filter[size++] = (char)key;
    }
    filter[size] = '\0';
    top->typing = key != ESCAPE && key != '\n' && key != '\r' && key != KEY_ENTER;
    top->first[TOP_TABLE] = 0;
}

static void open_page(struct top *top, enum top_page page)
{
    top->page = page;
    top->first[page] = 0;
}

static int command(struct top *top, int key)
{
    struct top_choice *choice = &top->choice;

    switch (key) {
    case 'q':
    case KEY_F(10):
        top->quit = true;
        break;
    case 'h':
    case '?':
    case KEY_F(1):
        open_page(top, TOP_HELP);
        break;
    case 'w':
        open_page(top, TOP_WARNINGS);
        break;
    case ' ':
        toggle_pause(top);
        break;
    case '<':
    case KEY_LEFT:
        sort_by(top, choice->sort - 1);
        break;
    case '>':
    case KEY_RIGHT:
        sort_by(top, choice->sort + 1);
        break;
    case 'P':
    case 'N':
        sort_by(top, key == 'P' ? 0 : TOP_BY_ID);
        break;
    case 'r':
    case 'R':
        choice->reversed = !choice->reversed;
        break;
    case '/':
    case KEY_F(4):
        top->typing = true;
        break;
    case ESCAPE:
        choice->filter[0] = '\0';
        break;
    case 'i':
        choice->active_only = !choice->active_only;
        break;
    case 't':
        choice->span = choice->span == TOP_NOW ? TOP_TOTAL : TOP_NOW;
        break;
    case 'H':
    case 'G':
        return toggle_rows(top, key == 'H' ? PL_PER_THREAD : PL_PER_CGROUP);
    case '+':
    case '-':
        return step_interval(top, key == '+');
    default:
        break;
    }
    return 0;
}

int top_press(struct top *top, int key)
{
    if (key == KEY_RESIZE || key == CONTROL('L')) {
        clearok(curscr, TRUE);
        return 0;
    }
    top->message.text[0] = '\0';
    pthread_mutex_lock(&top->source->lock);
    top->warnings_seen = top->source->warning_count;
    pthread_mutex_unlock(&top->source->lock);
    if ((!top->typing || key > UCHAR_MAX) && move_about(top, key))
        return 0;
    if (top->typing)
        type(top, key);
    else if (top->page == TOP_TABLE)
        return command(top, key);
    else
        top->page = top->page == TOP_HELP && key == 'w' ? TOP_WARNINGS : TOP_TABLE;
    return 0;
}
