/* SPDX-License-Identifier: GPL-2.0-only */
/* pmulua list */
#include "cli.h"

int cli_list(struct pmulua_session *session, int argc, char **argv)
{
    (void)session;
    (void)argc;
    (void)argv;
    cli_error("list is not built yet");
    return EXIT_USAGE;
}
