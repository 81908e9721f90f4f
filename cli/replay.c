/* SPDX-License-Identifier: GPL-2.0-only */
/* pmulua replay */
#include <getopt.h>
#include <stdlib.h>

#include "cli.h"
#include "import/import.h"
#include "progress.h"
#include "run/replay.h"

static const char help[] =
    "Usage: pmulua replay [--actions] [-q] [--fail-on-alert] RULES.lua FILE... [-- ARG...]\n"
    "\n"
    "Run a script on stored counts: recordings, pmulua's CSV and JSON Lines, and perf stat's CSV,\n"
    "JSON and text. \"-\" is standard input. Nothing is counted, and no command is launched.\n"
    "\n"
    "      --actions        run programs, send signals and webhooks, and serve Graphite and\n"
    "                       sockets; without it, actions are only printed\n"
    "  -q, --quiet          print only warnings, errors and alerts\n"
    "      --fail-on-alert  exit with 3 if an alert fired, or 1 if one could not be decided\n"
    "  -h, --help           print this help\n"
    "\n"
    "Each ARG goes to the script, in `arg`. The script's files are written as in a live run, but\n"
    "never over a FILE or over the recording of a live run.\n"
    "\n"
    "Exit status, the first that applies: 2 for bad usage or a bad script; 1 for a file that\n"
    "cannot be replayed, or lost output; 3 for an alert, if asked; 0.\n";

static struct cli_options options; /* the session's log uses both until the end */
static struct cli_progress progress;
static pthread_mutex_t terminal = PTHREAD_MUTEX_INITIALIZER; /* writers log too */

static void print_line(void *context, enum pmulua_level level, const char *line)
{
    pthread_mutex_lock(&terminal);
    cli_progress_erase(&progress);
    cli_print_line(context, level, line);
    pthread_mutex_unlock(&terminal);
}

static void show_progress(void *context, double done)
{
    (void)context;
    pthread_mutex_lock(&terminal);
    cli_progress_show(&progress, done);
    pthread_mutex_unlock(&terminal);
}

static struct pl_replay_options replay = {.open = pl_tape_open, .progress = show_progress};

static int take_option(void *session, int option)
{
    replay.actions |= option == 'a';
    options.quiet |= option == 'q';
    if (option == 'f')
        pmulua_session_set(session, "fail-on-alert", "true");
    return KEEP_GOING;
}

static int take_options(struct pmulua_session *session, int argc, char **argv)
{
    static const struct option names[] = {
        {"actions", no_argument, NULL, 'a'},
        {"quiet", no_argument, NULL, 'q'},
        {"fail-on-alert", no_argument, NULL, 'f'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    static const struct cli_syntax syntax = {":qh", names, help, take_option};
    int status = cli_take_options(&syntax, session, argc, argv);

    if (status != KEEP_GOING || argc - optind >= 2)
        return status;
    cli_error("no %s is given; run \"pmulua replay RULES.lua FILE...\"",
              optind < argc ? "file" : "script");
    return EXIT_USAGE;
}

int cli_replay(struct pmulua_session *session, int argc, char **argv)
{
    int end = 1;

    while (end < argc && strcmp(argv[end], "--"))
        end++;
    int status = take_options(session, end, argv);
    if (status != KEEP_GOING)
        return status;
    setvbuf(stdout, NULL, _IOLBF, 0);
    pmulua_session_on_log(session, print_line, &options);
    if (pl_replay_open(session, &replay, argv + optind + 1, (size_t)(end - optind - 1))) {
        cli_error("%s", pmulua_session_error(session));
        return EXIT_FAILURE;
    }
    status = cli_status_of_load(
        session, pmulua_session_load(session, argv[optind], argv + end + (end < argc)));
    if (status != KEEP_GOING)
        return status;
    if (!options.quiet)
        cli_progress_begin(&progress, "replaying", stdout);
    cli_stop_on_interrupt(session);
    if (pl_replay_run(session))
        cli_error("%s", pmulua_session_error(session));
    cli_stop_on_interrupt(NULL);
    cli_progress_erase(&progress);
    return pmulua_session_status(session);
}
