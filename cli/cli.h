/* SPDX-License-Identifier: GPL-2.0-only */
/* What the subcommands share. */
#ifndef CLI_H
#define CLI_H

#include "pmulua.h"

enum {
    EXIT_USAGE = 2,
    KEEP_GOING = -1
};

struct option;
struct pl_error;

struct cli_options {
    bool checking; /* takes --json, and needs no script */
    bool json, quiet;
    const char *script;
};

/* A subcommand's options, as getopt_long takes them. `letters` has its ':' in front, and 'h'. */
struct cli_syntax {
    const char *letters;
    const struct option *names;
    const char *help; /* or NULL for the command's own */
    /* Any option but -h, with its value in `optarg`. Gives an exit status or KEEP_GOING. */
    int (*take)(void *context, int option);
};

__attribute__((format(printf, 1, 2))) void cli_error(const char *format, ...);
/* Applies the arguments to the session and loads the script. Gives an exit status or KEEP_GOING. */
int cli_prepare(struct pmulua_session *session, struct cli_options *options, int argc, char **argv);
/* A session's log, with the options as its context. */
void cli_print_line(void *context, enum pmulua_level level, const char *line);
/* From what pmulua_session_load gave: an exit status, after its message, or KEEP_GOING. */
int cli_status_of_load(struct pmulua_session *session, int result);
/* SIGINT and SIGTERM then stop that session, which may be NULL; a later one ends the process. */
void cli_stop_on_interrupt(struct pmulua_session *session);
/* Gives `status`, or a failure if stdout could not be written. */
int cli_flush(int status);
/* Gives an exit status, after any help or message; or KEEP_GOING, with `optind` at the operands. */
int cli_take_options(const struct cli_syntax *syntax, void *context, int argc, char **argv);
/* Prints the error, if `result` is one, and gives the exit status. -EINVAL is bad usage. */
int cli_conclude(int result, const struct pl_error *error);

/* The subcommands. argv[0] is their name. */
int cli_run(struct pmulua_session *session, int argc, char **argv);
int cli_check(struct pmulua_session *session, int argc, char **argv);
int cli_export(struct pmulua_session *session, int argc, char **argv);
int cli_list(struct pmulua_session *session, int argc, char **argv);
int cli_report(struct pmulua_session *session, int argc, char **argv);
int cli_replay(struct pmulua_session *session, int argc, char **argv);
int cli_stat(struct pmulua_session *session, int argc, char **argv);
int cli_top(struct pmulua_session *session, int argc, char **argv);
int cli_mark(int argc, char **argv);
int cli_help(void);

#endif
