/* SPDX-License-Identifier: GPL-2.0-only */
/* pmulua top: its start, its signals, and the loop that waits for batches and keys. */
#include "top.h"

#include <curses.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <termios.h>
#include <unistd.h>

#include "base/thread.h"
#include "top_text.h"

enum {
    GRACE_SECONDS = 2,
    /* A flood of keys must not keep the screen or a signal waiting. */
    MOST_KEYS_AT_ONCE = 256
};

static volatile sig_atomic_t interrupted;
static int bell = -1;
static struct termios first_modes;

static void interrupt(int signal)
{
    int saved = errno;

    (void)signal;
    if (!interrupted)
        alarm(GRACE_SECONDS);
    interrupted = 1;
    pl_bell_ring(bell);
    errno = saved;
}

/* The terminal takes no output, as after Ctrl-S. Its modes can still be put back. */
static void give_up(int signal)
{
    (void)signal;
    tcsetattr(STDIN_FILENO, TCSANOW, &first_modes);
    _exit(EXIT_FAILURE);
}

/*
 * Ctrl-Z and changes of size are left to ncurses, whose handlers draw. So they are let in only
 * while the loop waits, with the mask that this gives.
 */
static void catch_signals(sigset_t *waiting)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    sigset_t held;

    tcgetattr(STDIN_FILENO, &first_modes);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = give_up}, NULL);
    for (size_t i = 0; i < PL_COUNT(endings); i++)
        sigaction(endings[i], &(struct sigaction){.sa_handler = interrupt, .sa_flags = SA_RESTART},
                  NULL);
    sigemptyset(&held);
    sigaddset(&held, SIGTSTP);
    sigaddset(&held, SIGWINCH);
    pthread_sigmask(SIG_BLOCK, &held, waiting);
}

static int take_keys(struct top *top)
{
    for (int i = 0; i < MOST_KEYS_AT_ONCE && !top->quit; i++) {
        errno = 0;
        int key = getch();
        if (key == ERR) {
            top->quit = errno == EIO; /* the terminal is no longer ours to read */
            return 0;
        }
        int result = top_press(top, key);
        if (result)
            return result;
    }
    pl_bell_ring(bell);
    return 0;
}

static int loop(struct top *top, const sigset_t *waiting)
{
    int result = 0;

    while (!result && !top->quit && !interrupted) {
        struct pollfd fds[] = {{STDIN_FILENO, POLLIN, 0},
                               {STDOUT_FILENO, 0, 0},
                               {bell, POLLIN, 0},
                               {top->over ? -1 : top_source_end_fd(top->source), POLLIN, 0}};

        top_screen_draw(top);
        ppoll(fds, PL_COUNT(fds), NULL, waiting);
        /* A terminal that has gone sends no signal unless it is the controlling one. */
        if ((fds[0].revents | fds[1].revents) & ~POLLIN)
            break;
        if (fds[2].revents)
            pl_bell_quiet(bell);
        top->over |= fds[3].revents != 0;
        result = take_keys(top);
    }
    return result;
}

static int choose_sort(struct top *top)
{
    const struct top_model *model = &top->source->model;
    const char *name = top->options.sort;
    struct pl_buf names = {0};

    if (!name)
        return 0;
    if (!strcasecmp(name, "pid") || !strcasecmp(name, "name")) {
        bool by_id = !strcasecmp(name, "pid") && top->options.per != PL_PER_CGROUP;

        top->choice.sort = by_id ? TOP_BY_ID : TOP_BY_NAME;
        return 0;
    }
    for (size_t i = 0; i < model->column_count; i++) {
        const struct top_column *column = &model->columns[i];

        if (!strcasecmp(name, column->name) || !strcasecmp(name, top_title(column, TOP_NOW).text) ||
            !strcasecmp(name, top_title(column, TOP_TOTAL).text)) {
            top->choice.sort = (int)i;
            pl_buf_free(&names);
            return 0;
        }
        pl_buf_printf(&names, "%s, ", column->name);
    }
    pl_error_set(&top->message, "-s: there is no column \"%.60s\"; sort by %.800spid or name", name,
                 pl_buf_text(&names) ? names.data : "");
    pl_buf_free(&names);
    return -EINVAL;
}

/* Gives the exit status, and unless that is 0 leaves a message. */
static int run(struct top *top)
{
    struct pl_error *error = &top->message;
    sigset_t waiting;

    bell = pl_bell_new();
    if (bell < 0) {
        pl_error_set(error, "cannot open a descriptor: %s; raise ulimit -n", strerror(errno));
        return EXIT_FAILURE;
    }
    int result = top_source_declare(&top->options, bell, &top->source, error);
    if (result || choose_sort(top))
        return result == -ENOMEM ? EXIT_FAILURE : EXIT_USAGE;
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO)) {
        pl_error_set(error,
                     "top needs a terminal, and %s is none; use \"ssh -t\", or for a pipe or a "
                     "file \"pmulua stat -a --per-process -I 1000\"",
                     isatty(STDOUT_FILENO) ? "stdin" : "stdout");
        return EXIT_FAILURE;
    }
    /* Before there are threads. Numbers keep their decimal point. */
    setlocale(LC_CTYPE, "");
    /* ncurses would keep to these, whatever size the terminal takes. */
    unsetenv("LINES");
    unsetenv("COLUMNS");
    catch_signals(&waiting);
    if (top_source_start(top->source, error) || top_screen_open(top, error))
        return EXIT_FAILURE;
    result = loop(top, &waiting);
    top_screen_close();
    alarm(0);
    return result ? EXIT_FAILURE : EXIT_SUCCESS;
}

int cli_top(struct pmulua_session *session, int argc, char **argv)
{
    struct top top = {0};
    int status = top_parse(&top, argc, argv);

    (void)session;
    if (status == KEEP_GOING && (status = run(&top)))
        cli_error("%s", top.message.text);
    top_model_clear(&top.frozen);
    top_source_free(top.source);
    top_options_clear(&top.options);
    pl_close(&bell);
    return status;
}
