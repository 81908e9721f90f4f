/* SPDX-License-Identifier: GPL-2.0-only */
/* pmulua check */
#include <stdio.h>
#include <stdlib.h>

#include "cli.h"

int cli_check(struct pmulua_session *session, int argc, char **argv)
{
    static struct cli_options options = {.checking = true};
    char *report;
    int status = cli_prepare(session, &options, argc, argv);

    if (status != KEEP_GOING)
        return status;
    int result = pmulua_session_check(session, options.json, &report);
    if (report)
        fputs(report, stdout);
    fflush(stdout);
    if (result)
        cli_error("%s", pmulua_session_error(session));
    free(report);
    return result ? EXIT_FAILURE : EXIT_SUCCESS;
}
