/* SPDX-License-Identifier: GPL-2.0-only */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"

static void do_nothing(int signal)
{
    (void)signal;
}

/* Or a file would get a closed stream's number, and messages with it. It still fails as closed. */
static void reserve_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0 &&
            open("/dev/null", (fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) | O_CLOEXEC) < 0)
            return;
    }
}

static int dispatch(struct pmulua_session *session, int argc, char **argv)
{
    static const struct {
        const char *name;
        int (*run)(struct pmulua_session *session, int argc, char **argv);
    } subcommands[] = {{"check", cli_check},   {"export", cli_export}, {"list", cli_list},
                       {"report", cli_report}, {"replay", cli_replay}, {"stat", cli_stat},
                       {"top", cli_top}};

    for (size_t i = 0; argc > 1 && i < sizeof(subcommands) / sizeof(*subcommands); i++) {
        if (!strcmp(argv[1], subcommands[i].name))
            return subcommands[i].run(session, argc - 1, argv + 1);
    }
    return cli_run(session, argc, argv);
}

int main(int argc, char **argv)
{
    reserve_streams();
    if (argc > 1 && !strcmp(argv[1], "mark"))
        return cli_flush(cli_mark(argc - 1, argv + 1));
    struct pmulua_session *session = pmulua_session_new(PMULUA_HOST_COMMAND);
    if (!session) {
        cli_error("out of memory");
        return EXIT_FAILURE;
    }
    /* A handler, because a launched command would inherit SIG_IGN. */
    signal(SIGPIPE, do_nothing);
    /* If our parent ignored this, the command's status would be lost. */
    signal(SIGCHLD, SIG_DFL);
    int status = dispatch(session, argc, argv);
    pmulua_session_free(session);
    return cli_flush(status);
}
