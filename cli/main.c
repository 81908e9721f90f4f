/* SPDX-License-Identifier: GPL-2.0-only */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

static void do_nothing(int signal)
{
    (void)signal;
}

int main(int argc, char **argv)
{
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
    int status = argc > 1 && !strcmp(argv[1], "check") ? cli_check(session, argc - 1, argv + 1)
                                                       : cli_run(session, argc, argv);
    pmulua_session_free(session);
    return cli_flush(status);
}
